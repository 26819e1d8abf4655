"""What the checker finds: a judgement for each claim, in records that every medium can set in its own way."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Literal, get_args

import mpmath
import sympy as sp

from derive.core.explanation import Condition, Phrase, phrase
from derive.errors import DeriveError
from derive.study.problem_file import ProblemFile
from derive.syntax import to_latex

Verdict = Literal["proved", "agrees", "refuted", "undecided", "unreadable", "definition", "unrecognised"]
Point = dict[sp.Symbol, sp.Expr]
SHOWN_DIGITS = 6


def joined(phrases: list[Phrase], separator: str = ", ") -> Phrase:
    return Phrase(separator.join(p.words for p in phrases), tuple(part for p in phrases for part in p.parts))


def verbatim(words: str | DeriveError) -> Phrase:
    """Words that may quote the user's LaTeX, in which {} is no place for mathematics."""
    return Phrase(str(words).replace("{}", "{ }"))


def equations(point: Point) -> Phrase:
    return joined([phrase("{}", sp.Eq(name, value, evaluate=False)) for name, value in point.items()])


def at(point: Point) -> Phrase:
    """The opening of a sentence about one point."""
    return joined([phrase("At"), equations(point)], " ") if point else phrase("Here")


@dataclass(frozen=True)
class Counterexample:
    point: Point
    true_value: mpmath.mpf | None  # None where the quantity does not exist
    claimed_value: mpmath.mpf | None  # None where the claimed formula has no real value
    confirmed: bool = False  # by quadrature from the raw definitions, with no use of the algebra
    sides: tuple[str, str] = ("the true value is", "and the claim gives")  # the words before each value
    certified: bool = False  # both sides are closed forms, and their balls do not meet
    lacking: tuple[str, str] = ("the quantity does not exist", "and the claim has no real value")  # for no value

    @property
    def digits(self) -> int:
        """Enough significant digits to show that the two values differ."""
        if not (self.true_value and self.claimed_value) or self.true_value == self.claimed_value:
            return SHOWN_DIGITS
        gap = abs((self.true_value - self.claimed_value) / self.true_value)
        return max(SHOWN_DIGITS, 3 - int(mpmath.log10(gap)))

    @property
    def sentence(self) -> Phrase:
        def value(words: str, number: mpmath.mpf | None, lacking: str) -> Phrase:
            return phrase(lacking) if number is None else phrase(words, sp.Float(number, self.digits))

        parts = [
            at(self.point),
            value(f"{self.sides[0]} {{}}", self.true_value, self.lacking[0]),
            value(f"{self.sides[1]} {{}}", self.claimed_value, self.lacking[1]),
        ]
        checked = "confirmed by quadrature" if self.confirmed else "from the derived formula alone"
        if self.certified:
            checked = f"certified by ball arithmetic{' and' if self.confirmed else ','} {checked}"
        return joined([*parts, phrase(f"({checked}).")], " ")


@dataclass(frozen=True)
class Repair:
    expr: sp.Expr
    edit: Phrase  # what was changed
    round: int  # of the search; the earlier rounds try the likelier slips
    brought: int  # how many names and numbers the edit adds


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: Phrase
    counterexample: Counterexample | None = None
    repair: Repair | None = None
    derived: sp.Expr | None = None  # our own formula or number
    holds_if: sp.Basic | None = None  # the part of the region on which a refuted formula is right
    digits_right: int | None = None  # of a printed number
    label: str = ""
    statement: Phrase = Phrase("")  # the claim as it was read
    claimed: sp.Expr | None = None
    unstated: tuple[Condition, ...] = ()  # conditions for existence that the claim leaves out
    misprint: bool = False  # marked in the file as known
    note: str = ""  # the file's own words
    convention: Phrase | None = None  # by which a named law was read
    link: int | None = None  # the first of a chain's links that fails, counted from 1
    links: int = 1
    wrong_members: int = 1  # of that chain
    line: int | None = None  # of an equation in a manuscript
    file: str = ""  # that has that line, if it is not the manuscript's main file
    quantity: str | None = None  # that a manuscript's equation was found to state

    @property
    def title(self) -> str:
        """The label; or the line, of an equation that has none."""
        return self.label or f"line {self.line}"

    @property
    def holds(self) -> bool:
        return self.verdict in ("proved", "agrees")

    @property
    def remarks(self) -> list[Phrase]:
        """All that was found, in sentences."""
        remarks = [self.reason, *([self.convention] if self.convention else [])]
        if self.link:
            rest = "; the other members are right" if self.wrong_members == 1 else ""
            remarks.insert(0, phrase(f"Link {self.link} of {self.links} fails{rest}."))
        if self.counterexample:
            remarks.append(self.counterexample.sentence)
        if self.holds_if is not None:
            remarks.append(phrase("It is right where {}.", self.holds_if))
        if self.repair:
            edit = self.repair.edit
            remarks.append(phrase(f"Repair ({edit.words}): {{}}", *edit.parts, self.repair.expr))
        elif self.verdict == "refuted" and self.derived is not None and self.digits_right is None:
            remarks.append(phrase("No small edit mends it. Derived: {}", self.derived))
        for condition in self.unstated:
            reason = condition.reason
            remarks.append(phrase(f"Unstated condition: {{}} ({reason.words}).", condition.relation, *reason.parts))
        return remarks


def worst(judgements: Iterable[Judgement]) -> Judgement:
    """The verdict on a claim with several parts."""
    return min(judgements, key=lambda part: ("refuted", "undecided", "agrees", "proved").index(part.verdict))


@dataclass(frozen=True)
class Audit:
    title: str | None
    judgements: tuple[Judgement, ...]
    problems: tuple[ProblemFile, ...] = ()
    of_manuscript: bool = False
    missing: tuple[str, ...] = ()  # files that the manuscript reads, but that are not there

    @property
    def passed(self) -> bool:
        """Whether every claim could be read, and every refuted one is marked as a known misprint."""
        return not any(j.verdict == "unreadable" or j.verdict == "refuted" and not j.misprint for j in self.judgements)

    @property
    def summary(self) -> str:
        counts = Counter(judgement.verdict for judgement in self.judgements)
        total, known = len(self.judgements), sum(j.misprint and j.verdict == "refuted" for j in self.judgements)
        plurals = {"agrees": "agree", "definition": "definitions"}
        words = ((counts[v], plurals.get(v, v) if counts[v] > 1 else v) for v in get_args(Verdict) if counts[v])
        noun = ("equation" if self.of_manuscript else "claim") + ("" if total == 1 else "s")
        marked = f" Of those refuted, the file marks {known} as known." if known else ""
        return f"{total} {noun}: {', '.join(f'{count} {word}' for count, word in words)}.{marked}"

    def __str__(self) -> str:
        lines = []
        for judgement in self.judgements:
            lines.append(f"{judgement.title}: {judgement.verdict}: {judgement.statement}".removesuffix(": "))
            lines += [f"    {remark}" for remark in judgement.remarks]
        return "\n".join([*lines, self.summary])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def html(words: Phrase) -> str:
            return words.render(lambda part: f"${escape(to_latex(part))}$", escape)

        rows = (
            (escape(j.title), j.verdict, "<br>".join(map(html, [j.statement, *j.remarks]))) for j in self.judgements
        )
        cells = ("".join(f'<td style="text-align:left">{cell}</td>' for cell in row) for row in rows)
        return f"<table><caption>{self.summary}</caption>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
