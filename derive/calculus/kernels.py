"""The kernels that have closed-form integrals, in a variable t. Each formula takes the integral to be finite.

Where a parameter may be zero and the general formula fails there, the result has a case for it.
"""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import multiply_out
from derive.core.symbols import bound
from derive.numeric.symbolic import beta_quantile, gamma_quantile, hyperu, student_quantile

HIGHEST_ELEMENTARY_ORDER = 12
SMALL_WHOLE = (1, 2, 3)
HIGHEST_GAMMA_FORM = 4  # a gamma kernel over a line to this power gives uppergamma, and beyond it Tricomi's U


class Kernel:
    def at(self, t: sp.Expr) -> sp.Expr:
        raise NotImplementedError

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        raise NotImplementedError

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        """The t below which lies the share `level` of the integral."""
        return None


def _unless_zero(parameter: sp.Expr, general: sp.Expr, at_zero: sp.Expr | None, facts: Facts) -> sp.Expr | None:
    if facts.nonzero(parameter):
        return general
    return None if at_zero is None else sp.Piecewise((at_zero, sp.Eq(parameter, 0)), (general, True))


def complete_beta(p: sp.Expr, q: sp.Expr) -> sp.Expr:
    return sp.gamma(p) * sp.gamma(q) / sp.gamma(p + q)


def _lower_beta(p: sp.Expr, q: sp.Expr, x: sp.Expr, facts: Facts) -> sp.Expr:
    """The incomplete beta function, in elementary form where a small whole power can be multiplied out."""
    if x == 0:
        return sp.S.Zero
    if q in SMALL_WHOLE:
        return sp.Add(*((-1) ** k * sp.binomial(q - 1, k) * x ** (p + k) / (p + k) for k in range(q)))
    if p in SMALL_WHOLE and facts.positive(q):
        return _lower_beta(q, p, sp.S.One, facts) - _lower_beta(q, p, 1 - x, facts)
    return sp.betainc(p, q, 0, x)


def _hypergeometric(upper: list[sp.Expr], lower: sp.Expr, z: sp.Expr) -> sp.Expr:
    """1F1 or 2F1, in elementary form where two parameters cancel."""
    if lower not in upper:
        return sp.hyper(upper, [lower], z)
    return sp.exp(z) if len(upper) == 1 else (1 - z) ** -(sum(upper) - lower)


@dataclass(frozen=True)
class Power(Kernel):
    p: sp.Expr

    def at(self, t: sp.Expr) -> sp.Expr:
        return t ** (self.p - 1)

    def _raised(self, end: sp.Expr) -> sp.Expr:
        return sp.S.Zero if end in (0, sp.oo) else end**self.p

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if self.p == 0:
            return None if low == 0 or high is sp.oo else sp.log(high / low)
        general = (self._raised(high) - self._raised(low)) / self.p
        return general if low == 0 or high is sp.oo else _unless_zero(self.p, general, sp.log(high / low), facts)

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if self.p == 0:
            return low * (high / low) ** level
        general = ((1 - level) * self._raised(low) + level * self._raised(high)) ** (1 / self.p)
        return (
            general if low == 0 or high is sp.oo else _unless_zero(self.p, general, low * (high / low) ** level, facts)
        )


