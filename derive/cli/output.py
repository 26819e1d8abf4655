"""How the commands print: a document, JSON or a warning."""

import argparse
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from derive.present.document.plain import json_number, wrap

if TYPE_CHECKING:
    from derive.present.document.blocks import Block

FORMATS = ("text", "markdown", "latex")


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", type=str.lower, choices=FORMATS, default="text", help="default: text")


def add_formula_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", action="store_true", help="show how each result was reached")
    parser.add_argument("--latex", action="store_true", help="print the mathematics as LaTeX")
    add_format(parser)


def print_document(blocks: Iterable["Block"], format: str = "text", latex: bool = False, name: str = "derive") -> None:
    """In one of FORMATS. With `latex`, text has its mathematics as LaTeX. A page's labels contain `name`."""
    if format == "text":
        from derive.present.document.terminal import terminal_text

        print(terminal_text(blocks, latex))
    else:
        from derive.present.document.typesetting import fragment_text

        print(fragment_text(blocks, name, "fragment" if format == "latex" else format))


def warn(text: str) -> None:
    print(wrap(text), file=sys.stderr)


def print_json(document: Any) -> None:
    """Numbers of mpmath, SymPy, Decimal and Fraction may stand anywhere in the document."""
    print(json.dumps(document, indent=2, default=json_number))
