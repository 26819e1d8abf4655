"""Integrals over any interval, by the trapezoid rule after a double-exponential change of variable.

The interval is cut at every kink, jump and pole. Each piece is mapped to the line (axis.py), its peak is found
(peaks.py), and u = peak + 2 width sinh(t) gives an integrand on which each halving of the step doubles the digits
(Takahasi and Mori, 1974). A piece on which that fails is cut again.
"""

import math
from dataclasses import dataclass, fields

import numpy as np

from derive.numeric.arithmetic.base import LOG_2, Arithmetic, Array, Enclosures, by_case, gathered
from derive.numeric.methods.axis import Axis, CutInterval, Function, Point, Predicate
from derive.numeric.methods.peaks import MARGIN, PeakSurvey

MOST_ROUNDS, MOST_PIECES = 12, 64  # of cutting, and for one case
TRIAL_STEPS = 14
DIVERGES = "The integral diverges at these values."


@dataclass
class Rule:
    """The nodes of each piece: u = centre + scale * sinh(t), for t from `start` over `span`. All four are dyadic."""

    centre: Array
    scale: Array
    start: Array
    span: Array
    least_steps: Array  # that put a node on every lesser peak
    lesser_peak: Array  # the u of the one that asks for most steps

    def __getitem__(self, index: Array) -> "Rule":
        return Rule(*(getattr(self, field.name)[index] for field in fields(self)))

    def times(self, shares: Array) -> Array:
        return self.start + self.span * shares[:, None]

    def terms(self, f: Function, axis: Axis, shares: Array) -> Enclosures:
        sinh, cosh = axis.arithmetic.sinh_cosh(self.times(shares))
        return axis.density(f, sinh * self.scale + self.centre) * cosh


def integrate(
    arithmetic: Arithmetic,
    f: Function,
    interval: CutInterval,
    costly: bool = False,
    seen: dict | None = None,
    exact: Predicate | None = None,
) -> Enclosures:
    """The error aimed at is relative to the integral of |f|. `costly` says that f contains integrals or searches."""
    axis, count = interval.pieces().anchored(), interval.count
    masses = np.full(count, -np.inf)
    parts = [_over_nothing(arithmetic, f, interval)]
    for attempt in range(MOST_ROUNDS):
        if not len(axis):
            break
        survey = PeakSurvey(f, axis, costly, seen, exact)
        if arithmetic.is_last and not attempt and count == 1 and not interval.cuts:
            arithmetic.hidden = max(arithmetic.hidden, survey.depth_of_ends() / LOG_2)
        np.maximum.at(masses, axis.cases[survey.usable], survey.mass[survey.usable])
        values, cuts = _over_pieces(f, survey, masses[axis.cases], costly)
        stuck = (attempt == MOST_ROUNDS - 1) | (np.bincount(axis.cases, minlength=count)[axis.cases] > MOST_PIECES)
        values = arithmetic.doubted(values, stuck & ~np.isnan(cuts), "an integrand is too irregular")
        again = np.flatnonzero(~np.isnan(cuts) & ~stuck)
        if not len(again):
            parts.append((axis.cases, values))
            break
        done = np.setdiff1d(np.arange(len(axis)), again)
        parts.append((axis.cases[done], values[done]))
        axis = axis[again].cut(cuts[again])
    total = added_by_case(parts, count)
    reverse = interval.direction < 0
    return interval.checked(total.unless(reverse, -total) if reverse.any() else total)


def added_by_case(parts: list[tuple[Array, Enclosures]], count: int) -> Enclosures:
    parts = [part for part in parts if len(part[0])] or parts[:1]
    cases = np.concatenate([cases for cases, _ in parts])
    values = parts[0][1].joined([values for _, values in parts[1:]]) if parts[1:] else parts[0][1]
    if len(cases) == count and (cases == np.arange(count)).all():
        return values
    return by_case(cases, values, count, 0.0).total()


