"""The values that follow from a sample's columns, where a problem file lists those among its `values`."""

from collections.abc import Collection, Mapping
from typing import Any

import sympy as sp

from derive.core.explanation import Condition, phrase
from derive.core.nodes import columns_of
from derive.core.symbols import names_in
from derive.errors import DeriveError
from derive.formula import Formula
from derive.model.sample import Sample
from derive.model.tails import range_of
from derive.numeric.evaluate import exact

DIGITS = 40
_AGREEMENT = 1e-9  # between a statistic that is typed and the one that the columns give, relative


def keyed(name: str, sample: Sample) -> str:
    return f"{name}_{sample.key}" if sample.key else name


def stopping_time(sample: Sample) -> str:
    """The name of the time that is set for a test to stop. A hybrid test's likelihood does not contain it."""
    return sample.names["t_0"].name if "t_0" in sample.names else keyed("t_0", sample)


def column_names(sample: Sample) -> set[str]:
    return {column.name for rows in sample.groups for column in rows.symbols}


def statistics_from(sample: Sample, values: Mapping[str, Any], varying: Collection[str] = ()) -> dict[str, sp.Expr]:
    """The sizes and the statistics that these columns fix, except those that depend on a symbol which is to vary."""
    found: dict[str, sp.Expr] = {}
    for statistic in (*sample.sizes, *sample.statistics):
        definition, known = statistic.definition, {**values, **found}
        if definition is None or not (needed := names_in(definition)) <= known.keys() - set(varying):
            continue
        if all(isinstance(known[column.name], tuple) for column in columns_of(definition)):
            formula = Formula(f"statistic_{statistic.symbol}", definition)
            found[statistic.symbol.name] = exact(formula.evaluate({name: known[name] for name in needed}, DIGITS))
    return found


def completed(sample: Sample, values: Mapping[str, Any], varying: Collection[str]) -> dict[str, Any]:
    """The values with what their columns fix. A statistic that is given too must agree with them."""
    columns = {name: value for name, value in values.items() if name in column_names(sample)}
    conditions = (*sample.conditions, *_in_sample_space(sample))
    Formula("sample", sp.S.Zero, known=conditions, accepted=frozenset(values)).require(values)
    found = statistics_from(sample, values, varying)
    for name in found.keys() & values.keys():
        if abs(values[name] - found[name]) > _AGREEMENT * abs(found[name]):
            raise DeriveError(
                f"The values of {', '.join(columns)} make {name} = {float(found[name]):.10g}, but it is given as "
                f"{float(values[name]):.10g}. Leave {name} out."
            )
    return {**values, **found}


def _in_sample_space(sample: Sample) -> list[Condition]:
    """An end that moves with a parameter is left to the likelihood."""
    law, x = sample.observation, sample.groups[0].columns["x"]
    relations = [relation for relation in range_of(law, x) if not relation.has(*sample.parameters)]
    if law.discrete:
        relations.append(sp.Eq(sp.frac(x), 0))
    return [Condition(relation, phrase("every observation must be possible"), given=True) for relation in relations]
