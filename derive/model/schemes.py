"""How a sample was observed. A sample is a few groups of rows, and each group enters the likelihood in its own way."""

from dataclasses import dataclass
from typing import Literal

from derive.catalogue import catalogue_key
from derive.errors import DeriveError, nearest

Kind = Literal["failed", "right", "left", "interval"]

STOPPED = ("type-1", "type-2", "hybrid")  # the units that are left are censored together, when the test stops
TIMED = ("type-1", "hybrid")  # the test may stop at a set time
RECORDS = ("upper-records", "lower-records")
SCHEMES = ("complete", *STOPPED, "progressive", *RECORDS)
_SPELLINGS = {"type-i": "type-1", "type-ii": "type-2", "type1": "type-1", "type2": "type-2"}
_LETTERS = {"failed": "", "right": "c", "left": "l", "interval": "b"}
_ROWS = {
    "failed": "failures",
    "right": "right-censored units",
    "left": "left-censored units",
    "interval": "interval-censored units",
}


@dataclass(frozen=True)
class Group:
    """Rows that were observed alike. An observation is at x, above x, at most x, or above x and at most `upper`."""

    kind: Kind = "failed"
    counted: bool = False  # each row has a frequency
    withdrawn: bool = False  # further units are withdrawn alive at each row's time
    late: bool = False  # each row was seen only from its entry on
    early: bool = False  # censored before the first failure, and so perhaps below an unknown threshold

    @property
    def columns(self) -> dict[str, str]:
        """The name of each column, by what it holds."""
        wanted = {"x": True, "upper": self.kind == "interval", "entry": self.late}
        wanted |= {"count": self.counted, "withdrawn": self.withdrawn}
        stems = {"x": "x", "upper": "y", "entry": "entry", "count": "freq", "withdrawn": "R"}
        return {role: stems[role] + self.suffix for role, present in wanted.items() if present}

    @property
    def suffix(self) -> str:
        letters = _LETTERS[self.kind] + ("e" if self.late else "") + ("0" if self.early else "")
        return f"_{letters}" if letters else ""

    @property
    def rows(self) -> str:
        """What to call the rows."""
        late = " that entered late" if self.late else ""
        return _ROWS[self.kind] + late + (" before the first failure" if self.early else "")


@dataclass(frozen=True)
class Scheme:
    """One of SCHEMES; or "censored", which is any groups, as the columns of a file give them."""

    name: str = "complete"
    groups: tuple[Group, ...] = (Group(),)

    @property
    def censored(self) -> bool:
        """Whether there may be fewer failures than units."""
        return self.name not in ("complete", *RECORDS)

    @property
    def planned(self) -> bool:
        """Whether the number of failures is fixed beforehand, so that the statistics alone are random."""
        return self.name not in (*TIMED, "censored")


def read_scheme(scheme: "str | Scheme | None", has_covariates: bool = False) -> Scheme:
    if isinstance(scheme, Scheme):
        return scheme
    name = catalogue_key(str(scheme or "complete"))
    name = _SPELLINGS.get(name, name)
    if name not in SCHEMES:
        raise DeriveError(
            f"There is no scheme {scheme!r}.{nearest(name, SCHEMES)} The schemes are {', '.join(SCHEMES)}."
        )
    if has_covariates and name in RECORDS:
        raise DeriveError("Records come from one sequence of like observations, so they cannot have covariates.")
    if has_covariates and name in STOPPED:  # the survivors differ in their covariates, so each needs a row
        return Scheme("censored", (Group(), Group("right")))
    return Scheme(name, (Group(withdrawn=name == "progressive"),))
