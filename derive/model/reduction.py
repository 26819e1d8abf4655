"""From what each row contributes to the likelihood of the whole sample, written in as few statistics as will serve."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import ONE, multiply_out
from derive.calculus.monotone import direction
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.nodes import SampleMax, SampleMin, SampleSum
from derive.core.symbols import by_name
from derive.model.contributions import FAILURES, LATE, UPPER, Contribution, Rows
from derive.model.factorisation import Factorisation, by_parameters, exponential_of, factorise
from derive.model.least_squares import least_squares, square_in
from derive.model.schemes import Group
from derive.model.statistic_law import laws_of_normal_sample, mean_and_variance
from derive.model.statistics import Namer, Statistic, ends_of_term, names_of_sums

_COUNTS = {Group("right").rows: "n_c", Group("left").rows: "n_l", Group("interval").rows: "n_b", LATE: "n_e"}


def summed(rows: Rows | None, body: sp.Expr) -> sp.Expr:
    """The sum over the rows, with its numeric factor outside; or the body itself, for a single point."""
    if rows is None or body == 0:
        return body
    number, body = body.as_coeff_Mul()
    return number * SampleSum(body, rows.symbols_in(body) or rows.symbols[:1])


@dataclass
class _Pool:
    """The terms that one function of the parameters multiplies, whichever contributions they come from."""

    multiplier: sp.Expr
    members: list[tuple[Contribution, sp.Expr]] = field(default_factory=list)

    @property
    def term(self) -> sp.Expr:
        """What one unit of the first kind adds."""
        return sp.Add(*(term for source, term in self.members if source is self.members[0][0]))

    def total(self, x: sp.Symbol) -> sp.Expr:
        """One sum for each group, gathered as papers print it: (1 + R)*T(x), or freq*(T(x) - T(entry))."""
        weights: dict[tuple[Rows | None, sp.Expr], sp.Expr] = {}
        for source, term in self.members:
            key = source.rows, source.at_rows(term, x)
            weights[key] = weights.get(key, 0) + source.weight
        bodies: dict[Rows | None, dict[sp.Expr, sp.Expr]] = {}
        for (rows, term), weight in weights.items():
            sign = -1 if weight.as_coeff_Mul()[0] < 0 else 1
            terms = bodies.setdefault(rows, {})
            terms[sign * weight] = terms.get(sign * weight, 0) + sign * term
        return sp.Add(*(summed(rows, sp.Add(*(w * t for w, t in terms.items()))) for rows, terms in bodies.items()))


def _pool(pools: list[_Pool], multiplier: sp.Expr, source: Contribution, term: sp.Expr, parameters: tuple) -> None:
    for pool in pools:
        if not (ratio := sp.factor_terms(multiplier) / sp.factor_terms(pool.multiplier)).has(*parameters):
            pool.members.append((source, ratio * term))
            return
    pools.append(_Pool(multiplier, [(source, term)]))


@dataclass
class Reduction:
    """Gathers the logarithm of the likelihood, with the statistics and the conditions that it brings."""

    law: Law
    parameters: tuple[sp.Symbol, ...]
    covariates: tuple[sp.Symbol, ...]
    facts: Facts  # places the parameters, the covariates and the columns
    name: Namer
    sizes: list[Statistic]
    complete: bool
    statistics: list[Statistic] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    natural: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)  # what multiplies each statistic that is a sum
    units: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)  # how many like terms a sum has, where it is so
    implied: list[sp.Basic] = field(default_factory=list)
    normal_laws: tuple[Law, ...] = ()  # of xbar and ss, where the square was completed

    def factorised(self, factor: sp.Expr) -> Factorisation:
        x, inside = self.law.variable, self.facts.within(self.law.variable, self.law.low, self.law.high)
        if factor.has(UPPER):
            inside = inside.within(UPPER, x, self.law.high)
        return factorise(factor, x, (x, UPPER, *self.covariates), self.parameters, inside)

    def kernel(self, contributions: Sequence[Contribution]) -> sp.Expr:
        """The product of the contributions, up to a constant."""
        square, contributions = self._completed_square(contributions)
        splits = {factor: self.factorised(factor) for factor in dict.fromkeys(c.factor for c in contributions)}
        free: list[_Pool] = []
        mixed: list[_Pool] = []
        for source in contributions:
            for term, multiplier in splits[source.factor].natural.items():
                _pool(free, multiplier, source, term, self.parameters)
            for term, multiplier in splits[source.factor].mixed.items():
                for part, scale in by_parameters(multiplier, self.parameters, self.facts).items():
                    _pool(mixed, scale * part, source, term, self.parameters)
        rests = {factor: split.rest for factor, split in splits.items()}
        total = self._in_sums(free, splits.get(self.law.density))
        for factor, units in dict.fromkeys((c.factor, c.units) for c in contributions if rests[c.factor] != 0):
            alike = [c for c in contributions if (c.factor, c.units) == (factor, units)]
            total += rests[factor] * (self.known_size(alike) or self._new_size(alike))
        whole = sp.Add(square, *(sp.Mul(pool.multiplier, pool.total(self.law.variable)) for pool in mixed))
        factors = sp.Mul.make_args(exponential_of(total, self.parameters, self.facts))
        exponent = sp.Add(whole, *(f.args[0] for f in factors if isinstance(f, sp.exp)))
        return sp.Mul(*(f for f in factors if not isinstance(f, sp.exp))) * sp.exp(exponent)

    def known_size(self, sources: Iterable[Contribution]) -> sp.Expr | None:
        """The total weight, if the sizes that are already named give it."""
        weight = sp.Add(*(summed(source.rows, source.weight) for source in sources))
        defined = {size.symbol: size.definition for size in self.sizes if size.definition is not None}
        candidates = [0, *defined, *(-size for size in defined), *(a - b for a in defined for b in defined if a != b)]
        remainders = ((sp.S(c), multiply_out(weight - sp.S(c).xreplace(defined))) for c in candidates)
        return next((candidate + rest for candidate, rest in remainders if not rest.has(SampleSum)), None)

    def _new_size(self, sources: list[Contribution]) -> sp.Expr:
        units, sign = sources[0].units, -1 if sources[0].weight.could_extract_minus_sign() else 1
        size = self.name(_COUNTS[units])
        definition = sp.Add(*(summed(source.rows, sign * source.weight) for source in sources))
        self.sizes.append(Statistic(size, ONE, "count", definition, units))
        self.conditions.append(Condition(size >= 0, phrase("{} is a count", size), given=True))
        return sign * size

    def _completed_square(self, contributions: Sequence[Contribution]) -> tuple[sp.Expr, Sequence[Contribution]]:
        """The exponent of a normal or log-normal law with several unknowns, and the contributions without it."""
        x, failures = self.law.variable, [source for source in contributions if source.units == FAILURES]
        several = len(self.parameters) > 1 and failures
        if not (several and (square := square_in(self.law, self.covariates, self.parameters, self.facts))):
            return sp.S.Zero, contributions

        def total(term: sp.Expr) -> sp.Expr:
            return _Pool(ONE, [(source, term) for source in failures]).total(x)

        size = self.known_size(failures)
        statistics, squares = least_squares(square, total, size, self.name, self._among(failures))
        if not square.rate.has(*self.parameters):  # the residuals say nothing of the mean
            squares -= statistics.pop().symbol
        elif list(square.coefficients) == [ONE]:
            xbar, ss = (statistic.symbol for statistic in statistics)
            self.normal_laws = laws_of_normal_sample(xbar, ss, square.coefficients[ONE], square.rate, size)
        self.statistics += statistics
        rest = [replace(source, factor=square.rest) if source in failures else source for source in contributions]
        return sp.Mul(-square.rate, squares), rest

    def _in_sums(self, pools: list[_Pool], of_density: Factorisation | None) -> sp.Expr:
        x, total = self.law.variable, sp.S.Zero
        names = names_of_sums([pool.term for pool in pools], x, self.covariates)
        for name, pool in zip(names, pools, strict=True):
            sources = [source for source, _ in pool.members]
            alike = all(term == pool.term for _, term in pool.members) and not any(
                source.rows and source.at == source.rows.columns.get("entry") for source in sources
            )
            size = self.known_size(sources) if alike else None
            plain = alike and all(source.rows and source.weight == source.rows.frequency for source in sources)
            if self.complete and of_density and self._is_normal_mean(of_density):
                statistic = Statistic(self.name("xbar"), pool.term, "mean", pool.total(x) / size)
                self.natural[statistic.symbol] = size * pool.multiplier
            else:
                among = self._among(sources)
                statistic = Statistic(self.name(name), pool.term, "sum", pool.total(x), among, plain)
                self.natural[statistic.symbol] = pool.multiplier
            if size is not None:
                self.units[statistic.symbol] = size if statistic.kind == "sum" else ONE
                self.implied += self._between_extremes(statistic.symbol, self.units[statistic.symbol], pool)
            self.statistics.append(statistic)
            total += statistic.symbol * self.natural[statistic.symbol]
        return total

    def _between_extremes(self, s: sp.Symbol, units: sp.Expr, pool: _Pool) -> list[sp.Basic]:
        """A mean lies between the least and the greatest of its terms."""
        if len({source.rows for source, _ in pool.members}) > 1 or not (rows := pool.members[0][0].rows):
            return []
        term = pool.members[0][0].at_rows(pool.term, self.law.variable)
        columns = rows.symbols_in(term)
        return [s <= units * SampleMax(term, columns), s >= units * SampleMin(term, columns)]

    def _among(self, sources: Sequence[Contribution]) -> str:
        kinds = list(dict.fromkeys(source.units for source in sources))
        everyone = self.known_size(dict.fromkeys(sources)) == self.sizes[0].symbol
        return "sample" if everyone else " and the ".join(kinds)

    def _is_normal_mean(self, found: Factorisation) -> bool:
        x, ends = self.law.variable, sp.Tuple(self.law.low, self.law.high)
        if len(self.parameters) != 1 or found.mixed or ends.has(*self.parameters):
            return False
        (parameter,) = self.parameters
        if list(found.natural) not in ([x], [sp.log(x)]) or not found.rest.is_polynomial(parameter):
            return False
        (natural,) = found.natural.values()
        return not mean_and_variance(natural, found.rest, parameter, self.facts)[1].has(parameter)

    def range_of(self, statistic: Statistic) -> list[sp.Basic]:
        """The values that a sum, a mean or an extreme can take."""
        s, units = statistic.symbol, ONE if statistic.kind in ("min", "max") else self.units.get(statistic.symbol)
        if statistic.kind == "squares":
            return [s >= 0]
        if units is None:  # unlike terms, as with late entry
            parts = sp.Add.make_args(statistic.definition or ONE)
            bodies = (part.term if isinstance(part, SampleSum) else part for part in parts)
            return [s >= 0] if statistic.kind == "sum" and all(map(self.facts.nonnegative, bodies)) else []
        inside = self.facts.within(self.law.variable, self.law.low, self.law.high)
        # A count may lie at an end of its range, and a row of counts may have had no exposure.
        on_edge = self.law.discrete or not (statistic.term.has(self.law.variable) or inside.positive(statistic.term))
        orders = (sp.Ge, sp.Le) if on_edge or not self.facts.positive(units) else (sp.Gt, sp.Lt)
        totals = {other.term: other.symbol for other in self.statistics if other.among == statistic.among}
        relations = []
        for order, end in zip(orders, ends_of_term(statistic.term, self.law, self.parameters, self.facts), strict=True):
            if end is not None and not end.has(*self.covariates):
                relations.append(order(s, units * end))
            elif end in totals:  # as no row has more successes than trials
                relations.append(order(s, totals[end]))
        return relations

    def beside_the_least(self, statistic: Statistic, least: sp.Symbol) -> list[sp.Basic]:
        """A sum of rising terms is at least their number times the term at the smallest observation."""
        x, term = self.law.variable, statistic.term
        if statistic.symbol not in self.units or by_name(term) != [x]:
            return []
        rises = direction(term, x, self.facts.within(x, self.law.low, self.law.high)) == 1
        return [statistic.symbol >= self.units[statistic.symbol] * term.xreplace({x: least})] if rises else []
