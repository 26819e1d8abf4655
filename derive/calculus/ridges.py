"""The curves along which an integrand of several variables may have a ridge.

A ridge in x lies where two terms of the logarithm balance, or two terms of a sum. If those are A*x^a and B*x^b, then x
is a multiple of (A/B)^(1/(b - a)), which moves with the other variables. Any change of variable is valid, so a curve
that is not a ridge costs only time.
"""

from collections.abc import Iterator
from itertools import combinations

import sympy as sp

from derive.calculus.asymptotic import Rates, Undecided
from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts
from derive.calculus.growth import Growth, limit_at
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.products import linear_in, split_product

Interval = tuple[sp.Symbol, sp.Expr, sp.Expr]
End = tuple[sp.Expr, int]  # with 1 if it is neared from above, and -1 if from below


def ends_of(low: sp.Expr, high: sp.Expr) -> tuple[End, End]:
    return (low, 1), (high, -1)


def ridges(
    expr: sp.Expr, across: Interval, along: Interval, t: sp.Symbol, facts: Facts
) -> Iterator[tuple[sp.Expr, sp.Expr, End]]:
    """Families of curves to an end of y. Each is x and |dx/dt|, in terms of y and of a t > 0 that picks one curve."""
    (x, low, high), y = across, along[0]
    inside = facts.within(*along).given(t > 0)
    peak = _peak(expr, x, inside.within(x, low, high))
    for end in ends_of(*along[1:]):
        far = (limit_at(peak, y, *end, facts) or ONE) in ((sp.oo, -sp.oo) if low.is_infinite else (sp.oo,))
        if low.is_infinite and high.is_infinite:
            halves = [peak + t, peak - t] if far else [t, -t]
        elif high.is_infinite:
            halves = [low + t, peak + t] if far else [low + t]
        else:
            halves = [high - t if low.is_infinite else low + (high - low) * t / (1 + t)]
        slope = ONE if low.is_infinite or high.is_infinite else (high - low) / (1 + t) ** 2
        for half in halves:
            scales = (_order(scale, y, end, facts) for scale in _balances(expr.xreplace({x: half}), t, y, inside))
            for scale in dict.fromkeys([ONE, *scales]):
                if (place := half.xreplace({t: t * scale})).has(y):
                    yield place, slope.xreplace({t: t * scale}) * scale, end


def _peak(expr: sp.Expr, x: sp.Symbol, facts: Facts) -> sp.Expr:
    """That of the normal or gamma factors, or else 0. Far off, its ridge is too narrow to be seen from 0."""
    factors = list(split_product(expr, facts))
    terms = (term for base, power in factors if base is sp.E for term in sp.Add.make_args(power))
    slope = derivative(sp.Add(*(term for term in terms if term.is_polynomial(x))), x)
    degree = sp.Add(*(power for base, power in factors if base == x and not power.has(x)))
    line = linear_in(slope, x) if slope.has(x) else (degree, slope)
    return multiply_out(-line[0] / line[1]) if line and facts.nonzero(line[1]) else sp.S.Zero


def _balances(expr: sp.Expr, x: sp.Symbol, y: sp.Symbol, facts: Facts) -> Iterator[sp.Expr]:
    logarithms = [ONE]  # the 1 stands for dx and for fixed powers
    for base, power in split_product(expr, facts):
        if power.has(x):
            logarithms += [u for u in sp.Add.make_args(multiply_out(power * sp.log(base))) if u.has(x)]
        elif base.has(x) and power.has(y):
            logarithms.append(power * x * derivative(base, x) / base)
    sums = [total.args for total in sorted(expr.atoms(sp.Add), key=sp.default_sort_key) if total.has(x)]
    for terms in (terms for terms in (logarithms, *sums) if sp.Tuple(*terms).has(y)):
        powers = dict.fromkeys(found for term in terms for found in _powers(term, x, y, facts))
        for (first, a), (second, b) in combinations(powers, 2):
            if (first / second).has(y) and facts.nonzero(b - a):
                yield sp.Abs(first / second, evaluate=False) ** (1 / (b - a))


def _powers(term: sp.Expr, x: sp.Symbol, y: sp.Symbol, facts: Facts) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """(A, a) for each end of x > 0 at which the term is like A*x^a, but for constants and logarithms."""
    for end in ends_of(sp.S.Zero, sp.oo):
        if (found := _leading(term, x, end, facts)) and all(isinstance(scale, int) for scale, _ in found[0]):
            yield found[1].as_independent(y, as_Add=False)[1], -end[1] * dict(found[0]).get(1, sp.S.Zero)


def _order(expr: sp.Expr, y: sp.Symbol, end: End, facts: Facts) -> sp.Expr:
    """The simplest function that grows as expr does, or else 1. Many balances share it, and its series is short."""
    place, side = end
    large = -side * y if place.is_infinite else side / (y - place)

    def written(rates: Rates) -> sp.Expr:
        return sp.Mul(*(exponential(scale) ** rate for scale, rate in rates))

    def exponential(scale: int | Rates) -> sp.Expr:
        if not isinstance(scale, int):
            return sp.exp(written(scale))
        return large if scale == 1 else sp.log(exponential(scale - 1))

    return written(found[0]) if (found := _leading(expr, y, end, facts)) else ONE


def _leading(expr: sp.Expr, x: sp.Symbol, end: End, facts: Facts) -> tuple[Rates, sp.Expr] | None:
    growth = Growth(facts)
    try:
        terms = growth.near(expr, x, *end)
        return (rates := growth.dominant(terms), terms[rates]) if terms else None
    except Undecided:
        return None
