"""Refusals. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class DeriveError(Exception):
    """Input that derive cannot or will not answer."""


class DomainError(DeriveError):
    """The quantity does not exist: at these values, or anywhere."""


class MissingFile(DeriveError, FileNotFoundError):
    """A file to be read is not there. It may be caught as either."""


def file_content(path: str | Path, most: int = -1) -> bytes:
    """The bytes of a file that the user has named, or the first so many."""
    try:
        with open(path, "rb") as file:
            return file.read(most)
    except FileNotFoundError:
        place = Path(path).absolute()
        beside = (other.name for other in place.parent.glob("*") if other.suffix == place.suffix)
        advice = nearest(place.name, beside) or f" Check the name: it was sought in {place.parent}."
        raise MissingFile(f"{path}: No such file.{advice}") from None
    except OSError as error:
        raise DeriveError(f"Cannot read {path}: {error.strerror}.") from error


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to a misspelt one, with a leading space; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[matches[0]]}'?" if matches else ""
