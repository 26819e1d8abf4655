"""Conditions in their simplest form, and conditions that must hold all over an interval."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import permutations

import sympy as sp

from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import (
    ALLOWED,
    ANY,
    LARGEST_FACTORED,
    NEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Facts,
    Signs,
    relation_of,
    without,
)
from derive.calculus.growth import limit_at
from derive.calculus.linear import ONE, linear_form, multiply_out
from derive.calculus.monotone import direction, image, invert
from derive.calculus.products import separate, split_product
from derive.calculus.sign_rules import flipped
from derive.core.explanation import Condition
from derive.core.symbols import bound, conjuncts, size
from derive.errors import DomainError
from derive.syntax import to_text


def simplified(relation: sp.Basic, facts: Facts) -> sp.Basic:
    """An equivalent relation wherever the facts hold: true or false if they settle it.

    Otherwise it is taken as a statement about the sign of one expression. Factors of known sign are divided out, a
    square, a logarithm or a lone maximum is undone, and what is left is arranged on two sides.
    """
    if (verdict := facts.decide(relation)) is not None:
        return sp.true if verdict else sp.false
    if isinstance(relation, sp.And | sp.Or):
        return _simplified_parts(relation, facts)
    if not relation.is_Relational:
        return relation
    expr, allowed = relation.lhs - relation.rhs, ALLOWED[relation.rel_op]
    forms = [_unsure_factors(expr, allowed, facts)] if not expr.is_Add or size(expr) < LARGEST_FACTORED else []
    if expr.is_Add and forms and not all(m.is_Atom for m in linear_form(expr)):
        forms.append(_unsure_factors(factored(expr), allowed, facts))
    expr, allowed = min([*forms, (expr, allowed)], key=lambda form: size(form[0]))
    possible = facts.signs(expr)
    if expr.is_Pow and expr.exp == 2:  # x^2 > 0 says x != 0
        expr, allowed = expr.base, (NONZERO if 1 in allowed else frozenset()) | (allowed & ZERO)
    elif isinstance(expr, sp.log):
        return simplified(relation_of(expr.args[0] - 1, allowed), facts)
    elif allowed == NONZERO or 0 not in possible:
        allowed &= possible
    if (extreme := _lone_extreme(expr)) and allowed not in (ZERO, NONZERO):
        every = (isinstance(extreme, sp.Min) == (linear_form(expr)[extreme] > 0)) == (1 in allowed)
        cases = (relation_of(expr.xreplace({extreme: value}), allowed) for value in extreme.args)
        return simplified((sp.And if every else sp.Or)(*cases), facts)
    return arranged(expr, allowed, facts)


def _unsure_factors(expr: sp.Expr, allowed: Signs, facts: Facts) -> tuple[sp.Expr, Signs]:
    """The same statement about the product of the factors whose signs are not known."""
    unsure = ONE
    for base, exponent in split_product(expr, facts):
        signs = facts.signs(base**exponent)
        if signs == NEGATIVE:
            allowed = flipped(allowed)
        elif signs != POSITIVE and (0 in signs or allowed not in (ZERO, NONZERO)):
            unsure *= base ** (2 - exponent % 2) if exponent.is_Integer else base
    return unsure, allowed


def _lone_extreme(total: sp.Expr) -> sp.Expr | None:
    found = [m for m in linear_form(total) if m.has(sp.Max, sp.Min)]
    return found[0] if len(found) == 1 and isinstance(found[0], sp.Max | sp.Min) else None


def _simplified_parts(relation: sp.Basic, facts: Facts) -> sp.Basic:
    """Each part of an And is judged given the others; each part of an Or, given that the others fail."""
    parts = [simplified(part, facts) for part in relation.args]
    for i, part in enumerate(parts):
        others = [p if isinstance(relation, sp.And) else ~p for p in parts[:i] + parts[i + 1 :] if p.is_Relational]
        if (verdict := facts.given(*others).decide(part)) is not None:
            parts[i] = sp.true if verdict else sp.false
    return relation.func(*parts)


def arranged(expr: sp.Expr, allowed: Signs, facts: Facts) -> sp.Basic:
    """As an author sets it: the unsigned symbol alone on the left (c > -(beta + s)), else the number on the right."""
    if expr.is_Number or allowed == ANY or not allowed:
        return relation_of(expr, allowed)
    number, rest = min(multiply_out(expr), expr, key=size).as_coeff_Add()
    terms = sp.Add.make_args(rest)
    unsigned = [term for term in terms if facts.signs(term) >= NONZERO]
    minus = [term for term in terms if term.could_extract_minus_sign()]
    if len(unsigned) == 1 and len(terms) > 1:
        left = unsigned[0]
    elif 0 < len(minus) < len(terms):
        left = minus[0] if len(minus) == 1 and len(terms) > 2 else rest - sp.Add(*minus)
    else:
        left = rest
    scale = left.as_coeff_Mul()[0] if not left.is_Add else -ONE if len(minus) == len(terms) else ONE
    operator = next(op for op, signs in ALLOWED.items() if signs == (allowed if scale > 0 else flipped(allowed)))
    return sp.Rel(left / scale, (left - rest - number) / scale, operator, evaluate=False)


def essential(conditions: Iterable[Condition], facts: Facts | None = None) -> tuple[Condition, ...]:
    """The given conditions as they are; ours simplified, less those that follow from the rest.

    Raises DomainError if one can never hold.
    """
    conditions = list(conditions)
    given = list({c.relation: c for c in conditions if c.given and c.relation is not sp.true}.values())
    known = (facts or Facts()).given(*(c.relation for c in given))
    ours: dict[sp.Basic, Condition] = {}
    for condition in conditions:
        if condition.given and condition.relation is not sp.false:
            continue
        relation = simplified(condition.relation, known)
        if relation is sp.false or known.given(*ours).decide(relation) is False:
            raise impossible(condition)
        for part in conjuncts(relation):
            ours.setdefault(part, replace(condition, relation=part))
    kept = list(ours.values())
    for condition in list(kept) if len(kept) > 1 else ():
        others = [c for c in kept if c is not condition]
        relation = simplified(condition.relation, known.given(*(c.relation for c in others)))
        if relation is sp.false:
            raise impossible(condition)
        kept = others if relation is sp.true else [replace(c, relation=relation) if c is condition else c for c in kept]
    narrowed = Facts(c.relation for c in kept)  # c < 0 makes c != 0 idle
    return (*(c for c in given if not (isinstance(c.relation, sp.Ne) and narrowed.implies(c.relation))), *kept)


def impossible(condition: Condition) -> DomainError:
    if condition.relation is sp.false:
        return DomainError(f"This does not exist for any values: {condition.reason}, and that never holds here.")
    needed = to_text(condition.relation)
    return DomainError(
        f"This does not exist for any values: it needs {needed} ({condition.reason}), which is ruled out."
    )


def for_all(
    relation: sp.Basic,
    variable: sp.Symbol,
    low: sp.Expr,
    high: sp.Expr,
    facts: Facts,
    closed: bool = False,
) -> sp.Basic | None:
    """The relation, free of the variable, that says that `relation` holds all over the interval; None if unknown.

    With `closed`, the finite ends belong to the interval.
    """
    if not relation.has(variable):
        return relation
    inside = facts.within(variable, low, high)
    if isinstance(relation, sp.And):
        parts = [for_all(part, variable, low, high, facts, closed) for part in relation.args]
        return None if any(part is None for part in parts) else sp.And(*parts)
    if isinstance(relation, sp.Or):
        varying = [part for part in relation.args if part.has(variable)]
        if len(varying) > 1:
            pairs = permutations([part for part in varying if part.is_Relational], 2)
            return sp.true if not closed and any(_cover(*pair, variable, inside) for pair in pairs) else None
        part = for_all(varying[0], variable, low, high, facts, closed)
        return None if part is None else relation.xreplace({varying[0]: part})
    if not relation.is_Relational:
        return None
    if not closed and (verdict := inside.decide(relation)) is not None:
        return sp.true if verdict else sp.false
    allowed = ALLOWED[relation.rel_op]
    if allowed in (ZERO, NONZERO):
        return None
    margin = (relation.lhs - relation.rhs) * (1 if 1 in allowed else -1)
    way = direction(margin, variable, inside)
    if way is None and derivative(margin, variable).has(variable):
        if size(plainer := simplified(relation, inside)) < size(relation):
            return for_all(plainer, variable, low, high, facts, closed)
        return _for_all_by_values(margin, allowed, variable, low, high, facts, closed)
    # A monotone margin is least at one end; a linear one of unknown slope, at either.
    parts = []
    if way is None and low.is_infinite and high.is_infinite:  # then it must be constant
        parts.append(relation.xreplace({variable: sp.S.Zero}))
    for end, side in ((low, 1), (high, -1)):
        if way in (None, side):
            if way is None and end.is_infinite:
                parts.append(relation_of(-side * derivative(margin, variable), POSITIVE | ZERO))
            elif (least := limit_at(margin, variable, end, side, facts)) is None:
                return None
            else:
                strict = 0 not in allowed and closed and not end.is_infinite
                parts.append(relation_of(least, POSITIVE if strict else POSITIVE | ZERO))
    if way is None and not closed and 0 not in allowed and not (low.is_infinite and high.is_infinite):
        # A line that is nowhere negative may yet be 0 throughout, which one inner point rules out.
        point = high - 1 if low.is_infinite else low + 1 if high.is_infinite else (low + high) / 2
        if not facts.given(*parts).implies(there := relation_of(margin.xreplace({variable: point}), POSITIVE)):
            parts.append(there)
    return sp.And(*parts)


def _cover(first: sp.Basic, second: sp.Basic, x: sp.Symbol, inside: Facts) -> bool:
    """Whether the second holds wherever the first fails, as shown by writing x in the amount by which it fails."""
    shortfall = bound("shortfall")
    if not hasattr(first, "gts") or not (solution := invert(first.lts - first.gts, x, shortfall, inside)):
        return False
    there = without(inside, x).given(shortfall >= 0, *solution[1])
    return there.implies(relation_of((second.lhs - second.rhs).xreplace({x: solution[0]}), ALLOWED[second.rel_op]))


def _for_all_by_values(
    margin: sp.Expr, allowed: Signs, x: sp.Symbol, low: sp.Expr, high: sp.Expr, facts: Facts, closed: bool
) -> sp.Basic | None:
    """For a margin that is not known to be monotone: it is linear in one monotone function, or it fails at an end."""
    terms = separate(margin, x, facts.within(x, low, high))
    constant = terms.pop(ONE, sp.S.Zero)
    if len(terms) == 1:
        ((factor, slope),) = terms.items()
        # An infinite end may have a finite image, which must not count as attained.
        half_open = closed and (low.is_infinite or high.is_infinite)
        if not half_open and (values := image(factor, x, low, high, facts)):
            t = bound("value")
            line = relation_of(constant + slope * t, POSITIVE | (allowed & ZERO))
            return for_all(line, t, values.low, values.high, facts, closed)
    limits = (limit_at(margin, x, end, side, facts) for end, side in ((low, 1), (high, -1)))
    return sp.false if any(limit is not None and facts.sign(limit) == -1 for limit in limits) else None
