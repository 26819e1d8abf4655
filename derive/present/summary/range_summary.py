"""What `derive range` has found: the ranges over a class, how the prior moves them, and the price of robustness."""

from collections.abc import Iterator
from typing import Any

from derive.core.symbols import symbol
from derive.present.analysis import Analysis
from derive.present.document.blocks import (
    EQUALS,
    Block,
    Conditions,
    Details,
    InlineList,
    Number,
    Paragraph,
    Section,
    Table,
    Term,
)
from derive.present.summary.formula_summary import formula_blocks, result_blocks, step_list
from derive.present.summary.json_records import formula_json, loss_json, result_json
from derive.present.summary.problem_summary import class_items, loss_section
from derive.study.results import Result
from derive.study.robustness import Price, Profile, Robustness, Target
from derive.syntax import to_text


def range_blocks(analysis: Analysis, found: Robustness, target: Target | None, steps: bool) -> Iterator[Block]:
    formulas = [result.formula for result in found.results.values() if result.formula]
    given = {c.relation: c for formula in formulas for c in formula.requirements if c.given}
    over = InlineList("over the class", class_items(analysis.file.over_for(found.problem)))
    yield loss_section(analysis, [Details([over, Conditions(list(given.values()))])])
    studied = Term(found.quantity, symbol(found.quantity))
    if found.tied or found.chosen:
        blocks: list[Block] = [InlineList("with", [[name, EQUALS, tie] for name, tie in found.ties.items()])]
        if found.tied:
            blocks += formula_blocks(found.tied, given)
        if target:
            blocks.append(Paragraph([studied, EQUALS, Number(target.value), " at"]))
        blocks.append(Details([Paragraph([symbol(k), EQUALS, Number(v, 12)]) for k, v in found.chosen.items()]))
        yield Section("The chosen prior", blocks)
    if steps:
        yield Section("Steps", [step_list(dict.fromkeys(step for formula in formulas for step in formula.steps))])
    for result in found.results.values():
        yield Section(result.title, result_blocks(result, given, bool(found.values)))
    for profile in found.profiles:
        yield _profile_section(profile, studied)
    if found.price:
        yield Section("The price of robustness", [_price_table(found, found.price)])


def _profile_section(profile: Profile, studied: Term) -> Section:
    found = profile.sensitivity
    blocks: list[Block] = [InlineList("In the case", found.case)]
    blocks += [Paragraph([finding, "."]) for finding in found.findings]
    if rows := [(Number(x, 6), y.in_place_of_value or Number(y.value, 6)) for x, y in profile.points]:
        blocks.append(Details([Table((found.hyperparameter, studied), rows, "rr")]))
    return Section(["How ", studied, " moves with ", found.hyperparameter], blocks)


def _price_table(found: Robustness, price: Price) -> Table:
    rows: list[tuple[Any, Any]] = []
    for corner, estimate in price.estimates:
        ends = [piece for variable, end in corner.items() for piece in (", ", variable, EQUALS, end)]
        rows.append((["Bayes, at ", ends[1:]], estimate.in_place_of_value or Number(estimate.value)))
    others = {
        "least worst regret (prgm)": found.results["prgm"].value,
        "the data alone (maximum likelihood)": price.data_alone,
    }
    rows += [(label, Number(value)) for label, value in others.items() if value is not None]
    return Table(("estimate", "value"), rows)


def range_json(found: Robustness, steps: bool) -> dict[str, Any]:
    price = found.price and {
        "estimates": [
            {"member": {v.name: to_text(end) for v, end in corner.items()}, **_cell_json(estimate)}
            for corner, estimate in found.price.estimates
        ],
        "data_alone": found.price.data_alone,
    }
    return {
        **loss_json(found.problem),
        **{name: result_json(result, steps) for name, result in found.results.items()},
        "studied": found.quantity,
        "sensitivity": {profile.sensitivity.hyperparameter.name: _profile_json(profile) for profile in found.profiles},
        "tied": found.tied and formula_json(found.tied),
        "chosen": found.chosen,
        "values": found.values,
        "price": price,
    }


def _profile_json(profile: Profile) -> dict[str, Any]:
    found = profile.sensitivity
    return {
        "direction": {1: "rises", -1: "falls", 0: "constant", None: None}[found.direction],
        "limits": [{"at": to_text(end), "limit": to_text(limit)} for end, limit in found.limits],
        "conditions": [to_text(relation) for relation in found.formula.conditions],
        "points": [{"at": x, **_cell_json(y)} for x, y in profile.points],
    }


def _cell_json(result: Result) -> dict[str, Any]:
    return {"value": result.value} | ({"refused": str(result.refusal)} if result.refusal else {})
