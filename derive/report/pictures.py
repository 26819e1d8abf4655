"""The chart that a figure asks for: any quantity against one symbol, or one of the usual pictures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import sympy as sp

from derive.calculus.domain import definedness
from derive.charts import Chart, Curve, Mark, Point
from derive.curves import DIGITS, curve, interval, running_symbol, usual_interval
from derive.errors import DeriveError, nearest
from derive.formula import Formula
from derive.framing import frame, joint_frame
from derive.notation import Math, Notation, Words, estimand_letter, name_latex, number_latex
from derive.numeric.evaluate import evaluate
from derive.problem_file import ProblemFile, refuse_unknown_symbols
from derive.report.cast import Role, assignments, roles, taken_names
from derive.report.estimand import Estimand
from derive.report.request import Request
from derive.report.writer import listed
from derive.results import TITLES, check_quantities, results
from derive.symbols import symbol

LABELS = TITLES | {
    "loss": "Loss",
    "loss_range": "Range of the expected loss",
    "risk_range": "Range of the posterior risk",
    "estimator_range": "Range of the estimator",
    "prgm": "Minimax-regret action",
}
_OF_THE_ACTION = ("loss", "expected_loss", "loss_range")
T = TypeVar("T")


@dataclass(frozen=True)
class Picture:
    chart: Chart
    subject: Words  # to follow "the figure shows"
    caption: Words


def in_a_sentence(quantity: str) -> str:
    label = LABELS[quantity]
    return label if "Bayes" in label else label.lower()


def picture(file: ProblemFile, request: Request) -> Picture:
    file = file.given(request.values, {}, request.brought)
    found = _distributions(file, request) if request.quantity == "posterior" else _quantity(file, request)
    caption = [request.caption.rstrip(". "), ". ", *found.caption] if request.caption else found.caption
    return Picture(replace(found.chart, log=request.log), found.subject, caption)


def _for_each(
    cast: list[Role], work: Callable[[Role], T], notes: list[str], required: bool = True
) -> list[tuple[Role, T]]:
    """A loss that is refused is left out, with a note. If all are, and one is required, the first refusal stands."""
    done, refusals = [], []
    for role in cast:
        try:
            done.append((role, work(role)))
        except DeriveError as refusal:
            refusals.append(refusal)
            notes.append(f"Not drawn for the loss {role.problem.loss_name}: {refusal}")
    if required and not done:
        raise refusals[0]
    return done


def _formula(role: Role, request: Request) -> Formula:
    problem, name = role.problem, request.quantity
    if name == "loss":
        s = problem.statement
        stated = [c for c in s.relations if not c.relation.has(s.parameter)]
        formula = Formula.derived(name, s.loss, {}, [*stated, *definedness(s.loss)], accepted=problem.symbols)
    elif (result := results(role.file, problem, [name], {}).get(name)) is None:
        raise DeriveError("It has none of the symbols that vary.")
    elif (formula := result.formula) is None:
        raise result.refusal  # type: ignore[misc]
    replacements = {key: value for key, value in request.where.items() if key in formula.accepted}
    return formula.where(**replacements) if replacements else formula


def _quantity(file: ProblemFile, request: Request) -> Picture:
    quantity, statement, notes = request.quantity, file.problems[0].statement, []  # type: ignore[var-annotated]
    check_quantities(file, [quantity] * (quantity != "loss"))
    refuse_unknown_symbols("where", request.where, taken_names(file))
    formulas = _for_each(roles(file), lambda role: _formula(role, request), notes)
    values = {name: value for name, value in file.values.items() if name not in request.where}
    if quantity == "loss":
        values.setdefault(statement.parameter.name, sp.S.One)
    used = {name for _, formula in formulas for name in formula.symbols}
    name = request.against or _usual_symbol(file, quantity) or running_symbol([f for _, f in formulas], values)
    if name not in used:
        others = f"Its symbols are {', '.join(sorted(used)) or 'none'}."
        raise DeriveError(f"The {in_a_sentence(quantity)} does not depend on {name}.{nearest(name, used)} {others}")
    between = request.between or _usual_interval(file, quantity, [f for _, f in formulas], name, values)
    formula_of = {role.index: formula for role, formula in formulas}

    def fixed(formula: Formula) -> dict[str, Any]:
        return {key: value for key, value in values.items() if key in formula.symbols and key != name}

    def drawn(role: Role) -> Curve:
        formula = formula_of[role.index]
        return curve(formula, role.label if role.index else (), name, between, fixed(formula))

    curves = _for_each([role for role, _ in formulas], drawn, notes)
    marks, solved = [], []
    if request.mark is not None:
        solutions = _for_each(
            [role for role, _ in curves],
            lambda role: formula_of[role.index].solve(name, equals=request.mark, **fixed(formula_of[role.index])),
            notes,
        )
        for _, root in solutions:
            point = {name: root} | _implied(request.where, values | {name: root})
            solved.append(assignments(point, digits=9))
            marks.append(Mark(_compact(assignments(point, digits=6)), (float(root), float(request.mark)), level=True))

    first = roles(file)[0]
    y_label = [LABELS[quantity]] if first.index else [f"{LABELS[quantity]}, ", first.symbol_of(quantity)]
    x_label = [Math(_running_latex(file, quantity, name))]
    subject = [f"the {in_a_sentence(quantity)} against ", *x_label]
    caption: list[str] = [LABELS[quantity], " against ", *x_label]
    if request.where:
        equations = (Math(f"{name_latex(key)} = {Notation(inline=True).show(v)}") for key, v in request.where.items())
        caption += [" along ", *listed(equations)]
    if shown := assignments(values, used - {name}):
        caption += [", for ", *shown]
    if solved:
        caption += [". It is ", number_latex(request.mark), " at ", *listed(solved, ", and at ")]
    return Picture(Chart(x_label, y_label, [c for _, c in curves], marks, notes=notes), subject, [*caption, "."])


def _compact(words: Words) -> Words:
    return [", " if word == " and " else word for word in words]


def _implied(where: Mapping[str, sp.Expr], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the symbols that were substituted away."""
    numbers = {symbol(name): value for name, value in values.items()}
    return {
        name: evaluate(e, numbers) for name, e in where.items() if e.free_symbols and e.free_symbols <= set(numbers)
    }


