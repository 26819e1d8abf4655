"""The gamma and beta laws at large shapes, in any floating-point type. SciPy has only doubles, and loses digits there.

In the logarithm or the log odds of its variable, each has a log-concave density. So the tail that leads away from the
mode is the density at its start, times the integral of a smooth function that falls from 1. One Gauss-Legendre rule
gives that at every shape. The density is taken relative to its mode, by Stirling's series, so nothing large cancels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre

from derive.numeric.arithmetic.base import Array
from derive.numeric.arithmetic.scaled import MODERATE, Scaled

STIRLING = ((1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188), (-691, 360360), (1, 156), (-3617, 122400))
STIRLING_FROM = 16  # where that series is right to the widest type's last place
DEPTH = 38  # by concavity, a tail cut where its logarithm has fallen so far loses at most exp(-38) of itself
LEAST_SHAPE = 0.5
NODES = {LEAST_SHAPE: 56, 100: 26}  # that suffice from each shape on, for the relative error below
RULE_ERROR = 2.0**-50


def stirling_remainder(x: Array) -> tuple[Array, Array]:
    """log(gamma(x)) less (x - 1/2) log(x) - x + log(2 pi)/2, and the size of the terms that cancel in it."""
    one, small = x.dtype.type(1), x < STIRLING_FROM
    far, series = np.where(small, x + STIRLING_FROM, x), 0 * one
    for numerator, denominator in reversed(STIRLING):
        series = series / (far * far) + one * numerator / denominator
    if not small.any():
        return series / far, series / far
    steps = np.log(np.where(small, math.prod((x + k) / far for k in range(STIRLING_FROM)), 1))
    shift = np.where(small, (x - 0.5) * np.log(far / x) - STIRLING_FROM, 0)
    return series / far + shift - steps, 2 * STIRLING_FROM * small + abs(steps)


@cache
def _gauss_legendre(count: int, kind: np.dtype) -> tuple[Array, Array]:
    """The rule on (0, 1). NumPy's outer weights are off in the 14th digit, so Newton's method refines it."""
    x = legendre.leggauss(count)[0].astype(np.longdouble)
    for _ in range(2):
        last, value = legendre.legvander(x, count).T[-2:]
        slope = count * (last - x * value) / ((1 - x) * (1 + x))
        x = x - value / slope
    return ((x + 1) / 2).astype(kind), (1 / ((1 - x) * (1 + x) * slope**2)).astype(kind)


@dataclass(frozen=True)
class Tail:
    """The probability beyond a point, on the side away from the mode: factor * exp(exponent +- drift)."""

    is_upper: Array
    factor: Array
    exponent: Array
    drift: Array

    def share_of(self, whole: Scaled, upper: bool) -> Scaled:
        """The part of a total that lies above the point, or below it."""
        direct, rounding = self.is_upper == upper, whole.rounding
        # Whole numbers add without rounding, and a total's scale is often both huge and whole.
        own = np.where(direct & (self.exponent < -MODERATE), np.rint(self.exponent), 0)
        tail, drift = self.factor * np.exp(self.exponent - own), self.drift + RULE_ERROR
        most = self.factor * np.exp(np.minimum(self.exponent + drift, 0)) * np.minimum(drift, 1)
        share = Scaled(np.where(direct, tail, 1 - tail), np.where(direct, 0, most + rounding)) * whole
        mantissa, error, before, earlier = share.all_parts
        scale = before + own
        lost = abs(scale - before - own) + abs(scale - own - before)
        return Scaled(mantissa, error, scale, earlier + np.where(direct, drift, 0) + lost)


def gamma_tail(shape: Scaled, x: Scaled) -> Tail:
    (a, a_error), (z, z_error) = shape.plain(), x.plain()
    gap = z - a
    way, log_ratio = np.where(gap > 0, 1, -1), _log_ratio(z, a, gap)
    length = _length(lambda s: way * a * s - z * np.expm1(way * s), abs(gap), z, a)
    drift = z_error / (z - z_error) / length + a_error * (abs(log_ratio) + length + 1 / a)
    drift = drift + 4 * x.rounding * (a * (abs(log_ratio) + length) + abs(gap))
    exponent = a * log_ratio - gap - stirling_remainder(a)[0]
    return Tail(gap > 0, length * np.sqrt(a / (2 * np.pi)), exponent, drift)


def beta_tail(first: Scaled, second: Scaled, x: Scaled) -> Tail:
    z, z_error = x.plain()
    flipped = z > 0.5
    (p, p_error), (q, q_error) = first.unless(flipped, second).plain(), second.unless(flipped, first).plain()
    z, n = np.where(flipped, 1 - z, z), p + q
    gap = z * n - p
    way, log_p, log_q = np.where(gap > 0, 1, -1), _log_ratio(z * n, p, gap), _log_ratio((1 - z) * n, q, -gap)
    length = _length(
        lambda s: way * p * s - n * np.log1p(z * np.expm1(way * s)), abs(gap), n * z * (1 - z), np.minimum(p, q)
    )
    drift = (z_error / (z - z_error) + 3 * x.rounding) / (1 - z) / length
    drift = (
        drift + p_error * (abs(log_p) + length + 1 / p) + q_error * (abs(log_q) + (length + 1 / p) * (z + p / n) * 2)
    )
    remainders, sizes = stirling_remainder(np.array([n, p, q]))
    drift = drift + 4 * x.rounding * (p * (abs(log_p) + length) + q * abs(log_q) + sizes.sum(0))
    exponent = p * log_p + q * log_q + remainders[0] - remainders[1] - remainders[2]
    return Tail((gap > 0) != flipped, length * np.sqrt(p * q / n / (2 * np.pi)), exponent, drift)


def _log_ratio(top: Array, bottom: Array, gap: Array) -> Array:
    return np.where(abs(gap) < bottom / 2, np.log1p(gap / bottom), np.log(top / bottom))


def _length(height: Callable[[Array], Array], slope: Array, curvature: Array, shape: Array) -> Array:
    """The integral of exp(height) from 0 on. The height is concave, and starts from 0 with minus these derivatives."""
    guess = 2 * DEPTH / (slope + np.hypot(slope, np.sqrt(2 * DEPTH * curvature)))  # where the parabola is that deep
    trials = np.multiply.outer([0.35, 0.5, 0.7, 1], guess)
    end = (trials * np.maximum(-DEPTH / height(trials), 1)).min(0)  # the height lies below its chord's extension
    count = min((count for least, count in NODES.items() if not (shape < least).any()), default=NODES[LEAST_SHAPE])
    nodes, weights = _gauss_legendre(count, end.dtype)
    return np.tensordot(weights, np.exp(height(np.multiply.outer(nodes, end))), 1) * end
