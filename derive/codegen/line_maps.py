"""An interval taken to the whole line, and how a log density changes from its peak, without cancellation."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p
from sympy.core.relational import Relational

from derive.codegen.canonical import StirlingRest
from derive.codegen.methods import Either
from derive.core.nodes import IMPLICIT, SampleSum, Search, columns_of

_KINKED = (sp.Piecewise, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.frac)


class Deferred(Search):
    """Deferred(values, (), number): stands for a search, with these values for its symbols."""


@dataclass(frozen=True)
class Interval:
    """A point of it is given by its odds: its distance from the one finite end, or the ratio of those from both.

    The logarithm of the odds runs over the whole line. Where neither end is finite, the odds are the point itself.
    """

    x: sp.Symbol
    low: sp.Expr
    high: sp.Expr

    @classmethod
    def of(cls, node: Search) -> "Interval":
        return cls(*node.intervals[0])

    @property
    def finite_ends(self) -> list[sp.Expr]:
        return [end for end in (self.low, self.high) if not end.is_infinite]

    @property
    def distances(self) -> list[sp.Expr]:
        """From each finite end."""
        return [self.x - end if end == self.low else end - self.x for end in self.finite_ends]

    @property
    def jacobian(self) -> sp.Expr:
        return sp.Mul(*self.distances) / (self.high - self.low if len(self.distances) == 2 else 1)

    def odds(self, coordinate: sp.Expr) -> sp.Expr:
        return sp.exp(coordinate) if self.distances else coordinate

    def moved(self, odds: sp.Expr, step: sp.Expr) -> sp.Expr:
        return odds * sp.exp(step) if self.distances else odds + step

    def step_to(self, point: sp.Expr, odds: sp.Expr) -> sp.Expr:
        """The step along the line from `odds` to a point inside the interval."""
        if not self.distances:
            return point - odds
        near, *far = (distance.xreplace({self.x: point}) for distance in self.distances)
        return sp.log(near / sp.Mul(odds, *far))

    def put(self, expr: sp.Expr, point: sp.Expr) -> sp.Expr:
        """The expression with a point for x, except where an inner integral or search has bound x again."""
        return expr.xreplace(self._protected(expr) | {self.x: point})

    def _protected(self, expr: sp.Expr) -> dict[sp.Basic, sp.Basic]:
        return {part: part for part in expr.atoms(*IMPLICIT) if self.x not in part.free_symbols}

    def at(self, expr: sp.Expr, odds: sp.Expr) -> sp.Expr:
        """The expression at a point. A distance from an end is written directly, so that it keeps its digits."""
        if len(self.distances) < 2:
            point = odds if not self.distances else self.high - odds if self.low.is_infinite else self.low + odds
            return self.put(expr, point)
        above = (self.high - self.low) / (1 + odds)
        sums = (part for part in expr.atoms(sp.Add) if self.is_distance_from(part, self.high))
        direct = {part: -part.coeff(self.x) * above for part in sums}
        return expr.xreplace(self._protected(expr) | direct | {self.x: self.low + above * odds})

    def change(self, expr: sp.Expr, odds: sp.Expr, step: sp.Expr, moved: sp.Expr) -> sp.Expr:
        """expr(moved) - expr(odds), where a step leads from one to the other. Each rule works on the change of a part.

        A log density of size n changes by about 1 over its peak, through terms of size sqrt(n). So the rounding error
        is that of sqrt(n), where a subtraction would leave that of n.
        """

        def then(e: sp.Expr) -> sp.Expr:
            return self.at(e, odds)

        def now(e: sp.Expr) -> sp.Expr:
            return self.at(e, moved)

        def of_log(e: sp.Expr) -> sp.Expr:
            if self.is_distance(e):
                if len(self.distances) == 1:
                    return step
                return -log1p((expm1(-step) if self.is_distance_from(e, self.low) else odds * expm1(step)) / (1 + odds))
            near = log1p(of(e) / then(e))
            return Either(near, sp.log(now(e) / then(e))) if is_steep(e) else near

        def is_steep(e: sp.Expr) -> bool:
            """Within the peak, a part of it may rise or fall so far that its change is no better known than it is."""
            return any(p.exp.has(self.x) for p in e.atoms(sp.Pow, sp.exp))

        def of(e: sp.Expr) -> sp.Expr:
            constant, varying = e.as_independent(self.x, as_Add=False)
            if self.x not in e.free_symbols:
                return sp.S.Zero
            if e == self.x:
                return self._change_of_x(odds, step)
            if e.is_Add:
                return sp.Add(*map(of, e.args))
            if constant != 1:
                return constant * of(varying)
            if e.is_Mul:
                first, rest = e.as_two_terms()
                by_parts = of(first) * now(rest) + then(first) * of(rest)
                return Either(by_parts, now(e) - then(e)) if is_steep(e) else by_parts
            if isinstance(e, SampleSum):
                return SampleSum(of(e.term), e.columns)
            if isinstance(e, sp.log):
                return of_log(e.args[0])
            if isinstance(e, sp.loggamma):
                (z,) = e.args
                rests = StirlingRest(now(z)) - StirlingRest(then(z))
                return (now(z) - sp.S.Half) * of_log(z) + of(z) * (sp.log(then(z)) - 1) + rests
            if isinstance(e, sp.exp):
                return then(e) * expm1(of(e.exp))
            if e.is_Pow and e.exp.is_Integer and self.is_distance(e.base):
                return then(e) * expm1(e.exp * of_log(e.base))
            if e.is_Pow and e.exp in (2, 3, 4):
                return of(e.base) * sum(now(e.base) ** k * then(e.base) ** (e.exp - 1 - k) for k in range(e.exp))
            if e.is_Pow and e.exp in (-1, -2):
                return -of(1 / e) * now(e) * then(e)
            if e.is_Pow and not e.exp.is_Integer:
                return then(e) * expm1(of(e.exp * sp.log(e.base)))
            return now(e) - then(e)

        return of(expr)

    def cuts(self, expr: sp.Expr) -> tuple[list[sp.Expr], list[sp.Expr]]:
        """Where the expression may jump, bend or have a narrow spike: points, and functions that vanish there."""
        points, unsolved = [], []
        for function in dict.fromkeys(f for whole in self._switches(expr) for f in self._branches(whole)):
            solutions = solutions_of(function, sp.S.Zero, self.x)
            if solutions is None:
                unsolved += [] if -function in unsolved else [function]
            else:
                points += [x for x in solutions if not x.has(sp.I, sp.zoo, sp.nan, sp.oo, -sp.oo)]
        return [x for x in dict.fromkeys(points) if x not in (self.low, self.high)], unsolved

    def cuts_at_rows(self, expr: sp.Expr) -> list[SampleSum]:
        """Where a sum over the observations may jump or bend, as under a Laplace law. Each term is one row's point."""
        sums = (s for s in sp.ordered(expr.atoms(SampleSum)) if s.term.has(*_KINKED))
        found = (SampleSum(point, s.columns) for s in sums for point in self.cuts(s.term)[0] if point.has(*s.columns))
        return [cut for cut in dict.fromkeys(found) if cut.free_symbols <= expr.free_symbols]

    def hides_kinks(self, expr: sp.Basic) -> bool:
        """Whether it may have some that `cuts` does not find."""
        inner = (part for part in expr.atoms(*IMPLICIT, SampleSum) if self.x in part.free_symbols)
        steps = (part for part in expr.atoms(sp.floor, sp.ceiling, sp.frac) if self.x in part.free_symbols)
        return any(part.has(Deferred, *_KINKED) for part in inner) or any(True for _ in steps)

    def _branches(self, function: sp.Expr) -> Iterator[sp.Expr]:
        """The function on each side of its own kinks."""
        kinks = [k for k in sp.ordered(function.atoms(sp.Abs, sp.Max, sp.Min)) if self.x in k.free_symbols]
        if not (kinks := [kink for kink in kinks if kink.free_symbols <= function.free_symbols]):
            yield from [function] if self.x in function.free_symbols else []
            return
        kink = kinks[-1]
        for branch in (kink.args[0], -kink.args[0]) if isinstance(kink, sp.Abs) else kink.args:
            yield from self._branches(function.xreplace({kink: branch}))

    def _switches(self, expr: sp.Basic) -> Iterator[sp.Expr]:
        if self.x not in expr.free_symbols:
            return
        if isinstance(expr, (*IMPLICIT, SampleSum)):
            inside = (function for part in expr.args for function in self._switches(part))
            yield from (
                function for function in inside if function.free_symbols <= expr.free_symbols - columns_of(expr)
            )
            return
        if is_guarded(expr):
            yield from self._switches(expr.args[0].expr)
            return
        found = []
        if isinstance(expr, Relational):
            found = [expr.lhs - expr.rhs]
        elif isinstance(expr, sp.Abs | sp.sign | sp.Heaviside):
            found = [expr.args[0]]
        elif isinstance(expr, sp.Max | sp.Min):
            found = [p - q for p, q in combinations(expr.args, 2)]
        elif isinstance(expr, sp.log) or (expr.is_Pow and not (expr.exp.is_Integer and expr.exp > 0)):
            found = [p.base for p in sp.ordered(expr.args[0].atoms(sp.Pow)) if p.exp.is_even and p.base.is_Add]
        elif is_notch(expr):
            found = [p.base for p in sp.ordered(expr.atoms(sp.Pow)) if p.exp.is_even]
        yield from (function for function in found if self.x in function.free_symbols)
        for part in expr.args:
            yield from self._switches(part)

    def is_distance(self, expr: sp.Expr) -> bool:
        """Whether it is a multiple of the distance from a finite end."""
        return self.is_distance_from(expr, self.low) or self.is_distance_from(expr, self.high)

    def is_distance_from(self, expr: sp.Expr, end: sp.Expr) -> bool:
        slope = expr.coeff(self.x)
        if end.is_infinite or slope == 0 or self.x in slope.free_symbols:
            return False
        return sp.expand_mul(expr - slope * (self.x - end), deep=False) == 0

    def _change_of_x(self, odds: sp.Expr, step: sp.Expr) -> sp.Expr:
        if not self.distances:
            return step
        if len(self.distances) == 1:
            return (-1 if self.low.is_infinite else 1) * odds * expm1(step)
        return (self.high - self.low) * odds * expm1(step) / ((1 + odds) * (1 + odds * sp.exp(step)))