@dataclass(frozen=True)
class Gamma(Kernel):
    shape: sp.Expr
    rate: sp.Expr

    def at(self, t: sp.Expr) -> sp.Expr:
        return t ** (self.shape - 1) * sp.exp(-self.rate * t)

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        p, u = self.shape, self.rate
        if low == 0 and high is sp.oo:
            return sp.gamma(p) * u**-p
        if p.is_Integer and 0 < p <= HIGHEST_ELEMENTARY_ORDER:
            return self._by_parts(low, high, facts)
        if high is sp.oo:
            return _unless_zero(u, sp.uppergamma(p, u * low) * u**-p, Power(p).integral(low, high, facts), facts)
        if facts.positive(u):
            if low == 0:
                return sp.lowergamma(p, u * high) * u**-p
            return (sp.uppergamma(p, u * low) - sp.uppergamma(p, u * high)) * u**-p
        if low == 0 or facts.positive(p):
            below = [0 if end == 0 else end**p * sp.hyper([p], [p + 1], -u * end) / p for end in (low, high)]
            return below[1] - below[0]
        return None

    def _by_parts(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        m, u = int(self.shape) - 1, self.rate

        def above(t: sp.Expr) -> sp.Expr:
            terms = (sp.ff(m, k) * t ** (m - k) / u ** (k + 1) for k in range(m + 1))
            return sp.S.Zero if t.is_infinite else sp.exp(-u * t) * sp.Add(*terms)

        flat = (high ** (m + 1) - low ** (m + 1)) / (m + 1)
        if low.is_infinite or high.is_infinite:
            return above(low) - above(high)
        return flat if u == 0 else _unless_zero(u, above(low) - above(high), flat, facts)

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        p, u = self.shape, self.rate
        if p == 1 and (u == 0 or facts.nonzero(u)):
            tails = [sp.S.Zero if end.is_infinite else sp.exp(-u * end) for end in (low, high)]
            return low + level * (high - low) if u == 0 else -sp.log((1 - level) * tails[0] + level * tails[1]) / u
        if not (facts.positive(u) and facts.positive(p) and facts.at_most(sp.S.Zero, low)):
            return None
        below = [
            0 if end == 0 else 1 if end is sp.oo else sp.lowergamma(p, u * end) / sp.gamma(p) for end in (low, high)
        ]
        return gamma_quantile(p, (1 - level) * below[0] + level * below[1]) / u


@dataclass(frozen=True)
class Tricomi(Kernel):
    """The gamma kernel times a power of t + offset, whose integral is Tricomi's function U."""

    shape: sp.Expr
    rate: sp.Expr
    offset: sp.Expr
    power: sp.Expr

    def at(self, t: sp.Expr) -> sp.Expr:
        return Gamma(self.shape, self.rate).at(t) * (t + self.offset) ** self.power

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if low != 0 or high is not sp.oo or not facts.positive(self.offset):
            return None
        p, u, r = self.shape, self.rate, self.power
        if r in range(-HIGHEST_GAMMA_FORM, 0) and facts.positive(u):
            # At r = -1 it is an incomplete gamma function, and lower powers are derivatives of that in the offset.
            b, steps = bound("offset"), -r - 1
            first = sp.gamma(p) * b ** (p - 1) * sp.exp(u * b) * sp.uppergamma(1 - p, u * b)
            return ((-1) ** steps * first.diff(b, steps) / sp.factorial(steps)).xreplace({b: self.offset})
        value = sp.gamma(p) * hyperu(p, multiply_out(p + r + 1), u * self.offset)
        if not facts.nonnegative(p + r):
            value = _unless_zero(u, value, complete_beta(p, -p - r), facts)
        return self.offset ** multiply_out(p + r) * value


@dataclass(frozen=True)
class Bessel(Kernel):
    p: sp.Expr
    u: sp.Expr
    v: sp.Expr

    def at(self, t: sp.Expr) -> sp.Expr:
        return t ** (self.p - 1) * sp.exp(-self.u * t - self.v / t)

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if low != 0 or high is not sp.oo:
            return self._tail(low, high, facts)
        p, u, v = self.p, self.u, self.v
        order = -p if p.could_extract_minus_sign() else p  # K is even in its order
        value = 2 * v ** (p / 2) * u ** (-p / 2) * sp.besselk(order, 2 * sp.sqrt(u) * sp.sqrt(v))
        for rate, shape, other in ((u, -p, v), (v, p, u)):
            if not facts.nonnegative(-shape):
                value = _unless_zero(rate, value, sp.gamma(shape) * other**-shape, facts)
        return value

    def _tail(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        """Of the inverse Gaussian law and its reciprocal. In sqrt(u*t) -+ sqrt(v/t) their exponent is a square."""
        p, u, v = self.p, self.u, self.v
        side, end = (-1, high) if low == 0 else (1, low)
        if abs(p) != sp.S.Half or not (low == 0 or high is sp.oo) or not all(map(facts.positive, (u, v, end))):
            return None
        rising, falling, cross = sp.sqrt(u) * sp.sqrt(end), sp.sqrt(v) / sp.sqrt(end), 2 * sp.sqrt(u) * sp.sqrt(v)
        near, far = sp.erfc(side * (rising - falling), evaluate=False), sp.erfc(rising + falling)
        return sp.sqrt(sp.pi / (u if p > 0 else v)) / 2 * (near / sp.exp(cross) + 2 * p * side * far * sp.exp(cross))


@dataclass(frozen=True)
class Beta(Kernel):
    """On (0, 1), with at most one of an exponential tilt and a third power."""

    p: sp.Expr
    q: sp.Expr
    z: sp.Expr = sp.S.Zero
    r: sp.Expr | None = None

    def at(self, t: sp.Expr) -> sp.Expr:
        tilt = sp.exp(self.z * t) if self.r is None else (1 - self.z * t) ** -self.r
        return t ** (self.p - 1) * (1 - t) ** (self.q - 1) * tilt

    @property
    def is_scaled(self) -> bool:
        """Its odds are a multiple of a beta variable's, as with X/(X + Y) for two gammas of different rates."""
        return self.r is not None and multiply_out(self.r - self.p - self.q) == 0

    def _unscaled(self, t: sp.Expr) -> sp.Expr:
        return t if t in (0, 1) else (1 - self.z) * t / (1 - self.z * t)

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        p, q, z = self.p, self.q, self.z
        if (low, high) == (0, 1):
            if self.r is not None and q in SMALL_WHOLE and facts.sign(z) == -1 and facts.positive(self.r - p - q + 1):
                # With 1 - t multiplied out, each term is part of a beta prime law.
                shapes = [(p + k, (-1) ** k * sp.binomial(q - 1, k)) for k in range(q)]
                return sp.Add(*(c * (-z) ** -s * _lower_beta(s, self.r - s, -z / (1 - z), facts) for s, c in shapes))
            upper = [p] if self.r is None else [self.r, p]
            return complete_beta(p, q) * (1 if z == 0 else _hypergeometric(upper, multiply_out(p + q), z))
        if self.is_scaled:
            plain = Beta(p, q).integral(self._unscaled(low), self._unscaled(high), facts)
            return None if plain is None else plain * (1 - z) ** -p
        if z != 0:
            return None
        if low == 0 or (high != 1 and facts.positive(p)):
            return _lower_beta(p, q, high, facts) - _lower_beta(p, q, low, facts)
        if high == 1 or facts.positive(q):
            return _lower_beta(q, p, 1 - low, facts) - _lower_beta(q, p, 1 - high, facts)
        return None

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        p, q = self.p, self.q
        if self.is_scaled:
            plain = Beta(p, q).quantile(level, self._unscaled(low), self._unscaled(high), facts)
            return None if plain is None else plain / (plain + (1 - self.z) * (1 - plain))
        if self.z != 0 or not (facts.positive(p) and facts.positive(q)):
            return None
        below = [end if end in (0, 1) else sp.betainc(p, q, 0, end) / complete_beta(p, q) for end in (low, high)]
        return beta_quantile(p, q, (1 - level) * below[0] + level * below[1])


@dataclass(frozen=True)
class Gauss(Kernel):
    mean: sp.Expr
    variance: sp.Expr
    moment: int = 0

    def at(self, t: sp.Expr) -> sp.Expr:
        return t**self.moment * sp.exp(-((t - self.mean) ** 2) / (2 * self.variance))

    def _erf(self, end: sp.Expr) -> sp.Expr:
        return sp.sign(end) if end.is_infinite else sp.erf((end - self.mean) / sp.sqrt(2 * self.variance))

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if not facts.positive(self.variance):
            return None
        # By parts: I(k + 1) = mean*I(k) + k*variance*I(k - 1) - variance*[t^k * exp(...)].
        before, value = sp.S.Zero, sp.sqrt(sp.pi * self.variance / 2) * (self._erf(high) - self._erf(low))
        for k in range(self.moment):
            edges = [0 if end.is_infinite else Gauss(self.mean, self.variance, k).at(end) for end in (low, high)]
            before, value = value, self.mean * value + self.variance * (k * before + edges[0] - edges[1])
            value = multiply_out(value)
        return value

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if self.moment or not facts.positive(self.variance):
            return None
        return self.mean + sp.sqrt(2 * self.variance) * sp.erfinv(
            (1 - level) * self._erf(low) + level * self._erf(high)
        )


@dataclass(frozen=True)
class Student(Kernel):
    """Student's law about `location`, times a whole power of t. `df` and `scale` are positive."""

    df: sp.Expr
    location: sp.Expr
    scale: sp.Expr
    moment: int = 0

    def at(self, t: sp.Expr) -> sp.Expr:
        return t**self.moment * (1 + (t - self.location) ** 2 / (self.df * self.scale**2)) ** (-(self.df + 1) / 2)

    def _below(self, z: sp.Expr) -> sp.Expr:
        """The distribution function at z scales from the location."""
        if z.is_infinite or z == 0:
            return (1 + sp.sign(z)) / 2
        if self.df == 1:
            return sp.S.Half + sp.atan(z) / sp.pi
        half = self.df / 2
        return sp.betainc(half, half, 0, student_as_beta(self.df, z)) / complete_beta(half, half)

    def _standardised(self, end: sp.Expr) -> sp.Expr:
        return end if end.is_infinite else (end - self.location) / self.scale

    def integral(self, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        df, ends = self.df, (self._standardised(low), self._standardised(high))
        if not all(facts.nonzero(df - k) for k in range(1, self.moment + 1)):
            return None
        # With J(k) the integral of z^k * K(z), by parts:
        # (df - k)*J(k) = df*((k - 1)*J(k - 2) - [z^(k - 1) * (1 + z^2/df) * K(z)]).
        about_centre = [sp.sqrt(df) * complete_beta(df / 2, sp.S.Half) * (self._below(ends[1]) - self._below(ends[0]))]
        for k in range(1, self.moment + 1):
            edges = [0 if z.is_infinite else z ** (k - 1) * (1 + z**2 / df) ** ((1 - df) / 2) for z in ends]
            about_centre.append(df * ((k - 1) * about_centre[max(k - 2, 0)] + edges[0] - edges[1]) / (df - k))
        m = self.moment
        terms = (
            sp.binomial(m, k) * self.location ** (m - k) * self.scale ** (k + 1) * about_centre[k] for k in range(m + 1)
        )
        return sp.Add(*terms)

    def quantile(self, level: sp.Expr, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
        if self.moment:
            return None
        below = (1 - level) * self._below(self._standardised(low)) + level * self._below(self._standardised(high))
        return self.location + self.scale * (0 if below == sp.S.Half else student_quantile(self.df, below))


def student_as_beta(df: sp.Expr, z: sp.Expr) -> sp.Expr:
    """If z has Student's law, this rising function of it has the law Beta(df/2, df/2)."""
    return (1 + z / sp.sqrt(df + z**2)) / 2