def _over_nothing(arithmetic: Arithmetic, f: Function, interval: CutInterval) -> tuple[Array, Enclosures]:
    """Where the two ends cannot be told apart, the integral is at most the integrand times their error."""
    cases = np.flatnonzero((interval.direction == 0) & ~interval.doubtful)
    zeros = arithmetic.number(np.zeros(len(cases)))
    if not len(cases):
        return cases, zeros
    low = interval.low[cases]
    bound = (f(Point(low[None]), cases) * (interval.high[cases] - low)).spread((1, len(cases))).log_size()[0]
    return cases, zeros.widened(np.where(bound < np.inf, bound, -np.inf))


def _over_pieces(f: Function, survey: PeakSurvey, masses: Array, costly: bool) -> tuple[Enclosures, Array]:
    """The integral over each piece and, where it is to be cut and done again, the u at which to cut."""
    axis, arithmetic = survey.axis, survey.axis.arithmetic
    floor, cuts = masses - arithmetic.depth - MARGIN, np.full(len(axis), np.nan)
    # An inner integral may be infinite at one point, which has no weight. The middle is the one round point probed.
    left, middle, right = survey.heights[np.searchsorted(survey.u, 0) + np.arange(-1, 2)] < np.inf
    spike = costly & left & right & ~middle
    cuts[spike], which = 0, np.flatnonzero(survey.usable & (survey.mass > floor) & ~spike)
    parts = []
    if len(which) < len(axis):
        values = arithmetic.number(np.zeros(len(axis))).widened(np.where(survey.usable, survey.mass + 4, -np.inf))
        refused = survey.undefined | (survey.divergence != 0)
        values = arithmetic.doubted(
            values, ~survey.usable & ~refused, "an integrand's peak or tail could not be followed"
        )
        if survey.divergence.any():
            arithmetic.reason = DIVERGES
            values = values.unless(survey.divergence != 0, survey.divergence * np.inf)
        parts.append((np.arange(len(axis)), values.unless(survey.undefined, np.nan)))
    if len(which):
        rule = rule_for(survey, floor, which)
        values, cuts[which] = _converge(f, axis[which], rule, masses[which], costly)
        parts.append((which, values))
    return gathered(parts, len(axis)), cuts


