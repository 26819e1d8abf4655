"""The order in which arithmetics and precisions are tried, until a value has the bits asked for.

Agreement between two precisions proves nothing: x - log(1 + x) at x = 1e-60 is x at both. So a value is accepted only
on the bound that it carries.
"""

import math
import time
from collections.abc import Callable, Sequence

from derive.numeric.arithmetic.ball_arrays import BallArrays
from derive.numeric.arithmetic.ball_functions import FUNCTIONS
from derive.numeric.arithmetic.balls import ZERO, Ball, NonFinite, log_upper, precision
from derive.numeric.arithmetic.base import GUARD, LOG_2, Memory
from derive.numeric.arithmetic.certified import Certified, Settling
from derive.numeric.arithmetic.floating import KINDS, Floating, goal_of
from derive.numeric.effort import OutOfTime, Unreliable, deadline

REACH = 2000  # the further bits through which a closed form must cancel, to count as 0
MOST_BITS = 2**17  # of a closed form
TIE_GOAL = 100  # the bits to which two implicit values must agree, to count as a tie
ZERO_GOAL = 200  # the bits through which an implicit value must cancel, to count as 0
CHEAP_GOAL, CHEAP_CALLS = 500, 24  # the same, where its integrands were called no more often than this
MOST_GOAL = 4096  # of an implicit value
Compute = Callable[[Certified], Ball]


def bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10))


def accuracy(value: Ball) -> float:
    """The bits that are right. What is infinite or undefined is so for certain."""
    if isinstance(value, NonFinite):
        return math.inf
    return value.rel_accuracy_bits() if value.is_finite() else -math.inf


def unreliable(doubt: str = "too many digits cancel") -> Unreliable:
    return Unreliable(f"The value could not be computed reliably: {doubt}.")


def closed_value(compute: Compute, bits: int, longest: int, settle: bool = True) -> Ball:
    """`longest` is the length in bits of the longest value given, since cancellation can go that much further.

    Unless asked to `settle` it, a value that cannot be told from 0 is returned as it is.
    """
    working, limit, end = bits + 32, min(bits + REACH + 3 * longest, MOST_BITS), deadline()
    while True:
        with precision(working):
            value = compute(Certified())
            if (right := accuracy(value)) >= bits:
                return value
            if working >= limit:
                if not settle:
                    return value
                last = Settling(None, working // 2)
                settled = compute(last)
                if (limit := bits + REACH + 2 * int(min(last.hidden, MOST_BITS))) <= working + REACH // 2:
                    return _accepted(settled, bits, -working // 4)
        if time.thread_time() > end:
            raise OutOfTime
        if working >= MOST_BITS:
            raise unreliable("a number in it is too large to hold" if right == -math.inf else "too many digits cancel")
        working = int(min(working + (bits - right + 16 if right > 4 else 2 * working), limit, MOST_BITS))


def _accepted(value: Ball, bits: int, negligible: float) -> Ball:
    """`negligible` is a binary exponent below which a ball about 0 counts as 0."""
    if accuracy(value) >= bits:
        return value
    if value.is_finite() and value.contains(0) and log_upper(value) < negligible * LOG_2:
        return ZERO
    raise unreliable("too many digits cancel" if value.is_finite() else "a number in it is too large to hold")


def implicit_value(compute: Compute, bits: int, kinds: Sequence[type] = tuple(KINDS), enough: float = math.inf) -> Ball:
    """Floating point where it is wide enough, and then Arb. A value that has `enough` bits is not tried again."""
    end, goal, memory = deadline(), bits + GUARD, Memory()
    for kind in kinds:
        if bits + 4 <= goal_of(kind):
            aim = min(goal if kind is KINDS[0] else max(goal, bits + GUARD + 6), goal_of(kind))
            arrays = Floating(kind, aim, end)
            arrays.memory = memory
            with precision(128):
                if (right := accuracy(value := compute(Certified(arrays)))) >= min(bits, enough):
                    return value
            goal = int(max(goal, bits + GUARD + min(aim - right, GUARD)))
    return _in_arb(compute, bits, goal, end, memory)


def _in_arb(compute: Compute, bits: int, goal: int, end: float, memory: Memory) -> Ball:
    """Raise the goal while digits are missing, and the precision alone while nothing can be told."""
    working, size = 2 * goal + 32, math.inf  # the second is the binary exponent of the last ball
    while goal <= MOST_GOAL:
        arrays = BallArrays(FUNCTIONS, goal, end, is_last=goal >= TIE_GOAL)
        arrays.wanted, arrays.ties_are_equal, arrays.memory = bits, arrays.is_last, memory
        settling = Settling(arrays, goal // 2) if goal >= ZERO_GOAL and size < math.inf else None
        with precision(working):
            value = compute(settling or Certified(arrays))
            right, before, size = accuracy(value), size, log_upper(value) / LOG_2
        if settling and (settling.has_settled or (right <= 4 and value.is_finite())):
            # Something is about to be taken for 0. Go further if a part of it may be smaller, or if that is cheap.
            needed = (
                max(arrays.hidden, settling.hidden, CHEAP_GOAL if arrays.calls <= CHEAP_CALLS else 0) + bits + GUARD
            )
            if needed <= goal:
                # A ball that shrinks far faster than the precision grows is the exponential of an error, and no 0.
                return _accepted(value, bits, before - 40 if before - size < MOST_BITS else -math.inf)
            goal, size = int(min(needed, 2 * MOST_GOAL)) + GUARD, before
        elif right >= bits:
            return value
        elif right > 4:
            goal += int((bits - right + GUARD) * max(1, goal / (right + 32)))
        elif goal < TIE_GOAL or value.is_finite():
            goal = TIE_GOAL if goal < TIE_GOAL else max(ZERO_GOAL, goal + 64)
        elif goal < arrays.hidden + bits + GUARD <= MOST_GOAL:  # as for the logarithm of a sum that cancels
            goal = int(arrays.hidden) + bits + 2 * GUARD
        elif working <= 6 * goal:
            working = 24 * goal
            continue
        else:
            raise unreliable(arrays.doubt)
        working = 2 * goal + 32 if right > 4 else min(6 * goal, 2 * goal + 800)
    raise unreliable()
