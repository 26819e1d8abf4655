"""How an expression behaves at an end of an interval: its asymptotic series there, built up from its parts.

Terms are ordered by their rates of growth, which may be symbolic. Where the order of two terms turns on an unknown
sign, the exception says which, and the caller takes cases.
"""

from collections.abc import Callable, Iterable
from functools import cmp_to_key, reduce

import sympy as sp
from sympy.core.symbol import Str

from derive.calculus.asymptotic import (
    CONSTANT,
    Asymptotic,
    Rates,
    Scale,
    Undecided,
    combined,
    rates_contain,
    rates_of,
    scale_of,
    series_product,
    series_sum,
    sort_key,
)
from derive.calculus.facts import ALLOWED, Facts
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.special_points import POSITIONS, expansion_at, is_regular
from derive.core.nodes import SampleMax, SampleMin, SampleSum, SampleSummary
from derive.core.symbols import bound, size

T = bound("T")
LARGEST_COEFFICIENTS = 150  # by symbols.size, of all the terms of one power in a Taylor series
NEGLIGIBLE: Rates = frozenset({(1, sp.S(-4))})  # T^-4, a bound for what falls at a rate that differs between rows
ORDERS = (0, 2, 5)  # terms kept in each Taylor series; we go further only after a cancellation


class Unknown(sp.Expr):
    """Unknown(label): a real constant in an expansion, whose value these rules do not give."""

    is_commutative = True
    is_real = True


def _unknown_factor(source: sp.Expr) -> sp.Expr:
    return sp.exp(Unknown(Str(str(source))))


class _Cancelled(Undecided):
    """The leading terms cancelled, so more of them are needed."""


