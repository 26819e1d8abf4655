"""Mathematics as a statistician sets it. Unlike `to_latex`, this is for reading only and need not parse back."""

import re
from collections.abc import Iterable, Mapping, Sequence

import mpmath
import sympy as sp

from derive.catalogue import FAMILIES
from derive.core.explanation import Condition
from derive.core.nodes import GuidedSearch, SampleSum
from derive.core.symbols import Call, Expect, size, symbol
from derive.present.display import arrangement
from derive.syntax.latex import TALL, Latex, fenced
from derive.syntax.layout import WrittenSum, indexed, ordered_terms
from derive.syntax.names import latex_name


class Math(str):
    """LaTeX that stands among words. Every other string there is plain text, whatever characters it holds."""


Words = Sequence[str]

_SHORT_FAMILIES = {"InverseGamma": "IG", "GeneralisedInverseGaussian": "GIG", "Exponential": "Exp", "Uniform": "U"}
_SHORT_EXPONENT = 45  # characters; a longer one goes in \exp(...)


class Notation(Latex):
    """With `inline`, fractions are written with a slash, as in running text and exponents.

    `estimands` has functions of the parameters, each with the symbol that stands for it inside expectations.
    """

    constants = Latex.constants | {sp.EulerGamma: r"\gamma_{\mathrm{E}}"}

    def __init__(
        self,
        names: Mapping[sp.Symbol, str] | None = None,
        inline: bool = False,
        estimands: Mapping[sp.Expr, sp.Symbol] | None = None,
    ) -> None:
        super().__init__({} if names is None else names)
        self.inline, self.estimands = inline, estimands or {}

    @property
    def flat(self) -> "Notation":
        return Notation(self.names, True, self.estimands)

    def symbol(self, symbol: sp.Symbol) -> str:
        return self.names.get(symbol) or name_latex(symbol.name)

    def group(self, text: str) -> str:
        """In brackets: square where round ones are inside, so that the eye can pair them."""
        return fenced("[", text, "]") if "(" in text and "[" not in text else self.bracket(text)

    def operand(self, expr: sp.Expr) -> str:
        return self.group(self.sum(expr, factored=False)) if expr.is_Add else self.show(expr)

    def script(self, expr: sp.Expr) -> str:
        return self.flat.show(expr)

    def terms(self, expr: sp.Add) -> list[sp.Expr]:
        if isinstance(expr, WrittenSum):
            return list(expr.args)
        if expr.has(Call):  # a mixture's components keep one order, whatever their weights
            return sorted(
                expr.args, key=lambda term: sorted(s.name for call in term.atoms(Call) for s in call.free_symbols)
            )
        return sorted(ordered_terms(expr), key=lambda term: term.has(SampleSum))  # or the sum would seem to reach on

    def sum(self, expr: sp.Add, factored: bool = True) -> str:
        return super().sum(WrittenSum(*self.terms(expr), evaluate=False), factored)

    def row(self, factors: list[sp.Expr]) -> str:
        factors = arrangement.in_order(factors, self.inline)
        text, last = super().row(factors), factors[-1]
        if isinstance(last, sp.log):  # only there can it go without brackets
            text = text.removesuffix(self.factor(last)) + self.show(last)
        text = text.replace(" {}_", r"\, {}_").replace(r" \pi(", r"\, \pi(")
        return re.sub(r"(\\sqrt\{[^{}]*\}) (?=\\?\w)", r"\1\\, ", text)  # or the bar seems to reach the next factor

    def factor(self, expr: sp.Expr) -> str:
        if isinstance(expr, sp.log):
            return rf"\ln{self.group(self.show(expr.args[0]))}"
        return self.show(expr) if isinstance(expr, sp.Sum) else super().factor(expr)

    def product(self, factors: list[sp.Expr]) -> str:
        return super().product(arrangement.lowered(arrangement.under_one_root(arrangement.gathered(factors))))

    def quotient(self, above: list[sp.Expr], below: list[sp.Expr]) -> str:
        if not below:
            return self.row(above)
        if self.inline:
            bottom = self.factor(below[0]) if len(below) == 1 else self.group(self.row(below))
            top = self.row(above)
            open_ended = any(isinstance(f, (sp.log, *arrangement.OPERATORS)) for f in above) and top[-1] != ")"
            return f"{self.bracket(top) if open_ended else top}/{bottom}"
        low = not any(TALL.search(self.show(f)) for f in below)
        beside = [f for f in above if arrangement.stands_beside(f, below) or low and TALL.search(self.show(f))]
        top, bottom = (self._side([f for f in above if f not in beside]), self._side(below))
        return rf"\frac{{{top}}}{{{bottom}}}" + (rf"\, {self.row(beside)}" if beside else "")

    def _side(self, factors: list[sp.Expr]) -> str:
        return (
            self.sum(factors[0], False) if len(factors) == 1 and factors[0].is_Add else self.row(factors or [sp.S.One])
        )

    def power(self, base: sp.Expr, exponent: sp.Expr) -> str:
        if base.is_Pow and base.exp == -1:
            return self.power(base.base, -exponent)
        if isinstance(base, Expect):
            return f"{self.bracket(self.show(base))}^{{{self.script(exponent)}}}"
        if base.is_Symbol and self.symbol(base).endswith(")"):
            return f"{self.symbol(base)}^{{{self.script(exponent)}}}"
        return super().power(base, exponent)

    def function(self, name: str, arguments: tuple[sp.Basic, ...]) -> str:
        first = arguments[0]
        match name:
            case "sqrt" if first.is_Pow and first.exp == -1:
                return self.quotient([sp.S.One], [sp.sqrt(first.base, evaluate=False)])
            case "log" if first.is_Symbol or first.is_Integer or isinstance(first, Expect | sp.gamma | sp.hyper):
                return rf"\ln {self.show(first)}"
            case "log":
                return rf"\ln{self.group(self.show(first))}"
            case "posterior density":
                return rf"\pi({self.listed(arguments)} \mid x)"
            case "exp":
                first = sp.Add(*map(arrangement.sign_outside, sp.Add.make_args(first)), evaluate=False)
                exponent = self.script(first)
                busy = len(exponent) > _SHORT_EXPONENT or exponent.count("/") + ("^{" in exponent) > 1
                return rf"\exp{self.group(self.show(first))}" if busy else f"e^{{{exponent}}}"
            case "gamma_quantile" | "beta_quantile":
                law = r"\Gamma" if name == "gamma_quantile" else r"\mathrm{B}"
                return f"Q_{{{law}}}" + self.bracket(f"{self.script(arguments[-1])}; {self.listed(arguments[:-1])}")
            case "student_quantile":
                return f"t_{{{self.script(first)}}}^{{-1}}" + self.bracket(self.script(arguments[1]))
            case "besselk":
                return f"K_{{{self.script(first)}}}" + self.bracket(self.show(arguments[1]))
            case "LambertW":
                branch = f"_{{{arguments[1]}}}" if arguments[1:] else ""
                return rf"\mathrm{{W}}{branch}" + self.bracket(self.show(first))
            case letter if re.fullmatch(r"[A-Za-z](_\d+)?", letter):
                return name_latex(letter) + self.bracket(self.listed(arguments))
            case "factorial":
                return f"{self.base(first)}!"
            case "floor":
                return fenced(r"\lfloor ", self.show(first), r"\rfloor ")
        return super().function(name, arguments)

    def logic(self, expr: sp.Basic) -> str:
        if isinstance(expr, sp.Eq) and isinstance(expr.lhs, sp.frac) and expr.rhs == 0:
            return rf"{self.show(expr.lhs.args[0])} \in \mathbf{{Z}}"
        return super().logic(
            expr.reversed if expr.is_Relational and expr.lhs.is_Atom and expr.rhs.has(sp.Abs) else expr
        )

    def piecewise(self, pairs: tuple[sp.Tuple, ...]) -> str:
        return Latex.piecewise(self.flat, pairs)

    def expectation(self, expr: Expect) -> str:
        under = {"posterior": "", "prior": r"_{\pi}", "data": "_{m}"}.get(expr.under, rf"_{{\mathrm{{{expr.under}}}}}")
        averaged = min(
            [expr.body, *(arrangement.in_terms_of(expr.body, *pair) for pair in self.estimands.items())], key=size
        )
        body = self.script(averaged) if sp.count_ops(averaged) < 4 else self.show(averaged)
        given = r" \;\middle|\; x" if TALL.search(body) else r" \;\big|\; x" if "|" in body else r" \mid x"
        return rf"\mathrm{{E}}{under}" + fenced("[", body + given * (expr.under == "posterior"), "]")

    def search(self, name: str, objective: sp.Expr, intervals: sp.Tuple) -> str:
        sign = sp.Le if self.takes_ends(name, intervals) else sp.Lt
        places = r",\; ".join(
            self.script(v if (r := within(v, low, high, sign)) is sp.true else r) for v, low, high in intervals
        )
        head = r"\operatorname*{arg\,min}" if name == "argmin" else f"\\{name}"
        return rf"{head}_{{{places}}}\, {self.operand(objective)}"

    def show(self, expr: sp.Basic) -> str:
        count = self.names.get(row_count(expr.columns[0])) if isinstance(expr, SampleSum) and expr.columns else None
        if count is None:
            return super().show(expr)
        term, index = indexed(expr)
        return rf"\sum_{{{index}=1}}^{{{count}}} {self.operand(term)}"

    def located(self, expr: GuidedSearch) -> str:
        """An infinite end of the search is left out."""
        return re.sub(r"-\\infty (?:<|\\le) | (?:<|\\le) \\infty(?=[,}])", "", super().located(expr))

    def distribution(self, expr: Call) -> str:
        """Arguments go without their names where they are the family's usual ones; `convention` says which."""
        arguments = usual_arguments(expr)
        head = rf"\mathrm{{{family_name(expr)}}}"
        if arguments is None:
            return head + super().distribution(expr).partition("}")[2]
        if expr.name == "Normal":
            arguments[1] = arguments[1] ** 2
        return head + self.bracket(r",\, ".join(map(self.show, arguments)))


