"""Bayes actions that follow from the shape of the loss: a quantile, the centre of a bowl, the likeliest window."""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.domain import solution_interval
from derive.calculus.factoring import factored
from derive.calculus.facts import NONNEGATIVE, POSITIVE, Facts, between, relation_of
from derive.calculus.growth import limit_at
from derive.calculus.kernels import Gauss, Student
from derive.calculus.monotone import direction, invert
from derive.calculus.products import linear_in, powers_in, product_of, split_log
from derive.calculus.recognition import change_to
from derive.calculus.tidy import tidy
from derive.core.explanation import Phrase, phrase
from derive.core.nodes import WholeRoot
from derive.core.symbols import bound, substitute
from derive.decision.crossing import crossing
from derive.decision.loss_shape import jumps_between, smooth_pieces
from derive.decision.quantiles import closed_quantile, is_spread, quantile
from derive.model.components import Component, is_opaque_in
from derive.model.measure import sole_density
from derive.model.probability_law import ProbabilityLaw


@dataclass(frozen=True)
class Shaped:
    action: sp.Expr
    argument: Phrase
    needs: tuple[sp.Basic, ...] = ()
    within: tuple[sp.Expr, sp.Expr] = (-sp.oo, sp.oo)  # where the action is known to lie
    untied: tuple[sp.Basic, ...] = ()  # fails only where several actions tie


def by_quantile(
    loss: sp.Expr, theta: sp.Symbol, estimand: sp.Expr, a: sp.Symbol, law: ProbabilityLaw, facts: Facts
) -> Shaped | None:
    """Let the slope be u(a)*w(theta) times k below a kink, and times -m above it.

    The two sides balance where the kink is the m/(k + m) quantile of the distribution tilted by w.
    """
    low, high = law.range_of(estimand, facts)
    floor = sp.S.Zero if is_spread(law, estimand) and facts.at_most(sp.S.Zero, low) else -sp.oo
    found = smooth_pieces(loss, theta, floor, sp.oo, facts) or smooth_pieces(
        loss, theta, low, high, facts.within(a, low, high)
    )
    if len(found) != 2 or any(jumps_between(found, theta, facts)):
        return None
    inside = facts.within(theta, low, high)
    below, above = (factored(derivative(piece.expr, a)) for piece in found)
    odds = tidy(factored(-above / below), inside)
    rate, powers = powers_in(below, theta, inside)
    weight, kink = product_of(powers), found[0].high
    constant, in_action = powers_in(rate * derivative(kink, a), a, facts)
    if odds.has(theta, a) or weight.has(a) or not inside.positive(weight * product_of(in_action)):
        return None
    needs = (relation_of(constant, POSITIVE), relation_of(odds, POSITIVE))
    facts = facts.given(*needs)
    level, weight = tidy(factored(odds / (1 + odds)), facts), weight.xreplace({theta: estimand})
    point = closed_quantile(law, estimand, level, facts, weight)
    if point is None and weight == 1:
        point = quantile(law, estimand, level, facts)
    if point is None or not (solution := invert(kink, a, point, facts)):
        return None
    # At a count whose distribution function is exactly the level, all actions up to the next count are as good.
    roots = point.atoms(WholeRoot)
    untied = tuple(substitute(root.objective, {root.intervals[0][0]: root}) > 0 for root in roots)
    within = (low, high) if kink == a else (-sp.oo, sp.oo)
    return Shaped(solution[0], _balance(level, estimand, weight), needs, within, untied)


def _balance(level: sp.Expr, estimand: sp.Expr, weight: sp.Expr) -> Phrase:
    words, parts = ("median", []) if level == sp.S.Half else ("{} quantile", [level])
    words = f"The two sides of the kink balance at the {words} of {{}}"
    if weight == 1:
        return phrase(f"{words}, so", *parts, estimand)
    return phrase(f"{words}, with the distribution weighted by {{}}, so", *parts, estimand, weight)


def symmetric_peak(component: Component, facts: Facts) -> tuple[sp.Symbol, sp.Expr, sp.Expr] | None:
    """(t, theta in terms of t, the point from which the law of t falls away alike on both sides)."""
    theta = component.variable
    if match := component.match:
        whole = (match.change.low, match.change.high) == (-sp.oo, sp.oo)
        kernel = match.kernel
        if not (whole and isinstance(kernel, Gauss | Student) and not kernel.moment):
            return None
        return match.change.t, match.change.backward, kernel.mean if isinstance(kernel, Gauss) else kernel.location
    if (component.low, component.high) != (-sp.oo, sp.oo):
        return None
    kernel, away = component.kernel, bound("away")
    # A kink or a quadratic in the kernel says where its centre would be.
    hints = [kink.args[0] for kink in kernel.atoms(sp.Abs)] + [
        derivative(total, theta) for total in kernel.atoms(sp.Add)
    ]
    lines = [line for hint in sorted(hints, key=sp.default_sort_key) if (line := linear_in(hint, theta))]
    centre, outward = tidy(-lines[0][0] / lines[0][1], facts) if lines else sp.S.Zero, facts.given(away > 0)
    right, left = (tidy(kernel.xreplace({theta: centre + side * away}), outward) for side in (1, -1))
    return (theta, theta, centre) if right == left and direction(right, away, outward) == -1 else None


