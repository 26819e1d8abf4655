"""A likelihood and a prior, checked against each other: where the parameter lives, and what the data are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import essential, for_all
from derive.calculus.derivatives import derivative
from derive.calculus.domain import defined_where, stretch
from derive.calculus.facts import NONNEGATIVE, POSITIVE, Facts, relation_of
from derive.calculus.names import resolved
from derive.calculus.pieces import Uncuttable, pieces
from derive.calculus.products import linear_in, powers_in, product_of, split_product
from derive.calculus.tidy import tidy
from derive.catalogue.families import named_distribution
from derive.decision.measure import Measure, Weighted, normalised, of_density
from derive.decision.sample import Sample, sample_of
from derive.decision.statistic_law import mean_and_variance
from derive.errors import DeriveError, DomainError
from derive.explanation import Condition, Phrase, phrase
from derive.numeric.setup import Law
from derive.symbols import Call, bound, held_product, substitute, symbol
from derive.syntax import to_text

X, N = symbol("x"), symbol("n")
LINE = (-sp.oo, sp.oo)


@dataclass(frozen=True)
class Model:
    parameter: sp.Symbol
    prior_parts: tuple[Weighted, ...]
    sample: Sample | None
    kernel: sp.Expr | None  # the likelihood of the whole sample, where it was given as such
    conditions: tuple[Condition, ...]
    taken: frozenset[str]  # names that an abbreviation must not have
    space: tuple[Condition, ...]  # where a true value of the parameter may lie, whatever the prior believes
    own_density: bool  # the user typed it, so it may not integrate to one

    @property
    def likelihood(self) -> sp.Expr:
        return self.sample.likelihood if self.kernel is None and self.sample else self.kernel

    @cached_property
    def prior(self) -> Measure:
        return normalised(self.prior_parts, self.parameter, self.conditions, self.taken, "prior")

    @cached_property
    def posterior(self) -> Measure:
        parts = [replace(part, kernel=part.kernel * self.likelihood) for part in self.prior_parts]
        return normalised(parts, self.parameter, self.conditions, self.taken, "posterior")

    @property
    def prior_laws(self) -> tuple[Law, ...]:
        single = len(self.prior_parts) == 1
        return tuple(
            Law(self.parameter, p.kernel if single else held_product(p.kernel, p.weight), p.low, p.high)
            for p in self.prior_parts
        )


def build_model(
    likelihood: sp.Expr,
    prior: sp.Expr | None,
    parameter: sp.Symbol,
    relations: Sequence[Condition],
    reserved: Iterable[str],
    taken: Iterable[str],
) -> Model:
    """`prior` is None for Jeffreys's. `relations` holds the assumptions and the support.

    No statistic takes a name that is `reserved`, and no abbreviation one that is `taken`.
    """
    is_sample = isinstance(likelihood, Call) or likelihood.has(X)
    on_x = [c.relation for c in relations if is_sample and c.relation.has(X)]
    support = [c.relation for c in relations if c.relation.has(parameter) and c.relation not in on_x]
    conditions = [c for c in relations if c.relation not in on_x + support]
    needs: list[Condition] = []  # what the likelihood asks of the parameter
    if is_sample and N in likelihood.free_symbols:
        raise DeriveError(
            "n is the size of the sample, so one observation cannot use it. Give that symbol another name."
        )
    if isinstance(likelihood, Call):
        named = named_distribution(likelihood, X)
        needs = [c for c in named.conditions if c.relation.has(parameter)]
        conditions += [c for c in named.conditions if c not in needs]
    elif likelihood.has(Call):
        raise DeriveError("A likelihood is one named distribution, or an expression; it cannot combine them.")
    else:
        needs = [
            Condition(relation, phrase("the likelihood holds {}", part))
            for relation, part in defined_where(likelihood)
            if relation.has(parameter) and not relation.has(X) and not isinstance(relation, sp.Ne)
        ]
        if is_sample and prior is None:  # Jeffreys's prior brings no support, so the density's own factors set it
            bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(likelihood))
            lines = [base for base in bases if not base.has(X) and linear_in(base, parameter)]
            needs += [Condition(relation_of(line, POSITIVE), phrase("a density is positive")) for line in lines]
    if prior is None or (isinstance(likelihood, Call) and not prior.has(Call)):
        support += [c.relation for c in needs]
    parts, more = weighted_parts(sp.S.One if prior is None else prior, parameter, support, conditions, "prior")
    conditions += more
    facts = Facts(c.relation for c in conditions)
    for part in parts:
        conditions += [
            holding_throughout(c.relation, c.reason, parameter, part.low, part.high, facts, "prior") for c in needs
        ]
    hull = sp.Min(*(p.low for p in parts)), sp.Max(*(p.high for p in parts))
    facts = Facts(c.relation for c in conditions).within(parameter, *hull)
    sample = None
    if is_sample:
        if isinstance(likelihood, Call):
            observation = Law(X, named.density, named.low, named.high, sp.S.One if named.counts else None)
        else:
            observation = _own_observation(likelihood, on_x, facts)
        sample = sample_of(observation, parameter, N, facts, reserved)
        if not isinstance(likelihood, Call) and _counts(sample):
            sample = replace(sample, observation=_on_whole_numbers(observation, sp.Tuple(likelihood, *on_x)))
        conditions += sample.conditions
    if prior is None:
        parts = [replace(parts[0], kernel=_jeffreys(sample, facts))]
    names = frozenset({*taken, *(s.symbol.name for s in sample.statistics), N.name} if sample else taken)
    positive = not isinstance(likelihood, Call) and facts.positive(parameter)
    believed = [Condition(parameter > 0, phrase("the parameter is positive"))] * positive
    space = tuple(replace(c, given=True) for c in essential([*needs, *believed], Facts(c.relation for c in conditions)))
    return Model(
        parameter,
        tuple(parts),
        sample,
        None if sample else likelihood,
        essential(conditions),
        names,
        space,
        not isinstance(likelihood, Call),
    )


def holding_throughout(
    relation: sp.Basic, reason: Phrase, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, subject: str
) -> Condition:
    """The condition that the relation holds wherever the `subject` has weight; if unknown, numbers will tell."""
    everywhere = for_all(relation, variable, low, high, facts)
    if everywhere is not None and facts.decide(everywhere) is False:
        raise DomainError(
            f"{to_text(relation)} is needed ({reason}), but the {subject} gives weight to {variable} outside that. "
            "Change the prior or its `support`, or what needs it."
        )
    return Condition(sp.true if everywhere is None else everywhere, reason)


def weighted_parts(
    expr: sp.Expr, variable: sp.Symbol, support: Sequence[sp.Basic], given: Sequence[Condition], subject: str
) -> tuple[list[Weighted], list[Condition]]:
    """A named distribution, a weighted sum of them, or a kernel; with the conditions that it sets."""
    parts: list[Weighted] = []
    conditions: list[Condition] = []
    for weight, call in _mixture(expr, subject) if expr.has(Call) else ():
        if call.has(variable):
            raise DeriveError(f"The arguments of the {subject} cannot hold {variable} itself.")
        named = named_distribution(call, variable)
        if named.counts:
            raise DeriveError(f"{call.name} is a law of counts, and the {subject} must have a density.")
        factor, tilt = weight.as_independent(variable, as_Add=False)
        parts.append(Weighted(held_product(factor, named.constant), tilt * named.kernel, named.low, named.high))
        conditions += named.conditions
        conditions.append(Condition(relation_of(factor, NONNEGATIVE), phrase("a mixture's weights are not negative")))
    parts = parts or [Weighted(sp.S.One, expr, *LINE)]
    for i, part in enumerate(parts):
        facts = Facts(c.relation for c in (*given, *conditions))
        if (found := stretch(sp.And(*support), variable, part.low, part.high, facts)) is None:
            raise DeriveError(f"The support must be one interval of {variable}, such as 0 < {variable} < 1.")
        if found[2] is sp.false:
            raise DeriveError(
                f"The support {to_text(sp.And(*support))} leaves no value to which the {subject} gives weight."
            )
        parts[i] = part = replace(part, low=found[0], high=found[1])
        conditions.append(Condition(found[2], phrase("the support must not be empty"), given=True))
        if not expr.is_Add or not expr.has(Call):
            conditions += (
                _kernel_needs(part, variable, facts.given(found[2]), subject) if not isinstance(expr, Call) else []
            )
    return parts, conditions


def _mixture(expr: sp.Expr, subject: str) -> list[tuple[sp.Expr, Call]]:
    calls = sorted(expr.atoms(Call), key=sp.default_sort_key)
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


def _kernel_needs(part: Weighted, variable: sp.Symbol, facts: Facts, subject: str) -> list[Condition]:
    """A kernel must be defined, and must not change sign, all over its support."""
    try:
        smooth = [piece for piece in pieces(part.kernel, variable, part.low, part.high, facts) if piece.expr != 0]
    except Uncuttable:
        return []
    needs = []
    for kernel, low, high in smooth:
        inside = facts.within(variable, low, high)
        found = [
            (r, phrase(f"the {subject} holds {{}}", p)) for r, p in defined_where(kernel) if not isinstance(r, sp.Ne)
        ]
        odd = [b for b, e in split_product(kernel, inside) if e.is_odd and (b == -1 or linear_in(b, variable))]
        found.append((relation_of(sp.Mul(*odd), NONNEGATIVE), phrase("a density is not negative")))
        needs += [holding_throughout(r, reason, variable, low, high, facts, subject) for r, reason in found]
    return needs


def _own_observation(density: sp.Expr, on_x: Sequence[sp.Basic], facts: Facts) -> Law:
    """The sample space is what the assumptions on x and the density's own indicators leave."""
    factors = sp.Mul.make_args(density)
    gates = [f for f in factors if isinstance(f, sp.Piecewise) and len(f.args) == 2 and f.args[1].expr == 0]
    relations = [*on_x, *(gate.args[0].cond for gate in gates)]
    # x! and binomial(m, x) say that x counts.
    ways = [f for f in density.atoms(sp.binomial) if f.args[1] == X]
    if not relations and (ways or density.has(sp.factorial(X), sp.gamma(X + 1))):
        relations = [X > 0, *(f.args[0] > X for f in ways if not f.args[0].has(X))]
    if (found := stretch(sp.And(*relations), X, *LINE, facts)) is None or found[2] is sp.false:
        raise DeriveError("The relations on x must describe one interval, such as x > 0 or 0 < x < theta.")
    return Law(X, sp.Mul(*(f.args[0].expr if f in gates else f for f in factors)), *found[:2])


