"""Each node that binds a variable, compiled into a call of its numerical method."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import sympy as sp

from derive.core import nodes
from derive.errors import DeriveError
from derive.numeric.arithmetic.base import Array, Enclosures
from derive.numeric.arithmetic.floating import Floating
from derive.numeric.closures import Frame, input_at, variable_at
from derive.numeric.columns import ColumnValue
from derive.numeric.compiler import Binder, Compiler, Inputs, symbols_in
from derive.numeric.features import features
from derive.numeric.guides import Guides, Likely, LikelyValue
from derive.numeric.methods import minimum
from derive.numeric.methods.axis import CutInterval
from derive.numeric.methods.crossings import least_seen
from derive.numeric.methods.densest import Densest
from derive.numeric.methods.maximum import inner_maximum
from derive.numeric.methods.quadrature import integrate
from derive.numeric.methods.roots import rising_root, whole_root
from derive.numeric.methods.summation import summate
from derive.numeric.sample_sums import RowSummary
from derive.numeric.scopes import Cases, OneResult, Powers, Range, Scope
from derive.numeric.searched import Searched, peeled

CELLS = 24  # of the first grid on one side of a box
WELL_SEEN = 14  # by which the logarithm of an integral's error is below its own, if no look went amiss


def _peeled(expr: sp.Expr) -> tuple[sp.Expr, sp.Tuple]:
    if len(expr.limits[-1]) != 3:
        raise DeriveError("An integral or a sum needs both its ends to have a value.")
    return peeled(expr)


def _has_steps(body: sp.Expr, variable: sp.Symbol) -> bool:
    return any(
        variable in symbols_in(part) for part in body.atoms(sp.floor, sp.ceiling, sp.frac, sp.Mod, nodes.WholeRoot)
    )


class _Integral(Scope):
    def __init__(self, expr: sp.Integral) -> None:
        super().__init__(bind)
        body, limits = _peeled(expr)
        if _has_steps(body, limits[0]):
            raise DeriveError(
                "An integrand that rounds its variable has too many jumps to trust. Write it with Piecewise."
            )
        self.range = Range(self, body, limits, integrand=True)
        self.body, self.powers = self.range.body(body), Powers(self.range, body)

    def over(self, cases: Cases) -> Enclosures:
        arithmetic, f, interval = cases.arithmetic, self.body.of(cases), self.range.interval(cases)
        if arithmetic.outermost is not self or cases.count > 1 or not isinstance(arithmetic, Floating):
            return integrate(arithmetic, f, interval, self.body.costly, exact=self.powers.exact(cases))
        # A look that found the mass in doubles need not be taken again in a wider type.
        seen = arithmetic.memory.looks.pop(self, {})
        total = integrate(arithmetic, f, interval, self.body.costly, seen)
        if (total.log_error() < total.log_size() - WELL_SEEN).all():
            arithmetic.memory.looks[self] = seen
        return total


class _Sum(Scope):
    def __init__(self, expr: sp.Sum) -> None:
        super().__init__(bind)
        body, limits = _peeled(expr)
        k = limits[0]
        counted = any(sp.Tuple(*inner.limits).has(k) for inner in body.atoms(sp.Sum))
        powers = [power for power in body.atoms(sp.Pow) if power.exp.has(k)]
        self.bases = list(
            map(
                self.inputs.slot,
                sorted(
                    {power.base for power in powers if symbols_in(power.base) <= symbols_in(expr) - {k}},
                    key=sp.default_sort_key,
                ),
            )
        )
        self.smooth = not (_has_steps(body, k) or counted)
        self.range = Range(self, body if self.smooth else sp.S.One, limits, integrand=True)
        self.body, self.powers = self.range.body(body), Powers(self.range, body)

    def over(self, cases: Cases) -> Enclosures:
        interval = self.range.uncut(cases)
        if not ((interval.high - interval.low).doubles() < 64).all():
            interval = self.range.interval(cases)
        alternates = any((cases[slot].sign() < 0).any() for slot in self.bases)
        f, smooth = self.body.of(cases), self.smooth and not alternates
        return summate(cases.arithmetic, f, interval, smooth, self.body.costly, self.powers.exact(cases))


class _Extreme(Scope):
    """A supremum is minus the infimum of minus the objective."""

    def __init__(self, expr: nodes.Supremum | nodes.Infimum) -> None:
        super().__init__(bind)
        limits, *inner = expr.intervals
        objective = expr.func(expr.objective, sp.Tuple(*inner)) if inner else expr.objective
        self.highest = isinstance(expr, nodes.Supremum)
        self.range = Range(self, objective, limits)
        self.body = self.range.body(objective)

    def over(self, cases: Cases) -> Enclosures:
        ends, f = self.range.uncut(cases), self.body.of(cases)
        low, high = ends.low.doubles(), ends.high.doubles()
        shares = (np.arange(1, CELLS) / CELLS)[:, None]
        by_ratio = np.where(abs(np.log(high / low)) > 2, low * (high / low) ** shares, np.nan)
        likely = np.vstack([low + (high - low) * shares, by_ratio])
        interval, hints = self.range.interval(cases, likely), self.range.hints(cases, likely, self.body.costly)
        least = minimum.infimum((lambda *at: -f(*at)) if self.highest else f, None, interval, hints)
        return -least if self.highest else least


class _Margin(_Extreme):
    def over(self, cases: Cases) -> Enclosures:
        hints = self.range.hints(cases, np.empty((0, cases.count)), self.body.costly)
        return least_seen(self.body.of(cases), self.range.interval(cases), hints)


class _Minimum(Scope):
    def __init__(self, expr: nodes.Minimum) -> None:
        super().__init__(bind)
        (limits,) = expr.intervals
        self.locate = isinstance(expr, nodes.Minimiser)
        self.range = Range(self, expr.objective, limits)
        self.functions = [Searched(self.range, part) for part in (expr.objective, *expr.slopes)]
        self.guides = Guides(self, expr, _aims(expr.objective, limits[0]))

    def over(self, cases: Cases) -> Enclosures:
        likely, bulk = self.guides.likely(cases)
        interval, hints = self.range.interval(cases, likely), self.range.hints(cases, likely, self.functions[0].costly)
        objective, *slopes = (function.of(cases, bulk) for function in self.functions)
        return minimum.minimum(objective, slopes[0] if slopes else None, interval, hints, self.locate)


def _aims(objective: sp.Expr, action: sp.Symbol) -> list[sp.Expr]:
    """The actions at which a loss inside an integral has a feature, as formulas in the integral's variable."""
    integrands = sorted((part.function for part in objective.atoms(sp.Integral, sp.Sum)), key=sp.default_sort_key)
    found = [features(integrand, action) for integrand in integrands]
    return list(dict.fromkeys(place for each in found for place in (*each.breaks, *each.centres)))


