"""The global minimum over an open interval: a grid in low precision, then the bottom of every valley that it shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.axis import Axis
from derive.numeric.ball import (
    COSTLY_REACH,
    GUARD,
    ROUGH,
    Ball,
    Divergent,
    Function,
    Unreliable,
    ball,
    compare,
    goal,
    hull,
    magnitude,
    sharpen,
    shift,
)
from derive.numeric.descent import Flat, Sample, between, descend, sample, vanishes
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
        valleys, ends = valleys_of(grid)
        bottoms = [bottom for valley in valleys for bottom in _bottoms(f, slope, valley, locate)]
        history.one_valley &= len(valleys) == 1 and not ends
        best = min(bottoms, key=lambda bottom: bottom[1].value, default=None)
        if best and all(compare(end.y, best[1]) > 0 for end in ends):
            rivals = [place for place, value in bottoms if compare(value, best[1]) == 0]
            if locate and len(rivals) > 1:  # rough values could not rank them
                bottoms = [(place, sample(f, place.value, bits=goal() - 4).y) for place in rivals]
                best = min(bottoms, key=lambda bottom: bottom[1].value)
                rivals = [place for place, value in bottoms if compare(value, best[1]) == 0]
            if locate and slope and len(rivals) == 1:
                rivals = _level_with(slope, grid, *best) or rivals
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
                if bottom := _on_plateau(f, slope, grid, plateaus[0], locate):
                    return bottom[not locate]
                break
    if not ends:
        raise DomainError("There is no single minimum: the objective does not change with the action.")
    towards = axis.ends[min(ends, key=lambda end: end.y.value) is not grid[0]].value
    raise DomainError(f"There is no minimum: the objective keeps falling as the action tends to {mp.nstr(towards, 6)}.")


def _bottoms(f: Function, slope: Function | None, valley: list[Sample], locate: bool) -> list[tuple[Ball, Ball]]:
    try:
        return [_polish(f, slope, valley, locate)]
    except Flat as flat:  # another valley may yet be lower
        return flat.bottoms


def _level_with(slope: Function, grid: list[Sample], place: Ball, least: Ball) -> list[Ball]:
    """The outermost samples that tie with the least value, if the slope is still 0 at the further one."""
    tied = [Ball(s.x) for s in grid if not compare(s.y, least)]
    if len(tied) > 1 and vanishes(partial(slope, max(tied, key=lambda x: abs(x.value - place.value)))):
        return [tied[0], tied[-1]]
    return []


def _on_plateau(
    f: Function, slope: Function, grid: list[Sample], plateau: list[Sample], locate: bool
) -> tuple[Ball, Ball] | None:
    """A minimum too shallow for the values to show may still show in the slope."""
    first, last = grid.index(plateau[0]), grid.index(plateau[-1])
    for run in scan(slope, [s.x for s in grid[max(first - 1, 0) : last + 2]]):
        for left, right in pairwise(run):
            if left.y.value < 0 < right.y.value:
                return _flat_point(f, slope, left, right, locate)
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


def valleys_of(grid: list[Sample]) -> tuple[list[list[Sample]], list[Sample]]:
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
            if mp.isfinite(wall.y.value) and (bottom := _flat_point(f, slope, here, _sloping(slope, wall.x), locate)):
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
    with mp.workprec(ROUGH):
        return Sample(x, sharpen(partial(slope, Ball(x)), 4, reach=2 * ROUGH))


def _flat_point(f: Function, slope: Function, a: Sample, b: Sample, locate: bool) -> tuple[Ball, Ball] | None:
    """The place and value at which the slope turns from negative to positive between two samples, if it does."""
    left, right = sorted((a, b), key=lambda s: s.x)
    if not a.y.value and b.y.value:  # the root is very near a: bracket it from the other side too
        mirror = _sloping(slope, a.x - (b.x - a.x) / 1024)
        left, right = sorted((mirror, b), key=lambda s: s.x)
    if not left.y.value < 0 < right.y.value:
        return None
    if locate:
        place = find_root(slope, left, right)
        with mp.workprec(ROUGH):  # the value serves only to rank valleys
            return place, sample(f, place.value).y
    # At a round bottom, half the digits of the place give all those of the value. The slope there shows if it is round.
    narrowness = max(0, magnitude(abs(left.x) + abs(right.x)) - magnitude(right.x - left.x))
    for bits in (goal() // 2 + 4, goal() + 2):
        place = find_root(slope, left, right, int(bits + narrowness))
        value = sample(f, place.value).y
        with mp.workprec(bits + GUARD):
            fall = sharpen(partial(slope, Ball(place.value)), 0, math.inf).size + place.error
        if fall < value.size - goal() + 2:
            break
    return place, ball(value.value, max(value.error, fall))


def _downhill(
    f: Function, slope: Function | None, hints: list[mpf], locate: bool, history: History
) -> tuple[Ball, Ball] | None:
    """The bottom of the valley in which the last minimum lay, if it is still among the hints."""
    i = min(max(len(hints) // 2 + history.offset, 1), len(hints) - 2)
    if slope is None:
        three = [sample(f, x) for x in hints[i - 1 : i + 2]]
        while not valleys_of(three)[0]:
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
            if bottom := _flat_point(f, slope, here, there, locate):
                history.offset = i - len(hints) // 2
                return bottom if mp.isfinite(bottom[1].value) else None
            here = there
    except DomainError:
        pass
    return None
