"""What a figure is to show, from a [[figure]] table or the flags of `derive plot`; and what is made of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sympy as sp

from derive.core.symbols import names_in
from derive.errors import DeriveError, nearest
from derive.formula import Formula
from derive.present.display.charts import Chart, Point
from derive.present.display.curves import interval
from derive.present.display.notation import Words
from derive.present.naming import asked_quantity
from derive.problem import Problem
from derive.study.keys import by_symbol, exact_number, exact_value, known_keys
from derive.study.quantities import QUANTITIES
from derive.syntax import read_expression, read_name

SHORT_FORMS = {"range": "loss_range", "sensitivity": "risk_range", "risk": "frequentist_risk"}
OWN_PICTURES = ("loss", "posterior", "fit", "study")  # those that are no quantity against a symbol
PICTURES = (*OWN_PICTURES, *SHORT_FORMS, *(name for name in QUANTITIES if name != "posterior"))
KEYS = ("quantity", "estimand", "against", "between", "where", "values", "mark", "log", "caption")


def is_picture(name: str) -> bool:
    """A quantity of a family has its member's name or number at the end."""
    return (
        name in PICTURES or name.startswith("expected_loss_") or name.rstrip("0123456789").removesuffix("_") in PICTURES
    )


@dataclass(frozen=True)
class FigureSpec:
    quantity: str
    estimand: sp.Expr | None = None  # one of the file's; by default each has a panel
    against: str | None = None
    between: Point | None = None
    where: dict[str, sp.Expr] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)  # over those of the file
    mark: sp.Expr | None = None  # the point where the quantity takes this value is solved for, and marked
    log: bool = False
    caption: str | None = None

    @property
    def brought(self) -> set[str]:
        """The symbols that `where` may have added to the problem's."""
        return names_in(*self.where.values())

    @classmethod
    def read(cls, table: Mapping[str, Any]) -> "FigureSpec":
        keys = known_keys({key: value for key, value in table.items() if value is not None}, KEYS, "a figure")
        quantity = asked_quantity(str(keys.get("quantity", "estimator")))
        if not is_picture(quantity):
            advice = nearest(quantity, PICTURES) or f" Choose from {', '.join(PICTURES)}."
            raise DeriveError(f"There is no quantity or picture {quantity!r} to draw.{advice}")
        if not isinstance(keys.get("between", ()), list | tuple) or not isinstance(keys.get("log", False), bool):
            raise DeriveError("In a figure, `between` is two numbers, as in [0, 5], and `log` is true or false.")
        return cls(
            quantity=SHORT_FORMS.get(quantity, quantity),
            estimand=read_expression(str(keys["estimand"])) if "estimand" in keys else None,
            against=read_name(str(keys["against"])).name if "against" in keys else None,
            between=interval(keys["between"]) if "between" in keys else None,
            where={name: read_expression(str(text)) for name, text in by_symbol("where", keys).items()},
            values={name: exact_value(name, value) for name, value in by_symbol("values", keys).items()},
            mark=exact_number("mark", keys["mark"]) if "mark" in keys else None,
            log=keys.get("log", False),
            caption=str(keys["caption"]) if "caption" in keys else None,
        )


@dataclass(frozen=True)
class Picture:
    panels: Sequence[Chart]
    subject: Words  # to follow "the figure shows"
    caption: Words
    formulas: dict[Problem, Formula] = field(default_factory=dict)  # what is drawn
    solutions: tuple[dict[str, Any], ...] = ()  # the values at each mark that was solved for

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for panel in self.panels for note in panel.notes))

    def record(self) -> dict[str, Any]:
        """The points, for JSON. Each curve, mark and band has the number of its panel, from 1."""

        def parts(kind: str, key: str, attribute: str) -> list[dict[str, Any]]:
            return [
                {"label": "".join(part.label), key: getattr(part, attribute), "panel": number}
                for number, panel in enumerate(self.panels, 1)
                for part in getattr(panel, kind)
            ]

        return {
            "curves": parts("curves", "points", "defined"),
            "marks": parts("marks", "point", "point"),
            "bands": parts("bands", "points", "outline"),
        }
