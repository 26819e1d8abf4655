"""Integrals and sums as steps. Each change of variable is made here, on paper, so that a method sees only a
well-scaled function on the line."""

from collections.abc import Collection
from functools import partial

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.codegen import methods
from derive.codegen.canonical import Expm1Rest, Log1pRest
from derive.codegen.integrands import (
    MOST_TILT,
    Anchor,
    Excess,
    LogOfSum,
    Relative,
    RelativeSum,
    Spread,
    may_have_several_peaks,
    tilts_in,
)
from derive.codegen.line_maps import Interval, is_notch
from derive.codegen.methods import Exact, OrElse
from derive.codegen.named_steps import Frame, Steps
from derive.core import nodes

# The nodes of an integral lie at 6*sinh(t) widths from the peak. These are the first windows of t.
_REACH, _REACH_WITH_CUTS, _REACH_OF_SEVERAL_PEAKS = sp.Rational(3, 2), sp.Rational(11, 4), 6
_FAR = sp.Integer(2) ** 120  # stands for no end


def peak(steps: Steps, node: Anchor | Spread) -> Frame:
    interval, u = Interval.of(node), steps.variable("u")
    kernel = steps.named("kernel", interval.at(node.objective, interval.odds(u)))
    width = steps.method("width", methods.Width, u, kernel)
    odds = steps.exact("anchor", interval.odds(steps.method("peak", methods.Peak, u, kernel)))
    return odds, steps.exact("spread", sp.Min(width, 1) if interval.distances else width)


def as_means(steps: Steps, integrals: Collection[Relative]) -> dict[sp.Basic, sp.Expr]:
    """Each that is a plainer one times a mean, with that mean taken about the value at the peak.

    The errors of the weights then count only times the spread, so a variance or a LINEX risk keeps its digits.
    """
    means = {}
    plainest = sorted(sp.ordered(integrals), key=lambda each: sp.count_ops(each.objective))
    for whole in plainest:
        rest, intervals, kernel, shift, anchor, width = whole.args
        alike = (each for each in plainest if each.args[1:] == (intervals, kernel, 0, anchor, width))
        factors = {sp.S.One, *sp.Mul.make_args(rest)}
        base = next((each for each in alike if factors.issuperset(sp.Mul.make_args(each.objective))), whole)
        if base != whole and not (factor := rest / base.objective).has(sp.Integral, sp.Sum, Relative, RelativeSum):
            at_peak = partial(Interval.of(whole).at, odds=steps.exact("anchor", anchor))
            level = factor if factor == 1 else steps.exact("level", OrElse(at_peak(factor), 0))
            excess = Excess(base.objective, *whole.args[1:], factor, level)
            mean = steps.named("mean", level + excess / base)
            means[whole] = base * sp.exp(_near_one(at_peak(shift))) * mean
    return means


def integral(steps: Steps, node: Relative, all_digits: bool) -> sp.Expr:
    """A piece between each pair of cuts. A smooth clamp crowds the nodes towards a piece's ends."""
    rest, _, kernel, shift, anchor, width, *about = node.args
    interval, whole = Interval.of(node), sp.Tuple(rest, kernel, shift, *about[:1])
    anchor, width = steps.exact("anchor", anchor), steps.exact("spread", width)
    points, unsolved = interval.cuts(whole)
    cuts = _cuts(steps, points, unsolved, interval, (anchor, width))
    row_cuts = interval.cuts_at_rows(whole)
    reach = _REACH_WITH_CUTS if cuts or row_cuts else _REACH
    if may_have_several_peaks(kernel + shift, interval.x):
        reach = _REACH_OF_SEVERAL_PEAKS
    elif tilts := tilts_in(kernel + shift, interval.x):
        is_steep = sp.Or(*(tilt > MOST_TILT for tilt in tilts))
        reach = steps.exact("reach", sp.Piecewise((_REACH_OF_SEVERAL_PEAKS, is_steep), (reach, True)))
    t, piece = steps.variable("t"), steps.variable("piece", sp.S.Zero)
    growth = steps.named("growth", sp.exp(t))
    z, slope = steps.exact("z", 3 * (growth - 1 / growth)), 3 * (growth + 1 / growth)
    if last := len(cuts) + sum(methods.Length(cut.columns[0]) for cut in row_cuts):
        low, high = _ends(steps, piece, cuts, row_cuts, interval, (anchor, width))
        z = steps.exact("z", z + sp.Min(sp.Max(0, low, evaluate=False), high, evaluate=False))
        z, slope = _clamped(z, low, high), slope * _slope_of_clamp(z, low, high)
    step = steps.exact("step", width * z)
    odds = steps.exact(interval.x.name, interval.moved(anchor, step))
    exponent, scale = interval.change(kernel, anchor, step, odds), width
    if all_digits and all(
        term.as_independent(interval.x, as_Add=False)[0].is_number for term in sp.Add.make_args(shift)
    ):
        exponent, scale = _about_its_slope(steps, exponent, (anchor, width), step, odds)
    if about:
        rise = steps.named("rise", interval.change(shift, anchor, step, odds))
        lift, deviation = _deviation(steps, rise, interval.at(about[0], odds), about[1])
    else:
        lift, deviation = interval.at(shift, interval.moved(anchor, step)), sp.S.One
    exponent += lift
    weight = steps.named("weight", sp.exp(steps.named("exponent", exponent)) * Exact(slope))
    factor = steps.named("factor", _near_one(interval.at(rest, odds)), final=False)
    gain = 1 if unsolved or interval.hides_kinks(whole) else sp.Rational(3, 2)
    area = steps.method("integral", methods.Trapezoid, t, weight * factor * deviation, reach, gain)
    if last:
        area = steps.method("pieces", methods.Series, piece, area, 0, last, 0, last + 1)
    return steps.named("integral", scale * area)


