"""The neutral form of a program: a graph of floating-point operations, which every target prints in its own language.

Equal nodes are one object, so a repeated subexpression is computed once. A node knows its sign where the conditions
and the operations fix it. That sign holds for the rounded value as well as for the true one.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from weakref import WeakValueDictionary

_NEVER_NEGATIVE = {
    *("abs", "sqrt", "exp", "log1p_rest", "expm1_rest", "digamma_rest", "lgamma_rest", "kummer_rest", "hurwitz"),
    *("erfc", "gamma_below", "gamma_above", "beta_below", "gamma_quantile", "beta_quantile", "length"),
}
_SIGN_OF_ARGUMENT = {"log1p", "expm1", "erf", "erfinv", "exact", "floor"}
SIGN_TESTS = ("positive", "nonnegative", "zero", "nonzero")
TESTS = (*SIGN_TESTS, "gt", "ge", "lt", "le", "eq", "ne", "and", "or")
# Each gives a pair, for `first` and `second`.
METHODS = ("peak", "trapezoid", "series", "largest", "ranked", "crossing", "lowest")
NOT_NUMBERS = (*TESTS, *METHODS, "closure")
_PLAIN = {"input", "constant", "neg", "abs", "add", "sub", "mul"}


class Inexpressible(Exception):
    """A formula holds something that no operation of the graph computes. The message names it."""


@dataclass(frozen=True)
class Body:
    """A function of one variable, which a method such as the trapezoid rule calls."""

    variable: "Node"
    results: tuple["Node", ...]


@dataclass(frozen=True, eq=False)
class Node:
    op: str
    args: tuple["Node", ...] = ()
    sign: int = 0  # 1 if never negative, -1 if never positive, 0 if unknown
    name: str = ""  # of an input
    number: Fraction | None = None  # of a constant
    body: Body | None = None  # of a closure, whose arguments are what the body takes from outside

    def over(self, args: tuple["Node", ...]) -> "Node":
        """The same operation on other forms of its arguments."""
        return _shared(self.op, args, self.sign)

    def __neg__(self) -> "Node":
        if self.number is not None:
            return constant(-self.number)
        return self.args[0] if self.op == "neg" else _shared("neg", (self,), -self.sign)

    def __abs__(self) -> "Node":
        if self.op == "neg":
            return abs(self.args[0])
        return self if self.sign > 0 else -self if self.sign < 0 else call("abs", self)

    def __add__(self, operand: "Operand") -> "Node":
        other = constant(operand)
        if self.number is not None and other.number is not None:
            return constant(self.number + other.number)
        if ZERO in (self, other):
            return other if self is ZERO else self
        if self.number is not None and not _negated(other):
            return other + self
        if other.number is not None and self.op == "add" and self.args[1].number is not None:
            return self.args[0] + (self.args[1] + other)
        sign = self.sign if self.sign == other.sign else 0
        if _negated(other):
            return -(-self + -other) if _negated(self) else _shared("sub", (self, -other), sign)
        return other + self if _negated(self) else _shared("add", (self, other), sign)

    def __sub__(self, other: "Operand") -> "Node":
        return self + -constant(other)

    def __mul__(self, operand: "Operand") -> "Node":
        other = constant(operand)
        if self.number is not None and other.number is not None:
            return constant(self.number * other.number)
        if ZERO in (self, other):
            return ZERO
        if _negated(self) or _negated(other):
            return -(-self * other) if _negated(self) else -(self * -other)
        if ONE in (self, other):
            return other if self is ONE else self
        if other.number is not None:
            return other * self
        if self.number is not None and other.op == "mul" and other.args[0].number is not None:
            return self * other.args[0] * other.args[1]
        return _shared("mul", (self, other), 1 if self is other else self.sign * other.sign)

    def __truediv__(self, operand: "Operand") -> "Node":
        other = constant(operand)
        if self is ZERO or other is ONE:
            return self
        if self.number is not None and other.number:
            return constant(self.number / other.number)
        if _negated(self) or _negated(other):
            return -(-self / other) if _negated(self) else -(self / -other)
        return _shared("div", (self, other), self.sign * other.sign)

    def __pow__(self, exponent: int) -> "Node":
        if exponent <= 1:
            return self if exponent == 1 else ONE if exponent == 0 else ONE / self**-exponent
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    def __and__(self, other: "Node") -> "Node":
        if FALSE in (self, other):
            return FALSE
        return other if self in (TRUE, other) else self if other is TRUE else call("and", self, other)

    def __or__(self, other: "Node") -> "Node":
        if TRUE in (self, other):
            return TRUE
        return other if self in (FALSE, other) else self if other is FALSE else call("or", self, other)


Operand = Node | Fraction | float
_nodes: WeakValueDictionary[tuple, Node] = WeakValueDictionary()


def _shared(
    op: str, args: tuple[Node, ...], sign: int, name: str = "", number: Fraction | None = None, body: Body | None = None
) -> Node:
    return _nodes.setdefault((op, args, sign, name, number, body), Node(op, args, sign, name, number, body))


def _negated(node: Node) -> bool:
    return node.op == "neg" or (node.number is not None and node.number < 0)


def constant(value: Operand) -> Node:
    return value if isinstance(value, Node) else _shared("constant", (), -1 if value < 0 else 1, number=Fraction(value))


def argument(name: str, sign: int) -> Node:
    return _shared("input", (), sign, name)


def excess(larger: Node, smaller: Node) -> Node:
    """The difference of two exact numbers whose order a condition fixes."""
    return _shared("sub", (larger, smaller), 1)


def call(op: str, *operands: Operand) -> Node:
    args = tuple(map(constant, operands))
    return _shared(op, args, 1 if op in _NEVER_NEGATIVE else args[0].sign if op in _SIGN_OF_ARGUMENT else 0)


def larger(first: Node, second: Node) -> Node:
    if first.number is not None and second.number is not None:
        return constant(max(first.number, second.number))
    if first is second or (second is ZERO and first.sign > 0):
        return first
    if first is ZERO and second.sign > 0:
        return second
    return _shared("max", (first, second), max(first.sign, second.sign))


def smaller(first: Node, second: Node) -> Node:
    return _shared("min", (first, second), min(first.sign, second.sign))


def where(test: Node, then: Node, otherwise: Node) -> Node:
    if test in (TRUE, FALSE) or then is otherwise:
        return otherwise if test is FALSE else then
    return _shared("where", (test, then, otherwise), then.sign if then.sign == otherwise.sign else 0)


def either(first: Node, second: Node) -> Node:
    """Two forms of one value. Each element takes the one with the smaller error bound."""
    return _shared("either", (first, second), first.sign if first.sign == second.sign else 0)


def closure(variable: Node, *results: Node) -> Node:
    """The function from the variable to the results. What does not depend on it is computed once, outside."""
    varying = {variable}
    for node in in_order(*results):
        if varying.intersection(node.args):
            varying.add(node)
    outside = {n for n in in_order(*results) if n not in varying and n.op not in NOT_NUMBERS and (n.args or n.name)}
    captured = tuple(node for node in in_order(*results, given=outside) if node in outside)
    return _shared("closure", captured, 0, body=Body(variable, results))


def total(terms: Iterable[Node]) -> Node:
    """A sum that adds terms of like sign first, so that there are as few subtractions as can be."""

    def in_halves(nodes: list[Node]) -> Node:
        half = len(nodes) // 2
        return reduce(Node.__add__, nodes, ZERO) if half < 4 else in_halves(nodes[:half]) + in_halves(nodes[half:])

    listed = list(terms)
    return in_halves([in_halves([term for term in listed if term.sign == sign]) for sign in (1, -1, 0)])


def in_order(*roots: Node, given: Container[Node] = ()) -> list[Node]:
    """Every node that the roots need, each after its arguments. It does not look into given nodes, or into bodies."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for child in () if node in given else node.args:
                visit(child)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)


