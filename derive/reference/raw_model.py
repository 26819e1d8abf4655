"""A statement and rows of data as one raw product: the prior's density times the density of each row."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import product
from operator import mul
from typing import Any

import numpy as np
import sympy as sp

from derive.catalogue.families import named_distribution
from derive.core.law import Law
from derive.core.symbols import Call, symbol
from derive.model.statement import Statement
from derive.reference.log_arithmetic import OverRows, Signed, Unconfirmed, Values
from derive.reference.mixture_cells import Cell, cells

X = symbol("x")
Columns = Mapping[str, Sequence[Any]]  # by column: x, and each covariate


@dataclass(frozen=True)
class Factor:
    """A density where some relations hold. A variable with a point mass is `fixed`."""

    density: sp.Expr = sp.S.One
    relations: tuple[sp.Basic, ...] = ()
    fixed: Mapping[sp.Symbol, sp.Expr] = field(default_factory=dict)

    def __mul__(self, other: "Factor") -> "Factor":
        return Factor(self.density * other.density, self.relations + other.relations, {**self.fixed, **other.fixed})

    def renamed(self, names: Mapping[sp.Symbol, sp.Expr]) -> "Factor":
        return Factor(self.density.xreplace(names), tuple(r.xreplace(names) for r in self.relations), self.fixed)


@dataclass(frozen=True)
class Observation:
    """The law of one row, x."""

    factor: Factor
    low: sp.Expr | None = None  # known only of a named law
    step: sp.Expr | None = None  # between its values, if it counts

    @classmethod
    def of(cls, law: Law) -> "Observation":
        ends = ((sp.Le, law.low, X), (sp.Le, X, law.high))
        inside = tuple(order(*sides, evaluate=False) for order, *sides in ends if not any(s.is_infinite for s in sides))
        return cls(Factor(law.density.xreplace({law.variable: X}), inside), law.low, law.step)


class RawModel:
    """`laws` may give a sample's one row a law in place of the statement's."""

    def __init__(self, statement: Statement, rows: Mapping[str, Columns], laws: Mapping[str, Law]) -> None:
        self.statement, self.parameters = statement, tuple(statement.parameters)
        relations = [c.relation for c in statement.relations if not c.relation.has(statement.action)]
        self.observations: dict[str, Observation] = {}
        self.columns: dict[sp.Expr, Signed] = {}
        self._kernel, self._rows = sp.S.One, rows
        self._support = [r for r in relations if r.has(*self.parameters) and not r.has(X)]
        on_x = tuple(r for r in relations if r.has(X))
        for key, likelihood in statement.likelihoods.items():
            if isinstance(likelihood, Call):
                named = named_distribution(likelihood, X)
                self._support += [c.relation for c in named.conditions if not c.relation.has(*statement.covariates)]
                own = Law(X, named.density, named.low, named.high, sp.S.One if named.counts else None)
                self.observations[key] = Observation.of(own)
            elif likelihood.has(X) or any(r.has(*self.parameters) for r in on_x):
                self.observations[key] = Observation(Factor(likelihood, on_x))
            else:
                self._kernel *= likelihood
        self.prior = self._prior()
        self.observations |= {key: Observation.of(law) for key, law in laws.items()}

    def likelihood(self) -> Factor:
        """The product over the rows. It puts their columns among `columns`."""
        found = Factor(self._kernel)
        for key, observation in self.observations.items():
            if key not in self._rows:
                raise Unconfirmed("The second opinion needs the rows of each sample.")
            names = list(self._rows[key])
            distinct = Counter(zip(*(map(float, self._rows[key][name]) for name in names), strict=True))
            columns, count = {symbol(name): sp.Dummy(name, real=True) for name in names}, sp.Dummy("count", real=True)
            table = [*zip(*distinct, strict=True), distinct.values()]
            for column, entries in zip([*columns.values(), count], table, strict=True):
                self.columns[column] = Signed.of(np.array(list(entries), float)[:, None, None])
            bounds = [r for r in observation.factor.relations if r.has(*self.parameters)]
            each = [dict(zip(columns, map(sp.Float, row), strict=True)) for row in distinct]
            relations = tuple(relation.xreplace(row) for relation in bounds for row in each)
            found *= Factor(OverRows(observation.factor.density.xreplace(columns), count), relations)
        return found

    def cells(self, factor: Factor, constants: Values, more: Sequence[sp.Symbol] = ()) -> list[Cell]:
        """Of the prior times the factor, whose own variables are `more`."""
        found = []
        for term in self.prior:
            # A point mass may lie on the edge of the parameter's range.
            support = [r if not r.has(*term.fixed) else _closed(r) for r in self._support if r.has(*self.parameters)]
            whole = term * factor * Factor(relations=tuple(support))
            found += cells(whole.density, [*self.parameters, *more], whole.fixed, whole.relations, constants)
        return found

    def _prior(self) -> list[Factor]:
        """The terms of the joint prior, which is a mixture if any of its factors is."""
        sums = [
            [self._jeffreys(prior.variables)] if prior.law is None else list(_terms(prior.law, prior.variables))
            for prior in self.statement.priors
        ]
        return [reduce(mul, factors) for factors in product(*sums)]

    def _jeffreys(self, variables: Sequence[sp.Symbol]) -> Factor:
        densities = [observation.factor.density for observation in self.observations.values()]
        information = sum((_information(density, variables) for density in densities), sp.zeros(len(variables)))
        bases = (factor.as_base_exp()[0] for density in densities for factor in sp.Mul.make_args(density))
        positive = tuple(
            sp.Gt(base, 0) for base in bases if base.has(*variables) and base.is_polynomial() and not base.has(X)
        )
        return Factor(sp.sqrt(sp.factor(information.det())), positive)


def _closed(relation: sp.Basic) -> sp.Basic:
    return sp.Le(relation.lts, relation.gts) if isinstance(relation, sp.Lt | sp.Gt) else relation


def _terms(law: sp.Expr, variables: Sequence[sp.Symbol]) -> Iterator[Factor]:
    """The terms of a weighted sum of named laws and point masses; or a typed kernel, as one term."""
    holders = {call: sp.Dummy() for call in sorted(law.atoms(Call), key=sp.default_sort_key)}
    total, x = law.xreplace(holders), variables[0]
    if (kernel := total.xreplace(dict.fromkeys(holders.values(), sp.S.Zero))) != 0:
        yield Factor(kernel)
    for call, holder in holders.items():
        weight = Factor(total.diff(holder))
        if call.name == "PointMass":
            yield weight * Factor(fixed={x: (*call.positional, *call.named.values())[0]})
            continue
        named = named_distribution(call, X)
        if named.counts:
            raise Unconfirmed("The second opinion does not take a law of counts as a prior.")
        needs = Factor(relations=tuple(c.relation for c in named.conditions))
        yield weight * needs * Observation.of(Law(X, named.density, named.low, named.high)).factor.renamed({X: x})


def _information(density: sp.Expr, variables: Sequence[sp.Symbol]) -> sp.Matrix:
    """Fisher's, where the score's mean of 0 settles the mean of each function of x in the Hessian."""
    score = sp.Matrix([sp.expand(sp.expand_log(sp.log(density), force=True).diff(v)) for v in variables])
    if not score.has(X):
        return score * score.T
    terms = (term.as_independent(X, as_Add=False)[1] for entry in score for term in sp.Add.make_args(entry))
    means = {function: sp.Dummy() for function in terms if function != 1}

    def averaged(expr: sp.Expr) -> sp.Expr:
        parts = (term.as_independent(X, as_Add=False) for term in sp.Add.make_args(sp.expand(expr)))
        return sp.Add(*(coefficient * means.get(function, function) for coefficient, function in parts))

    solutions = sp.solve(list(score.applyfunc(averaged)), list(means.values()), dict=True)
    information = -score.jacobian(variables).applyfunc(averaged).xreplace(solutions[0] if solutions else {})
    if (information := information.applyfunc(sp.factor)).has(X, *means.values()):
        raise Unconfirmed("The second opinion cannot find the Fisher information of this law.")
    return information
