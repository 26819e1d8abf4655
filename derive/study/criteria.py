"""The estimators of a study, and the averages over the data by which each is judged."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.core.symbols import indicator
from derive.decision.choices import ONE_BEST
from derive.errors import DeriveError
from derive.formula import Formula
from derive.model.sample import Sample
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.quantities import Quantity, offered
from derive.study.results import Result, results

MAXIMUM_LIKELIHOOD = "maximum likelihood"


@dataclass(frozen=True)
class Criterion:
    """The mean, over the data, of a sum of terms. Each is a function of the action, taken at one estimate."""

    problem: Problem
    terms: tuple[tuple[Formula, sp.Expr], ...]

    @property
    def estimates(self) -> list[Formula]:
        return [estimate for estimate, _ in self.terms]

    @cached_property
    def exact(self) -> Result:
        """Its formula, by the law of the statistics."""
        return Result.of(lambda: _added([self.problem.risk_of(estimate, term) for estimate, term in self.terms]))


@dataclass(frozen=True)
class Estimator:
    label: str
    problem: Problem
    quantity: Quantity
    # By "bias", "mse", "coverage" and "length", or by a problem for the risk under its loss. A refusal may stand there.
    criteria: dict[str | Problem, Criterion | DeriveError]


def estimators(file: ProblemFile) -> Iterator[Estimator]:
    """For each estimand: the Bayes estimator under each loss, the E-Bayes ones, and that of maximum likelihood."""
    for own in file.by_estimand():
        first = own.problems[0]
        interval = _of_interval(own) if _is_estimation(first) else {}
        for problem in own.problems:
            yield _estimator(own, problem, offered(own, problem)["estimator"], problem.loss_name, interval)
        for problem in own.problems:
            for quantity in offered(own, problem, ["e_bayes"]).values():
                label = f"{problem.loss_name}, E-Bayes {quantity.number or ''}".strip()
                yield _estimator(own, problem, quantity, label, {})
        if _is_estimation(first) and not first.statement.estimand.has(*first.statement.new_observations.values()):
            yield _estimator(own, first, offered(own, first)["maximum_likelihood"], MAXIMUM_LIKELIHOOD, {})


def predicted(criteria: Iterable[Criterion]) -> dict[str, Sample]:
    """The further observations against which the criteria judge an estimate, each with the sample that it follows."""
    return {
        new.name: criterion.problem.samples[key]
        for criterion in criteria
        for key, new in criterion.problem.statement.new_observations.items()
        if any(term.has(new) for _, term in criterion.terms)
    }


def _is_estimation(problem: Problem) -> bool:
    """A choice, or an action that stands for no one estimand, has a risk but no error."""
    return problem.statement.names_estimand and not problem.statement.choices


def _estimator(file: ProblemFile, problem: Problem, quantity: Quantity, label: str, interval: dict) -> Estimator:
    error = problem.statement.action - problem.statement.estimand
    terms: dict[str | Problem, tuple[Problem, sp.Expr]] = {}
    if _is_estimation(problem):
        terms = {"bias": (problem, error), "mse": (problem, error**2)}
    for other in file.problems:
        loss = other.statement.incurred_loss
        terms[other] = terms["mse"] if "mse" in terms and loss in (error**2, (-error) ** 2) else (other, loss)
    try:
        formula = quantity.of(file, problem)
    except DeriveError as refusal:
        return Estimator(label, problem, quantity, dict.fromkeys(terms, refusal) | interval)
    if problem.statement.choices:
        # Counts tie with positive probability, and a rule must then do something: its formula takes the last choice.
        formula = replace(formula, known=tuple(c for c in formula.known if c.reason != ONE_BEST))
    criteria = {key: Criterion(owner, ((formula, term),)) for key, (owner, term) in terms.items()}
    return Estimator(label, problem, quantity, criteria | interval)


def _of_interval(file: ProblemFile) -> dict[str, Criterion | DeriveError]:
    problem = file.problems[0]
    ends = results(file, problem, ["lower", "upper"]).values()
    if refusal := next((end.refusal for end in ends if end.refusal), None):
        return dict.fromkeys(("coverage", "length"), refusal)
    if not ends:
        return {}
    lower, upper = (end.formula for end in ends if end.formula)
    a, estimand = problem.statement.action, problem.statement.estimand
    return {
        # The interval covers the estimand if it starts at or below it, unless it also ends below it.
        "coverage": Criterion(problem, ((lower, indicator(a <= estimand)), (upper, -indicator(a < estimand)))),
        "length": Criterion(problem, ((upper, a - estimand), (lower, estimand - a))),
    }


def _added(formulas: Sequence[Formula]) -> Formula:
    if len(formulas) == 1:
        return formulas[0]
    total = sp.Add(*(formula.expr for formula in formulas))
    known = dict.fromkeys(condition for formula in formulas for condition in formula.known)
    accepted = frozenset().union(*(formula.accepted for formula in formulas))
    return Formula(formulas[0].name, total, known=tuple(known), accepted=accepted)
