"""A formula made ready for every target: its stable graph, the error bound, and the tests of its conditions."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
import sympy as sp

from derive.codegen import graph
from derive.codegen.expansions import centred
from derive.codegen.graph import TRUE, Inexpressible, Node
from derive.codegen.lowering import Lowering
from derive.formula import Formula
from derive.symbols import size

_LARGEST_OPENED = 150
_EXPONENT_RANGE = 800  # of the 1022 that doubles have; the rest is left to constants and cancellation
_SPECIAL = {
    **dict.fromkeys(("erf", "erfc", "erfinv"), "the error function"),
    **dict.fromkeys(("gamma_below", "gamma_above"), "the incomplete gamma function"),
    "beta_below": "the incomplete beta function",
    "gamma_quantile": "a quantile of the gamma law",
    "beta_quantile": "a quantile of the beta law",
    "kummer_rest": "the function 1F1",
    "scaled_besselk": "the Bessel function K",
    "lambertw": "Lambert's W",
}


@dataclass(frozen=True)
class Program:
    form: Node  # the stable formula, for an arithmetic that carries its own error
    valid: Node  # its conditions and guards, likewise
    value: Node  # the same in doubles, ...
    error: Node  # ... with a bound on its error, in units of 2^-53
    inside: Node  # where the conditions and guards surely hold
    outside: Node  # where a condition surely fails
    span: int  # the bound holds for inputs that are 0 or between 2^-span and 2^span in size
    labels: dict[Node, str]  # the abbreviations


@dataclass(frozen=True)
class Routine:
    name: str
    summary: str
    formula: Formula
    program: Program | None
    obstacle: str = ""  # what stands in the way, if there is no program

    @property
    def arguments(self) -> list[str]:
        return sorted(self.formula.symbols)

    def lacks(self, operations: Collection[str]) -> str:
        """Why a language with these operations cannot compute the routine; or nothing, if it can."""
        if self.program is None:
            return self.obstacle
        used = [node.op for node in graph.in_order(self.program.form, self.program.valid)]
        missing = [_SPECIAL[op] for op in used if op in _SPECIAL and op not in operations]
        return f"it needs {missing[0]}" if missing else ""


@dataclass(frozen=True)
class Roles:
    """What the problem says of its symbols. It tells the rewriting where cancellation is to be expected."""

    small: Collection[str] = ()  # the parameters of the loss and the estimand
    centres: tuple[sp.Symbol, ...] = ()  # the action first; a formula may be a polynomial in these
    estimator: sp.Expr | None = None


def routine(name: str, summary: str, formula: Formula, roles: Roles) -> Routine:
    try:
        return Routine(name, summary, formula, _program(formula, roles))
    except Inexpressible as obstacle:
        return Routine(name, summary, formula, None, f"it needs {obstacle}")


def _spellings(formula: Formula, roles: Roles) -> Iterator[sp.Expr]:
    """Abbreviations keep the algebra small, but can hide a cancellation. They are opened one kind at a time."""
    opened = formula.short.xreplace({name: expr for name, expr in formula.names.items() if expr.has(sp.Function)})
    for expr in dict.fromkeys([formula.short, *(e for e in (opened, formula.expr) if size(e) <= _LARGEST_OPENED)]):
        yield from dict.fromkeys([expr, reduce(centred, roles.centres, expr)])


def _program(formula: Formula, roles: Roles) -> Program:
    if not formula.closed_form:
        raise Inexpressible("numerical integration or a search")
    symbols = [formula.symbols[name] for name in sorted(formula.symbols)]
    lowering = Lowering(symbols, formula.conditions, roles.small)
    if roles.estimator is not None and roles.centres[0] in symbols and roles.estimator.free_symbols <= set(symbols):
        lowering.move_near(roles.centres[0], roles.estimator)

    labels = {lowering.define(symbol, expr): symbol.name for symbol, expr in formula.names.items()}
    forms = []
    for spelling in _spellings(formula, roles):
        forms.append(lowering.stable(spelling))
        if np.mean(lowering.bits_lost(lowering.most_accurate(forms)) > 10) < 0.03:
            break
    form = lowering.most_accurate(forms)

    conditions = reduce(Node.__and__, dict.fromkeys(lowering.conditions), TRUE)
    valid = reduce(Node.__and__, dict.fromkeys([*lowering.conditions, *lowering.guards]), TRUE)
    bounded, inside = lowering.bounds.of(form), lowering.bounds.verdict(valid).holds
    span = _EXPONENT_RANGE // max(graph.degree(form), graph.degree(valid))
    outside = lowering.bounds.verdict(conditions).fails
    labels |= {lowering.bounds.of(node).value: name for node, name in labels.items()}
    return Program(form, valid, bounded.value, bounded.error, inside, outside, span, labels)
