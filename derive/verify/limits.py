"""The verdict on a claim about a limit."""

import sympy as sp
from mpmath import mpf

from derive.calculus.facts import Facts
from derive.calculus.growth import limit_at
from derive.calculus.tidy import tidy
from derive.core.explanation import phrase
from derive.core.nodes import IMPLICIT
from derive.errors import DeriveError
from derive.numeric.evaluate import evaluate
from derive.verify.case import Case
from derive.verify.formulas import Equality
from derive.verify.region import Region
from derive.verify.survey import DIGITS, Trial
from derive.verify.verdicts import Counterexample, Judgement, worst

NEAR, NEARER = sp.Integer(10) ** 60, sp.Integer(10) ** 120
POINTS = 12


def judge_limit(case: Case) -> Judgement:
    """From each side that the conditions leave open."""
    target = case.printed(case.claim.target).expr
    sides = (-int(sp.sign(target)),) if target.is_infinite else (1, -1)
    approaches = [_Approach(case, target, side) for side in sides]
    found = [approach.judgement() for approach in approaches if approach.region.simple]
    if not found:
        raise DeriveError(f"The conditions do not let {case.claim.variable} come near that value.")
    return worst(found)


class _Limit(Equality):
    def confirmed(self, trial: Trial) -> bool:
        return False  # quadrature gives values, not limits


class _Approach:
    def __init__(self, case: Case, target: sp.Expr, side: int) -> None:
        self.case, self.variable, self.target, self.side = case, case.claim.variable, target, side
        self.claimed = case.meaning(case.claim.formula)
        region = case.region
        relations = [self._eventually(relation) for relation in region.relations if not relation.has(sp.frac)]
        self.region = Region(relations, set(region.symbols) - {self.variable}, region.whole)

    def _near(self, closeness: sp.Integer) -> sp.Expr:
        return -self.side * closeness if self.target.is_infinite else self.target + self.side / closeness

    def _eventually(self, relation: sp.Basic) -> sp.Basic:
        return relation.xreplace({self.variable: self._near(NEAR)})

    def judgement(self) -> Judgement:
        case, truth = self.case, self.case.truth.expr
        facts = Facts(r for r in case.region.relations if not r.has(self.variable))
        limit = None if truth.has(*IMPLICIT) else limit_at(truth, self.variable, self.target, self.side, facts)
        if limit is None or limit.has(sp.nan, sp.zoo):
            return self._by_values()
        if limit.has(sp.oo, -sp.oo) or self.claimed.is_infinite:
            if limit == self.claimed:
                return Judgement("proved", phrase("By its leading term."))
            return Judgement("refuted", phrase("By its leading term, the limit is {}.", limit))
        return _Limit(case, tidy(limit, facts), self.region).judgement()

    def _by_values(self) -> Judgement:
        claimed, points = self.claimed, self.region.spread(POINTS, 1)
        if claimed.is_infinite or self.case.truth.expr.has(*IMPLICIT) or not points:
            raise DeriveError("The limit could not be derived.")
        for point in points:
            near, nearer = (
                evaluate(self.case.truth.expr, point | {self.variable: self._near(k).xreplace(point)}, DIGITS + 5)
                for k in (NEAR, NEARER)
            )
            value = evaluate(claimed, point, DIGITS + 5)
            miss, scale = abs(nearer - value), abs(value) or 1
            if miss > scale * mpf(10) ** -DIGITS:
                if miss < 10**20 * abs(nearer - near):
                    raise DeriveError("The limit could not be derived, and the values near it do not settle.")
                shown = self.case.shown(point | {self.variable: self.target}, self.case.truth.expr, claimed)
                return Judgement(
                    "refuted", phrase("The values settle elsewhere."), Counterexample(shown, nearer, value)
                )
        return Judgement("agrees", phrase(f"The values settle there, to {DIGITS} digits, at {len(points)} points."))
