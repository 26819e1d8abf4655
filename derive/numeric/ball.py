"""Numbers that carry an estimate of their error, and the loop that raises the precision until it is small enough.

Agreement between two precisions proves nothing: x - log(1 + x) at x = 1e-60 is x at both. So each operation passes
on the binary exponent of its absolute error. Constant factors are left to the guard bits.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mpmath import mp, mpf

from derive.errors import DeriveError, DomainError

EXACT = -math.inf
GUARD = 16  # bits between the working precision and what an integral or a search aims at
ROUGH = 44  # the precision of a first look
REACH = 1500  # a sum that cancels through this many further bits is 0
COSTLY_REACH = 200  # the same, where each try takes integrals or searches
LARGEST = 900  # exp takes arguments below 2^LARGEST
SECONDS = 40


class Doubt(Exception):
    """More precision is needed before the next step can be taken, as when a divisor may be 0."""


class Unreliable(DeriveError):
    """The value may exist, but we cannot vouch for its digits."""


class Divergent(DomainError):
    def __init__(self, what: str, sign: int) -> None:
        super().__init__(f"The {what} diverges at these values.")
        self.sign = sign


@dataclass
class _Effort:
    settling: bool = False  # on the last try, what cannot be told from 0 is 0
    deadline: float = math.inf


_effort = _Effort()


class Ball:
    """`value`, give or take 2^error. A ball that holds 0 has the value 0."""

    __slots__ = ("error", "value")

    def __init__(self, value: mpf, error: float = EXACT) -> None:
        self.value = value
        self.error = error

    def __neg__(self) -> "Ball":
        return Ball(mp.fneg(self.value, exact=True), self.error)

    def __add__(self, other: "Ball") -> "Ball":
        return add(self, other)

    def __mul__(self, other: "Ball") -> "Ball":
        return multiply(self, other)

    def __truediv__(self, other: "Ball") -> "Ball":
        return multiply(self, power(other, -ONE))

    def __pow__(self, other: "Ball") -> "Ball":
        return power(self, other)

    def __sub__(self, other: "Ball") -> "Ball":
        return add(self, -other)

    @property
    def size(self) -> float:
        """The binary exponent of the largest number inside."""
        return max(magnitude(self.value), self.error)

    @property
    def vague(self) -> bool:
        """Whether even the sign is unknown."""
        return not self.value and self.error != EXACT


Function = Callable[[Ball], Ball]
Point = Callable[[], Ball]  # a number that can be had at any precision
ZERO, ONE = Ball(mp.zero), Ball(mp.one)


def magnitude(x: mpf) -> float:
    _, mantissa, exponent, length = x._mpf_
    if mantissa:
        return exponent + length
    return math.inf if exponent else EXACT


def ball(value: mpf, error: float) -> Ball:
    if magnitude(value) > error + 2:
        return Ball(value, error)
    return ZERO if _effort.settling else Ball(mp.zero, error + 2 if value else error)


def rounded(value: mpf, error: float = EXACT) -> Ball:
    """The result of an operation at the working precision, whose operands alone would give it this error."""
    size = magnitude(value)
    if size == math.inf:
        if mp.isnan(value):
            raise DomainError("The value is undefined: it combines infinite terms.")
        return Ball(value)
    return ball(value, max(error, size - mp.prec))


def fixed(value: mpf | float) -> Point:
    number = Ball(mp.convert(value))
    return lambda: number


def shift(x: mpf, step: mpf) -> mpf:
    """x + step without rounding, for positions that must stay apart however close they are."""
    return mp.fadd(x, step, exact=True)


def add(x: Ball, y: Ball) -> Ball:
    total, error = x.value + y.value, max(x.error, y.error)
    if error == EXACT and magnitude(total) - min(x.value._mpf_[2], y.value._mpf_[2]) <= mp.prec:
        return Ball(total)
    return rounded(total, error)


def multiply(x: Ball, y: Ball) -> Ball:
    product = x.value * y.value
    _, mantissa, exponent, length = product._mpf_
    if not mantissa:
        return rounded(product) if exponent else Ball(product, x.size + y.size)
    (_, _, x_exponent, x_length), (_, _, y_exponent, y_length) = x.value._mpf_, y.value._mpf_
    lost = max(x.error - x_exponent - x_length, y.error - y_exponent - y_length)
    if lost == EXACT and x_length + y_length <= mp.prec:
        return Ball(product)
    return Ball(product, exponent + length + max(lost, -mp.prec))


def exp(x: Ball) -> Ball:
    if x.size > LARGEST:
        if x.vague:
            raise Doubt
        if mp.isinf(x.value):
            return x if x.value > 0 else ZERO
        if x.value > 0:
            raise Unreliable("A number in the calculation is too large to hold.")
        return Ball(mp.zero, -(2**LARGEST))
    if x.error > -4:
        return Ball(mp.zero, int((x.value + mp.ldexp(4, int(x.error))) / mp.ln2) + 1)
    if x.size == EXACT:
        return ONE
    value = mp.exp(x.value)
    return Ball(value, magnitude(value) + max(x.error, -mp.prec))


def log(x: Ball) -> Ball:
    if x.vague:
        raise Doubt
    if x.value <= 0:
        raise DomainError("The value is not a real number: it needs the logarithm of a number that is not positive.")
    return rounded(mp.ln(x.value), x.error - magnitude(x.value))


def power(base: Ball, exponent: Ball) -> Ball:
    b, p = base.value, exponent.value
    if exponent.size == EXACT:
        return ONE
    if not b:
        if p > 0:
            return Ball(b, int(base.error * p) + 1) if base.vague else ZERO
        if base.vague or exponent.vague:
            raise Doubt
        raise DomainError("The value is undefined: it divides by zero.")
    negative, odd, twos, length = p._mpf_
    if exponent.error == EXACT and odd and twos >= -1 and twos + length <= 32 and (twos >= 0 or b > 0):
        value = b**p
        if base.error == EXACT and twos >= 0 and not negative and b._mpf_[3] * (odd << twos) <= mp.prec:
            return Ball(value)
        lost = base.error - magnitude(b) + twos + length - 1
        if lost < -4:
            return rounded(value, magnitude(value) + lost) if mp.isfinite(value) else Ball(value)
    if b > 0:
        return exp(multiply(exponent, log(base)))
    if exponent.error != EXACT or not mp.isint(p):
        raise DomainError("The value is not a real number: it needs a fractional power of a negative number.")
    size = power(-base, exponent)
    return size if twos else -size


def hull(x: Ball, y: Ball) -> Ball:
    """A ball that holds both."""
    if x.value == y.value:
        return Ball(x.value, max(x.error, y.error))
    if mp.isinf(x.value) or mp.isinf(y.value):
        raise Doubt
    return ball(x.value, (x - y).size)


def compare(x: Ball, y: Ball) -> int:
    """The sign of x - y, or 0 if they cannot be told apart."""
    return 0 if x.value == y.value else int(mp.sign((x - y).value))


def goal() -> int:
    """The bits that an integral or a search should get right."""
    return mp.prec - GUARD


def sharpen(compute: Point, bits: float, floor: float = EXACT, reach: int = REACH) -> Ball:
    """Raise the precision until the result has `bits` right, or an error below 2^floor."""
    start, settling = mp.prec, _effort.settling
    _effort.settling = False
    errors = [math.inf, math.inf]  # of the last two tries
    try:
        while True:
            if time.process_time() > _effort.deadline:
                raise DeriveError(f"The value could not be computed within {SECONDS} seconds.")
            try:
                result = compute()
            except Doubt:
                result = Ball(mp.zero, math.inf)
            if _effort.settling and magnitude(result.value) - 2 <= errors[1] < errors[0] - 4 < math.inf:
                return ZERO  # what is left is no larger than what was taken for 0, which may have cancelled it
            errors = [errors[1], result.error]
            allowed = max(floor, magnitude(result.value) - bits)
            if result.error <= allowed:
                return result
            if _effort.settling and not result.value and result.error < -reach:
                return ZERO
            missing = result.error - allowed + 4
            spent = mp.prec - start
            if spent >= 4 * reach or (_effort.settling and not result.value):
                raise Unreliable("The value could not be computed reliably: too many digits cancel.")
            if result.value:
                mp.prec += 16 * math.ceil(min(max(missing, spent / 2), 4 * reach) / 16)
            elif spent < reach:
                mp.prec += 16 * math.ceil(min(missing + spent, mp.prec, reach - spent) / 16)
            else:
                _effort.settling = True
                mp.prec += 1  # so that nothing remembered from the last try is used
    finally:
        _effort.settling = settling
        if mp.prec != start:
            mp.prec = start


def answer(compute: Point, bits: int, reach: int) -> Ball:
    """As sharpen, but 0 must also be shown to be small: (1 - erf(x)) exp(x^2) is not 0, however far the sum cancels."""
    tries: list[Ball] = []
    settled = False

    def watched() -> Ball:
        nonlocal settled
        settled = _effort.settling
        tries.append(compute())
        return tries[-1]

    for effort in (reach, 4 * reach):
        try:
            result = sharpen(watched, bits, reach=effort)
        except DomainError:
            if effort > reach or not settled:
                raise
        else:
            if result.value or not settled or (not tries[-1].value and all(x.size < -reach / 2 for x in tries[-2:])):
                return result
    raise Unreliable("The value could not be computed reliably: too many digits cancel.")


def reach_for(costly: bool) -> int:
    return COSTLY_REACH if costly else REACH


@contextmanager
def working_to(digits: int) -> Iterator[int]:
    """Set the precision and start the clock for one request. Gives the bits that the answer must have right."""
    bits, deadline = math.ceil(digits * math.log2(10)) + 3, _effort.deadline
    _effort.deadline = min(deadline, time.process_time() + SECONDS)
    try:
        with mp.workprec(max(bits + 7 + GUARD, ROUGH)):
            yield bits
    finally:
        _effort.deadline = deadline
