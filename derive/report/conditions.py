"""The sentence that says where a result holds."""

from collections.abc import Iterable
from itertools import groupby

from derive.explanation import Condition
from derive.notation import chained
from derive.report.writer import Writer, listed


def further(conditions: Iterable[Condition], standing: Iterable[Condition]) -> list[Condition]:
    assumed = {condition.relation for condition in standing}
    return [condition for condition in conditions if condition.relation not in assumed]


def state_conditions(w: Writer, conditions: Iterable[Condition], standing: Iterable[Condition], lead: str) -> None:
    """Those that are not among the standing assumptions. Each that was found, and not given, has its reason."""
    own = further(conditions, standing)
    clauses: list[list] = [[relation] for relation in chained(c.relation for c in own if c.given)]
    for reason, group in groupby((c for c in own if not c.given), key=lambda c: c.reason):
        clauses.append([*listed(chained(c.relation for c in group)), " (", reason, ")"])
    if clauses:
        w.sentence(lead, *listed(clauses))
