"""What can be proved of a loss itself: where it is smooth or jumps, whether it is convex, and how its tails grow."""

from collections.abc import Iterable
from itertools import pairwise

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.growth import limit_at
from derive.calculus.pieces import Piece, Uncuttable, has_kink, pieces
from derive.calculus.tidy import tidy

_STAIRCASES = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
_STEPS = (sp.sign, sp.Heaviside, *_STAIRCASES)


def smooth_pieces(expr: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[Piece]:
    """Empty if the kinks cannot be located."""
    try:
        return pieces(expr, x, low, high, facts)
    except Uncuttable:
        return []


def jumps_between(found: Iterable[Piece], x: sp.Symbol, facts: Facts) -> list[sp.Expr]:
    return [tidy((after.expr - before.expr).xreplace({x: after.low}), facts) for before, after in pairwise(found)]


def switches_on_action(loss: sp.Expr, a: sp.Symbol, unknowns: Iterable[sp.Symbol]) -> bool:
    """Whether the loss has a step whose place does not move with the unknowns, so that averaging leaves it a step.

    A staircase counts as one wherever its steps lie.
    """
    steps, unknowns = loss.atoms(sp.Rel, *_STEPS), tuple(unknowns)
    return any(step.has(a) and (not step.has(*unknowns) or isinstance(step, _STAIRCASES)) for step in steps)


def encodes_a_choice(loss: sp.Expr, a: sp.Symbol, unknowns: Iterable[sp.Symbol]) -> bool:
    """Whether the action only selects among a few formulas."""
    selectors = {step: sp.Symbol("selected") for step in loss.atoms(sp.Rel) if not step.has(*unknowns)}
    return not loss.xreplace(selectors).has(a)


def slope_in_action(loss: sp.Expr, theta: sp.Symbol, a: sp.Symbol, positive: bool, facts: Facts) -> sp.Expr | None:
    """The derivative in the action; None if the loss may jump, when the slope of its expectation has more terms."""
    if loss.has(*_STEPS):
        return None
    if loss.has(sp.Piecewise):
        lows = (-sp.oo, sp.S.Zero) if positive else (-sp.oo,)
        found = next(filter(None, (smooth_pieces(loss, theta, low, sp.oo, facts) for low in lows)), [])
        if not found or any(jumps_between(found, theta, facts)) or any(has_kink(piece.expr, a) for piece in found):
            return None
    by_cases = loss.replace(
        lambda part: isinstance(part, sp.Max | sp.Min) and part.has(a),
        lambda part: part.rewrite(sp.Piecewise, deep=False),
    )
    slope = derivative(by_cases, a)
    return None if slope.has(sp.Derivative, sp.re, sp.im, sp.DiracDelta) else slope


def is_convex(loss: sp.Expr, a: sp.Symbol, low: sp.Expr, high: sp.Expr, inside: Facts) -> bool:
    """In the action, for all values of the unknowns. Then so is its mean, whose slope therefore never falls."""
    if loss.has(*_STEPS):
        return False
    found = smooth_pieces(loss, a, -sp.oo, sp.oo, inside) if has_kink(loss, a) else []
    found = found or smooth_pieces(loss, a, low, high, inside)
    slopes = [piece._replace(expr=derivative(piece.expr, a)) for piece in found]
    if not found or any(jumps_between(found, a, inside)):
        return False
    for slope, start, end in slopes:
        there, curvature = inside.within(a, low, high).within(a, start, end), derivative(slope, a)
        if not (there.nonnegative(curvature) or there.nonnegative(factored(tidy(curvature, there)))):
            return False
    return all(inside.nonnegative(jump) for jump in jumps_between(slopes, a, inside))


def unbounded_tails(loss: sp.Expr, theta: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[sp.Expr] | None:
    """The smooth formulas of a kinked loss at those ends of the estimand's range at which it is not bounded."""
    found = smooth_pieces(loss, theta, -sp.oo, sp.oo, facts) or smooth_pieces(loss, theta, low, high, facts)
    if not found or any(
        power.base.has(theta) and power.base != theta and not power.exp.is_positive for power in loss.atoms(sp.Pow)
    ):
        return None
    tails = []
    for piece, end, side in ((found[0], low, 1), (found[-1], high, -1)):
        limit = limit_at(piece.expr, theta, end, side, facts)
        if limit is None or limit.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            tails.append(piece.expr)
    return tails
