"""One chain of a manuscript, as it was read."""

from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from derive.core.explanation import Phrase
from derive.core.symbols import Call
from derive.syntax.clauses import Member
from derive.syntax.indexed import OBSERVATION_LETTERS
from derive.verify.glossary import Definition, Glossary
from derive.verify.manuscript.cues import Cues
from derive.verify.trees import worked_out


@dataclass(frozen=True)
class Printed:
    """A member of a chain that could be read."""

    member: Member
    written: sp.Expr
    proportional: bool

    @cached_property
    def expr(self) -> sp.Expr:
        return worked_out(self.written)

    @property
    def form(self) -> str:
        return "law" if self.written.has(Call) else "kernel" if self.proportional else "formula"


@dataclass
class Statement:
    glossary: Glossary
    left: str  # the name before the chain, if there is one
    role: str | None  # estimate or risk, if that name looks like one
    defines: Definition | None  # what the chain would define
    is_used: bool  # another formula uses the name
    subject: sp.Expr | None  # the density or the expectation that the left side spells out
    cues: Cues
    values: dict[sp.Symbol, sp.Expr]  # that the words around it give to the problem's symbols
    beside: tuple[sp.Basic, ...]  # the conditions that are printed with it
    formulas: list[Printed] = field(default_factory=list)
    obstacles: dict[Member, Phrase] = field(default_factory=dict)  # why each other member could not be read

    @property
    def law_of_data(self) -> str | None:
        """The family, if the chain says that an observation follows one."""
        is_of_data = self.left.startswith(OBSERVATION_LETTERS) and "new" not in self.left and "+" not in self.left
        return next((f.written.name for f in self.formulas if is_of_data and isinstance(f.written, Call)), None)
