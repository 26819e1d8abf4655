"""What all nodes that bind a variable share: their inputs, their bodies, and the range of the variable."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, TypeVar, cast

import numpy as np
import sympy as sp

from derive.core.nodes import SampleSummary
from derive.core.symbols import Bound
from derive.errors import DeriveError
from derive.numeric.arithmetic.balls import NonFinite
from derive.numeric.arithmetic.base import BATCH, NOT_REAL, Arithmetic, Array, Enclosures, by_case
from derive.numeric.arithmetic.certified import Certified
from derive.numeric.closures import Code, Frame, input_at, variable_at
from derive.numeric.columns import ColumnValue
from derive.numeric.compiler import Binder, Compiler, Inputs, symbols_in
from derive.numeric.effort import Unreliable
from derive.numeric.features import Features, coefficients_of_one_sign, features, is_costly
from derive.numeric.methods.axis import CutInterval, Function, Point, Predicate
from derive.numeric.methods.crossings import all_roots
from derive.numeric.methods.peaks import PeakSurvey
from derive.numeric.methods.scan import Hints

MOST_ROW_BREAKS = 2000
MOST_KEPT = 64
GRAIN = 1024  # exponents that are whole multiples of 1/GRAIN cannot nearly cancel
EXTREME = 20  # the logarithm of a base that is on its way to 0 or to infinity
Bind = Callable[[sp.Basic], Binder | None]
Work = TypeVar("Work", bound="Scope")
Result = TypeVar("Result")
_recent: dict[tuple, Any] = {}  # guarded by the lock on Arb's precision


class Cases:
    """The values of a scope's inputs. Each has one entry for every case, or one for all."""

    def __init__(self, arithmetic: Arithmetic, values: Sequence[Any], count: int) -> None:
        self.arithmetic, self.values, self.count = arithmetic, values, count
        self.varies = [value.shape != (1,) for value in values]

    def __getitem__(self, slot: int) -> Enclosures:
        if isinstance(self.values[slot], ColumnValue):
            raise DeriveError("A column of the sample stands where a single number is needed.")
        return self.values[slot].spread((self.count,))

    def taken(self, slots: set[int], cases: Array) -> Any:
        if self.count == 1 or (len(cases) == self.count and (cases[1:] > cases[:-1]).all()):
            return self.values
        return {slot: self.values[slot][cases] if self.varies[slot] else self.values[slot] for slot in slots}


