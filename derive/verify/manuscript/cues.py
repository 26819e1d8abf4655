"""What a manuscript's words, and the names on the left of its equations, say that an equation is about."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from derive.catalogue import LOSSES
from derive.verify.manuscript.displays import Prose

_FURTHER_NAMES = {
    "squared": r"quadratic|square[- ]error|(?-i:SELF?)",
    "weighted-squared": r"weighted (?:square|quadratic)\w*|quadratic",
    "linex": r"linear[- ]exponential",
    "stein": r"entropy",
    "general-entropy": r"(?:general\w* )?entropy|(?-i:GELF?)",
}
# Things that may be one edit from a Bayes estimator or its risk, under the name of the quantity where we have it.
_TOPICS = {
    "posterior_mode": r"\bmod(?:e|al)\b|a posteriori|(?-i:MAP)",
    "maximum_likelihood": r"maximum[- ]likelihood|(?-i:ML)",
    "median": r"\bmedian",
    "variance": r"\bvariance",
    "e_bayes": r"\bE-?Bayes|expected Bayes|(?-i:EB)",
    "prgm": r"minimax|(?-i:PRGM)",
    "other": r"unbiased|(?-i:MVU)|of moments|empirical Bayes|hierarchical|approximat|asymptotic|Lindley|limit\b"
    r"|shrinkage|plug-in|naive|incorrect|wrong|erroneous|misprint|bound\b",
}
_MARKED = re.compile(r"\\(?:wide)?(?:tilde|check)|\*|\\(?:star|ast)")
_ESTIMATE = re.compile(r"\\(?:wide)?hat|\u0302|\\delta|^d\b|Bayes|_\{?(?:\\\w+\{)?B")
_RISK = re.compile(
    r"(?:\\(?:math[a-z]+|text|operatorname|bar)\s*\{?)?(?:\\(?:var)?rho|[Rr]isk|[EB]?P?[Rr]|E?P?MSE|E?PE?L)(?![A-Za-z])"
)
_FAMILIES = {
    **dict.fromkeys(("Binomial", "Bernoulli"), "(?<!negative[- ])binomial|bernoulli"),
    **dict.fromkeys(("NegativeBinomial", "Geometric"), "negative[- ]?binomial|geometric"),
    "Normal": "(?<!log[- ])normal|gaussian",
    "LogNormal": "log[- ]?normal",
    "Exponential": "exponential(?! famil)",
    **{name: name for name in ("Poisson", "Weibull", "Pareto", "Rayleigh", "Multinomial")},
}


@dataclass(frozen=True)
class Cues:
    losses: frozenset[str]  # of the catalogue
    topics: frozenset[str]


def lead_in(prose: Prose) -> int:
    """Where the last two sentences before a display start."""
    stops = [0, *(stop.end() for stop in re.finditer(r"[.?!]\s+(?=[A-Z$])", prose.words))]
    return stops[-2:][0]


def sequel(prose: Prose) -> int:
    """Where the sentence ends that goes on after a display, as in "where ...". It is 0 if a new one starts."""
    if not re.match(r"[\s,.]*(?:[a-z$]|Where\b|Here\b)", prose.words):
        return 0
    stop = re.search(r"[\w$)]\s*[.?!]\s", prose.words)
    return stop.end() if stop else len(prose.words)


def cues_of(prose: Prose, left: str) -> Cues:
    """A topic counts only in the last sentence, or in the name."""
    words = " ".join(prose.words[lead_in(prose) :].split())
    last = re.split(r"[.?!] (?=[A-Z$])", words)[-1]
    spans = {}
    for loss in LOSSES:
        pattern = rf"\b(?:{loss.replace('-', '[- ]')}|{_FURTHER_NAMES.get(loss, '(?!)')})"
        if found := list(re.finditer(pattern, words, re.IGNORECASE)):
            spans[loss] = found[-1].span()
    # The "squared" of "weighted squared" names no loss of its own.
    named = [
        loss
        for loss, (a, b) in spans.items()
        if not any(c <= a and b <= d and d - c > b - a for c, d in spans.values())
    ]
    topics = (topic for topic, pattern in _TOPICS.items() if re.search(pattern, f"{last} {left}", re.IGNORECASE))
    return Cues(frozenset(named), frozenset(topics))


def role_of(left: str, parameters: Iterable[str]) -> str | None:
    """Whether a name looks like that of an estimate or a risk. A tilde or a star makes one only of a parameter."""
    head = left.partition("(")[0]
    is_marked = _MARKED.search(head) and any(re.search(rf"\b{name}(?![a-z])", head) for name in parameters)
    return "risk" if _RISK.match(left) else "estimate" if is_marked or _ESTIMATE.search(head) else None


def is_about_another_model(heading: str, families: set[str]) -> bool | None:
    """None if the heading names no model, or we cannot name our own."""
    named = {family for family, pattern in _FAMILIES.items() if re.search(rf"\b(?:{pattern})", heading, re.IGNORECASE)}
    return not named & families if named and families else None
