"""A manuscript as one text, with its files put in, its macros expanded and its comments removed. TeX is never run."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ftfy import guess_bytes

from derive.errors import DeriveError, file_content
from derive.syntax.patterns import Cursor

MOST_BYTES = 1_000_000  # of all the files together
MOST_EXPANSIONS = 50_000
LONGEST_EXPANSION = 1_000_000  # characters, of all the macros together
DEEPEST = 40  # macros inside macros, or files inside files

_UNREAD = re.compile(
    r"""(?P<kept>\\[\\%]) | %[^\n]* | \\verb\*?(?P<fence>[^\sA-Za-z]).*?(?P=fence)
    | \\begin\{(?P<name>[Vv]erbatim\*?|lstlisting|minted|comment|Sinput|Soutput|Code\w*|tikzpicture)\}
      (?s:.*?)(?:\\end\{(?P=name)\}|\Z)
    | \\iffalse\b(?s:.*?)(?:\\fi\b|\\else\b|\Z) | ^<<[^\n]*>>=(?s:.*?)(?:^@|\Z)""",
    re.VERBOSE | re.MULTILINE,
)
_COMMAND = re.compile(r"\\(?:(?:begin|end)\{[A-Za-z]+\*?\}|[A-Za-z@]+|.)")
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_TOKEN = re.compile(r"\s*(\\[A-Za-z@]+|\\.|[^\s}])")
_OPTION = re.compile(r"\s*\[([^\]]*)\]")
_STAR = re.compile(r"\s*\*")
_EQUALS = re.compile(r"\s*=")
_BARE_NAME = re.compile(r"\s+([^\s{}\\]+)")  # of a file, without braces
_PARAMETERS = re.compile(r"[^{\n]*")
_DEFINERS = (r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand")
_STRUCTURE = re.compile(r"\\(?:(?:sub)*section|chapter|label|tag|begin|end|input|include|[\\\[\]()])")


@dataclass(frozen=True)
class Macro:
    body: str
    count: int = 0  # of its arguments
    default: str | None = None  # of the first, if that is optional
    final: bool = False  # the body is a command as it was before any redefinition


# Commands that only change how their last argument looks, or that print nothing.
_USUAL = {
    **dict.fromkeys((r"\ensuremath", r"\lefteqn", r"\alert", r"\smash", r"\mathclap"), Macro("#1", 1)),
    **dict.fromkeys((r"\xspace", r"\pause", r"\relax", r"\displaybreak", r"\small", r"\tiny"), Macro("")),
    r"\textcolor": Macro("#2", 2),
    r"\vspace": Macro("", 1),
}


@dataclass(frozen=True)
class Expanded:
    text: str
    origins: list[tuple[str, int]]  # for each line, its file (empty for the main one) and its number there
    missing: list[str]  # the files that it reads, but that are not in its folder


def expanded(path: Path) -> Expanded:
    expander = _Expander(path.resolve().parent)
    expander.read(path, "", 0)
    return Expanded("".join(expander.output), expander.origins, expander.missing)


class _Cursor(Cursor):
    """Reads the arguments of a command."""

    def option(self) -> str | None:
        return match[1] if (match := self.take(_OPTION)) else None

    def argument(self) -> str:
        """One token, or what a pair of braces holds."""
        token = self.take(_TOKEN)
        if token is None or token[1] != "{":
            return token[1] if token else ""
        depth, start = 1, self.place
        for brace in _BRACE.finditer(self.text, start):
            depth += (brace[0] == "{") - (brace[0] == "}")
            if depth == 0:
                self.place = brace.end()
                return self.text[start : brace.start()]
        self.place = len(self.text)
        return ""


class _Expander:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.macros = dict(_USUAL)
        self.output: list[str] = []
        self.origins: list[tuple[str, int]] = []
        self.missing: list[str] = []
        self.bytes_read = self.length = self.expansions = 0

    def read(self, path: Path, name: str, depth: int) -> None:
        content = file_content(path, MOST_BYTES + 1)
        self.bytes_read += len(content) + 100  # so that the limit also bounds the number of empty files
        if self.bytes_read > MOST_BYTES:
            raise DeriveError(
                f"The manuscript is larger than the limit of {MOST_BYTES:,} bytes, with the files it reads."
            )
        try:
            text = re.sub(r"\r\n?", "\n", guess_bytes(content)[0])
        except UnicodeDecodeError:
            raise DeriveError(f"{path} is not text in a known encoding. Save it as UTF-8.") from None
        cursor, line = _Cursor(_UNREAD.sub(lambda m: m["kept"] or "\n" * m[0].count("\n"), text)), 1
        self.new_line(name, line)
        while cursor.place < len(cursor.text):
            start = cursor.place
            command = _COMMAND.search(cursor.text, start)
            if command is None or command.start() > start:
                cursor.place = command.start() if command else len(cursor.text)
                first, *rest = cursor.text[start : cursor.place].split("\n")
            elif command[0] == r"\end{document}" and not name:
                return
            else:
                cursor.place = command.end()
                first = self.command(command[0], cursor, depth).replace("\n", " ")
                rest = [""] * cursor.text.count("\n", start, cursor.place)
                if self.origins[-1] != (name, line):  # a file was put in
                    self.new_line(name, line)
            self.output.append(first)
            for part in rest:
                self.new_line(name, line := line + 1)
                self.output.append(part)

    def new_line(self, name: str, line: int) -> None:
        if self.origins:
            self.output.append("\n")
        self.origins.append((name, line))

    def command(self, name: str, cursor: _Cursor, depth: int) -> str:
        """What stands in place of a command and its arguments."""
        if depth > DEEPEST:
            raise DeriveError(f"Macros or files are nested more than {DEEPEST} deep, at {name}. Does one call itself?")
        if name in self.macros:
            return self.call(self.macros[name], name, cursor, depth)
        if name in (r"\input", r"\include", r"\subfile"):
            self.include(cursor, depth)
        elif name == r"\usepackage":
            cursor.option()
            for path in (self.folder / f"{package.strip()}.sty" for package in cursor.argument().split(",")):
                if self.is_own_file(path):
                    self.read(path, path.name, depth + 1)
        elif not self.define(name, cursor):
            return name
        return ""

    def call(self, macro: Macro, name: str, cursor: _Cursor, depth: int) -> str:
        arguments = []
        if macro.count:
            cursor.take(_STAR)
        if macro.default is not None:
            arguments.append(macro.default if (given := cursor.option()) is None else given)
        arguments += [cursor.argument() for _ in range(macro.count - len(arguments))]
        self.expansions += 1
        self.length += len(macro.body) + sum(macro.body.count(f"#{i}") * len(a) for i, a in enumerate(arguments, 1))
        if self.expansions > MOST_EXPANSIONS or self.length > LONGEST_EXPANSION:
            limit = f"{MOST_EXPANSIONS:,} calls or {LONGEST_EXPANSION:,} characters"
            raise DeriveError(f"The macros expand past the limit of {limit}, at {name}.")
        if macro.final:
            return f"{macro.body} "

        def filled(mark: re.Match[str]) -> str:
            return _sealed(arguments[int(mark[1]) - 1]) if int(mark[1]) <= len(arguments) else mark[0]

        inner, parts = _Cursor(re.sub(r"(?<!#)#([1-9])", filled, re.sub(r"(\\[A-Za-z]+)(?=#)", r"\1 ", macro.body))), []
        while found := _COMMAND.search(inner.text, inner.place):
            parts.append(inner.text[inner.place : found.start()])
            inner.place = found.end()
            parts.append(self.command(found[0], inner, depth + 1))
        text = _sealed("".join(parts) + inner.text[inner.place :])
        return f" {text}" if text[:1].isalpha() else text

    def include(self, cursor: _Cursor, depth: int) -> None:
        """A file outside the manuscript's folder is never opened. Like one that is not there, it is only reported."""
        bare = cursor.take(_BARE_NAME)
        name = (bare[1] if bare else cursor.argument()).strip().strip('"')
        for path in (self.folder / f"{name}.tex", self.folder / name):
            if self.is_own_file(path):
                self.read(path, str(path.resolve().relative_to(self.folder)), depth + 1)
                return
        self.missing.append(name)

    def is_own_file(self, path: Path) -> bool:
        # Path.is_file raises an error for a name that is too long to exist.
        return os.path.isfile(path) and path.resolve().is_relative_to(self.folder)

    def define(self, definer: str, cursor: _Cursor) -> bool:
        """Takes in a definition, if that is what this command starts."""
        found: dict[str, Macro] = {}
        if definer in (*_DEFINERS, r"\newenvironment", r"\renewenvironment"):
            cursor.take(_STAR)
            name, count, default = cursor.argument().strip(), (cursor.option() or "0").strip(), cursor.option()
            macro = Macro(cursor.argument(), int(count) if re.fullmatch("[1-9]", count) else 0, default)
            if definer.endswith("environment"):
                found = {rf"\begin{{{name}}}": macro, rf"\end{{{name}}}": Macro(cursor.argument())}
            elif definer != r"\providecommand" or name not in self.macros:
                found = {name: macro}
        elif definer in (r"\def", r"\gdef", r"\edef"):
            name, pattern, body = cursor.argument(), cursor.take(_PARAMETERS), cursor.argument()
            if pattern and re.fullmatch(r"\s*(?:#\d)*\s*", pattern[0]):
                found = {name: Macro(body, pattern[0].count("#"))}
        elif definer == r"\let":
            name, _, other = cursor.argument(), cursor.take(_EQUALS), cursor.argument()
            found = {name: self.macros.get(other, Macro(other, final=True))}
        elif definer == r"\DeclareMathOperator":
            cursor.take(_STAR)
            found = {cursor.argument().strip(): Macro(rf"\operatorname{{{cursor.argument()}}}")}
        elif definer == r"\DeclarePairedDelimiter":
            name, opener, closer = (cursor.argument().strip() for _ in range(3))
            found = {name: Macro(f"{opener} #2 {closer} ", 2, "")}
        else:
            return False
        self.macros |= {name: m for name, m in found.items() if "@" not in name and not _STRUCTURE.fullmatch(name)}
        return True


def _sealed(text: str) -> str:
    """With a space after a final command, so that it does not run into the next letter."""
    return f"{text} " if re.search(r"\\[A-Za-z]+\Z", text[-40:]) else text