class Growth:
    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._order, self._end = 0, (sp.oo, -1)
        self._variable, self._place = T, Asymptotic({})  # the variable, and its series at the end in question

    def near(self, expr: sp.Expr, variable: sp.Symbol, end: sp.Expr, side: int) -> dict[Rates, sp.Expr]:
        """Terms that, together, have the size of expr as the variable nears `end` from above (side 1) or below (-1)."""
        away = Asymptotic(
            {frozenset({(1, ONE if end.is_infinite else -ONE)}): sp.S(-side if end.is_infinite else side)}
        )
        self._variable, self._place = (
            variable,
            away if end.is_infinite or end == 0 else series_sum(Asymptotic({CONSTANT: end}), away),
        )
        self._end = end, side
        for self._order in ORDERS:  # noqa: B020
            try:
                return self._settled(self._series(expr)).terms
            except _Cancelled:
                continue
        raise Undecided

    def ranked(self, rates: Rates) -> list[tuple[Scale, sp.Expr]]:
        """The scales with their rates, the fastest first."""

        def slower(left: tuple[Scale, sp.Expr], right: tuple[Scale, sp.Expr]) -> int:
            if isinstance(left[0], int) and isinstance(right[0], int):
                return left[0] - right[0]
            return self.direction(combined(rates_of(right[0]), rates_of(left[0]), -ONE))

        pairs = list(rates) if len(rates) < 3 else sorted(rates, key=lambda pair: sort_key(pair[0]))
        return sorted(pairs, key=cmp_to_key(slower))

    def direction(self, rates: Rates) -> int:
        """1 if a term with these rates grows without bound, -1 if it vanishes, 0 if it is constant."""
        return next((sign for _, rate in self.ranked(rates) if (sign := self.sign(rate))), 0)

    def sign(self, expr: sp.Expr) -> int:
        if (sign := self.facts.sign(expr)) is None:
            raise Undecided(None if expr.has(Unknown) else expr)
        return sign

    def dominant(self, terms: Iterable[Rates]) -> Rates:
        return reduce(lambda best, other: other if self.direction(combined(other, best, -ONE)) > 0 else best, terms)

    def _settled(self, series: Asymptotic) -> Asymptotic:
        """The series, once each error is known to be smaller than some term."""

        def below(error: Rates, rates: Rates) -> bool:
            try:
                return self.direction(combined(error, rates, -ONE)) < 0
            except Undecided:
                return False

        if not all(any(below(error, rates) for rates in series.terms) for error in series.errors):
            raise _Cancelled
        return series

    def _series(self, expr: sp.Expr) -> Asymptotic:
        if not expr.has(self._variable):
            return Asymptotic({CONSTANT: expr} if expr != 0 else {})
        if expr == self._variable:
            return self._place
        if (key := (expr, self._variable, self._end, self._order)) not in self.facts.expanded:
            self.facts.expanded[key] = self._from_parts(expr)
        return self.facts.expanded[key]

    def _from_parts(self, expr: sp.Expr) -> Asymptotic:
        if expr.is_Add or expr.is_Mul:
            return reduce(series_sum if expr.is_Add else series_product, map(self._series, expr.args))
        if expr.is_Pow and not expr.exp.has(self._variable):
            return self._power(self._series(expr.base), expr.exp)
        if expr.is_Pow or isinstance(expr, sp.exp):
            base, exponent = expr.as_base_exp()
            return self._exp(self._series(exponent * sp.log(base)))
        if isinstance(expr, sp.log):
            return self._log_of(expr.args[0])
        if isinstance(expr, sp.cosh | sp.sinh | sp.tanh):
            return self._series(expr.rewrite(sp.exp, deep=False))
        if isinstance(expr, sp.acosh | sp.atanh):
            return self._series(expr.rewrite(sp.log, deep=False))
        if isinstance(expr, sp.Abs | sp.sign | sp.Max | sp.Min | sp.Piecewise):
            return self._series(self._eventual_branch(expr))
        if isinstance(expr, SampleSum):
            return self._over_rows(expr)
        if expr.func in POSITIONS and sum(argument.has(self._variable) for argument in expr.args) == 1:
            return self._function(expr)
        raise Undecided

    def _eventual_branch(self, expr: sp.Expr) -> sp.Expr:
        if isinstance(expr, sp.Abs | sp.sign):
            return self._eventual_sign(expr.args[0]) * (expr.args[0] if isinstance(expr, sp.Abs) else ONE)
        if isinstance(expr, sp.Max | sp.Min):
            side = 1 if isinstance(expr, sp.Max) else -1
            return reduce(lambda best, other: other if self._eventual_sign(other - best) == side else best, expr.args)
        for value, condition in expr.args:
            relations = sorted(condition.atoms(sp.Rel), key=sp.default_sort_key)
            truths = {r: sp.sympify(self._eventual_sign(r.lhs - r.rhs) in ALLOWED[r.rel_op]) for r in relations}
            if condition.xreplace(truths):
                return value
        raise Undecided

    def _eventual_sign(self, expr: sp.Expr) -> int:
        terms = self._settled(self._series(expr)).terms
        return self.sign(terms[self.dominant(terms)]) if terms else 0

    def _factor_out(self, series: Asymptotic) -> tuple[Rates, sp.Expr, Asymptotic]:
        """series = coefficient * exp(rates) * (1 + small), as (rates, coefficient, small)."""
        if not self._settled(series).terms:
            raise Undecided
        try:
            rates = self.dominant(series.terms)
        except Undecided as undecided:
            if (
                undecided.pivot is not None
                and undecided.pivot.has(SampleSummary)
                and (found := self._fastest_of(series))
            ):
                return found
            raise
        coefficient = series.terms[rates]
        rest = Asymptotic({r: c for r, c in series.terms.items() if r != rates}, series.errors)
        return rates, coefficient, series_product(rest, Asymptotic({combined(CONSTANT, rates, -ONE): 1 / coefficient}))

    def _fastest_of(self, series: Asymptotic) -> tuple[Rates, sp.Expr, Asymptotic] | None:
        """As _factor_out, for positive terms exp(rate*T) whose order depends on the data: the largest rate wins."""
        scale = rates_of(0)
        behind = combined(CONSTANT, scale, -ONE)
        if any(dict(rates).keys() - {scale} or self.sign(c) != 1 for rates, c in series.terms.items()):
            return None
        if not all(combined(error, behind, -ONE) in series.terms for error in series.errors):
            return None
        fastest = sp.Max(*(dict(rates).get(scale, 0) for rates in series.terms), evaluate=False)
        return frozenset({(scale, fastest)}), _unknown_factor(fastest), Asymptotic({}, (behind,))

    def _taylor(self, small: Asymptotic, coefficient: Callable[[int], sp.Expr]) -> Asymptotic:
        if not (small.terms or small.errors):
            return self._series(coefficient(0))
        total, power = Asymptotic({}), Asymptotic({CONSTANT: ONE})
        for k in range(self._order + 1 + (coefficient(0) == 0)):
            total = series_sum(total, series_product(power, self._series(coefficient(k))))
            if k and sum(map(size, power.terms.values())) > LARGEST_COEFFICIENTS:
                raise Undecided
            power = series_product(power, small)
        return series_sum(total, Asymptotic({}, (*power.terms, *power.errors)))

    def _power(self, series: Asymptotic, exponent: sp.Expr) -> Asymptotic:
        if exponent.is_Integer and 0 < exponent <= 6:
            return reduce(series_product, [series] * int(exponent))
        rates, coefficient, small = self._factor_out(series)
        leading = Asymptotic({combined(CONSTANT, rates, exponent): _raised(coefficient, exponent)})
        return series_product(
            leading, self._taylor(small, lambda k: sp.Mul(*((exponent - i) / (i + 1) for i in range(k))))
        )

    def _log_of(self, expr: sp.Expr, absolute: bool = False) -> Asymptotic:
        """exp(u) has a series only if u is known to within o(1), but its logarithm has one whenever u has."""
        try:
            return self._log(self._series(expr), absolute)
        except Undecided as undecided:
            try:
                return self._log_from_parts(expr)
            except Undecided:
                raise undecided from None

    def _log_from_parts(self, expr: sp.Expr) -> Asymptotic:
        """The series of log|expr|."""
        if isinstance(expr, sp.cosh | sp.sinh):
            return self._log_from_parts(expr.rewrite(sp.exp, deep=False))
        if isinstance(expr, sp.exp):
            return self._series(expr.exp)
        if isinstance(expr, sp.gamma) and self._eventual_sign(expr.args[0]) > 0:
            return self._series(sp.loggamma(expr.args[0]))
        if expr.is_Pow:
            return series_product(self._series(expr.exp), self._log_of(expr.base, True))
        if not (expr.is_Add or expr.is_Mul or isinstance(expr, sp.Abs)):
            raise Undecided
        return reduce(self._log_of_sum if expr.is_Add else series_sum, (self._log_of(u, True) for u in expr.args))

    def _log_of_sum(self, left: Asymptotic, right: Asymptotic) -> Asymptotic:
        """From two logarithms that move apart. The smaller adds about exp(-|gap|), which is below any power of it."""
        gap = self._settled(series_sum(left, series_product(right, Asymptotic({CONSTANT: -ONE})))).terms
        if not gap or self.direction(rates := self.dominant(gap)) <= 0:
            raise Undecided
        error = Asymptotic({}, (combined(CONSTANT, rates, sp.S(-1 - self._order)),))
        return series_sum(left if self.sign(gap[rates]) > 0 else right, error)

    def _log(self, series: Asymptotic, absolute: bool) -> Asymptotic:
        rates, coefficient, small = self._factor_out(series)
        scales = Asymptotic(
            {rates_of(scale): rate for scale, rate in sorted(rates, key=lambda pair: sort_key(pair[0]))}
        )
        rest = self._taylor(small, lambda k: -sp.Rational((-1) ** k, k) if k else sp.S.Zero)
        constant = sp.log(sp.Abs(coefficient) if absolute and not self.facts.positive(coefficient) else coefficient)
        return series_sum(series_sum(scales, self._series(constant)), rest)

    def _by_direction(self, series: Asymptotic) -> tuple[Asymptotic, sp.Expr, Asymptotic]:
        """The growing part, the constant and the vanishing part."""
        if any(self.direction(error) >= 0 for error in series.errors):
            raise _Cancelled
        growing = {rates: c for rates, c in series.terms.items() if self.direction(rates) > 0}
        vanishing = {rates: c for rates, c in series.terms.items() if self.direction(rates) < 0}
        return Asymptotic(growing), series.terms.get(CONSTANT, sp.S.Zero), Asymptotic(vanishing, series.errors)

    def _exp(self, series: Asymptotic) -> Asymptotic:
        growing, constant, small = self._by_direction(series)
        rates = frozenset((scale_of(r), multiply_out(c)) for r, c in growing.terms.items())
        return series_product(Asymptotic({rates: sp.exp(constant)}), self._taylor(small, lambda k: 1 / sp.factorial(k)))

    def _function(self, expr: sp.Function) -> Asymptotic:
        """A special function of one moving argument: by a known expansion at a singular point, or else by Taylor's."""
        position = POSITIONS[expr.func]
        if not (argument := expr.args[position]).has(self._variable):
            raise Undecided
        growing, constant, small = self._by_direction(self._series(argument))
        point = self._eventual_sign(argument) * sp.oo if growing.terms else constant
        if found := expansion_at(expr, point, self._order, self.sign):
            errors = [self._series(error) for error in found.errors]
            return series_sum(
                self._series(found.terms), Asymptotic({}, tuple(r for e in errors for r in (*e.terms, *e.errors)))
            )
        if growing.terms or not is_regular(expr, point, self.facts):
            raise Undecided
        function = expr.func(*expr.args[:position], T, *expr.args[position + 1 :])
        return self._taylor(small, lambda k: function.diff(T, k).xreplace({T: constant}) / sp.factorial(k))

    def _over_rows(self, total: SampleSum) -> Asymptotic:
        """Term by term, where all rows grow alike. Otherwise the sum has the order of its largest row."""
        columns = total.columns
        try:
            series = self._series(total.term)
            terms = {r: _summed(c, columns) for r, c in series.terms.items() if not rates_contain(r, columns)}
            varying = [rates for rates in (*series.terms, *series.errors) if rates_contain(rates, columns)]
            errors = tuple(rates for rates in series.errors if rates not in varying)
            if not varying:
                return Asymptotic(terms, errors)
            if terms and all(self.direction(combined(rates, NEGLIGIBLE, -ONE)) < 0 for rates in varying):
                return Asymptotic(terms, (*errors, NEGLIGIBLE))
            rates, coefficient, small = self._factor_out(series)
            if not rates_contain(rates, columns):
                raise Undecided
            sign, ((scale, rate), *_) = self.sign(coefficient), self.ranked(rates)
        except Undecided as undecided:
            if undecided.pivot is not None and undecided.pivot.has(*columns):
                raise Undecided from None  # the rows may differ in that sign, so it makes no cases
            raise
        others = rates - {(scale, rate)}
        if rates_contain(others, columns) or rates_contain(frozenset({(scale, ONE)}), columns):
            raise Undecided
        # The other rows fall behind faster than any power of the scale. Those that tie give a positive constant.
        top = _largest(rate, columns, self.facts)
        rates = others if self.facts.sign(top) == 0 else others | {(scale, top)}
        leading = Asymptotic({rates: sign * _unknown_factor(total)})
        behind = [combined(CONSTANT, rates_of(scale), -ONE), *small.terms, *small.errors]
        errors = tuple(behind[0] if rates_contain(error, columns) else error for error in behind)
        if not all(self.direction(combined(old, new, -ONE)) <= 0 for old, new in zip(behind, errors, strict=True)):
            raise Undecided
        return series_product(leading, Asymptotic({CONSTANT: ONE}, errors))


