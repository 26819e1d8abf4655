"""What follows from a set of relations: the sign of an expression, and the truth of another relation.

Sound and incomplete. "Unknown" is always a safe answer, and leads to a longer condition or an implicit form.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial, reduce
from typing import Any

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.linear import ONE, Inequality, bounds_on, connected, contradictory, linear_form
from derive.calculus.sign_rules import (
    ALLOWED,
    ANY,
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    REWRITINGS,
    ZERO,
    Signs,
    of_product,
    of_sum,
)
from derive.core.nodes import IMPLICIT, SampleMax, SampleMin, SampleSummary
from derive.core.symbols import by_name, conjuncts, size
from derive.numeric.evaluate import certain_sign
from derive.numeric.symbolic import beta_quantile, gamma_quantile, hyperu, student_quantile

LARGEST_FACTORED, LARGEST_BY_ENDS = 40, 14  # by symbols.size
DEEPEST_ARGUMENT, LONGEST_ARGUMENT = 3, 30  # uses of the costly rules for one question: nested, and in all

_ODD_AND_RISING = (sp.sinh, sp.tanh, sp.asinh, sp.atanh, sp.atan, sp.erf, sp.erfinv, sp.sign, sp.LambertW)
_ALWAYS_POSITIVE = (sp.exp, sp.cosh, sp.erfc, sp.besselk, gamma_quantile, beta_quantile)


def relation_of(expr: sp.Expr, signs: Signs) -> sp.Basic:
    """The relation that says that `expr` has one of `signs`."""
    if signs == ANY or not signs:
        return sp.true if signs else sp.false
    if expr.is_Number:
        return sp.true if int(sp.sign(expr)) in signs else sp.false
    return sp.Rel(expr, 0, next(op for op, allowed in ALLOWED.items() if allowed == signs), evaluate=False)


@lru_cache(maxsize=1024)
def between(low: sp.Expr, value: sp.Expr, high: sp.Expr) -> tuple[sp.Basic, ...]:
    gaps = [
        upper - lower for lower, upper in ((low, value), (value, high)) if lower is not -sp.oo and upper is not sp.oo
    ]
    return tuple(relation_of(gap, POSITIVE) for gap in gaps)


class Facts:
    def __init__(self, relations: Iterable[sp.Basic] = ()) -> None:
        self.relations: tuple[sp.Basic, ...] = ()
        self._rows: list[Inequality] = []
        self._unequal: list[sp.Expr] = []
        self._known: dict[sp.Expr, Signs] = {}
        self._stated: dict[sp.Expr, Signs] = {}
        self._extensions: dict[tuple[sp.Basic, ...], Facts] = {}
        self._depth = self._effort = 0
        self.tidied: dict[sp.Expr, sp.Expr] = {}  # what tidy.py has worked out under these facts
        self.expanded: dict[tuple, Any] = {}  # the series that growth.py has found under them
        self.unmatched: set[tuple] = set()  # the products in which recognition.py has found no kernel
        self._add(relations)

    def _add(self, relations: Iterable[sp.Basic]) -> None:
        count = len(self.relations)
        self.relations = tuple(dict.fromkeys([*self.relations, *(part for r in relations for part in conjuncts(r))]))
        for relation in self.relations[count:]:
            if relation.is_Relational:
                self._record(_margin(relation), ALLOWED[relation.rel_op])

    def _record(self, expr: sp.Expr, signs: Signs) -> None:
        self._stated[expr] = self._stated.get(expr, ANY) & signs
        self._rows += _rows_saying(expr, signs)
        if signs == NONZERO:
            self._unequal += [f.as_base_exp()[0] for f in sp.Mul.make_args(expr) if not f.is_number]

    @property
    def contradictory(self) -> bool:
        return contradictory(self._rows) or any(_forces_zero(self._rows, expr) for expr in self._unequal)

    def given(self, *relations: sp.Basic) -> "Facts":
        new = tuple(r for r in relations if r is not sp.true and r not in self.relations)
        if new and new not in self._extensions:
            extended = Facts()
            extended.relations, extended._stated = self.relations, dict(self._stated)
            extended._rows, extended._unequal = list(self._rows), list(self._unequal)
            extended._add(new)
            extended._known = {expr: signs for expr, signs in self._known.copy().items() if len(signs) == 1}
            self._extensions[new] = extended
        return self._extensions[new] if new else self

    def within(self, variable: sp.Symbol, low: sp.Expr, high: sp.Expr) -> "Facts":
        return self.given(*between(low, variable, high))

    def sign(self, expr: sp.Expr) -> int | None:
        """1, -1 or 0; None where it is not known or not always the same."""
        signs = self.signs(expr)
        return next(iter(signs)) if len(signs) == 1 else None

    def positive(self, expr: sp.Expr) -> bool:
        return self.signs(expr) == POSITIVE

    def nonnegative(self, expr: sp.Expr) -> bool:
        return self.signs(expr) <= NONNEGATIVE

    def nonzero(self, expr: sp.Expr) -> bool:
        return 0 not in self.signs(expr)

    def at_most(self, left: sp.Expr, right: sp.Expr) -> bool:
        if left is -sp.oo or right is sp.oo:
            return True
        return left is not sp.oo and right is not -sp.oo and self.nonnegative(right - left)

    def implies(self, relation: sp.Basic) -> bool:
        return self.decide(relation) is True

    def decide(self, relation: sp.Basic) -> bool | None:
        if relation in (sp.true, sp.false):
            return bool(relation)
        if relation in self.relations:
            return True
        if relation.is_Relational:
            signs, allowed = self.signs(_margin(relation)), ALLOWED[relation.rel_op]
            return True if signs <= allowed else False if signs.isdisjoint(allowed) else None
        if isinstance(relation, sp.And | sp.Or):
            settles = isinstance(relation, sp.Or)
            verdicts = [self.decide(part) for part in relation.args]
            if settles and None in verdicts and True not in verdicts and self._implies_by_cases(relation):
                return True
            return settles if settles in verdicts else None if None in verdicts else not settles
        return None

    def _implies_by_cases(self, relation: sp.Basic) -> bool:
        choices = [known for known in self.relations if isinstance(known, sp.Or)]
        plain = Facts(known for known in self.relations if known not in choices) if choices else self
        return any(all(plain.given(case).implies(relation) for case in choice.args) for choice in choices)

    def signs(self, expr: sp.Expr) -> Signs:
        """The signs that `expr` may take, wherever it is defined and the facts hold."""
        if expr.is_Number:
            return ANY if expr is sp.nan else ZERO if expr.is_zero else POSITIVE if expr > 0 else NEGATIVE
        if expr not in self._known:
            signs = self._known[expr] = self._stated.get(expr, ANY)  # also ends any circular argument
            for argument in self._arguments(expr) if len(signs) > 1 else ():
                signs = self._known[expr] = (signs & argument) or signs
                if len(signs) == 1:
                    break
        return self._known[expr]

    def _arguments(self, expr: sp.Expr) -> Iterator[Signs]:
        """Each way of bounding the sign, the cheapest first."""
        if expr.is_number and not expr.has(*IMPLICIT) and (sign := certain_sign(expr)) is not None:
            yield frozenset({sign})
        yield self._by_structure(expr)
        yield self._by_linear_facts(expr)
        self._effort = self._effort + 1 if self._depth else 0
        affordable = self._depth < DEEPEST_ARGUMENT and self._effort < LONGEST_ARGUMENT
        if affordable and (expr.is_Add or expr.is_Mul) and size(expr) <= LARGEST_FACTORED:
            of_sums: list[Callable] = [
                *(partial(rewriting, signs=self.signs) for rewriting in REWRITINGS),
                self._by_ends,
            ]
            for rule in of_sums if expr.is_Add else [self._by_cases]:
                self._depth += 1
                signs = rule(expr)
                self._depth -= 1
                yield signs

    def _by_structure(self, expr: sp.Expr) -> Signs:
        """From the signs of its parts."""
        if expr.is_Mul or expr.is_Add:
            return reduce(of_product if expr.is_Mul else of_sum, map(self.signs, expr.args))
        if expr.is_Pow:
            base = self.signs(expr.base)
            if expr.exp.is_Integer:
                signs = base if expr.exp % 2 else frozenset(map(abs, base))
                return (signs - ZERO or ANY) if expr.exp < 0 else signs
            return POSITIVE if 0 not in base or self.sign(expr.exp) == -1 else NONNEGATIVE
        if isinstance(expr, _ALWAYS_POSITIVE):
            return POSITIVE
        if isinstance(expr, _ODD_AND_RISING):
            return self.signs(expr.args[0])
        if isinstance(expr, sp.log):
            return self.signs(expr.args[0] - 1)
        if isinstance(expr, sp.Abs):
            return frozenset(map(abs, self.signs(expr.args[0])))
        if isinstance(expr, sp.Max | sp.Min):
            pick = max if isinstance(expr, sp.Max) else min
            return reduce(lambda x, y: frozenset(pick(a, b) for a in x for b in y), map(self.signs, expr.args))
        if isinstance(expr, sp.Piecewise):
            return frozenset().union(*(self.signs(value) for value, _ in expr.args))
        if isinstance(expr, student_quantile):
            return self.signs(expr.args[1] - sp.S.Half)
        if isinstance(expr, SampleSummary):  # what is known of a column holds in every row, and there is a row
            signs = self.signs(expr.term)
            return ANY if signs >= NONZERO and not isinstance(expr, SampleMax | SampleMin) else signs
        if isinstance(expr, sp.Integral | sp.Sum):
            inside = self.within(*expr.limits[0]) if isinstance(expr, sp.Integral) else self
            signs = inside.signs(expr.function)
            return signs if len(signs) == 1 or signs in (NONNEGATIVE, NONPOSITIVE) else ANY
        return POSITIVE if self._integrates_a_positive_kernel(expr) else ANY

    def _integrates_a_positive_kernel(self, expr: sp.Expr) -> bool:
        if isinstance(expr, sp.uppergamma | sp.expint):
            return self.nonnegative(expr.args[1]) or isinstance(expr, sp.uppergamma)
        if isinstance(expr, hyperu):  # by Kummer's transformation, either parameter will do
            return self.positive(expr.args[0]) or self.positive(expr.args[0] - expr.args[1] + 1)
        if isinstance(expr, sp.hyper):
            euler = len(expr.bq) == 1 and len(expr.ap) <= 2
            return euler and any(self.positive(p) and self.nonnegative(expr.bq[0] - p) for p in expr.ap)
        if isinstance(expr, sp.betainc):
            return self.positive(expr.args[3] - expr.args[2])
        if isinstance(expr, sp.polygamma):
            return bool(expr.args[0].is_odd) and self.positive(expr.args[1])
        return isinstance(expr, sp.gamma | sp.beta | sp.lowergamma) and all(map(self.positive, expr.args))

    def _by_linear_facts(self, expr: sp.Expr) -> Signs:
        """A sign is possible unless it contradicts the linear facts, in which each monomial counts as an unknown.

        Only the facts that are connected with the expression's monomials are used, and what is known of each of those.
        """
        form = linear_form(expr)
        rows = connected(self._rows, set(form))
        if not rows and not expr.is_Add:
            return NONZERO if expr in self._unequal else ANY
        if not expr.is_Symbol:
            for monomial in dict.fromkeys([*form, *(m for row in rows for m in row.coefficients)]):
                if monomial is not ONE and not monomial.is_Symbol and monomial != expr:
                    rows = rows + self._rows_about(monomial)
            rows += [row for row in connected(self._rows, {m for r in rows for m in r.coefficients}) if row not in rows]
        row = Inequality(form, strict=True)
        signs = {s for s, test in ((1, row), (-1, row.negated(True))) if not contradictory([*rows, test])}
        zero = [Inequality(form, strict=False), row.negated(False)]
        if not contradictory(rows + zero) and not any(_forces_zero(rows + zero, other) for other in self._unequal):
            signs.add(0)
        return frozenset(signs)

    def _rows_about(self, monomial: sp.Expr) -> list[Inequality]:
        rows = _rows_saying(monomial, self.signs(monomial))
        if isinstance(monomial, sp.Max | sp.Min):
            side = NONNEGATIVE if isinstance(monomial, sp.Max) else NONPOSITIVE
            rows += [row for argument in monomial.args for row in _rows_saying(monomial - argument, side)]
        elif monomial.is_Mul and monomial.has(SampleSummary):
            rows += self._rows_about_multiple(monomial)
        elif isinstance(monomial, sp.erfc):
            rows += _rows_saying(2 - monomial, POSITIVE) + _rows_saying(1 - monomial, self.signs(monomial.args[0]))
        elif isinstance(monomial, beta_quantile | sp.erf | sp.tanh):
            rows += _rows_saying(1 - monomial, POSITIVE) + _rows_saying(1 + monomial, POSITIVE)
        return rows

    def _rows_about_multiple(self, monomial: sp.Expr) -> list[Inequality]:
        """For n*max(0, u): the linear facts on n, times that maximum; and n*max(0, u) >= n*u if n >= 0."""
        count, largest = monomial.as_independent(sp.Max, as_Add=False)
        if not (count.is_Symbol and isinstance(largest, sp.Max) and self.nonnegative(largest)):
            return []
        linear = [row for row in self._rows if count in row.coefficients and all(m.is_Atom for m in row.coefficients)]
        rows = [Inequality({m * largest: c for m, c in row.coefficients.items()}, False) for row in linear]
        for factor in dict.fromkeys([count, *(m for row in linear for m in row.coefficients)]):
            if self.nonnegative(factor):
                rows += [row for part in largest.args for row in _rows_saying(factor * (largest - part), NONNEGATIVE)]
        return rows

    def _by_ends(self, expr: sp.Expr) -> Signs:
        """An expression that is linear in a symbol is its value at the symbol's bound, plus slope times distance."""
        signs = ANY
        polynomial = expr.is_polynomial() and size(expr) <= LARGEST_BY_ENDS
        if all(m.is_Symbol or m is ONE for m in linear_form(expr)):
            return signs
        for unknown in by_name(expr):
            bounds = list(self._bounds_on(unknown))
            # Past small polynomials, only a weight between two numbers is worth the trial.
            weight = {side for end, side, _ in bounds if end.is_Number} == {1, -1}
            if not (polynomial or weight) or not expr.is_polynomial(unknown):
                continue
            if (slope := derivative(expr, unknown)).has(unknown):
                continue
            ends = [(expr.xreplace({unknown: end}), side, gap) for end, side, gap in bounds]
            for value, side, gap in ends:
                signs &= of_sum(self.signs(value), of_product(self.signs(side * slope), gap))
            for low_value, high_value in ((u, v) for u, i, _ in ends for v, j, _ in ends if i > j):
                signs &= of_sum(*(found := (self.signs(low_value), self.signs(high_value)))) | found[0] | found[1]
            if len(signs) == 1:
                break
        return signs

    def _bounds_on(self, unknown: sp.Symbol) -> Iterator[tuple[sp.Expr, int, Signs]]:
        """(bound, 1 if it is a lower one and -1 if an upper, the signs of the distance from it)."""
        for coefficients, strict in self._rows:
            if (c := coefficients.get(unknown)) and len(coefficients) - (ONE in coefficients) <= 2:
                end = sp.Add(*(m * sp.Rational(-other / c) for m, other in coefficients.items() if m != unknown))
                if not end.has(unknown):
                    yield end, 1 if c > 0 else -1, POSITIVE if strict else NONNEGATIVE

    def _by_cases(self, expr: sp.Expr) -> Signs:
        """Two factors may change sign together, as c and log(1 + c) do."""
        unsure = [f.as_base_exp()[0] for f in expr.args if self.signs(f) >= NONZERO]
        pivot = min(unsure, key=size, default=None)
        if len(unsure) < 2 or not any(other.has(pivot) for other in unsure if other != pivot):
            return ANY
        cases = [self.given(relation_of(pivot, side)) for side in (POSITIVE, NEGATIVE)]
        at_zero = ZERO if 0 in self.signs(pivot) else frozenset()
        return at_zero.union(*(case._by_structure(expr) for case in cases))


def without(facts: Facts, *variables: sp.Symbol) -> Facts:
    """Only the relations that do not speak of the variables."""
    return Facts(relation for relation in facts.relations if not relation.has(*variables))


@lru_cache(maxsize=4096)
def _margin(relation: sp.Basic) -> sp.Expr:
    return relation.lhs - relation.rhs


def _rows_saying(expr: sp.Expr, signs: Signs) -> list[Inequality]:
    if signs >= NONZERO:
        return []
    row = Inequality(linear_form(expr), strict=0 not in signs)
    rows = [bound for monomial in row.coefficients if not monomial.is_Symbol for bound in bounds_on(monomial)]
    if -1 not in signs:
        rows.append(row)
    if 1 not in signs:
        rows.append(row.negated(row.strict))
    return rows


def _forces_zero(rows: list[Inequality], expr: sp.Expr) -> bool:
    row = Inequality(linear_form(expr), strict=True)
    return contradictory([*rows, row]) and contradictory([*rows, row.negated(True)])
