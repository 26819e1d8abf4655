"""The value of an expression, right to the digits asked for or refused."""

import math
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import sympy as sp
from flint import arb, fmpq
from mpmath import mp, mpf
from mpmath.libmp import from_man_exp, from_str, to_str

from derive.core.nodes import IMPLICIT, Minimiser, SampleSummary, Supremum, columns_of
from derive.errors import DeriveError, DomainError
from derive.numeric.arithmetic import balls
from derive.numeric.arithmetic.ball_arrays import BallArrays
from derive.numeric.arithmetic.ball_functions import FUNCTIONS
from derive.numeric.arithmetic.balls import Ball, NonFinite, precision
from derive.numeric.arithmetic.base import TRUE, UNDECIDED
from derive.numeric.arithmetic.certified import Certified
from derive.numeric.arithmetic.floating import KINDS
from derive.numeric.attempts import bits_for, closed_value, implicit_value
from derive.numeric.closures import Frame
from derive.numeric.columns import ColumnValue
from derive.numeric.compiler import Compiler, Inputs, symbols_in
from derive.numeric.effort import OutOfTime, Unreliable, deadline, time_limit
from derive.numeric.implicit import bind
from derive.numeric.rational import fraction, is_rational, quotient, rational_function

__all__ = [
    "OutOfTime",
    "Unreliable",
    "certain_sign",
    "enclose",
    "evaluate",
    "exact",
    "holds",
    "precision",
    "time_limit",
]

Values = Mapping[sp.Symbol, object]


def exact(number: object) -> sp.Rational:
    """A value as an exact number. A float stands for its shortest decimal."""
    if isinstance(number, sp.Rational):
        return number
    value = fraction(number)
    return sp.Rational(value.numerator, value.denominator)


def evaluate(expr: sp.Expr, values: Values, digits: int = 20, fewest: int | None = None) -> mpf:
    """Raises DomainError if the value is infinite or not real, and Unreliable if it cannot be vouched for.

    With `fewest`, an implicit value is not computed again for the digits beyond those. It is rounded to what is right.
    """
    program = compiled(sp.S(expr) if isinstance(expr, int) else expr)
    bits = bits_for(digits) + (0 if program.is_implicit else 3)
    value = _finite(program.sharpened(values, bits, bits_for(fewest) if fewest else bits))
    if (right := value.rel_accuracy_bits()) < bits:
        rounded = to_str(as_mpf(value, 53)._mpf_, int(right * math.log10(2)))
        return mp.make_mpf(from_str(rounded, 53, "n"))
    return as_mpf(value, max(bits + 24, 53))


def as_mpf(value: arb, bits: int) -> mpf:
    """Its midpoint. mpmath's own precision, which all threads share, is neither read nor changed."""
    return mp.make_mpf(from_man_exp(*map(int, value.mid().man_exp()), bits, "n"))


def holds(relation: sp.Basic | bool, values: Values) -> bool:
    """Exact for rational relations. A relation with an undefined side is false."""
    if isinstance(relation, bool):
        return relation
    return compiled(relation).sharpened(values, 8) > 0


def enclose(expr: sp.Expr, values: Values, bits: int = 128) -> arb:
    """A ball that contains the value, from one pass at this precision. A given value may be a ball itself.

    The ball is certified if the expression is closed. It is not finite if nothing could be told.
    """
    program = compiled(expr, frozenset(symbol for symbol, value in values.items() if isinstance(value, arb)))
    with precision(bits):
        return _finite(program.at(values)[0](Certified()))


def certain_sign(expr: sp.Expr, values: Values | None = None) -> int | None:
    """1 or -1 if a ball about the value excludes 0, 0 if the value is exactly 0, and None if that cannot be told."""
    try:
        program = compiled(expr)
        compute, longest = program.at(values or {})
        value = implicit_value(compute, 8) if program.is_implicit else closed_value(compute, 2, longest, settle=False)
    except DeriveError:
        return None
    sign = balls.sign_of(value)
    return int(sign) if abs(sign) == 1 else 0 if sign == 0 and value.is_zero() and not program.is_implicit else None


def _finite(value: Ball) -> arb:
    if isinstance(value, NonFinite):
        raise DomainError(value.reason)
    return value


class Evaluator:
    """An expression or a relation for one case. Its rational parts are exact, but for the `inexact` symbols."""

    def __init__(self, expr: sp.Basic, inexact: frozenset[sp.Symbol]) -> None:
        def is_input(part: sp.Basic) -> bool:
            return part.is_Symbol or (is_rational(part) and symbols_in(part).isdisjoint(inexact))

        inputs = Inputs()
        self._code = Compiler(inputs, is_input, {}, bind).compiled(expr)
        self._inputs, self._is_relation = list(map(rational_function, inputs)), not isinstance(expr, sp.Expr)
        self.symbols, self.columns = sorted(symbols_in(expr), key=str), columns_of(expr)
        self._is_minimax = isinstance(expr, Minimiser) and isinstance(expr.objective, Supremum)
        self.is_implicit, self._has_arrays = expr.has(*IMPLICIT), expr.has(*IMPLICIT, SampleSummary)

    def at(self, values: Values) -> tuple[Callable[[Certified], Ball], int]:
        """The computation at these values, and the length in bits of the longest."""
        numbers = self.numbers(values)
        rationals = [_defined(function, numbers) for function in self._inputs]

        def compute(arithmetic: Certified) -> Ball:
            if self._has_arrays and arithmetic.arrays is None:
                arithmetic.arrays = BallArrays(FUNCTIONS, max(balls.ctx.prec - 24, 16), deadline())
            value = self._code(Frame(arithmetic, [arb(x) if type(x) is fmpq else x for x in rationals]))
            if not self._is_relation:
                return value
            return arb(0, 1) if value == UNDECIDED else arb(1 if value == TRUE else -1)

        return compute, max((x.height_bits() for x in numbers.values() if type(x) is fmpq), default=0)

    def numbers(self, values: Values) -> dict[sp.Symbol, Any]:
        if missing := [symbol.name for symbol in self.symbols if symbol not in values]:
            raise DeriveError(f"No value was given for {', '.join(missing)}.")
        numbers: dict[sp.Symbol, Any] = {}
        for symbol in self.symbols:
            value = values[symbol]
            if symbol not in self.columns:
                numbers[symbol] = value if isinstance(value, arb) else quotient(value)
            elif (
                column := numbers.setdefault(symbol, ColumnValue.of(symbol.name, value))
            ) is not None and column.shape != (1,):
                raise DeriveError(f"The value of {symbol.name} must be one list of numbers, not a table.")
        return numbers

    def sharpened(self, values: Values, bits: int, enough: float = math.inf) -> Ball:
        compute, longest = self.at(values)
        if not self.is_implicit:
            return closed_value(compute, bits, longest)
        # A regret is a small difference, on which doubles would be wasted.
        return implicit_value(compute, bits, KINDS[-1:] if self._is_minimax and bits > 30 else KINDS, enough)


def _defined(function: Callable[[Any], fmpq], numbers: Mapping[sp.Symbol, Any]) -> Any:
    try:
        return function(numbers)
    except ZeroDivisionError:
        return balls.reciprocal(balls.ZERO)


@lru_cache(maxsize=4096)
def compiled(expr: sp.Basic, inexact: frozenset[sp.Symbol] = frozenset()) -> Evaluator:
    return Evaluator(expr, inexact)
