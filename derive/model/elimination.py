"""Integrating one variable out of a joint kernel, which leaves its conditional law and a kernel in the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any

import sympy as sp

from derive.calculus.abbreviations import Names, knowing, resolved
from derive.calculus.conditions import simplified
from derive.calculus.convergence import convergence
from derive.calculus.derivatives import derivative
from derive.calculus.domain import solution_interval
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts, between, relation_of
from derive.calculus.linear import multiply_out
from derive.calculus.products import linear_in
from derive.calculus.recognition import matches
from derive.calculus.tidy import tidy
from derive.core.law import Law
from derive.core.nodes import SampleSum
from derive.core.symbols import bound, conjuncts, indicator, indicators_in, substitute
from derive.errors import DeriveError, DomainError
from derive.model.components import Component, PointMass, closed_range, is_implicit_in, with_powers_joined
from derive.model.measure import Weighted
from derive.model.normalising import ConstantNames, component_of
from derive.syntax import to_text

Interval = tuple[sp.Expr, sp.Expr]


@dataclass(frozen=True)
class Term:
    """weight * kernel on a region: one part of a joint law that is not yet normalised."""

    weight: sp.Expr
    kernel: sp.Expr
    box: Mapping[sp.Symbol, Interval] = field(hash=False)  # free of the unknowns; equal ends make a point mass
    ties: tuple[sp.Basic, ...] = ()  # further relations that bound the region
    needs: tuple[sp.Basic, ...] = ()  # what must hold all over it, for the integrals taken so far to be finite
    room: tuple[sp.Basic, ...] = ()  # what must hold of the constants, for it not to be empty

    def fixes(self, variable: sp.Symbol) -> bool:
        """Whether the variable has a point mass here."""
        low, high = self.box[variable]
        return low == high

    def placed(self, facts: Facts, without: sp.Symbol | None = None) -> Facts:
        """The facts, with where the variables lie."""
        for variable, (low, high) in self.box.items():
            if variable != without:
                facts = facts.given(*(closed_range if low == high else between)(low, variable, high))
        return facts.given(*self.room, *(tie for tie in self.ties if without is None or not tie.has(without)))

    def times(self, factor: sp.Expr) -> "Term":
        """An indicator among the factors bounds the region."""
        gates = indicators_in(factor)
        ties = (tie for relation in gates.values() for tie in conjuncts(relation))
        kernel = self.kernel * sp.Mul(*(f for f in sp.Mul.make_args(factor) if f not in gates))
        return replace(self, kernel=kernel, ties=(*self.ties, *ties))

    def tightened(self, facts: Facts) -> "Term":
        """A relation in one variable narrows the box, and one that the box implies is dropped."""
        box, ties, room = dict(self.box), list[sp.Basic](), list(self.room)
        for tie in (part for whole in self.ties for part in conjuncts(simplified(whole, facts))):
            inner = [variable for variable in box if tie.has(variable)]
            low, high = box[inner[0]] if len(inner) == 1 else (None, None)
            if low != high and (found := solution_interval(tie, inner[0], low, high, facts.given(*room))):
                box[inner[0]] = found[:2]
                room.append(found[2])
            else:
                (ties if inner else room).append(tie)
        term = replace(self, box=box, ties=(), room=tuple(r for r in room if r is not sp.true))
        inside = term.placed(facts)
        return replace(term, ties=tuple(tie for tie in ties if not inside.implies(tie)))

    def along(self, variable: sp.Symbol, facts: Facts) -> tuple[Weighted, list[sp.Basic]]:
        """A term in its last variable, and what it needs of the constants."""
        low, high = self.box[variable]
        part = Weighted(self.weight, self.kernel * indicator(sp.And(*self.ties)), low, high)
        needs, guard = _for_every(self.needs, variable, low, high, facts)
        return replace(part, kernel=part.kernel * guard), needs


def integrated_out(
    term: Term, variable: sp.Symbol, facts: Facts, names: ConstantNames, suffix: str, subject: str
) -> tuple[Component, Term]:
    """The law of the variable given the others, and the term in those."""
    box = {other: ends for other, ends in term.box.items() if other != variable}
    own_ties = [tie for tie in term.ties if tie.has(variable)]
    rest = replace(term, box=box, ties=tuple(tie for tie in term.ties if tie not in own_ties))
    low, high = term.box[variable]
    if low == high:
        kernel, ties, needs = substitute(sp.Tuple(term.kernel, term.ties, term.needs), {variable: low})
        rest = replace(rest, kernel=kernel, ties=tuple(ties), needs=tuple(needs))
        return PointMass(variable, sp.S.One, low, high), rest.tightened(facts)
    inside = knowing(names.definitions, term.placed(facts, without=variable))
    if own_ties:
        if (found := solution_interval(sp.And(*own_ties), variable, low, high, inside)) is None:
            raise DeriveError(
                f"The support must leave {variable} one interval for given values of the other parameters, "
                f"and {to_text(sp.And(*own_ties))} does not."
            )
        low, high, room = found
        rest, inside = replace(rest, ties=(*rest.ties, *conjuncts(room))), inside.given(room)
    needs, guard = _for_every(term.needs, variable, low, high, inside)
    own, others = separated(term.kernel * guard, variable, inside.within(variable, low, high), names, suffix)
    # A rate that holds other unknowns gets no name, so a mark stands for it until this variable is gone.
    marks: dict[sp.Expr, sp.Expr] = {}

    def marked(rate: sp.Expr) -> sp.Expr:
        return name if (name := names.name("B", rate)) != rate else marks.setdefault(rate, bound(f"rate_{len(marks)}"))

    own = with_rates_named(own, variable, marked)
    inside = knowing(names.definitions, inside)
    inside = inside.given(*(relation_of(mark, inside.signs(rate)) for rate, mark in marks.items()))
    finite = None if is_implicit_in(own, variable) else convergence(own, variable, low, high, inside)
    if finite is sp.false:
        raise DomainError(f"The {subject} is improper: its integral over {variable} diverges.")
    needs += conjuncts(sp.true if finite is None else finite)
    earlier, inside = set(names.definitions), inside.given(*needs)
    link, total = component_of(Law(variable, own, low, high), inside, names.passing(marks.values()), suffix)
    if not total.has(sp.Integral):
        # What is left may be a kernel in another variable, which the names just made would hide.
        new = {} if total.has(SampleSum) else {n: value for n, value in names.definitions.items() if n not in earlier}
        total = tidy(total.xreplace(_resolved_plainly(new)), inside)
    kernel = with_powers_joined(others * total)
    back = {mark: rate for rate, mark in marks.items()}
    rest = replace(rest, kernel=kernel.xreplace(back), needs=tuple(need.xreplace(back) for need in needs))
    return _with_replaced(link, back) if back else link, rest.tightened(facts)


def is_recognised(term: Term, variable: sp.Symbol, facts: Facts, names: ConstantNames) -> bool:
    """A quick look at whether a variable that no tie bounds has a named conditional law."""
    low, high = term.box[variable]
    if low == high or any(tie.has(variable) for tie in term.ties):
        return True
    inside = knowing(names.definitions, term.placed(facts))
    return any(matches(term.kernel.as_independent(variable, as_Add=False)[1], variable, low, high, inside))


def with_rates_named(kernel: sp.Expr, x: sp.Symbol, name: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """A sum of squares in an exponent gets a symbol, since multiplied out it would no longer show its sign."""
    factors = sp.Mul.make_args(kernel)
    exponent = sp.Add(*(factor.exp for factor in factors if isinstance(factor, sp.exp)))
    rates: dict[sp.Expr, sp.Expr] = {}
    for term in sp.Add.make_args(exponent):
        coefficient, function = term.as_independent(x, as_Add=False)
        rates[function] = rates.get(function, 0) - coefficient
    named = (f * (name(rate) if _squares(rate) else rate) for f, rate in rates.items())
    return sp.Mul(*(factor for factor in factors if not isinstance(factor, sp.exp))) * sp.exp(-sp.Add(*named))


def _squares(expr: sp.Expr) -> list[sp.Expr]:
    return [power for power in expr.atoms(sp.Pow) if power.base.is_Add and power.exp.is_Integer and power.exp > 1]


def _with_replaced(record: Any, mapping: Mapping[sp.Expr, sp.Expr]) -> Any:
    """A component, with a replacement made in every expression of it and of its kernel."""
    if is_dataclass(record):
        return replace(record, **{f.name: _with_replaced(getattr(record, f.name), mapping) for f in fields(record)})  # type: ignore[type-var]
    return record.xreplace(mapping) if isinstance(record, sp.Basic) else record


def _resolved_plainly(definitions: Mapping[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """Only the names for expressions in symbols, since one for a number keeps that from being worked with exactly."""
    return {
        name: value for name, value in resolved(definitions).items() if not (value.is_number or value.has(sp.Integral))
    }


def _for_every(
    needs: Sequence[sp.Basic], variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts
) -> tuple[list[sp.Basic], sp.Expr]:
    """The needs carried past one variable, and a factor that is infinite where one that cannot be carried fails."""
    carried, unsettled = list[sp.Basic](), list[sp.Basic]()
    spread = (PointMass if low == high else Component)(variable, sp.S.One, low, high)
    for need in needs:
        if (everywhere := spread.throughout(need, facts)) is None:
            unsettled.append(need)
        else:
            carried += conjuncts(simplified(everywhere, facts))
    return carried, sp.Piecewise((1, sp.And(*unsettled)), (sp.oo, True))


def separated(kernel: sp.Expr, x: sp.Symbol, inside: Facts, names: Names, suffix: str = "") -> tuple[sp.Expr, sp.Expr]:
    """The factor of a kernel that contains the variable, with its squares completed, and the factor that does not."""
    own, rest, exponent = sp.S.One, sp.S.One, sp.S.Zero
    for factor in sp.Mul.make_args(kernel):
        base, power = factor.as_base_exp()
        if not factor.has(x):
            rest *= factor
        elif base is sp.E:
            exponent += power
        elif base.is_Add and not power.has(x) and (square := _completed(_distributed(base), x, inside, names, suffix)):
            own *= (names.name("C" + suffix, square[0]) + square[1]) ** power
        else:
            own *= factor
    terms = _distributed(exponent)
    constant, varying = _completed(terms, x, inside, names, suffix) or terms.as_independent(x, as_Add=True)
    return own * sp.exp(varying), rest * sp.exp(constant)


def _distributed(expr: sp.Expr) -> sp.Expr:
    """Products are multiplied out over sums, but squares are kept, as they show their sign."""
    squares = {square: sp.Dummy() for square in _squares(expr)}
    return multiply_out(expr.xreplace(squares)).xreplace({mark: square for square, mark in squares.items()})


def _completed(
    total: sp.Expr, x: sp.Symbol, inside: Facts, names: Names, suffix: str
) -> tuple[sp.Expr, sp.Expr] | None:
    """A quadratic as its value at the vertex, and a multiple of the square about the vertex.

    Squares such as k*(x - u)^2 + n*(x - v)^2 leave k*n*(u - v)^2/(k + n), so that a sum of squares stays one.
    """
    constant, varying = total.as_independent(x, as_Add=True)
    if not varying.is_polynomial(x) or (line := linear_in(derivative(varying, x), x)) is None:
        return None
    vertex, curvature = factored(-line[0] / line[1]), factored(line[1])
    # We divide by the curvature. Over the whole line a finite integral will rule out 0, but between bounds it will not.
    bounded = any(r.has(x) and linear_in(r.lhs - r.rhs, x) for r in inside.relations if r.is_Relational)
    if bounded and not inside.sign(curvature):
        return None
    least = factored(varying.xreplace({x: vertex}))
    sums = [factor for factor in sp.Mul.make_args(curvature) if factor.is_Add]
    if len(sums) == 1 and inside.sign(sums[0]) != -1:
        curvature = curvature / sums[0] * names.name("K" + suffix, sums[0])
    return constant + least, curvature * (x - names.name("M" + suffix, tidy(vertex, inside))) ** 2 / 2
