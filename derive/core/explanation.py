"""The words that travel with a result: its conditions with their reasons, and its steps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from derive.core.symbols import substitute
from derive.syntax import to_text


@dataclass(frozen=True)
class Phrase:
    """Our own words, with a {} for each piece of mathematics, so that every medium can set it in its own way."""

    words: str
    parts: tuple[sp.Basic, ...] = ()

    def render(self, mathematics: Callable[[sp.Basic], str], prose: Callable[[str], str] = str) -> str:
        first, *rest = self.words.split("{}")
        return prose(first) + "".join(mathematics(p) + prose(w) for p, w in zip(self.parts, rest, strict=True))

    def substitute(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> "Phrase":
        return Phrase(self.words, tuple(substitute(part, mapping) for part in self.parts))

    def __str__(self) -> str:
        return self.render(to_text)


def phrase(words: str, *parts: sp.Basic) -> Phrase:
    return Phrase(words, parts)


@dataclass(frozen=True)
class Condition:
    relation: sp.Basic  # a relation, or an And or Or of them
    reason: Phrase
    given: bool = False  # stated by the problem (an assumption, a distribution's domain), not found by us
    of_method: bool = False  # the quantity exists beyond it, but we cannot derive it there
    tacit: bool = False  # checked on given values but never printed, as that a sample's size is a whole number

    @property
    def notable(self) -> bool:
        """Whether a reader would not take it for granted."""
        return not self.given or isinstance(self.relation, sp.Ne)

    def substitute(self, mapping: Mapping[sp.Symbol, sp.Expr]) -> "Condition":
        return replace(self, relation=substitute(self.relation, mapping), reason=self.reason.substitute(mapping))

    def __str__(self) -> str:
        if isinstance(self.relation, sp.Eq) and isinstance(self.relation.lhs, sp.frac):
            return f"{to_text(self.relation.lhs.args[0])} to be a whole number ({self.reason})"
        return f"{to_text(self.relation)} ({self.reason})"


def support_conditions(subject: str, relations: Iterable[sp.Basic]) -> list[Condition]:
    """That the variables lie where a law has its weight. `subject` names the law, as "prior" does."""
    return [Condition(relation, phrase(f"the {subject} lives there"), given=True) for relation in relations]


@dataclass(frozen=True)
class Step:
    """A sentence, and the equation left = right that follows it. A quantity on the left is the symbol of its name."""

    sentence: Phrase
    left: sp.Basic | None = None
    right: sp.Basic | None = None

    def __str__(self) -> str:
        sides = [to_text(side) for side in (self.left, self.right) if side is not None]
        return f"{self.sentence}: {' = '.join(sides)}" if sides else f"{self.sentence}."
