"""Refusals. Each message names the cause and, where there is one, the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class DeriveError(Exception):
    """Input that derive cannot or will not answer."""


class DomainError(DeriveError):
    """The quantity does not exist: at these values, or anywhere."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name closest to a misspelt one, with a leading space; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[matches[0]]}'?" if matches else ""
