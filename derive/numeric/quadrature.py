"""Integrals over any interval, by the trapezoid rule after a double-exponential change of variable.

The interval is cut at every kink, jump and pole. Each piece is stretched over the line (axis.py), its peak is found
(survey.py), and u = peak + width * sinh(t) gives an integrand on which each halving of the step doubles the digits.
A piece on which that fails is cut again.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import count, pairwise

from mpmath import mp, mpf

from derive.numeric.axis import Axis, divide, order
from derive.numeric.ball import (
    EXACT,
    ROUGH,
    ZERO,
    Ball,
    Function,
    Point,
    Unreliable,
    add,
    ball,
    fixed,
    goal,
    magnitude,
    multiply,
    shift,
)
from derive.numeric.survey import Survey

MOST_CUTS = 60


def integrate(
    f: Function, low: Point, high: Point, breaks: Sequence[Point] = (), marks: Sequence[mpf] = (), costly: bool = False
) -> Ball:
    """f is smooth between the `breaks`, and may have a narrow feature at each of the `marks`.

    The error aimed at is relative to the integral of |f|. `costly` says that f holds integrals or searches itself.
    """
    direction = order(high, low)
    if direction <= 0:
        return -integrate(f, high, low, breaks, marks, costly) if direction else ZERO

    def survey(edges: list[Point]) -> list[Survey]:
        surveys = [Survey(f, Axis(*ends), marks, costly) for ends in pairwise(edges)]
        for piece in surveys:
            piece.require_convergence()
        return [piece for piece in surveys if piece.peaks]

    pieces = survey(divide(low, high, breaks))
    scale = max((piece.peaks[0].mass for piece in pieces), default=EXACT)
    total, cuts = ZERO, 0
    while pieces:
        piece = pieces.pop()
        outcome = _Trapezoid(piece, scale).converge()
        if isinstance(outcome, Ball):
            total = add(total, outcome)
            continue
        cuts += 1
        if cuts > MOST_CUTS:
            raise Unreliable("An integral could not be computed reliably: its integrand is too irregular.")
        pieces += survey([piece.axis.low, fixed(piece.axis.at(outcome)), piece.axis.high])
    return total


@lru_cache(maxsize=16384)
def _sinh_cosh(t: float, precision: int) -> tuple[mpf, Ball]:
    return mp.sinh(t), Ball(mp.cosh(t))


class _Trapezoid:
    """The rule on one piece. `scale` is log2 of the size of the whole integral."""

    def __init__(self, survey: Survey, scale: float) -> None:
        self.survey, self.bits, self.precision = survey, goal(), mp.prec
        peak = survey.peaks[0]
        centre, width = survey.focus()
        # Round numbers, so that a similar integrand meets the same nodes and finds its kernel remembered there.
        self.log_width = min(int(magnitude(width * 1.4)), 1)
        self.centre = mp.ldexp(int(mp.ldexp(centre, 2 - self.log_width)), self.log_width - 2)
        self.scale = max(scale, peak.mass) - self.log_width
        self.negligible = self.scale - self.bits - 4
        self.terms: dict[float, Ball] = {}
        self.lift = 0  # the bits that the integrand loses at its peak

    def converge(self) -> Ball | mpf:
        """The integral, or the u at which to cut the piece."""
        if self.survey.peaks[0].mass - self.log_width < self.negligible - 8:
            return Ball(mp.zero, self.survey.peaks[0].mass + 4)
        top = min(self.survey.probes, key=lambda probe: abs(probe.u - self.survey.peaks[0].u)).value
        if top.error > EXACT and not self.survey.costly:
            self.lift = 16 * max(0, math.ceil((top.error - top.size + self.bits + 2) / 16))
        step = 0.5
        for side in (1, -1):
            self._march(side * step)
        total, agreed = self._total(step), 0.0
        slight = self.scale + self.log_width - self.survey.peaks[0].mass  # bits by which this piece is below the whole
        patience = max(4, math.ceil(math.log2(self.bits)) - 1)
        for level in range(patience + 2):
            step /= 2
            self._fill(step)
            previous, total = total, self._total(step)
            before, agreed = agreed, self.scale - max(magnitude(total - previous), self.negligible)
            # The change measures the error of the coarser sum. Digits double at best; trust only the gain that shows.
            own, own_before = agreed - slight, before - slight
            right = agreed + 0.6 * max(own if own >= 1.5 * own_before else own - own_before, 0)
            noise = max(term.error for term in self.terms.values())
            if level and (right >= self.bits or self.scale - agreed <= noise):
                missed = self._missed(step, min(agreed, 40))
                error = max(self.scale - min(int(right), self.bits + 2), noise) + self.log_width
                return missed[0] if missed else ball(mp.ldexp(total, self.log_width), error)
            if level >= patience - 1 and (missed := self._missed(step, self.bits / 2)):
                return missed[0]
        return self._position(self._roughest(step))[0]

    def _position(self, t: float) -> tuple[mpf, Ball]:
        sinh, cosh = _sinh_cosh(t, self.precision)
        return shift(self.centre, mp.ldexp(sinh, self.log_width)), cosh

    def _time(self, u: mpf) -> float:
        return float(mp.asinh(mp.ldexp(u - self.centre, -self.log_width)))

    def _term(self, t: float, expected: float = math.inf) -> Ball:
        u, cosh = self._position(t)
        spare = int(min(max(self.scale - expected - 4, 0), self.precision - ROUGH)) if self.survey.costly else 0
        mp.prec = self.precision + self.lift - spare
        try:
            floor = self.scale - self.bits + 2
            return self.survey.sharpened(lambda: multiply(self.survey.density(u), cosh), u, self.bits - 3, floor)
        finally:
            mp.prec = self.precision

    def _march(self, step: float) -> None:
        """Lay nodes outwards, past every probe that matters, until the terms are negligible."""
        floor = self.negligible + self.log_width
        outwards = self.survey.probes if step > 0 else self.survey.probes[::-1]
        last = max((i for i, probe in enumerate(outwards) if probe.mass > floor), default=-1)
        inner = self._time(outwards[last].u) / step if last >= 0 else 0
        outer = self._time(outwards[min(last + 1, len(outwards) - 1)].u) / step if last >= 0 else 8
        for k in count(0 if step > 0 else 1):
            term = self.terms[k * step] = ZERO if k > max(outer, 1) else self._term(k * step)
            if k > max(inner, 1) and term.size < self.negligible:
                return

    def _fill(self, step: float) -> None:
        for left, right in pairwise(sorted(self.terms)):
            size = max(self.terms[left].size, self.terms[right].size)
            if right - left == 2 * step and size > self.negligible:
                self.terms[left + step] = self._term(left + step, size)

    def _total(self, step: float) -> mpf:
        return mp.fsum(term.value for term in self.terms.values()) * step

    def _scaled(self, term: Ball) -> float:
        return float(mp.ldexp(term.value, -int(self.scale))) if term.size > self.scale - 200 else 0.0

    def _missed(self, step: float, bits: float) -> list[mpf]:
        """The marks and lesser peaks at which the integrand is not what the nodes imply, by sinc interpolation."""
        values = [(t, self._scaled(term)) for t, term in self.terms.items()] if self.survey.witnesses else []
        missed = []
        for probe in self.survey.witnesses:
            t = self._time(probe.u)
            nearby = [term.size for node, term in self.terms.items() if abs(t - node) <= step]
            if max(nearby, default=EXACT) < self.negligible:
                wrong = probe.value.size > self.negligible + 4 and probe.value.value
            elif max(*nearby, probe.value.size) < self.scale - bits + 12:  # it matters, but is too low to judge
                wrong = True
            else:
                phases = ((math.pi * (t - node) / step, value) for node, value in values)
                implied = math.fsum(value * (math.sin(phase) / phase if phase else 1) for phase, value in phases)
                slack = 2.0 ** min(probe.value.error - self.scale + 2, 0) * math.cosh(t) + 2.0 ** (8 - bits)
                wrong = abs(implied - self._scaled(probe.value) * math.cosh(t)) > slack
            if wrong:
                missed.append(probe.u)
        return missed

    def _roughest(self, step: float) -> float:
        values = {t: self._scaled(term) for t, term in self.terms.items()}
        weights = [(-1) ** k * math.comb(6, k) for k in range(7)]
        return max(values, key=lambda t: abs(sum(w * values.get(t + (k - 3) * step, 0) for k, w in enumerate(weights))))
