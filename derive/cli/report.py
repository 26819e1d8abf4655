"""derive report: a problem's derivation as LaTeX or Markdown; or one formula of it."""

import argparse

from derive.cli import options
from derive.cli.fit import add_data
from derive.cli.output import print_json, warn
from derive.cli.plot import given_data
from derive.core.progress import progress_bar
from derive.errors import DeriveError


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser)
    parser.add_argument("--out", default=".", metavar="DIR", help="the folder to write to")
    parser.add_argument("--pdf", action="store_true", help="run pdflatex too")
    parser.add_argument("--format", type=str.lower, help="latex (the default), fragment (to \\input) or markdown")
    parser.add_argument("--formula", metavar="NAME", help="print this one quantity as an equation, and write nothing")
    parser.add_argument("-q", "--quantity", action="append", default=[], metavar="NAME", help="add this; may repeat")
    parser.add_argument("--width", type=float, metavar="EMS", help="of a line, for breaking formulas; two columns: 22")
    parser.add_argument("--templates", metavar="DIR", help="a folder of templates that replace derive's own")
    parser.add_argument("--data", metavar="DATA.csv", help="observations, for the numbers and the figures")
    add_data(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.present.document.pdf import NO_TEX, has_tex
    from derive.present.report.export import formula_text, write_report

    if args.formula and (args.pdf or args.quantity or args.data):
        raise DeriveError(
            "--formula prints one equation, so --pdf, -q and --data would change nothing. Leave them out."
        )
    source, style = options.load_paper(args), {"width": args.width, "templates": args.templates}
    if args.formula:
        text = formula_text(source, args.formula, format=args.format or "fragment", **style)
        if args.json:
            print_json({"formula": text})
        else:
            print(text)
        return 0
    with progress_bar() as show:
        data = given_data(source.problems[0], args)
        lacks_tex = args.pdf and args.format in (None, "latex") and not has_tex()
        asked = {"format": args.format or "latex", "pdf": args.pdf and not lacks_tex, "quantities": args.quantity}
        written = write_report(source, args.out, data=data, progress=show, **asked, **style)
    if lacks_tex:
        warn(NO_TEX)
    if args.json:
        print_json({"files": [str(path) for path in written]})
    else:
        print(f"Wrote {', '.join(map(str, written))}")
    return 0
