"""Special functions at any size of argument: mpmath's series where they are quick, and an integral elsewhere."""

from collections.abc import Callable
from functools import lru_cache

from mpmath import mp, mpf
from mpmath.libmp import NoConvergence

from derive.errors import DomainError
from derive.numeric.ball import (
    GUARD,
    ONE,
    Ball,
    Function,
    Unreliable,
    exp,
    fixed,
    magnitude,
    rounded,
    sharpen,
    shift,
)
from derive.numeric.quadrature import integrate

MODERATE = 2000  # series take about as many terms as their arguments are large


def _series(compute: Callable[[], mpf]) -> mpf | None:
    """mpmath's answer, or None if it gives up."""
    try:
        return compute()
    except (NoConvergence, ValueError, ZeroDivisionError):
        return None


def _integral(f: Function, low: mpf, high: mpf) -> mpf:
    bits = mp.prec
    with mp.workprec(bits + GUARD + 4):
        return sharpen(lambda: integrate(f, fixed(low), fixed(high)), bits - 2).value


def _gamma_kernel(a: mpf) -> Function:
    return lambda t: t ** Ball(shift(a, -1)) * exp(-t)


def _beta_kernel(p: mpf, q: mpf) -> Function:
    return lambda t: t ** Ball(shift(p, -1)) * (ONE - t) ** Ball(shift(q, -1))


def _leading(a: mpf, x: mpf) -> mpf:
    """x^a exp(-x)."""
    with mp.workprec(mp.prec + 8 + int(max(magnitude(x), magnitude(a) + abs(int(magnitude(x))).bit_length(), 0))):
        return mp.exp(a * mp.ln(x) - x)


@lru_cache(maxsize=256)
def _gamma(a: mpf, precision: int) -> mpf:
    return mp.gamma(a)


def _rising_series(above: list[mpf], below: list[mpf], x: mpf) -> mpf | None:
    """A hypergeometric series with an extra 1 above, summed directly if it ends soon enough."""
    parameters = [*above, mp.one, *below]
    kinds = ("R",) * len(parameters)
    return _series(lambda: mp.hypsum(len(above) + 1, len(below), kinds, parameters, x, maxterms=MODERATE + mp.prec))


def lower_gamma(a: mpf, x: mpf) -> mpf:
    if x < 0:
        if not mp.isint(a) or a <= 0:
            raise DomainError("The value is not a real number: it needs an incomplete gamma function below 0.")
        return x**a / a * confluent(a, shift(a, 1), -x)
    if a <= 0:
        if mp.isint(a) or not x:
            raise DomainError("The value is infinite: the lower incomplete gamma function has a pole here.")
        return sharpen(lambda: rounded(mp.gamma(a)) - rounded(upper_gamma(a, x)), mp.prec - 2).value
    if not x:
        return mp.zero
    if x > a + 40 + 8 * mp.sqrt(a):
        return mp.gamma(a) - upper_gamma(a, x)
    series = _rising_series([], [shift(a, 1)], x) if a < MODERATE**2 / 200 or x < 0.9 * a else None
    return _integral(_gamma_kernel(a), mp.zero, x) if series is None else _leading(a, x) * series / a


def upper_gamma(a: mpf, x: mpf) -> mpf:
    if x == mp.inf or magnitude(x) > 890 > magnitude(a) + 20:
        return mp.zero
    if x < 0:
        return sharpen(lambda: rounded(mp.gamma(a)) - rounded(lower_gamma(a, x)), mp.prec - 2).value
    if not x:
        if a <= 0:
            raise DomainError("The value is infinite: the incomplete gamma function diverges at 0.")
        return mp.gamma(a)
    if a > 2**-20 and x <= a + 40 + 8 * mp.sqrt(a):
        bits = mp.prec
        with mp.workprec(bits + 16 + int(1.5 * max(x - a, 0) ** 2 / x)):  # about what cancels
            return sharpen(lambda: rounded(_gamma(a, mp.prec)) - rounded(lower_gamma(a, x)), bits).value
    if x > 4 or a < -40:
        fraction = _legendre_fraction(a, x)
        value = None if fraction is None else _leading(a, x) * fraction
    else:
        value = _series(lambda: mp.gammainc(a, x))
    return _integral(_gamma_kernel(a), x, mp.inf) if value is None else value