def rule_for(survey: PeakSurvey, floor: Array, which: Array) -> Rule:
    """Round numbers make the nodes exact, and let a similar integrand meet the same ones."""
    scale = 2.0 ** np.minimum(np.rint(np.log2(survey.width)) + 1, 1)
    # Beside a very broad peak, the finest feature is the cliff that the map to the line puts near 0.
    broad = survey.width > np.maximum(4, abs(survey.centre) / 4)
    centre = np.where(broad, 0, np.rint(survey.centre / scale * 4) * scale / 4)
    start, left, right, end = np.clip(np.arcsinh((np.array(survey.extent(floor)) - centre) / scale), -700, 700)
    # The probes are far apart, so a few trial nodes find where the tails really end.
    reach = 1.5 + np.log1p(np.arange(TRIAL_STEPS // 2))[:, None] ** 2 * survey.axis.arithmetic.goal / 64
    times = np.concatenate([np.maximum(-reach, start), np.minimum(reach, end)])[:, which]
    heights = survey.measure(survey.axis[which], centre[which] + scale[which] * np.sinh(times))[0]
    faint = heights + np.log(scale[which] * np.cosh(times)) <= floor[which]
    left = np.minimum(left[which], np.where(faint, np.inf, np.where(times > start[which], times, np.inf)).min(0))
    right = np.maximum(right[which], np.where(faint, -np.inf, np.where(times < end[which], times, -np.inf)).max(0))
    start[which] = np.maximum(start[which], np.where(faint & (times < left), times, -np.inf).max(0))
    end[which] = np.minimum(end[which], np.where(faint & (times > right), times, np.inf).min(0))
    start = np.floor(start * 16) / 16
    span = np.ceil(end * 16) / 16 - start
    owners = survey.owners
    stretch = np.hypot(scale[owners], survey.places - centre[owners])  # du/dt at each peak
    needs = np.where(survey.peak_masses > floor[owners], span[owners] * stretch / survey.widths, 0)
    order, least_steps, lesser_peak = np.argsort(needs), np.zeros(len(span)), centre.copy()
    least_steps[owners[order]], lesser_peak[owners[order]] = needs[order], survey.places[order]
    return Rule(centre, scale, start, span, least_steps, lesser_peak)[which]


def first_steps(arithmetic: Arithmetic) -> int:
    return 32 if arithmetic.goal <= 34 else 64


def _converge(f: Function, axis: Axis, rule: Rule, masses: Array, costly: bool) -> tuple[Enclosures, Array]:
    """Halve the step until the sums agree. Logarithms here are relative to the size of the case's whole integral."""
    arithmetic, count = axis.arithmetic, len(axis)
    most = 2 ** math.ceil(math.log2(arithmetic.goal * (4 if costly else 12)))
    cuts, active, steps, parts = np.full(count, np.nan), np.arange(count), first_steps(arithmetic), []
    terms = rule.terms(f, axis, np.arange(steps + 1) / steps)
    coarse = terms[::4].total()
    middle = coarse + terms[2::4].total()
    fine = middle + terms[1::2].total()
    ends = terms[[0, -1]].log_size().max(0) + np.log(rule.scale)
    while True:
        weight = rule.scale * rule.span / steps
        masses = np.fmax(masses, fine.log_bounds()[0] + np.log(weight))  # a long plateau may outweigh every peak
        shift = np.log(weight) - masses
        change = (fine - middle * 2.0).midpoint().log_size() + shift
        before = (middle - coarse * 2.0).midpoint().log_size() + shift + math.log(2)
        noise, own = fine.log_error() + shift, np.minimum(fine.log_size() + shift, 0)
        error = error_after(change, before, own, arithmetic.depth)
        resolved = steps >= rule.least_steps
        done = ((error <= -arithmetic.depth) | (change <= noise + 1)) & resolved | ~(noise < 0)
        failed = ~done & ((steps >= most) | (rule.least_steps > most))
        if failed.any():
            cuts[active[failed]] = np.where(resolved, _roughest(terms, rule), rule.lesser_peak)[failed]
        values = (fine * weight).widened(np.logaddexp(error + masses, ends))
        parts.append((active, values))
        if not len(going := np.flatnonzero(~done & ~failed)):
            return gathered(parts, count), cuts
        active, axis, rule, masses, ends = active[going], axis[going], rule[going], masses[going], ends[going]
        terms = rule.terms(f, axis, (np.arange(steps) + 0.5) / steps)
        coarse, middle, steps = middle[going], fine[going], 2 * steps
        fine = middle + terms.total()


def error_after(change: Array, before: Array, own: Array, depth: float) -> Array:
    """The last change measures the error of the coarser sum. Digits double at best.

    Only the gain that shows is trusted, and never to far beyond the goal.
    """
    digits, earlier = own - change, own - before
    gain = np.where(digits >= 1.5 * earlier, digits, digits - earlier)
    return np.maximum(change - 0.6 * np.nan_to_num(np.maximum(gain, 0), posinf=0), np.minimum(change, -depth - 3))


def _roughest(terms: Enclosures, rule: Rule) -> Array:
    """The u at which the sixth difference of the terms is largest."""
    sizes = terms.log_size()
    differences = abs(np.diff(terms.sign() * np.exp(sizes - sizes.max(0)), 6, axis=0))
    share = (np.nan_to_num(differences).argmax(0) + 3.5) / len(sizes)
    return rule.centre + rule.scale * np.sinh(rule.start + rule.span * share)