def by_symmetry(
    loss: sp.Expr, theta: sp.Symbol, estimand: sp.Expr, a: sp.Symbol, law: ProbabilityLaw, facts: Facts
) -> Shaped | None:
    """Under a symmetric peak, a loss that is even in the error and grows with it is least there (Anderson, 1955)."""
    if not (component := sole_density(law)) or not (peak := symmetric_peak(component, facts)):
        return None
    t, backward, middle = peak
    centre, error = bound("centre"), bound("error")
    value = estimand.xreplace({component.variable: backward})
    at_centre = value.xreplace({t: centre})
    errors = [loss.xreplace({a: at_centre, theta: value.xreplace({t: centre + side * error})}) for side in (1, -1)]
    outward = facts.within(error, sp.S.Zero, sp.oo)
    right, left = (
        [
            piece._replace(expr=tidy(piece.expr, outward))
            for piece in smooth_pieces(side, error, sp.S.Zero, sp.oo, facts)
        ]
        for side in errors
    )
    if not right or len(right) != len(left) or sp.Tuple(*right).has(centre):
        return None
    if any(r[1:] != other[1:] or tidy(r.expr - other.expr, outward) != 0 for r, other in zip(right, left, strict=True)):
        return None
    rises = [facts.within(error, low, high).signs(derivative(expr, error)) for expr, low, high in right]
    rises += map(facts.signs, jumps_between(right, error, facts))
    if POSITIVE not in rises or not all(signs <= NONNEGATIVE for signs in rises):
        return None
    argument = phrase("The distribution has one symmetric peak, and the loss grows alike on both sides, so")
    return Shaped(at_centre.xreplace({centre: middle}), argument)


def by_window(
    loss: sp.Expr, theta: sp.Symbol, estimand: sp.Expr, a: sp.Symbol, law: ProbabilityLaw, facts: Facts
) -> Shaped | None:
    """A loss that is lower inside a moving window than outside: the slope is the flow out less the flow in."""
    if not (component := sole_density(law)) or is_opaque_in(component.kernel, component.variable):
        return None
    if not (change := change_to(estimand, component.variable, component.low, component.high, facts)):
        return None
    found = smooth_pieces(loss, theta, -sp.oo, sp.oo, facts) or smooth_pieces(loss, theta, sp.S.Zero, sp.oo, facts)
    if len(found) != 3 or any(piece.expr.has(theta, a) for piece in found) or found[0].expr != found[2].expr:
        return None
    edges = found[1].low, found[1].high
    if not facts.positive(found[0].expr - found[1].expr) or not all(
        facts.positive(derivative(edge, a)) for edge in edges
    ):
        return None
    # Until the window is wholly inside the support, moving it inwards can only help.
    fits = sp.And(*between(change.low, edges[0], sp.oo), *between(-sp.oo, edges[1], change.high))
    region = solution_interval(fits, a, -sp.oo, sp.oo, facts)
    if region is None or region[2] is not sp.true:
        return None
    low, high, _ = region
    inside, density = facts.within(a, low, high), change.applied(component.kernel, component.variable)
    leaving, entering = (split_log(density.xreplace({change.t: edge}) * derivative(edge, a), inside) for edge in edges)
    balance, argument = leaving - entering, phrase("The best window holds the most probability, so")
    end = {1: low, -1: high}.get(inside.sign(tidy(balance, inside)) or 0)
    if end is not None and not end.is_infinite:
        return Shaped(end, argument)
    if not (level := crossing(balance, a, low, high, facts)):
        return None
    rising = simplified(level.rising, facts)
    first, last = limit_at(balance, a, low, 1, facts.given(rising)), limit_at(balance, a, high, -1, facts)
    if first is None or last is None or facts.given(rising).sign(first) != -1 or facts.sign(last) != 1:
        return None
    # A balance that does not rise is positive throughout, as it ends so.
    return Shaped(
        sp.Piecewise((tidy(level.root, facts.given(rising)), rising), (low, True)), argument, within=(low, high)
    )


SHAPES = (by_quantile, by_symmetry, by_window)
