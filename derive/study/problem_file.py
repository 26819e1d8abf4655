"""A problem file: its table of keys checked and turned into problems, one for each estimand and loss."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import sympy as sp

from derive.catalogue import FAMILIES
from derive.core.symbols import names_in
from derive.errors import DeriveError
from derive.model.statement import default_estimands
from derive.problem import Problem
from derive.study.keys import (
    DATA_KEYS,
    DEFINITION_KEYS,
    KEYS,
    STUDY_KEYS,
    as_expression,
    as_list,
    as_table,
    as_text,
    as_texts,
    by_symbol,
    exact_value,
    known_keys,
    refuse_unknown_symbols,
)
from derive.study.sample_values import column_names, completed, stopping_time
from derive.study.toml_text import read_toml
from derive.syntax import read_expression, read_relation

MAX_ROWS = 100
_TABLES = ("likelihood", "prior", "scheme")
_LISTS = ("assume", "support", "parameter", "covariates")


@dataclass(frozen=True)
class ProblemFile:
    problems: tuple[Problem, ...]  # each loss for the first estimand, then each for the next
    name: str = "problem"  # of the files written
    title: str | None = None
    definition: dict[str, Any] = field(default_factory=dict)  # the keywords of Problem that all the rows share
    over: dict[str, tuple[sp.Expr, sp.Expr]] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)  # exact numbers; a column has a tuple of them
    hyperpriors: tuple[dict[str, str], ...] = ()  # each gives one E-Bayes estimator
    interval: sp.Expr | None = None  # the probability of the credible intervals, or a symbol for it
    probabilities: tuple[str, ...] = ()  # relations
    study: dict[str, Any] = field(default_factory=dict)  # as written; study/design.py reads it
    data: dict[str, Any] = field(default_factory=dict)  # `file`, and the keywords of a fit that name its columns
    claims: tuple[dict[str, Any], ...] = ()  # as written; a decimal is a Decimal, which keeps its printed digits
    figures: tuple[dict[str, Any], ...] = ()  # as written; a report reads them

    @classmethod
    def of(cls, problems: Problem | Iterable[Problem]) -> "ProblemFile":
        """Problems made in Python, which differ only in their loss and estimand."""
        listed = tuple(problems) if isinstance(problems, Iterable) else (problems,)
        if not listed or not all(isinstance(problem, Problem) for problem in listed):
            raise DeriveError("Give a Problem, a list of them, or a problem file. A class goes in the keyword `over`.")
        if len(set(map(model_of, listed))) > 1:
            raise DeriveError("The problems must have the same likelihood, scheme and prior.")
        return cls(listed)

    def given(
        self,
        values: Mapping[str, Any],
        over: Mapping[str, Any],
        excused: Collection[str] = (),
        *,
        hyperprior: Any = None,
        interval: Any = None,
        probability: Any = None,
    ) -> "ProblemFile":
        """The same with more keys. A name that is not one of the problem's symbols is refused, unless it is excused."""
        keys = {"values": values, "over": over}
        intervals = {name: _ends(name, ends) for name, ends in by_symbol("over", keys).items()}
        numbers = {name: exact_value(name, value) for name, value in by_symbol("values", keys).items()}
        file = replace(
            self,
            over=self.over | intervals,
            values=self.values | numbers,
            hyperpriors=self.hyperpriors if hyperprior is None else _hyperpriors(hyperprior),
            interval=self.interval if interval is None else _level(interval),
            probabilities=self.probabilities if probability is None else tuple(as_texts("probability", probability)),
        )
        file = replace(file, problems=tuple(file._with_known_names(problem, excused) for problem in file.problems))
        known = {*excused, *(name for problem in self.problems for name in problem.symbols)}
        refuse_unknown_symbols("over", intervals, known)
        refuse_unknown_symbols("hyperprior", () if hyperprior is None else file.hyperparameters, known)
        samples = file.problems[0].samples.values()
        columns = {name for sample in samples for name in column_names(sample)}
        known |= {*columns, *(stopping_time(sample) for sample in samples if sample.scheme.censored)}
        refuse_unknown_symbols("values", numbers, known | file.symbols | set(_symbols_of_claims(file.claims)))
        lists = [name for name, value in numbers.items() if isinstance(value, tuple)]
        if stray := [name for name in lists if name not in columns]:
            raise DeriveError(f"{stray[0]} takes one number. Only a column of the sample, such as x, takes a list.")
        if file.level is not None:
            _level(file.level)
        for sample in samples if lists else ():
            file = replace(file, values=completed(sample, file.values, [*file.over, *file.hyperparameters]))
        return file

    def _with_known_names(self, problem: Problem, excused: Collection[str]) -> Problem:
        """No variable or abbreviation of a derivation may take a name that the file uses for something else.

        `assume` serves the whole file, so it may speak of a symbol that only another loss or a claim contains.
        """
        used = self._further_symbols.union(*(p.symbols.keys() - p.unused_names for p in self.problems))
        if problem.unused_names:
            written = re.sub(r"[_{}]", "", str([list(table.values()) for table in (*self.claims, *self.figures)]))
            used |= {name for name in problem.unused_names if name.replace("_", "") in written}
            used |= {*excused, *_symbols_of_claims(self.claims)}
        problem = problem.allowing(used)
        problem.require_known_names()
        return problem

    @property
    def symbols(self) -> set[str]:
        return self._further_symbols.union(*(problem.symbols for problem in self.problems))

    @property
    def _further_symbols(self) -> set[str]:
        """Those that a class, a hyperprior, an interval or a probability brings in."""
        further = [
            *(end for ends in self.over.values() for end in ends),
            *(read_expression(law, distributions=FAMILIES) for laws in self.hyperpriors for law in laws.values()),
            *map(read_relation, self.probabilities),
            *([] if self.interval is None else [self.interval]),
        ]
        return names_in(*further)

    @property
    def level(self) -> sp.Expr | None:
        """The probability of the intervals, with the values put in."""
        if self.interval is None:
            return None
        return self.interval.xreplace({s: self.values.get(s.name, s) for s in self.interval.free_symbols})

    @property
    def hyperparameters(self) -> list[str]:
        """The symbols that have a hyperprior."""
        return list(dict.fromkeys(name for laws in self.hyperpriors for name in laws))

    def by_estimand(self) -> list["ProblemFile"]:
        """A file for each estimand, whose problems differ only in their loss."""
        estimands = dict.fromkeys(problem.statement.estimand for problem in self.problems)
        return [replace(self, problems=tuple(p for p in self.problems if p.statement.estimand == g)) for g in estimands]

    def over_for(self, problem: Problem) -> dict[str, tuple[sp.Expr, sp.Expr]]:
        """The intervals that concern one problem, since a loss may lack another's parameter."""
        return {name: ends for name, ends in self.over.items() if name in problem.symbols}

    def values_for(self, names: Collection[str]) -> dict[str, Any]:
        """The values of some symbols, such as a formula's `symbols`."""
        return {name: value for name, value in self.values.items() if name in names}


