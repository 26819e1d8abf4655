"""Where an expression may break or change quickly in one variable, read from its form."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import sympy as sp
from sympy.core.relational import Relational

from derive.core.nodes import IMPLICIT, SampleSummary, columns_of
from derive.numeric.compiler import symbols_in

STEEP = (sp.gamma, sp.factorial, sp.binomial, sp.beta)
MOST_BRANCHES = 32


@dataclass(frozen=True)
class Features:
    breaks: tuple[sp.Expr, ...]  # kinks, jumps, poles and branch points
    break_functions: tuple[sp.Expr, ...]  # whose roots are more of them, and must be searched for
    row_breaks: tuple[tuple[sp.Expr, tuple[sp.Symbol, ...]], ...]  # one for each row of these columns
    centres: tuple[sp.Expr, ...]  # of smooth features that may be narrow, such as exp(-(x - a)^2/g^2)
    centre_functions: tuple[sp.Expr, ...]
    humps: tuple[sp.Expr, ...]  # terms of a sum whose own peak the other terms may hide


def is_costly(expr: sp.Basic, x: sp.Symbol) -> bool:
    """Whether each value of x takes an integral, a sum or a search."""
    return any(x in symbols_in(part) for part in expr.atoms(*IMPLICIT))


@lru_cache(maxsize=1024)
def features(expr: sp.Basic, x: sp.Symbol, integrand: bool = False) -> Features:
    """A Gaussian factor of an `integrand` is no feature, since its peak is the integrand's own."""
    kinks: list[sp.Expr] = []
    poles: list[sp.Expr] = []
    branches: list[sp.Expr] = []
    centres: list[sp.Expr] = []
    humps: list[sp.Expr] = []
    for node, enclosed in _parts(expr, x, enclosed=False):
        kinks += _kinks(node)
        if node.has(*IMPLICIT):
            continue
        if node.is_Pow and node.exp.is_Integer and node.exp < 0:
            poles.append(node.base)
        elif isinstance(node, sp.log) or (node.is_Pow and not node.exp.is_Integer):
            branches.append(node.args[0])
        elif node.is_Pow and enclosed:
            centres.append(node.base)
        elif isinstance(node, sp.exp) and _polynomial_degree(node.exp, x) > 1 + integrand:
            centres.append(node.exp.diff(x))
        elif isinstance(node, sp.erf | sp.erfc | sp.tanh) and not integrand:
            centres.append(node.args[0])
        elif node.is_Add:
            humps += [term for term in node.args if _is_hump(term, x)]
    if integrand:
        terms = (term for f in sp.Mul.make_args(expr) if isinstance(f, sp.exp) for term in sp.Add.make_args(f.exp))
        own = [term for term in terms if _polynomial_degree(term, x) == 2]
        centres = [base for base in centres if not any(exponent.has(base**2) for exponent in own)]
    breaks, functions = _zeros([*kinks, *(pole for pole in poles if not pole.has(SampleSummary))], x)
    breaks = tuple(dict.fromkeys((*breaks, *_zeros([*poles, *branches], x)[0])))
    return Features(breaks, functions, _row_breaks(expr, x), *_zeros(centres, x), tuple(dict.fromkeys(humps)))


def _kinks(node: sp.Basic) -> list[sp.Expr]:
    """Functions at whose roots this node breaks."""
    if isinstance(node, Relational):
        return [] if node.lhs.is_infinite or node.rhs.is_infinite else [node.lhs - node.rhs]
    if isinstance(node, sp.Abs | sp.sign | sp.Heaviside):
        return [node.args[0]]
    return [a - b for a, b in combinations(node.args, 2)] if isinstance(node, sp.Max | sp.Min) else []


def _row_breaks(expr: sp.Basic, x: sp.Symbol) -> tuple[tuple[sp.Expr, tuple[sp.Symbol, ...]], ...]:
    found = []
    for summary, _ in _parts(expr, x, enclosed=False):
        if isinstance(summary, SampleSummary):
            kinks = [kink for node, _ in _parts(summary.term, x, enclosed=False) for kink in _kinks(node)]
            found += [(point, summary.columns) for point in _zeros(kinks, x)[0] if point.has(*summary.columns)]
    return tuple(dict.fromkeys(found))


def _parts(expr: sp.Basic, x: sp.Symbol, enclosed: bool) -> Iterator[tuple[sp.Basic, bool]]:
    """Each part that depends on x and on no inner variable or row, and whether it lies inside a function."""
    if x not in symbols_in(expr):
        return
    yield expr, enclosed
    inside = enclosed or isinstance(expr, sp.exp | sp.log) or (expr.is_Pow and not expr.exp.is_positive)
    hides = isinstance(expr, (*IMPLICIT, SampleSummary))
    visible = symbols_in(expr) - (columns_of(expr) if isinstance(expr, SampleSummary) else set()) if hides else None
    for argument in expr.args:
        for part, deep in _parts(argument, x, inside):
            if visible is None or symbols_in(part) <= visible:
                yield part, deep
    if isinstance(expr, sp.Integral | sp.Sum):
        for function in _inner_kinks(expr, x):
            if x in symbols_in(function) and symbols_in(function) <= symbols_in(expr):
                yield sp.sign(function, evaluate=False), False


def _inner_kinks(expr: sp.Integral | sp.Sum, x: sp.Symbol) -> Iterator[sp.Expr]:
    """An integral breaks where a break of its integrand meets an end, or covers the whole interval at once."""
    variable, *ends = expr.limits[-1]
    for node, _ in _parts(expr.function, variable, enclosed=False):
        for kink in (kink for kink in _kinks(node) if x in symbols_in(kink)):
            yield from sp.Mul.make_args(kink)
            for there in (kink.xreplace({variable: end}) for end in ends if not end.is_infinite):
                if not there.has(sp.zoo, sp.nan, sp.oo, -sp.oo):
                    yield there


