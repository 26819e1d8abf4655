"""derive list: the catalogue, with its formulas."""

import argparse
import tomllib
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from derive.catalogue import FAMILIES, LOSSES, MODELS
from derive.cli import options
from derive.cli.output import heading, print_json, wrap
from derive.errors import DeriveError, nearest

KINDS = ("models", "losses", "distributions", "papers")
_FIELDS = {"likelihood": "{}", "prior": "prior {}", "support": "on {}", "estimand": "estimand {}", "formula": "{}"}
Entries = dict[str, dict[str, Any]]


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("word", nargs="?", help=f"one of {', '.join(KINDS)}; or any text to look for, such as linex")
    options.add_json(parser)


def run(args: argparse.Namespace) -> int:
    word = (args.word or "").lower()
    catalogue = {kind: _entries(kind) for kind in ([word] if word in KINDS else KINDS)}
    if word not in KINDS:
        names = [*KINDS, *(name for entries in catalogue.values() for name in entries)]
        catalogue = {kind: found for kind, entries in catalogue.items() if (found := _matching(entries, word))}
        if not catalogue:
            raise DeriveError(f"Nothing in the catalogue matches {word!r}.{nearest(word, names)}")
    if args.json:
        print_json(catalogue)
    else:
        print(*("\n".join(_lines(kind, entries)) for kind, entries in catalogue.items()), sep="\n\n")
    return 0


def _entries(kind: str) -> Entries:
    if kind == "papers":
        from derive.verify.claims_file import PAPERS

        return {name: {"about": tomllib.loads(path.read_text("utf-8"))["title"]} for name, path in PAPERS.items()}
    if kind == "distributions":
        return {name: asdict(family) | {"density": family.density} for name, family in FAMILIES.items()}
    records: dict[str, Any] = {"models": MODELS, "losses": LOSSES}
    return {name: asdict(record) for name, record in records[kind].items()}


def _matching(entries: Entries, word: str) -> Entries:
    return {name: entry for name, entry in entries.items() if word in f"{name} {entry.get('about', '')}".lower()}


def _lines(kind: str, entries: Entries) -> Iterator[str]:
    yield heading(kind.title())
    for name, entry in entries.items():
        given = ", ".join(entry.get("assume") or entry.get("requires") or ())
        if kind == "distributions":
            others = ", ".join(f"{other}= for {argument}=" for other, (argument, _) in entry["instead"].items())
            yield wrap(f"{name}({', '.join(entry['arguments'])})" + (others and f"; or {others}"), 2)
            formulas = ["{} for x from {} to {}".format(entry["density"], *entry["support"])]
        else:
            yield wrap(f"{name}: {entry['about']}", 2)
            formulas = [pattern.format(entry[key]) for key, pattern in _FIELDS.items() if entry.get(key)]
        if formulas:
            yield wrap("; ".join([*formulas, *[f"given {given}"] * bool(given)]), 6, hang=2)
