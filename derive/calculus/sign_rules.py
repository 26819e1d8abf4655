"""Sets of possible signs, their arithmetic, and the rewritings of a sum that may show its sign."""

from collections.abc import Callable
from functools import reduce

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.linear import ONE, linear_form
from derive.core.symbols import by_name

Signs = frozenset[int]
ANY, POSITIVE, NEGATIVE, ZERO = frozenset({-1, 0, 1}), frozenset({1}), frozenset({-1}), frozenset({0})
NONNEGATIVE, NONPOSITIVE, NONZERO = POSITIVE | ZERO, NEGATIVE | ZERO, POSITIVE | NEGATIVE
ALLOWED = {">": POSITIVE, ">=": NONNEGATIVE, "<": NEGATIVE, "<=": NONPOSITIVE, "==": ZERO, "!=": NONZERO}
SignsOf = Callable[[sp.Expr], Signs]  # under some facts


def flipped(signs: Signs) -> Signs:
    return frozenset(-s for s in signs)


def of_product(left: Signs, right: Signs) -> Signs:
    return frozenset(a * b for a in left for b in right)


def of_sum(left: Signs, right: Signs) -> Signs:
    return frozenset(s for a in left for b in right for s in (ANY if a * b < 0 else (a or b,)))


def _by_factoring(expr: sp.Expr, signs: SignsOf) -> Signs:
    """A sum with a maximum in it takes the signs of each case; any other, those of its factors."""
    if extreme := next((t for term in expr.args for t in sp.Mul.make_args(term) if t.func in (sp.Max, sp.Min)), None):
        return frozenset().union(*(signs(expr.xreplace({extreme: value})) for value in extreme.args))
    if all(m.is_Symbol or m is ONE for m in linear_form(expr)):
        return ANY
    product = factored(expr)
    return ANY if product.is_Add else signs(product)


def _by_gathering(expr: sp.Expr, signs: SignsOf) -> Signs:
    """Terms with one transcendental factor are taken together, as n*t^k - m*t^k is (n - m)*t^k."""
    groups: dict[sp.Expr, sp.Expr] = {}
    for term in expr.args:
        factor = sp.Mul(*(f for f in sp.Mul.make_args(term) if not (f.is_Atom or f.is_Add)))
        groups[factor] = groups.get(factor, 0) + term / factor
    if len(groups) == 1 or not any(total.is_Add for factor, total in groups.items() if factor is not ONE):
        return ANY
    return reduce(of_sum, (of_product(signs(factor), signs(total)) for factor, total in groups.items()))


def _by_logarithms(expr: sp.Expr, signs: SignsOf) -> Signs:
    """u - v, with u and v positive, has the sign of log(u) - log(v)."""
    if len(expr.args) != 2 or set(map(signs, expr.args)) != {POSITIVE, NEGATIVE}:
        return ANY
    larger, smaller = sorted(expr.args, key=lambda term: signs(term) == NEGATIVE)
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(-larger / smaller)]
    if all(exponent.is_Integer for _, exponent in powers) or not all(signs(base) == POSITIVE for base, _ in powers):
        return ANY
    if len(powers) == 2 and powers[0][1] == -powers[1][1]:  # u^k - v^k
        return of_product(signs(powers[0][1]), signs(powers[0][0] - powers[1][0]))
    if all(exponent.is_Rational and base is not sp.E for base, exponent in powers):
        degree = sp.ilcm(1, *(exponent.q for _, exponent in powers))
        top, bottom = (sp.Mul(*(b ** abs(e * degree) for b, e in powers if side * e > 0)) for side in (1, -1))
        return signs(top - bottom) if degree <= 4 else ANY
    return signs(sp.Add(*(exponent * sp.log(base) for base, exponent in powers)))


def _by_square(expr: sp.Expr, signs: SignsOf) -> Signs:
    """A quadratic in a symbol is its value at the vertex, plus its curvature times a square."""
    for unknown in by_name(expr):
        if expr.has(unknown**2) and expr.is_polynomial(unknown):
            slope = derivative(expr, unknown)
            curvature, at_zero = derivative(slope, unknown), slope.xreplace({unknown: sp.S.Zero})
            if at_zero != 0 and not curvature.has(unknown) and (side := signs(curvature)) in (POSITIVE, NEGATIVE):
                vertex = factored(expr.xreplace({unknown: sp.S.Zero}) - at_zero**2 / (2 * curvature))
                return of_sum(signs(vertex), side | ZERO)
    return ANY


REWRITINGS = (_by_factoring, _by_gathering, _by_logarithms, _by_square)
