"""Functions of the raw observations in a printed formula.

Where algebra can write them in the problem's statistics, the claim is an ordinary one. Otherwise it is judged on a
small sample with a symbol for each observation, so that a wrong statistic is refuted.
"""

from collections.abc import Iterator
from functools import cached_property
from string import ascii_letters

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.linear import ONE
from derive.calculus.products import separate
from derive.core.nodes import SampleMax, SampleSum, SampleSummary, Sum
from derive.core.symbols import symbol
from derive.errors import DeriveError
from derive.model.sample import Sample
from derive.model.tails import range_of
from derive.problem import Problem
from derive.syntax.indexed import OBSERVATION_LETTERS, ROWS, Largest, Product, Smallest, Subscripted
from derive.verify.trees import BINDERS, rewritten, with_arguments

_INDEX = symbol("i")
DATA_LETTERS = (*OBSERVATION_LETTERS, "t")  # t is the data only with an index or a bar


class NotInStatistics(DeriveError):
    """The statistics do not determine a function of the sample."""


def columns(sample: Sample) -> tuple[sp.Symbol, ...]:
    """The observations come first."""
    return sample.groups[0].symbols


def is_descending(sample: Sample) -> bool:
    return sample.scheme.name == "lower-records"


def row_conditions(sample: Sample) -> list[sp.Basic]:
    """What holds of the columns in every row."""
    rows = sample.groups[0]
    relations = [*range_of(sample.observation, rows.columns["x"])]
    relations += [r.xreplace(rows.covariates) for r in sample.facts.relations if r.has(*sample.covariates)]
    if "withdrawn" in rows.columns:
        relations.append(rows.columns["withdrawn"] >= 0)
    low = sample.observation.low
    if low.has(*sample.parameters) and sample.facts.nonnegative(low):  # of an unknown end, only its sign is kept
        relations.append(rows.columns["x"] > 0)
    return [r for r in relations if not r.has(*sample.parameters)]


