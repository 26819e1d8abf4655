"""What `derive show` has found: the model, its distributions, and each quantity with its conditions and its value."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from derive.core.explanation import Step
from derive.core.progress import Progress
from derive.distribution import Distribution, JointDistribution
from derive.present.analysis import Analysis, analyses_of, by_estimand, percent
from derive.present.document.blocks import EQUALS, Block, Conditions, Details, InlineList, Paragraph, Section, Term
from derive.present.summary.formula_summary import result_blocks, step_list, value_cell, value_tables
from derive.present.summary.json_records import distribution_json, loss_json, problem_json, result_json
from derive.present.summary.problem_summary import (
    class_items,
    distribution_blocks,
    loss_section,
    model_section,
    value_items,
)
from derive.study.problem_file import ProblemFile
from derive.study.quantities import QUANTITIES, check_quantities, names_of
from derive.study.results import Result, results
from derive.syntax import to_text


@dataclass(frozen=True)
class Findings:
    file: ProblemFile
    laws: Mapping[str, Distribution]
    rows: Mapping[Analysis, Mapping[str, Result]]


def needs_a_loss(asked: Sequence[str]) -> bool:
    return not asked or any(name not in QUANTITIES or QUANTITIES[name].scope == "loss" for name in asked)


def findings_of(file: ProblemFile, asked: Sequence[str], progress: Progress) -> Findings:
    """The quantities that are asked for, or else the usual ones. The name "all" stands for every formula."""
    check_quantities(file, [name for name in asked if name != "all"])
    s = file.problems[0].statement
    predicts = not asked and len(s.new_observations) == 1 and s.incurred_loss.has(*s.new_observations.values())
    wanted_laws = [*asked, "predictive"] if predicts else asked
    laws = [q for q in QUANTITIES.values() if q.is_distribution and (q.usual or q.name in wanted_laws)]
    names = [name for name in asked if name not in (law.name for law in laws)]
    if "all" in asked or not asked:
        names = names_of(lambda q: (q.usual or bool(asked)) and (q.scope != "estimand" or s.names_estimand))
    found = Findings(file, {law.name: law.of(file, file.problems[0]) for law in laws}, rows := {})
    for group in by_estimand(analyses_of(file)) if names else ():
        shared: dict[str, Result] = {}  # what does not depend on the loss is evaluated once
        for analysis in group:
            progress(f"Deriving under {analysis.problem.loss_name}")
            own = [q for name in names for q in analysis.quantities.values() if name in (q.name, q.family)]
            new = results(file, analysis.problem, [q.name for q in own if q.name not in shared], file.values)
            rows[analysis] = {q.name: (shared | new)[q.name] for q in own}
            shared |= {q.name: rows[analysis][q.name] for q in own if q.scope != "loss"}
    # One refusal among answers is shown in its place. With no estimator at all, or nothing asked for, it is the answer.
    wanted = [r for own in rows.values() for r in own.values() if r.name == "estimator" or "estimator" not in own]
    refusals = [result.refusal for result in wanted if result.refusal]
    if refusals and len(refusals) == len(wanted):
        raise refusals[0]
    return found


def findings_blocks(found: Findings, steps: bool) -> Iterator[Block]:
    file = found.file
    if file.title:
        yield Section(file.title)
    yield model_section(file)
    for name, law in found.laws.items():
        yield Section(QUANTITIES[name].title, distribution_blocks(law))
    if file.values:
        yield Section("Values", [InlineList("", value_items(file.values))])
    sections, groups = Sections(found, steps), by_estimand(list(found.rows))
    for group in groups:
        for analysis in group:
            given = Conditions([c for c in analysis.problem.assumptions if c.given and not c.tacit])
            if own := list(sections.of(analysis, "loss")):
                over = InlineList("over the class", class_items(file.over_for(analysis.problem)))
                yield from (loss_section(analysis, [Details([given, over])]), *own)
            elif analysis is groups[0][0]:
                yield given
        yield from sections.of(group[0], "estimand")
    if groups:
        yield from sections.of(groups[0][0], "model")
    if len(found.rows) > 1:
        yield from value_tables(list(found.rows.items()))


@dataclass
class Sections:
    """A section for each result. A step or a refusal that several results share is shown once."""

    found: Findings
    with_steps: bool
    shown: list[Step] = field(default_factory=list)

    def of(self, analysis: Analysis, scope: str) -> Iterator[Section]:
        own = [r for name, r in self.found.rows[analysis].items() if analysis.quantities[name].scope == scope]
        several = scope == "estimand" and len(analysis.file.by_estimand()) > 1
        whose = [", for ", analysis.problem.statement.estimand] if several else []
        ends = [result for result in own if analysis.quantities[result.name].needs == "interval"]
        for place, result in enumerate(own):
            if not any(result is end for end in ends):
                yield Section([result.title, whose], self._blocks(analysis, result, own[:place]))
        if ends:
            level = sp.S(analysis.file.interval)
            title = f"{percent(level)} credible intervals" if level.is_number else "Credible intervals"
            yield Section([title, whose], [b for i, end in enumerate(ends) for b in self._end(analysis, end, ends[:i])])

    def _blocks(self, analysis: Analysis, result: Result, earlier: Sequence[Result]) -> list[Block]:
        if result.refusal and any(str(other.refusal) == str(result.refusal) for other in earlier):
            return [Paragraph("There is none, for the same reason.")]
        assumed = [c.relation for c in analysis.problem.assumptions if c.given]
        if isinstance(posterior := self.found.laws["posterior"], JointDistribution):
            assumed += posterior.conditions
        new = [s for s in result.formula.steps if s not in self.shown] if self.with_steps and result.formula else []
        self.shown += new
        return [step_list(new), *result_blocks(result, assumed, bool(analysis.file.values), earlier)]

    def _end(self, analysis: Analysis, result: Result, earlier: Sequence[Result]) -> list[Block]:
        """The search for an end says little, so where that has a value, only the value is shown."""
        name = Term(result.name, analysis.symbol_of(result.name))
        if result.refusal:
            return [Paragraph([name, ": "]), Details(self._blocks(analysis, result, earlier))]
        if result.formula and not result.formula.closed_form and result.value is not None and not self.with_steps:
            return [Paragraph([name, EQUALS, value_cell(result), ", computed numerically"])]
        *formula, last = self._blocks(analysis, result, earlier)
        return [*formula, Details([last]) if isinstance(last, Paragraph | InlineList) else last]


def findings_json(found: Findings, steps: bool) -> dict[str, Any]:
    laws = {name: distribution_json(law) for name, law in found.laws.items()}
    rows = [
        loss_json(analysis.problem)
        | {"estimand": to_text(analysis.problem.statement.estimand)}
        | {name: result_json(result, steps) for name, result in own.items()}
        for analysis, own in found.rows.items()
    ]
    return problem_json(found.file) | laws | {"results": rows}
