"""The one kind of symbol, and the operators that only name something.

Every symbol is real and no more. What else is known (c > 0) is kept as a condition, because SymPy takes two
symbols of one name with different assumptions to be different, and folds a known relation to True.
"""

from collections.abc import Container, Mapping
from contextlib import nullcontext
from itertools import count

import sympy as sp
from sympy.core.symbol import Str

LARGEST_EXACT = 20
_EXACT = (sp.gamma, sp.loggamma, sp.polygamma, sp.lowergamma, sp.uppergamma, sp.factorial, sp.binomial, sp.beta)


def symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


class Bound(sp.Symbol):
    """The variable of an integral, a sum or a search. It prints as its name, and substitutions pass it by."""


def bound(name: str) -> Bound:
    return Bound(name, real=True)


class EstimandSymbol(sp.Symbol):
    """What stands for the estimand inside a loss. It may share its name with a parameter, and is not that."""


def names_in(*expressions: sp.Basic | None) -> set[str]:
    return {s.name for expr in expressions if expr is not None for s in expr.free_symbols}


def unused_name(wanted: str, taken: Container[str]) -> str:
    return next(name for i in count() if (name := f"{wanted}_{i}" if i else wanted) not in taken)


def by_name(expr: sp.Basic) -> list[sp.Symbol]:
    """The free symbols in an order that is the same in every process."""
    return sorted(expr.free_symbols, key=lambda s: s.name)


def conjuncts(relation: sp.Basic) -> tuple[sp.Basic, ...]:
    """The parts of an And, in an order that is the same in every process; true has none."""
    return relation.args if isinstance(relation, sp.And) else () if relation is sp.true else (relation,)


def indicator(relation: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, relation), (0, True))


def indicators_in(product: sp.Expr) -> dict[sp.Expr, sp.Basic]:
    """The factors that are indicators, each with its relation."""
    cases = (factor for factor in sp.Mul.make_args(product) if isinstance(factor, sp.Piecewise))
    return {factor: factor.args[0].cond for factor in cases if factor == indicator(factor.args[0].cond)}


class Expect(sp.Expr):
    """An expectation that is named and not computed: E[...], E_prior[...] or E_data[...]."""

    is_commutative = True
    is_real = True

    def __new__(cls, body: sp.Expr, under: str | Str = "posterior") -> "Expect":
        return sp.Expr.__new__(cls, sp.S(body), Str(str(under)))

    @property
    def body(self) -> sp.Expr:
        return self.args[0]

    @property
    def under(self) -> str:
        """One of posterior, prior and data."""
        return self.args[1].name


class Call(sp.Expr):
    """A distribution as it was typed, such as Gamma(shape=alpha, rate=beta), before its arguments are checked."""

    is_commutative = True

    def __new__(cls, name: str | Str, positional: tuple, named: tuple) -> "Call":
        pairs = (sp.Tuple(Str(str(key)), value) for key, value in named)
        return sp.Expr.__new__(cls, Str(str(name)), sp.Tuple(*positional), sp.Tuple(*pairs))

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def positional(self) -> tuple[sp.Expr, ...]:
        return self.args[1].args

    @property
    def named(self) -> dict[str, sp.Expr]:
        return {key.name: value for key, value in self.args[2]}


def size(expr: sp.Basic) -> int:
    """How many names and numbers it takes to write: the measure by which one form is shorter than another."""
    if not expr.args:
        return 1
    if expr.is_Mul or expr.is_Pow:  # a minus sign or a fraction's bar costs nothing
        return sum(size(part) for part in expr.args if part is not sp.S.NegativeOne)
    return sum(map(size, expr.args)) + (not expr.is_Add)


def held_product(expr: sp.Expr, constant: sp.Expr) -> sp.Expr:
    """expr * constant, where the constant may hold what `substitute` left unworked."""
    holder = bound("constant")
    return substitute(expr * holder, {holder: constant})


def substitute(expr: sp.Basic, mapping: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """As xreplace, but never works out what would be enormous exactly, such as gamma(10^6) or (3/2)^(10^9)."""
    return _rebuilt(expr, mapping)[0] if mapping else expr


def _rebuilt(part: sp.Basic, mapping: Mapping[sp.Symbol, sp.Expr]) -> tuple[sp.Basic, bool]:
    """The part after substitution, and whether something in it is held unworked."""
    if not part.args:
        return _rebuilt(sp.S(mapping[part]), {}) if part in mapping else (part, False)
    results = [_rebuilt(argument, mapping) for argument in part.args]
    arguments = tuple(argument for argument, _ in results)
    held = any(inner for _, inner in results) or _would_be_enormous(part, arguments)
    if arguments == part.args:
        return part, held
    number, total = arguments[0], arguments[-1]
    if part.is_Mul and len(arguments) == 2 and number.is_Rational and abs(number) != 1 and total.is_Add:
        return sp.Mul(number, total, evaluate=False), held  # (alpha + n)/2 keeps its bracket
    with sp.evaluate(False) if held else nullcontext():
        return part.func(*arguments), held


def _would_be_enormous(part: sp.Basic, arguments: tuple[sp.Basic, ...]) -> bool:
    """Whether SymPy would work out a large power or factorial, if it built the part from these arguments."""

    def is_large(order: sp.Basic) -> bool:
        return order.is_Rational and abs(order.p) > LARGEST_EXACT * order.q

    if part.is_Pow:
        return is_large(arguments[1]) and arguments[0].is_number
    if isinstance(part, sp.exp):  # exp(k*log(2)) becomes 2^k
        return arguments[0].has(sp.log) and any(map(is_large, arguments[0].atoms(sp.Rational)))
    return isinstance(part, _EXACT) and any(map(is_large, arguments))
