"""What `derive fit` prints: the data as they were read, the posterior, and the values; or a row for each group."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import sympy as sp

from derive.catalogue import LOSSES
from derive.core.nodes import columns_of
from derive.data.estimates import SHOWN_DIGITS, Fit
from derive.data.observations import Observations
from derive.data.portfolio import Portfolio, with_nones
from derive.data.summaries import Summary
from derive.distribution import Distribution
from derive.present.analysis import analyses_of, percent
from derive.present.document.blocks import EQUALS, Block, Details, InlineList, Number, Paragraph, Section, Table, Text
from derive.present.summary.formula_summary import value_cell, value_tables
from derive.present.summary.json_records import loss_json
from derive.present.summary.problem_summary import class_items, distribution_blocks, model_blocks, value_items
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.results import Result
from derive.syntax import to_text

MOST_GROUPS_SHOWN = 50
_KINDS = {"failed": "failures", "right": "right-censored", "left": "left-censored", "interval": "interval-censored"}
_ROLES = {
    "x": "the values",
    "upper": "the upper ends",
    "entry": "the entries",
    "count": "the frequencies",
    "withdrawn": "the withdrawals at each",
}
_OF_INTERVALS = {"equal tails": ("lower", "upper"), "highest density": ("hpd_lower", "hpd_upper")}
_SHARED = ("maximum_likelihood", "median", *(name for ends in _OF_INTERVALS.values() for name in ends))


def fit_blocks(fit: Fit | Portfolio) -> list[Block]:
    blocks: list[Block] = [Section(fit.file.title)] if fit.file.title else []
    if isinstance(fit, Portfolio):
        return [*blocks, *_portfolio_blocks(fit)]
    found = {s.symbol.name for s in fit.statistics} | {c.name for data in fit.samples.values() for c in data.columns}
    statistics = [[[s.symbol, EQUALS, Number(s.value, 15)], s.meaning] for s in fit.statistics]
    data: list[Block] = [Table((), statistics), *map(Paragraph, (*_readings(fit.observations), *fit.notes))]
    if columns := list(_columns(fit)):
        data.append(InlineList("in the sums:", columns))
    if fit.survival is not None:
        data.append(Paragraph(["survival function: P(X > x) = ", fit.survival]))
    blocks += [
        _model_section(fit.file, found),
        Section(f"Data: column {fit.column} of {fit.source}", data),
        Section("Posterior", _posterior_blocks(fit)),
        *_losses(fit.file),
    ]
    rows = list(zip(analyses_of(fit.file), (row.results for row in fit.rows), strict=True))
    blocks += _choices(fit.rows[0].results) if fit.file.problems[0].statement.choices else value_tables(rows)
    for analysis, own in {analysis.problem.statement.estimand: (analysis, own) for analysis, own in rows}.values():
        if "median" in own:
            blocks.append(Section(["Estimand: ", analysis.estimand_cell], [_of_the_estimand(own, fit.file)]))
    if chances := [r for r in fit.rows[0].results.values() if r.quantity and r.quantity.needs == "probability"]:
        lines = [[f"P({result.quantity.member})", value_cell(result)] for result in chances if result.quantity]
        blocks.append(Section("Posterior probabilities", [Table((), lines)]))
    if refusals := list(_refusals(fit)):
        blocks.append(Section("Without a value", list(map(Paragraph, refusals))))
    return blocks


def _columns(fit: Fit) -> Iterator[Text]:
    """What each column is, where a formula shows any but the observations themselves."""
    for data in fit.samples.values():
        written = [s.definition for s in data.sample.statistics if not s.plain]
        shown = columns_of(sp.Tuple(data.sample.likelihood, *written))
        for rows in data.sample.groups if data.sample.scheme.censored else ():
            roles = {column: _ROLES[role] for role, column in rows.columns.items()}
            roles |= {column: f"the {w}" for w, column in rows.covariates.items()}
            yield from (
                [column, f" = {words} of the {rows.group.rows}"] for column, words in roles.items() if column in shown
            )


def _choices(results: Mapping[str, Result]) -> list[Block]:
    own = [result for result in results.values() if result.quantity and result.quantity.scope == "loss"]
    return [Section("Choices", [Table((), [[result.title, value_cell(result)] for result in own])])]


def _of_the_estimand(results: Mapping[str, Result], file: ProblemFile) -> Table:
    lines = [[name, value_cell(results[name])] for name in ("maximum_likelihood", "median")]
    for words, (low, high) in _OF_INTERVALS.items():
        lines.append(
            [f"{percent(file.level)} interval, {words}", [value_cell(results[low]), " to ", value_cell(results[high])]]
        )
    return Table((), lines)


def fit_rows(fit: Fit | Portfolio) -> list[Iterable[Any]]:
    """A header and the rows, for CSV. A number has only the digits that are vouched for."""
    header, columns = fit.table(), []
    for name, column in header.items():
        digits = 15 if isinstance(fit, Portfolio) and name in fit.statistics else SHOWN_DIGITS
        columns.append([f"{cell:.{digits}g}" if isinstance(cell, float) else cell for cell in column])
    return [header, *zip(*columns, strict=True)]


def remarks(fit: Fit | Portfolio) -> Iterator[str]:
    """What a table of values does not say."""
    yield from (*_readings(fit.observations), *fit.notes)
    if isinstance(fit, Portfolio) and fit.empirical:
        yield "Fitted to the groups: " + ", ".join(f"{name} = {value:.10g}" for name, value in fit.empirical.items())
    yield from _refusals(fit)


def _model_section(file: ProblemFile, found: set[str]) -> Section:
    blocks = model_blocks(file.problems[0])
    if given := {name: value for name, value in file.values.items() if name not in found}:
        blocks.append(InlineList("values:", value_items(given)))
    if file.over:
        blocks.append(InlineList("class:", class_items(file.over)))
    return Section("Model", blocks)


def _losses(file: ProblemFile) -> list[Block]:
    named = {p.loss_name: p.statement.loss for p in file.problems if p.loss_name in LOSSES}
    return [Section("Losses", [Table((), [[f"{name}:", loss] for name, loss in named.items()])])] if named else []


def _readings(observations: Observations) -> Iterator[str]:
    """What was taken for a failure, and how many units there are of each kind."""
    if events := observations.events:
        failures, censored = (_tally(counts) for counts in (events.failures, events.censored))
        yield f"In the column {events.column}, read as a failure: {failures}; as censored: {censored}."
    if not observations.columns.keys().isdisjoint(("event", "upper", "withdrawn")):
        units = (f"{_KINDS[kind]}: {count}" for kind, count in observations.units.items() if count or kind == "failed")
        yield ", ".join(units).capitalize() + "."


def _tally(counts: Mapping[str, int]) -> str:
    shown = [f"{value!r} ({count} row{'' if count == 1 else 's'})" for value, count in list(counts.items())[:8]]
    return ", ".join([*shown, "..."] if len(counts) > len(shown) else shown) or "no row"


def _links(fit: Fit) -> tuple[Distribution, ...]:
    return getattr(fit.posterior, "chain", (fit.posterior,))


def _posterior_blocks(fit: Fit) -> list[Block]:
    if not any(link.description is not None for link in _links(fit)):
        likelihood = fit.file.problems[0].model.likelihood
        return [Paragraph(["proportional to the prior times ", likelihood])]
    blocks: list[Block] = []
    for link in _links(fit):
        law, *conditions = distribution_blocks(link)
        if len(_links(fit)) > 1:
            given = f" given {', '.join(map(to_text, link.given))}" if link.given else ""
            law = Paragraph([link.variable, f"{given}: ", law.text if link.description is not None else "no named law"])  # type: ignore[union-attr]
        blocks += [law, *conditions]
        if values := fit.values_of(link):
            blocks.append(Details([InlineList("with", value_items(values))]))
    return blocks


def _whose(name: str, problem: Problem, file: ProblemFile) -> str:
    estimand = f" of {to_text(problem.statement.estimand)}" if len(file.by_estimand()) > 1 else ""
    shared = name in _SHARED or name.startswith("probability")
    return name + estimand + ("" if shared or problem.statement.choices else f" under {problem.loss_name}")


def _refusals(fit: Fit | Portfolio) -> Iterator[str]:
    """Quantities with one cause are named together."""
    causes: dict[str, dict[str, None]] = {}
    for row in fit.rows:
        if isinstance(fit, Fit):
            found = {name: str(result.refusal) for name, result in row.results.items() if result.refusal}  # type: ignore[union-attr]
        else:
            found = {name: _in_groups(own, fit) for name, own in row.refusals.items() if own}  # type: ignore[union-attr]
        for name, cause in found.items():
            causes.setdefault(cause, {})[_whose(name, row.problem, fit.file)] = None
    return (f"{', '.join(names)}: {cause}" for cause, names in causes.items())


def _in_groups(reasons: Mapping[int, str], portfolio: Portfolio) -> str:
    group, reason = next(iter(reasons.items()))
    return f"no value in {len(reasons)} of the groups. In {portfolio.groups[group]}: {reason}"


def _portfolio_blocks(portfolio: Portfolio) -> list[Block]:
    file, read = portfolio.file, portfolio.observations
    first, by = read.columns["x"], read.columns["by"].name
    data: list[Block] = [Paragraph(f"{len(read)} rows in {len(portfolio.groups)} groups, by {by}.")]
    data += map(Paragraph, (*_readings(read), *portfolio.notes))
    blocks: list[Block] = [
        _model_section(file, {*portfolio.empirical}),
        Section(f"Data: column {first.name} of {first.source}", data),
    ]
    if portfolio.empirical:
        fitted = InlineList("by the greatest marginal likelihood:", value_items(portfolio.empirical))
        blocks.append(Section("Fitted prior", [fitted]))
    blocks += _losses(file)
    shown = portfolio.groups[:MOST_GROUPS_SHOWN]
    for analysis, row in zip(analyses_of(file), portfolio.rows, strict=True):
        names = [name for name in row.values if name in ("lower", "upper") or name not in _SHARED]
        choices = list(row.problem.statement.choices)
        body = [
            [group, *(_cell(row.values[n][i], choices if n == "estimator" else []) for n in names)]
            for i, group in enumerate(shown)
        ]
        title = ["Estimand ", analysis.estimand_cell, *([] if choices else [", loss ", analysis.loss_cell])]
        blocks.append(Section(title, [Table([by, *names], body)]))
    hidden = len(portfolio.groups) - len(shown)
    more = f"the other {hidden} groups, " if hidden else ""
    blocks.append(Paragraph(f"--format csv also gives {more}the statistics, the median and the densest interval."))
    if refusals := list(_refusals(portfolio)):
        blocks.append(Section("Without a value", list(map(Paragraph, refusals))))
    return blocks


def _cell(value: float, choices: list[str]) -> Text:
    if value != value:
        return value_cell(None)
    return choices[int(value) - 1] if choices else Number(value)


def fit_json(fit: Fit | Portfolio) -> dict[str, Any]:
    read = fit.observations
    data: dict[str, Any] = {
        "file": read.columns["x"].source,
        "column": read.columns["x"].name,
        "failures": read.units["failed"],
    }
    data |= {"size": sum(read.units.values()), "units": read.units, "events": read.events and vars(read.events)}
    if isinstance(fit, Portfolio):
        return {"data": data, "empirical": fit.empirical, "groups": _groups_json(fit), "notes": fit.notes}
    results = [
        _row_json(row.problem)
        | {name: result.value for name, result in row.results.items()}
        | ({"choice": choice} if (choice := row.results["estimator"].choice) else {})
        | {"refused": {name: str(result.refusal) for name, result in row.results.items() if result.refusal}}
        for row in fit.rows
    ]
    laws = [
        {"variable": link.variable.name, "family": link.family, "parameters": fit.values_of(link)}
        for link in _links(fit)
    ]
    return {
        "data": data | {"size": fit.size, "censored": fit.censored},
        "statistics": list(map(_statistic_json, fit.statistics)),
        "survival": None if fit.survival is None else to_text(fit.survival),
        "posterior": laws[0]
        if isinstance(fit.posterior, Distribution)
        else {"family": None, "parameters": {}, "chain": laws},
        "results": results,
        "notes": fit.notes,
    }


def _statistic_json(s: Summary) -> dict[str, Any]:
    among = "observations" if s.among in ("sample", "units") else s.among
    record = {"symbol": s.symbol.name, "kind": s.kind, "term": to_text(s.term), "among": among}
    return record | {"meaning": str(s.meaning), "value": s.value}


def _row_json(problem: Problem) -> dict[str, Any]:
    return {"estimand": to_text(problem.statement.estimand)} | loss_json(problem)


def _groups_json(portfolio: Portfolio) -> list[dict[str, Any]]:
    rows = [
        (_row_json(row.problem), {name: with_nones(values) for name, values in row.values.items()}, row.refusals)
        for row in portfolio.rows
    ]
    statistics = {name: with_nones(values) for name, values in portfolio.statistics.items()}
    return [
        {
            "group": group,
            "statistics": {name: values[i] for name, values in statistics.items()},
            "results": [
                head
                | {name: values[i] for name, values in columns.items()}
                | {"refused": {name: reasons[i] for name, reasons in refusals.items() if i in reasons}}
                for head, columns, refusals in rows
            ],
        }
        for i, group in enumerate(portfolio.groups)
    ]
