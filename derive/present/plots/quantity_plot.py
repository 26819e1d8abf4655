"""Any quantity against one symbol, with a curve for each loss."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any

import sympy as sp

from derive.calculus.domain import definedness
from derive.core.symbols import symbol
from derive.errors import DeriveError
from derive.formula import Formula
from derive.numeric.evaluate import evaluate
from derive.present.analysis import Analysis, assignments, for_each, in_a_sentence
from derive.present.display.charts import Chart, Curve, Mark, Point
from derive.present.display.curves import curve, interval, running_symbol, usual_interval
from derive.present.display.framing import frame
from derive.present.display.notation import Math, Notation, Words, name_latex, number_latex
from derive.present.document.blocks import listed
from derive.present.plots.posterior_plot import quantiles_of
from derive.present.plots.specification import FigureSpec, Picture
from derive.study.keys import refuse_unknown_symbols
from derive.study.quantities import QUANTITIES, Quantity, check_quantities
from derive.study.results import own_values

_UNLIKELY = 0.02  # actions are shown between the posterior's quantiles at this level and its complement


@dataclass(frozen=True, eq=False)
class Plotted:
    """One curve's formula, with the words for it in a legend."""

    analysis: Analysis
    label: Words
    formula: Formula


def quantity_picture(groups: Sequence[Sequence[Analysis]], spec: FigureSpec) -> Picture:
    """A panel for each group of analyses, which share an estimand."""
    file = groups[0][0].file
    if spec.quantity == "expected_loss" and file.problems[0].statement.choices:
        spec = replace(spec, quantity="expected_loss_NAME")
    check_quantities(file, {spec.quantity} - {"loss"})
    refuse_unknown_symbols("where", spec.where, file.symbols)
    sizes = [sample.size.name for sample in file.problems[0].samples.values()]
    if spec.against == "n" and len(sizes) > 1 and "n" not in file.symbols:  # every sample then has this size
        spec = replace(spec, where=dict.fromkeys(sizes, symbol("n")) | spec.where)
    if spec.quantity == "loss" or _quantity(groups[0][0], spec.quantity).scope == "model":
        groups = groups[:1]
    first, *others = (_one_estimand(group, spec, len(groups) > 1) for group in groups)
    formulas = {problem: formula for found in (first, *others) for problem, formula in found.formulas.items()}
    return replace(first, panels=[found.panels[0] for found in (first, *others)], formulas=formulas)


def _quantity(analysis: Analysis, name: str) -> Quantity:
    return QUANTITIES.get(name) or analysis.quantities[name]


def _lines(analysis: Analysis, spec: FigureSpec) -> list[Plotted]:
    """A family, such as the E-Bayes estimators, has a line for each member."""
    problem, loss = analysis.problem, analysis.label if analysis.letters else []
    if spec.quantity == "loss":
        s = problem.statement
        stated = [c for c in s.relations if not c.relation.has(*s.parameters)]
        loss_formula = s.loss.xreplace({s.estimand_symbol: symbol(s.estimand_symbol.name)})
        conditions = [*stated, *definedness(loss_formula)]
        lines = [
            Plotted(analysis, loss, Formula.derived("loss", loss_formula, {}, conditions, accepted=problem.symbols))
        ]
    else:
        members = [q for q in analysis.quantities.values() if spec.quantity in (q.name, q.family)]
        lines = [
            Plotted(
                analysis,
                [analysis.symbol_of(q.name)] if len(members) > 1 else loss if q.scope == "loss" else [],
                analysis.formula(q.name),
            )
            for q in members
        ]
    return [replace(line, formula=_substituted(line.formula, spec.where)) for line in lines]


def _substituted(formula: Formula, where: Mapping[str, sp.Expr]) -> Formula:
    replacements = {name: value for name, value in where.items() if name in formula.accepted}
    return formula.where(**replacements) if replacements else formula


