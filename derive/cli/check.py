"""`derive check`: judge the claims of a file or of a shipped paper, or the equations of a manuscript."""

import argparse

from derive.cli import options, output
from derive.errors import DeriveError

REFUTED = 1


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser, without=("name",))
    parser.usage = "%(prog)s (FILE | PAPER | MODEL LOSS --quantity Q --formula F) [options]"
    parser.epilog = "`derive list` names the shipped papers. The status is 1 if a claim is refuted or unreadable."
    parser.add_argument("--paper", metavar="FILE.tex", help="judge the displayed equations of this manuscript")
    parser.add_argument("--details", action="store_true", help="give the details of every verdict, also where it holds")
    group = parser.add_argument_group("one claim, in place of the file's")
    group.add_argument("--quantity", metavar="TEXT", help="what the claim is about (estimator)")
    group.add_argument("--formula", metavar="TEXT", help="what it is said to be, as plain text or LaTeX")
    group.add_argument("--where", metavar="NAME=TEXT", action="append", default=[], help="a substitution")
    formats = parser.add_mutually_exclusive_group()
    options.add_json(formats)
    formats.add_argument("--latex", action="store_true", help="print a LaTeX fragment in place of text")


def run(args: argparse.Namespace) -> int:
    from derive.core.progress import progress_bar
    from derive.present.summary.audit_summary import audit_blocks, audit_record
    from derive.verify.audit import check

    if args.formula is None and (args.quantity or args.where):
        raise DeriveError("--quantity and --where describe a claim, which needs --formula.")
    where = options.assignments("--where", args.where)
    claims = [{"quantity": args.quantity or "estimator", "formula": args.formula, "where": where}]
    with progress_bar() as show:
        audit = check(options.load_paper(args), claims if args.formula is not None else (), show, paper=args.paper)
    if args.json:
        output.print_json(audit_record(audit))
    elif args.latex and not audit.of_manuscript:
        from derive.present.report.export import verdicts_latex

        print(verdicts_latex(audit))
    else:
        output.print_document(audit_blocks(audit, args.details), "latex" if args.latex else "text", name="referee")
    return 0 if audit.passed else REFUTED
