"""What the two printers share: the order of terms and factors, what goes below the line, and where brackets go."""

from abc import ABC, abstractmethod
from decimal import MAX_PREC, Context, Decimal
from typing import ClassVar

import sympy as sp

from derive.core.nodes import DensestEnd, GuidedSearch, Mode, Root, SampleSummary, WholeRoot
from derive.core.symbols import Call, Expect, symbol
from derive.syntax.indexed import Largest, OverIndex, Smallest, Subscripted
from derive.syntax.names import GREEK

_LARGEST_EXPONENT = 10**6  # binary, of a Float that is written in digits
_NAMES = {"Abs": "abs", "Max": "max", "Min": "min"}
_SEARCHES = {"Minimiser": "argmin", "Minimum": "min", "Supremum": "sup", "Infimum": "inf", "Margin": "inf"}
_SUMMARIES = {"SampleSum": "sum", "SampleMax": "max", "SampleMin": "min"}


def is_negative(term: sp.Expr) -> bool:
    """Whether a term is written with a minus in front."""
    coefficient = term.args[0] if term.is_Mul else term
    return bool(coefficient.is_Number and coefficient.is_extended_negative)


def unsigned(term: sp.Expr) -> list[sp.Expr]:
    """The factors of a term without its sign. Negating the term itself could multiply out a bracket."""
    first, *rest = sp.Mul.make_args(term)
    return [abs(first) if first.is_Number else first, *rest]


def _order(expr: sp.Basic) -> tuple:
    """Numbers, Greek letters, Latin letters, sums (short ones first), functions. A power goes where its base does."""
    if expr.is_Number or isinstance(expr, sp.NumberSymbol):
        return (0, str(expr).zfill(4), ())
    if isinstance(expr, Subscripted):
        return (2, f"{expr.name.lower()} {expr.name}", (_order(expr.index),))
    if expr.is_Symbol:
        greek = expr.name.split("_")[0].rstrip("0123456789") in GREEK
        return (1 if greek else 2, f"{expr.name.lower()} {expr.name}", ())
    if expr.is_Pow:
        rank, name, inside = _order(expr.base)
        return (3 if rank == 0 and not expr.exp.is_number else rank, name, (*inside, _order(expr.exp)))
    inside = tuple(_order(argument) for argument in expr.args)
    if expr.is_Mul:
        above = sorted(_order(factor) for factor in expr.args if not (factor.is_Number or _is_below(factor)))
        return (*(above[-1][:2] if above else (3, "")), tuple(sorted(inside)))
    if expr.is_Add:
        return (4, f"{len(expr.free_symbols):03}", tuple(sorted(inside, key=lambda key: (key[0] == 0, key))))
    return (5, type(expr).__name__ if expr.args else str(expr), inside)


def _factor_order(factor: sp.Expr) -> tuple:
    """As _order, but a coefficient stands before what it scales: c*theta, (1 - w)*(a - theta)^2."""
    rank, *rest = _order(factor)
    base = factor.base if factor.is_Pow else factor
    scaled = base.is_Symbol and base.name == "theta" and not factor.is_Pow
    return (not factor.is_Number, 2.5 if scaled else rank, rank == 4 and factor.is_Pow, *rest)


def _is_below(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp.is_negative)


class WrittenSum(sp.Add):
    """A sum whose terms are printed in the order in which they stand."""


def in_written_order(written: sp.Basic) -> sp.Basic:
    """What read_printed gave, fit to be printed beside the original: each sum keeps its order and its brackets."""
    if written.is_number and not written.is_Add and not written.has(sp.Function, sp.Sum, sp.Integral):
        return written.doit()
    parts = [in_written_order(part) for part in written.args]
    if written.is_Add:
        return WrittenSum(*parts, evaluate=False)
    if written.is_Mul:
        factors = [factor for part in parts for factor in sp.Mul.make_args(part)]
        number = sp.Mul(*(factor for factor in factors if factor.is_Rational))
        others = [factor for factor in factors if not factor.is_Rational]
        return sp.Mul(*(others if number == 1 else [number, *others]), evaluate=False)
    if written.is_Pow:
        return sp.Pow(*parts, evaluate=False)
    return sp.Basic.__new__(written.func, *parts) if parts else written


def ordered_terms(expr: sp.Add) -> list[sp.Expr]:
    """Positive terms first and the number last, but 1 - w and 1 + c/b."""
    if isinstance(expr, WrittenSum):
        return list(expr.args)
    terms = sorted(expr.args, key=lambda term: (bool(term.is_Number), is_negative(term), _order(term)))
    first, last = terms[0], terms[-1]
    one_plus = last == 1 and len(terms) == 2 and not first.as_coeff_Mul()[1].is_Symbol
    if last.is_Number and not is_negative(last) and (is_negative(first) or one_plus):
        return [last, *terms[:-1]]
    return _by_end(terms)


