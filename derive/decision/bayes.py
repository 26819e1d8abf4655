"""One decision under one distribution: the expected loss, the action that minimises it, and the loss there."""

from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import essential, simplified
from derive.calculus.domain import defined_where, stretch
from derive.calculus.facts import POSITIVE, Facts, between, factored, relation_of
from derive.calculus.monotone import image
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in, separate
from derive.calculus.tidy import tidy
from derive.decision.crossing import Crossing, crossing, falls_without_bound
from derive.decision.measure import Measure
from derive.decision.model import holding_throughout
from derive.decision.shapes import by_quantile, by_symmetry, slope_in_action
from derive.errors import DomainError
from derive.explanation import Condition, Step, phrase
from derive.formula import IMPLICIT
from derive.numeric.nodes import Minimiser, Minimum
from derive.symbols import Expect, bound, size, substitute, symbol
from derive.syntax import to_text

SHORT = 12  # by symbols.size
ONE_MINIMUM = phrase("the expected loss must have one minimum")
AN_ACTION = phrase("the minimum must lie among the possible actions")


@dataclass(frozen=True)
class Derived:
    value: sp.Expr
    conditions: tuple[Condition, ...]
    steps: tuple[Step, ...]
    rule: sp.Expr | None = None


@dataclass(frozen=True)
class Actions:
    """The numbers at which the loss is defined, and all else that its being defined asks."""

    low: sp.Expr
    high: sp.Expr
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Expansion:
    """The expected loss in opaque expectations, what each comes to, and when they are finite."""

    conditions: tuple[Condition, ...]
    rule: sp.Expr | None = None
    moments: dict[sp.Expr, sp.Expr] = field(default_factory=dict)
    judged: bool = True  # algebra settled where it is finite


