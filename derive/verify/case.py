"""A claim set against its problem: its two sides in plain symbols, and the region on which it is judged."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

import sympy as sp

from derive.calculus.conditions import essential
from derive.catalogue.families import named_distribution
from derive.core.explanation import Condition, phrase
from derive.core.nodes import columns_of
from derive.core.symbols import Call, by_name, conjuncts, indicator, substitute, symbol
from derive.errors import DeriveError, DomainError
from derive.verify.accumulations import in_closed_form, with_bound_variables
from derive.verify.claims import Claim
from derive.verify.quantities import Density, Quantities, Resolved
from derive.verify.raw_data import NotInStatistics
from derive.verify.region import Region
from derive.verify.verdicts import Point
from derive.verify.written_sample import WrittenSample

SAMPLE_SIZES = (5, 2)  # at which a claim about raw observations is judged
_region = lru_cache(maxsize=32)(Region)  # most of a file's claims share one, and its points are drawn once


class Unvalued(DeriveError):
    """The file leaves a symbol without the value that a claim about a number needs."""


def cases_of(claim: Claim, quantities: Quantities) -> list["Case"]:
    """One case in the statistics, if they suffice. Otherwise one for each size of sample."""
    if claim.observations:
        return [Case(claim, quantities, WrittenSample.observed(quantities.data, claim.observations))]
    case = Case(claim, quantities)
    try:
        quantities.data.in_statistics(sp.Tuple(case.said, *claim.assume, *claim.beside))
        if not columns_of(case.truth.expr):
            return [case]
    except DomainError:
        return [case]
    except NotInStatistics:
        pass
    if claim.kind == "number":
        raise Unvalued("This number needs the observations. Give them, as in values = { x = [1.2, 0.7] }.")
    fixed = [int(size) for s in quantities.data.samples if (size := claim.where.get(s.failures, sp.nan)).is_Integer]
    return [Case(claim, quantities, WrittenSample.unknown(quantities.data, size)) for size in fixed[:1] or SAMPLE_SIZES]


class Case:
    def __init__(self, claim: Claim, quantities: Quantities, sample: WrittenSample | None = None) -> None:
        self.claim, self.quantities, self.sample = claim, quantities, sample
        self.said = sp.Tuple(*(part for part in (claim.quantity, claim.formula, claim.given) if part is not None))

    @cached_property
    def _replacements(self) -> Resolved:
        return self._resolved(sp.Tuple(*self.claim.where.values()))

    @cached_property
    def where(self) -> dict[sp.Symbol, sp.Expr]:
        """A quantity on the right, as in a = "estimator", is itself subject to the other replacements."""
        pairs = list(zip(self.claim.where.items(), self._replacements.expr, strict=True))
        plain = {name: value for (name, text), value in pairs if text == value}
        return {name: value if name in plain else substitute(value, plain) for (name, _), value in pairs}

    @cached_property
    def _reused(self) -> set[sp.Symbol]:
        """The symbols that `where` both replaces and brings in, as c = "-c" does."""
        return sp.Tuple(*self.claim.where.values()).free_symbols & self.claim.where.keys()

    def _on_the_sample(self, expr: sp.Basic) -> sp.Basic:
        return self.sample.written_out(expr) if self.sample else self.quantities.data.in_statistics(expr)

    def _resolved(self, expr: sp.Basic) -> Resolved:
        found = self.quantities.resolve(self._on_the_sample(expr))
        indices = {binder.limits[0][0] for binder in expr.atoms(sp.Sum)}
        conditions = tuple(c for c in found.conditions if not c.relation.has(*indices))
        return Resolved(self._on_the_sample(with_bound_variables(found.expr)), conditions)

    def derived(self, expr: sp.Basic) -> Resolved:
        """The problem's side of a claim, after `where`."""
        found = self._resolved(expr)
        return Resolved(substitute(found.expr, self.where), self._substituted(found.conditions))

    def _substituted(self, conditions: Iterable[Condition]) -> tuple[Condition, ...]:
        if self.sample:
            conditions = (replace(c, relation=self.sample.written_out(c.relation)) for c in conditions)
        else:
            columns = [symbol(name) for name in self.quantities.data.column_names]
            conditions = (c for c in conditions if not (c.tacit and c.relation.has(*columns)))
        return tuple(c.substitute(self.where) if self.where else c for c in conditions)

    def printed(self, expr: sp.Basic) -> Resolved:
        """The author's side, which is already in the new symbols."""
        aside = {name: symbol(f"#{name}") for name in self._reused}
        found = self.derived(self._with_densities(expr).xreplace(aside))
        back = {new: name for name, new in aside.items()}
        return Resolved(found.expr.xreplace(back), tuple(c.substitute(back) for c in found.conditions))

    def meaning(self, formula: sp.Expr) -> sp.Expr:
        """The claimed formula in plain symbols. It has no value where an expectation in it is infinite."""
        try:
            found = self.printed(formula)
        except DomainError:
            return sp.nan
        facts = self.region.facts
        value = in_closed_form(found.expr, facts) if formula.has(sp.Integral) else found.expr
        needs = [c.relation for c in found.conditions if not c.given and not facts.implies(c.relation)]
        return sp.Piecewise((value, sp.And(*needs)), (sp.nan, True)) if needs else value

    def unconditional(self, formula: sp.Expr) -> sp.Expr:
        """As `meaning`, but with no regard to where the formula exists."""
        value = self.printed(formula).expr
        return in_closed_form(value, self.region_of(self.stated).facts) if formula.has(sp.Integral) else value

    @cached_property
    def density(self) -> Density | None:
        """What the claim is about, if that is a density."""
        name = str(self.claim.quantity)
        return self.quantities.density(name, self.claim.proportional) if name in self.quantities.densities else None

    def _with_densities(self, expr: sp.Basic) -> sp.Basic:
        def density(call: Call) -> sp.Expr:
            if self.density is None or len(self.density.variables) > 1:
                raise DeriveError("A named law is of one variable. Say which, as in quantity = 'posterior[mu]'.")
            (x,) = self.density.variables
            law = named_distribution(call, x)
            return law.constant * law.kernel * indicator(sp.And(x >= law.low, x <= law.high))

        return expr.xreplace({call: density(call) for call in expr.atoms(Call)})

    @cached_property
    def truth(self) -> Resolved:
        if self.density:
            lives = Condition(self.density.support, phrase("the density lives there"), given=True)
            pdf = self.density.pdf
            return Resolved(self.derived(pdf.expr).expr, self._substituted((*pdf.conditions, lives)))
        found = self.derived(self.claim.quantity)
        of_equation = () if self.claim.given is None else self.derived(self.claim.given).conditions
        return Resolved(found.expr, (*found.conditions, *of_equation))

    @cached_property
    def stated(self) -> tuple[Condition, ...]:
        """What the problem and the claim assume, whether or not the quantity exists."""
        quantities, assumed = self.quantities, (*self.claim.assume, *self.claim.beside)
        mentioned = sp.Tuple(self.said, *self.claim.where.values(), *assumed)
        conditions = [*quantities.assumptions(mentioned), *self._replacements.conditions]
        opaque = self.said.xreplace(dict.fromkeys(quantities.open_parts(self.said), sp.Dummy()))
        if opaque.has(*quantities.parameters):
            conditions += quantities.problem.model.space
        if self.sample:
            conditions += (Condition(r, phrase("they are observations"), True) for r in self.sample.relations)
        own = (Condition(self.printed(r).expr, phrase("the claim assumes it"), given=True) for r in assumed)
        stated = (*self._substituted(conditions), *own)
        if broken := next((c for c in stated if c.relation is sp.false), None):
            raise DeriveError(f"The claim's own values or assumptions break a condition ({broken.reason}).")
        return stated

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """Raises DomainError if the quantity exists nowhere."""
        conditions = (*self.stated, *self.truth.conditions)
        return essential(replace(c, relation=part) for c in conditions for part in conjuncts(c.relation))

    @property
    def unstated(self) -> tuple[Condition, ...]:
        return tuple(c for c in self.conditions if not c.given and not c.relation.has(sp.frac))

    @cached_property
    def vocabulary(self) -> list[sp.Symbol]:
        """The problem's symbols after `where`, with those that the claim brings."""
        names = {symbol(name) for name in self.quantities.symbols} | self.said.free_symbols
        if not self.said.has(symbol("predictive")):
            names -= set(self.quantities.problem.statement.new_observations.values()) - self.said.free_symbols
        names = (names - self.where.keys()) | sp.Tuple(*self.where.values()).free_symbols
        return [name for name in by_name(sp.Tuple(*names)) if name.name not in self.quantities.names]

    @cached_property
    def symbols(self) -> list[sp.Symbol]:
        """Those that a point gives values to."""
        if not self.sample:
            return self.vocabulary
        return by_name(sp.Tuple(*({*self.vocabulary} - self.sample.values.keys() | self.sample.symbols)))

    @cached_property
    def region(self) -> Region:
        return self.region_of(self.conditions)

    def region_of(self, conditions: Iterable[Condition]) -> Region:
        relations = [condition.relation for condition in conditions]
        whole = {self.where.get(name, name) for name in self.quantities.data.whole_numbers}
        whole |= {s for relation in relations for part in relation.atoms(sp.frac) for s in part.free_symbols}
        whole |= {s for total in self.said.atoms(sp.Sum) for end in total.limits[0][1:] for s in end.free_symbols}
        if self.sample:
            whole |= self.sample.whole_numbers
        if self.said.has(symbol("predictive")):
            whole |= {law.variable for law in self.quantities.problem.model.observations if law.discrete}
        return _region(tuple(relations), tuple(self.symbols), frozenset(whole))

    def shown(self, point: Point, *exprs: sp.Basic) -> Point:
        """The part of a point that these expressions use, with the size of a sample that is written out."""
        sizes = {s.failures: self.sample.values[s.failures] for s in self.sample.samples} if self.sample else {}
        return sizes | {name: point[name] for name in by_name(sp.Tuple(*exprs))}
