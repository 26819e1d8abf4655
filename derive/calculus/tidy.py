"""Results as a careful author would write them. A few targeted passes, each bounded; never sympy.simplify.

First everything is taken apart (powers of products, logarithms of products, ratios of gamma functions) so that it can
cancel; sums take their shortest form; then what belongs together is joined again, as in log(1 + c/B).
"""

from collections.abc import Callable
from functools import reduce

import sympy as sp

from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.identities import cancel_gammas, simplified_function, with_common_arguments
from derive.calculus.joining import joined, joined_logs, log_factors
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.products import Powers, split_product
from derive.core.nodes import Search, has_cases
from derive.core.symbols import Expect, by_name, size

LARGEST_REARRANGED = 500  # by symbols.size
LARGEST_FACTORED = 60
_OPAQUE = (sp.Integral, sp.Sum, Search, Expect)


def tidy(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """An equal expression, wherever the facts hold."""
    if (special := _special_case(expr)) is not None:
        # One list of cases at the top reads better than cases inside each term.
        branches = [
            (expr.xreplace({special: truth}), when) for truth, when in ((sp.true, special), (sp.false, ~special))
        ]
        possible = [
            (tidy(value, facts.given(when)), when) for value, when in branches if facts.decide(when) is not False
        ]
        return sp.Piecewise(*possible[:-1], (possible[-1][0], True))
    return _rebuilt(_apart(expr, facts), lambda part: joined(part, facts))


def _special_case(expr: sp.Expr) -> sp.Basic | None:
    if not has_cases(expr):
        return None
    equalities = [e for e in expr.atoms(sp.Eq) if e.free_symbols <= expr.free_symbols]
    return min(equalities, key=sp.default_sort_key) if 0 < len(equalities) <= 2 else None


def _rebuilt(expr: sp.Expr, rule: Callable[[sp.Expr], sp.Expr]) -> sp.Expr:
    """The rule applied from the leaves up."""
    if expr.is_Atom or isinstance(expr, _OPAQUE) or not (expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function):
        return expr
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*((_rebuilt(value, rule), when) for value, when in expr.args))
    parts = tuple(_rebuilt(part, rule) for part in expr.args)
    return rule(expr if parts == expr.args else expr.func(*parts))


def _apart(expr: sp.Expr, facts: Facts) -> sp.Expr:
    if has_cases(expr):
        verdicts = {r: facts.decide(r) for r in expr.atoms(sp.Rel) if r.free_symbols <= expr.free_symbols}
        expr = expr.xreplace({r: sp.sympify(verdict) for r, verdict in verdicts.items() if verdict is not None})

    return _rebuilt(expr, lambda part: _node(part, facts))


def _node(part: sp.Expr, facts: Facts) -> sp.Expr:
    """One node, whose arguments are already taken apart."""
    if part not in facts.tidied:
        if part.is_Add:
            shortest = _shortest_sum(part, facts)
            facts.tidied[part] = _product(shortest, facts) if shortest.is_Mul else shortest
        elif part.is_Mul or part.is_Pow or isinstance(part, sp.exp):
            facts.tidied[part] = _into_series(_distributed(_product(part, facts), facts), facts)
        else:
            facts.tidied[part] = simplified_function(part, facts)
    return facts.tidied[part]


