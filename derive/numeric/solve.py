"""The value of one symbol at which an expression takes a given value, sought wherever the relations hold."""

from collections.abc import Iterable

import numpy as np
import sympy as sp
from mpmath import mp, mpf

from derive.core.nodes import columns_of
from derive.errors import DeriveError, DomainError
from derive.numeric.arithmetic.balls import Ball, precision
from derive.numeric.arithmetic.base import Array, Enclosures
from derive.numeric.arithmetic.certified import Certified
from derive.numeric.arithmetic.floating import KINDS
from derive.numeric.attempts import bits_for, implicit_value
from derive.numeric.columns import ColumnValue
from derive.numeric.evaluate import Values, as_mpf, compiled, exact, holds
from derive.numeric.features import is_costly
from derive.numeric.implicit import bind
from derive.numeric.methods.axis import CutInterval, Point
from derive.numeric.methods.crossings import roots_of, turning_points
from derive.numeric.methods.grids import sorted_places
from derive.numeric.methods.scan import Scan, first_places
from derive.numeric.scopes import Cases, Range, Scope


def solve_for(
    expr: sp.Expr, relations: Iterable[sp.Basic], unknown: sp.Symbol, target: object, values: Values, digits: int = 15
) -> mpf:
    """Refuses if no value reaches the target, saying what can be reached; and if several do, listing them."""
    wanted, conditions = exact(target), [part for relation in relations for part in sp.And.make_args(relation)]
    if unknown not in expr.free_symbols:
        raise DeriveError(f"The formula does not depend on {unknown}, so cannot be solved for it.")
    for relation in conditions:
        if unknown not in relation.free_symbols and not holds(relation, values):
            raise DomainError(f"No value of {unknown} will do: the condition {relation} fails whatever it is.")
    conditions = [relation for relation in conditions if unknown in relation.free_symbols]
    whole = [relation for relation in conditions if relation.has(sp.frac, sp.Mod, sp.floor)]
    equation = _Equation(expr, wanted, [relation for relation in conditions if relation not in whole], unknown)
    inputs = [
        compiled(part).at(values)[0]
        if part not in columns_of(expr)
        else lambda _, part=part: ColumnValue.of(part.name, values[part])
        for part in equation.inputs
    ]

    def compute(arithmetic: Certified) -> Ball:
        return equation(arithmetic, [part(arithmetic) for part in inputs])

    bits = bits_for(digits)
    # A closed form is cheap enough in Arb, where no root is lost to rounding.
    root = implicit_value(compute, bits, KINDS if is_costly(expr, unknown) else ())
    with precision(bits + 32):
        nearest = (root + 0.5).mid().floor()
        root = nearest if whole and (root - nearest).abs_lower() <= abs(root).abs_upper() * 2.0**-bits else root
    found = as_mpf(root, bits + 24)
    if not all(holds(relation, {**values, unknown: found}) for relation in whole):
        raise DeriveError(f"No whole number gives {equation.aim}: it would take {unknown} = {mp.nstr(found, 10)}.")
    return found


