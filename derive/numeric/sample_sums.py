"""Sums, maxima and minima over the rows of a sample."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from derive.core import nodes
from derive.core.symbols import Bound
from derive.numeric.arithmetic.base import Arithmetic, Enclosures, stacked
from derive.numeric.arithmetic.floating import Floating, goal_of
from derive.numeric.arithmetic.scaled import Scaled
from derive.numeric.arithmetic.scaled_functions import exponential_sum
from derive.numeric.columns import ColumnValue
from derive.numeric.compiler import symbols_in
from derive.numeric.features import features
from derive.numeric.large_sums import LargeSum
from derive.numeric.scopes import Bind, RowTerm, Scope

ENTRIES = 2**15  # of an array of rows by cases, at a time
LARGE = 500  # rows
ANY_VARIABLE = sp.Dummy(real=True)
MOST_BITS = 44  # that may be asked of a result that rests on an interpolant


class RowSummary(Scope):
    """The rows meet the other inputs by broadcasting, so what depends on the row alone is worked out once."""

    def __init__(self, expr: nodes.SampleSummary, bind: Bind) -> None:
        super().__init__(bind)
        self.kind = type(expr)
        self.rows = RowTerm(self, expr.term, expr.columns, list(expr.term.atoms(nodes.SampleSummary)))
        self.exponential = _exponential_form(self, expr)
        variables = [part for part in self.inputs if isinstance(part, Bound)]
        kinked = any(features(expr, x).row_breaks for x in variables)
        self.variable = self.inputs.slot(variables[0]) if len(variables) == 1 and not kinked else None
        self.shape = expr.xreplace(dict.fromkeys(variables, ANY_VARIABLE))  # sums that differ only in that name are one

    def on_arrays(self, arithmetic: Arithmetic, values: Sequence[Any]) -> Enclosures:
        alone = all(value.shape == (1,) for slot, value in enumerate(values) if slot != self.variable)
        large = self.kind is nodes.SampleSum and self.rows.count(values) >= LARGE
        if (
            self.variable is None
            or not alone
            or not large
            or not (isinstance(arithmetic, Floating) or (arithmetic.wanted <= MOST_BITS and not arithmetic.is_last))
        ):
            return self.directly(arithmetic, values)
        x, sums = values[self.variable], values[self.rows.slots[0]].table.sums
        others = frozenset(
            (part, value.signature if isinstance(value, ColumnValue) else _in_any_arithmetic(value))
            for slot, (part, value) in enumerate(zip(self.inputs, values, strict=True))
            if slot != self.variable
        )
        known = sums.setdefault((self.shape, others), LargeSum())
        found = known.at(arithmetic, partial(self._in_floats, arithmetic, values), x.arranged(np.ravel))
        return found.arranged(lambda entries: entries.reshape(x.shape))

    def _in_floats(self, source: Arithmetic, values: Sequence[Any], x: Scaled) -> Scaled:
        """At these values of the variable, in their kind of floating point."""
        kind = x.mantissa.dtype.type
        floating = Floating(kind, goal_of(kind), source.deadline)
        floating.outermost = self
        inputs = list(values)
        for slot, value in enumerate(values):
            if not isinstance(value, ColumnValue):
                inputs[slot] = x if slot == self.variable else floating.from_balls(source.to_balls(value))
        return self.directly(floating, inputs)  # type: ignore[return-value]

    def directly(self, arithmetic: Arithmetic, values: Sequence[Any]) -> Enclosures:
        shape, count = np.broadcast_shapes(*(value.shape for value in values)), self.rows.count(values)
        if not count:
            zeros = arithmetic.number(np.zeros(shape))
            return arithmetic.refused(zeros, np.array(self.kind is not nodes.SampleSum), "The sample is empty.")
        step = max(ENTRIES * (8 if self.exponential else 1) // math.prod(shape), 1)
        parts = [self._of_block(arithmetic, values, slice(i, i + step), shape) for i in range(0, count, step)]
        return self._combined(arithmetic, stacked(parts)) if parts[1:] else parts[0]

    def _of_block(
        self, arithmetic: Arithmetic, values: Sequence[Any], rows: slice, shape: tuple[int, ...]
    ) -> Enclosures:
        if self.exponential and isinstance(arithmetic, Floating):
            weights, rates, variable = self.exponential.parts(arithmetic, values, rows, shape)
            if (
                total := exponential_sum(
                    weights.spread(np.broadcast_shapes(weights.shape, rates.shape)), rates, variable
                )
            ) is not None:
                return total.spread(shape)
        return self._combined(arithmetic, self.rows.terms(arithmetic, values, rows, shape))

    def _combined(self, arithmetic: Arithmetic, terms: Enclosures) -> Enclosures:
        if self.kind is nodes.SampleSum:
            return terms.total()
        terms = -terms if self.kind is nodes.SampleMax else terms
        while (count := terms.shape[0]) > 1:
            terms = arithmetic.least(terms[: (count + 1) // 2], terms[count // 2 :])
        return -terms[0] if self.kind is nodes.SampleMax else terms[0]


def _in_any_arithmetic(number: Enclosures) -> tuple[float, ...]:
    """A key for one number. Its size tells apart those that a double cannot hold."""
    return number.doubles().item(), number.sign().item(), number.midpoint().log_size().round(10).item()


def _exponential_form(scope: Scope, expr: nodes.SampleSummary) -> RowTerm | None:
    """The weight, rate and variable of a term w * x^k or w * exp(k*x), where only k contains a bound variable."""
    variables, columns = [x for x in symbols_in(expr) if isinstance(x, Bound)], set(expr.columns)
    if not isinstance(expr, nodes.SampleSum) or expr.term.has(nodes.SampleSummary) or not variables:
        return None
    weight, power = expr.term.as_independent(*variables, as_Add=False)
    base, exponent = power.as_base_exp()
    factor, variable = exponent.as_independent(*variables, as_Add=False)
    rate = factor * sp.log(base)
    if rate.has(*variables) or symbols_in(variable) & columns or not symbols_in(rate) & columns:
        return None
    return RowTerm(scope, sp.Tuple(weight, rate, variable), expr.columns)
