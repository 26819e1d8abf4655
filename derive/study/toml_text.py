"""The text of a problem file read as TOML, with advice on the mistakes that are usual there."""

import re
import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Any

from derive.errors import DeriveError, file_content

MAX_BYTES = 1_000_000

# Comments and single-quoted strings are matched only so that a double quote inside them starts nothing.
_STRINGS = re.compile(r"""#.*|'''[\s\S]*?'''|'[^'\n]*'|(?P<escaped>"{3}[\s\S]*?"{3}|"(?:\\.|[^"\\\n])*")""")
_ESCAPES = re.compile(r"""\\(?:[\\"]|[uU][0-9a-fA-F]{4}|(?P<command>[a-zA-Z]+|\S))""")
_TOML_ESCAPE = re.compile(r"[btfr]|n(?!(?:u|e|eq|ot|abla)$).*")


def read_toml(path: str | Path) -> dict[str, Any]:
    """The TOML of a file. A decimal is a Decimal, which keeps its printed digits."""
    content = file_content(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise DeriveError(f"{path} is larger than a problem file may be ({MAX_BYTES:,} bytes).")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise DeriveError(f"{path} is not UTF-8 text, as TOML must be. Save it with the encoding UTF-8.") from None
    _refuse_escaped_latex(text, path)
    try:
        return tomllib.loads(text, parse_float=Decimal)
    except RecursionError:
        raise DeriveError(f"{path} nests its brackets too deeply.") from None
    except ValueError as error:
        raise DeriveError(f"{path} is not valid TOML: {error}.{_advice(text, str(error))}") from None


def _refuse_escaped_latex(text: str, path: str | Path) -> None:
    r"""Between double quotes TOML reads \frac as a form feed and "rac", and \theta as a tab and "heta"."""
    for string in _STRINGS.finditer(text):
        for escape in _ESCAPES.finditer(string["escaped"] or ""):
            if escape["command"] and not _TOML_ESCAPE.fullmatch(escape["command"]):
                line = text.count("\n", 0, string.start() + escape.start()) + 1
                raise DeriveError(
                    f"{path}, line {line}: between double quotes, TOML takes the backslash of {escape[0]} for an "
                    f"escape. Put LaTeX between single quotes, as in '{escape[0]}'."
                )


def _advice(text: str, complaint: str) -> str:
    """The usual causes of the line that tomllib complains of."""
    place = re.search(r"at line (\d+)", complaint)
    line = (text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]).strip()
    causes = {
        r"[“”„‘’]": "Replace its curly quotes with straight ones.",
        r"[\u00a0\u200b\u202f\ufeff]": "Replace its no-break or invisible space with an ordinary one.",
        r"\r": "Save the file with Unix or Windows line ends.",
        r"=\s*-?\d+,\d": "Write decimals with a point.",
        r"=\s*-?(\.\d|\d+\.(?!\d))": "Write a digit on both sides of a decimal point.",
        r"""(^|[{,])\s*[^\s"'=,{]*[^\x00-\x7f][^\s"'=]*\s*=""": "Put a key that is not ASCII between quotes.",
        r"^[\w-]+\s*:": "Write key = value, with an equals sign.",
        r"=\s*\[?\s*[A-Za-z(\\]": "Put text and formulas between quotes.",
    }
    shown = line[:200]
    advice = next((f" {fix}" for pattern, fix in causes.items() if re.search(pattern, shown)), "")
    return f" The line is {shown!r}.{advice}"