def _legendre_fraction(a: mpf, x: mpf) -> mpf | None:
    """upper_gamma over x^a exp(-x), by Lentz's method."""
    tolerance = -mp.prec - 2
    with mp.workprec(mp.prec + 16):
        b = x - a + 1
        c, d = mp.inf, 1 / b
        value = d
        for k in range(1, 4 * mp.prec):
            b += 2
            numerator = k * (a - k)
            c, d = b + numerator / c, 1 / (b + numerator * d)
            value *= c * d
            if magnitude(c * d - 1) < tolerance:
                return value
    return None


def complete_beta(p: mpf, q: mpf) -> mpf:
    return mp.gamma(p) * mp.gamma(q) * mp.rgamma(shift(p, q))


def incomplete_beta(p: mpf, q: mpf, low: mpf, high: mpf) -> mpf:
    """The integral of t^(p - 1) (1 - t)^(q - 1), not regularised."""
    if low == high:
        return mp.zero
    if low == 0 and 0 < high <= 1 and p > 0 and q > 0:
        rest = shift(1, mp.fneg(high, exact=True))
        if not rest:
            return complete_beta(p, q)
        if high * (p + q + 2) > p + 1 and rest * (p + q + 2) < q + 1:
            bits = mp.prec
            with mp.workprec(bits + 8):
                return sharpen(
                    lambda: rounded(complete_beta(p, q)) - rounded(incomplete_beta(q, p, low, rest)), bits
                ).value
        series = _rising_series([shift(p, q)], [shift(p, 1)], high)
        if series is not None:
            leading = sharpen(lambda: Ball(high) ** Ball(p) * Ball(rest) ** Ball(q), mp.prec - 2)
            return leading.value * series / p
    return _integral(_beta_kernel(p, q), low, high)


def bessel_k(order: mpf, x: mpf) -> mpf:
    if x <= 0:
        raise DomainError("The value is not a finite real number: the Bessel function K needs a positive argument.")
    if x == mp.inf:
        return mp.zero
    order = mp.fneg(order, exact=True) if order < 0 else order
    if order < 200 and 2**-30 < x < MODERATE:
        return _bessel_trapezoid(order, x)
    half, exponent = Ball(mp.ldexp(x, -1)), Ball(shift(order, -1))
    return _integral(lambda t: t**exponent * exp(-half * (t + ONE / t)), mp.zero, mp.inf) / 2


def _bessel_trapezoid(order: mpf, x: mpf) -> mpf:
    """The integral of exp(-x cosh t) cosh(order t) over t > 0. Its growth a unit off the real line sets the step."""
    bits = mp.prec + 8
    with mp.workprec(bits + 24):
        step = mpf(6 / (0.7 * bits + 0.5 * float(x) + 0.7 * float(order) + 10))
        growth, tilt = mp.exp(step), mp.exp(order * step)
        total, up, weight = mp.exp(-x), mp.one, mp.one
        while True:
            up, weight = up * growth, weight * tilt
            term = mp.exp(-x * (up + 1 / up) / 2) * (weight + 1 / weight)
            total += term
            if magnitude(term) < magnitude(total) - bits:
                return total * step / 2


def _hypergeometric(series: Callable[..., mpf], *arguments: mpf) -> mpf | None:
    return _series(lambda: series(*arguments, maxterms=10 * MODERATE, maxprec=20 * mp.prec + MODERATE))


