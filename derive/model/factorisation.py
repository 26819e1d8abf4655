"""The logarithm of a density or a tail, split so that sums over a sample can stand for the data (Fisher-Neyman).

log(factor) = sum of natural(parameters) * term(row) + rest(parameters) + what is free of the parameters. A term that
cannot be freed of the parameters, as x^k cannot, is kept whole, less each factor that all rows share.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.products import separate, split_log, split_product
from derive.calculus.tidy import tidy
from derive.core.symbols import bound


@dataclass(frozen=True)
class Factorisation:
    natural: dict[sp.Expr, sp.Expr]  # for each term that is free of the parameters, what multiplies it
    rest: sp.Expr
    mixed: dict[sp.Expr, sp.Expr] = field(default_factory=dict)  # the same for each term that contains a parameter


def factorise(
    factor: sp.Expr, x: sp.Symbol, row: Collection[sp.Symbol], parameters: Sequence[sp.Symbol], facts: Facts
) -> Factorisation:
    """`row` has x and the other symbols that differ between rows. The facts place them and the parameters."""
    splitter = _Splitter(tuple(row), tuple(parameters), facts)
    logarithm = splitter.logarithm(factor)
    natural: dict[sp.Expr, sp.Expr] = {}
    mixed: dict[sp.Expr, sp.Expr] = {}
    rest = sp.S.Zero
    for multiplier, coefficient in by_parameters(logarithm, parameters, facts).items():
        for term, holder in splitter.held.items():
            if (scale := coefficient.diff(holder)) != 0:
                mixed[term] = mixed.get(term, 0) + scale * multiplier
        coefficient = coefficient.xreplace(dict.fromkeys(splitter.held.values(), sp.S.Zero))
        if multiplier is ONE:
            continue
        # What is left after the term in x may hold covariates, as the w of w - x does.
        for variable in (x, *(s for s in row if s != x)):
            coefficient, scale, term = _as_term(coefficient, variable, splitter.row, facts)
            if term is not None:
                natural[term] = natural.get(term, 0) + scale * multiplier
        rest += coefficient * multiplier
    return Factorisation(natural, rest, mixed)


def by_parameters(expr: sp.Expr, parameters: Sequence[sp.Symbol], facts: Facts) -> dict[sp.Expr, sp.Expr]:
    """expr as a sum of multiplier * coefficient, where only the multipliers contain parameters."""
    terms = {ONE: expr}
    for parameter in parameters:
        finer: dict[sp.Expr, sp.Expr] = {}
        for outer, coefficient in terms.items():
            for inner, rest in separate(coefficient, parameter, facts).items():
                product = outer * inner.replace(_is_disguised_power, lambda e: _as_power(e.args[0]))
                finer[product] = finer.get(product, 0) + rest
        terms = finer
    return terms


def exponential_of(logarithm: sp.Expr, parameters: Sequence[sp.Symbol], facts: Facts) -> sp.Expr:
    """exp(logarithm) up to a constant, with each multiple of a logarithm written as a power."""
    powers: dict[sp.Expr, sp.Expr] = {}
    exponent = sp.S.Zero
    for multiplier, coefficient in by_parameters(logarithm, parameters, facts).items():
        logs = [factor for factor in sp.Mul.make_args(multiplier) if isinstance(factor, sp.log)]
        if len(logs) == 1:
            base = logs[0].args[0]
            powers[base] = powers.get(base, 0) + multiply_out(coefficient * multiplier / logs[0])
        elif multiplier is not ONE:
            exponent += multiplier * coefficient
    return sp.Mul(*(base**power for base, power in powers.items())) * sp.exp(exponent)


def _is_disguised_power(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.exp) and sum(isinstance(f, sp.log) for f in sp.Mul.make_args(expr.args[0])) == 1


def _as_power(exponent: sp.Expr) -> sp.Expr:
    (logarithm,) = (f for f in sp.Mul.make_args(exponent) if isinstance(f, sp.log))
    return logarithm.args[0] ** (exponent / logarithm)


@dataclass
class _Splitter:
    """Puts a holder in the place of each term in which the row and the parameters cannot be parted."""

    row: tuple[sp.Symbol, ...]
    parameters: tuple[sp.Symbol, ...]
    facts: Facts
    held: dict[sp.Expr, sp.Symbol] = field(default_factory=dict)

    def logarithm(self, factor: sp.Expr) -> sp.Expr:
        terms = []
        for part in sp.Mul.make_args(factor):
            base, power = part.as_base_exp()
            if not part.has(*self.parameters):
                continue
            if not (base.is_Mul or base.is_Pow or self._separates(sp.log(base))):
                # A sum is kept as it was typed: log(1 + x/b) is known to be positive, and log(b + x) - log(b) is not.
                terms.append(power * self._log_of_size(base, power))
            else:
                pairs = ((b, e) for b, e in split_product(part, self.facts) if sp.Tuple(b, e).has(*self.parameters))
                terms += [exponent * split_log(inner, self.facts) for inner, exponent in pairs]
        return sp.Add(*(self._with_holders(term) for term in terms))

    def _log_of_size(self, base: sp.Expr, power: sp.Expr) -> sp.Expr:
        """The whole is positive, but a base under a whole power may be negative, as in (x - theta)^2."""
        if isinstance(base, sp.gamma):
            return sp.loggamma(*base.args)
        if power.is_Integer and self.facts.sign(base) == -1:
            return sp.log(-base)
        return sp.log(sp.Abs(base) if power.is_even and not self.facts.nonnegative(base) else base)

    def _separates(self, expr: sp.Expr) -> bool:
        """Whether it is a sum of products, each of a function of the row and one of the parameters."""
        if not (expr.has(*self.row) and expr.has(*self.parameters)):
            return True
        if expr.has(sp.Integral, sp.Sum, sp.Piecewise):
            return False
        return not any(multiplier.has(*self.row) for multiplier in by_parameters(expr, self.parameters, self.facts))

    def _with_holders(self, expr: sp.Expr) -> sp.Expr:
        if self._separates(expr):
            return expr
        if expr.is_Add:
            return sp.Add(*map(self._with_holders, expr.args))
        pairs = [self._common_and_own(factor) for factor in sp.Mul.make_args(expr)]
        common, own = (sp.Mul(*factors) for factors in zip(*pairs, strict=True))
        if self.facts.sign(own) == -1:
            common, own = -common, -own
        return common * self.held.setdefault(own, bound(f"term_{len(self.held)}"))

    def _common_and_own(self, factor: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The part that is the same for all rows, and the rest: (x/b)^k is b^(-k) times x^k."""
        base, power = factor.as_base_exp()
        if not factor.has(*self.row):
            return factor, ONE
        if not base.has(*self.row):
            common, own = power.as_independent(*self.row, as_Add=True)
            return base**common, base**own
        if base.is_Mul and not power.has(*self.row):
            common, own = (sp.Mul(*parts) for parts in zip(*map(self._common_and_own, base.args), strict=True))
            if power.is_Integer or self.facts.positive(common):
                return sp.Mul(*(b ** (e * power) for b, e in split_product(common, self.facts))), own**power
        return ONE, factor


def _as_term(
    coefficient: sp.Expr, x: sp.Symbol, row: Sequence[sp.Symbol], facts: Facts
) -> tuple[sp.Expr, sp.Expr, sp.Expr | None]:
    """coefficient = offset + scale * term, with the term as a textbook takes it: short, and if it can be, positive."""
    if not coefficient.has(x):
        return coefficient, ONE, None
    offset, varying = coefficient.as_independent(x, as_Add=True)
    scale, term = sp.factor_terms(varying).as_independent(*row, as_Add=False)
    if term.is_Add and len(parts := separate(term, x, facts)) == 1 + (ONE in parts) and term.is_polynomial(x):
        offset += scale * parts.pop(ONE, 0)
        ((term, inner),) = parts.items()
        common, own = inner.as_independent(*row, as_Add=False)
        scale, term = scale * common, term * own
    if (
        isinstance(term, sp.log)
        and offset != 0
        and not facts.sign(term)
        and facts.sign(whole := tidy(term + offset / scale, facts))
    ):
        offset, term = sp.S.Zero, whole
    return (offset, -scale, -term) if facts.sign(term) == -1 else (offset, scale, term)
