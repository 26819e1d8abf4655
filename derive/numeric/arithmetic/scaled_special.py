"""The gamma and beta families, and their relatives, on floating-point arrays. Each passes on a bound on its error."""

import math
from collections.abc import Callable

import numpy as np
import scipy
import sympy as sp

from derive.numeric import symbolic
from derive.numeric.arithmetic.base import Array
from derive.numeric.arithmetic.large_shapes import LEAST_SHAPE, Tail, beta_tail, gamma_tail, stirling_remainder
from derive.numeric.arithmetic.scaled import MODERATE, SMALL_DRIFT, TINY, Scaled
from derive.numeric.arithmetic.scaled_functions import (
    ULP,
    UNDERFLOW,
    OutOfRange,
    absolute,
    defined_with,
    double,
    power,
    result_of,
)

MOST_TERMS = 400
LARGE_IN_DOUBLES, LARGE_IN_WIDER = 20_000, 300  # the shapes from which large_shapes.py does better than SciPy


def _positive(x: Scaled) -> tuple[Array, Array]:
    if (x.sign() < 0).any() or not x.mantissa.all():
        raise OutOfRange
    return double(x)


def log_gamma(x: Scaled) -> Scaled:
    _positive(x)
    value, error = x.plain()
    result, size = (logs := scipy.special.gammaln(value), abs(logs)) if value.dtype == float else _stirling(value)
    result = result_of(result, error * (abs(np.log(value)) + 1 / value) + 3 * x.rounding * (size + 1), x)
    if (error < value / 4).all() and (value < 1e250).all():
        return result
    far = x.log_bounds()[0] > 2 * MODERATE
    return result.unknown_where(~(error < value / 4) & np.isfinite(x.mantissa)).unless(far, x * (x.log() - 1.0))


def _stirling(x: Array) -> tuple[Array, Array]:
    """The logarithm of the gamma function in the wider type, which SciPy lacks; and the size of its terms."""
    (remainder, size), leading = stirling_remainder(x), (x - 0.5) * np.log(x)
    return leading - x + np.log(8 * np.arctan(x.dtype.type(1))) / 2 + remainder, abs(leading) + size


def _gamma_power(sign: int) -> Callable[[Scaled], Scaled]:
    def gamma(x: Scaled) -> Scaled:
        return (log_gamma(x) if sign > 0 else -log_gamma(x)).exp()

    return gamma


def polygamma(order: Scaled, x: Scaled) -> Scaled:
    n, (value, error) = order.doubles(), _positive(x)
    if (n % 1).any() or (n < 0).any():
        raise OutOfRange
    result = scipy.special.polygamma(n, value) if n.any() else scipy.special.digamma(value)
    size = abs(result) + (n == 0)
    return result_of(result, size * (2 * (n + 1) * error / value + 8 * ULP), x).unknown_where(error > value / 4)


def _argument(x: Scaled) -> tuple[Array, Array, Array]:
    """The nearest double, its error, and what a wider type holds beyond it, which is put back to first order."""
    value, error = x.plain()
    head = value.astype(float)
    return head, error.astype(float), np.where(abs(head) < 1e300, value - head, 0).astype(float)


def _shape_effect(shape: Array, error: Array, log_ratio: Array) -> Array:
    """The relative change of a tail probability: the mean of the logarithm over the tail, less that over the whole."""
    return error * (abs(log_ratio) + 2 / shape + 2 / np.sqrt(shape))


def _with_tail(share: Array, error: Array, whole: Scaled, far_tail: Callable[[], Scaled], *arguments: Scaled) -> Scaled:
    """A regularised function times its total. Where it underflows, the first term of a series takes over."""
    error = error + ULP * share * (64 + 8 * abs(np.log(share + TINY)))
    result = result_of(share, error, *arguments) * whole
    return result.unless(share < UNDERFLOW, far_tail()) if (share < UNDERFLOW).any() else result


def _geometric(first: Scaled, ratio: Array, shape: Array) -> Scaled:
    """A series whose k-th ratio of terms is within a share k/shape of the first."""
    total = np.asarray(1 / (1 - ratio), first.mantissa.dtype)
    return first * Scaled(
        total, np.where(abs(ratio) < 1, (abs(ratio) / shape + 4 * ULP) / (1 - abs(ratio)) ** 3, np.inf)
    )


def _by_size(
    by_scipy: Callable[..., Scaled], tail: Callable[..., Tail], upper: bool = False, end: float = 1e250
) -> Callable[..., Scaled]:
    """An incomplete function of some shapes, a point and its total. `end` is that of the point's range."""

    def incomplete(*arguments: Scaled) -> Scaled:
        *shapes, x, whole = arguments
        least = LARGE_IN_DOUBLES if x.mantissa.dtype == float else LARGE_IN_WIDER
        first, last = shapes[0].doubles(), shapes[-1].doubles()
        large = (first + last >= 2 * least) & (first + last < 1e50) & (np.minimum(first, last) >= LEAST_SHAPE)
        if not large.any():
            return by_scipy(*arguments)
        z, error = x.plain()
        large = large & (np.minimum(z, end - z) > np.maximum(4 * error, UNDERFLOW))
        found = tail(*shapes, x).share_of(whole, upper)
        return found if large.all() else by_scipy(*arguments).unless(large, found)

    return incomplete