def operations(*roots: Node) -> set[str]:
    """Those of the bodies too."""
    seen: set[Node] = set()
    while roots:
        nodes = [node for node in in_order(*roots, given=seen) if node not in seen]
        seen.update(nodes)
        roots = tuple(result for node in nodes if node.body for result in node.body.results)
    return {node.op for node in seen}


def substituted(root: Node, rule: Callable[[Node], Node]) -> Node:
    """The graph with a rule applied to each node, from the leaves up and in the bodies too."""
    known: dict[Node, Node] = {}

    def visit(node: Node) -> Node:
        if node not in known:
            if node.body:
                known[node] = closure(node.body.variable, *map(visit, node.body.results))
            else:
                known[node] = rule(node.over(tuple(map(visit, node.args)))) if node.args else node
        return known[node]

    return visit(root)


def cost(*roots: Node) -> int:
    """A rough count of the work, to choose between forms that are equally accurate."""
    special = {
        "div": 2,
        "sqrt": 3,
        "lgamma_rest": 60,
        "digamma_rest": 25,
        "stirling_rest": 25,
        "kummer_rest": 100,
        "closure": 2000,
    }
    return sum(1 if node.op in _PLAIN else special.get(node.op, 10) for node in in_order(*roots) if node.args)


def degree(root: Node) -> int:
    """A d such that, for inputs between 1/L and L in size, every step is 0 or between L^-d and L^d, but for rounding.

    Exponentials are left out: their error bounds allow for underflow.
    """
    spans: dict[Node, tuple[int, int]] = {}  # how far down, and how far up
    for node in in_order(root):
        downs, ups = zip(*[spans[arg] for arg in node.args] or [(int(node.op == "input"),) * 2], strict=True)
        match node.op:
            case "mul":
                spans[node] = sum(downs), sum(ups)
            case "div":
                spans[node] = downs[0] + ups[1], ups[0] + downs[1]
            case "add" if node.sign:
                spans[node] = min(downs), max(ups)
            case "log" | "exp" | "closure":
                spans[node] = 0, 0
            case "log1p" | "expm1":
                spans[node] = downs[0], 0
            case "log1p_rest" | "expm1_rest":
                spans[node] = 2 * downs[0], ups[0]
            case "digamma_rest" | "stirling_rest":
                spans[node] = ups[0], downs[0]
            case "hurwitz":
                spans[node] = (int(node.args[0].number or 0) * max(downs + ups),) * 2
            case "lgamma_rest" | "kummer_rest":
                spans[node] = 2 * sum(downs) + max(ups), max(ups) + max(downs)
            case _:
                spans[node] = max(downs), max(ups)
    return max(1, *map(max, spans.values()))


def all_of(tests: Iterable[Node]) -> Node:
    return reduce(Node.__and__, tests, TRUE)


def conjuncts(test: Node) -> list[Node]:
    if test.op == "and":
        return [part for arg in test.args for part in conjuncts(arg)]
    return [] if test is TRUE else [test]


ZERO, ONE = constant(0), constant(1)
TRUE, FALSE, NAN = _shared("true", (), 0), _shared("false", (), 0), _shared("nan", (), 1)
