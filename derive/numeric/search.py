"""Global searches: the minimum over an open interval, and the infimum over a closed one.

Both look at a grid in low precision, then go to the bottom of every valley that it shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.axis import Axis
from derive.numeric.ball import (
    COSTLY_REACH,
    ROUGH,
    Ball,
    Divergent,
    Function,
    Unreliable,
    ball,
    compare,
    goal,
    hull,
    sharpen,
    shift,
)
from derive.numeric.descent import Sample, between, descend, sample
from derive.numeric.roots import find_root, scan

OUTWARD = (0, 2, 5, 12, 30)  # the grid goes on beyond the hints by their span times 2 to these powers
FURTHER = (60, 130, 300, 1200)


@dataclass
class History:
    """What earlier searches of one objective, at other values of its symbols, have shown."""

    searches: int = 0
    one_valley: bool = True
    offset: int = 0  # of the last minimum from the middle hint

    def is_routine(self) -> bool:
        """Whether to go straight downhill. The whole grid is still looked at now and then."""
        self.searches += 1
        return self.one_valley and self.searches > 2 and self.searches % 16 != 0


def lowest(*balls: Ball) -> Ball:
    return reduce(lambda x, y: {-1: x, 1: y}.get(compare(x, y)) or hull(x, y), balls)


def minimise(
    f: Function, slope: Function | None, axis: Axis, hints: Sequence[mpf], locate: bool, history: History
) -> Ball:
    """The least value of f or, if `locate`, its place."""
    inside = sorted({x for x in hints if axis.holds(x)})
    if len(inside) < 3:
        inside = sorted({*inside, *(axis.at(u) for u in (-6, -4, -2.5, -1.5, -0.75, 0, 0.75, 1.5, 2.5, 4, 6))})
    if history.is_routine() and (found := _downhill(f, slope, inside, locate, history)):
        return found[not locate]
    places = [*inside, *_gaps(inside), *_beyond(axis, inside, OUTWARD)]
    for attempt, precision in enumerate((ROUGH, ROUGH, mp.prec + 32, mp.prec + COSTLY_REACH)):
        with mp.workprec(precision):
            grid = _look(f, places + (_beyond(axis, inside, FURTHER) if attempt else []))
        valleys, ends = _valleys(grid)
        bottoms = [_polish(f, slope, valley, locate) for valley in valleys]
        history.one_valley &= len(valleys) == 1 and not ends
        best = min(bottoms, key=lambda bottom: bottom[1].value, default=None)
        if best and all(compare(end.y, best[1]) > 0 for end in ends):
            rivals = [place for place, value in bottoms if compare(value, best[1]) == 0]
            if locate and len(rivals) > 1:
                raise DomainError(f"The minimum is attained at several actions: {_listed(rivals)}.")
            return best[not locate]
        if all(mp.isinf(s.y.value) for s in grid):
            raise DomainError("There is no minimum: the objective is infinite or undefined at every action.")
        if attempt and ends:
            plateaus = [[s for s in grid if not compare(s.y, end.y)] for end in ends]
            if all(len(plateau) == 1 for plateau in plateaus):
                break
            if slope and len(ends) == 1 and not best:
                if bottom := _on_plateau(f, slope, grid, plateaus[0]):
                    return bottom[not locate]
                break
    if not ends:
        raise DomainError("There is no single minimum: the objective does not change with the action.")
    towards = axis.ends[min(ends, key=lambda end: end.y.value) is not grid[0]].value
    raise DomainError(f"There is no minimum: the objective keeps falling as the action tends to {mp.nstr(towards, 6)}.")


def _on_plateau(f: Function, slope: Function, grid: list[Sample], plateau: list[Sample]) -> tuple[Ball, Ball] | None:
    """A minimum too shallow for the values to show may still show in the slope."""
    first, last = grid.index(plateau[0]), grid.index(plateau[-1])
    for run in scan(slope, [s.x for s in grid[max(first - 1, 0) : last + 2]]):
        for left, right in pairwise(run):
            if left.y.value < 0 < right.y.value:
                return _flat_point(f, slope, left, right)
    return None


def _listed(places: list[Ball]) -> str:
    return ", ".join(mp.nstr(place.value, 10) for place in places)


def _gaps(hints: list[mpf]) -> list[mpf]:
    """Points across the wide gaps between clusters of hints."""
    gaps = [b - a for a, b in pairwise(hints)]
    wide = [i for i, gap in enumerate(gaps) if gap > 8 * min(gaps[max(i - 1, 0) : i + 2])]
    return [hints[i] + gaps[i] * share for i in wide for share in (0.03125, 0.25, 0.5, 0.75, 0.96875)]


def _beyond(axis: Axis, hints: list[mpf], powers: Sequence[int]) -> list[mpf]:
    places, span = [], hints[-1] - hints[0]
    for side, last, end in ((-1, hints[0], axis.ends[0].value), (1, hints[-1], axis.ends[1].value)):
        room = abs(end - last)
        places += [shift(last, side * mp.ldexp(span, p)) for p in powers if mp.ldexp(span, p + 1) < room]
        if mp.isfinite(end):
            places += [shift(end, -side * mp.ldexp(room, -p - 1)) for p in powers if not end or p < goal()]
    return places


def _look(f: Function, places: list[mpf]) -> list[Sample]:
    def guarded(x: Ball) -> Ball:
        try:
            return f(x)
        except Divergent as divergent:
            return Ball(divergent.sign * mp.inf if divergent.sign else mp.inf)

    grid, failure = [], None
    for x in sorted(set(places)):
        try:
            grid.append(sample(guarded, x))
        except Unreliable as error:
            failure = error
    if failure and 2 * len(grid) < len(set(places)):
        raise failure
    if any(s.y.value == mp.ninf for s in grid):
        raise DomainError("There is no minimum: the objective is unbounded below.")
    return grid


def _valleys(grid: list[Sample]) -> tuple[list[list[Sample]], list[Sample]]:
    """A bracket for each fall that a rise follows, and the ends towards which the values fall."""
    moves = [(i, move) for i, (a, b) in enumerate(pairwise(grid)) if (move := compare(b.y, a.y))]
    valleys = [
        [grid[i], min(grid[i + 1 : j + 1], key=lambda s: s.y.value), grid[j + 1]]
        for (i, fall), (j, rise) in pairwise(moves)
        if fall < 0 < rise
    ]
    ends = [grid[end] for end, move in ((0, 1), (-1, -1)) if moves and moves[end][1] == move]
    return valleys, ends


def _polish(f: Function, slope: Function | None, bracket: list[Sample], locate: bool) -> tuple[Ball, Ball]:
    left, middle, right = bracket
    for _ in range(8 if slope else 0):
        assert slope
        try:
            here = _sloping(slope, middle.x)
            wall = left if here.y.value > 0 else right
            if mp.isfinite(wall.y.value) and (bottom := _flat_point(f, slope, here, _sloping(slope, wall.x))):
                if compare(bottom[1], middle.y) <= 0:
                    return bottom
                break
        except DomainError:
            break
        new = sample(f, between(middle.x, wall.x))
        three = sorted([left, middle, new, right], key=lambda s: s.x)
        left, middle, right = three[:3] if three[1].y.value <= three[2].y.value else three[1:]
    return descend(f, [left, middle, right], locate)


def _sloping(slope: Function, x: mpf) -> Sample:
    return Sample(x, sharpen(lambda: slope(Ball(x)), 0, mp.inf, COSTLY_REACH))


def _flat_point(f: Function, slope: Function, a: Sample, b: Sample) -> tuple[Ball, Ball] | None:
    """The place and value at which the slope turns from negative to positive between two samples, if it does."""
    left, right = sorted((a, b), key=lambda s: s.x)
    if not a.y.value and b.y.value:  # the root is very near a: bracket it from the other side too
        mirror = _sloping(slope, a.x - (b.x - a.x) / 1024)
        left, right = sorted((mirror, b), key=lambda s: s.x)
    if not left.y.value < 0 < right.y.value:
        return None
    place = find_root(slope, left, right)
    return place, sample(f, place.value).y


def _downhill(
    f: Function, slope: Function | None, hints: list[mpf], locate: bool, history: History
) -> tuple[Ball, Ball] | None:
    """The bottom of the valley in which the last minimum lay, if it is still among the hints."""
    i = min(max(len(hints) // 2 + history.offset, 1), len(hints) - 2)
    if slope is None:
        three = [sample(f, x) for x in hints[i - 1 : i + 2]]
        while not _valleys(three)[0]:
            i += 1 if three[2].y.value < three[0].y.value else -1
            if not 0 < i < len(hints) - 1 or not compare(three[0].y, three[2].y) or hints[i] == three[1].x:
                return None
            known = {s.x: s for s in three}
            three = [known.get(x) or sample(f, x) for x in hints[i - 1 : i + 2]]
            if three[1].y.value > min(s.y.value for s in known.values()):
                return None
        history.offset = i - len(hints) // 2
        return descend(f, three, locate)
    try:
        here = _sloping(slope, hints[i])
        side = -1 if here.y.value > 0 else 1
        while 0 <= (i := i + side) < len(hints):
            there = _sloping(slope, hints[i])
            if bottom := _flat_point(f, slope, here, there):
                history.offset = i - len(hints) // 2
                return bottom if mp.isfinite(bottom[1].value) else None
            here = there
    except DomainError:
        pass
    return None


def infimum(f: Function, low: Ball, high: Ball, marks: Sequence[mpf] = (), cells: int = 8) -> Ball:
    """The greatest lower bound over a closed interval. An isolated point at which f is undefined counts as a limit."""
    if not (mp.isfinite(low.value) and mp.isfinite(high.value)):
        raise DomainError("A class needs finite ends.")
    if compare(low, high) > 0:
        raise DomainError("The lower end of a class is above its upper end.")
    if not compare(low, high):
        return f(low)
    width = high.value - low.value
    failures: list[DomainError] = []

    def extended(x: Ball) -> Ball:
        x = {low.value: low, high.value: high}.get(x.value, x)
        try:
            value = f(x)
            if mp.isinf(value.value):
                raise DomainError("The quantity is infinite for a member of the class.")
        except DomainError:
            try:
                return lowest(*(_limit(f, x, side * width) for side, end in ((1, high), (-1, low)) if x is not end))
            except DomainError as error:
                failures.append(error)
                raise
        return value

    shares = [mpf(k) / cells for k in range(1, cells)] + [mp.ldexp(1, -10), 1 - mp.ldexp(1, -10)]
    places = {low.value, high.value, *(low.value + width * share for share in shares)}
    inner = sorted({x for x in marks if low.value < x < high.value})
    places |= {*inner, *((a + b) / 2 for a, b in pairwise(inner))}
    near, far = sorted((abs(low.value), abs(high.value)))
    if low.value * high.value > 0 and far > 8 * near:
        places |= {mp.sign(low.value) * near * (far / near) ** share for share in shares[:-2]}
    grid = [sample(extended, x) for x in sorted(places)]
    valleys = [] if failures else _valleys(grid)[0]
    bottoms = [descend(extended, valley, locate=False)[1] for valley in valleys]
    if failures:
        raise failures[0]
    return lowest(*bottoms, *(s.y for s in grid))


def _limit(f: Function, x: Ball, towards: mpf) -> Ball:
    """The limit of f at x from one side. Its error is the change over the last of three ever smaller steps."""
    bits = goal()

    def beside(depth: int) -> Ball:
        return sharpen(lambda: f(Ball(shift(x.value, mp.ldexp(towards, -depth)))), bits)

    far, near, nearest = (beside(depth) for depth in (bits // 2, bits - 4, bits + 4))
    first, last = near - far, nearest - near
    if mp.isinf(nearest.value) or (last.value and last.size > first.size - 4 and last.size > nearest.size - 12):
        raise DomainError("The quantity is unbounded over the class.")
    return (
        ball(nearest.value, max(last.size - 6, nearest.error)) if last.size < nearest.size else Ball(mp.zero, last.size)
    )
