"""Factoring over the rationals, on sparse polynomials: tidying spends its time here, and sympy.factor is slow.

All that is not a sum, a product or a small whole power counts as an unknown.
"""

from collections import Counter
from functools import lru_cache
from typing import Any

import sympy as sp
from sympy.polys.rings import PolyElement, PolyRing

MOST_UNKNOWNS, MOST_TERMS, HIGHEST_POWER = 14, 300, 8
MOST_TERMS_SEARCHED = 40  # a polynomial with no linear unknown is left whole past this

Fraction = tuple[PolyElement, Counter[PolyElement]]  # a numerator, and the irreducible factors of the denominator


class _TooLarge(Exception):
    pass


def _is_arithmetic(expr: sp.Expr) -> bool:
    return expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) <= HIGHEST_POWER)


def _unknowns(expr: sp.Expr) -> set[sp.Expr]:
    if expr.is_Rational:
        return set()
    return set().union(*map(_unknowns, expr.args)) if _is_arithmetic(expr) else {expr}


@lru_cache(maxsize=4096)
def factored(expr: sp.Expr) -> sp.Expr:
    unknowns = sorted(_unknowns(expr), key=sp.default_sort_key)
    if not (_is_arithmetic(expr) and 0 < len(unknowns) <= MOST_UNKNOWNS):
        return expr
    ring = _ring(len(unknowns))
    try:
        top, bottom = _fraction(expr, dict(zip(unknowns, ring.gens, strict=True)), ring)
    except (_TooLarge, ZeroDivisionError):
        return expr
    if not top:
        return sp.S.Zero
    number, powers = _factors(top, known=tuple(bottom))
    powers.subtract(bottom)
    product = sp.Mul(*(factor.as_expr(*unknowns) ** power for factor, power in powers.items()))
    return sp.QQ.to_sympy(number) * product


@lru_cache
def _ring(count: int) -> PolyRing:
    return PolyRing(sp.symbols(f"_:{count}"), sp.QQ)


def _expanded(powers: Counter[PolyElement], start: PolyElement) -> PolyElement:
    for factor in powers.elements():
        start = _small(start * factor)
    return start


def _small(polynomial: PolyElement) -> PolyElement:
    if len(polynomial) > MOST_TERMS:
        raise _TooLarge
    return polynomial


def _fraction(expr: sp.Expr, unknowns: dict[sp.Expr, PolyElement], ring: PolyRing) -> Fraction:
    if expr.is_Rational:
        return ring(sp.QQ(expr.p, expr.q)), Counter()
    if expr in unknowns:
        return unknowns[expr], Counter()
    if expr.is_Pow:
        top, bottom = _fraction(expr.base, unknowns, ring)
        if expr.exp < 0:
            if not top:
                raise ZeroDivisionError
            number, factors = _factors(top)
            top, bottom = _expanded(bottom, ring(1 / number)), factors
        times = abs(int(expr.exp))
        return _expanded(Counter({top: times}), ring.one), Counter({f: k * times for f, k in bottom.items()})
    parts = [_fraction(part, unknowns, ring) for part in expr.args]
    if expr.is_Mul:
        return _expanded(Counter(top for top, _ in parts), ring.one), sum((bottom for _, bottom in parts), Counter())
    common: Counter[PolyElement] = Counter()
    for _, bottom in parts:
        common |= bottom
    return _small(sum((_expanded(common - bottom, top) for top, bottom in parts), ring.zero)), common


def _factors(polynomial: PolyElement, known: tuple[PolyElement, ...] = ()) -> tuple[Any, Counter[PolyElement]]:
    """(a number, the factors with whole coefficients and a positive leading one). `known` ones are tried first."""
    ring, found = polynomial.ring, Counter[PolyElement]()
    lowest = tuple(map(min, zip(*polynomial, strict=True)))
    found.update({unknown: power for unknown, power in zip(ring.gens, lowest, strict=True) if power})
    rest = polynomial.quo_term((lowest, ring.domain.one))
    for factor in known:
        while 1 < len(factor) <= len(rest) and not (division := rest.div(factor))[1]:
            found[factor] += 1
            rest = division[0]
    number, rest = rest.primitive()
    if rest.LC < 0:
        number, rest = -number, -rest
    if rest.is_ground:
        return number, found
    if linear := [unknown for unknown in ring.gens if rest.degree(unknown) == 1]:
        # u*x + v is irreducible once the common factor of u and v is out.
        slope = min((rest.diff(unknown) for unknown in linear), key=len)
        shared = ring.one if len(slope) == 1 else slope.gcd(rest)
        pieces = [] if shared.is_ground else [shared, rest.exquo(shared)]
    else:
        listed = rest.factor_list()[1] if len(rest) <= MOST_TERMS_SEARCHED else []
        pieces = [f for f, power in listed for _ in range(power)]
    if len(pieces) < 2:
        return number, found + Counter([rest])
    parts = [_factors(piece)[1] for piece in pieces]  # each is primitive and leads positively, as `rest` does
    return number, sum(parts, found)
