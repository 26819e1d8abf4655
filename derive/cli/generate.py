"""derive generate: write a problem's quantities as NumPy, C or R code."""

import argparse

from derive.cli.options import add_json, add_problem, load
from derive.cli.output import print_json, wrap


def configure(parser: argparse.ArgumentParser) -> None:
    add_problem(parser)
    parser.add_argument("--target", default="numpy", type=str.lower, help="numpy (the default), c or r")
    parser.add_argument("--out", default=".", metavar="DIR", help="the folder to write to")
    parser.add_argument("--quantity", action="append", default=[], metavar="NAME", help="write only this; may repeat")
    parser.add_argument("--templates", metavar="DIR", help="a folder of templates that replace derive's own")
    add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.codegen.generate import generate

    done = generate(load(args), args.target, args.out, quantities=args.quantity, templates=args.templates)
    if args.json:
        print_json(vars(done) | {"files": [str(path) for path in done.files]})
        return 0
    print(f"Wrote {', '.join(map(str, done.files))}")
    for name, arguments in done.functions.items():
        print(wrap(f"{name}({', '.join(arguments)})", indent=2))
    served = "The Python wrapper serves it through NumPy." if args.target == "c" else "The numpy target has it."
    for name, reason in done.left_out.items():
        print(wrap(f"Left out of the {args.target.upper()} file: {name}, since {reason}. {served}"))
    for name, reason in done.refused.items():
        print(wrap(f"Not generated: {name}. {reason}"))
    return 0
