"""The functions that a stable formula is written in, for NumPy. A generated module holds a copy of those it uses.

Each `_rest` is a function less its leading terms, computed without subtracting them. Outside the range in which a
function is known to be accurate it gives NaN, and the element is then computed with mpmath.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import special

Array = NDArray[np.float64]

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510, 43867 / 798)
STIRLING_FROM = 10  # where Stirling's series, with these Bernoulli numbers, reaches full precision


def horner(x: Array, coefficients: list[float]) -> Array:
    """The sum of coefficients[k]*x^(k + 1)."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total += coefficient
        total *= x
    return total


def log1p_rest(x: Array) -> Array:
    """x - log(1 + x). Near 0 it is a series in s = x/(2 + x), since log(1 + x) = 2*atanh(s)."""
    s = x + 2
    np.divide(x, s, out=s)
    square = s * s
    rest = horner(square, [-2 / 3, -2 / 5, -2 / 7, -2 / 9, -2 / 11, -2 / 13])
    rest += x
    rest *= s
    far = (square > 0.005).nonzero()
    if far[0].size:
        x = x[far]
        rest[far] = x - np.log1p(x)
    return rest


def expm1_rest(x: Array) -> Array:
    """exp(x) - 1 - x."""
    series = x * horner(x, [1 / special.gamma(k + 1) for k in range(2, 15)])
    return np.where(np.abs(x) < 0.4, series, np.expm1(x) - x)


def digamma_rest(x: Array) -> Array:
    """log(x) - digamma(x), for x > 0."""
    low = (x < STIRLING_FROM).nonzero()
    start, x = x[low], x.copy()
    x[low] += STIRLING_FROM
    w = 1 / x
    rest = w / 2 + horner(w * w, [b / (2 * k) for k, b in enumerate(BERNOULLI, 1)])
    if start.size:
        steps = sum(log1p_rest(1 / (start + k)) for k in reversed(range(STIRLING_FROM)))
        rest[low] += np.where(start > 0, steps, np.nan)
    return rest


def lgamma_rest(x: Array, p: Array) -> Array:
    """lgamma(x + p) - lgamma(x) - p*digamma(x), for x > 0 and x + p > 0."""
    x, p = np.broadcast_arrays(x, p)
    low = (np.minimum(x, x + p) < STIRLING_FROM).nonzero()
    start, step, x = x[low], p[low], x.copy()
    x[low] += STIRLING_FROM
    w, v = 1 / x, 1 / (x + p)
    z, y, u = w * w, v * v, p * w
    # Stirling's series is w*Q(w^2). Horner's rule gives Q(z), Q'(z) and the divided difference Q[z, z, y] at once.
    q0 = q1 = q2 = np.zeros(1)
    for k in range(len(BERNOULLI), 0, -1):
        q0, q1, q2 = q0 * z + BERNOULLI[k - 1] / (2 * k * (2 * k - 1)), q1 * z + q0, q2 * y + q1
    curve = (2 * w + v) * (q1 + (y - z) * q2) + 2 * z * (w + v) * q2
    rest = p * np.log1p(u) - (x - 0.5) * log1p_rest(u) + u * u * v * (q0 + 2 * z * q1 + v * curve)
    if start.size:
        steps = sum(log1p_rest(step / (start + k)) for k in reversed(range(STIRLING_FROM)))
        rest[low] += np.where(start > 0, steps, np.nan)
    return rest


def stirling_rest(x: Array) -> Array:
    """lgamma(x) - (x - 1/2)*log(x) + x - log(2*pi)/2, for x > 0."""
    low = (x < STIRLING_FROM).nonzero()
    start, x = x[low], x.copy()
    x[low] += STIRLING_FROM
    rest = x * horner(1 / (x * x), [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)])
    if start.size:
        steps = sum((start + k + 0.5) * np.log1p(1 / (start + k)) - 1 for k in reversed(range(STIRLING_FROM)))
        rest[low] += np.where(start > 0, steps, np.nan)
    return rest


def hurwitz(order: Array, x: Array) -> Array:
    """The sum over k >= 0 of (x + k)^-order, for x > 0: a polygamma function, but for a constant."""
    return np.where(x > 0, special.zeta(order, x), np.nan)


