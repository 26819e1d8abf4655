"""The search for the smallest edit that makes a refuted formula right.

Thousands of edits are screened at one point where the formula is wrong. The few that pass are then judged in full.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from itertools import combinations, combinations_with_replacement, islice

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.tidy import tidy
from derive.core.explanation import Phrase, phrase
from derive.core.symbols import size
from derive.errors import DeriveError
from derive.numeric.evaluate import precision
from derive.syntax import to_text
from derive.verify import edits
from derive.verify.edits import Edit, Site, replaced
from derive.verify.screen import BITS
from derive.verify.trees import worked_out
from derive.verify.verdicts import Repair, joined

LARGEST = 1000  # the size of a formula that is searched
MOST_SCREENED = 12_000  # in one round
MOST_JUDGED = 6  # in one round
MOST_RECURRENCES = 8  # of a symbol, for every choice among them to be tried
LARGEST_PART = 16
SMALL_ROUNDS = 6  # the first rounds, each of whose repairs is one slip of the pen
NUMBERS = (sp.S(2), sp.S.Half, sp.S(3), sp.S(4), sp.pi)

Candidate = tuple[Edit, ...]


class RepairSearch:
    """`fits` screens a formula as written; `checks` judges one in full. `derived` is the right formula, if explicit."""

    def __init__(
        self,
        written: sp.Expr,
        derived: sp.Expr | None,
        symbols: Sequence[sp.Symbol],
        facts: Facts,
        fits: Callable[[sp.Expr], bool],
        checks: Callable[[sp.Expr], bool],
    ) -> None:
        self.written, self.derived, self.symbols, self.facts = written, derived, symbols, facts
        self.fits, self.checks = fits, checks
        self.sites = list(edits.sites(written))

    def repair(self, most_rounds: int | None = None) -> Repair | None:
        if size(self.written) > LARGEST:
            return None
        for number, passed in enumerate(islice(self.screened(), most_rounds), 1):
            best: dict[sp.Expr, Candidate] = {}
            for expr, candidate in sorted(passed, key=lambda found: _cost(*found)):
                best.setdefault(expr, candidate)
            for expr, candidate in islice(best.items(), MOST_JUDGED):
                with suppress(DeriveError):
                    if self.checks(expr):
                        return Repair(expr, _described(candidate), number, _brought(candidate))
        return None

    def screened(self) -> Iterator[list[tuple[sp.Expr, Candidate]]]:
        """For each round, the edited formulas that fit."""
        for candidates in (
            self._common_slip,
            self._one_slip,
            self._repeated_slip,
            self._recurring_subscript,
            self._factor_in_an_exponent,
            self._missing_part,
            self._two_slips,
            self._solved_for,
        ):
            passed = []
            with precision(BITS):
                for candidate in islice(candidates(), MOST_SCREENED):
                    with suppress(DeriveError, TypeError):  # SymPy's refusal to compare what is not real
                        if self.fits(edited := self._applied(candidate)):
                            passed.append((worked_out(edited), candidate))
            yield passed

    def _applied(self, candidate: Candidate) -> sp.Expr:
        return reduce(lambda tree, edit: replaced(tree, edit.site.path, edit.new), candidate, self.written)

    def _common_slip(self) -> Iterator[Candidate]:
        return ((edit,) for site in self.sites for edit in edits.commonest(site))

    def _one_slip(self) -> Iterator[Candidate]:
        return ((edit,) for site in self.sites for edit in edits.simple(site, self.symbols))

    def _repeated_slip(self) -> Iterator[Candidate]:
        """The same slip wherever a part recurs, or two symbols that have changed places."""
        places: dict[sp.Expr, list[Site]] = {}
        for site in self.sites:
            places.setdefault(worked_out(site.node), []).append(site)
        for found in (found for found in places.values() if len(found) > 1):
            loose = Site((), found[0].node)
            parts = (edit for part in (*NUMBERS, *self.symbols) for edit in edits.bringing(loose, part))
            for edit in (*edits.commonest(loose), *edits.simple(loose, self.symbols), *parts):
                yield tuple(edit._replace(site=site) for site in found)
        for pair in combinations((name for name in self.symbols if name in places), 2):
            others = zip(pair, reversed(pair), strict=True)
            yield tuple(Edit(site, other, "one symbol for another") for name, other in others for site in places[name])

    def _recurring_subscript(self) -> Iterator[Candidate]:
        """c_L for c_U in several of its places, where the others are right."""
        for wrong in self.symbols:
            places = [site for site in self.sites if site.node == wrong]
            kin = [name for name in self.symbols if name != wrong and _stem(name) == _stem(wrong)]
            if len(places) <= MOST_RECURRENCES:
                choices = [chosen for count in range(2, len(places)) for chosen in combinations(places, count)]
            else:
                choices = [tuple(places[first : last + 1]) for first, last in combinations(range(len(places)), 2)]
            for name, chosen in ((name, chosen) for name in kin for chosen in choices):
                yield tuple(Edit(site, name, "a wrong subscript") for site in chosen)

    @cached_property
    def _parts(self) -> list[sp.Expr]:
        """What may have been lost: a number, a symbol, or a short part of the formula or of the right one."""
        trees = [worked_out(self.written), *([] if self.derived is None else [self.derived])]
        found = (site.node for tree in trees for site in edits.sites(tree) if site.node != tree)
        parts = {part.base if part.is_Pow and part.exp == -1 else part: None for part in found}
        small = [part for part in parts if size(part) <= LARGEST_PART and part not in (1, -1, 0)]
        return list(dict.fromkeys([*NUMBERS, *self.symbols, *sorted(small, key=size)]))

    def _factor_in_an_exponent(self) -> Iterator[Candidate]:
        pairs = [sp.Mul(*pair) for pair in combinations_with_replacement((sp.S(2), *self.symbols), 2)]
        for site in edits.exponents(self.sites):
            for part in (*self._parts, *pairs):
                yield from ((edit,) for edit in edits.bringing(site, part) if edit.kind == "a missing factor")

    def _missing_part(self) -> Iterator[Candidate]:
        yield from ((edit,) for site in self.sites for edit in edits.wrapped(site))
        for part in self._parts:
            yield from ((edit,) for site in self.sites for edit in edits.bringing(site, part))

    def _two_slips(self) -> Iterator[Candidate]:
        # Inner sites come first, so the second edit of a pair must not hold the first.
        slips = [edit for site in self.sites for edit in edits.commonest(site)]
        for first, second in combinations(slips, 2):
            if first.site.path[: len(second.site.path)] != second.site.path:
                yield first, second

    def _solved_for(self) -> Iterator[Candidate]:
        """Undo the outer operations on the right formula, to see what each part should have been."""
        if self.derived is None or not self.written.free_symbols <= set(self.symbols):
            return
        limit = max(size(self.derived) // 2, 4)
        for site in sorted(self.sites, key=lambda site: len(site.path))[: MOST_JUDGED * 4]:
            wanted, node = _wanted(self.written, site.path, self.derived), worked_out(site.node)
            if wanted is not None and node != 0 and not wanted.has(sp.zoo, sp.nan):
                gaps = [*([] if site.is_term else [wanted - node]), *([] if site.is_factor else [wanted / node])]
                for part in (tidy(gap, self.facts) for gap in gaps):
                    if size(part) <= limit:
                        yield from ((edit,) for edit in edits.bringing(site, part))


def _stem(name: sp.Symbol) -> str:
    return name.name.partition("_")[0].rstrip("0123456789")


def _wanted(tree: sp.Expr, path: edits.Path, value: sp.Expr) -> sp.Expr | None:
    """What the part at `path` must be for the tree to have this value."""
    for index in path:
        others = [worked_out(argument) for i, argument in enumerate(tree.args) if i != index]
        if tree.is_Add or tree.is_Mul:
            value = value - sp.Add(*others) if tree.is_Add else value / sp.Mul(*others)
        elif tree.is_Pow:
            value = sp.log(value) / sp.log(others[0]) if index else value ** (1 / others[0])
        elif isinstance(tree, sp.exp | sp.log):
            value = tree.inverse()(value)
        else:
            return None
        tree = tree.args[index]
    return value


def _cost(repaired: sp.Expr, candidate: Candidate) -> tuple[int, ...]:
    """The edit that brings in least comes first, then the likelier kind of slip, and then the shorter result."""
    kinds = sum(edit.rank for edit in candidate) // len(candidate)
    lengths = size(repaired), len(to_text(repaired)), len(candidate[0].site.path)
    return max(_brought(candidate) - 1, 0) // 2, kinds, *lengths


def _brought(candidate: Candidate) -> int:
    return max(size(edit.new) - size(edit.site.node) for edit in candidate)


def _described(candidate: Candidate) -> Phrase:
    kinds, changes = (list(dict.fromkeys(getattr(edit, part) for edit in candidate)) for part in ("kind", "change"))
    throughout = [phrase(f"in {len(candidate)} places")] if len(changes) < len(candidate) else []
    return joined([phrase(" and ".join(kinds)), joined([joined(changes, " and "), *throughout])], ": ")
