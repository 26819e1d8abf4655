"""One sample's statement, made into a Sample."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.facts import Facts
from derive.catalogue.families import named_distribution
from derive.core.explanation import Condition
from derive.core.nodes import SampleMin
from derive.core.symbols import Call, indicator, symbol
from derive.errors import DeriveError
from derive.model.observation import X, observation_of
from derive.model.sample import Sample, sampled
from derive.model.schemes import Scheme, read_scheme
from derive.model.statistics import Namer


def build_sample(
    law: sp.Expr,
    relations_on_x: Sequence[sp.Basic],
    parameters: Sequence[sp.Symbol],
    facts: Facts,
    taken: Iterable[str],
    key: str,
    covariates: Sequence[sp.Symbol],
    scheme: str | Scheme | Mapping[str, str | Scheme] | None,
    notation: Mapping[str, str],
) -> Sample:
    """`law` is a named distribution or a density in x. The facts place the parameters, and no new name is `taken`."""
    if isinstance(scheme, Mapping):
        scheme = scheme.get(key)
    covariates = tuple(w for w in covariates if sp.Tuple(law, *relations_on_x).has(w))
    chosen, name = read_scheme(scheme, bool(covariates)), Namer(key, notation, set(taken))
    size = symbol(name.spelling("n"))
    if law.has(size) and size not in covariates and not isinstance(scheme, Scheme):
        return _single_count(law, relations_on_x, parameters, facts, name, chosen)
    observation, requires = observation_of(law, relations_on_x, parameters, facts)
    by_row = [replace(c, relation=simplified(c.relation, facts)) for c in requires if c.relation.has(*covariates)]
    facts = facts.given(*(c.relation for c in by_row))
    sample = sampled(observation, parameters, facts, name, covariates, chosen)
    requires = tuple(c for c in requires if not c.relation.has(*covariates) and c.relation is not sp.true)
    return replace(sample, requires=(*requires, *_in_every_row(by_row, sample)))


def _in_every_row(conditions: Iterable[Condition], sample: Sample) -> list[Condition]:
    """A condition that ties the parameters to a covariate, as a + b*w > 0 does, binds where the margin is least."""
    found = []
    for condition in (c for c in conditions if c.relation.has(*sample.parameters)):
        relation = condition.relation
        is_inequality = isinstance(relation, sp.Gt | sp.Ge | sp.Lt | sp.Le)
        for rows in sample.groups:
            margin = (relation.gts - relation.lts if is_inequality else indicator(relation)).xreplace(rows.covariates)
            least = SampleMin(margin, rows.symbols_in(margin))
            found.append(replace(condition, relation=least >= 0 if isinstance(relation, sp.Ge | sp.Le) else least > 0))
    return found


def _single_count(
    law: sp.Expr, on_x: Sequence[sp.Basic], parameters: Sequence[sp.Symbol], facts: Facts, name: Namer, scheme: Scheme
) -> Sample:
    """Binomial(n, p) is one count x out of n, which is the sum of a sample of n single trials."""
    size = symbol(name.spelling("n"))
    values = named_distribution(law, X).values if isinstance(law, Call) and law.name == "Binomial" else {}
    if values.get(symbol("trials")) != size or values[symbol("p")].has(size) or scheme.name != "complete":
        raise DeriveError(
            f"{size} is the size of the sample, so one observation cannot use it. Give that symbol another name; "
            "or, if this is the likelihood of the whole sample, give x another."
        )
    observation, requires = observation_of(law, on_x, parameters, facts)
    trial, _ = observation_of(Call("Bernoulli", (values[symbol("p")],), ()), (), parameters, facts)
    count = name.spelling("x")
    name.taken -= {size.name, count}
    name.given["s"] = symbol(count)
    name.given["x"] = symbol(name.spelling("trial"))
    sample = sampled(trial, parameters, facts, name, (), scheme)
    return replace(sample, requires=requires, single=observation)
