"""SymPy's named functions as operations on balls."""

from collections.abc import Callable

import sympy as sp
from mpmath import mp, mpf
from mpmath.libmp import NoConvergence

from derive.errors import DomainError
from derive.numeric import nodes, special
from derive.numeric.ball import (
    EXACT,
    LARGEST,
    ONE,
    ZERO,
    Ball,
    Doubt,
    Unreliable,
    add,
    exp,
    log,
    magnitude,
    multiply,
    power,
    rounded,
    shift,
)
from derive.numeric.search import lowest

Operation = Callable[..., Ball]


def _real(function: Callable[..., mpf], *arguments: mpf) -> mpf:
    try:
        value = function(*arguments)
    except (ValueError, ZeroDivisionError):
        raise DomainError("The value is undefined: a function in it has a pole at these values.") from None
    except (NoConvergence, OverflowError):
        raise Unreliable("A special function could not be computed reliably at these values.") from None
    if mp.im(value) or mp.isnan(value):
        raise DomainError("The value is not a real number: a function in it is outside its domain.")
    return mp.re(value)


def _probed(function: Callable[..., mpf]) -> Operation:
    """The error is found by moving each argument by its own: by unequal amounts, so that the effects do not cancel."""

    def operation(*arguments: Ball) -> Ball:
        if any(x.error > max(x.size, 0) - 8 for x in arguments):
            raise Doubt
        try:
            value = _real(function, *(x.value for x in arguments))
            if all(x.error == EXACT for x in arguments):
                return rounded(value)
            moves = [mp.ldexp(-(3**i), int(x.error) - i) if x.error > EXACT else 0 for i, x in enumerate(arguments)]
            moved = _real(function, *(shift(x.value, move) for x, move in zip(arguments, moves, strict=True)))
        except DomainError:
            if any(x.vague for x in arguments):
                raise Doubt from None
            raise
        return rounded(value, magnitude(moved - value))

    return operation


def _conditioned(function: Callable[..., mpf]) -> Operation:
    """For a positive function whose logarithm changes by about (size of the arguments) * (their relative change)."""
    probed = _probed(function)

    def operation(*arguments: Ball) -> Ball:
        if not all(0 < x.value < mp.inf for x in arguments):
            return probed(*arguments)
        sizes = [int(x.size) for x in arguments]
        lost = max(x.error - size for x, size in zip(arguments, sizes, strict=True))
        lost += max(*sizes, 0) + max(map(abs, sizes)).bit_length()
        if lost > -4:
            raise Doubt
        value = _real(function, *(x.value for x in arguments))
        return rounded(value, magnitude(value) + lost) if value else Ball(value, -(2**LARGEST))

    return operation


def _bounded(function: Callable[..., mpf], bits: int = LARGEST) -> Callable[..., mpf]:
    """mpmath would work for ever on an argument with millions of digits."""

    def checked(*arguments: mpf) -> mpf:
        if any(mp.isfinite(x) and magnitude(x) > bits for x in arguments):
            raise Unreliable("A number in the calculation is too large to hold.")
        return function(*arguments)

    return checked