class Scope:
    """A node that binds variables. A subclass compiles its parts when it is made, and computes them in `over`."""

    has_several = False  # results for each case

    def __init__(self, bind: Bind) -> None:
        self.bind, self.inputs = bind, Inputs()

    def over(self, cases: Cases) -> Enclosures:
        raise NotImplementedError

    def compiler(self, given: dict[sp.Basic, Code]) -> Compiler:
        variables = frozenset(part for part in given if part.is_Symbol)
        return Compiler(self.inputs, lambda expr: symbols_in(expr).isdisjoint(variables), given, self.bind)

    def __call__(self, arithmetic: Any, values: Sequence[Any]) -> Any:
        if not isinstance(arithmetic, Certified):
            return self.on_arrays(arithmetic, values) if arithmetic.outermost else self._recalled(arithmetic, values)
        assert (arrays := arithmetic.arrays) is not None
        lifted = [x if isinstance(x, ColumnValue) else arrays.from_balls(np.array([x], object)) for x in values]
        with np.errstate(all="ignore"):
            results = [
                NonFinite(x.sign, arrays.reason) if isinstance(x, NonFinite) else x
                for x in arrays.to_balls(self._recalled(arrays, lifted)).flat
            ]
        return results if self.has_several else results[0]

    def earlier(self, cases: Cases) -> Array:
        """Places on both sides of what an earlier attempt found for the one case, if it found something."""
        found = cases.arithmetic.memory.found.get(self)
        # The last attempt takes a root that fills much of its bracket for a level stretch, so it needs a wide one.
        if found is None or cases.count > 1 or found.shape[0] > 1 or cases.arithmetic.is_last:
            return np.empty((0, cases.count))
        places = found.doubles().reshape(-1, 1)
        reach = 2 * np.exp(found.log_error()).reshape(-1, 1) + 2.0**-40 * abs(places)
        return np.vstack([places - reach, places + reach])

    def _recalled(self, arithmetic: Arithmetic, values: Sequence[Any]) -> Enclosures:
        """The last few outermost results are kept, since a problem's quantities share many of them."""

        def compute() -> tuple[Enclosures, str, str, float, set[object]]:
            arithmetic.reason, arithmetic.outermost = NOT_REAL, self
            try:
                result = self.on_arrays(arithmetic, values)
            finally:
                arithmetic.outermost = None
            return result, arithmetic.reason, arithmetic.doubt, arithmetic.hidden, arithmetic.memory.suspects & {self}

        key = self, arithmetic.signature, *(value.signature for value in values)
        kept = compute() if arithmetic.is_last else _recall(key, compute)
        result, arithmetic.reason, arithmetic.doubt, hidden, suspects = kept
        arithmetic.hidden = max(arithmetic.hidden, hidden)
        arithmetic.memory.found[self] = result
        arithmetic.memory.suspects.update(suspects)
        return result

    def on_arrays(self, arithmetic: Arithmetic, values: Sequence[Any]) -> Enclosures:
        """The inputs may have any shapes that broadcast together."""
        shapes = [value.shape for value in values]
        shape = np.broadcast_shapes((1,), *shapes)
        count = math.prod(shape)
        flat = [
            value
            if own in ((1,), (count,))
            else value.arranged(partial(_flattened, shape if math.prod(own) > 1 else own))
            for value, own in zip(values, shapes, strict=True)
        ]
        batches = []
        for start in range(0, count, BATCH):
            part = slice(start, start + BATCH)
            batch = flat if count <= BATCH else [value if value.shape == (1,) else value[part] for value in flat]
            batches.append(self.over(Cases(arithmetic, batch, min(BATCH, count - start))))
        result = batches[0].joined(batches[1:]) if batches[1:] else batches[0]
        if len(shape) == 1:
            return result
        return result.arranged(lambda entries: entries.reshape(*shape, *entries.shape[1:]))


class OneResult:
    """One of the results of a scope that has several, which are on the last axis."""

    def __init__(self, scope: Scope, position: int) -> None:
        self.scope, self.position, self.inputs = scope, position, scope.inputs

    def __call__(self, arithmetic: Any, values: Sequence[Any]) -> Any:
        results = self.scope(arithmetic, values)
        return results[self.position] if isinstance(results, list) else results[..., self.position]


class SharedWork(Generic[Work]):
    """Work that has a scope of its own, so that several searches can use one result, as an interval's ends do."""

    def __init__(self, outer: Scope, work: Work) -> None:
        self.work, self._slots = work, list(map(outer.inputs.slot, work.inputs))

    def result(self, cases: Cases, compute: Callable[[Work, Cases], Result], *details: Hashable) -> Result:
        """`details` are whatever else the result depends on."""
        own = Cases(cases.arithmetic, [cases.values[slot] for slot in self._slots], cases.count)
        if cases.count > 1 or cases.arithmetic.is_last:
            return compute(self.work, own)
        key = (
            self.work,
            cases.arithmetic.signature,
            cases.arithmetic.ties_are_equal,
            details,
            *(value.signature for value in own.values),
        )
        return _recall(key, partial(compute, self.work, own))


def _recall(key: tuple, compute: Callable[[], Result]) -> Result:
    _recent[key] = result = _recent.pop(key) if key in _recent else compute()
    if len(_recent) > MOST_KEPT:
        del _recent[next(iter(_recent))]
    return result


def _flattened(shape: tuple[int, ...], entries: Array) -> Array:
    return np.broadcast_to(entries, shape).reshape(-1)


