"""A graph as lines of code. A target supplies only a table of spellings."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from unicodedata import normalize

from derive.codegen.graph import Node, in_order

_PRECEDENCE = {
    "or": 0,
    "and": 0,
    "add": 2,
    "sub": 2,
    "mul": 3,
    "div": 3,
    "neg": 4,
    **dict.fromkeys(("gt", "ge", "lt", "le", "eq", "ne"), 1),
}
_ATOM = 5
_LONGEST = 92  # of an expression, before its parts get lines of their own
_SIGN_TESTS = ("positive", "nonnegative", "zero", "nonzero")
_TESTS = (*_SIGN_TESTS, "gt", "ge", "lt", "le", "eq", "ne", "and", "or")
RESTS = ("log1p_rest", "expm1_rest", "digamma_rest", "lgamma_rest", "stirling_rest", "hurwitz")
_FUNCTIONS = ("abs", "sqrt", "exp", "expm1", "log", "erf", "erfc", "erfinv", "max", "min")
BALL_OPERATIONS = (*_SIGN_TESTS, *_FUNCTIONS, "where", "either")
OPERATORS = {
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "div": "{} / {}",
    "neg": "-{}",
    "gt": "{} > {}",
    "ge": "{} >= {}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "eq": "{} == {}",
    "ne": "{} != {}",
    "and": "{} & {}",
    "or": "{} | {}",
}


@dataclass(frozen=True)
class Dialect:
    spellings: Mapping[str, str]  # of each operation, with a {} for each argument or {all} for the list of them
    number: Callable[[Fraction], str] = lambda x: repr(float(x))


@dataclass(frozen=True)
class Line:
    name: str
    code: str
    is_test: bool


@dataclass(frozen=True)
class Listing:
    lines: list[Line]
    results: dict[str, str]


@dataclass(frozen=True)
class Output:
    files: dict[str, str]
    left_out: dict[str, str]  # the routines that the target's language cannot express, with the reasons


def calls(prefix: str, names: Iterable[str]) -> dict[str, str]:
    """The spellings of operations that are calls of a function with the same name."""
    return {name: f"{prefix}{name}({{all}})" for name in names}


def high_and_low(x: Fraction) -> tuple[float, float]:
    return float(x), float(x - Fraction(float(x)))


def identifiers(names: Iterable[str], reserved: Callable[[str], bool], taken: Collection[str] = ()) -> dict[str, str]:
    """A distinct identifier for each name: itself where it may be, and otherwise with underscores after it."""
    plain = {name: re.sub(r"\W", "_", normalize("NFKC", name), flags=re.ASCII) for name in names}
    chosen: dict[str, str] = {}
    for name in sorted(plain, key=lambda name: plain[name] != name or reserved(name)):
        identifier = plain[name] if plain[name][0].isalpha() else f"x{plain[name]}"
        while reserved(identifier) or identifier in taken or identifier in chosen.values():
            identifier += "_"
        chosen[name] = identifier
    return {name: chosen[name] for name in plain}


def comment(text: str, width: int = 110, hang: int = 4) -> list[str]:
    """Lines that can neither end a comment or a docstring nor continue one, in any of the targets."""
    harmless = re.sub(r"""[^\w ()\[\]<>=!+*/^,.:;|&~'-]""", " ", text).replace("*/", "* /").replace("/*", "/ *")
    return textwrap.wrap(harmless, width, subsequent_indent=" " * hang, break_on_hyphens=False)


def listing(
    dialect: Dialect,
    inputs: Mapping[str, str],
    labels: Mapping[Node, str],
    reserved: Callable[[str], bool],
    **roots: Node,
) -> Listing:
    """Statements that compute the roots. A node gets a line if it is a root, has a label, is used twice, or is long."""
    nodes = in_order(*roots.values())
    uses = Counter([*roots.values(), *(arg for node in nodes for arg in node.args)])
    renamed = identifiers(labels.values(), reserved, inputs.values())
    result_names = identifiers(roots, reserved, {*inputs.values(), *renamed.values()})
    results = {root: result_names[name] for name, root in roots.items()}
    taken = {*inputs.values(), *renamed.values()}
    fresh = (name for i in count(1) if (name := f"t{i}") not in taken)
    lines: list[Line] = []
    spelt: dict[Node, tuple[str, int]] = {}  # code, and how tightly it binds

    def store(node: Node) -> None:
        name = renamed.pop(labels.get(node, ""), None) or results.get(node) or next(fresh)
        lines.append(Line(name, spelt[node][0], node.op in _TESTS))
        spelt[node] = name, _ATOM

    def spell(node: Node) -> tuple[str, int]:
        if node.number is not None:
            return dialect.number(node.number), _PRECEDENCE["neg"] if node.number < 0 else _ATOM
        if node.op == "input":
            return inputs[node.name], _ATOM
        pattern = dialect.spellings[node.op]
        if pattern != OPERATORS.get(node.op):
            codes = [spelt[arg][0] for arg in node.args]
            return pattern.format(*codes, all=", ".join(codes)), _ATOM
        level, parts = _PRECEDENCE[node.op], []
        for i, arg in enumerate(node.args):
            code, binds = spelt[arg]
            if level == 0:  # the languages disagree on how & and | bind
                bare = binds == _ATOM or arg.op == node.op
            else:  # the order of the operations is part of the error bound
                bare = binds > level or (binds == level and i == 0 and len(node.args) == 2)
            parts.append(code if bare else f"({code})")
        return pattern.format(*parts), level

    for node in nodes:
        for arg in sorted(node.args, key=lambda arg: -len(spelt[arg][0])):
            if len(spell(node)[0]) > _LONGEST and arg.args and not spelt[arg][0].isidentifier():
                store(arg)
        spelt[node] = spell(node)
        if node.args and (uses[node] > 1 or node in labels or node in results):
            store(node)
    return Listing(lines, {name: spelt[root][0] for name, root in roots.items()})
