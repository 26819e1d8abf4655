"""What `derive check` prints: the model as it was read, and the verdicts on claims or on a manuscript's equations."""

from typing import Any

from derive.present.analysis import analyses_of
from derive.present.document.blocks import Block, InlineList, Paragraph, Section, Strong, Table, Text
from derive.present.document.terminal import terminal_text
from derive.present.summary.problem_summary import model_section
from derive.study.problem_file import ProblemFile
from derive.syntax import to_text
from derive.verify.verdicts import Audit, Judgement


def audit_blocks(audit: Audit, details: bool = False) -> list[Block]:
    """A claim that holds gets one line, unless `details` are asked for."""
    blocks: list[Block] = [Paragraph(Strong(audit.title))] if audit.title else []
    models = {repr(section): section for section in map(_model, audit.problems)}
    blocks += models.values()
    blocks += _manuscript(audit, details) if audit.of_manuscript else _claims(audit, details)
    if audit.missing:
        blocks.append(
            Paragraph(
                f"These files are not in the manuscript's folder, and so were not read: {', '.join(audit.missing)}."
            )
        )
    return [*blocks, Paragraph(audit.summary)]


def _model(file: ProblemFile) -> Section:
    section, analyses = model_section(file), analyses_of(file)
    losses: list[Block] = []
    for number, analysis in enumerate(analyses, 1):
        s, mark = analysis.problem.statement, f" {number}" if len(analyses) > 1 else ""
        if not s.choices:
            losses.append(Paragraph([f"loss{mark}: ", s.incurred_loss]))
    return Section(section.title, [*section.blocks, *losses])


def _verdict(judgement: Judgement) -> str:
    if not judgement.misprint:
        return judgement.verdict
    return judgement.verdict + (
        ", a known misprint" if judgement.verdict == "refuted" else ", though marked as a misprint"
    )


def _in_full(title: str, judgement: Judgement) -> Section:
    said: list[Text] = [judgement.statement, *judgement.remarks]
    if judgement.note:
        said.append(f"Note: {judgement.note}")
    return Section(title, [Paragraph(words) for words in said if str(words)])


def _claims(audit: Audit, details: bool) -> list[Block]:
    brief = [] if details else [judgement for judgement in audit.judgements if judgement.holds]
    blocks: list[Block] = []
    if brief:
        rows = [[j.label, _verdict(j), j.convention or ""] for j in brief]
        blocks.append(Table([], rows))
    unstated = {c.relation: c for judgement in brief for c in judgement.unstated}
    if unstated:
        blocks.append(InlineList("Left unstated among these, though needed:", list(unstated)))
    rest = (judgement for judgement in audit.judgements if details or not judgement.holds)
    return [*blocks, *(_in_full(f"{j.label}: {_verdict(j)}", j) for j in rest)]


def _place(judgement: Judgement) -> str:
    return f"{judgement.file}:{judgement.line}" if judgement.file else str(judgement.line)


def _manuscript(audit: Audit, details: bool) -> list[Block]:
    """The referee's table, and then each refuted equation."""

    def finding(judgement: Judgement) -> Text:
        if judgement.verdict in ("definition", "unrecognised"):
            return judgement.reason if len(str(judgement.reason)) < 50 and not details else ""
        return judgement.quantity or ""

    rows = [
        [_place(j), j.label, Strong(j.verdict) if j.verdict == "refuted" else j.verdict, finding(j)]
        for j in audit.judgements
    ]
    caption = "The displayed equations of the manuscript, and the quantity that each one states."
    blocks: list[Block] = [Table(["line", "label", "verdict", "states"], rows, ("r", "l", "l", 0.45), caption)]
    for j in audit.judgements:
        if j.verdict == "refuted" or details:
            blocks.append(_in_full(f"Line {_place(j)}{', ' if j.label else ''}{j.label}: {j.verdict}", j))
    return blocks


def audit_record(audit: Audit) -> dict[str, Any]:
    records = list(map(_record, audit.judgements))
    head = {"title": audit.title, "read": [terminal_text([_model(file)]) for file in audit.problems]}
    if not audit.of_manuscript:
        return head | {"claims": records, "passed": audit.passed}
    places = (
        {"label": j.label or None, "line": j.line, "file": j.file or None, "quantity": j.quantity}
        for j in audit.judgements
    )
    equations = [record | place for record, place in zip(records, places, strict=True)]
    return head | {"equations": equations, "missing_files": audit.missing, "passed": audit.passed}


def _record(judgement: Judgement) -> dict[str, Any]:
    def text(expr: Any) -> str | None:
        return None if expr is None else to_text(expr)

    found, repair = judgement.counterexample, judgement.repair
    return {
        "label": judgement.label,
        "verdict": judgement.verdict,
        "read_as": str(judgement.statement),
        "reason": str(judgement.reason),
        "convention": judgement.convention and str(judgement.convention),
        "failing_link": judgement.link,
        "counterexample": found
        and {
            "point": {name.name: to_text(value) for name, value in found.point.items()},
            "true_value": found.true_value,
            "claimed_value": found.claimed_value,
            "confirmed": found.confirmed,
            "certified": found.certified,
        },
        "repair": repair and text(repair.expr),
        "edit": repair and str(repair.edit),
        "derived": text(judgement.derived),
        "holds_if": text(judgement.holds_if),
        "digits_right": judgement.digits_right,
        "unstated_conditions": [{"condition": text(c.relation), "reason": str(c.reason)} for c in judgement.unstated],
        "misprint": judgement.misprint,
        "note": judgement.note or None,
    }
