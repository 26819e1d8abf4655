"""The table that papers simulate: the bias, mean squared error, risks and coverage of each estimator.

A number is exact wherever the law of the statistics is known. The rest come from one seeded simulation for each plan
and set of true values, except for those that are proved infinite, or that extreme samples put in doubt.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import sympy as sp

from derive.core.nodes import IMPLICIT
from derive.core.progress import Progress, silent
from derive.errors import DeriveError
from derive.formula import Formula
from derive.numeric.evaluate import OutOfTime, time_limit
from derive.numeric.symbolic import hyperu
from derive.problem import Problem
from derive.study.criteria import Criterion, Estimator, estimators
from derive.study.design import Design, SamplePlan, read_design, require_few_rows
from derive.study.divergence import proved_infinite
from derive.study.extreme_samples import ExtremeSamples
from derive.study.problem_file import ProblemFile, read_problem_file
from derive.study.quantities import Quantity
from derive.study.results import NUMERIC_DIGITS, Result
from derive.study.simulation import simulate

EXACT_SECONDS = 20  # for one exact value, after which the rest of that estimator's are simulated
HYPERGEOMETRIC_DIGITS = 9  # of an average of 2F1 or U over two statistics


@dataclass(frozen=True)
class Row:
    plan: dict[str, Any]  # the size, and whatever else the scheme fixes
    truths: dict[str, sp.Expr]
    problem: Problem  # it has the estimand and, for a Bayes or an E-Bayes estimator, the loss
    quantity: Quantity
    estimator: str  # its label: "linex", "linex, E-Bayes" or "maximum likelihood"
    risks: dict[str, Result]  # by the name of each loss
    bias: Result = Result()  # these two are empty for a choice
    mse: Result = Result()
    coverage: Result | None = None  # of the equal-tailed interval, in a Bayes estimator's row
    length: Result | None = None
    failed: int = 0  # replications that gave no estimate or no interval, and are left out of its means
    cause: DeriveError | None = None  # of the first of those

    @property
    def size(self) -> sp.Expr:
        """Of the first sample."""
        return next(iter(self.plan.values()))

    @property
    def truth(self) -> Any:
        """The true value of an only parameter, or the table of several."""
        return next(iter(self.truths.values())) if len(self.truths) == 1 else self.truths

    @property
    def cells(self) -> list[Result]:
        return [cell for cell in (self.bias, self.mse, *self.risks.values(), self.coverage, self.length) if cell]

    @property
    def omits_replications(self) -> bool:
        """Whether it has a simulated mean that is over only some of the replications."""
        return self.failed > 0 and any(cell.standard_error is not None for cell in self.cells)

    @property
    def exact(self) -> bool:
        return not self.failed and all(cell.standard_error is None for cell in self.cells)


@dataclass(frozen=True)
class Study:
    rows: list[Row]
    level: sp.Expr | None  # of the intervals
    replications: int
    seed: int
    constants: dict[str, Any]  # the values that are the same in every row
    notes: tuple[str, ...] = ()


def risk_table(
    problems: Problem | Sequence[Problem] | ProblemFile | str | Path,
    sizes: Sequence[Any] | None = None,
    truths: Sequence[Any] | None = None,
    values: Mapping[str, Any] | None = None,
    progress: Progress = silent,
    *,
    hyperprior: Any = None,
    interval: Any = None,
    withdrawn: Sequence[Any] | None = None,
    plans: Sequence[Mapping[str, Any]] | None = None,
    replications: int | None = None,
    seed: int | None = None,
) -> list[Row]:
    """A row for each plan, true value, estimand and estimator. The keywords are those of a file and of its [study]."""
    if isinstance(problems, str | Path):
        problems = read_problem_file(problems)
    file = problems if isinstance(problems, ProblemFile) else ProblemFile.of(problems)
    file = file.given(values or {}, {}, hyperprior=hyperprior, interval=interval)
    keys = {"sizes": sizes, "true": truths, "withdrawn": withdrawn, "plans": plans}
    return run_study(with_design(file, keys | {"replications": replications, "seed": seed}), progress).rows


def with_design(file: ProblemFile, keys: Mapping[str, Any]) -> ProblemFile:
    """The file with these keys of its [study] replaced. Plans that are given in any form replace all of the file's."""
    given, forms = {key: value for key, value in keys.items() if value is not None}, {"sizes", "withdrawn", "plans"}
    kept = {key: value for key, value in file.study.items() if key not in forms or forms.isdisjoint(given)}
    return replace(file, study=kept | given)


def run_study(file: ProblemFile, progress: Progress = silent) -> Study:
    design = read_design(file)
    settings = list(product(design.plans, design.truths))
    for plans, truths in settings:
        for problem in file.problems:
            point = _point(design, plans, truths)
            problem.require({name: value for name, value in point.items() if name in problem.symbols})
    progress("Deriving the estimators")
    compared, notes = _with_values(file, list(estimators(file)), design)
    require_few_rows(len(settings) * len(compared))
    tabulator = _Tabulator(compared, design)
    rows: list[Row] = []
    for number, (plans, truths) in enumerate(settings, 1):
        place = f"Case {number} of {len(settings)}: " if len(settings) > 1 else ""
        rows += tabulator.rows(plans, truths, partial(_prefixed, progress, place))
    if file.problems[0].statement.choices:
        notes += ("Where several choices tie for the best, the last of them is taken.",)
    return Study(rows, file.level, design.replications, design.seed, design.constants, notes)


