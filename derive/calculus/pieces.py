"""Kinks and jumps become bounds: an interval is cut into pieces, on each of which the expression is smooth."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from derive.calculus.factoring import factored
from derive.calculus.facts import ALLOWED, NONZERO, Facts
from derive.calculus.linear import ONE
from derive.calculus.monotone import Image, image, invert
from derive.calculus.products import separate
from derive.calculus.tidy import tidy
from derive.core.nodes import columns_of

KINKS = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Rel)
MOST_PIECES = 12


class Piece(NamedTuple):
    """Never low > high; but low may equal high at some values of the symbols, where a cut falls outside."""

    expr: sp.Expr
    low: sp.Expr
    high: sp.Expr


class Uncuttable(Exception):
    """Where the kinks lie is not known in closed form."""


def has_kink(expr: sp.Expr, variable: sp.Symbol) -> bool:
    return any(kink.has(variable) for kink in expr.atoms(*KINKS))


def pieces(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[Piece]:
    """The pieces in order, neighbours with one expression joined."""
    found: list[Piece] = []
    for count, piece in enumerate(_cut(Piece(expr, low, high), variable, facts)):
        if count > MOST_PIECES:
            raise Uncuttable
        if found and found[-1].expr == piece.expr:
            piece = piece._replace(low=found.pop().low)
        found.append(piece)
    return found


def nonzero_pieces(expr: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[Piece] | None:
    """Those on which the expression is not 0; None if the kinks cannot be located."""
    try:
        return [piece for piece in pieces(expr, variable, low, high, facts) if piece.expr != 0]
    except Uncuttable:
        return None


def _cut(piece: Piece, variable: sp.Symbol, facts: Facts) -> Iterator[Piece]:
    kinks = [k for k in piece.expr.atoms(*KINKS) if k.has(variable) and not any(has_kink(a, variable) for a in k.args)]
    # A kink in a sum over rows lies elsewhere in each row, so it is left to the quadrature.
    columns = columns_of(piece.expr)
    if not (kinks := [kink for kink in kinks if not kink.has(*columns)]):
        yield piece
        return
    kink = min(kinks, key=sp.default_sort_key)
    switch = kink.args[0] if isinstance(kink, sp.Abs | sp.sign) else kink.args[0] - kink.args[1]
    for sign, low, high in sign_runs(switch, variable, piece.low, piece.high, facts):
        yield from _cut(Piece(piece.expr.xreplace({kink: _branch(kink, sign)}), low, high), variable, facts)


def _branch(kink: sp.Basic, sign: int) -> sp.Basic:
    if isinstance(kink, sp.Abs | sp.sign):
        return sign * (kink.args[0] if isinstance(kink, sp.Abs) else ONE)
    if kink.is_Relational:
        return sp.true if sign in ALLOWED[kink.rel_op] else sp.false
    first_wins = (sign > 0) == isinstance(kink, sp.Max)
    return kink.func(kink.args[0 if first_wins else 1], *kink.args[2:])


def sign_runs(switch: sp.Expr, variable: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts) -> list[Piece]:
    """The parts of the interval on which `switch` keeps one sign; each piece's expr is that sign.

    A constant plus a multiple of one monotone function changes sign once, at a point found by inverting that function.
    Anything else must split into two factors, whose runs are combined.
    """
    inside = facts.within(variable, low, high)
    signs = inside.signs(switch)
    if not signs >= NONZERO:
        return [Piece(sp.S(sum(signs)), low, high)]
    terms = separate(switch, variable, inside)
    if len(terms) == 2 and ONE not in terms and (divisor := next(filter(inside.positive, terms), None)):
        terms = separate(sp.Add(*(c * f / divisor for f, c in terms.items())), variable, inside)
    constant = terms.pop(ONE, sp.S.Zero)
    if len(terms) == 1:
        ((factor, slope),) = terms.items()
        if (sign := facts.sign(slope)) and (values := image(factor, variable, low, high, facts)):
            cut = _preimage(factor, variable, -constant / slope, values, Piece(switch, low, high), facts)
            after = sp.S(sign * values.direction)
            return [run for run in (Piece(-after, low, cut), Piece(after, cut, high)) if run.low != run.high]
    left, right = _two_factors(switch, variable, terms | {ONE: constant}, facts)
    return [
        Piece(outer.expr * inner.expr, inner.low, inner.high)
        for outer in sign_runs(left, variable, low, high, facts)
        for inner in sign_runs(right, variable, outer.low, outer.high, facts)
    ]


def _two_factors(
    switch: sp.Expr, variable: sp.Symbol, terms: dict[sp.Expr, sp.Expr], facts: Facts
) -> tuple[sp.Expr, sp.Expr]:
    product = factored(switch)
    varying = [f for f in sp.Mul.make_args(product) if f.has(variable)]
    if len(varying) > 1:
        return varying[0], product / varying[0]
    if varying and varying[0].is_Pow and varying[0].exp.is_odd:
        return varying[0].base, product / varying[0]
    if variable**2 in terms and set(terms) <= {ONE, variable, variable**2} and facts.sign(top := terms[variable**2]):
        centre = -terms.get(variable, 0) / (2 * top)
        if facts.nonnegative(square := tidy(centre**2 - terms[ONE] / top, facts)):
            reach = tidy(sp.sqrt(square), facts)
            return variable - centre + reach, top * (variable - centre - reach)
    raise Uncuttable


def _preimage(factor: sp.Expr, variable: sp.Symbol, level: sp.Expr, values: Image, on: Piece, facts: Facts) -> sp.Expr:
    """Where the monotone `factor` reaches `level`; the nearer end of the interval if it never does."""
    ends = (on.low, on.high)[:: values.direction]
    if facts.at_most(level, values.low):
        return ends[0]
    if facts.at_most(values.high, level):
        return ends[1]
    clipped = level
    for value, end, side in zip((values.low, values.high), ends, (1, -1), strict=True):
        if not value.is_infinite and not facts.nonnegative(side * (level - value)):
            if end.is_infinite:
                raise Uncuttable
            clipped = (sp.Max if side > 0 else sp.Min)(clipped, value)
    solution = invert(factor, variable, clipped, facts.within(variable, on.low, on.high))
    if solution is None:
        raise Uncuttable
    return tidy(solution[0], facts)
