"""derive generate: write a problem's quantities as NumPy, C or R code."""

import argparse

from derive.cli.options import add_json, add_problem, load
from derive.cli.output import print_document, print_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("--target", default="numpy", type=str.lower, help="numpy (the default), c or r")
    parser.add_argument("--out", default=".", metavar="DIR", help="the folder to write to")
    parser.add_argument(
        "-q", "--quantity", action="append", default=[], metavar="NAME", help="write only this; may repeat"
    )
    parser.add_argument("--templates", metavar="DIR", help="a folder of templates that replace derive's own")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.codegen.generate import generate
    from derive.present.naming import asked_quantities
    from derive.present.summary.code_summary import code_blocks

    asked = asked_quantities(args.quantity)
    done = generate(load(args), args.target, args.out, quantities=asked, templates=args.templates)
    if args.json:
        print_json(vars(done) | {"files": [str(path) for path in done.files]})
    else:
        print_document(code_blocks(done, args.target))
    return 0