def _running_latex(file: ProblemFile, quantity: str, name: str) -> str:
    s = file.problems[0].statement
    stands_in = quantity == "loss" and name == s.parameter.name and s.estimand != s.parameter
    return estimand_letter(taken_names(file)) if stands_in else name_latex(name)


def _usual_symbol(file: ProblemFile, quantity: str) -> str | None:
    s = file.problems[0].statement
    return s.action.name if quantity in _OF_THE_ACTION else s.parameter.name if quantity == "frequentist_risk" else None


def _usual_interval(
    file: ProblemFile, quantity: str, formulas: list[Formula], name: str, values: Mapping[str, Any]
) -> Point:
    """Around the true value for a loss; where the posterior or the prior is, for an action or the parameter."""
    problem, s = file.problems[0], file.problems[0].statement
    if quantity == "loss" and name == s.action.name:
        centre = float(values[s.parameter.name])
        return (0.0, 2.5 * centre) if centre > 0 else (centre - max(-centre, 2), centre + max(-centre, 2))
    if name in file.over and all(end.is_number for end in file.over[name]):
        return interval(file.over[name])
    try:
        if name == s.action.name:
            return Estimand(problem, values).image(frame(problem.posterior, values))
        if name == s.parameter.name and name not in values:
            return frame(problem.prior, values)
    except DeriveError:  # the distribution is improper, or lacks a value that this quantity may not need
        pass
    if problem.sample and name == problem.sample.size.name:
        return 1.0, max(2 * float(values.get(name, 25)), 10.0)
    return usual_interval(formulas, name, values)


def _distributions(file: ProblemFile, request: Request) -> Picture:
    """The prior and the posterior of the estimand, with each loss's estimate marked on the posterior."""
    if request.where or request.mark is not None:
        raise DeriveError("The picture of the posterior takes values, but not `where` or `mark`.")
    problem, values, notes = file.problems[0], file.values, []
    estimand, s = Estimand(problem, values), problem.statement
    if request.against not in (None, s.parameter.name):
        raise DeriveError(f"The posterior is drawn against what is estimated, not against {request.against}.")
    laws, frames = {"posterior": problem.posterior}, [frame(problem.posterior, values)]
    try:
        frames.append(frame(problem.prior, values))
        laws["prior"] = problem.prior
    except DeriveError as refusal:
        notes.append(f"The prior is not drawn. {refusal}")
    between = request.between if s.estimand == s.parameter and request.between else joint_frame(frames)
    curves = [Curve([name], estimand.density(law, between, frames[0])) for name, law in laws.items()]

    def marked(role: Role) -> Mark:
        estimator = role.problem.estimator
        estimate = float(estimator.evaluate(file.values_for(estimator.symbols), DIGITS))
        label = [*role.label, ": ", Math(f"{role.symbol_of('estimator')} = {number_latex(estimate, 4)}")]
        return Mark(label, (estimate, curves[0].height(estimate)))

    marks = [mark for _, mark in _for_each(roles(file), marked, notes, required=False)]
    target = Math(_running_latex(file, "loss", s.parameter.name))
    used = problem.posterior.pdf.symbols.keys() | {name for p in file.problems for name in p.symbols}
    subject = ["the posterior of ", target, *[" beside the prior"] * (len(laws) > 1)]
    caption = ["Prior and posterior densities of " if len(laws) > 1 else "Posterior density of ", target]
    caption += [f", with the Bayes estimate{'s' * (len(marks) > 1)}"] * bool(marks)
    if shown := assignments(values, used - {s.parameter.name, s.action.name}, digits=6):
        caption += [", for ", *shown]
    return Picture(
        Chart([target], ["Density"], curves, marks, notes=notes, between=request.between), subject, [*caption, "."]
    )