def is_guarded(expr: sp.Basic) -> bool:
    """It has one finite case. An integral that meets the other diverges, so the test needs no cut."""
    return isinstance(expr, sp.Piecewise) and expr.args[1:] == ((sp.oo, sp.true),)


def is_notch(expr: sp.Basic) -> bool:
    """As 1 - exp(-x^2) is. It raises no peak, and its two terms would cancel if they were integrated apart."""
    if not expr.is_Add:
        return False
    number, rest = expr.as_coeff_Add()
    bump = -rest / number if number else None
    return isinstance(bump, sp.exp) and bump.exp.could_extract_minus_sign()


def solutions_of(f: sp.Expr, target: sp.Expr, x: sp.Symbol) -> list[sp.Expr] | None:
    """Formulas that include every x at which f is `target`, if undoing its operations one by one shows them."""
    if f == x:
        return [target]
    varying = [part for part in f.args if x in part.free_symbols]
    if len(varying) != 1:
        linear = f.is_polynomial(x) and sp.degree(f, x) == 1
        return [(target - f.xreplace({x: sp.S.Zero})) / f.diff(x)] if linear else None
    (inner,), rest = varying, [part for part in f.args if part not in varying]
    if f.is_Add or f.is_Mul:
        targets = [target - sp.Add(*rest) if f.is_Add else target / sp.Mul(*rest)]
    elif isinstance(f, sp.exp | sp.log):
        targets = [sp.log(target) if isinstance(f, sp.exp) else sp.exp(target)]
    elif f.is_Pow and inner == f.exp:
        targets = [sp.log(target) / sp.log(f.base)]
    elif isinstance(f, sp.Abs) or (f.is_Pow and f.exp != -1):
        size = target if isinstance(f, sp.Abs) else sp.Abs(target) ** (1 / f.exp)
        targets = [size, -size] if isinstance(f, sp.Abs) or f.exp.is_Integer else [size]
    elif f.is_Pow:
        targets = [1 / target]
    else:
        return None
    found = [solutions_of(inner, value, x) for value in targets if not value.has(sp.I, sp.zoo, sp.nan)]
    return None if None in found else [point for points in found for point in points or ()]
