"""The definitions that a generated file needs, and no others, taken from a library of them."""

import ast
import inspect
import re
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from importlib import import_module
from types import ModuleType

Place = tuple[str, str]  # a module, and a name in it
_IN_TEMPLATES = ("Array",)  # defined at the top of every module, since the public signatures need it


def paragraphs_needed(library: str, code: str, defines: str, comment: str) -> str:
    """For C and R, whose libraries have a blank line after each definition. `defines` finds the names defined."""
    paragraphs = library.strip().split("\n\n")
    bare = [re.sub(comment, "", paragraph) for paragraph in paragraphs]
    names = [set(re.findall(defines, text, re.MULTILINE)) for text in bare]
    used = re.sub(comment, "", code)
    needed: set[int] = set()
    while more := {i for i in range(len(bare)) if names[i] & set(re.findall(r"\.?[A-Za-z_]\w*", used))} - needed:
        needed |= more
        used = "\n".join(bare[i] for i in more)
    return "\n\n".join(paragraphs[i] for i in sorted(needed))


@dataclass(frozen=True)
class _Module:
    lines: list[bytes]
    definitions: dict[str, ast.stmt]
    imports: dict[str, tuple[str, str | None]]  # a local name: its module, and the name there unless it is the module

    @property
    def homes(self) -> set[str]:
        """Every module that this one may have imported from."""
        return {path for home, there in self.imports.values() for path in (home, f"{home}.{there}")}


@cache
def _read(name: str) -> _Module:
    source = inspect.getsource(import_module(name))
    module = _Module(source.encode().splitlines(), {}, {})
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Import):
            module.imports.update({(a.asname or a.name).split(".")[0]: (ast.unparse(a), None) for a in statement.names})
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            module.imports.update({a.asname or a.name: (statement.module, a.name) for a in statement.names})
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            module.definitions[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            module.definitions.update({n.id: statement for n in ast.walk(targets) if isinstance(n, ast.Name)})
    return module


def _global_names(table: symtable.SymbolTable) -> set[str]:
    own = {symbol.get_name() for symbol in table.get_symbols() if symbol.is_global()}
    return own.union(*map(_global_names, table.get_children()))


class PythonExcerpts:
    """Top-level definitions of derive's own modules, with all that they use, under private names that cannot clash."""

    def __init__(self) -> None:
        self._names: dict[Place, str] = {}
        self._texts: dict[str, dict[int, str]] = defaultdict(dict)
        self._imports: dict[str, set[str | None]] = defaultdict(set, {"numpy.typing": {"NDArray"}})

    def take(self, module: ModuleType, name: str) -> str:
        """Include a definition, or an import, and give the name that it goes by."""
        return self._take(module.__name__, name)

    @property
    def imports(self) -> str:
        groups: dict[bool, list[str]] = {True: [], False: []}
        for home, names in self._imports.items():
            group = groups[home.split()[0].split(".")[0] in sys.stdlib_module_names]
            group += [f"import {home}"] if None in names else []
            group += [f"from {home} import {', '.join(sorted(filter(None, names)))}"] if any(names) else []
        return "\n\n".join("\n".join(sorted(g, key=lambda s: (s[0] == "f", s))) for g in groups.values() if g)

    @property
    def source(self) -> str:
        needs = {module: sorted(_read(module).homes & set(self._texts)) for module in sorted(self._texts)}
        texts = [text for m in TopologicalSorter(needs).static_order() for _, text in sorted(self._texts[m].items())]
        gaps = ["\n" if "\n" not in one + other else "\n\n\n" for one, other in zip(texts, texts[1:], strict=False)]
        return "".join(text + gap for text, gap in zip(texts, [*gaps, ""], strict=True))

    def _take(self, module: str, name: str) -> str:
        if name in _read(module).imports:
            home, there = _read(module).imports[name]
            if home.startswith("derive.") and there:
                return self._take(home, there)
            assert not home.startswith("sympy"), f"{module} cannot be copied where it uses SymPy"
            self._imports[home].add(there)
            return name
        if name not in _read(module).definitions or name in _IN_TEMPLATES:
            return name
        if (module, name) not in self._names:
            private = f"_{name.lstrip('_')}"
            while private in self._names.values():
                private += "_"
            self._names[module, name] = private
            statement = _read(module).definitions[name]
            if statement.lineno not in self._texts[module]:
                self._texts[module][statement.lineno] = ""  # definitions may refer to each other
                self._texts[module][statement.lineno] = self._copy(module, statement)
        return self._names[module, name]

    def _copy(self, module: str, statement: ast.stmt) -> str:
        lines = list(_read(module).lines)
        for node, text in sorted(self._edits(module, statement), key=lambda edit: -edit[0].col_offset):
            line = lines[node.lineno - 1]
            lines[node.lineno - 1] = line[: node.col_offset] + text.encode() + line[node.end_col_offset :]
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            renamed = f" {self._take(module, statement.name)}".encode()
            lines[statement.lineno - 1] = lines[statement.lineno - 1].replace(f" {statement.name}".encode(), renamed, 1)
        start = statement.lineno - 1
        while lines[start - 1].startswith((b"#", b"@")):
            start -= 1
        return b"\n".join(lines[start : statement.end_lineno]).decode()

    def _edits(self, module: str, statement: ast.stmt) -> Iterator[tuple[ast.expr, str]]:
        used = _global_names(symtable.symtable(ast.unparse(statement), module, "exec"))
        siblings = {
            name: f"{home}.{there}"
            for name, (home, there) in _read(module).imports.items()
            if home.startswith("derive") and isinstance(getattr(import_module(home), there or ""), ModuleType)
        }
        for node in ast.walk(statement):
            if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in siblings:
                yield node, self._take(siblings[node.value.id], node.attr)
            elif isinstance(node, ast.Name) and node.id in used and node.id not in siblings:
                yield node, self._take(module, node.id)
            elif (
                isinstance(node, ast.Constant) and isinstance(statement, ast.ClassDef) and node.value == statement.name
            ):
                yield node, f'"{self._take(module, statement.name)}"'  # in an annotation
