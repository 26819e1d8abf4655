"""Signs that need the mean value theorem, as x - log(1 + x) >= 0 does: what is 0 at a point follows its slope."""

from collections.abc import Sequence

import sympy as sp

from derive.calculus.domain import defined_where
from derive.calculus.factoring import factored
from derive.calculus.facts import ANY, NONNEGATIVE, NONPOSITIVE, NONZERO, POSITIVE, Facts, Signs, relation_of, without
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in
from derive.calculus.tidy import tidy
from derive.core.symbols import size, substitute

LARGEST_STUDIED = 150  # by symbols.size
Anchor = tuple[sp.Symbol, sp.Expr]  # a symbol, and a value of it at which an expression may vanish


def weak_sign(signs: Signs) -> int | None:
    """1 if never negative, -1 if never positive."""
    return 1 if signs <= NONNEGATIVE else -1 if signs <= NONPOSITIVE else None


def signs_by_slope(expr: sp.Expr, facts: Facts, anchors: Sequence[Anchor] = (), depth: int = 2) -> Signs:
    """As Facts.signs, with up to `depth` derivatives taken from one of the anchors."""
    if expr.has(sp.Derivative, sp.Subs):  # as of a quantile in its shape
        return ANY
    signs = facts.signs(expr)
    if weak_sign(signs) or size(expr) > LARGEST_STUDIED:
        return signs
    if isinstance(expr, sp.Piecewise):
        return _by_branch(expr, facts, anchors)
    product = factored(expr)
    if weak_sign(signs := facts.signs(product)) or not depth:
        return signs
    unsure = sp.Mul(*(f for f in sp.Mul.make_args(product) if facts.signs(f) >= NONZERO))
    for variable, point in anchors:
        candidates = dict.fromkeys((unsure, expr)) if unsure.has(variable) else ()
        for part in candidates:
            if weak_sign(found := _from_anchor(part, variable, point, facts, depth)):
                rest = facts.signs(product / unsure) if part == unsure else POSITIVE
                return frozenset(s * t for s in found for t in rest)
    return signs


def _by_branch(expr: sp.Piecewise, facts: Facts, anchors: Sequence[Anchor]) -> Signs:
    signs: Signs = frozenset()
    for value, when in expr.args:
        signs |= signs_by_slope(value, facts.given(when), anchors)
        facts = facts.given(~when)
    return signs


def _from_anchor(expr: sp.Expr, variable: sp.Symbol, point: sp.Expr, facts: Facts, depth: int) -> Signs:
    """Only facts that hold all the way from the anchor may be used: the linear ones that hold at the anchor too."""
    rest = without(facts, variable)
    at_anchor = {variable: point}
    needs = [relation for relation, _ in defined_where(expr) if relation.has(variable)]
    if has_kink(expr, variable) or not all(rest.implies(relation.xreplace(at_anchor)) for relation in needs):
        return ANY
    if tidy(substitute(expr, at_anchor), rest) != 0:
        return ANY
    linear = [r for r in facts.relations if r.is_Relational and r.has(variable) and linear_in(r.lhs - r.rhs, variable)]
    kept = [r for r in linear if not isinstance(r, sp.Ne) and rest.implies(r.xreplace(at_anchor))]
    sides = facts.signs(variable - point)
    signs = set(sides & {0})
    for side in sides - {0}:
        path = rest.given(*kept, relation_of(side * (variable - point), POSITIVE))
        if not all(map(path.implies, needs)):
            return ANY
        signs |= {side * s for s in signs_by_slope(expr.diff(variable), path, [(variable, point)], depth - 1)}
    return frozenset(signs)
