"""One claim, as it was read. A chain of equalities is a claim for each of its links."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal

import sympy as sp

from derive.core.explanation import Phrase, phrase
from derive.syntax.layout import in_written_order
from derive.verify.verdicts import Point, equations, joined, verbatim

Kind = Literal["formula", "density", "number", "limit", "inequality", "increasing", "decreasing", "convex", "concave"]
SHAPES = ("increasing", "decreasing", "convex", "concave")


@dataclass(frozen=True)
class Claim:
    kind: Kind
    quantity: sp.Basic  # over the names of quantities, and expectations; for an inequality, the relation
    where: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    assume: tuple[sp.Basic, ...] = ()
    formula: sp.Expr | None = None
    written: sp.Expr | None = None  # the formula with nothing collected
    beside: tuple[sp.Basic, ...] = ()  # the conditions that are printed after the formula
    left_side: str = ""  # the paper's name for the quantity, as typed before the formula
    proportional: bool = False
    convention: Phrase | None = None  # by which a named law is read, where there are several
    variable: sp.Symbol | None = None  # of a limit or a shape
    target: sp.Expr | None = None  # of a limit
    printed: Decimal | None = None
    tolerance: sp.Rational | None = None  # by which the printed number may miss
    values: Point = field(default_factory=dict)
    observations: dict[str, tuple[sp.Expr, ...]] = field(default_factory=dict)  # by column
    given: sp.Eq | None = None  # fixes the one symbol that has no value
    repair_rounds: int | None = None  # of the search for a repair; by default, all


Link = tuple[Claim, ...]  # its readings, of which one must hold


def statement(claims: list[Claim]) -> Phrase:
    """A chain as it was read."""
    claim, quantity = claims[0], claims[0].quantity
    formulas = [in_written_order(link.written) for link in claims if link.written is not None]
    if claim.kind == "inequality":
        said = phrase("{}", quantity)
    elif claim.kind in SHAPES:
        said = phrase(f"{{}} is {claim.kind} in {{}}", quantity, claim.variable)
    elif claim.kind == "limit":
        ends = " = ".join("{}" for _ in formulas)
        said = phrase(f"{{}} tends to {ends} as {{}} tends to {{}}", quantity, *formulas, claim.variable, claim.target)
    elif claim.kind == "number" and len(claims) == 1:
        said = phrase(f"{{}} is {claim.printed}", quantity)
    elif len(claims) == 1 and not claim.proportional:
        said = phrase("{}", sp.Eq(quantity, formulas[0], evaluate=False))
    else:
        signs = (" is proportional to {}" if link.proportional else " = {}" for link in claims)
        said = phrase("{}" + "".join(signs), quantity, *formulas)
    parts = [said]
    if claim.where:
        parts.append(joined([phrase("with"), equations(claim.where)], " "))
    if claim.given is not None:
        parts.append(phrase("given {}", claim.given))
    parts += [phrase("if {}", relation) for relation in (*claim.assume, *claim.beside)]
    if claim.left_side:
        parts.append(joined([verbatim(f"reading {claim.left_side}"), phrase("as {}", quantity)], " "))
    return joined(parts)
