"""Fitting a formula to the page as an author would: break it before a sign, and name the parts that are too long."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import count, permutations

import sympy as sp
from sympy.core.function import AppliedUndef

from derive.core.finite import Finite
from derive.core.nodes import SampleSummary, Search
from derive.core.symbols import Bound, Call, by_name, symbol
from derive.present.display.arrangement import OPERATORS
from derive.present.display.notation import Notation
from derive.present.document.width import width
from derive.syntax.latex import TALL
from derive.syntax.layout import is_negative, unsigned

INDENT = r"\quad "
_TIMES, _FORCED = r"\times", "forced"  # between two factors: where a line may end, and where it must
_WORTH_A_NAME = 4.0  # ems; a name would be nearly as long as a narrower part
_WORTH_SHARING = 11.0  # ems that a name for a repeated part must save
_DEFINED = 0.85  # of the line, which a definition has left beside its name
_MOST_NAMES = 40  # for one formula


@dataclass
class Parts:
    """The names that one document gives to parts of its formulas. A part keeps its name throughout."""

    letter: str
    names: dict[sp.Basic, sp.Expr] = field(default_factory=dict)

    def name(self, part: sp.Basic, varying: Collection[sp.Symbol] = (), numbered: bool = True) -> sp.Expr:
        """T_1; or T_1(u), if the part contains a variable of integration, or another that varies."""
        if part not in self.names:
            number = 1 + sum("_" in name.name for name in self.names.values())
            text = f"{self.letter}_{number}" if numbered else self.letter
            variables = [v for v in by_name(part) if isinstance(v, Bound) or v in varying]
            self.names[part] = sp.Function(text)(*variables) if variables else symbol(text)
        return self.names[part]

    @classmethod
    def avoiding(cls, taken: Collection[str]) -> "Parts":
        letters = (letter + "T" * i for i in count() for letter in "TUVZYXD")
        return cls(next(x for x in letters if not any(name.partition("_")[0] == x for name in taken)))


@dataclass(frozen=True)
class Fitter:
    notation: Notation
    parts: Parts
    varying: Collection[sp.Symbol] = ()

    def fit(self, expr: sp.Basic, room: float) -> tuple[list[str], dict[sp.Expr, sp.Basic]]:
        """The lines, and the parts that they call by name. A line is wider than `room` only if nothing helps."""
        named: dict[sp.Expr, sp.Basic] = {}
        while self.width(expr) > room and len(named) < _MOST_NAMES:
            parts = self._rivals(expr) or self._repeated(expr)
            if not parts and max(map(width, self.lines(expr, room))) > room:
                parts = self._obstacle(expr, room)
            if not parts:
                break
            for part in parts:
                name = self.parts.name(part, self.varying)
                named[name], expr = part, replaced(expr, part, name)
            expr = _differences_named(expr, parts, named)
        return self.lines(expr, room), named

    def width(self, expr: sp.Basic) -> float:
        return width(self.notation.show(expr))

    def lines(self, expr: sp.Basic, room: float) -> list[str]:
        if self.width(expr) <= room:
            return [self.notation.show(expr)]
        first, *rest = self._pieces(expr, room - width(INDENT + "+"))
        lines = [first]
        for sign, piece in zip(rest[::2], rest[1::2], strict=True):
            joined = f"{lines[-1]} {sign.replace(_TIMES, '')} {piece}" if sign != _FORCED else None
            if joined is not None and width(joined) <= room:
                lines[-1] = joined
            else:
                lines.append(f"{INDENT}{{}} {_TIMES if sign == _FORCED else sign} {piece}")
        return lines

    def _pieces(self, expr: sp.Basic, room: float) -> list[str]:
        """Pieces with the sign between each two: [x, +, y, times, z]. A line may end before any sign."""
        show = self.notation.show
        if self.width(expr) <= room:
            return [show(expr)]
        if expr.is_Add:
            signed = [
                p for term in self.notation.terms(expr) for p in ("+-"[is_negative(term)], *self._product(term, room))
            ]
            return [signed[0].strip("+") + signed[1], *signed[2:]]
        if expr.is_Mul:
            first, *rest = self._product(expr, room)
            return ["-" * is_negative(expr) + first, *rest]
        if expr.is_Relational:
            return [*self._pieces(expr.lhs, room), self.notation.relations[expr.rel_op], *self._pieces(expr.rhs, room)]
        if isinstance(expr, sp.And | sp.Or) and all(part.is_Relational for part in expr.args):
            word = self.notation.conjunctions[isinstance(expr, sp.Or)]
            return [piece for part in expr.args for piece in (word, *self._pieces(part, room))][1:]
        return [show(expr)]

    def _product(self, term: sp.Expr, room: float) -> list[str]:
        """A term without its sign. Its widest factor is set apart; a sum may then break inside its bracket."""
        factors = [f for f in unsigned(term) if f != 1] or [sp.S.One]
        whole = self.notation.product(factors)
        above = [f for f in factors if not (f.is_Pow and is_negative(f.exp) and f.exp.is_number)]
        if width(whole) <= room or not above:
            return [whole]
        widest = max(above, key=self.width)
        others = [f for f in factors if f is not widest]
        before = self._product(sp.Mul(*others, evaluate=False), room) if others else []
        last = self.notation.factor(widest)
        if not widest.is_Add or width(last) <= room and width(before[-1] if before else "") > room / 2:
            return [*before, _FORCED, last] if before else [last]
        size = r"\bigg" if TALL.search(last) else r"\Big"
        pieces = self._pieces(widest, min(room - 1, self.width(widest) - 1))
        opener, closer = (r"\{", r"\}") if any("[" in piece for piece in pieces) else "[]"
        pieces[0], pieces[-1] = f"{size}l{opener} {pieces[0]}", f"{pieces[-1]} {size}r{closer}"
        joint = _FORCED if any(isinstance(f, (sp.log, *OPERATORS)) for f in others) else _TIMES  # they reach rightwards
        return [*before, joint, *pieces] if before else pieces

    def _rivals(self, expr: sp.Basic) -> list[sp.Basic]:
        """The long arguments of a maximum or a minimum, which are alike and so are named together."""
        choices = (part for part in (expr, *_inside(expr)) if isinstance(part, sp.Max | sp.Min))
        return next((list(c.args) for c in choices if min(map(self.width, c.args)) > 2 * _WORTH_A_NAME), [])

    def _repeated(self, expr: sp.Basic) -> list[sp.Basic]:
        """The part whose naming saves most, if that is much. One that has a name already saves all its width."""
        counts = Counter(_inside(expr))
        savings = {
            part: (times - (part not in self.parts.names)) * (self.width(part) - 2)
            for part, times in counts.items()
            if (times > 1 or part in self.parts.names) and self.width(part) > 1.5 * _WORTH_A_NAME
        }
        best = max(savings, key=savings.__getitem__, default=None)
        return [best] if best is not None and savings[best] >= _WORTH_SHARING else []

    def _obstacle(self, expr: sp.Basic, room: float) -> list[sp.Basic]:
        """Within the widest piece that cannot be broken, the widest part whose own definition will fit.

        A sum or an argument is named rather than a bare power.
        """
        while expr.is_Add or expr.is_Relational or isinstance(expr, sp.And | sp.Or):
            expr = max(expr.args, key=self.width)
        candidates = [part for part in _inside(expr) if self.width(part) > _WORTH_A_NAME]
        whole = [part for part in candidates if not (part.is_Pow and part.exp.is_number)]
        fitting = [part for part in whole if max(map(width, self.lines(part, _DEFINED * room))) <= _DEFINED * room]
        return [max(fitting or whole or candidates, key=self.width)] if candidates else []


def _differences_named(expr: sp.Basic, parts: list[sp.Basic], named: dict[sp.Expr, sp.Basic]) -> sp.Basic:
    """A range is one end less the other in some cases, and their maximum in another. Use the names in them all."""
    names = {part: name for name, part in named.items()}
    for first, second in permutations(parts, 2):
        shared = sp.Mul(*(set(sp.Mul.make_args(first)) & set(sp.Mul.make_args(second))))
        expr = replaced(expr, shared * (first / shared - second / shared), names[first] - names[second])
    return expr


def _shown_arguments(expr: sp.Basic) -> tuple[sp.Basic, ...]:
    if isinstance(expr, SampleSummary | Finite):  # the term of a sum over rows has no meaning outside it
        return ()
    return expr.args[:2] if isinstance(expr, Search) else expr.args


def _inside(expr: sp.Basic) -> Iterator[sp.Expr]:
    """The printed parts that could take a name, in an order that is the same in every process."""
    for part in _shown_arguments(expr):
        if (
            isinstance(part, sp.Expr)
            and part.args
            and not part.has(Call)
            and not isinstance(part, AppliedUndef)
            and not (part.is_Pow and part.exp == -1)
        ):
            yield part
        yield from _inside(part)


def replaced(expr: sp.Basic, part: sp.Basic, name: sp.Basic) -> sp.Basic:
    """As xreplace, but SymPy may rearrange nothing else."""
    if expr == part:
        return name
    shown = _shown_arguments(expr)
    arguments = tuple(replaced(argument, part, name) for argument in shown)
    if arguments == shown:
        return expr
    if expr.is_Add or expr.is_Mul or expr.is_Pow or expr.is_Function or expr.is_Relational:
        return expr.func(*arguments, evaluate=False)
    return expr.func(*arguments, *expr.args[len(shown) :])
