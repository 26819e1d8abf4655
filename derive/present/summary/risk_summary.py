"""What `derive risk` has found: as a document, as the rows of a spreadsheet, and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from derive.present.analysis import analyses_of
from derive.present.document.blocks import Block, Details, InlineList, Paragraph, Section, Table
from derive.present.document.plain import number
from derive.present.summary.problem_summary import loss_section, model_section, value_items
from derive.study.problem_file import ProblemFile
from derive.study.results import Result
from derive.study.risks import Row, Study
from derive.syntax import to_text

_ERROR_DIGITS = 2


def study_blocks(file: ProblemFile, study: Study, digits: int) -> Iterator[Block]:
    """A table for each estimand and kind of number, so that each fits a terminal."""
    if file.title:
        yield Section(file.title)
    yield model_section(file)
    yield from map(loss_section, analyses_of(file.by_estimand()[0]))
    if study.constants:
        yield Section("Values", [InlineList("", value_items(study.constants))])
    for own in file.by_estimand():
        estimand = own.problems[0].statement.estimand
        rows = [row for row in study.rows if row.problem.statement.estimand == estimand]
        title = "Risk of the best choice" if own.problems[0].statement.choices else ["Estimators of ", estimand]
        first, *rest = _tables(rows, study, digits)
        yield Section(title, [first])
        yield from (Details([block]) for block in (*rest, *map(Paragraph, _remarks(rows, study))))
    if not all(row.exact for row in study.rows):
        yield Paragraph(
            f"A number with its standard error in brackets is simulated, from {study.replications:,} replications "
            f"with the seed {study.seed}. A simulation cannot show that the mean which it estimates is finite."
        )
    yield from map(Paragraph, study.notes)


def _tables(rows: Sequence[Row], study: Study, digits: int) -> Iterator[Block]:
    def table(chosen: Sequence[Row], names: Sequence[str], by_estimator: bool = True) -> Table:
        keys = [_keys(row) | ({"estimator": row.estimator} if by_estimator else {}) for row in chosen]
        body = [
            [*key.values(), *(_with_error(_cells(row)[name], digits) for name in names)]
            for key, row in zip(keys, chosen, strict=True)
        ]
        columns = ["l" if name == "estimator" else "r" for name in (*keys[0], *names)]
        return Table([*keys[0], *names], body, columns, keys=len(keys[0]))

    names = [name for name in _cells(rows[0]) if name not in ("coverage", "length")]
    names = [name for name in names if any(_shown(_cells(row)[name], digits) for row in rows)]
    across = 4
    if not all(row.exact for row in rows):  # standard errors take room, so the risk that repeats the MSE gives way
        across, names = 2, [name for name in names if name == "MSE" or _cells(rows[0])[name] is not rows[0].mse]
    for start in range(0, len(names), across):
        yield table(rows, names[start : start + across])
    # The interval does not depend on the loss, so one row of each case has all there is.
    if cases := {str(_keys(row)): row for row in rows if row.coverage}:
        intervals = table(list(cases.values()), ["coverage", "length"], by_estimator=False)
        yield Section(f"Equal-tailed interval of probability {number(study.level)}", [intervals])


def _remarks(rows: Sequence[Row], study: Study) -> list[str]:
    refusals = {(row.estimator, cell.exists): cell.refusal for row in rows for cell in row.cells if cell.refusal}
    remarks = [f"For {estimator}: {refusal}" for (estimator, _), refusal in refusals.items()]
    for row in rows:
        if row.omits_replications:
            case = ", ".join(f"{name} = {value}" for name, value in _keys(row).items())
            remarks.append(
                f"For {row.estimator} at {case}, {row.failed:,} of the {study.replications:,} replications failed, "
                f"and are left out. In the first: {row.cause}"
            )
    return remarks


def _keys(row: Row) -> dict[str, str]:
    return {
        name: ",".join(map(str, value)) if isinstance(value, tuple) else number(value)
        for name, value in (row.plan | row.truths).items()
    }


def _cells(row: Row) -> dict[str, Result | None]:
    risks = {f"risk: {loss}": cell for loss, cell in row.risks.items()}
    return {"bias": row.bias, "MSE": row.mse, **risks, "coverage": row.coverage, "length": row.length}


def _shown(cell: Result | None, digits: int) -> str:
    if cell is None:
        return ""
    return cell.in_place_of_value if cell.value is None else number(cell.value, digits)


def _with_error(cell: Result | None, digits: int) -> str:
    if cell is None or cell.standard_error is None:
        return _shown(cell, digits)
    return f"{_shown(cell, min(digits, 4))} ({number(cell.standard_error, _ERROR_DIGITS)})"


def study_rows(study: Study, digits: int) -> list[list[str]]:
    """The header and the rows. A column that says nothing is left out."""
    several = len({row.problem.statement.estimand for row in study.rows}) > 1
    simulated = not all(row.exact for row in study.rows)
    records = []
    for row in study.rows:
        record = _keys(row) | ({"estimand": to_text(row.problem.statement.estimand)} if several else {})
        record["estimator"] = row.estimator
        for name, cell in _cells(row).items():
            record[name] = _shown(cell, digits)
            error = cell.standard_error if cell else None
            record[f"standard error of {name}"] = "" if error is None else number(error, _ERROR_DIGITS)
        records.append(record | ({"failed": str(row.failed)} if simulated else {}))
    header = [name for name in records[0] if any(record.get(name) for record in records)]
    return [header, *([record.get(name, "") for name in header] for record in records)]


def study_json(study: Study) -> dict[str, Any]:
    document: dict[str, Any] = {"rows": [_row_json(row) for row in study.rows], "notes": study.notes}
    if study.level is not None:
        document["interval"] = study.level
    if not all(row.exact for row in study.rows):
        document |= {"replications": study.replications, "seed": study.seed}
    return document


def _row_json(row: Row) -> dict[str, Any]:
    def numbers(field: str) -> dict[str, Any]:
        cells = {name: getattr(row, name) for name in ("bias", "mse", "coverage", "length")}
        risks = {loss: getattr(cell, field) for loss, cell in row.risks.items()}
        return {name: getattr(cell, field) for name, cell in cells.items() if cell} | {"risks": risks}

    record = {"n": row.size, "plan": row.plan, "true": row.truth, "estimand": to_text(row.problem.statement.estimand)}
    record |= {"estimator": row.estimator, "exact": row.exact, **numbers("value")}
    if not row.exact:
        record |= {"standard_error": numbers("standard_error"), "failed": row.failed}
    reasons = [*(cell.refusal for cell in row.cells), row.cause]
    return record | {"refused": list(dict.fromkeys(str(reason) for reason in reasons if reason))}
