"""Judges printed claims against what derive finds: a proof, or a counterexample and a repair."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from derive.core.progress import Progress, silent
from derive.errors import DeriveError
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.verify.claim_table import ClaimTable
from derive.verify.claims_file import ClaimsFile, claims_from_table, read_claims_file
from derive.verify.judge import judge_chain
from derive.verify.manuscript.referee import referee
from derive.verify.quantities import Quantities
from derive.verify.verdicts import Audit, Judgement, verbatim

MOST_CLAIMS = 1000
Source = str | Path | Mapping[str, Any] | Problem | ProblemFile | ClaimsFile


def check(
    source: Source,
    claims: Iterable[Mapping[str, Any]] = (),
    progress: Progress | None = None,
    *,
    paper: str | Path | None = None,
    **claim: Any,
) -> Audit:
    """Judge the claims of a file, a shipped paper or a table of a file's keys; or claims about a Problem.

    `claims` are tables of a claim's keys. The keys of a single claim may be given as keywords:
    check(problem, quantity="estimator", formula="(alpha + n)/(beta + s)"). With `paper`, the path of a LaTeX
    manuscript, its displayed equations are judged in their place.
    """
    file = _claims_file(source)
    more = [*claims] if isinstance(claims, Iterable) and not isinstance(claims, Mapping) else [claims]
    if not all(isinstance(table, Mapping) and all(isinstance(key, str) for key in table) for table in more):
        raise DeriveError('Each claim is a table of keys, as in {"quantity": "estimator", "formula": "s/n"}.')
    if claim:
        more.append(claim)
    if paper is not None:
        if more:
            raise DeriveError("Give either a manuscript or claims, since the manuscript's equations are the claims.")
        judgements, missing = referee(Path(paper), file.problems, progress or silent)
        return Audit(file.title, judgements, file.problems, of_manuscript=True, missing=tuple(missing))
    if more and len(file.problems) > 1:
        raise DeriveError("This file has several problems, so a further claim must be written under one of them.")
    tables = [(q, table) for q in map(Quantities, file.problems) for table in more or q.file.claims]
    if not tables:
        raise DeriveError("There is no claim to check. Add a [[claim]] table with a `quantity` and a `formula`.")
    if len(tables) > MOST_CLAIMS:
        raise DeriveError(f"There are {len(tables)} claims; the limit is {MOST_CLAIMS}.")
    found = []
    for number, (quantities, table) in enumerate(tables, 1):
        label = next((str(value) for key, value in table.items() if key.lower() == "label"), f"claim {number}")
        (progress or silent)(f"Checking {number} of {len(tables)}: {label}")
        found.append(replace(_judge(table, quantities), label=label))
    if all(judgement.verdict == "unreadable" for judgement in found):
        raise DeriveError("\n".join(f"In the claim {judgement.label!r}: {judgement.reason}" for judgement in found))
    return Audit(file.title, tuple(found), file.problems)


def _claims_file(source: Source) -> ClaimsFile:
    if isinstance(source, Problem):
        source = ProblemFile.of(source)
    if isinstance(source, ProblemFile):
        return ClaimsFile(source.name, source.title, (source,))
    if isinstance(source, Mapping):
        return claims_from_table(source)
    if isinstance(source, str | Path):
        return read_claims_file(source)
    if isinstance(source, ClaimsFile):
        return source
    raise DeriveError(f"check takes a file, the name of a paper, a table of keys or a Problem, not {source!r}.")


def _judge(table: Mapping[str, Any], quantities: Quantities) -> Judgement:
    try:
        claim = ClaimTable(table, quantities)
        return replace(judge_chain(claim.links(), quantities), misprint=claim.misprint, note=claim.note)
    except DeriveError as obstacle:
        return Judgement("unreadable", verbatim(obstacle))
