"""Where the mass of an integrand lies, and whether it is finite.

The logarithm of an integrand points to its peak from far away, however narrow the peak. So a few probes at every scale
bracket the peaks, and the outermost tell how the tails behave. A height is the logarithm of |f(x(u)) x'(u)|.
"""

import numpy as np

from derive.numeric.arithmetic.base import Array
from derive.numeric.methods.axis import Axis, Function, Predicate

NEAR = (0.75, 1.5, 2.5, 4, 6, 10, 20)
FAR = (32, 48, 96, 256, 1024, 8192)  # a term that diverges may lie under a huge convergent one until this far out
SPARSE, CROWD = (48, 1024), 16  # with more intervals than the second, only the first are always probed
FURTHEST = tuple(2.0**k for k in (16, 19, 22, 26, 30, 34, 40, 48, 64, 90, 128, 256, 448))
FAR_ENOUGH = 48  # a tail that still rises here, and cannot be followed further, diverges
ABSURD = 1e30  # and so does one that rises to this height
REMOTE = 1e12  # a peak this far down is resolved to a share of its height, since rounding blurs it
DROP = 8  # a peak is resolved when the probes beside it are no further below it
MARGIN = 6  # by which a negligible height is below the goal
MOST_STEPS = 80


def vertex(u: Array, heights: Array) -> tuple[Array, Array]:
    """The top of the parabola through three points, and the standard deviation that its curvature implies."""
    left, right = (heights[1] - heights[0]) / (u[1] - u[0]), (heights[2] - heights[1]) / (u[2] - u[1])
    bend = (left - right) / (u[2] - u[0])
    return (u[0] + u[1] + left / bend) / 2, 1 / np.sqrt(2 * bend)


def _modelled_peak(u: Array, heights: Array) -> tuple[Array, Array]:
    """By a parabola or, where one side falls off a cliff, by the gamma kernel's slope * u - exp(u)."""
    top, width = vertex(u, heights)
    drops, gaps = heights[1] - heights[[0, 2]], np.diff(u, axis=0)
    right = drops[1] > drops[0]
    slope, cliff = np.where(right, drops[0] / gaps[0], drops[1] / gaps[1]), np.minimum(drops.max(0), 1e300)
    foot = np.where(right, u[2] - np.log(cliff / slope), u[0] + np.log(cliff / slope))
    steep = (cliff > 50 * drops.min(0)) & (foot > u[0]) & (foot < u[2]) & (gaps.max(0) > 1.9)
    return np.where(steep, foot, top), np.where(steep, np.minimum(1 / np.sqrt(slope), 1), width)


def _final_slope(distances: Array, heights: Array) -> Array:
    """Of a line plus a multiple of a logarithm through three points. So x*|log(x)|^300 is seen to turn down at last."""
    rises, gaps, ratios = (np.diff(table, axis=0) for table in (heights, distances, np.log(distances)))
    return (rises[1] * ratios[0] - rises[0] * ratios[1]) / (gaps[1] * ratios[0] - gaps[0] * ratios[1])


def between(a: Array, b: Array) -> Array:
    """The middle, on the scale of logarithms where the points are far apart and far out."""
    return np.where(abs(b - a) > 4, np.sinh((np.arcsinh(a) + np.arcsinh(b)) / 2), (a + b) / 2)


