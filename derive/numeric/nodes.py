"""What a formula may hold that SymPy lacks: two quantile functions, and the searches that state an implicit result."""

from collections.abc import Callable

import sympy as sp
from mpmath import mp
from sympy.core.function import ArgumentIndexError

from derive.errors import DomainError
from derive.numeric import special
from derive.numeric.ball import Ball


class _Quantile(sp.Function):
    """The last argument is the level. A subclass is named after the routine that computes it."""

    is_real = True

    def density(self) -> sp.Expr:
        """Of the law, at this quantile."""
        raise NotImplementedError

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        if argindex != len(self.args):
            raise ArgumentIndexError(self, argindex)
        return 1 / self.density()

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if not all(argument.is_number and argument.is_real for argument in self.args):
            return None
        with mp.workprec(prec + 32):
            arguments = [argument._to_mpmath(2 * prec + 32, allow_ints=False) for argument in self.args]
            try:
                return sp.Expr._from_mpmath(getattr(special, type(self).__name__)(*arguments), prec)
            except DomainError:
                return sp.nan


class gamma_quantile(_Quantile):
    """gamma_quantile(shape, level): the x at which the gamma law of unit rate has probability `level` below it."""

    nargs = 2

    def density(self) -> sp.Expr:
        shape = self.args[0]
        return self ** (shape - 1) * sp.exp(-self) / sp.gamma(shape)


class beta_quantile(_Quantile):
    """beta_quantile(p, q, level): the x at which Beta(p, q) has probability `level` below it."""

    nargs = 3

    def density(self) -> sp.Expr:
        p, q, _ = self.args
        return self ** (p - 1) * (1 - self) ** (q - 1) / sp.beta(p, q)


class Computed(sp.Function):
    """A real function of one argument that brings its own evaluation, and that algebra does not look into."""

    is_real = True
    kinks: tuple[sp.Expr, ...] = ()  # numbers at which it is not smooth
    finite: Callable[..., sp.Basic | None]  # as calculus.convergence
    compute: Callable[[Ball], Ball]  # a staticmethod


class _Unfolded:
    """SymPy's constructor lifts each Piecewise to the top of the body: wrongly, if from an inner integral."""

    def __new__(cls, function: sp.Expr, *limits: tuple) -> sp.Expr:
        return sp.Expr.__new__(cls, sp.S(function), *(sp.Tuple(*limit) for limit in limits))


class Integral(_Unfolded, sp.Integral):
    """SymPy's Integral, with its body left as given."""

    is_commutative = True


class Sum(_Unfolded, sp.Sum):
    """SymPy's Sum, with its body left as given."""

    is_commutative = True


class Search(sp.Expr):
    """A search over intervals. The first argument is the objective, the second holds each (variable, low, high)."""

    is_commutative = True
    is_real = True

    @property
    def objective(self) -> sp.Expr:
        return self.args[0]

    @property
    def intervals(self) -> sp.Tuple:
        return self.args[1]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        inside = set().union(*(argument.free_symbols for argument in self.args))
        return inside - {interval[0] for interval in self.intervals}


class Supremum(Search):
    """Supremum(objective, intervals): over a finite box. An end or an isolated point may be only a limit."""


class Infimum(Search):
    """Infimum(objective, intervals): as Supremum."""


class Minimum(Search):
    """Minimum(objective, intervals, slopes, guides): the least value over one open interval, where it is attained.

    The objective may be infinite on part of the interval. `slopes` holds its derivative, or is empty. Each Guide
    says where the estimand is likely, so where to look.
    """

    @property
    def slopes(self) -> sp.Tuple:
        return self.args[2]

    @property
    def guides(self) -> sp.Tuple:
        return self.args[3]


class Minimiser(Minimum):
    """Minimiser(objective, intervals, slopes, guides): the point at which the Minimum is attained."""


class Guide(Search):
    """Guide(estimand, intervals, kernel): the values of `estimand` when its variable has the density `kernel`."""

    @property
    def kernel(self) -> sp.Expr:
        return self.args[2]