def _summed(term: sp.Expr, columns: tuple[sp.Symbol, ...]) -> sp.Expr:
    constant, rest = term.as_independent(*columns, as_Add=False)
    return constant * SampleSum(rest, columns)


def _largest(rate: sp.Expr, columns: tuple[sp.Symbol, ...], facts: Facts) -> sp.Expr:
    """Its largest value over the rows, with what is the same in every row outside."""
    offset, varying = rate.as_independent(*columns, as_Add=True)
    factor, core = varying.as_independent(*columns, as_Add=False)
    if (sign := facts.sign(factor)) is None:
        raise Undecided(factor)
    used = [column for column in columns if core.has(column)]
    return offset + factor * (SampleMax if sign > 0 else SampleMin)(core, used)


def _raised(coefficient: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if coefficient.is_number and exponent.is_number and abs(exponent) > 100 and coefficient not in (1, -1):
        raise Undecided  # the exact power could have a billion digits
    return ONE if coefficient is ONE else coefficient**exponent


def limit_at(expr: sp.Expr, variable: sp.Symbol, end: sp.Expr, side: int, facts: Facts) -> sp.Expr | None:
    """The limit as the variable nears `end` from above (side 1) or below (-1); None where it is not known."""
    if expr == variable:
        return end
    growth = Growth(facts)
    try:
        terms = growth.near(expr, variable, end, side)
        rates = growth.dominant(terms) if terms else CONSTANT
        if not terms or (direction := growth.direction(rates)) < 0:
            return sp.S.Zero
        if direction:
            return growth.sign(terms[rates]) * sp.oo
        return None if terms[rates].has(Unknown) else terms[rates]
    except Undecided:
        return None
