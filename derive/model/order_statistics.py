"""The mean of the largest or the smallest of independent variables, as one integral of their distribution functions.

The largest exceeds the first by the length of the set of t at which the first is below t and some other is above it. So

    E[max(g_1, ..., g_k) - g_1] = the integral of F_1(t) * (1 - F_2(t)*...*F_k(t)).

The bracket is written as S_2 + F_2*S_3 + ..., with S = 1 - F, so that nothing cancels however far apart the laws lie.
"""

from collections.abc import Callable, Sequence

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import multiply_out
from derive.core.nodes import IMPLICIT
from derive.core.symbols import bound, indicator, names_in, size, unused_name
from derive.model.components import Component, integral_of
from derive.model.probability_law import needed_for, placed

Mean = Callable[[sp.Expr, Facts], sp.Expr]


def mean_of_extreme(expr: sp.Expr, links: Sequence[Component], facts: Facts, mean: Mean) -> sp.Expr | None:
    """None unless the expression is a multiple of one such extreme, plus something smooth."""
    variables = [link.variable for link in links]
    extremes = [part for part in expr.atoms(sp.Max, sp.Min) if part.has(*variables)]
    if len(extremes) != 1 or not all(link.continuous for link in needed_for(expr, links)):
        return None
    (extreme,), holder = extremes, bound("extreme")
    side, rest = 1 if isinstance(extreme, sp.Max) else -1, expr.xreplace({extreme: holder})
    factor = rest.diff(holder)
    if factor.has(holder, *variables) or (found := _independent(extreme.args, links)) is None:
        return None
    shift, rivals = found
    first = min(rivals, key=lambda rival: size(multiply_out(rest.xreplace({holder: rival + shift}))))
    t = bound(unused_name("t", names_in(expr, *facts.relations)))
    low, high = _common_range(rivals, links, facts)
    inside = facts.within(t, low, high)
    behind = {g: mean(indicator(g <= t if side > 0 else g >= t), inside) for g in rivals}
    beyond = {g: mean(indicator(g > t if side > 0 else g < t), inside) for g in rivals if g != first}
    if sp.Tuple(*behind.values(), *beyond.values()).has(*IMPLICIT):
        return None
    others = [*beyond]
    some_beyond = sp.Add(*(sp.Mul(beyond[g], *(behind[h] for h in others[:i])) for i, g in enumerate(others)))
    excess = integral_of(behind[first] * some_beyond, t, low, high)
    return side * factor * excess + mean(multiply_out(rest.xreplace({holder: first + shift})), facts)


def _independent(values: Sequence[sp.Expr], links: Sequence[Component]) -> tuple[sp.Expr, list[sp.Expr]] | None:
    """A shift that leaves independent variables, and those: max(v - u, 0) is max(v, u) - u."""
    terms = dict.fromkeys(term for value in values for term in sp.Add.make_args(value))
    # Taking away a negative term first leaves the variables themselves, rather than their negatives.
    for shift in (sp.S.Zero, *sorted(terms, key=lambda term: not term.could_extract_minus_sign())):
        rivals = [multiply_out(value - shift) for value in values]
        groups = [{link.variable for link in needed_for(rival, links)} for rival in rivals]
        if sum(map(bool, groups)) > 1 and sum(map(len, groups)) == len(set().union(*groups)):
            return shift, rivals
    return None


def _common_range(rivals: Sequence[sp.Expr], links: Sequence[Component], facts: Facts) -> tuple[sp.Expr, sp.Expr]:
    inside = placed(links, facts)
    low = sp.S.Zero if all(map(inside.nonnegative, rivals)) else -sp.oo
    return low, sp.S.One if all(inside.nonnegative(1 - rival) for rival in rivals) else sp.oo