def _on_whole_numbers(law: Law, stated: sp.Basic) -> Law:
    """A count that is said to exceed 0 starts at 1."""
    strict = {(relation.lts, relation.gts) for relation in stated.atoms(sp.StrictGreaterThan, sp.StrictLessThan)}
    low = sp.floor(law.low) + 1 if law.low.is_Rational and (law.low, X) in strict else law.low
    high = sp.ceiling(law.high) - 1 if law.high.is_Rational and (X, law.high) in strict else law.high
    return replace(law, low=low, high=high, step=sp.S.One)


def _counts(sample: Sample) -> bool:
    """Whether a user's own density is a mass function: its variance says so, or its factorials do."""
    density = sample.observation.density
    if any(f.has(X) for f in density.atoms(sp.factorial, sp.binomial, sp.gamma)):
        return True
    if [statistic.term for statistic in sample.statistics] != [X]:
        return False
    return sample.law is not None and sample.law.discrete


def _jeffreys(sample: Sample | None, facts: Facts) -> sp.Expr:
    """The square root of the Fisher information: the variance of the score."""
    if sample is None:
        raise DeriveError(
            "Jeffreys's prior needs the sampling distribution. Give the likelihood as a named distribution, "
            "or as the density of one observation in x."
        )
    theta, found, law = sample.parameter, sample.factorisation, sample.observation
    if found and len(found.natural) == 1 and len(sample.statistics) == 1:
        (natural,) = found.natural.values()
        information = derivative(natural, theta) ** 2 * mean_and_variance(natural, found.rest, theta, facts)[1]
    elif law.discrete:
        raise DeriveError("The Fisher information of this law has no closed form here. Give the prior as a kernel.")
    else:
        known = [Condition(relation, phrase("it is assumed"), given=True) for relation in facts.relations]
        data = of_density(law, known, _names(facts, law))
        score = tidy(derivative(law.density, theta) / law.density, data.inside(data.facts))
        information = substitute(data.expectation(score**2, data.facts)[0], resolved(data.definitions))
    return product_of(powers_in(sp.sqrt(tidy(information, facts)), theta, facts)[1])


def _names(facts: Facts, law: Law) -> set[str]:
    return {s.name for s in sp.Tuple(law.density, law.low, law.high, *facts.relations).free_symbols}
