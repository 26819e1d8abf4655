"""Simulated samples from any law of one observation, under any scheme.

The cumulative hazard -log S(X) of a continuous observation is a unit exponential, whatever its law. So every scheme is
drawn on that scale, where order statistics and records are sums of independent exponentials (Renyi, 1953), and is then
taken to the observations' own scale by the inverse of the distribution function.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.core.nodes import Guide, Root, WholeRoot
from derive.core.symbols import bound, substitute, symbol
from derive.errors import DeriveError
from derive.model.sample import Sample
from derive.model.schemes import RECORDS
from derive.numeric.cases import evaluate_cases
from derive.study.design import SamplePlan
from derive.study.results import NUMERIC_DIGITS

_CHANCE = symbol("_chance")
Cases = dict[str, Any]  # by symbol: a number, an array with an entry for each case, or a column's cases by rows


def at_cases(expr: sp.Expr, values: Mapping[str, Any], digits: int = NUMERIC_DIGITS) -> np.ndarray:
    """NaN stands for a case that has no value."""
    if missing := sorted(s.name for s in expr.free_symbols if s.name not in values):
        raise DeriveError(f"The table needs a value for {', '.join(missing)}.")
    return np.asarray(evaluate_cases(expr, {s: values[s.name] for s in expr.free_symbols}, digits))


@dataclass(frozen=True)
class Draws:
    """Observations of one sample's law."""

    sample: Sample
    values: Mapping[str, Any]  # the parameters and the constants; a covariate has an entry for each unit

    def quantiles(self, hazards: np.ndarray) -> np.ndarray:
        """The least x whose cumulative hazard reaches each of these. Each tail is solved where it keeps its digits."""
        tails, found = self.sample.tails, np.empty(hazards.shape)
        lower = hazards < np.log(2)
        for chosen, gap, chances in (
            (lower, tails.distribution_function - _CHANCE, -np.expm1(-hazards)),
            (~lower, _CHANCE - tails.survival, np.exp(-hazards)),
        ):
            if chosen.any():
                columns = {_CHANCE.name: chances, **self.covariates(hazards.shape)}
                _, first, copies = np.unique(
                    [column[chosen] for column in columns.values()], axis=1, return_index=True, return_inverse=True
                )
                cases = {name: column[chosen][first] for name, column in columns.items()}
                found[chosen] = at_cases(self._root(gap), {**self.values, **cases})[copies.ravel()]
        if not np.isfinite(found).all():
            raise DeriveError("Observations could not be drawn at these true values: some lie beyond double precision.")
        return found

    def covariates(self, shape: tuple[int, ...]) -> dict[str, np.ndarray]:
        """Every case has the same design."""
        columns = {w.name: np.array(self.values[w.name], dtype=float) for w in self.sample.covariates}
        return {name: np.broadcast_to(column, shape) for name, column in columns.items()}

    def records(self, depths: np.ndarray, upper: bool) -> np.ndarray:
        """Beyond a record the tail falls by a uniform factor, and a count must pass the last record strictly."""
        law, tails = self.sample.observation, self.sample.tails

        def beyond(depth: np.ndarray) -> np.ndarray:
            with np.errstate(divide="ignore"):
                hazards = np.where(depth > 1, -np.log1p(-np.exp(-depth)), -np.log(-np.expm1(-depth)))
            return self.quantiles(depth if upper else hazards)

        if not law.discrete:
            return beyond(depths.cumsum(axis=1))
        if not (upper and law.high is sp.oo):
            raise DeriveError("Counts with a bound may run out of records, so no number of them can be planned.")
        found = [beyond(depths[:, :1])]
        for i in range(1, depths.shape[1]):
            left = at_cases(tails.survival, {**self.values, law.variable.name: found[-1][:, 0]})
            found.append(beyond((depths[:, i] - np.log(left))[:, None]))
        return np.hstack(found)

    def _root(self, gap: sp.Expr) -> sp.Expr:
        law, x = self.sample.observation, bound("x")
        intervals, inside = sp.Tuple(sp.Tuple(x, law.low, law.high)), {law.variable: x}
        if law.discrete:
            return WholeRoot(substitute(gap, inside), intervals, sp.Tuple())
        return Root(substitute(gap, inside), intervals, sp.Tuple(Guide(x, intervals, substitute(law.density, inside))))


