"""The function that a search looks along. The weights of its integrals are worked out once, for all its values."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial

import numpy as np
import sympy as sp

from derive.core import nodes
from derive.core.symbols import substitute
from derive.numeric.arithmetic.base import Array, Enclosures
from derive.numeric.arithmetic.floating import Floating
from derive.numeric.closures import Frame
from derive.numeric.compiler import Compiler, Inputs, symbols_in
from derive.numeric.features import features, is_costly
from derive.numeric.methods.axis import CutInterval, Function, Point
from derive.numeric.methods.quadrature import integrate
from derive.numeric.methods.reuse import Nodes, Panel
from derive.numeric.scopes import Bind, BoundFunction, Cases, Range, Scope, SharedWork


def peeled(expr: sp.Integral | sp.Sum) -> tuple[sp.Expr, sp.Tuple]:
    """The body and the limits of the outermost variable."""
    *inner, outer = expr.limits
    kind = nodes.Sum if isinstance(expr, sp.Sum) else nodes.Integral
    return kind(expr.function, *inner) if inner else expr.function, outer


class Searched:
    """An expression in the variable of a range."""

    def __init__(self, span: Range, expr: sp.Expr) -> None:
        y = span.variable
        self._integrals: list[tuple[_Weighted | _Cumulated, BoundFunction]] = []
        shortcuts: dict[sp.Basic, Callable[[Frame], Enclosures]] = {}
        for integral in _outermost_integrals(expr, y):
            if shortcut := _shortcut(span, integral):
                shortcuts[integral] = partial(_from_shortcut, len(self._integrals))
                self._integrals.append((shortcut, span.body(integral)))
        self._body = BoundFunction(span.scope, expr, y, span.edges, shortcuts)
        self.costly = self._body.costly

    def of(self, cases: Cases, likely: Array) -> Function:
        quick = isinstance(cases.arithmetic, Floating)
        integrals = [
            _or_afresh(shortcut.of(cases, likely) if quick else None, afresh.of(cases))
            for shortcut, afresh in self._integrals
        ]
        return self._body.of(cases, integrals)


def _from_shortcut(position: int, frame: Frame) -> Enclosures:
    point, cases, integrals = frame.variables
    return integrals[position](point, cases)


def _outermost_integrals(expr: sp.Basic, y: sp.Symbol) -> list[sp.Integral]:
    if y not in symbols_in(expr) or isinstance(expr, sp.Sum | nodes.Search | nodes.SampleSummary):
        return []
    if isinstance(expr, sp.Integral):
        return [expr]
    return list(dict.fromkeys(part for argument in expr.args for part in _outermost_integrals(argument, y)))


def _shortcut(span: Range, integral: sp.Integral) -> "_Weighted | _Cumulated | None":
    (body, (x, *ends)), y = peeled(integral), span.variable
    if x == y or len(ends) != 2 or body.has(sp.floor, sp.ceiling, sp.frac, sp.Mod, nodes.WholeRoot):
        return None
    moving, found = [y in symbols_in(end) for end in ends], features(body, x, integrand=True)
    if y not in symbols_in(body):
        plain = not (found.break_functions or found.row_breaks or found.humps)
        return _Cumulated(span, body, x, ends, moving.index(True)) if sum(moving) == 1 and plain else None
    cuts = [cut for cut in found.breaks if cut not in ends and cut.is_real is not False]
    kernel = sp.Mul(*(factor for factor in sp.Mul.make_args(body) if y not in symbols_in(factor)))
    others = (*cuts, *found.break_functions, *found.centre_functions, *found.humps, *(p for p, _ in found.row_breaks))
    if any(moving) or x not in symbols_in(kernel) or any(y in symbols_in(part) for part in others):
        return None
    return _Weighted(span, body, kernel, (x, *ends), found.centres)


def _or_afresh(quick: Function | None, afresh: Function) -> Function:
    def integral(point: Point, cases: Array) -> Enclosures:
        assert quick
        values = quick(point, cases).spread(point.x.shape)
        if not (missing := values.is_unknown() | np.isnan(values.sign())).any():
            return values
        rows, columns = np.nonzero(missing)
        found = afresh(Point(point.x[rows, columns][None]), cases[columns]).spread((1, len(rows)))[0]
        return values.unless(missing, found[np.maximum(np.cumsum(missing) - 1, 0).reshape(missing.shape)])

    return integral if quick else afresh


class _Weighted:
    """An integrand in which the search's variable moves no break. Its other parts are tabulated at fixed nodes."""

    def __init__(self, span: Range, body: sp.Expr, kernel: sp.Expr, limits: tuple, centres: Sequence[sp.Expr]) -> None:
        scope, y, parts = span.scope, span.variable, Inputs()
        self.range = Range(scope, body, limits, integrand=True, smooth_cuts=False)
        self.witnesses = [span.body(sp.Tuple(centre, substitute(body, {limits[0]: centre}))) for centre in centres]
        given = {y: lambda frame: frame.variables}
        self.code = Compiler(parts, lambda part: y not in symbols_in(part), given, scope.bind).compiled(body)
        self.kernel, self.parts = self.range.body(kernel), self.range.body(sp.Tuple(*parts))
        self.costly = is_costly(body, limits[0])

    def of(self, cases: Cases, likely: Array) -> Function | None:
        axis = self.range.interval(cases).pieces()
        if len(axis) != cases.count or (axis.cases != np.arange(cases.count)).any():
            return None
        grid = Nodes(self.kernel.of(cases), axis, self.costly)

        @cache
        def table(level: int) -> list:
            point, weights = grid.level(level)
            return [weights, *self.parts.of(cases)(point, axis.cases)]  # type: ignore[misc]

        def terms(y: Enclosures, which: Array, level: int) -> Enclosures:
            weights, *parts = (_columns(part, which, cases.count) for part in table(level))
            return (self.code(Frame(cases.arithmetic, parts, y)) * weights).spread((weights.shape[0], *y.shape))

        def integral(point: Point, which: Array) -> Enclosures:
            witnesses: list = [witness.of(cases)(point, which) for witness in self.witnesses]
            return grid.integral(partial(terms, point.x, which), which, witnesses)

        return integral if grid.usable.any() else None


