"""Roots of a real function: one in a bracket, or all in an interval."""

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.axis import Axis
from derive.numeric.ball import (
    COSTLY_REACH,
    EXACT,
    GUARD,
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
    shift,
)
from derive.numeric.descent import Sample, between, descend

STEPS = (0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 20, 32, 48)
FEW_STEPS = (1, 2.5, 5, 10, 20)


def find_root(f: Function, left: Sample, right: Sample, bits: int | None = None) -> Ball:
    """Where f changes sign between two samples: inverse interpolation, with bisection whenever that is slow."""
    bits, width = bits or goal() + 2, right.x - left.x
    least = mp.ldexp(width, -bits) if left.x <= 0 <= right.x else mp.zero
    recent = sorted((left, right), key=lambda sample: -abs(sample.y.value))
    steps = [mp.inf, mp.inf]
    for _ in range(8 * bits):
        best = min(left, right, key=lambda sample: abs(sample.y.value))
        tolerance = max(mp.ldexp(abs(best.x), -bits), least)
        if right.x - left.x <= 2 * tolerance:
            return ball(best.x, magnitude(right.x - left.x) - 1)
        x = _interpolate(recent[-3:])
        if x is not None and abs(x - best.x) < tolerance and steps[-1] > 2 * tolerance:
            x = best.x + (tolerance if best is left else -tolerance)
        elif x is None or not left.x < x < right.x or abs(x - best.x) > steps[-2] / 2 or steps[-1] <= 2 * tolerance:
            x = between(left.x, right.x)
        steps.append(abs(x - best.x))
        slope = abs(best.y.value / (x - best.x))
        allowed = magnitude(slope * tolerance) + 4 if mp.isfinite(slope) else EXACT
        # A step gains at most as many bits as the last had, so early values need few.
        settled = magnitude(abs(x) + least) - magnitude(steps[-1])
        spare = int(max(0, mp.prec - max(ROUGH, min(bits, 2 * settled + 12) + GUARD)))
        with mp.workprec(mp.prec - spare):
            new = Sample(x, sharpen(partial(f, Ball(x)), 2, allowed, COSTLY_REACH + spare))
        if not new.y.value:
            return ball(x, max(new.y.error - magnitude(slope), magnitude(tolerance) - 2))
        recent.append(new)
        left, right = (new, right) if (new.y.value > 0) == (left.y.value > 0) else (left, new)
    raise Unreliable("An equation could not be solved reliably.")


def _interpolate(samples: list[Sample]) -> mpf | None:
    """x at y = 0, on the polynomial x(y) through the samples."""
    ys = [sample.y.value for sample in samples]
    if len(set(ys)) < len(ys) or any(mp.isinf(y) for y in ys):
        return None
    origin = samples[-1].x
    return origin + mp.fsum(
        (sample.x - origin) * mp.fprod(other / (other - y) for other in ys if other != y)
        for sample, y in zip(samples, ys, strict=True)
    )


def scan(f: Function, places: Iterable[mpf]) -> list[list[Sample]]:
    """Runs of neighbouring places at which f can be computed, with its rough values."""
    runs: list[list[Sample]] = [[]]
    with mp.workprec(ROUGH):
        for x in sorted(set(places)):
            try:
                runs[-1].append(Sample(x, sharpen(partial(f, Ball(x)), 12, reach=COSTLY_REACH)))
            except (DomainError, Unreliable):
                runs.append([])
    return [run for run in runs if run]


def with_turns(f: Function, run: list[Sample], inward_only: bool = True) -> list[Sample]:
    """The run with its turning points added: those towards 0, behind which two roots may hide, or all."""
    turns = []
    for left, middle, right in zip(run, run[1:], run[2:], strict=False):
        side = compare(left.y, middle.y)
        if side and side == compare(right.y, middle.y) and not (inward_only and side * middle.y.value <= 0):
            three = [Sample(s.x, s.y if side > 0 else -s.y) for s in (left, middle, right)]
            valley = f if side > 0 else lambda x: -f(x)
            with mp.workprec(ROUGH if inward_only else mp.prec):
                x, y = descend(valley, three, locate=False)
            if y.vague:
                x, y = descend(valley, three, locate=False)
            turns.append(Sample(x.value, y if side > 0 else -y))
    return sorted({sample.x: sample for sample in (*run, *turns)}.values(), key=lambda sample: sample.x)


def crossings(f: Function, run: list[Sample]) -> list[Point]:
    """The roots that a run shows. Each is worked out again when more digits are asked of it."""
    found = [_refinable(f, a, b) for a, b in pairwise(run) if a.y.value * b.y.value < 0]
    for left, middle, right in zip(run, run[1:], run[2:], strict=False):
        if not middle.y.value and (left.y.value or right.y.value):
            found.append(_touching(f, left, middle, right))
    return found


def _refinable(f: Function, left: Sample, right: Sample) -> Point:
    known: dict[int, Ball] = {}

    def root() -> Ball:
        precision = max(known, default=0)
        if precision < mp.prec:
            known[mp.prec] = find_root(f, *_around(f, known[precision], left, right) if known else (left, right))
        return known[max(known)]

    return root


def _around(f: Function, root: Ball, left: Sample, right: Sample) -> list[Sample]:
    """A tight bracket about a root that is known roughly, if there is one; otherwise the old bracket."""
    if root.error == EXACT:
        return [left, right]
    places = (shift(root.value, mp.ldexp(side, int(root.error) + 10)) for side in (-1, 1))
    tight = [Sample(x, sharpen(partial(f, Ball(x)), 2, reach=COSTLY_REACH)) for x in places if left.x < x < right.x]
    return tight if len(tight) == 2 and tight[0].y.value * tight[1].y.value < 0 else [left, right]


def _touching(f: Function, left: Sample, middle: Sample, right: Sample) -> Point:
    """A root at which f may keep its sign is a root of its central difference."""
    if not middle.y.vague:
        return lambda: Ball(middle.x)

    def difference(x: Ball) -> Ball:
        step = mp.ldexp(right.x - left.x, -mp.prec // 2)
        return f(Ball(shift(x.value, step))) - f(Ball(shift(x.value, -step)))

    if left.y.value * right.y.value < 0:
        return _refinable(f, left, right)
    return _refinable(difference, Sample(left.x, -left.y), right)


def all_roots(f: Function, axis: Axis, costly: bool = False) -> list[Point]:
    steps = FEW_STEPS if costly else STEPS
    places = [axis.at(side * u) for side in (-1, 1) for u in (0, *steps)]
    return [root for run in scan(f, places) for root in crossings(f, run if costly else with_turns(f, run))]