class _Equation(Scope):
    """The one root of the miss, which is undefined outside the region. It raises any refusal that is certain."""

    def __init__(self, expr: sp.Expr, wanted: sp.Rational, region: list[sp.Basic], unknown: sp.Symbol) -> None:
        super().__init__(bind)
        self.unknown, self.wanted, self.aim = unknown, float(wanted), mp.nstr(mp.convert(wanted), 10)
        self.range = Range(self, sp.Tuple(expr, *region), (unknown, -sp.oo, sp.oo))
        self.value = self.range.body(sp.Piecewise((expr, sp.And(*region)), (sp.nan, True), evaluate=False))
        self.target = self.inputs.slot(wanted)

    def over(self, cases: Cases) -> Enclosures:
        arithmetic, value, target = cases.arithmetic, self.value.of(cases), cases[self.target]
        none = np.empty((0, 1))
        interval, hints = self.range.interval(cases), self.range.hints(cases, none, self.value.costly)
        axis = interval.pieces()
        places = first_places(axis, hints, further=not self.value.costly)
        ends = np.array([axis.low.doubles(), axis.high.doubles()])
        places = sorted_places([places, np.where(ends != 0, ends + abs(np.spacing(ends)) * [[2], [-2]], np.nan)], *ends)
        scan = Scan(lambda *at: value(*at) - target, axis, places)
        scan.refine()
        if not (defined := ~scan.blind & ~np.isnan(scan.signs).all(0)).any():
            if scan.blind.any():
                return target.unknown_where(np.ones(1, bool))
            raise DomainError(f"The formula is defined at no value of {self.unknown}, given the other values.")
        for piece in np.flatnonzero(defined & (scan.signs == 0).all(0)):
            if not arithmetic.is_last:
                return target.unknown_where(np.ones(1, bool))
            first, last = (_rough(end.doubles()[piece]) for end in (axis.low, axis.high))
            raise DeriveError(f"Several values of {self.unknown} give {self.aim}: all from {first} to {last}.")
        roots = self._roots(scan, interval)
        if roots.shape[0] == 1:
            return roots
        if roots.shape[0]:
            if not arithmetic.is_last and (roots.log_error() > roots.log_size() - 28).any() and roots.sign().all():
                return target.unknown_where(np.ones(1, bool))
            listed = ", ".join(f"{root:.12g}" for root in np.sort(np.where(roots.sign() == 0, 0, roots.doubles())))
            raise DeriveError(
                f"Several values of {self.unknown} give {self.aim}: {listed}. Add an assumption to choose one."
            )
        reachable = _reachable(Scan(value, axis, places))
        raise DeriveError(
            f"No value of {self.unknown} gives {self.aim}. The values that can be reached run {reachable}."
        )

    def _roots(self, scan: Scan, interval: CutInterval) -> Enclosures:
        """A target that is only approached, or only jumped over, is not reached."""
        arithmetic, axis, roots = interval.arithmetic, scan.axis, roots_of(scan, with_turns=True)[1]
        if count := roots.shape[0]:
            misses = scan.f(Point(roots[None]), np.zeros(count, int)).spread((1, count))[0]
            roots = roots[np.flatnonzero((misses.sign() == 0) & ~misses.is_unknown())]
        if not (count := len(axis) - 1):
            return roots
        cuts = Point(axis.low[1:][None], arithmetic.number(np.zeros((1, count))), axis.edges[0, 1:])
        with arithmetic.on_cuts():
            misses = scan.f(cuts, axis.cases[1:]).spread((1, count))[0]
        return roots.joined([axis.low[1:][np.flatnonzero((misses.sign() == 0) & ~misses.is_unknown())]])


def _reachable(scan: Scan) -> str:
    levels = np.where(np.isnan(scan.signs), np.nan, np.where(scan.signs == 0, 0, scan.values.doubles()))
    spans = [_span(levels[:, piece], scan.places[:, piece]) for piece in range(len(scan.axis))]
    for way in (1, -1):
        pieces, _, _, values = turning_points(scan, way, inward_only=False, locate=False)
        for piece, level in zip(pieces, values.doubles(), strict=True):
            spans[piece].append(level)
    merged: list[list[float]] = []
    for low, high in sorted(
        (min(span), max(span)) for span, blind in zip(spans, scan.blind, strict=True) if span and not blind
    ):
        if merged and low <= merged[-1][1] + 1e-6 * abs(low):
            merged[-1][1] = max(high, merged[-1][1])
        else:
            merged.append([low, high])
    return " and ".join(f"from {_rough(low)} to {_rough(high)}" for low, high in merged)


def _span(levels: Array, places: Array) -> list[float]:
    """The values along one piece, with what they tend to in place of the outermost."""
    levels = levels[np.unique(places, return_index=True)[1]]
    span = list(levels[~np.isnan(levels)])
    for end, inner in ((0, 1), (-1, -2)) if len(span) > 2 else ():
        if abs(span[end]) > 1.2 * abs(span[inner]):
            span[end] = np.sign(span[end]) * np.inf
        elif abs(span[end]) < 0.8 * abs(span[inner]):
            span[end] = 0.0
    return span


def _rough(x: float) -> str:
    return f"{x + 0.0:.8g}".replace("inf", "infinity")
