"""One loss's part of a report: the loss, and the steps that lead to each of its results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import sympy as sp

from derive.explanation import Condition, Step
from derive.formula import Formula
from derive.notation import Math, chained, estimand_letter
from derive.report.blocks import Ref, Strong
from derive.report.cast import Role, capitalised, taken_names
from derive.report.conditions import further, state_conditions
from derive.report.model import model_assumptions
from derive.report.writer import Equation, Writer, listed
from derive.results import OF_CLASS, Result
from derive.symbols import symbol

DERIVED = ("expected_loss", "estimator", "posterior_risk")
_LEADS = {
    "expected_loss": "Posterior expected loss",
    "estimator": "Bayes estimator",
    "posterior_risk": "Posterior risk",
    "loss_range": "Range at one action",
    "risk_range": "Range of the posterior risk",
    "estimator_range": "Range of the estimator",
    "prgm": "Minimax-regret action",
}
_MEANINGS = {
    "loss_range": "The action is held fixed, and {} is the supremum less the infimum of {expected_loss} over the class",
    "risk_range": "Each member takes its own Bayes action, and {} is the supremum less the infimum of {posterior_risk}",
    "estimator_range": "The supremum less the infimum of {estimator} over the class is written {}",
    "prgm": "The action {} makes the largest posterior regret over the class least",
    "prior_risk": "The least expected loss before any data is",
    "bayes_risk": "Averaged over the marginal distribution of the data, the posterior risk is",
    "information_gain": "The share of the prior risk that the data remove on average is",
    "frequentist_risk": "Averaged over the data given the parameter, the loss of {estimator} is",
}
# A sentence that ends in one of these runs on into its equation. Any other takes a colon.
_RUNS_ON = (
    "gives",
    "is",
    "are",
    "at",
    "for",
    "to",
    "so",
    "hence",
    "then",
    "thus",
    "here",
    "where",
    "with",
    "and",
    "of",
    "by",
)


@dataclass
class Told:
    """What a report has said so far, so that it says nothing twice."""

    steps: list[Step] = field(default_factory=list)
    results: dict[tuple[str, sp.Expr], Ref | None] = field(default_factory=dict)
    conditions: list[Condition] = field(default_factory=list)  # of the latest result


def take_role(w: Writer, role: Role) -> None:
    varying = [role.problem.statement.action, *map(symbol, role.file.over)]
    w.use(role.names, varying)
    w.abbreviations = role.problem.model.posterior.definitions


def write_loss(w: Writer, role: Role) -> None:
    s = role.problem.statement
    w.paragraph()
    w.say(
        *(
            ["The loss is"]
            if role.name is None
            else [f"{'The ' * (role.name[-2:] != chr(39) + 's')}{role.name} loss is"]
        )
    )
    if s.estimand != s.parameter:
        w.use({s.parameter: estimand_letter(taken_names(role.file))})
    w.display(Equation(role.symbol_of("loss"), s.loss))
    w.say(" for an action ", s.action)
    if own := chained(c.relation for c in further(standing(role), model_assumptions(role.problem))):
        w.say(", with ", *listed(own))
    w.stop()
    w.use({s.parameter: ""})
    take_role(w, role)


def standing(role: Role) -> list[Condition]:
    return [c for c in role.problem.assumptions if c.given and not c.relation.has(role.problem.statement.parameter)]


def loss_heading(role: Role) -> list[str]:
    return capitalised([*role.label, " loss"] if role.name else role.label if role.index else ["Loss and estimator"])


def write_class(w: Writer, role: Role) -> None:
    over = role.file.over_for(role.problem)
    ends = [
        [low, " ", Math(rf"\le {w.notation.show(symbol(name))} \le"), " ", high] for name, (low, high) in over.items()
    ]
    w.paragraph()
    w.sentence(
        "Consider the class in which ", *listed(ends), ". A narrow range means that the choice in it matters little"
    )


def write_results(w: Writer, role: Role, found: Iterable[Result], told: Told) -> None:
    for result in found:
        if result.formula and (result.name, result.formula.expr) in told.results and not role.index:
            continue
        w.paragraph()
        w.say(Strong(f"{_LEADS.get(result.name, result.title)}."), " ")
        if result.formula is None:
            w.sentence(str(result.refusal))
        elif result.name in (*DERIVED, *OF_CLASS, "e_bayes"):
            _derive(w, role, result.name, result.formula, told)
        else:
            state_result(w, role, result.name, result.formula, told)


def _meaning(role: Role, name: str) -> list[str]:
    """The words of _MEANINGS, with the symbol of each quantity in braces; empty braces stand for this one."""
    pieces = _MEANINGS[name].replace("}", "{").split("{")
    return [role.symbol_of(piece or name) if i % 2 else piece for i, piece in enumerate(pieces)]


def _derive(w: Writer, role: Role, name: str, formula: Formula, told: Told) -> None:
    problem, own = role.problem, symbol(name)
    w.abbreviations = {**problem.model.posterior.definitions, **formula.definitions}
    if name in OF_CLASS:
        w.sentence(*_meaning(role, name))
    if name == "e_bayes":
        laws = problem.e_bayes(**role.file.hyperprior_for(problem)).hyperpriors
        w.sentence("Let ", *listed([h, " follow ", law] for h, law in laws.items()))
    steps = [step for step in formula.steps if step not in told.steps and step not in problem.posterior.pdf.steps]
    if name == "e_bayes":  # the engine's last step calls the average by the name of what is averaged
        steps = [Step(s.sentence, own, s.right) if s is formula.steps[-1] else s for s in steps]
    told.steps += steps
    if len(steps) > 1 and (steps[-1].left, steps[-1].right) == (steps[-2].left, steps[-2].right):
        steps.pop()
    ref = _write_steps(w, steps).get((own, formula.short))
    if ref is None:
        w.say("The result is")
        (ref,) = w.display(Equation(own, formula.short))
        w.stop()
    told.results[name, formula.expr] = ref
    _conditions(w, role, formula, told)


def _write_steps(w: Writer, steps: Sequence[Step]) -> Mapping[tuple, Ref | None]:
    """Neighbours with the same words share them. Gives the number of each equation, by its sides."""
    refs = {}
    for sentence, group in groupby(steps, key=lambda step: step.sentence):
        sides = [(s.left, s.right) if s.right is not None else (None, s.left) for s in group]
        sides = [pair for pair in sides if pair[1] is not None]
        w.say(sentence)
        if sides:
            last = sentence.words.split()[-1].lower()
            w.say("" if last in _RUNS_ON else "," if sentence.words.startswith("Under") else ":")
            refs |= dict(zip(sides, w.display(*(Equation(*pair) for pair in sides)), strict=True))
        w.stop()
    return refs


def state_result(w: Writer, role: Role, name: str, formula: Formula, told: Told) -> None:
    """A quantity by its definition and its closed form. The integral behind one that has none would tell a reader less."""
    w.abbreviations = formula.definitions
    w.say(*_meaning(role, name))
    if formula.closed_form:
        (ref,) = w.display(Equation(symbol(name), formula.short))
    else:
        (ref,) = w.display(Equation(symbol(name), _definition(w, role, name)))
        w.say(", for which no closed form was found")
    w.stop()
    told.results[name, formula.expr] = ref
    _conditions(w, role, formula, told)


def _definition(w: Writer, role: Role, name: str) -> Math:
    s, of = role.problem.statement, role.symbol_of
    a, theta = map(w.notation.show, (s.action, s.parameter))
    incurred = of("loss").removesuffix(f"{a})") + of("estimator") + ")"
    definitions = {
        "prior_risk": rf"\min_{{{a}}} \mathrm{{E}}_{{\pi}}[{of('loss')}]",
        "bayes_risk": rf"\mathrm{{E}}_{{m}}[{of('posterior_risk')}]",
        "information_gain": f"1 - {of('bayes_risk')}/{of('prior_risk')}",
        "frequentist_risk": rf"\mathrm{{E}}[{incurred} \mid {theta}]",
    }
    return Math(definitions[name])


def _conditions(w: Writer, role: Role, formula: Formula, told: Told) -> None:
    own = further(formula.requirements, standing(role))
    if own and [c.relation for c in own] == [c.relation for c in told.conditions]:
        w.sentence("The condition is the same" if len(own) == 1 else "The conditions are the same")
    else:
        state_conditions(w, own, (), "This holds if ")
    told.conditions = own
