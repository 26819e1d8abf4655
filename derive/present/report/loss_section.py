"""One loss's part of a report: the loss, and the steps that lead to each of its results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, takewhile

import sympy as sp

from derive.calculus.abbreviations import resolved
from derive.calculus.facts import Facts
from derive.core.explanation import Condition, Step, phrase
from derive.core.nodes import Search
from derive.core.symbols import Expect, names_in, size, substitute, symbol
from derive.errors import DeriveError
from derive.formula import Formula
from derive.numeric.symbolic import beta_quantile, gamma_quantile
from derive.present.analysis import Analysis, refusal_words
from derive.present.display.notation import Math, within
from derive.present.document.blocks import Equation, Ref, Strong, listed
from derive.present.document.breaking import replaced
from derive.present.document.typesetting import capitalised, fewest, state_conditions
from derive.present.document.writer import Writer
from derive.present.report.model_section import model_assumptions
from derive.present.report.posterior_form import against_the_posterior, printed, without_infinite_cases
from derive.present.report.validity import further
from derive.problem import Problem
from derive.study.quantities import names_of
from derive.study.results import Result, results

ESTIMAND = symbol("the_estimand")
OF_CLASS = names_of(lambda quantity: quantity.needs == "over")
DERIVED = ("expected_loss", "estimator", "posterior_risk")
_LONGEST_GAIN = 40  # by symbols.size; a longer one is given as the ratio of the two risks
_LEADS = {"loss_range": "Range at one action"}
_MEANINGS = {
    "loss_range": "Here the action is held fixed while the member varies",
    "risk_range": "Here each member is taken at its own Bayes action",
    "prgm": "The action {} is that whose worst posterior regret over the class is least",
    "prior_estimator": "The action with the least expected loss before any data is",
    "evpi": "One who knew the parameters would expect to save",
    "evsi": "The sample is expected to save",
    "prior_risk": "The least expected loss before any data is",
    "bayes_risk": "Averaged over the marginal distribution of the data, the posterior risk is",
    "information_gain": "The share of the prior risk that the data remove on average is",
    "frequentist_risk": "Averaged over the data given the parameter, the loss of {estimator} is",
}
# A sentence that ends in one of these runs on into its equation. Any other takes a colon.
_RUNS_ON = re.compile(r"\b(gives|is|are|at|for|to|so|hence|then|thus|here|where|with|and|of|by)$", re.IGNORECASE)


@dataclass
class AlreadyStated:
    """What a report has said so far, so that it says nothing twice."""

    steps: list[Step] = field(default_factory=list)
    coordinates: list[Step] = field(default_factory=list)  # the steps that come before any loss
    equations: dict[tuple, Ref | None] = field(default_factory=dict)  # by their two sides
    symbols: dict[sp.Basic, sp.Symbol] = field(default_factory=dict)  # of the results under the loss at hand
    conditions: list[Condition] = field(default_factory=list)  # of the latest result


def use_notation(w: Writer, analysis: Analysis) -> None:
    s = analysis.problem.statement
    w.use(analysis.names | {ESTIMAND: analysis.target, s.estimand_symbol: analysis.target}, analysis.varying)
    w.notation.estimands = {form: ESTIMAND for form in _forms_of_estimand(analysis.problem) if size(form) > 2}
    w.legend.facts = Facts(condition.relation for condition in analysis.problem.assumptions)
    w.legend.abbreviations = {}


def _forms_of_estimand(problem: Problem) -> list[sp.Expr]:
    """As it was stated, and after any change of variable."""
    try:
        return [problem.statement.estimand, problem.decision.estimand]
    except DeriveError:  # choices have no estimand
        return []


def write_coordinates(w: Writer, analysis: Analysis, stated: AlreadyStated) -> None:
    """The steps that come before the loss, such as a change of variable, unless they have been written."""
    problem = analysis.problem
    expected_loss = results(analysis.file, problem, ["expected_loss"])["expected_loss"].formula
    if expected_loss is None:
        return
    before = takewhile(lambda step: step.left != symbol("expected_loss"), expected_loss.steps)
    steps = [step for step in before if step not in (*stated.coordinates, *problem.posterior.pdf.steps)]
    stated.coordinates += steps
    if any(step.left is not None and step.left not in problem.decision.measure.definitions for step in steps):
        use_notation(w, analysis)
        w.legend.abbreviations = problem.decision.measure.definitions
        _write_steps(w, [step for step in steps if step.left not in w.legend.abbreviations], stated)


def write_loss(w: Writer, analysis: Analysis) -> None:
    s, name = analysis.problem.statement, analysis.name or ""
    use_notation(w, analysis)
    w.paragraph()
    w.say(f"{name} loss is" if name.endswith("'s") else f"The {name} loss is" if name else "The loss is")
    w.display(Equation(analysis.symbol_of("loss"), s.loss))
    own = further(analysis.standing, [*model_assumptions(analysis.problem), *analysis.problem.posterior.requirements])
    actions = fewest(c for c in own if c.relation.free_symbols == {s.action})
    w.say(" for an action ", *listed(actions or [s.action]))
    if others := fewest(c for c in own if c.relation.free_symbols != {s.action} and _concerns(c, analysis)):
        w.say(", with ", *listed(others))
    w.stop()


def _concerns(condition: Condition, analysis: Analysis) -> bool:
    """A file's assumptions may be about the constants of its other losses, or about a further observation."""
    s = analysis.problem.statement
    others = {name for problem in analysis.file.problems for name in problem.statement.names} - s.names
    if not s.incurred_loss.has(*s.new_observations.values()):
        others |= {f"{covariate}_new" for covariate in s.covariates}
    return not names_in(condition.relation) & others


