"""One set of observations under a problem file: the statistics, the posterior, and the value of each quantity."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy as sp

from derive.calculus.abbreviations import resolved
from derive.core.nodes import SampleSum
from derive.core.progress import Progress, silent
from derive.core.symbols import Bound, symbol
from derive.data.observations import Observations
from derive.data.space import how_to_set
from derive.data.summaries import SampleData, Summary
from derive.distribution import Distribution
from derive.errors import DeriveError
from derive.numeric.evaluate import OutOfTime, evaluate, time_limit
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.quantities import offered
from derive.study.results import DIGITS, Result, results
from derive.syntax import to_text

SHOWN_DIGITS, FEWEST_DIGITS = 10, 6
_SECONDS, _ROWS_IN_A_SECOND = 10, 20_000
_MANY_ROWS = 50
_TWINS = {"median": "lower", "upper": "lower", "hpd_lower": "lower", "hpd_upper": "hpd_lower"}  # found by the same work


@dataclass(frozen=True)
class Estimates:
    """What one loss gives for one estimand."""

    problem: Problem
    results: dict[str, Result]


@dataclass(frozen=True, repr=False)
class Fit:
    file: ProblemFile  # under the scheme of these data, with their statistics and columns among its values
    observations: Observations
    samples: Mapping[str, SampleData]  # by key
    statistics: tuple[Summary, ...]
    notes: tuple[str, ...]
    progress: Progress = field(default=silent, compare=False)

    @property
    def source(self) -> str | None:
        """The data file."""
        return self.observations.columns["x"].source

    @property
    def column(self) -> str:
        return self.observations.columns["x"].name

    @property
    def size(self) -> int:
        unlisted = (
            int(data.grouped.plan[data.sample.size]) - data.observations.units["failed"]
            for data in self.samples.values()
            if data.grouped.plan
        )
        return sum(self.observations.units.values()) + sum(unlisted)

    @property
    def failures(self) -> int:
        return self.observations.units["failed"]

    @property
    def censored(self) -> int:
        return self.size - self.failures

    @property
    def survival(self) -> sp.Expr | None:
        """P(X > x), where there is one sample and its likelihood needs it."""
        sample, *others = (data.sample for data in self.samples.values())
        return None if others or sample.scheme.name == "complete" else sample.tails.survival

    @property
    def values(self) -> dict[str, Any]:
        return self.file.values

    @property
    def posterior(self) -> Any:
        return self.file.problems[0].posterior

    @property
    def posterior_values(self) -> dict[str, Any]:
        return self.values_of(self.posterior) if isinstance(self.posterior, Distribution) else {}

    def values_of(self, law: Distribution) -> dict[str, Any]:
        """The arguments of a law that has a name, as far as they have values."""
        numbers, names = by_symbol(self.values), resolved(law.definitions)
        arguments = {name: expr.xreplace(names) for name, expr in law.parameters.items()}
        return {name: evaluate(e, numbers, DIGITS) for name, e in arguments.items() if e.free_symbols <= numbers.keys()}

    @cached_property
    def refusal_of_posterior(self) -> DeriveError | None:
        """Why there is no posterior for these data, as where it is improper."""
        self.progress("Deriving the posterior")
        try:
            density = self.posterior.pdf
            density.require(self.file.values_for({*density.accepted, *density.symbols}))
        except DeriveError as refusal:
            return refusal
        return None

    @cached_property
    def rows(self) -> tuple[Estimates, ...]:
        """A refusal stands in its own result, and costs no other."""
        valued: dict[int, Result] = {}  # the losses share the formulas of their estimand
        found: dict[Problem, dict[str, Result]] = {problem: {} for problem in self.file.problems}
        for problem, result in derived_results(self.file, self.values, self.progress):
            if result.formula is not None:
                if id(result.formula) not in valued:
                    valued[id(result.formula)] = self._valued(result, found[problem])
                result = replace(valued[id(result.formula)], quantity=result.quantity, problem=problem)
            found[problem][result.name] = result
        return tuple(Estimates(problem, own) for problem, own in found.items())

    def _valued(self, result: Result, earlier: Mapping[str, Result]) -> Result:
        """What every fit gives unasked has less time than a loss's values, and no more once its twin has run out."""
        digits = _digits_for(result.formula.expr, self.values) if result.formula else (None, None)
        if result.quantity is None or result.quantity.scope != "estimand":
            return result.at(self.values, *digits)
        twin = earlier.get(_TWINS.get(result.name, ""))
        if twin and isinstance(twin.refusal, OutOfTime):
            return replace(result, refusal=twin.refusal)
        with time_limit(_SECONDS + len(self.observations) // _ROWS_IN_A_SECOND):
            return result.at(self.values, *digits)

    @property
    def results(self) -> dict[Any, dict[str, Any]]:
        """The value of each quantity that has one, by loss; or by (estimand, loss) if there are several estimands."""
        return {key: {n: r.value for n, r in row.results.items() if r.value is not None} for key, row in self._keyed()}

    @property
    def refused(self) -> dict[Any, dict[str, str]]:
        """The reason for each quantity that has no value, under the same keys."""
        return {key: {n: str(r.refusal) for n, r in row.results.items() if r.refusal} for key, row in self._keyed()}

    def _keyed(self) -> Iterator[tuple[Any, Estimates]]:
        several = len(self.file.by_estimand()) > 1
        for row in self.rows:
            loss = row.problem.loss_name
            yield (to_text(row.problem.statement.estimand), loss) if several else loss, row

    @property
    def estimator(self) -> Any:
        return self._only("estimator")

    @property
    def posterior_risk(self) -> Any:
        return self._only("posterior_risk")

    def _only(self, name: str) -> Any:
        if len(self.rows) > 1:
            raise DeriveError(
                f"There are several rows. Choose one: fit.results[{next(iter(self.results))!r}][{name!r}]."
            )
        result = self.rows[0].results[name]
        if result.value is None:
            raise result.refusal or _lacking(result.title, result.missing)
        return result.value

    def table(self) -> dict[str, list[Any]]:
        """Columns, with a row for each estimand and loss. A quantity that has no value is None."""
        columns: dict[str, list[Any]] = {
            "estimand": [to_text(row.problem.statement.estimand) for row in self.rows],
            "loss": [row.problem.loss_name for row in self.rows],
        }
        for name in dict.fromkeys(name for row in self.rows for name in row.results):
            found = (row.results.get(name, Result()) for row in self.rows)
            columns[name] = [None if r.value is None else r.choice or float(r.value) for r in found]
        return columns

    def to_frame(self) -> Any:
        return data_frame(self.table())

    def __repr__(self) -> str:
        lines = [f"Fit to {self.size} observations" + (f", {self.censored} of them censored" if self.censored else "")]
        for key, row in self._keyed():
            shown = [(name, row.results[name]) for name in ("estimator", "posterior_risk")]
            values = [
                f"{name} = {r.choice or format(float(r.value), '.10g')}" for name, r in shown if r.value is not None
            ]
            lines.append(f"  {key if isinstance(key, str) else ', '.join(key)}: {', '.join(values) or 'no estimate'}")
        return "\n".join(lines)


def _digits_for(expr: sp.Expr, values: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Those to ask for, and the fewest to accept. Doubles confirm 10 of a double integral over rows, but not 12.

    A sum that has both variables is taken at every node. Over many rows it would take minutes in a wider type.
    """
    inner = (part for integral in expr.atoms(sp.Integral) for part in integral.function.atoms(sp.Integral))
    nested = sp.Tuple(*inner, *(integral for integral in expr.atoms(sp.Integral) if len(integral.limits) > 1))
    if not (sums := nested.atoms(SampleSum)):
        return None, None
    rows = sum(len(values.get(total.columns[0].name, ())) for total in sums if len(total.atoms(Bound)) > 1)
    return SHOWN_DIGITS, FEWEST_DIGITS if rows >= _MANY_ROWS else None


def data_frame(columns: Mapping[str, Any]) -> Any:
    try:
        import pandas
    except ImportError:
        raise DeriveError("A DataFrame needs pandas. Install it, or use table(), which gives the columns.") from None
    return pandas.DataFrame(columns)


def derived_results(
    file: ProblemFile, valued: Mapping[str, Any], progress: Progress
) -> Iterator[tuple[Problem, Result]]:
    """The formula or the refusal of each quantity that a fit gives. `valued` has the symbols that will have values."""
    wanted = [
        (problem, quantity)
        for problem in file.problems
        for quantity in offered(file, problem).values()
        if (quantity.usual or quantity.needs == "over" or quantity.name == "maximum_likelihood")
        and not quantity.is_distribution
        and (quantity.scope != "estimand" or problem.statement.names_estimand)
        and (not quantity.at_action or problem.statement.action.name in valued)
    ]
    for done, (problem, quantity) in enumerate(wanted):
        progress(quantity.label, done, len(wanted))
        result = results(file, problem, [quantity.name], strict=False)[quantity.name]
        # A symbol that runs over a class or has a hyperprior needs no value: their results stand in for the estimate.
        needed = result.formula.symbols if result.formula else ()
        if missing := [name for name in needed if name not in (*valued, *file.over, *file.hyperparameters)]:
            raise _lacking(result.title, missing)
        yield problem, result


def _lacking(title: str, names: Sequence[str]) -> DeriveError:
    return DeriveError(f"{title}: there is no value for {', '.join(names)}. {how_to_set(names)}")


def by_symbol(values: Mapping[str, Any]) -> dict[sp.Symbol, Any]:
    return {symbol(name): value for name, value in values.items()}
