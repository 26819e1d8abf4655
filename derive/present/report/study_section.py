"""The study of the estimators over repeated samples: its design, and its tables of errors and of coverage."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from derive.core.symbols import symbol
from derive.present.analysis import Analysis, analyses_of, assignments, by_estimand, percent, refusal_words
from derive.present.display.notation import Math, name_latex, number_latex
from derive.present.document import media
from derive.present.document.blocks import Number, Ref, Table, Text, cited, listed, plural
from derive.present.document.typesetting import written_text
from derive.present.document.writer import Writer
from derive.present.naming import catalogue_name
from derive.study.problem_file import ProblemFile
from derive.study.results import Result
from derive.study.risks import Row, Study

DIGITS = 4
_DASH = "\N{EN DASH}"


def study_text(file: ProblemFile, study: Study, digits: int = DIGITS, medium: str = "fragment") -> str:
    """The section alone, without its heading."""
    w = Writer(f"{file.name}:risks", media.LINES[medium], file.symbols)
    write_study(w, analyses_of(file), study, digits)
    return written_text(w, medium)


def write_study(w: Writer, analyses: Sequence[Analysis], study: Study, digits: int = DIGITS) -> None:
    w.paragraph()
    _write_design(w, analyses, study)
    groups = by_estimand(analyses)
    errors = [ref for group in groups for ref in _error_table(w, group, study, digits)]
    w.sentence("The errors of the estimators are in ", cited(errors))
    if coverage := _coverage_table(w, groups, study, digits):
        w.sentence("The coverage and the mean length of the credible intervals are in ", cited(coverage))
    _write_remarks(w, analyses, study)


def _write_design(w: Writer, analyses: Sequence[Analysis], study: Study) -> None:
    truths = list({str(row.truths): row.truths for row in study.rows}.values())
    w.say("The estimators are compared over repeated samples")
    if len(truths) == 1:
        w.say(" from the model with ", assignments(truths[0]))
    if constants := assignments(study.constants):
        w.say(", using ", constants)
    w.stop()
    if any(name.startswith("withdrawn") for name in study.rows[0].plan):
        w.sentence("In a plan of withdrawals, ", Math("0^{3}"), " stands for three zeros")
    if all(row.exact for row in study.rows):
        w.sentence("Nothing is simulated: each number is an exact average over the sampling distribution")
        return
    mixed = any(cell.value is not None and cell.standard_error is None for row in study.rows for cell in row.cells)
    some, rest = ("Numbers with a bracket", ", and the others are exact") if mixed else ("The numbers", "")
    w.sentence(f"{some} are averages over {study.replications:,} simulated samples (seed {study.seed})", rest)
    w.sentence("A bracket gives the standard error, in units of the last digit")
    w.sentence("No posterior is sampled, so the estimates themselves have no Monte Carlo error")


def _settings(study: Study) -> list[tuple[Text, Any]]:
    """The heading of each column that says how the samples arose, and how a row gives its value."""
    first = study.rows[0]
    columns = [(_plan_heading(name), lambda row, name=name: _plan_cell(row.plan.get(name))) for name in first.plan]
    if any(row.truths != first.truths for row in study.rows):
        columns += [(symbol(name), lambda row, name=name: Number(row.truths[name])) for name in first.truths]
    return columns


def _plan_heading(name: str) -> Text:
    return "Withdrawn" if name.startswith("withdrawn") else Math(name_latex(name))


def _plan_cell(value: Any) -> Text:
    """A progressive plan is written as papers write it: (2, 0^4, 3) has four zeros."""
    if not isinstance(value, Sequence):
        return _DASH if value is None else Number(value)
    runs = [(number, len(list(run))) for number, run in groupby(value)]
    return Math("(" + ", ".join(f"{number}^{{{count}}}" if count > 1 else str(number) for number, count in runs) + ")")


def _cases(rows: Sequence[Row]) -> list[list[Row]]:
    """The rows of each plan and true value together."""
    cases: dict[str, list[Row]] = {}
    for row in rows:
        cases.setdefault(str((row.plan, row.truths)), []).append(row)
    return list(cases.values())


def _rows_of(analyses: Sequence[Analysis], rows: Sequence[Row]) -> list[Row]:
    return [row for row in rows if row.problem.statement.estimand == analyses[0].problem.statement.estimand]


def _estimator_symbol(analyses: Sequence[Analysis], row: Row) -> Math:
    return next(a for a in analyses if a.problem is row.problem).symbol_of(row.quantity.name)


def _error_table(w: Writer, analyses: Sequence[Analysis], study: Study, digits: int) -> list[Ref]:
    """The risk under squared error is the mean squared error, and so has no column of its own."""
    settings, losses = _settings(study), [a for a in analyses if catalogue_name(a.problem) != "squared"]
    choosing = bool(analyses[0].problem.statement.choices)

    def errors(row: Row) -> list[Result]:
        return [] if choosing else [row.bias, row.mse]

    body = []
    for case in _cases(_rows_of(analyses, study.rows)):
        for row in case:
            results = [*errors(row), *(row.risks.get(a.problem.loss_name) for a in losses)]
            place: list[Text] = [cell(row) if row is case[0] else [] for _, cell in settings]
            body.append([*place, _estimator_symbol(analyses, row), *(estimate_cell(r, digits) for r in results)])
    risks = [Math(a.symbol_of("frequentist_risk").partition("(")[0]) for a in losses]
    caption: list[Text] = ["Bias and mean squared error (MSE) of the estimators of ", analyses[0].target]
    if choosing:
        caption = ["Expected loss of acting on the best choice, given the parameters"]
    elif losses:
        meanings = listed([risk, " under ", *a.title] for risk, a in zip(risks, losses, strict=True))
        caption += [f", with their {plural(len(losses), 'risk')} ", meanings]
    header = [*(heading for heading, _ in settings), "", *([] if choosing else ["Bias", "MSE"]), *risks]
    keys = len(settings) + 1
    return w.table(Table(header, body, "l" * keys + "r" * (len(header) - keys), [caption, "."], keys))


def _coverage_table(w: Writer, groups: Sequence[Sequence[Analysis]], study: Study, digits: int) -> list[Ref]:
    """An interval does not depend on the loss, so each estimand has one row for each case."""
    settings, body = _settings(study), []
    for case in _cases([row for row in study.rows if row.coverage is not None]):
        for group in groups:
            for row in _rows_of(group, case)[:1]:
                place: list[Text] = [cell(row) if row is case[0] else [] for _, cell in settings]
                body.append(
                    [*place, group[0].target, estimate_cell(row.coverage, digits), estimate_cell(row.length, digits)]
                )
    if not body:
        return []
    header = [*(heading for heading, _ in settings), "", "Coverage", "Length"]
    caption = f"Coverage and mean length of the {percent(study.level)} equal-tailed credible intervals."
    return w.table(Table(header, body, "l" * (len(header) - 2) + "rr", caption, len(header) - 2))


def estimate_cell(result: Result | None, digits: int) -> Text:
    """A simulated number keeps the two digits that its standard error affects: 0.0841(60)."""
    if result is None:
        return _DASH
    if result.value is None:
        return result.in_place_of_value or _DASH
    if result.standard_error is None:
        return Number(result.value, digits)
    if result.standard_error == 0:  # every replication gave the same
        return Math(f"{number_latex(result.value, digits)}(0)")
    places = 1 - math.floor(math.log10(float(f"{result.standard_error:.1e}")))
    error = round(result.standard_error * 10**places)
    if 0 <= places <= 7:
        return Math(f"{round(float(result.value), places) + 0.0:.{places}f}({error})")
    power = math.floor(math.log10(max(abs(float(result.value)), result.standard_error)))
    return Math(rf"{float(result.value) / 10**power:.{places + power}f}({error}) \times 10^{{{power}}}")


def _write_remarks(w: Writer, analyses: Sequence[Analysis], study: Study) -> None:
    """Why a cell has no number, once for each reason; the replications that failed; and the study's own notes."""

    def symbols(rows: Sequence[Row]) -> Text:
        return listed(dict.fromkeys(_estimator_symbol(analyses, row) for row in rows))

    reasons: dict[str, list[Row]] = {}
    for row in study.rows:
        for result in row.cells:
            if result.refusal:
                reasons.setdefault(str(result.refusal), []).append(row)
    for reason, rows in reasons.items():
        w.sentence("For ", symbols(rows), ": ", refusal_words(reason, rows[0].problem))
    if failing := [row for row in study.rows if row.omits_replications]:
        most = f"up to {max(row.failed for row in failing):,} of the {study.replications:,} samples of a case"
        w.sentence("For ", symbols(failing), f", {most} gave no estimate or no interval, and are left out of the means")
    for note in study.notes:
        w.sentence(note)
