"""A series of moments as the integral that it came from, whose integrand does not change sign.

The engine writes E[exp(z*R)], for a reliability R = exp(-H), as the sum of z^j*M(j)/j!. For z < 0 its terms alternate,
and exp(2*|z|) of it cancels. M(j) = E[exp(-j*H)] is a Laplace transform, so a table of those gives back the law of H.
"""

from dataclasses import replace
from itertools import permutations, product
from typing import NamedTuple

import sympy as sp
from sympy.codegen.cfunctions import log1p

from derive.calculus.facts import Facts
from derive.calculus.kernels import complete_beta
from derive.codegen.canonical import Expm1, Expm1Rest
from derive.codegen.integrands import MOST_TILT, LogOfSum
from derive.codegen.methods import Exact
from derive.core.nodes import IMPLICIT, Integral, Sum
from derive.core.symbols import bound
from derive.formula import Formula
from derive.numeric.symbolic import hyperu

_MOST_SUMMED = 10**5
_TRANSFORMS = (sp.lowergamma, sp.uppergamma, sp.expint, sp.besselk, hyperu, sp.hyper)


class Part(NamedTuple):
    """A term of M(j): the integral of density*exp(-j*hazard) between the limits."""

    density: sp.Expr
    hazard: sp.Expr
    limits: tuple[sp.Symbol, sp.Expr, sp.Expr]


class MomentSeries(NamedTuple):
    z: sp.Expr
    j: sp.Symbol
    moment: sp.Expr
    parts: list[Part]

    @property
    def mass(self) -> sp.Expr:
        at_zero = self.moment.xreplace({self.j: sp.S.Zero})
        return at_zero.replace(lambda f: isinstance(f, sp.hyper) and f.argument == 0, lambda _: sp.S.One)

    @property
    def mean(self) -> sp.Expr:
        return self.moment.xreplace({self.j: sp.S.One}) / self.mass

    def integral(self) -> sp.Expr:
        return sp.Add(*(Integral(f * sp.exp(self.z * sp.exp(-h)), limits) for f, h, limits in self.parts))

    @property
    def is_gentle(self) -> sp.Basic:
        """Whether z*(R - mean) is small enough to leave the integrand's mass near the law's own."""
        return (self.z < MOST_TILT) & (self.z * self.mean > -MOST_TILT)

    def about_its_mean(self) -> sp.Expr:
        """With w = z*(R - mean), E[exp(w)] = 1 + E[exp(w) - 1 - w]. So its logarithm keeps its digits however small."""
        z = sp.Piecewise((self.z, self.is_gentle), (0, True))  # where this form is not used, it should cost little
        excess = sp.S.Zero
        for f, h, limits in self.parts:
            w = z * self.mean * Expm1(-h - sp.log(self.mean))
            excess += Integral(f * Expm1Rest(w), limits) / self.mass
        return self.mass * sp.exp(self.z * self.mean + log1p(excess))

    @property
    def is_steep(self) -> sp.Basic:
        """Whether the terms are positive and the integrand may have two peaks, so that the series is the safer."""
        return (self.z >= MOST_TILT) & (self.z < _MOST_SUMMED)

    def term_by_term(self) -> sp.Expr:
        """The moments fall, so the terms past 3*z + 60 are below 1e-39 of the first few. Elsewhere it takes one."""
        j, z = self.j, sp.Abs(self.z)
        last = sp.Piecewise((sp.floor(Exact(3 * z + 60)), self.is_steep), (1, True))
        logarithm = j * sp.log(z) - sp.loggamma(j + 1) + sp.log(self.moment / self.mass)
        later = LogOfSum(logarithm, sp.Tuple((j, 1, last)))
        return self.mass * sp.exp(sp.Max(later, 0, evaluate=False) + log1p(sp.exp(-sp.Abs(later, evaluate=False))))


def with_series_in_cases(formula: Formula) -> Formula:
    """The formula with its outermost series of moments in the form that suits each z. The last is `integral`."""
    nested = {inner for outer in formula.short.atoms(sp.Integral, sp.Sum) for inner in outer.function.atoms(sp.Sum)}
    sums = (s for s in sp.ordered(formula.short.atoms(sp.Sum) - nested) if s.free_symbols <= formula.short.free_symbols)
    found = {s: series for s in sums if (series := moment_series(s, formula.facts, "v"))}
    if not found:
        return formula
    centred = formula.short.xreplace({s: series.about_its_mean() for s, series in found.items()})
    summed = formula.short.xreplace({s: series.term_by_term() for s, series in found.items()})
    gentle = sp.And(*(series.is_gentle for series in found.values()))
    steep = sp.And(*(series.is_steep for series in found.values()))
    cases = sp.Piecewise((centred, gentle), (summed, steep), (formula.short, True), evaluate=False)
    return replace(formula, short=cases)


