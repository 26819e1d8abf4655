"""Integrals, sums and searches in an expression, handed to the routines that compute them."""

import math
from collections.abc import Callable
from contextlib import suppress

import sympy as sp
from mpmath import mp, mpf

from derive.errors import DeriveError, DomainError
from derive.numeric.axis import Axis, divide, order
from derive.numeric.ball import ROUGH, Ball, Point, Unreliable, sharpen, shift
from derive.numeric.compiler import Binder, Code, Compiler, Frame, Scope
from derive.numeric.landmarks import Zeros, is_costly, landmarks
from derive.numeric.nodes import Guide, Infimum, Minimiser, Minimum, Supremum
from derive.numeric.quadrature import integrate
from derive.numeric.roots import all_roots
from derive.numeric.search import History, infimum, minimise
from derive.numeric.summation import summate
from derive.numeric.survey import Survey

SPREAD = (-4, -2, -1, -0.4, 0.1, 0.5, 1, 2, 4)  # where a guide looks, in standard deviations from a peak


class Interval:
    """The range of a bound variable, with the landmarks that an expression has in it."""

    def __init__(self, compiler: Compiler, body: sp.Basic, limits: sp.Tuple, scope: Scope) -> None:
        if len(limits) != 3:
            raise DeriveError("An integral or a sum needs both its ends to have a value.")
        self.variable, *ends = limits
        self._compiler, self._scope = compiler, scope
        self._ends = [self._hoisted(end) for end in ends]
        self._end_variables = scope & sp.Tuple(*ends).free_symbols
        found = landmarks(body, self.variable)
        self.breaks, self._centres = self._zeros(found.breaks), self._zeros(found.centres)
        self._humps = [compiler.function(hump, self.variable, scope) for hump in found.humps]

    def _hoisted(self, expr: sp.Expr) -> Code:
        return self._compiler.remember(self._compiler.code(expr, self._scope), self._scope & expr.free_symbols)

    def ends(self, frame: Frame) -> tuple[Point, Point]:
        return _point(self._ends[0], frame), _point(self._ends[1], frame)

    def _zeros(self, zeros: Zeros) -> Callable[[Frame], list[Point]]:
        formulas = [self._hoisted(point) for point in zeros.points]
        searches = [self._root_search(function) for function in zeros.functions]

        def find(frame: Frame) -> list[Point]:
            points = [root for search in searches for root in search(frame)]
            for formula in formulas:
                with suppress(DomainError):  # the formula has no value where there is no such point
                    point = _point(formula, frame)
                    point()
                    points.append(point)
            return points

        return find

    def _root_search(self, expr: sp.Expr) -> Callable[[Frame], list[Point]]:
        function, costly = self._compiler.function(expr, self.variable, self._scope), is_costly(expr)

        def search(frame: Frame) -> list[Point]:
            low, high = self.ends(frame)
            direction = order(low, high)
            axis = Axis(low, high) if direction < 0 else Axis(high, low)
            return all_roots(function(frame), axis, costly) if direction else []

        return self._compiler.remember(search, self._scope & expr.free_symbols - {self.variable} | self._end_variables)

    def marks(self, frame: Frame) -> list[mpf]:
        """Where the expression is smooth but may change quickly."""
        marks = [centre().value for centre in self._centres(frame)]
        if self._humps and order(*self.ends(frame)) < 0:
            axis = Axis(*self.ends(frame))
            for hump in self._humps:
                with suppress(DomainError, Unreliable):  # a term may be in a branch that is not taken everywhere
                    marks += [axis.at(peak.u) for peak in Survey(hump(frame), axis).peaks]
        return marks

    def all_places(self, frame: Frame) -> list[mpf]:
        return [*(point().value for point in self.breaks(frame)), *self.marks(frame)]


def _point(code: Code, frame: Frame) -> Point:
    return lambda: sharpen(lambda: code(frame), 0, math.inf)


def _peel(expr: sp.Integral | sp.Sum) -> tuple[sp.Expr, sp.Tuple]:
    """The body and limits of the outermost of several integrals or sums."""
    *inner, outer = expr.limits
    return expr.func(expr.function, *inner) if inner else expr.function, outer


def _integral(compiler: Compiler, expr: sp.Integral, scope: Scope) -> Code:
    body, limits = _peel(expr)
    interval, function = Interval(compiler, body, limits, scope), compiler.function(body, limits[0], scope)
    costly = any(limits[0] in part.free_symbols for part in body.atoms(*BINDERS))
    return lambda frame: integrate(
        function(frame), *interval.ends(frame), interval.breaks(frame), interval.marks(frame), costly
    )


