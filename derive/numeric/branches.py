"""Comparisons of balls, and the choices that depend on them. A verdict of None means: too close to tell."""

from collections.abc import Callable, Iterable

from mpmath import mp

from derive.errors import DomainError
from derive.numeric.ball import EXACT, ZERO, Ball, Doubt, Point, hull, multiply

Verdict = bool | None


def compared(holds: Callable[..., bool], left: Point, right: Point) -> Verdict:
    """A relation with an undefined side is false."""
    try:
        x, y = left(), right()
    except DomainError:
        return False
    if mp.isinf(x.value) or mp.isinf(y.value):
        return holds(x.value, y.value)
    difference = x - y
    return None if difference.vague else holds(difference.value, mp.zero)


def connective(verdicts: Iterable[Verdict], decisive: bool) -> Verdict:
    """`and` if False is decisive, `or` if True is."""
    combined: Verdict = not decisive
    for verdict in verdicts:
        if verdict is decisive:
            return decisive
        combined = None if verdict is None else combined
    return combined


def choose(verdict: Verdict, then: Point, otherwise: Point) -> Ball:
    if verdict is not None:
        return then() if verdict else otherwise()
    try:
        return hull(then(), otherwise())
    except DomainError:
        raise Doubt from None


def switched(switch: Ball, rest: Point) -> Ball:
    """A product. Where an indicator is 0, the other factors need not be defined."""
    if switch.size == EXACT:
        return ZERO
    try:
        return multiply(switch, rest())
    except DomainError:
        if switch.vague:
            raise Doubt from None
        raise


def undefined() -> Ball:
    raise DomainError("The value is undefined here, or is not a real number.")
