"""A graph as lines of code. A target supplies only a table of spellings."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, count
from typing import Any, Literal
from unicodedata import normalize

from derive.codegen.graph import METHODS, SIGN_TESTS, TESTS, Node, in_order

Kind = Literal["number", "test", "pair"]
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
_WORD = re.compile(r"(?<![.\w])[A-Za-z]\w*")
_LONGEST = 92  # of an expression, before its parts get lines of their own
RESTS = ("log1p_rest", "expm1_rest", "digamma_rest", "lgamma_rest", "stirling_rest", "kummer_rest", "hurwitz")
STEPPED = ("digamma_rest", "lgamma_rest", "kummer_rest", "hurwitz")  # these loop for small arguments
TAILS = ("gamma_below", "gamma_above", "beta_below")
LAWS = (*TAILS, "gamma_quantile", "beta_quantile", "student_quantile")
_FUNCTIONS = ("abs", "sqrt", "exp", "expm1", "log", "erf", "erfc", "erfinv", "lambertw", "max", "min", "floor")
BALL_OPERATIONS = (*SIGN_TESTS, *_FUNCTIONS, *LAWS, "where", "either", "exact", "or_else")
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
    closure: Callable[[str, list[str]], str]  # from the name of a body and the numbers that it takes from outside
    number: Callable[[Fraction], str] = lambda x: repr(float(x))
    apart: Collection[str] = ()  # operations that get a line of their own, as their operands do


@dataclass(frozen=True)
class Line:
    name: str
    code: str
    kind: Kind = "number"
    operation: str = ""
    operands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Listing:
    name: str  # of the function
    parameters: list[str]
    lines: list[Line]
    results: dict[str, str]
    operations: Counter[str]  # how often it has each, without those of its bodies
    bodies: list["Listing"]  # the functions that its methods call, each after those that it calls itself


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


class Identifiers:
    """The identifiers of one function."""

    def __init__(self, arguments: Mapping[Any, str], reserved: Callable[[str], bool]) -> None:
        self.arguments, self._reserved = arguments, reserved
        self._taken = set(arguments.values())

    def unused(self, label: str | None) -> str:
        """The label itself, or else with a number. Without a label: t1, t2, ..."""
        stem = identifiers([label], self._reserved)[label] if label else "t"
        candidates = chain([stem] if label else [], (f"{stem}{i}" for i in count(2 if label else 1)))
        self._taken.add(name := next(c for c in candidates if c not in self._taken and not self._reserved(c)))
        return name


def words(code: str) -> list[str]:
    return _WORD.findall(code)


def renamed(code: str, names: Mapping[str, str]) -> str:
    return _WORD.sub(lambda word: names.get(word[0], word[0]), code)


def with_names_reused(code: Listing) -> Listing:
    """Each temporary takes the name of one that is no longer needed. That frees its array, so few crowd the cache."""
    last_uses = {word: i for i, line in enumerate(code.lines) for word in words(line.code)}
    names: dict[str, str] = {}
    lines, free = [], []
    for i, line in enumerate(code.lines):
        free += [names[old] for old in names if last_uses.get(old) == i and old not in code.results.values()]
        if re.fullmatch(r"t\d+", line.name):
            names[line.name] = free.pop() if free else line.name
        lines.append(replace(line, name=renamed(line.name, names), code=renamed(line.code, names)))
    return replace(code, lines=lines, results={key: renamed(result, names) for key, result in code.results.items()})


def comment(text: str, width: int = 110, hang: int = 4) -> list[str]:
    """Lines that can neither end a comment or a docstring nor continue one, in any of the targets."""
    harmless = re.sub(r"""[^\w ()\[\]<>=!+*/^,.:;|&~'-]""", " ", text).replace("*/", "* /").replace("/*", "/ *")
    return textwrap.wrap(harmless, width, subsequent_indent=" " * hang, break_on_hyphens=False)


def listing(
    dialect: Dialect,
    name: str,
    inputs: Mapping[Node, str],
    labels: Mapping[Node, str],
    reserved: Callable[[str], bool],
    **roots: Node,
) -> Listing:
    """A function that computes the roots. A node gets a line if it is a root, has a label, recurs, or is long."""
    nodes = in_order(*roots.values(), given=inputs)
    uses = Counter([*roots.values(), *(arg for node in nodes if node not in inputs for arg in node.args)])
    wanted = {**{root: result for result, root in roots.items()}, **labels}
    names = Identifiers(inputs, reserved)
    lines: list[Line] = []
    bodies: list[Listing] = []
    depths: Counter[Node] = Counter()  # how many operations that are apart lie on the longest way to each node
    spelt = {node: (code, _ATOM) for node, code in inputs.items()}  # code, and how tightly it binds

    def store(node: Node) -> None:
        if node.args and not spelt[node][0].isidentifier():
            kind: Kind = "test" if node.op in TESTS else "pair" if node.op in METHODS else "number"
            operands = tuple(spelt[arg][0] for arg in node.args)
            lines.append(Line(names.unused(wanted.get(node)), spelt[node][0], kind, node.op, operands))
            spelt[node] = lines[-1].name, _ATOM

    def spell_closure(node: Node) -> tuple[str, int]:
        assert node.body
        for arg in node.args:
            store(arg)
        captured = {arg: spelt[arg][0] for arg in node.args}
        variable = node.body.variable.name[1:].split("_")[0]
        own = {node.body.variable: identifiers([variable], reserved, captured.values())[variable], **captured}
        results = dict(zip(("value", "error"), node.body.results, strict=False))
        number = 1 + sum(body.name.rpartition("_")[0] == name for body in bodies)
        body = listing(dialect, f"{name}_{number}", own, labels, reserved, **results)
        bodies.extend([*body.bodies, body])
        return dialect.closure(body.name, [*captured.values()]), _ATOM

    for node in nodes:
        if node in inputs:
            continue
        if node.body:
            spelt[node] = spell_closure(node)
            continue
        for arg in sorted(node.args, key=lambda arg: -len(spelt[arg][0])):
            if len(_spelt(node, dialect, spelt)[0]) > _LONGEST and not arg.body:
                store(arg)
        depths[node] = max((depths[arg] for arg in node.args), default=0) + (node.op in dialect.apart)
        for arg in node.args:  # a quotient that need not wait for such an operation can then be begun before it
            if node.op in dialect.apart or (arg.op == "div" and depths[arg] < depths[node]):
                store(arg)
        spelt[node] = _spelt(node, dialect, spelt)
        if uses[node] > 1 or node in wanted or node.op in (*METHODS, *dialect.apart):
            store(node)
    results = {key: spelt[root][0] for key, root in roots.items()}
    operations = Counter(node.op for node in nodes if node not in inputs)
    return Listing(name, [*inputs.values()], lines, results, operations, bodies)


def _spelt(node: Node, dialect: Dialect, spelt: Mapping[Node, tuple[str, int]]) -> tuple[str, int]:
    if node.number is not None:
        return dialect.number(node.number), _PRECEDENCE["neg"] if node.number < 0 else _ATOM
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