def _by_end(terms: list[sp.Expr]) -> list[sp.Expr]:
    """f(c_U) - f(c_L) with the terms of each end together, and in the same order; any other sum as it is."""
    marks = [{s.name.partition("_")[2] for s in term.free_symbols} - {""} for term in terms]
    ends = sorted(set().union(*marks), reverse=True)
    if len(terms) < 4 or len(ends) != 2 or any(len(own) != 1 for own in marks):
        return terms
    first, second = ([term for term, own in zip(terms, marks, strict=True) if end in own] for end in ends)
    if len(first) != len(second) or sum(map(is_negative, terms)) != len(first):
        return terms
    if all(map(is_negative, first)):
        first, second = second, first
    return first + sorted(second, key=lambda term: not is_negative(term))


def decimal(number: sp.Rational) -> Decimal | None:
    """The number as a decimal, if it looks as though it was typed as one: 49.97, but 1/2."""
    places = max(sp.multiplicity(2, number.q), sp.multiplicity(5, number.q))
    if number.q < 10 or number.q % 5 or 10**places % number.q:
        return None
    return Decimal(f"{number.p * 10**places // number.q}e-{places}")


def indexed(summary: SampleSummary) -> tuple[sp.Expr, sp.Symbol]:
    """The term with x_i for each column x, and the index. A summary inside the term takes the letter before."""
    inner = summary.term.atoms(SampleSummary)
    taken = {s.name for s in summary.free_symbols} | {indexed(part)[1].name for part in inner}
    index = next(letter for letter in "ijlhmuvw" if letter not in taken)
    entries = {column: symbol(f"{column.name}_{index}") for column in summary.columns}
    return summary.term.xreplace({part: part for part in inner} | entries), symbol(index)


