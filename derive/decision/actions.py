"""The possible actions: the numbers at which the loss is defined, within any bounds that the user sets."""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.conditions import essential, simplified
from derive.calculus.derivatives import derivative
from derive.calculus.domain import defined_where, solution_interval
from derive.calculus.facts import POSITIVE, Facts, relation_of, without
from derive.calculus.pieces import has_kink
from derive.calculus.products import split_product
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Phrase, phrase
from derive.decision.quantiles import is_spread
from derive.model.kernel_signs import outside
from derive.model.probability_law import ProbabilityLaw


@dataclass(frozen=True)
class Actions:
    """An open interval, and perhaps closed bounds inside it, on which a minimum may lie."""

    low: sp.Expr
    high: sp.Expr
    conditions: tuple[Condition, ...]  # all that the loss's being defined asks, of the action and of other symbols
    floor: sp.Expr = -sp.oo
    ceiling: sp.Expr = sp.oo
    scattered: bool = False  # the user allows single points or several intervals

    @property
    def has_closed_bound(self) -> bool:
        return not (self.floor.is_infinite and self.ceiling.is_infinite)


def possible_actions(
    loss: sp.Expr, theta: sp.Symbol, estimand: sp.Expr, a: sp.Symbol, law: ProbabilityLaw, subject: str
) -> Actions:
    """In the loss, `theta` stands for the estimand."""
    low, high = -sp.oo, sp.oo
    # An assumption on the action narrows the interval, so it is not taken as known while we find that.
    facts = apart = without(law.facts, a)
    assumed = [c for c in law.conditions if c.relation.has(a)]
    closed = [
        c
        for c in assumed
        if isinstance(c.relation, sp.Le | sp.Ge) and solution_interval(c.relation, a, low, high, facts)
    ]
    floor, ceiling = (solution_interval(sp.And(*(c.relation for c in closed)), a, low, high, facts) or (low, high))[:2]
    scattered = any(c not in closed and c.relation.has(sp.Eq, sp.Le, sp.Ge) for c in assumed)
    needs = [(relation, phrase("the estimand contains {}", part)) for relation, part in defined_where(estimand)]
    if floor.is_infinite and _is_positive(estimand, law, facts) and _aims_above_zero(loss, theta, a, law, facts):
        needs.append((relation_of(a, POSITIVE), phrase("an action is positive, as the estimand is")))
    needs += [(c.relation, c.reason) for c in assumed if c not in closed]
    for relation, part in defined_where(loss):
        relation, reason = relation.xreplace({theta: estimand}), phrase("the loss contains {}", part)
        if isinstance(relation, sp.Ne) and not relation.has(*law.variables):
            needs += _clear_of_poles(relation.lhs, reason, estimand, a, law.inside(facts))
        elif not isinstance(relation, sp.Ne):  # a pole in the unknowns is judged with the integral
            needs.append((relation, reason))
    conditions = []
    for relation, reason in needs:
        relation = simplified(relation, law.inside(facts).within(a, low, high))
        relation = _almost_surely(relation, reason, law, facts, subject)
        conditions.append(Condition(relation, reason, given=relation.free_symbols == {a}))
        if not relation.has(a):
            facts = facts.given(relation)
        elif not isinstance(relation, sp.Ne) and (found := solution_interval(relation, a, low, high, facts)):
            low, high = found[:2]
    return Actions(low, high, essential([*conditions, *closed], apart), floor, ceiling, scattered)


def estimand_conditions(estimand: sp.Expr, law: ProbabilityLaw, subject: str) -> tuple[Condition, ...]:
    """Those under which the estimand has a value with probability 1."""
    conditions = []
    for relation, part in defined_where(estimand):
        reason, relation = phrase("the estimand contains {}", part), simplified(relation, law.inside(law.facts))
        conditions.append(Condition(_almost_surely(relation, reason, law, law.facts, subject), reason))
    return essential(conditions, law.facts)


def _almost_surely(relation: sp.Basic, reason: Phrase, law: ProbabilityLaw, facts: Facts, subject: str) -> sp.Basic:
    """The relation, free of the unknowns, that makes this one hold; where that is unknown, numbers will tell."""
    if not relation.has(*law.variables):
        return relation
    everywhere = law.throughout(relation, facts)
    if everywhere is not None and facts.decide(everywhere) is False:
        raise outside(relation, reason, law.variables, subject)
    return sp.true if everywhere is None else everywhere


def _is_positive(estimand: sp.Expr, law: ProbabilityLaw, facts: Facts) -> bool:
    """With probability 1. A count, a point mass or a deductible may give weight to 0, which is then an action."""
    inside = law.inside(facts)
    return inside.nonnegative(estimand) if is_spread(law, estimand) else inside.positive(estimand)


def _aims_above_zero(loss: sp.Expr, theta: sp.Symbol, a: sp.Symbol, law: ProbabilityLaw, facts: Facts) -> bool:
    """Whether the loss is even in the action, or is level at the estimand (0 there, if it has kinks)."""
    inside = law.inside(facts).given(theta > 0)
    if loss.xreplace({a: -a}) == loss:
        return True
    at_estimand = (loss if has_kink(loss, a) else derivative(loss, a)).xreplace({a: theta})
    return tidy(at_estimand, inside) == 0


def _clear_of_poles(
    divisor: sp.Expr, reason: Phrase, estimand: sp.Expr, a: sp.Symbol, inside: Facts
) -> list[tuple[sp.Basic, Phrase]]:
    """The action stays on the estimand's side of a pole. For a probability and 1/(1 - a), that is a < 1."""
    needs = []
    for base, _ in split_product(divisor, inside):
        side = inside.sign(base.xreplace({a: estimand})) if base.has(a) else None
        needs.append((relation_of(base, frozenset({side} if side else {1, -1})), reason))
    return needs