def _of_whole_order(shape: Scaled, x: Scaled) -> Scaled:
    """The upper incomplete gamma function of an order n that is not positive: x^n times the exponential integral."""
    n, (z, z_error) = shape.doubles(), _positive(x)
    if (n % 1).any() or (n > 0).any() or (n < -50).any():
        raise OutOfRange
    value = scipy.special.expn(1 - n, np.minimum(z, 600))
    near = result_of(value, value * (z_error * (1 + 1 / np.maximum(z, TINY)) + ULP * (16 + z)), x) * power(x, shape)
    return near.unless(z >= 600, _geometric(power(x, shape - 1.0) * (-x).exp(), (n - 1) / z, np.ones(1)))


def _incomplete_gamma(upper: bool) -> Callable[..., Scaled]:
    def incomplete(shape: Scaled, x: Scaled, whole: Scaled) -> Scaled:
        if upper and not (shape.mantissa > 0).any():
            return _of_whole_order(shape, x)
        (a, a_error), (z, z_error, rest) = _positive(shape), _argument(x)
        if (z < -z_error).any():
            raise OutOfRange
        z = np.clip(z, 0, 1e300)
        share = (scipy.special.gammaincc if upper else scipy.special.gammainc)(a, z)
        log_z, smaller = np.log(z + TINY), np.minimum(share, 1 - share + ULP)
        log_whole = scipy.special.gammaln(a)
        # Away from its centre SciPy multiplies by exp(a log z - z - log gamma(a)), and loses as many digits as that.
        rounding = (
            2
            * ULP
            * np.where(
                abs(z - a) > 0.4 * a,
                a * abs(log_z) + z + abs(log_whole),
                np.where((z - a) ** 2 < 19 * a, 8, abs(z - a)),
            )
        )
        error = smaller * (rounding + _shape_effect(a, a_error, log_z - np.log(a)))
        leading = np.exp(a * log_z - z - log_whole)
        error = error + leading * np.minimum((z_error + abs(rest) / 16) / (z + TINY), 1)
        share = share + leading * np.clip(rest / (z + TINY), -ULP, ULP) * (-1 if upper else 1)
        if (vague := ~(z_error < z / 4) & (z < 1e300)).any():
            error = np.where(vague, 2 * scipy.special.gammainc(a, z + z_error), error)

        def far_tail() -> Scaled:
            first = power(x, shape) * (-x).exp()
            tail = (
                _geometric(first / x, (a - 1) / z, np.maximum(a - 1, 0.5))
                if upper
                else _geometric(first / shape, z / (a + 1), a + 1)
            )
            return tail.unless(z >= 1e300, x.like(0.0).widened(np.float64(-1e299)))

        return _with_tail(share, error, whole, far_tail, shape, x)

    return _by_size(incomplete, gamma_tail, upper)


def _incomplete_beta(first: Scaled, second: Scaled, x: Scaled, whole: Scaled) -> Scaled:
    (p, p_error), (q, q_error), (z, z_error, rest) = _positive(first), _positive(second), _argument(x)
    if (z < -z_error).any() or (z > 1 + z_error).any():
        raise OutOfRange
    z = np.clip(z, 0, 1)
    share, log_whole = scipy.special.betainc(p, q, z), scipy.special.betaln(p, q)
    log_z, log_rest = np.log(z + TINY), np.log(np.maximum(1 - z, z_error + TINY))
    density = np.exp((p - 1) * log_z + (q - 1) * log_rest - log_whole)
    shapes = _shape_effect(p, p_error + 2 * ULP * p, log_z + np.log1p(q / p))
    shapes = shapes + _shape_effect(q, q_error + 2 * ULP * q, log_rest + np.log1p(p / q))
    shapes = shapes + np.where(
        np.minimum(p, q) < 100, 4 * ULP * np.minimum(p + q, 2000), 0
    )  # SciPy sums a series there
    inner = (1 - z > 1e-6) & (z > UNDERFLOW)
    share, z_error = share + np.where(inner, density * rest, 0), z_error + abs(rest) * np.where(inner, 1 / 16, 1)
    error = density * z_error * np.where(1 - z > 4 * z_error, 1, 4 + 4 / q) + np.minimum(share, 1 - share) * shapes

    def far_tail() -> Scaled:
        leading = power(x, first) * power(-x + 1.0, second) / first
        return _geometric(leading, z * (p + q) / (p + 1), p)

    return _with_tail(share, error, whole, far_tail, first, second, x)


