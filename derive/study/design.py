"""What a study varies: the plans of the samples, and the true values of the parameters."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, product
from typing import Any

import numpy as np
import sympy as sp

from derive.core.symbols import names_in
from derive.errors import DeriveError, nearest
from derive.model.sample import Sample
from derive.model.schemes import RECORDS, read_scheme
from derive.problem import Problem
from derive.study.keys import as_list, as_table, by_symbol, exact_number, is_list
from derive.study.problem_file import ProblemFile
from derive.study.sample_values import keyed, statistics_from, stopping_time
from derive.syntax import read_name

REPLICATIONS, SEED = 2000, 1
MOST_ROWS, MOST_REPLICATIONS = 2000, 1_000_000
LARGEST_SIZE, LARGEST_WITH_COVARIATES = 10**12, 100_000
WITHDRAWN = "withdrawn"


@dataclass(frozen=True, eq=False)
class SamplePlan:
    """How one sample is to be observed."""

    sample: Sample
    scheme: str
    size: int
    failures: int  # the most that are waited for
    withdrawn: tuple[int, ...] = ()  # at each failure of a progressive test
    stop: sp.Expr | None = None  # the time at which a type-1 or a hybrid test ends at the latest
    covariates: dict[str, tuple] = field(default_factory=dict)  # each with an entry for every unit
    taken: tuple[str, ...] = ()  # the names for which the file's `values` served, since the plan left them open

    @property
    def shown(self) -> dict[str, Any]:
        """The plan as a table's first columns give it."""
        sample, shown = self.sample, {self.sample.size.name: sp.Integer(self.size)}
        if self.scheme in ("type-2", "hybrid", "progressive"):
            shown[sample.failures.name] = sp.Integer(self.failures)
        if self.stop is not None:
            shown[stopping_time(sample)] = self.stop
        if self.withdrawn:
            shown[keyed(WITHDRAWN, sample)] = self.withdrawn
        return shown

    @cached_property
    def at_risk(self) -> np.ndarray:
        """The number of units on test before each observation that is drawn. A record follows one unit at a time."""
        if self.scheme in RECORDS:
            return np.ones(self.size)
        leaving = 1 + np.array(self.withdrawn) if self.withdrawn else np.ones(self.size)
        return leaving[::-1].cumsum()[::-1]

    @cached_property
    def values(self) -> dict[str, Any]:
        """Of the symbols that the plan fixes. A hybrid test's number of failures is not among them."""
        sample = self.sample
        values: dict[str, Any] = {sample.size.name: sp.Integer(self.size)}
        if self.scheme in ("type-2", "progressive"):
            values[sample.failures.name] = sp.Integer(self.failures)
        if self.scheme == "type-1":
            values[stopping_time(sample)] = self.stop
        if self.withdrawn:
            values[sample.groups[0].columns[WITHDRAWN].name] = self.withdrawn
        if self.covariates and self.scheme == "complete":
            values |= statistics_from(sample, self.covariates)
        return values | self.covariates


@dataclass(frozen=True)
class Design:
    plans: list[tuple[SamplePlan, ...]]  # each has a part for every sample
    truths: list[dict[str, sp.Expr]]
    constants: dict[str, Any]  # the file's values, without those that the study varies or averages over
    replications: int
    seed: int
    states_replications: bool  # then a simulation is preferred to an exact way that takes seconds for each number


def read_design(file: ProblemFile) -> Design:
    """From the file's `study`. What that leaves open comes from its `values`."""
    problem, keys = file.problems[0], file.study
    problem.data.require_sample("table of risks")
    samples = list(problem.samples.values())
    stated_plans = _stated_plans(keys, samples)
    truths = [_truths(file, stated) for stated in islice(_stated_truths(keys.get("true", {}), problem), MOST_ROWS + 1)]
    require_few_rows(len(stated_plans) * len(truths))
    plans = [_plan(problem, samples, stated, file.values) for stated in stated_plans]
    varied = names_in(*problem.statement.parameters, problem.statement.action)
    varied |= {name.name for sample in samples for name in sample.names.values()}
    varied |= {stopping_time(part.sample) for part in plans[0] if part.stop is not None}
    replications = _whole("The number of replications", keys.get("replications", REPLICATIONS), least=2)
    if replications > MOST_REPLICATIONS:
        raise DeriveError(f"The limit is {MOST_REPLICATIONS:,} replications, and {replications:,} are asked for.")
    constants = {name: value for name, value in file.values.items() if name not in varied}
    seed = _whole("The seed", keys.get("seed", SEED), least=0)
    return Design(plans, truths, constants, replications, seed, "replications" in keys)


