"""The prior, the estimands and the posterior."""

from collections.abc import Sequence

import sympy as sp

from derive.calculus.abbreviations import resolved
from derive.core.explanation import Condition
from derive.core.nodes import IMPLICIT, columns_of
from derive.core.symbols import Call, conjuncts, indicator, size, substitute, symbol
from derive.distribution import Distribution, JointDistribution
from derive.errors import DeriveError
from derive.model.components import with_powers_joined
from derive.model.model_keys import Prior
from derive.model.observation import X
from derive.present.analysis import Analysis, by_estimand, refusal_words
from derive.present.display.notation import Math, chained, name_latex
from derive.present.document.blocks import Equation, Text, listed
from derive.present.document.typesetting import fewest
from derive.present.document.writer import Writer
from derive.present.naming import estimand_meaning, stress_and_strength
from derive.present.report.sample_section import range_words, with_factorials, write_samples
from derive.present.report.validity import further
from derive.problem import Problem

FOLLOWS, PROPORTIONAL = r"\sim", r"\propto"


def write_model(w: Writer, analyses: Sequence[Analysis]) -> None:
    problem = analyses[0].problem
    write_samples(w, problem)
    if len(problem.statement.parameters) > 1:
        w.paragraph()
    write_prior(w, problem)
    _write_estimands(w, [group[0] for group in by_estimand(analyses)])
    if standing := fewest(model_assumptions(problem)):
        w.sentence("Throughout, ", listed(standing))


def model_assumptions(problem: Problem) -> list[Condition]:
    """Those on the model's own symbols. The rest belong to a loss."""
    s = problem.statement
    sampled = {name.name for sample in problem.samples.values() for name in sample.names.values()}
    of_loss = {name for name in s.loss.free_symbols - s.estimand.free_symbols if name.name not in s.model_names}
    of_loss |= {symbol(name) for name in problem.symbols.keys() - s.names - sampled}
    unprinted = (*s.parameters, X, *of_loss, *columns_of(problem.model.likelihood))
    return [c for c in problem.assumptions if c.given and not c.tacit and not c.relation.has(*unprinted)]


def _arguments(w: Writer, variables: Sequence[sp.Symbol]) -> str:
    return ", ".join(map(w.notation.show, variables))


def write_prior(w: Writer, problem: Problem) -> None:
    s, terms = problem.statement, problem.model.prior_terms
    head = Math(rf"\pi({_arguments(w, s.parameters)})")
    named = [prior for prior in s.priors if prior.law is not None and prior.law.has(Call)]
    if len(s.priors) == 1 and named and len(terms) > 1:
        w.say("The prior is the mixture")
        w.display(Equation(s.parameters[0], named[0].law, FOLLOWS))
        w.stop()
        return
    if len(s.priors) == 1 and named:
        w.say("The prior is ", named[0].law, ", with density")
    elif len(s.priors) == 1:
        w.say("The prior is", " Jeffreys's, from the Fisher information:" if s.priors[0].law is None else "")
    else:
        independent = not any(_given(prior, s.parameters) for prior in s.priors)
        w.say("The priors are independent, with " if independent else "The prior has ")
        w.say(listed(_prior_words(w, prior, s.parameters) for prior in s.priors))
        if len(terms) > 1:
            w.stop()
            return
        w.say(", so that")
    kernel, region = _without_indicators(problem.model.prior_kernel)
    w.display(Equation(head, kernel, PROPORTIONAL))
    w.sentence([" for ", listed(region)] if region else [])


def _given(prior: Prior, parameters: Sequence[sp.Symbol]) -> list[sp.Symbol]:
    return [p for p in parameters if p not in prior.variables and prior.law is not None and prior.law.has(p)]


def _prior_words(w: Writer, prior: Prior, parameters: Sequence[sp.Symbol]) -> Text:
    given = _given(prior, parameters)
    subject = _arguments(w, prior.variables) + (rf" \mid {_arguments(w, given)}" if given else "")
    if prior.law is None:
        return ["Jeffreys's prior for ", Math(subject)]
    return [Math(rf"{subject} \sim" if prior.law.has(Call) else rf"\pi({subject}) \propto"), prior.law]


