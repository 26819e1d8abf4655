"""The identities of special functions that tidying uses: recurrences, and values at quantiles."""

import sympy as sp

from derive.calculus.factoring import factored
from derive.calculus.facts import NONPOSITIVE, Facts
from derive.calculus.kernels import complete_beta, student_as_beta
from derive.calculus.linear import multiply_out
from derive.calculus.products import Powers, split_log
from derive.numeric.symbolic import beta_quantile, gamma_quantile, student_quantile

LONGEST_SHIFT = 8  # gamma(x + k)/gamma(x) is written as a product up to this k


def simplified_function(expr: sp.Expr, facts: Facts) -> sp.Expr:
    """One call of a function, whose arguments are already tidy."""
    if isinstance(expr, sp.log):
        return split_log(expr.args[0], facts)
    if isinstance(expr, sp.Abs) and facts.nonnegative(expr.args[0]):
        return expr.args[0]
    if isinstance(expr, sp.Abs) and facts.signs(expr.args[0]) <= NONPOSITIVE:
        return -expr.args[0]
    if isinstance(expr, sp.sign) and (sign := facts.sign(expr.args[0])) is not None:
        return sp.S(sign)
    if isinstance(expr, sp.Max | sp.Min):
        side, kept = (1 if isinstance(expr, sp.Max) else -1), list(expr.args)
        for value in expr.args:
            if any(other != value and facts.nonnegative(side * (other - value)) for other in kept):
                kept.remove(value)
        return expr if len(kept) == len(expr.args) else expr.func(*kept)
    if isinstance(expr, sp.uppergamma) and expr.args[1] == 0:
        return sp.gamma(expr.args[0])
    if isinstance(expr, sp.lowergamma | sp.uppergamma) and isinstance(point := expr.args[1], gamma_quantile):
        return _gamma_at_quantile(expr, point)
    if isinstance(expr, sp.betainc) and expr.args[2] == 0:
        p, q, _, point = expr.args
        level = _level_of_beta(p, q, point)
        return expr if level is None else level * complete_beta(p, q)
    if isinstance(expr, sp.erfc) and isinstance(expr.args[0], sp.erfinv):
        return 1 - expr.args[0].args[0]
    if isinstance(expr, student_quantile) and expr.args[1] == sp.S.Half:
        return sp.S.Zero
    return expr


def _level_of_beta(p: sp.Expr, q: sp.Expr, point: sp.Expr) -> sp.Expr | None:
    """The distribution function of Beta(p, q), where the point is written as one of its quantiles."""
    if point in (0, 1) or (p == q and point == sp.S.Half):
        return point
    for quantile in point.atoms(beta_quantile, student_quantile):
        *law, level = quantile.args
        if isinstance(quantile, student_quantile):
            if (
                p == q
                and multiply_out(2 * p - law[0]) == 0
                and factored(point - student_as_beta(law[0], quantile)) == 0
            ):
                return level
        elif law == [p, q] and factored(point - quantile) == 0:
            return level
        elif law == [q, p] and factored(point + quantile - 1) == 0:
            return 1 - level
    return None


def _gamma_at_quantile(expr: sp.Expr, point: gamma_quantile) -> sp.Expr:
    """Steps by lowergamma(p + 1, x) = p*lowergamma(p, x) - x^p*exp(-x), from the order at which it is the level."""
    shape, level = point.args
    shift, side = expr.args[0] - shape, 1 if isinstance(expr, sp.lowergamma) else -1
    if shift not in (0, 1, -1):
        return expr
    value = (level if side > 0 else 1 - level) * sp.gamma(shape)
    if shift == -1:
        return (value + side * point ** (shape - 1) * sp.exp(-point)) / (shape - 1)
    return shape * value - side * point**shape * sp.exp(-point) if shift else value


def cancel_gammas(powers: Powers) -> None:
    """gamma(x + k)/gamma(x) = x*(x + 1)*...*(x + k - 1)."""
    gammas = sorted((base for base in powers if isinstance(base, sp.gamma)), key=sp.default_sort_key)
    for high in gammas:
        for low in gammas:
            shift = high.args[0] - low.args[0]
            if shift.is_Integer and 0 < shift <= LONGEST_SHIFT and (powers[high] / (powers[low] or sp.nan)).is_negative:
                moved = powers[high] if abs(powers[high] / powers[low]) <= 1 else -powers[low]
                powers[high] -= moved
                powers[low] += moved
                for k in range(shift):
                    powers[low.args[0] + k] = powers.get(low.args[0] + k, 0) + moved


def with_common_arguments(total: sp.Expr) -> sp.Expr:
    """gamma(x + 1) = x*gamma(x), psi(x + 1) = psi(x) + 1/x and its derivatives, and erfc = 1 - erf, if both occur."""
    shifts = {tail: 1 - sp.erf(*tail.args) for tail in total.atoms(sp.erfc) if total.has(sp.erf(*tail.args))}
    gammas = {f for term in total.args for f in sp.Mul.make_args(term) if isinstance(f, sp.gamma)}
    for high in gammas:
        x = high.args[0]
        if steps := [k for k in range(1, LONGEST_SHIFT) if any(low.args[0] == x - k for low in gammas)]:
            shifts[high] = sp.gamma(x - steps[-1]) * sp.Mul(*(x - k for k in range(1, steps[-1] + 1)))
    found = total.atoms(sp.polygamma)
    for high in found:
        order, x = high.args
        steps = [k for k in range(1, 4) if any(low.args == (order, x - k) for low in found)]
        if steps:
            terms = ((-1) ** order * sp.factorial(order) / (x - k) ** (order + 1) for k in range(1, steps[-1] + 1))
            shifts[high] = sp.polygamma(order, x - steps[-1]) + sp.Add(*terms)
    return total.xreplace(shifts)