def _sum(compiler: Compiler, expr: sp.Sum, scope: Scope) -> Code:
    body, limits = _peel(expr)
    k = limits[0]
    interval, function = Interval(compiler, body, limits, scope), compiler.function(body, k, scope)
    costly = any(k in part.free_symbols for part in body.atoms(*BINDERS))
    steps = [part for part in body.atoms(sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.Sum) if k in part.free_symbols]
    smooth = not steps and not any(p.base.is_negative and p.exp.has(k) for p in body.atoms(sp.Pow))

    def total(frame: Frame) -> Ball:
        low, high = (_whole(end()) for end in interval.ends(frame))
        marks = interval.all_places(frame) if high - low >= 40 else []
        return summate(function(frame), low, high, marks, smooth, costly)

    return total


def _whole(end: Ball) -> int | float:
    if mp.isinf(end.value):
        return float(end.value)
    nearest = mp.nint(end.value, prec=0)
    if (end - Ball(nearest)).value:
        raise DomainError(f"A sum must run between whole numbers, and one end is {mp.nstr(end.value, 10)}.")
    return int(nearest)


def _guide(compiler: Compiler, guide: Guide, scope: Scope) -> Callable[[Frame], list[list[mpf]]]:
    """Likely values of the estimand: one list for each peak of the kernel."""
    (limits,) = guide.intervals
    interval = Interval(compiler, guide.kernel, limits, scope)
    kernel, estimand = (compiler.function(part, limits[0], scope) for part in (guide.kernel, guide.objective))

    def clusters(frame: Frame) -> list[list[mpf]]:
        low, high = interval.ends(frame)
        edges = divide(low, high, interval.breaks(frame)) if order(low, high) < 0 else []
        axes = [Axis(*ends) for ends in zip(edges, edges[1:], strict=False)]
        peaks = [(axis, peak) for axis in axes for peak in Survey(kernel(frame), axis, interval.marks(frame)).peaks]
        found = []
        for axis, peak in peaks:
            found.append([])
            for z in SPREAD:
                with suppress(DomainError, Unreliable), mp.workprec(mp.prec + max(0, -mp.mag(peak.width))):
                    x = axis.place(shift(peak.u, z * min(peak.width, 1 + abs(z))))[0]
                    found[-1].append(sharpen(lambda x=x: estimand(frame)(Ball(x.value)), ROUGH).value)
        return found

    return compiler.remember(clusters, scope & guide.free_symbols)


def _minimum(compiler: Compiler, expr: Minimum, scope: Scope) -> Code:
    (limits,) = expr.intervals
    interval = Interval(compiler, expr.objective, limits, scope)
    objective, *slopes = (compiler.function(part, limits[0], scope) for part in (expr.objective, *expr.slopes))
    guides = [_guide(compiler, guide, scope) for guide in expr.guides]

    def search(frame: Frame) -> Ball:
        axis = Axis(*interval.ends(frame))
        clusters = [cluster for guide in guides for cluster in guide(frame)]
        hints = [x for cluster in clusters for x in cluster]
        marks = [x for x in interval.all_places(frame) if axis.holds(x)]
        history = frame.histories.setdefault(search, History())
        history.one_valley &= len(clusters) == 1
        slope = slopes[0](frame) if slopes else None
        return minimise(objective(frame), slope, axis, hints + marks, isinstance(expr, Minimiser), history)

    return search


def _bound(compiler: Compiler, expr: Supremum | Infimum, scope: Scope) -> Code:
    """A box is searched one side at a time, each inside the last."""
    limits, *inner = expr.intervals
    body = expr.func(expr.objective, sp.Tuple(*inner)) if inner else expr.objective
    interval, function = Interval(compiler, body, limits, scope), compiler.function(body, limits[0], scope)
    cells = 6 if is_costly(expr.objective) or inner else 12

    def search(frame: Frame) -> Ball:
        f, (low, high), marks = function(frame), interval.ends(frame), interval.all_places(frame)
        if isinstance(expr, Infimum):
            return infimum(f, low(), high(), marks, cells)
        return -infimum(lambda x: -f(x), low(), high(), marks, cells)

    return search


BINDERS: dict[type, Binder] = {
    sp.Integral: _integral,
    sp.Sum: _sum,
    Minimum: _minimum,
    Minimiser: _minimum,
    Supremum: _bound,
    Infimum: _bound,
}
