"""The bottom of one valley. It may be round or, as in a minimax problem, a corner."""

import math
from fractions import Fraction
from functools import cache

import numpy as np

from derive.numeric.arithmetic.base import Arithmetic, Array, Enclosures, gathered
from derive.numeric.methods.axis import Function, Point
from derive.numeric.methods.peaks import vertex
from derive.numeric.methods.roots import find_root, halfway


def heights(f: Function, x: Enclosures, cases: Array) -> Enclosures:
    """The objective. It counts as infinite where it is undefined."""
    values = f(Point(x), cases).spread(x.shape)
    undefined = np.isnan(values.sign())
    return values.unless(undefined, np.inf) if undefined.any() else values


def lowest_row(values: Enclosures) -> Array:
    """For each case, the row with the least midpoint among those that are known."""
    values = values.unless(values.is_unknown(), np.inf).midpoint()
    row = values.doubles().argmin(0)
    for _ in range(values.shape[0]):  # doubles cannot rank what is very close, very large or very small
        gaps = (values - values.picked(row)).midpoint()
        if not (lower := gaps.sign() < 0).any():
            break
        row = np.where(lower.any(0), np.where(lower, gaps.log_size(), -np.inf).argmax(0), row)
    return row


def bottoms(
    arithmetic: Arithmetic,
    f: Function,
    slope: Function | None,
    x: Enclosures,
    y: Enclosures,
    cases: Array,
    locate: bool,
) -> tuple[Enclosures, Enclosures]:
    """The place and value of each. `x` and `y` have five rows, and the middle one is lower than those beside it.

    Unless asked to `locate` it, the place is not given to full accuracy.
    """
    count, waiting, places, values = len(cases), np.ones(len(cases), bool), [], []
    if slope is not None:
        slopes = slope(Point(x[1:4]), cases).spread((3, count))
        signs = slopes.sign()
        ends = np.array([signs[1] < 0, 2 - (signs[1] > 0)], int)
        left, right = np.take_along_axis(signs, ends, 0)
        if len(which := np.flatnonzero((left < 0) & (right > 0))):
            place = find_root(
                arithmetic, slope, x.picked(ends + 1)[:, which], slopes.picked(ends)[:, which], cases[which]
            )
            value = heights(f, place.midpoint()[None], cases[which])[0]
            waiting[which] = ((value - y[2][which]).sign() > 0) | np.isnan(place.sign())
            steepest = slopes.picked(ends)[:, which].log_size().min(0)
            fall = 2 * place.log_error() + steepest - (x[3] - x[1])[which].log_size()
            places.append((which, place))
            values.append((which, value.widened(np.where(fall < value.log_size() - 12, fall, -np.inf))))
    if len(which := np.flatnonzero(waiting)):
        x, y, cases = x[:, which], y[:, which], cases[which]
        place, value = _narrowed(arithmetic, f, x, y, cases)
        places.append((which, _located(arithmetic, f, place, value, x, cases) if locate else place))
        values.append((which, value))
    return gathered(places, count), gathered(values, count)


def _narrowed(
    arithmetic: Arithmetic, f: Function, x: Enclosures, y: Enclosures, cases: Array
) -> tuple[Enclosures, Enclosures]:
    """Try the bottom of a parabola, that of a V, and both midpoints at once, until the value can fall no further."""
    count, active, places, values = len(cases), np.arange(len(cases)), [], []
    # A bottom at 0 has no size of its own, so it is judged by that of its bracket.
    guard, size = np.full(count, 1 / 16), np.where(x[1].sign() * x[3].sign() > 0, -np.inf, (x[3] - x[1]).log_size())
    for _ in range(4 * arithmetic.goal):
        width = (x[3] - x[1]).midpoint()
        at, rises = ((x - x[2]) / width).doubles(), y - y[2]
        steep = rises.log_size()
        # Were the objective convex, this is the most that it could fall.
        across = steep[[3, 1]] + np.log(-at[[1, 3]] / at[[3, 1]])
        beyond = np.maximum(steep[[0, 4]], steep[[1, 3]]) + np.log1p(2 * at[[1, 3]] / (at[[0, 4]] - at[[1, 3]]))
        fall = np.fmin(across, np.where(np.isfinite(at[[0, 4]] / (at[[0, 4]] - at[[1, 3]])), beyond, np.inf)).max(0)
        noise = np.maximum(y[2].log_error(), y[2].log_size() - arithmetic.depth)
        tiny = width.log_size() < np.maximum(x[2].log_size(), size[active] - arithmetic.depth) - arithmetic.depth
        done = (fall <= noise + 2) | tiny | ~(noise < np.inf)
        if done.any():
            places.append((active[done], x[2].widened(width.log_size())[done]))
            values.append((active[done], y[2].widened(np.where(tiny, np.minimum(steep[1], steep[3]), fall))[done]))
            if not len(going := np.flatnonzero(~done)):
                break
            active, x, y, guard, width = active[going], x[:, going], y[:, going], guard[going], width[going]
            at, rises = at[:, going], rises[:, going]
        rises = rises.midpoint()
        levels = rises.log_size()
        levels = rises.sign() * np.exp(levels - np.where(levels[1:4] < np.inf, levels[1:4], -np.inf).max(0))
        halves = at[[1, 3]] * halfway(x[2].doubles(), x[[1, 3]].doubles())
        models = np.array([vertex(at[1:4], -levels[1:4])[0], _corner(at, levels)])
        tries = (models[:, None] + guard * np.array([[-1], [0], [1]])).reshape(6, -1)
        spare = np.array([0.25, 0.06, 0.01])[:, None] * at[[1, 3]][:, None]
        repeated = abs(tries) < guard / 8
        repeated[3:] |= abs(models[1] - models[0]) < 3 * guard
        tries = np.vstack(
            [halves, np.where((tries > at[1]) & (tries < at[3]) & ~repeated, tries, spare.reshape(6, -1))]
        )
        new = (x[2] + width * tries).midpoint()
        x, y, at = x.joined([new]), y.joined([heights(f, new, cases[active])]), np.vstack([at, tries])
        best, columns = lowest_row(y.unless((at <= at[1]) | (at >= at[3]), np.inf)), np.arange(len(active))
        five = [best]
        for side in (-1, 1):
            for _ in range(2):
                inner = five[0] if side < 0 else five[-1]
                gaps = side * (at - at[inner, columns])
                outer = np.where((gaps > 0).any(0), np.where(gaps > 0, gaps, np.inf).argmin(0), inner)
                five = [outer, *five] if side < 0 else [*five, outer]
        x, y = x.picked(np.array(five)), y.picked(np.array(five))
        caught = at[five[3], columns] - at[five[1], columns] <= 2.01 * guard
        guard = np.where(caught, np.maximum(guard**1.5, 2.0**-14), 1 / 16)
    nothing = [(active[:0], x[2][:0])]
    return gathered(places or nothing, count), gathered(values or nothing, count)


