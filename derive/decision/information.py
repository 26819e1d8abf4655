"""What information is worth: the loss that data, or knowing the parameters, can be expected to remove."""

from dataclasses import replace

import sympy as sp

from derive.calculus.abbreviations import Names
from derive.calculus.conditions import essential
from derive.calculus.derivatives import derivative
from derive.calculus.facts import POSITIVE, Facts, relation_of
from derive.calculus.pieces import has_kink
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Step, phrase, support_conditions
from derive.core.symbols import symbol, unused_name
from derive.decision.averages import averaged_jointly, combined, plainest
from derive.decision.bayes import Decision
from derive.decision.choices import Choices, least
from derive.decision.data_averages import DataAverages
from derive.errors import DeriveError, DomainError
from derive.formula import Formula
from derive.model.cases import cases_of
from derive.model.components import PointMass
from derive.model.measure import measure_of
from derive.model.statement import Statement

_PERFECT = phrase("Knowing the parameters would be expected to save")
_SAMPLE = phrase("The sample is expected to save")


def information_gain(prior_risk: Formula, bayes_risk: Formula) -> Formula:
    """Wang's ratio: the share of the risk that the data are expected to remove."""
    positive = Condition(relation_of(prior_risk.expr, POSITIVE), phrase("the gain is a share of the prior risk"))
    before = prior_risk.inlined(bayes_risk.definitions)
    definitions = {**bayes_risk.definitions, **before.definitions}
    known = essential([*bayes_risk.known, *prior_risk.known])
    facts = Facts(c.relation for c in known)
    if facts.decide(positive.relation) is False:
        raise DomainError(
            "The information gain needs a positive prior risk. Add a constant to the loss, so that it is not negative."
        )
    if bayes_risk.closed_form and prior_risk.closed_form:
        value = plainest(1 - tidy(bayes_risk.expr / prior_risk.expr, facts), facts)
    else:
        value = 1 - bayes_risk.short / before.short
    name = symbol("information_gain")
    steps = (
        *bayes_risk.steps,
        Step(phrase("Before any data, the least expected loss is"), symbol("prior_risk"), prior_risk.expr),
        Step(phrase("The gain is {}", 1 - symbol("bayes_risk") / symbol("prior_risk")), name, value),
    )
    return Formula.derived(name.name, value, definitions, known, steps, bayes_risk.accepted)


def saving(name: str, before: Formula, after: Formula) -> Formula:
    spelt_out = [replace(part, short=part.expr, definitions={}) for part in (before, after)]
    parts = spelt_out if before.closed_form and after.closed_form else [before, after]
    return combined(name, parts, lambda first, second: first - second, _PERFECT if name == "evpi" else _SAMPLE)


def sample_value_of_choices(before: Choices, after: Choices, data: DataAverages) -> Formula:
    """The first choice's expected loss is the same on average after the data as before, so only excesses count."""
    return saving("evsi", before.least_excess, data.over_marginal(after.least_excess, "mean_least_excess"))


def perfect_value_of_choices(before: Choices, data: DataAverages) -> Formula:
    start = Formula("excess", sp.S.Zero, known=data.model.conditions, accepted=before.least_excess.accepted)
    excesses = [
        data.given_parameters(replace(start, name=f"excess_{i}", short=excess), f"excess_{i}")
        for i, excess in enumerate(before.excesses, 2)
    ]
    best = combined("informed_excess", excesses, lambda *parts: least(sp.S.Zero, *parts), phrase("Knowing them, it is"))
    return saving("evpi", before.least_excess, averaged_jointly(best, data.model.prior, "informed_excess"))


def informed_risk(statement: Statement, data: DataAverages, accepted: frozenset[str]) -> Formula:
    """The prior mean of the least expected loss of one who knows the parameters."""
    s, model = statement, data.model
    conditions = (*model.conditions, *model.space)
    further = [law for law in model.observations if s.incurred_loss.has(law.variable)]
    if len(further) > 1:
        raise DeriveError("The value of perfect information is derived for a loss in one further observation at most.")
    known = symbol(unused_name("known", model.taken))
    if further:
        measure, estimand = data.further(further[0]), s.estimand
    else:
        inside = support_conditions("prior", model.prior.inside.relations)
        point = PointMass(known, sp.S.One, s.estimand, s.estimand)
        measure, estimand = measure_of(point, (*conditions, *inside), Names(model.taken)), known
    decision = Decision(measure, "prior", s.loss, s.estimand_symbol, estimand, s.action)
    if not further and _vanishes_at_the_estimand(decision):
        return Formula("informed_risk", sp.S.Zero, known=model.conditions, accepted=accepted)
    best = decision.least_loss("informed_loss")
    formula = Formula.derived("informed_loss", best.value, measure.definitions, best.conditions, (), accepted)
    return averaged_jointly(formula, model.prior, "informed_risk")


def _vanishes_at_the_estimand(decision: Decision) -> bool:
    """Whether the loss is 0 where the action is the estimand, and nowhere less."""
    loss, theta, a = decision.stated_loss, decision.estimand_symbol, decision.action
    inside = decision.with_estimand(decision.facts)
    if decision.actions.has_closed_bound or tidy(loss.xreplace({a: theta}), inside) != 0:
        return False
    if not all(inside.implies(c.relation.xreplace({a: theta})) for c in decision.conditions if c.relation.has(a)):
        return False
    if not has_kink(loss, a) and decision.is_convex:
        return tidy(derivative(loss, a).xreplace({a: theta}), inside) == 0
    cases = cases_of(loss, [theta], inside) or [(loss, ())]
    return all(inside.given(*relations).nonnegative(value) for value, relations in cases)
