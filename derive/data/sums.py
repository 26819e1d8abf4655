"""The sum of a term over the observations, with no digit lost.

A polynomial is summed exactly, in decimal arithmetic. Any other term is computed in floats beside a bound on its
rounding error, and the rows whose bound is too wide are redone in high precision.
"""

import math
import operator
from collections.abc import Callable
from decimal import Decimal, localcontext
from functools import cache, reduce

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.data.observations import Observations
from derive.errors import DeriveError
from derive.numeric.evaluate import evaluate, exact
from derive.syntax import to_text

TOLERANCE = 1e-13  # of a row's error bound, against the mean size of the terms
_FEW = 100  # so many rows are all done in high precision
_DIGITS = 30
_MAX_DEGREE = 6
_BLOCK = 1 << 16
_EPSILON = float(np.finfo(float).eps)

# Each function with its derivative, which carries the argument's error to the value.
_FUNCTIONS: dict[type, tuple[Callable, Callable]] = {
    sp.exp: (np.exp, np.exp),
    sp.log: (np.log, np.reciprocal),
    expm1: (np.expm1, np.exp),
    log1p: (np.log1p, lambda u: 1 / (1 + u)),
    sp.Abs: (np.abs, np.ones_like),
    sp.sinh: (np.sinh, np.cosh),
    sp.cosh: (np.cosh, np.sinh),
    sp.tanh: (np.tanh, np.ones_like),
    sp.sin: (np.sin, np.ones_like),
    sp.cos: (np.cos, np.ones_like),
    sp.atan: (np.arctan, np.ones_like),
}


def total(term: sp.Expr, variable: sp.Symbol, observations: Observations) -> sp.Expr:
    """The sum of `term`, whose only symbol is `variable`, each row taken as often as its count says."""
    if all(power.exp in range(_MAX_DEGREE + 1) for power in term.atoms(sp.Pow) if power.has(variable)):
        polynomial = term.as_poly(variable)
        if polynomial is not None and polynomial.degree() <= _MAX_DEGREE:
            sums = _power_sums(max(polynomial.degree(), 0), observations)
            return sum(factor * sums[power] for (power,), factor in polynomial.terms())
    return _rounded_sum(term, variable, observations)


def extreme(choose: Callable, observations: Observations) -> sp.Rational:
    """The observation that `choose`, max or min, picks. Numbers that round to one float are told apart."""
    tied = observations.exact[observations.values == choose(observations.values.min(), observations.values.max())]
    return exact(choose(map(Decimal, set(tied))))


def _power_sums(degree: int, observations: Observations) -> list[sp.Rational]:
    """The sums of the powers from 0 to `degree`."""
    sums, weighted = [Decimal(observations.size)] + [Decimal(0)] * degree, observations.size > len(observations)
    with localcontext(prec=1000 * (degree + 1)):  # more digits than lie between the largest cell and the smallest
        for start in range(0, len(observations) if degree else 0, _BLOCK):
            rows = slice(start, start + _BLOCK)
            values = list(map(Decimal, observations.exact[rows].tolist()))
            terms = list(map(operator.mul, values, observations.counts[rows].tolist())) if weighted else values
            for power in range(1, degree + 1):
                terms = list(map(operator.mul, terms, values)) if power > 1 else terms
                sums[power] += sum(terms)
    return list(map(exact, sums))


def _rounded_sum(term: sp.Expr, variable: sp.Symbol, observations: Observations) -> sp.Expr:
    stable = _without_cancellation(term)
    with np.errstate(all="ignore"):
        blocks = np.split(observations.values, range(_BLOCK, len(observations), _BLOCK))
        values, errors = map(np.concatenate, zip(*(_bounded(stable, block) for block in blocks), strict=True))
        values, errors = values * observations.counts, errors * observations.counts
        usable = (abs(values) < 1e290) & np.isfinite(errors)
        typical = np.maximum(abs(values) - errors, 0)[usable].sum() / len(values)
        trusted = usable & (errors < TOLERANCE * (typical + abs(values))) & (len(values) > _FEW)

    precise = cache(lambda text: evaluate(term, {variable: Decimal(text)}, _DIGITS))
    result = sp.Float(math.fsum(values[trusted]), _DIGITS)
    for index in np.flatnonzero(~trusted).tolist():
        try:
            result += sp.Float(precise(observations.exact[index]), _DIGITS) * int(observations.counts[index])
        except DeriveError:
            raise observations.fault(
                index, f"is outside the sample space: {to_text(term)} has no value there"
            ) from None
    return result


def _without_cancellation(term: sp.Expr) -> sp.Expr:
    """log(1 + u) and exp(u) - 1 would send every row with a small u to high precision."""
    u = sp.Wild("u")
    term = term.replace(lambda e: isinstance(e, sp.log) and sp.S.One in sp.Add.make_args(e.args[0]), _log1p)
    term = term.replace(sp.exp(u) - 1, expm1(u))
    return term.replace(1 - sp.exp(u), -expm1(u))


def _log1p(logarithm: sp.Expr) -> sp.Expr:
    return log1p(logarithm.args[0] - 1, evaluate=False)


def _bounded(expr: sp.Expr, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values, and a first-order bound on their errors. A function with no rule here gives NaN."""
    if expr.is_Symbol or expr.is_number:
        value = x if expr.is_Symbol else np.full_like(x, float(expr) if expr.is_real else np.nan)
        return value, _EPSILON * abs(value)
    if not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.func in _FUNCTIONS):
        return np.full_like(x, np.nan), x
    parts = [_bounded(argument, x) for argument in expr.args]
    if expr.is_Add:
        value, error = reduce(lambda p, q: (p[0] + q[0], p[1] + q[1] + _EPSILON * abs(p[0] + q[0])), parts)
    elif expr.is_Mul:
        value, error = reduce(lambda p, q: (p[0] * q[0], abs(p[0]) * q[1] + (abs(q[0]) + q[1]) * p[1]), parts)
    elif expr.is_Pow:
        (base, base_error), (power, power_error) = parts
        value = base**power
        error = abs(value) * (abs(power * base_error / base) + abs(np.log(abs(base))) * power_error)
    else:
        function, slope = _FUNCTIONS[expr.func]
        ((argument, argument_error),) = parts
        value, error = function(argument), abs(slope(argument)) * argument_error
    return value, error + _EPSILON * abs(value)
