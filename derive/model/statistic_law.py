"""The sampling law of a sufficient statistic, with no integration over the sample.

In an exponential family the mean and variance of a term follow by differentiating, and the variance as a function of
the mean fixes the law. Where that function is quadratic (Morris, 1982), sums stay in the same family.
"""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.integrals import integrate
from derive.calculus.series import Counts
from derive.calculus.tidy import tidy
from derive.core.law import Law
from derive.core.symbols import bound


@dataclass(frozen=True)
class StatisticLaw:
    law: Law
    counts: Counts | None = None  # of (statistic - low)/step, if it is discrete


def _cancelled(expr: sp.Expr, facts: Facts) -> sp.Expr:
    return tidy(factored(tidy(expr, facts)), facts)


def mean_and_variance(natural: sp.Expr, rest: sp.Expr, parameter: sp.Symbol, facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    """Of the term T, when log(density) = natural * T + rest. The score has mean zero."""
    slope = derivative(natural, parameter)
    mean = _cancelled(-derivative(rest, parameter) / slope, facts)
    return mean, _cancelled(derivative(mean, parameter) / slope, facts)


def law_of_sum(
    s: sp.Symbol, mean: sp.Expr, variance: sp.Expr, n: sp.Symbol, averaged: bool, parameter: sp.Symbol, facts: Facts
) -> StatisticLaw | None:
    if not mean.has(parameter):
        return None
    # variance = v0 + v1*mean + v2*mean^2
    first = _cancelled(derivative(variance, parameter) / derivative(mean, parameter), facts)
    v2 = _cancelled(derivative(first, parameter) / derivative(mean, parameter) / 2, facts)
    if v2.has(parameter):
        return _inverse_gaussian(s, mean, variance, n, parameter, facts)
    v1 = _cancelled(first - 2 * v2 * mean, facts)
    v0 = _cancelled(variance - v1 * mean - v2 * mean**2, facts)
    if v1.has(parameter) or v0.has(parameter):
        return None
    if v1 == 0 and v2 == 0:
        centre, spread = (mean, v0 / n) if averaged else (n * mean, n * v0)
        return StatisticLaw(
            Law(s, sp.exp(-((s - centre) ** 2) / (2 * spread)) / sp.sqrt(2 * sp.pi * spread), -sp.oo, sp.oo)
        )
    # The variance vanishes where the term starts, and its slope there is the step between values.
    step = v1 if v2 == 0 else _cancelled(sp.sqrt(_cancelled(v1**2 - 4 * v0 * v2, facts)), facts)
    start = _cancelled(-v0 / v1 if v2 == 0 else (step - v1) / (2 * v2), facts)
    excess = _cancelled(mean - start, facts)
    if facts.sign(excess) == -1 or facts.sign(step) == -1 or (v2 != 0 and not facts.sign(v2)):
        return None
    if step == 0:
        shape, rate, above = n / v2, tidy(1 / (v2 * excess), facts), s - n * start
        return StatisticLaw(
            Law(s, rate**shape / sp.gamma(shape) * above ** (shape - 1) * sp.exp(-rate * above), n * start, sp.oo)
        )
    counts = Counts(n * excess / step, None if v2 == 0 else n / v2, facts.sign(v2) == -1)
    low = n * start
    return StatisticLaw(
        Law(s, tidy(counts.mass((s - low) / step), facts), low, low + step * counts.highest, step), counts
    )


def _inverse_gaussian(
    s: sp.Symbol, mean: sp.Expr, variance: sp.Expr, n: sp.Symbol, parameter: sp.Symbol, facts: Facts
) -> StatisticLaw | None:
    shape = _cancelled(mean**3 / variance, facts)
    if shape.has(parameter):
        return None
    density = (
        n
        * sp.sqrt(shape / (2 * sp.pi))
        * s ** sp.Rational(-3, 2)
        * sp.exp(-shape * (s - n * mean) ** 2 / (2 * mean**2 * s))
    )
    return StatisticLaw(Law(s, density, sp.S.Zero, sp.oo))


def laws_of_normal_sample(xbar: sp.Symbol, ss: sp.Symbol, mean: sp.Expr, rate: sp.Expr, n: sp.Expr) -> tuple[Law, Law]:
    """The two are independent (Cochran). `rate` is 1/(2*variance), and ss needs two observations."""
    shape = (n - 1) / 2
    return (
        Law(xbar, sp.sqrt(n * rate / sp.pi) * sp.exp(-n * rate * (xbar - mean) ** 2), -sp.oo, sp.oo),
        Law(ss, rate**shape / sp.gamma(shape) * ss ** (shape - 1) * sp.exp(-rate * ss), sp.S.Zero, sp.oo),
    )


def law_of_extreme(observation: Law, m: sp.Symbol, largest: bool, n: sp.Symbol, facts: Facts) -> StatisticLaw | None:
    """One observation lies at m, and the other n - 1 on one side of it."""
    x, low, high = observation.variable, observation.low, observation.high
    inner, inside = bound(x.name), facts.within(m, low, high)
    side = integrate(observation.density.xreplace({x: inner}), inner, *((low, m) if largest else (m, high)), inside)
    if side is None or observation.discrete:
        return None
    return StatisticLaw(
        Law(m, tidy(n * tidy(side, inside) ** (n - 1) * observation.density.xreplace({x: m}), inside), low, high)
    )
