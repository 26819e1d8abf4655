"""When an expectation under a chain of laws is finite. It is judged on the absolute value, link by link.

An inner integral must be finite over the whole range of the outer variables, and its size must then have a finite mean
under them. The conditional mean gives a condition that is necessary, and a bound on the conditional mean of the
absolute value one that is sufficient. For a function of one sign the two are the same (Tonelli's theorem).
"""

from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.convergence import convergence, needed_at
from derive.calculus.facts import NONZERO, Facts
from derive.calculus.growth import Unknown
from derive.calculus.kernels import Gauss
from derive.calculus.products import separate
from derive.calculus.ridges import End, ends_of, ridges
from derive.core.nodes import IMPLICIT
from derive.core.symbols import bound, conjuncts, names_in, substitute, unused_name
from derive.model.bounded import is_bounded
from derive.model.cases import cases_of
from derive.model.components import Component
from derive.model.margins import almost_surely, ends_by_variable, unless_implied
from derive.model.probability_law import Branch, innermost, needed_for, placed, throughout


class Finiteness(NamedTuple):
    necessary: sp.Basic
    sufficient: sp.Basic | None  # None if no such relation was found


def existence(expr: sp.Expr, branch: Branch, facts: Facts) -> Finiteness:
    found = _judged(expr, branch.links, facts)
    if found.necessary is sp.false or (found.sufficient is not None and facts.decide(found.sufficient) is not False):
        return found
    necessary = sp.And(found.necessary, along_each_line(expr, branch, facts.given(found.necessary)))
    return Finiteness(sp.false, sp.false) if facts.decide(necessary) is False else Finiteness(necessary, None)


