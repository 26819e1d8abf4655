"""The verdict on a printed number, which is judged to the digits that were printed."""

from decimal import Decimal

import sympy as sp
from mpmath import mp, mpf

from derive.core.explanation import Phrase, phrase
from derive.core.nodes import IMPLICIT
from derive.core.symbols import by_name
from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import evaluate, exact, holds
from derive.numeric.solve import solve_for
from derive.verify.case import Case, Unvalued
from derive.verify.formulas import judge_formula
from derive.verify.opinion import confirms
from derive.verify.verdicts import Counterexample, Judgement, Point, at, joined

GUARD = 5  # digits beyond those printed
DOUBLE = 2.0**-49  # the relative error of a few operations in double precision
SOLVER_DIGITS = 4  # a number that is right this far and then wrong was found to a tolerance


def judge_number(case: Case) -> Judgement:
    printed = case.claim.printed
    assert printed is not None
    if case.claim.formula is not None and case.claim.given is None and not {*_needed(case)} <= case.claim.values.keys():
        return judge_formula(case)
    count = len(printed.as_tuple().digits)
    with mp.workdps(count + GUARD):
        point, solved = _point(case, count + GUARD)
        shown = case.shown(case.claim.values | point, *(s for s in _needed(case) if s != solved))
        value = _value(case, point, count + GUARD)
        if value is None:
            reason, right, derived = phrase("The quantity does not exist at these values."), 0, None
        else:
            derived = sp.Float(value, count + 3)
            reason, right, agrees = _compared(value, derived, printed, case.claim.tolerance)
            if agrees:
                return Judgement("agrees", joined([at(shown), reason]), derived=derived, digits_right=right)
            reason = Phrase(reason.words[0].upper() + reason.words[1:], reason.parts)
        closed = value is not None and solved is None and not case.truth.expr.has(*IMPLICIT)
        found = Counterexample(shown, value, mpf(str(printed)), _confirmed(case, point), certified=closed)
        return Judgement("refuted", reason, found, derived=derived, digits_right=right)


def _needed(case: Case) -> list[sp.Symbol]:
    equation = () if case.claim.given is None else case.derived(case.claim.given).expr.args
    return by_name(sp.Tuple(case.truth.expr, *equation, *(condition.relation for condition in case.unstated)))


def _point(case: Case, digits: int) -> tuple[Point, sp.Symbol | None]:
    """The values, with that of the symbol that `given` fixes; and that symbol."""
    point = {name: value for name, value in case.claim.values.items() if name in case.symbols}
    missing = [name for name in _needed(case) if name not in point]
    if not missing and case.claim.given is not None and case.claim.quantity in point:
        missing = [case.claim.quantity]  # the equation overrides the file's value
        del point[case.claim.quantity]
    if len(missing) != (case.claim.given is not None):
        lacking = f"{', '.join(map(str, missing))} lack{'' if missing[1:] else 's'} one" if missing else "all have one"
        rule = "every symbol" if case.claim.given is None else "every symbol but the one that `given` fixes"
        raise Unvalued(f"A claim about a number needs `values` for {rule}, and {lacking}.")
    if not missing:
        return point, None
    (unknown,), (left, right) = missing, case.derived(case.claim.given).expr.args
    relations = [r for r in case.region.relations if r.free_symbols <= {*point, unknown}]
    formula, target = (left, right) if right.is_Rational else (left - right, 0)
    try:
        root = solve_for(formula, relations, unknown, target, point, digits + GUARD)
    except DomainError as error:
        raise DeriveError(str(error)) from None
    return point | {unknown: exact(root)}, unknown


def _value(case: Case, point: Point, digits: int) -> mpf | None:
    for condition in case.conditions:
        if condition.relation.free_symbols <= point.keys() and not holds(condition.relation, point):
            if condition.given:
                raise Unvalued(f"The values break the condition {condition}.")
            return None
    try:
        return evaluate(case.truth.expr, point, digits)
    except DomainError:
        return None


def _compared(value: mpf, shown: sp.Float, printed: Decimal, tolerance: sp.Rational | None) -> tuple[Phrase, int, bool]:
    """Words for the comparison, how many significant digits are right, and whether the number agrees."""
    count, miss = len(printed.as_tuple().digits), abs(value - mpf(str(printed)))
    units = [mpf(10) ** (printed.adjusted() + 1 - k) for k in range(1, count + 1)]
    right = sum(miss <= unit / 2 * (1 + mpf(10) ** -GUARD) for unit in units)
    if right == count:
        words = f"the value is {{}}: all {count} printed digits are right." if count > 1 else "the value is {}."
        return phrase(words, shown), count, True
    if miss < units[-1] and abs(value) > abs(mpf(str(printed))):
        words = f"the value is {{}}: the {count} printed digits are right, cut short and not rounded."
        return phrase(words, shown), count, True
    if miss <= DOUBLE * abs(value):
        return phrase("the value is {}, which agrees to double precision.", shown), right, True
    if tolerance is not None:
        within, gap = miss * tolerance.q <= tolerance.p, sp.Float(miss, 2)
        words = f"the value is {{}}, which is {{}} away: {'within' if within else 'beyond'} the tolerance."
        return phrase(words, shown, gap), right, within
    some = f"only {right}" if right else "none"
    tally = f"{some} of the {count} printed digits {'is' if right <= 1 else 'are'} right"
    if right < SOLVER_DIGITS:
        return phrase(f"{tally}: an error of substance."), right, False
    words = f"{tally} (relative error {{}}): a solver's tolerance, not an error of substance."
    return phrase(words, sp.Float(miss / abs(value), 2)), right, False


def _confirmed(case: Case, point: Point) -> bool:
    """Quadrature must confirm the quantity, and the equation that fixed one of its symbols."""
    full = next(iter(case.region_of(case.stated).simple), {}) | point
    return confirms(case, case.said, full)
