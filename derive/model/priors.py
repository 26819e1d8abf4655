"""Priors as weighted kernels on regions: named, mixed, truncated, typed as kernels, or with point masses."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.domain import defined_where, solution_interval
from derive.calculus.facts import NONNEGATIVE, Facts, relation_of
from derive.catalogue.families import named_distribution, needed_by
from derive.core.explanation import Condition, phrase, support_conditions
from derive.core.law import Law
from derive.core.symbols import Call, bound, held_product, substitute
from derive.errors import DeriveError
from derive.model.density import total_of
from derive.model.elimination import Term
from derive.model.kernel_signs import holding_throughout, kernel_needs
from derive.model.measure import Weighted
from derive.model.model_keys import POINT_MASS, Prior
from derive.syntax import to_text

MOST_COMPONENTS = 20
_LINE = (-sp.oo, sp.oo)


def prior_terms(
    priors: Sequence[Prior], support: Sequence[sp.Basic], given: Sequence[Condition]
) -> tuple[list[Term], list[Condition]]:
    """The product of the priors, multiplied out over their mixtures, and the conditions that they set.

    Jeffreys's prior counts as flat here, since it needs the likelihood.
    """
    parameters = [variable for prior in priors for variable in prior.variables]
    terms, conditions = [Term(sp.S.One, sp.S.One, {})], list[Condition]()
    for prior in _in_order(priors):
        own = [r for r in support if r.has(*prior.variables) and _is_only_about(r, prior, parameters)]
        known = [*given, *conditions]
        parts, more = _terms_of(prior, own, known, terms, parameters)
        if (count := len(terms) * len(parts)) > MOST_COMPONENTS:
            raise _too_many(count)
        facts = Facts(c.relation for c in known)
        for need in more:  # what a law asks of its arguments, it asks of every value of an earlier parameter
            uses_others = need.relation.has(*parameters)
            conditions += [holding_throughout(need, t, facts, "prior") for t in terms] if uses_others else [need]
        terms = [
            Term(
                held_product(a.weight, b.weight),
                a.kernel * b.kernel,
                {**a.box, **b.box},
                a.ties + b.ties,
                room=a.room + b.room,
            )
            for a, b in product(terms, parts)
        ]
    facts = Facts(c.relation for c in (*given, *conditions))
    across = tuple(r for r in support if not any(_is_only_about(r, prior, parameters) for prior in priors))
    terms = [replace(term, ties=term.ties + across).tightened(facts) for term in terms]
    return terms, conditions


def _is_only_about(relation: sp.Basic, prior: Prior, parameters: Sequence[sp.Symbol]) -> bool:
    return not relation.has(*(set(parameters) - {*prior.variables}))


def _in_order(priors: Sequence[Prior]) -> list[Prior]:
    """Each after those whose parameters it uses."""
    ordered: list[Prior] = []
    while waiting := [prior for prior in priors if prior not in ordered]:
        ready = [
            prior
            for prior in waiting
            if prior.law is None or not any(prior.law.has(*other.variables) for other in waiting if other != prior)
        ]
        if not ready:
            raise DeriveError("The priors use each other in a circle. Give one joint kernel, and list its parameters.")
        ordered.append(ready[0])
    return ordered


def _too_many(count: int) -> DeriveError:
    return DeriveError(f"The prior is a mixture of {count} components, and the limit is {MOST_COMPONENTS}. Use fewer.")


def _terms_of(
    prior: Prior,
    support: Sequence[sp.Basic],
    given: Sequence[Condition],
    earlier: Sequence[Term],
    parameters: Sequence[sp.Symbol],
) -> tuple[list[Term], list[Condition]]:
    law = sp.S.One if prior.law is None else prior.law
    if len(prior.variables) > 1:
        return _joint_kernel(law, prior.variables, support, given)
    (variable,) = prior.variables
    others = [other for other in parameters if other != variable and law.has(other)]
    placing = earlier[0].placed(Facts()).relations if others and len(earlier) == 1 else ()
    known = [*given, *support_conditions("prior", placing)]
    parts, conditions = weighted_parts(law, variable, support, known, "prior", others)
    terms = []
    for part in parts:
        weight, factor = part.weight.as_independent(*others, as_Add=False) if others else (part.weight, sp.S.One)
        moving = [end.has(*others) for end in (part.low, part.high)]
        if part.low == part.high and any(moving):
            raise DeriveError(f"A point mass must lie at a constant, and {to_text(part.low)} contains a parameter.")
        ties = [tie for tie, moves in zip((part.low < variable, variable < part.high), moving, strict=True) if moves]
        ends = [far if moves else end for end, far, moves in zip((part.low, part.high), _LINE, moving, strict=True)]
        terms.append(Term(weight, factor * part.kernel, {variable: (ends[0], ends[1])}, tuple(ties)))
    if others and not law.has(Call) and law.has(variable):
        _require_steady_total(parts[0], variable, others, Facts(c.relation for c in (*known, *conditions)))
    return terms, conditions


def _require_steady_total(part: Weighted, variable: sp.Symbol, others: Sequence[sp.Symbol], facts: Facts) -> None:
    """An entry is a law given the other parameters, so a factor in those that it lacks would change their prior."""
    if (moving := total_of(Law(variable, part.kernel, part.low, part.high), others, facts).moves_with) is not None:
        raise DeriveError(
            f"The prior of {variable} is not a density given {moving}: its total depends on {moving}. "
            f"Give every factor in {moving}, or name the distribution; or give one joint kernel of all parameters."
        )


def _joint_kernel(
    law: sp.Expr, variables: Sequence[sp.Symbol], support: Sequence[sp.Basic], given: Sequence[Condition]
) -> tuple[list[Term], list[Condition]]:
    if law.has(Call):
        raise DeriveError(
            "A named distribution is the prior of one parameter. Give a table with an entry for each, as in "
            f'prior = {{ {variables[0]} = "...", {variables[1]} = "..." }}.'
        )
    _refuse_point_indicators(law, variables, "prior")
    facts = Facts(c.relation for c in given)
    term = Term(sp.S.One, sp.S.One, dict.fromkeys(variables, _LINE), tuple(support)).times(law).tightened(facts)
    return [term], kernel_needs(term, facts, "prior")


def weighted_parts(
    expr: sp.Expr,
    variable: sp.Symbol,
    support: Sequence[sp.Basic],
    given: Sequence[Condition],
    subject: str,
    others: Sequence[sp.Symbol] = (),
) -> tuple[list[Weighted], list[Condition]]:
    """A named distribution, a weighted sum of them, or a kernel; with the conditions that it sets.

    A constant that contains one of the `others`, which are unknown too, is kept in the weight.
    """
    _refuse_point_indicators(expr, [variable], subject)
    parts: list[Weighted] = []
    conditions: list[Condition] = []
    for weight, call in _mixture(expr, subject) if expr.has(Call) else ():
        if call.has(variable):
            raise DeriveError(f"The arguments of the {subject} cannot contain {variable} itself.")
        factor, tilt = weight.as_independent(variable, as_Add=False)
        conditions.append(Condition(relation_of(factor, NONNEGATIVE), phrase("a mixture's weights are not negative")))
        if call.name == POINT_MASS:
            parts.append(Weighted(factor, tilt, _place_of(call), _place_of(call)))
            continue
        named = named_distribution(call, variable)
        if named.counts:
            raise DeriveError(f"{call.name} is a law of counts, and the {subject} must have a density or point masses.")
        weight = held_product(factor, named.constant) if call != expr or call.has(*others) else factor
        parts.append(Weighted(weight, tilt * named.kernel, named.low, named.high))
        conditions += [*named.conditions, *arguments_defined(call)]
    parts = parts or [Weighted(sp.S.One, expr, *_LINE)]
    kept = []
    for part in parts:
        facts = Facts(c.relation for c in (*given, *conditions))
        if (found := _within(part, variable, sp.And(*support), facts))[2] is sp.false:
            raise DeriveError(
                f"The support {to_text(sp.And(*support))} leaves no value to which the {subject} gives weight."
            )
        kept.append(part := replace(part, low=found[0], high=found[1]))
        conditions.append(Condition(found[2], phrase("the support must not be empty"), given=True))
        if not expr.has(Call) or any(weight.has(variable) for weight, _ in _mixture(expr, subject)):
            conditions += kernel_needs(
                Term(part.weight, part.kernel, {variable: found[:2]}), facts.given(found[2]), subject
            )
    return kept, conditions


def arguments_defined(call: Call) -> list[Condition]:
    """A standard deviation of 1/sqrt(k*tau) is positive wherever it has a value, but that needs k*tau > 0."""
    needs = (need for argument in (*call.positional, *call.named.values()) for need, _ in defined_where(argument))
    return [needed_by(call, need) for need in needs if not isinstance(need, sp.Ne)]


def _place_of(call: Call) -> sp.Expr:
    if len(places := [*call.positional, *call.named.values()]) != 1:
        raise DeriveError(f"{POINT_MASS} takes one value, as in {POINT_MASS}(0).")
    return places[0]


def _within(part: Weighted, variable: sp.Symbol, support: sp.Basic, facts: Facts) -> tuple[sp.Expr, sp.Expr, sp.Basic]:
    if part.low == part.high:
        return part.low, part.high, substitute(support, {variable: part.low})
    if (found := solution_interval(support, variable, part.low, part.high, facts)) is None:
        raise DeriveError(f"The support must be one interval of {variable}, such as 0 < {variable} < 1.")
    return found


def _refuse_point_indicators(expr: sp.Expr, variables: Sequence[sp.Symbol], subject: str) -> None:
    for equation in sorted(expr.atoms(sp.Eq), key=sp.default_sort_key):
        if equation.has(*variables):
            raise DeriveError(
                f"A density gives no weight to the one point {to_text(equation)}, so the {subject} would lose it. "
                f"Write a sum of named distributions, as in w*{POINT_MASS}(0) + (1 - w)*Normal(mean=0, sd=1)."
            )


def _mixture(expr: sp.Expr, subject: str) -> list[tuple[sp.Expr, Call]]:
    calls = sorted(expr.atoms(Call), key=sp.default_sort_key)
    if len(calls) > MOST_COMPONENTS:
        raise _too_many(len(calls))
    holders = {call: bound(f"part_{i}") for i, call in enumerate(calls)}
    total = expr.xreplace(holders)
    weights = [derivative(total, holder) for holder in holders.values()]
    if (
        any(w.has(*holders.values()) for w in weights)
        or total.xreplace(dict.fromkeys(holders.values(), sp.S.Zero)) != 0
    ):
        raise DeriveError(
            f"A {subject} with named distributions must be their weighted sum, "
            "such as w*Beta(1, 2) + (1 - w)*Beta(3, 4)."
        )
    return list(zip(weights, calls, strict=True))
