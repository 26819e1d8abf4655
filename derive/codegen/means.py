"""A ratio of two integrals as a mean, taken about the value at the peak.

The errors of the weights then count only times the spread, so a variance or a LINEX risk keeps its digits.
"""

from collections.abc import Collection
from functools import partial

import sympy as sp
from sympy.codegen.cfunctions import expm1, log1p

from derive.codegen.integrands import Excess, Relative, RelativeSum
from derive.codegen.line_maps import Interval, is_guarded, is_notch
from derive.codegen.methods import OrElse
from derive.codegen.named_steps import Steps


def as_means(steps: Steps, integrals: Collection[Relative], formula: sp.Basic) -> dict[sp.Basic, sp.Expr]:
    """Each of the formula's integrals that is one of its divisors times a mean, in that form."""
    means = {}
    divisors = {power.base for power in formula.atoms(sp.Pow) if power.exp.is_negative}
    plainest = sorted(sp.ordered(integrals), key=lambda each: sp.count_ops(each.objective))
    for whole in plainest:
        rest, intervals, kernel, shift, anchor, width = whole.args
        alike = (
            each for each in plainest if each in divisors and each.args[1:] == (intervals, kernel, 0, anchor, width)
        )
        factors = {sp.S.One, *sp.Mul.make_args(rest)}
        base = next((each for each in alike if factors.issuperset(sp.Mul.make_args(each.objective))), whole)
        if base != whole and not (factor := rest / base.objective).has(sp.Integral, sp.Sum, Relative, RelativeSum):
            at_peak = partial(Interval.of(whole).at, odds=steps.exact("anchor", anchor))
            is_one = (factor.args[0].expr if is_guarded(factor) else factor) == 1
            level = sp.S.One if is_one else steps.exact("level", OrElse(at_peak(factor), 0))
            excess = Excess(base.objective, *whole.args[1:], factor, level) / base
            mean = sp.exp(steps.named("logarithm", log1p(excess))) if is_one else steps.named("mean", level + excess)
            means[whole] = base * sp.exp(near_one(at_peak(shift))) * mean
    return means


def deviation(steps: Steps, rise: sp.Expr, factor: sp.Expr, level: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """factor*exp(rise) - level, as exp(lift) times a rest. The lift joins the weight's exponent, lest it overflow."""
    rise, factor = steps.named("rise", rise), steps.named("factor", near_one(factor), final=False)
    lift = steps.exact("lift", sp.Max(rise, 0, evaluate=False)) if rise != 0 else rise
    rest = factor * (expm1(rise - lift) - expm1(-lift)) + sp.exp(-lift) * (factor - level)
    return lift, steps.named("deviation", rest)


def near_one(expr: sp.Expr) -> sp.Expr:
    """With each 1 + x under a logarithm or a power, and each notch, written so that a small x keeps its digits."""

    def written(e: sp.Expr) -> sp.Expr:
        if is_notch(e):
            number, bump = e.as_coeff_Add()
            return -number * expm1((-bump / number).exp)
        if (isinstance(e, sp.log) or (e.is_Pow and not e.exp.is_number)) and e.args[0].as_coeff_Add()[0] == 1:
            logarithm = log1p(e.args[0] - 1)
            return sp.exp(e.exp * logarithm) if e.is_Pow else logarithm
        return e

    return sp.bottom_up(expr, written)
