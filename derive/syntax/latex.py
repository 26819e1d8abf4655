"""Expressions as a paper prints them, with no package but amsmath. A closed form reads back as the same expression."""

import re
from collections.abc import Mapping
from decimal import Decimal

import sympy as sp

from derive.core.nodes import DensestLower, GuidedSearch, Mode, Root, SampleSummary, WholeRoot
from derive.core.symbols import Call, Expect
from derive.syntax.indexed import OverIndex, Subscripted
from derive.syntax.layout import Layout
from derive.syntax.names import latex_name, upright

_HEADS = {
    "log": r"\ln",
    "gamma": r"\Gamma",
    "uppergamma": r"\Gamma",
    "lowergamma": r"\gamma",
    "loggamma": r"\ln\Gamma",
    "digamma": r"\psi",
    "trigamma": r"\psi'",
    "beta": r"\mathrm{B}",
    "erfinv": r"\operatorname{erf}^{-1}",
    "hyperu": r"\mathrm{U}",
    "sign": r"\operatorname{sgn}",
    **{name: f"\\{name}" for name in ("exp", "max", "min", "sin", "cos", "tan", "sinh", "cosh", "tanh", "coth")},
}
TALL = re.compile(r"\\(?:frac|binom|int|sum|prod|begin|left)(?![a-z])")
_MAY_BE_CALLED = re.compile(r"(?:\\(?:[pP]si|[pP]hi|Gamma|zeta)|\bE|\bK_\{.*\})(?:\^\{.*\})?$")
_OPEN_ENDED = (sp.Sum, SampleSummary, OverIndex)
_SHORT_EXPONENT = 30  # characters; a longer one goes in \exp(...)


def to_latex(expr: sp.Basic, names: Mapping[sp.Symbol, str] | None = None) -> str:
    """`names` gives the LaTeX of symbols that are not to be set by their names."""
    return Latex(names or {}).show(sp.S(expr) if isinstance(expr, int | float) else expr)


def fenced(opener: str, text: str, closer: str) -> str:
    return rf"\left{opener}{text}\right{closer}" if TALL.search(text) else f"{opener}{text}{closer}"


def _operator(name: str) -> str:
    return upright(name).replace("mathrm", "operatorname", 1)


