"""The chains of a manuscript's displays, each read with the definitions that are in force where it stands."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import sympy as sp

from derive.core.symbols import Expect, symbol
from derive.errors import DeriveError
from derive.syntax.clauses import Member, bare, has_left_side, name_parts, split_clauses
from derive.syntax.indexed import OBSERVATION_LETTERS, Subscripted
from derive.syntax.lexemes import MOMENTS
from derive.verify.chains import is_only_a_name, proportional_members, subject_of
from derive.verify.glossary import Definition, Glossary
from derive.verify.manuscript.cues import cues_of, lead_in, role_of, sequel
from derive.verify.manuscript.displays import Display
from derive.verify.manuscript.statements import Printed, Statement
from derive.verify.quantities import Quantities
from derive.verify.trees import with_values, worked_out
from derive.verify.verdicts import verbatim

Chain = tuple[Member, ...]
Moment = tuple[int, int]  # the number of a display, and one of the places below
_IN_DISPLAY, _IN_SEQUEL, _AFTER_SEQUEL = range(3)  # the sequel is the rest of the display's sentence
_SHORT_LINK = 40  # characters; two displays with fewer between them, as in "where", are one statement


def inline_chains(text: str) -> Iterator[Chain]:
    return (chain for chain in split_clauses(text).chains if len(chain) > 1)


class Context:
    """A definition holds from where it stands until the next of its name. One after "where" also holds just before."""

    def __init__(self, displays: Sequence[Display], quantities: Quantities) -> None:
        self.displays, self.quantities, self.plain = displays, quantities, Glossary(quantities)
        self.clauses = [split_clauses(display.text) for display in displays]
        self.learnt: dict[str, Definition] = {}  # names that were found to stand for a quantity or a symbol
        self.timeline: list[tuple[Moment, Definition]] = []
        for _, text in displays[0].before.formulas:
            self._note(inline_chains(text), (-1, _AFTER_SEQUEL))
        for index, display in enumerate(displays):
            goes_on = index > 0 and sequel(display.before) == len(display.before.words) < _SHORT_LINK
            earlier = [(index - 1, _IN_SEQUEL)] if goes_on else []
            self._note(self.clauses[index].chains, *earlier, (index, _IN_DISPLAY))
            for place, text in display.after.formulas:
                self._note(inline_chains(text), (index, _IN_SEQUEL if place < sequel(display.after) else _AFTER_SEQUEL))
        self.timeline.sort(key=lambda entry: entry[0])

    def _note(self, chains: Iterable[Chain], *moments: Moment) -> None:
        for chain in chains:
            definition = self.plain.definition(chain, True)
            if (
                definition
                and definition.parameters
                and (definition.name in MOMENTS or subject_of(chain, self.plain, True))
            ):
                continue  # an expectation or a density is a claim, and keeps its meaning
            if definition and self._role(bare(chain[0].text)) != "estimate" and self._is_new(definition):
                self.timeline += [(moment, definition) for moment in moments]

    def _role(self, left: str) -> str | None:
        return role_of(left, map(str, self.quantities.parameters))

    def _is_new(self, definition: Definition) -> bool:
        """Not a number, nor a special value of a constant. Only a function of the data may take one of our letters."""
        quantities, name = self.quantities, definition.name
        is_free = name not in self.plain.known or name == quantities.problem.statement.action.name
        try:
            body = self.plain.formula(str(definition.bodies[0]), True)
        except DeriveError:
            return is_free or name in quantities.data.statistics
        if is_free:
            return not body.is_number and (name not in self.plain.known or not quantities.open_parts(body))
        is_fixed = symbol(name) in quantities.parameters or name in quantities.data.names - quantities.data.statistics
        return not is_fixed and body.has(Subscripted, *map(symbol, quantities.data.statistics))

    def glossary(self, index: int) -> Glossary:
        later = [definition for moment, definition in reversed(self.timeline) if moment > (index, _IN_SEQUEL)]
        earlier = [definition for moment, definition in self.timeline if moment <= (index, _IN_SEQUEL)]
        unclashing = [definition for definition in later if definition.name not in self.plain.known]
        return Glossary(self.quantities, [*unclashing, *earlier, *self.learnt.values()])

    @cached_property
    def _right_sides(self) -> str:
        inline = (chain for d in self.displays for _, text in d.after.formulas for chain in inline_chains(text))
        chains = [*(chain for clauses in self.clauses for chain in clauses.chains), *inline]
        sides = "\n".join(_tight(member.text) for chain in chains for member in chain[1:])
        return re.sub(r"\\(?:frac|left|right|Gamma)", " ", sides)  # their letters are no use of a name

    def _is_used(self, name: str) -> bool:
        head = _tight((name_parts(name) or (name,))[0])
        return re.search(rf"(?<!\\){re.escape(head)}", self._right_sides) is not None

    def statement(self, chain: Chain, index: int) -> Statement:
        glossary = self.glossary(index)
        chain = chain[: next((i for i, member in enumerate(chain) if member.link == "near"), None)]
        is_named = has_left_side(chain)
        left, defines = bare(chain[0].text) if is_named else "", self.plain.definition(chain, True)
        is_own_name = defines is not None and defines.name in glossary.definitions and not defines.parameters
        with suppress(DeriveError):
            self._admit_constants(glossary.formula(left or "1", True), glossary)
        found = Statement(
            glossary,
            left,
            self._role(left),
            defines,
            is_named and self._is_used(left),
            subject_of(chain, glossary, True) if is_named and not is_own_name else None,
            cues_of(self.displays[index].before, left),
            self._values(index),
            tuple(self._relations(index, glossary)),
        )
        for member, proportional in list(zip(chain, proportional_members(chain, False), strict=True))[is_named:]:
            try:
                if bare(member.text) and not is_only_a_name(member, glossary, True):
                    found.formulas.append(self._printed(member, proportional, found))
            except DeriveError as obstacle:
                found.obstacles[member] = verbatim(str(obstacle).partition("\n")[0])
        return found

    def _admit_constants(self, written: sp.Expr, glossary: Glossary) -> None:
        """An expectation may bring in a constant of its own, which is no estimate and no datum."""
        data = (*OBSERVATION_LETTERS, "T")
        for mean in (mean for mean in written.atoms(Expect) if mean.has(*self.quantities.parameters)):
            glossary.known |= {
                name for name in glossary.unknown(mean) if "hat" not in name and not name.startswith(data)
            }

    def _printed(self, member: Member, proportional: bool, statement: Statement) -> Printed:
        glossary, parameters = statement.glossary, self.quantities.parameters
        is_density = str(statement.subject) in self.quantities.densities
        written = glossary.formula(member.text, True, laws=is_density or member.link == "follows")
        self._admit_constants(written, glossary)
        unknown = [symbol(name) for name in glossary.unknown(written)]
        if len(unknown) == 1 and is_density:
            constant, rest = worked_out(written).as_independent(*parameters, as_Add=False)
            if constant.as_base_exp()[0] in unknown and not rest.has(*unknown):  # an unnamed normalising constant
                return Printed(member, with_values(written, {unknown[0]: sp.S.One}), True)
        return Printed(member, written, proportional)

    def _relations(self, index: int, glossary: Glossary) -> Iterator[sp.Basic]:
        for text in self.clauses[index].conditions:
            try:
                relation = glossary.relation(text, True)
            except DeriveError:
                continue
            if relation.free_symbols and not glossary.unknown(relation):
                yield relation

    def _values(self, index: int) -> dict[sp.Symbol, sp.Expr]:
        """Such as a = b = 0, or c tending to 0, in the display or the sentences around it."""
        before, after = self.displays[index].before, self.displays[index].after
        texts = [text for place, text in before.formulas if place >= lead_in(before)]
        texts += [text for place, text in after.formulas if place < sequel(after)]
        values: dict[sp.Symbol, sp.Expr] = {}
        for chain in (*self.clauses[index].chains[1:], *(chain for text in texts for chain in inline_chains(text))):
            try:
                *names, value = (worked_out(self.plain.formula(member.text, True)) for member in chain)
            except DeriveError:
                continue
            if value.is_finite is not False and not self.plain.unknown(value) and not value.has(Subscripted, Expect):
                values |= {name: value for name in names if name.is_Symbol and name.name in self.quantities.symbols}
        return values


def _tight(text: str) -> str:
    return re.sub(r"[\s{}]", "", text)
