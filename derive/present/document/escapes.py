"""Words in LaTeX and in Markdown. Whatever characters plain text holds, it stays text."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from derive.present.display.notation import Math
from derive.present.document.blocks import Ref, Strong
from derive.present.document.page import NewLine, SetText, Shrunk
from derive.syntax.names import GREEK_LETTERS

_SIGNS = dict(zip("×±≤≥≠∞→≈·", ("times", "pm", "le", "ge", "ne", "infty", "to", "approx", "cdot"), strict=True))
_LETTERS = dict(zip("ßæÆœŒøØłŁı§", ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L", "i", "S"), strict=True))
# These need no package, and no font but Computer Modern, so a fragment compiles under any preamble.
_LATEX = {
    **{character: "\\" + character for character in "&%#{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\ they would be taken for its arguments
    **{letter: f"$\\{name}$" for letter, name in GREEK_LETTERS.items()},
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"$\\{name}$" for sign, name in _SIGNS.items()},
    **{letter: f"\\{name}{{}}" for letter, name in _LETTERS.items()},
    "−": "$-$",
    "$": r"$\$$",
    "_": r"\_",
    "\\": r"$\backslash$",
    "~": r"\~{}",
    "^": r"\^{}",
    '"': "''",
    "`": "{`}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
    "„": ",,",
    "«": "``",
    "»": "''",
    "°": r"$^\circ$",
    "²": "$^2$",
    "³": "$^3$",
    "¿": "?`",
    "¡": "!`",
    "đ": r"{\fontencoding{T1}\selectfont\dj}",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_OGONEK = "\u0328"
_LONGEST_WORD = 14  # characters; a line may break inside a longer one, so that it cannot run out of a table's column
_NAMES = {"tab": "Table", "fig": "Figure"}


def latex(text: SetText) -> str:
    def piece(item: str | Ref) -> str:
        if isinstance(item, Ref) and item.bare:
            return rf"\ref{{{item.label}}}"
        if isinstance(item, Ref):
            return rf"\eqref{{{item.label}}}" if item.kind == "eq" else rf"{_NAMES[item.kind]}~\ref{{{item.label}}}"
        if isinstance(item, Shrunk):
            return rf"\resizebox{{0.95\linewidth}}{{!}}{{${item}$}}"
        if isinstance(item, Math | NewLine):
            return f"${item}$" if isinstance(item, Math) else r" \par\smallskip "
        return rf"\textbf{{{_plain_latex(item)}}}" if isinstance(item, Strong) else _plain_latex(item)

    return "".join(map(piece, _joined(text))).strip()


def _joined(text: SetText) -> Iterator[str | Ref]:
    """Neighbouring pieces of mathematics become one, since two dollar signs together would open a display."""
    for kind, run in groupby((piece for piece in text if piece != ""), key=type):
        alike = list(run)
        yield from [Math(" ".join(map(str, alike)))] if kind is Math else alike


def _plain_latex(text: str) -> str:
    def word(characters: str) -> str:
        letters = [_letter(found[0]) for found in re.finditer(r".[\u0300-\u036f]*", characters)]
        long = len(letters) > _LONGEST_WORD or any("[U+" in letter for letter in letters)
        return (r"\penalty900{}" if long else "").join(letters)

    runs = groupby(unicodedata.normalize("NFD", re.sub(r'(?<!\S)"(?=\S)', "“", text)), key=str.isspace)
    return "".join(" " if space else word("".join(run)) for space, run in runs)


def _letter(cluster: str) -> str:
    """A character with its accents. One that these fonts lack is given by its code, which is better than losing it."""
    whole, base, marks = unicodedata.normalize("NFC", cluster), cluster[0], cluster[1:]
    if whole in _LATEX:
        return _LATEX[whole]
    if not marks and base.isascii():
        return base if base.isprintable() else ""
    if not (base.isascii() and base.isalpha() and all(mark in (*_ACCENTS, _OGONEK) for mark in marks)):
        if (plain := unicodedata.normalize("NFKC", whole)) != whole:
            return _plain_latex(plain)
        return "".join(f"{{[U+{ord(c):04X}]}}" for c in whole if unicodedata.category(c) != "Cf")
    letter = f"\\{base}" if base in "ij" and marks[0] < "\u0320" else base
    for mark in marks:
        letter = (
            rf"{{\fontencoding{{T1}}\selectfont\k{{{letter}}}}}"
            if mark == _OGONEK
            else f"\\{_ACCENTS[mark]}{{{letter}}}"
        )
    return letter


def markdown(text: SetText) -> str:
    def piece(item: str | Ref) -> str:
        if isinstance(item, Ref) and item.bare:
            return str(item.number)
        if isinstance(item, Ref):
            return f"({item.number})" if item.kind == "eq" else f"{_NAMES[item.kind]} {item.number}"
        if isinstance(item, Math):
            return f"${markdown_math(item)}$"
        plain = re.sub(r"[\\`*_\[\]<>&$#|~]", r"\\\g<0>", re.sub(r"\s+", " ", item))
        return f"**{plain.strip()}**{' ' * plain.endswith(' ')}" if isinstance(item, Strong) else plain

    return "".join(map(piece, _joined(text))).strip()


def markdown_math(math: str) -> str:
    r"""A bar would end a table's cell, and GitHub refuses \operatorname."""
    math = re.sub(r"\\operatorname\*(\{[^{}]*\})", r"\\mathop{\\mathrm\1}\\limits", math)
    math = math.replace(r"\operatorname", r"\mathrm")
    return math.replace("|", r"\vert ").strip()


def filled(text: str) -> str:
    """Lines of source that an editor can show. TeX reads a line's end as a space."""
    return textwrap.fill(re.sub(" +", " ", text), 110, break_long_words=False, break_on_hyphens=False)
