"""Integrals and sums as steps. Each change of variable is made here, on paper, so that a method sees only a
well-scaled function on the line."""

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.codegen import methods
from derive.codegen.canonical import Expm1Rest, Log1pRest
from derive.codegen.integrands import (
    MOST_TILT,
    Anchor,
    LogOfSum,
    Relative,
    RelativeSum,
    Spread,
    may_have_several_peaks,
    tilts_in,
)
from derive.codegen.line_maps import Interval
from derive.codegen.means import deviation, near_one
from derive.codegen.methods import Exact
from derive.codegen.named_steps import Frame, Steps
from derive.codegen.pieces import each_piece, zero_of
from derive.core import nodes

# The nodes of an integral lie at 6*sinh(t) widths from the peak. These are the first windows of t.
_REACH, _REACH_WITH_CUTS, _REACH_OF_SEVERAL_PEAKS = sp.Rational(3, 2), sp.Rational(11, 4), 6


def peak(steps: Steps, node: Anchor | Spread) -> Frame:
    interval, u = Interval.of(node), steps.variable("u")
    kernel = steps.named("kernel", interval.at(node.objective, interval.odds(u)))
    width = steps.method("width", methods.Width, u, kernel)
    odds = steps.exact("anchor", interval.odds(steps.method("peak", methods.Peak, u, kernel)))
    return odds, steps.exact("spread", sp.Min(width, 1) if interval.distances else width)


def integral(steps: Steps, node: Relative, all_digits: bool) -> sp.Expr:
    """A piece between each pair of cuts. A smooth clamp crowds the nodes towards a piece's ends."""
    rest, _, kernel, shift, anchor, width, *about = node.args
    interval, whole = Interval.of(node), sp.Tuple(rest, kernel, shift, *about[:1])
    anchor, width = steps.exact("anchor", anchor), steps.exact("spread", width)
    points, unsolved = interval.cuts(whole)
    points += [zero_of(steps, function, interval, (anchor, width)) for function in unsolved]
    piece = each_piece(steps, points, interval.cuts_at_rows(whole), interval, (anchor, width))
    reach = _REACH_WITH_CUTS if piece else _REACH
    if may_have_several_peaks(kernel + shift, interval.x):
        reach = _REACH_OF_SEVERAL_PEAKS
    elif tilts := tilts_in(kernel + shift, interval.x):
        is_steep = sp.Or(*(tilt > MOST_TILT for tilt in tilts))
        reach = steps.exact("reach", sp.Piecewise((_REACH_OF_SEVERAL_PEAKS, is_steep), (reach, True)))
    t = steps.variable("t")
    growth = steps.named("growth", sp.exp(t))
    z, slope = steps.exact("z", 3 * (growth - 1 / growth)), 3 * (growth + 1 / growth)
    if piece:
        z, damping = piece.clamped(steps.exact("z", z + piece.nearest))
        slope *= damping
    step = steps.exact("step", width * z)
    odds = steps.exact(interval.x.name, interval.moved(anchor, step))
    exponent, scale = interval.change(kernel, anchor, step, odds), width
    if all_digits and all(
        term.as_independent(interval.x, as_Add=False)[0].is_number for term in sp.Add.make_args(shift)
    ):
        exponent, scale = _about_its_slope(steps, exponent, (anchor, width), step, odds)
    if about:
        averaged, level = about
        rise = interval.change(shift, anchor, step, odds)
        lift, excess = deviation(steps, rise, interval.at(averaged, odds), level)
    else:
        lift, excess = interval.at(shift, interval.moved(anchor, step)), sp.S.One
    weight = steps.named("weight", sp.exp(steps.named("exponent", exponent + lift)) * Exact(slope))
    factor = steps.named("factor", near_one(interval.at(rest, odds)), final=False)
    gain = 1 if unsolved or interval.hides_kinks(whole) else sp.Rational(3, 2)
    area = steps.method("integral", methods.Trapezoid, t, weight * factor * excess, reach, gain)
    if piece:
        area = steps.method("pieces", methods.Series, piece.number, area, 0, piece.last, 0, piece.last + 1)
    return steps.named("integral", scale * area)


