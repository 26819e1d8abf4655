"""What the constants must satisfy for a relation among random variables to hold with probability 1."""

from collections.abc import Sequence

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.facts import NONNEGATIVE, Facts, relation_of
from derive.calculus.growth import Unknown, limit_at
from derive.calculus.ridges import ends_of
from derive.core.nodes import Margin, SampleSummary
from derive.core.symbols import bound, substitute
from derive.model.components import Component
from derive.model.probability_law import placed, throughout


def unless_implied(need: sp.Basic, known: sp.Basic, links: Sequence[Component], facts: Facts) -> sp.Basic:
    """As almost_surely. A margin that is known not to be negative is spared the search, which a 0 would defeat."""
    inside = placed(links, facts)
    need = simplified(need, inside.given(known))
    if throughout(need, links, facts) is None and inside.given(_weakened(known)).implies(_weakened(need)):
        return sp.true
    return almost_surely(need, links, facts)


def _weakened(relation: sp.Basic) -> sp.Basic:
    return relation.xreplace({r: sp.Ge(r.gts, r.lts, evaluate=False) for r in relation.atoms(sp.Lt, sp.Gt)})


def almost_surely(relation: sp.Basic | None, links: Sequence[Component], facts: Facts) -> sp.Basic:
    """What the constants must satisfy for the relation to hold with probability 1.

    Where algebra cannot say, its margin must not be negative: by limits at the ends, and by a search between them.
    Quadrature would pass over a failure where the weight is slight, though any weight makes the integral infinite.
    """
    if relation is None or (everywhere := throughout(relation, links, facts)) is not None:
        return sp.true if relation is None else everywhere
    if isinstance(relation, sp.And):
        return sp.And(*(almost_surely(part, links, facts) for part in relation.args))
    used: list[Component] = []
    for link in reversed(links):
        if sp.Tuple(relation, *ends_by_variable(used).values()).has(link.variable):
            used.insert(0, link)
    margin, inside = _margin(relation), placed(links, facts)
    if margin.is_infinite or margin.has(Unknown) or _never_negative(margin, inside):
        return sp.true
    if not all(link.continuous for link in used):
        return sp.true
    inner = {link.variable: bound(link.variable.name) for link in used}
    box = sp.Tuple(*((link.variable, link.low, link.high) for link in used))
    needs = [sp.Ge(Margin(substitute(margin, inner), substitute(box, inner)), 0, evaluate=False)]
    for link in [] if margin.has(SampleSummary) else used:  # a power of an observation settles within the search
        others = [other for other in links if other is not link]
        if not sp.Tuple(*ends_by_variable(others).values()).has(link.variable):
            limits = (
                limit_at(margin, link.variable, *end, placed(others, facts)) for end in ends_of(link.low, link.high)
            )
            needs += [almost_surely(relation_of(x, NONNEGATIVE), others, facts) for x in limits if x is not None]
    # With each term at its least, the margin may be a constant. That spares most values the search.
    least = sp.Add(*(_floor(term, list(inner), inside) for term in sp.Add.make_args(margin)))
    return sp.Or(sp.false if least.has(*inner) else relation_of(least, NONNEGATIVE), sp.And(*needs))


def _never_negative(margin: sp.Expr, inside: Facts) -> bool:
    """|u| is the greater of u and -u. A margin may be 0 on a ridge's crest, where a search could not tell."""
    if inside.nonnegative(margin):
        return True
    for term in sp.Add.make_args(margin):
        weight, kink = term.as_coeff_Mul()
        if isinstance(kink, sp.Abs):
            sides = (_never_negative(margin - term + side * weight * kink.args[0], inside) for side in (1, -1))
            return any(sides) if weight > 0 else all(sides)
    return False


def _floor(term: sp.Expr, variables: Sequence[sp.Symbol], inside: Facts) -> sp.Expr:
    """A lower bound that is free of the variables, or else the term itself. No search could follow a wave for ever."""
    if term.has(*variables) and inside.nonnegative(term):
        return sp.S.Zero
    constant, varying = term.as_independent(*variables, as_Add=False)
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(varying))
    if all(isinstance(base, sp.sin | sp.cos) and power.is_Integer and power > 0 for base, power in powers):
        return -sp.Abs(constant)
    return term


def _margin(relation: sp.Basic) -> sp.Expr:
    """A function that is negative only where the relation fails."""
    if isinstance(relation, sp.And | sp.Or):
        return (sp.Min if isinstance(relation, sp.And) else sp.Max)(*map(_margin, relation.args))
    if isinstance(relation, sp.Eq):
        return -sp.Abs(relation.lhs - relation.rhs)
    return relation.gts - relation.lts if hasattr(relation, "gts") else sp.oo


def ends_by_variable(links: Sequence[Component]) -> dict[sp.Symbol, tuple[sp.Expr, sp.Expr]]:
    return {link.variable: (link.low, link.high) for link in links}
