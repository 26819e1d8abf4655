"""The names that a claim may use, and the formula that each stands for."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations, product
from typing import Any, NamedTuple

import sympy as sp

from derive.calculus.facts import between
from derive.core.explanation import Condition, phrase
from derive.core.symbols import Expect, by_name, indicator, substitute, symbol
from derive.errors import DeriveError
from derive.formula import Formula
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.quantities import QUANTITIES, Quantity, check_quantities, offered
from derive.syntax import to_text
from derive.verify.raw_data import RawData

LIKELIHOOD = symbol("likelihood")


@dataclass(frozen=True)
class Resolved:
    """An expression in the problem's symbols alone, and when it means what it came from."""

    expr: sp.Expr
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Density:
    variables: tuple[sp.Symbol, ...]
    pdf: Resolved  # on the support
    support: sp.Basic


class _Source(NamedTuple):
    """Where a density comes from. With no variables it is the whole law."""

    law: str
    variables: tuple[sp.Symbol, ...] = ()
    given: tuple[sp.Symbol, ...] = ()


class Quantities:
    """Where rows differ in a quantity, its name carries the number of its loss or its estimand: estimator_2."""

    def __init__(self, file: ProblemFile) -> None:
        self.file, self.problem = file, file.problems[0]
        self.parameters = self.problem.statement.parameters
        self.data = RawData(self.problem)
        self.entries: dict[str, tuple[Problem, Quantity]] = {}
        rows = {
            "model": file.problems[:1],
            "estimand": [part.problems[0] for part in file.by_estimand()],
            "loss": file.problems,
        }
        for scope, problems in rows.items():
            for number, problem in enumerate(problems, 1):
                suffix = f"_{number}" if len(problems) > 1 else ""
                own = (q for q in offered(file, problem).values() if q.scope == scope)
                self.entries |= {quantity.name + suffix: (problem, quantity) for quantity in own}
        laws = [name for name, (_, quantity) in self.entries.items() if quantity.is_distribution]
        self.densities = {law: _Source(law) for law in (*laws, LIKELIHOOD.name)}
        for p, law in product(self.parameters, ("prior", "posterior")):
            self.densities[f"{law}_{p}"] = _Source(law, (p,))
            for others in permutations(q for q in self.parameters if q != p) if 1 < len(self.parameters) < 5 else ():
                self.densities["_".join(map(str, (law, p, "given", *others)))] = _Source(law, (p,), others)
        self.names = {*self.entries, *self.densities}
        self.opinions: dict[tuple, Any] = {}  # second opinions, which claims about one quantity share
        self._resolved: dict[sp.Expr, Resolved] = {}

    @cached_property
    def symbols(self) -> set[str]:
        """Without the columns of the data, which a claim reaches only through an index."""
        further = self.problem.statement.new_observations.values()
        return (self.file.symbols | {s.name for s in further} | self.data.names) - self.data.column_names

    def advice(self, name: str) -> str:
        """Why a quantity is not on offer here."""
        if f"{name}_1" in self.names:
            return f" There are several, so say which: {name}_1, {name}_2."
        try:
            check_quantities(self.file, [name] if name in QUANTITIES else [])
        except DeriveError as refusal:
            return f" {refusal}"
        return ""

    def assumptions(self, expr: sp.Basic) -> list[Condition]:
        """What the problem says of the symbols in an expression."""
        used = [p for name, (p, _) in self.entries.items() if expr.has(symbol(name))] or [self.problem]
        found = [condition for problem in used for condition in problem.assumptions]
        for name, ends in self.file.over.items():
            if sp.Tuple(*ends).free_symbols & expr.free_symbols:
                ordered = Condition(ends[0] < ends[1], phrase("they are the ends of the class"), given=True)
                varied = [c for c in found if c.relation.has(symbol(name))]
                found += [
                    ordered,
                    *(c.substitute({symbol(name): end}) for c in varied for end in ends if end.free_symbols),
                ]
        return found

    def derived(self, name: str) -> Any:
        """The Formula or the Distribution of an entry."""
        problem, quantity = self.entries[name]
        return quantity.of(self.file, problem)

    def density(self, name: str, up_to_a_constant: bool = False) -> Density:
        """Up to a constant, a prior need not be proper, and a full conditional is the joint density."""
        law, variables, given = self.densities[name]
        model = self.problem.model
        if law == LIKELIHOOD.name or name == "prior" and up_to_a_constant:
            kernel = model.likelihood if law == LIKELIHOOD.name else model.prior_kernel
            spaces = [c.relation for c in model.space] if law == LIKELIHOOD.name else [sp.Or(*self._prior_ranges)]
            return Density(self.parameters, Resolved(kernel, ()), sp.And(*spaces))
        whole = self.derived(law)
        if given:
            joint = replace(self.density(law), variables=variables)
            if up_to_a_constant:
                return joint
            if len(given) > 1:
                raise DeriveError("This conditional density is judged only up to a constant. Write it with \\propto.")
            return replace(joint, pdf=replace(joint.pdf, expr=joint.pdf.expr / whole[given[0].name].pdf.expr))
        found = whole[variables[0].name] if variables and len(self.parameters) > 1 else whole
        of = self.parameters if law in ("prior", "posterior") and not variables else (found.variable,)
        return Density(of, Resolved(found.pdf.expr, found.pdf.known), found.support)

    @cached_property
    def _prior_ranges(self) -> list[sp.Basic]:
        """Where each term of the prior lives."""
        terms = self.problem.model.prior_terms
        sides = ([r for x, (low, high) in t.box.items() for r in between(low, x, high)] + [*t.ties] for t in terms)
        return [sp.And(*relations) for relations in sides]

    def resolve(self, expr: sp.Basic) -> Resolved:
        """With each quantity and expectation worked out. Raises DomainError if one exists nowhere."""
        parts = {part: self._part(part) for part in self.open_parts(expr)}
        conditions = tuple(dict.fromkeys(c for part in parts.values() for c in part.conditions))
        marks = {part: sp.Dummy() for part in parts}  # substitute() replaces symbols only
        value = substitute(expr.xreplace(marks), {marks[part]: found.expr for part, found in parts.items()})
        return Resolved(value, conditions)

    def open_parts(self, expr: sp.Basic) -> list[sp.Expr]:
        """The quantities and expectations that no other expectation holds."""
        if isinstance(expr, Expect) or (expr.is_Symbol and expr.name in self.names):
            return [expr]
        return list(dict.fromkeys(part for argument in expr.args for part in self.open_parts(argument)))

    def _part(self, part: sp.Expr) -> Resolved:
        if part not in self._resolved:
            if not isinstance(part, Expect) and part.name in self.densities:
                self._resolved[part] = self._as_a_factor(part.name)
            else:
                formula = self._expectation(part) if isinstance(part, Expect) else self.derived(part.name)
                self._resolved[part] = Resolved(formula.expr, formula.known)
        return self._resolved[part]

    def _as_a_factor(self, name: str) -> Resolved:
        """A density inside a formula, where it is 0 off its support. An improper prior is its kernel."""
        try:
            density = self.density(name)
        except DeriveError:
            if name != "prior":
                raise
            density = self.density(name, up_to_a_constant=True)
        conditions = tuple(c for c in density.pdf.conditions if not c.relation.has(*density.variables))
        return Resolved(density.pdf.expr * indicator(density.support), conditions)

    def _expectation(self, mean: Expect) -> Formula:
        body, problem = self.resolve(mean.body), self.problem
        if mean.under == "data":
            accepted = frozenset({*self.symbols, *(s.name for s in by_name(body.expr))})
            inner = Formula(to_text(mean), body.expr, known=(*problem.assumptions, *body.conditions), accepted=accepted)
            return problem.data.over_marginal(inner, inner.name)
        averaged = [c for c in body.conditions if c.relation.has(*self.parameters)]
        if binding := [c for c in averaged if not c.given]:
            raise DeriveError(f"What {to_text(mean)} averages exists only if {binding[0]}.")
        formula = problem.expect(body.expr, mean.under)
        return replace(formula, known=(*formula.known, *(c for c in body.conditions if c not in averaged)))
