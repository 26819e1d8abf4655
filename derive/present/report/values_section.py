"""The value of each quantity: a table for those that depend on the loss, and one for those that do not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from derive.present.analysis import Analysis, assignments, by_estimand, in_a_sentence, percent
from derive.present.display.curves import nesting
from derive.present.display.notation import Math, number_latex
from derive.present.document.blocks import Ref, Strong, Table, Text, cited, listed
from derive.present.document.typesetting import capitalised
from derive.present.document.writer import Writer
from derive.present.report.validity import why_no_value
from derive.present.summary.formula_summary import value_cell
from derive.study.quantities import QUANTITIES
from derive.study.results import Result

DIGITS = 6
INTERVAL_DIGITS = 4
DEEPEST_UNASKED = 2  # by `nesting`; an average over the data that lies deeper can take minutes
_INTERVALS = {"Equal-tailed": ("lower", "upper"), "HPD": ("hpd_lower", "hpd_upper")}
_SHORT_LABELS = {"maximum_likelihood": "MLE", "posterior_mode": "Mode"}

Values = Mapping[Analysis, Mapping[str, Result]]


def evaluated(analysis: Analysis, result: Result, asked: bool) -> Result | None:
    """None if the quantity has no formula, or one of its symbols has no value. A slow one is left without its value."""
    formula, quantity = result.formula, analysis.quantities[result.name]
    if formula is None or formula.symbols.keys() - analysis.file.values.keys():
        return None
    if (quantity.over_data or quantity.needs == "over") and nesting(formula.expr) > DEEPEST_UNASKED and not asked:
        return result
    return result.at(analysis.file.values, DIGITS + 2)


def write_values(w: Writer, values: Values, where: str = "", left_out: Sequence[str] = ()) -> None:
    """`where` ends the sentence that points to the tables. The caption omits the values that are `left_out`."""
    file = next(iter(values)).file
    given = assignments(file.values, file.values.keys() - set(left_out))
    scoped = {
        scope: {
            a: kept
            for a, own in values.items()
            if (kept := {n: r for n, r in own.items() if a.quantities[n].scope == scope})
        }
        for scope in ("loss", "estimand", "model")
    }
    refs = _by_loss(w, scoped["loss"], given) if scoped["loss"] else []
    refs += _by_estimand(w, scoped["estimand"]) if scoped["estimand"] else []
    if refs:
        w.sentence(f"The results{where} are in ", cited(refs))
    for analysis, own in values.items():
        for name, result in own.items():
            _write_remark(w, analysis, result, in_words=name in scoped["model"].get(analysis, ()))


def _write_remark(w: Writer, analysis: Analysis, result: Result, in_words: bool) -> None:
    if result.refusal:
        w.sentence(why_no_value(analysis, result))
    elif result.value is None:
        w.sentence(analysis.symbol_of(result.name), " is slow to compute, and is left out unless asked for")
    elif result.choice and result.name == "estimator":
        w.sentence("The best choice is ", Strong(result.choice))
    elif in_words:
        w.sentence("The posterior probability that ", analysis.event(result.name), " is ", _cell(result))


def _cell(result: Result | None, digits: int = DIGITS) -> Text:
    return (result and result.in_place_of_value) or value_cell(result, digits)


def _by_loss(w: Writer, values: Values, given: Text) -> list[Ref]:
    """One loss has a row for each quantity; several have a row each."""
    first, several_estimands = next(iter(values)), len(by_estimand(list(values))) > 1
    quantities = {n: q for a in values for n, q in a.quantities.items() if any(n in own for own in values.values())}
    caption: list[Text] = ["Results", [" for ", given] if given else [], "."]
    if len(values) == 1:
        rows = [[q.label, first.symbol_of(name), _cell(values[first][name])] for name, q in quantities.items()]
        return w.table(Table(["Quantity", "", "Value"], rows, "llr", caption, keys=2))
    header: list[Text] = [q.label for q in quantities.values()]
    if not several_estimands:
        general = replace(first, letters="")
        header = [general.symbol_of(name) for name in quantities]
        families = {q.family: q for q in quantities.values()}
        meanings = [
            [general.symbol_of(family, "j" if q.number else ""), f" is the {in_a_sentence(QUANTITIES[family].label)}"]
            + ([" under hyperprior ", Math("j")] if q.number else [])
            for family, q in families.items()
        ]
        caption += [" For each loss, ", listed(meanings), "."]
    rows = []
    for group in by_estimand(list(values)):
        for analysis in group:
            estimand = [analysis.target if analysis is group[0] else []] if several_estimands else []
            rows.append([*estimand, capitalised(analysis.label), *(_cell(values[analysis].get(n)) for n in quantities)])
    keys = ["", "Loss"] if several_estimands else ["Loss"]
    return w.table(Table([*keys, *header], rows, "l" * len(keys) + "r" * len(header), caption, len(keys)))


def _by_estimand(w: Writer, values: Values) -> list[Ref]:
    first = next(iter(values))
    ends = {name for pair in _INTERVALS.values() for name in pair}
    points = {n: q for n, q in first.quantities.items() if n not in ends and any(n in own for own in values.values())}
    intervals = {label: pair for label, pair in _INTERVALS.items() if any(pair[0] in own for own in values.values())}
    rows = [
        [a.target, *(_cell(own.get(name)) for name in points), *(_interval(own, *pair) for pair in intervals.values())]
        for a, own in values.items()
    ]
    header = ["", *(_SHORT_LABELS.get(name, q.label) for name, q in points.items()), *intervals]
    parts = [f"the {in_a_sentence(q.title)}" for q in points.values()]
    if intervals:
        parts.append(f"the {percent(first.file.level)} credible intervals")
    return w.table(Table(header, rows, "l" + "r" * (len(header) - 1), [capitalised(listed(parts)[1:]), "."]))


def _interval(found: Mapping[str, Result], *names: str) -> Text:
    """Its ends have enough digits to show its width to three."""
    low, high = (found.get(name) for name in names)
    if low is None or high is None or low.value is None or high.value is None:
        return _cell(low if low is None or low.value is None else high)
    ratio = max(abs(low.value), abs(high.value)) / (high.value - low.value or 1)
    digits = min(max(INTERVAL_DIGITS, len(str(int(ratio))) + 2), DIGITS + 2)
    return Math(rf"({number_latex(low.value, digits, True)},\ {number_latex(high.value, digits, True)})")