def _without_indicators(kernel: sp.Expr) -> tuple[sp.Expr, list[sp.Basic]]:
    """The kernel, and the relations outside which it is 0."""
    factors = sp.Mul.make_args(kernel)
    bounds = [f for f in factors if isinstance(f, sp.Piecewise) and f == indicator(f.args[0].cond)]
    relations = chained(part for bound in bounds for part in conjuncts(bound.args[0].cond))
    return sp.Mul(*(f for f in factors if f not in bounds), evaluate=not bounds or len(factors) < 3), relations


def _write_estimands(w: Writer, analyses: Sequence[Analysis]) -> None:
    """One analysis for each estimand."""
    s = analyses[0].problem.statement
    only_the_parameter = len(analyses) == 1 and s.parameters == (s.estimand,)
    if s.choices or not s.names_estimand or only_the_parameter:
        return
    further_observations = [
        new for new in s.new_observations.values() if any(a.problem.statement.estimand.has(new) for a in analyses)
    ]
    items = []
    for analysis in analyses:
        estimand, meaning = analysis.problem.statement.estimand, estimand_meaning(analysis.problem)
        defined = [analysis.target] if estimand.is_Symbol else [Math(f"{analysis.target} ="), estimand]
        if keys := stress_and_strength(analysis.problem):
            meaning, below = "stress\N{EN DASH}strength reliability", " < ".join(map(name_latex, keys))
            defined = [Math(f"{analysis.target} = P({below}) ="), estimand]
        items.append([f"the {meaning} ", *defined] if meaning else defined)
    w.sentence("What is to be estimated is " if len(items) == 1 else "The estimands are ", listed(items))
    if further_observations:
        are = "is one further observation" if len(further_observations) == 1 else "are further observations"
        w.sentence("Here ", listed(further_observations), f" {are}")


def write_posterior(w: Writer, problem: Problem) -> None:
    posterior = problem.posterior
    w.legend.abbreviations = posterior.pdf.definitions
    w.paragraph()
    if isinstance(posterior, JointDistribution):
        _write_joint(w, problem, posterior)
    else:
        head = Math(rf"\pi({w.notation.show(posterior.variable)} \mid x)")
        if isinstance(posterior.description, Call):
            w.say("By Bayes's theorem, the posterior density is")
            w.display(Equation(head, _kernel(posterior), PROPORTIONAL))
            w.say(range_words(w, posterior), ", that is,")
        else:
            w.say("By Bayes's theorem, the posterior ", "density is" if posterior.description is None else "is")
        write_distribution(w, posterior)
    if needed := fewest(further(posterior.requirements, model_assumptions(problem))):
        w.sentence("The posterior is proper if ", listed(needed))


def _kernel(law: Distribution | JointDistribution) -> sp.Expr:
    """The density without its constant factors."""
    variables = law.variables if isinstance(law, JointDistribution) else (law.variable,)
    varying = {name for name, value in resolved(law.pdf.definitions).items() if value.has(*variables)}
    return sp.Mul(
        *(factor for factor in sp.Mul.make_args(law.pdf.short) if factor.free_symbols & {*variables, *varying})
    )


def _joint_kernel(problem: Problem, posterior: JointDistribution) -> sp.Expr:
    """That of the chain; or the likelihood times the prior, if that is shorter."""
    product = problem.model.likelihood * _without_indicators(problem.model.prior_kernel)[0]
    return min(_kernel(posterior), with_powers_joined(product), key=size) if posterior.chain else _kernel(posterior)