def _quantile(
    invert: Callable[..., Array],
    incomplete: Callable[..., Scaled],
    kernel: Callable[..., Scaled],
    total: Callable[..., Scaled],
) -> Callable[..., Scaled]:
    """SciPy's inverse is only a start: Newton's steps on the distribution function correct it, and bound its error."""

    def quantile(*arguments: Scaled) -> Scaled:
        x = arguments[0].like(np.nan_to_num(invert(*(_positive(a)[0] for a in arguments)), nan=0.5))
        *shapes, level = arguments
        if ((-level + 1.0).sign() <= 0).any():
            raise OutOfRange
        whole = total(*shapes).midpoint()  # it cancels, but for the length of the step
        for _ in range(3):
            step = (level * whole - incomplete(*shapes, x, whole)) / kernel(*shapes, x)
            settled = step.log_size() < x.log_size() + 4 * math.log(SMALL_DRIFT)
            before, x = x, absolute(x + step).midpoint()
            if settled.all():
                break
        found = (before + step).widened(step.log_size() + math.log(SMALL_DRIFT))
        return defined_with(found.unknown_where(step.log_size() > x.log_size() + 3 * math.log(SMALL_DRIFT)), *arguments)

    return quantile


_gamma, _reciprocal_gamma = _gamma_power(1), _gamma_power(-1)
lower_gamma, incomplete_beta = _incomplete_gamma(upper=False), _by_size(_incomplete_beta, beta_tail, end=1)
gamma_quantile = _quantile(
    lambda a, level: scipy.special.gammaincinv(a, level),
    lower_gamma,
    lambda a, x: power(x, a - 1.0) * (-x).exp(),
    _gamma,
)
beta_quantile = _quantile(
    lambda p, q, level: scipy.special.betaincinv(p, q, level),
    incomplete_beta,
    lambda p, q, x: power(x, p - 1.0) * power(-x + 1.0, q - 1.0),
    lambda p, q: _gamma(p) * _gamma(q) * _reciprocal_gamma(p + q),
)


def student_quantile(df: Scaled, level: Scaled) -> Scaled:
    """t^2 / (df + t^2) has the law Beta(1/2, df/2)."""
    share = beta_quantile(df.like(0.5), df * 0.5, absolute(level * 2.0 - 1.0))
    return power(df * share / (-share + 1.0), df.like(0.5)) * (level - 0.5).sign()


def bessel_k(order: Scaled, x: Scaled) -> Scaled:
    (nu, nu_error), (z, z_error) = double(absolute(order)), _positive(x)
    scaled = scipy.special.kve(nu, z)
    if not (np.isfinite(scaled) | ~np.isfinite(nu + z_error)).all():
        raise OutOfRange
    lost = (nu + 1) * z_error / z + nu_error * np.arcsinh((nu + 1) / z) + ULP * (256 + 4 * nu + 4 * abs(np.log(scaled)))
    return result_of(scaled, scaled * lost, order, x) * (-x).exp()


def hypergeometric(count: Scaled, *arguments: Scaled) -> Scaled:
    """1F1 and 2F1, where Kummer's or Pfaff's transformation leaves a short series of positive terms."""
    *above, below, z = arguments
    if count.doubles().item(0) != len(above) or len(above) not in (1, 2):
        raise OutOfRange
    factor, negative = z.like(1.0), z.mantissa < 0
    if len(above) == 1 and negative.all() and not (below - above[0] - 1.0).sign().any():
        return lower_gamma(above[0], -z, _gamma(above[0])) * above[0] * power(-z, -above[0])
    if negative.any():
        factor = (z.exp() if len(above) == 1 else power(-z + 1.0, -above[0])).unless(~negative, 1.0)
        z = z.unless(negative, -z if len(above) == 1 else z / (z - 1.0))
        above[-1] = above[-1].unless(negative, below - above[-1])
    (*tops, bottom, x), errors = zip(*(part.plain() for part in (*above, below, z)), strict=True)
    if not all((part > 0).all() for part in (*tops, bottom)):
        raise OutOfRange
    each: Array = (
        sum(error / (value + TINY) for value, error in zip((*tops, bottom, x), errors, strict=True)) + 8 * z.rounding
    )
    term = np.ones(each.shape, each.dtype)
    total, weighted = term.copy(), np.zeros_like(term)
    for k in range(MOST_TERMS):
        ratio = math.prod(top + k for top in tops) * x / ((bottom + k) * (k + 1))
        term = term * ratio
        total, weighted = total + term, weighted + (k + 1) * term
        if (
            k % 4 == 3
            and ((ratio < 0.9) & (term < z.rounding * total / 16)).all()
            and (x < 0.9).all() | (len(tops) == 1)
        ):
            return result_of(total, weighted * each + z.rounding * math.sqrt(k) * total, *arguments) * factor
    raise OutOfRange


FUNCTIONS: dict[object, Callable[..., Scaled]] = {
    sp.besselk: bessel_k,
    sp.hyper: hypergeometric,
    sp.gamma: _gamma,
    "reciprocal gamma": _reciprocal_gamma,
    sp.loggamma: log_gamma,
    sp.polygamma: polygamma,
    sp.lowergamma: lower_gamma,
    sp.uppergamma: _incomplete_gamma(upper=True),
    sp.betainc: incomplete_beta,
    symbolic.gamma_quantile: gamma_quantile,
    symbolic.beta_quantile: beta_quantile,
    symbolic.student_quantile: student_quantile,
}
