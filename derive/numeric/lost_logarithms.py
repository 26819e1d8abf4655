"""An upper bound on a likelihood in which some row's probability has cancelled to nothing.

A row that lies between x and y adds log(S(x) - S(y)) to an exponent. Far from the posterior's mass the difference is
lost in rounding, and its logarithm is unknown. But it is still at most its error, which shows that the place is
negligible.
"""

import numpy as np
import sympy as sp

from derive.core.nodes import SampleSum
from derive.numeric.arithmetic.base import Enclosures
from derive.numeric.closures import Code, Frame


class AtMostLog(sp.Function):
    """AtMostLog(x, weight): weight*log(x) or, where x cannot be told from 0, an upper bound on that."""


def exponent_bound(exponent: sp.Expr) -> sp.Expr | None:
    """At least the exponent, for a sum of sums over rows. None if no logarithm in those can be lost."""

    def of_sum(term: sp.Expr) -> sp.Expr:
        number, total = term.as_coeff_Mul()
        if isinstance(total, SampleSum):
            bound = _row_bound(total.term, number, total.columns)
            return SampleSum(bound, total.columns) if bound.has(AtMostLog) else term
        return term

    bound = sp.Add(*map(of_sum, sp.Add.make_args(exponent)))
    return bound if bound.has(AtMostLog) else None


def _row_bound(term: sp.Expr, weight: sp.Expr, columns: tuple[sp.Symbol, ...]) -> sp.Expr:
    """Of weight*term."""
    if term.is_Add:
        return sp.Add(*(_row_bound(part, weight, columns) for part in term.args))
    if isinstance(term, sp.log) and term.has(*columns):
        parts = sp.Add.make_args(term.args[0])
        if len(parts) > 1 and any(part.could_extract_minus_sign() for part in parts):
            return AtMostLog(term.args[0], weight)
    if term.is_Mul and len(logs := [factor for factor in term.args if factor.has(sp.log)]) == 1:
        return _row_bound(logs[0], weight * sp.Mul(*(f for f in term.args if f != logs[0])), columns)
    return weight * term


def at_most_log(argument: Code, logarithm: Code, weight: Code) -> Code:
    def bound(frame: Frame) -> Enclosures:
        x, multiple = argument(frame), weight(frame)
        if not isinstance(x, Enclosures):  # a single ball, since only a summary of the rows is in it
            return multiple * logarithm(frame)
        size = x.log_size()
        lost = (x.sign() == 0) & (multiple.sign() >= 0) & (size < np.inf)
        return multiple * logarithm(frame).unless(lost, np.maximum(size + 1, -1e100))

    return bound


def or_bounded(exponential: Code, bound: Code) -> Code:
    """`bound` is at least the exponent. It serves where the exponential is unknown."""

    def bounded(frame: Frame) -> Enclosures:
        value = exponential(frame)
        if not isinstance(value, Enclosures) or not (unknown := value.is_unknown()).any():
            return value
        size = frame.arithmetic.functions[sp.exp](bound(frame)).log_size()
        return value.unless(unknown & (size < np.inf), value.like(0.0).widened(np.fmin(size, np.inf)))

    return bounded
