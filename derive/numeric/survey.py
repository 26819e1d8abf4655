"""Where the mass of an integrand lies, and whether it is finite.

The logarithm of an integrand points to its peak from far away, however narrow the peak. So a few probes at every scale
bracket the peaks, and the outermost tell how the tails behave.
"""

import math
from bisect import bisect_left, insort
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mpmath import mp, mpf

from derive.numeric.axis import Axis
from derive.numeric.ball import (
    EXACT,
    ROUGH,
    Ball,
    Divergent,
    Doubt,
    Function,
    Point,
    Unreliable,
    goal,
    multiply,
    reach_for,
    sharpen,
    shift,
)

NEAR = (0.75, 1.5, 2.5, 4, 6, 10, 20, 48)
FAR = (160, 512, *(2**k for k in (11, 13, 16, 19, 26, 34, 48, 64, 90, 128)))
DEEP = (512, 8000, 8192)  # a term that diverges may lie under a huge convergent one until this far out
TOP = 6  # bits: a peak is resolved when the probes beside it are no further below it


@dataclass
class Probe:
    u: mpf
    value: Ball

    @cached_property
    def height(self) -> mpf:
        """log2 of the size. For a value that has no right digit, a bound on it."""
        _, mantissa, exponent, _ = self.value.value._mpf_
        return shift(exponent, math.log2(int(mantissa))) if mantissa else mp.convert(self.value.error)

    @property
    def mass(self) -> mpf:
        """log2 of a bound on what lies around a probe that is not at a peak."""
        return shift(self.height, math.log2(1 + abs(float(self.u))))


@dataclass(frozen=True)
class Peak:
    u: mpf
    width: mpf  # about one standard deviation
    mass: float  # log2 of height times width


def _bend(left: Probe, middle: Probe, right: Probe) -> mpf:
    """Minus the second divided difference of the heights."""
    rise, fall = middle.height - left.height, middle.height - right.height
    return (rise / (middle.u - left.u) + fall / (right.u - middle.u)) / (right.u - left.u)