def _prefixed(progress: Progress, place: str, text: str, done: int = 0, total: int = 0) -> None:
    progress(f"{place}{text}".capitalize(), done, total)


def _point(design: Design, plans: Iterable[SamplePlan], truths: Mapping[str, sp.Expr]) -> dict[str, Any]:
    return design.constants | {name: value for plan in plans for name, value in plan.values.items()} | dict(truths)


def _with_values(file: ProblemFile, compared: list[Estimator], design: Design) -> tuple[list[Estimator], tuple]:
    """A Bayes estimator is left out if all that it lacks is the value of a symbol that has a hyperprior."""
    statement, samples = file.problems[0].statement, file.problems[0].samples.values()
    known = {*design.constants, *design.truths[0], statement.action.name}
    known |= {s.name for sample in samples for s in sample.names.values()}
    known |= {s.name for s in statement.new_observations.values()}
    kept, open_names = [], set()
    for estimator in compared:
        terms = [term for c in estimator.criteria.values() if isinstance(c, Criterion) for term in c.terms]
        missing = {name for formula, term in terms for name in (*formula.symbols, *map(str, term.free_symbols))} - known
        if missing and not (estimator.quantity.name == "estimator" and missing <= set(file.hyperparameters)):
            raise DeriveError(f"The table needs a value for {', '.join(sorted(missing))}. Use `values` or --set.")
        open_names |= missing
        if not missing:
            kept.append(estimator)
    if not open_names:
        return kept, ()
    return kept, (f"The Bayes estimators are left out, since there is no value for {', '.join(sorted(open_names))}.",)


@dataclass
class _Tabulator:
    estimators: Sequence[Estimator]
    design: Design
    too_slow: set[Formula] = field(default_factory=set)  # estimates whose exact averages have run out of time

    def rows(self, plans: Sequence[SamplePlan], truths: dict[str, sp.Expr], progress: Progress) -> Iterator[Row]:
        point, total = _point(self.design, plans, truths), self.design.replications
        every = (criterion for estimator in self.estimators for criterion in estimator.criteria.values())
        criteria = list(dict.fromkeys(criterion for criterion in every if isinstance(criterion, Criterion)))
        found: dict[Criterion, Result] = {}
        for done, criterion in enumerate(criteria):
            progress("averaging over the data", done, len(criteria))
            if result := self._without_simulation(criterion, plans, point):
                found[criterion] = result
        rest = [criterion for criterion in criteria if criterion not in found]
        simulation = simulate(rest, plans, point, total, self.design.seed, progress)
        extremes = ExtremeSamples(rest, plans, point)
        for done, criterion in enumerate(rest):
            progress("trying extreme samples", done, len(rest))
            found[criterion] = extremes.checked(criterion, simulation.mean(criterion), total)
        shown = {name: value for plan in plans for name, value in plan.shown.items()}
        for estimator in self.estimators:
            own = estimator.criteria
            cells = {key: found[c] if isinstance(c, Criterion) else Result(refusal=c) for key, c in own.items()}
            risks = {key.loss_name: cell for key, cell in cells.items() if isinstance(key, Problem)}
            named: dict[str, Any] = {key: cell for key, cell in cells.items() if isinstance(key, str)}
            named["failed"], named["cause"] = simulation.failures([c for c in rest if c in own.values()])
            yield Row(shown, truths, estimator.problem, estimator.quantity, estimator.label, risks, **named)

    def _without_simulation(
        self, criterion: Criterion, plans: Sequence[SamplePlan], point: Mapping[str, Any]
    ) -> Result | None:
        """The exact value, or the reason that there is none to find. None if only a simulation can tell."""
        for estimate in criterion.estimates:
            if not (before_data := Result(estimate).checked(point)).exists:
                return Result(refusal=before_data.refusal)
        if digits := self._exact_digits(criterion, plans):
            # Its conditions tell whether it is finite, even where its value is given up.
            slow = not self.too_slow.isdisjoint(criterion.estimates)
            with time_limit(EXACT_SECONDS):
                exact = criterion.exact.checked(point) if slow else criterion.exact.at(point, digits)
            if exact.value is not None or not exact.exists:
                return exact
            if isinstance(exact.refusal, OutOfTime):
                self.too_slow.update(criterion.estimates)
        refusal = proved_infinite(criterion, plans, point)
        return Result(refusal=refusal) if refusal else None

    def _exact_digits(self, criterion: Criterion, plans: Sequence[SamplePlan]) -> int:
        """0 if there is no exact way. Over two statistics, an estimate that is an integral makes a triple one."""
        if not all(plan.sample.laws or (plan.size == 1 and plan.scheme == "complete") for plan in plans):
            return 0
        estimates = sp.Tuple(*(estimate.expr for estimate in criterion.estimates))
        if sum(len(plan.sample.laws) for plan in plans) < 2 or not estimates.has(*IMPLICIT, sp.hyper, hyperu):
            return NUMERIC_DIGITS
        return 0 if estimates.has(*IMPLICIT) or self.design.states_replications else HYPERGEOMETRIC_DIGITS
