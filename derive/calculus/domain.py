"""Where an expression is defined, and the part of an interval on which a relation holds."""

from collections.abc import Iterator

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.facts import NONNEGATIVE, NONZERO, POSITIVE, Facts, between, relation_of
from derive.calculus.pieces import nonzero_pieces
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, phrase
from derive.core.nodes import Search
from derive.core.symbols import indicator


def defined_where(expr: sp.Basic) -> Iterator[tuple[sp.Basic, sp.Expr]]:
    """Each relation that a real value needs, with the part that needs it. A Piecewise guards its own branches."""
    if isinstance(expr, sp.Piecewise | sp.Integral | sp.Sum | Search):
        return
    for argument in expr.args:
        yield from defined_where(argument)
    if isinstance(expr, sp.log):
        yield relation_of(expr.args[0], POSITIVE), expr
    elif isinstance(expr, sp.atanh | sp.erfinv):
        yield from ((relation, expr) for relation in between(-sp.S.One, expr.args[0], sp.S.One))
    elif expr.is_Pow and not expr.exp.is_Integer:
        yield (
            relation_of(expr.base, NONNEGATIVE if expr.exp.is_positive or isinstance(expr.base, sp.Abs) else POSITIVE),
            expr,
        )
    elif expr.is_Pow and expr.exp < 0:
        yield relation_of(expr.base, NONZERO), expr


def definedness(expr: sp.Basic) -> list[Condition]:
    return [Condition(relation, phrase("{} must be defined", part)) for relation, part in defined_where(expr)]


def solution_interval(
    relation: sp.Basic, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts
) -> tuple[sp.Expr, sp.Expr, sp.Basic] | None:
    """(low, high, the relation under which it is not empty); None unless the relation holds on one interval."""
    if (found := nonzero_pieces(indicator(relation), variable, low, high, facts)) is None:
        return None
    if not found:
        return low, high, sp.false
    return nonempty(found[0].low, found[0].high, facts) if len(found) == 1 and found[0].expr == 1 else None


def nonempty(low: sp.Expr, high: sp.Expr, facts: Facts) -> tuple[sp.Expr, sp.Expr, sp.Basic]:
    """The ends in their simplest form given that low < high, and that relation."""
    room = sp.true if low.is_infinite or high.is_infinite else simplified(relation_of(high - low, POSITIVE), facts)
    return tidy(low, facts.given(room)), tidy(high, facts.given(room)), room
