"""Recognises a formula by its value at one unremarkable point, among the values of all the problem's quantities."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from zlib import crc32

import sympy as sp
from mpmath import mpf

from derive.core.nodes import IMPLICIT
from derive.core.symbols import Expect, names_in, size, substitute, symbol
from derive.errors import DeriveError
from derive.numeric.evaluate import evaluate, holds, time_limit
from derive.syntax.indexed import Subscripted
from derive.verify.case import Case
from derive.verify.claims import Claim
from derive.verify.proof import kinks
from derive.verify.quantities import Quantities
from derive.verify.survey import SECONDS
from derive.verify.verdicts import Point
from derive.verify.written_sample import WrittenSample

_SIZE = 7  # of the sample
_DIGITS = 10
_MOST_RENAMED = 3


@dataclass(frozen=True)
class Candidate:
    """Something that an equation may state."""

    quantity: sp.Expr
    family: str  # its name in the table of quantities; or mean, variance, density or other
    loss: str = ""  # the name of its loss, if it has one
    over_data: bool = False

    def suits(self, role: str | None) -> bool:
        """Whether it may go by a name of this kind. A range is often called R, as a risk is."""
        return role in (None, self.role) or role == "risk" and self.family.endswith("range")

    @property
    def role(self) -> str:
        if self.family == "density":
            return "density"
        return "risk" if "risk" in self.family or self.family in ("variance", "expected_loss") else "estimate"


class Probe:
    def __init__(self, quantities: Quantities) -> None:
        self.quantities, data = quantities, quantities.data
        sample = WrittenSample.unknown(data, _SIZE) if data.samples else None
        everything = sp.Tuple(
            *map(symbol, quantities.entries), *quantities.parameters, *map(symbol, quantities.symbols)
        )
        self.case = Case(Claim("formula", everything), quantities, sample)
        self.variables = (*quantities.parameters, *quantities.problem.statement.new_observations.values())
        self._values: dict[tuple, mpf | None] = {}
        self._meanings: dict[sp.Expr, sp.Expr | None] = {}

    @cached_property
    def candidates(self) -> list[Candidate]:
        """Those that are quick to derive come first."""
        quantities = self.quantities
        found = [
            Candidate(symbol(name), q.family, problem.loss_name if q.scope == "loss" else "", q.over_data)
            for name, (problem, q) in quantities.entries.items()
            if not q.is_distribution
        ]
        found.sort(key=lambda c: (c.over_data, c.family not in ("estimator", "posterior_risk")))
        estimands = (problem.statement.estimand for problem in quantities.file.problems)
        for g in dict.fromkeys((*estimands, *quantities.parameters)):
            for law, families in (("posterior", ("mean", "variance")), ("prior", ("other", "other"))):
                moments = (Expect(g, law), Expect(g**2, law) - Expect(g, law) ** 2)
                found += map(Candidate, moments, families)
        single = len(quantities.parameters) == 1
        laws = (name for name, source in quantities.densities.items() if not (single and source.variables))
        return found + [Candidate(symbol(name), "density") for name in laws]

    @cached_property
    def givens(self) -> list[tuple[str, sp.Expr]]:
        """The parts of the problem's own statement, each with words for it."""
        parts = []
        for sample in self.quantities.data.samples:
            laws = [sample.observation.density]
            with suppress(DeriveError):
                laws += [sample.tails.survival, 1 - sample.tails.survival]
            parts += [("the law of an observation", law) for law in laws]
            parts += [(f"the statistic {statistic.symbol}", statistic.symbol) for statistic in sample.statistics]
        for s in (problem.statement for problem in self.quantities.file.problems):
            parts += [("the estimand", s.estimand), *([] if s.choices else [("the loss", s.incurred_loss)])]
        return parts

    @cached_property
    def constants_of_losses(self) -> set[str]:
        """With the action. Authors often use one letter for several of these."""
        statements = [problem.statement for problem in self.quantities.file.problems]
        own = set().union(*(s.names - s.model_names - names_in(s.estimand) for s in statements))
        return own | {s.action.name for s in statements}

    @cached_property
    def _points(self) -> tuple[Point, Point]:
        """Two points that differ only in the variables of the densities. Symbols are positive where they can be."""
        case = self.case
        region = case.region_of(case.stated)
        wishes = [name > 0 for name in case.symbols]
        with suppress(DeriveError):
            wishes.append(case.derived(self.quantities.density("posterior").support).expr)
        for candidate in (c for c in self.candidates if c.family in ("estimator", "posterior_risk")):
            with suppress(DeriveError):
                wishes += [c.relation for c in case.derived(candidate.quantity).conditions if not c.given]
        wishes = [wish for wish in dict.fromkeys(wishes) if region.facts.decide(wish) is None]
        points = region.given(*wishes).spread(15, 0.4)[:1] or region.spread(20, 0.4)
        if not points:
            raise DeriveError("No values were found that meet the problem's assumptions.")
        first = max(points, key=lambda point: sum(holds(wish, point) for wish in wishes))
        second = dict(first)
        for variable in self.variables:
            if variable in first:
                second = next(region.moved(second, variable, 1.37, 6), second)
        return first, second

    def meaning(self, expr: sp.Expr) -> sp.Expr | None:
        """In the problem's own symbols, with the statistics kept; None if it is refused."""
        if expr not in self._meanings:
            try:
                self._meanings[expr] = self.quantities.resolve(expr).expr
            except DeriveError:
                self._meanings[expr] = None
        return self._meanings[expr]

    def _meaning_or_nan(self, expr: sp.Expr) -> sp.Expr:
        return sp.nan if (found := self.meaning(self._in_statistics(expr))) is None else found

    def _in_statistics(self, expr: sp.Expr) -> sp.Expr:
        """A function of the observations that they do not determine is taken for all of them."""
        data = self.quantities.data
        try:
            return data.in_statistics(expr)
        except DeriveError:
            return expr.replace(Subscripted, lambda *_: sp.Add(*map(symbol, data.statistics)))

    def size(self, expr: sp.Expr) -> int:
        return size(self._in_statistics(expr))

    def letters(self, expr: sp.Expr) -> set[str]:
        """The symbols that a formula depends on."""
        plain = self._in_statistics(expr)
        return names_in(self.meaning(plain) if self.quantities.open_parts(plain) else plain)

    def value(self, expr: sp.Expr, fixed: Mapping[sp.Symbol, sp.Expr] | None = None, point: int = 0) -> mpf | None:
        """`fixed` replaces symbols first. A symbol that the problem lacks gets a value from its name."""
        key = (expr, point, *(fixed or {}).items())
        if key not in self._values:
            try:
                plain = expr if not fixed else substitute(self._meaning_or_nan(expr), fixed)
                meaning = self.case.unconditional(plain)
                others = {s: sp.Rational(500 + crc32(s.name.encode()) % 499, 997) for s in meaning.free_symbols}
                with time_limit(SECONDS):
                    self._values[key] = evaluate(meaning, others | self._points[point], _DIGITS + 2)
            except DeriveError:
                self._values[key] = None
        return self._values[key]

    def same(
        self, formula: sp.Expr, quantity: sp.Expr, proportional: bool = False, fixed: Mapping | None = None
    ) -> bool:
        values = []
        for expr in (formula, quantity):
            value = self.value(expr, fixed)
            if proportional and value:
                value = (second := self.value(expr, fixed, 1)) and second / value
            if not value or proportional and abs(value - 1) < 1e-9:
                return False
            values.append(value)
        return abs(values[0] - values[1]) <= abs(values[1]) * 10**-_DIGITS

    def branch(self, candidate: Candidate) -> Iterator[sp.Basic]:
        """For a quantity by cases, the relations that hold at the probe's point."""
        for kink in kinks(self._meaning_or_nan(candidate.quantity)) if candidate.role != "density" else ():
            with suppress(DeriveError):
                yield kink if holds(self.case.unconditional(kink), self._points[0]) else ~kink

    def plausible(self, formula: sp.Expr, first: Sequence[Candidate] = ()) -> Iterator[Candidate]:
        """Those worth deriving for this formula. An average over the data is slow, and contains no statistic."""
        letters, data = self.letters(formula), self.quantities.data
        variables = names_in(*self.variables)
        for candidate in dict.fromkeys([*first, *self.candidates]):
            if candidate.over_data and (letters & data.statistics or data.names and not letters & data.names):
                continue
            if candidate.family == "density" and not letters & variables and str(candidate.quantity) != "marginal":
                continue
            meaning = self.meaning(candidate.quantity)
            if meaning is not None and not (
                candidate.over_data and meaning.has(*IMPLICIT) and not formula.has(*IMPLICIT)
            ):
                yield candidate

    def renamings(self, formula: sp.Expr, candidate: Candidate) -> Iterator[dict[sp.Symbol, sp.Symbol]]:
        """The ways to read the letters that are foreign to the candidate as those of its own that the formula lacks.

        Most letters must stay as they are, or a formula would match too many things.
        """
        ours, theirs = self.letters(candidate.quantity), self.letters(formula)
        foreign, lacking = sorted(theirs - ours), sorted(ours - theirs)
        free = all(name not in self.quantities.symbols or name in self.constants_of_losses for name in foreign)
        if free and 0 < len(foreign) == len(lacking) <= min(_MOST_RENAMED, (len(ours) - 1) / 2):
            for order in permutations(lacking):
                yield dict(zip(map(symbol, foreign), map(symbol, order), strict=True))