def _one_estimand(analyses: Sequence[Analysis], spec: FigureSpec, among_others: bool) -> Picture:
    first, notes = analyses[0], list[str]()
    file, s = first.file, first.problem.statement
    quantity = None if spec.quantity == "loss" else _quantity(first, spec.quantity)
    concerned = [a for a in analyses if not quantity or a.has(spec.quantity)]
    if quantity and quantity.scope != "loss":
        concerned = [first]
    lines = [line for _, own in for_each(concerned, lambda a: _lines(a, spec), notes) for line in own]
    formulas = [line.formula for line in lines]
    values = {name: value for name, value in file.values.items() if name not in spec.where}
    if quantity and quantity.over_data:  # it averages over all samples, so the observed one must not limit the size
        observed = {statistic.symbol.name for own in first.problem.samples.values() for statistic in own.statistics}
        values = {name: value for name, value in values.items() if name not in observed}
    if quantity is None:
        values.setdefault(s.estimand_symbol.name, sp.S.One)
    name = running_symbol(formulas, spec.against or _usual_symbol(first, quantity), values)
    between = spec.between or _usual_interval(first, spec.quantity, formulas, name, values)
    values.pop(name, None)

    def drawn(analysis: Analysis) -> list[Curve]:
        return [curve(line.formula, line.label, name, between, values) for line in lines if line.analysis is analysis]

    def solved(analysis: Analysis) -> list[dict[str, Any]]:
        return [_solution(line.formula, name, spec, values) for line in lines if line.analysis is analysis]

    done = for_each(list(dict.fromkeys(line.analysis for line in lines)), drawn, notes)
    curves = [found for _, own in done for found in own]
    solutions = (
        () if spec.mark is None else tuple(p for _, own in for_each([a for a, _ in done], solved, notes) for p in own)
    )
    marks = [Mark(assignments(p, digits=6), (float(p[name]), float(spec.mark)), level=True) for p in solutions]  # type: ignore[arg-type]
    running = first.target if quantity is None and name == s.estimand_symbol.name else Math(name_latex(name))
    title = quantity.label if quantity else "Loss"
    y_label = [title, " for ", first.target] if among_others else [title]
    if not (among_others or lines[0].label or title.isupper()):
        y_label = [f"{title}, ", first.symbol_of(spec.quantity)]
    of_action = name == s.action.name
    top = _valley_top(curves) if of_action and not spec.between else math.inf
    chart = Chart(["Action, ", running] if of_action else [running], y_label, curves, marks, notes=notes, top=top)
    used = spec.brought.union(*(formula.symbols for formula in formulas))
    caption = _caption(title, spec, running, assignments(values, used), solutions)
    by_problem = {line.analysis.problem: line.formula for line in lines} if len(lines) == len(done) else {}
    return Picture([chart], [f"the {in_a_sentence(title)} against ", running], caption, by_problem, solutions)


def _usual_symbol(analysis: Analysis, quantity: Quantity | None) -> str | None:
    """The one that runs unless another is chosen. No quantity stands for the loss itself."""
    statement = analysis.problem.statement
    if quantity is None or quantity.at_action:
        return statement.action.name
    return statement.parameters[0].name if quantity.name == "frequentist_risk" else None


def _solution(formula: Formula, name: str, spec: FigureSpec, values: Mapping[str, Any]) -> dict[str, Any]:
    """Where the formula takes the value of the mark."""
    root = {name: formula.solve(name, equals=spec.mark, **own_values(formula, values))}
    return dict(sorted((root | _implied(spec.where, {**values, **root})).items()))


def ties(spec: FigureSpec) -> list[Any]:
    return listed(Math(f"{name_latex(k)} = {Notation(inline=True).show(v)}") for k, v in spec.where.items())


def _caption(
    title: str, spec: FigureSpec, running: Math, given: Words, solutions: Sequence[Mapping[str, Any]]
) -> Words:
    caption = [title, " against ", running]
    if spec.where:
        caption += [" along ", *ties(spec)]
    if given:
        caption += [", for ", *given]
    if solutions:
        points = listed((assignments(point) for point in solutions), ", and at ")
        caption += [". It is ", number_latex(spec.mark), " at ", *points]
    return [*caption, "."]


def _valley_top(curves: Sequence[Curve]) -> float:
    """Losses climb steeply away from their minima. This shows the valley of each, and leaves the steepest walls out."""
    walls = [min(c.defined[0][1], c.defined[-1][1]) for c in curves]
    highest_floor = max(min(y for _, y in c.defined) for c in curves)
    return max(4 * median_low(walls), 2 * highest_floor) if min(walls) > 0 else math.inf


def _implied(where: Mapping[str, sp.Expr], values: Mapping[str, Any]) -> dict[str, Any]:
    """The values of the symbols that were substituted away."""
    numbers = {symbol(name): value for name, value in values.items()}
    return {
        name: evaluate(e, numbers) for name, e in where.items() if e.free_symbols and e.free_symbols <= set(numbers)
    }


def _usual_interval(
    analysis: Analysis, quantity: str, formulas: list[Formula], name: str, values: Mapping[str, Any]
) -> Point:
    """Around the true value for a loss; where the posterior or the prior is, for an action or the parameter."""
    file, problem, s = analysis.file, analysis.problem, analysis.problem.statement
    if quantity == "loss" and name == s.action.name:
        centre = float(values[s.estimand_symbol.name])
        return (0.0, 2.5 * centre) if centre > 0 else (centre - max(-centre, 2), centre + max(-centre, 2))
    if name in file.over and all(end.is_number for end in file.over[name]):
        return interval(file.over[name])
    with suppress(DeriveError):  # the distribution may be improper, or lack a value that this quantity does not need
        if name == s.action.name:
            quantile = quantiles_of(problem, values)
            return quantile(_UNLIKELY), quantile(1 - _UNLIKELY)
        if s.parameters == (symbol(name),) and name not in values:
            return frame(problem.prior, values)
    sizes = [sample.size.name for sample in problem.samples.values()]
    if sizes and name in (*sizes, "n"):
        return 1.0, max(2 * float(values.get(name, values.get(sizes[0], 25))), 10.0)
    return usual_interval(formulas, name, values)
