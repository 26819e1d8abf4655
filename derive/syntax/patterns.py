"""Pieces of regular expressions for LaTeX, and a cursor that moves through a text by them."""

import re


def _nested(opener: str, closer: str, depth: int = 6) -> str:
    inside = rf"[^{opener}{closer}]" + (f"|{_nested(opener, closer, depth - 1)}" if depth else "")
    return rf"{opener}(?:{inside})*+{closer}"


BRACED, ROUND = _nested(r"\{", r"\}"), _nested(r"\(", r"\)")
SCRIPT = rf"(?:{BRACED}|\\[A-Za-z]+|[^\s\\{{}}])"  # what TeX takes for the argument of _ or ^
FONT = r"\\(?:math(?:rm|it|sf|bb|bf|cal|scr)|text(?:rm|it|sf|sc|normal)?|operatorname\*?|[mh]box|boldsymbol)"
GIVEN = r"(?:\||\\mid|\\vert)"  # the bar of a conditional
DOTS = r"(?:\\[lc]?dots[bc]?(?![A-Za-z])|\.\.\.+|…)"
SIZE = r"\\(?:m?left|m?right|middle|[bB]igg?[lrm]?)(?![A-Za-z])"
LOOKS = rf"""(?x: [\s~] | \\[,;:!>\s] | \\(?:hspace|label|tag|[hv]?phantom|color)\*?{BRACED} | \\(?:left|right)\.
    | {SIZE} | \\(?:q?quad|(?:display|text|script)style|(?:neg)?thinspace|enspace|hfill|boxed)(?![A-Za-z])
    | \\(?:nonumber|notag|rm|bf|it|sf|cal|allowbreak|qedhere)(?![A-Za-z])
    | \\(?:begin|end)\{{(?:equation|align|aligned|split|eqnarray|multline|gather|gathered)\*?\}}
    | \\(?:text|mbox|textrm)\{{\s*(?:if|for|when)?\s*\}} | \{{\}}(?!_) )"""
OPENING = rf"(?:\s|\\[,!]|{SIZE})*+\("
CLOSING = rf"(?:\s|\\[,!]|{SIZE})*+\)"
_END = rf"(?:[^,()\[\]{{}}]|{BRACED}|{ROUND})+?"
INTERVAL = (
    rf"(?:(?:{SIZE})?(?P<opener>[(\[\]])(?P<low>{_END}),(?P<high>{_END})(?:{SIZE})?(?P<closer>[)\]\[])"
    r"|(?:\\mathbb\s*(?:\{R\}|R)|\\Re|ℝ)(?P<positive>[_^](?:\+|\{\+\}|\{>0\}))?)"
)
WRAPPING = re.compile(r"\s*(?:\$+|\\[\[(])?")
ENDING = re.compile(rf"(?:{LOOKS}|[.,;$]|\\[\])\\])*+\Z")
NUMBERING = (  # an equation's number, set apart at its end
    rf"(?:\\q?quad|\\hfill|\\eqno|\\hspace\*?{BRACED}|{DOTS}|(?:\\[ ;]|~){{2}})(?:{LOOKS}|{DOTS})*+"
    rf"(?:{FONT}\{{)?\((?:[A-Z]\.?)?\d+(?:\.\d+)*[a-z]?\)\}}?{ENDING.pattern}"
)


class Cursor:
    def __init__(self, text: str) -> None:
        self.text, self.place = text, 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Moves past the pattern, if it matches here."""
        if match := pattern.match(self.text, self.place):
            self.place = match.end()
        return match


def bounds_of(interval: re.Match[str]) -> list[tuple[str, str]]:
    """How a member of an INTERVAL compares with its ends, the lower first, as in [(">=", "0"), ("<", "1")]."""
    if interval["opener"] is None:
        return [(">", "0" if interval["positive"] else "-∞")]
    above, below = ">=" if interval["opener"] == "[" else ">", "<=" if interval["closer"] == "]" else "<"
    return [(above, interval["low"]), (below, interval["high"])]


def unbraced(script: str) -> str:
    return script[1:-1] if script.startswith("{") else script
