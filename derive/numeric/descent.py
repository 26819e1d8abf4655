"""The bottom of one valley, from values alone. It may be round or, as in a minimax problem, a corner."""

from bisect import insort
from typing import NamedTuple

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.ball import (
    COSTLY_REACH,
    EXACT,
    ROUGH,
    Ball,
    Function,
    Point,
    Unreliable,
    ball,
    compare,
    goal,
    magnitude,
    sharpen,
)


class Sample(NamedTuple):
    x: mpf
    y: Ball


class Flat(DomainError):
    """A valley whose bottom is a stretch."""

    def __init__(self, ends: list[mpf], least: Ball) -> None:
        super().__init__("The minimum is attained at several actions.")
        self.bottoms = [(Ball(end), least) for end in ends]


def vanishes(compute: Point) -> bool:
    with mp.workprec(ROUGH):
        return not sharpen(compute, 2, reach=COSTLY_REACH).value


def between(a: mpf, b: mpf) -> mpf:
    """The middle of two points, on the scale of logarithms if they differ by orders of magnitude."""
    if a * b > 0 and abs(magnitude(a) - magnitude(b)) > 3:
        return mp.sign(a) * mp.sqrt(a * b)
    return (a + b) / 2


def sample(f: Function, x: mpf, floor: float = EXACT, bits: int | None = None) -> Sample:
    """The objective at x. It counts as infinite where it is undefined.

    By default some digits may cancel: the error says so, and only the caller knows whether that matters.
    """
    try:
        return Sample(x, sharpen(lambda: f(Ball(x)), bits or max(goal() - 20, goal() // 2), floor, COSTLY_REACH))
    except DomainError:
        return Sample(x, Ball(mp.inf))


def descend(f: Function, bracket: list[Sample], locate: bool) -> tuple[Ball, Ball]:
    """The place and value of the least point, given three samples of which the middle is lowest.

    Values fix a round bottom to half their digits only, so to `locate` it takes a second pass at twice the precision.
    """
    bits = goal()
    valley = _Valley(f, bracket, bits)
    least = valley.narrow()
    if not locate:
        return Ball(valley.best.x, magnitude(bracket[-1].x - bracket[0].x)), least
    if stretch := valley.flat_stretch():
        raise Flat(stretch, least)
    bracket = valley.confine()
    missing = magnitude(bracket[-1].x - bracket[0].x) - magnitude(valley.tolerance)
    if missing > 6:
        with mp.workprec(mp.prec + 2 * int(min(missing, bits))):
            valley = _Valley(f, bracket, bits, valley.tolerance)
            least = valley.narrow()
            bracket = valley.confine()
    return ball(valley.best.x, magnitude(bracket[-1].x - bracket[0].x) - 2), least


class _Valley:
    def __init__(self, f: Function, bracket: list[Sample], bits: int, tolerance: mpf | None = None) -> None:
        self.f = f
        left, middle, right = bracket
        depth = min((s.y.size for s in (left, right) if mp.isfinite(s.y.value)), default=middle.y.size)
        self.samples = [sample(f, s.x, depth - goal()) if s.y.error > depth - goal() + 4 else s for s in bracket]
        self.floor = max(depth - goal(), self.samples[1].y.error)
        scale = right.x - left.x if left.x <= 0 <= right.x else min(abs(left.x), abs(right.x))
        self.tolerance = tolerance or mp.ldexp(scale, -bits)

    @property
    def index(self) -> int:
        return min(range(1, len(self.samples) - 1), key=lambda i: self.samples[i].y.value)

    @property
    def best(self) -> Sample:
        return self.samples[self.index]

    def _sample(self, x: mpf) -> Sample:
        return sample(self.f, x, self.floor + 3, goal() - 4)

    def _add(self, x: mpf) -> Sample:
        new = self._sample(x)
        insort(self.samples, new, key=lambda s: s.x)
        return new

    def narrow(self) -> Ball:
        """Step to the bottom of a parabola or of a V, changing model after a miss, and bisecting when both are slow."""
        corner, widths = False, [mp.inf] * 3
        for _ in range(12 * mp.prec):
            i = self.index
            left, best, right = self.samples[i - 1 : i + 2]
            behind, ahead = best.x - left.x, right.x - best.x
            rise, climb = abs(left.y.value - best.y.value), abs(right.y.value - best.y.value)
            error = max(best.y.error, self.floor)
            noise = mp.ldexp(16, int(error)) if error > EXACT else mp.zero
            # Were the objective convex, this is the most that it could fall on each side.
            gain_behind, gain_ahead = max(climb, noise / 16) * behind / ahead, max(rise, noise / 16) * ahead / behind
            if max(gain_behind, gain_ahead) <= 4 * noise:
                return ball(best.y.value, error + 1)
            side, excess = (ahead, climb) if ahead > behind else (-behind, rise)
            halfway = between(best.x, best.x + side)
            if abs(side) <= 2 * self.tolerance or halfway in (left.x, best.x, right.x):
                return ball(best.y.value, max(error, magnitude(min(rise, climb))))
            x = self._corner(i) if corner else self._vertex()
            modelled = x is not None and left.x < x < right.x
            if x is not None and modelled:
                share = noise / excess if 0 < excess < mp.inf else mp.zero
                least = max(self.tolerance, abs(side) * min(share if corner else mp.sqrt(share), 0.25))
                if abs(x - best.x) < least:
                    x = best.x + mp.sign(side) * least
                elif min(behind, ahead, abs(x - best.x)) > widths[-3] / 2 or min(x - left.x, right.x - x) < least / 2:
                    modelled = False
            stalled = len(widths) % 6 == 2 and len(widths) > 6 and self._stalled(widths, behind + ahead)
            if x is None or not modelled or stalled or x in (left.x, best.x, right.x):
                x = halfway
            widths.append(abs(x - best.x))
            if self._add(x).y.value >= best.y.value and (widths[-1] > min(behind, ahead) / 64 or not modelled):
                corner = not corner
        raise Unreliable("A search for a minimum did not settle.")

    def flat_stretch(self) -> list[mpf]:
        """The ends of a wide run of least samples that more precision cannot part, if there is one."""
        best, width = self.best, self.samples[-1].x - self.samples[0].x
        tied = [s.x for s in self.samples if not compare(s.y, best.y)]
        ends = [tied[0], tied[-1]]
        wide = len(tied) > 2 and ends[1] - ends[0] > width / 256
        inner = [Ball(ends[0] + (ends[1] - ends[0]) * share) for share in (0.3125, 0.5625)]
        return ends if wide and vanishes(lambda: self.f(inner[0]) - self.f(inner[1])) else []

    def _stalled(self, steps: list[mpf], width: mpf) -> bool:
        return steps[-1] > steps[-5] / 16 or steps[-1] <= 2 * self.tolerance < width / 16

    def _vertex(self) -> mpf | None:
        a, b, c = sorted(self.samples, key=lambda s: s.y.value)[:3]
        if mp.isinf(c.y.value):
            return None
        bend = (_slope(a, c) - _slope(a, b)) / (c.x - b.x)
        return (a.x + b.x - _slope(a, b) / bend) / 2 if bend > 0 else None

    def _corner(self, i: int) -> mpf | None:
        """Where the line through two samples on the left meets that through two on the right."""
        meetings = []
        for start in (i - 2, i - 1):
            four = self.samples[max(start, 0) : start + 4]
            if len(four) == 4 and all(mp.isfinite(s.y.value) for s in four):
                a, b, c, d = four
                down, up = _slope(a, b), _slope(c, d)
                if down < 0 < up:
                    step = (c.x - b.x) * (up - _slope(b, c)) / (up - down)
                    meetings.append((b.y.value + down * step, b.x + step))
        return min(meetings)[1] if meetings else None

    def confine(self) -> list[Sample]:
        """The best sample between the nearest that are clearly higher."""
        best, walls = self.best, []
        for side in (-1, 1):
            beyond = [s for s in self.samples[::side] if (s.x - best.x) * side > 0]
            wall = next((s for s in beyond if compare(s.y, best.y) > 0), beyond[-1])
            step = 4 * (beyond[0].x - best.x)
            while abs(step) < abs(wall.x - best.x) / 2:
                if compare((new := self._sample(best.x + step)).y, best.y) > 0:
                    wall = new
                step *= 8
            walls.append(wall)
        return [walls[0], best, walls[1]]


def _slope(a: Sample, b: Sample) -> mpf:
    return (b.y.value - a.y.value) / (b.x - a.x)
