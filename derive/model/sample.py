"""A sample: the law of one observation and a scheme, and the likelihood and the statistics that follow from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import ONE
from derive.calculus.products import split_log
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.nodes import SampleMax, SampleMin, columns_of
from derive.core.symbols import indicator
from derive.model.contributions import FAILURES, Contribution, Rows, contributions_of
from derive.model.factorisation import Factorisation
from derive.model.reduction import Reduction, summed
from derive.model.schemes import RECORDS, STOPPED, TIMED, Group, Scheme
from derive.model.statistic_law import StatisticLaw, law_of_extreme, law_of_sum, mean_and_variance
from derive.model.statistics import Namer, Statistic
from derive.model.tails import Tails, range_of


@dataclass(frozen=True, eq=False)
class Sample:
    observation: Law  # of one x
    parameters: tuple[sp.Symbol, ...]  # those that the law contains
    facts: Facts  # places the parameters
    tails: Tails
    scheme: Scheme
    groups: tuple[Rows, ...]
    likelihood: sp.Expr
    sizes: tuple[Statistic, ...]  # n, then n_f and any other count
    statistics: tuple[Statistic, ...]
    conditions: tuple[Condition, ...]  # the values that the sizes, the statistics and the columns can take
    natural: Mapping[sp.Symbol, sp.Expr]  # what multiplies each sum or mean in the logarithm of the likelihood
    factorisation: Factorisation | None  # of one observation; None if no statistic is sufficient
    names: Mapping[str, sp.Symbol]  # every symbol that the sample brings, by our own name for it without the key
    key: str = ""
    covariates: tuple[sp.Symbol, ...] = ()
    requires: tuple[Condition, ...] = ()  # what the law asks of the parameters and the constants
    implied: tuple[sp.Basic, ...] = ()  # true of any sample; rounding may break them, so none is tested on data
    normal_laws: tuple[Law, ...] = ()
    single: Law | None = None  # where the data are one count out of n trials, its law; `observation` is then one trial

    @property
    def size(self) -> sp.Symbol:
        return self.sizes[0].symbol

    @property
    def failures(self) -> sp.Symbol:
        """n_f; or the size, where nothing is censored."""
        return self.names.get("n_f", self.size)

    @cached_property
    def statistic_law(self) -> StatisticLaw | None:
        """The law of the one random statistic, given the parameter and the plan; None where it is not known."""
        random = [s for s in self.statistics if s.term.has(self.observation.variable)]
        if len(random) != 1 or len(self.parameters) != 1 or not self.scheme.planned or columns_of(self.likelihood):
            return None
        (statistic,), (parameter,) = random, self.parameters
        plain = self.scheme.name == "complete" and not self.covariates
        if statistic.kind in ("min", "max"):
            largest = statistic.kind == "max"
            return law_of_extreme(self.observation, statistic.symbol, largest, self.size, self.facts) if plain else None
        if plain and self.factorisation:
            moments = mean_and_variance(
                sp.Add(*self.factorisation.natural.values()), self.factorisation.rest, parameter, self.facts
            )
            return law_of_sum(statistic.symbol, *moments, self.size, statistic.kind == "mean", parameter, self.facts)
        # Ties change the likelihood of order statistics.
        if self.observation.discrete and self.scheme.name != "complete":
            return None
        # The whole sample is one draw from an exponential family, whose cumulants its likelihood gives.
        facts = self.facts.given(*(c.relation for c in self.conditions if not c.tacit))
        facts = facts.given(
            *(s.symbol > 0 for s in self.statistics if s is not statistic and facts.nonnegative(s.symbol))
        )
        rest = split_log(self.likelihood.xreplace({statistic.symbol: sp.S.Zero}), facts)
        moments = mean_and_variance(self.natural[statistic.symbol], rest, parameter, facts)
        return law_of_sum(statistic.symbol, *moments, ONE, False, parameter, facts)

    @property
    def law(self) -> Law | None:
        return None if self.statistic_law is None else self.statistic_law.law

    @property
    def laws(self) -> tuple[Law, ...]:
        """Of all the random statistics, where they are known and independent given the parameters."""
        return self.normal_laws or ((self.law,) if self.law else ())


def sampled(
    law: Law,
    parameters: Sequence[sp.Symbol],
    facts: Facts,
    name: Namer,
    covariates: Sequence[sp.Symbol],
    scheme: Scheme,
) -> Sample:
    """The facts place the parameters and the covariates."""
    own = tuple(p for p in parameters if law.depends_on(p)) or tuple(parameters)
    return _Sampler(law, own, facts, name, tuple(covariates), scheme).sample()


class _Sampler:
    def __init__(
        self,
        law: Law,
        parameters: tuple[sp.Symbol, ...],
        facts: Facts,
        name: Namer,
        covariates: tuple[sp.Symbol, ...],
        scheme: Scheme,
    ) -> None:
        self.law, self.parameters, self.facts, self.name = law, parameters, facts, name
        self.covariates, self.scheme, self.tails = covariates, scheme, Tails(law, facts)
        self.low_moves, self.high_moves = law.low.has(*parameters), law.high.has(*parameters)
        self.size = name("n")
        name.taken -= {law.variable.name, *(w.name for w in covariates)}  # they are the first group's columns
        self.groups = tuple(
            Rows(
                group,
                {role: name(column) for role, column in group.columns.items()},
                {w: name.column(w.name + group.suffix) for w in covariates},
            )
            for group in scheme.groups
        )
        self.extremes: dict[sp.Symbol, Statistic] = {}

    def sample(self) -> Sample:
        moving = self.low_moves, self.high_moves
        sources = [source for rows in self.groups for source in contributions_of(rows, self.tails, *moving)]
        sizes = self._sizes(sources)
        of_sizes, of_rows = list(self._of_sizes(sizes)), [c for rows in self.groups for c in self._of_rows(rows)]
        bounds = self._bounds()
        sources += self._of_the_plan()
        of_sizes += self._of_the_stop()
        facts = self.facts.given(*(c.relation for c in (*of_sizes, *of_rows)))
        facts = facts.given(*(r for extreme in self.extremes for r in range_of(self.law, extreme)))
        complete = self.scheme.name == "complete"
        reduction = Reduction(self.law, self.parameters, self.covariates, facts, self.name, sizes, complete)
        likelihood = reduction.kernel(sources) * indicator(sp.And(*bounds))
        written_out = {symbol: extreme.definition for symbol, extreme in self.extremes.items()}
        statistics = [*reduction.statistics, *(e for symbol, e in self.extremes.items() if likelihood.has(symbol))]
        conditions = [*of_sizes, *reduction.conditions, *self._of_statistics(statistics, reduction)]
        conditions += [c for c in of_rows if not c.relation.free_symbols.isdisjoint(columns_of(likelihood))]
        one = reduction.factorised(self.law.density)
        return Sample(
            observation=self.law,
            parameters=self.parameters,
            facts=self.facts,
            tails=self.tails,
            scheme=self.scheme,
            groups=self.groups,
            likelihood=likelihood,
            sizes=tuple(sizes),
            statistics=tuple(replace(s, definition=s.definition.xreplace(written_out)) for s in statistics),  # type: ignore[union-attr]
            conditions=tuple(conditions),
            natural=reduction.natural,
            factorisation=None if one.mixed else one,
            names=self.name.given,
            key=self.name.key,
            covariates=self.covariates,
            implied=tuple(reduction.implied) if columns_of(likelihood) else (),
            normal_laws=reduction.normal_laws if complete and len(statistics) == 2 and not one.mixed else (),
        )

    def _sizes(self, sources: Sequence[Contribution]) -> list[Statistic]:
        weights = [(c.units, summed(c.rows, c.weight)) for c in sources if not c.weight.could_extract_minus_sign()]
        everyone = None if self.scheme.name in STOPPED else sp.Add(*(weight for _, weight in weights))
        among = "records" if self.scheme.name in RECORDS else "units" if self.scheme.censored else "sample"
        sizes = [Statistic(self.size, ONE, "count", everyone, among)]
        if self.scheme.censored:
            failures = sp.Add(*(weight for units, weight in weights if units == FAILURES))
            sizes.append(Statistic(self.name("n_f"), ONE, "count", failures, FAILURES))
        return sizes

    def _of_sizes(self, sizes: Sequence[Statistic]) -> Iterator[Condition]:
        for size in sizes:
            reason = phrase("{} is " + size.meaning.words, size.symbol)
            # A test that stops at a set time may see no failure, and then says nothing of where the first would be.
            some = size.symbol == self.size or self.scheme.planned or (self.low_moves and self.scheme.name in STOPPED)
            yield Condition(size.symbol >= int(some), reason, given=True)
            if size.symbol != self.size:
                yield Condition(size.symbol <= self.size, reason, given=True)
            yield Condition(sp.Eq(sp.frac(size.symbol), 0), reason, given=True, tacit=True)

    def _of_rows(self, rows: Rows) -> Iterator[Condition]:
        """What holds in every row. Such a condition is on columns, and so is not printed."""
        law, columns = self.law, rows.columns
        low = sp.S.Zero if self.low_moves and self.facts.nonnegative(law.low) else law.low
        fixed = replace(
            law, low=-sp.oo if low.has(*self.parameters) else low, high=sp.oo if self.high_moves else law.high
        )
        times = [columns[role] for role in ("x", "upper", "entry") if role in columns]
        relations = [relation for time in times for relation in range_of(fixed, time)]
        relations += [r for r in self.facts.relations if r.has(*self.covariates) and not r.has(*self.parameters)]
        for role, order, other in (
            ("upper", sp.Gt, columns["x"]),
            ("entry", sp.Le, columns["x"]),
            ("count", sp.Gt, 0),
            ("withdrawn", sp.Ge, 0),
        ):
            relations += [order(columns[role], other)] if role in columns else []
        for relation in relations:
            yield Condition(relation.xreplace(rows.covariates), phrase("so it is in every row"), given=True, tacit=True)

    def _of_the_plan(self) -> list[Contribution]:
        """What the scheme adds to its rows."""
        name, rows, law = self.scheme.name, self.groups[0], self.law
        if name in STOPPED:
            stop = self._last("max") if name == "type-2" else self._stop()
            return [Contribution(self.tails.survival, stop, self.size - self.name("n_f"), Group("right").rows)]
        if name not in RECORDS:
            return []
        if name == "upper-records":
            tail, last = self.tails.survival, self._last("max")
        else:  # a count must fall strictly to be a record
            below = law.variable - 1 if law.discrete else law.variable
            tail, last = self.tails.distribution_function.xreplace({law.variable: below}), self._last("min")
        return [Contribution(tail, rows.columns["x"], -ONE, "records", rows), Contribution(tail, last, ONE, "records")]

    def _stop(self) -> sp.Symbol:
        """A type-1 test stops at t_0, and a hybrid one at t_s: the earlier of t_0 and the last planned failure."""
        return self.name("t_0" if self.scheme.name == "type-1" else "t_s")

    def _of_the_stop(self) -> list[Condition]:
        if self.scheme.name not in TIMED:
            return []
        relations = (r for r in range_of(self.law, self._stop()) if not r.has(*self.parameters))
        latest = [self._stop() <= self.name("t_0")] if self.scheme.name == "hybrid" else []
        return [Condition(r, phrase("the test stops at {}", self._stop()), given=True) for r in (*relations, *latest)]

    def _last(self, kind: str) -> sp.Symbol:
        x = self.groups[0].columns["x"]
        definition = (SampleMax if kind == "max" else SampleMin)(x, [x])
        known = next((symbol for symbol, extreme in self.extremes.items() if extreme.definition == definition), None)
        return known or self._extreme(f"x_{kind}", kind, self.law.variable, definition)

    def _extreme(self, name: str, kind: str, term: sp.Expr, definition: sp.Expr) -> sp.Symbol:
        symbol, single = self.name(name), isinstance(definition, SampleMax | SampleMin)
        among = FAILURES if self.scheme.censored else "sample"
        self.extremes[symbol] = Statistic(symbol, term, kind, definition, among, single and len(self.groups) == 1)
        return symbol

    def _bounds(self) -> list[sp.Basic]:
        """An end that moves with a parameter must leave room for every unit that was seen beyond it."""
        law, relations = self.law, []
        sides = [("min", law.low)] if self.low_moves else []
        sides += [("max", law.high)] if self.high_moves else []
        for kind, end in sides:
            summary, choose = (SampleMin, sp.Min) if kind == "min" else (SampleMax, sp.Max)
            edge, unit = end.as_independent(*self.covariates, as_Add=False) if self.covariates else (end, ONE)
            if unit.has(*self.parameters) or not self.facts.positive(unit):
                edge, unit = sp.S.Zero, None
            term = law.variable - end if unit is None else law.variable / unit
            found = []
            for rows in self.groups:
                if rows.group.kind != ("right" if kind == "min" else "left"):
                    x = rows.columns.get("upper", rows.columns["x"]) if kind == "min" else rows.columns["x"]
                    body = term.xreplace({law.variable: x, **rows.covariates})
                    found.append(summary(body, rows.symbols_in(body)))
            if not found:
                continue
            extreme = choose(*found, evaluate=False) if len(found) > 1 else found[0]
            if kind == "max" and self.scheme.name in TIMED:
                extreme = sp.Piecewise((self._stop(), self.name("n_f") < self.size), (extreme, True))
            if unit is not None:
                extreme = self._extreme("m" if len(sides) == 1 else f"x_{kind}", kind, term, extreme)
            relations.append(edge < extreme if kind == "min" else extreme < edge)
        return relations

    def _of_statistics(self, statistics: Sequence[Statistic], reduction: Reduction) -> Iterator[Condition]:
        extremes = {s.kind: s.symbol for s in statistics if s.kind in ("min", "max")}
        for statistic in statistics:
            relations = reduction.range_of(statistic)
            if "min" in extremes and len(self.parameters) > 1 and not any(g.early for g in self.scheme.groups):
                relations += reduction.beside_the_least(statistic, extremes["min"])
            reason = phrase("{} is " + statistic.meaning.words, statistic.symbol, *statistic.meaning.parts)
            yield from (Condition(relation, reason, given=True) for relation in relations)
        if len(extremes) == 2:
            yield Condition(
                extremes["min"] <= extremes["max"], phrase("they are the extremes of the sample"), given=True
            )
