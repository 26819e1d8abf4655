"""The second opinion on a counterexample: each of its quantities by quadrature, from raw rows and the definitions."""

import math
from itertools import product
from typing import Any

import sympy as sp

from derive.core.symbols import Expect, symbol
from derive.errors import DeriveError, DomainError
from derive.model.sample import Sample
from derive.numeric.evaluate import evaluate, exact, holds
from derive.problem import Problem
from derive.reference.rows import rows_with
from derive.reference.second_opinion import DIGITS, SecondOpinion
from derive.syntax import to_text
from derive.verify.case import Case
from derive.verify.verdicts import Point

_RANGES = {"loss_range": "expected_loss", "risk_range": "posterior_risk", "estimator_range": "estimator"}
_TOLERANCE = 10.0 ** (2 - DIGITS)


class Disputed(DeriveError):
    """The derived formula and the quadrature disagree, so neither can refute anything."""

    def __init__(self, quantity: sp.Expr, ours: float | None, other: float | None) -> None:
        derived, found = ("no value" if number is None else f"{number:.{DIGITS}g}" for number in (ours, other))
        super().__init__(f"For {to_text(quantity)} the derived formula gives {derived}, but quadrature gives {found}.")


def confirms(case: Case, expr: sp.Basic, point: Point) -> bool:
    """Whether quadrature agrees with us on each quantity in `expr`: on its value, or that it has none.

    False where quadrature cannot say, or has nothing to confirm.
    """
    try:
        parts = case.quantities.open_parts(expr)
        return bool(parts) and all(map(_Opinion(case, point).agrees, parts))
    except Disputed:
        raise
    except DeriveError:
        return False


def _require_proper(problem: Problem) -> None:
    """An improper prior has only a kernel, which is no quantity for quadrature to confirm."""
    try:
        _ = problem.prior
    except DomainError as refusal:
        raise DeriveError(str(refusal)) from None


class _Opinion:
    def __init__(self, case: Case, point: Point) -> None:
        self.quantities, self.sample = case.quantities, case.sample
        self.point = dict(point)
        for replaced in (case.where, case.sample.values if case.sample else {}):
            self.point |= {name: self._number(value) for name, value in replaced.items()}

    def _number(self, expr: sp.Expr) -> sp.Expr:
        value = expr.xreplace(self.point)
        return value if value.is_Rational else exact(evaluate(expr, self.point))

    def agrees(self, part: sp.Expr) -> bool:
        ours, other = self._derived(part), self._second(part)
        same = ours is other
        if ours is not None and other is not None:
            same = math.isclose(ours, other, rel_tol=_TOLERANCE, abs_tol=0 if ours else _TOLERANCE)
        is_range = str(part) in self.quantities.entries and self.quantities.entries[str(part)][1].name in _RANGES
        if same or is_range:  # the corners of a class give its range only where the extremes lie there
            return same
        raise Disputed(part, ours, other)

    def _derived(self, part: sp.Expr) -> float | None:
        try:
            found = self.quantities.resolve(part)
            said = sp.Tuple(found.expr, *(c.relation for c in found.conditions if not c.given))
            value, *needs = (self.sample.written_out(piece) if self.sample else piece for piece in said)
            return float(evaluate(value, self.point, DIGITS + 2)) if all(holds(r, self.point) for r in needs) else None
        except DomainError:
            return None

    def _second(self, part: sp.Expr) -> float | None:
        key, known = (part, self.sample, *self.point.items()), self.quantities.opinions
        if key not in known:
            try:
                known[key] = self._computed(part)
            except DomainError:
                known[key] = None
        return known[key]

    def _computed(self, part: sp.Expr) -> float:
        quantities = self.quantities
        if isinstance(part, Expect):
            inner = {piece: self._vouched(piece) for piece in quantities.open_parts(part.body)}
            opinion = self._opinion(quantities.problem, part.under)
            return opinion.expect(part.body.xreplace(inner), part.under)
        if part.name not in quantities.entries:
            raise DeriveError(f"Quadrature does not give {part}.")
        problem, quantity = quantities.entries[part.name]
        name = quantity.name
        match name:
            case "expected_loss" | "estimator" | "posterior_risk" if not problem.statement.choices:
                return getattr(self._opinion(problem), name)()
            case "prior_estimator" | "prior_risk" if not problem.statement.choices:
                opinion = self._opinion(problem, "prior")
                return opinion.prior_risk() if name == "prior_risk" else opinion.estimator("prior")
            case "prior" | "posterior":
                if name == "prior":
                    _require_proper(problem)
                return self._opinion(problem, name).density(name)
            case "marginal":
                return self._opinion(problem, "data").marginal_density()
            case "bayes_risk" | "information_gain" | "evsi":
                after, before = (symbol(part.name.replace(name, risk)) for risk in ("posterior_risk", "prior_risk"))
                average = self._opinion(problem, "data").expect(self._vouched(after), "data")
                if name == "bayes_risk":
                    return average
                risk = self._computed(before)
                return risk - average if name == "evsi" else 1 - average / risk
            case "frequentist_risk":
                best, s = self._vouched(symbol(part.name.replace(name, "estimator"))), problem.statement
                return self._opinion(problem, "data").expect(s.incurred_loss.xreplace({s.action: best}), "sampling")
        if name in _RANGES:
            return self._range(problem, _RANGES[name])
        raise DeriveError(f"Quadrature does not give {name}.")

    def _vouched(self, part: sp.Expr) -> sp.Expr:
        """A quantity's derived formula, checked at this point. A search at every node of an average is too slow."""
        self.agrees(part)
        return self.quantities.resolve(part).expr

    def _range(self, problem: Problem, name: str) -> float:
        over = self.quantities.file.over_for(problem)
        corners = product(*([self._number(end) for end in interval] for interval in over.values()))
        opinions = (self._opinion(problem, changed=dict(zip(over, corner, strict=True))) for corner in corners)
        values = [getattr(opinion, name)() for opinion in opinions]
        return max(values) - min(values)

    def _opinion(
        self, problem: Problem, under: str = "posterior", changed: dict[str, sp.Expr] | None = None
    ) -> SecondOpinion:
        values = {s.name: value for s, value in self.point.items()} | (changed or {})
        samples = problem.samples
        if under == "data":
            laws = [sample.law for sample in samples.values()]
            return SecondOpinion(problem.statement, values, law=laws[0] if len(laws) == 1 else None)
        if under == "prior" or not samples:
            return SecondOpinion(problem.statement, values)
        rows = {key: self._rows(sample, values) for key, sample in samples.items()}
        return SecondOpinion(problem.statement, values, rows.get("", rows))

    def _rows(self, sample: Sample, values: dict[str, Any]) -> Any:
        if self.sample is None:
            return rows_with(sample, values)
        group = sample.groups[0]
        roles = {"x": group.columns["x"], **{w.name: column for w, column in group.covariates.items()}}
        return {role: list(map(self._number, self.sample.entries[column.name])) for role, column in roles.items()}