@dataclass(frozen=True)
class Decision:
    measure: Measure
    under: str  # posterior or prior
    raw_loss: sp.Expr
    estimand: sp.Expr
    action: sp.Symbol

    @cached_property
    def loss(self) -> sp.Expr:
        return self.raw_loss.xreplace({self.measure.variable: self.estimand})

    @cached_property
    def actions(self) -> Actions:
        measure, theta, a = self.measure, self.measure.variable, self.action
        facts, low, high = measure.facts, -sp.oo, sp.oo
        conditions = []
        needs = [(r, phrase("the estimand holds {}", part)) for r, part in defined_where(self.estimand)]
        if measure.inside(facts).nonnegative(self.estimand):
            needs.append((relation_of(a, POSITIVE), phrase("an action is positive, as the estimand is")))
        in_estimand = {theta: self.estimand}
        needs += [
            (r.xreplace(in_estimand), phrase("the loss holds {}", part)) for r, part in defined_where(self.raw_loss)
        ]
        for relation, reason in needs:
            relation = simplified(relation, measure.inside(facts).within(a, low, high))
            if relation.has(theta):
                if isinstance(relation, sp.Ne):
                    continue  # one point has no weight; whether its pole is integrable is judged with the ends
                relation = holding_throughout(
                    relation, reason, theta, measure.low, measure.high, facts, self.under
                ).relation
            conditions.append(Condition(relation, reason, given=relation.free_symbols == {a}))
            if not relation.has(a):
                facts = facts.given(relation)
            elif not isinstance(relation, sp.Ne) and (found := stretch(relation, a, low, high, facts)):
                low, high = found[:2]
        return Actions(low, high, essential(conditions, measure.facts))

    @cached_property
    def _defined(self) -> Facts:
        return self.measure.facts.given(*(c.relation for c in self.actions.conditions))

    def _opaque(self, expr: sp.Expr) -> sp.Expr:
        """E[expr] by linearity, keeping the brackets that the loss was written with."""
        theta = self.measure.variable
        if not expr.has(theta):
            return expr
        if expr.is_Add:
            return sp.Add(*map(self._opaque, expr.args))
        constant, varying = expr.as_independent(theta, as_Add=False)
        if varying.is_Add:
            return constant * self._opaque(varying)
        terms = separate(expr, theta, self._defined.within(theta, *self._estimand_bounds))
        bodies = ((f.xreplace({theta: self.estimand}), c) for f, c in terms.items())
        return sp.Add(*(c * (Expect(body, self.under) if body.has(theta) else body) for body, c in bodies))

    @cached_property
    def _estimand_bounds(self) -> tuple[sp.Expr, sp.Expr]:
        measure = self.measure
        if values := image(self.estimand, measure.variable, measure.low, measure.high, self._defined):
            return values.low, values.high
        return sp.S.Zero if measure.inside(self._defined).nonnegative(self.estimand) else -sp.oo, sp.oo

    @cached_property
    def expansion(self) -> Expansion:
        measure, facts = self.measure, self._defined
        rule = None if has_kink(self.loss, measure.variable) and self._kink_moves else self._opaque(self.raw_loss)
        moments = sorted(rule.atoms(Expect), key=sp.default_sort_key) if rule is not None else []
        finite = [measure.finite(moment.body, facts) for moment in moments]
        if rule is None or any(relation is not sp.true for relation in finite):
            # Terms may diverge although their sum does not, so the whole has the last word.
            whole = measure.finite(self.loss, facts)
            if whole is sp.false:
                raise DomainError(
                    f"The expected loss is infinite for every action: the {self.under} has too much weight where {to_text(self.loss)} is large."
                )
            reason = phrase("the expected loss must be finite")
            if whole is None:
                return Expansion((), judged=False)
            if rule is None or not all(r is not None and facts.given(whole).implies(r) for r in finite):
                return Expansion(essential([Condition(whole, reason)], facts))
        conditions = essential(
            (Condition(r, phrase("{} must be finite", m)) for m, r in zip(moments, finite, strict=True)), facts
        )
        facts = facts.given(*(c.relation for c in conditions))
        values = [measure.closed(moment.body, facts) for moment in moments]
        found = {m: measure.stated(m.body) if v is None else v for m, v in zip(moments, values, strict=True)}
        return Expansion(conditions, rule, found)

    @property
    def _kink_moves(self) -> bool:
        return has_kink(self.loss, self.action)

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        return (*self.measure.conditions, *self.actions.conditions, *self.expansion.conditions)

    @cached_property
    def facts(self) -> Facts:
        """All that holds where the expected loss is finite."""
        return self._defined.given(*(c.relation for c in self.expansion.conditions))

    @cached_property
    def _general_facts(self) -> Facts:
        """With the bounds that an expectation inherits from what it averages."""
        measure, bounds = self.measure, []
        for moment in self.expansion.moments:
            signs = measure.inside(self.facts).signs(moment.body)
            bounds.append(relation_of(moment, signs - {0} if len(signs) == 2 else signs))
            if not self._estimand_bounds[1].is_infinite and (
                values := image(moment.body, measure.variable, measure.low, measure.high, self.facts)
            ):
                bounds += between(values.low, moment, values.high)
        return self.facts.given(*bounds)

    def _moment_steps(self, rule: sp.Expr) -> list[Step]:
        used = [(moment, value) for moment, value in self.expansion.moments.items() if rule.has(moment)]
        words = ("No closed form was found for", f"Under this {self.under}")
        return [Step(phrase(words[not value.has(*IMPLICIT)]), moment, value) for moment, value in used]

    def _filled(self, rule: sp.Expr, facts: Facts) -> sp.Expr:
        """The rule with its expectations worked out; through a variance, where that is shorter."""
        moments = self.expansion.moments
        forms = [tidy(rule.xreplace(moments), facts)]
        for mean in moments if size(forms[0]) > SHORT else ():
            square, spread = Expect(mean.body**2, self.under), bound("variance")
            if rule.has(square) and (line := linear_in(rule.xreplace({square: spread + mean**2}), spread)):
                variance = tidy(moments[square] - moments[mean] ** 2, facts)
                rest, weight = (tidy(factored(part).xreplace(moments), facts) for part in line)
                forms.append(rest + weight * variance)
        return min(forms, key=size)

    @cached_property
    def expected_loss(self) -> Derived:
        rule, name = self.expansion.rule, symbol("expected_loss")
        steps = [
            Step(
                phrase(f"Averaging the loss over the {self.under} gives"),
                name,
                Expect(self.loss, self.under) if rule is None else rule,
            )
        ]
        value = None
        if rule is not None and not any(v.has(*IMPLICIT) for v in self.expansion.moments.values()):
            steps += self._moment_steps(rule)
            value = self._completed_square(rule) or self._filled(rule, self.facts)
        elif (
            rule is None
            and self.expansion.judged
            and (closed := self.measure.closed(self.loss, self.facts)) is not None
        ):
            value = closed
        words = "No closed form was found, so the integral is evaluated numerically" if value is None else "Hence"
        value = self.measure.stated(self.loss) if value is None else value
        return Derived(value, self.conditions, (*steps, Step(phrase(words), name, value)), rule)

    def _completed_square(self, rule: sp.Expr) -> sp.Expr | None:
        """A quadratic in f(a) as curvature * (f(a) - best)^2 + least, which shows its minimum and does not cancel."""
        inside = self._general_facts.within(self.action, self.actions.low, self.actions.high)
        terms = separate(rule, self.action, inside) if self._separable else {}
        factor = next((f for f in terms if f != 1 and f**2 in terms), None)
        if factor is None or set(terms) - {1, factor, factor**2} or not inside.positive(curvature := terms[factor**2]):
            return None
        best = tidy(-terms[factor] / (2 * curvature), inside)
        least = tidy(terms.get(sp.S.One, 0) - curvature * best**2, inside)
        return self._filled(curvature, self.facts) * (factor - self._filled(best, self.facts)) ** 2 + self._filled(
            least, self.facts
        )

    @property
    def _separable(self) -> bool:
        return self.expansion.rule is not None and not any(moment.has(self.action) for moment in self.expansion.moments)

    @cached_property
    def _pointwise_slope(self) -> sp.Expr | None:
        positive = self.measure.inside(self.facts).nonnegative(self.estimand)
        slope = slope_in_action(self.raw_loss, self.measure.variable, self.action, positive, self.facts)
        return None if slope is None else slope.xreplace({self.measure.variable: self.estimand})

    @cached_property
    def _slope(self) -> sp.Expr | None:
        """Of the expected loss."""
        value = self.expected_loss.value
        if self._separable:
            return self._filled(self.expansion.rule.diff(self.action), self.facts)  # type: ignore[union-attr]
        if self._pointwise_slope is None:
            return None
        closed = None if value.has(*IMPLICIT) else self.measure.closed(self._pointwise_slope, self.facts)
        return self.measure.stated(self._pointwise_slope) if closed is None else closed

    @cached_property
    def estimator(self) -> Derived:
        a, actions = self.action, self.actions
        if self._separable:
            slope = self.expansion.rule.diff(a)  # type: ignore[union-attr]
            if found := crossing(slope, a, actions.low, actions.high, self._general_facts):
                return self._at_crossing(found, general=True)
        for shape in (by_quantile, by_symmetry) if self.expansion.judged else ():
            if shaped := shape(self.raw_loss, self.estimand, a, self.measure, self.facts):
                conditions = self._conditions_at(shaped.action, [Condition(r, ONE_MINIMUM) for r in shaped.needs])
                value = tidy(shaped.action, self.facts.given(*shaped.needs))
                return Derived(value, conditions, (Step(shaped.argument, symbol("estimator"), value),))
        solvable = (
            self._slope is not None
            and not self._kink_moves
            and not any(i.has(a) for i in self._slope.atoms(sp.Integral))
        )
        if solvable and (found := crossing(self._slope, a, actions.low, actions.high, self.facts)):
            return self._at_crossing(found, general=False)
        if falls_without_bound(self.loss, a, actions.low, actions.high, self.measure.inside(self.facts)):
            raise DomainError("The expected loss has no minimum: it falls without bound. Check the sign of the loss.")
        value = self._search(Minimiser)
        steps = [*self.expected_loss.steps]
        if self._slope is not None:
            steps.append(Step(phrase("At the minimum the slope in {} vanishes", a), self._slope, sp.S.Zero))
        steps.append(
            Step(
                phrase("No closed form was found for the minimum, so it is located numerically"),
                symbol("estimator"),
                value,
            )
        )
        return Derived(value, tuple(c for c in self.conditions if not c.relation.has(a)), tuple(steps))

    def _at_crossing(self, found: Crossing, general: bool) -> Derived:
        a, name = self.action, symbol("estimator")
        facts = self._general_facts if general else self.facts
        rising = simplified(found.rising, facts)
        if rising is sp.false:
            raise DomainError(
                "The expected loss has no minimum among the possible actions. Check the sign of the loss."
            )
        facts = facts.given(rising)
        needs = [rising, *(simplified(relation, facts) for relation in found.solvable)]
        root = tidy(found.root, facts.given(*needs))
        inherent = general and not rising.has(Expect) and self._least_at_the_truth(facts)
        conditions = [Condition(r.xreplace(self.expansion.moments), ONE_MINIMUM) for r in needs]
        if general and not inherent:
            inherent = all(
                facts.given(*needs).implies(c.relation.xreplace({a: root}))
                for c in self.conditions
                if c.relation.has(a)
            )
        value = self._filled(root, self.facts.given(*(c.relation for c in conditions)))
        turns = phrase("The derivative in {} changes sign once, from negative to positive, so the minimum is at", a)
        if general:
            steps = [
                self.expected_loss_step,
                Step(turns, name, root),
                *self._moment_steps(root),
                Step(phrase("Hence"), name, value),
            ]
        else:
            steps = [*self.expected_loss.steps, Step(turns, name, value)]
        return Derived(
            value, self._conditions_at(None if inherent else value, conditions), tuple(steps), root if general else None
        )

    @property
    def expected_loss_step(self) -> Step:
        return Step(
            phrase(f"Averaging the loss over the {self.under} gives"), symbol("expected_loss"), self.expansion.rule
        )

    def _least_at_the_truth(self, facts: Facts) -> bool:
        """If each loss is least at the estimand, and that is an action, then the Bayes action is one too."""
        a, inside = self.action, self.measure.inside(facts)
        if not all(
            inside.implies(c.relation.xreplace({a: self.estimand})) for c in self.conditions if c.relation.has(a)
        ):
            return False
        return tidy(self.loss.diff(a).xreplace({a: self.estimand}), inside) == 0

    def _conditions_at(self, root: sp.Expr | None, more: list[Condition]) -> tuple[Condition, ...]:
        """Those on the action are asked of the root, unless it is known to meet them."""
        a = self.action
        kept = [c for c in self.conditions if not c.relation.has(a)] + more
        on_action = [c for c in self.conditions if c.relation.has(a) and root is not None]
        at_root = [Condition(c.relation.xreplace({a: root}), AN_ACTION) for c in on_action]
        facts = self.measure.facts.given(*(c.relation for c in kept))
        return (*kept, *(Condition(simplified(c.relation, facts), c.reason) for c in at_root))

    def _search(self, node: type[Minimum]) -> sp.Expr:
        a, inner = self.action, bound(self.action.name)
        interval = self.measure.facts.within(a, self.actions.low, self.actions.high)
        region = sp.And(
            *(c.relation for c in self.conditions if c.relation.has(a) and not interval.implies(c.relation))
        )
        objective = sp.Piecewise((self.expected_loss.value, region), (sp.oo, True))
        slopes = sp.Tuple(*[substitute(self._slope, {a: inner})] if self._slope is not None else [])
        intervals = sp.Tuple((inner, self.actions.low, self.actions.high))
        return node(substitute(objective, {a: inner}), intervals, slopes, self.measure.guides(self.estimand))

    def least_loss(self, name: str) -> Derived:
        a, best = self.action, self.estimator
        facts = self.measure.facts.given(*(c.relation for c in best.conditions))
        rule, steps = None, list(best.steps)
        if isinstance(best.value, Minimiser):
            value = self._search(Minimum)
        elif best.rule is not None:
            general = self._general_facts.given(*facts.relations)
            rule = tidy(self.expansion.rule.xreplace({a: best.rule}), general)  # type: ignore[union-attr]
            steps.append(Step(phrase("At the estimator, the expected loss is"), symbol(name), rule))
            steps += [step for step in self._moment_steps(rule) if step not in steps]
            value = self._filled(rule, facts)
        else:
            value = tidy(substitute(self.expected_loss.value, {a: best.value}), facts)
        words = "Hence" if rule is not None else "The expected loss at that action is"
        return Derived(value, best.conditions, (*steps, Step(phrase(words), symbol(name), value)), rule)
