"""One form for all the ways of writing a formula, so that no later rule depends on how it was printed.

Powers, roots and gamma functions become `Exp` of a sum of logarithms, and a logarithm is split over the irreducible
factors of its argument. What is left between them is rational, where SymPy cancels exactly.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import fmpz_mpoly_ctx

GAMMA_RATIOS = (sp.beta, sp.binomial, sp.factorial, sp.RisingFactorial)
MOST_BULK = 300  # beyond this, multiplying out takes seconds and gives nothing worth computing


class Primitive(sp.Function):
    """A function that SymPy leaves alone. Its name is that of the graph's operation."""


def _primitive(name: str) -> type[Primitive]:
    return type(name, (Primitive,), {})


Exp, Expm1, Expm1Rest = map(_primitive, ("exp", "expm1", "expm1_rest"))
Log = _primitive("log_abs")  # log|x|, for which log(x*y) = log(x) + log(y) needs no condition
Log1pRest, Lgamma, LgammaRest = map(_primitive, ("log1p_rest", "lgamma", "lgamma_rest"))
DigammaRest, Hurwitz, KummerRest = map(_primitive, ("digamma_rest", "hurwitz", "kummer_rest"))
StirlingRest, BesselRest = map(_primitive, ("stirling_rest", "bessel_rest"))
GammaBelow, GammaAbove, BetaBelow = map(_primitive, ("gamma_below", "gamma_above", "beta_below"))


class Least(Primitive):
    """Min, without SymPy's slow attempts to compare the arguments."""

    @classmethod
    def eval(cls, *args: sp.Expr) -> sp.Expr | None:
        return args[0] if len(args) == 1 else None


@lru_cache(maxsize=4096)
def is_rational(expr: sp.Expr) -> bool:
    if expr.is_Atom:
        return True
    if expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
        return all(map(is_rational, expr.args))
    return not expr.free_symbols and not expr.has(Primitive)


@lru_cache(maxsize=4096)
def bulk(expr: sp.Expr) -> int:
    """A bound on the number of terms above or below the line, once the expression is one fraction multiplied out."""

    def terms(e: sp.Expr) -> int:
        if e.is_Pow and e.exp.is_Integer:
            return math.comb(terms(e.base) + abs(int(e.exp)) - 1, abs(int(e.exp)))
        return sum(map(terms, e.args)) if e.is_Add else math.prod(map(terms, e.args)) if e.is_Mul else 1

    return max(map(terms, sp.fraction(sp.together(expr))))


@lru_cache(maxsize=4096)
def factored(expr: sp.Expr) -> sp.Expr:
    """A rational expression with its cancellations carried out, if it is small enough; any other as it is."""
    if not is_rational(expr) or bulk(expr) > MOST_BULK:
        return expr
    number, factors = sp.S.One, []
    for factor in sp.Mul.make_args(sp.together(expr)):
        base, power = factor.as_base_exp()
        is_sum = base.is_Add and power.is_Integer
        for part in (f ** (times * power) for f, times in _irreducible_factors(base)) if is_sum else [factor]:
            if part.is_Rational:
                number *= part
            else:
                factors.append(part)
    rest = sp.Mul(*factors)
    return sp.Mul(number, rest, evaluate=False) if rest.is_Add and abs(number) != 1 else number * rest


def _irreducible_factors(total: sp.Expr) -> list[tuple[sp.Expr, int]]:
    """By FLINT. SymPy's own method tries random points, and can take many seconds over a few dozen terms."""
    if not (expanded := sp.expand(total)).is_Add:
        return [(part, 1) for part in sp.Mul.make_args(expanded)]
    polynomial = sp.Poly(expanded, domain="QQ")
    below, whole = polynomial.clear_denoms(convert=True)
    ring = fmpz_mpoly_ctx.get(("x", len(polynomial.gens)), "lex")
    content, factors = ring.from_dict({powers: int(c) for powers, c in whole.terms()}).factor()

    def written(f: Any) -> sp.Expr:
        return sp.Add(*(int(c) * sp.Mul(*map(pow, polynomial.gens, map(int, powers))) for powers, c in f.terms()))

    return [(sp.Rational(int(content), below), 1), *((written(f), int(times)) for f, times in factors)]


