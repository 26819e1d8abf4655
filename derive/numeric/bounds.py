"""The infimum over a closed interval, which may lie at an end, inside, or at a point that is only a limit."""

from bisect import insort
from collections.abc import Sequence
from itertools import pairwise

from mpmath import mp, mpf

from derive.errors import DomainError
from derive.numeric.ball import Ball, Function, ball, compare, goal, sharpen, shift
from derive.numeric.descent import descend, sample
from derive.numeric.search import lowest, valleys_of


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
    for end in [] if failures else valleys_of(grid)[1]:  # a turn any nearer to the end than this changes no digit
        step = mp.ldexp(width if end is grid[0] else -width, -goal() // 2)
        insort(grid, sample(extended, shift(end.x, step)), key=lambda s: s.x)
    valleys = [] if failures else valleys_of(grid)[0]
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
