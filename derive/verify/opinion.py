"""The second opinion on a counterexample: its quantities by quadrature, from the raw definitions."""

from dataclasses import replace
from itertools import product

import sympy as sp
from mpmath import mp, mpf

from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import evaluate
from derive.numeric.reference import Reference
from derive.problem import Problem
from derive.results import OF_PROBLEM
from derive.symbols import Expect, symbol
from derive.verify.case import Case
from derive.verify.verdicts import Point

RANGES = {"loss_range": "expected_loss", "risk_range": "posterior_risk", "estimator_range": "estimator"}
_ON_DATA = ("bayes_risk", "information_gain", "frequentist_risk", "marginal")
LEAST_DIGITS, MOST_DIGITS = 5, 56


class Disputed(DeriveError):
    """The derived formula and the quadrature disagree, so neither can refute anything."""


def confirms(case: Case, expr: sp.Expr, point: Point, value: mpf | None, rival: mpf | None = None) -> bool:
    """Whether quadrature gives `value` (None: that there is none), closely enough to tell it from `rival`.

    False where quadrature cannot say.
    """
    gap = abs((value - rival) / value) if value and rival is not None and value != rival else 1
    digits = min(max(LEAST_DIGITS, 3 - int(mp.log10(gap))), MOST_DIGITS)
    try:
        found: mpf | None = _Opinion(case, point, digits + 2).value(expr)
    except DomainError:
        found = None
    except DeriveError:
        return False
    if found is None or value is None:
        same = found is value
    else:
        same = abs(found - value) <= mpf(10) ** -digits * abs(value or rival or 1)
    if same or any(
        symbol(name) in expr.free_symbols for name, (_, kind) in case.quantities.names.items() if kind in RANGES
    ):
        return same  # the corners of a class give its range only where the extremes lie there
    ours, other = ("no value" if number is None else mp.nstr(number, digits) for number in (value, found))
    raise Disputed(f"The derived formula gives {ours} at a counterexample, but quadrature gives {other}.")


class _Opinion:
    def __init__(self, case: Case, point: Point, digits: int) -> None:
        self.quantities, self.digits = case.quantities, digits
        before = {
            name: evaluate(value, point, digits + 20) if not value.is_Rational else value
            for name, value in case.where.items()
        }
        self.point = {**point, **before}

    def value(self, expr: sp.Expr) -> mpf:
        parts = self.quantities.open_parts(expr)
        marks = {part: sp.Dummy() for part in parts}
        # Terms may cancel, so each is wanted to more digits than the whole.
        digits = self.digits + 8 * (parts != [expr])
        return evaluate(expr.xreplace(marks), self.point | {marks[p]: self._part(p, digits) for p in parts}, digits)

    def _part(self, part: sp.Expr, digits: int) -> mpf:
        key, known = (part, digits, *self.point.items()), self.quantities.opinions
        if key not in known:
            known[key] = self._computed(part, digits)
        return known[key]

    def _computed(self, part: sp.Expr, digits: int) -> mpf:
        if isinstance(part, Expect):
            if any(s.name in self.quantities.names for s in part.free_symbols):
                raise DeriveError("Quadrature does not average a derived quantity.")
            on_data = any(mean.under == "data" for mean in part.atoms(Expect))
            return self._reference(self.quantities.problem, digits, on_data).value(part)
        problem, name = self.quantities.names[part.name]
        if name in RANGES:
            return self._range(problem, RANGES[name], digits + 8)
        reference = self._reference(problem, digits, name in _ON_DATA)
        if name in ("prior", "prior_estimator"):
            reference.setup, name = replace(problem.setup, likelihood=sp.S.One), name.replace("prior_", "")
        if name in ("prior", "posterior"):
            return reference.posterior_density(self.point[problem.setup.parameter])
        if name == "marginal":
            return reference.marginal_density(self.point[problem.marginal.variable])
        if name not in OF_PROBLEM:
            raise DeriveError(f"Quadrature does not give {name}.")
        return getattr(reference, name)()

    def _range(self, problem: Problem, name: str, digits: int) -> mpf:
        over = self.quantities.file.over_for(problem)
        ends = [[evaluate(end, self.point, digits + 20) for end in interval] for interval in over.values()]
        corners = (dict(zip(over, corner, strict=True)) for corner in product(*ends))
        values = [getattr(self._reference(problem, digits, False, **corner), name)() for corner in corners]
        return mp.fsub(max(values), min(values), exact=True)

    def _reference(self, problem: Problem, digits: int, on_data: bool, /, **changed: mpf) -> Reference:
        law = problem.sample.law if on_data and problem.sample else None
        return Reference(problem.setup, {s.name: value for s, value in self.point.items()} | changed, digits, law)
