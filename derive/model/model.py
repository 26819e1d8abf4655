"""Likelihoods and priors, checked against each other: where the parameters live, and what the data are."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import essential
from derive.calculus.domain import defined_where
from derive.calculus.facts import POSITIVE, Facts, relation_of
from derive.calculus.products import linear_in
from derive.catalogue.families import named_distribution
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.symbols import Call, held_product, indicator, names_in, substitute, symbol
from derive.errors import DeriveError, nearest
from derive.model.elimination import Term
from derive.model.jeffreys import jeffreys
from derive.model.joint import JointLaw
from derive.model.kernel_signs import holding_throughout, not_negative
from derive.model.observation import X
from derive.model.priors import arguments_defined, prior_terms
from derive.model.sample import Sample
from derive.model.sampling import build_sample
from derive.model.statement import Statement
from derive.syntax import to_text


@dataclass(frozen=True, eq=False)
class Model:
    parameters: tuple[sp.Symbol, ...]  # of equally good orders, the first is integrated out first
    prior_terms: tuple[Term, ...]
    samples: Mapping[str, Sample]
    kernel: sp.Expr  # the likelihood of the data that were given as a whole; 1 if there are none
    conditions: tuple[Condition, ...]
    symbols: frozenset[str]  # the names that a user may give values to
    taken: frozenset[str]  # names that an abbreviation must not have
    space: tuple[Condition, ...]  # where true values of the parameters may lie, whatever the prior believes
    observations: tuple[Law, ...]  # of one further observation of each sample
    jeffreys_kernel: sp.Expr | None  # the product of the priors that are Jeffreys's, if any is

    @property
    def sample(self) -> Sample | None:
        """The sample, if there is just one."""
        return next(iter(self.samples.values())) if len(self.samples) == 1 else None

    @property
    def likelihood(self) -> sp.Expr:
        return sp.Mul(self.kernel, *(sample.likelihood for sample in self.samples.values()))

    @cached_property
    def prior(self) -> JointLaw:
        return JointLaw(self.parameters, self.prior_terms, self.conditions, self.taken, "prior", self.observations)

    @cached_property
    def posterior(self) -> JointLaw:
        if len(self.parameters) == 1:
            terms = [replace(term, kernel=term.kernel * self.likelihood) for term in self.prior_terms]
        else:
            terms = [term.times(self.likelihood).tightened(self.prior.facts) for term in self.prior_terms]
        implied = tuple(relation for sample in self.samples.values() for relation in sample.implied)
        return replace(self.prior, terms=tuple(terms), subject="posterior", implied=implied)

    @property
    def prior_kernel(self) -> sp.Expr:
        """What the prior's density is proportional to, proper or not, with the indicators of its support."""
        single, total = len(self.prior_terms) == 1, sp.S.Zero
        for term in self.prior_terms:
            kernel = term.kernel if single else held_product(term.kernel, term.weight)
            total += held_product(indicator(sp.And(*term.placed(Facts()).relations)), kernel)
        return total