class _Mode(Scope):
    def __init__(self, expr: nodes.Mode) -> None:
        super().__init__(bind)
        self.range = Range(self, expr.objective, expr.intervals[0])
        self.function, self.guides = Searched(self.range, -sp.log(expr.objective, evaluate=False)), Guides(self, expr)
        slope = _derivative(-expr.objective, self.range.variable)
        self.slope = None if slope is None else Searched(self.range, slope)

    def over(self, cases: Cases) -> Enclosures:
        likely, bulk = self.guides.likely(cases)
        interval, hints = self.range.interval(cases, likely), self.range.hints(cases, likely, self.function.costly)
        slope = self.slope.of(cases, bulk) if self.slope else None
        return minimum.mode(self.function.of(cases, bulk), slope, interval, hints)


def _derivative(expr: sp.Expr, y: sp.Symbol) -> sp.Expr | None:
    """Where that is plain: y lies only in elementary functions, and moves no end of an integral."""
    if y not in symbols_in(expr) or expr == y:
        return sp.Integer(expr == y)
    if isinstance(expr, sp.Integral):
        inner = None if sp.Tuple(*expr.limits).has(y) else _derivative(expr.function, y)
        return None if inner is None else nodes.Integral(inner, *expr.limits)
    if not isinstance(expr, sp.Add | sp.Mul | sp.Pow | sp.exp | sp.log):
        return None
    slopes = [_derivative(argument, y) for argument in expr.args]
    if None in slopes:
        return None
    stand_ins = [sp.Dummy() if slope != 0 else argument for argument, slope in zip(expr.args, slopes, strict=True)]
    outer, back = expr.func(*stand_ins), dict(zip(stand_ins, expr.args, strict=True))
    return sp.Add(
        *(outer.diff(x).xreplace(back) * slope for x, slope in zip(stand_ins, slopes, strict=True) if slope != 0)
    )


class _Root(Scope):
    def __init__(self, expr: nodes.Root | nodes.WholeRoot) -> None:
        super().__init__(bind)
        self.is_whole = isinstance(expr, nodes.WholeRoot)
        self.range = Range(self, sp.S.One, expr.intervals[0])
        self.function, self.guides = Searched(self.range, expr.objective), Guides(self, expr)
        y, outer = self.range.variable, symbols_in(expr)
        steps = sorted(
            (step for step in expr.objective.atoms(sp.Piecewise) if symbols_in(step) <= outer | {y}),
            key=sp.default_sort_key,
        )
        self.jumps = list(map(self.inputs.slot, features(sp.Tuple(*steps), y).breaks))

    def over(self, cases: Cases) -> Enclosures:
        _, bulk = self.guides.likely(cases)
        f, interval = self.function.of(cases, bulk), self.range.uncut(cases)
        if self.is_whole:
            return whole_root(cases.arithmetic, f, interval, bulk)
        hints = np.vstack([bulk, self.earlier(cases)])
        return rising_root(cases.arithmetic, f, interval, hints, [cases[slot] for slot in self.jumps])


