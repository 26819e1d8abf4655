"""Settles what needs context: which brackets and bars pair up, and whether a word is a symbol or a function."""

import re
from collections.abc import Iterator
from dataclasses import replace

from derive.errors import nearest
from derive.syntax import conditionals, limits
from derive.syntax.functions import FUNCTIONS, function_named
from derive.syntax.lexemes import MOMENTS, Lexeme
from derive.syntax.limits import Unreadable
from derive.syntax.names import GREEK, is_short
from derive.syntax.operators import with_differentials
from derive.syntax.scanner import Scanner
from derive.syntax.vocabulary import Vocabulary

OPERATORS = ("sum", "Sum", "prod", "Product", "Integral")  # as plain text spells them
_UNDER = {"": "posterior", "_posterior": "posterior", "_prior": "prior", "_data": "data", "_m": "data"}
EXPECTATIONS = {moment + suffix: law for moment in MOMENTS for suffix, law in _UNDER.items()}  # and variances
_CLOSERS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}", "cases": "cases", "|": "|"}
_ENDS_OPERAND = ("NUMBER", "WORD", "CLOSE", "_END_BAR", "POSTFIX")
_LAWS_WHEN_ALONE = {"Exp": "Exponential", "E": "Exponential", "P": "Poisson"}


def tokenise(text: str, vocabulary: Vocabulary) -> list[Lexeme]:
    lexemes = _with_prefix_fractions(list(_single_digits(list(Scanner(text, vocabulary)))))
    if vocabulary.printed:
        lexemes = with_differentials(conditionals.resolved(lexemes, vocabulary), vocabulary.names)
    return _Context(lexemes, vocabulary).settle()


def _with_prefix_fractions(lexemes: list[Lexeme]) -> list[Lexeme]:
    """{a \\over b} as {\\frac{a}{b}}."""
    done: list[Lexeme] = []
    opened: list[int] = []
    split: set[int] = set()
    for lexeme in lexemes:
        left, right = Lexeme("OPEN", "{", lexeme.place), Lexeme("CLOSE", "}", lexeme.place)
        if lexeme.kind == "INFIX":
            if not opened or done[opened[-1]].text != "{" or opened[-1] in split:
                raise Unreadable("Put braces round this fraction, as in {a \\over b}", lexeme.place)
            split.add(opened[-1])
            done[opened[-1] + 1 : opened[-1] + 1] = [replace(lexeme, kind="FRACTION"), left]
            done += [right, replace(left)]
            continue
        if lexeme.kind in ("OPEN", "CASES"):
            opened.append(len(done))
        elif lexeme.kind == "CLOSE" and opened and opened.pop() in split:
            done.append(right)
        done.append(lexeme)
    return done


def _single_digits(lexemes: list[Lexeme]) -> Iterator[Lexeme]:
    """TeX gives \\frac one character for an argument without braces: \\tfrac12 is a half."""
    owed: list[int] = [0]  # at each depth of brackets, the arguments that a fraction still waits for
    for lexeme in lexemes:
        while owed[-1] and lexeme.kind == "NUMBER" and len(lexeme.text) > 1 and lexeme.text.isdigit():
            yield replace(lexeme, text=lexeme.text[0])
            lexeme, owed[-1] = Lexeme("NUMBER", lexeme.text[1:], lexeme.place + 1), owed[-1] - 1
        owed[-1] = 2 if lexeme.kind == "FRACTION" else max(owed[-1] - 1, 0)
        if lexeme.kind == "OPEN":
            owed.append(0)
        elif lexeme.kind == "CLOSE" and len(owed) > 1:
            owed.pop()
        yield lexeme


