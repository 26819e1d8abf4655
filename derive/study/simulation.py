"""Averages over simulated samples, with their standard errors, for models whose statistics have no known law."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from derive.core.nodes import columns_of
from derive.core.progress import Progress
from derive.errors import DeriveError, DomainError
from derive.formula import Formula
from derive.study.criteria import Criterion, predicted
from derive.study.design import SamplePlan
from derive.study.draws import Cases, at_cases, further_observations, observed_cases, one_case
from derive.study.results import NUMERIC_DIGITS, Result, own_values

DIGITS = 6  # of each estimate, at least
SPREAD_DIGITS = 4  # to which an estimate must be known beside the spread of the estimates
MOST_OBSERVATIONS = 20_000_000  # in all the replications of one plan
LARGEST_SIZE = 200_000  # the extreme samples of a plan are all held at once
_BATCH_RUNS, _BATCH_OBSERVATIONS = 500, 50_000


@dataclass
class Simulation:
    """The estimates in each replication of one plan at one set of true values. NaN marks a failure."""

    values: dict[str, Any]  # the constants, the true values, and any further observation of each replication
    estimates: dict[Formula, np.ndarray]
    causes: dict[Formula, DeriveError] = field(default_factory=dict)  # of each estimate's first failure

    def failures(self, criteria: Collection[Criterion]) -> tuple[int, DeriveError | None]:
        """The number of replications in which any of their estimates has no value, and the cause of one."""
        formulas = [formula for criterion in criteria for formula in criterion.estimates if formula in self.causes]
        if not formulas:
            return 0, None
        return int(np.isnan([self.estimates[f] for f in formulas]).any(axis=0).sum()), self.causes[formulas[0]]

    def mean(self, criterion: Criterion) -> Result:
        """Over the replications in which its estimates have values."""
        formulas = criterion.estimates
        kept = np.flatnonzero(~np.isnan([self.estimates[formula] for formula in formulas]).any(axis=0))
        if len(kept) < 2:
            return Result(refusal=next(self.causes[formula] for formula in formulas if formula in self.causes))
        action, total = criterion.problem.statement.action.name, np.zeros(len(kept))
        for formula, term in criterion.terms:
            cases = {**self.values, action: self.estimates[formula]}
            cases = {name: value[kept] if isinstance(value, np.ndarray) else value for name, value in cases.items()}
            total += at_cases(term, cases, DIGITS)
            if not (finite := np.isfinite(total)).all():
                return Result(refusal=_why_no_loss(term, one_case(cases, int(finite.argmin()))))
        scale = np.abs(total).max() or 1.0  # or the squares of huge losses would overflow
        error = scale * (total / scale).std(ddof=1) / np.sqrt(len(kept))
        return Result(value=float(scale * (total / scale).mean()), standard_error=float(error))


def simulate(
    criteria: Collection[Criterion],
    plans: Sequence[SamplePlan],
    values: Mapping[str, Any],
    replications: int,
    seed: int,
    progress: Progress,
) -> Simulation:
    """Every plan starts from the same seed, so that its rows do not depend on what else the study contains."""
    if not criteria:
        return Simulation({}, {})
    size = sum(plan.size for plan in plans)
    if size * replications > MOST_OBSERVATIONS:
        raise DeriveError(
            f"{replications:,} replications of {size:,} observations pass the limit of {MOST_OBSERVATIONS:,} "
            "observations. Ask for fewer."
        )
    if size > LARGEST_SIZE:
        raise DeriveError(f"A simulation takes at most {LARGEST_SIZE:,} units in one replication, not {size:,}.")
    generator, batch = np.random.default_rng(seed), max(1, min(_BATCH_RUNS, _BATCH_OBSERVATIONS // size))
    formulas = dict.fromkeys(formula for criterion in criteria for formula in criterion.estimates)
    found = Simulation(dict(values), {formula: np.empty(replications) for formula in formulas})
    estimated = 0
    for start in range(0, replications, batch):
        exponentials = [generator.exponential(size=(min(batch, replications - start), len(p.at_risk))) for p in plans]
        for chosen, data in observed_cases(plans, values, exponentials):
            for formula in formulas:
                progress("simulating", estimated // len(formulas), replications)
                estimated += len(chosen)
                cases = own_values(formula, {**values, **data})
                estimates = np.broadcast_to(_estimates(formula, cases), chosen.shape)
                found.estimates[formula][start + chosen] = np.where(np.isfinite(estimates), estimates, np.nan)
                if formula not in found.causes and not (finite := np.isfinite(estimates)).all():
                    found.causes[formula] = _why_no_estimate(formula, cases, int(finite.argmin()))
    # A prediction is judged against a further observation, which is drawn anew for each replication.
    for name, sample in predicted(criteria).items():
        found.values[name] = further_observations(sample, values, generator.exponential(size=replications))
    return found


def _estimates(formula: Formula, cases: Cases) -> np.ndarray:
    """Estimates that lie close together, far from 0, need more digits to show their errors."""
    rough = formula.evaluate_cases(cases, DIGITS)
    if not len(found := rough[np.isfinite(rough)]):
        return rough
    low, high = np.quantile(found, [0.25, 0.75])
    spread = high - low or np.ptp(found)
    needed = np.ceil(np.log10(max(abs(low), abs(high), spread) / spread)) + SPREAD_DIGITS if spread else NUMERIC_DIGITS
    return rough if needed <= DIGITS else formula.evaluate_cases(cases, int(min(needed, NUMERIC_DIGITS)))


def _why_no_estimate(formula: Formula, cases: Cases, index: int) -> DeriveError:
    case = one_case(cases, index, {column.name for column in columns_of(formula.expr)})
    refusal = Result(formula).at(case, DIGITS).refusal
    return refusal or DeriveError(f"The {formula.title} could not be computed in double precision.")


def _why_no_loss(term: sp.Expr, case: Mapping[str, Any]) -> DeriveError:
    if not Result(Formula("loss", term)).at(case, DIGITS).exists:
        return DomainError("The loss is infinite or undefined at an estimate that a replication gave.")
    return DeriveError("A replication's loss is too large for double precision.")
