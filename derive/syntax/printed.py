"""From a parse tree to an expression, for what only claims and manuscripts may contain: sums, integrals, indices."""

from collections.abc import Callable, Iterator

import sympy as sp
from lark import Token, Tree

from derive.core.nodes import Integral, Sum
from derive.core.symbols import Expect, symbol
from derive.syntax.builder import Builder, Node, is_a, is_call, items_of, place_of
from derive.syntax.functions import apply, power
from derive.syntax.indexed import OBSERVATION_LETTERS, ROWS, Applied, Largest, OverIndex, Product, Smallest, Subscripted
from derive.syntax.limits import Unreadable
from derive.syntax.tokens import EXPECTATIONS, OPERATORS
from derive.syntax.vocabulary import Vocabulary

_OVER = {"sum": Sum, "prod": Product, "product": Product, "integral": Integral, "max": Largest, "min": Smallest}
_USUAL_INDICES = ("i", "j", "k", "l", "t")


def _outer_names(node: Node) -> Iterator[str]:
    """Those that stand under no sum, product or extreme over the sample, which has an index of its own."""
    if isinstance(node, Token):
        if is_a(node, "NAME"):
            yield str(node)
    elif not _takes_an_index(node):
        for child in node.children:
            yield from _outer_names(child)


def _takes_an_index(node: Node) -> bool:
    if is_a(node, "series"):
        return not node.children[0].startswith("integral")
    if is_a(node, "call") and node.children[0] in ("max", "min"):
        return len(items_of(node.children[2])) == 1
    return is_call(node, "max", "min", "sum", "Sum", "prod", "Product")