def _near_one(expr: sp.Expr) -> sp.Expr:
    """With each 1 + x under a logarithm or a power, and each notch, written so that a small x keeps its digits."""

    def written(e: sp.Expr) -> sp.Expr:
        if is_notch(e):
            number, bump = e.as_coeff_Add()
            return -number * expm1((-bump / number).exp)
        if (isinstance(e, sp.log) or (e.is_Pow and not e.exp.is_number)) and e.args[0].as_coeff_Add()[0] == 1:
            logarithm = log1p(e.args[0] - 1)
            return sp.exp(e.exp * logarithm) if e.is_Pow else logarithm
        return e

    return expr.replace(lambda e: written(e) is not e, written)


def _deviation(steps: Steps, rise: sp.Expr, factor: sp.Expr, level: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """factor*exp(rise) - level, as exp(lift) times a deviation. The lift goes into the weight, which tames it."""
    factor = steps.named("factor", _near_one(factor), final=False)
    lift = steps.exact("lift", sp.Max(rise, 0, evaluate=False)) if rise != 0 else rise
    return lift, steps.named(
        "deviation", factor * (expm1(rise - lift) - expm1(-lift)) + sp.exp(-lift) * (factor - level)
    )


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


def _cuts(
    steps: Steps, points: list[sp.Expr], unsolved: list[sp.Expr], interval: Interval, frame: Frame
) -> list[sp.Expr]:
    """In order."""
    anchor, width = frame
    for function in unsolved:
        rise = interval.at(function, interval.moved(anchor, width)) - interval.at(function, anchor)
        side = steps.exact("side", sp.Piecewise((1, steps.named("rise", rise) > 0), (-1, True)))
        points = [*points, steps.root(partial(interval.at, side * function), interval, frame)]
    cuts = [_cut(steps, x, interval, frame) for x in points]
    for last in range(len(cuts) - 1, 0, -1):
        for i in range(last):
            cuts[i : i + 2] = [steps.named("cut", f(*cuts[i : i + 2], evaluate=False)) for f in (sp.Min, sp.Max)]
    return cuts


def _cut(steps: Steps, point: sp.Expr, interval: Interval, frame: Frame) -> sp.Expr:
    """In widths from the peak. A needless cut does no harm, so an undefined one is put at 0."""
    return steps.exact("cut", OrElse(interval.step_to(point, frame[0]) / frame[1], 0))


def _ends(
    steps: Steps, piece: sp.Expr, cuts: list[sp.Expr], row_cuts: list[nodes.SampleSum], interval: Interval, frame: Frame
) -> list[sp.Expr]:
    """Of one piece. The order of the observations' cuts is known only when they are given."""
    if not row_cuts:
        return [steps.named("end", _chosen(piece, ends)) for ends in ([-_FAR, *cuts], [*cuts, _FAR])]
    place, count = steps.variable("place", sp.S.Zero), sp.Integer(len(cuts) + 2)
    cases = [(_chosen(place, [-_FAR, _FAR, *cuts]), place < count)]
    for cut in row_cuts:
        size = methods.Length(cut.columns[0])
        row = steps.exact("row", sp.Max(0, sp.Min(place - count, size - 1, evaluate=False), evaluate=False))
        count += size
        cases.append((_cut(steps, _at_row(steps, cut, row), interval, frame), place < steps.exact("count", count)))
    each = steps.named("cut", sp.Piecewise(*cases[:-1], (cases[-1][0], True)))
    return [steps.exact("end", steps.method("cut", methods.Ranked, place, each, count, piece + i)) for i in (0, 1)]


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
    term = steps.named("term", _at_row(steps, node, row))
    if not isinstance(node, nodes.SampleSum):
        side = 1 if isinstance(node, nodes.SampleMax) else -1
        return side * steps.method("extreme", methods.LargestTerm, row, side * term, size)
    return steps.method("total", methods.Series, row, term, 0, size - 1, 0, size)


def _at_row(steps: Steps, node: nodes.SampleSummary, row: sp.Expr) -> sp.Expr:
    entries = {column: steps.named(column.name, methods.Entry(column, row)) for column in node.columns}
    return node.term.xreplace(entries | {summary: summary for summary in node.term.atoms(nodes.SampleSummary)})


def _chosen(index: sp.Expr, values: list[sp.Expr]) -> sp.Expr:
    return sp.Piecewise(*((value, index <= i) for i, value in enumerate(values[:-1])), (values[-1], True))


def _clamped(z: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """A smooth map of the line onto (low, high) that leaves z alone well inside, made of two softplus curves."""
    rounding = log1p(sp.exp(-sp.Abs(z - low))) - log1p(sp.exp(-sp.Abs(z - high)))
    return sp.Min(sp.Max(z, low, evaluate=False), high, evaluate=False) + rounding


def _slope_of_clamp(z: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    return -expm1(low - high) / sp.Mul(*(1 + sp.exp(sp.Min(gap, 300, evaluate=False)) for gap in (low - z, z - high)))
