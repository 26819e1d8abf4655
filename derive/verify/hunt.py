"""Looks for a point at which an inequality fails, by making its violation as large as it can.

It is a compass search. A step multiplies one symbol's distance from the edge of its range by a factor, which shrinks
when no step gains. So it reaches the ends of every range in a few steps, and then refines an inner extreme.
"""

from collections.abc import Callable

from mpmath import mpf

from derive.core.symbols import by_name
from derive.verify.survey import Outcome, Survey, Trial

_FACTORS = (100, 5, 1.6, 1.15, 1.03)
_TRIALS = {False: 120, True: 24}  # from one start, by whether a side is implicit
_DECADES = {False: 12, True: 4}  # how near to an edge, or how far from it, a point may go

Violation = Callable[[Trial], mpf]


def _absolute(trial: Trial) -> mpf:
    return mpf(trial.left) - mpf(trial.right)


def _relative(trial: Trial) -> mpf:
    return _absolute(trial) / (abs(mpf(trial.left)) + abs(mpf(trial.right)) or 1)


def hunted(survey: Survey) -> Trial | None:
    """Either measure of the violation can be lured to an end where both sides merely meet, so each has two starts."""
    held = [trial for trial in survey.trials if trial.outcome is Outcome.HOLDS]
    for violation in (_relative, _absolute) if held else ():
        nearest = max(held, key=violation)
        for start in [held[0]] if nearest is held[0] else [held[0], nearest]:
            if found := _climbed(survey, start, violation):
                return found
    return None


def _climbed(survey: Survey, best: Trial, violation: Violation) -> Trial | None:
    symbols, remaining = by_name(survey.both), _TRIALS[survey.implicit]
    for factor in _FACTORS:
        for _ in range(3):
            start = best
            for name, step in ((name, step) for name in symbols for step in (factor, 1 / factor)):
                for point in survey.region.moved(best.point, name, step, _DECADES[survey.implicit]):
                    trial, remaining = survey.trial(point), remaining - 1
                    if trial.outcome is Outcome.FAILS:
                        return trial
                    if remaining == 0:
                        return None
                    if trial.outcome is Outcome.HOLDS and violation(trial) > violation(best):
                        best = trial
            if best is start:
                break
    return None
