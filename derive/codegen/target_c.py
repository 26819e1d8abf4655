"""The C target: C99 with a header, and a Python wrapper that builds it and falls back on the NumPy module."""

import re
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce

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
    Line,
    Listing,
    Output,
    calls,
    high_and_low,
    identifiers,
    listing,
)
from derive.codegen.package import Package, described
from derive.codegen.program import Program, Routine
from derive.codegen.stages import staged
from derive.core.rendering import banner, render, shipped_files
from derive.templates.c.derive_loader import FLAGS


def _ball(x: Fraction) -> str:
    high, low = high_and_low(x)
    return f"rounded({high!r}, {low!r})" if low else f"exactly({high!r})"


def _closure(number: str, unit: str, name: str, captured: list[str]) -> str:
    numbers = f"({number}[]){{{', '.join(captured)}}}" if captured else "NULL"
    return f"(body){{{name}, {numbers}, data, {unit}}}"


_ELEMENTARY = ("exp", "expm1", "log", "log1p")
_COSTLY = (*_ELEMENTARY, *RESTS)
# The runtime has these for a whole batch too.
_BATCHED = {"log": "vector_log_at", "log1p": "vector_log1p_at"} | {
    name: f"{name}_at" for name in ("log1p_rest", *TAILS)
}
DOUBLES = Dialect(
    {
        **OPERATORS,
        **calls("", (*RESTS, *LAWS, *METHODS, "sqrt", "floor", "erf", "erfc", "erfinv", "lambertw", "or_else")),
        **calls("vector_", _ELEMENTARY),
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
    apart=(*_COSTLY, *TAILS),
)
BALLS = Dialect(
    {
        **calls("ball_", (*BALL_OPERATIONS, *RESTS, "add", "sub", "mul", "div", "neg", "and", "or", "log1p")),
        **calls("", METHODS),
        "trapezoid": "trapezoid({}, {}.hi, {}.hi)",
        "series": "series({}, {}.hi, {}.hi, {}.hi, {}.hi)",
        "largest": "largest({}, {}.hi)",
        "ranked": "ranked({}, {}.hi, {}.hi)",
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
    |all_elements|mask|sure|trusted|doubts|\w+_(quick|careful|formula|length|batch)(_\d+)*
    |[A-Z]{3}\w*[^_]|[A-Z]{3}|(M|FP)_\w*[^_]""",
    re.VERBOSE,
)
_CALLED = {
    "body",
    *_BATCHED.values(),
    *re.findall(r"(?<![.{])\b[a-z]\w+", " ".join([*DOUBLES.spellings.values(), *BALLS.spellings.values()])),
}


def write(package: Package, jinja: SandboxedEnvironment) -> Output:
    lacking = {routine.name: routine.obstacle for routine in package.routines if not routine.program}
    functions = [_function(routine) for routine in package.routines if routine.program]
    name = package.name
    shared = {"name": name, "banner": banner(name), "about": package.about}
    code = render(jinja, "c/functions.c.j2", name=name, functions=functions, batched=_BATCHED, stepped=STEPPED)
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
        "in_batches": _is_straight(program),
        "tolerance": routine.tolerance,
    }


def _is_straight(program: Program) -> bool:
    """Otherwise an element is work enough for vector instructions of its own."""
    return not operations(program.value, program.inside).intersection((*METHODS, *LAWS))


def _quick(title: str, program: Program, routine: Routine, names: dict[str, str]) -> dict[str, object]:
    """The test that no argument is tiny takes in, at no cost, the tests that one is positive or is not 0."""
    least = {names[name]: f"size_unless_0({names[name]})" for name in routine.numbers}
    sizes, others = {name: f"fabs({name})" for name in least}, []
    for test in conjuncts(program.inside):
        name = names[test.args[0].name] if test.op in ("gt", "ge", "ne") and test.args[0].op == "input" else None
        if name and test.op != "ge" and test.args[1] is ZERO:
            least[name] = sizes[name] = name if test.op == "gt" else sizes[name]
            continue
        if name and test.op != "ne" and (test.args[1].number or 0) >= 1:
            sizes[name] = name
            least.pop(name, None)
        others.append(test)
    roots = {"value": program.value, "error": program.error, "accurate": program.accurate, "inside": all_of(others)}
    inputs = {program.inputs[name]: identifier for name, identifier in names.items()}
    code = listing(DOUBLES, title, inputs, program.labels, _is_reserved, **roots)
    moderate = f"(least > 0x1p-{program.span}) & (total < 0x1p{program.span})"
    checks = [
        Line("least", reduce("lesser({}, {})".format, least.values() or ["1"])),
        Line("total", " + ".join(sizes.values()) or "1"),
        Line("usable", f"{code.results['inside']} & {moderate}", "test"),
        Line("sure", f"usable & {code.results['accurate']}", "test"),
    ]
    results = {"value": code.results["value"], "error": code.results["error"], "usable": "usable", "sure": "sure"}
    code = replace(code, lines=[*code.lines, *checks], results=results)
    apart = _COSTLY if _is_straight(program) else ()
    return {
        "code": staged(code, sizes, lambda line: line.operation in apart),
        "bodies": [*map(_body, code.bodies)],
    }


def _body(body: Listing) -> dict[str, object]:
    """The tail of a law with fixed shapes takes all the points at once."""
    varying = {line.name for line in body.lines if line.kind == "number"}
    fixed = re.compile("|".join([*body.parameters[1:], r"[\d.]+"]))
    tails = [
        line
        for line in body.lines
        if line.operation in TAILS and line.operands[-1] in varying and all(map(fixed.fullmatch, line.operands[:-1]))
    ]
    return {
        "code": staged(body, body.parameters[:1], lambda line: line in tails or line.operation in _COSTLY),
        "parameters": body.parameters,
        "is_straight": sum(body.operations[name] for name in (*METHODS, *LAWS)) == len(tails),
    }