def coefficients_of_one_sign(function: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Constants such that, if they share a sign and x is positive, the function has no root."""
    constants = []
    for term in sp.Add.make_args(function):
        constant, rest = term.as_independent(x, as_Add=False)
        for factor in sp.Mul.make_args(rest):
            base, exponent = factor.as_base_exp()
            if factor != 1 and base != x and exponent.is_integer and not exponent.is_even:
                return None
        constants.append(constant)
    return constants


def _is_small(exponent: sp.Expr) -> bool:
    return bool(exponent.is_Number and abs(exponent) < 20)


def _is_hump(term: sp.Expr, x: sp.Symbol) -> bool:
    factors = [factor for factor in sp.Mul.make_args(term) if factor.has(x)]
    steep = [f for f in factors if isinstance(f.as_base_exp()[0], STEEP) or not _is_small(f.as_base_exp()[1])]
    return len(steep) > 1 or any(isinstance(f, sp.exp) and f.exp.is_Add and not f.exp.is_polynomial(x) for f in steep)


def _polynomial_degree(expr: sp.Expr, x: sp.Symbol) -> float:
    """A bound on the degree, without expanding; NaN for what is not a polynomial."""
    if x not in symbols_in(expr) or expr == x:
        return int(expr == x)
    degrees = [_polynomial_degree(argument, x) for argument in expr.args] if expr.is_Add or expr.is_Mul else []
    if degrees:
        return sum(degrees) if expr.is_Mul else max(degrees) + 0 * sum(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return _polynomial_degree(expr.base, x) * int(expr.exp)
    return float("nan")


def _zeros(functions: list[sp.Expr], x: sp.Symbol) -> tuple[tuple[sp.Expr, ...], tuple[sp.Expr, ...]]:
    """Points given by a formula, and functions whose roots must be searched for."""
    points, searched = [], []
    for function in dict.fromkeys(f for whole in dict.fromkeys(functions) for f in _smooth_factors(whole, x)):
        found = preimages(function, sp.S.Zero, x)
        if found is not None:
            points += [point for point in found if not point.has(sp.I, sp.zoo, sp.nan)]
        elif not function.is_positive and not function.is_negative and -function not in searched:
            searched.append(function)
    return tuple(dict.fromkeys(points)), tuple(searched)


def _smooth_factors(function: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Smooth functions whose roots include those of `function`: each factor, on each branch."""
    done: list[sp.Expr] = []
    waiting = [function]
    while waiting:
        f = waiting.pop()
        if x not in symbols_in(f) or isinstance(f, sp.exp) or f.has(sp.nan, sp.zoo):
            continue
        kinks = (
            []
            if f.has(*IMPLICIT, SampleSummary)
            else [k for k in f.atoms(sp.Abs, sp.Max, sp.Min, sp.Piecewise) if k.has(x)]
        )
        if f.is_Mul:
            waiting += f.args
        elif f.is_Pow or isinstance(f, sp.Abs | sp.sign):
            waiting.append(f.args[0])
        elif kinks and len(done) + len(waiting) < MOST_BRANCHES:
            kink = max(kinks, key=sp.default_sort_key)
            waiting += [f.xreplace({kink: branch}) for branch in _branches(kink) if branch.is_finite is not False]
        else:
            done.append(f)
    return done


def _branches(kink: sp.Expr) -> list[sp.Expr]:
    if isinstance(kink, sp.Abs):
        return [kink.args[0], -kink.args[0]]
    return [piece.expr for piece in kink.args] if isinstance(kink, sp.Piecewise) else list(kink.args)


def preimages(f: sp.Expr, target: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Formulas that include every x at which f is `target`, if peeling f shows them. Some may be undefined."""
    if f == x:
        return [target]
    varying = [argument for argument in f.args if x in symbols_in(argument)]
    if len(varying) != 1:
        return _polynomial_roots(f - target, x)
    (inner,), rest = varying, [argument for argument in f.args if argument not in varying]
    if f.is_Add or f.is_Mul:
        targets = [target - sp.Add(*rest) if f.is_Add else target / sp.Mul(*rest)]
    elif isinstance(f, sp.exp | sp.log):
        targets = [sp.log(target) if isinstance(f, sp.exp) else sp.exp(target)]
    elif f.is_Pow and inner == f.exp:
        targets = [sp.log(target) / sp.log(f.base)]
    elif f.is_Pow and f.exp == -1:
        targets = [1 / target]
    elif f.is_Pow:
        size = (sp.Abs(target) if f.exp.is_odd else target) ** (1 / f.exp)
        targets = [size, -size] if f.exp.is_Integer else [size]
    else:
        return None
    found = [preimages(inner, value, x) for value in targets if not value.has(sp.I, sp.zoo, sp.nan)]
    return None if None in found else [point for points in found for point in points or ()]


def _polynomial_roots(f: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Of degree one or two. The leading coefficient may turn out to be 0."""
    if _polynomial_degree(f, x) not in (1, 2) or f.has(*IMPLICIT, SampleSummary):
        return None
    c, b, a = (f.diff(x, k).xreplace({x: sp.S.Zero}) / sp.factorial(k) for k in range(3))
    if a == 0:
        return [-c / b]
    radical = sp.sqrt(b**2 - 4 * a * c)
    roots = [(side * radical - b) / (2 * a) for side in (1, -1)]
    return roots if a.is_number else [*roots, sp.Piecewise((-c / b, sp.Eq(a, 0, evaluate=False)))]