class BoundFunction:
    """An expression as a function of one variable. Its differences from the `edges` of its range are exact.

    `shortcuts` has the code of parts that the caller computes in its own way.
    """

    def __init__(
        self,
        scope: Scope,
        expr: sp.Basic,
        variable: sp.Symbol,
        edges: Sequence[sp.Expr] = (),
        shortcuts: Mapping[sp.Basic, Code] | None = None,
    ) -> None:
        given: dict[sp.Basic, Code] = {variable: lambda frame: frame.variables[0].x, **(shortcuts or {})}
        self._compiler = scope.compiler(given)
        for number, edge in enumerate(edges):
            if edge != 0 and not edge.is_infinite and variable not in symbols_in(edge):
                position = self._compiler.input(edge)
                given.setdefault(variable - edge, partial(_beyond, number, position, True))
                given.setdefault(edge - variable, partial(_beyond, number, position, False))
        self._code = self._compiler.compiled(expr)
        self.costly = is_costly(expr, variable)
        self.cheap = not (self.costly or expr.has(SampleSummary))

    def of(self, cases: Cases, shortcuts: Sequence[Function] = ()) -> Function:
        def function(point: Point, which: Array) -> Enclosures:
            cases.arithmetic.check_time()
            inputs = cases.taken(self._compiler.slots, which)
            return self._code(Frame(cases.arithmetic, inputs, (point, which, shortcuts)))

        return function


def _beyond(number: int, edge: Code, forwards: bool, frame: Frame) -> Enclosures:
    distance = frame.variables[0].beyond(number, edge(frame))
    return distance if forwards else -distance


class RowTerm:
    """A term of a sample, for some of its rows. The rows are a new first axis."""

    def __init__(
        self, scope: Scope, term: sp.Expr, columns: Sequence[sp.Symbol], kept: Sequence[sp.Basic] = ()
    ) -> None:
        """The columns of the `kept` parts, which are summaries themselves, stay whole."""
        self.columns = [column for column in columns if column in symbols_in(term)] or list(columns[:1])
        entries = {column: sp.Dummy(real=True) for column in self.columns}
        self.slots = [scope.inputs.slot(column) for column in self.columns]
        given: dict[sp.Basic, Code] = {x: partial(variable_at, i) for i, x in enumerate(entries.values())}
        # A bound variable is an input as it stands, so that a sum over a large sample is a function of it alone.
        for variable in sorted(symbols_in(term) - set(columns), key=str):
            if isinstance(variable, Bound):
                given[variable] = partial(input_at, scope.inputs.slot(variable))
        self._code = scope.compiler(given).compiled(term.xreplace(entries | {part: part for part in kept}))

    def count(self, values: Sequence[Any]) -> int:
        lengths = {column.name: len(values[slot]) for column, slot in zip(self.columns, self.slots, strict=True)}
        if len(set(lengths.values())) > 1:
            listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise DeriveError(f"The columns of one sample need the same number of entries, but {listed}.")
        return max(lengths.values())

    def terms(self, arithmetic: Arithmetic, values: Sequence[Any], rows: slice, shape: tuple[int, ...]) -> Enclosures:
        count = len(range(self.count(values))[rows])
        return self.parts(arithmetic, values, rows, shape).spread((count, *shape))

    def parts(self, arithmetic: Arithmetic, values: Sequence[Any], rows: slice, shape: tuple[int, ...]) -> Any:
        """The term, or each of a tuple of them, with only the axes that it needs."""
        arithmetic.check_time()
        entries = []
        for column in (values[slot] for slot in self.slots):
            cases = column.cases.reshape((1,) * (len(shape) - column.cases.ndim) + column.shape)
            entries.append(column.table.numbers(arithmetic, rows, cases))
        return self._code(Frame(arithmetic, values, entries))