def moment_series(total: sp.Sum, facts: Facts, letter: str = "u") -> MomentSeries | None:
    """None if it is another kind of sum, or the table lacks its moments. Integrals in one letter may share a peak."""
    (j, *ends), *others = total.limits
    functions = (f for f in total.function.atoms(sp.Function, *IMPLICIT) if f.has(j) and f != sp.factorial(j))
    if others or ends != [0, sp.oo] or not all(isinstance(f, (sp.exp, *_TRANSFORMS)) for f in functions):
        return None
    z, moment = sp.S.One, sp.S.One
    for factor in sp.Mul.make_args(total.function * sp.factorial(j)):
        base, power = factor.as_base_exp()
        slope = power.diff(j)
        if not base.has(j) and not slope.has(j) and (slope.is_Integer or facts.positive(base)):
            z, factor = z * base**slope, base ** power.xreplace({j: sp.S.Zero})
        moment *= factor
    choices = (sp.Add.make_args(f) if f.has(*_TRANSFORMS) and f.has(j) else (f,) for f in sp.Mul.make_args(moment))
    variable = bound(f"{letter}_{len(total.atoms(Integral, Sum))}")
    parts = [_part(sp.Mul(*factors), j, variable, facts) for factors in product(*choices)]
    if None in parts:
        return None
    return MomentSeries(z, j, moment, _joined([part for part in parts if part], facts))


def _joined(parts: list[Part], facts: Facts) -> list[Part]:
    """A law that is cut at both ends comes as the difference of two tails, which is the integral between their ends."""
    for wide, narrow in permutations(parts, 2):
        (v, *outer), (_, *inner) = wide.limits, narrow.limits
        is_opposite = wide.hazard == narrow.hazard and wide.density == -narrow.density
        low, high = (outer[0], inner[0]) if outer[1] == inner[1] else (inner[1], outer[1])
        if is_opposite and (outer[0] == inner[0] or outer[1] == inner[1]) and facts.positive(sp.factor(high - low)):
            return [wide._replace(limits=(v, low, high)), *(part for part in parts if part not in (wide, narrow))]
    return parts


def _part(term: sp.Expr, j: sp.Symbol, v: sp.Symbol, facts: Facts) -> Part | None:
    """The term must be a constant, times a power of y = j + shift, times at most one function of a multiple of y."""
    constant, varying = term.as_independent(j, as_Add=False)
    shifts, functions, powers = set(), [], []
    for factor in sp.Mul.make_args(varying):
        if isinstance(factor, sp.Function):
            line, others = _argument(factor)
        else:
            line, others = factor.as_base_exp()
            line, others = (line, others) if line.is_polynomial(j) else (1 / line, -others)
        if others.has(j) or (slope := sp.factor(line.diff(j))).has(j):
            return None
        shifts.add(sp.factor(line.xreplace({j: sp.S.Zero}) / slope))
        if isinstance(factor, sp.Function):
            functions.append((factor, slope))
        elif facts.positive(slope):
            powers.append((slope, others))
        else:
            return None
    if len(shifts) != 1 or len(functions) > 1:
        return None
    (shift,), order = shifts, -sp.Add(*(power for _, power in powers))
    if functions:
        unit, part = sp.S.One, _inverse(*functions[0], order, v, facts)
    elif facts.positive(order) and facts.positive(shift):  # (y/shift)^-order is the transform of a gamma law
        unit, part = shift, Part(v ** (order - 1) / sp.gamma(order), v / shift, (v, 0, sp.oo))
    else:
        return None
    constant *= sp.Mul(*((slope * unit) ** power for slope, power in powers))
    return part and part._replace(density=constant * part.density * sp.exp(-shift * part.hazard))


def _argument(f: sp.Function) -> tuple[sp.Expr, sp.Basic]:
    """The argument that should be linear in j, and the function's parameters."""
    *parameters, x = f.args
    return x**2 / 4 if isinstance(f, sp.besselk) else -x if isinstance(f, sp.hyper) else x, sp.Tuple(*parameters)


def _inverse(f: sp.Function, k: sp.Expr, order: sp.Expr, v: sp.Symbol, facts: Facts) -> Part | None:
    """y^-order*f(k*y), as the integral of density*exp(-y*hazard). The numbers are those of the NIST Digital Library."""
    if not facts.positive(k):
        return None
    match f:
        case sp.lowergamma(args=(a, _)) if a == order:  # 8.2.1
            return Part(v ** (a - 1), v, (v, 0, k))
        case sp.uppergamma(args=(a, _)) if a == order:  # 8.2.2
            return Part(v ** (a - 1), v, (v, k, sp.oo))
        case sp.expint(args=(n, _)) if order == 0:  # 8.19.3
            return Part(v**-n, k * v, (v, 1, sp.oo))
        case sp.besselk(args=(a, _)) if 2 * order in (a, -a):  # 10.32.10
            return Part(k**order * v ** (2 * order - 1) * sp.exp(-1 / v) / 2, k * v, (v, 0, sp.oo))
        case hyperu(args=(a, b, _)) if order == 0 and facts.positive(a):  # 13.4.4
            return Part(v ** (a - 1) * (1 + v) ** (b - a - 1) / sp.gamma(a), k * v, (v, 0, sp.oo))
        case sp.hyper() if len(f.ap) == len(f.bq) == 1 and order == 0:  # 13.4.1
            p, q = f.ap[0], f.bq[0] - f.ap[0]
            density = v ** (p - 1) * (1 - v) ** (q - 1) / complete_beta(p, q)
            return Part(density, k * v, (v, 0, 1)) if facts.positive(p) and facts.positive(q) else None
    return None
