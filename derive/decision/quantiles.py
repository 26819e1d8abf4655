"""The distribution function, the quantiles and the density of an estimand, under any law of the unknowns."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts, between
from derive.calculus.kernels import Gauss, Student
from derive.calculus.monotone import direction, image
from derive.calculus.pieces import Uncuttable, has_kink, sign_runs
from derive.calculus.recognition import change_to, matches
from derive.calculus.tidy import tidy
from derive.core.nodes import Root, Sum, WholeRoot
from derive.core.symbols import bound, indicator, names_in, substitute, symbol, unused_name
from derive.decision.loss_shape import jumps_between, smooth_pieces
from derive.model.chain import Chain, mean_over
from derive.model.components import Component, is_opaque_in
from derive.model.counts import CountLaw
from derive.model.measure import sole_density
from derive.model.probability_law import Branch, ProbabilityLaw, innermost, needed_for, placed


def value_symbol(law: ProbabilityLaw, estimand: sp.Expr) -> sp.Symbol:
    """A variable for the values of the estimand."""
    kernels = (link.kernel for branch in law.branches for link in branch.links)
    return bound(unused_name("y", names_in(estimand, *kernels, *law.facts.relations)))


@lru_cache(maxsize=16)  # each end of an interval asks for it
def distribution_function(law: ProbabilityLaw, estimand: sp.Expr, y: sp.Symbol, facts: Facts) -> sp.Expr:
    """At a y inside the estimand's range."""
    facts, below = facts.within(y, *law.range_of(estimand, facts)), indicator(estimand <= y)
    return sp.Add(*(branch.share * mean_over(below, branch.links, facts) for branch in law.branches))


@lru_cache(maxsize=16)
def marginalised(law: ProbabilityLaw, estimand: sp.Expr, y: sp.Symbol, facts: Facts) -> tuple[ProbabilityLaw, sp.Expr]:
    """The estimand's own law and its variable, where y would otherwise end an inner integral.

    In the other order y ends the outer one, so a search integrates the density once for all the values that it tries.
    """
    integrals = distribution_function(law, estimand, y, facts).atoms(sp.Integral)
    if not any(y in inner.free_symbols for outer in integrals for inner in _inner_limits(outer)):
        return law, estimand
    density = density_of(law, estimand, y, facts)
    if density is None or density.has(Root) or has_kink(density, y):
        return law, estimand
    taken = names_in(*law.facts.relations) | {part.name for part in density.atoms(sp.Symbol)}
    t = estimand if estimand.is_Symbol else symbol(unused_name("t", taken))
    link = Component(t, substitute(density, {y: t}), *law.range_of(estimand, facts))
    return Chain((Branch((link,)),), law.conditions, law.definitions, law.facts), t


def _inner_limits(integral: sp.Integral) -> list[sp.Tuple]:
    return [
        *integral.limits[:-1],
        *(limits for inner in integral.function.atoms(sp.Integral) for limits in inner.limits),
    ]


def closed_quantile(
    law: ProbabilityLaw, estimand: sp.Expr, level: sp.Expr, facts: Facts, weight: sp.Expr = sp.S.One
) -> sp.Expr | None:
    """Of a monotone estimand, with the law tilted by a positive weight."""
    if (component := sole_density(law)) is None:
        return None
    x = component.variable
    values = image(estimand, x, component.low, component.high, facts)
    if values is None or is_opaque_in(component.kernel, x):
        return None
    for match in matches(weight * component.kernel, x, component.low, component.high, facts):
        change = match.change
        own_level = level if change.direction == values.direction else 1 - level
        if (point := match.kernel.quantile(own_level, change.low, change.high, facts)) is not None:
            return estimand.xreplace({x: change.backward}).xreplace({change.t: point})
    return None


def quantile(law: ProbabilityLaw, estimand: sp.Expr, level: sp.Expr, facts: Facts) -> sp.Expr:
    """The least value at which the distribution function reaches the level."""
    if (closed := closed_quantile(law, estimand, level, facts)) is not None:
        return tidy(closed, facts)
    y = value_symbol(law, estimand)
    if len(own := [x for x in law.variables if estimand.has(x)]) == 1:
        (x,) = own
        way = 1 if estimand == x else _trend(estimand, x, law, facts)
        if way == 1 and (whole := _whole_quantile(law, x, level, y, facts)) is not None:
            return substitute(estimand, {x: whole})
        if law.continuous and way and estimand != x:
            return substitute(estimand, {x: quantile(law, x, level if way > 0 else 1 - level, facts)})
    if is_spread(law, estimand):
        law, estimand = marginalised(law, estimand, y, facts)
        ends, reached = law.range_of(estimand, facts), distribution_function(law, estimand, y, facts)
    else:  # the quantile may be a point mass at an end
        ends, reached = (-sp.oo, sp.oo), law.mean(indicator(estimand <= y), facts)
    return Root(reached - level, sp.Tuple((y, *ends)), law.guides(estimand))


