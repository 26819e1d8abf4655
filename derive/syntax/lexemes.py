"""The pieces that text is cut into, and the brackets among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

MOMENTS = ("E", "Var", "var")
ALSO = "also"  # before a relation, it compares the same subject again: x in (0, 1] is x > 0 also<= 1


@dataclass
class Lexeme:
    kind: str  # a terminal of the grammar, or WORD for what may yet be a name or a function
    text: str
    place: int
    upright: bool = False  # a word set as an operator, such as \operatorname{B}


def outermost(lexemes: Sequence[Lexeme], start: int) -> Iterator[int]:
    """The positions from `start` on that no further bracket encloses. The last is the bracket that closes them."""
    depth = 0
    for index in range(start, len(lexemes)):
        if depth == 0:
            yield index
        depth += (lexemes[index].kind in ("OPEN", "CASES")) - (lexemes[index].kind == "CLOSE")
        if depth < 0:
            return
