"""Roots, minima, modes and densest intervals as steps."""

from collections.abc import Iterable
from functools import partial

import sympy as sp

from derive.codegen import methods
from derive.codegen.integrands import Anchor, Integrands, Spread, may_have_several_peaks
from derive.codegen.line_maps import Interval
from derive.codegen.methods import Exact, OrElse
from derive.codegen.named_steps import Frame, Steps
from derive.core import nodes
from derive.core.symbols import bound

_TIE = sp.Rational(1, 10**24)  # what 32 digits cannot tell from 0 counts as 0
_NOT_DIFFERENTIATED = (sp.Derivative, sp.Subs, sp.meijerg)
_EVEN = sp.Rational(4, 3)  # a stretch of the logit under which a scan is nearly even
_NEAR_AN_END = 600  # on the line: a distance of 1e-260


class Searches:
    def __init__(self, steps: Steps, integrands: Integrands) -> None:
        self._steps, self._integrands = steps, integrands

    def root(self, node: nodes.Root) -> sp.Expr:
        interval = Interval.of(node)
        return self._steps.root(partial(interval.at, node.objective), interval, self._frames(node)[0])

    def whole_root(self, node: nodes.WholeRoot) -> sp.Expr:
        """The function is joined up between whole numbers. The answer is the one nearest its root, or the next."""
        x, low, high = node.intervals[0]

        def at(k: sp.Expr) -> sp.Expr:
            inside = k if high.is_infinite else sp.Min(high, k, evaluate=False)
            inside = inside if low.is_infinite else sp.Max(low, inside, evaluate=False)
            value = node.objective.xreplace({x: self._steps.named("count", inside)})
            return self._steps.named("miss", sp.Piecewise((-1, k < low), (1, k > high), (value, True)), final=False)

        centre = self._steps.named("guide", self._likely_values(node.guides[0])[0]) if node.guides else sp.S.Zero
        centre = self._steps.exact("start", OrElse(centre, 0))
        width, z = self._steps.exact("scale", sp.sqrt(sp.Abs(centre) + 1)), self._steps.variable("z")
        point = self._steps.exact(x.name, centre + width * z)
        below = self._steps.named("below", sp.floor(point))
        joined = self._steps.named("miss", at(below) * (1 + below - point) + at(below + 1) * (point - below))
        root = centre + width * self._steps.method("crossing", methods.SignChange, z, joined)
        nearest = self._steps.named(
            "nearest", sp.floor(root + sp.Rational(1, 2) + sp.Rational(1, 2**20), evaluate=False)
        )
        return self._steps.named("root", sp.Piecewise((nearest, at(nearest) + _TIE > 0), (nearest + 1, True)))

    def minimum(self, node: nodes.Minimum) -> sp.Expr:
        """Each guide has a scan of its own, so that no component of a mixture is passed over."""
        interval, named, frames = Interval.of(node), self._steps.named, self._frames(node)
        if not isinstance(node, nodes.Minimiser):
            values = [self._least(node.objective, interval, frame, attained=True) for frame in frames]
            return named("least", sp.Min(*values, evaluate=False))
        slopes = node.slopes or _slopes(node.objective, interval.x)
        places = [self._minimiser(node.objective, slopes, interval, frame) for frame in frames]
        if len(places) == 1:
            return places[0]
        values = [named("least", interval.put(node.objective, x), final=False) for x in places]
        best = [sp.And(*(value <= other for other in values[i + 1 :])) for i, value in enumerate(values)]
        return named("best", sp.Piecewise(*zip(places, best, strict=True)))

    def extreme(self, node: nodes.Search, stretch: sp.Expr = _EVEN) -> sp.Expr:
        """By default the scan is nearly even over the interval, and goes to within 1e-16 of each end."""
        interval, t, side = Interval.of(node), self._steps.variable("t"), -1 if isinstance(node, nodes.Supremum) else 1
        objective = node.func(node.objective, node.intervals[1:]) if node.intervals[1:] else node.objective

        def at(t: sp.Expr) -> sp.Expr:
            place = stretch * sp.sinh(t)
            odds = self._steps.exact(interval.x.name, interval.odds(place) if interval.distances else sp.sinh(place))
            point = self._steps.exact(interval.x.name, interval.at(interval.x, odds))
            return self._steps.named("value", interval.put(objective, point), final=False)

        return at(self._steps.method("lowest", methods.AnyLowest, t, side * at(t)))

    def margin(self, node: nodes.Margin) -> sp.Expr:
        """Two scans, of which the second reaches 1e±296. A third argument says where neither is needed."""
        scan = self._steps.variable("scan", sp.S.Zero)
        count = self._steps.exact("scans", sp.Piecewise((0, sp.Or(*node.args[2:])), (2, True)))
        least = self.extreme(node, self._steps.exact("stretch", _EVEN + scan * (25 - _EVEN)))
        return -self._steps.method("margin", methods.LargestTerm, scan, -least, count)

    def mode(self, node: nodes.Mode) -> sp.Expr:
        interval, depth = Interval.of(node), -self._log_density(node)
        inside = self.minimum(nodes.Minimiser(depth, node.intervals, sp.Tuple(), node.guides))
        if not interval.distances:
            return inside
        least = sp.Min(*(self._least(depth, interval, frame) for frame in self._frames(node)), evaluate=False)
        ends = [(end, self._near(-depth, interval, end) + least + _TIE > 0) for end in interval.finite_ends]
        both = [(sp.nan, ends[0][1] & ends[1][1])] if ends[1:] else []
        return self._steps.named("mode", sp.Piecewise(*both, *ends, (inside, True)))

    def densest_ends(self, node: nodes.DensestEnd) -> tuple[sp.Expr, sp.Expr]:
        """The mass below the interval is raised until the densities at its ends are equal, unless one end is stuck."""
        interval, height, level = Interval.of(node), self._log_density(node), node.level
        steps, masses = self._steps, Interval(bound("mass"), sp.S.Zero, 1 - level)

        def quantile(probability: sp.Expr) -> sp.Expr:
            return steps.reduced(nodes.Root(node.distribution_function - probability, node.intervals, node.guides))

        def at(point: sp.Expr) -> sp.Expr:
            return interval.put(height, point)

        def rise(odds: sp.Expr) -> sp.Expr:
            mass = masses.at(masses.x, odds)
            first, last = quantile(mass), quantile(mass + level)
            return self._at_a_root(height, interval, first, last) - self._at_a_root(height, interval, last, first)

        below = steps.root(rise, masses, (sp.S.One, sp.S.One))
        cases = []
        for end in interval.finite_ends:
            other = quantile(level if end == interval.low else 1 - level)
            stuck = self._near(height, interval, end) > steps.named("height", at(other))
            cases.append(((end, other) if end == interval.low else (other, end), stuck))
        cases.append(((quantile(below), quantile(below + level)), sp.true))
        low, high = (steps.named("end", sp.Piecewise(*((ends[i], test) for ends, test in cases))) for i in (0, 1))
        _, kernel, rest = self._integrands.parts(node.objective, interval)
        plain = len(sp.Add.make_args(kernel)) <= 2 and not may_have_several_peaks(kernel, interval.x)
        if plain and interval.x not in rest.free_symbols:  # such a density has at most one turn
            tests = [~(cases[0][1] & cases[1][1])] if cases[2:] else []
        else:  # no point inside may be less dense than the ends, and none outside denser
            first, last = Exact(low), Exact(high)
            free_end = steps.exact("edge", sp.Piecewise((last, cases[0][1]), (first, True)) if cases[1:] else first)
            edge = steps.named("height", at(free_end))
            inside = (interval.x > first) & (interval.x < last)
            margin = sp.Piecewise((height - edge, inside), (edge - height, True))
            tests = [self._least(margin, interval, f) > -sp.Rational(1, 10**6) for f in self._frames(node)]
        return tuple(steps.named("end", sp.Piecewise((end, sp.And(*tests)), (sp.nan, True))) for end in (low, high))

    def at_maximum(self, node: nodes.AtMaximum) -> sp.Expr:
        """Each variable is put at its best for given values of those before it, so that the scans nest."""
        objective, quantity = node.objective, node.quantity
        slopes = [objective.diff(x) for x, _, _ in node.intervals]
        for i, limits in reversed(list(enumerate(node.intervals))):
            guide = nodes.Guide(limits[0], sp.Tuple(*node.intervals[i:]), sp.exp(node.objective))
            slope = () if slopes[i].has(*_NOT_DIFFERENTIATED) else (-slopes[i],)
            best = nodes.Minimiser(-objective, sp.Tuple(limits), sp.Tuple(*slope), sp.Tuple(guide))
            objective, quantity, *slopes = (e.xreplace({limits[0]: best}) for e in (objective, quantity, *slopes))
        return quantity

    def _log_density(self, node: nodes.Search) -> sp.Expr:
        """But for a constant. A mixture keeps its own, without which its terms would overflow."""
        constant, kernel, rest = self._integrands.parts(node.objective, interval := Interval.of(node))
        return kernel + sp.log(constant * rest) if interval.x in rest.free_symbols else kernel

    def _at_a_root(self, height: sp.Expr, interval: Interval, root: sp.Expr, other: sp.Expr) -> sp.Expr:
        """A log density at an inexact point. Its terms have slopes of size n that cancel, so the point's error is
        counted once, by twice the slope of a short chord towards another point."""
        steps, origin = self._steps, interval.odds(sp.S.Zero)
        point = steps.exact("point", root)
        here, there = (interval.step_to(x, origin) for x in (point, other))
        beside = steps.exact("beside", interval.at(interval.x, interval.odds(here + (there - here) / 1000)))
        value, next_value = (steps.named("height", interval.put(height, x)) for x in (point, beside))
        return steps.named("height", value + Exact(2 * (next_value - value) / (beside - point)) * (root - point))

    def _near(self, height: sp.Expr, interval: Interval, end: sp.Expr) -> sp.Expr:
        """A log density just inside a finite end. Where it underflows it is very low."""
        towards = 1 if end == interval.high and len(interval.distances) == 2 else -1
        odds = self._steps.exact("edge", sp.exp(self._steps.named("far", Exact(towards * _NEAR_AN_END))))
        return self._steps.named("height", OrElse(interval.at(height, odds), -(10**30)))

    def _scanned(self, interval: Interval, frame: Frame, t: sp.Expr, exact: bool = True) -> sp.Expr:
        """A scan reaches two million widths. Its points are 6% apart, or 0.03 widths near the centre."""
        return self._steps.point(interval, frame, sp.sinh(4 * t) / 2, exact)

    def _least(self, objective: sp.Expr, interval: Interval, frame: Frame, attained: bool = False) -> sp.Expr:
        """The value hardly depends on the place, whose error says only whether the scan has found one bottom."""

        def at(t: sp.Expr) -> sp.Expr:
            return self._steps.named("value", interval.at(objective, self._scanned(interval, frame, t)), final=False)

        t = self._steps.variable("t")
        if not attained:
            return at(self._steps.method("lowest", methods.AnyLowest, t, at(t)))
        place = self._steps.method("lowest", methods.Lowest, t, at(t))
        return sp.Piecewise((at(Exact(place)), place < 8), (sp.nan, True))

    def _minimiser(self, objective: sp.Expr, slopes: Iterable[sp.Expr], interval: Interval, frame: Frame) -> sp.Expr:
        """A scan finds the deepest dip. Values place it to half the digits, and a slope to all."""
        steps = self._steps
        t = steps.variable("t")
        value = steps.named("value", interval.at(objective, self._scanned(interval, frame, t)), final=False)
        rough = self._scanned(interval, frame, steps.method("lowest", methods.Lowest, t, value), exact=False)
        place = steps.named("place", interval.at(interval.x, rough))
        for slope in slopes:
            near = steps.exact("near", rough), frame[1] / 1000
            place = steps.named(
                "place", methods.Refined(place, steps.root(partial(interval.at, slope), interval, near))
            )
        return place

    def _frames(self, node: nodes.GuidedSearch) -> list[Frame]:
        """One for each guide."""
        interval, frames = Interval.of(node), []
        origin = interval.odds(sp.S.Zero)
        for guide in node.guides:
            centre, *sides = (self._steps.named("guide", point) for point in self._likely_values(guide))
            position = self._steps.exact("position", OrElse(interval.step_to(centre, origin), 0))
            distance = sp.Add(*(sp.Abs(interval.step_to(side, origin) - position) for side in sides))
            width = sp.exp(OrElse(sp.log(distance), 0)) if sides else sp.S.One
            frames.append((self._steps.exact("start", interval.odds(position)), self._steps.exact("scale", width)))
        return frames or [(origin, sp.S.One)]

    def _likely_values(self, guide: nodes.Guide) -> list[sp.Expr]:
        """The estimand at the peak of the variables' density, and then with each in turn one width from there."""
        values, density = [guide.objective], guide.kernel
        for limits in reversed(guide.intervals):
            interval = Interval(*limits)
            if interval.low == interval.high:
                *values, density = (interval.put(e, interval.low) for e in (*values, density))
                continue
            constant, kernel, _ = self._integrands.parts(density * interval.jacobian, interval)
            anchor, width = (kind(kernel, sp.Tuple(limits)) for kind in (Anchor, Spread))
            values = [*(interval.at(e, anchor) for e in values), interval.at(values[0], interval.moved(anchor, width))]
            density = constant * sp.exp(interval.at(kernel, anchor))
        return values


def _slopes(objective: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Its derivative between its kinks, if that is a closed form."""
    if objective.has(*nodes.IMPLICIT):
        return []
    slope = objective.diff(x).replace(sp.Heaviside, lambda gap, _: sp.Piecewise((1, gap > 0), (0, True)))
    return [] if slope.has(*_NOT_DIFFERENTIATED, sp.DiracDelta) else [slope]