class _Densest(Scope):
    has_several = True

    def __init__(self, expr: nodes.DensestEnd) -> None:
        super().__init__(bind)
        self.range = Range(self, sp.S.One, expr.intervals[0])
        self.functions = [Searched(self.range, part) for part in (expr.objective, expr.distribution_function)]
        self.level, self.guides = self.inputs.slot(expr.level), Guides(self, expr)

    def over(self, cases: Cases) -> Enclosures:
        likely, bulk = self.guides.likely(cases)
        density, below = (function.of(cases, bulk) for function in self.functions)
        region = Densest(density, below, cases[self.level], self.range.uncut(cases), likely)
        return region.ends(self.earlier(cases)).arranged(np.transpose)


class _Coordinate(nodes.Search):
    """_Coordinate(objective, intervals, position): one of the variables, at the maximum."""


class _Maximum(Scope):
    has_several = True

    def __init__(self, expr: _Coordinate) -> None:
        super().__init__(bind)
        variables = [limits[0] for limits in expr.intervals]
        if any(symbols_in(end) & set(variables) for limits in expr.intervals for end in limits[1:]):
            raise DeriveError("A maximum can be searched for only where each parameter has a range of its own.")
        self.ends = [list(map(self.inputs.slot, limits[1:])) for limits in expr.intervals]
        self.program = self.compiler({x: partial(variable_at, i) for i, x in enumerate(variables)})
        self.objective = self.program.compiled(expr.objective)

    def over(self, cases: Cases) -> Enclosures:
        def objective(variables: Sequence[Enclosures], which: Array) -> Enclosures:
            cases.arithmetic.check_time()
            return self.objective(Frame(cases.arithmetic, cases.taken(self.program.slots, which), variables))

        columns = [value for value in cases.values if isinstance(value, ColumnValue) and len(value)]
        data = np.vstack([np.empty((0, cases.count)), *(column.spread_of(cases.count) for column in columns)])
        axes = [CutInterval(cases.arithmetic, cases[low], cases[high]).whole() for low, high in self.ends]
        return inner_maximum(cases.arithmetic, objective, axes, data).arranged(np.transpose)


class _AtMaximum:
    """The quantity, with each variable replaced by its value at the maximum. So all quantities share one search."""

    def __init__(self, expr: nodes.AtMaximum) -> None:
        variables = [limits[0] for limits in expr.intervals]
        self.inputs = Inputs(_Coordinate(expr.objective, expr.intervals, sp.Integer(i)) for i in range(len(variables)))
        given: dict[sp.Basic, Any] = {x: partial(input_at, i) for i, x in enumerate(variables)}
        compiler = Compiler(self.inputs, lambda part: symbols_in(part).isdisjoint(variables), given, bind)
        self.code = compiler.compiled(expr.quantity)

    def __call__(self, arithmetic: Any, values: Sequence[Any]) -> Any:
        return self.code(Frame(arithmetic, values))


@lru_cache(maxsize=64)
def _shared(scope: type, expr: sp.Basic) -> Scope:
    return scope(expr)


_KINDS: list[tuple[Any, Any]] = [
    (sp.Integral, _Integral),
    (sp.Sum, _Sum),
    (nodes.Margin, _Margin),
    (nodes.Supremum | nodes.Infimum, _Extreme),
    (nodes.Minimum, _Minimum),
    (nodes.Mode, _Mode),
    (nodes.Root | nodes.WholeRoot, _Root),
    (nodes.DensestLower, lambda expr: OneResult(_shared(_Densest, expr), 0)),
    (nodes.DensestUpper, lambda expr: OneResult(_shared(_Densest, nodes.DensestLower(*expr.args)), 1)),
    (_Coordinate, lambda expr: OneResult(_shared(_Maximum, _Coordinate(*expr.args[:2])), int(expr.args[2]))),
    (nodes.AtMaximum, _AtMaximum),
    (nodes.SampleSummary, lambda expr: RowSummary(expr, bind)),
    (Likely, lambda expr: LikelyValue(expr, bind)),
]


def bind(expr: sp.Basic) -> Binder | None:
    """The compiled form of a node that binds a variable, and None for any other."""
    return _compiled(expr) if any(isinstance(expr, kind) for kind, _ in _KINDS) else None


@lru_cache(maxsize=1024)
def _compiled(expr: sp.Basic) -> Binder:
    return next(scope(expr) for kind, scope in _KINDS if isinstance(expr, kind))
