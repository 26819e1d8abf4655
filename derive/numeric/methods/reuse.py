"""Integrals that a search needs at many values of its variable, from work that is done once.

Each gives unknown where it cannot confirm a value, and the caller then integrates afresh.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import sympy as sp

from derive.numeric.arithmetic.base import Arithmetic, Array, Enclosures
from derive.numeric.arithmetic.scaled import Scaled
from derive.numeric.methods.axis import Axis, Function, Point
from derive.numeric.methods.grids import unmapped
from derive.numeric.methods.peaks import MARGIN, PeakSurvey
from derive.numeric.methods.quadrature import error_after, first_steps, rule_for

ROOM = 8  # how much deeper than the kernel needs the nodes go, for a loss that grows in the tails
MOST_LEVELS = 3
Witness = tuple[Enclosures, Enclosures]  # the centre of a smooth feature, and the integrand there
PROBES = np.array([4, 10, 24, 96])


class Nodes:
    """The nodes of a kernel's own rule, with a few probes beyond. Each halving of the step is a further level."""

    def __init__(self, kernel: Function, axis: Axis, costly: bool) -> None:
        self.axis, self.arithmetic, survey = axis, axis.arithmetic, PeakSurvey(kernel, axis, costly)
        self.usable = survey.usable & (survey.mass > -np.inf) & (np.bincount(survey.owners, minlength=len(axis)) == 1)
        which, self.steps = np.flatnonzero(self.usable), first_steps(self.arithmetic)
        if len(which):
            self.rule = rule_for(survey, survey.mass - self.arithmetic.depth - MARGIN - ROOM, which)[
                np.maximum(np.cumsum(self.usable) - 1, 0)
            ]
        self.probes = np.empty(0) if costly else PROBES

    def _shares(self, level: int) -> Array:
        steps = self.steps << max(level - 1, 0)
        return (np.arange(steps) + 0.5) / steps if level else np.arange(steps + 1) / steps

    def level(self, level: int) -> tuple[Point, Enclosures]:
        """The new nodes, and their weights but for the step. The first level ends with the probes."""
        times = self.rule.times(self._shares(level))
        if not level:
            further = np.arcsinh(self.probes[:, None] / self.rule.scale + np.sinh(abs(times[[0, -1]]))[:, None])
            times = np.vstack([times, -further[0], further[1]])
        sinh, cosh = self.arithmetic.sinh_cosh(times)
        point, slope = self.axis.place(sinh * self.rule.scale + self.rule.centre)
        return point, slope * cosh

    def integral(self, terms_at: Callable[[int], Enclosures], cases: Array, witnesses: Sequence[Witness]) -> Enclosures:
        """`terms_at` gives the weighted integrand on one level, with the nodes on its first axis."""
        terms, steps, depth = terms_at(0), self.steps, self.arithmetic.depth
        lower, upper = terms.log_bounds()
        mass = upper[: steps + 1].max(0)
        beyond = np.where(lower[steps + 1 :] > -np.inf, upper[steps + 1 :], -np.inf).max(0, initial=-np.inf)
        ends = np.maximum(np.maximum(upper[0], upper[steps]), beyond)
        levels, coarse = [terms[: steps + 1]], terms[: steps + 1 : 4].total()
        middle = coarse + terms[2 : steps + 1 : 4].total()
        fine, fits = middle + terms[1 : steps + 1 : 2].total(), self.usable[cases] & (ends < mass - depth)
        while True:
            change = (fine - middle * 2.0).midpoint().log_size() - mass - 2
            before = (middle - coarse * 2.0).midpoint().log_size() - mass - 1.3
            error = error_after(change, before, np.zeros(mass.shape), depth)
            done = (error <= -depth) | (change <= fine.log_error() - mass - 1)
            if len(levels) == MOST_LEVELS or (done | ~fits).all():
                break
            levels.append(terms_at(len(levels)))
            coarse, middle, fine, steps = middle, fine, fine + levels[-1].total(), 2 * steps
        for place, height in witnesses:
            fits &= ~(self._surprise(levels, mass, cases, place, height) > np.maximum(change + 4, 8 - depth))
        step = (self.rule.scale * self.rule.span / steps)[cases]
        return (fine.widened(np.logaddexp(error + mass + 2, ends + 2)) * step).unknown_where(~(done & fits))

    def _surprise(
        self, levels: list[Enclosures], mass: Array, cases: Array, place: Enclosures, height: Enclosures
    ) -> Array:
        """The logarithm of the gap between the integrand at a place and what the nodes imply, by sinc interpolation.

        A feature that is narrower than the step shows in no other way.
        """
        axis, rule, steps = self.axis[cases], self.rule[cases], self.steps << (len(levels) - 1)
        u = unmapped(place.doubles(), axis.low.doubles(), axis.high.doubles())
        share = (np.arcsinh((u - rule.centre) / rule.scale) - rule.start) / rule.span
        unit, inside = self.arithmetic.exponential(self.arithmetic.number(-mass)), (share > 0) & (share < 1)
        u = np.where(inside, u, rule.centre)
        actual = (height * axis.place(self.arithmetic.number(u))[1] * unit).doubles()
        implied = sum(
            ((terms * unit).doubles() * np.sinc((share - self._shares(level)[:, None, None]) * steps)).sum(0)
            for level, terms in enumerate(levels)
        )
        gap = abs(actual * np.hypot(1, (u - rule.centre) / rule.scale) - implied)
        return np.where(inside, np.log(np.nan_to_num(gap, nan=np.inf)), -np.inf)