class _Context:
    def __init__(self, lexemes: list[Lexeme], vocabulary: Vocabulary) -> None:
        self.lexemes, self.vocabulary = lexemes, vocabulary
        self.closer: dict[int, int] = {}
        self.inside: dict[int, list[Lexeme]] = {}  # what each bracket holds, deeper brackets apart
        self.relations = [index for index, lexeme in enumerate(lexemes) if lexeme.kind == "RELATION"]

    def kind(self, index: int) -> str:
        return self.lexemes[index].kind if 0 <= index < len(self.lexemes) else ""

    def settle(self) -> list[Lexeme]:
        self.pair_brackets()
        for index, lexeme in enumerate(self.lexemes):
            if lexeme.kind == "WORD":
                lexeme.kind, lexeme.text = self.meaning(index)
            elif lexeme.text == "[" and self.kind(index - 1) == "ROOT":
                lexeme.kind = "_INDEX"
            elif lexeme.kind == "RELATION" and self.kind(index - 1) == "KEYWORD":
                lexeme.kind = "SPARE"
            elif lexeme.kind == "_COMMA" and self.kind(index + 1) in ("_COLUMN", "_ROW"):
                lexeme.kind = "SPARE"  # the punctuation of a cases environment
        return [lexeme for lexeme in self.lexemes if lexeme.kind != "SPARE"]

    def pair_brackets(self) -> None:
        opened: list[int] = []
        for index, lexeme in enumerate(self.lexemes):
            opener = self.lexemes[opened[-1]] if opened else None
            if opener:
                self.inside[opened[-1]].append(lexeme)
            if lexeme.kind == "BAR" and opener and opener.kind == "BAR" and self.kind(index - 1) in _ENDS_OPERAND:
                lexeme.kind = "_END_BAR"
            if lexeme.kind in ("_COLUMN", "_ROW") and not (opener and opener.kind == "CASES"):
                lexeme.kind = "_AND" if self.joins_relations(index) else "SPARE"
            if lexeme.kind in ("OPEN", "CASES", "BAR"):
                opened.append(index)
                self.inside[index] = []
                if len(opened) > limits.NESTING:
                    raise Unreadable(f"Brackets may be nested {limits.NESTING} deep at most", lexeme.place)
            elif lexeme.kind in ("CLOSE", "_END_BAR"):
                if opener is None:
                    raise Unreadable(f"The bracket '{lexeme.text}' closes nothing", lexeme.place)
                if opener.kind == "BAR" and lexeme.kind == "CLOSE":
                    advice = "" if self.vocabulary.printed else ". A conditional may stand only in a claim"
                    raise Unreadable(f"This bar is never closed{advice}", opener.place)
                if _CLOSERS[opener.text] != lexeme.text:
                    raise Unreadable(f"The bracket '{opener.text}' is closed by '{lexeme.text}'", opener.place)
                self.closer[opened.pop()] = index
        if opened:
            opener = self.lexemes[opened[-1]]
            raise Unreadable(f"The bracket '{opener.text}' is never closed", opener.place)

    def joins_relations(self, index: int) -> bool:
        """Whether this & means `and`. In LaTeX it may only align lines, which \\\\ breaks."""
        lexeme = self.lexemes[index]
        neighbours = self.lexemes[max(index - 1, 0) : index + 4]
        if re.match(r"-(\\\\|&)+-", "".join(other.text for other in neighbours)):
            raise Unreadable("A minus sign stands on both sides of this break; write it once", lexeme.place)
        if lexeme.kind == "_ROW" or not self.vocabulary.latex:
            return lexeme.kind == "_COLUMN"
        aligns = {self.kind(index - 1), self.kind(index + 1)} & {"RELATION", "SPARE", "_COLUMN", "_ROW"}
        return not aligns and bool(self.relations) and self.relations[0] < index < self.relations[-1]

    def is_moment(self, index: int) -> bool:
        return self.kind(index) == "WORD" and self.lexemes[index].text.partition("_")[0] in MOMENTS

    def moment(self, index: int) -> str:
        """The name of an expectation or a variance, with a paper's subscript turned into ours."""
        lexeme = self.lexemes[index]
        stem, _, subscript = lexeme.text.partition("_")
        if lexeme.text in EXPECTATIONS:
            return lexeme.text
        # Beside an expectation that is marked as the posterior's, E_\theta is likely to be the prior's.
        contrasted = any(other.text.endswith("_posterior") for other in self.lexemes)
        if subscript == "theta" and not contrasted:
            return stem
        raise Unreadable(
            f"{lexeme.text} does not say which law it is under. Write {stem}[...] for the posterior, "
            f"{stem}_{{prior}}[...] for the prior, or {stem}_{{data}}[...] for the data",
            lexeme.place,
        )

    def after_scripts(self, index: int) -> int:
        while self.kind(index) in ("SUBSCRIPT", "POWER"):
            index = self.closer.get(index + 1, index + 1) + 1
        return index

    def is_keyword(self, index: int) -> bool:
        before, after = self.kind(index - 1), self.lexemes[index + 1 : index + 2]
        if not (self.vocabulary.distributions and before in ("OPEN", "_COMMA") and after and after[0].text == "="):
            return False
        opener = max((start for start, end in self.closer.items() if start < index < end), default=0)
        return self.kind(opener - 1) == "FUNCTION" and self.lexemes[opener - 1].text.startswith("~")

    def meaning(self, index: int) -> tuple[str, str]:
        """The terminal and the text of a word. A distribution's name is marked by ~."""
        lexeme, vocabulary = self.lexemes[index], self.vocabulary
        word, bracket = lexeme.text, self.after_scripts(index + 1)
        if self.is_keyword(index):
            return "KEYWORD", word
        function = function_named(word)
        if self.kind(bracket) != "OPEN":
            if word == "Indicator" and bracket > index + 1:  # \mathbf{1}_{\{x > 0\}}
                self.lexemes[index + 1].kind = "SPARE"
                return "FUNCTION", word
            is_function = function and word not in GREEK and word not in vocabulary.names
            return ("BARE_FUNCTION", function) if function and is_function else ("NAME", word)
        held = [inner.kind for inner in self.inside[bracket]]
        count, compares = 1 + held.count("_COMMA"), "RELATION" in held
        direct = bracket == index + 1
        if self.lexemes[bracket].text == "(" and vocabulary.printed and word in (*vocabulary.functions, *OPERATORS):
            return "FUNCTION", word
        if direct and (distribution := self.distribution(index, count, compares)):
            return "FUNCTION", f"~{distribution}"
        if self.is_moment(index):
            marked = word in EXPECTATIONS and (self.lexemes[bracket].text == "[" or word.endswith("_posterior"))
            if vocabulary.printed and (word not in vocabulary.names or marked):
                return "FUNCTION", self.moment(index)
            if marked:
                raise Unreadable("An expectation may stand only in a claim", lexeme.place)
        if word == "C" and count == 2:
            return "FUNCTION", "binomial"
        if word == "I" and compares:
            return "FUNCTION", "Indicator"
        if word == "B" and count > 1:
            return "FUNCTION", "beta"
        if word == "U" and count == 3:
            return "FUNCTION", "hyperu"
        if word in ("K", "I") and self.kind(index + 1) == "SUBSCRIPT":
            return "FUNCTION", f"bessel{word.lower()}"
        if function and (word not in GREEK or self.greek_is_called(word, count, index, bracket)):
            return "FUNCTION", function
        if count == 1 and not compares and (is_short(word) or word in vocabulary.names or lexeme.upright) or not direct:
            return "NAME", word
        known = [*FUNCTIONS, *vocabulary.distributions]
        advice = nearest(word, known) or f" For a product, write {word}*(...)."
        what = "function or distribution" if vocabulary.distributions else "function"
        raise Unreadable(f"'{word}' is not a known {what}.{advice}", lexeme.place)

    def distribution(self, index: int, count: int, compares: bool) -> str | None:
        """The family that a call names. Gamma(r) is a function, and so are beta(p, q) and B(p, q) inside a density."""
        word, vocabulary = self.lexemes[index].text, self.vocabulary
        if not vocabulary.distributions:
            return None
        alone = index == 0 and self.closer[1] == len(self.lexemes) - 1
        outside = [lexeme for i, lexeme in enumerate(self.lexemes) if not index < i < self.closer[index + 1]]
        in_density = any(lexeme.kind == "POWER" for lexeme in outside)
        if alone and word in _LAWS_WHEN_ALONE and word not in vocabulary.names and self.kind(2) != "SIGN":
            return vocabulary.distribution(_LAWS_WHEN_ALONE[word])
        if word == "B" and count == 2 and not in_density and (alone or self.lexemes[index].upright):
            if not vocabulary.printed:
                raise Unreadable(
                    "B can be the beta law or the binomial. Write Beta or Binomial", self.lexemes[index].place
                )
            return vocabulary.distribution("Beta")
        family = vocabulary.distribution(word)
        if len(word) == 1:
            return family if count == 2 else None
        if compares or function_named(word) is None:
            return family
        if count == 1 or index > 0 and self.lexemes[index - 1].text == "/":
            return None
        spelt_out = word in vocabulary.distributions and not (vocabulary.printed and word == "Gamma")
        return family if spelt_out or not in_density else None

    def greek_is_called(self, word: str, count: int, index: int, bracket: int) -> bool:
        """Whether \\gamma(x), \\psi(x) and the like are functions here, and not products."""
        latex, names = self.vocabulary.latex, self.vocabulary.names
        if count > 1:
            return True
        if word == "beta":
            return False
        if word == "gamma":
            return not latex and bracket == index + 1
        if word in ("phi", "zeta"):
            return word not in names and (bool(names) or self.lexemes[index].upright or word == "zeta" and not latex)
        return word not in names or not latex