def require_few_rows(count: int) -> None:
    if count > MOST_ROWS:
        raise DeriveError(f"That table would have more than {MOST_ROWS} rows, which is the limit. Ask for fewer.")


def refuse_unused(file: ProblemFile, names: Iterable[str]) -> None:
    """Refuses a value that was given for this study alone, if the study would pass over it."""
    design = read_design(file)
    used = {*design.constants, *(name for plan in design.plans for part in plan for name in part.taken)}
    stated = _stated_truths(file.study.get("true", {}), file.problems[0])
    used |= {name for case in stated for name in design.truths[0] if name not in case}
    if unused := [name for name in names if read_name(name).name not in used]:
        raise DeriveError(
            f"The study varies {unused[0]} or averages over it, so it has no use for the value given. Leave that out."
        )


def _stated_plans(keys: Mapping[str, Any], samples: Sequence[Sample]) -> list[dict[str, Any]]:
    """`sizes` and `withdrawn` are short for `plans`, and hold for every sample."""
    sizes = [{sample.size.name: size for sample in samples} for size in as_list(keys.get("sizes", []))]
    withdrawals = as_list(keys.get(WITHDRAWN, []))
    if withdrawals and not all(map(is_list, withdrawals)):
        withdrawals = [withdrawals]
    progressive = [{WITHDRAWN: plan} for plan in withdrawals]
    if sizes and progressive:
        if len(sizes) not in (1, len(progressive)):
            raise DeriveError("A progressive plan fixes the size. Give a `withdrawn` for each size, and omit `sizes`.")
        sizes, progressive = [], [sizes[i % len(sizes)] | plan for i, plan in enumerate(progressive)]
    tables = [dict(as_table("plans", table)) for table in as_list(keys.get("plans", []))]
    return [*sizes, *progressive, *tables] or [{}]


def _plan(
    problem: Problem, samples: Sequence[Sample], stated: Mapping[str, Any], values: Mapping[str, Any]
) -> tuple[SamplePlan, ...]:
    parts = tuple(_sample_plan(sample, _scheme_name(problem, sample), stated, values) for sample in samples)
    known = {name for part in parts for name in part.shown}
    if any(part.withdrawn for part in parts):
        known.add(WITHDRAWN)
    if stray := sorted(stated.keys() - known):
        if stray[0] == WITHDRAWN:
            raise DeriveError("Units are withdrawn only from a progressive test. Give `scheme` as progressive.")
        advice = nearest(stray[0], known) or f" Under this scheme it gives {', '.join(sorted(known))}."
        raise DeriveError(f"A plan has no entry {stray[0]!r}.{advice}")
    return parts


def _scheme_name(problem: Problem, sample: Sample) -> str:
    """As it was stated: a sample with covariates keeps only the groups of rows that its scheme makes."""
    scheme = problem.statement.scheme
    name = read_scheme(scheme.get(sample.key) if isinstance(scheme, Mapping) else scheme).name
    if name == "censored" or (name == "progressive" and sample.covariates):
        raise DeriveError("A study needs to know which units are censored. Choose type-1, type-2 or hybrid.")
    return name