@cache
def chebyshev(degree: int, kind: type) -> tuple[Array, Array]:
    """The extreme points, and the matrix that takes values there to coefficients."""
    counts = np.arange(degree + 1)
    angles = 4 * np.arctan(kind(1)) * (np.outer(counts, counts) % (2 * degree)).astype(kind) / degree
    halves = np.where(counts % degree, kind(1), 0.5)
    return np.cos(angles[1]), np.cos(angles) * np.outer(halves, halves) * 2 / degree


class Interpolant:
    """Chebyshev's polynomial through values at the extreme points of [-1, 1], for each case, in floating point."""

    def __init__(self, values: Scaled) -> None:
        self.degree, kind = values.shape[0] - 1, values.mantissa.dtype.type
        self.scale = np.rint(np.nan_to_num(values.log_size().max(0), posinf=0, neginf=0)).astype(kind)
        scale, drift = values.all_parts[2:]
        plain, errors = np.broadcast_arrays(*Scaled(values.mantissa, values.error, scale - self.scale, drift).plain())
        middle = plain[self.degree // 2]
        self.coefficients = chebyshev(self.degree, kind)[1] @ (plain - middle)
        self.coefficients[0] += middle
        self.noise, self.tail = errors.mean(0), abs(self.coefficients[-4:]).sum(0)

    def at(self, place: Scaled, cases: Array, integrated: bool = False) -> Scaled:
        """Its value or, if `integrated`, its integral from -1."""
        coefficients, (t, t_error) = self.coefficients[:, cases], place.plain()
        sizes = abs(coefficients).T
        if integrated:
            coefficients, slope = np.polynomial.chebyshev.chebint(coefficients, lbnd=-1), sizes.sum(1)
        else:
            slope = sizes @ np.arange(self.degree + 1) ** 2
        value = np.polynomial.chebyshev.chebval(t, coefficients, tensor=False)
        error = 2 * (self.noise + self.tail)[cases] + slope * t_error + np.finfo(t.dtype).eps * sizes.sum(1)
        return Scaled(value, error, self.scale[cases], np.zeros_like(t_error))


class Panel:
    """The integral of f from `first` to any point up to `last`. Its variable is the logarithm where that is defined."""

    def __init__(self, arithmetic: Arithmetic, f: Function, first: Array, last: Array) -> None:
        self.arithmetic, self.first, self.last = arithmetic, first, last
        self.geometric = (first > 0) & (last > 1.5 * first)
        ends = self._mapped(arithmetic.number(np.array([first, last])), np.arange(len(first)))
        self.middle, self.half = ((ends[0] + ends[1]) * 0.5).midpoint(), ((ends[1] - ends[0]) * 0.5).midpoint()
        for level in range(MOST_LEVELS):
            self.interpolant = self._interpolant(f, first_steps(arithmetic) << level)
            self.usable = self.interpolant.tail < np.maximum(4 * self.interpolant.noise, 2.0**-arithmetic.goal)
            if self.usable.mean() > 0.75:  # the few others are cheaper to integrate afresh
                break

    def _interpolant(self, f: Function, degree: int) -> Interpolant:
        points = chebyshev(degree, self.middle.mantissa.dtype.type)[0]  # type: ignore[attr-defined]
        u = self.middle + self.half * Scaled(points[:, None], np.full((len(points), 1), np.finfo(points.dtype).eps / 2))
        x = u.unless(self.geometric, self.arithmetic.exponential(u))
        return Interpolant(self._density(f, x))  # type: ignore[arg-type]

    def _density(self, f: Function, x: Enclosures) -> Enclosures:
        return (f(Point(x), np.arange(len(self.first))) * x.unless(~self.geometric, 1.0) * self.half).spread(x.shape)

    def agrees_at(self, f: Function, places: Array) -> Array:
        """Whether the interpolant is right at these centres of smooth features, which may lie between its nodes."""
        inside, cases = (places > self.first) & (places < self.last), np.arange(len(self.first))
        if not inside.any():
            return np.ones(len(cases), bool)
        x = self.arithmetic.number(np.where(inside, places, self.first))
        gap = self._density(f, x) - self.interpolant.at(self._share(x, cases), cases)
        return (~inside | ((gap.sign() == 0) & ~gap.is_unknown())).all(0)

    def _mapped(self, x: Enclosures, cases: Array) -> Enclosures:
        return x.unless(self.geometric[cases], self.arithmetic.functions[sp.log](x))

    def _share(self, x: Enclosures, cases: Array) -> Scaled:
        return (self._mapped(x, cases) - self.middle[cases]) / self.half[cases]  # type: ignore[return-value]

    def up_to(self, x: Enclosures, cases: Array) -> Enclosures:
        place = x.doubles()
        inside = self.usable[cases] & (place >= self.first[cases]) & (place <= self.last[cases])
        return self.interpolant.at(self._share(x, cases), cases, integrated=True).unknown_where(~inside)
