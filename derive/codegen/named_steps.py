"""The named steps that a formula's integrals, sums and searches are reduced to."""

from collections.abc import Callable
from itertools import count

import sympy as sp

from derive.codegen.line_maps import Interval
from derive.codegen.methods import Entry, Exact, Local, Method, SignChange
from derive.core.nodes import SampleSummary

Frame = tuple[sp.Expr, sp.Expr]  # the odds of a likely point of an interval, and a likely distance on the line


class Steps:
    def __init__(self, reduced: Callable[[sp.Basic], sp.Expr]) -> None:
        """`reduced` replaces each integral, sum or search in an expression by steps."""
        self.reduced = reduced
        self.definitions: dict[Local, sp.Expr] = {}
        self.variables: dict[Local, sp.Expr | None] = {}  # each with a typical value, if that is not about 0
        self.final: set[Local] = set()  # definitions that are stable as written
        self._names: dict[sp.Expr, Local] = {}
        self._numbers = count(1)
        self.row = self.variable("row")  # one for all sums over observations, so that equal sums are one step

    def named(self, label: str, expr: sp.Expr, final: bool = True) -> sp.Expr:
        expr = expr if isinstance(expr, Method) else self.reduced(sp.S(expr))
        if expr.is_Atom:
            return expr
        if expr not in self._names:
            self._names[expr] = local = Local(f"{label}_{next(self._numbers)}", real=True)
            self.definitions[local] = expr
            if final:
                self.final.add(local)
        return self._names[expr]

    def exact(self, label: str, expr: sp.Expr) -> sp.Expr:
        """A step whose rounding does not matter."""
        expr = self.reduced(sp.S(expr))
        return expr if isinstance(self.definitions.get(expr), Exact) else self.named(label, Exact(expr))

    def variable(self, label: str, typical: sp.Expr | None = None) -> Local:
        self.variables[variable := Local(f"{label}_{next(self._numbers)}", real=True)] = typical
        return variable

    def method(self, label: str, kind: type[Method], *arguments: sp.Expr) -> sp.Expr:
        return self.named(label, kind(*(self.reduced(sp.S(argument)) for argument in arguments)))

    def at_row(self, summary: SampleSummary, row: sp.Expr) -> sp.Expr:
        """Its term for one observation."""
        entries = {column: self.named(column.name, Entry(column, row)) for column in summary.columns}
        return summary.term.xreplace(entries | {inner: inner for inner in summary.term.atoms(SampleSummary)})

    def point(self, interval: Interval, frame: Frame, z: sp.Expr, exact: bool = True) -> sp.Expr:
        """The odds of the point that lies z widths from a frame's centre."""
        odds = interval.moved(frame[0], frame[1] * z)
        return self.named(interval.x.name, Exact(odds) if exact else odds)

    def root(self, function: Callable[[sp.Expr], sp.Expr], interval: Interval, frame: Frame) -> sp.Expr:
        """Where a function of the odds turns from negative to positive."""
        z = self.variable("z")
        miss = self.named("miss", function(self.point(interval, frame, z)), final=False)
        odds = self.point(interval, frame, self.method("crossing", SignChange, z, miss), exact=False)
        return self.named("root", interval.at(interval.x, odds))
