"""How a posterior was reached, in the steps that a paper prints."""

from collections.abc import Iterator

import sympy as sp

from derive.core.explanation import Phrase, Step, phrase
from derive.core.symbols import indicator
from derive.model.components import with_powers_joined
from derive.model.coordinates import View
from derive.model.measure import Measure
from derive.model.model import Model
from derive.model.naming import description
from derive.model.probability_law import Branch, ProbabilityLaw, placed


def posterior_steps(model: Model, view: View) -> tuple[Step, ...]:
    """They end in the law of the view, and define the abbreviations that it uses."""
    law, steps = view.law, [statistic.step for sample in model.samples.values() for statistic in sample.statistics]
    if model.jeffreys_kernel is not None:
        words = "Jeffreys's prior, the root of the Fisher information, is proportional to {}"
        steps.append(Step(phrase(words, model.jeffreys_kernel)))
    if law.variables == model.parameters and isinstance(law, Measure):
        return (
            *steps,
            Step(phrase("The likelihood times the prior is proportional to {}", _kernel(law))),
            *_named(law),
        )
    terms = model.posterior.terms
    whole = terms[0].kernel if len(terms) == 1 else sp.Add(*(term.weight * term.kernel for term in terms))
    steps += [
        Step(phrase("The likelihood times the prior is proportional to {}", with_powers_joined(whole))),
        *view.steps,
    ]
    if isinstance(law, Measure):
        kind = "density" if law.continuous else "law"
        words = f"Integrating out the other unknowns leaves, for {{}}, a {kind} proportional to {{}}"
        return (*steps, Step(phrase(words, law.variable, _kernel(law))), *_named(law))
    return (*steps, *_link_by_link(law), *_definitions(law))


def _kernel(measure: Measure) -> sp.Expr:
    if len(measure.components) == 1:
        return measure.components[0].kernel
    parts = zip(measure.branches, measure.components, strict=True)
    return sp.Add(
        *(b.share / c.mass * (c.kernel if c.continuous else indicator(sp.Eq(c.variable, c.low))) for b, c in parts)
    )


def _definitions(law: ProbabilityLaw) -> Iterator[Step]:
    return (Step(phrase("Here"), name, value) for name, value in law.definitions.items())


def _named(measure: Measure) -> Iterator[Step]:
    yield from _definitions(measure)
    if follows := _follows(measure):
        yield Step(Phrase(f"So, given the data, {follows.words}", follows.parts))


def _follows(measure: Measure) -> Phrase | None:
    if (found := description(measure)) is None:
        return None
    return phrase("{} follows {}, truncated" if found[2] else "{} follows {}", found[1], found[0])


def _link_by_link(chain: ProbabilityLaw) -> Iterator[Step]:
    """From the innermost variable, which is integrated out first."""
    links = chain.branches[0].links if len(chain.branches) == 1 else ()
    for i, link in reversed(list(enumerate(links))):
        measure = Measure((Branch((link,)),), chain.conditions, chain.definitions, placed(links[:i], chain.facts))
        law = _follows(measure) or phrase(
            "the law of {} is proportional to {}", link.variable, with_powers_joined(link.kernel)
        )
        given = [other.variable for other in links[:i] if link.depends_on(other.variable)]
        gone = [inner.variable for inner in links[i + 1 :] if inner.depends_on(link.variable)]
        start = f"With {_listed(gone)} integrated out, and given" if gone else "Given"
        words = f"{start} {_listed(given)} and the data, " if given else f"{start} the data, "
        yield Step(Phrase(words + law.words, (*gone, *given, *law.parts)))


def _listed(variables: list[sp.Symbol]) -> str:
    return ", ".join("{}" for _ in variables)
