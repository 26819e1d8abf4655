"""derive fit: estimates from a data file."""

import argparse
import json
from typing import TYPE_CHECKING

from derive.catalogue import LOSSES
from derive.cli import options
from derive.cli.output import FORMATS, print_document, print_json, warn
from derive.core.progress import progress_bar
from derive.present.document.plain import json_number

if TYPE_CHECKING:
    from derive.data.observations import Observations
    from derive.study.problem_file import ProblemFile

_COLUMNS = {
    "column": "the observations; needless if there is no other column",
    "event": "1 for a failure, 0 if censored; or COLUMN=VALUE, where that value marks a failure",
    "count": "how often each row was observed",
    "withdrawn": "the units withdrawn alive at this row's time",
    "upper": "the observation lies between --column and this; empty if it has no upper end",
    "entry": "the unit was seen only from this time on, or the claim only above this deductible",
    "sample": "the key of the sample that the row belongs to",
}
DATA_FLAGS = (*_COLUMNS, "covariate", "decimal", "header")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser, then="DATA.csv", without=("name",))
    add_data(parser)
    group = parser.add_argument_group("a portfolio")
    group.add_argument("--by", metavar="COLUMN", help="one fit for each value of this column")
    group.add_argument("--empirical", metavar="NAMES", help="constants of the prior to fit to the groups: alpha,beta")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--format", type=str.lower, choices=(*FORMATS, "csv"), default="text", help="default: text")
    options.add_json(output)


def add_data(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the data (a column is its header, or its position from 1; - is standard input)")
    for name, about in _COLUMNS.items():
        group.add_argument(f"--{name}", metavar="COLUMN", help=about)
    about = "a covariate's column; needless if it has the symbol's name"
    group.add_argument("--covariate", metavar="SYMBOL=COLUMN", action="append", help=about)
    group.add_argument("--decimal", choices=("point", "comma"), help="the decimal mark, where the file leaves it open")
    group.add_argument("--header", choices=("yes", "no"), help="whether a first row that has numbers is the header")


def read_data(file: "ProblemFile", path: str | None, args: argparse.Namespace) -> "Observations":
    """With no path, the data that the problem file names."""
    from derive.data.sources import observations_for

    flags = {name: getattr(args, name, None) for name in (*DATA_FLAGS, "by")}
    flags["covariate"] = options.assignments("--covariate", args.covariate or ()) or None
    return observations_for(file, path, **flags)


def run(args: argparse.Namespace) -> int:
    from derive.data.fit import fit_file
    from derive.present.spreadsheet import csv_text
    from derive.present.summary.fit_summary import fit_blocks, fit_json, fit_rows, remarks

    if len(args.words) > 1 and options.is_data_file(args.words[0]) and not options.is_data_file(args.words[-1]):
        args.words.append(args.words.pop(0))
    names_data = args.words and not args.words[-1].lower().endswith(".toml") and args.words[-1] not in LOSSES
    path = args.words.pop() if names_data else None
    file = options.load(args)
    with progress_bar() as show:
        show("Reading the data")
        fitted = fit_file(file, read_data(file, path, args), args.empirical, show)
    if args.json and "by" in fitted.observations.columns:
        # Indenting takes json several times as long, and a portfolio may be large.
        print(json.dumps(fit_json(fitted), default=json_number))
    elif args.json:
        print_json(fit_json(fitted))
    elif args.format == "csv":
        print(csv_text(fit_rows(fitted)), end="")
        for remark in remarks(fitted):
            warn(remark)
    else:
        print_document(fit_blocks(fitted), args.format, name=file.name)
    return 0