def build_model(statement: Statement) -> Model:
    parameters, relations = statement.parameters, statement.relations
    # A density may lack x, as 1/theta does. A relation such as 0 < x < theta then shows it to be one.
    bounds_x = any(c.relation.has(X) and c.relation.has(*parameters) for c in relations)
    sampled = {
        key: law for key, law in statement.likelihoods.items() if isinstance(law, Call) or law.has(X) or bounds_x
    }
    on_x = [c.relation for c in relations if sampled and c.relation.has(X)]
    support = [c.relation for c in relations if c.relation.has(*parameters) and c.relation not in on_x]
    conditions = [c for c in relations if c.relation not in on_x + support]
    needs: list[Condition] = []
    for key, law in statement.likelihoods.items():
        asked = _asked_by(law, key in sampled, statement)
        asked = [need for c in asked if (need := _apart_from_covariates(c, statement))]
        needs += [c for c in asked if c.relation.has(*parameters)]
        conditions += [c for c in asked if not c.relation.has(*parameters)]
        support += [c.relation for c in asked if _sets_support(c.relation, law, statement)]
    terms, more = prior_terms(statement.priors, support, conditions)
    conditions += more
    conditions += (Condition(r, phrase("the support must not be empty"), given=True) for t in terms for r in t.room)
    facts = Facts(c.relation for c in conditions)
    if facts.contradictory:
        raise DeriveError(
            f"These conditions cannot all hold: {', '.join(map(to_text, facts.relations))}. Check `assume`."
        )
    conditions += [holding_throughout(need, term, facts, "prior") for term in terms for need in needs]
    facts = JointLaw(parameters, tuple(terms), tuple(conditions), frozenset(), "prior").inside
    facts = facts.given(*(need.relation for need in needs))
    samples = _samples(statement, sampled, on_x, facts)
    for sample in samples.values():
        further = [c for c in sample.requires if c not in needs and c.relation.has(*parameters)]
        conditions += [holding_throughout(need, term, facts, "prior") for term in terms for need in further]
        conditions += [c for c in sample.requires if not c.relation.has(*parameters)]
        conditions += sample.conditions
    roots = [
        jeffreys([s for s in samples.values() if {*prior.variables} & {*s.parameters}], prior.variables, facts)
        for prior in statement.priors
        if prior.law is None
    ]
    terms = [replace(term, kernel=sp.Mul(term.kernel, *roots)) for term in terms]
    observations = tuple(_further_observation(sample, statement) for sample in samples.values())
    conditions = _with_covariates_renamed(conditions, statement)
    kernel = sp.Mul(*(law for key, law in statement.likelihoods.items() if key not in sampled))
    conditions += [
        not_negative(
            replace(term, kernel=kernel.as_independent(*parameters, as_Add=False)[1]),
            Facts(c.relation for c in conditions),
            "likelihood",
        )
        for term in terms
        if kernel != 1
    ]
    taken = _names(statement, conditions, samples.values(), observations)
    # A column that statistics stand for takes no value.
    columns = names_in(X, *(column for sample in samples.values() for rows in sample.groups for column in rows.symbols))
    idle = columns - names_in(kernel, *(sample.likelihood for sample in samples.values()))
    return Model(
        _innermost_first(statement),
        tuple(terms),
        samples,
        kernel,
        essential(conditions),
        taken - idle,
        taken,
        _space(statement, needs, conditions, facts),
        observations,
        sp.Mul(*roots) if roots else None,
    )


def _names(
    statement: Statement, conditions: Iterable[Condition], samples: Iterable[Sample], observations: Sequence[Law]
) -> frozenset[str]:
    relations = (condition.relation for condition in (*statement.relations, *conditions))
    brought = (part for sample in samples for part in (sample.likelihood, *sample.names.values()))
    of_further = (part for law in observations for part in (law.density, law.low, law.high))
    return (
        statement.names
        | names_in(*relations, *brought)
        | names_in(*of_further) - names_in(*(law.variable for law in observations))
    )


def _asked_by(likelihood: sp.Expr, is_sample: bool, statement: Statement) -> list[Condition]:
    """What a likelihood needs. Jeffreys's prior brings no support, so then a typed density's factors set it."""
    if isinstance(likelihood, Call):
        return [*named_distribution(likelihood, X).conditions, *arguments_defined(likelihood)]
    if likelihood.has(Call):
        raise DeriveError("A likelihood is one named distribution, or an expression; it cannot combine them.")
    needs = [
        Condition(relation, phrase("the likelihood contains {}", part))
        for relation, part in defined_where(likelihood)
        if relation.has(*statement.parameters) and not relation.has(X) and not isinstance(relation, sp.Ne)
    ]
    unbounded = [variable for prior in statement.priors if prior.law is None for variable in prior.variables]
    bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(likelihood) if is_sample)
    lines = [base for base in bases if not base.has(X) and any(linear_in(base, v) for v in unbounded)]
    return needs + [Condition(relation_of(line, POSITIVE), phrase("a density is positive")) for line in lines]


def _apart_from_covariates(need: Condition, statement: Statement) -> Condition | None:
    """theta*w > 0 asks theta > 0, since a covariate that scales a parameter is positive. The sample judges the rest."""
    relation = need.relation
    if not relation.has(*statement.covariates):
        return need
    if not isinstance(relation, sp.Gt) or relation.rhs != 0:
        return None
    free, scale = relation.lhs.as_independent(*statement.covariates, as_Add=False)
    assumed = Facts(c.relation for c in statement.relations)
    if scale.has(*statement.parameters) or not free.has(*statement.parameters) or assumed.sign(scale) == -1:
        return None
    return replace(need, relation=free > 0)


def _sets_support(relation: sp.Basic, likelihood: sp.Expr, statement: Statement) -> bool:
    """A kernel lives wherever a named likelihood allows, and Jeffreys's prior wherever any does.

    A relation between parameters, such as u < v for a uniform law, bounds any prior.
    """
    priors = [prior for prior in statement.priors if relation.has(*prior.variables)]
    if isinstance(likelihood, Call) and len(priors) > 1:
        return True
    return any(p.law is None or (isinstance(likelihood, Call) and not p.law.has(Call)) for p in priors)


