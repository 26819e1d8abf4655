"""All the roots of a function on an interval, and whether it is negative anywhere."""

import numpy as np

from derive.numeric.arithmetic.base import Array, Enclosures, by_case, stacked
from derive.numeric.methods.axis import Axis, CutInterval, Function
from derive.numeric.methods.descent import bottoms, lowest_row
from derive.numeric.methods.grids import mapped, sorted_places
from derive.numeric.methods.roots import find_root
from derive.numeric.methods.scan import CROWD, Hints, Scan, first_places


def turning_points(
    scan: Scan, way: int, inward_only: bool, locate: bool
) -> tuple[Array, Array, Enclosures, Enclosures]:
    """The piece, five rows, place and value of each valley, or with `way` -1 each summit.

    If `inward_only`, only of those that point towards 0, behind which two roots may hide.
    """
    arithmetic, (pieces, rows) = scan.axis.arithmetic, scan.turns(way)
    wanted = ~np.isnan(scan.signs[rows[1:4], pieces]).any(0) & (
        (scan.signs[rows[2], pieces] * way >= 0) | (not inward_only)
    )
    pieces, rows = pieces[wanted], rows[:, wanted]
    x, y = arithmetic.number(scan.places[rows, pieces]), scan.y[rows, pieces] * float(way)
    if not len(pieces):
        return pieces, rows, x[2], y[2]
    place, value = bottoms(
        arithmetic, lambda *at: scan.f(*at) * float(way), None, x, y, scan.axis.cases[pieces], locate
    )
    return pieces, rows, place, value * float(way)


def sign_changes(scan: Scan) -> tuple[Array, Enclosures]:
    """The piece and the place of each change of sign between neighbours at which the function is defined."""
    arithmetic, rows = scan.axis.arithmetic, np.arange(len(scan.places))[:, None]
    before = np.maximum.accumulate(np.where(scan.signs != 0, rows, 0), axis=0)[:-1]
    pieces, gap = np.nonzero((np.take_along_axis(scan.signs, before, 0) * scan.signs[1:] < 0).T)
    ends = np.array([before[gap, pieces], gap + 1])
    x = arithmetic.number(scan.places[ends, pieces])
    return pieces, find_root(arithmetic, scan.f, x, scan.values[ends, pieces], scan.axis.cases[pieces]) if len(
        pieces
    ) else x[0]


def roots_of(scan: Scan, with_turns: bool) -> tuple[Array, Enclosures]:
    """The case and the place of each root. `with_turns` finds close pairs too, and roots at which f keeps its sign."""
    arithmetic, found = scan.axis.arithmetic, [sign_changes(scan)]
    for way in (1, -1) if with_turns else ():
        pieces, rows, place, value = turning_points(scan, way, inward_only=True, locate=True)
        depth = value.sign() * way
        found.append((pieces[depth == 0], place[depth == 0]))
        if len(hidden := np.flatnonzero((depth < 0) & (scan.signs[rows[2], pieces] != 0))):
            for side in rows[[1, 3]][:, hidden]:
                owners = pieces[hidden]
                x = stacked([arithmetic.number(scan.places[side, owners]), place[hidden].midpoint()])
                y = stacked([scan.values[side, owners], value[hidden]])
                found.append((owners, find_root(arithmetic, scan.f, x, y, scan.axis.cases[owners])))
    return scan.axis.cases[np.concatenate([pieces for pieces, _ in found])], found[0][1].joined(
        [x for _, x in found[1:]]
    )


def all_roots(f: Function, interval: CutInterval, hints: Hints, cheap: bool) -> list[Enclosures]:
    """The first root of each case, then the second, and so on. A case that has no more gives undefined."""
    if not len(axis := interval.pieces()):
        return []
    places = first_places(axis, hints)
    if cheap and len(axis) <= CROWD:
        places = _with_every_scale(places, axis, 4)
    cases, roots = roots_of(Scan(f, axis, places), with_turns=not hints.costly)
    if not len(cases):
        return []
    table = by_case(cases, roots, interval.count, np.nan)
    return [table[row] for row in range(table.shape[0])]


def least_seen(f: Function, interval: CutInterval, hints: Hints) -> Enclosures:
    """The least of the values that have a sign and of the bottoms of all valleys; infinite if there is none.

    So a function that only tends to 0 at an end, where rounding hides its sign, counts as positive. One that touches
    0 inside is left unknown, since an integral that needs it to be positive has a pole of unknown order there.
    """
    if not len(axis := interval.pieces()):
        return interval.checked(interval.arithmetic.number(np.full(interval.count, np.inf)))
    step = 6 if hints.costly or len(axis) > CROWD else 2
    scan = Scan(f, axis, _with_every_scale(first_places(axis, hints), axis, step))
    signed, (pieces, _, _, depths) = scan.y.unless(scan.signs == 0, np.inf), turning_points(scan, 1, False, False)
    cases = np.concatenate([axis.cases, axis.cases[pieces]])
    values = by_case(cases, signed.picked(lowest_row(signed)).joined([depths]), interval.count, np.inf)
    least = values.picked(lowest_row(values))
    doubtful = (least.sign() >= 0) & (values.sign() == 0).any(0)
    return interval.checked(interval.arithmetic.doubted(least, doubtful, "an integral is on the border of diverging"))


def _with_every_scale(places: Array, axis: Axis, step: int) -> Array:
    """With a ladder to each end, as far as doubles reach. Each rung is exp(step) times the last."""
    low, high = axis.low.doubles(), axis.high.doubles()
    return sorted_places([places, mapped(np.arange(-690.0, 691, step)[:, None], low, high)], low, high)