class Layout(ABC):
    """A printer. A dialect gives the spelling of each construct."""

    constants: ClassVar[dict[sp.Basic, str]]
    relations: ClassVar[dict[str, str]]
    conjunctions: ClassVar[tuple[str, str]]

    @staticmethod
    def takes_ends(search: str, intervals: sp.Tuple) -> bool:
        """Whether a search's intervals are shown as closed."""
        return search in ("sup", "inf") and not intervals.has(sp.oo, -sp.oo)

    @abstractmethod
    def symbol(self, symbol: sp.Symbol) -> str: ...
    @abstractmethod
    def decimal(self, number: Decimal) -> str: ...
    @abstractmethod
    def bracket(self, text: str) -> str: ...
    @abstractmethod
    def quotient(self, above: list[sp.Expr], below: list[sp.Expr]) -> str: ...
    @abstractmethod
    def power(self, base: sp.Expr, exponent: sp.Expr) -> str: ...
    @abstractmethod
    def function(self, name: str, arguments: tuple[sp.Basic, ...]) -> str: ...
    @abstractmethod
    def piecewise(self, pairs: tuple[sp.Tuple, ...]) -> str: ...
    @abstractmethod
    def expectation(self, expr: Expect) -> str: ...
    @abstractmethod
    def distribution(self, expr: Call) -> str: ...
    @abstractmethod
    def accumulation(self, expr: sp.Integral | sp.Sum | OverIndex) -> str: ...
    @abstractmethod
    def subscripted(self, expr: Subscripted) -> str: ...
    @abstractmethod
    def search(self, name: str, objective: sp.Expr, intervals: sp.Tuple) -> str: ...
    @abstractmethod
    def located(self, expr: GuidedSearch) -> str:
        """A root, a mode or an end of the densest region."""

    @abstractmethod
    def summary(self, name: str, term: sp.Expr, index: sp.Symbol) -> str:
        """The sum, max or min over a sample of a term whose columns carry the index."""

    def show(self, expr: sp.Basic) -> str:
        if expr.is_Symbol:
            return self.symbol(expr)
        if expr.is_Atom and expr in self.constants:
            return self.constants[expr]
        if expr.is_Add:
            return self.sum(expr)
        if is_negative(expr):
            return "-" + self.product(unsigned(expr))
        if expr.is_Integer:
            return str(expr.p)
        if expr.is_Float and abs(expr._mpf_[2]) > _LARGEST_EXPONENT:
            return self.function("exp", (sp.log(expr),))
        if expr.is_Float:
            return self.decimal(Decimal(str(expr)).normalize(Context(prec=MAX_PREC)))
        if expr.is_Rational and (digits := decimal(expr)):
            return self.decimal(digits)
        if expr.is_Mul or expr.is_Rational or _is_below(expr):
            return self.product(list(sp.Mul.make_args(expr)))
        if expr.is_Pow:
            return self.function("sqrt", (expr.base,)) if expr.exp is sp.S.Half else self.power(*expr.args)
        if expr.is_Relational or isinstance(expr, sp.And | sp.Or):
            return self.logic(expr)
        return self.construct(expr)

    def listed(self, parts: tuple[sp.Basic, ...]) -> str:
        return ", ".join(map(self.show, parts))

    def construct(self, expr: sp.Basic) -> str:
        name = type(expr).__name__
        if isinstance(expr, Expect):
            return self.expectation(expr)
        if isinstance(expr, Call):
            return self.distribution(expr)
        if isinstance(expr, Subscripted):
            return self.subscripted(expr)
        if isinstance(expr, Largest | Smallest):
            return self.summary("max" if isinstance(expr, Largest) else "min", expr.function, expr.limits[0][0])
        if name == "Finite":
            return f"{self.show(expr.args[0])} < {self.show(sp.oo)}"
        if isinstance(expr, sp.Integral | sp.Sum | OverIndex):
            return self.accumulation(expr)
        if name in _SEARCHES:
            return self.search(_SEARCHES[name], expr.objective, expr.intervals)
        if isinstance(expr, Root | WholeRoot | Mode | DensestEnd):
            return self.located(expr)
        if isinstance(expr, SampleSummary):
            return self.summary(_SUMMARIES[name], *indexed(expr))
        if isinstance(expr, sp.Piecewise):
            if [pair.expr for pair in expr.args] == [1, 0] and expr.args[1].cond is sp.true:
                return self.function("Indicator", (expr.args[0].cond,))
            return self.piecewise(expr.args)
        if isinstance(expr, sp.hyper):
            return self.function(f"hyp{len(expr.ap)}f{len(expr.bq)}", (*expr.ap, *expr.bq, expr.argument))
        if isinstance(expr, sp.polygamma) and expr.args[0] in (0, 1):
            return self.function("trigamma" if expr.args[0] else "digamma", expr.args[1:])
        if isinstance(expr, sp.Tuple):
            return self.bracket(self.listed(expr.args))
        if isinstance(expr, sp.Max | sp.Min):
            return self.function(_NAMES[name], tuple(sorted(expr.args, key=_order)))
        return self.function(_NAMES.get(name, name), expr.args)

    def sum(self, expr: sp.Add, factored: bool = True) -> str:
        terms = ordered_terms(expr)
        if factored and all(map(is_negative, terms)) and not any(term.is_Number for term in terms):
            return "-" + self.bracket(" + ".join(self.product(unsigned(term)) for term in terms))
        signed = ((" - " if is_negative(t) else " + ") + self.product(unsigned(t)) for t in terms[1:])
        return self.operand(terms[0]) + "".join(signed)

    def operand(self, expr: sp.Expr) -> str:
        return self.bracket(self.sum(expr, factored=False)) if expr.is_Add else self.show(expr)

    def factor(self, expr: sp.Expr) -> str:
        return self.bracket(self.show(expr)) if is_negative(expr) or expr.is_Mul else self.operand(expr)

    def product(self, factors: list[sp.Expr]) -> str:
        above: list[sp.Expr] = []
        below: list[sp.Expr] = []
        for factor in sorted(factors, key=_factor_order):
            if factor.is_Rational and (decimal(factor) is None or factor.p == 1 and len(factors) > 1):
                for side, number in ((above, factor.p), (below, factor.q)):
                    if number != 1:
                        side.append(sp.Integer(number))
            elif _is_below(factor):
                below.append(factor.base if factor.exp == -1 else sp.Pow(factor.base, -factor.exp, evaluate=False))
            else:
                above.append(factor)
        return self.quotient(above or [sp.S.One], below)

    def base(self, expr: sp.Expr) -> str:
        """An expression that is about to be raised to a power."""
        simple = expr.is_Symbol or expr.is_Function or isinstance(expr, sp.NumberSymbol | Expect | Subscripted)
        if simple and not isinstance(expr, sp.exp) or expr.is_Integer and expr >= 0:
            return self.show(expr)
        return self.operand(expr) if expr.is_Add else self.bracket(self.show(expr))

    def logic(self, expr: sp.Basic) -> str:
        if expr.is_Relational:
            turned = expr.reversed if expr.lhs.is_number and not expr.rhs.is_number else expr
            return f"{self.show(turned.lhs)} {self.relations[turned.rel_op]} {self.show(turned.rhs)}"
        if chain := self.chain(expr):
            return chain
        parts = (self.show(p) if p.is_Relational or self.chain(p) else self.bracket(self.show(p)) for p in expr.args)
        return self.conjunctions[isinstance(expr, sp.Or)].join(sorted(parts))

    def chain(self, expr: sp.Basic) -> str | None:
        """0 < w < 1, for two inequalities that share a side."""
        if isinstance(expr, sp.And) and len(expr.args) == 2 and all(hasattr(part, "lts") for part in expr.args):
            for low, high in (expr.args, expr.args[::-1]):
                if low.gts == high.lts and not low.gts.is_number:
                    first, second = (self.relations[part.rel_op.replace(">", "<")] for part in (low, high))
                    return f"{self.show(low.lts)} {first} {self.show(low.gts)} {second} {self.show(high.gts)}"
        return None
