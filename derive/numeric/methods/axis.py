"""The range of a bound variable: its pieces, and their map to the whole line."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import sympy as sp

from derive.numeric.arithmetic.base import Arithmetic, Array, Enclosures, stacked

NO_EDGE = -1
FAR_END = np.log(1e10)


@dataclass
class Point:
    """Values of a variable, with a column for each case.

    x = edge + offset would round a small offset away, so it is kept too, with the number of the edge.
    """

    x: Enclosures
    offset: Enclosures | None = None
    edge: Array | None = None

    def beyond(self, edge: int, position: Enclosures) -> Enclosures:
        """x less the position of this edge."""
        if self.offset is None or not (anchored := np.asarray(self.edge == edge)).any():
            return self.x - position
        return self.offset if anchored.all() else (self.x - position).unless(anchored, self.offset)


# The second argument says which case each column belongs to.
Function = Callable[[Point, Array], Enclosures]
Predicate = Callable[[Point, Array], Array]


class Axis:
    """Intervals, each mapped to the line so that every scale near an end gets equal room.

    x(u) is sinh(u) on the line, an end plus or minus an exponential on a half line, and logistic between two ends.
    `edges` numbers the two ends, and `cases` says whose each interval is.
    """

    def __init__(self, arithmetic: Arithmetic, low: Enclosures, high: Enclosures, cases: Array, edges: Array) -> None:
        self.arithmetic, self.low, self.high, self.cases, self.edges = arithmetic, low, high, cases, edges
        size = low.log_size()
        self.has_low, self.has_high = size < np.inf, high.log_size() < np.inf
        self.bounded, self.line = self.has_low & self.has_high, ~(self.has_low | self.has_high)
        self.width = (high - low).unless(~self.bounded, 1.0) if self.bounded.any() else None
        self._from_zero = not self.has_high.any() and (size == -np.inf).all()

    def __len__(self) -> int:
        return len(self.cases)

    def __getitem__(self, index: Array) -> "Axis":
        if len(index) == len(self) and (index == np.arange(len(self))).all():
            return self
        return Axis(self.arithmetic, self.low[index], self.high[index], self.cases[index], self.edges[:, index])

    def place(self, u: Enclosures) -> tuple[Point, Enclosures]:
        """x(u) and its derivative."""
        exponential = self.arithmetic.exponential
        if self._from_zero:
            x = exponential(u)
            return Point(x, x, self.edges[0]), x
        if self.line.all():
            return self._on_line(u)
        positive = u.doubles() > 0
        from_high = np.where(self.bounded, positive, self.has_high)
        slope = distance = exponential(u.unless(from_high, -u) if from_high.any() else u)
        if self.width is not None:
            rest = (distance + 1.0 if self.bounded.all() else distance * self.bounded.astype(float) + 1.0).reciprocal()
            distance = self.width * distance * rest
            slope = distance * rest
        offset, edge = distance.unless(from_high, -distance), np.where(from_high, self.edges[1], self.edges[0])
        x = self.low.unless(from_high, self.high) + offset
        if not self.line.any():
            return Point(x, offset, edge), slope
        point, steepness = self._on_line(u)
        x, edge = x.unless(self.line, point.x), np.where(self.line, NO_EDGE, edge)
        return Point(x, offset, edge), slope.unless(self.line, steepness)

    def _on_line(self, u: Enclosures) -> tuple[Point, Enclosures]:
        return Point(self.arithmetic.functions[sp.sinh](u)), self.arithmetic.functions[sp.cosh](u)

    def at(self, u: Array) -> Enclosures:
        return self.place(self.arithmetic.number(u))[0].x.spread(np.broadcast_shapes(u.shape, (len(self),)))

    def density(self, f: Function, u: Enclosures) -> Enclosures:
        """f(x(u)) x'(u)."""
        point, slope = self.place(u.spread((u.shape[0], len(self))))
        return (f(point, self.cases) * slope).spread((u.shape[0], len(self)))

    def cut(self, u: Array) -> "Axis":
        """Twice as many intervals."""
        middle = self.at(u[None])[0].midpoint()
        inside = ((middle - self.low).sign() > 0) & ((self.high - middle).sign() > 0)
        middle, fresh = self.at(np.where(inside, u, 0)[None])[0].midpoint(), np.full(len(self), NO_EDGE)
        edges = np.concatenate([[self.edges[0], fresh], [fresh, self.edges[1]]], axis=1)
        return Axis(
            self.arithmetic, self.low.joined([middle]), middle.joined([self.high]), np.tile(self.cases, 2), edges
        )

    def anchored(self) -> "Axis":
        """Seen from a far end, all that lies near the origin is one rounded point. So such an interval is cut there."""
        axis = self
        for point in (-1.0, 1.0):
            sizes = np.array([axis.low.log_size(), axis.high.log_size()])
            if not (far := ((sizes > FAR_END) & (sizes < np.inf)).any(0)).any():
                break
            split = far & ((axis.low - point).sign() < 0) & ((axis.high - point).sign() > 0)
            upper, fresh = np.flatnonzero(split), np.full(split.sum(), NO_EDGE)
            edges = [axis.edges[0], fresh], [np.where(split, NO_EDGE, axis.edges[1]), axis.edges[1, upper]]
            axis = Axis(
                axis.arithmetic,
                axis.low.joined([axis.arithmetic.number(np.full(len(upper), point))]),
                axis.high.unless(split, point).joined([axis.high[upper]]),
                np.concatenate([axis.cases, axis.cases[upper]]),
                np.array([np.concatenate(side) for side in edges]),
            )
        return axis