class Survey:
    """The probes and peaks of f(x(u)) x'(u), the heaviest peak first."""

    def __init__(self, f: Function, axis: Axis, marks: Iterable[mpf] = (), costly: bool = False) -> None:
        self.f, self.axis, self.costly = f, axis, costly
        self._depth = goal() + 12
        with mp.workprec(ROUGH if costly else mp.prec):
            self.probes = [self._probe(mp.zero)]
            for side in (-1, 1):
                self._walk(side, NEAR + FAR[:1] if axis.is_free(side) and not costly else NEAR[: 7 if costly else 8])
                for distance in () if costly else DEEP:
                    self._glance(mpf(side * distance))
            self.witnesses = [self._probe(u) for u in sorted({axis.position(x) for x in marks if axis.holds(x)})]
            for witness in self.witnesses:
                self._add_if_top(witness)
            self._clarify()
            self._unsettled = [side for side in (-1, 1) if not self._follow_tail(side)]
            self.peaks = sorted([self._climb(*top) for top in self._tops()], key=lambda peak: -peak.mass)
        self.probes.sort(key=lambda probe: probe.u)
        self.witnesses += [probe for probe in self.probes if any(probe.u == peak.u for peak in self.peaks[1:])]

    def density(self, u: mpf) -> Ball:
        x, slope = self.axis.place(u)
        weight = Ball(slope)
        if self.costly:  # an inner search cannot sharpen x, so it takes x as exact, and the error goes to the weight
            if x.error > weight.size - 4:
                raise Doubt
            x, weight = Ball(x.value), Ball(slope, x.error)
        value = self.f(x)
        if mp.isinf(value.value):
            raise Divergent("integral", int(mp.sign(value.value)))
        return multiply(value, weight)

    def sharpened(self, compute: Point, u: mpf, bits: int, floor: float = EXACT) -> Ball:
        return sharpen(compute, bits, floor, reach_for(self.costly) + self.axis.closeness(u))

    def focus(self) -> tuple[mpf, mpf]:
        """The place and scale of the finest feature: the top peak or, if that is broad, a cliff beside it."""
        peak = self.peaks[0]
        features = [(peak.width, peak.u)]
        if peak.width > 2:
            triples = zip(self.probes, self.probes[1:], self.probes[2:], strict=False)
            bends = [(abs(_bend(a, b, c)), b.u) for a, b, c in triples if b.height > peak.mass - 30]
            features += [(max(2 / mp.sqrt(bend), mp.one), u) for bend, u in bends if 0 < bend < mp.inf]
        width, u = min(features, key=lambda feature: (feature[0], abs(feature[1] - peak.u)))
        return u, width

    def require_convergence(self) -> None:
        """A tail that never became negligible diverges if u f(x(u)) x'(u) has stopped falling."""
        for side in self._unsettled:
            outer, inner = self._outermost(side)
            rise = outer.mass - inner.mass
            if rise > 1000 or (rise > -1e-3 and abs(outer.u) >= 20):
                raise Divergent("integral", int(mp.sign(outer.value.value)))
        if self._unsettled:
            raise Unreliable("An integral could not be computed reliably: its tail falls too slowly to follow.")

    def _probe(self, u: mpf, sharp: bool = False) -> Probe:
        if not sharp:
            try:
                return Probe(u, self.density(u))
            except Doubt:
                pass
        return Probe(u, self.sharpened(lambda: self.density(u), u, 14))

    def _add_if_top(self, probe: Probe) -> None:
        i = bisect_left(self.probes, probe.u, key=lambda p: p.u)
        if all(other.height < probe.height for other in self.probes[max(i - 1, 0) : i + 1]):
            self.probes.insert(i, probe)

    def _walk(self, side: int, distances: Iterable[float], sharp: bool = False) -> bool:
        """Add probes outwards, as far as they can be computed."""
        for distance in distances:
            if all(probe.u != side * distance for probe in self.probes):
                try:
                    self.probes.append(self._probe(mpf(side * distance), sharp))
                except Unreliable:
                    return False
                self.probes.sort(key=lambda probe: probe.u)
        return True

    def _glance(self, u: mpf) -> None:
        """Add a probe if it comes at no extra precision."""
        with suppress(Doubt, Unreliable):
            probe = Probe(u, self.density(u))
            if probe.value.error < probe.value.size - 8:
                insort(self.probes, probe, key=lambda p: p.u)

    def _outermost(self, side: int) -> list[Probe]:
        return (self.probes[::-side] * 2)[:2]

    def _floor(self) -> mpf:
        return shift(max((p.height for p in self.probes if p.value.value), default=mp.ninf), -self._depth)

    def _clarify(self) -> None:
        """Recompute each probe that is only a bound, where the bound is high enough to mislead."""
        tried: set[mpf] = set()
        while True:
            floor, tops = self._floor(), [top.u for _, top, _ in self._tops()]
            rough = [p for p in self.probes if p.value.error > p.value.size - 8 and p.u not in tried]
            rough = [p for p in rough if p.u in tops or (p.mass > floor and floor > mp.ninf) or not tops]
            if not rough:
                return
            probe = max(rough, key=lambda p: p.height)
            tried.add(probe.u)
            index = self.probes.index(probe)
            try:
                self.probes[index] = self._probe(probe.u, sharp=True)
            except Unreliable:
                if abs(probe.u) < 20:
                    raise
                del self.probes[index]

    def _follow_tail(self, side: int) -> bool:
        """Probe outwards until the tail is negligible and falling. Says whether it became so."""
        for distance in (*NEAR, *FAR, None):
            outer, inner = self._outermost(side)
            falling = inner.height - outer.height > 1e-4 or not outer.value.value
            if outer.height == EXACT or (outer.mass < self._floor() and falling):
                return True
            if abs(outer.u) >= 48 and outer.height > inner.height + 20 and not self.axis.is_free(side):
                break  # a pole
            if distance is None or (distance > abs(outer.u) and not self._walk(side, [distance], sharp=True)):
                break
        return False

    def _tops(self) -> list[tuple[Probe, Probe, Probe]]:
        triples = zip(self.probes, self.probes[1:], self.probes[2:], strict=False)
        return [(a, b, c) for a, b, c in triples if a.height < b.height >= c.height]

    def _climb(self, left: Probe, top: Probe, right: Probe) -> Peak:
        """Narrow a bracket by parabolas through the heights, and by halving whenever that makes slow progress."""
        before = mp.inf
        for _ in range(600):
            behind, ahead = top.u - left.u, right.u - top.u
            rise, fall = top.height - left.height, top.height - right.height
            bend = _bend(left, top, right)
            width = 1 / mp.sqrt(1.4 * bend) if 0 < bend < mp.inf else min(behind, ahead)
            if max(rise, fall) <= TOP and max(behind, ahead) <= 16 * min(behind, ahead, 1 + abs(top.u)):
                break
            side = ahead if (fall > rise if max(rise, fall) > TOP else ahead > behind) else -behind
            step = (ahead if ahead > behind else -behind) / 2
            if mp.isinf(bend):
                if max(behind, ahead) < mp.ldexp(1, -self._depth):  # a jump that nothing announced
                    width = mp.one
                    break
            elif behind + ahead < 0.7 * before:
                step = (rise / behind / bend - behind) / 2 if bend else step
                if abs(step) < width:
                    step = mp.sign(side) * min(1.5 * width, abs(side) / 2)
            before = behind + ahead
            probe = self._probe(shift(top.u, step))
            if probe.value.error > probe.value.size - 8 and probe.height > top.height - 4 * TOP:
                probe = self._probe(probe.u, sharp=True)
            self.probes.append(probe)
            if probe.height > top.height:
                left, top, right = (top, probe, right) if step > 0 else (left, probe, top)
            else:
                left, right = (left, probe) if step > 0 else (probe, right)
        else:
            raise Unreliable("An integral could not be computed reliably: it has a peak too narrow to resolve.")
        return Peak(top.u, width, top.value.size + mp.mag(width))
