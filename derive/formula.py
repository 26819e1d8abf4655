"""A derived result: an expression, the conditions under which it holds, and how it was reached."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from derive.calculus.abbreviations import Definitions, knowing, resolved, used_by
from derive.calculus.conditions import essential
from derive.calculus.domain import definedness
from derive.calculus.facts import Facts
from derive.calculus.spelling import mended, spelt_out
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Step, phrase
from derive.core.nodes import IMPLICIT, columns_of
from derive.core.symbols import by_name, size, substitute, symbol
from derive.errors import DeriveError, DomainError, nearest
from derive.numeric.cases import evaluate_cases, holds_on_rows
from derive.numeric.columns import ColumnValue, is_sequence
from derive.numeric.compiler import symbols_in
from derive.numeric.evaluate import evaluate, exact
from derive.numeric.solve import solve_for
from derive.present.display.charts import present
from derive.present.display.curves import formula_chart
from derive.present.display.notation import notebook_latex
from derive.syntax import read_expression, read_name, to_latex, to_text

IMPLICIT_DIGITS, DOUBLE_DIGITS = 12, 15
LONGEST_WITHOUT_NAMES = 30  # by symbols.size; a longer formula is shown in its abbreviations


@dataclass(frozen=True, repr=False)
class Formula:
    name: str
    short: sp.Expr  # the expression, in the names of `definitions`
    definitions: Definitions = field(default_factory=dict)
    known: tuple[Condition, ...] = ()  # every condition, with those on symbols that the expression does not use
    steps: tuple[Step, ...] = ()
    accepted: frozenset[str] = frozenset()  # the problem's symbols
    rule: sp.Expr | None = None  # the same for any model, with the expectations left opaque

    __hash__ = object.__hash__

    @classmethod
    def derived(
        cls,
        name: str,
        short: sp.Expr,
        definitions: Definitions,
        conditions: Iterable[Condition],
        steps: Iterable[Step] = (),
        accepted: Iterable[str] = (),
        rule: sp.Expr | None = None,
    ) -> "Formula":
        """From raw material: the conditions may use the names, and may repeat each other. DomainError if they clash."""
        names, short = resolved(definitions), mended(short)
        steps = [step if step.right is None else replace(step, right=mended(step.right)) for step in steps]
        known = essential(condition.substitute(names) for condition in conditions)
        return cls(name, short, used_by([short], definitions), known, tuple(steps), frozenset(accepted), rule)

    @cached_property
    def names(self) -> dict[sp.Symbol, sp.Expr]:
        """The abbreviations in `short`, each in the problem's own symbols."""
        return {name: full for name, full in resolved(self.definitions).items() if name in self.short.free_symbols}

    @cached_property
    def expr(self) -> sp.Expr:
        return spelt_out(self.short, self.names, self.facts)

    @cached_property
    def symbols(self) -> dict[str, sp.Symbol]:
        """The symbols that need values."""
        return {s.name: s for s in by_name(sp.Tuple(self.expr, *(c.relation for c in self.known if not c.given)))}

    @cached_property
    def requirements(self) -> tuple[Condition, ...]:
        needed = set(self.symbols.values())
        return tuple(c for c in self.known if c.relation.free_symbols <= needed and not c.tacit)

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return tuple(condition.relation for condition in self.requirements)

    @cached_property
    def facts(self) -> Facts:
        """All that holds where the formula does, of its abbreviations too."""
        return knowing(self.definitions, Facts(condition.relation for condition in self.known))

    @cached_property
    def closed_form(self) -> bool:
        return not self.expr.has(*IMPLICIT)

    @property
    def shown(self) -> tuple[sp.Expr, Definitions]:
        """What to print: the expression, and the abbreviations that it uses if it is long."""
        return (self.expr, {}) if size(self.expr) <= LONGEST_WITHOUT_NAMES else (self.short, self.definitions)

    def __call__(self, /, **values: Any) -> mpmath.mpf:
        return self.evaluate(values)

    def evaluate(self, values: Mapping[str, Any], digits: int | None = None, fewest: int | None = None) -> mpmath.mpf:
        """The value, right to `digits`. By default that is mpmath's working precision, or 12 if it is implicit.

        With `fewest`, an implicit value may have only so many, if more would take a further attempt.
        """
        digits = digits or self._usual_digits + (5 if self.closed_form else 0)
        return evaluate(self.expr, self._numbers(values), digits, fewest)

    @property
    def _usual_digits(self) -> int:
        return mpmath.mp.dps if self.closed_form or mpmath.mp.dps > DOUBLE_DIGITS else IMPLICIT_DIGITS

    def evaluate_cases(self, values: Mapping[str, Any], digits: int = 9) -> np.ndarray:
        """A float for each case, or NaN where it is refused.

        A value is a number or a list with one for each case. That of a column is a list, or an array of cases by rows.
        """
        given = {self._symbol(name): value for name, value in values.items()}
        self._require_symbols(given)
        relations = [condition.relation for condition in self.known]
        columns = columns_of(sp.Tuple(self.expr, *relations))
        # The rows of a case may be padded, so a condition on each row is not asked of them.
        usable = set(self.symbols.values()) | {s for s, value in given.items() if not is_sequence(value)}
        asked = [r for r in relations if r.free_symbols <= usable and r.free_symbols & columns <= columns_of(r)]
        return evaluate_cases(self.expr, given, digits, asked)

    def require(self, values: Mapping[str, Any]) -> dict[sp.Symbol, Any]:
        """The values as exact numbers. DomainError if they break a condition, even where other symbols lack theirs."""
        numbers = {
            self._symbol(name): ColumnValue.of(name, value) if is_sequence(value) else exact(value)
            for name, value in values.items()
        }
        for condition, involved in self._conditions_with_symbols:
            if all(s in numbers for s in involved) and not holds_on_rows(condition.relation, numbers):
                here = ", ".join(_described(s, numbers[s]) for s in involved)
                refusal = DeriveError if condition.of_method else DomainError
                raise refusal(f"The {self.title} needs {condition}, which fails{f' at {here}' if here else ''}.")
        return numbers

    @cached_property
    def _conditions_with_symbols(self) -> list[tuple[Condition, list[sp.Symbol]]]:
        return [(condition, by_name(condition.relation)) for condition in self.known]

    def _numbers(self, values: Mapping[str, Any], unknown: sp.Symbol | None = None) -> dict[sp.Symbol, Any]:
        numbers = self.require({name: value for name, value in values.items() if self._symbol(name) != unknown})
        self._require_symbols({*numbers, unknown})
        for s in self.symbols.values():
            if isinstance(numbers.get(s), ColumnValue) and s not in self._columns and s in symbols_in(self.expr):
                raise DeriveError(f"The value of {s.name} must be one number. For many, use evaluate_cases.")
        return numbers

    @cached_property
    def _columns(self) -> set[sp.Symbol]:
        return columns_of(self.expr)

    def _require_symbols(self, given: Container[sp.Symbol | None]) -> None:
        if missing := [name for name, s in self.symbols.items() if s not in given]:
            raise DeriveError(f"The {self.title} needs a value for {', '.join(missing)}.")

    def _symbol(self, name: str) -> sp.Symbol:
        if name in self.symbols:
            return self.symbols[name]
        known = {*self.accepted, *self.symbols}
        found = symbol(name) if name in known else read_name(name)
        if found.name not in known:
            hint = nearest(found.name, known) or f" Its symbols are {', '.join(self.symbols) or 'none'}."
            raise DeriveError(f"The {self.title} has no symbol '{name}'.{hint}")
        return found

    @property
    def title(self) -> str:
        return self.name.replace("_", " ") if self.name.isidentifier() else f"quantity {self.name}"

    def inlined(self, changing: Iterable[sp.Symbol]) -> "Formula":
        """The same formula without the abbreviations that hold, or are spelt as, one of these symbols."""
        changing = set(changing)
        full = resolved(self.definitions)
        gone = {name: value for name, value in full.items() if name in changing or value.free_symbols & changing}
        kept = {name: substitute(value, gone) for name, value in self.definitions.items() if name not in gone}
        return replace(self, short=substitute(self.short, gone), definitions=kept)

    def where(self, /, **replacements: Any) -> "Formula":
        """The formula after substitution. A new symbol takes on the conditions of what it replaces."""
        mapping = {self._symbol(name): read_expression(text) for name, text in replacements.items()}
        brought = set().union(*(value.free_symbols for value in mapping.values()))
        base = self.inlined(brought & set(self.definitions))
        conditions = [condition.substitute(mapping) for condition in self.known]
        for before, after in zip(self.known, conditions, strict=True):
            if after.relation is sp.false:
                raise DomainError(f"The {self.title} needs {before}, which this substitution breaks.")
        conditions += definedness(sp.Tuple(*mapping.values()))
        known = essential(conditions)
        facts = Facts(condition.relation for condition in known)
        definitions = {name: substitute(value, mapping) for name, value in base.definitions.items()}
        simple = resolved({n: v for n, v in definitions.items() if v.is_Symbol or (v.is_Mul and size(v) <= 2)})
        definitions = {name: substitute(value, simple) for name, value in definitions.items() if name not in simple}
        short = substitute(base.short, mapping | simple)
        if short.has(sp.nan, sp.zoo):
            raise DomainError(f"The {self.title} is not defined after this substitution.")
        tidied = tidy(short, knowing(definitions, facts))
        # A reader expects to recognise the formula, so it is rearranged only for a clear gain.
        short = (
            tidied if short.has(sp.Piecewise, sp.Abs, sp.Max, sp.Min) or size(tidied) < 0.85 * size(short) else short
        )
        steps = [Step(phrase("Substitute"), old, new) for old, new in mapping.items()]
        accepted = self.accepted | {s.name for s in brought}
        rule = None if self.rule is None else self.rule.xreplace(mapping)
        return Formula(self.name, short, used_by([short], definitions), known, (*self.steps, *steps), accepted, rule)

    def solve(self, name: str, /, equals: Any, **values: Any) -> mpmath.mpf:
        """The value of one symbol at which the formula takes the number `equals`."""
        unknown = self._symbol(name)
        if unknown not in self.expr.free_symbols:
            raise DeriveError(f"The {self.title} does not depend on {name}, so it cannot be solved for it.")
        numbers = self._numbers(values, unknown)
        relations = [c.relation for c in self.known if c.relation.free_symbols - set(numbers) == {unknown}]
        return solve_for(self.expr, relations, unknown, exact(equals), numbers, self._usual_digits)

    def latex(self) -> str:
        return to_latex(self.expr)

    def plot(self, against: str | None = None, /, *, ax: Any = None, out: Any = None, **values: Any) -> Any:
        """Draw it where its conditions hold, and give the Matplotlib axes. A pair is the symbol that runs: c=(0, 5)."""
        return present(formula_chart(self, against, values), ax, out)

    def _repr_latex_(self) -> str:
        expr, definitions = self.shown
        return notebook_latex(
            [(self.title if self.name.isidentifier() else "value", expr)], definitions, self.requirements
        )

    def __repr__(self) -> str:
        expr, definitions = self.shown
        notable = [c.relation for c in self.requirements if c.notable]
        lines = [to_text(expr) + (",  if " + " and ".join(map(_bracketed, notable)) if notable else "")]
        lines += [f"  where {name} = {to_text(value)}" for name, value in definitions.items()]
        if routine := [relation for relation in self.conditions if relation not in notable]:
            lines.append("  given " + ", ".join(map(to_text, routine)))
        return "\n".join(lines)


def _described(name: sp.Symbol, value: sp.Rational | ColumnValue) -> str:
    if isinstance(value, ColumnValue):
        return f"the values of {name}"
    return f"{name} = {mpmath.nstr(mpmath.mpf(value.p) / value.q, DOUBLE_DIGITS).removesuffix('.0')}"


def _bracketed(relation: sp.Basic) -> str:
    return f"({to_text(relation)})" if isinstance(relation, sp.Or) else to_text(relation)
