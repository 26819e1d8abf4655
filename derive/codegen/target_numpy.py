"""The NumPy target: a module of formulas, and the runtime that all modules share."""

import keyword

from jinja2.sandbox import SandboxedEnvironment

from derive.codegen.graph import METHODS, TRUE, call, conjuncts
from derive.codegen.listing import (
    LAWS,
    OPERATORS,
    RESTS,
    Dialect,
    Output,
    calls,
    identifiers,
    listing,
    with_names_reused,
)
from derive.codegen.package import Package, described
from derive.codegen.precise import precise_source
from derive.codegen.program import Program, Routine
from derive.core.rendering import banner, render, shipped_files

DOUBLES = Dialect(
    {
        **OPERATORS,
        **calls("np.", ("abs", "sqrt", "exp", "expm1", "log", "log1p", "floor", "where")),
        **calls("rt.special.", ("erf", "erfc", "erfinv")),
        **calls("rt.", (*RESTS, *LAWS, *METHODS, "lambertw", "entry")),
        "max": "np.maximum({all})",
        "min": "np.minimum({all})",
        "or_else": "np.where(np.isfinite({0}), {0}, {1})",
        "first": "{}[0]",
        "second": "{}[1]",
        "length": "np.float64(len({}[0]))",
        "list": "[{all}]",
        "nan": "np.nan",
        "true": "np.True_",
        "false": "np.False_",
    },
    lambda name, captured: f"rt.Body({name}, [{', '.join(captured)}])",
)
_RESERVED = {"np", "rt", "mp", "abs", "int", "len", "max", "min"}


def public_function(routine: Routine) -> dict[str, object]:
    """What the NumPy module and the wrapper of the C file have in common."""
    names = identifiers(routine.arguments, keyword.iskeyword)
    signature = ", ".join(f"{name}: ArrayLike" for name in names.values())
    if len(signature) + len(routine.name) > 100:
        signature = "\n" + "".join(f"    {name}: ArrayLike,\n" for name in names.values())
    passed = [names[name] for name in routine.numbers]
    if routine.columns:
        samples = (f"[{', '.join(names[name] for name in sample)}]" for sample in routine.samples)
        passed.append(f"samples=[{', '.join(samples)}]")
    return {"name": routine.name, "passed": passed, "signature": signature, "about": described(routine, names)}


def write(package: Package, jinja: SandboxedEnvironment) -> Output:
    functions = [public_function(routine) | _computation(routine) for routine in package.routines]
    text = render(jinja, "numpy/module.py.j2", banner=banner(package.name), about=package.about, functions=functions)
    return Output({f"{package.name}.py": text, **shipped_files("numpy/derive_runtime.py")}, {})


def _is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name in _RESERVED


def _computation(routine: Routine) -> dict[str, object]:
    names = identifiers([*routine.numbers, *routine.columns], _is_reserved)
    quick = [_quick(f"_{routine.name}_case_{i}", case, names) for i, case in enumerate(routine.shortcuts, 1)]
    if routine.program:
        quick.append(_quick(f"_{routine.name}_quick", routine.program, names))
    return {
        "inner": [*names.values()],
        "precise": precise_source(routine, names, _is_reserved),
        "quick": quick,
        "span": min((program.span for program in (routine.program, *routine.shortcuts) if program), default=0),
        "tolerance": routine.tolerance,
    }


def _quick(name: str, program: Program, names: dict[str, str]) -> dict[str, object]:
    first = {"value": program.value, "tests": call("list", *conjuncts(program.inside) or [TRUE])}
    first["accurate"] = program.accurate
    later = {"error": program.error, "outside": program.outside}
    inputs = {program.inputs[argument]: identifier for argument, identifier in names.items()}
    code = listing(DOUBLES, name, inputs, program.labels, _is_reserved, **first, **later)
    first_needs = max(i for i, line in enumerate(code.lines, 1) if line.name in map(code.results.get, first))
    return {"code": code, "bodies": [*map(with_names_reused, code.bodies)], "first_needs": first_needs}
