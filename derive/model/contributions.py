"""What each group of rows adds to the likelihood: a factor (a density or a tail), at a column, raised to a weight.

| observed | factor |
| --- | --- |
| a failure at x | f(x) |
| a unit alive at x: censored, withdrawn, or left when the test stops | S(x) |
| a failure by x, or between x and y | F(x), or S(x) - S(y) |
| a unit seen only from its entry on | 1/S(entry) |
| an upper or lower record that is later broken | f(x)/S(x), or f(x)/F(x) |
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import sympy as sp

from derive.calculus.linear import ONE
from derive.core.symbols import bound
from derive.model.schemes import Group
from derive.model.tails import Tails

UPPER = bound("y")  # the upper end of an interval, in a factor
FAILURES = Group("failed").rows  # the units that contribute their density
LATE = "units that entered late"


@dataclass(frozen=True, eq=False)
class Rows:
    """A group, with the symbols whose values are its columns."""

    group: Group
    columns: Mapping[str, sp.Symbol]  # by what they hold, as in Group.columns
    covariates: Mapping[sp.Symbol, sp.Symbol]  # the column of each covariate

    @property
    def frequency(self) -> sp.Expr:
        return self.columns.get("count", ONE)

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return (*self.columns.values(), *self.covariates.values())

    def symbols_in(self, expr: sp.Expr) -> list[sp.Symbol]:
        return [column for column in self.symbols if expr.has(column)]


@dataclass(frozen=True, eq=False)
class Contribution:
    factor: sp.Expr  # in x, the covariates and UPPER
    at: sp.Expr  # what stands for x
    weight: sp.Expr
    units: str  # what to call the units that contribute so
    rows: Rows | None = None  # None for a single point

    def at_rows(self, term: sp.Expr, x: sp.Symbol) -> sp.Expr:
        """A function of one observation, written in the columns."""
        if self.rows is None:
            return term.xreplace({x: self.at})
        return term.xreplace({x: self.at, UPPER: self.rows.columns.get("upper", UPPER), **self.rows.covariates})


def contributions_of(rows: Rows, tails: Tails, low_moves: bool, high_moves: bool) -> Iterator[Contribution]:
    """An end of the sample space `moves` if it contains a parameter. A time may then lie beyond it."""
    law, group, x = tails.law, rows.group, rows.columns["x"]

    def extended(tail: sp.Expr, below: int | None, above: int | None) -> sp.Expr:
        """The tail with its constant values beyond the ends that move."""
        cases = [(below, law.variable <= law.low)] if low_moves and below is not None else []
        cases += [(above, law.variable >= law.high)] if high_moves and above is not None else []
        return sp.Piecewise(*cases, (tail, True))

    if group.kind == "failed":
        factor = law.density
    elif group.kind == "right":
        factor = extended(tails.survival, 1 if group.early else None, None)
    elif group.kind == "left":
        factor = extended(tails.distribution_function, None, 1)
    elif low_moves or high_moves:
        factor = extended(tails.survival, 1, None) - extended(tails.survival, None, 0).xreplace({law.variable: UPPER})
    else:
        factor = _between(tails)
    yield Contribution(factor, x, rows.frequency, Group(group.kind).rows, rows)
    if group.withdrawn:
        yield Contribution(tails.survival, x, rows.columns["withdrawn"], Group("right").rows, rows)
    if group.late:
        # A count that enters at d was seen because it exceeds d, as a time is.
        entered = extended(tails.survival, 1, None)
        yield Contribution(entered, rows.columns["entry"], -rows.frequency, LATE, rows)


def _between(tails: Tails) -> sp.Expr:
    """S(x) - S(y), as S(x)*(1 - S(y)/S(x)): the first factor joins the other sums, and the second cannot underflow."""
    x, survival = tails.law.variable, tails.survival
    if survival.is_Add:
        first, last = tails.distribution_function, tails.distribution_function.xreplace({x: UPPER})
        return last - first
    return survival * (1 - sp.powsimp(survival.xreplace({x: UPPER}) / survival, combine="exp"))
