"""Expressions evaluated over arrays as a sign and a logarithm, so that nothing overflows far out in a tail."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from scipy import special

from derive.core.symbols import symbol
from derive.errors import DeriveError


class Unconfirmed(DeriveError):
    """The second opinion cannot say: this is beyond its methods or its digits."""


class Signed(NamedTuple):
    """The numbers sign * exp(log). The sign is NaN where a value is undefined, and the log where it overflowed."""

    sign: Any
    log: Any

    @classmethod
    def of(cls, value: Any) -> "Signed":
        return cls(np.sign(value), np.log(np.abs(value)))

    @property
    def value(self) -> Any:
        return self.sign * np.exp(self.log)

    def __neg__(self) -> "Signed":
        return Signed(-self.sign, self.log)

    def plus(self, other: "Signed") -> "Signed":
        """Right to the last digit of the logarithm, so that 1 - exp(-t) keeps its digits however small t is."""
        top, agree = np.maximum(self.log, other.log), self.sign * other.sign
        gap = np.fmax(np.minimum(self.log, other.log) - top, -np.inf)
        change = np.log1p(agree * np.exp(gap))
        if np.any(close := (agree < 0) & (gap > -0.1)):
            change = np.where(close, np.log(-np.expm1(gap)), change)
        sign = np.where(self.log >= other.log, self.sign, other.sign)
        return Signed(np.where(change == -np.inf, 0, sign + 0 * agree), top + change)

    def times(self, other: "Signed") -> "Signed":
        """A factor that is exactly 0, as an indicator is, wins over one that is undefined."""
        sign, log = self.sign * other.sign, self.log + other.log
        if np.all(self.sign) and np.all(other.sign):
            return Signed(sign, log)
        zero = (self.sign == 0) | (other.sign == 0)
        return Signed(np.where(zero, 0, sign), np.where(zero, -np.inf, log))

    def raised(self, power: Any) -> "Signed":
        if np.all(self.sign == 1):
            return Signed(1.0, self.log * power)
        whole_or_positive = np.where(self.sign == 0, power <= 0, self.sign**power)
        return Signed(whole_or_positive, np.where(power == 0, 0, self.log * power))


class OverRows(sp.Function):
    """OverRows(density, count): the product of density**count over the rows, which lie along an axis of their own."""

    nargs = 2


Values = Mapping[sp.Expr, Signed]
_PLAIN: dict[type, Callable[..., Any]] = {
    **{getattr(sp, name): getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "floor")},
    **{getattr(sp, f"a{name}"): getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    sp.ceiling: np.ceil,
    sp.erf: special.erf,
    sp.erfinv: special.erfinv,
    sp.loggamma: special.gammaln,
    sp.polygamma: special.polygamma,
    sp.besselk: special.kv,
    sp.besseli: special.iv,
}
_REWRITTEN: dict[type, Callable[..., sp.Expr]] = {
    sp.cosh: lambda x: (sp.exp(x) + sp.exp(-x)) / 2,
    sp.sinh: lambda x: (sp.exp(x) - sp.exp(-x)) / 2,
    sp.factorial: lambda x: sp.gamma(x + 1),
    sp.binomial: lambda n, k: sp.gamma(n + 1) / (sp.gamma(k + 1) * sp.gamma(n - k + 1)),
    sp.beta: lambda p, q: sp.gamma(p) * sp.gamma(q) / sp.gamma(p + q),
}
_LOG_OF_ROUNDING = -34  # a relative gap of 2e-15
_ORDERS = {">": np.greater, ">=": np.greater_equal, "<": np.less, "<=": np.less_equal, "==": np.equal}


def numbers(values: Mapping[str, Any]) -> dict[sp.Expr, Signed]:
    """The single numbers among some values, by symbol."""
    return {symbol(name): Signed.of(float(value)) for name, value in values.items() if np.ndim(value) == 0}


class Evaluator:
    """The values of expressions at given values of their symbols. Each shared part is computed once."""

    def __init__(self, values: Values) -> None:
        self._known = dict(values)

    def signed(self, expr: sp.Expr) -> Signed:
        if expr not in self._known:
            self._known[expr] = self._computed(expr)
        return self._known[expr]

    def value(self, expr: sp.Expr) -> Any:
        # A plain number is kept exact, since a power of a negative base must be whole.
        return float(expr) if expr.is_Number else self.signed(expr).value

    def holds(self, relation: sp.Basic) -> Any:
        if isinstance(relation, sp.And | sp.Or):
            return reduce(
                np.logical_and if isinstance(relation, sp.And) else np.logical_or, map(self.holds, relation.args)
            )
        if isinstance(relation, sp.Not | sp.Ne):
            return np.logical_not(self.holds(~relation))
        if relation.is_Relational:
            return _ORDERS[relation.rel_op](self._sign_of_difference(relation.lhs, relation.rhs), 0)
        return bool(relation)

    def _sign_of_difference(self, left: sp.Expr, right: sp.Expr) -> Any:
        """Numbers that differ only by the rounding of their logarithms are equal."""
        gap = self.signed(left).plus(-self.signed(right))
        return np.where(gap.log < self.signed(left).log + _LOG_OF_ROUNDING, 0, gap.sign)

    def _computed(self, expr: sp.Expr) -> Signed:
        if expr.is_Symbol:
            raise DeriveError(f"No value was given for {expr.name}.")
        if expr.is_Rational and expr != 0:
            return Signed(float(sp.sign(expr)), _log_of_rational(abs(expr)))
        if expr.is_Atom:
            return Signed.of(float(expr) if expr.is_extended_real else np.nan)
        if expr.is_Add or expr.is_Mul:
            return reduce(Signed.plus if expr.is_Add else Signed.times, map(self.signed, expr.args))
        if expr.is_Pow:
            return self.signed(expr.base).raised(self.value(expr.exp))
        if isinstance(expr, sp.Piecewise):
            cases = [self.holds(when) for _, when in expr.args]
            signs, logs = zip(*(self.signed(value) for value, _ in expr.args), strict=True)
            return Signed(np.select(cases, signs, np.nan), np.select(cases, logs, np.nan))
        if isinstance(expr, sp.Max | sp.Min):
            side = 1 if isinstance(expr, sp.Max) else -1
            return reduce(lambda u, v: _chosen(u.plus(-v).sign == side, u, v), map(self.signed, expr.args))
        if isinstance(expr, OverRows):
            sign, log = self.signed(expr.args[0]).raised(self.value(expr.args[1]).round())
            return Signed(np.prod(sign + 0 * self.signed(expr.args[1]).sign, axis=0), log.sum(axis=0))
        if expr.func in _REWRITTEN:
            return self.signed(_REWRITTEN[expr.func](*expr.args))
        return self._function(expr)

    def _function(self, expr: sp.Expr) -> Signed:
        if expr.func in _PLAIN:
            return Signed.of(_PLAIN[expr.func](*map(self.value, expr.args)))
        if isinstance(expr, sp.lowergamma | sp.uppergamma):
            share = special.gammainc if isinstance(expr, sp.lowergamma) else special.gammaincc
            shape, point = map(self.value, expr.args)
            if np.all(shape > 0):
                return Signed.of(share(shape, point)).times(Signed(1.0, special.gammaln(shape)))
        if isinstance(expr, sp.betainc):
            p, q, low, high = map(self.value, expr.args)
            share = special.betainc(p, q, high) - special.betainc(p, q, low)
            return Signed.of(share).times(Signed(1.0, special.betaln(p, q)))
        if not isinstance(expr, sp.exp | sp.log | sp.Abs | sp.sign | sp.gamma | sp.erfc):
            raise Unconfirmed(f"The second opinion does not evaluate {expr.func.__name__}.")
        inner = self.signed(expr.args[0])
        defined = 1 + 0 * inner.sign  # NaN where the argument is undefined, and otherwise 1
        if isinstance(expr, sp.exp):
            return Signed(defined, inner.value)
        if isinstance(expr, sp.log):
            sign = np.where(inner.sign >= 0, (inner.log > 0) * 1.0 - (inner.log < 0), np.nan)
            return Signed(sign, np.log(np.abs(inner.log)))
        if isinstance(expr, sp.Abs):
            return Signed(np.abs(inner.sign), inner.log)
        if isinstance(expr, sp.sign):
            return Signed.of(inner.sign)
        if isinstance(expr, sp.erfc):
            return Signed(defined, np.log(2) + special.log_ndtr(-np.sqrt(2) * inner.value))
        return Signed(np.where(inner.sign >= 0, 1.0, special.gammasgn(inner.value)), special.gammaln(inner.value))


def _log_of_rational(number: sp.Rational) -> float:
    return np.log(float(number)) if 0 < float(number) < np.inf else float(sp.log(number.evalf()))


def _chosen(first_wins: Any, first: Signed, second: Signed) -> Signed:
    return Signed(np.where(first_wins, first.sign, second.sign), np.where(first_wins, first.log, second.log))
