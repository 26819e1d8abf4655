"""The one record of a value or its refusal, and a problem's quantities as such records."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from derive.errors import DeriveError, DomainError
from derive.formula import Formula
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.quantities import Quantity, offered

DIGITS, NUMERIC_DIGITS = 20, 12


@dataclass(frozen=True)
class Result:
    """A formula, a number or both; or the reason that there is none."""

    formula: Formula | None = None
    value: Any = None  # an mpmath number; a float if it is simulated
    refusal: DeriveError | None = None  # of the formula, or else of its value
    missing: tuple[str, ...] = ()  # the symbols that lack a value
    standard_error: float | None = None  # of a simulated value
    quantity: Quantity | None = None  # None for a number that is not in the table, such as a bias
    problem: Problem | None = None

    @classmethod
    def of(cls, derivation: Callable[[], Formula]) -> "Result":
        try:
            return cls(derivation())
        except DeriveError as refusal:
            return cls(refusal=refusal)

    def checked(self, values: Mapping[str, Any]) -> "Result":
        """The same with the symbols that it lacks, or the refusal of these values. Others' values are ignored."""
        if self.formula is None:
            return self
        try:
            self.formula.require(own_values(self.formula, values))
        except DeriveError as refusal:
            return replace(self, value=None, refusal=refusal)
        return replace(self, value=None, missing=tuple(sorted(self.formula.symbols.keys() - values.keys())))

    def at(self, values: Mapping[str, Any], digits: int | None = None, fewest: int | None = None) -> "Result":
        """As `checked`, and with its value if no symbol lacks one."""
        formula = self.formula
        if formula is None or formula.symbols.keys() - values.keys():
            return self.checked(values)
        digits = digits or (DIGITS if formula.closed_form else NUMERIC_DIGITS)
        try:
            value = formula.evaluate(own_values(formula, values), digits, fewest)
        except DeriveError as refusal:
            return replace(self, value=None, refusal=refusal)
        return replace(self, value=value, missing=())

    @property
    def exists(self) -> bool:
        """False if it is infinite or undefined. A value that is merely beyond derive may well exist."""
        return not isinstance(self.refusal, DomainError)

    @property
    def in_place_of_value(self) -> str:
        """The word that a table has for a refusal; empty if there is none."""
        return "" if self.refusal is None else "unknown" if self.exists else "undefined"

    @property
    def name(self) -> str:
        return self.quantity.name if self.quantity else ""

    @property
    def title(self) -> str:
        return self.quantity.title if self.quantity else ""

    @property
    def loss(self) -> str:
        return self.problem.loss_name if self.problem else ""

    @property
    def choice(self) -> str | None:
        """The name of the best choice, where the value is its position."""
        choices = self.problem.statement.choices if self.problem else None
        if not choices or self.value is None or self.name not in ("estimator", "prior_estimator"):
            return None
        return list(choices)[int(self.value) - 1]


def results(
    file: ProblemFile,
    problem: Problem,
    names: Collection[str],
    values: Mapping[str, Any] | None = None,
    strict: bool = True,
) -> dict[str, Result]:
    """Those of the named formulas that the problem has, in the order named. Without `values`, none is evaluated.

    A refusal stands in its result. But if `strict`, values that break a condition of the loss raise DomainError.
    """
    available = offered(file, problem).values()
    found = {}
    for quantity in (q for name in names for q in available if name in (q.name, q.family) and not q.is_distribution):
        result = replace(Result.of(partial(quantity.of, file, problem)), quantity=quantity, problem=problem)
        found[quantity.name] = result = result if values is None else result.at(values)
        if strict and quantity.scope == "loss" and result.formula and not result.exists:
            place = f"Under the loss {problem.loss_name}: " if len(file.problems) > 1 else ""
            raise DomainError(f"{place}{result.refusal}")
    return found


def own_values(formula: Formula, values: Mapping[str, Any]) -> dict[str, Any]:
    """Those that the formula takes. It would refuse a value for another problem's symbol."""
    return {name: value for name, value in values.items() if name in formula.accepted or name in formula.symbols}
