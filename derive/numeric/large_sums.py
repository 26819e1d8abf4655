"""A sum over a large sample, as a function of its one variable.

It is replaced by Chebyshev's interpolant on each short cell in which many values are asked for. The rows are then read
a few hundred times in all, however many integrals and searches follow.
"""

from collections.abc import Callable

import numpy as np

from derive.numeric.arithmetic.ball_arrays import Balls
from derive.numeric.arithmetic.balls import Ball
from derive.numeric.arithmetic.base import Arithmetic, Array, Enclosures, gathered
from derive.numeric.arithmetic.floating import KINDS, Floating
from derive.numeric.arithmetic.scaled import Scaled
from derive.numeric.methods.reuse import Interpolant, chebyshev

DEGREE, CROWD = 24, 6  # of an interpolant, and the values in one cell that make it worth while
NARROWEST = 500  # a cell's half width is at least its place over this
Summed = Callable[[Scaled], Scaled]  # the sum over all the rows, at some values of the variable


class LargeSum:
    """One sum over one sample. A value outside every cell is summed directly, and kept."""

    def __init__(self) -> None:
        self.cells: list[_Cell] = []
        self.lone: dict[tuple[float, float], Ball] = {}  # by the sign and the logarithm of the place

    def at(self, arithmetic: Arithmetic, summed: Summed, x: Enclosures) -> Enclosures:
        places, parts = x.doubles(), []
        waiting, position = np.ones(len(places), bool), 0
        while position < len(self.cells) or self._add_cell(arithmetic, summed, places[waiting]):
            cell, position = self.cells[position], position + 1
            serves = cell.is_usable and cell.suits(arithmetic)
            if serves and len(inside := np.flatnonzero(waiting & cell.covers(places))):
                parts.append((inside, cell.at(arithmetic, x[inside])))
                waiting[inside] = False
        if len(rest := np.flatnonzero(waiting)):
            parts.append((rest, self._lone(arithmetic, summed, x[rest])))
        return gathered(parts, len(places))

    def _add_cell(self, arithmetic: Arithmetic, summed: Summed, places: Array) -> bool:
        """Where the places crowd most, if they do. It is narrower where a wide one has failed."""
        # The probes of a first look recur in every case, and are cheaper to sum one by one.
        places = (np.unique if arithmetic.is_rough else np.sort)(places[(abs(places) > 1e-100) & (abs(places) < 1e100)])
        halves = abs(places) / 3
        for cell in (cell for cell in self.cells if cell.suits(arithmetic)):
            halves = np.where(cell.covers(places), np.minimum(halves, cell.half / 4), halves)
        counts = np.searchsorted(places, places + halves / 2) - np.searchsorted(places, places - halves / 2)
        counts = np.where(halves > abs(places) / NARROWEST, counts, 0)
        if counts.max(initial=0) < CROWD:
            return False
        densest = np.flatnonzero(counts == counts.max())
        middle, half = (float(table[densest[len(densest) // 2]]) for table in (places, halves))
        kind = np.float64 if arithmetic.is_rough else KINDS[-1]
        x = chebyshev(DEGREE, kind)[0] * half + middle
        sums = summed(Scaled(x, abs(x) * np.finfo(x.dtype).eps / 2))
        self.cells.append(_Cell(middle, half, _as(KINDS[-1], sums), is_rough=kind is not KINDS[-1]))
        return True

    def _lone(self, arithmetic: Arithmetic, summed: Summed, x: Enclosures) -> Enclosures:
        """The probes of every integral are at the same places, and need few digits. So those are summed once."""
        is_rough = arithmetic.is_rough or (isinstance(arithmetic, Floating) and arithmetic.kind is np.float64)
        floating = Floating(np.float64 if is_rough else KINDS[-1], 0, arithmetic.deadline)
        if not is_rough:
            return arithmetic.from_balls(floating.to_balls(summed(floating.from_balls(arithmetic.to_balls(x)))))
        keys = list(zip(x.sign(), x.midpoint().log_size().round(12), strict=True))
        if new := {key: i for i, key in enumerate(keys) if key not in self.lone}:
            places = floating.from_balls(arithmetic.to_balls(x[np.array([*new.values()])]))
            self.lone.update(zip(new, floating.to_balls(summed(places.widened(places.log_size() - 27))), strict=True))
        return arithmetic.from_balls(np.array([self.lone[key] for key in keys], object))


class _Cell:
    """The interpolant is of the logarithm, which is nearly straight, if the sum keeps one sign."""

    def __init__(self, middle: float, half: float, sums: Scaled, is_rough: bool) -> None:
        self.middle, self.half, self.is_rough, signs = middle, half, is_rough, sums.sign()
        self.sign = float(signs[0]) if abs(signs.sum()) == len(signs) else 0.0
        self.unit = sums[len(signs) // 2 :][:1].midpoint()
        self.interpolant = Interpolant(((sums / self.unit).log() if self.sign else sums)[:, None])
        self.is_usable = self.interpolant.tail.item() <= 2 * self.interpolant.noise.item() < np.inf

    def suits(self, arithmetic: Arithmetic) -> bool:
        return arithmetic.is_rough or not self.is_rough

    def covers(self, places: Array) -> Array:
        return abs(places - self.middle) < self.half

    def at(self, arithmetic: Arithmetic, x: Enclosures) -> Enclosures:
        widest, t = Floating(KINDS[-1], 0, arithmetic.deadline), (x - self.middle) / self.half
        if isinstance(t, Scaled):
            value = self.interpolant.at(_as(widest.kind, t), np.zeros(1, int))
            return _as(t.mantissa.dtype.type, value.exp() * self.unit if self.sign else value)
        first, *others = widest.to_balls(widest.number(self.interpolant.coefficients[:, 0]))
        later = last = t.like(0.0)
        for coefficient in others[::-1]:  # Clenshaw's recurrence
            later, last = last, t * 2.0 * last - later + Balls(coefficient)
        scale = arithmetic.exponential(t.like(float(self.interpolant.scale[0])))
        polynomial, noise = (t * last - later + Balls(first)) * scale, self.interpolant.noise.item() * scale.doubles()
        # An error this small is that of a sample which differs in its 17th digit, and is the same in every integral.
        if not (self.sign and noise < 1e-16):
            polynomial = polynomial.widened(np.log(float(4 * noise)))
        return arithmetic.exponential(polynomial) * Balls(widest.to_balls(self.unit)) if self.sign else polynomial


def _as(kind: type, x: Scaled) -> Scaled:
    if x.mantissa.dtype == kind:
        return x
    mantissa, error, scale, drift = (part.astype(kind) for part in x.all_parts)
    rounding = np.finfo(kind).eps / 2
    return Scaled(mantissa, error + rounding * abs(mantissa), scale, drift + rounding * abs(scale))