def model_of(problem: Problem) -> tuple:
    """What is equal for two problems that differ only in their loss and estimand."""
    statement = problem.statement
    supports = frozenset(c.relation for c in statement.relations if c.relation.has(*statement.parameters))
    return tuple(statement.likelihoods.items()), statement.priors, str(statement.scheme), supports


def read_problem_file(path: str | Path) -> ProblemFile:
    return from_table(read_table(path), default_name=Path(path).stem)


def read_table(path: str | Path) -> dict[str, Any]:
    """The keys of a file, unchecked. A data file that it names is looked for from the file's own folder."""
    table = read_toml(path)
    problems = [own for key, value in table.items() if key.lower() == "problem" for own in as_list(value)]
    for keys in (table, *(own for own in problems if isinstance(own, dict))):
        for key in keys:
            if key.lower() == "data" and (data := _data(keys[key])):
                keys[key] = data | {"file": str(Path(path).parent / data["file"])}
    return table


def from_table(table: Mapping[str, Any], default_name: str = "problem", excused: Collection[str] = ()) -> ProblemFile:
    """Check a table of a problem file's keys. Symbols in `excused` may be named although no problem contains them."""
    keys = known_keys(table, KEYS)
    definition = {key: _definition(key, keys[key]) for key in sorted(keys.keys() & set(DEFINITION_KEYS))}
    if not isinstance(study := keys.get("study", {}), Mapping):
        raise DeriveError("`study` must be a table, under the heading [study].")
    file = ProblemFile(
        problems=_problems(definition, keys),
        name=as_text("name", keys.get("name", re.sub(r"^(?=\d)|\W+", "_", default_name, flags=re.ASCII))),
        title=as_text("title", keys["title"]) if "title" in keys else None,
        definition=definition,
        study=known_keys(study, STUDY_KEYS, "[study]"),
        data=_data(keys.get("data", {})),
        claims=_tables("claim", keys),
        figures=_tables("figure", keys),
    )
    further = {key: keys.get(key) for key in ("hyperprior", "interval", "probability")}
    return file.given(keys.get("values", {}), keys.get("over", {}), excused, **further)


