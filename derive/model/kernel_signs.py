"""What a typed kernel must satisfy all over its region: to be defined, and never to be negative."""

from collections.abc import Iterable
from dataclasses import replace

import sympy as sp

from derive.calculus.conditions import for_all, simplified
from derive.calculus.domain import defined_where
from derive.calculus.facts import NONNEGATIVE, Facts, relation_of
from derive.calculus.pieces import nonzero_pieces
from derive.calculus.products import linear_in
from derive.core.explanation import Condition, Phrase, phrase
from derive.core.symbols import bound, indicator, substitute
from derive.errors import DomainError
from derive.model.components import integral_of
from derive.model.elimination import Term
from derive.numeric.evaluate import holds
from derive.syntax import to_text

NOT_NEGATIVE = phrase("a density is not negative")


def outside(relation: sp.Basic, reason: Phrase, variables: Iterable[sp.Symbol], subject: str) -> DomainError:
    named = [variable for variable in variables if relation.has(variable)] or [*variables]
    return DomainError(
        f"{to_text(relation)} is needed ({reason}), but the {subject} gives weight to {' and '.join(map(str, named))} "
        f'outside that. Change the prior or what needs it, or give a `support` such as "{named[0]} > 0".'
    )


def _everywhere(relation: sp.Basic, term: Term, facts: Facts) -> sp.Basic | None:
    """The relation on the constants that makes this one hold all over the term's region; None if it is unknown."""
    found: sp.Basic | None = simplified(relation, term.placed(facts))
    for variable, (low, high) in term.box.items():
        if found is not None and found.has(variable):
            others = term.placed(facts, without=variable)
            found = substitute(found, {variable: low}) if low == high else for_all(found, variable, low, high, others)
    # Where ties cut the box, what fails in the box may yet hold in the region.
    return None if found is not sp.true and _is_tied(relation, term) else found


def _is_tied(relation: sp.Basic, term: Term) -> bool:
    return any(tie.has(variable) for tie in term.ties for variable in term.box if relation.has(variable))


def holding_throughout(need: Condition, term: Term, facts: Facts, subject: str) -> Condition:
    """The condition that a relation holds wherever the term has weight; if that is unknown, numbers will tell."""
    everywhere = _everywhere(need.relation, term, facts)
    if everywhere is not None and facts.decide(everywhere) is False:
        raise outside(need.relation, need.reason, term.box, subject)
    return Condition(sp.true if everywhere is None else everywhere, need.reason, need.given)


def kernel_needs(term: Term, facts: Facts, subject: str) -> list[Condition]:
    needs = []
    for part in _smooth_parts(term, facts):
        defined = (
            (relation, inner) for relation, inner in defined_where(part.kernel) if not isinstance(relation, sp.Ne)
        )
        for relation, inner in defined:
            need = Condition(relation, phrase(f"the {subject} contains {{}}", inner))
            needs.append(holding_throughout(need, part, facts, subject))
        needs.append(not_negative(part, facts.given(*(need.relation for need in needs)), subject))
    return needs


def _smooth_parts(term: Term, facts: Facts) -> list[Term]:
    ((variable, (low, high)), *others) = term.box.items()
    if others or low == high or (found := nonzero_pieces(term.kernel, variable, low, high, facts)) is None:
        return [term]
    return [Term(term.weight, kernel, {variable: (start, end)}) for kernel, start, end in found]


def _for_every_phase(expr: sp.Expr, term: Term, facts: Facts) -> sp.Basic | None:
    """A sine or a cosine taken as any number between -1 and 1. On an endless range, one alone takes them all."""
    waves = sorted((wave for wave in expr.atoms(sp.sin, sp.cos) if wave.has(*term.box)), key=sp.default_sort_key)
    phases = {wave: bound(f"wave_{i}") for i, wave in enumerate(waves)}
    free = expr.xreplace(phases)
    wider = replace(term, box={**term.box, **dict.fromkeys(phases.values(), (-sp.S.One, sp.S.One))})
    relation = _everywhere(relation_of(free, NONNEGATIVE), wider, facts) if waves else None
    if relation is None or facts.implies(relation):
        return relation
    endless = (v for v, ends in term.box.items() if any(end.is_infinite for end in ends))
    exact = len(waves) == 1 and not free.has(*term.box) and any(linear_in(waves[0].args[0], v) for v in endless)
    return relation if exact else None


def not_negative(term: Term, facts: Facts, subject: str) -> Condition:
    """By algebra where that can tell. Otherwise the condition is that the set where it is negative has no size."""
    inside = term.placed(facts)
    unsure = sp.Mul(*(factor for factor in sp.Mul.make_args(term.kernel) if not inside.nonnegative(factor)))
    relation = _everywhere(relation_of(unsure, NONNEGATIVE), term, facts)
    if relation is None:
        relation = _for_every_phase(unsure, term, facts)
    if relation is None:
        extent = indicator(sp.And(unsure < 0, *term.ties))
        for variable, (low, high) in reversed([*term.box.items()]):
            if low == high:
                extent = substitute(extent, {variable: low})
            elif extent.has(variable):
                extent = integral_of(extent, variable, low, high)
        relation = sp.Le(extent, 0, evaluate=False)
        if not relation.free_symbols:
            relation = sp.true if holds(relation, {}) else sp.false
    if facts.decide(relation) is False:
        raise DomainError(
            f"The {subject} {to_text(term.kernel)} is negative in places, and a density is not negative. "
            "Check it, or give a `support` that leaves those places out."
        )
    return Condition(relation, NOT_NEGATIVE)