def _product(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """As a number times one power of each base. Sums are turned and scaled alike first, so that they can cancel."""
    number, rest = expr.as_coeff_Mul()
    powers: Powers = {}
    for factor in sp.Mul.make_args(rest):
        base, exponent = factor.as_base_exp()
        # A sum in a numerator already has its shortest form.
        whole = base.is_Add and exponent.is_Integer and exponent > 0
        for base, exponent in [factor.as_base_exp()] if whole else split_product(factor, facts):  # noqa: B020
            if base.is_Add and exponent.is_Integer and (-base in powers or _reads_backwards(base, facts)):
                base, number = -base, number * (-1) ** exponent
            if base.is_Add and exponent.is_Integer and (parts := base.primitive())[0].is_Integer:
                base, number = parts[1], number * parts[0] ** exponent
            powers[base] = powers.get(base, 0) + exponent
    cancel_gammas(powers)
    factors = [_power(base, exponent, facts) for base, exponent in powers.items()]
    return sp.Mul(number, *factors)


def _reads_backwards(total: sp.Expr, facts: Facts) -> bool:
    """w - 1 is better written -(1 - w)."""
    if all(term.could_extract_minus_sign() for term in total.args):
        return True
    return all(term.as_coeff_Mul()[1].is_Atom for term in total.args) and facts.sign(total) == -1


def _distributed(product: sp.Expr, facts: Facts) -> sp.Expr:
    """The product with its outer factors taken into its longest sum, if they cancel there."""
    total = max((f for f in sp.Mul.make_args(product) if f.is_Add), key=size, default=None)
    if total is None or size(product) > LARGEST_REARRANGED:
        return product
    inner = {f.as_base_exp()[0] for term in total.args for f in sp.Mul.make_args(term) if not f.is_number}
    rest = [f for f in product.args if f != total]
    if all(term.as_coeff_Mul()[1].is_Atom for term in total.args) or inner.isdisjoint(f.as_base_exp()[0] for f in rest):
        return product
    spread = sp.Add(*(_product(sp.Mul(term, *rest), facts) for term in total.args))
    return min(product, _node(spread, facts) if spread.is_Add else spread, key=size)


def _into_series(product: sp.Expr, facts: Facts) -> sp.Expr:
    """The product with a normalising constant taken into each term of a power series, where it cancels."""
    series = next((f for f in sp.Mul.make_args(product) if isinstance(f, sp.Sum) and f.has(sp.factorial)), None)
    if series is None or not product.is_Mul:
        return product
    (index, low, _), term = series.limits[0], series.function
    inner = sp.Mul(
        *(f for f in product.args if f != series and not f.is_number and f.free_symbols <= term.free_symbols)
    )
    whole = series.func(tidy(term * inner, facts.given(index >= low)), *series.limits)
    return product / (series * inner) * whole if size(whole) <= size(series) else product


def _power(base: sp.Expr, exponent: sp.Expr, facts: Facts) -> sp.Expr:
    if exponent.is_Atom:
        return base**exponent
    expanded = multiply_out(exponent)
    if base is sp.E and expanded.has(sp.log):  # exp(p*log(x)) is x^p
        logs = {t: found[0] for t in sp.Add.make_args(expanded) if len(found := log_factors(t)) == 1}
        if logs:
            rest = sp.Add(*(t for t in sp.Add.make_args(expanded) if t not in logs))
            return _product(sp.Mul(*(log.args[0] ** (t / log) for t, log in logs.items())), facts) * sp.exp(rest)
    if expanded.is_Add and not all(term.as_coeff_Mul()[1].is_Atom for term in expanded.args):
        expanded = _node(expanded, facts)
    return base ** min(expanded, exponent, key=size)


def _shortest_sum(total: sp.Expr, facts: Facts) -> sp.Expr:
    """As it is, or multiplied out and gathered by transcendental parts; either with its common factor outside."""
    if size(total) > LARGEST_REARRANGED or all(term.as_coeff_Mul()[1].is_Atom for term in total.args):
        return total
    expanded = multiply_out(with_common_arguments(total))
    groups: dict[sp.Expr, sp.Expr] = {}  # each transcendental part, with its rational coefficient
    for term in sp.Add.make_args(expanded):
        rational, other = _rational_part(term if term in total.args else _product(term, facts))
        groups[other] = groups.get(other, 0) + rational
    parts = [other * _shortest_rational(rational) for other, rational in groups.items()]
    gathered = sp.Add(*(_product(part, facts) for part in parts))
    forms = (total, _common_factor_outside(total), _common_factor_outside(gathered), gathered)
    return min(forms, key=lambda form: size(_rebuilt(form, joined_logs)) if form.has(sp.log) else size(form))


def _rational_part(term: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """A product as its rational factor and the rest: B^(A + 2)*log(B) is B^2 times B^A*log(B)."""
    rational = other = ONE
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if base is not sp.E and base.is_rational_function() and not base.has(sp.Function, *_OPAQUE):
            whole = exponent.as_coeff_Add()[0] // 1
            rational, other = rational * base**whole, other * base ** (exponent - whole)
        else:
            other *= factor
    return rational, other


def _shortest_rational(expr: sp.Expr) -> sp.Expr:
    if not expr.is_Add or size(expr) > LARGEST_FACTORED or all(t.as_coeff_Mul()[1].is_Atom for t in expr.args):
        return expr
    product = factored(expr)
    if product.is_Add and 3 < len(expr.args) < 10:
        # The terms with a symbol and those without it may each factor, as in w*A - w + m*B - m*w*B.
        splits = (expr.as_independent(unknown, as_Add=True) for unknown in by_name(expr)[:5])
        product = min((factored(u) + factored(v) for u, v in splits if u != 0), key=size, default=product)
    return min(product, expr, key=size)


def _common_factor_outside(total: sp.Expr) -> sp.Expr:
    if not total.is_Add:
        return total
    shared = reduce(set.intersection, (set(sp.Mul.make_args(term.as_coeff_Mul()[1])) for term in total.args))
    common = sp.Mul(*shared)
    if common is ONE:
        return total
    number, inside = sp.Add(*(term / common for term in total.args)).primitive()
    if all(term.could_extract_minus_sign() for term in inside.args):
        number, inside = -number, -inside
    return sp.Mul(number, common, inside)
