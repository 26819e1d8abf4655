"""The sums, products and integrals that an author prints, turned into ones that can be evaluated."""

import sympy as sp

from derive.calculus.convergence import convergence
from derive.calculus.facts import Facts
from derive.calculus.integrals import integrate
from derive.calculus.products import linear_in
from derive.core.nodes import Integral, Sum
from derive.core.symbols import Bound, bound
from derive.errors import DeriveError
from derive.syntax.indexed import OverIndex, Product
from derive.verify.trees import BINDERS


def with_bound_variables(expr: sp.Basic) -> sp.Basic:
    """A printed variable is an ordinary symbol until the quantities inside its integral are resolved."""
    if not expr.has(*BINDERS):
        return expr
    parts = tuple(map(with_bound_variables, expr.args))
    expr = expr if parts == expr.args else expr.func(*parts)
    if not isinstance(expr, BINDERS) or isinstance(expr.limits[0][0], Bound):
        return expr
    variable, low, high = expr.limits[0]
    if isinstance(expr, OverIndex):
        return _rising_product(expr)
    inner = bound(variable.name)
    return (Sum if isinstance(expr, sp.Sum) else Integral)(
        expr.function.xreplace({variable: inner}), (inner, low, high)
    )


def _rising_product(product: OverIndex) -> sp.Expr:
    """The product of slope*j + offset is a ratio of gamma functions."""
    index, low, high = product.limits[0]
    base, power = product.function.as_base_exp()
    line = linear_in(base, index) if isinstance(product, Product) and not power.has(index) else None
    if line is None or high.is_infinite:
        raise DeriveError("A product must be over the sample, or have a factor that is linear in its index.")
    slope, count = line[1], high - low + 1
    if slope.could_extract_minus_sign():
        slope, low = -slope, high
    start = base.xreplace({index: low}) / slope
    return (slope**count * sp.gamma(start + count) / sp.gamma(start)) ** power


def in_closed_form(expr: sp.Basic, facts: Facts) -> sp.Basic:
    """With each integral that the calculus can do worked out, the inner ones first.

    A closed form has values even where its integral diverges, so one that may diverge is left to quadrature.
    """
    if not expr.has(sp.Integral):
        return expr
    if not isinstance(expr, sp.Integral) or len(expr.limits) > 1:
        return expr.func(*(in_closed_form(part, facts) for part in expr.args))
    variable, low, high = expr.limits[0]
    body = in_closed_form(expr.function, facts.within(variable, low, high))
    closed = None if body.has(sp.Integral, sp.Sum) else integrate(body, variable, low, high, facts)
    finite = None if closed is None else convergence(body, variable, low, high, facts)
    return closed if finite is not None and facts.implies(finite) else Integral(body, expr.limits[0])
