"""Observations against the model's sample space."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

import numpy as np
import sympy as sp

from derive.data.observations import Observations
from derive.errors import DeriveError
from derive.numeric.evaluate import exact
from derive.numeric.setup import Law
from derive.results import space_text
from derive.symbols import substitute


def with_numbers(expr: sp.Expr, law: Law, values: Mapping[str, sp.Expr]) -> sp.Expr:
    """The expression as a function of the observation alone."""
    needed = expr.free_symbols - {law.variable}
    require_values(needed, values)
    return substitute(expr, {s: values[s.name] for s in needed})


def require_values(needed: Iterable[sp.Symbol], values: Mapping[str, sp.Expr]) -> None:
    if missing := sorted(s.name for s in needed if s.name not in values):
        raise DeriveError(
            f"The data cannot be summarised without a value for {', '.join(missing)}. {how_to_set(missing)}"
        )


def how_to_set(names: Iterable[str]) -> str:
    return f"Give it under `values`, or as --set {','.join(f'{name}=...' for name in names)}"


def check_sample_space(
    observations: Observations, law: Law, parameter: sp.Symbol, values: Mapping[str, sp.Expr]
) -> None:
    """An end that moves with the parameter is left to the likelihood."""
    outside = f"is outside the model's sample space, {space_text(law)}"
    if law.discrete:
        for text in dict.fromkeys(observations.exact):
            if Decimal(text) != int(Decimal(text)):
                raise observations.fault(_first(observations.exact == text), outside)
    known = {s: values[s.name] for s in law.density.free_symbols - {law.variable, parameter} if s.name in values}
    for end, side in ((law.low, -1), (law.high, 1)):
        if end.is_infinite or end.has(parameter):
            continue
        edge = with_numbers(end, law, values)
        at_edge = substitute(law.density, known | {law.variable: edge})
        possible = {True: at_edge != 0 and not at_edge.has(sp.zoo, sp.oo, sp.nan), False: side < 0}
        # Floats find the rows that are near or beyond the end, and the exact values judge them.
        near = np.flatnonzero(side * (observations.values - float(edge)) >= -1e-15 * abs(float(edge)))
        kinds = list(zip(observations.exact[near], observations.failed[near].tolist(), strict=True))
        for text, failed in dict.fromkeys(kinds):
            beyond = side * (exact(Decimal(text)) - edge)
            if beyond > 0 or (beyond == 0 and not possible[failed]):
                raise observations.fault(near[kinds.index((text, failed))], outside)


def _first(chosen: np.ndarray) -> int:
    return int(np.argmax(chosen))