def exp_of(exponent: sp.Expr) -> sp.Expr:
    return sp.S.One if exponent == 0 else Exp(exponent)


def split_exp(product: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """(exponent, rest), where product = Exp(exponent)*rest."""
    exponents, rest = [], []
    for factor in sp.Mul.make_args(product):
        base, power = factor.as_base_exp()
        if isinstance(base, Exp):
            exponents.append(power * base.args[0])
        else:
            rest.append(factor)
    return sp.Add(*exponents), sp.Mul(*rest)


def merged(product: sp.Expr) -> sp.Expr:
    """The product with at most one Exp, so that its huge and tiny factors meet before either can overflow."""
    exponent, rest = split_exp(product)
    for factor in sp.Mul.make_args(rest) if exponent != 0 else ():
        if factor.is_Add and _has_exp_term(factor):
            return rest / factor * sp.Add(*(merged(Exp(exponent) * term) for term in factor.args))
    return exp_of(exponent) * rest


def _has_exp_term(expr: sp.Expr) -> bool:
    return isinstance(expr, Exp) or ((expr.is_Add or expr.is_Mul) and any(map(_has_exp_term, expr.args)))


def _scaled(product: sp.Expr, positive: Callable[[sp.Expr], bool]) -> sp.Expr:
    """A quotient by a sum of exponentials, with the largest of them divided out: the weights of a mixture."""
    exponent, rest = split_exp(product)
    for factor in sp.Mul.make_args(rest):
        if factor.is_Pow and factor.exp == -1 and factor.base.is_Add:
            exponents, weights = zip(*map(split_exp, factor.base.args), strict=True)
            if 0 not in exponents:
                pivots = exponents if all(map(positive, weights)) else exponents[:1]
                above, *below = (Least(*(x - pivot for pivot in pivots)) for x in (exponent, *exponents))
                total = sp.Add(*(weight * exp_of(x) for weight, x in zip(weights, below, strict=True)))
                return exp_of(above) * rest / factor / total
    return product


def log_of(expr: sp.Expr) -> sp.Expr:
    """log|expr|, as a sum."""
    terms = []
    for factor in sp.Mul.make_args(factored(expr)):
        base, power = (factor, 1) if factor.is_number else factor.as_base_exp()
        if isinstance(base, Exp):
            terms.append(power * base.args[0])
        elif base not in (1, -1):
            terms.append(power * Log(-base if base.could_extract_minus_sign() else base))
    return sp.Add(*terms)


def _below_the_largest(total: sp.Expr, usual: Callable[[Sequence[sp.Expr]], sp.Expr]) -> sp.Expr:
    """A sum as its largest exponential times terms that cannot overflow. The usual largest stands out on paper."""
    exponents, weights = zip(*map(split_exp, sp.Add.make_args(total)), strict=True)
    if len(pivots := list(dict.fromkeys(exponents))) == 1:
        return exp_of(pivots[0]) * sp.Add(*weights)
    below = {x: Least(*(x - pivot for pivot in pivots)) for x in pivots}
    top = usual(pivots)
    return Exp(top - below[top]) * sp.Add(
        *(weight * Exp(below[x]) for weight, x in zip(weights, exponents, strict=True))
    )


def canonical(
    expr: sp.Expr, positive: Callable[[sp.Expr], bool], largest: Callable[[Sequence[sp.Expr]], sp.Expr] | None = None
) -> sp.Expr:
    """`positive` says whether a rule may take an expression to be positive; the program will check that it is.

    With `largest`, which picks the exponent that is usually so, no sum overflows. Fewer then cancel on paper.
    """

    def convert(e: sp.Expr) -> sp.Expr:
        if is_rational(e):
            return e
        if isinstance(e, sp.Piecewise):
            return sp.Piecewise(*((convert(value), test) for value, test in e.args), evaluate=False)
        if isinstance(e, sp.hyper):
            return kummer(e)
        if isinstance(e, GAMMA_RATIOS):
            return convert(in_gammas(e))
        if isinstance(e, (sp.sinh, sp.cosh, sp.tanh, sp.coth, sp.asinh, sp.acosh, sp.atanh)):
            x = sp.Dummy()
            return convert(e.func(x).rewrite(sp.exp).rewrite(sp.log).xreplace({x: e.args[0]}))
        if isinstance(e, (sp.Max, sp.Min, sp.Abs)):
            return e.func(*map(convert, e.args), evaluate=False)
        if e.is_Add or e.is_Mul or e.is_Pow or isinstance(e, sp.Function):
            return rule(e.func, *map(convert, e.args))
        return e

    def rule(head: type, *args: sp.Expr) -> sp.Expr:
        x, last = args[0], args[-1]
        match head:
            case sp.Add:
                return _below_the_largest(sp.Add(*args), largest) if largest else sp.Add(*args)
            case sp.Mul | sp.Pow if largest and (head is sp.Mul or last.is_Integer):
                exponent, rest = split_exp(head(*args))
                return exp_of(exponent) * rest
            case sp.Mul:
                return merged(_scaled(sp.Mul(*args), positive))
            case sp.Pow if last.is_Integer:
                return merged(x**last)
            case sp.Pow if last.is_Rational or positive(x):
                return exp_of(last * log_of(x))
            case sp.exp:
                return exp_of(x)
            case sp.log:
                return log_of(x)
            case sp.gamma if positive(x):
                return Exp(Lgamma(x))
            case sp.gamma:
                return _gamma_of_any_sign(x)
            case sp.loggamma if positive(x):
                return Lgamma(x)
            case sp.polygamma if x == 0 and positive(last):
                return log_of(last) - DigammaRest(last)
            case sp.polygamma if x in (1, 2, 3):
                return (-1) ** (x + 1) * sp.factorial(x) * Hurwitz(x + 1, last)
            case sp.lowergamma | sp.uppergamma if positive(x):
                return _gamma(x) * (GammaBelow if head is sp.lowergamma else GammaAbove)(*args)
            case sp.betainc if positive(x) and positive(args[1]):
                return merged(_gamma(x) * _gamma(args[1]) / _gamma(x + args[1])) * _beta_between(*args)
            case sp.frac:
                return x - sp.floor(x, evaluate=False)
            case sp.erfcinv:
                return sp.erfinv(1 - x, evaluate=False)
        return head(*args, evaluate=False)

    def kummer(e: sp.hyper) -> sp.Expr:
        if len(e.ap) == len(e.bq) == 1:
            p, q, z = convert(e.ap[0]), convert(e.bq[0] - e.ap[0]), convert(e.argument)
            if positive(p) and positive(q):
                return Exp(z * p / (p + q) + KummerRest(p, q, z))
        return e

    return convert(expr)


def _gamma(x: sp.Expr) -> sp.Expr:
    return sp.gamma(x) if x.is_number else Exp(Lgamma(x))


def _gamma_of_any_sign(x: sp.Expr) -> sp.Expr:
    """By the reflection formula, once at x and once at its fractional part f, so that the sine drops out."""
    whole = sp.floor(x, evaluate=False)
    reflected = Lgamma(x - whole) + Lgamma(1 - x + whole) - Lgamma(1 - x)
    sign = sp.Piecewise((1, x > 0), (1 - 2 * whole + 4 * sp.floor(whole / 2, evaluate=False), True))
    return sign * Exp(sp.Piecewise((Lgamma(x), x > 0), (reflected, True)))


def _beta_between(p: sp.Expr, q: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if high == 1:
        return BetaBelow(q, p, 1 - low)
    return BetaBelow(p, q, high) - (0 if low == 0 else BetaBelow(p, q, low))


def in_gammas(e: sp.Expr) -> sp.Expr:
    x, y = e.args[0], e.args[-1]
    if isinstance(e, sp.beta):
        return sp.gamma(x) * sp.gamma(y) / sp.gamma(x + y)
    if isinstance(e, sp.binomial):
        return sp.gamma(x + 1) / (sp.gamma(y + 1) * sp.gamma(x - y + 1))
    return sp.gamma(x + 1) if isinstance(e, sp.factorial) else sp.gamma(x + y) / sp.gamma(x)