class PrintedBuilder(Builder):
    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        super().__init__(text, vocabulary)
        self.indices: list[str] = []  # of the sums and products that are open

    def name(self, text: str) -> sp.Basic:
        names, sequences = self.vocabulary.names, self.vocabulary.sequences
        if text in names or text in self.indices:
            return symbol(text)
        stem, _, label = text.rpartition("_")
        if stem and label in self.indices or stem in sequences and label in names:
            return Subscripted(stem, symbol(label))
        if stem in sequences and label.isdigit():
            return Subscripted(stem, int(label))
        if text in sequences and text in OBSERVATION_LETTERS and self.indices:
            return Subscripted(text, symbol(self.indices[-1]))
        return super().name(text)

    def entry(self, name: Token, mark: Token, index: Node) -> sp.Expr:
        if not self.indices and name not in self.vocabulary.sequences:
            return super().entry(name, mark, index)
        return Subscripted(str(name), self.finite(index))

    def implied_index(self, body: Node) -> str | None:
        """The subscript of x_i, where no limit names an index."""
        names = (name for name in _outer_names(body) if name not in self.vocabulary.names)
        labels = (name.rpartition("_")[2] for name in names if "_" in name)
        return next((label for label in labels if label in _USUAL_INDICES and label not in self.indices), None)

    def over(self, kind: str, index: str, limits: list[sp.Expr], body: Callable[[], sp.Expr]) -> sp.Expr:
        if kind == "integral":
            return Integral(body(), (symbol(index), *limits))
        self.indices.append(index)
        try:
            return _OVER[kind](body(), (symbol(index), *limits))
        finally:
            self.indices.pop()

    def series(self, head: Token, scripts: Node, body: Node) -> sp.Expr:
        """A sum, a product or an integral. The head is its kind and its variable, as in sum:i."""
        kind, _, index = head.partition(":")
        index = index or self.implied_index(body) or "i"
        limits = [self.value(item) for item in items_of(scripts)]
        if kind == "prod" and is_a(body, "product"):
            return self.divided_product(index, limits, body.children)
        return self.over(kind, index, limits, lambda: self.finite(body))

    def divided_product(self, index: str, limits: list[sp.Expr], parts: list[Node]) -> sp.Expr:
        """A product ends with its last indexed factor, where the next is plainly about the whole sample."""
        self.indices.append(index)
        factors = {i: self.finite(part) for i, part in enumerate(parts) if not is_a(part, "SIGN", "OPERATOR")}
        self.indices.pop()
        end = 1 + max((i for i in factors if symbol(index) in factors[i].free_symbols), default=len(parts))
        inside = self.over("prod", index, limits, lambda: self.product(*parts[:end]))
        if end >= len(parts):
            return inside
        following = factors[min(i for i in factors if i >= end)]
        if not following.has(Sum, OverIndex, symbol("prior"), symbol("n"), *limits[1].free_symbols):
            raise Unreadable("This factor may be inside the product or outside it. Add brackets", place_of(parts[end]))
        return self.multiply([inside, self.product(*parts[end:])])

    def bare_call(self, function: Token, scripts: Tree, operand: Node) -> sp.Expr:
        if function in ("max", "min") and not scripts.children:
            return self.extreme(str(function), [operand])
        return super().bare_call(function, scripts, operand)

    def call(self, function: Token, scripts: Tree, group: Node) -> sp.Expr:
        name, items = str(function), items_of(group)
        if name in EXPECTATIONS:
            return self.scripted(name, scripts, [self.finite(group)])
        if name in ("max", "min") and not scripts.children:
            return self.extreme(name, items)
        if name in OPERATORS:
            return self.spelt_out(name.lower(), items)
        return super().call(function, scripts, group)

    def extreme(self, name: str, items: list[Node]) -> sp.Expr:
        """An argument such as x_i stands for every observation."""

        def argument(item: Node) -> sp.Expr:
            index = self.implied_index(item) or ("i" if len(items) == 1 else None)
            return self.over(name, index, [sp.S.One, ROWS], lambda: self.finite(item)) if index else self.finite(item)

        arguments = list(map(argument, items))
        return arguments[0] if len(arguments) == 1 else apply(name, arguments)

    def spelt_out(self, kind: str, items: list[Node]) -> sp.Expr:
        """As plain text has it: sum(x_i), or Sum(term, (j, low, high))."""
        body, *ranges = items
        if not ranges and kind != "integral":
            return self.over(kind, self.implied_index(body) or "i", [sp.S.One, ROWS], lambda: self.finite(body))
        outer = items_of(ranges[-1]) if ranges and is_a(ranges[-1], "group") else []
        if len(outer) != 3 or not is_a(outer[0], "NAME"):
            raise Unreadable(f"Write {kind.title()}(term, (variable, low, high))")

        def inside() -> sp.Expr:
            return self.spelt_out(kind, items[:-1]) if ranges[1:] else self.finite(body)

        return self.over(kind, str(outer[0]), [self.value(end) for end in outer[1:]], inside)

    def applied(self, name: str, arguments: list[sp.Basic], exponent: sp.Expr) -> sp.Expr:
        if name in self.vocabulary.functions:
            return power(Applied(name, *arguments), exponent)
        if name not in EXPECTATIONS:
            return super().applied(name, arguments, exponent)
        if not exponent.is_Rational:
            raise Unreadable(f"Only a number may be the power of {name}. For the posterior, write {name}[...] alone")
        mean = Expect(arguments[0], EXPECTATIONS[name])
        return power(mean if name.startswith("E") else Expect(mean.body**2, mean.under) - mean**2, exponent)


class LiteralBuilder(PrintedBuilder):
    """Keeps sums, products and powers as they were written. It is for text that PrintedBuilder has accepted."""

    def add(self, terms: list[sp.Expr]) -> sp.Expr:
        return sp.Add(*terms, evaluate=False)

    def multiply(self, factors: list[sp.Expr]) -> sp.Expr:
        return sp.Mul(*factors, evaluate=False)

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        return sp.exp(exponent, evaluate=False) if base is sp.E else sp.Pow(base, exponent, evaluate=False)