def _definition(key: str, value: Any) -> Any:
    """A keyword of Problem as text, or as the list or the table of texts that the key allows."""
    if key in _TABLES and isinstance(value, Mapping) or key in ("choices", "notation"):
        return {name: as_text(f"{key}.{name}", text) for name, text in as_table(key, value).items()}
    if key == "assume" or key in _LISTS and isinstance(value, list | tuple):
        return as_texts(key, value)
    return as_text(key, value)


def _problems(definition: Mapping[str, Any], keys: Mapping[str, Any]) -> tuple[Problem, ...]:
    losses: Sequence[str | None] = as_texts("loss", keys.get("loss", []))
    if not losses and "choices" not in definition:
        raise DeriveError("No loss is given. Name one, such as squared (`derive list` has more), or type its formula.")
    estimands = as_texts("estimand", keys.get("estimand", [])) or default_estimands({**definition, "loss": losses})
    if (count := max(len(losses), 1) * len(estimands)) > MAX_ROWS:
        raise DeriveError(f"The losses and estimands make {count} rows; the limit is {MAX_ROWS}.")
    return tuple(
        Problem(loss=loss, estimand=estimand, **definition) for estimand in estimands for loss in losses or [None]
    )


def _ends(name: str, ends: Any) -> tuple[sp.Expr, sp.Expr]:
    if not isinstance(ends, list | tuple) or len(ends) != 2:
        raise DeriveError(f'The interval of {name} needs two ends, as in over = {{ {name} = ["low", "high"] }}.')
    low, high = (as_expression(f"over.{name}", end) for end in ends)
    return low, high


def _hyperpriors(given: Any) -> tuple[dict[str, str], ...]:
    tables = (by_symbol("hyperprior", {"hyperprior": table}) for table in as_list(given))
    return tuple({name: as_text(f"hyperprior.{name}", law) for name, law in laws.items()} for laws in tables if laws)


def _level(given: Any) -> sp.Expr:
    advice = f"`interval` is one probability between 0 and 1, such as 0.95, or a symbol for one; not {str(given)!r}."
    if isinstance(given, list | tuple | bool) or "%" in str(given):
        raise DeriveError(advice)
    level = as_expression("interval", given)
    if level.is_number and not (level.is_real and 0 < level < 1):
        raise DeriveError(advice)
    return level


def _data(given: Any) -> dict[str, Any]:
    keys = known_keys(given, DATA_KEYS, "[data]") if isinstance(given, Mapping) else {"file": given}
    if keys and "file" not in keys:
        raise DeriveError('[data] names no file. Add a line such as file = "times.csv".')
    return keys and keys | {"file": as_text("data.file", keys["file"])}


def _tables(key: str, keys: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
    tables = as_list(keys.get(key, []))
    if not all(isinstance(table, dict) for table in tables):
        raise DeriveError(f"Each {key} must be a table under the heading [[{key}]].")
    return tuple(tables)


def _symbols_of_claims(claims: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """A claim's `where` may bring in symbols of its own."""
    for claim in claims:
        for name, replacement in by_symbol("where", {key.lower(): value for key, value in claim.items()}).items():
            yield from (s.name for s in as_expression(f"where.{name}", replacement, expectations=True).free_symbols)