def row_count(column: sp.Symbol) -> sp.Symbol:
    """The key, among a Notation's names, of the number of rows that a column has."""
    return symbol(f"rows of {column}")


def name_latex(name: str) -> str:
    return latex_name(re.sub(r"^eps(?=$|[_\d])", "epsilon", name)).replace(r"\epsilon", r"\varepsilon")


def within(variable: sp.Symbol, low: sp.Expr, high: sp.Expr, below: type = sp.Lt) -> sp.Basic:
    """The relation low < variable < high, without an end that is infinite."""
    pairs = [pair for pair in ((low, variable), (variable, high)) if not any(side.is_infinite for side in pair)]
    relations = [below(*pair, evaluate=False) for pair in pairs]
    return sp.And(*(relation.reversed if high.is_infinite else relation for relation in relations))


def family_name(call: Call) -> str:
    return "N" if call.name == "Normal" else _SHORT_FAMILIES.get(call.name, call.name)


def usual_arguments(call: Call) -> list[sp.Expr] | None:
    if call.name not in FAMILIES:  # a point mass
        return None
    names = FAMILIES[call.name].arguments
    given = dict(zip(names, call.positional, strict=False)) | call.named
    return [given[name] for name in names] if given.keys() == set(names) else None


def number_latex(value: object, digits: int = 6, padded: bool = False) -> Math:
    """To so many significant digits. Trailing zeros are kept only if it is `padded`, and was rounded."""
    with mpmath.workdps(digits + 10):
        number = mpmath.mpmathify(value.evalf(digits + 10) if isinstance(value, sp.Basic) else value)
        style = {"min_fixed": -5, "max_fixed": max(digits, 7)}
        padded = padded and mpmath.nstr(number, digits, **style) != mpmath.nstr(number, digits + 3, **style)
        mantissa, _, exponent = mpmath.nstr(number, digits, strip_zeros=not padded, **style).partition("e")
    mantissa = mantissa.removesuffix("." if padded else ".0")
    return Math(rf"{mantissa} \times 10^{{{int(exponent)}}}".removeprefix(r"1 \times ") if exponent else mantissa)