def loss_heading(analysis: Analysis) -> list[str]:
    return capitalised(analysis.title if analysis.name or analysis.letters else ["Loss and estimator"])


def write_class(w: Writer, analysis: Analysis) -> None:
    over = analysis.file.over_for(analysis.problem)
    ends = [within(symbol(name), low, high, sp.Le) for name, (low, high) in over.items()]
    w.paragraph()
    w.sentence("The ranges show how much the choice of a member matters in the class ", *listed(ends))


def write_results(w: Writer, analysis: Analysis, found: Iterable[Result], stated: AlreadyStated) -> None:
    refusals: list[str] = []
    for result in found:
        if str(result.refusal) in refusals:  # all that follows from a refused quantity is refused in the same words
            continue
        w.paragraph()
        w.say(Strong(f"{_LEADS.get(result.name) or analysis.quantities[result.name].label}."), " ")
        if result.formula is None:
            w.sentence(*refusal_words(result.refusal or "", analysis.problem))
            refusals.append(str(result.refusal))
        elif result.name in (*DERIVED, *OF_CLASS):
            _derive(w, analysis, result.name, result.formula, stated)
        else:
            _state(w, analysis, result.name, result.formula, stated)


def _meaning(analysis: Analysis, name: str) -> list[str]:
    """The words of _MEANINGS, with the symbol of each quantity in braces; empty braces stand for this one."""
    pieces = _MEANINGS[name].replace("}", "{").split("{")
    return [analysis.symbol_of(piece or name) if i % 2 else piece for i, piece in enumerate(pieces)]


def _derive(w: Writer, analysis: Analysis, name: str, formula: Formula, stated: AlreadyStated) -> None:
    problem, own = analysis.problem, symbol(name)
    w.legend.abbreviations = {**problem.decision.measure.definitions, **formula.definitions}
    if name in _MEANINGS:
        w.sentence(*_meaning(analysis, name))
    steps = [
        step for step in formula.steps if step not in (*stated.steps, *stated.coordinates, *problem.posterior.pdf.steps)
    ]
    stated.steps += steps
    if problem.statement.loss.has(sp.Piecewise):  # its cases were shown a moment ago
        averaged = Expect(problem.decision.loss)
        steps = [replace(s, right=Expect(symbol("loss"))) if s.right == averaged else s for s in steps]
    if len(steps) > 1 and (steps[-1].left, steps[-1].right) == (steps[-2].left, steps[-2].right):
        steps.pop()
    if not steps or (steps[-1].left, steps[-1].right) != (own, formula.short):
        steps.append(Step(phrase("Hence"), own, formula.short))
    if formula.rule is not None and formula.short.has(sp.Integral) and steps[-1].sentence.words == "Hence":
        steps = steps[:-1] if any(s.left == own for s in steps[:-1]) else steps  # it would only copy the integrals
    shown, guards = [], []
    for step in steps:
        if step.right is None:
            shown.append(step)
        else:
            right, finite = without_infinite_cases(step.right)
            right = against_the_posterior(right, formula, problem)
            shown.append(replace(step, right=_recalled(right, stated.symbols)))
            guards += finite
        if step.left in analysis.names and step.right is not None and step.right.args:
            stated.symbols |= dict.fromkeys(
                [step.right, substitute(step.right, resolved(w.legend.abbreviations))], step.left
            )
    _write_steps(w, shown, stated)
    _conditions(w, analysis, [*printed(formula, problem)[1], *guards], stated)