def _saturating(function: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    return lambda x: function(mp.sign(x) * mp.inf if magnitude(x) > LARGEST // 2 else x)


def _erfc(x: mpf) -> mpf:
    return (
        special.upper_gamma(mpf(0.5), mp.fmul(x, x, exact=True)) / mp.sqrt(mp.pi)
        if x > 2**20
        else mp.erfc(max(x, -(2**20)))
    )


def _erfinv(x: mpf) -> mpf:
    """Near 1 mpmath's own loses digits; erf(x) is the gamma law of shape 1/2 at x^2."""
    if abs(x) < 0.9:
        return mp.erfinv(x)
    return mp.sign(x) * mp.sqrt(special.gamma_quantile(mpf(0.5), x if x > 0 else mp.fneg(x, exact=True)))


def _erfcinv(x: mpf) -> mpf:
    return _erfinv(shift(1, mp.fneg(x, exact=True)))


def _sign(x: Ball) -> Ball:
    return Ball(mp.zero, 1) if x.vague else Ball(mp.sign(x.value))


def _floor(x: Ball) -> Ball:
    if x.error == EXACT:
        return Ball(mp.floor(x.value, prec=0))
    nearest = Ball(mp.nint(x.value, prec=0))
    rest = x - nearest
    if rest.vague:
        raise Doubt
    return Ball(shift(nearest.value, -1)) if rest.value < 0 else nearest


_gamma = _conditioned(_bounded(mp.gamma))


def _reciprocal_gamma(x: Ball) -> Ball:
    return power(_gamma(x), -ONE) if x.value > 0 else _probed(_bounded(mp.rgamma))(x)


def _binomial(n: Ball, k: Ball) -> Ball:
    if n.value < 0 and mp.isint(n.value):
        return _probed(_bounded(mp.binomial))(n, k)
    below = multiply(_reciprocal_gamma(add(k, ONE)), _reciprocal_gamma(add(n - k, ONE)))
    return multiply(_gamma(add(n, ONE)), below)


def _beta(p: Ball, q: Ball) -> Ball:
    return multiply(multiply(_gamma(p), _gamma(q)), _reciprocal_gamma(add(p, q)))


def hypergeometric(above: int, below: int) -> Operation:
    known: dict[tuple[int, int], Callable[..., mpf]] = {(1, 1): special.confluent, (2, 1): special.gauss}
    return _probed(known.get((above, below), lambda *x: mp.hyper(x[:above], x[above:-1], x[-1])))


_incomplete_beta = _probed(special.incomplete_beta)
_HALF = Ball(mpf(0.5))

OPERATIONS: dict[type, Operation] = {
    sp.exp: exp,
    sp.log: log,
    sp.Pow: power,
    sp.Abs: lambda x: -x if x.value < 0 else x,
    sp.sign: _sign,
    sp.Heaviside: lambda x, middle: middle if x.size == EXACT else multiply(_HALF, add(ONE, _sign(x))),
    sp.Min: lowest,
    sp.Max: lambda *balls: -lowest(*(-x for x in balls)),
    sp.floor: _floor,
    sp.ceiling: lambda x: -_floor(-x),
    sp.frac: lambda x: x - _floor(x),
    sp.Mod: lambda x, m: x - multiply(m, _floor(multiply(x, power(m, -ONE)))),
    sp.re: lambda x: x,
    sp.im: lambda x: ZERO,
    sp.cosh: lambda x: multiply(_HALF, add(exp(x), exp(-x))),
    sp.sinh: lambda x: multiply(_HALF, exp(x) - exp(-x)) if x.size > 0 else rounded(mp.sinh(x.value), x.error),
    sp.gamma: _gamma,
    sp.factorial: lambda x: _gamma(add(x, ONE)),
    sp.RisingFactorial: lambda x, k: multiply(_gamma(add(x, k)), _reciprocal_gamma(x)),
    sp.binomial: _binomial,
    sp.beta: _beta,
    sp.lowergamma: _conditioned(special.lower_gamma),
    sp.uppergamma: _conditioned(special.upper_gamma),
    sp.expint: _probed(lambda order, x: x ** (order - 1) * special.upper_gamma(1 - order, x)),
    sp.besselk: lambda order, x: _conditioned(special.bessel_k)(-order if order.value < 0 else order, x),
    sp.betainc: _incomplete_beta,
    sp.betainc_regularized: lambda p, q, *ends: multiply(_incomplete_beta(p, q, *ends), power(_beta(p, q), -ONE)),
    sp.LambertW: _probed(lambda x, branch=0: mp.lambertw(x, int(branch))),
    sp.polygamma: _probed(lambda order, x: mp.psi(int(order), x)),
    sp.erfc: _probed(_erfc),
    sp.erfinv: _probed(_erfinv),
    sp.erfcinv: _probed(_erfcinv),
    nodes.gamma_quantile: _probed(special.gamma_quantile),
    nodes.beta_quantile: _probed(special.beta_quantile),
    **{getattr(sp, name): _probed(_saturating(getattr(mp, name))) for name in ("erf", "tanh", "coth")},
    **{
        getattr(sp, name): _probed(getattr(mp, name))
        for name in ("loggamma", "asinh", "acosh", "atanh", "asin", "acos", "atan")
    },
    **{
        getattr(sp, name): _probed(_bounded(getattr(mp, name.lower())))
        for name in ("sin", "cos", "tan", "cot", "sech", "csch", "Ei", "erfi", "zeta", "harmonic", "besseli")
    },
}
