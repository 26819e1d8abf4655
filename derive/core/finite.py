"""The condition that an implicit quantity is finite, where algebra cannot tell and so numbers must."""

import sympy as sp
from sympy.logic.boolalg import Boolean


class Finite(Boolean):
    """Finite(label, value) holds if `value` has a finite value. It prints as label < oo."""

    def __new__(cls, label: sp.Expr, value: sp.Expr) -> "Finite":
        return sp.Basic.__new__(cls, label, value)

    @property
    def value(self) -> sp.Expr:
        return self.args[1]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return self.value.free_symbols

    def has(self, *patterns: sp.Basic | type) -> bool:
        """The label only names the quantity, so its symbols do not count. Its cases stay inside, as in nodes.Sealed."""
        return patterns != (sp.Piecewise,) and (Finite in patterns or self.value.has(*patterns))

    @property
    def binary_symbols(self) -> set[sp.Symbol]:
        return set()