class RawData:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.samples = [sample for sample in problem.samples.values() if len(sample.groups) == 1]
        self.statistics = {s.symbol.name for sample in problem.samples.values() for s in sample.statistics}
        self.names = self.statistics | {s.symbol.name for sample in problem.samples.values() for s in sample.sizes}
        self.sample_of = {column.name: sample for sample in self.samples for column in columns(sample)}
        self.column_names = self.sample_of.keys() - self.statistics
        self._atoms: dict[sp.Expr, sp.Symbol] = {}

    @property
    def whole_numbers(self) -> set[sp.Symbol]:
        """The sizes, and the statistics that are counts."""
        found = set()
        for sample in self.problem.samples.values():
            found |= {size.symbol for size in sample.sizes}
            if sample.observation.discrete:
                x = sample.observation.variable
                found |= {s.symbol for s in sample.statistics if s.term == x and s.kind != "mean"}
        return found

    def tied(self, written: sp.Basic, known: set[str]) -> sp.Basic:
        """With the author's letters for the data replaced by the problem's columns, and each sum given its limits."""

        def mean(node: sp.Basic) -> sp.Basic:
            letter, bar, label = node.name.partition("bar") if node.is_Symbol else ("", "", "")
            if not bar or node.name in known or not self.samples or letter not in (*DATA_LETTERS, *self.sample_of):
                return node
            keyed = f"{letter}{label}" if f"{letter}{label}" in self.sample_of else letter
            if keyed == letter and label not in ("", *(f"_{s.failures}" for s in self.samples)):
                return node
            column = self._column(keyed, ROWS, {})
            rows = self.sample_of[column].failures
            return sp.Mul(Sum(Subscripted(column, _INDEX), (_INDEX, 1, rows)), 1 / rows, evaluate=False)

        return rewritten(self._with_columns(written, ROWS, {}), mean)

    def _with_columns(self, node: sp.Basic, last: sp.Expr, letters: dict[str, str]) -> sp.Basic:
        """`last` is the upper limit of the sum around this part."""
        if isinstance(node, Subscripted):
            if last.is_infinite:
                raise DeriveError(f"The sequence {node.name} is not defined. Define it after the formula.")
            return Subscripted(self._column(node.name, last, letters), node.index)
        if not isinstance(node, BINDERS) or isinstance(node, sp.Integral):
            parts = tuple(self._with_columns(part, last, letters) for part in node.args)
            return node if parts == node.args else with_arguments(node, parts)
        index, low, high = node.limits[0]
        body = self._with_columns(node.function, high, letters)
        if high == ROWS:
            names = sorted(entry.name for entry in body.atoms(Subscripted)) or [self._column("x", ROWS, {})]
            high = self.sample_of[names[0]].failures
        return with_arguments(node, [body, sp.Tuple(index, low, high)])

    def _column(self, letter: str, last: sp.Expr, letters: dict[str, str]) -> str:
        """One letter that is no column's is the author's name for the observations."""
        if not self.samples:
            raise DeriveError("A function of the observations needs their law. Give the likelihood of one, in x.")
        sized = [sample for sample in self.samples if sample.failures in last.free_symbols]
        by_case = {name.lower(): name for name in self.sample_of}
        if letter in self.sample_of or letter.lower() in by_case:
            column = letter if letter in self.sample_of else by_case[letter.lower()]
            if letters.setdefault(column, column) != column:
                raise DeriveError(f"The sequence {letters[column]} is not defined. Define it after the formula.")
            return column
        position = {"x": 0, "y": 1}.get(letter.lower()) if len(self.samples) > 1 else 0
        sample = sized[0] if len(sized) == 1 else None if position is None else self.samples[position]
        if (
            sample is None
            or letter not in set(ascii_letters)
            or letters.setdefault(columns(sample)[0].name, letter) != letter
        ):
            raise DeriveError(f"The sequence {letter} is not defined. The data are {', '.join(self.sample_of)}.")
        return columns(sample)[0].name

    def in_statistics(self, expr: sp.Basic) -> sp.Basic:
        """Raises NotInStatistics if that cannot be done."""
        if not expr.has(Subscripted):
            return expr
        solved, others = self._solutions
        found = self._in_atoms(expr).xreplace(solved)
        for definition, name in others.items():
            found = found.subs(definition, name)
        atoms = list(self._atoms.values())
        found = found.replace(lambda part: part.is_Add and part.has(*atoms), sp.expand_mul)
        if found.has(Subscripted, *atoms):
            raise NotInStatistics("The statistics do not determine this function of the sample.")
        return found

    @cached_property
    def _solutions(self) -> tuple[dict[sp.Symbol, sp.Expr], dict[sp.Expr, sp.Symbol]]:
        """Each statistic's definition solved for one of its plain sums; and the definitions that have none."""
        solved: dict[sp.Symbol, sp.Expr] = {}
        others: dict[sp.Expr, sp.Symbol] = {}
        for statistic in (s for sample in self.samples for s in (*sample.sizes, *sample.statistics)):
            if statistic.definition is None:
                continue
            definition = sp.expand_mul(self._in_atoms(statistic.definition).xreplace(solved))
            held = [(summary, atom) for summary, atom in self._atoms.items() if definition.has(atom)]
            linear = (atom for summary, atom in held if isinstance(summary, SampleSum) or definition == atom)
            if (atom := next(linear, None)) is not None:
                value = (statistic.symbol - definition.xreplace({atom: 0})) / definition.diff(atom)
                solved = {name: old.xreplace({atom: value}) for name, old in solved.items()} | {atom: value}
            elif held:
                others[definition] = statistic.symbol
        return solved, others

    def _in_atoms(self, expr: sp.Basic) -> sp.Basic:
        """With a symbol for each extreme, and for each sum of a term that linearity cannot take apart."""
        if isinstance(expr, Subscripted):
            sample = self.sample_of[expr.name]
            ends = {ONE: is_descending(sample), sample.failures: not is_descending(sample)}
            is_end = expr.index in ends and expr.name == columns(sample)[0].name
            return self._extreme(symbol(expr.name), ends[expr.index]) if is_end else expr
        if not expr.has(Subscripted, SampleSummary):
            return expr
        if isinstance(expr, SampleSum):
            return self._total(self._in_atoms(expr.term), self.sample_of[expr.columns[0].name])
        if isinstance(expr, SampleSummary):
            return self._extreme(expr.term, isinstance(expr, SampleMax))
        expr = expr.func(*map(self._in_atoms, expr.args))
        if not isinstance(expr, sp.Sum | Product | Largest | Smallest):
            return expr
        index, low, high = expr.limits[0]
        entries = {entry: symbol(entry.name) for entry in expr.function.atoms(Subscripted) if entry.index == index}
        samples, term = {self.sample_of[entry.name] for entry in entries}, expr.function.xreplace(entries)
        if len(samples) != 1 or term.has(index, Subscripted) or (low, high) != (1, (sample := samples.pop()).failures):
            return expr
        if isinstance(expr, Largest | Smallest):
            return self._extreme(term, isinstance(expr, Largest))
        return sp.exp(self._total(sp.log(term), sample)) if isinstance(expr, Product) else self._total(term, sample)

    def _extreme(self, term: sp.Expr, largest: bool) -> sp.Symbol:
        return self._atom(sp.Tuple(term, largest))

    def _atom(self, summary: sp.Basic) -> sp.Symbol:
        return self._atoms.setdefault(summary, symbol(f"#sum{len(self._atoms)}"))

    def _total(self, term: sp.Expr, sample: Sample) -> sp.Expr:
        own = columns(sample)
        assumed = (c.relation for c in self.problem.assumptions if not c.tacit)
        facts = sample.facts.given(*row_conditions(sample), *assumed)
        return sp.Add(
            *(
                coefficient * (sample.failures if factor == 1 else self._atom(SampleSum(factor, own)))
                for factor, coefficient in _terms(term, own, facts)
            )
        )


def _terms(expr: sp.Expr, variables: tuple[sp.Symbol, ...], facts: Facts) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """The expression as a sum of factor * coefficient, where only the factors contain the variables."""
    if not variables:
        yield ONE, expr
        return
    for factor, coefficient in separate(expr, variables[0], facts).items():
        yield from ((factor * other, rest) for other, rest in _terms(coefficient, variables[1:], facts))
