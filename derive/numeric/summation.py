"""Sums over ranges of whole numbers, up to infinity.

Short stretches are added term by term. A long smooth stretch is an integral: fade the terms in and out with erfc ramps,
and by Poisson's summation formula their sum and their integral differ by less than any digit that is kept.
"""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import pairwise

from mpmath import mp, mpf

from derive.numeric.ball import (
    EXACT,
    GUARD,
    ROUGH,
    ZERO,
    Ball,
    Divergent,
    Function,
    Unreliable,
    add,
    ball,
    fixed,
    goal,
    multiply,
    reach_for,
    rounded,
    sharpen,
)
from derive.numeric.quadrature import integrate

FEW = 40  # terms: fewer are simply added
SHORT = 400  # terms: an integral costs about as much
MOST_TERMS = 100_000
End = int | float  # a whole number or an infinity


def summate(
    f: Function, low: End, high: End, marks: Sequence[mpf] = (), smooth: bool = True, costly: bool = False
) -> Ball:
    """f(low) + ... + f(high). If `smooth`, f has a meaning between whole numbers, and is smooth between the `marks`."""
    terms = _Terms(f, costly)
    if high - low < FEW:
        return terms.total(int(low), int(high))
    anchors = {int(end) for end in (low, high) if math.isfinite(end)} | {int(x) for x in marks if low < x < high}
    anchors = anchors or {0}
    probes = terms.survey(anchors, low, high)
    tops = [terms.climb(*three) for three in zip(probes, probes[1:], probes[2:], strict=False) if terms.is_top(*three)]
    terms.floor = max(term.size for term in terms.known.values() if term.value or term.error == EXACT) - goal() - 6
    blocks: list[tuple[End, End]] = [(k, k) for k in anchors]
    for k in (*tops, *anchors):
        if terms.matters(k):
            left, right = terms.extent(k, low), terms.extent(k, high)
            if right - left <= (SHORT if smooth else MOST_TERMS):
                blocks.append((left, right))
    ramp = _Ramp()
    spans = _merge([(max(a - 4, low), min(b + 4, high)) for a, b in blocks], 2 * ramp.length)
    total = reduce(add, (terms.total(int(a), int(b)) for a, b in spans))
    for (_, before), (after, _) in pairwise([(low, low), *spans, (high, high)]):
        if any(before < k < after and terms.matters(k, anchors) for k in list(terms.known)):
            if not smooth:
                raise Unreliable("A sum could not be computed reliably: it has too many irregular terms.")
            total = add(total, ramp.stretch(terms, before, after))
    return ball(total.value, max(total.error, terms.floor))


def _merge(blocks: list[tuple[End, End]], gap: int) -> list[tuple[End, End]]:
    merged: list[tuple[End, End]] = []
    for start, end in sorted(blocks):
        if merged and start - merged[-1][1] <= gap:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


class _Terms:
    """The terms, each computed once."""

    def __init__(self, f: Function, costly: bool) -> None:
        self.f, self.costly = f, costly
        self.known: dict[int, Ball] = {}
        self.floor = EXACT

    def __getitem__(self, k: int) -> Ball:
        """The term to a few digits at least, which is enough to know where the sum lies."""
        if k not in self.known:
            with mp.workprec(ROUGH if self.costly else mp.prec):
                self._compute(k, 12)
        return self.known[k]

    def _compute(self, k: int, bits: int) -> None:
        term = self.known[k] = sharpen(
            lambda: self.f(Ball(mp.convert(k))), bits, self.floor + 6, reach_for(self.costly)
        )
        if mp.isinf(term.value):
            raise Divergent("sum", int(mp.sign(term.value)))

    def accurate(self, k: int) -> Ball:
        """A costly term that is small, to judge by its neighbour, is worked out to fewer digits."""
        bits, term = goal() - 3, self.known.get(k)
        if term is None or term.error > max(self.floor + 6, term.size - bits):
            like = term or self.known.get(k - 1)
            needed = like.size - self.floor + GUARD if like and self.costly and self.floor > EXACT else mp.prec
            with mp.workprec(int(max(ROUGH, min(needed, mp.prec)))):
                self._compute(k, bits)
        return self.known[k]

    def total(self, first: int, last: int) -> Ball:
        return reduce(add, map(self.accurate, range(first, last + 1)), ZERO)

    def matters(self, k: int, anchors: Sequence[int] | set[int] = ()) -> bool:
        """Whether the term counts, allowing for as many like it as lie between it and the nearest anchor."""
        return self[k].size + min((abs(k - anchor) for anchor in anchors), default=0).bit_length() > self.floor

    def survey(self, anchors: set[int], low: End, high: End) -> list[int]:
        powers = (*range(5), 6, 8, 12, 20) if self.costly else (*range(12), 14, 17, 20, 25, 32, 48, 64)
        places = {k + side * 2**p for k in anchors for side in (-1, 1) for p in powers} | anchors
        if math.isfinite(high - low):
            places.add(int(low + high) // 2)
        probes = sorted(k for k in places if low <= k <= high)
        for k in sorted(probes, key=abs):
            self.floor = max(self.floor, self[k].size - goal() - 6)
        return probes

    def is_top(self, left: int, middle: int, right: int) -> bool:
        return abs(self[left].value) < abs(self[middle].value) >= abs(self[right].value)

    def climb(self, left: int, top: int, right: int) -> int:
        while right - left > 2 and self[top].size - min(self[left].size, self[right].size) > 1:
            k = (top + (right if right - top > top - left else left + 1)) // 2
            k = k if k != top else top - 1
            if abs(self[k].value) > abs(self[top].value):
                left, top, right = (top, k, right) if k > top else (left, k, top)
            else:
                left, right = (left, k) if k > top else (k, right)
        return top

    def extent(self, start: int, end: End) -> End:
        """How far towards `end` the terms matter; `end` itself if that is beyond counting."""
        side, distance = (1 if end > start else -1), 2
        while distance < min(abs(end - start), MOST_TERMS):
            k = start + side * distance
            if not self.matters(k, [start]) and not self.matters(k + side, [start]):
                return k
            distance += 1 + distance // (4 if distance < SHORT else 1)
        return end


class _Ramp:
    """A weight that rises smoothly from 0 to 1 over `length` terms."""

    def __init__(self) -> None:
        depth = math.sqrt((goal() + 8) * math.log(2))
        self.scale = 1.25 * depth / math.pi
        self.length = 2 * math.ceil(depth * self.scale)

    def weight(self, distance: mpf) -> mpf:
        return mp.one if distance > self.length else mp.erfc((self.length // 2 - distance) / self.scale) / 2

    def stretch(self, terms: _Terms, before: End, after: End) -> Ball:
        """The sum of the terms strictly between `before` and `after`."""

        def faded(x: Ball) -> Ball:
            return multiply(terms.f(x), rounded(self.weight(x.value - before) * self.weight(after - x.value)))

        ends = [(int(end), side) for end, side in ((before, 1), (after, -1)) if math.isfinite(end)]
        cuts = [fixed(end + side * self.length) for end, side in ends]
        try:
            total = integrate(faded, fixed(before), fixed(after), cuts, costly=terms.costly)
        except Divergent as divergent:
            raise Divergent("sum", divergent.sign) from None
        for end, side in ends:
            for distance in range(1, self.length + 1):
                rest = rounded(self.weight(mpf(self.length - distance)))
                total = add(total, multiply(terms.accurate(end + side * distance), rest))
        return total