def _judged(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> Finiteness:
    links = needed_for(expr, links)
    variables, inside = [link.variable for link in links], placed(links, facts)
    if not links or is_bounded(expr, ends_by_variable(links), inside):
        return Finiteness(sp.true, sp.true)
    expr = expr.as_independent(*variables, as_Add=False)[1]
    if isinstance(expr, sp.Abs):
        return _judged(expr.args[0], links, facts)
    if len(links) > 1 and (cases := cases_of(expr, variables, inside)) and len(cases) > 1:
        found = _all(_judged(value, links, facts).sufficient for value, _ in cases)
        settled = found is not None and facts.decide(found) is not False
        return Finiteness(sp.true, found) if settled else _by_innermost(expr, links, facts)
    if expr.is_Add and len(parts := _independent_parts(expr, links)) > 1:  # these cannot cancel
        verdicts = [_judged(part, links, facts) for part in parts]
        return Finiteness(sp.And(*(v.necessary for v in verdicts)), _all(v.sufficient for v in verdicts))
    found = _by_innermost(expr, links, facts)
    if found.sufficient is None and found.necessary is not sp.false:
        return found._replace(
            sufficient=_by_terms_or_factors(expr, links, facts.given(found.necessary), found.necessary)
        )
    return found


def _independent_parts(total: sp.Expr, links: Sequence[Component]) -> list[sp.Expr]:
    groups: list[tuple[set[sp.Symbol], sp.Expr]] = []
    for term in total.args:
        variables = {link.variable for link in needed_for(term, links)}
        joined = [group for group in groups if group[0] & variables]
        groups = [group for group in groups if group not in joined]
        groups.append((variables.union(*(group[0] for group in joined)), sp.Add(term, *(group[1] for group in joined))))
    return [part for variables, part in groups if variables]


def _by_innermost(expr: sp.Expr, links: Sequence[Component], facts: Facts) -> Finiteness:
    link = innermost(links)[0]
    x, outer = link.variable, [other for other in links if other is not link]
    inside = placed(outer, facts)
    factor, varying = expr.as_independent(x, as_Add=False)
    finite = link.finite(varying, inside) if varying != 1 else sp.true
    own = throughout(finite, outer, facts)
    if own is None:
        return Finiteness(_beyond_propriety(finite, link.kernel, link, outer, facts), None)
    if facts.decide(own) is False:
        return Finiteness(sp.false, sp.false)
    if not needed_for(sp.Tuple(expr, link.kernel, link.low, link.high), outer):
        return Finiteness(own, own)
    facts, inside = facts.given(own), inside.given(own, finite)
    if (mean := link.closed(varying, inside) if varying != 1 else varying) is None:
        return Finiteness(own, None)
    necessary, sufficient = _judged(factor * mean, outer, facts)
    if placed([link], inside).signs(varying) >= NONZERO:
        size = _absolute_mean_bound(varying, link, inside)
        sufficient = None if size is None else _judged(factor * size, outer, facts).sufficient
    return Finiteness(sp.And(own, necessary), _all([own, sufficient]))


def _absolute_mean_bound(expr: sp.Expr, link: Component, inside: Facts) -> sp.Expr | None:
    """A bound on the conditional mean of |expr|, for one product whose sign changes.

    By Cauchy's inequality, E[w*|u|]^2 is at most E[w]*E[w*u^2]. That loses only a constant factor where u is a
    logarithm or the law is normal, since all their moments are then finite together.
    """
    if expr.is_Add:
        return None
    weight = sp.Mul(*(f for f in sp.Mul.make_args(expr) if placed([link], inside).nonnegative(f)))
    signed = expr / weight
    if isinstance(signed.as_base_exp()[0], sp.log) or (link.match and isinstance(link.match.kernel, Gauss)):
        if link.finite(weight * signed**2, inside) is not sp.true:
            return None
        means = [link.closed(part, inside) if part != 1 else part for part in (weight, weight * signed**2)]
        return None if None in means else sp.sqrt(means[0]) * sp.sqrt(means[1])
    return link.closed(weight * sp.Abs(signed), inside)


def _by_terms_or_factors(expr: sp.Expr, links: Sequence[Component], facts: Facts, known: sp.Basic) -> sp.Basic | None:
    """A sum is finite if its terms are, and a product if it is without its bounded factors."""
    inside = placed(links, facts)
    terms = [c * f for f, c in separate(expr, innermost(links)[0].variable, inside).items()]
    if len(terms) < 2:
        terms = list(sp.Add.make_args(expr))
    if len(terms) < 2:
        terms = [sp.Mul(*(f for f in sp.Mul.make_args(expr) if not is_bounded(f, ends_by_variable(links), inside)))]
        if terms == [expr] or _judged(terms[0], links, facts).sufficient is not sp.true:
            return None
    return _all([known, *(_judged(term, links, facts).sufficient for term in terms)])


def _all(relations: Iterable[sp.Basic | None]) -> sp.Basic | None:
    found = list(relations)
    return None if any(relation is None for relation in found) else sp.And(*found)


def along_each_line(expr: sp.Expr, branch: Branch, facts: Facts) -> sp.Basic:
    """That the integral over each variable is finite for almost all values of the others, as Tonelli's theorem asks."""
    links = branch.links
    if branch.kernel is None or expr.has(*IMPLICIT) or not all(link.continuous for link in links):
        return sp.true
    needs = [_along_line(expr, branch, link, facts) for link in links if not _bounds_another(link, links)]
    for across, along in permutations([link for link in links if not _has_closed_mean(expr, link, links, facts)], 2):
        rest = [link for link in links if link is not across]
        if not (
            _bounds_another(across, links) or _bounds_another(along, rest) or facts.decide(sp.And(*needs)) is False
        ):
            needs.append(_along_ridges(expr, branch, across, along, facts.given(*needs)))
    return sp.And(*needs)


def _bounds_another(link: Component, links: Sequence[Component]) -> bool:
    """Then it cannot move while that other is held."""
    return sp.Tuple(*ends_by_variable(links).values()).has(link.variable)


def _along_line(expr: sp.Expr, branch: Branch, link: Component, facts: Facts) -> sp.Basic:
    others = [other for other in branch.links if other is not link]
    inside, x = placed(others, facts), link.variable
    kernel = link.kernel if link in innermost(branch.links) else branch.kernel  # so that no condition is stated twice
    if (finite := convergence(expr * kernel, x, link.low, link.high, inside)) is None:
        finite = _needed(expr * kernel, x, ends_of(link.low, link.high), inside)
    return almost_surely(finite, others, facts) if expr == 1 else _beyond_propriety(finite, kernel, link, others, facts)


def _has_closed_mean(expr: sp.Expr, link: Component, links: Sequence[Component], facts: Facts) -> bool:
    """That mean shows any ridge across the variable to the integral around it, unless moving bounds make it cancel."""
    if link not in innermost(links) or link.mass.has(*IMPLICIT) or any(_bounds_another(x, [link]) for x in links):
        return False
    inside = placed([other for other in links if other is not link], facts)
    varying = expr.as_independent(link.variable, as_Add=False)[1]
    finite = link.finite(varying, inside)
    return varying == 1 or (finite is not None and link.closed(varying, inside.given(finite)) is not None)


def _along_ridges(expr: sp.Expr, branch: Branch, across: Component, along: Component, facts: Facts) -> sp.Basic:
    """Tonelli's theorem holds in any coordinates, so almost every curve of a family must have a finite integral."""
    x, y, t = across.variable, along.variable, bound(unused_name("t", names_in(expr, branch.kernel)))
    held = [*(link for link in branch.links if link.variable not in (x, y)), Component(t, sp.S.One, sp.S.Zero, sp.oo)]
    inside, intervals = placed(held, facts), ((x, across.low, across.high), (y, along.low, along.high))
    solved, unsolved = [], []
    for place, slope, end in ridges(expr * branch.kernel, *intervals, t, inside):
        weight = substitute(branch.kernel, {x: place}) * slope
        for need in conjuncts(simplified(_needed(substitute(expr, {x: place}) * weight, y, [end], inside), inside)):
            if (everywhere := throughout(need, held, facts)) is sp.false:
                return sp.false
            if everywhere is not None:
                solved.append(everywhere)
            elif expr != 1:  # a kernel's own margin is often just 0 on its crest, where a search could not tell
                unsolved.append((need, _needed(weight, y, [end], inside)))
    return sp.And(*solved, *(unless_implied(*pair, held, facts.given(*solved)) for pair in unsolved))


def _needed(expr: sp.Expr, variable: sp.Symbol, ends: Iterable[End], inside: Facts) -> sp.Basic:
    return sp.And(*(need for end in ends for need in needed_at(expr, variable, *end, inside) if not need.has(Unknown)))


def _beyond_propriety(
    finite: sp.Basic | None, kernel: sp.Expr, link: Component, others: Sequence[Component], facts: Facts
) -> sp.Basic:
    """As almost_surely, less what makes the kernel's own integral finite, since the law is known to be proper."""
    if finite in (None, sp.true, sp.false) or not link.continuous:
        return almost_surely(finite, others, facts)
    inside = placed(others, facts)
    proper = convergence(kernel, link.variable, link.low, link.high, inside)
    proper = _needed(kernel, link.variable, ends_of(link.low, link.high), inside) if proper is None else proper
    return sp.And(*(unless_implied(part, proper, others, facts) for part in conjuncts(finite)))
