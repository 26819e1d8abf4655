"""E-Bayes: a quantity averaged over a distribution of the hyperparameters (Han, 2007)."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import sympy as sp

from derive.calculus.abbreviations import Names
from derive.catalogue.families import named_distribution
from derive.core.law import Law
from derive.core.symbols import Call, names_in
from derive.decision.averages import averaged
from derive.errors import DeriveError, nearest
from derive.formula import Formula
from derive.model.counts import count_law
from derive.model.measure import Measure, measure_of, normalised
from derive.model.model import Model
from derive.model.model_keys import POINT_MASS, PRIOR_FAMILIES
from derive.model.priors import weighted_parts
from derive.syntax import read_expression, read_name


class EBayes:
    """The hyperparameters are independent, unless the distribution of one uses another."""

    def __init__(self, quantity: Callable[[str], Formula], model: Model, hyperpriors: Mapping[str, Any]) -> None:
        if not hyperpriors:
            raise DeriveError('Name a hyperparameter and its distribution, such as beta="Uniform(0, k)".')
        self._quantity = quantity
        self.hyperpriors = {
            read_name(name): read_expression(law, distributions=PRIOR_FAMILIES) for name, law in hyperpriors.items()
        }
        statistics = {name.name for sample in model.samples.values() for name in sample.names.values()}
        candidates = model.symbols - statistics - names_in(*model.parameters)
        for name, law in self.hyperpriors.items():
            if name.name not in candidates:
                raise DeriveError(f"The problem has no hyperparameter '{name}'.{nearest(name.name, candidates)}")
            for parameter in (parameter for parameter in model.parameters if law.has(parameter)):
                raise DeriveError(f"The distribution of {name} cannot contain the parameter {parameter}.")
        self._names = model.symbols | names_in(*self.hyperpriors.values())

    def _averaged(self, name: str) -> Formula:
        formula = self._quantity(name)
        clashing = sp.Tuple(*self.hyperpriors.values()).free_symbols & set(formula.definitions)
        formula = replace(formula.inlined(clashing), accepted=self._names)
        pending = dict(self.hyperpriors)
        while pending:
            # One whose value another's distribution uses is averaged after that other.
            ready = [h for h in pending if not any(law.has(h) for other, law in pending.items() if other != h)]
            if not ready:
                raise DeriveError("The distributions of the hyperparameters use each other in a circle.")
            over = self._averager(ready[0], pending.pop(ready[0]), formula)
            formula = averaged(formula, over, name, "hyperprior")
        return formula

    def _averager(self, hyperparameter: sp.Symbol, law: sp.Expr, formula: Formula) -> Measure:
        given = [c for c in formula.known if c.given and not c.relation.has(hyperparameter)]
        if (
            isinstance(law, Call)
            and law.name != POINT_MASS
            and (named := named_distribution(law, hyperparameter)).counts
        ):
            masses = Law(hyperparameter, named.density, named.low, named.high, sp.S.One)
            return measure_of(count_law(masses, None), (*given, *named.conditions), Names(()))
        parts, conditions = weighted_parts(law, hyperparameter, [], given, "hyperprior")
        taken = {*self._names, *(name.name for name in formula.definitions)}
        return normalised(parts, hyperparameter, [*given, *conditions], Names(taken), "hyperprior")

    @cached_property
    def estimator(self) -> Formula:
        return self._averaged("estimator")

    @cached_property
    def posterior_risk(self) -> Formula:
        return self._averaged("posterior_risk")