class Latex(Layout):
    constants = {
        sp.E: "e",
        sp.pi: r"\pi",
        sp.EulerGamma: r"\gamma_{\mathrm{Euler}}",
        sp.oo: r"\infty",
        sp.I: r"\sqrt{-1}",
        sp.nan: r"\text{undefined}",
        sp.zoo: r"\text{undefined}",
        sp.true: r"\text{True}",
        sp.false: r"\text{False}",
    }
    relations = {"<": "<", "<=": r"\le", ">": ">", ">=": r"\ge", "==": "=", "!=": r"\ne"}
    conjunctions = (r" \text{ and } ", r" \text{ or } ")

    def __init__(self, names: Mapping[sp.Symbol, str]) -> None:
        self.names = names

    def symbol(self, symbol: sp.Symbol) -> str:
        return self.names.get(symbol) or latex_name(symbol.name)

    def decimal(self, number: Decimal) -> str:
        if -6 < number.adjusted() < 16:
            return format(number, "f")
        digits, exponent = format(number, "e").split("e")
        return rf"{digits} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ")

    def bracket(self, text: str) -> str:
        return fenced("(", text, ")")

    def row(self, factors: list[sp.Expr]) -> str:
        """Factors side by side, with a dot where they would read as one number or as a function's call."""
        *shown, last = map(self.factor, factors)
        shown.append(self.show(factors[-1]) if isinstance(factors[-1], SampleSummary) else last)
        text = previous = shown[0]
        for factor in shown[1:]:
            called = factor.startswith(("(", r"\left(", "{")) and _MAY_BE_CALLED.search(previous)
            words = previous.startswith(r"\mathrm") or factor.startswith(r"\mathrm")
            text += (r" \cdot " if called or factor[0].isdigit() else r"\," if words else " ") + factor
            previous = factor
        return text

    def quotient(self, above: list[sp.Expr], below: list[sp.Expr]) -> str:
        def side(factors: list[sp.Expr]) -> str:
            return self.sum(factors[0], False) if len(factors) == 1 and factors[0].is_Add else self.row(factors)

        if not below:
            return self.row(above)
        # A tall factor stands beside a low fraction, not on top of it.
        beside = [factor for factor in above if TALL.search(self.show(factor))]
        bottom = side(below)
        if not beside or TALL.search(bottom):
            return rf"\frac{{{side(above)}}}{{{bottom}}}"
        top = side([factor for factor in above if factor not in beside] or [sp.S.One])
        return rf"\frac{{{top}}}{{{bottom}}} {self.row(beside)}"

    def factor(self, expr: sp.Expr) -> str:
        return self.bracket(self.show(expr)) if isinstance(expr, _OPEN_ENDED) else super().factor(expr)

    def script(self, expr: sp.Expr) -> str:
        """An exponent or an index, where a simple fraction is set on one line."""
        text = self.show(expr)
        return re.sub(r"^(-?)\\frac\{(\\?\w+)\}\{(\\?\w+)\}$", r"\1\2/\3", text)

    def power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        if isinstance(base, sp.log) and exponent.is_Integer:
            return rf"\ln^{{{exponent}}}{self.bracket(self.show(base.args[0]))}"
        plain = not isinstance(base, sp.log | sp.loggamma | sp.Piecewise) and "^" not in self.names.get(base, "")
        return f"{self.base(base) if plain else self.bracket(self.show(base))}^{{{self.script(exponent)}}}"

    def function(self, name: str, arguments: tuple[sp.Basic, ...]) -> str:
        shown = [self.show(argument) for argument in arguments]
        match name, shown:
            case "sqrt", [inside]:
                return rf"\sqrt{{{inside}}}"
            case "abs", [inside]:
                return rf"\left|{inside}\right|" if "|" in inside else fenced("|", inside, "|")
            case "exp", [inside] if len(inside) <= _SHORT_EXPONENT and not TALL.search(inside):
                return f"e^{{{inside}}}"
            case "Indicator", [inside]:
                return r"\mathbf{1}" + fenced(r"\{", inside, r"\}")
            case "binomial", [top, bottom]:
                return rf"\binom{{{top}}}{{{bottom}}}"
            case "polygamma", [order, inside]:
                return rf"\psi^{{({order})}}{self.bracket(inside)}"
            case "besselk", [order, inside]:  # K_1 could be a constant
                letter = r"\mathrm{K}" if order.isdigit() else "K"
                return f"{letter}_{{{self.script(arguments[0])}}}{self.bracket(inside)}"
            case "betainc", [p, q, "0", x]:
                return r"\mathrm{B}" + self.bracket(f"{x}; {p}, {q}")
            case _, [*orders, inside] if re.fullmatch("hyp[1-9]f[1-9]", name):
                upper, lower = ", ".join(orders[: int(name[3])]), ", ".join(orders[int(name[3]) :])
                return f"{{}}_{name[3]}F_{name[5]}" + self.bracket(f"{upper}; {lower}; {inside}")
        return (_HEADS.get(name) or _operator(name)) + self.bracket(", ".join(shown))

    def piecewise(self, pairs: tuple[sp.Tuple, ...]) -> str:
        def case(relation: sp.Basic) -> str:
            return r"\text{otherwise}" if relation is sp.true else rf"\text{{if }} {self.show(relation)}"

        rows = r" \\ ".join(f"{self.show(value)} & {case(relation)}" for value, relation in pairs)
        return rf"\begin{{cases}} {rows} \end{{cases}}"

    def expectation(self, expr: Expect) -> str:
        under = "" if expr.under == "posterior" else f"_{{{upright(expr.under)}}}"
        return rf"\mathrm{{E}}{under}" + fenced("[", self.show(expr.body), "]")

    def distribution(self, expr: Call) -> str:
        named = (f"{upright(key)} = {self.show(value)}" for key, value in expr.named.items())
        return _operator(expr.name) + self.bracket(", ".join([*map(self.show, expr.positional), *named]))

    def accumulation(self, expr: sp.Integral | sp.Sum | OverIndex) -> str:
        text = self.operand(expr.function)
        for variable, low, high in (map(self.show, limits) for limits in expr.limits):
            if not isinstance(expr, sp.Integral):
                sign = r"\sum" if isinstance(expr, sp.Sum) else r"\prod"
                text = rf"{sign}_{{{variable} = {low}}}^{{{high}}} {text}"
            else:
                text = rf"\int_{{{low}}}^{{{high}}} {text} \, d{variable}"
        return text

    def subscripted(self, expr: Subscripted) -> str:
        stem, _, label = latex_name(expr.name).partition("_")
        return f"{stem}_{{{label[1:-1] + ',' if label else ''}{self.script(expr.index)}}}"

    def search(self, name: str, objective: sp.Expr, intervals: sp.Tuple) -> str:
        sign = r" \le " if self.takes_ends(name, intervals) else " < "
        places = r",\; ".join(sign.join(map(self.show, (low, variable, high))) for variable, low, high in intervals)
        head = r"\operatorname*{arg\,min}" if name == "argmin" else f"\\{name}"
        return f"{head}_{{{places}}} " + fenced(r"\{", self.show(objective), r"\}")

    def located(self, expr: GuidedSearch) -> str:
        variable, low, high = map(self.script, expr.intervals[0])
        objective = self.show(expr.objective)
        if isinstance(expr, WholeRoot):
            members = rf"{variable} \in \mathbf{{Z}} : {low} \le {variable} \le {high},\; {objective} \ge 0"
            return r"\min" + fenced(r"\{", members, r"\}")
        if isinstance(expr, Root):
            head, objective = "root", f"{objective} = 0"
        elif isinstance(expr, Mode):
            head = r"arg\,max"
        else:
            head = r"HPD\,lower" if isinstance(expr, DensestLower) else r"HPD\,upper"
            objective = rf"{objective};\; {self.script(expr.level)}"
        return rf"\operatorname*{{{head}}}_{{{low} < {variable} < {high}}} " + fenced(r"\{", objective, r"\}")

    def summary(self, name: str, term: sp.Expr, index: sp.Symbol) -> str:
        return rf"\{name}_{{{self.show(index)}}} {self.operand(term)}"
