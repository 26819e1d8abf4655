"""Two expressions compared by their values, at seeded points all over a region."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import chain

import sympy as sp
from mpmath import mp, mpf

from derive.core.nodes import IMPLICIT
from derive.core.symbols import by_name
from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import OutOfTime, certain_sign, evaluate, time_limit
from derive.numeric.symbolic import beta_quantile, gamma_quantile, hyperu, student_quantile
from derive.verify.proof import kinks
from derive.verify.region import Region
from derive.verify.verdicts import Point

DIGITS = 50  # to which closed forms are compared
IMPLICIT_DIGITS = 10
GUARD = 2  # digits beyond those compared
SECONDS = 2  # for one value
MOST_TIMED_OUT = 2  # values, after which no further point is tried
NUDGE = sp.Rational(1, 10**6)
# How many points, and over how many decades on each side of 1, by what one value costs.
_ELEMENTARY = ((20, 0.7), (16, 2), (12, 6), (6, 12))
_SPECIAL = ((16, 0.7), (8, 2), (4, 3))
_IMPLICIT = ((4, 0.6), (2, 1.5))
_SLOW = (
    sp.hyper,
    sp.besselk,
    sp.besseli,
    sp.lowergamma,
    sp.uppergamma,
    sp.betainc,
    sp.expint,
    gamma_quantile,
    beta_quantile,
    student_quantile,
    hyperu,
)


class Outcome(Enum):
    HOLDS = auto()
    FAILS = auto()
    NO_CLAIM = auto()  # the claim has no value where the quantity has one
    NO_TRUTH = auto()  # the quantity has no value
    UNKNOWN = auto()


@dataclass(frozen=True)
class Trial:
    point: Point
    outcome: Outcome
    left: mpf | None = None
    right: mpf | None = None

    @property
    def refutes(self) -> bool:
        return self.outcome in (Outcome.FAILS, Outcome.NO_CLAIM)


def equal(left: mpf, right: mpf, digits: int) -> bool:
    return abs(left - right) <= mpf(10) ** -digits * max(abs(left), abs(right))


def values_at(expr: sp.Expr, points: Iterable[Point], digits: int = 20) -> Iterator[tuple[Point, mpf]]:
    """Each point at which the expression has a value, with that value."""
    for point in points:
        with suppress(DeriveError):
            yield point, evaluate(expr, point, digits)


class Survey:
    """`relation` compares two values to so many digits, and is None if it cannot.

    A point counts only where the `quantities` have values. By default that is `left`, the derived side.
    """

    def __init__(
        self,
        left: sp.Expr,
        right: sp.Expr,
        region: Region,
        relation: Callable[[mpf, mpf, int], bool | None] = equal,
        remembered: dict[tuple, mpf] | None = None,
        quantities: Sequence[sp.Expr] | None = None,
    ) -> None:
        self.quantities = (left,) if quantities is None else quantities
        self.left, self.right, self.region, self.relation = left, right, region, relation
        self.both = sp.Tuple(left, right)
        self.implicit = self.both.has(*IMPLICIT)
        self.digits = IMPLICIT_DIGITS if self.implicit else DIGITS
        self.plan = _IMPLICIT if self.implicit else _SPECIAL if self.both.has(*_SLOW) else _ELEMENTARY
        self.remembered = {} if remembered is None else remembered
        self.trials: list[Trial] = []
        self.timed_out = 0

    def against(self, right: sp.Expr, region: Region | None = None) -> "Survey":
        return Survey(self.left, right, region or self.region, self.relation, self.remembered, self.quantities)

    @cached_property
    def points(self) -> list[Point]:
        """All over the region, and on both sides of each kink, however narrow."""
        points = [point for count, decades in self.plan for point in self.region.spread(count, decades)]
        for kink in [] if self.implicit else kinks(self.both)[:8]:
            for side in (kink, ~kink) if self.region.facts.decide(kink) is None else ():
                points += self.region.given(side).spread(3, 1)
        return points

    def value(self, expr: sp.Expr, point: Point) -> mpf:
        key = (expr, self.digits, *point.items())
        if key not in self.remembered:
            if self.timed_out >= MOST_TIMED_OUT:
                raise DeriveError("The values take too long.")
            try:
                with time_limit(SECONDS * (1 if self.trials else 5)):
                    self.remembered[key] = evaluate(expr, point, self.digits + GUARD)
            except OutOfTime:
                self.timed_out += 1
                raise
        return self.remembered[key]

    def trial(self, point: Point) -> Trial:
        def value_if_any(expr: sp.Expr) -> mpf | None:
            with suppress(DomainError):
                return self.value(expr, point)
            return None

        try:
            if (left := value_if_any(self.left)) is None and self.left in self.quantities:
                return Trial(point, Outcome.NO_TRUTH)
            if (right := value_if_any(self.right)) is None or left is None:
                exists = all(value_if_any(quantity) is not None for quantity in self.quantities)
                return Trial(point, Outcome.NO_CLAIM if exists else Outcome.NO_TRUTH, left, right)
        except DeriveError:
            return Trial(point, Outcome.UNKNOWN)
        verdict = self.relation(left, right, self.digits)
        return Trial(point, {True: Outcome.HOLDS, False: Outcome.FAILS, None: Outcome.UNKNOWN}[verdict], left, right)

    def failure(self) -> Trial | None:
        """The first trial that refutes. A simple point may be a removable singularity, so only its values count."""
        self.trials = []
        simple = map(self.trial, self.region.simple[: 1 if self.implicit else 8])
        for trial in chain((t for t in simple if t.outcome is not Outcome.NO_CLAIM), map(self._sound, self.points)):
            self.trials.append(trial)
            if trial.refutes:
                return trial
            if self.implicit and self.count(Outcome.UNKNOWN) > 2:
                break
        return None

    def failure_at_the_ends(self) -> Trial | None:
        """Towards each end of each symbol's range, in the corners of the region, and where a sum is nearly 0."""
        count, decades = self.plan[0][0], 3 if self.implicit else self.plan[-1][1]
        points, symbols = self.region.corners(count, decades), by_name(self.both)
        for centre in [] if self.implicit else self.region.spread(1, 0.3):
            steps = (10.0**decades, 10.0**-decades)
            points += [p for name in symbols for step in steps for p in self.region.moved(centre, name, step, 15)]
            points += filter(self.region.contains, _near_zeros(self.both, centre))
        for trial in map(self._sound, points):
            if trial.outcome is Outcome.FAILS:
                return trial
            if trial.outcome is Outcome.HOLDS:
                self.trials.append(trial)
        return None

    def count(self, outcome: Outcome) -> int:
        return sum(trial.outcome is outcome for trial in self.trials)

    def certifies(self, trial: Trial) -> bool:
        """Whether ball arithmetic proves that the two sides differ there."""
        if self.implicit or trial.outcome is not Outcome.FAILS:
            return False
        return certain_sign(sp.Add(self.left, -self.right, evaluate=False), trial.point) in (1, -1)

    def _sound(self, point: Point) -> Trial:
        """A claim is not refuted by an isolated singularity."""
        trial = self.trial(point)
        if trial.outcome is Outcome.NO_CLAIM:
            nudged = {name: value * (1 + NUDGE) + NUDGE**3 for name, value in point.items()}
            if self.trial(nudged).outcome is Outcome.HOLDS:
                return Trial(point, Outcome.UNKNOWN)
        return trial

    def simplest(self, found: Trial) -> Trial:
        """A counterexample as easy to check by hand as can be found."""
        best: Trial | None = None
        for trial in map(self.trial, self.region.simple[: 2 if self.implicit else 60]):
            if trial.outcome is Outcome.FAILS:
                return trial
            best = best or (trial if trial.outcome is found.outcome else None)
        return best or self._rounded(found)

    def _rounded(self, trial: Trial) -> Trial:
        for name in by_name(self.both):
            with mp.workdps(20):
                value = mpf(trial.point[name].p) / trial.point[name].q
                shorter = [sp.S.One, *(sp.Rational(mp.nstr(value, k)) for k in (1, 2, 3))]
            points = (trial.point | {name: number} for number in shorter)
            trials = (self._sound(point) for point in points if self.region.contains(point))
            trial = next((t for t in trials if t.outcome is trial.outcome), trial)
        return trial


def _near_zeros(expr: sp.Basic, centre: Point) -> Iterator[Point]:
    """A narrow bump, as that of exp(-(c - 700)^2), lies where a sum in one symbol vanishes."""
    for total in sorted(expr.atoms(sp.Add), key=sp.default_sort_key):
        constant, rest = total.as_coeff_Add()
        slope, name = rest.as_coeff_Mul()
        if name in centre and constant.is_Rational and slope.is_Rational:
            yield centre | {name: -constant / slope + NUDGE}
