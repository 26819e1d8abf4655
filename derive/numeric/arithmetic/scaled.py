"""Floating-point arrays that carry their logarithm's scale and a bound on their error.

An unnormalised kernel overflows a double, so a number is (mantissa +- error) * exp(scale +- drift). A product of powers
then only adds scales, and the exponential is taken once, after the largest scale has been removed.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from derive.numeric.arithmetic.base import Array, Enclosures, stacked

ROUNDING = {np.dtype(kind): float(np.finfo(kind).eps) / 2 for kind in (np.float64, np.longdouble)}
MODERATE = 200.0  # the exponential of a smaller scale can be taken safely
TINY, HUGE = 1e-300, 1e300
BLOCK = 64
EXTREME = 256  # the binary exponent of a mantissa
FAINT = -500.0  # a term further below the largest counts as this far, since subnormal numbers are slow
NO_SCALE = -2 * HUGE
SMALL_DRIFT = 1e-3  # below it, exp(drift) - 1 is taken as linear


class Scaled(Enclosures):
    """The four parts need only broadcast together. `scale` and `drift` are None if there is no scale.

    A mantissa of NaN is undefined, and an infinite one is infinite. Otherwise an error that is not finite is unknown.
    """

    __slots__ = ("drift", "error", "mantissa", "scale")

    def __init__(self, mantissa: Any, error: Any, scale: Any = None, drift: Any = None) -> None:
        self.mantissa, self.error, self.scale, self.drift = mantissa, error, scale, drift

    @property
    def rounding(self) -> float:
        return ROUNDING[self.mantissa.dtype]

    @property
    def parts(self) -> tuple[Any, ...]:
        return (self.mantissa, self.error) if self.scale is None else self.all_parts

    @property
    def all_parts(self) -> tuple[Any, ...]:
        if self.scale is None:
            zero = self.mantissa.dtype.type(0)
            return self.mantissa, self.error, zero, zero
        return self.mantissa, self.error, self.scale, self.drift

    @property
    def shape(self) -> tuple[int, ...]:
        if self.scale is None:
            shape = self.mantissa.shape
            return shape if shape == self.error.shape else np.broadcast(self.mantissa, self.error).shape
        return np.broadcast(self.mantissa, self.error, self.scale, self.drift).shape

    @property
    def signature(self) -> Hashable:
        heads = [part.astype(float) for part in self.parts]
        return tuple(
            (h.shape, h.tobytes(), (part - h).astype(float).tobytes())
            for part, h in zip(self.parts, heads, strict=True)
        )

    def like(self, doubles: "Scaled | ArrayLike") -> "Scaled":
        if isinstance(doubles, Scaled):
            return doubles
        mantissa = np.asarray(doubles, self.mantissa.dtype)
        return Scaled(mantissa, np.zeros(mantissa.shape, mantissa.dtype))

    def arranged(self, arrange: Callable[[Array], Array]) -> "Scaled":
        if self.scale is None and self.mantissa.shape == self.error.shape:
            return Scaled(arrange(self.mantissa), arrange(self.error))
        shape = self.shape
        return Scaled(*[arrange(_filled(part, shape)) for part in self.parts])

    def joined(self, others: Sequence["Scaled"]) -> "Scaled":
        blocks = [self, *others]
        plain = all(block.scale is None for block in blocks)
        parts = ([_filled(part, b.shape) for part in (b.parts if plain else b.all_parts)] for b in blocks)
        return Scaled(*map(np.concatenate, zip(*parts, strict=True)))

    def unless(self, mask: Array, other: "Scaled | ArrayLike") -> "Scaled":
        other = self.like(other)
        if self.scale is None and other.scale is None:
            return Scaled(np.where(mask, other.mantissa, self.mantissa), np.where(mask, other.error, self.error))
        pairs = zip(other.all_parts, self.all_parts, strict=True)
        return Scaled(*(np.where(mask, theirs, ours) for theirs, ours in pairs))

    def __neg__(self) -> "Scaled":
        return Scaled(-self.mantissa, self.error, self.scale, self.drift)

    def __add__(self, other: "Scaled | ArrayLike") -> "Scaled":
        other = self.like(other)
        x = self._unscaled()
        y = other._unscaled() if x is not None else None
        if x is None or y is None:
            return self._plus_scaled(other)
        mantissa = x.mantissa + y.mantissa
        return Scaled(mantissa, x.error + y.error + self.rounding * abs(mantissa))

    def _plus_scaled(self, other: "Scaled") -> "Scaled":
        # Terms are ranked by their scales, so an extreme mantissa would make one that matters seem faint.
        pair = [x._normalised() if (abs(np.frexp(x.mantissa)[1]) > EXTREME).any() else x for x in (self, other)]
        if not all(x.scale is None or x.drift.max(initial=0) < SMALL_DRIFT for x in pair):
            return stacked(pair).total()  # type: ignore[return-value]
        scales = [x._scale_of_term() for x in pair]
        top, mantissa, error = np.maximum(*scales), 0, 0
        for x, scale in zip(pair, scales, strict=True):
            weight, reach = np.exp(np.maximum(scale - top, FAINT)), abs(x.mantissa) + x.error
            moved = 2 * self.rounding if x.scale is None else 2 * self.rounding + 1.001 * x.drift
            mantissa = mantissa + x.mantissa * weight
            error = error + (x.error + reach * moved) * weight + reach * math.exp(FAINT)
        return Scaled(mantissa, error, np.where(top == NO_SCALE, 0, top), top.dtype.type(0))

    def __mul__(self, other: "Scaled | ArrayLike") -> "Scaled":
        other = self.like(other)
        try:
            with np.errstate(over="raise", under="raise"):
                return self._times(other)
        except FloatingPointError:
            return self._normalised()._times(other._normalised())

    def _times(self, other: "Scaled") -> "Scaled":
        size, rounding = abs(other.mantissa), self.rounding
        error = self.error * (size + other.error) + abs(self.mantissa) * (other.error + rounding * size)
        mantissa = self.mantissa * other.mantissa
        if other.scale is None:
            return Scaled(mantissa, error, self.scale, self.drift)
        if self.scale is None:
            return Scaled(mantissa, error, other.scale, other.drift)
        scale = self.scale + other.scale
        return Scaled(mantissa, error, scale, self.drift + other.drift + rounding * abs(scale))

    def _normalised(self) -> "Scaled":
        """With extreme mantissas moved into the scale."""
        mantissa, error, scale, drift = self.all_parts
        size = np.log(abs(mantissa) + error)
        moved = np.where(np.isfinite(size) & (abs(size) > MODERATE / 2), np.rint(size), 0)
        factor, scale = np.exp(-moved / 2), scale + moved
        drift = drift + np.where(moved != 0, self.rounding * (4 + abs(scale)), 0)
        return Scaled(mantissa * factor * factor, error * factor * factor, scale, drift)

    def _unscaled(self) -> "Scaled | None":
        """The same numbers without a scale, if that loses nothing."""
        if self.scale is None:
            return self
        if not (abs(self.scale).max(initial=0) < MODERATE and self.drift.max(initial=0) < SMALL_DRIFT):
            return None
        try:
            with np.errstate(over="raise", under="raise"):
                factor = np.exp(self.scale)
                error = self.error + (abs(self.mantissa) + self.error) * (1.001 * self.drift + 2 * self.rounding)
                return Scaled(self.mantissa * factor, error * factor)
        except FloatingPointError:
            return None

    def plain(self) -> tuple[Array, Array]:
        """The value and its error. What overflows is infinite, with an infinite error."""
        if (unscaled := self._unscaled()) is not None:
            return unscaled.mantissa, unscaled.error
        half = np.exp(np.minimum(self.scale / 2, math.log(HUGE)))
        value = self.mantissa * half * half
        lost = np.where((self.mantissa == 0) & (self.error == 0), 0, TINY)
        return value, np.exp(self.log_error()) + 4 * self.rounding * abs(value) + lost

    def total(self) -> "Scaled":
        shape = self.shape
        rounding = self.rounding * (1 + math.sqrt(min(shape[0], 4 * BLOCK)) / 2)  # its roundings partly cancel
        mantissa, size = self.mantissa, abs(self.mantissa)
        if self.scale is None:
            return Scaled(summed(_filled(mantissa, shape)), _filled(self.error + rounding * size, shape).sum(0))
        scale, reach = _filled(self._scale_of_term(), shape), size + self.error
        top = scale.max(0)
        below = scale - top
        weight = np.exp(np.maximum(below, FAINT))
        terms, error = mantissa * weight, self.error + (rounding + self.rounding) * size
        total, lost = summed(terms), _largest(reach, len(shape)) * (shape[0] * math.exp(FAINT))
        top = np.where(top == NO_SCALE, 0, top)
        if self.drift.max(initial=0) < SMALL_DRIFT:
            return Scaled(total, ((error + 1.001 * reach * self.drift) * weight).sum(0) + lost, top, np.zeros_like(top))
        # A large drift stays a drift. It spoils the sum's sign only as far as the terms cancel.
        highest = np.clip(below + self.drift, FAINT, -FAINT)
        drift = np.where((highest > FAINT) & (reach != 0), self.drift, 0).max(0)
        each, sizes = (reach * np.exp(highest) * np.minimum(self.drift, 1)).sum(0), abs(terms).sum(0)
        each = np.where(highest.max(0) < -FAINT, each, np.inf)
        # A term of the other sign may be too faint to show in the total, and yet outweigh it once both have drifted.
        opposed, gap = np.where(mantissa * np.sign(total) > self.error, 0, reach), np.maximum(self.drift, drift) + drift
        cancelled = 2 * (opposed * np.exp(np.clip(below + gap, FAINT, -FAINT)) * -np.expm1(-gap)).sum(0)
        keeps = ~(each < SMALL_DRIFT * sizes) & (drift > SMALL_DRIFT) & (cancelled < abs(total))
        return Scaled(total, (error * weight).sum(0) + lost + np.where(keeps, cancelled, each), top, drift * keeps)

    def _scale_of_term(self) -> Any:
        """An exact 0 must not set the scale of a sum."""
        scale = self.all_parts[2]
        return scale if self.mantissa.all() else np.where((self.mantissa == 0) & (self.error == 0), NO_SCALE, scale)

    def reciprocal(self) -> "Scaled":
        size = abs(self.mantissa)
        mantissa = 1 / self.mantissa
        error = (self.error / (size - self.error) + self.rounding) / size
        result = Scaled(mantissa, error, None if self.scale is None else -self.scale, self.drift)
        if ((size > self.error) & (size < HUGE)).all():
            return result
        undefined = ~(size < np.inf) | ((size == 0) & (self.error == 0))
        return result.unknown_where(~(size > self.error)).unless(undefined, np.nan)

    def exp(self) -> "Scaled":
        value, error = (self.mantissa, self.error) if self.scale is None else self.plain()
        one = value.dtype.type(1)
        result = Scaled(one, one - one, value, error)
        if (abs(value) + error).max(initial=0) < HUGE:
            return result
        lower, beyond = self.log_bounds()[0], ~(abs(value) + error < HUGE)
        negligible = Scaled(one - one, one, np.maximum(-np.exp(lower), -HUGE), one - one)
        result = result.unknown_where(beyond).unless(beyond & (self.mantissa < 0) & (lower > MODERATE), negligible)
        return (
            result
            if np.isfinite(self.mantissa).all()
            else result.unless(~np.isfinite(self.mantissa), np.exp(self.mantissa))
        )

    def log(self) -> "Scaled":
        value = np.log(self.mantissa)
        error = self.error / (self.mantissa - self.error) + self.rounding * abs(value)
        if self.scale is not None:
            value = value + self.scale
            error = error + self.drift + self.rounding * abs(value)
        result = Scaled(value, error)
        if (self.mantissa > self.error).all():
            return result
        sign = self.sign()
        return result.unknown_where(sign == 0).unless(self.log_size() == -np.inf, np.nan)

    def doubles(self) -> Array:
        value = self.mantissa
        if self.scale is not None:
            half = np.exp(np.minimum(self.scale / 2, math.log(HUGE)))
            value = value * half * half
        return _filled(value, self.shape).astype(float, copy=False)

    def sign(self) -> Array:
        size = abs(self.mantissa)
        sign = np.sign(self.mantissa) * ((size > self.error) | (size == np.inf))
        return _filled(sign, self.shape).astype(float, copy=False)

    def log_bounds(self) -> tuple[Array, Array]:
        size = abs(self.mantissa)
        error = np.where(size < np.inf, np.fmin(self.error, np.inf), 0)
        lower, upper = np.log(np.maximum(size - error, 0)), np.log(size + error)
        if self.scale is not None:
            lower, upper = lower + (self.scale - self.drift), upper + (self.scale + self.drift)
        return lower.astype(float, copy=False), upper.astype(float, copy=False)

    def log_size(self) -> Array:
        size = abs(self.mantissa)
        upper = np.log(size + np.fmin(self.error, np.inf))
        return (upper if self.scale is None else upper + (self.scale + self.drift)).astype(float, copy=False)

    def log_error(self) -> Array:
        size = abs(self.mantissa)
        if self.scale is None:
            error = np.log(self.error)
        else:
            error = np.log(self.error - size * np.expm1(-self.drift)) + (self.scale + self.drift)
        return np.where(size < np.inf, np.fmin(error, np.inf), -np.inf).astype(float, copy=False)

    def midpoint(self) -> "Scaled":
        zero = np.zeros_like(self.mantissa)
        return Scaled(self.mantissa, zero) if self.scale is None else Scaled(self.mantissa, zero, self.scale, zero)

    def widened(self, log_error: Any) -> "Scaled":
        if self.scale is None and ((abs(log_error) < 3 * MODERATE) | np.isinf(log_error)).all():
            return Scaled(self.mantissa, self.error + np.exp(log_error))
        mantissa, error, scale, drift = self.all_parts
        beyond = np.isfinite(log_error) & np.isfinite(mantissa) & (log_error > self.log_size())
        kept = Scaled(mantissa, error + np.exp(log_error - scale + drift), scale, drift)
        return kept.unless(beyond, Scaled(self.like(0).mantissa, self.like(2).mantissa, log_error, 0))


def _largest(part: Any, axes: int) -> Any:
    """Over the first axis of an array that broadcasts to this many."""
    return part.max(0) if part.ndim == axes else part


def summed(terms: Array) -> Array:
    """Over the first axis. NumPy adds along it in order, so a long sum is taken in blocks."""
    if len(terms) <= BLOCK:
        return terms.sum(0)
    whole = len(terms) // BLOCK * BLOCK
    return summed(terms[:whole].reshape(BLOCK, -1, *terms.shape[1:]).sum(0)) + terms[whole:].sum(0)


def _filled(part: Any, shape: tuple[int, ...]) -> Array:
    if part.shape == shape:
        return part
    full = np.empty(shape, part.dtype)
    full[...] = part
    return full
