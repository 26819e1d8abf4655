"""A test of a simulated mean at samples so rare that no replication meets them, though they may make it infinite.

A sample is a function of independent unit exponentials E, the normalised spacings of its cumulative hazards. So a mean
is an integral over each log E, of the loss times the product of E exp(-E). That integrand is followed along a few
paths, on which observations near an end of their range or draw together. The mean is refused if the integrand does not
fall at the end of a path, or far exceeds its usual size. That is evidence and no proof, so the mean is only unknown.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from derive.core.nodes import columns_of
from derive.core.symbols import names_in
from derive.errors import DeriveError
from derive.formula import Formula
from derive.numeric.evaluate import enclose, time_limit
from derive.study.criteria import Criterion, predicted
from derive.study.design import SamplePlan
from derive.study.draws import Cases, at_cases, from_hazards, further_observations, observed_cases, one_case
from derive.study.results import Result, own_values

DIGITS = 3
_SMALL = np.array([1e-2, 1e-4, 1e-6])  # the steps of a spacing that vanishes
_LARGE = np.array([4.0, 16.0, 64.0])  # and those of a hazard that grows
_STEPS = len(_SMALL)
_CENTRES = (1e-8, 1e-2, 0.7, 8.0)  # the hazards at which observations draw together
_LEAST_FALL, _MOST_EXCESS = math.log(2), math.log(1000)
_DISTINCT = 6  # observations of a sample, besides those at its ends
_SECONDS = 0.5  # for one estimate beyond the range of doubles
_DOUBT = (
    "A mean is left unknown, since it may be infinite or far above what a simulation shows: towards samples too rare "
    "to be drawn, what is averaged grows faster than their chance falls."
)


@dataclass(frozen=True, eq=False)
class Path:
    """Samples that are each more extreme than the one before. A spacing that the path does not move is 1."""

    spacings: dict[SamplePlan | str, np.ndarray]  # a row for each step; a further observation goes by its name
    narrowing: Any = 1.0  # at each step, the share of its usual width that the neighbourhood of the sample has

    @cached_property
    def log_chances(self) -> np.ndarray:
        """Of each step's neighbourhood, relative to that of a usual sample."""
        every = np.column_stack(list(self.spacings.values()))
        return (np.log(every) + 1 - every).sum(axis=1) + np.log(self.narrowing)


class _Samples(NamedTuple):
    paths: Sequence[Path]
    groups: list[tuple[np.ndarray, Cases]]  # the numbers of some samples, and the values of their symbols
    further: Cases


class ExtremeSamples:
    """Those of one set of plans and true values. They are numbered along each path in turn."""

    def __init__(self, criteria: Collection[Criterion], plans: Sequence[SamplePlan], values: Mapping[str, Any]) -> None:
        self._plans, self._values, self._predicted = plans, values, predicted(criteria)
        self._doubles, self._ball = cache(self._in_doubles), cache(self._as_ball)

    def checked(self, criterion: Criterion, mean: Result, replications: int) -> Result:
        """The simulated mean, or the reason to distrust it."""
        if mean.standard_error is None:
            return mean
        usual = math.log(abs(mean.value) + mean.standard_error * math.sqrt(replications) or 1.0)
        for number, path in enumerate(self._samples.paths):
            losses = np.array([self._log_loss(criterion, number * _STEPS + step) for step in range(_STEPS)])
            # A loss counts as at least its usual size, so that it cannot seem to rise by leaving a zero.
            heights = (np.maximum(losses - usual, 0) + path.log_chances)[~np.isnan(losses)]
            if (heights > _MOST_EXCESS).any() or (len(heights) > 1 and heights[-1] > heights[-2] - _LEAST_FALL):
                return Result(refusal=DeriveError(_DOUBT))
        return mean

    @cached_property
    def _samples(self) -> _Samples:
        """A heavy tail may take a path beyond double precision, and that path is then left out."""
        paths = list(_paths(self._plans, self._predicted, self._values))
        return self._drawn(paths) or self._drawn([p for p in paths if self._drawn([p])]) or _Samples([], [], {})

    def _drawn(self, paths: Sequence[Path]) -> _Samples | None:
        def stacked(key: SamplePlan | str, usual: np.ndarray) -> np.ndarray:
            return np.concatenate([path.spacings.get(key, usual) for path in paths])

        if not paths:
            return None
        exponentials = [from_hazards(plan, _hazards(plan, stacked(plan, _usual(plan)))) for plan in self._plans]
        try:
            further = {
                name: further_observations(sample, self._values, stacked(name, np.ones(_STEPS)))
                for name, sample in self._predicted.items()
            }
            return _Samples(paths, list(observed_cases(self._plans, self._values, exponentials)), further)
        except DeriveError:
            return None

    def _log_loss(self, criterion: Criterion, number: int) -> float:
        """The logarithm of its size, which may be far beyond a double. NaN where there is no estimate or no loss."""
        known = {**self._values, **one_case(self._samples.further, number)}
        action, total = criterion.problem.statement.action, arb(0)
        for formula, term in criterion.terms:
            if (estimate := self._ball(formula, number)) is None:
                return math.nan
            try:
                total += enclose(term, {s: estimate if s == action else known[s.name] for s in term.free_symbols})
            except DeriveError:
                return math.nan
        if not total.is_finite():  # even a ball cannot hold it
            return math.inf
        return -math.inf if total.contains(0) else float(abs(total).log())

    def _in_doubles(self, formula: Formula) -> np.ndarray:
        found = np.empty(len(self._samples.paths) * _STEPS)
        with time_limit(0):  # a case that floating point cannot settle is passed over
            for numbers, data in self._samples.groups:
                found[numbers] = formula.evaluate_cases(own_values(formula, {**self._values, **data}), DIGITS)
        return found

    def _as_ball(self, formula: Formula, number: int) -> arb | None:
        """An estimate that may have left the range of doubles is found again alone, unless it is a slow integral."""
        if abs(estimate := self._doubles(formula)[number]) > 0:
            return arb(estimate)
        if formula.expr.has(sp.Integral, sp.Sum):
            return None
        numbers, data = next(group for group in self._samples.groups if number in group[0])
        case = one_case({**self._values, **data}, list(numbers).index(number), names_in(*columns_of(formula.expr)))
        with time_limit(_SECONDS):
            value = Result(formula).at(case, DIGITS).value
        return None if value is None else arb(value)