def _beta_mean(f: Function, p: mpf, total: mpf, converges: bool) -> mpf:
    """Euler's integral for a hypergeometric function: the mean of f under Beta(p, total - p)."""
    if not converges:
        raise Unreliable("A hypergeometric function could not be computed reliably at these values.")
    q = shift(total, mp.fneg(p, exact=True))
    kernel = _beta_kernel(p, q)
    return _integral(lambda t: kernel(t) * f(t), mp.zero, mp.one) / complete_beta(p, q)


def confluent(a: mpf, b: mpf, z: mpf) -> mpf:
    """1F1(a; b; z)."""
    euler = b > a > 0
    quick = not euler or abs(z) < max(MODERATE / 4, min(b / 2, MODERATE / 4 * b / a))
    value = _hypergeometric(mp.hyp1f1, a, b, z) if quick else None
    return _beta_mean(lambda t: exp(Ball(z) * t), a, b, euler) if value is None else value


def gauss(a: mpf, b: mpf, c: mpf, z: mpf) -> mpf:
    """2F1(a, b; c; z)."""
    if not c > b > 0:
        a, b = b, a
    euler = c > b > 0 and z < 1
    value = _hypergeometric(mp.hyp2f1, a, b, c, z) if not euler or max(abs(a), b, c) < 100 else None
    return _beta_mean(lambda t: (ONE - Ball(z) * t) ** -Ball(a), b, c, euler) if value is None else value


def gamma_quantile(shape: mpf, level: mpf) -> mpf:
    _check_quantile(level, shape)
    if level in (0, 1):
        return mp.inf if level else mp.zero
    upper = level > 0.5

    def tail(u: mpf) -> tuple[mpf, mpf]:
        x = mp.exp(u)
        return (upper_gamma if upper else lower_gamma)(shape, x), _leading(shape, x)

    with mp.workprec(mp.prec + _quantile_guard(shape)):
        target = (1 - level if upper else level) * mp.gamma(shape)
        return mp.exp(_newton(tail, target, mp.ln(shape), min(1, 1 / mp.sqrt(shape)), upper))


def beta_quantile(p: mpf, q: mpf, level: mpf) -> mpf:
    _check_quantile(level, p, q)
    if level in (0, 1):
        return level
    upper = level > 0.5

    def tail(u: mpf) -> tuple[mpf, mpf]:
        small = 1 / (1 + mp.exp(abs(u)))
        large = shift(1, -small)
        x, rest = (large, small) if u > 0 else (small, large)
        mass = incomplete_beta(q, p, mp.zero, rest) if upper else incomplete_beta(p, q, mp.zero, x)
        return mass, x**p * rest**q

    with mp.workprec(mp.prec + _quantile_guard(p, q)):
        target = (1 - level if upper else level) * complete_beta(p, q)
        return 1 / (1 + mp.exp(-_newton(tail, target, mp.ln(p / q), min(1, mp.sqrt(1 / p + 1 / q)), upper)))


def _check_quantile(level: mpf, *shapes: mpf) -> None:
    if not 0 <= level <= 1 or not all(0 < shape < mp.inf for shape in shapes):
        raise DomainError("A quantile needs positive shapes and a level between 0 and 1.")


def _quantile_guard(*shapes: mpf) -> int:
    return 16 + max(0, -int(magnitude(min(shapes))))


def _newton(tail: Callable[[mpf], tuple[mpf, mpf]], target: mpf, u: mpf, reach: mpf, upper: bool) -> mpf:
    """Solve log(mass) = log(target). Both tails are log-concave in u, so Newton's method converges from anywhere."""
    tolerance = mp.ldexp(reach, -mp.prec // 2 - 4)
    for _ in range(300):
        mass, density = tail(u)
        step = mp.ln(target / mass) * mass / density * (-1 if upper else 1)
        reach *= 2
        u += max(-reach, min(step, reach))
        if abs(step) <= max(tolerance, mp.ldexp(abs(u), 4 - mp.prec)):
            return u
    raise Unreliable("A quantile could not be computed reliably at these values.")
