"""The nodes that state an implicit result: integrals, sums, searches, and summaries of a sample."""

from collections.abc import Iterable

import sympy as sp


class Sealed:
    """A node that keeps its cases inside it, since they may turn on its own variable or differ between its rows.

    SymPy lifts out of a condition each Piecewise that `has` reveals. Our code asks `has_cases`, which sees them all.
    """

    def has(self, *patterns: object) -> bool:
        return patterns != (sp.Piecewise,) and sp.Basic.has(self, *patterns)


def has_cases(expr: sp.Basic) -> bool:
    return sp.Basic.has(expr, sp.Piecewise)


class _Unfolded(Sealed):
    """SymPy's constructor lifts each Piecewise to the top of the body: wrongly, if from an inner integral."""

    def __new__(cls, function: sp.Expr, *limits: tuple) -> sp.Expr:
        return sp.Expr.__new__(cls, sp.S(function), *(sp.Tuple(*limit) for limit in limits))


class Integral(_Unfolded, sp.Integral):
    """SymPy's Integral, with its body left as given."""

    is_commutative = True


class Sum(_Unfolded, sp.Sum):
    """SymPy's Sum, with its body left as given."""

    is_commutative = True


class Search(Sealed, sp.Expr):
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


class Margin(Infimum):
    """Margin(objective, intervals): an Infimum over any open box, of which only the sign is computed reliably."""


class GuidedSearch(Search):
    """A search along one interval. Its last argument holds Guides, which say where the estimand is likely."""

    @property
    def guides(self) -> sp.Tuple:
        return self.args[-1]


class Minimum(GuidedSearch):
    """Minimum(objective, intervals, slopes, guides): the least value over one open interval, where it is attained.

    The objective may jump, and may be infinite on part of the interval: a closed bound is a jump to infinity. `slopes`
    holds its derivative between the jumps, or is empty.
    """

    @property
    def slopes(self) -> sp.Tuple:
        return self.args[2]


class Minimiser(Minimum):
    """Minimiser(objective, intervals, slopes, guides): the point at which the Minimum is attained."""


class Root(GuidedSearch):
    """Root(function, intervals, guides): where a function that is proved never to fall turns from negative to positive.

    It has no value if the function keeps one sign, or is 0 on a whole stretch.
    """


class WholeRoot(GuidedSearch):
    """WholeRoot(function, intervals, guides): the least whole number, ends included, at which it is not negative.

    The function is proved never to fall.
    """


class Mode(GuidedSearch):
    """Mode(density, intervals, guides): the one point of greatest density. It may be an end, and a pole."""


class DensestEnd(GuidedSearch):
    """(density, intervals, distribution function, level, guides): an end of the region of highest density.

    It has no value unless that region is one interval.
    """

    @property
    def distribution_function(self) -> sp.Expr:
        return self.args[2]

    @property
    def level(self) -> sp.Expr:
        return self.args[3]


class DensestLower(DensestEnd):
    """The lower end."""


class DensestUpper(DensestEnd):
    """The upper end."""


class Guide(Search):
    """Guide(estimand, intervals, kernel): the values of `estimand` when its variables have the density `kernel`.

    The outermost variable comes first. An interval whose ends are equal is a point mass.
    """

    @property
    def kernel(self) -> sp.Expr:
        return self.args[2]


class AtMaximum(Search):
    """AtMaximum(objective, intervals, quantity): the quantity where a smooth objective is greatest over a box.

    It has no value unless that is at one point, inside the box.
    """

    @property
    def quantity(self) -> sp.Expr:
        return self.args[2]


class SampleSummary(Sealed, sp.Expr):
    """(term, columns): a summary of the term over the rows of a sample.

    A column is a symbol whose value is a sequence, with an entry for each row. A row's weight is a factor of the term.
    """

    is_commutative = True
    is_real = True

    def __new__(cls, term: sp.Expr, columns: Iterable[sp.Symbol]) -> "SampleSummary":
        return sp.Expr.__new__(cls, sp.S(term), sp.Tuple(*columns))

    @property
    def term(self) -> sp.Expr:
        return self.args[0]

    @property
    def columns(self) -> tuple[sp.Symbol, ...]:
        return self.args[1].args


class SampleSum(SampleSummary):
    """The sum of the term, which may hold an unknown parameter, as x^k does."""

    def _eval_derivative(self, x: sp.Symbol) -> sp.Expr:
        slope = self.term.diff(x)
        return SampleSum(slope, self.columns) if slope != 0 else sp.S.Zero


class SampleMax(SampleSummary):
    """The largest value of the term."""


class SampleMin(SampleSummary):
    """The smallest value of the term."""


IMPLICIT = (sp.Integral, sp.Sum, Search)


def columns_of(expr: sp.Basic) -> set[sp.Symbol]:
    """The symbols whose values are sequences."""
    return {column for summary in expr.atoms(SampleSummary) for column in summary.columns}
