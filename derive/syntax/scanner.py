"""Cuts text into words, numbers and marks. What LaTeX adds for looks alone (spacing, bracket sizes) is passed over."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from derive.errors import nearest
from derive.syntax.functions import FUNCTIONS, function_named
from derive.syntax.idioms import restated
from derive.syntax.indexed import ROWS, WHOLE_RANGE
from derive.syntax.lexemes import ALSO, MOMENTS, Lexeme
from derive.syntax.limits import Unreadable
from derive.syntax.marks import MARK, MARKS
from derive.syntax.names import ACCENTS, GREEK, GREEK_LETTERS, as_known, is_short
from derive.syntax.operators import OPERATOR, limits_of
from derive.syntax.patterns import (
    BRACED,
    ENDING,
    FONT,
    GIVEN,
    INTERVAL,
    LOOKS,
    NUMBERING,
    OPENING,
    ROUND,
    SCRIPT,
    WRAPPING,
    Cursor,
    bounds_of,
)
from derive.syntax.vocabulary import Vocabulary

_KEYWORDS = {"and": ("_AND", "and"), "or": ("_OR", "or"), "otherwise": ("WORD", "True"), "else": ("WORD", "True")}
_LOOKS = re.compile(f"{LOOKS}*")
_END = re.compile(r"\Z")
_ROW = re.compile(r"\\\\(?:\[-?[0-9.]+(?:pt|mm|cm|em|ex)\])?")
_MEMBERSHIP = re.compile(rf"(?:\\in(?![A-Za-z])|∈)\s*{INTERVAL}")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_LATEX_NUMBER = re.compile(r"[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?")
_RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻ⁿ", "0123456789+-n")
_SUPERSCRIPT = re.compile("([⁺⁻]?)([⁰¹²³⁴⁵⁶⁷⁸⁹]+|ⁿ)")
_LOWERED = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_GREEK_LETTER = f"[{''.join(GREEK_LETTERS)}]"
_PLAIN_WORD = re.compile(rf"{_GREEK_LETTER}[0-9]*|[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)*")
_LETTERS = re.compile(rf"{_GREEK_LETTER}|[A-Za-z]+")
_STYLED = re.compile(rf"{FONT}\s*\{{\s*((?:\\?[A-Za-z])(?:[A-Za-z0-9]|\\?_)*)\s*\}}|{FONT} +([A-Za-z])")
_ACCENTED = re.compile(rf"\\({'|'.join(ACCENTS)})(?![A-Za-z])\s*({BRACED}|\\[A-Za-z]+|[A-Za-z])")
_COMMAND = re.compile(r"\\([A-Za-z]+)")
_LABEL = rf"\\?[A-Za-z0-9]+|{_GREEK_LETTER}"
_SET_LABEL = rf"\s*(?:{FONT}\s*\{{\s*(?:{_LABEL})\s*\}}|(?:\\rm\s+)?(?:{_LABEL}))\s*"
_SUBSCRIPT = re.compile(  # of an order statistic x_{i:m:n} or a record x_{U(i)}, only the rank is kept
    rf"""\s*_\s*(?: \{{((?:{_SET_LABEL},)*{_SET_LABEL})\}} | {FONT}\{{({_LABEL})\}} | \{{[UL]?\(({_LABEL})\)\}}
    | \{{\(?(\w+)(?:\s*:\s*\w+)+\)?\}} | (\\[A-Za-z]+ | [0-9]+ | [A-Za-z] | {_GREEK_LETTER}) ) | ([₀-₉]+)""",
    re.VERBOSE,
)
_POWER_FIRST = re.compile(rf"\^({SCRIPT})(?=\s*_)")
_GROUPED = re.compile(rf"\{{\s*((?:\\[a-z]+\s*)?(?:{BRACED}|\\?[A-Za-z]+))\s*\}}(?=\s*_[^+])")  # as in {{x}}_i
_UNDER_POSTERIOR = re.compile(rf"[_^](?=\{{[^{{}}]*{GIVEN}){BRACED}")
_SQUARE = re.compile(r"\^(?:2|\{2\})")
_STAR = r"(?:\*|\\ast|\\star)"
_STARS = re.compile(rf"\^(?:(?P<one>{_STAR})|\{{(?P<stars>(?:\s*{_STAR})+)\s*(?P<power>\d?)\s*\}})")
_TAG = re.compile(
    rf"\^\{{\s*(?:{FONT}\s*\{{\s*(\w+)\s*\}}|\\rm\s+(\w+)|([A-Z]{{2,}}|Bayes)|\((\d)\))\s*\}}|\^{FONT}\{{(\w+)\}}"
)
_INCOMPLETE_BETA = re.compile(rf"\s*_({SCRIPT}){OPENING}(?=(?:[^(),]|{ROUND})*+,)")
_PRIMES = re.compile(r"['′]+|\^\{(?:\\prime\s*)+\}|\^\\prime")
_BRACKET_AHEAD = re.compile(OPENING)
_COMBINING = {"\u0304": "bar", "\u0305": "bar", "\u0302": "hat", "\u0303": "tilde"}


def looks_like_latex(text: str) -> bool:
    return "\\" in text or "$" in text or ("*" not in text and ("^{" in text or "_{" in text))


def _spelt(word: str) -> str:
    """A letter or a command as a name: α and \\alpha are alpha, \\vartheta is theta."""
    word = word.replace("\\", "")
    if word.removeprefix("var") in GREEK:
        return word.removeprefix("var")
    return GREEK_LETTERS.get(word[:1], word[:1]) + word[1:]


def _label(subscript: re.Match[str]) -> str:
    """A subscript as the end of a name: {\\mathrm{new},A} is new_A."""
    bare = re.sub(rf"{FONT}(?![A-Za-z])|\\rm\s|[{{}}\s]", "", subscript[subscript.lastindex or 0])
    return "_".join(map(_spelt, bare.translate(_LOWERED).split(",")))


def _count_of_primes(primes: re.Match[str]) -> int:
    return primes[0].count("prime") or len(primes[0])


@contextmanager
def _pointing_at(place: int) -> Iterator[None]:
    """A fault in a part or a restatement of the text is shown where that starts."""
    try:
        yield
    except Unreadable as error:
        error.place = place
        raise


class Scanner(Cursor):
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        super().__init__(text)
        self.vocabulary, self.latex, self.names = vocabulary, vocabulary.latex, vocabulary.names

    def __iter__(self) -> Iterator[Lexeme]:
        self.take(WRAPPING)
        if not self.vocabulary.printed and (number := re.search(NUMBERING, self.text)):
            raise Unreadable("This looks like an equation's number. Remove it", number.start())
        return self.lexemes(ENDING)

    def inner(self, text: str, place: int) -> Iterator[Lexeme]:
        """The lexemes of a part of the text, or of a restatement of it."""
        with _pointing_at(place):
            yield from (replace(lexeme, place=place) for lexeme in Scanner(text, self.vocabulary).lexemes(_END))

    def idiom(self) -> tuple[str, int] | None:
        with _pointing_at(self.place):
            return restated(self.text, self.place, self.vocabulary)

    def lexemes(self, ending: re.Pattern[str]) -> Iterator[Lexeme]:
        cases = "cases}" in self.text
        while self.take(_LOOKS) and not ending.match(self.text, self.place):
            start = self.place
            if idiom := self.idiom():
                plainer, self.place = idiom
                yield from self.inner(plainer, start)
            elif match := self.take(OPERATOR):
                yield from self.operator(match)
            elif match := self.take(_MEMBERSHIP):
                for again, (sign, end) in zip(("", ALSO), bounds_of(match), strict=False):
                    yield Lexeme("RELATION", again + sign, start)
                    yield from self.inner(end, start)
            elif self.take(_ROW):
                if (doubled := _COMMAND.match(self.text, start + 1)) and len(doubled[1]) > 1 and not cases:
                    raise Unreadable(f"The backslash of {doubled[0]} is doubled; write it once", start)
                yield Lexeme("_ROW", "\\\\", start)
            elif self.latex and _GROUPED.match(self.text, start) and self.text[start - 1 : start] not in ("^", "_"):
                yield from self.word()
            elif match := self.take(MARK):
                yield Lexeme(*MARKS[match[0]], start)
            elif match := self.take(_LATEX_NUMBER if self.latex else _NUMBER):
                yield Lexeme("NUMBER", match[0], start)
            elif match := self.take(_SUPERSCRIPT):
                sign, size = (part.translate(_RAISED) for part in match.groups())
                raised = [("SIGN", sign or "+"), ("WORD" if size == "n" else "NUMBER", size)]
                yield from (Lexeme(*part, start) for part in [("POWER", "^"), ("OPEN", "("), *raised, ("CLOSE", ")")])
            else:
                yield from self.word()

    def operator(self, match: re.Match[str]) -> Iterator[Lexeme]:
        """A sum, a product or an integral, and then its two limits in brackets."""
        start = match.start()
        with _pointing_at(start):
            kind, index, low, high = limits_of(match)
        if not self.vocabulary.printed:
            advice = "Work it out" if kind == "integral" else "Name the statistic instead, such as s"
            raise Unreadable(f"{match['sign']} may stand only in a claim. {advice}", start)
        missing = [Lexeme("NAME", (WHOLE_RANGE if kind == "integral" else ROWS).name, start)]
        yield from (Lexeme("SERIES", f"{kind}:{index}", start), Lexeme("OPEN", "(", start))
        yield from self.inner(low, start) if low else missing
        yield Lexeme("_COMMA", ",", start)
        yield from self.inner(high, start) if high else missing
        yield Lexeme("CLOSE", ")", start)

    def word(self) -> Iterator[Lexeme]:
        start = self.place
        name, styled = self.stem()
        if name in _KEYWORDS:
            yield Lexeme(*_KEYWORDS[name], start)
            return
        if accent := _COMBINING.get(self.text[self.place : self.place + 1]):
            name, self.place = name + accent, self.place + 1
        if name == "psi" and (primes := self.take(_PRIMES)):
            parts = [("WORD", "digamma"), ("SUBSCRIPT", "_"), ("NUMBER", str(_count_of_primes(primes)))]
            yield from (Lexeme(*part, start) for part in parts)
            return
        if name in ("I", "B") and (point := self.take(_INCOMPLETE_BETA)):
            function = "betainc_regularised" if name == "I" else "beta"
            yield from self.inner(rf"\mathrm{{{function}}}({point[1]},", start)
            return
        if name in MOMENTS and self.take(_UNDER_POSTERIOR):
            name += "_posterior"
        power = None
        if not self.takes_scripts(name, styled):
            name, power = self.scripted(name)
        name = self.vocabulary.parameter_spelt(name)
        if f"{name}2" in self.names and name not in self.names and not power and self.take(_SQUARE):
            name += "2"  # the problem's own symbol for a variance
        yield Lexeme("WORD", as_known(name, self.names), start, styled)
        if power:
            yield from self.inner(f"^{power}", start)

    def scripted(self, stem: str) -> tuple[str, str | None]:
        r"""The name with its subscript and its marks, in any order; and a power that stands among them: \sigma^2_0."""
        marks, power = self.marks(stem)
        first = _POWER_FIRST.match(self.text, self.place)
        if first and stem != "e" and (self.latex or first[1].isdigit()):  # in plain text, x^k_1 is a power k_1
            power, self.place = first[1], first.end()
        subscript = None if self.text.startswith("_+", self.place) else self.take(_SUBSCRIPT)
        later, later_power = self.marks(stem)
        return "_".join([stem, *([_label(subscript)] if subscript else []), *marks, *later]), power or later_power

    def marks(self, stem: str) -> tuple[list[str], str | None]:
        r"""In print, primes, stars and a word above the line are part of a name: a', a^*, \hat\theta^{MLE}."""
        if not self.vocabulary.printed or function_named(stem) and stem not in GREEK:
            return [], None
        if primes := self.take(_PRIMES):
            return ["prime"] * _count_of_primes(primes), None
        if stars := self.take(_STARS):
            return ["star"] * len(re.findall(_STAR, stars[0])), stars["power"] or None
        tag = _TAG.match(self.text, self.place)
        if not tag or stem in ("e", *MOMENTS) or (label := tag[tag.lastindex or 0]) in self.names:
            return [], None
        if stem.endswith(tuple(ACCENTS.values())) or not set(label) <= set(self.names):
            self.place = tag.end()
            return [label], None
        return [], None

    def takes_scripts(self, name: str, styled: bool) -> bool:
        """Whether a subscript here is an argument, as in K_\\nu(x), and not part of a name, as in K_1(a - \\theta)."""
        if name not in ("K", "I", "psi") or styled:
            return name in ("log", "K")
        subscript = _SUBSCRIPT.match(self.text, self.place)
        if subscript is None:
            return True
        label = _label(subscript)
        constant = name == "I" or name == "K" and label.isdigit()
        known = as_known(f"{name}_{label}", self.names) in self.names if self.names else constant
        return not known and _BRACKET_AHEAD.match(self.text, subscript.end()) is not None

    def stem(self) -> tuple[str, bool]:
        """The next name without its subscript, and whether it is set in a font of its own."""
        start = self.place
        if match := self.take(_GROUPED):
            return self.one_word(match[1], start), False
        if match := self.take(_STYLED):
            return _spelt(match[1] or match[2]), True
        if match := self.take(_ACCENTED):
            letter, mark, subscript = self.one_word(match[2], start).partition("_")
            return letter + ACCENTS[match[1]] + mark + subscript, False
        if match := self.take(_COMMAND):
            name = _spelt(match[1])
            if name in GREEK or name == "ell" or function_named(name):
                return name, False
            commands = [*GREEK, *FUNCTIONS, *(mark[1:] for mark in MARKS if mark.startswith("\\"))]
            raise Unreadable(f"The command \\{name} is not known.{nearest(name, commands)}", start)
        whole = self.take(_PLAIN_WORD)
        if whole is None:
            raise Unreadable(f"The character {self.text[start]!r} has no meaning here", start)
        if not self.latex or whole[0] in self.names or whole[0] in FUNCTIONS:
            return _spelt(whole[0]), False
        self.place = start
        return self.letters(), False

    def one_word(self, text: str, place: int) -> str:
        """The name under an accent, or in braces before a subscript."""
        lexemes = [lexeme for lexeme in self.inner(text, place) if lexeme.text not in ("{", "}")]
        if len(lexemes) != 1 or lexemes[0].kind != "WORD":
            raise Unreadable("An accent or a subscript may stand only on one letter", place)
        return lexemes[0].text

    def letters(self) -> str:
        """In LaTeX a run of letters is a product, unless it spells something that we know."""
        start = self.place
        match = self.take(_LETTERS)
        assert match is not None
        run = _spelt(match[0])
        spelt_by_known = set(match[0]) <= set(self.names) and len(match[0]) > 1  # nu, in a problem with n and u
        words = (*self.names, *_KEYWORDS, "True", "Var", "data")
        if is_short(run) and not spelt_by_known or function_named(run) or run in words:
            return run
        called = _BRACKET_AHEAD.match(self.text, self.place) and (len(run) > 2 or self.vocabulary.distribution(run))
        keyword = self.text[self.place :].lstrip().startswith("=") and self.text[:start].rstrip().endswith(("(", ","))
        if (called or keyword) and not set(run) <= set(self.names):
            return run
        self.place = start + 1
        return run[0]