def _columns(part: Enclosures, which: Array, count: int) -> Enclosures:
    """Those of some cases, with room for the search's own axis after that of the nodes."""
    if part.shape[-1] > 1 and not (len(which) == count and (which[1:] > which[:-1]).all()):
        part = part[..., which]
    return part[:, None] if len(part.shape) == 2 else part


class _Antiderivative(Scope):
    """The integral from a fixed end to any point of a stretch, on which the integrand is interpolated."""

    def __init__(self, bind: Bind, body: sp.Expr, limits: tuple[sp.Symbol, sp.Expr, sp.Expr]) -> None:
        super().__init__(bind)
        self.upwards, self.range = limits[2] is sp.oo, Range(self, body, limits, integrand=True)
        self.body, self.breaks = self.range.body(body), Range(self, body, limits, integrand=True, smooth_cuts=False)

    def between(self, cases: Cases, first: Array, last: Array) -> Callable[[Enclosures, Array], Enclosures] | None:
        arithmetic, f, whole = cases.arithmetic, self.body.of(cases), self.range.interval(cases)
        breaks = self.breaks.interval(cases).cuts
        smooth = ~np.any([(cut.doubles() > first) & (cut.doubles() < last) for cut in breaks], axis=0)
        if not smooth.any():
            return None
        panel, centres = Panel(arithmetic, f, first, last), np.array([cut.doubles() for cut in whole.cuts])
        if not (smooth := smooth & panel.usable & panel.agrees_at(f, centres.reshape(-1, cases.count))).any():
            return None
        fixed, near = (whole.low, arithmetic.number(first)) if self.upwards else (whole.high, arithmetic.number(last))
        base = integrate(arithmetic, f, CutInterval(arithmetic, fixed, near, whole.cuts), self.body.costly)
        base = base if self.upwards else base - panel.up_to(near, np.arange(cases.count))
        base = base.unknown_where(~smooth)
        return lambda end, which: base[which] + panel.up_to(end, which)


_antiderivative = lru_cache(maxsize=64)(_Antiderivative)


class _Cumulated:
    """An integral in which the search's variable moves one end. The integrand is interpolated where that is likely."""

    def __init__(self, span: Range, body: sp.Expr, x: sp.Symbol, ends: list[sp.Expr], side: int) -> None:
        self.side, self.end, limits = side, span.body(ends[side]), (x, ends[1 - side], sp.oo if side else -sp.oo)
        self.antiderivative = SharedWork(span.scope, _antiderivative(span.scope.bind, body, limits))

    def of(self, cases: Cases, likely: Array) -> Function | None:
        if len(likely) < 2:
            return None
        end = self.end.of(cases)
        places = end(Point(cases.arithmetic.number(likely)), np.arange(cases.count)).spread(likely.shape).doubles()
        first, last = np.fmin.reduce(places), np.fmax.reduce(places)
        if not (last > first).all():
            return None
        between = partial(_Antiderivative.between, first=first, last=last)
        if (up_to := self.antiderivative.result(cases, between, first.tobytes(), last.tobytes())) is None:
            return None

        def integral(point: Point, which: Array) -> Enclosures:
            total = up_to(end(point, which), which)
            return total if self.side else -total

        return integral
