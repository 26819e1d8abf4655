"""The readings of notation whose conventions differ: a law's arguments without their names, and a law's points."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

import sympy as sp

from derive.catalogue import FAMILIES
from derive.core.explanation import Phrase, phrase
from derive.core.symbols import Call
from derive.errors import DeriveError
from derive.numeric.symbolic import gamma_quantile, student_quantile
from derive.syntax.functions import apply
from derive.syntax.indexed import Applied
from derive.verify.trees import rewritten, with_values, worked_out

_MOST_READINGS = 9
_EITHER_ORDER = ("Pareto", "Lomax", "Weibull")
_VARIANCE_FIRST = ("variance", "sd", "precision")
# Conventions that the catalogue has no name for: the argument, what the printed value is, and the argument from it.
_FURTHER = {
    "InverseGamma": ("scale", "the reciprocal of the scale", lambda value: sp.Pow(value, -1, evaluate=False)),
    "LogNormal": ("sigma", "the variance of the logarithm", lambda value: sp.Pow(value, sp.S.Half, evaluate=False)),
    "StudentT": ("scale", "the square of the scale", lambda value: sp.Pow(value, sp.S.Half, evaluate=False)),
    "NegativeBinomial": ("p", "the probability of a failure", lambda value: sp.Add(1, -value, evaluate=False)),
}


_QUANTILES: dict[str, Callable[..., sp.Expr]] = {
    "chi_squared_point": lambda df, level: sp.Mul(2, gamma_quantile(df / 2, level), evaluate=False),
    "student_point": student_quantile,
    "normal_point": lambda level: apply("probit", [level]),
}


def readings(written: sp.Expr) -> list[tuple[sp.Expr, Phrase | None]]:
    """The formula under each convention, the most usual first; and that convention in words, if there are several."""
    return list(_of_points(written)) if written.has(Applied) else _of_laws(written)


def _of_points(written: sp.Expr) -> Iterator[tuple[sp.Expr, Phrase]]:
    """A percentage point may leave its probability below it or above it, and that may be printed first or last."""
    for point in written.atoms(Applied):
        if len(point.args[1:]) != (1 if point.name == "normal_point" else 2):
            raise DeriveError("A percentage point takes a probability and, for t or chi-squared, degrees of freedom.")
    has_two = any(len(point.args) == 3 for point in written.atoms(Applied))
    for order, side in product((1, -1) if has_two else (1,), ("below", "above")):

        def quantile(node: sp.Basic, order: int = order, side: str = side) -> sp.Basic:
            if not isinstance(node, Applied):
                return node
            *df, level = map(worked_out, node.args[1:][::order])
            return _QUANTILES[node.name](*df, level if side == "below" else 1 - level)

        with suppress(DeriveError, ValueError):  # a number that is no probability rules this order out
            yield rewritten(written, quantile), phrase(f"It is read with the probability {side} each percentage point.")


def _of_laws(written: sp.Expr) -> list[tuple[sp.Expr, Phrase | None]]:
    calls = sorted(written.atoms(Call), key=sp.default_sort_key)
    options = {call: list(_conventions(call)) for call in calls}
    families = sorted({call.name for call in calls if len(options[call]) > 1})
    counts = [min(len(options[call]) for call in calls if call.name == family) for family in families]
    found = []
    for choice in list(product(*map(range, counts)))[:_MOST_READINGS]:  # a mixture keeps to one for each family
        chosen = {call: options[call][dict(zip(families, choice, strict=True)).get(call.name, 0)] for call in calls}
        words = " and ".join(dict.fromkeys(words for call, (_, words) in chosen.items() if call.name in families))
        formula = with_values(written, {call: named for call, (named, _) in chosen.items()})
        found.append((formula, phrase(f"It is read with {words}.") if families else None))
    return found


def _conventions(call: Call) -> Iterator[tuple[Call, str]]:
    family = FAMILIES[call.name]
    given = dict(zip(family.arguments, call.positional, strict=False))
    if len(given) < len(call.positional) or not given:
        yield call, ""
        return

    def named(values: dict[str, sp.Expr]) -> Call:
        return Call(call.name, (), (*values.items(), *call.named.items()))

    last = list(given)[-1]
    others = [name for name, (argument, _) in family.instead.items() if argument == last and last in family.named]
    names = _VARIANCE_FIRST if call.name == "Normal" and last == "sd" else (last, *others)
    for name in names:
        yield named({name if key == last else key: value for key, value in given.items()}), f"the {name} last"
    if call.name in _EITHER_ORDER and len(given) == 2:
        yield named(dict(zip(given, reversed(given.values()), strict=True))), f"the {last} first"
    if call.name in _FURTHER and _FURTHER[call.name][0] == last:
        _, words, argument = _FURTHER[call.name]
        yield named(given | {last: argument(given[last])}), f"{words} last"
