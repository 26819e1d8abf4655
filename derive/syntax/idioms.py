"""Notation that the grammar would misread or refuse. Each idiom is restated in plainer terms, or refused by name.

The scanner tries these before each lexeme, and scans the restatement in place of the match.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from derive.syntax.limits import Unreadable
from derive.syntax.patterns import BRACED, CLOSING, DOTS, FONT, INTERVAL, OPENING, ROUND, SCRIPT, SIZE, unbraced
from derive.syntax.vocabulary import Vocabulary

Restatement = str | Callable[[re.Match[str]], str]


@dataclass(frozen=True)
class Refusal:
    message: str

    def __call__(self, match: re.Match[str]) -> str:
        raise Unreadable(self.message.format(match[0].strip()))


_NAME = rf"(?:\\[A-Za-z]+|[^\W\d_]+)(?:_{SCRIPT})?"
_ONE = r"(?:\\(?:mathbf|mathbbm?|mathds|mathcal|mathrm|boldsymbol|bm)\s*(?:\{[1I]\}|[1I])|[1I𝟙]|\\chi)"
_DIFFERENTIAL = r"(?:d|\\mathrm\{d\}|\{\\rm d\})(?:\^\{?\w\}?)?(?:\s|\\,)*"
_DERIVATIVE = Refusal("Derivatives are not read. Write out the derivative itself")
_FIRST, _SECOND = r"(?P<letter>[A-Za-z])_(?:1|\{1\})", r"(?P=letter)_(?:2|\{2\})"
_NO_ARITHMETIC = r"(?!\{[^{}]*[-+])"  # in a subscript: x_{n-1} is not the end of the sample
_AT_MOST = r"\s*(?:\\leq?(?:slant)?(?![a-z])|≤)\s*"
_SAMPLE_SIZE = rf"[A-Za-z](?:_{SCRIPT})?"
_ONE_TO_N = rf"1\s*,(?:\s*2\s*,)?\s*{DOTS}\s*,?\s*{_SAMPLE_SIZE}"
_EVERY_ROW = (
    rf"(?:(?:1{_AT_MOST})?[ij](?:{_AT_MOST}{_SAMPLE_SIZE})?"
    rf"|[ij]\s*(?:=\s*{_ONE_TO_N}|\\in\s*\\\{{\s*{_ONE_TO_N}\s*\\\}}))"
)
_OBSERVED = rf"(?:\s*=\s*[a-z]_{SCRIPT})?"


def _indicator_of_interval(match: re.Match[str]) -> str:
    x = re.sub(rf"{SIZE}\s*$", "", match["x"][1:-1])
    return f"𝟙({x} ∈ {match['interval']})"


_EVERYWHERE: list[tuple[str, Restatement]] = [
    (rf"{_ONE}\s*_\s*\{{\s*(?P<interval>{INTERVAL})\s*\}}(?:\s|{SIZE})*(?P<x>{ROUND})", _indicator_of_interval),
    (rf"{_ONE}\s*_\s*(?=\{{[^{{}}]*(?:[<>≤≥]|\\\{{|\\(?:[lg]eq?|in)(?![a-z])))", "𝟙"),
    (rf"1(?=(?:\s|{SIZE})*(?:\\\{{|[(\[])[^()\[\]]*(?:[<>≤≥]|\\(?:[lg]eq?|in)(?![a-z])))", "𝟙"),
    (r"(?:\{\})?_\{?(\d)\}?\s*(?:\\!)?(?:F|\\mathrm\{F\})_\{?(\d)\}?", r"\\mathrm{hyp\1f\2}"),
    (rf"\\Gamma(?:'|\^\{{?\\prime\}}?)(?={OPENING})", r"\\mathrm{gamma_slope}"),
    (r"\\exp\s*(?=\^(?!\{?\d\}?\s*[(\\]))", "e"),
    (r"\\lfloor|⌊", r"\\mathrm{floor}("),
    (r"\\lceil|⌈", r"\\mathrm{ceiling}("),
    (r"\\rfloor|\\rceil|[⌋⌉]", ")"),
    (rf"\\[dt]?frac\s*\{{\s*{_DIFFERENTIAL}(?:[^{{}}]|{BRACED})*\}}\s*\{{\s*{_DIFFERENTIAL}[\\A-Za-z]", _DERIVATIVE),
    (rf"(?<![A-Za-z]){_DIFFERENTIAL}(?:[A-Z]\s*)?/\s*d(?:\s*\\[a-z]|theta\b|[a-zθ]\b)|\\partial|∂", _DERIVATIVE),
    (
        r"(?<![\^_\d}])(?<!frac)\d+\s*\\[dt]?frac\s*(?:\{\s*\d+\s*\}|\d)\s*(?:\{\s*\d+\s*\}|\d)",
        Refusal("{} can be a mixed number or a product. Write one fraction, or put + or \\cdot before it"),
    ),
    (r"(?<=\d,)0\d\d\b", Refusal("Write a number without separators, as in 1000")),
    (r"√\s*\d+(?=[^\W\d])", Refusal("Put brackets round all that is under this root")),
    (
        r"(?:C_\{?[a-z]\}?\^\{?[a-z]\}?|C\^\{?[a-z]\}?_\{?[a-z]\}?)(?![A-Za-z+-])",
        Refusal("{} can be a power or a binomial coefficient. Write \\binom, or put brackets round the base"),
    ),
    (
        rf"{FONT}\{{\s*(?:where|with)\s*\}}",
        Refusal("Words have no meaning inside a formula. Give the formula alone"),
    ),
]
_IN_LATEX: list[tuple[str, Restatement]] = [
    (r"(?<!\^)(?:[02-9]|\d\d+)[eE][+-]\d+", Refusal("{} can be a power of ten or a multiple of e. Use \\times 10^")),
    (r"\\Gamma\s*(?=[A-Za-z0-9]|\\(?:alpha|beta|nu)\b)", Refusal("Put the argument of \\Gamma in brackets")),
]
_IN_LAWS: list[tuple[str, Restatement]] = [
    (rf"{FONT}\{{\s*([A-Za-z]+)\.?[- ]+([A-Za-z]+)\s*\}}(?={OPENING})", r"\\mathrm{\1\2}"),
    (rf"\\mathcal\{{([A-Z]+)\}}([a-z]+)(?={OPENING})", r"\\mathrm{\1\2}"),
    (rf"\\chi\^\{{?2\}}?(?:_(?P<df>{SCRIPT})|(?={OPENING}))", lambda m: rf"\mathrm{{ChiSquared}}{m['df'] or ''}"),
    (rf"\\chi_(?P<df>{SCRIPT})\^\{{?2\}}?", r"\\mathrm{ChiSquared}\g<df>"),
    (rf"t_(?P<df>{SCRIPT}){OPENING}(?=(?:[^(),]|{ROUND})*+,)", r"\\mathrm{StudentT}(\g<df>,"),
    (
        rf"\\?delta(?:_(?:{SCRIPT}){OPENING}\s*{_NAME}|{OPENING}\s*\\?theta){CLOSING}",
        Refusal("{} would be read as a product. For a point mass, write PointMass(value)"),
    ),
]
_IN_PROBLEMS: list[tuple[str, Restatement]] = [
    (
        rf"(?<![A-Za-z])(?:[fghwFGLS]|\\?pi|π){OPENING}\s*(?:\\?theta|θ|\\?lambda|x){CLOSING}(?!\s*\^)",
        Refusal("{} looks like the value of a function. Write out that function, or use * for a product"),
    ),
    (r"\^\{\(\d\)\}(?!\s*[(\\])", Refusal("{} can be a label or a power. Use a subscript, or leave out the brackets")),
]
PERCENTAGE_POINTS = ("chi_squared_point", "student_point", "normal_point")  # whose conventions a claim's reader tries
_CHI_SQUARED = rf"\\chi(?:\^\{{?2\}}?_(?P<first>{SCRIPT})|_(?P<second>{SCRIPT})\^\{{?2\}}?|\^\{{?2\}}?)"
_LEVEL = r"(?=[^{}]*(?:\.\d|/\s*2|\\frac))"  # a subscript that contains a probability


def _chi_squared_point(match: re.Match[str]) -> str:
    script = unbraced(match["first"] or match["second"] or "").strip()
    script = script[1:-1] if re.fullmatch(ROUND, script) else script
    return rf"\mathrm{{chi_squared_point}}({', '.join(filter(None, (script, (match['level'] or '')[1:-1])))})"


def _quantile(match: re.Match[str]) -> str:
    r"""Q_\Gamma(level; shape), as our reports print it."""
    level, _, rest = re.sub(rf"{SIZE}\s*$", "", match["arguments"][1:-1]).partition(";")
    law = "gamma" if "Gamma" in match["law"] else "beta"
    return rf"\mathrm{{{law}_quantile}}({rest}, {level})"


_IN_PRINT: list[tuple[str, Restatement]] = [
    (rf"(?=\\chi(?:\^\{{?2\}}?)?_\{{[^{{}}]*[,;]){_CHI_SQUARED}(?P<level>)", _chi_squared_point),
    (rf"(?=\\chi\S*_|\\chi\^\{{?2\}}?\([^()]*,){_CHI_SQUARED}(?:\\left)?(?P<level>{ROUND})", _chi_squared_point),
    (rf"[zZ]_(?=\{{{_LEVEL})({BRACED})", r"\\mathrm{normal_point}(\1)"),
    (rf"t_(?=\{{{_LEVEL}[^{{}}]*[,;])({BRACED})", lambda m: rf"\mathrm{{student_point}}({unbraced(m[1])})"),
    (rf"Q_\{{(?P<law>\\Gamma|\\mathrm\{{B\}})\}}(?:{SIZE})?(?P<arguments>{ROUND})", _quantile),
    (rf"t_(?P<df>{SCRIPT})\^\{{-1\}}{OPENING}", r"\\mathrm{student_quantile}(\g<df>,"),
    (r"[xXyY]_\{n\s*\+\s*1\}", r"\\mathrm{x_new}"),
    (
        r"\\(?:underline|underbar|vec|bm|pmb|utilde)\s*(\{\s*\\?[A-Za-z]+\s*\}|\\[a-z]+|[A-Za-z])",
        lambda m: unbraced(m[1]),
    ),
    (r"\{\s*\\(?:bf|rm|cal|it)\s+([A-Za-z]+)\s*\}(?=\s*[(\[|,;)\]]|\s*\\(?:left|right|mid))", r"\\mathrm{\1}"),
    (r"\\Pr(?![A-Za-z])|(?:Pr|Prob)(?=\s*[(\[\\])", "P"),
    (rf"{FONT}\{{V\}}(?:ar)?|\\mathbb\s+V", r"\\mathrm{Var}"),
    (
        rf"{_FIRST}{_OBSERVED}\s*,(?:\s*{_SECOND}{_OBSERVED}\s*,)?\s*{DOTS}\s*,?\s*"
        rf"(?P=letter)_{_NO_ARITHMETIC}{SCRIPT}{_OBSERVED}",
        r"\g<letter>_i",
    ),
    (
        rf"{_FIRST}\s*\+(?:\s*{_SECOND}\s*\+)?\s*{DOTS}\s*\+\s*(?P=letter)_(?P<last>{SCRIPT})",
        r"(\\sum_{i=1}^\g<last> \g<letter>_i)",
    ),
    (DOTS, Refusal("Dots are read only in x_1, x_2, ..., x_n and in x_1 + x_2 + ... + x_k")),
    (r"\\(?:overline|bar)\{((?:[xXyY]\^|\\l(?:n|og)\W)[^{}]*(?:\{[^{}]*\})?)\}", r"\\frac{\\sum (\1)}{\\sum 1}"),
    (rf"\\(max|min)(?:\\limits)?\s*_(?:[ij]|\{{\s*{_EVERY_ROW}\s*\}})", r"\\\1"),
    (r"\\m(?:ax|in)(?=(?:\\limits)?\s*_)", Refusal("{0} is read only over the whole sample, as in {0}_i x_i")),
    (r"posterior\s*[(\[]\s*[\"']?\\?(\w+)[\"']?\s*[)\]]", r"\\mathrm{posterior_\1}"),
]


@cache
def _idioms(latex: bool, laws: bool, printed: bool) -> list[tuple[re.Pattern[str], Restatement]]:
    chosen = [*_EVERYWHERE, *(_IN_PRINT if printed else _IN_PROBLEMS)]
    if latex:
        chosen += _IN_LATEX
    if laws:
        chosen += _IN_LAWS
    return [(re.compile(pattern), restatement) for pattern, restatement in chosen]


def restated(text: str, place: int, vocabulary: Vocabulary) -> tuple[str, int] | None:
    """The plainer form of the first idiom that starts here, and where that idiom ends."""
    for pattern, restatement in _idioms(vocabulary.latex, bool(vocabulary.distributions), vocabulary.printed):
        if match := pattern.match(text, place):
            return match.expand(restatement) if isinstance(restatement, str) else restatement(match), match.end()
    return None
