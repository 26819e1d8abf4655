"""The expansions of special functions at their singular points and at infinity."""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.kernels import complete_beta
from derive.numeric.symbolic import hyperu

_ENTIRE = (sp.erf, sp.erfc, sp.atan, sp.asinh, sp.sin, sp.cos)  # on the real line
# The argument in which each function can be expanded.
POSITIONS = {
    **dict.fromkeys((*_ENTIRE, sp.gamma, sp.loggamma), 0),
    **dict.fromkeys((sp.polygamma, sp.lowergamma, sp.uppergamma, sp.expint, sp.besselk), 1),
    hyperu: 2,
    sp.hyper: 2,
    sp.betainc: 3,
}
Sign = Callable[[sp.Expr], int]  # it raises an exception where the sign is not known


class LocalForm(NamedTuple):
    terms: sp.Expr
    errors: tuple[sp.Expr, ...] = ()  # what is left out is of the order of one of these


def is_regular(function: sp.Expr, point: sp.Expr, facts: Facts) -> bool:
    """Whether it has a Taylor series there."""
    if isinstance(function, sp.betainc):
        return facts.positive(point) and facts.positive(1 - point)
    if isinstance(function, sp.hyper):
        return len(function.ap) <= len(function.bq) or facts.positive(1 - point)
    if isinstance(function, sp.gamma | sp.loggamma | sp.polygamma):
        return not (point.is_integer and point.is_nonpositive)
    return isinstance(function, _ENTIRE) or facts.positive(point)


def expansion_at(function: sp.Expr, point: sp.Expr, order: int, sign: Sign) -> LocalForm | None:
    """As its argument tends to the point, with `order` terms after the first where they are simple."""
    z = function.args[POSITIONS[function.func]]
    if isinstance(function, sp.expint) and point in (0, sp.oo):
        return _times(_upper_gamma(1 - function.args[0], z, point, order, sign), z ** (function.args[0] - 1))
    if isinstance(function, sp.uppergamma) and point in (0, sp.oo):
        return _upper_gamma(function.args[0], z, point, order, sign)
    if isinstance(function, sp.lowergamma) and point in (0, sp.oo):
        p = function.args[0]
        return (
            _lower_gamma(p, z, order) if point == 0 else _rest_of(sp.gamma(p), _upper_gamma(p, z, point, order, sign))
        )
    if isinstance(function, sp.betainc) and function.args[2] == 0 and point in (0, 1):
        p, q = function.args[:2]
        if point == 0:
            return _lower_beta(p, q, z, order)
        return _rest_of(complete_beta(p, q), _lower_beta(q, p, 1 - z, order)) if sign(q) > 0 else None
    if isinstance(function, sp.hyper):
        singular = point.is_infinite or (point == 1 and len(function.ap) == 2)
        if not singular or len(function.bq) != 1 or any(sign(p) <= 0 for p in (*function.ap, *function.bq)):
            return None
        return {1: _kummer, 2: _gauss}[len(function.ap)](function, point, sign) if function.ap else None
    if point.is_infinite:
        return _at_infinity(function, z, 1 if point is sp.oo else -1)
    return _at_zero(function, z, sign) if point == 0 else None


def _rest_of(whole: sp.Expr, part: LocalForm) -> LocalForm:
    return LocalForm(whole - part.terms, part.errors)


def _lower_gamma(p: sp.Expr, z: sp.Expr, order: int) -> LocalForm:
    terms = ((-z) ** k / (sp.factorial(k) * (p + k)) for k in range(order + 1))
    return LocalForm(z**p * sp.Add(*terms), (z ** (p + order + 1),))


def _upper_gamma(p: sp.Expr, z: sp.Expr, point: sp.Expr, order: int, sign: Sign) -> LocalForm:
    if point is sp.oo:
        terms = (sp.ff(p - 1, k) / z**k for k in range(order + 1))
        return LocalForm(z ** (p - 1) * sp.exp(-z) * sp.Add(*terms), (z ** (p - order - 2) * sp.exp(-z),))
    if sign(p) > 0:
        return _rest_of(sp.gamma(p), _lower_gamma(p, z, order))
    if sign(p) == 0:
        return LocalForm(-sp.log(z) - sp.EulerGamma, (z,))
    return LocalForm(-(z**p) / p, (z ** (p + 1), sp.log(z)))


def _lower_beta(p: sp.Expr, q: sp.Expr, z: sp.Expr, order: int) -> LocalForm:
    terms = (sp.rf(1 - q, k) * z**k / (sp.factorial(k) * (p + k)) for k in range(order + 1))
    return LocalForm(z**p * sp.Add(*terms), (z ** (p + order + 1),))


