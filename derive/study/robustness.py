"""A study of one class: its ranges, how the prior moves them, the prior that meets a target, and what that costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import sympy as sp

from derive.core.progress import Progress, silent
from derive.core.symbols import by_name
from derive.errors import DeriveError
from derive.formula import Formula
from derive.numeric.evaluate import evaluate, exact
from derive.problem import Problem
from derive.robust.classes import corners
from derive.robust.ranges import RANGE_OF
from derive.robust.sensitivity import Sensitivity, on_branch, sensitivity
from derive.study.problem_file import ProblemFile
from derive.study.quantities import names_of
from derive.study.results import NUMERIC_DIGITS, Result, own_values, results
from derive.syntax import read_expression, read_name

FACTORS = (sp.Rational(1, 100), sp.Rational(1, 10), sp.S.One, sp.S(10), sp.S(100))


@dataclass(frozen=True)
class Target:
    """Choose `unknown` so that the range is `value`."""

    unknown: str
    value: Any


@dataclass(frozen=True)
class Profile:
    """The range at multiples of one hyperparameter's value."""

    sensitivity: Sensitivity
    points: tuple[tuple[sp.Expr, Result], ...]


@dataclass(frozen=True)
class Price:
    """What a robust prior costs: how far it pulls the estimates from that of the data alone."""

    estimates: tuple[tuple[dict[sp.Symbol, sp.Expr], Result], ...]  # a corner of the class, and its Bayes estimate
    data_alone: Any  # the maximum-likelihood estimate; None if that has no formula


@dataclass(frozen=True)
class Robustness:
    problem: Problem
    quantity: str  # the range that is studied
    results: dict[str, Result]  # the three ranges and prgm, at `values`
    profiles: tuple[Profile, ...]  # one for each hyperparameter that the class leaves fixed
    ties: dict[sp.Symbol, sp.Expr]
    tied: Formula | None  # the range after the ties
    chosen: dict[str, sp.Expr]  # the unknown and the tied symbols
    values: dict[str, sp.Expr]  # the file's, with those chosen
    price: Price | None


def study(
    file: ProblemFile,
    problem: Problem,
    quantity: str = "risk_range",
    where: Mapping[str, Any] | None = None,
    target: Target | None = None,
    progress: Progress = silent,
) -> Robustness:
    """`where` ties some symbols to others, as beta = c_U/alpha - s does, before the target is solved for."""
    over = file.over_for(problem)
    if not over:
        raise DeriveError(f"The loss {problem.loss_name} has no class. Give one with `over`, as in --over c=c_L,c_U.")
    if quantity not in RANGE_OF:
        raise DeriveError(f"The range to study is one of {', '.join(RANGE_OF)}, not {quantity!r}.")
    progress(f"Deriving {quantity} under {problem.loss_name}")
    ranges = problem.over(**over)
    formula: Formula = getattr(ranges, quantity)
    ties = {read_name(name): read_expression(text) for name, text in (where or {}).items()}
    tied = formula.where(**{name.name: value for name, value in ties.items()}) if ties else None
    chosen = _choose(tied or formula, file.values, ties, target)
    values = {name: value for name, value in file.values.items() if read_name(name) not in ties} | chosen
    progress(f"Evaluating the ranges under {problem.loss_name}")
    found = results(file, problem, names_of(lambda q: q.needs == "over"), values)
    progress("Varying the prior")
    branch = on_branch(formula, values)
    profiles = [
        Profile(sensitivity(branch, h, ranges.box), _points(formula, h.name, values))
        for h in hyperparameters(problem)
        if h not in ranges.box
    ]
    price = price_of(problem, corners(ranges.box), values)
    return Robustness(problem, quantity, found, tuple(profiles), ties, tied, chosen, values, price)


def hyperparameters(problem: Problem) -> list[sp.Symbol]:
    """The symbols of the prior as it was stated. Jeffreys's has none."""
    stated = [prior.law for prior in problem.statement.priors if prior.law is not None]
    bounds = [end for term in problem.model.prior_terms for ends in term.box.values() for end in ends]
    return [s for s in by_name(sp.Tuple(*stated, *bounds)) if s not in problem.statement.parameters] if stated else []


def _at(formula: Formula, values: Mapping[str, Any]) -> Result:
    return Result(formula).at(values, NUMERIC_DIGITS)


def _number(expr: sp.Expr, values: Mapping[str, sp.Expr]) -> sp.Expr | None:
    if any(s.name not in values for s in expr.free_symbols):
        return None
    return exact(evaluate(expr, {s: values[s.name] for s in expr.free_symbols}))


def _choose(
    formula: Formula, values: Mapping[str, sp.Expr], ties: Mapping[sp.Symbol, sp.Expr], target: Target | None
) -> dict[str, sp.Expr]:
    chosen = {}
    if target:
        unknown = read_name(target.unknown)
        if unknown in ties:
            raise DeriveError(f"{unknown} is tied to other symbols, so solve for one of those.")
        known = {name: v for name, v in own_values(formula, values).items() if read_name(name) not in ties}
        chosen[unknown.name] = exact(formula.solve(unknown.name, equals=target.value, **known))
    numbers = {name.name: _number(tie, {**values, **chosen}) for name, tie in ties.items()}
    return chosen | {name: number for name, number in numbers.items() if number is not None}


def _points(formula: Formula, name: str, values: Mapping[str, sp.Expr]) -> tuple[tuple[sp.Expr, Result], ...]:
    if name not in formula.symbols or not formula.symbols.keys() <= values.keys() or values[name] == 0:
        return ()
    places = (values[name] * factor for factor in (FACTORS if formula.closed_form else FACTORS[1:-1]))
    return tuple((place, _at(formula, {**values, name: place})) for place in places)


def price_of(problem: Problem, ends: list[dict[sp.Symbol, sp.Expr]], values: Mapping[str, sp.Expr]) -> Price | None:
    estimates = []
    for corner in ends:
        member = {**values, **{variable.name: _number(end, values) for variable, end in corner.items()}}
        if any(member.get(name) is None for name in (*problem.estimator.symbols, *(v.name for v in corner))):
            return None
        estimates.append((corner, _at(problem.estimator, member)))
    data_alone = Result.of(lambda: problem.maximum_likelihood).at(values, NUMERIC_DIGITS)
    return Price(tuple(estimates), data_alone.value)
