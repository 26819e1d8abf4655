"""Special functions as the integrals that define them, so that the one quadrature rule serves them in every language.

The formulas are those of the NIST Digital Library of Mathematical Functions, whose numbers they carry.
"""

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.kernels import complete_beta
from derive.codegen.moment_series import moment_series
from derive.core.nodes import Integral, Sum
from derive.core.symbols import bound
from derive.numeric.symbolic import hyperu

REPRESENTED = (sp.besselk, sp.hyper, hyperu, sp.uppergamma, sp.expint, sp.Ei, sp.betainc, sp.betainc_regularized)


def as_integrals(expr: sp.Basic, facts: Facts) -> sp.Basic:
    """Those functions stay that the runtimes have, and those whose integral is not known to converge."""
    if not expr.has(*REPRESENTED, sp.Sum):
        return expr
    if isinstance(expr, sp.Sum) and (series := moment_series(expr, facts)):
        return as_integrals(series.integral(), facts)
    if isinstance(expr, sp.Integral | sp.Sum):
        for limits in expr.limits:
            facts = (
                facts.given(limits[0] >= limits[1], limits[0] <= limits[2])
                if isinstance(expr, sp.Sum)
                else facts.within(*limits)
            )
    if (parts := tuple(as_integrals(part, facts) for part in expr.args)) != expr.args:
        expr = expr.func(*parts)
    return _represented(expr, facts) if isinstance(expr, REPRESENTED) else expr


def _represented(f: sp.Expr, facts: Facts) -> sp.Expr:
    t = bound(f"u_{len(f.atoms(sp.Integral, sp.Sum))}")
    match f:
        case sp.besselk(args=(order, z)):  # 10.32.10
            return (z / 2) ** order * Integral(sp.exp(-t - z**2 / (4 * t)) * t ** (-order - 1), (t, 0, sp.oo)) / 2
        case hyperu(args=(a, b, z)) if facts.positive(a):  # 13.4.4
            return Integral(sp.exp(-z * t) * t ** (a - 1) * (1 + t) ** (b - a - 1), (t, 0, sp.oo)) / sp.gamma(a)
        case hyperu(args=(a, b, z)) if facts.positive(a - b + 1):  # 13.2.40
            return z ** (1 - b) * _represented(hyperu(a - b + 1, 2 - b, z), facts)
        case sp.uppergamma(args=(a, z)) if not facts.positive(a):  # 8.2.2, at z*(1 + t)
            return z**a * sp.exp(-z) * Integral(sp.exp(-z * t) * (1 + t) ** (a - 1), (t, 0, sp.oo))
        case sp.expint(args=(order, z)):  # 8.19.3
            return sp.exp(-z) * Integral(sp.exp(-z * t) * (1 + t) ** -order, (t, 0, sp.oo))
        case sp.Ei(args=(z,)) if facts.positive(-z):  # 6.2.6
            return -sp.exp(z) * Integral(sp.exp(z * t) / (1 + t), (t, 0, sp.oo))
        case sp.betainc_regularized(args=(p, q, low, high)):
            return sp.betainc(p, q, low, high) / complete_beta(p, q)
        case sp.betainc(args=(p, q, low, high)) if not (facts.positive(p) and facts.positive(q)):  # 8.17.1
            return Integral(t ** (p - 1) * (1 - t) ** (q - 1), (t, low, high)) if facts.positive(1 - high) else f
        case sp.hyper():
            return _hypergeometric(f, t, facts)
    return f


def _hypergeometric(f: sp.hyper, t: sp.Symbol, facts: Facts) -> sp.Expr:
    z = f.argument
    if len(f.bq) != 1 or len(f.ap) not in (1, 2):
        return f
    (c,) = f.bq
    if len(f.ap) == 2 and not any(a.is_number for a in f.ap):
        for a, b in (f.ap, f.ap[::-1]):
            if (c - a).is_number:  # 15.8.1: Pfaff's transformation leaves a small power in Euler's integral
                return sp.factor(1 - z) ** -b * _hypergeometric(
                    sp.hyper([c - a, b], [c], sp.factor(z / (z - 1))), t, facts
                )
    for b, *others in sorted((f.ap, f.ap[::-1]), key=lambda pair: not pair[-1].is_number):
        if facts.positive(b) and facts.positive(c - b):
            if not others:
                return f
            kernel, (a,) = t ** (b - 1) * (1 - t) ** (c - b - 1), others
            euler = Integral(kernel * (1 - z * t) ** -a, (t, 0, 1))  # 15.6.1
            if a.is_number:  # the beta function is then best left an integral, whose steep part cancels exactly
                return euler / Integral(kernel, (t, 0, 1))
            return euler * sp.gamma(c) / (sp.gamma(b) * sp.gamma(c - b))
    if all(map(facts.positive, (*f.ap, c, z))):  # the series, whose terms are then positive
        term = sp.Mul(*(sp.gamma(a + t) / sp.gamma(a) for a in f.ap)) * sp.gamma(c) / sp.gamma(c + t)
        return Sum(term * z**t / sp.gamma(t + 1), (t, 0, sp.oo))
    return f
