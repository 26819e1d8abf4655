"""Proof that two expressions are equal wherever some facts hold.

Both are written as rational functions of as few transcendental parts as the usual identities leave: logarithms and
powers of irreducible positive factors, and gamma functions with whole-number shifts taken out. If the numerator of
the difference then multiplies out to 0, they are equal. If it does not, nothing follows.
"""

import math
from collections.abc import Callable

import sympy as sp

from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.kernels import complete_beta
from derive.calculus.products import split_log, split_product
from derive.calculus.tidy import tidy
from derive.core.symbols import size

MOST_TERMS = 20_000  # that an expansion may reach
LARGEST = 600  # the size of both sides together
MOST_SPLITS = 4  # nested cases
LONGEST_SHIFT = 12


def proves_equal(left: sp.Expr, right: sp.Expr, facts: Facts) -> bool:
    if left == right:
        return True
    if size(left) + size(right) > LARGEST or _terms(left - right) > MOST_TERMS:
        return False
    return _vanishes(left - right, facts, MOST_SPLITS) or tidy(left, facts) == tidy(right, facts)


def kinks(expr: sp.Expr) -> list[sp.Basic]:
    """The relations at which an expression changes from one formula to another."""
    found = [*expr.atoms(sp.Rel), *(part.args[0] > 0 for part in expr.atoms(sp.Abs, sp.sign))]
    found += [part.args[0] > other for part in expr.atoms(sp.Max, sp.Min) for other in part.args[1:]]
    free = {r for r in found if r.is_Relational and r.free_symbols <= expr.free_symbols}
    return sorted(free, key=lambda relation: (size(relation), sp.default_sort_key(relation)))


def _vanishes(expr: sp.Expr, facts: Facts, splits: int) -> bool:
    expr = _settled(expr, facts)
    normal = _Normaliser(facts).normal(expr)
    if _terms(normal) <= MOST_TERMS and sp.expand(numerator := sp.together(normal).as_numer_denom()[0]) == 0:
        return not numerator.has(sp.nan, sp.zoo)
    undecided = [relation for relation in kinks(expr) if facts.decide(relation) is None]
    if not (undecided and splits):
        return False
    return all(_vanishes(expr, facts.given(case), splits - 1) for case in (undecided[0], ~undecided[0]))


def _settled(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """With the choices made that the facts decide."""
    return tidy(expr, facts) if expr.has(sp.Piecewise, sp.Abs, sp.sign, sp.Max, sp.Min) else expr


def _terms(expr: sp.Basic) -> float:
    """A bound on the terms in the numerator or the denominator of the expression, multiplied out."""

    def counts(part: sp.Basic) -> tuple[float, float]:
        inner = [counts(argument) for argument in part.args]
        if part.is_Add:
            below = math.prod(b for _, b in inner)
            return sum(a * below / b for a, b in inner), below
        if part.is_Mul:
            return math.prod(a for a, _ in inner), math.prod(b for _, b in inner)
        if any(max(pair) > MOST_TERMS for pair in inner):
            return MOST_TERMS + 1, 1
        if part.is_Pow and (power := int(part.exp.as_coeff_Add()[0])):
            above, below = (
                min(math.comb(min(abs(power), 10**6) + min(int(k), 50) - 1, min(int(k), 50) - 1), 10**9)
                for k in inner[0]
            )
            return (above, below) if power > 0 else (below, above)
        return 1, 1

    return max(counts(expr))


class _Normaliser:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.unknowns: dict[tuple[sp.Expr, sp.Expr], sp.Symbol] = {}

    def normal(self, expr: sp.Expr) -> sp.Expr:
        """A rational function of symbols, square roots and unknowns, each of which stands for a power or a function."""
        return self.masked(self.apart(expr))

    def apart(self, expr: sp.Expr) -> sp.Expr:
        if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function) or isinstance(expr, sp.Piecewise):
            return expr
        expr = expr.func(*map(self.apart, expr.args))
        if isinstance(expr, sp.log):
            return split_log(factored(expr.args[0]), self.facts).replace(sp.log, _log_of_primes)
        if isinstance(expr, sp.exp):
            terms = (term.as_independent(sp.log, as_Add=False) for term in sp.Add.make_args(sp.expand_mul(expr.exp)))
            return sp.Mul(*(f.args[0] ** k if isinstance(f, sp.log) else sp.exp(k * f) for k, f in terms))
        if expr.is_Pow and not expr.exp.is_Integer:
            return sp.Mul(*(base**power for base, power in split_product(factored(expr.base), self.facts, expr.exp)))
        if isinstance(expr, sp.gamma | sp.polygamma):
            return _unshifted(expr)
        rewritten = _in_basic_functions(expr)
        return expr if rewritten is None else self.apart(rewritten)

    def masked(self, expr: sp.Expr) -> sp.Expr:
        if expr.is_Add or expr.is_Mul:
            return expr.func(*map(self.masked, expr.args))
        base, exponent = expr.as_base_exp()
        if exponent == 1 or expr.is_Atom:
            return expr if expr.is_Atom else self.unknown(_canonical(expr), sp.S.One, sp.Symbol)
        if exponent.is_Rational and base is not sp.E:
            return self.masked(base) ** exponent
        pairs = (factored(term).as_coeff_Mul() for term in sp.Add.make_args(sp.expand_mul(factored(exponent))))
        base = sp.expand_mul(base)
        return sp.Mul(
            *((self.masked(base) if rest == 1 else self.unknown(base, rest, _positive)) ** k for k, rest in pairs)
        )

    def unknown(self, base: sp.Expr, exponent: sp.Expr, make: Callable[[str], sp.Symbol]) -> sp.Symbol:
        return self.unknowns.setdefault((base, exponent), make(f"#{len(self.unknowns)}"))