@dataclass(frozen=True)
class Observed:
    """Several runs of one sample's plan. A row has its times in order, and the first of them are failures."""

    plan: SamplePlan
    times: np.ndarray
    failures: np.ndarray
    covariates: dict[str, np.ndarray]

    def cases(self, chosen: np.ndarray, constants: Mapping[str, Any]) -> Cases:
        """The columns and the statistics of some runs, which must have one number of failures."""
        sample, plan = self.plan.sample, self.plan
        count, times = int(self.failures[chosen[0]]), self.times[chosen]
        cases: Cases = plan.values | {sample.failures.name: sp.Integer(count)}
        stop = np.full(len(chosen), np.inf if plan.stop is None else float(plan.stop))
        if plan.scheme in ("type-2", "hybrid"):
            stop = np.minimum(stop, times[:, plan.failures - 1])
        if "t_s" in sample.names:
            cases[sample.names["t_s"].name] = stop
        for rows in sample.groups:
            failed = rows.group.kind == "failed"
            part = slice(0, count) if failed else slice(count, None)
            cases[rows.columns["x"].name] = times[:, part] if failed else np.minimum(times[:, part], stop[:, None])
            cases |= {name.name: self.covariates[w.name][chosen, part] for w, name in rows.covariates.items()}
        for statistic in (*sample.sizes, *sample.statistics):
            if statistic.symbol.name not in cases and statistic.definition is not None:
                cases[statistic.symbol.name] = at_cases(statistic.definition, {**constants, **cases})
        return cases


def observe(plan: SamplePlan, values: Mapping[str, Any], exponentials: np.ndarray) -> Observed:
    """The runs that these unit exponentials give. A row has one for each observation that is drawn."""
    draws, failures = Draws(plan.sample, values), np.full(len(exponentials), plan.failures)
    if plan.scheme in RECORDS:
        return Observed(plan, draws.records(exponentials, plan.scheme == "upper-records"), failures, {})
    if plan.scheme == "progressive":
        # The wait for the next failure among m units at risk is an exponential of rate m.
        return Observed(plan, draws.quantiles((exponentials / plan.at_risk).cumsum(axis=1)), failures, {})
    times = draws.quantiles(exponentials)
    order = times.argsort(axis=1)
    covariates = {name: np.take_along_axis(w, order, axis=1) for name, w in draws.covariates(times.shape).items()}
    if plan.stop is not None:
        failures = np.minimum(failures, (times <= float(plan.stop)).sum(axis=1))
    return Observed(plan, np.take_along_axis(times, order, axis=1), failures, covariates)


def from_hazards(plan: SamplePlan, hazards: np.ndarray) -> np.ndarray:
    """The exponentials from which `observe` makes the samples that have these cumulative hazards, in order."""
    return np.diff(hazards, prepend=0) * plan.at_risk if plan.scheme in (*RECORDS, "progressive") else hazards


def observed_cases(
    plans: Sequence[SamplePlan], values: Mapping[str, Any], exponentials: Sequence[np.ndarray]
) -> Iterator[tuple[np.ndarray, Cases]]:
    """Some of the runs, and the values of their symbols. Runs with like numbers of failures make one array."""
    observed = [observe(plan, values, own) for plan, own in zip(plans, exponentials, strict=True)]
    _, kinds = np.unique([sample.failures for sample in observed], axis=1, return_inverse=True)
    for kind in np.unique(kinds):
        chosen = np.flatnonzero(kinds == kind)
        yield chosen, {name: value for sample in observed for name, value in sample.cases(chosen, values).items()}


def further_observations(sample: Sample, values: Mapping[str, Any], hazards: np.ndarray) -> np.ndarray:
    """One for each hazard. A covariate w has the value of w_new."""
    covariates = {w.name: at_cases(symbol(f"{w}_new"), values) for w in sample.covariates}
    return Draws(sample, {**values, **covariates}).quantiles(hazards[:, None])[:, 0]


def one_case(cases: Cases, index: int, columns: Collection[str] = ()) -> dict[str, Any]:
    """A column that all the cases share has one dimension, as has a number that differs between them."""
    return {
        name: value[index].tolist() if isinstance(value, np.ndarray) and value.ndim > (name in columns) else value
        for name, value in cases.items()
    }
