"""The verdict on a claim about a density: its values on the support, and that it has none beyond."""

from dataclasses import replace
from functools import cached_property

import sympy as sp
from mpmath import mpf

from derive.core.explanation import phrase
from derive.core.symbols import Call, conjuncts, indicator, substitute, symbol, unused_name
from derive.errors import DeriveError
from derive.verify.case import Case
from derive.verify.formulas import Equality
from derive.verify.opinion import confirms
from derive.verify.region import Region
from derive.verify.screen import Screen
from derive.verify.survey import Trial, values_at
from derive.verify.verdicts import Counterexample, Judgement, Point

_POINTS = 8  # beyond each end of the support
_FAR = 10**6


def judge_density(case: Case) -> Judgement:
    if case.claim.proportional:
        return _Proportion(case).judgement()
    return _Density(case, case.truth.expr, case.region).judgement()


def _variables(case: Case) -> list[sp.Symbol]:
    assert case.density is not None
    variables = [case.where.get(x, x) for x in case.density.variables]
    if case.claim.proportional and not all(x.is_Symbol for x in variables):
        raise DeriveError("A kernel is a function of its variables, which `where` may only rename.")
    return [x for x in variables if x.is_Symbol]


class _Density(Equality):
    def judgement(self) -> Judgement:
        found = super().judgement()
        if found.verdict == "refuted" or not (stray := self.stray(self.formula)):
            return found
        point, value = stray
        shown = self.case.shown(point, self.case.meaning(self.formula), self._support)
        return Judgement(
            "refuted",
            phrase("Its support is wrong: the density is 0 unless {}.", self._support),
            Counterexample(shown, mpf(0), value, confirms(self.case, self.claim.quantity, point), certified=True),
            repair=self.repair(Screen(point, self.case.meaning), lambda value: value.is_zero()),
            derived=self.case.truth.expr * indicator(self._support),
        )

    def is_right(self, formula: sp.Expr) -> bool:
        return super().is_right(formula) and not self.stray(formula)

    @cached_property
    def _support(self) -> sp.Basic:
        assert self.case.density is not None
        return self.case.derived(self.case.density.support).expr

    @cached_property
    def _beyond(self) -> list[tuple[sp.Symbol, int, Region]]:
        """For each end of the support: its variable, its side, and the points past it."""
        case, variables, ends = self.case, _variables(self.case), conjuncts(self._support)
        own = [case.printed(relation).expr for relation in case.claim.assume]
        others = [c for c in case.conditions if not c.relation.has(*variables)]
        found = []
        for end in (end for end in ends if hasattr(end, "lts")):
            if x := next((x for x in variables if x in (end.lts, end.gts)), None):
                rest = [other for other in ends if other != end]
                found.append(
                    (x, 1 if x == end.lts else -1, case.region_of(others).given(*own, *rest, end.lts > end.gts))
                )
        return found

    def stray(self, formula: sp.Expr) -> tuple[Point, mpf] | None:
        """A point off the support at which the claim gives weight.

        A bare formula is understood on the support, so an end is tested only where the claim states one of its own.
        """
        stated = [self.case.printed(r).expr for r in self.claim.beside if r.has(*_variables(self.case))]
        if not (stated or formula.has(Call, sp.Piecewise)):
            return None
        claimed = self.case.meaning(formula) * indicator(sp.And(*stated))
        gates = sp.And(*(gate.args[0].cond for gate in claimed.atoms(sp.Piecewise) if gate.args[-1].expr == 0))
        for x, side, region in self._beyond:
            claimed_there = region.given(gates)
            points = [*claimed_there.simple[:_POINTS], *claimed_there.spread(_POINTS, 1), *region.spread(_POINTS, 1)]
            for point, value in values_at(claimed, points, 10):
                far = gates.xreplace(point | {x: sp.Integer(side * _FAR)})
                if value > 0 and (formula.has(Call) or far is sp.false or any(r.has(x) for r in stated)):
                    return point, value
        return None


class _Proportion(_Density):
    """Proportional functions have the same ratio between any two points."""

    def __init__(self, case: Case) -> None:
        taken = {s.name for s in case.symbols}
        self.second = {x: symbol(unused_name(x.name, taken)) for x in _variables(case)}
        also = (relation.xreplace(self.second) for relation in case.region.relations)
        whole = {*case.region.whole, *(other for x, other in self.second.items() if x in case.region.whole)}
        relations = [*case.region.relations, *also, *(sp.Ne(*pair) for pair in self.second.items())]
        super().__init__(case, self.ratio(case.truth.expr), Region(relations, case.symbols, whole))

    def ratio(self, density: sp.Expr) -> sp.Expr:
        return density / substitute(density, self.second)

    def meaning(self, formula: sp.Expr) -> sp.Expr:
        return self.ratio(self.case.meaning(formula))

    def _both(self, point: Point) -> tuple[Point, Point]:
        return point, point | {x: point[other] for x, other in self.second.items()}

    def confirmed(self, trial: Trial) -> bool:
        return all(confirms(self.case, self.claim.quantity, point) for point in self._both(trial.point))

    def screen(self, point: Point) -> Screen:
        first, second = self._both(point)
        return Screen(first, self.case.meaning, over=Screen(second, self.case.meaning))

    def refuted(self, failure: Trial) -> Judgement:
        first, second = (sp.Tuple(*side) if side[1:] else side[0] for side in zip(*self.second.items(), strict=True))
        reason = phrase("The ratio of its values at {} and {} is wrong.", first, second)
        return replace(super().refuted(failure), reason=reason, derived=self.case.truth.expr)