def _write_joint(w: Writer, problem: Problem, posterior: JointDistribution) -> None:
    """The joint density, then the chain of conditional laws, then each other marginal that has a name."""
    w.say("By Bayes's theorem, the joint posterior density is")
    w.display(
        Equation(
            Math(rf"\pi({_arguments(w, problem.statement.parameters)} \mid x)"),
            _joint_kernel(problem, posterior),
            PROPORTIONAL,
        )
    )
    region = [] if isinstance(posterior.support, sp.Or) else chained(conjuncts(posterior.support))
    w.sentence([" for ", listed(region)] if region else [])
    links = posterior.chain
    if links and not any(link.given for link in links):
        w.say("So the parameters are independent given the data, with")
        if all(link.description is not None and not link.truncated for link in links):
            w.display(
                *(
                    _follows(w, link)
                    for link in sorted(links, key=lambda link: problem.statement.parameters.index(link.variable))
                )
            )
            w.stop()
            return
    for place, link in reversed(list(enumerate(links))):
        inner = [other.variable for other in links[place + 1 :]]
        if link.given:
            w.say("Given ", listed(link.given), ", the posterior of ", link.variable, " is")
        elif any(other.given for other in links):
            w.say(
                ["Integrating out ", listed(inner), " leaves the"] if inner else "There remains the",
                " marginal posterior of ",
                link.variable,
                ",",
            )
        write_distribution(w, link)
    for variable in posterior.variables:
        if not any(link.variable == variable and not link.given for link in links):
            _write_other_marginal(w, posterior, variable)


def _write_other_marginal(w: Writer, posterior: JointDistribution, variable: sp.Symbol) -> None:
    try:
        marginal = posterior[variable.name]
    except DeriveError:  # the joint density still says what it is
        return
    link = next((link for link in posterior.chain if link.variable == variable), None)
    w.say("The marginal posterior of ", variable, " is")
    if marginal.description is not None or link is None:
        write_distribution(w, marginal)
        return
    own, given = w.notation.show(variable), _arguments(w, link.given)
    elements = r"\, ".join(f"d{w.notation.show(v)}" for v in link.given)
    mixture = rf"\int \pi({own} \mid {given}, x)\, \pi({given} \mid x)\, {elements}"
    w.display(Equation(Math(rf"\pi({own} \mid x)"), Math(mixture)))
    w.stop()


def write_marginal(w: Writer, problem: Problem) -> None:
    try:
        marginal = problem.marginal
    except DeriveError as refusal:
        w.sentence("The marginal distribution of the data is not given. ", refusal_words(refusal, problem))
        return
    w.say("With the parameter averaged out, the data have the marginal distribution")
    write_distribution(w, marginal, "f" if "m" in problem.symbols else "m", given_data=False)


def write_distribution(w: Writer, law: Distribution, letter: str = r"\pi", given_data: bool = True) -> None:
    """By its name, where it has one; otherwise by its density, whose constant is left out if it is an integral."""
    w.legend.abbreviations = law.pdf.definitions
    if law.description is not None:
        w.display(_follows(w, law, given_data))
        w.sentence([", truncated to ", range_words(w, law)[1:]] if law.truncated else [])
        return
    head = Math(f"{letter}({w.notation.show(law.variable)}{_condition(w, law, given_data)})")
    kernel = _kernel(law)
    if law.density.has(*IMPLICIT) and not substitute(kernel, resolved(law.pdf.definitions)).has(*IMPLICIT):
        w.display(Equation(head, with_factorials(kernel, law), PROPORTIONAL))
    else:
        w.display(Equation(head, with_factorials(law.pdf.short, law)))
    w.sentence(range_words(w, law))


def _condition(w: Writer, law: Distribution, given_data: bool) -> str:
    given = [*map(w.notation.show, law.given), *(["x"] if given_data else [])]
    return rf" \mid {', '.join(given)}" if given else ""


def _follows(w: Writer, law: Distribution, given_data: bool = True) -> Equation:
    subject = w.notation.flat.show(law.variable if law.subject is None else law.subject)
    return Equation(Math(subject + _condition(w, law, given_data)), law.description, FOLLOWS)
