"""The values of thousands of edited formulas at one point. Only the parts above an edit need new ones."""

import operator
from collections.abc import Callable
from functools import cache, reduce

import sympy as sp
from flint import arb

from derive.core.nodes import IMPLICIT
from derive.core.symbols import Call, Expect, symbol
from derive.errors import DeriveError
from derive.numeric.evaluate import enclose, evaluate, exact, time_limit
from derive.verify.trees import worked_out
from derive.verify.verdicts import Point

BITS = 128
ALLOWANCE = 250  # of edits whose value needs algebra, such as one inside a sum over the sample
COST_OF_A_MEAN, COST_OF_QUADRATURE = 5, 16  # what such an edit counts for among those
IMPLICIT_DIGITS, SECONDS = 11, 0.5  # of an edit that needs quadrature
LARGEST_ARGUMENT = 2**14  # of a special function: beyond it an edit is wild, and slow to evaluate


class NoValue(DeriveError):
    """The edited formula has none here, or none that is worth the work."""


@cache
def _template(function: type, count: int) -> tuple[sp.Expr, tuple[sp.Symbol, ...]]:
    """The function of so many unknowns, so that it is compiled once."""
    unknowns = sp.symbols(f"u:{count}", real=True, seq=True)
    return sp.Basic.__new__(function, *unknowns), unknowns


class Screen:
    """`meaning` turns an expression with quantities or expectations into one without. Use it at a precision of BITS.

    With `over`, a formula's value is the ratio of its values at two points.
    """

    def __init__(self, point: Point, meaning: Callable[[sp.Expr], sp.Expr], over: "Screen | None" = None) -> None:
        self.point, self.meaning, self.over = point, meaning, over
        self.known: dict[sp.Basic, arb] = {}
        self.laws: dict[Call, sp.Expr] = {}
        self.spent = 0  # of the allowance for algebra

    def value(self, formula: sp.Expr) -> arb:
        return self._part(formula) / self.over.value(formula) if self.over else self._part(formula)

    def _part(self, node: sp.Expr) -> arb:
        if node not in self.known:
            self.known[node] = self._computed(node)
        return self.known[node]

    def _computed(self, node: sp.Expr) -> arb:
        if (number := self.point.get(node, node)).is_Rational:
            return arb(number.p) / number.q
        if node.is_Add or node.is_Mul:
            return reduce(operator.add if node.is_Add else operator.mul, map(self._part, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return self._part(node.base) ** node.exp.p
        if isinstance(node, sp.Piecewise):
            for value, relation in node.args:
                if relation is sp.true or self._holds(relation):
                    return self._part(value)
            raise NoValue
        if node.is_Pow or node.is_Function and not isinstance(node, sp.hyper):
            arguments = list(map(self._part, node.args))
            if not all(abs(x) < (LARGEST_ARGUMENT if node.is_Function and arguments[1:] else 1e300) for x in arguments):
                raise NoValue
            template, unknowns = _template(node.func, len(arguments))
            return enclose(template, dict(zip(unknowns, arguments, strict=True)), BITS)
        if isinstance(node, Call) and not node.positional:
            return self._density(node)
        return self._whole(node)

    def _density(self, call: Call) -> arb:
        """Of a named law, whose formula is worked out once for any arguments."""
        unknowns = {key: symbol(f"#{key}") for key in call.named}
        if (law := Call(call.name, (), tuple(unknowns.items()))) not in self.laws:
            self.laws[law] = self.meaning(law)
        arguments = {unknowns[key]: self._part(value) for key, value in call.named.items()}
        return enclose(self.laws[law], self.point | arguments, BITS)

    def _whole(self, node: sp.Expr) -> arb:
        if not node.is_Atom:
            self.spent += COST_OF_A_MEAN if isinstance(node, Expect) else 1
            if self.spent > ALLOWANCE:
                raise NoValue
        meaning = self.meaning(worked_out(node))
        if not meaning.has(*IMPLICIT):
            return enclose(meaning, self.point, BITS)
        self.spent += COST_OF_QUADRATURE
        with time_limit(SECONDS):
            return self._part(exact(evaluate(meaning, self.point, IMPLICIT_DIGITS)))

    def _holds(self, relation: sp.Basic) -> bool:
        if relation.is_Relational:
            return bool(relation.func(float(self._part(relation.lhs) - self._part(relation.rhs)), 0))
        return (all if isinstance(relation, sp.And) else any)(map(self._holds, relation.args))