def _trend(estimand: sp.Expr, x: sp.Symbol, law: ProbabilityLaw, facts: Facts) -> int | None:
    """1 if the estimand never falls as the variable rises, and -1 if it never rises. Quantiles pass through it then."""
    if not has_kink(estimand, x):
        return direction(estimand, x, law.inside(facts))
    found = smooth_pieces(estimand, x, *law.hulls[x], facts) if law.continuous else []
    ways = {direction(part, x, facts.within(x, low, high)) for part, low, high in found if part.has(x)}
    ways |= {facts.sign(jump) for jump in jumps_between(found, x, facts) if jump != 0}
    return ways.pop() if len(ways) == 1 else None


def is_spread(law: ProbabilityLaw, estimand: sp.Expr) -> bool:
    """Whether no one value of the estimand has weight. A stop-loss payment, for one, is often just 0."""
    steps = estimand.atoms(sp.Piecewise, sp.sign, sp.floor, sp.ceiling)
    caps = (part for part in estimand.atoms(sp.Max, sp.Min) if not all(a.has(*law.variables) for a in part.args))
    return law.continuous and not any(part.has(*law.variables) for part in (*steps, *caps))


def _whole_quantile(law: ProbabilityLaw, x: sp.Symbol, level: sp.Expr, y: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """Of a count whose range is fixed."""
    reached, k = sp.S.Zero, bound(x.name)
    for branch in law.branches:
        *outer, count = needed_for(x, branch.links)
        if not isinstance(count, CountLaw) or sp.Tuple(count.low, count.high).has(*law.variables):
            return None
        reached += branch.share * mean_over(Sum(substitute(count.kernel, {x: k}), (k, count.low, y)), outer, facts)
    return WholeRoot(reached - level, sp.Tuple((y, *law.hulls[x])), law.guides(x))


def density_of(law: ProbabilityLaw, estimand: sp.Expr, y: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """At a y inside the estimand's range. One variable is exchanged for the estimand, and the others integrated out."""
    if not is_spread(law, estimand):
        return None
    facts, total = facts.within(y, *law.range_of(estimand, facts)), sp.S.Zero
    for branch in law.branches:
        if (density := _density_in(needed_for(estimand, branch.links), estimand, y, facts)) is None:
            return None
        total += branch.share * density
    return total


def _density_in(links: Sequence[Component], estimand: sp.Expr, y: sp.Symbol, facts: Facts) -> sp.Expr | None:
    for link in innermost(links):
        outer = [other for other in links if other is not link]
        if link.continuous and None not in (parts := list(_exchanged(link, estimand, y, placed(outer, facts)))):
            return mean_over(sp.Add(*parts), outer, facts)
    return None


def _exchanged(link: Component, estimand: sp.Expr, y: sp.Symbol, inside: Facts) -> Iterator[sp.Expr | None]:
    """The conditional density from each run on which the estimand is monotone in the link's variable."""
    x, density, runs = link.variable, link.kernel / link.mass, [(link.low, link.high)]
    if estimand != x and direction(estimand, x, inside.within(x, link.low, link.high)) is None:
        try:
            runs = [run[1:] for run in sign_runs(derivative(estimand, x), x, link.low, link.high, inside)]
        except Uncuttable:
            yield None
            return
    for low, high in runs:
        flip = {x: -x} if inside.at_most(high, sp.S.Zero) else {}  # a power is inverted on positive numbers
        function, ends = estimand.xreplace(flip), (-high, -low) if flip else (low, high)
        if change := change_to(function, x, *ends, inside):
            part, reach = change.applied(density.xreplace(flip), x).xreplace({change.t: y}), (change.low, change.high)
        elif values := image(function, x, *ends, inside):
            unknown = bound(f"{x.name}'")
            gap = values.direction * (function.xreplace({x: unknown}) - y)
            slope = values.direction * derivative(function, x)
            part = substitute(density.xreplace(flip) / slope, {x: Root(gap, sp.Tuple((unknown, *ends)), sp.Tuple())})
            reach = values.low, values.high
        else:
            yield None
            return
        part = (
            part
            if is_opaque_in(part, y) or isinstance(getattr(link.match, "kernel", None), Gauss | Student)
            else tidy(part, inside.within(y, *reach))
        )
        yield part * indicator(simplified(sp.And(*between(reach[0], y, reach[1])), inside))
