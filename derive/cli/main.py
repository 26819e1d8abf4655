"""The `derive` command: choose a subcommand, run it, and turn a refusal into one message and an exit status.

A subcommand is the module of its name, with `configure(parser)` and `run(args) -> int`. It imports the engine only
inside functions, so that help does not wait for SymPy.
"""

import argparse
import atexit
import gc
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from derive.errors import DeriveError, nearest

COMMANDS = {
    "list": "show the catalogue's models, losses, schemes and papers",
    "show": "derive the estimator and its risk, with their conditions",
    "range": "find ranges and the minimax-regret action over a class",
    "compare": "rank losses by Wang's criterion",
    "risk": "tabulate bias, mean squared error, risk and coverage",
    "check": "judge a paper's printed formulas",
    "fit": "estimate from a data file",
    "generate": "write the formulas as NumPy, C or R code",
    "report": "write the derivation as a LaTeX report",
    "plot": "draw a quantity against one symbol",
}
BAD_INPUT, OWN_FAULT = 2, 3
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # SymPy's expressions are many and have no cycles, so frequent collections find nothing
    atexit.register(gc.freeze)  # nor do the last ones, which take a tenth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe's encoding may lack a character of the user's
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except DeriveError as error:
        return _refuse(str(error))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        return BROKEN_PIPE
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception:
        if os.environ.get("DERIVE_DEBUG"):
            raise
        advice = "To report it, run the command again with DERIVE_DEBUG=1 in the environment."
        return _refuse(
            f"This stopped at a fault in derive itself, so it says nothing of your problem. {advice}", OWN_FAULT
        )
    return status


def _dispatch(words: list[str]) -> int:
    if not words or words[0].startswith("-"):
        return _overview(words)
    name, *rest = words
    if name not in COMMANDS:
        raise DeriveError(f"There is no command {name!r}.{nearest(name, COMMANDS)} `derive --help` lists them.")
    command = import_module(f"derive.cli.{name}")
    summary = COMMANDS[name]
    parser = argparse.ArgumentParser(prog=f"derive {name}", description=f"{summary[0].upper()}{summary[1:]}.")
    parser.register("action", None, _StoreOnce)
    command.configure(parser)
    return command.run(parser.parse_intermixed_args(_with_signs_joined(rest)))


class _StoreOnce(argparse.Action):
    """What a flag does by default. argparse itself would keep the last of two values, and drop the first."""

    seen = False

    def __call__(self, _: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if flag and self.seen and (first := getattr(namespace, self.dest)) != value:
            raise DeriveError(f"{flag} is given twice, as {first} and as {value}. Keep one.")
        self.seen = True
        setattr(namespace, self.dest, value)


def _with_signs_joined(words: list[str]) -> list[str]:
    """argparse takes the value in `--true -1,1` or `--estimand -log(theta)` for a flag, but not after an = sign."""
    joined: list[str] = []
    for word in words:
        if joined and re.fullmatch(r"--[\w-]+", joined[-1]) and re.match(r"-([\d.(\\]|\w+[(*/^])", word):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _overview(words: list[str]) -> int:
    listing = "\n".join(f"  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="derive",
        usage="derive COMMAND ...",
        description=f"Bayes estimators, risks and ranges, derived from a loss and a model.\n\ncommands:\n{listing}",
        epilog="Start with:  derive show exponential-gamma linex\nEach command has its own --help.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if parser.parse_args(words).version:
        print("derive", import_module("importlib.metadata").version("bayes-derive"))
    else:
        parser.print_help()
    return 0


def _refuse(message: str, status: int = BAD_INPUT) -> int:
    print(f"derive: {message}", file=sys.stderr)
    return status
