"""How a range moves with one hyperparameter, and what it tends to at the ends of that one's domain."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from derive.calculus.conditions import essential
from derive.calculus.domain import solution_interval
from derive.calculus.facts import without
from derive.calculus.growth import limit_at
from derive.calculus.pieces import has_kink
from derive.calculus.slope_signs import LARGEST_STUDIED, signs_by_slope, weak_sign
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Phrase, phrase
from derive.core.symbols import size, symbol
from derive.formula import Formula
from derive.numeric.evaluate import holds
from derive.robust.classes import Box

CASE = phrase("this is the case that the values fall in")


@dataclass(frozen=True)
class Sensitivity:
    formula: Formula
    hyperparameter: sp.Symbol
    direction: int | None  # 1, -1, or 0 if it has no effect; None if nothing was proved
    limits: tuple[tuple[sp.Expr, sp.Expr], ...]  # an end of the domain, and the limit there

    @property
    def case(self) -> list[sp.Basic]:
        """What singles out the branch that was studied, if the range has several."""
        return [condition.relation for condition in self.formula.known if condition.reason == CASE]

    @property
    def findings(self) -> list[Phrase]:
        name, h = symbol(self.formula.name), self.hyperparameter
        words = {
            1: "{} rises with {}: its derivative is never negative",
            -1: "{} falls as {} grows: its derivative is never positive",
            0: "{} does not depend on {}",
            None: "No one direction was proved for {} as {} grows",
        }
        limits = [phrase("As {} tends to {}, it tends to {}", h, end, value) for end, value in self.limits]
        return [phrase(words[self.direction], name, h), *limits]


def on_branch(formula: Formula, values: Mapping[str, Any]) -> Formula:
    """The one case of a formula that the values fall in, with that as a condition; or all of it, if they do not say."""
    if not isinstance(formula.expr, sp.Piecewise):
        return formula
    numbers = {symbol(name): value for name, value in values.items()}
    passed: list[sp.Basic] = []
    for value, when in formula.expr.args:
        if not when.free_symbols <= numbers.keys():
            break
        if holds(when, numbers):
            known = essential([*formula.known, *(Condition(r, CASE) for r in (*passed, when))])
            return replace(formula, short=value, definitions={}, known=known)
        passed.append(~when)
    return formula


def sensitivity(formula: Formula, h: sp.Symbol, box: Box) -> Sensitivity:
    expr, facts = formula.expr, formula.facts
    if h not in expr.free_symbols:
        return Sensitivity(formula, h, 0, ())
    if not formula.closed_form or size(expr) > LARGEST_STUDIED:
        return Sensitivity(formula, h, None, ())
    # A range is 0 for a class of one member, and so is its derivative.
    anchors = [(high, low) for low, high in box.values() if high.is_Symbol]
    anchors += [(low, high) for low, high in box.values() if low.is_Symbol]
    # A range is not negative, so a factor of it that is free of h need not have its sign proved.
    varying = expr.as_independent(h, as_Add=False)[1]
    slope = varying.diff(h) * facts.sign(varying) if varying != expr and facts.sign(varying) else expr.diff(h)
    direction = None if has_kink(expr, h) else weak_sign(signs_by_slope(slope, facts, anchors))
    rest = without(facts, h)
    bounds = [c.relation for c in formula.known if c.relation.has(h) and not isinstance(c.relation, sp.Ne)]
    domain = solution_interval(sp.And(*bounds), h, -sp.oo, sp.oo, rest)
    ends = zip(domain[:2], (1, -1), strict=True) if domain else ()
    limits = [(end, limit_at(expr, h, end, side, rest)) for end, side in ends if not end.has(sp.Max, sp.Min)]
    return Sensitivity(formula, h, direction, tuple((end, tidy(x, rest)) for end, x in limits if x is not None))
