"""The keys of a problem file, and the readers of the kinds of value that they take."""

from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

import sympy as sp

from derive.errors import DeriveError, nearest
from derive.numeric.evaluate import exact
from derive.syntax import read_expression, read_name

# The keywords of Problem that all the rows of a file share.
DEFINITION_KEYS = (
    *("model", "likelihood", "prior", "support", "assume", "parameter", "action"),
    *("covariates", "scheme", "choices", "notation"),
)
KEYS = (
    *DEFINITION_KEYS,
    *("estimand", "loss", "name", "title", "over", "values", "hyperprior", "interval", "probability"),
    *("study", "data", "claim", "figure"),
)
STUDY_KEYS = ("sizes", "withdrawn", "plans", "true", "replications", "seed")
DATA_KEYS = (
    *("file", "column", "event", "count", "withdrawn", "upper", "entry", "sample", "covariate"),
    *("by", "empirical", "decimal", "header"),
)


def known_keys(table: Mapping[str, Any], known: Collection[str], place: str = "the problem file") -> dict[str, Any]:
    """The table with its keys in lower case. A key that is unknown or repeated is refused."""
    keys: dict[str, Any] = {}
    for written, value in table.items():
        key = written.strip().lower()
        if key == "problem" and key not in known:
            raise DeriveError("This file holds several problems, so only `derive check` and `derive report` take it.")
        if key not in known:
            if key in KEYS:
                advice = " TOML puts a key under the heading above it, so move this one to the top of the file."
            else:
                advice = nearest(key, known) or f" The keys are {', '.join(known)}."
            raise DeriveError(f"Unknown key {written!r} in {place}.{advice}")
        if key in keys:
            raise DeriveError(f"The key {key!r} is given twice in {place}. Keep one.")
        keys[key] = value
    return keys


def as_table(key: str, table: Any) -> Mapping[str, Any]:
    """A table whose own keys the user chooses."""
    if not isinstance(table, Mapping):
        raise DeriveError(f"{key!r} must be a table, as in {key} = {{ name = ... }}.")
    if stray := next((written for written in table if written.lower() in KEYS), None):
        raise DeriveError(f"The key {stray!r} stands below [{key}], so TOML puts it there. Move it to the top.")
    return table


def by_symbol(key: str, keys: Mapping[str, Any]) -> dict[str, Any]:
    """The table under `key`, whose own keys are symbols, with one spelling for α, \\alpha and alpha."""
    entries: dict[str, Any] = {}
    for written, value in as_table(key, keys.get(key, {})).items():
        name = read_name(written.strip()).name
        if name in entries:
            raise DeriveError(f"The symbol {name} is given twice in {key!r}. Keep one.")
        entries[name] = value
    return entries


def is_list(value: Any) -> bool:
    """From Python, a list may also be a tuple, a range, an array or a column of a DataFrame."""
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def as_list(value: Any) -> list[Any]:
    """Where a key takes a list, one item may stand for a list of one."""
    return list(value) if is_list(value) else [value]


def as_text(key: str, value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise DeriveError(f"{key!r} takes one text between quotes, not {value!r}.")
    return value.strip() if isinstance(value, str) else str(value).lower()


def as_texts(key: str, value: Any) -> list[str]:
    return [as_text(key, item) for item in as_list(value)]


def as_expression(key: str, value: Any, expectations: bool = False) -> sp.Expr:
    try:
        return read_expression(value, expectations=expectations) if isinstance(value, str | sp.Expr) else exact(value)
    except DeriveError as error:
        raise DeriveError(f"In `{key}`: {error}") from None


def exact_number(name: str, value: Any) -> sp.Expr:
    number = as_expression(f"values.{name}", value)
    if not (number.is_number and number.is_real):
        raise DeriveError(f"The value of {name} must be a finite real number, not {str(value)!r}.")
    return number


def exact_value(name: str, value: Any) -> sp.Expr | tuple[sp.Expr, ...]:
    """A number, or the numbers of a column."""
    if not is_list(value):
        return exact_number(name, value)
    if not len(value):
        raise DeriveError(f"The list of values of {name} is empty.")
    return tuple(exact_number(name, entry) for entry in value)


def refuse_unknown_symbols(key: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            advice = f"{nearest(name, known)} Its symbols are {', '.join(sorted(known))}."
            raise DeriveError(f"The problem has no symbol {name!r}, which is named in {key!r}.{advice}")
