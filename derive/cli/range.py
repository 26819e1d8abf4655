"""derive range: the ranges over a class, how the prior moves them, and the prior that meets a target."""

import argparse

from derive.cli import options
from derive.cli.output import add_formula_flags, print_document, print_json
from derive.core.progress import progress_bar
from derive.errors import DeriveError


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser, without=("hyperprior", "interval", "probability"))
    group = parser.add_argument_group("choosing the prior")
    group.add_argument(
        "--of",
        choices=("risk_range", "loss_range", "estimator_range"),
        default="risk_range",
        help="the range to study and to solve for (risk_range)",
    )
    group.add_argument(
        "--where", action="append", default=[], metavar="NAME=TEXT", help="tie a symbol to others: 'beta=c_U/alpha - s'"
    )
    group.add_argument("--solve", metavar="NAME", help="the symbol to choose, so that the range meets --target")
    group.add_argument("--target", metavar="NUMBER", help="the range wanted")
    add_formula_flags(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.core.symbols import names_in
    from derive.present.analysis import analyses_of
    from derive.present.summary.range_summary import range_blocks, range_json
    from derive.study.keys import exact_number
    from derive.study.robustness import Target, study
    from derive.syntax import read_expression

    if (args.solve is None) != (args.target is None):
        raise DeriveError("--solve and --target go together, as in --solve alpha --target 0.05.")
    where = options.assignments("--where", args.where)
    file = options.load(args, names_in(*map(read_expression, where.values())))
    target = Target(args.solve, exact_number("--target", args.target)) if args.solve else None
    analyses = [analysis for analysis in analyses_of(file) if file.over_for(analysis.problem)] or analyses_of(file)
    with progress_bar() as show:
        studies = [study(file, analysis.problem, args.of, where, target, show) for analysis in analyses]
    if args.json:
        print_json({"name": file.name, "results": [range_json(found, args.steps) for found in studies]})
    else:
        pairs = zip(analyses, studies, strict=True)
        blocks = [block for pair in pairs for block in range_blocks(*pair, target, args.steps)]
        print_document(blocks, args.format, args.latex, file.name)
    return 0
