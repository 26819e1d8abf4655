"""How a generated module computes one element with mpmath. It holds a copy of these definitions."""

import math
import threading
import warnings
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from mpmath import mp

from derive.errors import DeriveError, DomainError
from derive.numeric.ball import ONE, ZERO, Ball, Doubt, answer, sharpen, working_to
from derive.numeric.rational import to_ball

MP_LOCK = threading.RLock()  # mpmath has one precision for the whole process


def number(numerator: float, denominator: int = 1) -> Ball:
    return to_ball(Fraction(numerator) / denominator)


def remembered(function: Callable) -> Callable:
    """The function, computed again for the same arguments only if the precision has risen."""
    known: dict[tuple, tuple[int, Any]] = {}

    def recall(*variables: Ball) -> Any:
        key = tuple((x.value, x.error) for x in variables)
        if key not in known or known[key][0] < mp.prec:
            if len(known) > 50_000:
                known.clear()
            known[key] = mp.prec, function(*variables)
        return known[key][1]

    return recall


def _decided(condition: Callable[[], bool | None]) -> Ball:
    verdict = condition()
    if verdict is None:
        raise Doubt
    return ONE if verdict else ZERO


def on_doubles(formula: Callable[..., tuple]) -> Callable[..., float]:
    """`formula` gives its conditions, its value, and how many bits may cancel before a sum counts as 0."""

    def compute(*arguments: float) -> float:
        with MP_LOCK, working_to(15) as bits:
            conditions, value, reach = formula(*map(number, arguments))
            reach += 2 * max((abs(math.frexp(x)[1]) for x in arguments), default=0)
            try:
                if all(sharpen(partial(_decided, condition), 1, reach=reach) is ONE for condition in conditions):
                    result = answer(value, bits, reach).value
                    return float(result) if mp.isfinite(result) else math.nan
            except DomainError:
                pass  # the quantity does not exist here
            except DeriveError as refusal:
                warnings.warn(f"NaN at {[*map(float, arguments)]}: {refusal}", stacklevel=2)
            return math.nan

    return compute
