"""Whether an expression is bounded. Its mean is then finite under any law, with no need to look at the tails."""

from collections.abc import Mapping

import sympy as sp

from derive.calculus.facts import Facts
from derive.core.nodes import IMPLICIT

_BOUNDED = (sp.sin, sp.cos, sp.erf, sp.erfc, sp.tanh, sp.atan, sp.sign)
_CONTINUOUS = (sp.exp, sp.sinh, sp.cosh, sp.Abs, sp.Max, sp.Min, sp.Add, sp.Mul)


def is_bounded(expr: sp.Expr, ends: Mapping[sp.Symbol, tuple[sp.Expr, sp.Expr]], inside: Facts) -> bool:
    """As the variables range between their ends, for any fixed values of the other symbols. False if unknown."""
    if not expr.has(*ends) or isinstance(expr, _BOUNDED):
        return True
    if expr.is_Symbol:
        return all(not end.is_infinite and is_bounded(end, ends, inside) for end in ends[expr])
    if isinstance(expr, sp.Piecewise):
        return all(is_bounded(value, ends, inside) for value, _ in expr.args)
    if isinstance(expr, _CONTINUOUS) and all(is_bounded(part, ends, inside) for part in expr.args):
        return True
    if expr.is_Mul and (tail := next((f for f in expr.args if isinstance(f, sp.lowergamma | sp.uppergamma)), None)):
        rest = expr / tail * sp.gamma(tail.args[0])  # an incomplete gamma function is below the complete one
        return inside.positive(tail.args[0]) and is_bounded(rest, ends, inside)
    if expr.is_Pow and inside.nonnegative(expr.exp) and not expr.exp.has(*ends):
        return is_bounded(expr.base, ends, inside)
    if isinstance(expr, sp.exp):
        terms = sp.Add.make_args(expr.exp)
        return all(inside.nonnegative(-term) or is_bounded(term, ends, inside) for term in terms)
    varying = expr.as_independent(*ends, as_Add=False)[1]
    return not varying.has(*IMPLICIT) and inside.nonnegative(varying) and inside.nonnegative(1 - varying)
