"""The functions that text may call, by name and number of arguments."""

from collections.abc import Callable, Sequence
from functools import partial

import sympy as sp

from derive.core.symbols import indicator
from derive.numeric.symbolic import beta_quantile, gamma_quantile, hyperu, student_quantile
from derive.syntax import limits
from derive.syntax.limits import Unreadable

Form = Callable[..., sp.Expr]  # a function of one number of arguments


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    limits.check_power(base, exponent)
    return base**exponent


def _normal_cdf(x: sp.Expr) -> sp.Expr:
    return (1 + sp.erf(x / sp.sqrt(2))) / 2


def _hypergeometric(above: int, *arguments: sp.Expr) -> sp.Expr:
    return sp.hyper(arguments[:above], arguments[above:-1], arguments[-1])


_ELEMENTARY = "sin cos tan asin acos atan sinh cosh tanh coth asinh acosh atanh sign floor erf erfc erfinv"
# SymPy writes these out at whole numbers, so their arguments have tighter limits.
_SPECIAL: dict[str, dict[int, Form]] = {
    "gamma": {1: sp.gamma, 2: sp.lowergamma},
    "Gamma": {1: sp.gamma, 2: sp.uppergamma},
    "loggamma": {1: sp.loggamma},
    "factorial": {1: lambda x: sp.gamma(x + 1)},
    "digamma": {1: lambda x: sp.polygamma(0, x)},
    "trigamma": {1: lambda x: sp.polygamma(1, x)},
    "polygamma": {2: sp.polygamma},
    "lowergamma": {2: sp.lowergamma},
    "uppergamma": {2: sp.uppergamma},
    "binomial": {2: sp.binomial},
    "zeta": {1: sp.zeta, 2: sp.zeta},
    "expint": {2: sp.expint},
}
FUNCTIONS: dict[str, dict[int, Form]] = {
    **{name: {1: getattr(sp, name)} for name in _ELEMENTARY.split()},
    **_SPECIAL,
    "exp": {1: lambda x: power(sp.E, x)},
    "expm1": {1: lambda x: power(sp.E, x) - 1},
    "log": {1: sp.log, 2: lambda x, base: sp.log(x) / sp.log(base)},
    "log1p": {1: lambda x: sp.log(1 + x)},
    "log2": {1: lambda x: sp.log(x) / sp.log(2)},
    "log10": {1: lambda x: sp.log(x) / sp.log(10)},
    "logit": {1: lambda x: sp.log(x / (1 - x))},
    "expit": {1: lambda x: 1 / (1 + power(sp.E, -x))},
    "sqrt": {1: lambda x: power(x, sp.S.Half)},
    "cbrt": {1: lambda x: power(x, sp.Rational(1, 3))},
    "pow": {2: power},
    "abs": {1: sp.Abs},
    "ceiling": {1: sp.ceiling},
    "sech": {1: lambda x: 1 / sp.cosh(x)},
    "max": dict.fromkeys(range(2, limits.ARGUMENTS + 1), sp.Max),
    "min": dict.fromkeys(range(2, limits.ARGUMENTS + 1), sp.Min),
    "Phi": {1: _normal_cdf},
    "phi": {1: lambda x: sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)},
    "probit": {1: lambda p: sp.sqrt(2) * sp.erfinv(2 * p - 1)},
    "erfi": {1: sp.erfi},
    "erfcinv": {1: sp.erfcinv},
    "Ei": {1: sp.Ei},
    "beta": {2: sp.beta, 3: lambda x, p, q: sp.betainc(p, q, 0, x)},
    "betainc": {3: lambda p, q, x: sp.betainc(p, q, 0, x), 4: sp.betainc},
    "besselk": {2: sp.besselk},
    "besseli": {2: sp.besseli},
    "betainc_regularised": {3: lambda x, p, q: sp.betainc(p, q, 0, x) / sp.beta(p, q)},
    "gamma_slope": {1: lambda x: sp.gamma(x) * sp.polygamma(0, x)},
    **{f"hyp{p}f{q}": {p + q + 1: partial(_hypergeometric, p)} for p in range(5) for q in range(4)},
    "LambertW": {1: sp.LambertW, 2: sp.LambertW},
    "gamma_quantile": {2: gamma_quantile},
    "beta_quantile": {3: beta_quantile},
    "student_quantile": {2: student_quantile},
    "hyperu": {3: hyperu},
    "Indicator": {1: indicator},
    "Piecewise": dict.fromkeys(range(1, limits.ARGUMENTS + 1), sp.Piecewise),
}
_SYNONYMS = {
    "ln": "log",
    "lgamma": "loggamma",
    "gammaln": "loggamma",
    "psi": "digamma",
    "choose": "binomial",
    "sgn": "sign",
    "ceil": "ceiling",
    "pnorm": "Phi",
    "qnorm": "probit",
    "logistic": "expit",
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
_BY_LOWER_CASE = {name.lower(): name for name in FUNCTIONS} | _SYNONYMS
INVERSES = {"Phi": "probit", "erf": "erfinv", "erfc": "erfcinv"} | {
    name: f"a{name}" for name in FUNCTIONS if f"a{name}" in FUNCTIONS
}


def function_named(name: str) -> str | None:
    return name if name in FUNCTIONS else _BY_LOWER_CASE.get(name.lower())


def apply(name: str, arguments: Sequence[sp.Basic]) -> sp.Expr:
    forms = FUNCTIONS[name]
    if len(arguments) not in forms:
        counts = " or ".join(map(str, forms)) if len(forms) < 3 else f"{min(forms)} to {max(forms)}"
        raise Unreadable(f"{name} takes {counts} argument{'' if counts == '1' else 's'}, not {len(arguments)}")
    if name not in ("log", "sqrt", "abs", "max", "min", "Indicator", "Piecewise"):
        for argument in arguments:
            limit = limits.SPECIAL_ARGUMENT if name in _SPECIAL else limits.EXPONENT
            if argument.is_number:
                limits.check_size(argument, limit, f"A number in {name}")
    if name in _SPECIAL and name != "binomial" and len(arguments) == 2 and arguments[0].is_number:
        limits.check_size(arguments[0], limits.ORDER, f"The order of {name}")
        if arguments[1].is_number:
            limits.check_size(sp.Mul(*arguments), limits.SPECIAL_ARGUMENT, f"The product of the numbers in {name}")
    if name in ("max", "min"):
        limits.check_comparable(arguments)
    return forms[len(arguments)](*arguments)