def _paths(plans: Sequence[SamplePlan], further: Collection[str], values: Mapping[str, Any]) -> Iterator[Path]:
    """Each sample moves alone. Samples that share a parameter also move at once, as one may hold its estimate back."""
    for plan in plans:
        yield from (Path({plan: spacings}) for spacings in _moves(plan))
        yield from _towards_landmarks(plan, values)
    parameters = [parameter for plan in plans for parameter in plan.sample.parameters]
    if len(set(parameters)) < len(parameters):
        yield from (Path(dict(zip(plans, alike, strict=True))) for alike in zip(*map(_moves, plans), strict=False))
    for name in further:
        yield from (Path({name: hazards}) for hazards in (_SMALL, _LARGE))


def _moves(plan: SamplePlan) -> Iterator[np.ndarray]:
    """The first observation falls, and then all of them; the last rises, and then all; and they meet at each centre."""
    yield _spaced(plan, _SMALL)
    yield _spaced(plan, _SMALL, _SMALL)
    last = _usual(plan)
    last[:, plan.failures - 1] = _LARGE * plan.at_risk[plan.failures - 1]
    yield last
    yield _spaced(plan, _LARGE * plan.at_risk[0])
    if len(plan.sample.parameters) > 1:  # one can follow the centre, so that another sees only the spread
        for first in np.multiply(_CENTRES, plan.at_risk[0]):
            yield _spaced(plan, first, _SMALL * min(first, 1))


def _towards_landmarks(plan: SamplePlan, values: Mapping[str, Any]) -> Iterator[Path]:
    """The observations meet at 0 or 1, where powers of them lose a parameter; or the only failure nears the stop."""
    sample, law = plan.sample, plan.sample.observation
    if sample.covariates or law.discrete:
        return
    tail = sample.tails.distribution_function if plan.scheme == "lower-records" else sample.tails.survival
    for place, together in ((0, True), (1, True), (plan.stop, False)):
        if place is None or place in (law.low, law.high):
            continue
        if 0 < (chance := at_cases(tail, {**values, law.variable.name: place})[0]) < 1:
            first = -math.log(chance) * plan.at_risk[0]
            spacings = _spaced(plan, first * (1 - _SMALL), _SMALL * min(first, 1) if together else 1.0)
            yield Path({plan: spacings}, narrowing=_SMALL)


def _hazards(plan: SamplePlan, spacings: np.ndarray) -> np.ndarray:
    """An extreme quantile is slow to find, so each observation in the middle is tied with the nearest of a few."""
    last, places = plan.failures - 1, np.arange(len(plan.at_risk))
    middle = np.round(np.round(places / max(last, 1) * _DISTINCT) / _DISTINCT * last).astype(int)
    inside = (places > 0) & (places < last)
    tied = np.where(inside, np.clip(middle, 1, last - 1), np.minimum(places, last))
    return (spacings / plan.at_risk).cumsum(axis=1)[:, tied]


def _usual(plan: SamplePlan) -> np.ndarray:
    return np.ones((_STEPS, len(plan.at_risk)))


def _spaced(plan: SamplePlan, first: Any, others: Any = 1.0) -> np.ndarray:
    """With these spacings, at each step, before the first failure and between the others."""
    spacings = _usual(plan)
    spacings[:, 0], spacings[:, 1 : plan.failures] = first, np.reshape(others, (-1, 1))
    return spacings
