"""What a report or a plot calls a problem's losses, quantities and values."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import sympy as sp

from derive.catalogue import LOSSES
from derive.decision.statement import THETA, A
from derive.explanation import Condition
from derive.notation import Math, Words, name_latex, number_latex, quantity_names
from derive.problem import Problem
from derive.problem_file import ProblemFile
from derive.report.writer import listed
from derive.results import results
from derive.symbols import symbol
from derive.syntax import read_expression

_LOSS_WORDS = {
    "linex": "LINEX",
    "stein": "Stein's",
    "degroot": "DeGroot",
    "k-loss": "K",
    "zero-one": "zero\N{EN DASH}one",
    "higgins-tsokos": "Higgins\N{EN DASH}Tsokos",
    **{name: name.title() for name in ("poisson", "hellinger", "huber", "esscher")},
}


@dataclass(frozen=True)
class Role:
    """One loss of a file. It has a number only if there are several."""

    file: ProblemFile
    problem: Problem
    index: int | None

    @cached_property
    def names(self) -> dict[sp.Symbol, str]:
        s = self.problem.statement
        return quantity_names(s.parameter, s.action, s.estimand, taken_names(self.file), self.index)

    @property
    def varying(self) -> list[sp.Symbol]:
        return [self.problem.statement.action, *map(symbol, self.file.over)]

    @cached_property
    def standing(self) -> list[Condition]:
        """What is stated with the model and the loss, and so need not be with each result."""
        s, risk = self.problem.statement, results(self.file, self.problem, ["expected_loss"], {})["expected_loss"]
        stated = [*self.problem.assumptions, *(risk.formula.known if risk.formula else ())]
        return [c for c in stated if c.given and not c.relation.has(s.parameter)]

    def symbol_of(self, quantity: str) -> Math:
        return Math(self.names.get(symbol(quantity)) or name_latex(quantity))

    @property
    def name(self) -> str | None:
        """The words before `loss`, if it is one of the catalogue's."""
        s = self.problem.statement
        name = (
            s.loss_name
            if s.loss_name in LOSSES
            else _plain_losses().get(s.loss.xreplace({s.parameter: THETA, s.action: A}))
        )
        if name is None:
            return None
        words = _LOSS_WORDS.get(name) or " ".join(_LOSS_WORDS.get(word, word) for word in name.split("-"))
        return f"{words} error" if words.endswith(("squared", "absolute")) else words

    @property
    def label(self) -> Words:
        """For a legend or a table."""
        return [self.name] if self.name else ["loss ", Math(f"L_{{{self.index}}}" if self.index else "L")]


@cache
def _plain_losses() -> dict[sp.Expr, str]:
    """So that a loss which was typed out still has its name."""
    return {read_expression(loss.formula): name for name, loss in LOSSES.items() if not loss.assume}


def roles(file: ProblemFile) -> list[Role]:
    several = len(file.problems) > 1
    return [Role(file, problem, index if several else None) for index, problem in enumerate(file.problems, 1)]


def taken_names(file: ProblemFile) -> set[str]:
    ends = (end for pair in file.over.values() for end in pair)
    return {*file.values, *(s.name for end in ends for s in end.free_symbols)}.union(
        *(p.symbols for p in file.problems)
    )


def capitalised(words: Words) -> list[str]:
    first, *rest = words
    return [first if isinstance(first, Math) else first[:1].upper() + first[1:], *rest]


def assignments(values: Mapping[str, Any], names: Iterable[str] | None = None, digits: int = 10) -> list[str]:
    """n = 50, s = 49.97 and c = 1: all the values, or those of these names."""
    chosen = values.keys() if names is None else set(names)
    return listed(Math(f"{name_latex(k)} = {number_latex(v, digits)}") for k, v in values.items() if k in chosen)