def _positive(name: str) -> sp.Symbol:
    return sp.Symbol(name, positive=True)


def _canonical(call: sp.Expr) -> sp.Expr:
    if not call.is_Function or isinstance(call, sp.Piecewise):
        return call
    return call.func(*(factored(argument) if isinstance(argument, sp.Expr) else argument for argument in call.args))


def _log_of_primes(argument: sp.Expr) -> sp.Expr:
    if not (argument.is_Integer and 1 < argument < 10**6):
        return sp.log(argument)
    return sp.Add(*(power * sp.log(prime) for prime, power in sp.factorint(argument).items()))


def _unshifted(call: sp.Expr) -> sp.Expr:
    """gamma(x + 1) = x*gamma(x), and its logarithmic derivatives, until x has no whole part."""
    *order, argument = call.args
    argument = sp.expand_mul(argument)
    shift = int(argument.as_coeff_Add()[0] // 1)
    if abs(shift) > LONGEST_SHIFT or argument.is_number or not all(k.is_Integer for k in order):
        return call
    start, side = argument - shift, 1 if shift > 0 else -1
    passed = [start + k for k in range(min(shift, 0), max(shift, 0))]
    if not order:
        return sp.gamma(start) * sp.Mul(*passed) ** side
    (k,) = order
    return sp.polygamma(k, start) + side * sp.Add(*((-1) ** k * sp.factorial(k) / x ** (k + 1) for x in passed))


def _in_basic_functions(call: sp.Expr) -> sp.Expr | None:
    match call, call.args:
        case sp.beta(), (p, q):
            return complete_beta(p, q)
        case sp.binomial(), (n, k):
            return sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1))
        case sp.loggamma(), (x,):
            return sp.log(sp.gamma(x))
        case sp.erfc(), (x,):
            return 1 - sp.erf(x)
        case sp.lowergamma(), (p, x):
            return sp.gamma(p) - sp.uppergamma(p, x)
        case sp.hyper(), (upper, lower, z) if len(upper) == len(lower) == 1 and z.could_extract_minus_sign():
            return sp.exp(z) * sp.hyper([lower[0] - upper[0]], lower, -z)  # Kummer's transformation
        case sp.sinh() | sp.cosh() | sp.tanh(), _:
            return call.rewrite(sp.exp, deep=False)
    return None
