"""A named distribution with its arguments, as a density and the conditions that it sets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import sympy as sp

from derive.catalogue import FAMILIES, Family
from derive.core.explanation import Condition, phrase
from derive.core.symbols import Call, conjuncts, held_product, substitute, symbol
from derive.errors import DeriveError, nearest
from derive.syntax import read_expression, read_relation

_X = symbol("x")
_MOMENTS = frozenset({"mean", "variance", "sd"})
_read = cache(read_expression)
_read_relation = cache(read_relation)


@dataclass(frozen=True)
class Named:
    """The density is constant * kernel, and only the kernel holds the variable."""

    family: Family
    values: Mapping[sp.Symbol, sp.Expr]
    kernel: sp.Expr
    low: sp.Expr
    high: sp.Expr
    counts: bool
    conditions: tuple[Condition, ...]

    @property
    def constant(self) -> sp.Expr:
        return substitute(_read(self.family.constant), self.values)

    @property
    def density(self) -> sp.Expr:
        return held_product(self.kernel, self.constant)


def named_distribution(call: Call, variable: sp.Symbol) -> Named:
    family = FAMILIES[call.name]
    if family.by_moments and _MOMENTS & {name.lower() for name in call.named}:
        return _by_moments(call, family, variable)
    given = _arguments(call, family)
    values, conditions = {_X: variable}, []
    for name, value in given.items():
        argument, formula = family.instead.get(name, (name, None))
        values[symbol(argument)] = _read(formula).xreplace({symbol(name): value}) if formula else value
    own = {symbol(family.instead.get(name, [name])[0]): value for name, value in given.items()}
    for text in family.requires:  # an alternative (a scale for a rate) has the same domain as its argument
        conditions.append(needed_by(call, _required(call, text, own)))
    low, high = ({"oo": sp.oo, "-oo": -sp.oo}.get(end) or _read(end).xreplace(values) for end in family.support)
    return Named(family, values, substitute(_read(family.kernel), values), low, high, family.counts, tuple(conditions))


def _by_moments(call: Call, family: Family, variable: sp.Symbol) -> Named:
    given = {name.lower(): value for name, value in call.named.items()}
    if call.positional or given.keys() not in ({"mean", "variance"}, {"mean", "sd"}):
        raise DeriveError(
            f"Write {_usage(call.name, family)}; or {call.name}(mean=..., variance=...), or sd= for variance=."
        )
    moments = {symbol("mean"): given["mean"], symbol("variance"): given.get("variance", given.get("sd", sp.S.One) ** 2)}
    conditions = []
    for text in (family.by_moments["requires"], f"{'sd' if 'sd' in given else 'variance'} > 0"):
        stated = _required(call, text, moments | {symbol("sd"): given.get("sd")})
        conditions += [needed_by(call, relation) for relation in conjuncts(stated)]
    arguments = tuple((name, _read(family.by_moments[name]).xreplace(moments)) for name in family.arguments)
    return replace(named_distribution(Call(call.name, (), arguments), variable), conditions=tuple(conditions))


def needed_by(call: Call, relation: sp.Basic) -> Condition:
    return Condition(relation, phrase(f"the {call.name} distribution needs it"), given=True)


def _required(call: Call, text: str, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Basic:
    """One of the family's requirements, in the arguments that were given."""
    if (stated := _read_relation(text).xreplace(values)) is sp.false:
        raise DeriveError(f"{call.name} needs {text}, and the arguments given break that.")
    return stated


def _arguments(call: Call, family: Family) -> dict[str, sp.Expr]:
    """The arguments by the names under which they were given."""
    usage = _usage(call.name, family)
    if len(call.positional) > len(family.arguments):
        raise DeriveError(f"{call.name} has too many arguments. Write {usage}.")
    given = dict(zip(family.arguments, call.positional, strict=False))
    if any(name in family.named for name in given):
        raise DeriveError(f"Conventions for {call.name} differ, so name its arguments: {usage}.")
    filled = set(given)
    for typed, value in call.named.items():
        name = typed.lower()
        argument = family.instead.get(name, [name])[0]
        if argument not in family.arguments:
            hint = nearest(name, [*family.arguments, *family.instead])
            raise DeriveError(f"{call.name} has no argument '{typed}'.{hint} Write {usage}.")
        if argument in filled:
            raise DeriveError(f"{call.name} is given its {argument} twice. Write {usage}.")
        filled.add(argument)
        given[name] = value
    given |= {name: _read(text) for name, text in family.defaults.items() if name not in filled}
    if missing := [name for name in family.arguments if name not in filled and name not in family.defaults]:
        raise DeriveError(f"{call.name} lacks its {missing[0]}. Write {usage}.")
    return given


def _usage(name: str, family: Family) -> str:
    others = [
        f"{other}= for {argument}=" for other, (argument, _) in family.instead.items() if argument in family.named
    ]
    return f"{name}({', '.join(f'{a}=...' for a in family.arguments)})" + "".join(f", or {other}" for other in others)
