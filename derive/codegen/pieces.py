"""The pieces of an integral between its cuts. Places are in widths from the peak."""

from functools import partial
from typing import NamedTuple

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.codegen import methods
from derive.codegen.line_maps import Interval
from derive.codegen.methods import OrElse
from derive.codegen.named_steps import Frame, Steps
from derive.core.nodes import SampleSum

_FAR = sp.Integer(2) ** 120  # stands for no end


class Piece(NamedTuple):
    number: sp.Symbol  # from 0
    last: sp.Expr
    low: sp.Expr
    high: sp.Expr

    @property
    def nearest(self) -> sp.Expr:
        """To the peak."""
        return self._within(sp.S.Zero)

    def clamped(self, z: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """A smooth map of the line onto the piece, and its slope. Two softplus curves leave z alone well inside."""
        below, above = self.low - z, z - self.high
        rounding = log1p(sp.exp(-sp.Abs(below))) - log1p(sp.exp(-sp.Abs(above)))
        damping = sp.Mul(*(1 + sp.exp(sp.Min(gap, 300, evaluate=False)) for gap in (below, above)))
        return self._within(z) + rounding, -expm1(self.low - self.high) / damping

    def _within(self, z: sp.Expr) -> sp.Expr:
        return sp.Min(sp.Max(z, self.low, evaluate=False), self.high, evaluate=False)


def zero_of(steps: Steps, function: sp.Expr, interval: Interval, frame: Frame) -> sp.Expr:
    """A cut that has no formula. The function may rise or fall through it."""
    anchor, width = frame
    rise = interval.at(function, interval.moved(anchor, width)) - interval.at(function, anchor)
    side = steps.exact("side", sp.Piecewise((1, steps.named("rise", rise) > 0), (-1, True)))
    return steps.root(partial(interval.at, side * function), interval, frame)


def each_piece(
    steps: Steps, points: list[sp.Expr], at_rows: list[SampleSum], interval: Interval, frame: Frame
) -> Piece | None:
    """None if there is no cut."""
    cuts, number = [_cut(steps, x, interval, frame) for x in points], steps.variable("piece", sp.S.Zero)
    if at_rows:
        return _ranked(steps, number, cuts, at_rows, interval, frame)
    if not cuts:
        return None
    for last in range(len(cuts) - 1, 0, -1):
        for i in range(last):
            cuts[i : i + 2] = [steps.named("cut", f(*cuts[i : i + 2], evaluate=False)) for f in (sp.Min, sp.Max)]
    low, high = (steps.named("end", _chosen(number, ends)) for ends in ([-_FAR, *cuts], [*cuts, _FAR]))
    return Piece(number, sp.Integer(len(cuts)), low, high)


def _ranked(
    steps: Steps, number: sp.Symbol, cuts: list[sp.Expr], at_rows: list[SampleSum], interval: Interval, frame: Frame
) -> Piece:
    """The number of the observations' cuts is known only when they are given, so the runtime sorts them."""
    place, count = steps.variable("place", sp.S.Zero), sp.Integer(len(cuts) + 2)
    cases = [(_chosen(place, [-_FAR, _FAR, *cuts]), place < count)]
    for cut in at_rows:
        size = methods.Length(cut.columns[0])
        row = steps.exact("row", sp.Max(0, sp.Min(place - count, size - 1, evaluate=False), evaluate=False))
        count += size
        cases.append((_cut(steps, steps.at_row(cut, row), interval, frame), place < steps.exact("count", count)))
    each = steps.named("cut", sp.Piecewise(*cases[:-1], (cases[-1][0], True)))
    low, high = (
        steps.exact("end", steps.method("cut", methods.Ranked, place, each, count, number + i)) for i in (0, 1)
    )
    return Piece(number, count - 2, low, high)


def _cut(steps: Steps, point: sp.Expr, interval: Interval, frame: Frame) -> sp.Expr:
    """A needless cut does no harm, so an undefined one is put at 0."""
    return steps.exact("cut", OrElse(interval.step_to(point, frame[0]) / frame[1], 0))


def _chosen(index: sp.Expr, values: list[sp.Expr]) -> sp.Expr:
    return sp.Piecewise(*((value, index <= i) for i, value in enumerate(values[:-1])), (values[-1], True))
