"""The verdict on a claim that a quantity equals a formula."""

from collections.abc import Callable, Iterator
from itertools import combinations

import sympy as sp
from flint import arb

from derive.calculus.domain import defined_where
from derive.core.explanation import phrase
from derive.core.nodes import IMPLICIT, has_cases
from derive.core.symbols import Expect, by_name
from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import holds
from derive.verify.case import Case
from derive.verify.general import proves_for_any_model
from derive.verify.opinion import confirms
from derive.verify.proof import kinks, proves_equal
from derive.verify.region import Region
from derive.verify.repair import RepairSearch
from derive.verify.screen import Screen
from derive.verify.survey import Outcome, Survey, Trial, values_at
from derive.verify.verdicts import Counterexample, Judgement, Point, Repair, joined, verbatim

_SCREENED = 1e-9  # how nearly an edit must give the true value, to be judged in full
_MODERATE = 20  # the first points of a survey, from which the part where a formula is right is guessed


def judge_formula(case: Case) -> Judgement:
    return Equality(case, case.truth.expr, case.region).judgement()


def judge_nowhere(case: Case, refusal: DomainError) -> Judgement:
    """The quantity does not exist, so no finite formula for it is right."""
    reason = verbatim(refusal)
    if case.claim.formula is not None and case.claim.formula.is_infinite:
        return Judgement("undecided", joined([reason, phrase("Only finite formulas are judged.")], " "))
    if case.claim.formula is None:
        return Judgement("refuted" if case.claim.kind == "number" else "undecided", reason)
    try:
        claimed = case.printed(case.claim.formula).expr
    except DomainError:
        return Judgement("undecided", joined([reason, phrase("Nor does the formula claimed for it.")], " "))
    for point, value in values_at(claimed, case.region_of(case.stated).simple):
        used = {name: point[name] for name in by_name(sp.Tuple(claimed, *(c.relation for c in case.stated)))}
        confirmed = confirms(case, case.claim.quantity, point)
        return Judgement("refuted", reason, Counterexample(used, None, value, confirmed))
    return Judgement("refuted", reason)


def unrefuted(survey: Survey, words: str) -> Judgement:
    """What a survey that found no failure comes to."""
    held = survey.count(Outcome.HOLDS)
    if not survey.trials:
        return Judgement("undecided", phrase("No point was found at which all the conditions hold."))
    if held < max(3, (len(survey.trials) - survey.count(Outcome.NO_TRUTH)) / 2):
        tried = len(survey.trials)
        return Judgement("undecided", phrase(f"Both sides could be computed at only {held} of {tried} points."))
    return Judgement("agrees", phrase(f"{words} at {held} points; no proof was found."))


class Equality:
    """The claimed formula against `truth`, which is the claim's quantity itself."""

    def __init__(self, case: Case, truth: sp.Expr, region: Region) -> None:
        self.case, self.claim, self.truth, self.region = case, case.claim, truth, region
        self.formula: sp.Expr = case.claim.formula
        self.survey = Survey(truth, self.meaning(self.formula), region)

    def meaning(self, formula: sp.Expr) -> sp.Expr:
        return self.case.meaning(formula)

    def confirmed(self, trial: Trial) -> bool:
        return confirms(self.case, self.claim.quantity, trial.point)

    def screen(self, point: Point) -> Screen:
        return Screen(point, self.meaning)

    def judgement(self) -> Judgement:
        survey, general = self.survey, self.formula.has(Expect)
        if self.truth.has(sp.nan, sp.zoo) and not has_cases(self.truth):
            raise DeriveError("The derived formula has no value after `where`. State the claim as a limit.")
        # Values come first even where a proof exists: they are cheap, and they guard the algebra.
        if failure := survey.failure():
            return self.refuted(failure)
        if survey.trials and survey.count(Outcome.NO_TRUTH) == len(survey.trials):
            return judge_nowhere(self.case, DomainError("The quantity exists at none of the points that were tried."))
        if survey.count(Outcome.HOLDS):
            if general and self.claim.kind == "formula" and proves_for_any_model(self.case):
                return Judgement("proved", phrase("By algebra, for any model: the expectations were left opaque."))
            if proves_equal(self.truth, survey.right, self.region.facts):
                return Judgement("proved", phrase("By algebra, on this model only." if general else "By algebra."))
        if failure := survey.failure_at_the_ends():
            return self.refuted(failure)
        return unrefuted(survey, f"Equal{' on this model' if general else ''} to {survey.digits} digits")

    def refuted(self, failure: Trial) -> Judgement:
        survey, undefined = self.survey, failure.outcome is Outcome.NO_CLAIM
        reason = phrase("It has no real value on part of the region." if undefined else "The two sides differ.")
        if self.claim.repair_rounds == 0:
            return Judgement("refuted", reason)
        trial = survey.simplest(failure)
        point, certified = self.case.shown(trial.point, survey.both), survey.certifies(trial)
        return Judgement(
            "refuted",
            reason if trial.outcome is failure.outcome else phrase("The two sides differ."),
            Counterexample(point, trial.left, trial.right, self.confirmed(trial), certified=certified),
            repair=self._repair_of(failure),
            derived=self.truth if self.case.sample is None else None,
            holds_if=None if survey.implicit or self.case.sample else self._right_part(),
        )

    def _right_part(self) -> sp.Basic | None:
        trials = [self.survey.trial(point) for point in self.survey.points[:_MODERATE]]
        known = [trial for trial in trials if trial.refutes or trial.outcome is Outcome.HOLDS]
        for part in self._parts() if any(not trial.refutes for trial in known) else ():
            if all(holds(part, trial.point) != trial.refutes for trial in known):
                survey = self.survey.against(self.survey.right, self.region.given(part))
                if survey.failure() is None and self.region.facts.decide(part) is None:
                    return part
        return None

    def _parts(self) -> Iterator[sp.Basic]:
        names = by_name(self.survey.both)
        edges = [*(name > 0 for name in names), *kinks(self.survey.both)]
        edges += [relation for relation, _ in defined_where(self.survey.right) if relation.free_symbols <= {*names}]
        for edge in [*edges, *(name > 1 for name in names), *(x > y for x, y in combinations(names, 2))]:
            if hasattr(edge, "lts"):
                yield from (edge, edge.reversed.func(*edge.args), ~edge)

    def _repair_of(self, failure: Trial) -> Repair | None:
        """Edits are screened at a point where the claim fails, with nothing special about its numbers."""
        trial = next((trial for trial in map(self.survey.trial, self.survey.points) if trial.refutes), failure)
        target = arb(str(trial.left))
        return self.repair(self.screen(trial.point), lambda value: abs(value - target) <= abs(target) * _SCREENED)

    def repair(self, screen: Screen, fits: Callable[[arb], bool]) -> Repair | None:
        case, claim = self.case, self.claim
        derived = case.truth.expr if claim.kind == "density" else self.truth
        search = RepairSearch(
            claim.written,
            None if derived.has(*IMPLICIT) or case.sample else derived,
            [s for s in case.vocabulary if s != claim.variable],
            self.region.facts,
            lambda written: fits(screen.value(written)),
            self.is_right,
        )
        return search.repair(claim.repair_rounds)

    def is_right(self, formula: sp.Expr) -> bool:
        survey = self.survey.against(self.meaning(formula))
        return survey.failure() is None and unrefuted(survey, "").verdict == "agrees"