def _corner(at: Array, levels: Array) -> Array:
    """Where the line through two points on the left meets that through two on the right."""
    slopes = np.diff(levels, axis=0) / np.diff(at, axis=0)
    down, across, up = slopes[:2], slopes[1:3], slopes[2:]
    steps = np.diff(at, axis=0)[1:3] * (up - across) / (up - down)
    depths = np.where((down < 0) & (up > 0) & np.isfinite(steps), levels[1:3] + down * steps, np.inf)
    return np.where(depths[0] < depths[1], at[1] + steps[0], at[2] + steps[1])


def _located(
    arithmetic: Arithmetic, f: Function, place: Enclosures, least: Enclosures, x: Enclosures, cases: Array
) -> Enclosures:
    """The place with its error, which reaches to where the objective is certainly higher on both sides.

    Values fix a round bottom to half their digits only, so one step of Newton's method on differences follows.
    """
    rungs = np.array([-3, -2, -1, 0, 1, 2.5, 5, 9, 15, 24, 48, 96, np.inf])[:, None] + place.log_error()
    place = place.midpoint()
    steps = [(wall - place) * np.exp(np.clip(rungs - (wall - place).log_size(), -700, 0)) for wall in (x[1], x[3])]
    steps = steps[0].joined(steps[1:])
    higher = (heights(f, (place + steps).midpoint(), cases) - least).sign() > 0
    sizes = np.array(np.split(steps.log_size(), 2))
    error = np.minimum(np.where(np.split(higher, 2), sizes, np.inf).min(1), sizes[:, -1]).max(0)
    place, width = place.widened(error), (x[3] - x[1]).midpoint()
    if (error < place.log_size() + 4 - arithmetic.depth).all():
        return place
    reach = stencil_reach(arithmetic)
    spacing = width * (2.0 ** -np.array([[3], [5], [3 + arithmetic.goal // reach]]))
    offsets = np.arange(-reach, reach + 1.0)[:, None, None]
    around = (place.midpoint() + spacing * offsets).arranged(lambda a: a.reshape(-1, len(cases)))
    first, second = derivatives(heights(f, around, cases).arranged(lambda a: a.reshape(len(offsets), 3, -1)))
    step = first / second
    better = (place.midpoint() - step * spacing).widened(2 * step.log_size() + spacing.log_size())
    errors = np.where((second.sign() > 0) & ((better - place).sign() == 0), better.log_error(), np.inf)
    return place.unless(errors.min(0) < error, better.picked(errors.argmin(0)))


def stencil_reach(arithmetic: Arithmetic) -> int:
    """The points on each side that central differences need for the goal."""
    return min(max(arithmetic.goal // 8, 3), 8)


@cache
def _weights(reach: int, width: int) -> tuple[Array, Array, float]:
    """Of the first and second central differences on 2 reach + 1 points: whole numbers, and their common divisor."""
    right = [
        Fraction((-1) ** (k + 1) * math.comb(2 * reach, reach - k), k * math.comb(2 * reach, reach))
        for k in range(1, reach + 1)
    ]
    curved = [2 * weight / k for k, weight in enumerate(right, 1)]
    first, second = (
        [*(-w for w in right[::-1]), Fraction(), *right],
        [*curved[::-1], -2 * sum(curved, Fraction()), *curved],
    )
    divisor = math.lcm(*(w.denominator for w in (*first, *second)))
    padded = [np.pad([float(w * divisor) for w in row], width - reach) for row in (first, second)]
    return padded[0], padded[1], float(divisor)


def derivatives(values: Enclosures) -> tuple[Enclosures, Enclosures]:
    """The first two, per step, amid evenly spaced values. Their errors include the change with one order less."""
    reach, column = values.shape[0] // 2, (slice(None), *[None] * (len(values.shape) - 1))
    *fine, divisor = _weights(reach, reach)
    *rough, rough_divisor = _weights(reach - 1, reach)
    found = []
    for weights, fewer in zip(fine, rough, strict=True):
        estimate = (values * weights[column]).total() / divisor
        change = (estimate - (values * fewer[column]).total() / rough_divisor).midpoint()
        found.append(estimate.widened(change.log_size()))
    return found[0], found[1]
