"""The second opinion: every quantity straight from the rows, the prior and the loss, in doubles and with no algebra.

It shares with the engine only the statement and the catalogue's densities. A quantity that does not exist raises
DomainError, and one that it cannot resolve raises Unconfirmed.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.core.law import Law
from derive.core.symbols import Expect, symbol
from derive.errors import DomainError
from derive.model.statement import Statement
from derive.reference.action_grid import possible, trial_actions
from derive.reference.dips import Dip, lowest
from derive.reference.log_arithmetic import Evaluator, Signed, Unconfirmed, numbers
from derive.reference.mixture_cells import Cell, Dimension, cells
from derive.reference.panels import Integrated, integral
from derive.reference.raw_model import Columns, Factor, RawModel, X

DIGITS = 8  # that a value can be relied on for
quietly = np.errstate(all="ignore")


class SecondOpinion:
    """`values` gives the constants by name, and `rows` the data.

    The rows of one sample are a list of observations, or a table of columns such as {"x": [...], "w": [...]}. Several
    samples are a table of those, by key. With `law`, the one sample is the one value of a statistic with that law,
    taken from `values`; only then are there averages over the data of a sample of more than one.
    """

    @quietly
    def __init__(
        self, statement: Statement, values: Mapping[str, Any], rows: Any = None, law: Law | None = None
    ) -> None:
        if statement.scheme != "complete":
            raise Unconfirmed("The second opinion takes only complete samples.")
        self._statement, self._law = statement, law
        self._values = numbers(values)
        if law and law.variable.name in values:
            rows = [values[law.variable.name]]
        samples = {} if rows is None else {"": rows} if "" in statement.likelihoods else rows
        tables: dict[str, Columns] = {key: r if isinstance(r, Mapping) else {"x": r} for key, r in samples.items()}
        self._model = RawModel(statement, tables, {"": law} if law else {})
        self._constants = {s: value for s, value in self._values.items() if s not in self._model.parameters}
        self._masses: dict[str, Signed] = {}
        self._possible: dict[str, sp.Basic] = {}
        self._dips: dict[str, Dip] = {}

    @quietly
    def expect(self, expr: sp.Expr, under: str = "posterior") -> float:
        """`under` is posterior, prior, data, or sampling: the data's law at the parameters in `values`.

        The expression may hold further expectations.
        """
        if under in ("data", "sampling") and any(mean.under == "posterior" for mean in expr.atoms(Expect)):
            raise Unconfirmed("The second opinion does not average a posterior mean over the data.")
        return _sure(self._means(self._without_means(expr), under), "The expectation")

    @quietly
    def expected_loss(self, action: Any = None) -> float:
        """By default at the action in `values`."""
        at = Evaluator(self._values).value(self._statement.action) if action is None else float(action)
        return _sure(self._expected_losses(np.array([at]), "posterior"), "The expected loss at this action")

    def estimator(self, under: str = "posterior") -> float:
        return float(self._best(under).place)

    def posterior_risk(self) -> float:
        return float(self._best("posterior").value)

    def prior_risk(self) -> float:
        return float(self._best("prior").value)

    @quietly
    def density(self, under: str = "posterior") -> float:
        """The joint density of the parameters, at their `values`."""
        return float(self._kernel(self._values, under).times(self._mass(under).raised(-1)).value)

    @quietly
    def kernel(self, point: Mapping[str, Any]) -> float:
        """The prior times the density of each row, at these values of any number of parameters."""
        return float(self._kernel(self._values | numbers(point), "posterior").value)

    def _kernel(self, values: dict[sp.Expr, Signed], under: str) -> Signed:
        factor = self._likelihood if under == "posterior" else Factor()
        at, total = Evaluator(values | self._model.columns), Signed.of(0.0)
        for cell in self._model.cells(factor, self._constants):
            if not cell.fixed and all(at.value(a.low) <= at.value(a.variable) < at.value(a.high) for a in cell.axes):
                total = total.plus(Signed(*map(np.squeeze, at.signed(cell.density))))
        return total

    @quietly
    def marginal_density(self) -> float:
        """Of the data: the prior mean of their likelihood."""
        return float(self._mass("posterior").times(self._mass("prior").raised(-1)).value)

    def _without_means(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, Expect):
            return sp.Float(self.expect(expr.body, expr.under))
        return expr.func(*map(self._without_means, expr.args)) if expr.has(Expect) else expr

    @cached_property
    def _likelihood(self) -> Factor:
        return self._model.likelihood()

    def _mass(self, under: str) -> Signed:
        if under not in self._masses:
            total = self._total(sp.S.One, under)
            if total.infinite[0] or total.value.sign[0] <= 0:
                raise DomainError(f"The {under} is not a distribution at these values.")
            if total.unsure[0]:
                raise Unconfirmed(f"The second opinion could not resolve the {under}.")
            self._masses[under] = Signed(1.0, total.value.log[0])
        return self._masses[under]

    def _means(self, expr: sp.Expr, under: str, actions: np.ndarray | None = None) -> np.ndarray:
        """At each action: infinite if the mean does not exist, and NaN if it is not sure."""
        mass = Signed(1.0, 0.0) if under == "sampling" else self._mass("prior" if under == "data" else under)
        total = self._total(expr, under, actions)
        means = np.clip(total.value.times(mass.raised(-1)).value, -1e308, 1e308)
        return np.where(total.infinite, np.inf, np.where(total.unsure, np.nan, means))

    def _total(self, expr: sp.Expr, under: str, actions: np.ndarray | None = None) -> Integrated:
        """The integral of expr times the raw density."""
        parts, known = self._region(expr, under)
        if actions is not None:
            known[self._statement.action] = Signed.of(actions[None])
        integrands = [(cell, cell.density * expr.xreplace(cell.fixed)) for cell in parts]
        return integral(integrands, known, 1 if actions is None else len(actions))

    def _region(self, expr: sp.Expr, under: str) -> tuple[list[Cell], dict[sp.Expr, Signed]]:
        """The cells of the parameters and of any further observation in expr, and the values of all else."""
        factor = self._likelihood if under == "posterior" else Factor()
        known = (self._values if under == "sampling" else self._constants) | self._model.columns
        further, counts = [], []
        for variable, key in self._further_observations(expr, under).items():
            observation = self._model.observations[key]
            if observation.low is None:
                raise Unconfirmed("The second opinion needs a named law for a further observation.")
            known.pop(variable, None)
            factor *= observation.factor.renamed(
                {w: symbol(f"{w}_new") for w in self._statement.covariates} | {X: variable}
            )
            if observation.step is None:
                further.append(variable)
            else:
                counts.append(Dimension(variable, observation.low, sp.oo, observation.step))
        if len(counts) > 1:
            raise Unconfirmed("The second opinion sums over only one further count.")
        if under == "sampling":
            parts = cells(factor.density, further, {}, factor.relations, known)
        else:
            parts = self._model.cells(factor, known, further)
        return [replace(cell, axes=(*counts, *cell.axes)) for cell in parts], known

    def _region_of_loss(self, under: str) -> tuple[list[Cell], dict[sp.Expr, Signed]]:
        """With the action left open, although `values` may give one."""
        parts, known = self._region(self._statement.incurred_loss, under)
        known.pop(self._statement.action, None)
        return parts, known

    def _further_observations(self, expr: sp.Expr, under: str) -> dict[sp.Symbol, str]:
        """Each with the key of its sample."""
        if under in ("data", "sampling"):
            if self._law is None:
                raise Unconfirmed("An average over the data needs the law of their statistic.")
            return {self._law.variable: ""}
        return {variable: key for key, variable in self._statement.new_observations.items() if expr.has(variable)}

    def _expected_losses(self, actions: np.ndarray, under: str) -> np.ndarray:
        statement, found = self._statement, np.full(len(actions), np.inf)
        if under not in self._possible:
            self._possible[under] = possible(statement, *self._region_of_loss(under))
        at = Evaluator(self._constants | {statement.action: Signed.of(actions)})
        if (allowed := np.broadcast_to(at.holds(self._possible[under]), actions.shape)).any():
            found[allowed] = self._means(statement.incurred_loss, under, actions[allowed])
        return found

    @quietly
    def _best(self, under: str) -> Dip:
        if under not in self._dips:
            self._mass(under)
            parts, known = self._region_of_loss(under)
            terms = integral([(cell, cell.density) for cell in parts], known, 1).terms
            points, spread = trial_actions(self._statement, parts, terms, known)
            self._dips[under] = lowest(lambda actions: self._expected_losses(actions, under), points, spread)
        if abs(self._dips[under].value) > 1e100:  # so large a term hides one beside it that diverges slowly
            raise Unconfirmed("The least expected loss is beyond the second opinion.")
        return self._dips[under]


def _sure(values: np.ndarray, subject: str) -> float:
    if np.isnan(value := float(values[0])) or abs(value) == 1e308:
        raise Unconfirmed(f"{subject} is beyond the second opinion.")
    if np.isinf(value):
        raise DomainError(f"{subject} does not exist at these values.")
    return value