def kummer_rest(p: Array, q: Array, z: Array) -> Array:
    """log(1F1(p; p + q; z)) - z*p/(p + q), summed from the central moments of Beta(p, q), for |z| up to 30."""
    size = p + q
    skew, spread = z * (q - p) / size, z * z * (p / size) * (q / size)
    before, term = np.zeros(1), spread / (2 * size + 2)
    total, magnitude = term, term
    for k in range(2, 160):
        before, term = term, (k * skew * term + spread * before) / ((k + 1) * (size + k))
        total, magnitude = total + term, magnitude + k * np.abs(term)
        if k % 4 == 0 and not np.any((np.abs(term) + np.abs(before) > 2.0**-60 * total) & (np.abs(z) <= 30)):
            break
    rest = np.log1p(total)
    return np.where((np.abs(z) <= 30) & (magnitude <= 32 * rest * (1 + total)), rest, np.nan)


def bessel_rest(order: Array, y: Array) -> Array:
    """log(E[exp(-y/T)]) + y/(order - 1), where T is Gamma(order, 1): what is left of log(K(order, 2*sqrt(y))).

    It is the trapezoid rule in u = log(T/(order - 1)), on an integrand that is never negative.
    """
    order, y = np.broadcast_arrays(order, y)
    rest = np.empty(order.size)
    for start in range(0, order.size, 100):
        size = order[start : start + 100, None] - 1
        w = y[start : start + 100, None] / size
        low, high = -9 / np.sqrt(size) - 42 / (size - 1), np.log1p((w + 30 + 9 * np.sqrt(size)) / size)
        step = (high - low) / 159
        u = low + step * np.arange(160)
        weight = np.exp(u - size * expm1_rest(u))
        mean = (weight * expm1_rest(-w * np.expm1(-u))).sum(axis=1) / weight.sum(axis=1)
        resolved = (size > 2) & (step * np.sqrt(size + 2 * w + 9) < 0.6) & (weight[:, -1:] > 1e-290)
        rest[start : start + 100] = np.where(resolved[:, 0], np.log1p(mean), np.nan)
    return rest


def _is_far_below(shape: Array, x: Array) -> NDArray[np.bool_]:
    """Here SciPy cuts its series short, and loses most digits."""
    return (shape > 3e4) & (x < shape - 4 * np.sqrt(shape))


def _far_below(shape: Array, x: Array) -> Array:
    """Two terms of Temme's uniform expansion."""
    mu = np.maximum((x - shape) / shape, -0.5)  # beyond this the value is 0 in any case
    half_square = log1p_rest(mu)
    eta = -np.sqrt(2 * half_square)
    series = 1 / mu - 1 / eta + (1 / eta**3 - 1 / mu**3 - 1 / mu**2 - 1 / (12 * mu)) / shape
    scaled = special.erfcx(-eta * np.sqrt(shape / 2)) / 2 - series / np.sqrt(2 * np.pi * shape)
    return scaled * np.exp(-shape * half_square)


def gamma_below(shape: Array, x: Array) -> Array:
    """The regularised lower incomplete gamma function. SciPy's has only 13 digits for some shapes below 1."""
    shape = np.where(shape >= 1, shape, np.nan)
    return np.where(_is_far_below(shape, x), _far_below(shape, x), special.gammainc(shape, x))


def gamma_above(shape: Array, x: Array) -> Array:
    """The regularised upper incomplete gamma function, likewise."""
    shape = np.where(shape >= 1, shape, np.nan)
    return np.where(_is_far_below(shape, x), 1 - _far_below(shape, x), special.gammaincc(shape, x))


def beta_below(p: Array, q: Array, x: Array) -> Array:
    """The regularised incomplete beta function."""
    return special.betainc(p, q, x)


def gamma_quantile(shape: Array, level: Array) -> Array:
    x = special.gammaincinv(shape, level)
    return np.where(_is_far_below(shape, x), np.nan, x)


def beta_quantile(p: Array, q: Array, level: Array) -> Array:
    return special.betaincinv(p, q, level)


def scaled_besselk(order: Array, x: Array) -> Array:
    """exp(x)*K(order, x). SciPy's series has only 13 digits as x nears 2."""
    return np.where((x > 2) | (x < 0.1), special.kve(order, x), np.nan)


def lambertw(x: Array) -> Array:
    return np.where(x > -0.36, special.lambertw(x).real, np.nan)
