"""What a formula may hold that SymPy lacks: two quantile functions, and the searches that state an implicit result."""

import sympy as sp


class gamma_quantile(sp.Function):
    """gamma_quantile(shape, level): the x at which the gamma law of unit rate has probability `level` below it."""

    nargs = 2
    is_real = True


class beta_quantile(sp.Function):
    """beta_quantile(p, q, level): the x at which Beta(p, q) has probability `level` below it."""

    nargs = 3
    is_real = True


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