def _kummer(function: sp.hyper, point: sp.Expr, sign: Sign) -> LocalForm | None:
    """1F1 at either infinity. Its parameters are positive."""
    (a,), (b,), z = function.args
    if point is sp.oo:
        leading = sp.gamma(b) / sp.gamma(a) * sp.exp(z) * z ** (a - b)
    elif sign(b - a) > 0:
        leading = sp.gamma(b) / sp.gamma(b - a) * (-z) ** -a
    else:
        return None
    return LocalForm(leading, (leading / z,))


def _gauss(function: sp.hyper, point: sp.Expr, sign: Sign) -> LocalForm | None:
    """2F1 at 1 and at minus infinity, where two powers compete and a tie brings a logarithm."""
    (a, b), (c,), z = function.args
    if point == 1:
        excess, gap = c - a - b, 1 - z
        return _larger_power(gap, excess, sp.gamma(c), (c - a, c - b), (a, b), sign)
    if point is sp.oo:
        return None
    found = _larger_power(-1 / z, b - a, sp.gamma(c), (b, c - a), (a, c - b), sign)
    return found and _times(found, (-z) ** -a)


def _larger_power(
    small: sp.Expr, power: sp.Expr, scale: sp.Expr, plain: tuple, raised: tuple, sign: Sign
) -> LocalForm | None:
    """The leading term of scale*(gamma(power)/G(plain) + gamma(-power)*small^power/G(raised)), as `small` tends to 0.

    G is the product of the gamma functions of its arguments. At a power of 0 the two poles leave a logarithm.
    """
    below = plain if sign(power) > 0 else raised
    if any(sign(argument) <= 0 for argument in below):
        return None
    scale, log = scale / sp.Mul(*map(sp.gamma, below)), sp.log(small)
    if sign(power) == 0:
        return LocalForm(-scale * log, (sp.S.One,))
    if sign(power) > 0:
        return LocalForm(scale * sp.gamma(power), (small * log, small**power * log))
    return LocalForm(scale * sp.gamma(-power) * small**power, (small ** (power + 1) * log, log))


def _times(form: LocalForm, factor: sp.Expr) -> LocalForm:
    return LocalForm(factor * form.terms, tuple(factor * error for error in form.errors))


def _at_infinity(function: sp.Expr, z: sp.Expr, side: int) -> LocalForm | None:
    if isinstance(function, sp.erf | sp.erfc):
        tail = sp.exp(-(z**2)) / (z * sp.sqrt(sp.pi))
        return LocalForm(
            function.func(side * sp.oo) + (tail if isinstance(function, sp.erfc) else -tail), (tail / z**2,)
        )
    if isinstance(function, sp.atan):
        return LocalForm(side * sp.pi / 2 - sp.atan(1 / z))
    if isinstance(function, sp.asinh):
        return LocalForm(side * sp.log(2 * side * z), (z**-2,))
    if side < 0:
        return None
    stirling = (z - sp.S.Half) * sp.log(z) - z
    if isinstance(function, sp.loggamma):
        return LocalForm(stirling + sp.log(2 * sp.pi) / 2, (1 / z,))
    if isinstance(function, sp.polygamma) and function.args[0] == 0:
        return LocalForm(sp.log(z) - 1 / (2 * z), (z**-2,))
    if isinstance(function, sp.gamma):
        leading = sp.exp(stirling) * sp.sqrt(2 * sp.pi)
    elif isinstance(function, sp.polygamma) and (m := function.args[0]).is_Integer:
        leading = (-1) ** (m + 1) * sp.factorial(m - 1) / z**m
    elif isinstance(function, sp.besselk):
        leading = sp.sqrt(sp.pi / (2 * z)) * sp.exp(-z)
    elif isinstance(function, hyperu):
        leading = z ** -function.args[0]
    else:
        return None
    return LocalForm(leading, (leading / z,))


def _at_zero(function: sp.Expr, z: sp.Expr, sign: Sign) -> LocalForm | None:
    if isinstance(function, sp.gamma):
        return LocalForm(sp.gamma(z + 1) / z)
    if isinstance(function, sp.loggamma):
        return LocalForm(sp.loggamma(z + 1) - sp.log(z))
    if isinstance(function, sp.polygamma) and (m := function.args[0]).is_Integer:
        return LocalForm(sp.polygamma(m, z + 1) - (-1) ** m * sp.factorial(m) / z ** (m + 1))
    if isinstance(function, hyperu):
        a, b, _ = function.args
        return _larger_power(z, 1 - b, sp.S.One, (a - b + 1,), (a,), sign)
    if isinstance(function, sp.besselk):
        if (nu := sign(function.args[0]) * function.args[0]) == 0:
            return LocalForm(-sp.log(z), (sp.S.One,))
        return LocalForm(sp.gamma(nu) * (2 / z) ** nu / 2, (z ** (2 - nu) * sp.log(z), z**nu))
    return None
