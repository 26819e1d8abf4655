"""Problems and formulas as text for a terminal, and as JSON."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import sympy as sp

from derive.catalogue import LOSSES
from derive.cli.output import heading, number, wrap
from derive.explanation import Condition, Step
from derive.formula import Formula
from derive.problem import Problem
from derive.problem_file import ProblemFile
from derive.results import Result
from derive.syntax import to_latex, to_text

Printer = Callable[[sp.Basic], str]
_STATISTICS = {"sum": "the sum of", "mean": "the mean of", "max": "the largest", "min": "the smallest"}


def section(title: str, lines: Iterable[str]) -> str:
    return "\n".join([heading(wrap(title)), *lines])


def problem_text(file: ProblemFile, latex: bool = False) -> str:
    """The model, which all the losses share."""
    problem, show = file.problems[0], _printer(latex)
    setup, sample = problem.setup, problem.sample
    rows = []
    if sample:
        law = sample.observation
        kind, below = ("mass", "<=") if law.discrete else ("density", "<")
        space = f"{show(law.low)} {below} {show(law.variable)} {below} {show(law.high)}".replace("<= oo", "< oo")
        rows.append(f"data: {show(sample.size)} observations of {kind} {show(law.density)}, for {space}")
        rows += [f"statistic: {show(s.symbol)} = {statistic_text(s.kind, s.term, show)}" for s in sample.statistics]
    rows.append(f"likelihood: proportional to {show(setup.likelihood)}")
    rows.append(f"prior: {problem.prior.latex() if latex else problem.prior}")
    if setup.estimand != setup.parameter:
        rows.append(f"estimand: {show(setup.estimand)}")
    name = file.definition.get("model")
    return section(f"Model: {name}" if name else "Model", (wrap(row, 2) for row in rows))


def statistic_text(kind: str, term: sp.Expr, show: Printer = to_text) -> str:
    return f"{_STATISTICS[kind]} {show(term)}"


def loss_text(problem: Problem, latex: bool = False) -> str:
    setup, show = problem.setup, _printer(latex)
    lines = [wrap(f"L({show(setup.parameter)}, {show(setup.action)}) = {show(setup.loss)}", 2)]
    if setup.estimand != setup.parameter:
        lines.append(wrap(f"where {show(setup.parameter)} stands for the estimand", 4))
    return section(f"Loss: {problem.loss_name}" if problem.loss_name in LOSSES else "Loss", lines)


def formula_text(formula: Formula, latex: bool = False, assumed: Collection[sp.Basic] = ()) -> str:
    """The formula, its abbreviations and its conditions, but for the relations in `assumed`."""
    show = _printer(latex)
    equation = show(formula.short) if latex else f"{formula.name} = {show(formula.short)}"
    lines = [wrap(equation, 2)]
    if formula.names:
        lines.append(listing("where", (f"{show(name)} = {show(part)}" for name, part in formula.names.items()), 4))
    lines += conditions_text((c for c in formula.requirements if c.relation not in assumed), latex)
    if not formula.closed_form:
        lines.append(wrap("No closed form was found; values are computed numerically.", 4))
    return "\n".join(lines)


def conditions_text(conditions: Iterable[Condition], latex: bool = False) -> list[str]:
    show, conditions = _printer(latex), list(conditions)
    lines = [wrap(f"if {show(c.relation)} ({c.reason.render(show)})", 4) for c in conditions if not c.given]
    if given := [show(c.relation) for c in conditions if c.given]:
        lines.append(listing("given", given, 4))
    return lines


def steps_text(steps: Iterable[Step], latex: bool = False) -> Iterator[str]:
    show = _printer(latex)
    for count, step in enumerate(steps, 1):
        sides = [show(side) for side in (step.left, step.right) if side is not None]
        yield wrap(f"{count}. {step.sentence.render(show)}{':' if sides else '.'}", 2, hang=3)
        if sides:
            yield wrap(" = ".join(sides), 7)


def listing(label: str, items: Iterable[str], indent: int = 2) -> str:
    """A list after a label, broken between items where they are short."""
    glue = "\N{NO-BREAK SPACE}"
    kept = (item.replace(" ", glue) if len(item) < 60 else item for item in items)
    return wrap(f"{label} {', '.join(kept)}", indent).replace(glue, " ")


def values_text(values: Mapping[str, Any]) -> list[str]:
    return [f"{name} = {number(value)}" for name, value in values.items()]


def class_text(over: Mapping[str, tuple[sp.Expr, sp.Expr]], latex: bool = False) -> list[str]:
    show = _printer(latex)
    return [f"{show(low)} < {name} < {show(high)}" for name, (low, high) in over.items()]


def formula_json(formula: Formula, steps: bool = False) -> dict[str, Any]:
    document = {
        "formula": to_text(formula.expr),
        "latex": formula.latex(),
        "closed_form": formula.closed_form,
        "conditions": conditions_json(formula.requirements),
    }
    return document | ({"steps": [str(step) for step in formula.steps]} if steps else {})


def conditions_json(conditions: Iterable[Condition]) -> list[dict[str, Any]]:
    return [{"relation": to_text(c.relation), "reason": str(c.reason), "given": c.given} for c in conditions]


def loss_json(problem: Problem) -> dict[str, str]:
    return {"loss": problem.loss_name, "loss_formula": to_text(problem.setup.loss)}


def result_json(result: Result, steps: bool = False) -> dict[str, Any]:
    if result.formula is None:
        return {"refused": str(result.refusal)}
    return formula_json(result.formula, steps) | {"value": result.value}


def _printer(latex: bool) -> Printer:
    return to_latex if latex else to_text
