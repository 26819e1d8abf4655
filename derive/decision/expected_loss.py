"""The expected loss of an action: expanded into expectations where it can be, and when it is finite."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import essential
from derive.calculus.factoring import factored
from derive.calculus.facts import NONZERO, ZERO, Facts, between, relation_of
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in, separate
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Step, phrase
from derive.core.finite import Finite
from derive.core.nodes import IMPLICIT
from derive.core.symbols import Expect, bound, size, symbol
from derive.decision.actions import Actions, possible_actions
from derive.decision.loss_shape import unbounded_tails
from derive.errors import DomainError
from derive.model.components import closed_range
from derive.model.measure import Measure
from derive.model.probability_law import ProbabilityLaw
from derive.syntax import to_text

BY_NUMBERS = phrase("this is checked numerically")
FINITE_LOSS = phrase("the expected loss must be finite")
SHORT, LONG = 12, 120  # by symbols.size: between these, other forms of a result are worth trying


@dataclass(frozen=True)
class Derived:
    value: sp.Expr
    conditions: tuple[Condition, ...]
    steps: tuple[Step, ...]
    rule: sp.Expr | None = None


@dataclass(frozen=True)
class Expansion:
    """The expected loss in opaque expectations, what each comes to, and when they are finite."""

    conditions: tuple[Condition, ...]
    rule: sp.Expr | None = None
    moments: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    judged: bool = True  # the conditions say where it is finite

    @property
    def by_algebra(self) -> bool:
        return self.judged and not any(isinstance(condition.relation, Finite) for condition in self.conditions)


@dataclass(frozen=True)
class ExpectedLoss:
    measure: ProbabilityLaw
    under: str  # posterior or prior
    stated_loss: sp.Expr  # in `estimand_symbol`, and in any of the measure's variables
    estimand_symbol: sp.Symbol
    estimand: sp.Expr
    action: sp.Symbol

    @cached_property
    def loss(self) -> sp.Expr:
        return self.stated_loss.xreplace({self.estimand_symbol: self.estimand})

    @cached_property
    def actions(self) -> Actions:
        return possible_actions(
            self.stated_loss, self.estimand_symbol, self.estimand, self.action, self.measure, self.under
        )

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        return (*self.measure.conditions, *self.actions.conditions, *self.expansion.conditions)

    @cached_property
    def _defined(self) -> Facts:
        return self.measure.facts.given(*(c.relation for c in self.actions.conditions))

    @cached_property
    def facts(self) -> Facts:
        """All that holds where the expected loss is finite."""
        return self._defined.given(*(c.relation for c in self.expansion.conditions))

    @cached_property
    def general_facts(self) -> Facts:
        """With the bounds that an expectation inherits from what it averages."""
        measure, bounds = self.measure, []
        bounded = measure.continuous and not self._estimand_bounds[1].is_infinite
        for moment in self.expansion.moments:
            signs = measure.inside(self.facts).signs(moment.body)
            if not signs >= NONZERO:  # values of both signs may average to 0
                bounds.append(relation_of(moment, signs - ZERO or ZERO))
            if bounded:
                low, high = measure.range_of(moment.body, self.facts)
                bounds += between(low, moment, high)
        return self.facts.given(*bounds)

    @cached_property
    def _estimand_bounds(self) -> tuple[sp.Expr, sp.Expr]:
        return self.measure.range_of(self.estimand, self._defined)

    def with_estimand(self, facts: Facts) -> Facts:
        """The facts, with where the variables and the estimand's symbol lie."""
        low, high = self._estimand_bounds
        bounds = (between if self.measure.continuous else closed_range)(low, self.estimand_symbol, high)
        return (self.measure.inside(facts) if self.stated_loss.has(*self.measure.variables) else facts).given(*bounds)

    def _opaque(self, expr: sp.Expr) -> sp.Expr:
        """E[expr] by linearity, keeping the brackets that the loss was written with."""
        unknowns = [unknown for unknown in (self.estimand_symbol, *self.measure.variables) if expr.has(unknown)]
        if not unknowns:
            return expr
        if expr.is_Add:
            return sp.Add(*map(self._opaque, expr.args))
        constant, varying = expr.as_independent(*unknowns, as_Add=False)
        if varying.is_Add:
            return constant * self._opaque(varying)
        terms, inside = [(sp.S.One, expr)], self.with_estimand(self._defined)
        for unknown in unknowns:
            terms = [(body * f, c) for body, rest in terms for f, c in separate(rest, unknown, inside).items()]
        bodies = ((body.xreplace({self.estimand_symbol: self.estimand}), c) for body, c in terms)
        return sp.Add(
            *(c * (Expect(body, self.under) if body.has(*self.measure.variables) else body) for body, c in bodies)
        )

    @cached_property
    def expansion(self) -> Expansion:
        measure, facts = self.measure, self._defined
        unknowns = (self.estimand_symbol, *measure.variables)
        moving_kink = has_kink(self.stated_loss, self.action) and any(has_kink(self.stated_loss, u) for u in unknowns)
        rule = None if moving_kink else self._opaque(self.stated_loss)
        moments = sorted(rule.atoms(Expect), key=sp.default_sort_key) if rule is not None else []
        finite = [measure.finite(moment.body, facts) for moment in moments]
        if rule is None or any(relation is not sp.true for relation in finite):
            # Terms may diverge although their sum does not, so the whole has the last word.
            by_terms = rule is not None and self._terms_cannot_cancel(moments)
            whole = None if by_terms and not isinstance(measure, Measure) else self._finite_as_a_whole()
            if whole is sp.false or (whole is None and by_terms and sp.false in finite):
                raise self._infinite()
            if whole is None and not by_terms:
                return self._by_tails()
            if whole is not None and not (
                rule is not None and all(r is not None and facts.given(whole).implies(r) for r in finite)
            ):
                return Expansion(essential([Condition(whole, FINITE_LOSS)], facts))
        needed = (measure.necessary(m.body, facts) if r is None else r for r, m in zip(finite, moments, strict=True))
        known = [Condition(r, phrase("{} must be finite", m)) for r, m in zip(needed, moments, strict=True)]
        conditions = essential(known, facts)
        facts = facts.given(*(c.relation for c in conditions))
        found, by_numbers = {}, []
        for moment, relation in zip(moments, finite, strict=True):
            found[moment] = (measure.stated if relation is None else measure.mean)(moment.body, facts)
            if relation is None:
                by_numbers.append(Condition(Finite(moment, found[moment]), BY_NUMBERS))
        return Expansion((*conditions, *by_numbers), rule, found)

    def _terms_cannot_cancel(self, moments: Iterable[Expect]) -> bool:
        """Whether the loss diverges wherever one of its terms does.

        Distinct products of powers, exponentials and logarithms grow at distinct rates. But the poles of products
        can cancel, as those of exp(theta)/theta and 1/theta do.
        """
        theta = self.estimand_symbol
        if any(moment.has(self.action) for moment in moments):
            return False
        terms = separate(self.stated_loss, theta, self.with_estimand(self._defined))
        if all(
            not term.is_Mul and not any(total.has(theta) for total in term.atoms(sp.Add) - {term.as_base_exp()[1]})
            for term in terms
        ):
            return True
        return not any(power.base.has(theta) and not power.exp.is_positive for t in terms for power in t.atoms(sp.Pow))

    def _finite_as_a_whole(self) -> sp.Basic | None:
        """Under a chain, a kinked loss is judged by its tails, since those are smooth."""
        if isinstance(self.measure, Measure) or self._tail_terms is None:
            return self.measure.finite(self.loss, self._defined)
        bodies, exact = self._tail_terms
        finite = [self.measure.finite(body, self._defined) for body in bodies]
        if any(relation is None for relation in finite):
            return sp.false if exact and sp.false in finite else None
        return sp.And(*finite) if exact or sp.And(*finite) is sp.true else None

    @cached_property
    def _tail_terms(self) -> tuple[list[sp.Expr], bool] | None:
        """The terms by which a kinked loss grows, and whether it is finite only if they are.

        That is so if both tails have the same terms. Unlike tails may meet unlike weights.
        """
        theta, facts = self.estimand_symbol, self._defined
        if self.stated_loss.has(*self.measure.variables) or not has_kink(self.stated_loss, theta):
            return None
        if (tails := unbounded_tails(self.stated_loss, theta, *self._estimand_bounds, facts)) is None:
            return None
        terms = [{f for f in separate(tail, theta, self.with_estimand(facts)) if f != 1} for tail in tails]
        bodies = sorted(set().union(*terms), key=sp.default_sort_key)
        exact = all(own == terms[0] for own in terms) and not any(body.has(self.action) for body in bodies)
        return [body.xreplace({theta: self.estimand}) for body in bodies], exact

    def _by_tails(self) -> Expansion:
        """Where algebra cannot judge a kinked loss, numbers judge the means of its tails."""
        facts = self._defined
        if self._tail_terms is None or not self._tail_terms[1]:
            needed = Condition(self.measure.necessary(self.loss, facts), FINITE_LOSS)
            return Expansion(essential([needed], facts), judged=False)
        means = [Expect(body, self.under) for body in self._tail_terms[0]]
        known = (Condition(self.measure.necessary(m.body, facts), phrase("{} must be finite", m)) for m in means)
        by_numbers = (Condition(Finite(m, self.measure.stated(m.body, facts)), BY_NUMBERS) for m in means)
        return Expansion((*essential(known, facts), *by_numbers))

    def _infinite(self) -> DomainError:
        return DomainError(
            f"The expected loss is infinite for every action: the {self.under} has too much weight "
            f"where {to_text(self.loss)} is large."
        )

    @property
    def separable_rule(self) -> sp.Expr | None:
        """The rule, if none of its expectations holds the action."""
        return None if any(moment.has(self.action) for moment in self.expansion.moments) else self.expansion.rule

    @property
    def first_step(self) -> Step:
        average = Expect(self.loss, self.under) if self.expansion.rule is None else self.expansion.rule
        return Step(phrase(f"Averaging the loss over the {self.under} gives"), symbol("expected_loss"), average)

    def moment_steps(self, rule: sp.Expr) -> list[Step]:
        used = [(moment, value) for moment, value in self.expansion.moments.items() if rule.has(moment)]
        stated, closed = phrase("No closed form was found for"), phrase(f"Under this {self.under}")
        return [Step(stated if value.has(sp.Integral) else closed, moment, value) for moment, value in used]

    def filled(self, rule: sp.Expr, facts: Facts) -> sp.Expr:
        """The rule with its expectations worked out, in the shortest of a few forms."""
        known = self.expansion.moments
        if rule.has(sp.Abs):  # under it SymPy turns differences round, inside an expectation too
            moments = {sp.signsimp(moment, evaluate=False): value for moment, value in known.items()} | known
        else:
            moments = {moment: value for moment, value in known.items() if rule.has(moment)}
        # A ratio of integrals is kept whole, as papers print it.
        whole = {moment: value for moment, value in moments.items() if value.has(*IMPLICIT)}
        if whole:
            closed = {moment: value for moment, value in moments.items() if moment not in whole}
            return (tidy(rule.xreplace(closed), facts) if closed else rule).xreplace(whole)
        forms = [tidy(rule.xreplace(moments), facts)]
        if size(forms[0]) <= SHORT or len(moments) < 2 or sum(map(size, moments.values())) > LONG:
            return forms[0]
        for mean in moments:
            square, spread = Expect(mean.body**2, self.under), bound("variance")
            if square in moments and (line := linear_in(rule.xreplace({square: spread + mean**2}), spread)):
                rest, weight = (tidy(factored(part).xreplace(moments), facts) for part in line)
                forms.append(rest + weight * tidy(moments[square] - moments[mean] ** 2, facts))
        # Expectations often differ by rational factors only, and the part that they share cancels.
        shared, holder = min(moments.values(), key=size), bound("shared")
        if not shared.is_rational_function() or shared.has(sp.Function):
            ratios = {moment: tidy(value / shared, facts) for moment, value in moments.items()}
            if facts.positive(shared) and not any(ratio.has(sp.Function, *IMPLICIT) for ratio in ratios.values()):
                reduced = tidy(rule.xreplace({m: holder * r for m, r in ratios.items()}), facts.given(holder > 0))
                forms.append(tidy(reduced.xreplace({holder: shared}), facts))
        return min(forms, key=size)

    @cached_property
    def result(self) -> Derived:
        rule, steps, value = self.expansion.rule, [self.first_step], None
        if rule is not None and (
            self.separable_rule is not None
            and not isinstance(self.measure, Measure)
            or not any(v.has(*IMPLICIT) for v in self.expansion.moments.values())
        ):
            steps += self.moment_steps(rule)
            value = self._completed_square() or self.filled(rule, self.facts)
        elif rule is None and self.expansion.judged:
            value = self.measure.closed(self.loss, self.facts)
        words = "No closed form was found, so the integral is evaluated numerically" if value is None else "Hence"
        value = self.measure.stated(self.loss, self.facts) if value is None else value
        return Derived(value, self.conditions, (*steps, Step(phrase(words), symbol("expected_loss"), value)), rule)

    @cached_property
    def square(self) -> tuple[sp.Expr, sp.Expr, sp.Expr, sp.Expr] | None:
        """(curvature, f(a), best, least), if the rule is curvature * (f(a) - best)^2 + least, curving upwards."""
        inside, rule = self.general_facts, self.separable_rule
        terms = separate(rule, self.action, inside) if rule is not None else {}
        factor = next((f for f in terms if f != 1 and f**2 in terms), None)
        if factor is None or set(terms) - {1, factor, factor**2} or not inside.positive(curvature := terms[factor**2]):
            return None
        best = tidy(-terms[factor] / (2 * curvature), inside)
        return curvature, factor, best, tidy(terms.get(sp.S.One, 0) - curvature * best**2, inside)

    def _completed_square(self) -> sp.Expr | None:
        """That form shows its minimum, and does not cancel."""
        if self.square is None:
            return None
        curvature, factor, best, least = (self.filled(part, self.facts) for part in self.square)
        return curvature * (factor - best) ** 2 + least
