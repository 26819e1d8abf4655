"""Short names for what a long formula would repeat, such as A for alpha + n. They keep the algebra small, too."""

from collections.abc import Iterable, Mapping

import sympy as sp

from derive.calculus.facts import ZERO, Facts, relation_of
from derive.core.symbols import LARGEST_EXACT, substitute, symbol, unused_name

Definitions = Mapping[sp.Symbol, sp.Expr]  # in order; each may use the names before it


class Names:
    def __init__(self, taken: Iterable[str], definitions: Definitions | None = None) -> None:
        self.definitions = dict(definitions or {})
        self._taken = {*taken, *(name.name for name in self.definitions)}

    def name(self, wanted: str, expr: sp.Expr) -> sp.Expr:
        """A symbol that stands for expr; or expr itself, if that is as short and SymPy can work with it exactly."""
        if expr.is_Symbol or expr.is_infinite or (expr.is_Integer and abs(expr) <= LARGEST_EXACT):
            return expr
        if known := [name for name, definition in self.definitions.items() if definition == expr]:
            return known[0]
        name = symbol(unused_name(wanted, self._taken))
        self._taken.add(name.name)
        self.definitions[name] = expr
        return name


def resolved(definitions: Definitions) -> dict[sp.Symbol, sp.Expr]:
    """Each name's definition in the problem's own symbols."""
    full: dict[sp.Symbol, sp.Expr] = {}
    for name, definition in definitions.items():
        full[name] = substitute(definition, full)
    return full


def used_by(expressions: Iterable[sp.Basic], definitions: Definitions) -> dict[sp.Symbol, sp.Expr]:
    needed = set().union(*(expr.free_symbols for expr in expressions))
    for name in reversed(list(definitions)):
        if name in needed:
            needed |= definitions[name].free_symbols
    return {name: definition for name, definition in definitions.items() if name in needed}


def knowing(definitions: Definitions, facts: Facts) -> Facts:
    """The facts, and what the definitions add: an equation where it is linear enough to use, otherwise a sign."""
    for name, definition in definitions.items():
        usable = definition.is_polynomial() or isinstance(definition, sp.Max | sp.Min)
        equation = relation_of(name - definition, ZERO) if usable else sp.true
        facts = facts.given(relation_of(name, facts.signs(definition)), equation)
    return facts
