"""Credible intervals, and the mode: summaries of the posterior law of the estimand."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts, between
from derive.calculus.kernels import Gamma
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in, powers_in, split_log
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, Phrase, Step, phrase
from derive.core.nodes import DensestLower, DensestUpper, Mode
from derive.core.symbols import bound, names_in, substitute, symbol
from derive.decision.crossing import crossing
from derive.decision.quantiles import density_of, distribution_function, is_spread, marginalised, quantile, value_symbol
from derive.decision.shapes import symmetric_peak
from derive.errors import DeriveError
from derive.formula import Formula
from derive.model.components import Component, closed_range, is_opaque_in
from derive.model.counts import CountLaw, mass_ratio
from derive.model.measure import sole_density
from derive.model.probability_law import Branch, ProbabilityLaw
from derive.syntax import to_text


@dataclass(frozen=True, eq=False)
class EstimandLaw:
    """The law of the estimand, through a law of the unknowns that it is a function of."""

    law: ProbabilityLaw
    estimand: sp.Expr  # in that law's variables
    shown: sp.Expr  # as the user wrote it
    conditions: tuple[Condition, ...]
    steps: tuple[Step, ...]
    accepted: frozenset[str]

    @cached_property
    def facts(self) -> Facts:
        return self.law.facts.given(*(c.relation for c in self.conditions))

    @cached_property
    def variable(self) -> sp.Symbol:
        return value_symbol(self.law, self.estimand)

    @cached_property
    def range(self) -> tuple[sp.Expr, sp.Expr]:
        return self.law.range_of(self.estimand, self.facts)

    @cached_property
    def density(self) -> sp.Expr:
        if (density := density_of(self.law, self.estimand, self.variable, self.facts)) is not None:
            return density
        cause = (
            "No formula was found for the density of {}" if is_spread(self.law, self.estimand) else "{} has no density"
        )
        raise DeriveError(f"{cause.format(to_text(self.shown))}. Its median and equal-tailed interval can be had.")

    @cached_property
    def _score(self) -> sp.Expr | None:
        """The slope of the logarithm of the density, where that is smooth and closed."""
        y, density, inside = self.variable, self.density, self.facts.within(self.variable, *self.range)
        if density.is_Add or has_kink(density, y) or is_opaque_in(density, y):
            return None
        return tidy(derivative(split_log(density.as_independent(y, as_Add=False)[1], inside), y), inside)

    def trend(self, facts: Facts) -> int | None:
        """1 if the density rises throughout, and -1 if it falls."""
        if self._score is None:
            return None
        inside = facts.within(self.variable, *self.range)
        return inside.sign(self._score) or inside.sign(factored(self._score)) or None

    @cached_property
    def centre(self) -> sp.Expr | None:
        """The point from which the density falls away alike on both sides, if there is one."""
        if (component := sole_density(self.law)) and (peak := symmetric_peak(component, self.facts)):
            t, backward, middle = peak
            value = tidy(self.estimand.xreplace({component.variable: backward}), self.facts)
            return value.xreplace({t: middle}) if linear_in(value, t) else None
        return None

    @cached_property
    def standardised(self) -> tuple[sp.Expr, "EstimandLaw"]:
        """A positive scale, and the law of the estimand over it, as a search needs it. A gamma law gets unit rate."""
        law = self.law
        match = component.match if (component := sole_density(law)) else None
        if not (match and isinstance(match.kernel, Gamma) and (match.change.low, match.change.high) == (0, sp.oo)):
            own, estimand = marginalised(law, self.estimand, self.variable, self.facts)
            return sp.S.One, self if own is law else replace(self, law=own, estimand=estimand)
        t, (shape, rate) = bound("t"), (match.kernel.shape, match.kernel.rate)
        value = self.estimand.xreplace({law.variables[0]: match.change.backward}).xreplace({match.change.t: t / rate})
        scale, powers = powers_in(value, t, self.facts.given(t > 0))
        if set(powers) != {t} or not self.facts.positive(scale):
            return sp.S.One, self
        unit = Component(t, Gamma(shape, sp.S.One).at(t), sp.S.Zero, sp.oo, sp.gamma(shape))
        return scale, replace(self, law=replace(law, branches=(Branch((unit,)),)), estimand=t ** powers[t])

    def formula(self, name: str, value: sp.Expr, why: Phrase, more: Iterable[Condition] = ()) -> Formula:
        more, steps = tuple(more), (*self.steps, Step(why, symbol(name), value))
        accepted = self.accepted | names_in(*(condition.relation for condition in more))
        conditions = (*self.law.conditions, *self.conditions, *more)
        return Formula.derived(name, value, self.law.definitions, conditions, steps, accepted)

    def search(self, node: Callable[..., sp.Expr], *more: sp.Expr) -> sp.Expr:
        return node(self.density, sp.Tuple((self.variable, *self.range)), *more, self.law.guides(self.estimand))

    @cached_property
    def mode(self) -> Formula:
        (count, *others) = (link for branch in self.law.branches for link in branch.links)
        if isinstance(count, CountLaw) and not others and self.estimand == count.variable and count.step == 1:
            return self._likeliest(count)
        return self.formula("posterior_mode", self._mode(), phrase("The density of {} is greatest at", self.shown))

    def _likeliest(self, count: CountLaw) -> Formula:
        """For the usual laws 1 - p(x + 1)/p(x) has the sign of a line, so the masses rise up to its root."""
        x, low, high, line = count.variable, count.low, count.high, None
        if high - low == 1:  # only the sign at the first value matters
            first, second = (substitute(count.kernel, {x: end}) for end in (low, high))
            line = (1 - low - tidy(second / first, self.facts), sp.S.One)
        elif not is_opaque_in(count.kernel, x):
            top, bottom = factored(x + 1 - mass_ratio(count, count.kernel, self.facts)).as_numer_denom()
            sign = self.facts.given(*closed_range(low, x, high - 1)).sign(bottom)
            line = linear_in(sign * top, x) if sign else None
        if line is None:
            raise DeriveError(f"No formula was found for the mode of {to_text(self.shown)}. Its median can be had.")
        root = tidy(factored(-line[0] / line[1]), self.facts)
        value = sp.Max(low, sp.Min(high, sp.ceiling(root)))
        one_peak = Condition(line[1] > 0, phrase("the masses must rise and then fall"), of_method=True)
        untied = Condition(sp.Ne(value, root) | (root >= high), phrase("one value must be likeliest"), tacit=True)
        return self.formula(
            "posterior_mode", value, phrase("The likeliest value of {} is", self.shown), [one_peak, untied]
        )

    def _mode(self) -> sp.Expr:
        (low, high), y, facts = self.range, self.variable, self.facts
        ends = {-1: low, 1: high}
        if self.centre is not None:
            return self.centre
        if (way := self.trend(facts)) and not ends[way].is_infinite:
            return ends[way]
        found = None if self._score is None else crossing(-self._score, y, low, high, facts)
        if found is None or (rising := simplified(sp.And(found.rising, *found.solvable), facts)) is sp.false:
            return self.search(Mode)
        # The density rises and then falls, so its peak is the root of the score, or the end that is nearest to it.
        peak = tidy(sp.Max(low, sp.Min(high, found.root)), facts.given(rising))
        if rising is sp.true:
            return peak
        way = self.trend(facts.given(~rising))
        otherwise = ends[way] if way and not ends[way].is_infinite else self.search(Mode)
        return sp.Piecewise((peak, rising), (otherwise, True))


@dataclass(frozen=True, eq=False, repr=False)
class CredibleInterval:
    """What `Problem.interval` returns."""

    estimand: EstimandLaw
    level: sp.Expr

    def __post_init__(self) -> None:
        if (
            self.level.has(*self.estimand.law.variables)
            or Facts().decide(sp.And(*between(sp.S.Zero, self.level, sp.S.One))) is False
        ):
            raise DeriveError(
                f"An interval takes a probability between 0 and 1, such as 0.95, not {to_text(self.level)}."
            )

    @cached_property
    def _conditions(self) -> list[Condition]:
        relations = (self.level > 0, self.level < 1)
        return [Condition(relation, phrase("it is a probability"), given=True) for relation in relations]

    @cached_property
    def _facts(self) -> Facts:
        return self.estimand.facts.given(*(c.relation for c in self._conditions))

    def _quantile(self, level: sp.Expr) -> sp.Expr:
        if level == sp.S.Half and self.estimand.centre is not None:
            return self.estimand.centre
        return quantile(self.estimand.law, self.estimand.estimand, level, self._facts)

    def _at(self, name: str, level: sp.Expr) -> Formula:
        why = phrase("The distribution function of {} reaches {} at", self.estimand.shown, level)
        return self.estimand.formula(name, self._quantile(level), why, self._conditions)

    @cached_property
    def lower(self) -> Formula:
        return self._at("lower", (1 - self.level) / 2)

    @cached_property
    def median(self) -> Formula:
        return self._at("median", sp.S.Half)

    @cached_property
    def upper(self) -> Formula:
        return self._at("upper", (1 + self.level) / 2)

    @cached_property
    def hpd_lower(self) -> Formula:
        return self._densest("hpd_lower", 0)

    @cached_property
    def hpd_upper(self) -> Formula:
        return self._densest("hpd_upper", 1)

    def _densest(self, name: str, side: int) -> Formula:
        law, level = self.estimand, self.level
        if law.centre is not None:
            value = self._quantile((1 + (2 * side - 1) * level) / 2)
            why = phrase("The density has one symmetric peak, so the densest interval has equal tails")
        elif (way := law.trend(self._facts)) and not law.range[way > 0].is_infinite:
            value = law.range[side] if side == (way > 0) else self._quantile(level if side else 1 - level)
            why = phrase("The density is greatest at {}, so the densest interval starts from there", law.range[way > 0])
        else:
            scale, unit = law.standardised
            reached = distribution_function(unit.law, unit.estimand, unit.variable, self._facts)
            value = scale * unit.search((DensestLower, DensestUpper)[side], reached, level)
            why = phrase(
                "The densest interval has probability {}, and no point outside it is denser than one inside", level
            )
        return law.formula(name, value, why, self._conditions)

    def __repr__(self) -> str:
        return (
            f"The credible interval of {to_text(self.estimand.shown)} at level {to_text(self.level)}, "
            "with lower, median, upper, hpd_lower and hpd_upper"
        )
