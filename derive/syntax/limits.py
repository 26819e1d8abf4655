"""The limits on input. SymPy works out what it can as an expression is built, so each is checked beforehand."""

import math
from collections.abc import Iterable

import sympy as sp

from derive.errors import DeriveError

LENGTH = 10_000  # characters
NESTING = 40  # brackets, powers and functions inside one another
DIGITS = 4000  # of a number, typed or worked out
EXPONENT = 10**7
SPECIAL_ARGUMENT = 1000  # of a function that SymPy writes out at whole numbers, such as gamma
ORDER = 100  # of polygamma and the incomplete gamma functions, which SymPy writes out term by term
ARGUMENTS = 20  # of one function; SymPy compares those of max and min in pairs


class Unreadable(DeriveError):
    """A fault in the text. The reader adds the text, and points at `place` if that is known."""

    def __init__(self, message: str, place: int | None = None) -> None:
        super().__init__(message)
        self.place = place


def _digits(expr: sp.Expr) -> float:
    """The decimal digits of the exact numbers that multiply an expression."""
    if expr.is_Rational:
        return math.log10(max(abs(expr.p), expr.q))
    if expr.is_Pow and expr.exp.is_Rational:
        return _digits(expr.base) * float(abs(expr.exp))
    return sum(map(_digits, expr.args)) if expr.is_Mul else 0


def check_digits(digits: float) -> None:
    if digits > DIGITS:
        raise Unreadable(f"This makes a number of more than {DIGITS} digits, which is the limit")


def check_product(factors: Iterable[sp.Expr]) -> None:
    check_digits(sum(map(_digits, factors)))


def check_sum(terms: Iterable[sp.Expr]) -> None:
    denominators = {part.as_coeff_Mul(rational=True)[0].q for term in terms for part in sp.Add.make_args(term)}
    check_digits(sum(map(math.log10, denominators)))


def check_size(expr: sp.Expr, limit: int, what: str) -> float:
    """The size of the constant term, if that is within the limit."""
    constant = expr if expr.is_number else expr.as_coeff_Add()[0]
    size = abs(constant if constant.is_Number else constant.evalf(5))
    if not size.is_Number or size is sp.oo:
        return 0
    if size > limit:
        raise Unreadable(f"{what} may be at most {limit} in size")
    return float(size)


def check_power(base: sp.Expr, exponent: sp.Expr) -> None:
    size = check_size(exponent, EXPONENT, "An exponent")
    check_digits(size * _digits(base))
    if exponent.is_Rational and not exponent.is_Integer and _digits(base):
        # SymPy factorises the base, and raises its primes to powers up to the exponent's denominator.
        check_digits(_digits(base) * min(exponent.q, abs(exponent.p) + 10))
    root, inner = base.as_base_exp()
    if inner != 1:
        check_power(root, inner * exponent)
    elif base is sp.E:
        for term in sp.Add.make_args(exponent):  # exp(k*log(x)) becomes x^k
            for logarithm in term.atoms(sp.log):
                check_digits(_digits(logarithm.args[0]) * float(min(abs(term.as_coeff_Mul()[0]), EXPONENT)))


def check_real(expr: sp.Basic) -> None:
    if expr.has(sp.zoo, sp.nan):
        raise Unreadable("This has no value: it divides by zero, or takes a function at its pole")
    if expr.has(sp.I) or (isinstance(expr, sp.Expr) and expr.is_number and _is_complex(expr)):
        raise Unreadable("This is not a real number")


def check_comparable(sides: Iterable[sp.Expr]) -> None:
    if any(side.is_extended_real is False for side in sides):
        raise Unreadable("Only real numbers can be compared")


def _is_complex(number: sp.Expr) -> bool:
    return number.is_extended_real is not True and number.evalf(5).has(sp.I)
