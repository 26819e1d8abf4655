"""Short asymptotic series in a variable T that grows, and their arithmetic.

A term is coefficient * exp(sum of rate * scale). A scale is an iterated logarithm of T, written as its depth, or is
itself the Rates of a growing term. So T^p is {1: p}, and exp(-u*T) is {T: -u} where T is {1: 1}. Rates may be symbolic.
"""

from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import sympy as sp

from derive.calculus.linear import ONE, multiply_out

Scale = Any  # int | Rates
Rates = frozenset[tuple[Scale, sp.Expr]]
CONSTANT: Rates = frozenset()
MOST_PAIRS = 900  # of terms, in a product of two series


class Undecided(Exception):
    """The behaviour is beyond these rules, or turns on the sign of `pivot`."""

    def __init__(self, pivot: sp.Expr | None = None) -> None:
        self.pivot = pivot


@dataclass(frozen=True)
class Asymptotic:
    terms: dict[Rates, sp.Expr]
    errors: tuple[Rates, ...] = ()  # the orders of what was left out


@lru_cache(maxsize=4096)
def combined(left: Rates, right: Rates, times: sp.Expr = ONE) -> Rates:
    """The rates of left * right**times."""
    total = dict(left)
    for scale, rate in right:
        total[scale] = multiply_out(total.get(scale, 0) + rate * times)
    return frozenset((scale, rate) for scale, rate in total.items() if rate != 0)


def rates_of(scale: Scale) -> Rates:
    return frozenset({(scale + 1, ONE)}) if isinstance(scale, int) else scale


def scale_of(rates: Rates) -> Scale:
    (depth, rate), *others = rates
    return depth - 1 if not others and isinstance(depth, int) and depth > 1 and rate == 1 else rates


def sort_key(scale: Scale) -> str:
    return str(scale) if isinstance(scale, int) else str(sorted((sort_key(s), str(rate)) for s, rate in scale))


def rates_contain(rates: Rates, columns: tuple[sp.Symbol, ...]) -> bool:
    return any(rate.has(*columns) or (not isinstance(s, int) and rates_contain(s, columns)) for s, rate in rates)


def series_sum(left: Asymptotic, right: Asymptotic) -> Asymptotic:
    terms = dict(left.terms)
    for rates, coefficient in right.terms.items():
        terms[rates] = multiply_out(terms[rates] + coefficient) if rates in terms else coefficient
    return Asymptotic({r: c for r, c in terms.items() if c != 0}, tuple(dict.fromkeys(left.errors + right.errors)))


def series_product(left: Asymptotic, right: Asymptotic) -> Asymptotic:
    if (len(left.terms) + len(left.errors)) * (len(right.terms) + len(right.errors)) > MOST_PAIRS:
        raise Undecided
    errors = [combined(e, r) for e in left.errors for r in (*right.terms, *right.errors)]
    errors += [combined(e, r) for e in right.errors for r in left.terms]
    rows = (Asymptotic({combined(r, s): c * d for s, d in right.terms.items()}) for r, c in left.terms.items())
    return reduce(series_sum, rows, Asymptotic({}, tuple(dict.fromkeys(errors))))
