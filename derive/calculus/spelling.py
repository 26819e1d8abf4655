"""A result with its short names spelt out, and the awkward forms mended that the substitution leaves.

These rules look only at the form, so they are quick and reach inside integrals, where tidying does not go.
"""

from functools import lru_cache

import sympy as sp

from derive.calculus.abbreviations import Definitions
from derive.calculus.facts import Facts
from derive.calculus.linear import multiply_out
from derive.core.symbols import LARGEST_EXACT, Bound, size, substitute


def spelt_out(expr: sp.Expr, names: Definitions, facts: Facts) -> sp.Expr:
    """`names` gives each short name in the problem's own symbols."""
    full = substitute(expr, names)
    # SymPy writes sqrt(sigma^2*...) with abs(sigma), not knowing the sign.
    bars = [bar for bar in full.atoms(sp.Abs) if facts.nonnegative(bar.args[0])]
    roots = [p for p in full.atoms(sp.Pow) if bars and p.base.is_Pow and p.base.exp == -1 and facts.positive(p.base)]
    return mended(full.xreplace({bar: bar.args[0] for bar in bars} | {r: r.base.base**-r.exp for r in roots}))


@lru_cache(maxsize=512)  # the formulas of one problem share most of their steps
def mended(expr: sp.Basic) -> sp.Basic:
    """An equal expression, with one power for each base and no fraction in a bracket that a number outside cancels."""
    if not expr.args:
        return expr
    # Building it again would work out what substitution left alone, such as gamma(10^6).
    if any(abs(number) > LARGEST_EXACT for part in expr.atoms(sp.Function, sp.Pow) for number in _orders(part)):
        return expr
    return _mended(expr)


def _orders(part: sp.Expr) -> list[sp.Expr]:
    arguments = part.args[1:] if part.is_Pow else () if isinstance(part, sp.log | sp.Piecewise) else part.args
    return [argument for argument in arguments if argument.is_Rational]


@lru_cache(maxsize=4096)
def _mended(expr: sp.Basic) -> sp.Basic:
    if not expr.args or expr.is_Relational:
        return expr
    parts = tuple(map(_mended, expr.args))
    whole = expr if parts == expr.args else expr.func(*parts)
    if whole.is_Mul:
        whole = _without_fractions(_one_power_each(whole))
    return _gathered(whole) if isinstance(whole, sp.exp) else whole


def _one_power_each(product: sp.Expr) -> sp.Expr:
    """u^p * u^q = u^(p + q), which SymPy does only for numbers."""
    exponents: dict[sp.Expr, list[sp.Expr]] = {}
    for factor in product.args:
        base, exponent = (factor, sp.S.One) if factor.is_number else factor.as_base_exp()
        exponents.setdefault(base, []).append(exponent)
    if len(exponents) == len(product.args):
        return product
    factors = (base ** sp.Add(*found) for base, found in exponents.items())
    return sp.Mul(*(_gathered(factor) if isinstance(factor, sp.exp) else factor for factor in factors))


def _gathered(exponential: sp.Expr) -> sp.Expr:
    """exp(-b*t - c*t) = exp(-(b + c)*t), in the variable of an integral."""
    exponent = exponential.args[0]
    variables = [symbol for symbol in exponent.free_symbols if isinstance(symbol, Bound)]
    if not (exponent.is_Add and variables):
        return exponential
    rates: dict[sp.Expr, sp.Expr] = {}
    for term in exponent.args:
        rate, function = term.as_independent(*variables, as_Add=False)
        rates[function] = rates.get(function, 0) + rate
    if len(rates) == len(exponent.args):
        return exponential
    plain = {function: min(multiply_out(rate), rate, key=size) for function, rate in rates.items()}
    return sp.exp(sp.Add(*(_product(rate, function) for function, rate in plain.items())))


def _product(rate: sp.Expr, function: sp.Expr) -> sp.Expr:
    negative = all(term.could_extract_minus_sign() for term in sp.Add.make_args(rate))
    return sp.Mul(-1, -rate, function) if negative else rate * function


def _without_fractions(product: sp.Expr) -> sp.Expr:
    """s/(2*(n/2 - 1)) = s/(n - 2), where that is shorter."""
    number, factors = product.as_coeff_Mul()[0], []
    if not (product.is_Mul and number.is_Rational):
        return product
    for factor in sp.Mul.make_args(product.as_coeff_Mul()[1]):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_Integer and (parts := base.primitive())[0].q > 1:
            number, factor = number * parts[0] ** exponent, parts[1] ** exponent
        factors.append(factor)
    if number == product.as_coeff_Mul()[0] and tuple(factors) == sp.Mul.make_args(product.as_coeff_Mul()[1]):
        return product
    return min(product, sp.Mul(number, *factors), key=size)
