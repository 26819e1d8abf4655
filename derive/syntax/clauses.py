"""A displayed equation in its parts: the members of each chain, and the conditions that are printed beside them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from derive.syntax.functions import function_named
from derive.syntax.names import GREEK
from derive.syntax.patterns import BRACED, DOTS, GIVEN, LOOKS, NUMBERING, ROUND, SIZE, WRAPPING

_TEXT = r"\\(?:text(?:rm|it|normal)?|[mh]box|mathrm|intertext)\s*"
_CONNECTIVE = r"(?i:if|for|when|where|with|and|say|so|then|thus|hence|provided|since|here|i\.e|respectively)\b"
_MARK = re.compile(
    rf"""(?P<words> {_TEXT}\{{[\s,.;~(]*(?:\\[ ,;]|\\q?quad)*\s*{_CONNECTIVE}[^{{}}]*\}}
        | {_TEXT}\{{\s*\(?[A-Za-z']+(?:\ [A-Za-z']+)+[^{{}}]*\}}(?!\s*(?:\(|{SIZE}))
        | \b(?:if|for|where|with)\b | \band\b(?!.*\bor\b) | \\forall
        | \\(?:[Rr]ightarrow|Longrightarrow|implies|iff|(?:Long)?[Ll]eftrightarrow|therefore)(?![A-Za-z]) )
    | (?P<comma> [,;] )
    | (?P<relation> [<>!=]= | \\not= | [<>≤≥≠⩽⩾∈] | \\(?:[lg]eq?|[lg]eqslant|[lg]t|neq?|in)(?![A-Za-z]) )
    | (?P<gap> \\q?quad | \\hspace\*?{BRACED} | \\\\(?:\[[^\]]*\])? | (?:\\[\ ;]\s*|~){{2,}} )
    | (?P<equals> :?= | ≡ | \\(?:equiv|triangleq|coloneqq?)(?![A-Za-z]) | \\(?:stackrel|overset){BRACED}\s*\{{=\}} )
    | (?P<proportional> \\(?:var)?propto | ∝ )
    | (?P<follows> \\sim(?![A-Za-z]) | ∼ | \\(?:stackrel|overset){BRACED}\s*\{{\\sim\}} )
    | (?P<near> \\(?:approx|simeq|cong|doteq|to)(?![A-Za-z]) | ≈ )
    | (?P<open> [(\[{{] | \\\{{ | \\begin\{{(?:d?cases|array)\}} )
    | (?P<close> [)\]}}] | \\\}} | \\end\{{(?:d?cases|array)\}} )
    | \\[A-Za-z]+ | \\. """,
    re.VERBOSE,
)
_LINKS = ("equals", "proportional", "follows", "near")
_NAME = re.compile(
    rf"""(?:\\Delta\s*)?(?:\\(?:(?:wide)?(?:hat|tilde)|bar|overline|math[a-z]+|text[a-z]*|operatorname|boldsymbol)\s*)?
    (?: {BRACED} | \\?(?P<word>[^\W\d][\w\u0300-\u036f]*+) )
    (?: \s*[_^]\s*(?:(?:\\[a-z]+)?{BRACED}|\\?[^\W_]+|\*) | ['*] | (?<=_)(?:\\[a-z]+)?{BRACED} | (?<=_)\\[A-Za-z]+ )*+
    \s*(?P<arguments>{ROUND}|\[(?:[^\[\]]|\[[^\[\]]*\])*+\]|\\\{{.*\\\}})?""",
    re.VERBOSE,
)
_POWER = re.compile(r"^e\s*\^|\^\s*\{\s*-|\^\s*\{[^{}]*/")  # a superscript that cannot be a mark on a name
_CONTINUES = re.compile(rf"(?:{LOOKS}|&)*+(?:[-+*/]|\\(?:times|cdot)(?![a-z]))")
_BRACKETED_CONDITION = re.compile(rf"(?:{LOOKS}|&)*+\([^()]*(?:[<>]|\\(?:[lg]eq?|neq?)(?![a-z]))")
_IN_A_LIST = re.compile(rf"\d+|{DOTS}\s*\w?")
_PROSE_WITH_MATH = re.compile(rf"{_TEXT}(?=\{{[^{{}}]*\$)({BRACED})")


@dataclass(frozen=True)
class Member:
    text: str
    link: str  # how it is joined to the member before: equals, proportional, follows or near; empty for the first
    place: int


@dataclass(frozen=True)
class Clauses:
    chains: tuple[tuple[Member, ...], ...]  # the first may be one formula alone
    conditions: tuple[str, ...]


def without_prose_around_math(text: str) -> str:
    r"""\text{where $T = 1$} as \text{where }T = 1."""

    def opened(match: re.Match[str]) -> str:
        parts = match[1][1:-1].split("$")
        return "".join(part if i % 2 else rf"\text{{{part}}}" for i, part in enumerate(parts) if part.strip(" .,"))

    return _PROSE_WITH_MATH.sub(opened, text)


def bare(text: str) -> str:
    """Without what only lays it out."""
    text = re.sub(DOTS, "…", text)
    return " ".join(re.sub(rf"&|\\[\])]|\\\\(?:\[[^\]]*\])?|{LOOKS}", " ", text).split()).rstrip(" ,;$.")


def name_parts(text: str) -> tuple[str, str] | None:
    r"""The head and the bracket of what looks like one name, such as \hat\theta_B or R(\alpha, \beta)."""
    match = _NAME.fullmatch(name := bare(text))
    if not match or match["word"] and match["word"] not in GREEK and function_named(match["word"]):
        return None
    head = name.removesuffix(arguments := match["arguments"] or "").strip()
    return None if _POWER.search(head) else (head, arguments[1:-1])


def says_given(text: str) -> bool:
    """Whether it has the bar of a conditional. Without one, an expectation may be the prior's."""
    return re.search(GIVEN, text) is not None


def has_left_side(chain: Sequence[Member]) -> bool:
    """Whether the first member only names what the others state."""
    return len(chain) > 1 and (name_parts(chain[0].text) is not None or chain[1].link == "follows")


def split_clauses(text: str) -> Clauses:
    """A range such as i = 1, ..., n and the equation's number are left out."""
    text = re.sub(NUMBERING, "", text)
    chains: list[tuple[Member, ...]] = []
    conditions: list[str] = []
    pieces = list(_pieces(text))
    waiting: list[str] = []  # the names before a shared condition, as in a, b > 0
    for position, (start, end, marks) in enumerate(pieces):
        piece, links = text[start:end], [mark for mark in marks if mark.lastgroup in _LINKS]
        if position and _is_in_a_range([text[a:b] for a, b, _ in pieces[position - 1 : position + 2]]):
            continue
        if position == 0 or links:
            edges = zip([start, *(m.end() for m in links)], [*(m.start() for m in links), end], strict=True)
            kinds = ["", *(str(mark.lastgroup) for mark in links)]
            chains.append(tuple(Member(text[a:b], kind, a) for (a, b), kind in zip(edges, kinds, strict=True)))
        elif not marks and name_parts(piece):
            waiting.append(piece)
        else:
            conditions += [piece, *(name + text[marks[-1].start() : end] for name in waiting if marks)]
            waiting = []
    return Clauses(tuple(chains), (*conditions, *waiting))


def _is_in_a_range(neighbours: list[str]) -> bool:
    """Whether the second of these pieces belongs to a list such as i = 1, 2, ..., n."""
    before, *rest = map(bare, neighbours)
    return any(map(_IN_A_LIST.fullmatch, rest)) or re.fullmatch(DOTS, before) is not None and "=" not in rest[0]


def _pieces(text: str) -> Iterator[tuple[int, int, list[re.Match[str]]]]:
    """Each stretch between separators that is not blank, with its links and relations."""
    marks = _without_left_sides_of_laws(text, list(_outer_marks(text)))
    opening = WRAPPING.match(text)
    start = opening.end() if opening else 0
    held: list[re.Match[str]] = []
    for mark, following in pairwise([*marks, None]):
        assert mark is not None
        if mark.lastgroup in ("words", "comma") or _sets_apart(text, start, mark, following):
            if bare(text[start : mark.start()]):
                yield start, mark.start(), held
            start, held = mark.end(), []
        elif mark.lastgroup != "gap":
            held.append(mark)
    if bare(text[start:]):
        yield start, len(text), held


def _without_left_sides_of_laws(text: str, marks: list[re.Match[str]]) -> list[re.Match[str]]:
    r"""Before \sim, commas and equals signs belong to the one left side: \mu, \tau | X_1 = x_1, X_2 = x_2."""
    kept: list[re.Match[str]] = []
    start: int | None = 0  # of the marks that may belong to such a side
    for mark in marks:
        if mark.lastgroup == "follows" and start is not None:
            side = text[kept[start - 1].end() if start else 0 : mark.start()]
            if re.match(rf"[^=]*(?:{GIVEN}|\Z)", side):
                del kept[start:]
        kept.append(mark)
        if mark.lastgroup not in ("comma", "equals"):
            start = len(kept) if mark.lastgroup in ("gap", "words") else None
    return kept


def _sets_apart(text: str, start: int, gap: re.Match[str], following: re.Match[str] | None) -> bool:
    """Whether this is the wide space before a condition or a definition, and not one inside a formula."""
    before = bare(text[start : gap.start()])
    if gap.lastgroup != "gap" or re.search(r"(?:^|[-+*/=<>]|\\times|\\cdot|\\propto|\\sim)$", before):
        return False
    if _BRACKETED_CONDITION.match(text, gap.end()):
        return True
    if following is None or _CONTINUES.match(text, gap.end()):
        return False
    ahead = text[gap.end() : following.start()]
    if following.lastgroup in ("relation", "follows"):
        return bool(bare(ahead))
    starts_a_row = gap[0].startswith("\\\\") and re.fullmatch(r"[^&]*[^&\s][^&]*&\s*", ahead) is not None
    return following.lastgroup in _LINKS and (starts_a_row and bool(bare(ahead)) or name_parts(ahead) is not None)


def _outer_marks(text: str) -> Iterator[re.Match[str]]:
    """The marks that no bracket encloses."""
    depth = 0
    for mark in _MARK.finditer(text):
        depth += (mark.lastgroup == "open") - (mark.lastgroup == "close")
        if depth == 0 and mark.lastgroup not in (None, "open", "close"):
            yield mark
