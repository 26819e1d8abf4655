"""The arguments that state a problem, shared by the commands: FILE or MODEL LOSS..., and a flag for each key."""

import argparse
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive.errors import DeriveError

if TYPE_CHECKING:
    from derive.study.problem_file import ProblemFile
    from derive.verify.claims_file import ClaimsFile

_SINGLE_FLAGS = {
    "model": ("NAME", "a catalogue model, which stands for a likelihood and a prior"),
    "scheme": ("NAME", "how the sample was observed, such as type-2; `derive list schemes` has them"),
    "action": ("NAME", "the action's name (a)"),
    "interval": ("LEVEL", "the probability of the credible intervals, such as 0.95"),
    "name": ("NAME", "the name of the files written"),
    "title": ("TEXT", "the title of the output"),
}
_REPEATED_FLAGS = {
    "likelihood": ("[KEY=]TEXT", "a distribution, the density of one observation x, or the whole sample's kernel"),
    "prior": ("[NAME=]TEXT", "a distribution, a weighted sum of them, a kernel, or jeffreys; NAME= for each parameter"),
    "loss": ("TEXT", "a catalogue loss or a formula"),
    "choices": ("NAME=LOSS", "in place of a loss: a named action, and its loss in the parameters"),
    "estimand": ("TEXT", "what is estimated, a function of the parameters and of x_new"),
    "parameter": ("NAME", "the parameter's name (theta)"),
    "support": ("RELATION", "where a kernel prior lives, such as 'theta > 0'"),
    "covariates": ("NAME", "a symbol of the likelihood that is known and differs between observations"),
    "assume": ("RELATION", "what a symbol satisfies, such as 'k > 0'; adds to the file's"),
    "set": ("NAME=VALUE", "a number for a symbol, as in n=50,s=49.97; or a column, as in 'x=[1.2,3.4]'"),
    "over": ("NAME=LOW,HIGH", "a class: an interval for a parameter of the loss or the prior"),
    "hyperprior": ("NAME=LAW", "for E-Bayes, as in 'beta=Uniform(0, k)'; a name given again adds an estimator"),
    "probability": ("RELATION", "a relation whose posterior probability is wanted, such as 'theta > 1'"),
    "notation": ("OURS=YOURS", "your own name for one of derive's, as in s=T"),
}
_NAMED_ENTRY = re.compile(r"\s*[\\\w{}]+\s*=(?!=)")


def add_problem(parser: argparse.ArgumentParser, then: str = "", without: Collection[str] = ()) -> None:
    """Add the words and flags that `load` reads, but not those named in `without`, which the command has no use for.

    `then` shows in the usage, for a command that takes a last word.
    """
    parser.usage = f"%(prog)s (FILE | MODEL LOSS...){then and ' '}{then} [options]"
    parser.add_argument("words", nargs="*", metavar="FILE | MODEL LOSS", help="a problem file, or a model and losses")
    single = parser.add_argument_group("the problem (a flag overrides the file)")
    repeated = parser.add_argument_group("the problem, continued (each of these may be repeated)")
    parser.set_defaults(**dict.fromkeys(_SINGLE_FLAGS), **{key: [] for key in _REPEATED_FLAGS})
    for key, (metavar, about) in (_SINGLE_FLAGS | _REPEATED_FLAGS).items():
        if key in without:
            parser.add_argument(f"--{key}", action=_Unused, help=argparse.SUPPRESS)
        elif key in _SINGLE_FLAGS:
            single.add_argument(f"--{key}", metavar=metavar, help=about)
        else:
            repeated.add_argument(f"--{key}", metavar=metavar, help=about, action="append")


