"""The verdict on an inequality, and on a direction of change or a curvature, which are inequalities between points."""

from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import NamedTuple

import sympy as sp
from mpmath import mpf

from derive.calculus.domain import defined_where
from derive.calculus.facts import NONNEGATIVE, POSITIVE, Facts, Signs
from derive.calculus.slope_signs import signs_by_slope
from derive.calculus.tidy import tidy
from derive.core.explanation import Phrase, phrase
from derive.core.nodes import IMPLICIT
from derive.core.symbols import by_name, conjuncts, size, substitute, symbol, unused_name
from derive.verify.case import Case
from derive.verify.formulas import unrefuted
from derive.verify.hunt import hunted
from derive.verify.opinion import confirms
from derive.verify.proof import kinks
from derive.verify.region import Region
from derive.verify.survey import Outcome, Survey, Trial, equal
from derive.verify.verdicts import Counterexample, Judgement, worst

LARGEST_PROVED = 150  # by symbols.size
_BROKEN = (sp.tan, sp.cot, sp.coth, sp.floor, sp.ceiling)


class _Words(NamedTuple):
    reason: Phrase
    sides: tuple[str, str]


def judge_inequality(case: Case) -> Judgement:
    return worst(_judge_part(case, part) for part in conjuncts(case.claim.quantity))


def _judge_part(case: Case, relation: sp.Basic) -> Judgement:
    strict = "=" not in relation.rel_op
    low, high = (case.derived(side).expr for side in (relation.lts, relation.gts))

    def confirmed(trial: Trial) -> bool:
        return confirms(case, relation, trial.point)

    words = _Words(phrase("{} fails.", relation), ("what should be smaller is", "and what should be larger is"))
    proves = partial(_has_signs, high - low, POSITIVE if strict else NONNEGATIVE, case.region.facts)
    quantities = [case.derived(part).expr for part in case.quantities.open_parts(relation)]
    survey = Survey(low, high, case.region, partial(_ordered, strict), quantities=quantities)
    return _judged(case, survey, strict, words, confirmed, proves)


def judge_shape(case: Case) -> Judgement:
    """Directions are strict; convexity and concavity are not."""
    kind, value = case.claim.kind, case.truth.expr
    x: sp.Symbol = case.claim.variable
    later = symbol(unused_name(x.name, {s.name for s in case.symbols}))
    bends, middle = kind in ("convex", "concave"), (x + later) / 2
    places = (x, later, middle) if bends else (x, later)
    relations = [r.xreplace({x: place}) for r in case.region.relations for place in places[1:] if not r.has(sp.frac)]
    whole = {*case.region.whole, *([later] if x in case.region.whole else [])}
    region = Region([*case.region.relations, *relations, x < later], case.symbols, whole)
    at_later, at_middle = (substitute(value, {x: place}) for place in (later, middle))
    sides = (at_middle, (value + at_later) / 2) if bends else (value, at_later)
    names = (
        ("the value halfway is", "the mean of the two values is") if bends else ("the first value is", "the second is")
    )
    order = 1 if kind in ("increasing", "convex") else -1
    low, high = sides[::order]
    first, second = names[::order]

    def confirmed(trial: Trial) -> bool:
        points = (trial.point | {x: place.xreplace(trial.point)} for place in places)
        return all(confirms(case, case.claim.quantity, point) for point in points)

    words = _Words(phrase(f"It is not {kind} from {{}} to {{}}.", x, later), (first, f"and {second}"))

    def proves() -> bool:
        facts, signs = case.region.facts, NONNEGATIVE if bends else POSITIVE
        smooth = _is_smooth(value, x, facts) and _is_unbroken(facts, x)
        return smooth and _has_signs(order * value.diff(x, 1 + bends), signs, facts)

    survey = Survey(low, high, region, partial(_ordered, not bends), quantities=sides)
    return _judged(case, survey, not bends, words, confirmed, proves)


def _is_smooth(value: sp.Expr, x: sp.Symbol, facts: Facts) -> bool:
    """Whether it has no kink, jump or pole in x. Across a pole, the sign of a derivative says nothing."""
    if kinks(value) or value.has(*IMPLICIT) or any(part.has(x) for part in value.atoms(*_BROKEN)):
        return False
    needs = [relation for relation, _ in defined_where(value)]
    needs += [call.args[-1] > 0 for call in value.atoms(sp.gamma, sp.loggamma, sp.polygamma)]
    return all(facts.implies(relation) for relation in needs if relation.has(x))


def _is_unbroken(facts: Facts, x: sp.Symbol) -> bool:
    """Whether x ranges over one interval, so that the sign of a derivative says how the values compare."""
    own = [relation for relation in facts.relations if relation.has(x)]
    return all(hasattr(r, "lts") and facts.sign((r.gts - r.lts).diff(x)) is not None for r in own)


def _has_signs(expr: sp.Expr, signs: Signs, facts: Facts) -> bool:
    if size(expr) > LARGEST_PROVED or expr.has(*IMPLICIT):
        return False
    names = by_name(expr)
    anchors = [(name, sp.S.Zero) for name in names] + [
        (x, y) for x, y in permutations(names, 2) if facts.positive(x - y)
    ]
    return facts.signs(expr) <= signs or signs_by_slope(tidy(expr, facts), facts, anchors) <= signs


def _ordered(strict: bool, left: mpf, right: mpf, digits: int) -> bool | None:
    return (None if strict else True) if equal(left, right, digits) else left < right


def _judged(
    case: Case,
    survey: Survey,
    strict: bool,
    words: _Words,
    confirmed: Callable[[Trial], bool],
    proves: Callable[[], bool],
) -> Judgement:
    failure = survey.failure()
    proved = failure is None and proves()
    if failure is None and not proved:
        failure = survey.failure_at_the_ends() or hunted(survey)
    trial = survey.simplest(failure) if failure else _tie(survey) if strict and not proved else None
    if trial is not None:
        point, sure = case.shown(trial.point, survey.both), trial.outcome is not Outcome.NO_CLAIM and confirmed(trial)
        lacking = f"{words.sides[0]} undefined", f"{words.sides[1]} undefined"
        found = Counterexample(point, trial.left, trial.right, sure, words.sides, survey.certifies(trial), lacking)
        return Judgement("refuted", words.reason, found)
    if proved and survey.count(Outcome.HOLDS):
        return Judgement(
            "proved",
            phrase("By the signs of its parts." if case.claim.kind == "inequality" else "By the sign of a derivative."),
        )
    return unrefuted(survey, "A search for the worst case found no violation. It is true")


def _tie(survey: Survey) -> Trial | None:
    """A simple point at which the sides are exactly equal, which breaks a strict inequality."""
    for trial in survey.trials:
        tied = trial.outcome is Outcome.UNKNOWN and trial.left is not None and trial.point in survey.region.simple
        if tied and not survey.implicit and tidy(substitute(survey.left - survey.right, trial.point), Facts()) == 0:
            return trial
    return None
