"""The law of one observation: a named distribution, or a typed density with its sample space."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import sympy as sp

from derive.calculus.domain import solution_interval
from derive.calculus.facts import Facts, without
from derive.catalogue.families import named_distribution
from derive.core.explanation import Condition
from derive.core.law import Law
from derive.core.symbols import Call, symbol
from derive.errors import DeriveError
from derive.model.density import Total, total_of
from derive.model.elimination import Term
from derive.model.kernel_signs import not_negative
from derive.model.tails import range_of
from derive.syntax import to_text

X = symbol("x")
_USUAL_RANGES = ((), (X >= 0,), (X >= 0, X <= 1), (X >= 1,))


def observation_of(
    stated: sp.Expr, on_x: Sequence[sp.Basic], parameters: Sequence[sp.Symbol], facts: Facts
) -> tuple[Law, tuple[Condition, ...]]:
    """The law, with a total of 1, and the conditions that it sets on the parameters and the constants."""
    if isinstance(stated, Call):
        return _named(stated, on_x, facts)
    law = _typed(stated, on_x, parameters, facts)
    needs = (not_negative(term, facts, "likelihood") for term in _regions(law, parameters, facts))
    return law, tuple(replace(need, given=True) for need in needs if need.relation is not sp.true)


def _regions(law: Law, parameters: Sequence[sp.Symbol], facts: Facts) -> Iterator[Term]:
    """The density, over the sample space and all that the prior allows."""
    box, free = {}, without(facts, *parameters)
    for parameter in (p for p in parameters if law.depends_on(p)):
        others = [p for p in parameters if p != parameter]
        own = sp.And(*(r for r in facts.relations if r.has(parameter) and not r.has(*others)))
        box[parameter] = (solution_interval(own, parameter, -sp.oo, sp.oo, free) or (-sp.oo, sp.oo))[:2]
    ties = tuple(r for r in facts.relations if sum(r.has(p) for p in box) > 1)
    if not law.discrete:
        yield Term(sp.S.One, law.density, {X: (law.low, law.high), **box}, ties)
        return
    # A mass function may dip between its first counts, as x*(x - 1) does, and that does no harm.
    ways = (sp.factorial, sp.binomial)
    mass = sp.Mul(*(f for f in sp.Mul.make_args(law.density) if not isinstance(f.as_base_exp()[0], ways)))
    for start, end in ((law.low, law.low), (law.low + 1, law.low + 1), (law.low + 2, law.high)):
        if not facts.positive(start - law.high):
            yield Term(sp.S.One, mass.xreplace({X: start}) if start == end else mass, {X: (start, end), **box}, ties)


def _named(call: Call, on_x: Sequence[sp.Basic], facts: Facts) -> tuple[Law, tuple[Condition, ...]]:
    named = named_distribution(call, X)
    law = Law(X, named.density, named.low, named.high, sp.S.One if named.counts else None)
    facts = facts.given(*(c.relation for c in named.conditions))
    inside = facts.given(*range_of(law, X))
    for relation in on_x:
        if not inside.implies(relation):
            raise DeriveError(
                f"{call.name} has its own range, {space_text(law)}, on which {to_text(relation)} need not hold. "
                "Delete that relation; or, for a truncated law, type its density; or give --entry with the data."
            )
    return law, named.conditions


def space_text(law: Law, show: Callable[[sp.Basic], str] = to_text) -> str:
    """Where one observation lies."""
    x, low, high = map(show, (law.variable, law.low, law.high))
    if law.discrete:
        return f"a whole number {x} from {low}" + (f" to {high}" if law.high is not sp.oo else "")
    if law.high is sp.oo:
        return f"any real {x}" if law.low is -sp.oo else f"{x} > {low}"
    return f"{x} < {high}" if law.low is -sp.oo else f"{low} < {x} < {high}"


def _typed(density: sp.Expr, on_x: Sequence[sp.Basic], parameters: Sequence[sp.Symbol], facts: Facts) -> Law:
    """The reading that has a total of 1; else the first that lacks only a constant; else one that cannot be judged."""
    judged: list[tuple[Law, Total]] = []
    for law in _readings(density, on_x, facts):
        judged.append((law, total := total_of(law, parameters, facts)))
        if total.value == 1:
            return law
    for law, total in sorted(judged, key=lambda pair: pair[1].value is None):
        if not total.wrong:
            return law if total.value is None else replace(law, density=law.density / total.value)
    law, total = min(judged, key=lambda pair: pair[1].infinite)
    cause = "is not finite" if total.infinite else f"depends on {total.moves_with}"
    raise DeriveError(
        f"{to_text(law.density)} is not a density for {space_text(law)}: its total {cause}. Check it, give every "
        "factor that contains x or a parameter, and state the range of x in `assume`. Or give the likelihood of the "
        "whole sample, without x."
    )


def _readings(density: sp.Expr, on_x: Sequence[sp.Basic], facts: Facts) -> Iterator[Law]:
    """As a density and as a mass function, on the range that is stated; where none is, on each usual range."""
    factors = sp.Mul.make_args(density)
    gates = [f for f in factors if isinstance(f, sp.Piecewise) and len(f.args) == 2 and f.args[1].expr == 0]
    stated = [*on_x, *(gate.args[0].cond for gate in gates)]
    density = sp.Mul(*(f.args[0].expr if f in gates else f for f in factors))
    # x! and binomial(m, x) say that x counts.
    counts = any(f.has(X) for f in density.atoms(sp.factorial, sp.binomial, sp.gamma))
    trials = [f.args[0] for f in density.atoms(sp.binomial) if f.args[1] == X and not f.args[0].has(X)]
    usual = [(X >= 0, *(m >= X for m in trials)), (X >= 1,)] if counts else _USUAL_RANGES
    for relations in [stated] if stated else usual:
        if (found := solution_interval(sp.And(*relations), X, -sp.oo, sp.oo, facts)) is None or found[2] is sp.false:
            raise DeriveError("The relations on x must describe one interval, such as x > 0 or 0 < x < theta.")
        law = Law(X, density, *found[:2])
        if not counts:
            yield law
        if counts or law.low.is_Integer:
            yield _on_whole_numbers(law, sp.Tuple(*relations))


def _on_whole_numbers(law: Law, stated: sp.Basic) -> Law:
    """A count that is said to exceed 0 starts at 1."""
    strict = {(relation.lts, relation.gts) for relation in stated.atoms(sp.StrictGreaterThan, sp.StrictLessThan)}
    low = sp.floor(law.low) + 1 if law.low.is_Rational and (law.low, X) in strict else law.low
    high = sp.ceiling(law.high) - 1 if law.high.is_Rational and (X, law.high) in strict else law.high
    return replace(law, low=low, high=high, step=sp.S.One)