class CutInterval:
    """The ends for each case, and the cuts between them at which a function may break or change quickly.

    The ends are the edges 0 and 1, and the cuts follow. A cut that is undefined or outside is ignored.
    """

    def __init__(
        self, arithmetic: Arithmetic, low: Enclosures, high: Enclosures, cuts: Sequence[Enclosures] = ()
    ) -> None:
        self.arithmetic, self.count = arithmetic, low.shape[0]
        self.direction = (high - low).sign()
        self.doubtful = low.is_unknown() | high.is_unknown()
        reverse = self.direction < 0
        self.low, self.high = (low.unless(reverse, high), high.unless(reverse, low)) if reverse.any() else (low, high)
        self.ends, self.cuts = np.array([reverse, ~reverse], int), cuts

    def checked(self, values: Enclosures) -> Enclosures:
        """Unknown or undefined where an end is."""
        undefined = np.isnan(self.direction)
        values = values.unknown_where(self.doubtful)
        return values.unless(undefined, np.nan) if undefined.any() else values

    def whole(self) -> Axis:
        """One piece for each case, uncut."""
        return Axis(self.arithmetic, self.low, self.high, np.arange(self.count), self.ends)

    def pieces(self) -> Axis:
        """In the order of their cases, and then from left to right."""
        proper = (abs(self.direction) == 1) & ~self.doubtful
        if self.cuts:
            cuts = stacked(self.cuts).spread((len(self.cuts), self.count))
            inside = ((cuts - self.low).sign() > 0) & ((self.high - cuts).sign() > 0)
        if not self.cuts or not inside.any():
            return self.whole()[np.flatnonzero(proper)]
        order = np.lexsort((cuts.doubles(), ~inside), axis=0)[: inside.sum(0).max()]
        if len(order) > 1:  # Of two cuts that cannot be told apart, the earlier is a formula, and so the more exact.
            row, case = np.nonzero(
                ((cuts.picked(order[1:]) - cuts.picked(order[:-1])).sign() == 0)
                & np.take_along_axis(inside, order[1:], 0)
            )
            inside[np.maximum(order[row, case], order[row + 1, case]), case] = False
            order = np.lexsort((cuts.doubles(), ~inside), axis=0)[: len(order)]
        inside = np.take_along_axis(inside, order, 0)
        places = self.low[None].joined([cuts.picked(order).unless(~inside, self.high), self.high[None]])
        edges = np.vstack([self.ends[0], np.where(inside, order + 2, self.ends[1]), self.ends[1]])
        cases, step = np.nonzero((((places[1:] - places[:-1]).sign() > 0) & proper).T)
        edges = np.array([edges[step, cases], edges[step + 1, cases]])
        return Axis(self.arithmetic, places[step, cases], places[step + 1, cases], cases, edges)
