"""An integral over a posterior that has no closed form, written as papers write it: against the density."""

from dataclasses import replace

import sympy as sp

from derive.calculus.abbreviations import resolved, used_by
from derive.core.explanation import Condition, phrase
from derive.core.nodes import Integral
from derive.core.symbols import Bound, by_name, size, substitute, symbol
from derive.distribution import Distribution
from derive.formula import Formula
from derive.present.display.arrangement import POSTERIOR_DENSITY
from derive.problem import Problem

_SHORT = 20  # by symbols.size


def against_the_posterior(expr: sp.Expr, formula: Formula, problem: Problem) -> sp.Expr:
    """Each Integral(g*kernel)/Z becomes Integral(g*pi(k | x)), where Z is the integral of k's marginal kernel."""
    posterior, full = problem.posterior, resolved(formula.definitions)
    plain = {name: value for name, value in full.items() if not value.has(sp.Integral)}
    for law in [posterior] if isinstance(posterior, Distribution) else posterior.chain[:1]:
        own = resolved(law.pdf.definitions)
        for name, total in full.items():
            if isinstance(total, sp.Integral) and len(total.limits) == 1 and own.get(name) == total:
                kernel = _unbound(total.function)
                if sp.powsimp(substitute(law.pdf.short * name, own) / kernel) == 1:
                    expr = _normalised(expr, name, total, plain)
    return expr


def _unbound(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace(
        {variable: symbol(variable.name) for variable in expr.free_symbols if isinstance(variable, Bound)}
    )


def _normalised(expr: sp.Expr, name: sp.Symbol, total: sp.Integral, plain: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
    """Z*Integral(g*pi) stands for each integral, and the Z's then cancel. Where they do not, nothing is changed."""
    averages = {}
    for integral in expr.atoms(sp.Integral):
        if integral.limits == total.limits:
            weight = _gathered(substitute(integral.function, plain) / total.function)
            averages[integral] = name * Integral(weight * POSTERIOR_DENSITY(total.variables[0]), *total.limits)
    rewritten = expr.xreplace(averages)
    return expr if rewritten.has(name) else substitute(rewritten, plain)


def _gathered(product: sp.Expr) -> sp.Expr:
    """The powers of each base as one power."""
    exponents: dict[sp.Expr, sp.Expr] = {}
    for base, exponent in (factor.as_base_exp() for factor in sp.Mul.make_args(product)):
        exponents[base] = exponents.get(base, 0) + exponent
    return sp.Mul(*(base ** min(total, sp.expand(total), key=sp.count_ops) for base, total in exponents.items()))


def without_infinite_cases(expr: sp.Expr) -> tuple[sp.Expr, list[Condition]]:
    """An integrand that is infinite unless a relation holds is printed without that case, and the relation apart."""
    conditions = []
    while cases := [p for p in sorted(expr.atoms(sp.Piecewise), key=sp.default_sort_key) if _is_guard(p)]:
        value, relation = cases[0].args[0]
        variables = [variable for variable in by_name(relation) if isinstance(variable, Bound)]
        reason = phrase("the integrand must be finite for every " + " and ".join("{}" for _ in variables), *variables)
        conditions.append(Condition(relation, reason))
        expr = expr.xreplace({cases[0]: value})
    return expr, conditions


def _is_guard(cases: sp.Piecewise) -> bool:
    varies = any(isinstance(variable, Bound) for variable in cases.args[0].cond.free_symbols)
    return varies and len(cases.args) == 2 and cases.args[1] == (sp.oo, sp.true)


def _on_one_line(expr: sp.Expr) -> sp.Expr:
    """A short ratio that has fractions in its denominator is written with one bar."""
    below = [power.base for power in expr.atoms(sp.Pow) if power.exp == -1]
    compound = any(inner.exp == -1 for base in below for inner in base.atoms(sp.Pow))
    if compound and size(expr) <= _SHORT and expr.is_rational_function():
        return min(sp.factor(expr), expr, key=size)
    return expr


def printed(formula: Formula, problem: Problem) -> tuple[Formula, list[Condition]]:
    """The formula as a report prints it, and all the conditions that go with it."""
    expr, guards = without_infinite_cases(formula.short)
    expr = _on_one_line(against_the_posterior(expr, formula, problem))
    shown = replace(formula, short=expr, definitions=used_by([expr], formula.definitions))
    return shown, [*formula.requirements, *guards]
