"""The action that minimises an expected loss, and the loss there: closed where a rule proves it, else a search."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts, without
from derive.calculus.growth import limit_at
from derive.calculus.monotone import invert
from derive.calculus.pieces import has_kink
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Phrase, Step, phrase
from derive.core.nodes import IMPLICIT, Minimiser, Minimum, Root, Search
from derive.core.symbols import Expect, bound, indicator, substitute, symbol
from derive.decision.crossing import Crossing, crossing
from derive.decision.expected_loss import Derived, ExpectedLoss
from derive.decision.loss_shape import encodes_a_choice, is_convex, slope_in_action, switches_on_action
from derive.decision.shapes import SHAPES
from derive.errors import DeriveError, DomainError
from derive.model.chain import dimensions

ESTIMATOR = symbol("estimator")
ONE_MINIMUM = phrase("the expected loss must have one minimum")
AN_ACTION = phrase("the minimum must lie among the possible actions")
HENCE = phrase("Hence")


@dataclass(frozen=True)
class Decision(ExpectedLoss):
    @cached_property
    def estimator(self) -> Derived:
        a, unknowns = self.action, (self.estimand_symbol, *self.measure.variables)
        if encodes_a_choice(self.stated_loss, a, unknowns):
            raise DeriveError(
                f"The action {a} only selects among a few losses, so whole intervals of actions are equally good. "
                'State them as `choices`, as in choices = { hold = "max(theta, 0)", ship = "max(-theta, 0)" }.'
            )
        found = None
        if self.actions.scattered:  # the minimum may lie on the edge of any part
            return self._by_search()
        if self.actions.has_closed_bound:
            found = self._clipped()
        elif not switches_on_action(self.stated_loss, a, unknowns):  # a derivative would pass over the step
            found = self._in_closed_form() or self._by_convexity()
        return found or self._by_search()

    def _in_closed_form(self) -> Derived | None:
        a, ends = self.action, (self.actions.low, self.actions.high)
        rule = self.separable_rule
        if rule is not None and (found := crossing(derivative(rule, a), a, *ends, self.general_facts)):
            return self._at_crossing(found, general=True)
        if self.square and (solution := invert(self.square[1], a, self.square[2], self.general_facts)):
            vanishes = phrase("This is a square in {} plus a constant, so the minimum is at", self.square[1])
            return self._at_crossing(Crossing(solution[0], sp.true, tuple(solution[1])), general=True, why=vanishes)
        for shape in SHAPES if self.expansion.judged and not self.stated_loss.has(*self.measure.variables) else ():
            if shaped := shape(self.stated_loss, self.estimand_symbol, self.estimand, a, self.measure, self.facts):
                value = tidy(shaped.action, self.facts.given(*shaped.needs))
                surely = all(map(self._apart_from_action.within(a, *shaped.within).implies, self._on_action))
                needs = [Condition(relation, ONE_MINIMUM) for relation in shaped.needs]
                untied = [Condition(relation, ONE_MINIMUM, tacit=True) for relation in shaped.untied]
                conditions = self._conditions_at(None if surely else value, needs)
                return Derived(value, (*conditions, *untied), (Step(shaped.argument, ESTIMATOR, value),))
        slope = self._slope
        explicit = slope is not None and not any(part.has(a) for part in slope.atoms(*IMPLICIT))
        if explicit and not has_kink(self.loss, a) and (found := crossing(slope, a, *ends, self.facts)):
            return self._at_crossing(found, general=False)
        return None

    @cached_property
    def is_convex(self) -> bool:
        inside = self.with_estimand(self._apart_from_action)
        return is_convex(self.stated_loss, self.action, self.actions.low, self.actions.high, inside)

    def _by_convexity(self) -> Derived | None:
        a, inner = self.action, bound(self.action.name)
        if self._slope is None or self._further_on_action or not self.expansion.judged or not self.is_convex:
            return None
        self._require_a_lower_bound()
        interval = sp.Tuple((inner, self.actions.low, self.actions.high))
        value = Root(substitute(self._slope, {a: inner}), interval, self.measure.guides(self.estimand))
        steps = (
            *self.result.steps,
            Step(
                phrase("The loss is convex in {}, so the minimum is where the derivative vanishes", a),
                self._slope,
                sp.S.Zero,
            ),
            Step(phrase("No closed form was found, so this root is located numerically"), ESTIMATOR, value),
        )
        return Derived(value, tuple(c for c in self.conditions if not c.relation.has(a)), steps)

    def _clipped(self) -> Derived | None:
        """A convex loss is least at the bound that is nearest to its minimum without the bounds."""
        a, measure, floor, ceiling = self.action, self.measure, self.actions.floor, self.actions.ceiling
        kept = tuple(c for c in measure.conditions if not (c.relation.has(a) and isinstance(c.relation, sp.Le | sp.Ge)))
        facts = Facts(r for r in measure.facts.relations if not (r.has(a) and isinstance(r, sp.Le | sp.Ge)))
        free = replace(self, measure=replace(measure, conditions=kept, facts=facts))
        if switches_on_action(self.stated_loss, a, (self.estimand_symbol, *measure.variables)) or not free.is_convex:
            return None
        try:
            best = free._in_closed_form()
        except DomainError:  # the minimum that it lacks may lie on a bound
            return None
        if best is None or not all(self._apart_from_action.implies(c.relation) for c in best.conditions):
            return None
        value = tidy(sp.Max(floor, sp.Min(ceiling, best.value)), self._apart_from_action)
        room = Condition(sp.true if floor.is_infinite or ceiling.is_infinite else floor <= ceiling, AN_ACTION)
        inside = [
            Condition(simplified(r.xreplace({a: value}), self._apart_from_action), AN_ACTION) for r in free._on_action
        ]
        step = Step(
            phrase("The loss is convex, so within its bounds the best action is the nearest to this"), ESTIMATOR, value
        )
        earlier = (replace(s, left=symbol("unbounded_estimator")) if s.left == ESTIMATOR else s for s in best.steps)
        return Derived(value, (*best.conditions, room, *inside), (*earlier, step))

    def _require_a_lower_bound(self) -> None:
        """A loss that falls without bound towards an end has no minimum, if actions near that end are possible."""
        possible = self._at_the_ends(indicator(sp.And(*self._further_on_action)))
        if any(loss is -sp.oo and near == 1 for loss, near in zip(self._at_the_ends(self.loss), possible, strict=True)):
            raise DomainError("The expected loss has no minimum: it falls without bound. Check the sign of the loss.")

    def _by_search(self) -> Derived:
        self._require_a_lower_bound()
        a, value, steps = self.action, self._search(Minimiser), [*self.result.steps]
        if self._slope is not None and not self.actions.has_closed_bound and not has_kink(self.result.value, a):
            steps.append(Step(phrase("At the minimum the derivative in {} vanishes", a), self._slope, sp.S.Zero))
        steps.append(Step(phrase("No closed form was found, so the minimum is located numerically"), ESTIMATOR, value))
        return Derived(value, tuple(c for c in self.conditions if not c.relation.has(a)), tuple(steps))

    def least_loss(self, name: str) -> Derived:
        a, best = self.action, self.estimator
        facts = self.measure.facts.given(*(c.relation for c in best.conditions))
        rule, steps, words = None, list(best.steps), phrase("At the estimator, the expected loss is")
        if isinstance(best.value, Minimiser):
            value = self._search(Minimum)
        elif best.rule is not None and (general := self.separable_rule) is not None:
            rule = tidy(general.xreplace({a: best.rule}), self.general_facts.given(*facts.relations))
            steps += [Step(words, symbol(name), rule), *(s for s in self.moment_steps(rule) if s not in steps)]
            value, words = self.filled(rule, facts), HENCE
            if dimensions(value) > 1 and self.measure.continuous:
                # The expectations nearly cancel, and the digits to spare for that are costly in a double integral.
                value = substitute(self.measure.stated(self.loss, self.facts), {a: best.value})
        else:
            value = substitute(self.result.value, {a: best.value})
            value = value if best.value.has(Search) else tidy(value, facts)
        conditions = tuple(c for c in best.conditions if not (c.tacit and c.reason == ONE_MINIMUM))
        return Derived(value, conditions, (*steps, Step(words, symbol(name), value)), rule)

    @cached_property
    def _on_action(self) -> list[sp.Basic]:
        return [c.relation for c in self.conditions if c.relation.has(self.action)]

    @cached_property
    def _apart_from_action(self) -> Facts:
        return without(self.facts, self.action)

    @cached_property
    def _further_on_action(self) -> list[sp.Basic]:
        """What is asked of an action beyond lying in the interval."""
        interval = self._apart_from_action.within(self.action, self.actions.low, self.actions.high)
        return [relation for relation in self._on_action if not interval.implies(relation)]

    @cached_property
    def _slope(self) -> sp.Expr | None:
        """The derivative of the expected loss in the action, between any jumps; None where it is not known."""
        theta, a = self.estimand_symbol, self.action
        if self.separable_rule is not None:
            slope = derivative(self.separable_rule, a)
            return None if slope.has(sp.Derivative, sp.Subs, sp.DiracDelta) else self.filled(slope, self.facts)
        positive = self.measure.inside(self.facts).nonnegative(self.estimand)
        if (
            pointwise := slope_in_action(self.stated_loss, theta, a, positive, self.measure.inside(self.facts))
        ) is None:
            return None
        pointwise = pointwise.xreplace({theta: self.estimand})
        closed = None if self.result.value.has(*IMPLICIT) else self.measure.closed(pointwise, self.facts)
        return self.measure.stated(pointwise, self.facts) if closed is None else closed

    def _at_the_ends(self, expr: sp.Expr) -> Iterator[sp.Expr | None]:
        """Its limits at the lowest and the highest action, for a fixed parameter."""
        for end, side in ((self.actions.low, 1), (self.actions.high, -1)):
            value = sp.nan if end.is_infinite or has_kink(expr, self.action) else expr.xreplace({self.action: end})
            regular = not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not any(p.base == 0 for p in value.atoms(sp.Pow))
            yield (
                value
                if regular
                else limit_at(expr, self.action, end, side, self.measure.inside(self._apart_from_action))
            )

    def _at_crossing(self, found: Crossing, general: bool, why: Phrase | None = None) -> Derived:
        """A `general` root is written in opaque expectations, and so is a rule for any model."""
        a, facts = self.action, self.general_facts if general else self.facts
        rising = simplified(found.rising, facts)
        if rising is sp.false:
            raise DomainError("The expected loss has no minimum among the possible actions. Check the loss's sign.")
        needs = [rising, *(simplified(relation, facts.given(rising)) for relation in found.solvable)]
        facts = facts.given(*needs)
        root = tidy(found.root, facts)
        conditions = [Condition(r.xreplace(self.expansion.moments), ONE_MINIMUM) for r in needs]
        value = self.filled(root, self.facts.given(*(c.relation for c in conditions)))
        turns = why or phrase(
            "The derivative in {} changes sign once, from negative to positive, so the minimum is at", a
        )
        if not general:
            steps = (*self.result.steps, Step(turns, ESTIMATOR, value))
            return Derived(value, self._conditions_at(value, conditions), steps)
        steps = (self.first_step, Step(turns, ESTIMATOR, root), *self.moment_steps(root), Step(HENCE, ESTIMATOR, value))
        surely = self._is_an_action(root, rising, facts)
        return Derived(value, self._conditions_at(None if surely else value, conditions), steps, root)

    def _is_an_action(self, root: sp.Expr, rising: sp.Basic, facts: Facts) -> bool:
        """Whether the general root is sure to be a possible action, under any distribution."""
        a, inside = self.action, self.measure.inside(facts)
        if not (asked := self._on_action):
            return True
        slope = derivative(self.loss, a)
        # Each loss is least at the estimand, which is an action.
        centred = not rising.has(Expect) and all(inside.implies(r.xreplace({a: self.estimand})) for r in asked)
        if centred and tidy(slope.xreplace({a: self.estimand}), inside) == 0:
            return True
        if all(facts.implies(relation.xreplace({a: root})) for relation in asked):
            return True
        # Each loss falls away from both ends of the interval.
        ends = zip((self.actions.low, self.actions.high), self._at_the_ends(slope), (-1, 1), strict=True)
        inward = all(end.is_infinite or (limit is not None and inside.sign(limit) == way) for end, limit, way in ends)
        return inward and not self._further_on_action

    def _conditions_at(self, root: sp.Expr | None, more: list[Condition]) -> tuple[Condition, ...]:
        """Those on the action are asked of the root, unless it is known to meet them."""
        a = self.action
        kept = [c for c in self.conditions if not c.relation.has(a)] + more
        facts = self.measure.facts.given(*(c.relation for c in kept))
        asked = [relation.xreplace({a: root}) for relation in self._on_action if root is not None]
        return (*kept, *(Condition(simplified(relation, facts), AN_ACTION) for relation in asked))

    def _search(self, node: type[Minimum]) -> sp.Expr:
        a, inner = self.action, bound(self.action.name)
        objective = sp.Piecewise((self.result.value, sp.And(*self._further_on_action)), (sp.oo, True))
        slopes = sp.Tuple(*[substitute(self._slope, {a: inner})] if self._slope is not None else [])
        intervals = sp.Tuple((inner, self.actions.low, self.actions.high))
        return node(substitute(objective, {a: inner}), intervals, slopes, self.measure.guides(self.estimand))
