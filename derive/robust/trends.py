"""Proofs of how a quantity moves with one symbol: monotone, with one turn, or convex.

They come from the quantity's own derivatives or from those of the loss. What holds of the loss at every action and
parameter holds of its expectation; monotonicity and concavity carry on to the minimum over actions.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.calculus.domain import defined_where
from derive.calculus.factoring import factored
from derive.calculus.facts import NEGATIVE, POSITIVE, Facts, relation_of, without
from derive.calculus.growth import limit_at
from derive.calculus.linear import multiply_out
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in
from derive.calculus.slope_signs import LARGEST_STUDIED, Anchor, signs_by_slope, weak_sign
from derive.calculus.tidy import tidy
from derive.core.explanation import Phrase, phrase
from derive.core.nodes import IMPLICIT
from derive.core.symbols import size, substitute, symbol
from derive.decision.bayes import Decision
from derive.decision.crossing import crossing
from derive.decision.loss_shape import slope_in_action

NEVER = {1: "is never negative", -1: "is never positive"}
SHAPE = {1: "convex", -1: "concave"}


@dataclass(frozen=True)
class Monotone:
    direction: int | None  # 1 or -1; None if that depends on the other symbols
    proof: Phrase
    strict: bool = False


@dataclass(frozen=True)
class TurningPoint:
    """One minimum (convexity 1) or one maximum (-1). With no `point`, the quantity is known to be convex or concave."""

    convexity: int
    proof: Phrase
    point: sp.Expr | None = None
    value: sp.Expr | None = None
    slopes_known: bool = False  # the direction on each side of the point is known, even if that is outside the class


Trend = Monotone | TurningPoint


def _in_sentence(start: Phrase, trend: Trend | None, end: str = "") -> Trend | None:
    """The trend, with what it says of a slope made into a sentence."""
    if trend is None:
        return None
    return replace(trend, proof=phrase(f"{start.words} {trend.proof.words}{end}", *start.parts, *trend.proof.parts))


@dataclass(frozen=True)
class VariedSymbol:
    """One symbol on an interval. `facts` hold for every member, and may exclude one point."""

    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    facts: Facts

    def trend(self, expr: sp.Expr, quantity: str, decision: Decision) -> Trend | None:
        """The most telling thing that can be proved of a decision's expected_loss, posterior_risk or estimator."""
        found: list[Trend] = []
        for trend in filter(None, self._trends(expr, quantity, decision)):
            if trend.direction if isinstance(trend, Monotone) else trend.slopes_known:
                return trend
            found.append(trend)
        return min(found, key=lambda t: (isinstance(t, TurningPoint), getattr(t, "point", None) is None), default=None)

    def _trends(self, expr: sp.Expr, quantity: str, decision: Decision) -> Iterator[Trend | None]:
        """Each proof in turn. The loss's own come first, as they hold whatever the formula looks like."""
        of_loss = _is_of_the_loss(self.variable, decision)
        pointwise = replace(self, facts=decision.measure.inside(self.facts.given(*_on_actions(decision))))
        if of_loss and quantity != "estimator":
            yield from pointwise._of_loss(decision, minimised=quantity == "posterior_risk")
        if not expr.has(*IMPLICIT) and not has_kink(expr, self.variable) and size(expr) <= LARGEST_STUDIED:
            yield from self._of_formula(expr, symbol(quantity))
        if of_loss and quantity == "estimator":
            yield pointwise._of_action(decision)

    def _is_outside(self, point: sp.Expr) -> bool:
        return self.facts.at_most(point, self.low) or self.facts.at_most(self.high, point)

    @property
    def _excluded(self) -> list[sp.Expr | None]:
        """The points that the facts leave out and that may lie inside; None for one that we cannot name."""
        gaps = [r.lhs - r.rhs for r in self.facts.relations if isinstance(r, sp.Ne) and r.has(self.variable)]
        points = [-line[0] / line[1] if (line := linear_in(gap, self.variable)) else None for gap in gaps]
        return [point for point in dict.fromkeys(points) if point is None or not self._is_outside(point)]

    @property
    def _anchors(self) -> list[Anchor]:
        """Where a slope is likely to vanish, so that its own derivative may give its sign."""
        zeros = [r.lhs for r in self.facts.relations if isinstance(r, sp.Ne) and r.lhs.is_Symbol and r.rhs == 0]
        return [(s, sp.S.Zero) for s in dict.fromkeys([self.variable, *zeros])]

    def _by_slope(self, slope: sp.Expr, limit: Callable[[sp.Expr, int], sp.Expr | None]) -> Trend | None:
        """The trend that a derivative proves: it has one sign throughout, or one on each side of a single point.

        That point is the one that the class leaves out, such as c = 0 for LINEX, or else 0. A derivative says nothing
        of a jump there, so `limit(point, side)` must give the same finite value from both sides.
        """
        c, excluded = self.variable, self._excluded
        if not excluded and (way := weak_sign(signs := signs_by_slope(slope, self.facts, self._anchors))):
            return Monotone(way, phrase(NEVER[way]), 0 not in signs)
        point = excluded[0] if excluded else sp.S.Zero
        if len(excluded) > 1 or point is None or self._is_outside(point):
            return None
        bounds = (c - self.low, self.high - c)
        anywhere = Facts(r for r in self.facts.relations if not (r.is_Relational and r.lhs - r.rhs in bounds))
        both = [
            signs_by_slope(slope, anywhere.given(relation_of(c - point, s)), [(c, point)]) for s in (NEGATIVE, POSITIVE)
        ]
        before, after = map(weak_sign, both)
        if not before or not after:
            return None
        value = limit(point, -1)
        if value is None or value != limit(point, 1) or value.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
            return None
        if before == after:
            proof = phrase(f"{NEVER[after]} on either side of {{}}, where there is no jump", sp.Eq(c, point))
            return Monotone(after, proof, all(0 not in signs for signs in both))
        return TurningPoint(after, phrase("has the sign of {}", after * (c - point)), point, value, slopes_known=True)

    def _is_continuous(self, expr: sp.Expr, point: sp.Expr | None) -> bool:
        needs = [relation for relation, _ in defined_where(expr) if relation.has(self.variable)]
        rest = without(self.facts, self.variable)
        return point is not None and all(rest.implies(r.xreplace({self.variable: point})) for r in needs)

    def _limit(self, expr: sp.Expr, point: sp.Expr, side: int) -> sp.Expr | None:
        rest = without(self.facts, self.variable)
        if self._is_continuous(expr, point):
            return tidy(substitute(expr, {self.variable: point}), rest)
        value = limit_at(expr, self.variable, point, side, rest)
        return None if value is None else tidy(value, rest)

    def _of_formula(self, expr: sp.Expr, name: sp.Symbol) -> Iterator[Trend | None]:
        """What the derivatives of a formula with no kink in the symbol prove, the strongest first."""
        c, slope = self.variable, expr.diff(self.variable)
        if slope.has(sp.Derivative, sp.Subs):
            return
        start = phrase("The derivative of {} in {}", name, c)
        yield _in_sentence(start, self._by_slope(slope, lambda point, side: self._limit(expr, point, side)))
        if self._excluded or size(slope) > LARGEST_STUDIED:
            return
        if self.facts.nonzero(factored(slope).as_independent(c, as_Add=False)[1]):
            yield _in_sentence(start, Monotone(None, phrase("has the same sign for every member")))
            return
        for convexity in (1, -1):
            found = crossing(convexity * slope, c, self.low, self.high, self.facts)
            if found and all(map(self.facts.implies, (found.rising, *found.solvable))):
                point = tidy(found.root, without(self.facts, c))
                proof = phrase("changes sign once, at {}", sp.Eq(c, point))
                yield _in_sentence(start, TurningPoint(convexity, proof, point, substitute(expr, {c: point})))
        if curved := weak_sign(signs_by_slope(slope.diff(c), self.facts)):
            words = f"The second derivative of {{}} in {{}} {NEVER[curved]}, so it is {SHAPE[curved]}"
            yield TurningPoint(curved, phrase(words, name, c))

    def _of_loss(self, decision: Decision, minimised: bool) -> Iterator[Trend | None]:
        """What holds of the loss at every action and parameter, and so of its mean; or of that mean's minimum."""
        c, slope = self.variable, _loss_slope(decision, self.variable, self.facts)
        if slope is None:
            return
        everywhere = "At every action and parameter the"
        carried = ", and this carries to the expected loss" + (" and to its minimum" if minimised else "")

        def limit(point: sp.Expr, side: int) -> sp.Expr | None:
            loss = self._limit(decision.loss, point, side)
            return None if loss is None or loss.has(decision.action, *decision.measure.variables) else loss

        trend = self._by_slope(slope, limit)
        # A peak of the loss does not carry to the minimum over actions, which may stay below it.
        if not (minimised and isinstance(trend, TurningPoint) and trend.convexity < 0):
            trend = replace(trend, strict=False) if isinstance(trend, Monotone) else trend
            yield _in_sentence(phrase(f"{everywhere} derivative of the loss in {{}}", c), trend, carried)
        if not all(self._is_continuous(decision.loss, point) for point in self._excluded) or has_kink(slope, c):
            return
        if not slope.has(c) and not minimised:
            yield Monotone(None, phrase(f"{everywhere} loss is linear in {{}}{carried}", c))
        for convexity in (-1,) if minimised else (-1, 1):
            if weak_sign(signs_by_slope(convexity * slope.diff(c), self.facts)) == 1:
                yield TurningPoint(convexity, phrase(f"{everywhere} loss is {SHAPE[convexity]} in {{}}{carried}", c))

    def _of_action(self, decision: Decision) -> Trend | None:
        """Topkis's rule: the best action falls with c if the loss's slope in the action rises with it.

        A positive factor free of the action does not move the minimum, so the loss may be scaled by its curvature.
        """
        c, a, theta = self.variable, decision.action, decision.estimand_symbol
        slope = _loss_slope(decision, a, self.facts)
        if slope is None or any(part.has(c) for part in slope.atoms(sp.Rel, sp.sign, sp.Heaviside, sp.Abs)):
            return None
        if not has_kink(decision.stated_loss, a):
            curvature = tidy(decision.stated_loss.diff(a, 2).xreplace({a: theta}), self.facts)
            scale = curvature.as_independent(theta, *decision.measure.variables, as_Add=False)[0]
            slope = slope / scale if self.facts.positive(scale) else slope
        trend = self._by_slope(slope.diff(c), lambda point, side: self._limit(slope, point, side))
        if not isinstance(trend, Monotone) or not trend.direction:
            return None
        start = phrase("Up to a positive factor the loss's slope in {} is {}, whose derivative in {}", a, slope, c)
        return _in_sentence(start, Monotone(-trend.direction, trend.proof), "; the best action moves the opposite way")


