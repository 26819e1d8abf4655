"""Bayes actions that follow from the shape of the loss: a quantile for one kink, the centre for a symmetric bowl."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import sympy as sp

from derive.calculus.facts import NONNEGATIVE, POSITIVE, Facts, factored, relation_of
from derive.calculus.kernels import Gauss
from derive.calculus.monotone import image, invert
from derive.calculus.pieces import Piece, Uncuttable, has_kink, pieces
from derive.calculus.products import powers_in, product_of
from derive.calculus.recognition import matches
from derive.calculus.tidy import tidy
from derive.decision.measure import Measure
from derive.explanation import Phrase, phrase
from derive.symbols import bound


@dataclass(frozen=True)
class Shaped:
    action: sp.Expr
    argument: Phrase
    needs: tuple[sp.Basic, ...] = ()


def _smooth_pieces(expr: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[Piece]:
    try:
        return pieces(expr, x, low, high, facts)
    except Uncuttable:
        return []


def _jumps(found: Iterable[Piece], x: sp.Symbol, facts: Facts) -> list[sp.Expr]:
    return [tidy((after.expr - before.expr).xreplace({x: after.low}), facts) for before, after in pairwise(found)]


def slope_in_action(loss: sp.Expr, theta: sp.Symbol, a: sp.Symbol, positive: bool, facts: Facts) -> sp.Expr | None:
    """The derivative in the action; None if the loss may jump, when the slope of its expectation has more terms."""
    if loss.has(sp.sign, sp.floor, sp.ceiling):
        return None
    if loss.has(sp.Piecewise):
        lows = (-sp.oo, sp.S.Zero) if positive else (-sp.oo,)
        found = next(filter(None, (_smooth_pieces(loss, theta, low, sp.oo, facts) for low in lows)), [])
        if not found or any(_jumps(found, theta, facts)) or any(has_kink(piece.expr, a) for piece in found):
            return None
    by_cases = loss.replace(
        lambda part: isinstance(part, sp.Max | sp.Min) and part.has(a),
        lambda part: part.rewrite(sp.Piecewise, deep=False),
    )
    slope = by_cases.diff(a)
    return None if slope.has(sp.Derivative, sp.re, sp.im, sp.DiracDelta) else slope


def by_quantile(loss: sp.Expr, estimand: sp.Expr, a: sp.Symbol, measure: Measure, facts: Facts) -> Shaped | None:
    """If the slope is u(a)*w(theta) times k_below under a kink and times -k_above over it, the two sides balance
    where the kink is the k_above/(k_above + k_below) quantile of the posterior tilted by w."""
    theta, (component, *others) = measure.variable, measure.components
    if others or not (values := image(estimand, theta, component.low, component.high, facts)):
        return None
    floor = sp.S.Zero if facts.at_most(sp.S.Zero, values.low) else -sp.oo
    found = _smooth_pieces(loss, theta, floor, sp.oo, facts) or _smooth_pieces(
        loss, theta, values.low, values.high, facts.within(a, values.low, values.high)
    )
    if len(found) != 2 or any(_jumps(found, theta, facts)):
        return None
    inside = facts.within(theta, values.low, values.high)
    below, above = (factored(piece.expr.diff(a)) for piece in found)
    odds = tidy(factored(-above / below), inside)
    rate, powers = powers_in(below, theta, inside)
    weight, kink = product_of(powers), found[0].high
    constant, in_action = powers_in(rate * kink.diff(a), a, facts)
    if odds.has(theta, a) or weight.has(a) or not inside.positive(weight * product_of(in_action)):
        return None
    needs = (relation_of(constant, POSITIVE), relation_of(odds, POSITIVE))
    facts = facts.given(*needs)
    level = tidy(factored(odds / (1 + odds)), facts)
    tilted = weight.xreplace({theta: estimand}) * component.kernel
    for match in matches(tilted, theta, component.low, component.high, facts):
        change = match.change
        point = match.kernel.quantile(
            level if change.direction == values.direction else 1 - level, change.low, change.high, facts
        )
        if point is not None:
            quantile = estimand.xreplace({theta: change.backward}).xreplace({change.t: point})
            if solution := invert(kink, a, quantile, facts):
                return Shaped(solution[0], _balance(level, estimand, weight.xreplace({theta: estimand})), needs)
    return None


def _balance(level: sp.Expr, estimand: sp.Expr, weight: sp.Expr) -> Phrase:
    median, tilted = level == sp.S.Half, weight != 1
    words = f"The two sides of the kink balance at the {'median' if median else '{} quantile'} of {{}}"
    words += ", with the distribution weighted by {}" * tilted + ", so"
    return phrase(words, *[level] * (not median), estimand, *[weight] * tilted)


def by_symmetry(loss: sp.Expr, estimand: sp.Expr, a: sp.Symbol, measure: Measure, facts: Facts) -> Shaped | None:
    """Under a normal law, a loss that is even in the error and grows with its size is least at the mean (Anderson, 1955)."""
    theta, (component, *others) = measure.variable, measure.components
    match = component.match
    if others or not match or not isinstance(match.kernel, Gauss) or match.kernel.moment:
        return None
    if (match.change.low, match.change.high) != (-sp.oo, sp.oo):
        return None
    centre, error = bound("centre"), bound("error")
    value = estimand.xreplace({theta: match.change.backward})
    at_centre = value.xreplace({match.change.t: centre})
    errors = [
        loss.xreplace({a: at_centre, theta: value.xreplace({match.change.t: centre + side * error})})
        for side in (1, -1)
    ]
    outward = facts.within(error, sp.S.Zero, sp.oo)
    right, left = (
        [
            piece._replace(expr=tidy(piece.expr, outward))
            for piece in _smooth_pieces(side, error, sp.S.Zero, sp.oo, facts)
        ]
        for side in errors
    )
    if not right or len(right) != len(left) or sp.Tuple(*right).has(centre):
        return None
    if any(r[1:] != other[1:] or tidy(r.expr - other.expr, outward) != 0 for r, other in zip(right, left, strict=True)):
        return None
    rises = [facts.within(error, low, high).signs(expr.diff(error)) for expr, low, high in right]
    rises += map(facts.signs, _jumps(right, error, facts))
    if POSITIVE not in rises or not all(signs <= NONNEGATIVE for signs in rises):
        return None
    argument = phrase(
        "The distribution is symmetric with one peak, and the loss grows alike on both sides, so the best action is the centre"
    )
    return Shaped(at_centre.xreplace({centre: match.kernel.mean}), argument)
