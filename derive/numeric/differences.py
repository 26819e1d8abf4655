"""Differences of two probabilities that are both near 1, such as S(x) - S(y) where a row lies between x and y.

Such a difference is S(x)*(1 - exp(log S(y) - log S(x))), and each logarithm keeps its digits if it is taken from the
other tail.
"""

import numpy as np
import sympy as sp

from derive.numeric.arithmetic.base import Enclosures
from derive.numeric.closures import Code, Frame

CANCELLED = 3  # by which the logarithm of a sum must fall short of its term's, for another form to be tried


class LogShare(sp.Function):
    """LogShare(share, rest): the logarithm of a probability, given also 1 less it."""


def held_beta(p: sp.Expr, q: sp.Expr) -> sp.Expr:
    """The beta function in gamma functions, which SymPy is not to work out."""
    return sp.gamma(p, evaluate=False) * sp.gamma(q, evaluate=False) / sp.gamma(p + q, evaluate=False)


def total_of(tail: sp.Basic) -> sp.Expr:
    """What an incomplete gamma or beta function, or erfc, is a part of."""
    if isinstance(tail, sp.erfc):
        return sp.Integer(2)
    return held_beta(*tail.args[:2]) if isinstance(tail, sp.betainc) else sp.gamma(tail.args[0], evaluate=False)


def _other_tail(tail: sp.Expr) -> sp.Expr | None:
    if isinstance(tail, sp.erfc):
        return sp.erfc(-tail.args[0], evaluate=False)
    if isinstance(tail, sp.lowergamma | sp.uppergamma):
        return (sp.uppergamma if isinstance(tail, sp.lowergamma) else sp.lowergamma)(*tail.args, evaluate=False)
    if isinstance(tail, sp.betainc) and tail.args[2] == 0:
        return sp.betainc(tail.args[1], tail.args[0], 0, 1 - tail.args[3])
    return None


def log_ratio(difference: sp.Expr) -> sp.Expr | None:
    """For a - b, the logarithm of b/a, if that ratio is made of such probabilities."""
    if not difference.is_Add or len(difference.args) != 2:
        return None
    first, second = difference.args
    logarithm, constant = sp.S.Zero, sp.S.One
    for factor in sp.Mul.make_args(-second / first):
        base, power = factor.as_base_exp()
        if base is sp.E:
            logarithm += power
        elif base.is_Add and 1 in base.args:
            logarithm += power * sp.log(base, evaluate=False)
        elif (other := _other_tail(base)) is not None:
            logarithm += power * LogShare(base / total_of(base), other / total_of(base))
            constant *= total_of(base) ** power
        else:
            constant *= factor
    return logarithm if constant == 1 and logarithm != 0 else None


def more_precise(as_written: Code, term: Code, logarithm: Code) -> Code:
    """From its first term and its `log_ratio`, where that loses less. A single ball raises its precision instead."""

    def either(frame: Frame) -> Enclosures:
        value = as_written(frame)
        if not isinstance(value, Enclosures) or not np.any(value.log_bounds()[0] < term(frame).log_size() - CANCELLED):
            return value
        second = -term(frame) * frame.arithmetic.functions["expm1"](logarithm(frame))
        return value.unless((second.log_error() < value.log_error()) & (second.log_size() < np.inf), second)

    return either
