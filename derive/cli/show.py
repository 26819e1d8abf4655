"""derive show: a problem's posterior, estimator and risks, with their conditions."""

import argparse

from derive.cli import options
from derive.cli.output import add_formula_flags, print_document, print_json
from derive.core.progress import progress_bar


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser)
    parser.add_argument(
        "-q",
        "--quantity",
        action="append",
        default=[],
        metavar="NAME",
        help="what to derive, such as estimator, bayes_risk or marginal; repeat it, or write 'all'",
    )
    add_formula_flags(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.present.naming import asked_quantities
    from derive.present.summary.results_summary import findings_blocks, findings_json, findings_of, needs_a_loss

    asked = asked_quantities(args.quantity)
    file = options.load(args, needs_loss=needs_a_loss(asked))
    with progress_bar() as show:
        found = findings_of(file, asked, show)
    if args.json:
        print_json(findings_json(found, args.steps))
    else:
        print_document(findings_blocks(found, args.steps), args.format, args.latex, file.name)
    return 0