class _Unused(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        raise DeriveError(f"--{self.dest} would change nothing that `{parser.prog}` gives. Leave it out.")


def add_json(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--json", action="store_true", help="print JSON in place of text")


def load(args: argparse.Namespace, excused: Collection[str] = (), needs_loss: bool = True) -> "ProblemFile":
    """The problem that the arguments state. `excused` names symbols that the command itself brings in."""
    from derive.study.problem_file import read_table
    from derive.verify.claims_file import PAPERS

    words = list(args.words)
    if stray := next((word for word in words if _NAMED_ENTRY.match(word) and not os.path.isfile(word)), None):
        raise DeriveError(
            f"{stray!r} follows no flag. A flag takes one word, so join values with commas, as in --set n=5,s=3, "
            "or repeat the flag."
        )
    if words and is_data_file(words[0]):
        raise DeriveError(f"{words[0]} is data, not a problem. Use `derive fit PROBLEM {words[0]}`.")
    flags_state_the_model = _flags_state_the_model(args)
    if words and _is_path(words[0], may_be_loss=flags_state_the_model):
        path = words.pop(0)
        table, name = read_table(path), Path(path).stem
    elif words and words[0] in PAPERS:
        raise DeriveError(f"{words[0]} holds several problems, so only `derive check` and `derive report` take it.")
    else:
        table = {"model": words.pop(0)} if words and not flags_state_the_model else {}
        if not (table or args.model or args.likelihood):
            raise DeriveError(
                "No problem is given. Give a problem file, or a model and a loss: exponential-gamma linex."
            )
        names = [args.model or table.get("model", ""), *words, *args.loss]
        name = "_".join(names) if all(re.fullmatch(r"[\w-]+", word) for word in names) else "problem"
    if not needs_loss and not {"loss", "choices"} & {key.lower() for key in table}:
        table["loss"] = "squared"
    return _with_flags(table, args, name, words, excused)


def load_paper(args: argparse.Namespace) -> "ClaimsFile":
    """As `load`, but the first word may also name a shipped paper, and a file may hold several problems."""
    from derive.catalogue import MODELS
    from derive.study.problem_file import read_table
    from derive.verify.claims_file import PAPERS, ClaimsFile, locate, problem_tables, title_of

    first, *losses = args.words or [""]
    # A lone word that can be nothing else is a mistyped paper, for which `locate` has advice.
    lone = len(args.words) == 1 and first not in MODELS and not (args.loss or _flags_state_the_model(args))
    if is_data_file(first) or not (lone or first in PAPERS or os.path.isfile(first)):
        file = load(args)
        return ClaimsFile(file.name, file.title, (file,))
    table = read_table(path := locate(first))
    files = tuple(_with_flags(keys, args, path.stem, losses) for keys in problem_tables(table))
    return ClaimsFile(files[0].name, args.title or title_of(table), files)


def _flags_state_the_model(args: argparse.Namespace) -> bool:
    return bool(args.model or (args.likelihood and args.prior))


def _with_flags(
    table: Mapping[str, Any],
    args: argparse.Namespace,
    default_name: str,
    losses: Iterable[str] = (),
    excused: Collection[str] = (),
) -> "ProblemFile":
    """The problem of a file's table, with the flags laid over it."""
    from derive.study.overrides import overridden

    flags = {key: value for key in _SINGLE_FLAGS if (value := getattr(args, key)) is not None}
    repeated = {
        "likelihood": _text_or_table("--likelihood", args.likelihood, "its sample's key, as in A=Bernoulli(p_A)"),
        "prior": _text_or_table("--prior", args.prior, "its parameter's name, as in 'k=Gamma(shape=2, rate=2)'"),
        "loss": [*losses, *args.loss],
        "parameter": [name for word in args.parameter for name in split_list(word)],
        "covariates": [name for word in args.covariates for name in split_list(word)],
        **{key: getattr(args, key) for key in ("estimand", "support", "assume", "probability")},
        **{key: assignments(f"--{key}", getattr(args, key)) for key in ("choices", "notation")},
        "values": {name: _value(text) for name, text in assignments("--set", args.set).items()},
        "over": {name: _ends(name, ends) for name, ends in assignments("--over", args.over).items()},
        "hyperprior": _hyperpriors(args.hyperprior),
    }
    for key in ("parameter", "support"):
        if len(repeated[key]) == 1:
            repeated[key] = repeated[key][0]
    return overridden(table, flags | {key: value for key, value in repeated.items() if value}, default_name, excused)


def assignments(flag: str, words: Iterable[str]) -> dict[str, str]:
    """NAME=TEXT pairs, from a repeated flag. One word may contain several, as in n=50,s=49.97."""
    table: dict[str, str] = {}
    for name, text in _pairs(flag, words):
        if table.setdefault(name, text) != text:
            raise DeriveError(f"{flag} gives {name} twice, as {table[name]} and as {text}. Keep one.")
    return table


def _pairs(flag: str, words: Iterable[str]) -> Iterator[tuple[str, str]]:
    for word in words:
        for piece in split_list(word, before=r"[^=,(){}]+="):
            name, _, text = piece.partition("=")
            if not (name.strip() and text.strip()):
                raise DeriveError(f"{flag} takes NAME=VALUE, not {piece!r}.")
            yield name.strip(), text.strip()


def _text_or_table(flag: str, words: Sequence[str], label: str) -> str | dict[str, str]:
    if all(_NAMED_ENTRY.match(word) for word in words):
        return assignments(flag, words)
    if len(set(words)) > 1:
        raise DeriveError(f"{flag} is given {len(words)} times. Keep one, or start each with {label}.")
    return words[0]


def _hyperpriors(words: Iterable[str]) -> list[dict[str, str]]:
    """A name that is given several laws has one in each table. A name with one law has it in all of them."""
    laws: dict[str, list[str]] = {}
    for name, law in _pairs("--hyperprior", words):
        laws.setdefault(name, []).append(law)
    count = max(map(len, laws.values()), default=0)
    if odd := [name for name, own in laws.items() if len(own) not in (1, count)]:
        raise DeriveError(f"--hyperprior states {count} estimators, so give {odd[0]} one law or {count} of them.")
    return [{name: own[i % len(own)] for name, own in laws.items()} for i in range(count)]


def split_list(text: str, before: str = "") -> list[str]:
    """Cut at each comma that is outside brackets and is followed by the pattern `before`."""
    pieces, start, depth, follows = [], 0, 0, re.compile(before)
    for place, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth == 0 and follows.match(text, place + 1):
            pieces.append(text[start:place])
            start = place + 1
    return [*pieces, text[start:]]


def _value(text: str) -> str | list[str]:
    return split_list(text[1:-1]) if re.fullmatch(r"\[[^\[\]]*\]", text) else text


def _ends(name: str, text: str) -> list[str]:
    for ends in (split_list(text), split_list(text[1:-1]) if text[0] in "([" else [], text.split(":")):
        if len(ends) == 2:
            return ends
    raise DeriveError(f"--over takes two ends, as in {name}=1,5 or {name}={name}_L,{name}_U; not {text!r}.")


def is_data_file(word: str) -> bool:
    return word == "-" or word.lower().endswith((".csv", ".tsv"))


def _is_path(word: str, may_be_loss: bool) -> bool:
    """A model's name has no dot and no slash, so a mistyped path is reported as a missing file."""
    return bool(re.search(r"(?i)\.toml$" if may_be_loss else r"[./]", word)) or os.path.isfile(word)
