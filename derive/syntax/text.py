"""Expressions as a statistician types them. The text of a closed form reads back as the same expression."""

from decimal import Decimal

import sympy as sp

from derive.core.nodes import DensestLower, GuidedSearch, Mode, Root, WholeRoot
from derive.core.symbols import Call, Expect
from derive.syntax.indexed import OverIndex, Subscripted
from derive.syntax.layout import Layout


def to_text(expr: sp.Basic) -> str:
    return _Text().show(sp.S(expr) if isinstance(expr, int | float) else expr)


class _Text(Layout):
    constants = {
        sp.E: "e",
        sp.pi: "pi",
        sp.EulerGamma: "EulerGamma",
        sp.oo: "oo",
        sp.I: "sqrt(-1)",
        sp.nan: "undefined",
        sp.zoo: "undefined",
        sp.true: "True",
        sp.false: "False",
    }
    relations = {"<": "<", "<=": "<=", ">": ">", ">=": ">=", "==": "=", "!=": "!="}
    conjunctions = (" and ", " or ")

    def symbol(self, symbol: sp.Symbol) -> str:
        return symbol.name

    def decimal(self, number: Decimal) -> str:
        return format(number, "f" if -6 < number.adjusted() < 16 else "e")

    def bracket(self, text: str) -> str:
        return f"({text})"

    def quotient(self, above: list[sp.Expr], below: list[sp.Expr]) -> str:
        top, bottom = ("*".join(map(self.factor, factors)) for factors in (above, below))
        return f"{top}/{self.bracket(bottom) if len(below) > 1 else bottom}" if below else top

    def power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        bare = exponent.is_Symbol or exponent.is_Integer and exponent >= 0
        return f"{self.base(base)}^{self.show(exponent) if bare else self.bracket(self.show(exponent))}"

    def function(self, name: str, arguments: tuple[sp.Basic, ...]) -> str:
        return f"{name}({self.listed(arguments)})"

    def piecewise(self, pairs: tuple[sp.Tuple, ...]) -> str:
        return self.function("Piecewise", pairs)

    def expectation(self, expr: Expect) -> str:
        return f"E{'' if expr.under == 'posterior' else '_' + expr.under}[{self.show(expr.body)}]"

    def distribution(self, expr: Call) -> str:
        named = (f"{key}={self.show(value)}" for key, value in expr.named.items())
        return f"{expr.name}({', '.join([*map(self.show, expr.positional), *named])})"

    def accumulation(self, expr: sp.Integral | sp.Sum | OverIndex) -> str:
        return self.function(type(expr).__name__, expr.args)

    def subscripted(self, expr: Subscripted) -> str:
        return f"{expr.name}_{self.base(expr.index)}"

    def search(self, name: str, objective: sp.Expr, intervals: sp.Tuple) -> str:
        sign = "<=" if self.takes_ends(name, intervals) else "<"
        places = (f" {sign} ".join(map(self.show, (low, variable, high))) for variable, low, high in intervals)
        return f"{name}({self.show(objective)} for {', '.join(places)})"

    def located(self, expr: GuidedSearch) -> str:
        variable, low, high = map(self.show, expr.intervals[0])
        objective = self.show(expr.objective)
        if isinstance(expr, Root):
            return f"root({objective} = 0 for {low} < {variable} < {high})"
        if isinstance(expr, WholeRoot):
            return f"least({variable} in {low}..{high} with {objective} >= 0)"
        if isinstance(expr, Mode):
            return self.search("argmax", expr.objective, expr.intervals)
        end = "hpd_lower" if isinstance(expr, DensestLower) else "hpd_upper"
        return f"{end}({objective} for {low} < {variable} < {high}, level {self.show(expr.level)})"

    def summary(self, name: str, term: sp.Expr, index: sp.Symbol) -> str:
        return self.function(name, (term,))
