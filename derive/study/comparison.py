"""The choice of a loss by Wang's criterion: prefer the one whose risk the data reduce by the largest share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import mpmath
import sympy as sp

from derive.calculus.conditions import essential
from derive.calculus.facts import Facts
from derive.core.explanation import Condition
from derive.core.nodes import IMPLICIT
from derive.core.symbols import substitute, symbol
from derive.decision.averages import plainest
from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import exact
from derive.problem import Problem, checked_values
from derive.study.problem_file import model_of
from derive.study.quantities import QUANTITIES
from derive.study.results import DIGITS, NUMERIC_DIGITS, Result
from derive.syntax import to_latex, to_text

CLOSED_DIGITS = 100  # to which two closed forms are compared, where their usual digits agree


@dataclass(frozen=True)
class Preference:
    """A proof that one gain exceeds another, or (with `tie`) equals it, wherever the conditions hold."""

    better: str
    worse: str
    difference: sp.Expr
    conditions: tuple[Condition, ...]
    tie: bool = False

    def __str__(self) -> str:
        notable = [to_text(c.relation) for c in self.conditions if c.notable]
        where = f"for all {' and '.join(notable)}" if notable else "for all values"
        if self.tie:
            return f"{self.better} ties with {self.worse} {where}"
        return f"{self.better} beats {self.worse} {where}, by {to_text(self.difference)}"


@dataclass(frozen=True, repr=False)
class Comparison:
    gains: tuple[Result, ...]  # the best first, if ranked; those that do not exist last
    preferences: tuple[Preference, ...]
    basis: str | None  # "proof", "values", or None if neither settles the order
    best: tuple[str, ...] = ()  # the losses that no other beats; several if they tie
    too_close: tuple[tuple[str, str], ...] = ()  # pairs whose values agree as far as computed, with no proof of a tie

    @property
    def ranking(self) -> tuple[str, ...]:
        """The losses, the best first."""
        if self.basis is None:
            raise DeriveError(self.conclusion)
        return tuple(gain.loss for gain in self.gains if gain.refusal is None)

    @property
    def conclusion(self) -> str:
        usable = [gain for gain in self.gains if gain.refusal is None]
        if not usable:
            return "No loss has an information gain here, so the criterion cannot choose."
        if self.too_close:
            pairs = ", and of ".join(f"{first} and {second}" for first, second in self.too_close)
            lead = f"Prefer {self.best[0]} (at these values). " if len(self.best) == 1 else ""
            return f"{lead}The gains of {pairs} agree to {NUMERIC_DIGITS - 1} digits or more, but no tie was proved."
        if self.basis is None:
            missing = sorted({name for gain in usable for name in gain.missing})
            return f"The order was not proved in general. Give values for {', '.join(missing)} to rank the losses."
        how = "proved in general" if self.basis == "proof" else "at these values"
        return f"Prefer {' or '.join(self.best)} ({how})."

    def __repr__(self) -> str:
        lines = [f"{gain.loss}: {_gain_text(gain, to_text)}" for gain in self.gains]
        return "\n".join([*lines, *(f"Proved: {p}." for p in self.preferences), self.conclusion])

    def _repr_markdown_(self) -> str:
        def math(expr: sp.Expr) -> str:
            return f"${to_latex(expr)}$"

        rows = [f"| {math(g.problem.statement.loss)} | {_gain_text(g, math)} |" for g in self.gains if g.problem]
        table = [
            "| loss | information gain |",
            "| --- | --- |",
            *(row.replace(r"\left|", r"\left\lvert ").replace(r"\right|", r"\right\rvert ") for row in rows),
        ]
        return "\n".join([*table, "", *(f"- `{p}`" for p in self.preferences), "", f"`{self.conclusion}`"])


def _gain_text(gain: Result, write: Callable[[sp.Expr], str]) -> str:
    if gain.formula is None or gain.refusal:
        return str(gain.refusal)
    parts = [write(gain.formula.expr) if gain.formula.closed_form else "(numeric)"]
    if gain.value is not None:
        parts.append(mpmath.nstr(gain.value, 10))
    return " = ".join(parts)


def compare(problems: Sequence[Problem], /, **values: Any) -> Comparison:
    """Ranks problems that differ only in their loss. Values serve where the order cannot be proved."""
    if len(problems) < 2:
        raise DeriveError("A comparison needs two losses or more.")
    if len(set(map(model_of, problems))) > 1:
        raise DeriveError("The criterion compares losses under one model, and these problems have different models.")
    if len({p.loss_name for p in problems}) < len(problems):
        raise DeriveError("The criterion compares different losses. Give each loss once, and choose one `estimand`.")
    values = checked_values(problems, values)
    gains = [_gain(problem, values) for problem in problems]
    usable = [gain for gain in gains if gain.refusal is None]
    pairs = list(combinations(usable, 2))
    preferences = tuple(found for pair in pairs if (found := _preference(*pair)))
    orders = [(*pair, _order(*pair, preferences, values)) for pair in pairs]
    beaten = [(second if order > 0 else first).loss for first, second, order in orders if order]
    unsettled = [(first, second) for first, second, order in orders if order is None]
    refused = [gain for gain in gains if gain.refusal]
    if not usable or any(gain.value is None for pair in unsettled for gain in pair):
        return Comparison((*usable, *refused), preferences, None)
    usable.sort(key=lambda gain: beaten.count(gain.loss))
    best = tuple(gain.loss for gain in usable if gain.loss not in beaten)
    basis = None if unsettled else "proof" if len(preferences) == len(pairs) > 0 else "values"
    return Comparison((*usable, *refused), preferences, basis, best, tuple((f.loss, s.loss) for f, s in unsettled))


def _gain(problem: Problem, values: Mapping[str, Any]) -> Result:
    """A gain that does not exist is left out of the ranking. One that is merely unknown might be the best."""
    gain = Result.of(lambda: problem.information_gain).at(values)
    if gain.refusal and gain.exists:
        raise gain.refusal
    return replace(gain, quantity=QUANTITIES["information_gain"], problem=problem)


def _preference(first: Result, second: Result) -> Preference | None:
    if not (first.formula and second.formula and first.formula.closed_form and second.formula.closed_form):
        return None
    try:
        conditions = essential([*first.formula.known, *second.formula.known])
    except DomainError:
        return None
    facts = Facts(condition.relation for condition in conditions)
    difference = plainest(first.formula.expr - second.formula.expr, facts)
    if (sign := facts.sign(difference)) is None:
        return None
    better, worse = (first, second) if sign >= 0 else (second, first)
    return Preference(better.loss, worse.loss, plainest(sign * difference, facts), conditions, tie=sign == 0)


def _order(first: Result, second: Result, preferences: Sequence[Preference], values: Mapping[str, Any]) -> int | None:
    """1 if the first is better, -1 if the second, 0 for a proved tie; None if neither proof nor values tell."""
    for preference in preferences:
        if {preference.better, preference.worse} == {first.loss, second.loss}:
            return 0 if preference.tie else 1 if preference.better == first.loss else -1
    if not (first.formula and second.formula) or first.value is None or second.value is None:
        return None
    closed = first.formula.closed_form and second.formula.closed_form
    for digits in (DIGITS, CLOSED_DIGITS) if closed else (NUMERIC_DIGITS,):
        if digits == CLOSED_DIGITS:
            first, second = first.at(values, digits), second.at(values, digits)
        if first.value is None or second.value is None:
            break
        difference = mpmath.fsub(first.value, second.value, exact=True)
        if abs(difference) * 10 ** (digits - 1) > max(abs(first.value), abs(second.value)):
            return 1 if difference > 0 else -1
    return 0 if _equal_at(first, second, values) else None


def _equal_at(first: Result, second: Result, values: Mapping[str, Any]) -> bool:
    """Whether the two formulas are the same expression once the values are put in."""
    numbers = {symbol(name): exact(value) for name, value in values.items()}
    one, other = (substitute(gain.formula.expr, numbers) for gain in (first, second) if gain.formula)
    return one == other or (not (one - other).has(*IMPLICIT) and plainest(one - other, Facts([])) == 0)