def _samples(
    statement: Statement, sampled: Mapping[str, sp.Expr], on_x: Sequence[sp.Basic], facts: Facts
) -> dict[str, Sample]:
    if not sampled and (statement.scheme != "complete" or statement.covariates):
        raise DeriveError(
            "A scheme or a covariate needs the law of one observation. Give the likelihood as a named distribution, "
            "or as a density in x."
        )
    if isinstance(statement.scheme, Mapping) and (stray := [str(k) for k in statement.scheme if k not in sampled]):
        hint = nearest(stray[0], sampled)
        raise DeriveError(f"`scheme` names the sample {stray[0]}, which the model does not have.{hint}")
    if (
        not sampled
        and X.name in statement.assumed_names
        and not all(law.is_number for law in statement.likelihoods.values())
    ):
        raise DeriveError(
            "`assume` bounds x, but the likelihood is that of the whole sample, without x. Delete that relation."
        )
    samples: dict[str, Sample] = {}
    taken = set(statement.model_names)
    for key, law in sampled.items():
        # A relation that bounds x by a parameter concerns the samples whose laws contain that parameter.
        own = [r for r in on_x if len(sampled) == 1 or not r.has(*statement.parameters) or _shares(r, law, statement)]
        samples[key] = build_sample(
            law,
            own,
            statement.parameters,
            facts,
            taken,
            key,
            statement.covariates,
            statement.scheme,
            statement.notation,
        )
        taken |= {name.name for name in samples[key].names.values()} - {X.name}
    _check_notation(statement, samples)
    return samples


def _check_notation(statement: Statement, samples: Mapping[str, Sample]) -> None:
    ours = {name + suffix for key, sample in samples.items() for name in sample.names for suffix in ("", f"_{key}")}
    for name in statement.notation:
        if name not in ours and name.partition("_")[0] != "g":  # a report calls its estimands g
            hint = nearest(name, ours) or f" Its own names are {', '.join(sorted(n for n in ours if n[-1] != '_'))}."
            if name in statement.model_names:
                hint = " Name the parameter with `parameter`, and the action with `action`."
            raise DeriveError(f"`notation` renames {name}, which is not a statistic of this model.{hint}")


def _shares(relation: sp.Basic, law: sp.Expr, statement: Statement) -> bool:
    return any(relation.has(parameter) and law.has(parameter) for parameter in statement.parameters)


def _new_covariates(statement: Statement) -> dict[sp.Symbol, sp.Symbol]:
    return {covariate: symbol(f"{covariate}_new") for covariate in statement.covariates}


def _further_observation(sample: Sample, statement: Statement) -> Law:
    law = sample.single or sample.observation
    renaming = {X: statement.new_observations[sample.key], **_new_covariates(statement)}
    density, low, high = (substitute(part, renaming) for part in (law.density, law.low, law.high))
    return Law(renaming[X], density, low, high, law.step)


def _with_covariates_renamed(conditions: Iterable[Condition], statement: Statement) -> list[Condition]:
    """What is assumed of a covariate holds in each row, and of a further observation's too."""
    renaming, found = _new_covariates(statement), []
    for condition in conditions:
        if condition.relation.has(*renaming) and not condition.tacit and condition in statement.relations:
            found += [replace(condition, tacit=True), condition.substitute(renaming)]
        else:
            found.append(condition)
    return found


def _innermost_first(statement: Statement) -> tuple[sp.Symbol, ...]:
    """A parameter comes before those that its prior uses."""

    def users(parameter: sp.Symbol) -> int:
        return sum(
            p.law is not None and p.law.has(parameter) and parameter not in p.variables for p in statement.priors
        )

    return tuple(sorted(statement.parameters, key=users))


def _space(
    statement: Statement, needs: Sequence[Condition], conditions: Sequence[Condition], inside: Facts
) -> tuple[Condition, ...]:
    """A typed likelihood does not say where its parameters lie, so one whose prior is positive is taken to be so."""
    typed = sp.Tuple(*(law for law in statement.likelihoods.values() if not isinstance(law, Call)))
    named = sp.Tuple(*(law for law in statement.likelihoods.values() if isinstance(law, Call)))
    believed = [
        Condition(parameter > 0, phrase("the parameter is positive"))
        for parameter in statement.parameters
        if typed and not named.has(parameter) and inside.positive(parameter)
    ]
    known = essential([*needs, *believed], Facts(c.relation for c in conditions))
    return tuple(replace(condition, given=True) for condition in known)
