"""The C target: C99 with a header, and a Python wrapper that builds it and falls back on the NumPy module."""

import re
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from jinja2.sandbox import SandboxedEnvironment

from derive.codegen import target_numpy
from derive.codegen.graph import METHODS, ZERO, all_of, conjuncts, operations
from derive.codegen.listing import (
    BALL_OPERATIONS,
    LAWS,
    OPERATORS,
    RESTS,
    STEPPED,
    TAILS,
    Dialect,
    Listing,
    Output,
    calls,
    high_and_low,
    identifiers,
    listing,
    renamed,
)
from derive.codegen.package import Package, described
from derive.codegen.program import Program, Routine
from derive.core.rendering import banner, render, shipped_files
from derive.templates.c.derive_loader import FLAGS


def _ball(x: Fraction) -> str:
    high, low = high_and_low(x)
    return f"rounded({high!r}, {low!r})" if low else f"exactly({high!r})"


def _closure(number: str, unit: str, name: str, captured: list[str]) -> str:
    numbers = f"({number}[]){{{', '.join(captured)}}}" if captured else "NULL"
    return f"(body){{{name}, {numbers}, data, {unit}}}"


DOUBLES = Dialect(
    {
        **OPERATORS,
        **calls("", (*RESTS, *LAWS, *METHODS, "sqrt", "floor", "erf", "erfc", "erfinv", "lambertw", "or_else")),
        **calls("vector_", ("exp", "expm1", "log", "log1p")),
        **{name: f"{name}({{all}}, alone)" for name in STEPPED},
        "abs": "fabs({})",
        "max": "larger({all})",
        "min": "smaller({all})",
        "where": "(({}) ? {} : {})",
        "first": "{}.hi",
        "second": "{}.error",
        "entry": "entry(data, {all})",
        "length": "(double)data[(int){}].length",
        "nan": "NAN",
        "true": "1",
        "false": "0",
    },
    partial(_closure, "double", "UNIT"),
)
BALLS = Dialect(
    {
        **calls("ball_", (*BALL_OPERATIONS, *RESTS, "add", "sub", "mul", "div", "neg", "and", "or", "log1p")),
        **calls("", METHODS),
        "trapezoid": "trapezoid({}, {}.hi, {}.hi)",
        "series": "series({}, {}.hi, {}.hi, {}.hi, {}.hi)",
        "largest": "largest({}, {}.hi)",
        "first": "{}",
        "second": "exactly({}.error)",
        "entry": "exactly(entry(data, {}.hi, {}.hi))",
        "length": "exactly((double)data[(int){}.hi].length)",
        "nan": "rounded(NAN, NAN)",
        "true": "HOLDS",
        "false": "FAILS",
    },
    partial(_closure, "ball", "BALL_UNIT"),
    _ball,
)
# Words of C and C++, names that the templates use, and whatever could be a macro of a standard header.
_RESERVED = re.compile(
    r"""asm|auto|bool|break|case|catch|char|class|const|continue|default|delete|do|double|else|enum|extern|false|float
    |for|friend|goto|if|inline|int|long|new|operator|private|public|register|restrict|return|short|signed|sizeof|static
    |struct|switch|template|this|throw|true|try|typedef|typeof|union|unsigned|using|virtual|void|volatile|while
    |and|or|not|xor|linux|unix|errno|math_errhandling|size_t
    |x|i|out|count|points|captured|columns|steps|column|truth|usable|least|total|lesser|size_unless_0|bound|one_element
    |all_elements|\w+_(below|above)_at|\w+_(quick|careful|formula|length)(_\d+)*
    |[A-Z]{3}\w*[^_]|[A-Z]{3}|(M|FP)_\w*[^_]""",
    re.VERBOSE,
)
_CALLED = {
    "body",
    *re.findall(r"(?<![.{])\b[a-z]\w+", " ".join([*DOUBLES.spellings.values(), *BALLS.spellings.values()])),
}


def write(package: Package, jinja: SandboxedEnvironment) -> Output:
    lacking = {routine.name: routine.obstacle for routine in package.routines if not routine.program}
    functions = [_function(routine) for routine in package.routines if routine.program]
    name = package.name
    shared = {"name": name, "banner": banner(name), "about": package.about}
    code = render(jinja, "c/functions.c.j2", name=name, functions=functions)
    wrapped = [target_numpy.public_function(routine) for routine in package.routines]
    files = {
        f"{name}.c": render(jinja, "c/source.c.j2", **shared, flags=[*FLAGS, "-march=native"], functions=code),
        f"{name}.h": render(jinja, "c/header.h.j2", **shared, functions=functions),
        f"{name}_c.py": render(jinja, "c/wrapper.py.j2", **shared, functions=wrapped),
    }
    runtime = shipped_files("c/derive_runtime.h", "c/derive_loader.py")
    return Output(files | target_numpy.write(package, jinja).files | runtime, lacking)