def _sample_plan(sample: Sample, scheme: str, stated: Mapping[str, Any], values: Mapping[str, Any]) -> SamplePlan:
    taken = []

    def needed(name: str, meaning: str, advice: str) -> Any:
        if name in stated:
            return stated[name]
        if name not in values:
            raise DeriveError(f"The table needs values of {name}, {meaning}. Give them with {advice}.")
        taken.append(name)
        return values[name]

    n, n_f = sample.size.name, sample.failures.name
    if scheme == "progressive":
        return _progressive(sample, stated, values)
    columns = {w.name: as_list(needed(w.name, "a covariate", f"--set '{w}=[1,2,3]'")) for w in sample.covariates}
    lengths = set(map(len, columns.values()))
    if lengths:
        values = {n: max(lengths), **values}
    size = _whole(f"The size {n}", needed(n, "the size of the sample", "--sizes, as in --sizes 10,20,50"))
    if size > (largest := LARGEST_WITH_COVARIATES if columns else LARGEST_SIZE):
        raise DeriveError(f"The size {n} may be at most {largest:,}.")
    if any(size % length for length in lengths):
        raise DeriveError(f"The covariates are repeated to fill the sample, so their number must divide {n} = {size}.")
    failures, stop = size, None
    if scheme in ("type-2", "hybrid"):
        failures = _whole(n_f, needed(n_f, "the failure at which the test stops", f"--set {n_f}=8 or --plan"))
        if failures > size:
            raise DeriveError(f"A test of {n} = {size} units cannot wait for {n_f} = {failures} failures.")
    if scheme in ("type-1", "hybrid"):
        t_0 = stopping_time(sample)
        stop = exact_number(t_0, needed(t_0, "the time at which the test stops", f"--set {t_0}=2 or --plan"))
    covariates = {name: tuple(column) * (size // len(column)) for name, column in columns.items()}
    return SamplePlan(sample, scheme, size, failures, (), stop, covariates, tuple(taken))


def _progressive(sample: Sample, stated: Mapping[str, Any], values: Mapping[str, Any]) -> SamplePlan:
    column = sample.groups[0].columns[WITHDRAWN].name
    planned = stated.get(keyed(WITHDRAWN, sample), stated.get(WITHDRAWN))
    given = values.get(column) if planned is None else planned
    if given is None or not as_list(given):
        raise DeriveError("A progressive test needs the units withdrawn at each failure, as in --withdrawn 0,0,3,5.")
    withdrawn = tuple(_whole("A number of units withdrawn", count, least=0) for count in as_list(given))
    plan = SamplePlan(sample, "progressive", len(withdrawn) + sum(withdrawn), len(withdrawn), withdrawn)
    for name, count in ((sample.size.name, plan.size), (sample.failures.name, plan.failures)):
        if name in stated and exact_number(name, stated[name]) != count:
            raise DeriveError(f"The plan {','.join(map(str, withdrawn))} has {name} = {count}, not {stated[name]}.")
    return replace(plan, taken=(column,)) if planned is None else plan


def _stated_truths(given: Any, problem: Problem) -> Iterator[dict[str, sp.Expr]]:
    """A table for each case, in which a list gives a case for each value. One parameter needs no name."""
    parameters = [parameter.name for parameter in problem.statement.parameters]
    for case in as_list(given) or [{}]:
        if not isinstance(case, Mapping) and len(parameters) > 1:
            example = ",".join(f"{name}=1" for name in parameters)
            raise DeriveError(f"There are several parameters, so name each true value, as in --true {example}.")
        table = by_symbol("true", {"true": case}) if isinstance(case, Mapping) else {parameters[0]: case}
        if stray := [name for name in table if name not in parameters]:
            raise DeriveError(f"A true value is for a parameter, {' or '.join(parameters)}, and not for {stray[0]}.")
        for numbers in product(*(as_list(value) or [""] for value in table.values())):
            yield {name: exact_number(name, number) for name, number in zip(table, numbers, strict=True)}


def _truths(file: ProblemFile, stated: Mapping[str, sp.Expr]) -> dict[str, sp.Expr]:
    """A hyperparameter needs no true value, unless it is estimated."""
    statement, known = file.problems[0].statement, {**file.values, **stated}
    used = names_in(*statement.likelihoods.values(), *(problem.statement.incurred_loss for problem in file.problems))
    used |= {parameter.name for sample in file.problems[0].samples.values() for parameter in sample.parameters}
    names = [parameter.name for parameter in statement.parameters if parameter.name in used]
    if missing := [name for name in names if name not in known]:
        example = ",".join(f"{name}=1" for name in names) if len(names) > 1 else "0.5,1,2"
        raise DeriveError(f"The table needs values of {', '.join(missing)}. Give them as in --true {example}.")
    return {name: exact_number(name, known[name]) for name in names}


def _whole(subject: str, value: Any, least: int = 1) -> int:
    try:
        number = exact_number(subject, value)
    except DeriveError:
        number = sp.nan
    if not (number.is_Integer and number >= least):
        shown = f"{float(value):g}" if isinstance(value, sp.Expr) and value.is_real else value
        raise DeriveError(f"{subject} must be a whole number from {least} up, not {shown}.")
    return int(number)
