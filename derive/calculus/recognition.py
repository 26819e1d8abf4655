"""Recognising a product as one of the kernels, after a change of variable where it needs one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts, between
from derive.calculus.kernels import (
    HIGHEST_ELEMENTARY_ORDER,
    HIGHEST_GAMMA_FORM,
    Bessel,
    Beta,
    Gamma,
    Gauss,
    Kernel,
    Power,
    Student,
    Tricomi,
)
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.monotone import image, invert
from derive.calculus.products import HIGHEST_EXPANDED_POWER, Powers, linear_in, powers_in, product_of, separate
from derive.calculus.tidy import tidy
from derive.core.nodes import IMPLICIT, SampleSummary
from derive.core.symbols import bound, size

MOST_CHANGES = 3
LARGEST_CHANGED = 200  # by symbols.size, of an integrand after a change of variable
MOST_VARYING_TERMS = 3  # in a sum that a change of variable might make a line or a quadratic


@dataclass(frozen=True)
class Change:
    """A new variable t = forward(x), so x = backward(t), which takes the interval to (low, high)."""

    t: sp.Symbol
    forward: sp.Expr
    backward: sp.Expr
    direction: int
    low: sp.Expr
    high: sp.Expr

    def applied(self, expr: sp.Expr, variable: sp.Symbol) -> sp.Expr:
        """The integrand in the new variable."""
        slope = derivative(self.backward, self.t)
        return (
            expr.xreplace({variable: self.backward, self.forward: self.t})
            * (factored(slope) if slope.is_Add else slope)
            * self.direction
        )

    def then(self, second: "Change") -> "Change":
        return replace(
            second,
            forward=second.forward.xreplace({self.t: self.forward}),
            backward=self.backward.xreplace({self.t: second.backward}),
            direction=self.direction * second.direction,
        )


@dataclass(frozen=True)
class Match:
    """expr dx = constant * kernel(t) dt."""

    constant: sp.Expr
    kernel: Kernel
    change: Change


def matches(expr: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> Iterator[Match]:
    """The kernel that the product is as it stands; or else each that it becomes after a few changes of variable."""
    # A search that fails is the longest, and each order of integration would repeat it.
    if (key := (expr, x, low, high)) in facts.unmatched:
        return
    found = _matches(expr, x, low, high, facts, 0)
    if (first := next(found, None)) is None:
        facts.unmatched.add(key)
    else:
        yield first
        yield from found


def _matches(expr: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int) -> Iterator[Match]:
    inside = facts.within(x, low, high)
    if depth and not low.is_Atom and facts.nonnegative(low):  # linear facts cannot tell it from x > 1/y and y > 0
        inside = inside.given(*between(sp.S.Zero, x, sp.oo))
    constant, powers = powers_in(expr, x, inside)
    if -x in powers and powers[-x].is_Integer and sp.exp(x**2, evaluate=False) in powers:  # a normal moment below zero
        powers[x] = powers.pop(-x)
        constant *= (-1) ** powers[x]
    if found := _standard(powers, x, low, high, facts):
        yield Match(constant * found[0], found[1], Change(x, x, x, 1, low, high))
    elif depth < MOST_CHANGES and all(_could_be_kernel(base, x) for base in powers):
        for change in changes(powers, x, low, high, facts):
            moved = change.applied(product_of(powers), x)
            if size(moved) > LARGEST_CHANGED:
                continue
            for match in _matches(moved, change.t, change.low, change.high, facts, depth + 1):
                yield Match(constant * match.constant, match.kernel, change.then(match.change))


def has_long_sum(expr: sp.Expr, x: sp.Symbol) -> bool:
    """Whether it has a sum of more unlike functions of x than any kernel has."""
    sums = (total.args for total in expr.atoms(sp.Add) if len(total.args) > MOST_VARYING_TERMS)
    kinds = ({term.as_independent(x, as_Add=False)[1] for term in terms} - {ONE} for terms in sums)
    return any(len(found) > MOST_VARYING_TERMS for found in kinds)


def _could_be_kernel(base: sp.Expr, x: sp.Symbol) -> bool:
    functions = base.atoms(sp.Function, SampleSummary, *IMPLICIT)
    return all(isinstance(f, sp.exp | sp.log) or not f.has(x) for f in functions) and not has_long_sum(base, x)


def _standard(powers: Powers, t: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> tuple[sp.Expr, Kernel] | None:
    """(constant, kernel), if the powers are a kernel as they stand."""
    exponent = {base.args[0]: rate for base, rate in powers.items() if isinstance(base, sp.exp)}
    others = {base: e for base, e in powers.items() if not isinstance(base, sp.exp) and base != t}
    p, slope = powers.get(t, sp.S.Zero) + 1, exponent.get(t, sp.S.Zero)
    polynomial, positive = p.is_Integer and 0 < p <= HIGHEST_ELEMENTARY_ORDER, facts.at_most(sp.S.Zero, low)
    if not others:
        if polynomial and t**2 in exponent and set(exponent) <= {t, t**2}:
            variance = factored(-1 / (2 * exponent[t**2]))
            mean = min(multiply_out(slope * variance), factored(slope * variance), key=sp.count_ops)
            return sp.exp(mean**2 / (2 * variance)), Gauss(mean, variance, int(p) - 1)
        if positive and not exponent:
            return ONE, Power(p)
        if (positive or polynomial) and set(exponent) <= {t}:
            return ONE, Gamma(p, -slope)
        if positive and set(exponent) == {t, 1 / t}:
            return ONE, Bessel(p, -slope, -exponent[1 / t])
    lines = {base: linear_in(base, t) for base in others}
    if len(others) == 1:
        ((base, power),) = others.items()
        # A small whole power is multiplied out instead, and a line that stands alone is the new variable.
        tricomi = power in range(-HIGHEST_GAMMA_FORM, 0) or not (p == 1 or power in range(HIGHEST_EXPANDED_POWER + 1))
        if (line := lines[base]) and tricomi and set(exponent) == {t} and (low, high) == (0, sp.oo):
            return line[1] ** power, Tricomi(p, -slope, line[0] / line[1], power)
        if polynomial and not exponent and (student := _student(base, power, t, low, high, facts)):
            return student[0], replace(student[1], moment=int(p) - 1)
    if not others or None in lines.values() or not (positive and facts.at_most(high, ONE)) or set(exponent) - {t}:
        return None
    return _beta(p, slope, {lines[base]: power for base, power in others.items()}, (low, high) == (0, 1), facts)


def _student(
    base: sp.Expr, power: sp.Expr, t: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts
) -> tuple[sp.Expr, Student] | None:
    """A power of a positive quadratic. On one side of its centre it is better taken as a beta kernel."""
    slope = linear_in(derivative(base, t), t) if base.is_polynomial(t) else None
    if not slope or not facts.positive(df := multiply_out(-2 * power - 1)) or not facts.positive(slope[1]):
        return None
    curvature, centre = multiply_out(slope[1] / 2), factored(-slope[0] / slope[1])
    if centre in (low, high) or (centre == 0 and facts.at_most(sp.S.Zero, low)):
        return None
    # The terms in t are often a weighted sum of squares, whose least value factors and so shows its sign.
    constant, varying = base.as_independent(t, as_Add=True)
    least = constant + factored(varying.xreplace({t: centre}))
    if not facts.positive(least) and not facts.positive(least := factored(least)):
        return None
    return least**power, Student(df, centre, sp.sqrt(least / (curvature * df)))


def _beta(p: sp.Expr, tilt: sp.Expr, lines: dict, whole: bool, facts: Facts) -> tuple[sp.Expr, Beta] | None:
    """t^(p - 1) * exp(tilt*t) times a power of each line (intercept, gradient), on all or part of (0, 1)."""
    constant, q, third = ONE, ONE, []
    for (intercept, gradient), power in lines.items():
        if not facts.positive(intercept):
            return None
        constant *= intercept**power
        if intercept + gradient == 0:
            q += power
        else:
            third.append((-gradient / intercept, -power))
    if not third:
        return constant, Beta(p, q, tilt)
    kernel, r = Beta(p, q, *third[0]), third[0][1]
    elementary = r.is_Integer and (r < 0 or (p.is_Integer and q.is_Integer and p + q - r < HIGHEST_ELEMENTARY_ORDER))
    if len(third) > 1 or tilt != 0 or elementary or not (whole or (kernel.is_scaled and facts.positive(1 - kernel.z))):
        return None
    return constant, kernel


def changes(powers: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> Iterator[Change]:
    """The monotone changes of variable that the product itself suggests."""
    inside = facts.within(x, low, high)
    for forward in dict.fromkeys(_suggestions(powers, x, high, inside)):
        if forward != x and (change := change_to(forward, x, low, high, facts)):
            yield change


def change_to(forward: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> Change | None:
    if not (values := image(forward, x, low, high, facts)):
        return None
    t, ends = bound(f"{x.name}'"), [end if end.is_Atom else tidy(end, facts) for end in (values.low, values.high)]
    solution = invert(forward, x, t, facts.within(x, low, high).within(t, *ends))
    return Change(t, forward, solution[0], values.direction, *ends) if solution else None


def _suggestions(powers: Powers, x: sp.Symbol, high: sp.Expr, inside: Facts) -> Iterator[sp.Expr]:
    """The parts of a product that might serve as the new variable.

    They are a lone logarithm, what stands in an exponent or in a sum, and a lone line. Of several lines, the two that
    vanish nearest to the interval are sent to 0 and 1, by a linear map or a ratio, which makes a beta kernel.
    """

    def positive(expr: sp.Expr) -> sp.Expr:
        return -expr if inside.sign(expr) == -1 else expr

    exponents = [base.args[0] for base in powers if isinstance(base, sp.exp)]
    bases = [base for base in powers if not isinstance(base, sp.exp)]
    lines = [base for base in bases if linear_in(base, x)]
    curves = [base for base in bases if base not in lines]
    inner = [factor for base in curves if base.is_Add for factor in separate(base, x, inside) if factor is not ONE]
    logs = sorted({log for e in exponents + curves for log in e.atoms(sp.log) if log.has(x)}, key=sp.default_sort_key)
    if len(logs) == 1:
        yield positive(logs[0]) if curves else logs[0]
    if inner or set(exponents) - {x}:
        yield from map(positive, sorted((inner or [e for e in exponents if e != x]), key=sp.count_ops)[:2])
    elif len(lines) == 1 and lines[0] != x:
        yield lines[0]
    elif len(lines) > 1 and not curves:
        rising = [line for line in lines if inside.positive(derivative(line, x))]
        falling = [line for line in lines if inside.sign(derivative(line, x)) == -1]
        roots = [-line.xreplace({x: sp.S.Zero}) / derivative(line, x) for line in rising + falling]
        starts = sorted(roots[: len(rising)], key=lambda r: -sum(inside.at_most(o, r) for o in roots[: len(rising)]))
        start = starts[0] if starts else sp.S.Zero
        if falling:
            yield (x - start) / (roots[len(rising)] - start)
        elif len(starts) > 1 and not exponents:
            if not high.is_infinite and len(starts) == 2:
                yield (x - start) / (high - start)
            yield (x - start) / (x - starts[1])
        elif start != 0:
            yield x - start