def _is_reserved(name: str) -> bool:
    return name in _CALLED or bool(_RESERVED.fullmatch(name))


def _function(routine: Routine) -> dict[str, object]:
    program, names = routine.program, identifiers(routine.arguments, _is_reserved)
    assert program
    numbers, columns = ([names[name] for name in listed] for listed in (routine.numbers, routine.columns))
    in_blocks = not operations(program.value, program.inside).intersection((*METHODS, *LAWS))
    quick = [_quick(f"{routine.name}_case_{i}", case, routine, names) for i, case in enumerate(routine.shortcuts, 1)]
    inputs = {program.inputs[name]: identifier for name, identifier in names.items()}
    observed = [f"const double *{name}, size_t {name}_length" for name in columns]
    array = ["size_t count, const double *const columns[], const size_t steps[], double *out", *observed]
    roots = {"valid": program.valid, "value": program.form}
    return {
        "name": routine.name,
        "about": described(routine, names),
        "numbers": numbers,
        "columns": columns,
        "parameters": ", ".join([*(f"double {name}" for name in numbers), *observed]) or "void",
        "array_parameters": ", ".join(array),
        "data": f"(column[]){{{', '.join(f'{{{c}, {c}_length}}' for c in columns)}}}" if columns else "NULL",
        "quick": [*quick, _quick(f"{routine.name}_quick", program, routine, names)],
        "careful": listing(BALLS, f"{routine.name}_careful", inputs, program.labels, _is_reserved, **roots),
        "in_blocks": in_blocks,
        "tolerance": routine.tolerance,
    }


def _quick(title: str, program: Program, routine: Routine, names: dict[str, str]) -> dict[str, object]:
    """The test that no argument is tiny takes in, at no cost, the tests that one is positive or is not 0."""
    sizes, others = {names[name]: f"size_unless_0({names[name]})" for name in routine.numbers}, []
    for test in conjuncts(program.inside):
        if test.op in ("gt", "ne") and test.args[0].op == "input" and test.args[1] is ZERO:
            name = names[test.args[0].name]
            sizes[name] = name if test.op == "gt" else f"fabs({name})"
        else:
            others.append(test)
    roots = {"value": program.value, "error": program.error, "accurate": program.accurate, "inside": all_of(others)}
    inputs = {program.inputs[name]: identifier for name, identifier in names.items()}
    code = listing(DOUBLES, title, inputs, program.labels, _is_reserved, **roots)
    return {"code": code, "bodies": [*map(_in_stages, code.bodies)], "sizes": sizes, "span": program.span}


def _in_stages(body: Listing) -> dict[str, object]:
    """A body's loop over the points, cut at each tail of a law with fixed shapes, which takes all the points at once.

    What is computed before the last cut is kept in arrays. The loops can then become vector instructions.
    """
    varying = {line.name for line in body.lines if line.kind == "number"}
    fixed = re.compile("|".join([*body.parameters[1:], r"[\d.]+"]))
    cuts = [
        line
        for line in body.lines
        if line.operation in TAILS and line.operands[-1] in varying and all(map(fixed.fullmatch, line.operands[:-1]))
    ]
    kept = body.lines[: body.lines.index(cuts[-1]) + 1] if cuts else []
    indexed = partial(renamed, names={line.name: f"{line.name}[i]" for line in kept})
    stages: list[dict[str, Any]] = [{"lines": []}]
    for line in kept:
        if line in cuts:
            stages[-1]["call"] = f"{line.operation}_at(count, {', '.join(line.operands)}, {line.name})"
            stages.append({"lines": []})
        else:
            stages[-1]["lines"].append(indexed(f"{line.name} = {line.code}"))
    lines = [replace(line, code=indexed(line.code)) for line in body.lines[len(kept) :]]
    last = replace(body, lines=lines, results={key: indexed(code) for key, code in body.results.items()})
    loops = sum(body.operations[name] for name in (*METHODS, *LAWS, *STEPPED))
    return {"kept": kept, "stages": stages[:-1], "last": last, "is_straight": loops == len(cuts)}
