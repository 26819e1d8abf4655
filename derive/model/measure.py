"""The law of one variable, made by recognising and normalising weighted kernels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.abbreviations import Definitions, Names, knowing, resolved
from derive.calculus.conditions import essential
from derive.calculus.convergence import convergence
from derive.calculus.domain import nonempty
from derive.calculus.facts import Facts
from derive.calculus.pieces import Piece, nonzero_pieces
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.symbols import held_product, substitute
from derive.errors import DomainError
from derive.model.components import Component, PointMass, is_implicit_in
from derive.model.normalising import component_of, conditional_of
from derive.model.probability_law import Branch, ProbabilityLaw


@dataclass(frozen=True)
class Weighted:
    """weight * kernel on an interval, not yet normalised. Equal ends make it a point mass."""

    weight: sp.Expr
    kernel: sp.Expr
    low: sp.Expr
    high: sp.Expr


class Measure(ProbabilityLaw):
    """A law of one variable: a mixture of components."""

    @property
    def variable(self) -> sp.Symbol:
        return self.variables[0]

    @cached_property
    def components(self) -> tuple[Component, ...]:
        return tuple(branch.links[0] for branch in self.branches)

    @property
    def low(self) -> sp.Expr:
        return self.hulls[self.variable][0]

    @property
    def high(self) -> sp.Expr:
        return self.hulls[self.variable][1]

    def finite_in(self, branch: Branch, expr: sp.Expr, facts: Facts) -> sp.Basic | None:
        return branch.links[0].finite(expr, facts)

    def closed(self, expr: sp.Expr, facts: Facts) -> sp.Expr | None:
        if not expr.has(self.variable):
            return expr
        total = sp.S.Zero
        for branch in self.branches:
            if (value := branch.links[0].closed(expr, facts)) is None:
                return None
            total += branch.share * value
        return total

    def stated(self, expr: sp.Expr, facts: Facts | None = None) -> sp.Expr:
        return sp.Add(*(branch.share * branch.links[0].stated(expr) for branch in self.branches))


def sole_density(law: ProbabilityLaw) -> Component | None:
    """The law's one density in one variable, if it is no more than that."""
    return law.components[0] if isinstance(law, Measure) and law.continuous and len(law.components) == 1 else None


def measure_of(component: Component, conditions: tuple[Condition, ...], names: Names) -> Measure:
    facts = knowing(names.definitions, Facts(condition.relation for condition in conditions))
    return Measure((Branch((component,)),), conditions, names.definitions, facts)


def normalised(
    parts: Sequence[Weighted],
    variable: sp.Symbol,
    given: Iterable[Condition],
    names: Names,
    subject: str,
    implied: Sequence[sp.Basic] = (),
) -> Measure:
    """The distribution that is proportional to the sum of the parts. `subject` names it in reasons and refusals.

    The `implied` relations hold by definition, so they may be used but are not conditions.
    """
    conditions = list(given)
    facts = knowing(names.definitions, Facts(condition.relation for condition in conditions).given(*implied))
    supported = [trimmed for part in parts if (trimmed := _trimmed(part, variable, facts))]
    if not supported:
        raise DomainError(f"The {subject} is zero everywhere: its factors have no support in common.")
    proper = phrase(f"the {subject} must be proper")
    for i, part in enumerate(supported):
        if part.low == part.high:
            continue
        low, high, room = nonempty(part.low, part.high, facts)
        supported[i] = replace(part, low=low, high=high)
        conditions.append(Condition(room, phrase(f"the {subject} must have room between its bounds")))
        facts = facts.given(room)
        finite = None if is_implicit_in(part.kernel, variable) else convergence(part.kernel, variable, low, high, facts)
        if finite is sp.false:
            raise DomainError(f"The {subject} is improper: its integral over {variable} diverges.")
        conditions.append(Condition(sp.true if finite is None else finite, proper))
    known = in_own_symbols(conditions, names.definitions, implied)
    facts = Facts(condition.relation for condition in known).given(*implied)
    suffixes = [f"_{i + 1}" if len(supported) > 1 else "" for i in range(len(supported))]
    found = [_part(part, variable, facts, names, suffix) for part, suffix in zip(supported, suffixes, strict=True)]
    branches = [Branch((component,), weight=part.weight) for (component, _), part in zip(found, supported, strict=True)]
    mixture = with_shares(branches, [total for _, total in found], facts, names)
    return Measure(mixture, known, names.definitions, knowing(names.definitions, facts))


def in_own_symbols(
    conditions: Iterable[Condition], names: Definitions, implied: Sequence[sp.Basic]
) -> tuple[Condition, ...]:
    """The conditions without abbreviations, less those that follow from the others and from what is implied."""
    full = resolved(names)
    spelt_out = (c.substitute(full) if full and c.relation.has(*full) else c for c in conditions)
    return essential(spelt_out, Facts(relation for relation in implied if not relation.has(*full)))


def with_shares(
    branches: Sequence[Branch], totals: Sequence[sp.Expr], facts: Facts, names: Names
) -> tuple[Branch, ...]:
    """Each part's share of a mixture is its weight times the integral of its kernel, over the sum of these."""
    if len(branches) == 1:
        return (replace(branches[0], weight=sp.S.One),)
    facts = knowing(names.definitions, facts)
    # A weight is put in last and never tidied, since it may contain huge exact constants.
    evidence = [
        names.name(f"K_{i}", held_product(tidy(total, facts), branch.weight))
        for i, (branch, total) in enumerate(zip(branches, totals, strict=True), 1)
    ]
    shares = [names.name(f"W_{i}", own / sp.Add(*evidence)) for i, own in enumerate(evidence, 1)]
    return tuple(replace(branch, share=share) for branch, share in zip(branches, shares, strict=True))


def of_density(law: Law, given: Iterable[Condition], taken: Iterable[str]) -> Measure:
    """A density that is known to integrate to one."""
    known, names = essential(given), Names(taken)
    return measure_of(conditional_of(law, Facts(c.relation for c in known), names), known, names)


def _part(part: Weighted, x: sp.Symbol, facts: Facts, names: Names, suffix: str) -> tuple[Component, sp.Expr]:
    if part.low == part.high:
        return PointMass(x, sp.S.One, part.low, part.high), substitute(part.kernel, {x: part.low})
    return component_of(Law(x, part.kernel, part.low, part.high), facts, names, suffix)


def _trimmed(part: Weighted, variable: sp.Symbol, facts: Facts) -> Weighted | None:
    """Indicators become bounds."""
    if part.low == part.high:
        return part if tidy(substitute(part.kernel, {variable: part.low}), facts) != 0 else None
    if (found := nonzero_pieces(part.kernel, variable, part.low, part.high, facts)) is None:
        return part
    if not found:
        return None
    whole = found[0] if len(found) == 1 else Piece(part.kernel, found[0].low, found[-1].high)
    return Weighted(part.weight, *whole)