class Range:
    """The interval of a variable, with the features of an expression in it.

    For an `integrand` with `smooth_cuts`, it is cut at smooth features too. A search is told of those by hints.
    """

    def __init__(
        self,
        scope: Scope,
        expr: sp.Basic,
        limits: Sequence[sp.Basic],
        integrand: bool = False,
        smooth_cuts: bool = True,
    ) -> None:
        self.scope, self.integrand, (self.variable, low, high) = scope, integrand, limits
        found: Features = features(expr, self.variable, integrand)
        cuts = dict.fromkeys((*found.breaks, *(found.centres if integrand and smooth_cuts else ())))
        self.edges = [low, high, *(cut for cut in cuts if cut not in (low, high) and _may_be_inside(cut, low, high))]
        self._slots = list(map(scope.inputs.slot, self.edges))
        self._centres = [] if integrand else list(map(scope.inputs.slot, found.centres))
        self._break_functions = list(map(self._searched, found.break_functions))
        self._centre_functions = list(map(self._searched, found.centre_functions))
        self._row_breaks = [RowTerm(scope, *pair) for pair in found.row_breaks]
        self._humps = [BoundFunction(scope, hump, self.variable, self.edges[:2]) for hump in found.humps if integrand]

    def body(self, expr: sp.Basic) -> BoundFunction:
        return BoundFunction(self.scope, expr, self.variable, self.edges)

    def _searched(self, function: sp.Expr) -> tuple[BoundFunction, list[int]]:
        constants = coefficients_of_one_sign(function, self.variable) or []
        return BoundFunction(self.scope, function, self.variable), list(map(self.scope.inputs.slot, constants))

    def uncut(self, cases: Cases) -> CutInterval:
        return CutInterval(cases.arithmetic, cases[self._slots[0]], cases[self._slots[1]])

    def interval(self, cases: Cases, likely: Array | None = None) -> CutInterval:
        low, high, *cuts = (cases[slot] for slot in self._slots)
        cuts += self._roots(self._break_functions + (self._centre_functions if self.integrand else []), cases, likely)
        for rows in self._row_breaks:
            if (count := rows.count(cases.values)) > MOST_ROW_BREAKS:
                raise Unreliable(
                    f"The likelihood has a kink at each observation, so it takes at most {MOST_ROW_BREAKS}."
                )
            places = rows.terms(cases.arithmetic, cases.values, slice(None), (cases.count,))
            cuts += [places[row] for row in range(count)]
        for hump in self._humps:
            if len(axis := self.uncut(cases).pieces()):
                survey = PeakSurvey(hump.of(cases), axis, costly=False)
                peaks = axis.at(survey.centre[None])[0].midpoint().unless(~survey.usable, np.nan)
                cuts.append(by_case(axis.cases, peaks, cases.count, np.nan)[0])
        return CutInterval(cases.arithmetic, low, high, cuts)

    def hints(self, cases: Cases, likely: Array, costly: bool) -> Hints:
        centres = [*(cases[slot] for slot in self._centres), *self._roots(self._centre_functions, cases, likely)]
        return Hints(likely, np.array([centre.doubles() for centre in centres]), costly)

    def _roots(
        self, functions: list[tuple[BoundFunction, list[int]]], cases: Cases, likely: Array | None
    ) -> list[Enclosures]:
        roots = []
        for body, constants in functions:
            interval, none = self.uncut(cases), np.empty((0, cases.count))
            signs = np.array([cases[slot].sign() for slot in constants])
            if not (constants and (abs(signs.sum(0)) == len(signs)).all() and (interval.low.doubles() >= 0).all()):
                hints = Hints(none if likely is None else likely, none, body.costly)
                roots += all_roots(body.of(cases), interval, hints, body.cheap)
        return roots


class Powers:
    """The powers in an integrand whose exponents might tilt a tail by less than any probe could see."""

    def __init__(self, span: Range, body: sp.Expr) -> None:
        powers = body.atoms(sp.Pow, sp.exp) - sp.Tuple(*body.atoms(SampleSummary)).atoms(sp.Pow, sp.exp)
        found = [power.args for power in powers if power.is_Pow]
        for term in (term for power in powers if not power.is_Pow for term in sp.Add.make_args(power.exp)):
            found += [(u.args[0], term / u) for u in sp.Mul.make_args(term) if isinstance(u, sp.log)]
        known = symbols_in(body)
        self._pairs = [
            span.body(pair)
            for pair in sorted({sp.Tuple(*pair) for pair in found}, key=sp.default_sort_key)
            if span.variable in symbols_in(pair[0]) and not (pair[1] * GRAIN).is_Integer and symbols_in(pair) <= known
        ]

    def exact(self, cases: Cases) -> Predicate:
        """Whether, at one point for each case, every power of an extreme base has a round exponent."""

        def holds(point: Point, which: Array) -> Array:
            result = np.ones((1, len(which)), bool)
            for pair in self._pairs:
                base, exponent = cast(list[Enclosures], pair.of(cases)(point, which))
                rest = exponent - np.rint(exponent.doubles() * GRAIN) / GRAIN
                result &= (abs(base.log_size()) < EXTREME) | (rest.log_size() == -np.inf)
            return result[0]

        return holds


def _may_be_inside(cut: sp.Expr, low: sp.Expr, high: sp.Expr) -> bool:
    return not (cut.is_Number and ((low.is_Number and cut < low) or (high.is_Number and cut > high)))
