"""What a printed formula contains before its letters are tied to a problem: x_i, g(c), and operators over an index."""

import sympy as sp
from sympy.core.symbol import Str

from derive.core.symbols import symbol

ROWS = symbol("#rows")  # the upper limit of a sum that prints none
WHOLE_RANGE = symbol("#range")  # both limits of an integral that prints none
OBSERVATION_LETTERS = ("x", "X", "y", "Y")  # which mean the data even without an index


class Subscripted(sp.Expr):
    """(name, index): a member of a sequence, such as the observation x_i."""

    is_commutative = True
    is_real = True

    def __new__(cls, name: str | Str, index: sp.Expr) -> "Subscripted":
        return sp.Expr.__new__(cls, Str(str(name)), sp.S(index))

    @property
    def name(self) -> str:
        return self.args[0].name

    @property
    def index(self) -> sp.Expr:
        return self.args[1]


class Applied(sp.Expr):
    """(name, argument, ...): the value of a function that the author has defined."""

    is_commutative = True
    is_real = True

    def __new__(cls, name: str | Str, *arguments: sp.Expr) -> "Applied":
        return sp.Expr.__new__(cls, Str(str(name)), *arguments)

    @property
    def name(self) -> str:
        return self.args[0].name


class OverIndex(sp.Expr):
    """(function, (index, low, high)), laid out as SymPy's Sum is."""

    is_commutative = True
    is_real = True
    is_number = False

    def __new__(cls, function: sp.Expr, limits: tuple) -> "OverIndex":
        return sp.Expr.__new__(cls, function, sp.Tuple(*limits))

    @property
    def function(self) -> sp.Expr:
        return self.args[0]

    @property
    def limits(self) -> tuple[sp.Tuple]:
        return self.args[1:]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        index, low, high = self.limits[0]
        return self.function.free_symbols - {index} | low.free_symbols | high.free_symbols


class Product(OverIndex):
    """The product of the function over the index."""


class Largest(OverIndex):
    """The largest value of the function over the index."""


class Smallest(OverIndex):
    """The smallest value of the function over the index."""
