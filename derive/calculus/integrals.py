"""Integrals in closed form: by recognising kernels, never by general integration.

The caller has made sure that the integral is finite (see convergence.py), and has put that among the facts.
"""

from collections.abc import Iterator
from itertools import chain

import sympy as sp

from derive.calculus.convergence import convergence
from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts
from derive.calculus.kernels import Gauss
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.pieces import Piece, has_kink, nonzero_pieces
from derive.calculus.products import HIGHEST_EXPANDED_POWER, Powers, linear_in, powers_in, product_of, separate
from derive.calculus.recognition import change_to, changes, has_long_sum, matches
from derive.calculus.tidy import tidy
from derive.core.nodes import SampleSummary, Sum
from derive.core.symbols import bound, unused_name

MOST_REWRITES = 4
_NOT_ELEMENTARY = (sp.Derivative, sp.Subs, sp.meijerg, sp.nan, sp.zoo)


def integrate(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
    """None where no closed form is found."""
    return integrate_against(expr, ONE, variable, low, high, facts)


def integrate_against(
    expr: sp.Expr, kernel: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts
) -> sp.Expr | None:
    """The integral of expr * kernel. Only expr is cut at its kinks and expanded into terms."""
    if has_kink(kernel, variable):
        expr, kernel = expr * kernel, ONE
    if (smooth := nonzero_pieces(expr, variable, low, high, facts)) is None:
        return None
    if smooth and smooth[0].expr != expr:  # that a piece lies in the interval may be hard to see from its own ends
        facts = facts.within(variable, low, high)
    values = [_of_piece(piece, kernel, variable, (low, high), facts) for piece in smooth]
    return None if any(value is None for value in values) else sp.Add(*values)


def _of_piece(
    piece: Piece, kernel: sp.Expr, x: sp.Symbol, ends: tuple[sp.Expr, sp.Expr], facts: Facts
) -> sp.Expr | None:
    part, low, high = piece
    # A cut that falls outside the interval sits on its end, so the piece must be integrable up to there.
    clipped = {own: end for own, end in zip((low, high), ends, strict=True) if own != end and own.has(sp.Max, sp.Min)}
    # Sums that the kernel shares, such as 1 - x, are better kept than multiplied out.
    shared = kernel is ONE or all(kernel.has(total) for total in part.atoms(sp.Add) if total.has(x))
    value = _of_product(part * kernel, x, low, high, facts, 0) if shared else None
    if value is None:
        terms = separate(part, x, facts.within(x, low, high))
        if not shared or terms != {part: ONE}:
            value = _of_terms(terms, kernel, x, low, high, facts, 0, [clipped.get(end, end) for end in (low, high)])
    if value is None or any(
        value.xreplace({own: end}).has(sp.nan, sp.zoo) for own, end in clipped.items() if end.is_finite
    ):
        return None
    return value


def _of_terms(
    terms: dict[sp.Expr, sp.Expr],
    kernel: sp.Expr,
    x: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    facts: Facts,
    depth: int,
    reach: list[sp.Expr] | None = None,
) -> sp.Expr | None:
    total, (start, end) = sp.S.Zero, reach or (low, high)
    for factor, coefficient in terms.items():
        # Terms may diverge although their sum does not.
        if len(terms) > 1 and convergence(factor * kernel, x, start, end, facts) is not sp.true:
            return None
        if (value := _of_product(factor * kernel, x, low, high, facts, depth)) is None:
            return None
        total += coefficient * value
    return total


def _of_product(expr: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int) -> sp.Expr | None:
    constant, powers = powers_in(expr, x, facts.within(x, low, high))
    # A long sum can only be multiplied out. No rewriting removes one that stands under any other power.
    if any(has_long_sum(base, x) for base, e in powers.items() if e not in range(HIGHEST_EXPANDED_POWER + 1)):
        return None
    for value in _attempts(powers, x, low, high, facts, depth):
        if value is not None and not value.has(*_NOT_ELEMENTARY):
            return constant * value
    return None


def _attempts(
    powers: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int
) -> Iterator[sp.Expr | None]:
    """Each way to integrate one product: by a derivative in an exponent, as a kernel, or after a rewriting."""
    inside, expr = facts.within(x, low, high), product_of(powers)
    whole = {b: e for b, e in powers.items() if e.is_Integer and 0 < e <= HIGHEST_EXPANDED_POWER}
    # A logarithm that is negative stands as the base -log(u).
    logs = {base: e for base, e in whole.items() if isinstance(-base if base.is_Mul else base, sp.log)}
    sums = {
        base: e for base, e in whole.items() if base.is_Add or (base in logs and len(separate(base, x, inside)) > 1)
    }
    if logs and not sums.keys() & logs.keys():
        yield _by_differentiating(powers, logs, x, low, high, facts, depth)
    # Between finite ends a rational function has an elementary integral, which an incomplete beta function would hide.
    elementary = not (low.is_infinite or high.is_infinite) and all(
        e.is_Integer and abs(e) <= 4 for e in powers.values()
    )
    if early := depth < MOST_REWRITES and elementary and set(powers) - {x} and expr.is_rational_function(x):
        yield from _rewritten(powers, whole, sums, x, low, high, facts, depth)
    for match in matches(expr, x, low, high, facts):
        value = match.kernel.integral(match.change.low, match.change.high, facts)
        yield None if value is None else match.constant * value
    if depth < MOST_REWRITES and not early:
        yield from _rewritten(powers, whole, sums, x, low, high, facts, depth)
    if depth == 0:
        yield _by_series(powers, x, low, high, facts)


def _rewritten(
    powers: Powers, whole: Powers, sums: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int
) -> Iterator[sp.Expr | None]:
    """By other integrals. `whole` has the small whole powers, and `sums` those of them that can be multiplied out."""
    inside, expr = facts.within(x, low, high), product_of(powers)
    if sums:
        # A sum that vanishes at an end belongs to the kernel, as 1 - t does; the others are multiplied out first.
        ends = [end for end in (low, high) if not end.is_infinite]
        loose = {b: e for b, e in sums.items() if all(b.xreplace({x: end}) != 0 for end in ends)} or sums
        rest = product_of({base: e for base, e in powers.items() if base not in loose})
        yield _of_terms(separate(product_of(loose), x, inside), rest, x, low, high, facts, depth + 1)
        return
    if expr.is_rational_function(x) and len(powers) > 1 and all(linear_in(base, x) for base in powers):
        yield _by_partial_fractions(powers, x, low, high, facts, depth)
    if (low, high) == (-sp.oo, sp.oo):
        yield _by_convolution(powers, x, facts)
        yield _by_folding(powers, x, facts, depth)
    # After a change of variable a power may turn into a logarithm or a polynomial, which no kernel matches directly.
    if depth < 2 and whole:
        shifts = filter(None, (change_to(b, x, low, high, facts) for b in _awkward_lines(powers, whole, x)))
        for change in chain(shifts, changes(powers, x, low, high, facts)):
            yield _of_product(change.applied(expr, x), change.t, change.low, change.high, facts, depth + 1)


def _awkward_lines(powers: Powers, whole: Powers, x: sp.Symbol) -> list[sp.Expr]:
    """The one linear expression that stands under a logarithm or a power that cannot be multiplied out."""
    bases = [base for base in powers if base not in whole and not isinstance(base, sp.exp)]
    bases += [log.args[0] for base in whole for log in base.atoms(sp.log) if log.has(x)]
    return bases[:1] if len(set(bases)) == 1 and bases[0] != x and linear_in(bases[0], x) else []


def _by_differentiating(
    powers: Powers, logs: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int
) -> sp.Expr | None:
    """log(u)^m is the m-th derivative of u^e in e, at e = 0."""
    rest = product_of({base: e for base, e in powers.items() if base not in logs})
    orders = {}
    for i, (base, order) in enumerate(logs.items()):
        sign, log = base.as_coeff_Mul()
        nudge = bound(f"nudge_{depth}_{i}")
        rest *= sign**order * log.args[0] ** nudge
        orders[nudge] = order
    # The integral is smooth in e, so what holds strictly at e = 0 holds near it.
    value = (
        _of_product(rest, x, low, high, facts.given(*(sp.Eq(nudge, 0) for nudge in orders)), max(depth + 1, 2))
        if depth < MOST_REWRITES
        else None
    )
    if value is None or any(f.has(*orders) and not isinstance(f, sp.gamma | sp.exp) for f in value.atoms(sp.Function)):
        return None
    for nudge, order in orders.items():
        for _ in range(order):
            value = derivative(value, nudge)
        value = value.xreplace({nudge: sp.S.Zero})
    return value


def _by_series(powers: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> sp.Expr | None:
    """exp(c*R) = the sum of c^j * R^j/j!, for a reliability R = exp(-H). As R < 1, the terms fall factorially."""
    inside = facts.within(x, low, high)
    nested = [base for base in powers if isinstance(base, sp.exp) and isinstance(base.args[0], sp.exp)]
    if len(nested) != 1 or inside.sign(exponent := nested[0].args[0].args[0]) != -1:
        return None
    rest = product_of({base: e for base, e in powers.items() if base not in nested})
    if convergence(rest, x, low, high, facts) is not sp.true:
        return None
    j = bound(unused_name("j", {s.name for s in product_of(powers).free_symbols}))
    known = facts.given(j >= 0)
    term = _of_product(rest * sp.exp(j * exponent), x, low, high, known, MOST_REWRITES)
    # A sum over the rows leaves an outer integral, under which a second integral is quicker than a series.
    if term is None or term.has(sp.Piecewise, SampleSummary):
        return None
    return Sum(powers[nested[0]] ** j / sp.factorial(j) * tidy(term, known), (j, 0, sp.oo))


def _by_partial_fractions(
    powers: Powers, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, depth: int
) -> sp.Expr | None:
    """1/(u*v) = (u'/u - v'/v)/(u'*v - v'*u) for linear u and v, whose last bracket is a constant."""
    below = [base for base, e in powers.items() if e < 0]
    if len(below) != 2 or sum(abs(e) for e in powers.values()) > 4:
        return None
    u, v = below
    gap = multiply_out(derivative(u, x) * v - derivative(v, x) * u)
    if not facts.nonzero(gap):
        return None
    return _of_terms(
        {v: derivative(u, x) / gap, u: -derivative(v, x) / gap}, product_of(powers), x, low, high, facts, depth + 1
    )


def _by_convolution(powers: Powers, x: sp.Symbol, facts: Facts) -> sp.Expr | None:
    """Under a normal law, E[erf(c + d*x)] = erf((c + d*mean)/sqrt(1 + 2*d^2*variance)); and so for erfc."""
    steps = [base for base, e in powers.items() if isinstance(base, sp.erf | sp.erfc) and e == 1]
    if len(steps) != 1 or not (line := linear_in(steps[0].args[0], x)):
        return None
    match = next(matches(product_of(powers) / steps[0], x, -sp.oo, sp.oo, facts), None)
    if not match or not isinstance(normal := match.kernel, Gauss) or normal.moment or match.change.forward != x:
        return None
    smoothed = steps[0].func((line[0] + line[1] * normal.mean) / sp.sqrt(1 + 2 * line[1] ** 2 * normal.variance))
    total = normal.integral(-sp.oo, sp.oo, facts)
    return None if total is None else match.constant * total * smoothed


def _by_folding(powers: Powers, x: sp.Symbol, facts: Facts, depth: int) -> sp.Expr | None:
    """Over the whole line: about the centre of a quadratic, as the sum of the two halves."""
    quadratics = [b for b in powers if b.is_polynomial(x) and linear_in(derivative(b, x), x)]
    if len(quadratics) > 1 or not (quadratics or any(base.has(sp.Abs) or isinstance(base, sp.exp) for base in powers)):
        return None
    line = linear_in(derivative(quadratics[0], x), x) if quadratics else None
    centre, t = (-line[0] / line[1] if line else sp.S.Zero), bound(f"{x.name}'")
    if centre == 0 and sp.exp(x, evaluate=False) in powers:
        return None
    total = sp.S.Zero
    for side in (1, -1):
        half = sp.Mul(*(multiply_out(b.xreplace({x: centre + side * t})) ** e for b, e in powers.items()))
        if (value := _of_product(half, t, sp.S.Zero, sp.oo, facts, depth + 1)) is None:
            return None
        total += value
    return total
