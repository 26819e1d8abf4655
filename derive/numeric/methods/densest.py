"""The region in which a density is highest, where that is one interval.

Its ends have equal densities, and leave the level between them. Newton's method solves both equations at once, with the
interval mapped to the line. If the density is higher at an end of its support, the region starts there.
"""

import numpy as np
import sympy as sp

from derive.numeric.arithmetic.base import LOG_2, Array, Enclosures, gathered, stacked
from derive.numeric.methods.axis import CutInterval, Function, Point
from derive.numeric.methods.grids import beyond, hints_within, sorted_places, unmapped
from derive.numeric.methods.roots import rising_root

MOST_STEPS = 60
LADDER = (-1, 1, 4, 12, 45, 300)  # see grids.OUTWARD
SPLIT = "The region of highest density is not one interval."
LEVEL = "There is no single region of highest density: the density is level there."


class Densest:
    """`below` is the distribution function. The density need not be normalised."""

    def __init__(
        self, density: Function, below: Function, level: Enclosures, interval: CutInterval, likely: Array
    ) -> None:
        self.density, self.below, self.level, self.interval = density, below, level, interval
        self.arithmetic, self.everyone = interval.arithmetic, np.arange(interval.count)
        self.low, self.high = interval.low.doubles(), interval.high.doubles()
        self.near = hints_within(likely, self.low, self.high)
        self.shares = self._at(below, self.arithmetic.number(self.near), self.everyone).doubles()
        groups = [self.near, (self.near[1:] + self.near[:-1]) / 2, beyond(self.near, self.low, self.high, LADDER)]
        self.places = sorted_places(groups, self.low, self.high)
        with self.arithmetic.roughly():
            self.heights = self._at(density, self.arithmetic.number(self.places), self.everyone)
        self.known = self.heights.log_size() < np.inf

    def _at(self, f: Function, x: Enclosures, cases: Array) -> Enclosures:
        return f(Point(x), cases).spread(x.shape)

    def ends(self, earlier: Array) -> Enclosures:
        """The lower and the upper, as two rows. `earlier` has no rows, or rough lower and then upper bounds on both."""
        count, waiting, parts = len(self.everyone), np.ones(len(self.everyone), bool), []
        for side in (0, 1):
            parts.append(self._from_an_end(side, waiting))
            waiting[parts[-1][0]] = False
        if waiting.any():
            parts.append((np.flatnonzero(waiting), *self._solved(np.flatnonzero(waiting), earlier)))
        lower, upper, threshold = (gathered([(cases, found[i]) for cases, *found in parts], count) for i in range(3))
        return self._checked(stacked([lower, upper]), threshold)

    def _from_an_end(self, side: int, waiting: Array) -> tuple[Array, Enclosures, Enclosures, Enclosures]:
        """The cases whose region reaches the low end (side 0) or the high one; its ends; and its least density."""
        last, way = len(self.places) - 1, 1 - 2 * side
        outermost = last - self.known[::-1].argmax(0) if side else self.known.argmax(0)
        share = -self.level + 1.0 if side else self.level
        # The other end lies short of the first hint that leaves enough of the mass.
        short = np.where(way * (self.shares - share.doubles()) > 0, way * self.near, np.inf).min(0)
        outdone = ((self.heights.picked(outermost) - self.heights).sign() < 0) & (way * self.places == short)
        cases = np.flatnonzero(waiting & np.isfinite(self.high if side else self.low) & ~outdone.any(0))
        own = (self.interval.high if side else self.interval.low)[cases]
        if not len(cases):
            return cases, own, own, own
        span = CutInterval(self.arithmetic, self.interval.low[cases], self.interval.high[cases])
        other = rising_root(
            self.arithmetic, lambda x, i: self.below(x, cases[i]) - share[cases[i]], span, self.near[:, cases]
        )
        places = stacked([other, self.arithmetic.number(self.places[outermost[cases], cases])])
        heights = self._at(self.density, places, cases)
        threshold, kept = heights[0], np.flatnonzero((heights[1] - heights[0]).sign() >= 0)
        lower, upper = (other, own) if side else (own, other)
        return cases[kept], lower[kept], upper[kept], threshold[kept]

    def _start(self, cases: Array) -> tuple[Array, Array]:
        """The u of the ends that leave equal tails, from the shares below the hints; and the scale of u."""
        u, tail = unmapped(self.near, self.low, self.high)[:, cases], (1 - self.level.doubles()[cases]) / 2
        odds = np.clip(np.nan_to_num(np.log(self.shares / (1 - self.shares))[:, cases]), -30, 30)
        wanted, columns = np.log(tail / (1 - tail)) * [[1], [-1]], np.arange(len(cases))
        row = np.clip((odds[:, None] < wanted).sum(0), 1, np.maximum((np.diff(u, axis=0) > 0).sum(0), 1))
        share = (wanted - odds[row - 1, columns]) / (odds[row, columns] - odds[row - 1, columns])
        start = u[row - 1, columns] + np.clip(np.nan_to_num(share), -1, 2) * (u[row, columns] - u[row - 1, columns])
        return start, np.maximum(start[1] - start[0], 1e-3 * (u[-1] - u[0]))

    def _solved(self, cases: Array, earlier: Array) -> tuple[Enclosures, Enclosures, Enclosures]:
        arithmetic, axis, log = self.arithmetic, self.interval.whole(), self.arithmetic.functions[sp.log]
        start, scale = self._start(cases)
        if len(earlier):
            below, above = np.split(unmapped(earlier, self.low, self.high)[:, cases], 2)
            start = np.where((above - below < scale / 16).all(0), (below + above) / 2, start)
        u, active, parts = arithmetic.number(start), np.arange(len(cases)), []
        for _ in range(MOST_STEPS):
            nudge, which = scale[active] * 2.0**-16, cases[active]
            point = axis[which].place(u.joined([u + nudge]).midpoint())[0]
            heights, shares = (f(Point(point.x), which).spread(point.x.shape) for f in (self.density, self.below))
            logs, outside = log(heights), shares[0] - shares[1] + 1.0
            misses = stacked([logs[1] - logs[0], log(outside / (-self.level[which] + 1.0))])
            (tilt_low, tilt_high), rest = (logs[2:] - logs[:2]).doubles() / nudge, outside.doubles()
            mass_low, mass_high = (shares[2:] - shares[:2]).doubles() / nudge / rest
            inverse = np.array([[mass_high, tilt_high], [mass_low, tilt_low]]) / (
                tilt_low * mass_high - tilt_high * mass_low
            )
            step = (misses[:, None] * inverse.transpose(1, 0, 2)).total()
            size, noise = step.midpoint().log_size(), step.log_error()
            # The slopes are differences, so each step leaves about 2^-14 of itself.
            done = (size - 9 < np.maximum(noise, np.log(np.minimum(scale[active], 1)) - arithmetic.depth)).all(0)
            failed = ~(step.log_size() < np.inf).all(0)
            if (done | failed).any():
                ends = axis[which].place((u + step).widened(size - 9))[0].x.unknown_where(failed)
                parts.append(
                    (
                        active[done | failed],
                        ends[:, done | failed],
                        heights[0].widened(
                            heights[0].log_size() + np.logaddexp(size[0], noise[0]) + np.log(2 * abs(tilt_low))
                        )[done | failed],
                    )
                )
                if (done | failed).all():
                    break
            here, moves = u.doubles(), step.doubles()
            reach = np.maximum((here[1] - here[0]) / 2, scale[active] / 8)
            allowed = np.where(
                moves * [[-1], [1]] > 0, 2 * reach, np.minimum(reach / 1.5, scale[active] + abs(here) / 2)
            )
            going = np.flatnonzero(~done & ~failed)
            u, active = (u + step * np.minimum((allowed / abs(moves)).min(0), 1)).midpoint()[:, going], active[going]
        parts = parts or [(active[:0], u[:, :0], u[0, :0])]
        lower, upper = (gathered([(which, ends[side]) for which, ends, _ in parts], len(cases)) for side in (0, 1))
        return lower, upper, gathered([(which, height) for which, _, height in parts], len(cases))

    def _have_mass(self, stray: Array, threshold: Enclosures) -> Array:
        """Whether the stray places, which are outside but as dense, could alter the digits asked for.

        They could not if they lie in a tail of negligible mass, as beside the pole that many densities have at an end.
        """
        matters, u = np.zeros(stray.shape[1], bool), unmapped(self.places, self.low, self.high)
        for side, way in ((0, 1), (1, -1)):
            run = np.logical_and.accumulate((stray | ~self.known)[::way], axis=0)[::way]
            if len(cases := np.flatnonzero((run & stray).any(0))):
                rows = np.minimum(run.sum(0)[cases] + np.array([[-1], [0]]), len(u) - 1)
                outer, inner = np.arcsinh(u[::way][rows, cases])
                x = self.interval.whole()[cases].at(np.sinh(outer + (inner - outer) * np.linspace(0, 1, 17)[1:, None]))
                clear = x.picked(((self._at(self.density, x, cases) - threshold[cases]).sign() < 0).argmax(0))
                tail = self._at(self.below, clear[None], cases)[0] - float(side)
                matters[cases] |= ~(tail.midpoint().log_size() < -self.arithmetic.wanted * LOG_2)
            stray = stray & ~run
        return matters | stray.any(0)

    def _checked(self, ends: Enclosures, threshold: Enclosures) -> Enclosures:
        """The density must be above the threshold between the ends, and below it beyond them."""
        arithmetic, (lower, upper), failed = self.arithmetic, ends.doubles(), ends.is_unknown().any(0)
        side, inside = (
            np.where(self.known, (self.heights - threshold).sign(), np.nan),
            (self.places > lower) & (self.places < upper),
        )
        moves = np.nan_to_num((self.heights[1:] - self.heights[:-1]).sign())
        has_dip = ((np.minimum.accumulate(moves, axis=0) < 0) & (moves > 0)).any(0)
        stray = (side > 0) & ~inside & (self.places != lower) & (self.places != upper)
        split = ~failed & ((inside & (side < 0)).any(0) | self._have_mass(stray & ~failed, threshold))
        level = ~failed & (((side == 0) & ~inside).sum(0) > 1)
        ends = arithmetic.doubted(
            ends, failed & has_dip, "the density has several peaks, and no one interval was found"
        )
        ends = arithmetic.refused(ends, level, LEVEL) if arithmetic.is_last else ends.unknown_where(level)
        return self.interval.checked(arithmetic.refused(ends, split, SPLIT))