def _about_its_slope(steps: Steps, change: sp.Expr, frame: Frame, step: sp.Expr, odds: sp.Expr) -> tuple[sp.Expr, ...]:
    """The change of a log density as slope*step + rests, and the width with the error that the slope brings.

    The rests are of size 1, so the rounding error no longer grows as sqrt(n). That of the slope is the same at every
    node. It counts only times the mean step, which by an integration by parts is about width^2 times the slope. A wide
    peak has no need of this, and its rests would cancel.
    """
    anchor, width = frame

    def parts(e: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        constant, varying = e.as_independent(step, odds, as_Add=False)
        if e.is_Add:
            return tuple(sp.Add(*column) for column in zip(*map(parts, e.args), strict=True))
        if isinstance(varying, expm1 | log1p):
            slope, rest = parts(inner := varying.args[0])
            own = Expm1Rest(inner) if isinstance(varying, expm1) else -Log1pRest(inner)
            return constant * slope, constant * (rest + own)
        if varying == expm1(step) / (1 + anchor * sp.exp(step)):  # the change of a point of a finite interval
            share = constant / (1 + anchor)
            return share, share * (Expm1Rest(step) - anchor * expm1(step) * varying)
        return (constant, sp.S.Zero) if varying == step else (sp.S.Zero, e)

    slope, rests = parts(change)
    slope = steps.named("slope", slope)
    error = (slope - Exact(slope)) * Exact(width**2 * (sp.Abs(slope) + 8))  # 0, but with a bound
    narrow = sp.Piecewise((Exact(slope) * step + rests, width < sp.Rational(1, 12)), (change, True))
    return narrow, width * (1 + steps.named("slack", error))


def total(steps: Steps, node: RelativeSum) -> sp.Expr:
    rest, _, kernel, anchor = node.args
    interval, odds, width = Interval.of(node), steps.reduced(anchor), steps.reduced(Spread(*anchor.args))
    centre = steps.reduced(sp.floor(interval.at(interval.x, anchor), evaluate=False))
    k = steps.variable(interval.x.name, centre)
    change = Interval(interval.x, -sp.oo, sp.oo).change(kernel, centre, steps.exact("step", k - centre), k)
    weight = steps.named("weight", sp.exp(steps.named("exponent", change)))
    term = weight * steps.named("factor", interval.put(rest, k), final=False)
    reach = Exact(16 + 7 * sp.Abs(interval.at(interval.x, interval.moved(odds, width)) - centre))
    if may_have_several_peaks(kernel, interval.x) and not interval.high.is_infinite:
        reach = interval.high - interval.low + 1
    low, high = (sp.sign(end) * 2**60 if end.is_infinite else end for end in (interval.low, interval.high))
    return steps.method("total", methods.Series, k, term, low, high, centre, steps.named("reach", reach))


def log_of_sum(steps: Steps, node: LogOfSum) -> sp.Expr:
    """Every term is taken, as a share of the largest."""
    interval, k = Interval.of(node), steps.variable("k")
    count = steps.exact("count", interval.high - interval.low + 1)
    logarithm = steps.named("logarithm", interval.put(node.objective, interval.low + k))
    top = steps.exact("top", steps.method("largest", methods.LargestTerm, k, logarithm, count))
    return top + sp.log(steps.method("total", methods.Series, k, sp.exp(logarithm - top), 0, count - 1, 0, count))


def summary(steps: Steps, node: nodes.SampleSummary) -> sp.Expr:
    row, size = steps.row, methods.Length(node.columns[0])
    term = steps.named("term", steps.at_row(node, row))
    if not isinstance(node, nodes.SampleSum):
        side = 1 if isinstance(node, nodes.SampleMax) else -1
        return side * steps.method("extreme", methods.LargestTerm, row, side * term, size)
    return steps.method("total", methods.Series, row, term, 0, size - 1, 0, size)