def notebook_latex(
    rows: Iterable[tuple[str, sp.Basic]], definitions: Mapping[sp.Symbol, sp.Expr], conditions: Iterable[Condition]
) -> str:
    """For Jupyter: each label beside its mathematics, then the abbreviations and the conditions."""
    notation, conditions = Notation(), list(conditions)
    lines = [rf"\text{{{label}:}} \quad & {latex}" for label, latex in ((k, _shown(v)) for k, v in rows)]
    lines += [rf"\text{{where}} \quad & {notation.show(k)} = {notation.show(v)}" for k, v in definitions.items()]
    for label, given in (("if", False), ("given", True)):
        if relations := chained(c.relation for c in conditions if c.given == given):
            lines.append(rf"\text{{{label}}} \quad & " + r",\quad ".join(map(notation.flat.show, relations)))
    return r"$\displaystyle \begin{aligned} " + r" \\ ".join(lines) + r" \end{aligned}$"


def _shown(expr: sp.Basic) -> str:
    """With no room to explain conventions, a distribution keeps the names of its arguments."""
    return (Latex({}) if expr.has(Call) else Notation()).show(expr)


def chained(relations: Iterable[sp.Basic]) -> list[sp.Basic]:
    """The relations once each, with w > 0 and w < 1 joined as 0 < w < 1."""
    joined: list[sp.Basic] = []
    for relation in dict.fromkeys(relations):
        for place, earlier in enumerate(joined):
            if earlier.is_Relational and relation.is_Relational and Notation().chain(both := earlier & relation):
                joined[place] = both
                break
        else:
            joined.append(relation)
    return joined
