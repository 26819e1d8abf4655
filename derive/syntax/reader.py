"""Reads all of an input or refuses it, pointing at the place."""

import numbers
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, TypeAlias

import sympy as sp
from lark import Lark, Token, Tree, UnexpectedToken
from sympy.core.function import AppliedUndef
from sympy.logic.boolalg import Boolean

from derive.core.symbols import Bound, symbol
from derive.errors import DeriveError
from derive.syntax import limits
from derive.syntax.builder import Builder, exact_number
from derive.syntax.limits import Unreadable
from derive.syntax.printed import LiteralBuilder, PrintedBuilder
from derive.syntax.scanner import looks_like_latex
from derive.syntax.tokens import tokenise
from derive.syntax.vocabulary import Vocabulary

Source: TypeAlias = str | float | numbers.Real | Decimal | sp.Basic
_SHOWN = 60  # characters on each side of a fault


def read_expression(
    source: Source,
    *,
    distributions: Collection[str] = (),
    expectations: bool = False,
    latex: bool | None = None,
    names: Collection[str] = (),
) -> sp.Expr:
    """The expression that plain text, LaTeX, a number or a SymPy expression stands for.

    A call of one of `distributions` becomes a Call, and E[...] an Expect if `expectations`. `latex` says which
    the text is, where the caller knows. `names` are the symbols already in use: they settle whether the LaTeX
    `eps` is one name or three, and whether `\\phi(x)` is a product.
    """
    if not isinstance(source, str):
        expr = _adopt(source)
        if not isinstance(expr, sp.Expr):
            raise DeriveError(f"An expression is needed, not {source}.")
        return expr
    vocabulary = Vocabulary(
        looks_like_latex(source) if latex is None else latex, names, distributions, printed=expectations
    )
    return _read(source, vocabulary, _builder(source, vocabulary).value)


def read_printed(text: str, vocabulary: Vocabulary, relation: bool = False) -> sp.Basic:
    """A formula of a claim with nothing collected or cancelled, so that a slip of the pen is still one edit."""
    builder = PrintedBuilder(text, vocabulary)
    if relation:
        return _read(text, vocabulary, builder.relation)
    _read(text, vocabulary, builder.value)  # only the worked-out form shows a division by zero or a huge number
    return _read(text, vocabulary, LiteralBuilder(text, vocabulary).value)


def read_relation(
    source: Source, *, expectations: bool = False, latex: bool | None = None, names: Collection[str] = ()
) -> Boolean:
    """A relation, a chain such as 0 < x < 1, or several joined by `and` and `or`."""
    if not isinstance(source, str):
        relation = _adopt(source)
        if isinstance(relation, sp.Expr):
            raise DeriveError(f"A relation is needed, such as x > 0, not {source}.")
        return relation
    vocabulary = Vocabulary(looks_like_latex(source) if latex is None else latex, names, printed=expectations)
    return _read(source, vocabulary, _builder(source, vocabulary).relation)


def read_name(text: str | sp.Symbol) -> sp.Symbol:
    name = read_expression(text)
    if not isinstance(name, sp.Symbol):
        constant = " It is a constant; choose another name." if isinstance(name, sp.NumberSymbol) else ""
        raise DeriveError(f"'{text}' is not the name of a symbol, such as theta or c_L.{constant}")
    return name


def _builder(text: str, vocabulary: Vocabulary) -> Builder:
    return (PrintedBuilder if vocabulary.printed else Builder)(text, vocabulary)


@cache
def _parser() -> Lark:
    return Lark(files(__package__).joinpath("grammar.lark").read_text("utf-8"), parser="lalr", lexer="basic")


def _parse(text: str, vocabulary: Vocabulary) -> Tree | Token:
    lexemes = tokenise(text, vocabulary)
    if not lexemes:
        raise DeriveError("The expression is empty.")
    parser = _parser().parse_interactive()
    try:
        for lexeme in lexemes:
            parser.feed_token(Token(lexeme.kind, lexeme.text, lexeme.place))
        return parser.feed_eof()
    except UnexpectedToken as error:
        if error.token.type == "$END":
            raise Unreadable("The expression stops short", len(text.rstrip())) from None
        raise Unreadable(f"'{error.token}' is out of place", error.token.start_pos) from None


def _read(text: str, vocabulary: Vocabulary, build: Callable[[Tree | Token], sp.Basic]) -> sp.Basic:
    if len(text) > limits.LENGTH:
        raise DeriveError(f"An expression may have {limits.LENGTH} characters at most; this has {len(text)}.")
    try:
        return build(_parse(text, vocabulary))
    except Unreadable as error:
        raise DeriveError(_pointing(str(error), text, error.place or 0)) from None


def _pointing(message: str, text: str, place: int) -> str:
    start, end = max(place - _SHOWN, 0), place + _SHOWN
    before, after = ("..." if start else "") + text[start:place], text[place:end] + ("..." if text[end:] else "")
    line = "".join(character if character.isprintable() else " " for character in before + after)
    return f"{message}{'' if message[-1] in '.?' else '.'}\n  {line}\n  {' ' * len(before)}^"


def _adopt(source: Any) -> sp.Basic:
    """A number or a SymPy object in our own terms: symbols by their names, and decimals exact."""
    if isinstance(source, bool) or not isinstance(source, sp.Basic | numbers.Real | Decimal):
        raise DeriveError(f"Text, a number or a SymPy expression is needed, not {source!r}.")
    if not isinstance(source, sp.Basic):
        if not isinstance(source, numbers.Rational):
            return _decimal(str(source))
        source = sp.Rational(int(source.numerator), int(source.denominator))
    if unknown := sorted(call.name for call in source.atoms(AppliedUndef)):
        raise DeriveError(f"'{unknown[0]}' is not a known function.")
    for number in source.atoms(sp.Rational):
        limits.check_product([number])
    limits.check_real(source)
    symbols = {s: _renamed(s) for s in source.atoms(sp.Symbol) if not isinstance(s, Bound)}
    return source.xreplace(symbols | {number: _decimal(str(number)) for number in source.atoms(sp.Float)})


def _renamed(foreign: sp.Symbol) -> sp.Symbol:
    plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]+", foreign.name)
    return symbol("lambda" if foreign.name == "lamda" else foreign.name) if plain else read_name(foreign.name)


def _decimal(text: str) -> sp.Expr:
    number = Decimal(text)
    if number.is_nan():
        raise DeriveError("A number is needed, not NaN.")
    return exact_number(text) if number.is_finite() else sp.oo if number > 0 else -sp.oo
