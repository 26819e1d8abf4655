"""derive plot: a quantity against one symbol, or one of the usual pictures, as PNG, SVG or PDF."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from derive.cli import options
from derive.cli.fit import DATA_FLAGS, add_data, read_data
from derive.cli.output import print_json, warn
from derive.core.progress import progress_bar
from derive.errors import DeriveError

if TYPE_CHECKING:
    from derive.data.observations import Observations
    from derive.study.problem_file import ProblemFile

_SHORT_FORMS = """WHAT is a quantity, such as estimator (the default) or posterior_risk, or one of these:
  loss          the shape of each loss, against the action
  posterior     the prior and the posterior, with the interval and each loss's estimate
  range         the range of the expected loss over a class, against the action
  sensitivity   the range of the posterior risk, against the hyperparameter in --against
  risk          the frequentist risk, against the parameter
  fit           the survival function of the data, beside that of the model
  study         the mean squared error of each estimator against the size, from the file's [study]"""


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_problem(parser, then="[WHAT]")
    parser.epilog, parser.formatter_class = _SHORT_FORMS, argparse.RawDescriptionHelpFormatter
    parser.add_argument("-q", "--quantity", metavar="WHAT", help="what to draw, if it is not the last word")
    parser.add_argument("--against", metavar="NAME[=LOW,HIGH]", help="the symbol that runs, and its interval")
    parser.add_argument("--where", action="append", default=[], metavar="NAME=TEXT", help="substitute for a symbol")
    parser.add_argument("--mark", metavar="NUMBER", help="solve for the point where the quantity is this, and mark it")
    parser.add_argument("--log", action="store_true", help="make the vertical axis logarithmic")
    parser.add_argument("--out", metavar="FILE", help="ends in .png, .svg or .pdf; by default NAME_WHAT.png")
    parser.add_argument("--data", metavar="DATA.csv", help="observations, which give the statistics their values")
    add_data(parser)
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    from derive.core.rendering import checked_name
    from derive.present.display import charts
    from derive.present.naming import asked_quantities
    from derive.present.plots.pictures import picture
    from derive.present.plots.specification import FigureSpec, is_picture
    from derive.present.report.export import fitted

    what = args.quantity
    if what is None and args.words and is_picture(asked_quantities(args.words[-1])[0]):
        what = args.words.pop()
    against, _, ends = (args.against or "").partition("=")
    keys = {"quantity": what, "against": against or None, "between": re.split("[,:]", ends) if ends else None}
    spec = FigureSpec.read(
        keys | {"where": options.assignments("--where", args.where), "mark": args.mark, "log": args.log}
    )
    file = options.load(args, excused=spec.brought)
    out = Path(args.out or ".")
    if out.is_dir() or not out.suffix:
        out /= f"{checked_name(file.name)}_{what or spec.quantity}.png"
    charts.image_format(out)
    with progress_bar() as show:
        show("Drawing")
        drawn = picture(file, spec, fitted(file, given_data(file, args), show))
        charts.save(drawn.panels, out)
    for note in drawn.notes:
        warn(note)
    if args.json:
        print_json({"file": str(out), **drawn.record()})
    else:
        print(f"Wrote {out}")
    return 0


def given_data(file: "ProblemFile", args: argparse.Namespace) -> "Observations | None":
    """Those that --data or a flag for a column describes. A file's own [data] needs no flag."""
    if args.data is None and not any(getattr(args, flag) for flag in DATA_FLAGS):
        return None
    if args.data is None and not file.data:
        raise DeriveError("A column is named, but no data file. Give it with --data.")
    return read_data(file, args.data, args)
