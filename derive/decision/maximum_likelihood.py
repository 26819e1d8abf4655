"""The maximum-likelihood estimator, the usual yardstick for a Bayes estimator.

Each parameter whose best value has a closed form, given the others, is profiled out. What is left is maximised
numerically. A closed form is derived for data inside their range; at an edge, as with no successes, it is the limit.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.domain import defined_where, definedness, solution_interval
from derive.calculus.facts import Facts
from derive.calculus.products import split_log
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Step, phrase
from derive.core.nodes import AtMaximum
from derive.core.symbols import bound, conjuncts, indicators_in, size, symbol
from derive.decision.averages import plainest
from derive.decision.crossing import crossing
from derive.errors import DeriveError
from derive.formula import Formula
from derive.model.model import Model
from derive.model.observation import X

_KINKS = (sp.Abs, sp.Piecewise, sp.Max, sp.Min)


@dataclass(frozen=True)
class _Profile:
    """The log-likelihood, with each parameter in `best` at its best value."""

    logarithm: sp.Expr
    free: tuple[sp.Symbol, ...]
    bounds: tuple[sp.Basic, ...]
    facts: Facts
    best: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()  # in the order found; a value may contain those found later
    needs: tuple[sp.Basic, ...] = ()  # of the data


def maximum_likelihood(model: Model, estimand: sp.Expr, accepted: Iterable[str]) -> Formula:
    further = [law.variable for law in model.observations]
    unseen = [u for u in (*model.parameters, *further) if estimand.has(u) and not model.likelihood.has(u)]
    if unseen:
        raise DeriveError(f"The likelihood does not contain {unseen[0]}, so it has no maximum-likelihood estimate.")
    profile, value, steps = _profiled(model), estimand, []
    for parameter, best in profile.best:
        value = value.xreplace({parameter: best})
        steps.append(Step(phrase("The likelihood is greatest in {} where", parameter), parameter, best))
    conditions = [Condition(need, phrase("the likelihood must have a peak"), of_method=True) for need in profile.needs]
    if value.has(*profile.free):
        steps.append(Step(phrase("It remains to maximise {} numerically", profile.logarithm)))
        value = _at_maximum(profile, value, model)
    else:
        conditions += definedness(value)
        value = min(value, plainest(value, profile.facts), key=size)
    name = "maximum_likelihood"
    steps.append(Step(phrase("The likelihood is greatest where the estimand is"), symbol(name), value))
    return Formula.derived(name, value, {}, [*model.conditions, *conditions], steps, accepted)


def _profiled(model: Model) -> _Profile:
    data = [sample.failures for sample in model.samples.values() if sample.scheme.censored]
    data += [s.symbol for sample in model.samples.values() for s in sample.statistics if s.term.has(X)]
    relations = (c.relation for c in model.conditions)
    interior = tuple(r.strict if isinstance(r, sp.Ge | sp.Le) and r.has(*data) else r for r in relations)
    gates = indicators_in(model.likelihood)
    bounds = (*(c.relation for c in model.space), *gates.values())
    bounds = tuple(part for relation in bounds for part in conjuncts(relation))
    kernel = model.likelihood.xreplace(dict.fromkeys(gates, sp.S.One))
    free = tuple(parameter for parameter in model.parameters if model.likelihood.has(parameter))
    # The rate of Poisson(theta*w) is positive, though the law itself asks only that of theta*w.
    bounds += tuple(r for r, _ in defined_where(kernel) if r.free_symbols <= {*free} and not isinstance(r, sp.Ne))
    return _profile_of(kernel, free, bounds, interior)


@lru_cache(maxsize=64)  # problems that differ in their estimand or their loss share it
def _profile_of(
    kernel: sp.Expr, free: tuple[sp.Symbol, ...], bounds: tuple[sp.Basic, ...], known: tuple[sp.Basic, ...]
) -> _Profile:
    facts = Facts(known)
    profile = _Profile(split_log(kernel, facts.given(*bounds)), free, bounds, facts)
    while found := [p for parameter in profile.free if (p := _with_best(parameter, profile))]:
        # A value that contains no other unknown comes first, then the shortest: a mean before its variance.
        profile = min(found, key=lambda p: (p.best[-1][1].has(*p.free), len(p.needs), size(p.best[-1][1])))
    return profile


def _with_best(parameter: sp.Symbol, profile: _Profile) -> _Profile | None:
    """The profile with one more parameter at its best: an end of its range, or the one zero of the score."""
    own = [relation for relation in profile.bounds if relation.has(parameter)]
    others = tuple(relation for relation in profile.bounds if relation not in own)
    free, facts = tuple(p for p in profile.free if p != parameter), profile.facts.given(*others)
    if any(kink.has(parameter) for kink in profile.logarithm.atoms(*_KINKS)):
        return None
    if not (found := solution_interval(sp.And(*own), parameter, -sp.oo, sp.oo, facts)):
        return None
    low, high, room = found
    facts = facts.given(room)
    inside = facts.within(parameter, low, high)
    score = tidy(derivative(profile.logarithm, parameter), inside)
    best, needs = {1: high, -1: low}.get(inside.sign(score) or 0), list[sp.Basic]()
    if best is None or best.is_infinite:
        if not (peak := crossing(-score, parameter, low, high, facts)) or peak.rising is sp.false:
            return None
        best = tidy(peak.root, facts)
        wanted = (peak.rising, *peak.solvable, *(relation.xreplace({parameter: best}) for relation in own))
        needs = [need for relation in wanted if (need := simplified(relation, facts)) is not sp.true]
    if any(need is sp.false or need.has(*free) for need in needs):
        return None
    return replace(
        profile,
        logarithm=tidy(profile.logarithm.xreplace({parameter: best}), facts.given(*needs)),
        free=free,
        bounds=(*others, *([room] if room.has(*free) else [])),
        facts=profile.facts.given(*needs),
        best=(*profile.best, (parameter, best)),
        needs=(*profile.needs, *needs),
    )


def _at_maximum(profile: _Profile, quantity: sp.Expr, model: Model) -> sp.Expr:
    corners = [*indicators_in(model.likelihood).values(), *profile.logarithm.atoms(*_KINKS)]
    if cornered := [p for p in profile.free if any(corner.has(p) for corner in corners)]:
        raise DeriveError(
            f"The likelihood has a corner or a jump in {cornered[0]}, so its maximum cannot be found numerically."
        )
    inner = {parameter: bound(parameter.name) for parameter in profile.free}
    box = [(inner[parameter], *_range(parameter, profile.free, profile)) for parameter in profile.free]
    return AtMaximum(profile.logarithm.xreplace(inner), sp.Tuple(*box), quantity.xreplace(inner))


def _range(parameter: sp.Symbol, free: Sequence[sp.Symbol], profile: _Profile) -> tuple[sp.Expr, sp.Expr]:
    ties = [relation for relation in profile.bounds if sum(map(relation.has, free)) > 1]
    box = [relation for relation in profile.bounds if relation not in ties]
    own = sp.And(*(relation for relation in box if relation.has(parameter)))
    tied = any(tie.has(parameter) and not profile.facts.given(*box).implies(tie) for tie in ties)
    if tied or not (found := solution_interval(own, parameter, -sp.oo, sp.oo, profile.facts)):
        raise DeriveError(
            f"The range of {parameter} depends on other parameters, so no maximum can be found numerically."
        )
    return found[0], found[1]
