"""The verdict on a chain of links, from the verdicts on each link's readings and cases."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from derive.core.explanation import phrase
from derive.errors import DeriveError, DomainError
from derive.verify.case import Case, Unvalued, cases_of
from derive.verify.claims import SHAPES, Claim, Link, statement
from derive.verify.densities import judge_density
from derive.verify.formulas import judge_formula, judge_nowhere
from derive.verify.inequalities import judge_inequality, judge_shape
from derive.verify.limits import judge_limit
from derive.verify.numbers import judge_number
from derive.verify.quantities import Quantities
from derive.verify.verdicts import Judgement, verbatim, worst

_JUDGES: dict[str, Callable[[Case], Judgement]] = {
    "formula": judge_formula,
    "density": judge_density,
    "number": judge_number,
    "limit": judge_limit,
    "inequality": judge_inequality,
    **dict.fromkeys(SHAPES, judge_shape),
}


def judge_chain(links: Sequence[Link], quantities: Quantities) -> Judgement:
    """Each member is set against the quantity, so the first that differs is the link that fails."""
    judged = [_judge_link(link, quantities) for link in links]
    claims, judgements = zip(*judged, strict=True)
    found = worst(judgements)
    position = next(i for i, judgement in enumerate(judgements) if judgement is found)
    if len(links) > 1 and found.verdict == "refuted":
        failing = [i for i, judgement in enumerate(judgements, 1) if judgement.verdict == "refuted"]
        found = replace(found, link=position + 1, links=len(links), wrong_members=len(failing))
    return replace(found, statement=statement(list(claims)), claimed=claims[position].formula)


def _judge_link(readings: Link, quantities: Quantities) -> tuple[Claim, Judgement]:
    """The first reading that holds; failing that, the one with the likeliest repair."""
    if len(readings) == 1:
        return readings[0], judge_claim(readings[0], quantities)
    for claim in readings:
        if (found := judge_claim(replace(claim, repair_rounds=0), quantities)).holds:
            return claim, found
    judged = [(claim, judge_claim(claim, quantities)) for claim in readings]
    if undecided := [pair for pair in judged if pair[1].verdict != "refuted"]:
        return undecided[0]
    claim, found = min(judged, key=lambda pair: pair[1].repair.round if pair[1].repair else math.inf)
    return claim, replace(found, reason=phrase("It is wrong by each of the usual conventions."))


def judge_claim(claim: Claim, quantities: Quantities) -> Judgement:
    try:
        judged = []
        for case in cases_of(claim, quantities):
            judged.append((case.sample, found := _judge_case(case)))
            if found.verdict == "refuted":
                return replace(found, convention=claim.convention)
    except Unvalued:
        raise
    except DeriveError as obstacle:
        return Judgement("undecided", verbatim(obstacle))
    sample, found = judged[0]
    if sample and not claim.observations and found.holds:
        sizes = " and ".join(str(sample.size) for sample, own in reversed(judged) if sample and own.holds)
        found = Judgement("agrees", phrase(f"It holds on samples of size {sizes}, with each observation free."))
    return replace(found, convention=claim.convention)


def _judge_case(case: Case) -> Judgement:
    try:
        unstated = case.unstated
    except DomainError as refusal:
        return judge_nowhere(case, refusal)
    return replace(_JUDGES[case.claim.kind](case), unstated=() if case.sample else unstated)