def _recalled(expr: sp.Basic, earlier: Mapping[sp.Basic, sp.Symbol]) -> sp.Basic:
    """With an earlier result's symbol for its formula: in a search, or for an estimator that is not plain."""
    for search in sorted(expr.atoms(Search), key=size, reverse=True):
        unbound = {s: symbol(s.name) for s in search.objective.free_symbols}
        if name := earlier.get(substitute(search.objective, unbound)):
            expr = replaced(expr, search, search.func(name, *search.args[1:]))
    for value, name in earlier.items():
        if name.name == "estimator" and value.has(gamma_quantile, beta_quantile, Search) and expr != value:
            expr = replaced(expr, value, name)
    return expr


def _write_steps(w: Writer, steps: Sequence[Step], stated: AlreadyStated) -> None:
    """Neighbours with the same words share them. A step that fills in a general rule cites its expectations."""
    general: dict[sp.Basic | None, sp.Basic] = {}
    for sentence, group in groupby(steps, key=lambda step: step.sentence):
        sides = [
            (s.left, s.right) if s.right is not None else (None, s.left)
            for s in group
            if (s.left, s.right) != (None, None)
        ]
        words = sentence.words.split()
        w.say(sentence)
        if sides:
            rule = general.get(sides[0][0], sp.S.Zero)
            cited = [ref for (left, _), ref in stated.equations.items() if isinstance(left, Expect) and rule.has(left)]
            if len(words) == 1 and cited:
                w.say(", by ", *listed(cited), ",")
            elif not _RUNS_ON.search(sentence.words):
                w.say("," if words[0] == "Under" else ":")
            stated.equations |= zip(sides, w.display(*(Equation(*pair) for pair in sides)), strict=True)
            general |= sides
        w.stop()


def _state(w: Writer, analysis: Analysis, name: str, formula: Formula, stated: AlreadyStated) -> None:
    w.legend.abbreviations = {}
    w.say(*_meaning(analysis, name))
    w.display(Equation(symbol(name), average_form(w, analysis, name, formula)))
    w.sentence("" if formula.closed_form else ", for which no closed form was found")
    _conditions(w, analysis, formula.requirements, stated)


def average_form(w: Writer, analysis: Analysis, name: str, formula: Formula) -> sp.Expr | Math:
    """An average by its closed form; or by its definition, which tells a reader more than the integral would."""
    if formula.closed_form and (name != "information_gain" or size(formula.expr) <= _LONGEST_GAIN):
        return formula.expr
    if name == "bayes_risk":
        return Expect(symbol("posterior_risk"), "data")
    s, of = analysis.problem.statement, analysis.symbol_of
    a, theta = w.notation.show(s.action), ", ".join(map(w.notation.show, s.parameters))
    incurred = of("loss").removesuffix(f"{a})") + of("estimator") + ")"
    definitions = {
        "prior_risk": rf"\min_{{{a}}} \mathrm{{E}}_{{\pi}}[{of('loss')}]",
        "prior_estimator": rf"\operatorname*{{arg\,min}}_{{{a}}} \mathrm{{E}}_{{\pi}}[{of('loss')}]",
        "evpi": rf"{of('prior_risk')} - \mathrm{{E}}_{{\pi}}[\min_{{{a}}} {of('loss')}]",
        "evsi": rf"{of('prior_risk')} - \mathrm{{E}}_{{m}}[{of('posterior_risk')}]",
        "information_gain": f"1 - {of('bayes_risk')}/{of('prior_risk')}",
        "frequentist_risk": rf"\mathrm{{E}}[{incurred} \mid {theta}]",
    }
    return Math(definitions[name])


def _conditions(w: Writer, analysis: Analysis, conditions: Sequence[Condition], stated: AlreadyStated) -> None:
    own = further(dict.fromkeys(conditions), analysis.standing)
    if own and [c.relation for c in own] == [c.relation for c in stated.conditions]:
        w.sentence("The condition is the same" if len(own) == 1 else "The conditions are the same")
    else:
        state_conditions(w, own, "This holds if ")
    stated.conditions = own
