"""When an integral is finite: judged on the whole integrand, at both ends and at every pole between them."""

from collections.abc import Iterable

import sympy as sp

from derive.calculus.asymptotic import Rates, Undecided, combined, rates_of
from derive.calculus.conditions import simplified
from derive.calculus.facts import (
    NEGATIVE,
    NONNEGATIVE,
    NONPOSITIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Facts,
    between,
    relation_of,
)
from derive.calculus.growth import Growth
from derive.calculus.linear import ONE
from derive.calculus.monotone import invert
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in, split_product
from derive.core.nodes import SampleSummary, columns_of
from derive.core.symbols import bound, by_name

MOST_SPLITS = 2  # nested case distinctions on a sign
_PERIODIC = (sp.tan, sp.cot, sp.sec, sp.csc, sp.coth)


def convergence(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Basic | None:
    """The relation under which the integral of |expr| is finite; None where only a numeric look can tell."""
    try:
        if any(f.has(variable) for f in expr.atoms(*_PERIODIC)):
            return sp.false if _diverges_at_a_period(expr, variable, low, high, facts) else None
        parts = [converges_at(expr, variable, low, 1, facts), converges_at(expr, variable, high, -1, facts)]
        for pole in _poles(expr, variable, facts.within(variable, low, high)):
            gaps = [side * (pole - end) for end, side in ((low, 1), (high, -1)) if not end.is_infinite]
            outside = [relation_of(gap, NONPOSITIVE) for gap in gaps]
            near = facts.given(*(~relation for relation in outside))
            parts.append(sp.Or(*outside, sp.And(*(converges_at(expr, variable, pole, s, near) for s in (1, -1)))))
    except Undecided:
        return None
    return simplified(sp.And(*parts), facts)


def _diverges_at_a_period(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> bool:
    """tan has too many poles to judge them all, but one at which the integral diverges settles it."""
    lines = filter(None, (linear_in(f.args[0], variable) for f in expr.atoms(*_PERIODIC)))
    poles = [(turn * sp.pi / 2 - line[0]) / line[1] for line in lines for turn in (1, -1, 2)]
    quotient = expr.replace(sp.tan, lambda u: sp.sin(u) / sp.cos(u)).replace(sp.cot, lambda u: sp.cos(u) / sp.sin(u))
    inner = (pole for pole in poles if all(map(facts.implies, between(low, pole, high))))
    return any(converges_at(quotient, variable, pole, 1, facts) is sp.false for pole in inner)


def _poles(expr: sp.Expr, variable: sp.Symbol, inside: Facts) -> list[sp.Expr]:
    poles = []
    for power in sorted(expr.atoms(sp.Pow), key=sp.default_sort_key):
        if not power.base.has(variable) or inside.nonnegative(power.exp) or inside.nonzero(power.base):
            continue
        for base, _ in split_product(power.base, inside):
            base = base.args[0] if isinstance(base, sp.Abs) else base
            if base.has(variable) and not inside.nonzero(base):
                # A pole inside a sum over rows lies elsewhere in each row.
                if base.has(*columns_of(expr)) or (solution := invert(base, variable, sp.S.Zero, inside)) is None:
                    raise Undecided
                if solution[0].has(sp.oo, -sp.oo, sp.zoo, sp.nan) or not all(map(inside.implies, solution[1])):
                    raise Undecided
                poles.append(solution[0])
    return list(dict.fromkeys(poles))


def converges_at(
    expr: sp.Expr, variable: sp.Symbol, end: sp.Expr, side: int, facts: Facts, splits: int = 0
) -> sp.Basic:
    """The relation under which expr is integrable just above (side 1) or below (-1) `end`.

    Each term of its asymptotic series must be integrable. Where the series itself turns on the sign of an expression,
    the pivot, each possible sign is judged as a case of its own.
    """
    growth = Growth(facts)
    try:
        return _integrable(growth.near(expr, variable, end, side), end, growth)
    except Undecided as undecided:
        if undecided.pivot is None or splits == MOST_SPLITS:
            raise
        pivot = undecided.pivot
    outcomes: dict[sp.Basic, frozenset[int]] = {}
    for case in (POSITIVE, NEGATIVE, ZERO):
        if case <= facts.signs(pivot):
            fixed = _fixing(pivot, facts) if case == ZERO else {}
            known = facts.given(relation_of(pivot, case))
            outcome = converges_at(expr.xreplace(fixed), variable, end.xreplace(fixed), side, known, splits + 1)
            outcomes[outcome] = outcomes.get(outcome, frozenset()) | case
    for general in outcomes:  # one case's relation may serve for the others too
        cases = ((own, facts.given(relation_of(pivot, case))) for own, case in outcomes.items() if own != general)
        if all(simplified(general, known) == own for own, known in cases):
            return general
    return sp.Or(*(sp.And(relation_of(pivot, case), outcome) for outcome, case in outcomes.items()))


def needed_at(
    expr: sp.Expr, variable: sp.Symbol, end: sp.Expr, side: int, facts: Facts, splits: int = 0
) -> list[sp.Basic]:
    """Relations without which expr is not integrable there. Unlike converges_at, it keeps what it can of a verdict."""
    growth = Growth(facts)
    if end.is_infinite:
        expr = sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if not _only_oscillates(factor, variable, facts)))
    try:
        return [_integrable(growth.near(expr, variable, end, side), end, growth)]
    except Undecided as undecided:
        pivot = undecided.pivot
    try:  # The leading term of the logarithm may be known where the function has no series.
        terms = growth.near(sp.log(expr, evaluate=False), variable, end, side)
        if terms and growth.direction(combined(rates := growth.dominant(terms), rates_of(1), -ONE)) > 0:
            return [simplified(relation_of(terms[rates], NONPOSITIVE), facts)]
    except Undecided as undecided:
        pivot = pivot if undecided.pivot is None else undecided.pivot
    if pivot is None or splits == MOST_SPLITS:
        return []
    cases = [relation_of(pivot, case) for case in (POSITIVE, NEGATIVE) if case <= facts.signs(pivot)]
    return [
        sp.Or(~case, need)
        for case in cases
        for need in needed_at(expr, variable, end, side, facts.given(case), splits + 1)
    ]


