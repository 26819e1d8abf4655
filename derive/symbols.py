"""The one kind of symbol, and the operators that only name something.

Every symbol is real and no more. What else is known (c > 0) is kept as a condition, because SymPy takes two
symbols of one name with different assumptions to be different, and folds a known relation to True.
"""

from collections.abc import Container
from itertools import count

import sympy as sp
from sympy.core.symbol import Str


def symbol(name: str) -> sp.Symbol:
    return sp.Symbol(name, real=True)


class Bound(sp.Symbol):
    """The variable of an integral, a sum or a search. It prints as its name, and no substitution for a symbol hits it."""


def bound(name: str) -> Bound:
    return Bound(name, real=True)


def unused_name(wanted: str, taken: Container[str]) -> str:
    return next(name for i in count() if (name := f"{wanted}_{i}" if i else wanted) not in taken)


def by_name(expr: sp.Basic) -> list[sp.Symbol]:
    """The free symbols in an order that is the same in every process."""
    return sorted(expr.free_symbols, key=lambda s: s.name)


def indicator(relation: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, relation), (0, True))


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
