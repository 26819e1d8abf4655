"""A sample that is written out row by row, on which any function of the observations has a plain formula."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import sympy as sp

from derive.core.nodes import SampleMax, SampleSum, SampleSummary
from derive.core.symbols import symbol
from derive.errors import DeriveError, DomainError
from derive.syntax.indexed import Largest, Product, Smallest, Subscripted
from derive.verify.raw_data import RawData, columns, is_descending, row_conditions
from derive.verify.trees import with_values, worked_out


class WrittenSample:
    """`entries` has, for each column, a number or a symbol in each row. As in sums of spacings, x_0 is 0."""

    def __init__(self, data: RawData, entries: Mapping[str, tuple[sp.Expr, ...]]) -> None:
        self.data, self.entries = data, entries
        self.samples = [sample for sample in data.samples if columns(sample)[0].name in entries]
        self.values: dict[sp.Symbol, sp.Expr] = {}
        for sample in self.samples:
            self.values[sample.failures] = sp.Integer(len(entries[columns(sample)[0].name]))
            for statistic in (*sample.sizes, *sample.statistics):
                if statistic.definition is not None:
                    self.values[statistic.symbol] = self.written_out(statistic.definition)

    @classmethod
    def unknown(cls, data: RawData, size: int) -> "WrittenSample":
        taken = set(data.problem.symbols)
        names = {
            name: name if all(f"{name}_{i}" not in taken for i in range(size + 1)) else f"{name}_row"
            for name in data.sample_of
        }
        return cls(data, {name: tuple(symbol(f"{names[name]}_{i + 1}") for i in range(size)) for name in names})

    @classmethod
    def observed(cls, data: RawData, given: Mapping[str, tuple[sp.Expr, ...]]) -> "WrittenSample":
        """Each sample's rows are put in the order of its observations."""
        entries: dict[str, tuple[sp.Expr, ...]] = {}
        for sample in dict.fromkeys(data.sample_of[name] for name in given):
            names = [column.name for column in columns(sample)]
            if len({len(given.get(name, ())) for name in names}) > 1 or not given[names[0]]:
                raise DeriveError(f"`values` needs a list for each of {', '.join(names)}, and all of one length.")
            rows = sorted(zip(*(given[name] for name in names), strict=True), reverse=is_descending(sample))
            entries |= dict(zip(names, zip(*rows, strict=True), strict=True))
        return cls(data, entries)

    @property
    def size(self) -> int:
        return max(map(len, self.entries.values()))

    @property
    def symbols(self) -> set[sp.Symbol]:
        return {entry for column in self.entries.values() for entry in column if entry.is_Symbol}

    @property
    def whole_numbers(self) -> set[sp.Symbol]:
        roles = ((sample, role, column) for sample in self.samples for role, column in sample.groups[0].columns.items())
        counts = (column for sample, role, column in roles if role != "x" or sample.observation.discrete)
        return {entry for column in counts for entry in self.entries[column.name]}

    @property
    def relations(self) -> Iterator[sp.Basic]:
        for sample in self.samples:
            yield from (self.written_out(relation) for relation in row_conditions(sample))
            observations = self.entries[columns(sample)[0].name][:: -1 if is_descending(sample) else 1]
            yield from (low <= high for low, high in pairwise(observations))

    def each(self, expr: sp.Basic, column: sp.Symbol) -> list[sp.Basic]:
        """An expression in the columns of one sample, at each of its rows."""
        own = columns(self.data.sample_of[column.name])
        rows = zip(*(self.entries[c.name] for c in own), strict=True)
        return [expr.xreplace(dict(zip(own, row, strict=True))) for row in rows]

    def written_out(self, expr: sp.Basic) -> sp.Basic:
        """In the entries. A relation in a column is one for each row."""
        expr = self._opened(expr.xreplace(self.values))
        bare = [s for s in expr.free_symbols if s.name in self.entries]
        return sp.And(*self.each(expr, bare[0])) if bare and not isinstance(expr, sp.Expr) else expr

    def _opened(self, expr: sp.Basic) -> sp.Basic:
        if not expr.has(Subscripted, SampleSummary):
            return expr
        if isinstance(expr, Subscripted) and expr.index.is_Integer:
            if not 0 <= expr.index <= len(column := self.entries[expr.name]):
                raise DomainError(f"The sample has no observation {expr.index}.")
            return column[expr.index - 1] if expr.index else sp.S.Zero
        if isinstance(expr, SampleSummary):
            combine = sp.Add if isinstance(expr, SampleSum) else sp.Max if isinstance(expr, SampleMax) else sp.Min
            return combine(*self.each(self._opened(expr.term), expr.columns[0]))
        if isinstance(expr, sp.Sum | Product | Largest | Smallest):
            index, low, high = expr.limits[0]
            if (high - low).is_Integer and any(entry.has(index) for entry in expr.function.atoms(Subscripted)):
                if high - low > self.size:
                    raise DomainError("The sample has too few observations for this sum.")
                combine = {Product: sp.Mul, Largest: sp.Max, Smallest: sp.Min}.get(type(expr), sp.Add)
                terms = (with_values(expr.function, {index: low + i}) for i in range(high - low + 1))
                return combine(*(self._opened(worked_out(term)) for term in terms))
        if isinstance(expr, Subscripted):
            raise DeriveError(f"The rank of {expr.name} must be a whole number, or depend only on the sample's size.")
        return expr.func(*map(self._opened, expr.args))