class PeakSurvey:
    """The probes and peaks of each interval. A `costly` integrand is probed far out only if its tail matters.

    `seen` keeps what is measured, for a more precise attempt at the same integral. A tail that looks level diverges
    only where its powers are `exact`, since x^(a - 1) looks like 1/x until log(x) is about -1/a.
    """

    def __init__(
        self, f: Function, axis: Axis, costly: bool, seen: dict | None = None, exact: Predicate | None = None
    ) -> None:
        self.seen, self.exact = seen, exact
        self.f, self.axis, self.costly, self.depth = f, axis, costly, axis.arithmetic.depth + MARGIN
        count = len(axis)
        self.u = np.empty(0)
        self.heights, self.precise, self.signs = np.empty((0, count)), np.empty((0, count), bool), np.empty((0, count))
        self.top, self.suspect = np.full(count, -np.inf), np.zeros(count, bool)
        self.fades = np.zeros((2, count), bool)  # whether the left tail and the right one become negligible
        stages = [NEAR[:-2], NEAR[-2:], FAR[:2], FAR[2:], FURTHEST] if costly else [NEAR + FAR, FURTHEST]
        waiting = np.arange(count)
        if count > CROWD and not costly:  # Far probes are slow, so they are few, and kept apart from the others.
            self._probe(np.array([*SPARSE, *np.negative(SPARSE)]), waiting)
            stages = [NEAR, tuple(distance for distance in FAR if distance not in SPARSE), FURTHEST]
        vast = axis.width is not None and axis.width.log_size() > NEAR[-1]  # its ends are seen only from far out
        for stage in stages:
            self._probe(np.array([*stage, *np.negative(stage), *([0] if stage is stages[0] else [])]), waiting)
            if not len(waiting := np.flatnonzero(~self._read_tails() | (vast & (stage[-1] < FAR[-1])))):
                break
        unseen = (self.heights[abs(self.u) <= FAR[-1]] == np.inf).any(0)
        self.settled &= ~(vast & unseen & (self.top < -REMOTE))  # all its mass may lie where nothing could be told
        self._find_peaks()

    def measure(self, axis: Axis, u: Array) -> tuple[Array, Array, Array]:
        """Upper bounds on the heights, whether each is also near the truth, and the signs."""
        if self.seen is None:
            return self._measured(axis, u)
        key = tuple(x.tobytes() for x in (u, axis.cases, axis.low.doubles(), axis.high.doubles()))
        if key not in self.seen:
            self.seen[key] = self._measured(axis, u)
        return self.seen[key]

    def _measured(self, axis: Axis, u: Array) -> tuple[Array, Array, Array]:
        with axis.arithmetic.roughly():
            values = axis.density(self.f, axis.arithmetic.number(u))
        lower, upper = values.log_bounds()
        return upper, (lower == upper) | ((upper - lower < 0.5 + 1e-6 * abs(upper)) & (upper < np.inf)), values.sign()

    def _probe(self, u: Array, which: Array) -> None:
        shape = len(u), len(self.axis)
        heights, precise, signs = np.full(shape, np.inf), np.zeros(shape, bool), np.zeros(shape)
        heights[:, which], precise[:, which], signs[:, which] = self.measure(self.axis[which], u[:, None])
        if self.costly:
            doubtful = self._doubts(u, heights, precise)
            heights[doubtful], precise[doubtful], signs[doubtful] = np.inf, False, 0
        order = np.argsort(u := np.concatenate([self.u, u]))
        pairs = (self.heights, heights), (self.precise, precise), (self.signs, signs)
        self.u, (self.heights, self.precise, self.signs) = u[order], (np.concatenate(pair)[order] for pair in pairs)

    def _doubts(self, u: Array, heights: Array, precise: Array) -> Array:
        """Far out, an inner integral's peak may lie beyond its own probes, to which it then seems to diverge.

        Where the tail has already faded, that says nothing. Elsewhere it is suspect until an attempt sees past it.
        """
        arithmetic, far, fades = self.axis.arithmetic, (abs(u) > FAR_ENOUGH)[:, None], self.fades[(u > 0).astype(int)]
        diverges = far & (np.isnan(heights) | (precise & (heights == np.inf)))
        if (diverges & ~fades).any():
            arithmetic.memory.suspects.add(arithmetic.outermost)
        if arithmetic.outermost in arithmetic.memory.suspects:
            self.suspect |= (far & ~fades & ~(heights < np.inf)).any(0)
        return diverges & (fades | (not arithmetic.is_last))

    def _read_tails(self) -> Array:
        """Judge each tail, and say for which intervals more probes would tell nothing."""
        distance, columns = abs(self.u)[:, None], np.arange(len(self.axis))
        self.masses = self.heights + np.log1p(distance)  # a bound on what lies around a probe that is not at a peak
        self.trusted = self.precise | (distance < 2)
        infinite = self.precise & (self.heights == np.inf)
        self.undefined = np.isnan(self.heights).any(0)
        self.divergence = np.where(infinite.any(0), self.signs[infinite.argmax(0), columns], 0)  # its sign
        self.top = np.where(self.trusted, self.heights, -np.inf).max(0)
        faint = self.masses <= self.top - self.depth
        (left_ends, left_sign), (right_ends, right_sign) = (self._tail(faint, side) for side in (-1, 1))
        self.fades, self.rising = np.array([left_ends, right_ends]), np.where(right_sign != 0, right_sign, left_sign)
        self.settled = self.fades.all(0) & ~self.suspect
        return self.settled | self.suspect | self.undefined | (self.divergence != 0) | (self.top == np.inf)

    def _tail(self, faint: Array, side: int) -> tuple[Array, Array]:
        """Whether it becomes negligible and is not rising again; and the sign of its integral if that is infinite."""
        tables: tuple[Array, ...] = self.heights, self.masses, self.precise, self.trusted, self.signs, faint
        heights, masses, precise, trusted, signs, faint = (table[::side] for table in tables)
        distances, columns = side * self.u[::side], np.arange(len(self.axis))
        outer, rows = _last(precise), np.arange(len(distances))[:, None]
        inner = _last(precise & (rows < outer))
        rise, gain = (table[outer, columns] - table[inner, columns] for table in (heights, masses))
        rises = (rise > 1e-4 + 1e-6 * abs(heights[outer, columns])) & (distances[outer] > 0) & (inner >= 0)
        # On the border of convergence, rounding in an exponent decides. So that is left to the last attempt.
        steep = rises & (rise > 0.05 * (distances[outer] - distances[inner]))
        level = ~steep & (gain > -1e-3) & self.axis.arithmetic.is_last
        grows = steep | self._is_exact(level, side * distances[outer])
        if grows.any():
            three = np.array([_last(precise & (rows < inner)), inner, outer])
            grows &= ~((three[0] >= 0) & (_final_slope(distances[three], heights[three, columns]) < -0.05))
        # A next probe that is finite, though not precise, has lost its digits by cancelling, and may lie past a peak.
        last, beyond = heights[outer, columns], heights[np.minimum(outer + 1, len(distances) - 1), columns]
        lost = (outer + 1 < len(distances)) & (beyond < np.inf)
        diverges = grows & (((distances[outer] >= FAR_ENOUGH) & ~lost) | ((last > ABSURD) & ~(beyond < last)))
        return (_last(faint) > _last(trusted & ~faint)) & ~rises, np.where(diverges, signs[outer, columns], 0)

    def _is_exact(self, which: Array, u: Array) -> Array:
        if self.exact is None or not which.any():
            return np.zeros_like(which)
        return which & self.exact(self.axis.place(self.axis.arithmetic.number(u[None]))[0], self.axis.cases)

    def _find_peaks(self) -> None:
        self.divergence = np.where(self.divergence != 0, self.divergence, np.where(self.settled, 0, self.rising))
        self.usable = self.settled & ~self.undefined & (self.divergence == 0) & (self.top < np.inf)
        # The probes that tell something come first in each column, so that each is compared with its neighbours.
        telling = self.trusted | (self.masses < self.top)
        rows, columns = np.argsort(~telling, axis=0, kind="stable"), np.arange(len(self.axis))
        heights = np.where(telling, self.heights, np.nan)[rows, columns]
        is_top = (heights[1:-1] > heights[:-2]) & (heights[1:-1] >= heights[2:]) & self.trusted[rows[1:-1], columns]
        self.owners, first = np.nonzero((is_top & self.usable).T)
        three = first + np.arange(3)[:, None]
        self.places, self.widths, self.peaks = self._climb(
            self.u[rows[three, self.owners]],
            heights[three, self.owners],
            ~self.precise[rows[first + 1, self.owners], self.owners],
        )
        self.usable[self.owners[np.isnan(self.widths)]] = False
        self.peak_masses = self.peaks + np.log(self.widths)
        # An interval with no peak has only bounds for heights, or zeros.
        self.centre, self.width, self.mass = np.zeros(len(self.axis)), np.ones(len(self.axis)), self.top.copy()
        order = np.argsort(self.peak_masses)
        for table, values in ((self.centre, self.places), (self.width, self.widths), (self.mass, self.peak_masses)):
            table[self.owners[order]] = values[order]

    def _climb(self, u: Array, heights: Array, only_bounds: Array) -> tuple[Array, Array, Array]:
        """Narrow each bracket by halving and by parabolas at once. The width is NaN if a peak cannot be resolved."""
        resolved = np.zeros(u.shape[1], bool)
        for step in range(MOST_STEPS):
            drops, gaps = heights[1] - heights[[0, 2]], np.diff(u, axis=0)
            resolved = (drops.max(0) <= DROP) & (gaps.max(0) <= 16 * np.minimum(gaps.min(0), 1 + abs(u[1])))
            low = heights[1] < np.maximum(self.top[self.owners] - 1e3 * self.depth, -REMOTE)
            resolved |= low & (drops.max(0) < -1e-6 * heights[1])
            resolved |= only_bounds & (step >= 6)  # bounds have no smooth peak to find
            # On a plateau, as of x^(a - 1) for a tiny a, only rounding would place a peak and give it a width.
            flat = (step > 0) & (abs(u[1]) > FAR[-1]) & (drops.min(0) < 1e-9) & (gaps.min(0) > abs(u[1]) / 1024)
            resolved |= flat
            todo = np.flatnonzero(~resolved & (gaps.max(0) > 1e-14 * abs(u[1])) & ((abs(u[1]) < 1e4) | (step < 12)))
            if not len(todo):
                break
            near, level = u[:, todo], heights[:, todo]
            top, width = _modelled_peak(near, level)
            halves = between(near[:2], near[1:])
            modelled = top + np.array([[-1.5], [0], [1.5]]) * width
            spare = np.array([between(halves[0], near[1]), between(near[0], halves[0]), between(near[1], halves[1])])
            is_new = (modelled > near[0]) & (modelled < near[2]) & (abs(modelled - near[1]) > width / 4) & (width > 0)
            new = np.concatenate([halves, np.where(is_new, modelled, spare)])
            found, precise, _ = self.measure(self.axis[self.owners[todo]], new)
            found = np.where(
                precise | (found < np.where(only_bounds[todo], np.inf, level[1])),
                np.nan_to_num(found, nan=-np.inf, neginf=-np.inf),
                -np.inf,
            )
            order, columns = np.argsort(near := np.concatenate([near, new]), axis=0), np.arange(len(todo))
            near, level = near[order, columns], np.concatenate([level, found])[order, columns]
            best = level[1:-1].argmax(0) + 1
            # A point may have been tried twice, and is no neighbour of itself.
            offsets, least = near - near[best, columns], np.fmin(width / 16, (near[-1] - near[0]) / 1024)
            three = np.array(
                [
                    np.maximum((offsets < -least).sum(0) - 1, 0),
                    best,
                    np.minimum((offsets <= least).sum(0), len(near) - 1),
                ]
            )
            u[:, todo], heights[:, todo] = near[three, columns], level[three, columns]
        width, gap = np.where(flat, abs(u[1]), vertex(u, heights)[1]), np.diff(u, axis=0).min(0)
        return u[1], np.where(resolved, np.where((width > 0) & (width < np.inf), width, gap), np.nan), heights[1]

    def depth_of_ends(self) -> float:
        """The most by which an integrand that stops short, at a finite end, is there below its integral.

        What lies beyond is about that small, and may be all that is left when the integral is taken from a total.
        """
        depth = 0.0
        for side in (-1, 1):
            near, far = (np.flatnonzero(self.u == side * distance) for distance in FAR[:2])
            if len(near) and len(far):
                fall = self.heights[near[0]] - self.heights[far[0]]
                stops = (
                    self.usable
                    & (self.axis.has_high if side > 0 else self.axis.has_low)
                    & (abs(fall - (FAR[1] - FAR[0])) < 1e-3)
                )
                depth = max(depth, (self.mass - self.heights[far[0]] - FAR[1]).max(where=stops, initial=0))
        return depth

    def extent(self, floor: Array) -> tuple[Array, Array, Array, Array]:
        """The outermost places at which the integrand is above the floor, and the first probes beyond them below it."""
        u, strong = self.u[:, None], self.peak_masses > floor[self.owners]
        matters = self.trusted & (self.masses > floor)
        left = np.minimum(np.where(matters, u, np.inf).min(0), self.centre)
        right = np.maximum(np.where(matters, u, -np.inf).max(0), self.centre)
        np.minimum.at(left, self.owners[strong], self.places[strong])
        np.maximum.at(right, self.owners[strong], self.places[strong])
        faint = self.masses <= floor
        return (
            np.where(faint & (u < left), u, -np.inf).max(0),
            left,
            right,
            np.where(faint & (u > right), u, np.inf).min(0),
        )


def _last(mask: Array) -> Array:
    """The index of the last true entry in each column, or -1."""
    return np.where(mask, np.arange(len(mask))[:, None], -1).max(0)
