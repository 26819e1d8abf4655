"""derive fit: estimates from a data file."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from derive.catalogue import LOSSES
from derive.cli import options
from derive.cli.output import number, print_json, progress, table, wrap
from derive.errors import DeriveError

if TYPE_CHECKING:
    from derive.data.fit import Fit
    from derive.data.observations import Observations
    from derive.problem import Problem


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser, then="DATA.csv")
    add_data(parser)
    options.add_json(parser)


def add_data(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the data (a column is its header, or its position from 1; - is standard input)")
    group.add_argument("--column", metavar="COLUMN", help="the observations; needless if there is no other column")
    group.add_argument("--event", metavar="COLUMN", help="1 for a failure, 0 if censored; COLUMN=0 for the reverse")
    group.add_argument("--count", metavar="COLUMN", help="how often each row was observed")
    group.add_argument("--decimal", choices=("point", "comma"), help="the decimal mark, where the file leaves it open")
    group.add_argument("--header", choices=("yes", "no"), help="whether a first row that holds numbers is the header")


def read_data(path: str, args: argparse.Namespace) -> "Observations":
    from derive.data.csv_file import read_csv

    return read_csv(path, args.column, args.event, args.count, args.decimal, args.header and args.header == "yes")


def run(args: argparse.Namespace) -> int:
    from derive.data.fit import fit_file

    if len(args.words) > 1 and options.is_data_file(args.words[0]) and not options.is_data_file(args.words[-1]):
        args.words.append(args.words.pop(0))
    if not args.words or args.words[-1].lower().endswith(".toml") or args.words[-1] in LOSSES:
        raise DeriveError("The data file is missing. Give it after the problem, or give - for standard input.")
    path = args.words.pop()
    file = options.load(args)
    with progress() as show:
        show(f"Reading {path}" if path != "-" else "Reading standard input")
        observations = read_data(path, args)
        show(f"Fitting {len(observations):,} rows")
        fitted = fit_file(file, observations)
    if args.json:
        print_json(_document(fitted))
    else:
        print(*_sections(fitted, file.problems[0]), sep="\n\n")
    return 0


def _sections(fit: "Fit", stated: "Problem") -> Iterator[str]:
    from derive.cli import describe
    from derive.syntax import to_text

    if fit.file.title:
        yield describe.section(fit.file.title, ())
    lines = describe.model_lines(stated)
    statistics = {s.symbol.name for s in fit.statistics}
    if given := {name: value for name, value in fit.values.items() if name not in statistics}:
        lines.append(describe.listing("values:", describe.values_text(given)))
    if fit.file.over:
        lines.append(describe.listing("class:", describe.class_text(fit.file.over)))
    yield describe.section("Model", lines)

    rows = [
        (f"{s.symbol} = {number(s.value, 15)}", describe.statistic_text(s.kind, s.term, s.among))
        for s in fit.statistics
    ]
    lines = [table(rows, indent=2), *(wrap(note, 2) for note in fit.notes)]
    if fit.survival is not None:
        lines.append(f"  right-censored: {fit.censored} of the {fit.size}, entering by the survival function")
        lines.append(wrap(f"P(X > x) = {to_text(fit.survival)}", 4))
    yield describe.section(f"Data: column {fit.column} of {fit.source}", lines)

    lines = describe.distribution_text(fit.posterior)
    if fit.product is not None:
        parts = " and ".join(f"{to_text(factor.expr)} over the {factor.among}" for factor in fit.factors)
        kernel = to_text(fit.file.problems[0].setup.likelihood)
        lines = [
            wrap(f"proportional to the prior times {kernel}", 2),
            wrap(f"where {to_text(fit.product)} is the product of {parts}", 4),
            wrap("It has no closed form, so the results are computed numerically.", 2),
        ]
    if fit.posterior_values:
        lines.append(describe.listing("with", describe.values_text(fit.posterior_values), 4))
    yield describe.section("Posterior", lines)

    formulas = [(row.problem.loss_name, to_text(row.problem.setup.loss)) for row in fit.rows]
    named = [(f"{name}:", formula) for name, formula in formulas if name in LOSSES]
    if named:
        yield describe.section("Losses", [table(named, indent=2)])
    yield describe.values_table([(row.problem, row.results) for row in fit.rows])
    for row in fit.rows:
        for result in row.results.values():
            if result.refusal:
                yield wrap(f"{result.title} under {row.problem.loss_name}: {result.refusal}")


def _document(fit: "Fit") -> dict[str, Any]:
    from derive.cli import describe
    from derive.syntax import to_text

    statistics = [
        {"symbol": s.symbol.name, "kind": s.kind, "term": to_text(s.term), "among": s.among, "value": s.value}
        for s in fit.statistics
    ]
    results = [
        describe.loss_json(row.problem)
        | {name: result.value for name, result in row.results.items()}
        | {"refused": {name: str(result.refusal) for name, result in row.results.items() if result.refusal}}
        for row in fit.rows
    ]
    return {
        "data": {"file": fit.source, "column": fit.column, "size": fit.size, "censored": fit.censored},
        "statistics": statistics,
        "survival": None if fit.survival is None else to_text(fit.survival),
        "posterior": {"family": fit.posterior.family, "parameters": fit.posterior_values},
        "results": results,
        "notes": fit.notes,
    }