def _on_actions(decision: Decision) -> list[sp.Basic]:
    return [c.relation for c in decision.actions.conditions if c.relation.has(decision.action)]


def _is_of_the_loss(variable: sp.Symbol, decision: Decision) -> bool:
    """Whether the symbol leaves the posterior and the possible actions alone."""
    return not (decision.measure.depends_on(variable) or sp.Tuple(*_on_actions(decision)).has(variable))


def _loss_slope(decision: Decision, variable: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """The loss's derivative in a symbol; None if the loss may jump as that moves."""
    theta, loss = decision.estimand_symbol, decision.stated_loss
    if not has_kink(decision.loss, variable):
        return decision.loss.diff(variable)
    positive = decision.measure.inside(facts).nonnegative(decision.estimand)
    slope = slope_in_action(loss, theta, variable, positive, facts)
    if slope is None or decision.estimand.has(variable):
        return None
    if isinstance(slope, sp.Piecewise):  # equal branches merge once they are written alike
        slope = sp.Piecewise(*((multiply_out(value), when) for value, when in slope.args))
    return slope.xreplace({theta: decision.estimand})


def mean_slope(decision: Decision, variable: sp.Symbol) -> sp.Expr | None:
    """The derivative of the expected loss in a symbol in which the loss is linear, if that has a closed form."""
    if not _is_of_the_loss(variable, decision):
        return None
    slope = _loss_slope(decision, variable, decision.measure.inside(decision.facts))
    if slope is None or slope.has(variable) or decision.measure.finite(slope, decision.facts) is None:
        return None
    return decision.measure.closed(slope, decision.facts)
