"""Derives formulas under one joint law, the posterior or the prior, in the coordinates that suit each best."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import sympy as sp

from derive.calculus.abbreviations import Names, resolved
from derive.calculus.domain import definedness
from derive.calculus.factoring import factored
from derive.calculus.pieces import has_kink
from derive.calculus.recognition import change_to
from derive.core.explanation import Step, support_conditions
from derive.core.finite import Finite
from derive.core.law import in_interval
from derive.core.nodes import IMPLICIT
from derive.core.symbols import names_in, size, substitute, symbol, unused_name
from derive.decision.actions import estimand_conditions
from derive.decision.averages import averaged_jointly
from derive.decision.bayes import Decision
from derive.decision.choices import Choices
from derive.decision.expected_loss import Derived
from derive.decision.intervals import EstimandLaw
from derive.distribution import Distribution, JointDistribution
from derive.errors import DeriveError, DomainError
from derive.formula import Formula
from derive.model.coordinates import View, views
from derive.model.joint import JointLaw
from derive.model.measure import Measure, Weighted, in_own_symbols, normalised, sole_density
from derive.model.model import Model
from derive.model.naming import distribution, joint_distribution
from derive.model.statement import Statement
from derive.model.steps import posterior_steps


@dataclass(frozen=True, eq=False)
class Derivation:
    statement: Statement
    model: Model
    under: str  # posterior or prior
    accepted: frozenset[str]  # the problem's symbols

    @property
    def joint(self) -> JointLaw:
        return self.model.posterior if self.under == "posterior" else self.model.prior

    def _steps(self, view: View) -> tuple[Step, ...]:
        return posterior_steps(self.model, view) if self.under == "posterior" else view.steps

    @cached_property
    def distribution(self) -> Distribution | JointDistribution:
        law = self.joint.observing(()).chain()
        if isinstance(law, Measure):
            return distribution(law, self.under, self.accepted, self._steps(View(law)))
        return joint_distribution(law, self.under, self.accepted, self._steps(View(law)), self.distribution_of)

    def law_of(self, expr: sp.Expr) -> EstimandLaw:
        view = next(views(self.joint, expr, cut=True))
        moved = view.moved(expr)
        conditions = estimand_conditions(moved, view.law, self.under)
        return EstimandLaw(view.law, moved, expr, conditions, self._steps(view), self.accepted)

    def distribution_of(self, expr: sp.Expr, name: str | None = None) -> Distribution:
        """The law of any function of the unknowns, by its name where it has one."""
        found, name = self.law_of(expr), name or self.under
        law, y = found.law, expr if expr.is_Symbol else symbol(unused_name("y", self.model.taken))
        accepted, conditions = self.accepted | {y.name}, (*found.law.conditions, *found.conditions)
        if isinstance(law, Measure) and law.variable == found.estimand == y:
            return distribution(law, name, accepted, found.steps)
        if (moved := _pushed_forward(found, y, self.model.taken | {y.name})) is not None:
            return distribution(moved, name, accepted, found.steps)
        low, high = (substitute(end, resolved(law.definitions)) for end in found.range)
        lives = support_conditions(name, in_interval(y, low, high))
        density = substitute(found.density, {found.variable: y})
        pdf = Formula.derived(f"{name}_density", density, law.definitions, (*conditions, *lives), found.steps, accepted)
        return Distribution(y, pdf, low, high)

    @property
    def estimand(self) -> sp.Expr:
        if not self.statement.names_estimand:
            listing = ", ".join(map(str, self.statement.parameters))
            raise DeriveError(f"The model has several parameters ({listing}). Say in `estimand` what is estimated.")
        return self.statement.estimand

    @cached_property
    def estimand_law(self) -> EstimandLaw:
        return self.law_of(self.estimand)

    def mean(self, expr: sp.Expr, name: str) -> Formula:
        accepted = self.accepted | names_in(expr)
        start = Formula(name, expr, known=(*self.model.conditions, *definedness(expr)), accepted=accepted)
        return averaged_jointly(start, self.joint, name)

    @cached_property
    def choices(self) -> Choices:
        return Choices(self.statement.choices, self.joint, self.mean)

    @cached_property
    def _chosen(self) -> tuple[Decision, View]:
        """The first view under which the expected loss is closed; failing that, the one with the fewest variables."""
        s, found = self.statement, []
        if s.choices:
            raise DeriveError("This needs a `loss` with a numerical action, and the problem has `choices`.")
        cut = has_kink(s.loss, s.estimand_symbol)
        for view in views(self.joint, self.estimand, s.loss, cut):
            decision = Decision(
                view.law, self.under, view.moved(s.loss), s.estimand_symbol, view.moved(s.estimand), s.action
            )
            found.append((decision, view))
            try:
                if len(self.joint.observing(s.incurred_loss.free_symbols).unknowns) == 1:
                    return found[-1]
                if decision.expansion.by_algebra and (cut or not decision.result.value.has(*IMPLICIT)):
                    return found[-1]
            except DomainError:
                return found[-1]
        return min(found, key=lambda pair: (not pair[0].expansion.by_algebra, len(pair[1].law.variables)))

    @property
    def decision(self) -> Decision:
        return self._chosen[0]

    def _formula(self, name: str, derive: Callable[[Decision], Derived]) -> Formula:
        decision, view = self._chosen
        try:
            derived = derive(decision)
        except DomainError as refusal:
            raise self._with_advice(refusal) from None
        # An expectation that the formula itself contains is checked when that is evaluated.
        own = derived.value.atoms(*IMPLICIT)
        conditions = tuple(
            c
            for c in derived.conditions
            if not (isinstance(c.relation, Finite) and c.relation.value.atoms(*IMPLICIT) <= own)
        )
        if self.joint.implied:
            conditions = in_own_symbols(conditions, decision.measure.definitions, self.joint.implied)
        rule = None if derived.rule is None else view.restored(derived.rule)
        steps, value = (*self._steps(view), *derived.steps), derived.value
        if not isinstance(decision.measure, Measure):  # the parameters of its links may be related
            full = substitute(value, resolved(decision.measure.definitions))
            if not full.has(sp.Function, *IMPLICIT) and size(factored(full)) < size(full):
                value = factored(full)
        return Formula.derived(name, value, decision.measure.definitions, conditions, steps, self.accepted, rule)

    def _with_advice(self, refusal: DomainError) -> DomainError:
        """Samplers print a number for a mean that is infinite, so say what a user can report in its place."""
        if "infinite" not in str(refusal) or self.under != "posterior":
            return refusal
        return DomainError(f"{refusal} The posterior median and a credible interval do exist.")

    @cached_property
    def expected_loss(self) -> Formula:
        if self.statement.choices:
            return self.choices.expected_loss(self.statement.action)
        return self._formula("expected_loss", lambda decision: decision.result)

    @cached_property
    def estimator(self) -> Formula:
        if self.statement.choices:
            return self.choices.estimator
        return self._formula("estimator", lambda decision: decision.estimator)

    @cached_property
    def risk(self) -> Formula:
        """The least expected loss."""
        name = f"{self.under}_risk"
        if self.statement.choices:
            return self.choices.least_loss(name)
        return self._formula(name, lambda decision: decision.least_loss(name))


def _pushed_forward(found: EstimandLaw, y: sp.Symbol, taken: frozenset[str]) -> Measure | None:
    """The law of a monotone function of one variable, where it is a kernel that has a name."""
    law = found.law
    if not (component := sole_density(law)) or not component.match:
        return None
    x, names = component.variable, Names(taken, law.definitions)
    if (change := change_to(found.estimand, x, *law.hulls[x], found.facts)) is None:
        return None
    kernel = change.applied(component.kernel, x).xreplace({change.t: y})
    part = Weighted(sp.S.One, kernel, change.low, change.high)
    moved = normalised([part], y, (*law.conditions, *found.conditions), names, "posterior")
    return moved if moved.components[0].match else None