def _only_oscillates(factor: sp.Expr, variable: sp.Symbol, facts: Facts) -> bool:
    """Whether it keeps away from 0 on a fixed share of every long interval, and so cannot cure a divergence."""
    found = sorted((f for f in factor.atoms(sp.sin, sp.cos) if f.has(variable)), key=sp.default_sort_key)
    waves = {wave: bound(f"wave_{i}") for i, wave in enumerate(found)}
    if not waves or (held := factor.xreplace(waves)).has(variable) or has_kink(factor, variable):
        return False
    lines = (linear_in(wave.args[0], variable) for wave in waves)
    ranges = (relation_of(1 + side * value, NONNEGATIVE) for value in waves.values() for side in (1, -1))
    return all(line and facts.nonzero(line[1]) for line in lines) or facts.given(*ranges).nonzero(held)


def _integrable(terms: Iterable[Rates], end: sp.Expr, growth: Growth) -> sp.Basic:
    """Over d(log T), a term is integrable exactly when it vanishes faster than 1/log(T)."""
    measure: Rates = frozenset({(1, ONE if end.is_infinite else -ONE), (2, ONE)})
    ranked = (growth.ranked(combined(rates, measure)) for rates in terms)
    return sp.And(*(_vanishes([rate for _, rate in pairs], growth.facts) for pairs in ranked))


def _fixing(pivot: sp.Expr, facts: Facts) -> dict[sp.Symbol, sp.Expr]:
    """A substitution that makes the pivot zero."""
    if isinstance(pivot.as_coeff_Mul()[1], SampleSummary):  # the expansion of a sum over rows reads this from the facts
        return {}
    plain = simplified(relation_of(pivot, NONZERO), facts)
    pivot = plain.lhs - plain.rhs if plain.is_Relational else pivot
    for unknown in by_name(pivot):
        if (line := linear_in(pivot, unknown)) and facts.nonzero(line[1]):
            return {unknown: -line[0] / line[1]}
    raise Undecided


def _vanishes(rates: list[sp.Expr], facts: Facts) -> sp.Basic:
    """The first rate that is not zero is negative."""
    if not rates:
        return sp.false
    first, signs = rates[0], facts.signs(rates[0])
    if signs in (NEGATIVE, POSITIVE):
        return sp.true if signs == NEGATIVE else sp.false
    if 0 not in signs:
        return simplified(relation_of(first, NEGATIVE), facts)
    rest = _vanishes(rates[1:], facts.given(relation_of(first, ZERO)) if len(rates) > 2 else facts)
    strictly, weakly = (simplified(relation_of(first, allowed), facts) for allowed in (NEGATIVE, NONPOSITIVE))
    return strictly if rest is sp.false else weakly if rest is sp.true else sp.And(weakly, sp.Or(strictly, rest))
