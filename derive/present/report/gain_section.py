"""The choice between several losses, by the share of the prior risk that the data remove."""

from collections.abc import Sequence
from dataclasses import replace

from derive.core.symbols import symbol
from derive.errors import DeriveError
from derive.present.analysis import Analysis, assignments, refusal_words
from derive.present.display.notation import Math, number_latex
from derive.present.document.blocks import Equation, Ref, Table, Text, cited, listed
from derive.present.document.typesetting import bold, capitalised, state_conditions
from derive.present.document.writer import Writer
from derive.present.report.loss_section import average_form, use_notation
from derive.present.report.model_section import write_marginal
from derive.present.report.validity import further, why_no_value
from derive.study.comparison import Comparison, compare
from derive.study.quantities import QUANTITIES
from derive.study.results import Result, results

OF_THE_GAIN = ("prior_risk", "bayes_risk", "information_gain")
_CELL = 0.3  # of a line


def write_gains(w: Writer, analyses: Sequence[Analysis], left_out: Sequence[Analysis]) -> None:
    file = analyses[0].file
    w.heading("Choice of loss")
    w.paragraph()
    w.say("Wang's criterion prefers the loss with the largest information gain, ")
    w.sentence("the share of its prior risk that the data remove")
    if left_out:
        w.say("The gain under ", *listed([analysis.title for analysis in left_out]))
        w.sentence(" is slow to compute, and is left out unless information_gain is asked for")
    analyses = [analysis for analysis in analyses if analysis not in left_out]
    if len(analyses) < 2:
        return
    write_marginal(w, analyses[0].problem)
    refs = {analysis.problem.loss_name: _write_gain(w, analysis) for analysis in analyses}
    usable = [analysis for analysis in analyses if refs[analysis.problem.loss_name]]
    if len(usable) < 2:
        return
    values = file.values_for({name for analysis in usable for name in analysis.problem.symbols})
    w.paragraph()
    try:
        comparison = compare([analysis.problem for analysis in usable], **values)
    except DeriveError as refusal:
        w.sentence(f"The losses could not be ranked. {refusal}")
        return
    by_name = {analysis.problem.loss_name: analysis for analysis in usable}
    if any(gain.value is not None or (gain.formula and gain.formula.closed_form) for gain in comparison.gains):
        _write_table(w, comparison, by_name, refs)
    for gain in comparison.gains:
        if gain.formula and gain.refusal:
            w.sentence(*why_no_value(by_name[gain.loss], replace(gain, quantity=QUANTITIES["information_gain"])))
    _write_conclusion(w, comparison, by_name)


def _write_gain(w: Writer, analysis: Analysis) -> Ref | None:
    """Gives the number of its equation, if there is a gain."""
    use_notation(w, analysis)
    w.paragraph()
    w.say(bold([*analysis.title, "."]), " ")
    found = results(analysis.file, analysis.problem, OF_THE_GAIN).values()
    if refusal := next((result.refusal for result in found if result.refusal), None):
        w.sentence("There is no gain to compare. ", *refusal_words(refusal, analysis.problem))
        return None
    formulas = {result.name: result.formula for result in found if result.formula}
    gain = formulas["information_gain"]
    w.legend.abbreviations = {}
    w.say("The prior risk, the Bayes risk and the gain are")
    refs = w.display(
        *(Equation(analysis.symbol_of(name), average_form(w, analysis, name, f)) for name, f in formulas.items())
    )
    w.stop()
    state_conditions(w, further(gain.requirements, analysis.standing), "They hold if ")
    if not gain.closed_form:
        w.sentence("No closed form was found for the gain, so it is evaluated numerically")
    return refs[-1]


def _write_table(w: Writer, comparison: Comparison, by_name: dict[str, Analysis], refs: dict[str, Ref | None]) -> None:
    file = next(iter(by_name.values())).file
    used = {name for gain in comparison.gains if gain.formula for name in gain.formula.symbols}
    given = assignments(file.values, used, digits=6)

    def formula_cell(gain: Result) -> Text:
        if gain.formula is None:
            return ["none"]
        short = w.narrow(gain.formula.expr, _CELL) if gain.formula.closed_form else None
        return [short or refs[gain.loss] or ""]

    def value_cell(gain: Result) -> Text:
        if gain.formula is None or gain.refusal:
            return ["undefined"]
        if gain.value is not None:
            return [number_latex(gain.value)]
        if not gain.formula.closed_form:
            return ["\N{EN DASH}"]
        return [w.narrow(gain.formula.where(**file.values_for(gain.formula.symbols)).expr, _CELL) or "\N{EN DASH}"]

    rows = [[capitalised(by_name[g.loss].label), formula_cell(g), value_cell(g)] for g in comparison.gains]
    caption = ["Information gain of each loss", ", the best first." if comparison.basis else "."]
    if given:
        caption += [" The last column is for ", *given, "."]
    count = 3 if given else 2
    header = ["Loss", "Gain", "At the given values"][:count]
    parts = w.table(Table(header, [row[:count] for row in rows], caption=caption, airy=True))
    w.sentence("The gains are compared in ", cited(parts))


def _write_conclusion(w: Writer, comparison: Comparison, by_name: dict[str, Analysis]) -> None:
    order = [gain.loss for gain in comparison.gains]
    for preference in comparison.preferences:
        if comparison.basis == "proof" and abs(order.index(preference.better) - order.index(preference.worse)) > 1:
            continue  # it follows from those between neighbours
        better, worse = (by_name[name].symbol_of("information_gain") for name in (preference.better, preference.worse))
        if preference.tie:
            w.sentence("The gains ", better, " and ", worse, " are equal wherever both exist")
        else:
            w.say("Wherever both exist, ", Math(f"{better} > {worse}"), ", since")
            w.display(Equation(Math(f"{better} - {worse}"), preference.difference))
            w.sentence(" is positive")
    missing = sorted({name for gain in comparison.gains for name in gain.missing})
    if comparison.basis is None and missing:
        w.sentence("No order was proved in general. To rank the losses needs values for ", listed(map(symbol, missing)))
        return
    if comparison.basis is None or comparison.too_close:
        w.sentence(comparison.conclusion)
        return
    winners = [by_name[name].title for name in comparison.best]
    scope = "for all values" if comparison.basis == "proof" else "at the given values"
    w.sentence("So the criterion prefers ", *listed(winners, " or "), f", {scope}")
