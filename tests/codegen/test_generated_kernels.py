"""The error bounds rest on a table of each function's own error. Here that table is measured, in every language."""

import ctypes
import random
from functools import cache

import numpy as np
import pytest
from derive.templates.c.derive_loader import FLAGS
from derive.templates.numpy import derive_runtime
from generated_runners import c_library, c_values, r_values, r_vector
from mpmath import mp, mpf
from scipy import special

from derive.codegen import target_c, target_r
from derive.codegen.bounds import LIBRARY_ERROR, OWN_ERROR
from derive.core.rendering import shipped_files, write_files

UNIT = 2.0**-53
source = random.Random(1)


def decades(low, high):
    return 10 ** source.uniform(low, high)


def signed(low, high):
    return source.choice([decades(low, high), decades(-1.3, 0), -decades(-1.3, -0.01), -decades(low, -0.01)])


def size():
    return source.choice([decades(-3, 10), source.uniform(0, 32)])


def shape_and_step():
    x = size()
    return x, source.choice([x * signed(-9, 3), decades(-8, 1)])


def near_centre(high):
    shape = decades(0, high)
    return shape, shape * np.exp(source.gauss(0, 3) / max(shape, 4) ** 0.5)


def beta_point():
    p, q = decades(-1, 3), decades(-1, 3)
    return p, q, source.betavariate(p + 1, q + 1)


def gamma_below(shape, x):
    return x**shape * mp.exp(-x) / mp.gamma(shape + 1) * mp.hyp1f1(1, shape + 1, x, maxterms=10**6)


def beta_below(p, q, x):
    return mp.betainc(p, q, 0, x, regularized=True)


def inverse(function, start, *arguments):
    *shapes, level = arguments
    x = mpf(start(*map(float, arguments)))
    return mp.findroot(lambda t: function(*shapes, t) - level, (x, x * (1 - 1e-9)), tol=1e-70)


def student_below(df, x):
    return 0.5 + mp.sign(x) * beta_below(0.5, df / 2, x * x / (df + x * x)) / 2


DEFINITIONS = {
    "log": (lambda: [source.choice([decades(-30, 30), 1 + signed(-12, 0)])], mp.log),
    "log1p": (lambda: [signed(-20, 20)], lambda x: mp.log(1 + x)),
    "exp": (lambda: [source.choice([signed(-9, 2.5), -decades(0, 2.5)])], mp.exp),
    "expm1": (lambda: [source.choice([signed(-20, 2), -decades(0, 3)])], lambda x: mp.exp(x) - 1),
    "log1p_rest": (lambda: [signed(-20, 9)], lambda x: x - mp.log(1 + x)),
    "expm1_rest": (lambda: [source.choice([signed(-20, 2), -decades(0, 3)])], lambda x: mp.exp(x) - 1 - x),
    "digamma_rest": (lambda: [size()], lambda x: mp.log(x) - mp.psi(0, x)),
    "lgamma_rest": (shape_and_step, lambda x, p: mp.loggamma(x + p) - mp.loggamma(x) - p * mp.psi(0, x)),
    "stirling_rest": (lambda: [size()], lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2),
    "hurwitz": (lambda: [source.choice([2, 3, 4]), size()], lambda k, x: abs(mp.psi(int(k - 1), x)) / mp.gamma(k)),
    "kummer_rest": (
        lambda: [decades(-2, 9), decades(-2, 9), source.choice([1, -1]) * decades(-6, 1.2)],
        lambda p, q, z: mp.log(mp.hyp1f1(p, p + q, z)) - z * p / (p + q),
    ),
    "erf": (lambda: [signed(-12, 1)], mp.erf),
    "erfc": (lambda: [signed(-3, 1.3)], mp.erfc),
    "erfinv": (lambda: [source.choice([signed(-12, -0.01), 1 - decades(-12, -1)])], mp.erfinv),
    "lambertw": (lambda: [source.choice([decades(-9, 9), -decades(-9, -0.5)])], mp.lambertw),
    "gamma_below": (lambda: near_centre(6.5), gamma_below),
    "gamma_above": (lambda: near_centre(6.5), mp.extradps(60)(lambda *x: 1 - gamma_below(*x))),
    "beta_below": (beta_point, beta_below),
    "gamma_quantile": (
        lambda: [decades(-1, 3), source.random()],
        lambda *x: inverse(gamma_below, special.gammaincinv, *x),
    ),
    "beta_quantile": (
        lambda: [decades(0, 2), decades(0, 2), source.random()],
        lambda *x: inverse(beta_below, special.betaincinv, *x),
    ),
    "student_quantile": (
        lambda: [decades(0, 4.5), source.choice([source.random(), decades(-9, -1), 0.5 + signed(-14, -2) / 3])],
        lambda *x: inverse(student_below, special.stdtrit, *x),
    ),
}


@cache
def table(name):
    """Arguments, true values, and the error that the bounds allow at each."""
    source.seed(name)
    draw, definition = DEFINITIONS[name]
    rows = [draw() for _ in range(25 if name in LIBRARY_ERROR else 250)]
    with mp.workdps(50 if name.endswith(("below", "above", "quantile")) else 90):
        exact = [definition(*map(mpf, row)) for row in rows]
        if name in OWN_ERROR:
            allowed = [OWN_ERROR[name] * abs(y) for y in exact]
        else:
            allowed = [
                LIBRARY_ERROR[name] * sensitivity(definition, row, y) for row, y in zip(rows, exact, strict=True)
            ]
    columns, allowed = np.array(rows, float).T, np.array(allowed, float)
    if name == "lgamma_rest":
        allowed *= np.maximum(1, columns[0] / columns.sum(axis=0))
    return columns, exact, (allowed + (4 * OWN_ERROR[name] if name == "stirling_rest" else 0)) * UNIT


def sensitivity(definition, row, y):
    moved = ([mpf(x) * (1 - mpf(1e-15) * (i == j)) for j, x in enumerate(row)] for i in range(len(row)))
    return abs(y) + sum(abs(definition(*point) - y) * 1e15 for point in moved)


@cache
def tails_of_single_laws():
    """As an integral asks for them: points on both sides of the reach of the uniform expansion, out to far tails."""
    tables = []
    for p, q, side in [
        (4, 30, -1),
        (11, 12, -1),
        (700, 25.5, -1),
        (150, 400, -1),
        (13, 0, 1),
        (90, 0, -1),
        (2e4, 0, 1),
    ]:
        name = "beta_below" if q else "gamma_below" if side < 0 else "gamma_above"
        definition, shapes = DEFINITIONS[name][1], [p, q] if q else [p]
        odds = p / (q or 1) * np.exp(np.array([-13, -9, -4, -2, 0, 0.3, 2.2, 5]) * sum(1 / x for x in shapes) ** 0.5)
        rows = [[*shapes, x] for x in (odds / (1 + odds) if q else odds)]
        with mp.workdps(40):
            exact = [definition(*map(mpf, row)) for row in rows]
            allowed = [sensitivity(definition, row, y) for row, y in zip(rows, exact, strict=True)]
        allowed = LIBRARY_ERROR[name] * UNIT * np.array(allowed, float)
        tables.append(((p, q, side), np.array(rows)[:, -1], np.array(exact, float), allowed))
    return tables


def check(name, got):
    _, exact, allowed = table(name)
    answered = ~np.isnan(got)
    errors = np.array([abs(x - y) for x, y in zip(got, exact, strict=True)], float)
    assert answered.mean() > (0.8 if name == "kummer_rest" else 0.99), name
    assert np.max((errors / allowed)[answered]) <= 1, name


def check_balls(name, high, low, error):
    with mp.workdps(90):
        for hi, lo, radius, y in zip(high, low, error, table(name)[1], strict=True):
            widest = (1e-19 if name in LIBRARY_ERROR else 1e-26) * (abs(y) + (name in ("stirling_rest", "kummer_rest")))
            assert abs(mpf(hi) + lo - y) - 1e-32 * abs(y) <= radius <= widest, name


def test_every_function_in_the_table_is_measured():
    assert set(DEFINITIONS) == {*OWN_ERROR, *LIBRARY_ERROR}


@pytest.mark.parametrize("name", DEFINITIONS)
def test_numpy_functions_keep_within_their_stated_error(name):
    function = getattr(derive_runtime, name, None) or getattr(np, name, None) or getattr(special, name)
    with np.errstate(all="ignore"):
        check(name, function(*table(name)[0]))


@pytest.mark.c
@pytest.mark.parametrize("flags", [["-O0"], [*FLAGS, "-march=native"]], ids=["plain", "fused"])
def test_c_functions_keep_within_their_stated_error(tmp_path, flags):
    def exported(title, name, dialect, wrap="{}", end=""):
        arguments = [f"x{i}" for i in range(len(table(name)[0]))]
        call = dialect.spellings[name].format(all=", ".join(map(wrap.format, arguments)))
        return f"double {title}(double {', double '.join(arguments)}) {{ return {call}{end}; }}\n"

    doubles, balls = ([name for name in DEFINITIONS if name in d.spellings] for d in (target_c.DOUBLES, target_c.BALLS))
    code = "".join(exported(f"of_{name}", name, target_c.DOUBLES) for name in doubles)
    for name in balls:
        for part in ("hi", "lo", "error"):
            code += exported(f"{part}_{name}", name, target_c.BALLS, "exactly({})", f".{part}")
    code += "void at_once(int n, double p, double q, double side, double *x) { tails_at(n, p, q, side, x, x + n); }\n"
    write_files(tmp_path, shipped_files("c/derive_runtime.h"))
    (tmp_path / "kernels.c").write_text(f'#include "derive_runtime.h"\n{code}')
    built = c_library(tmp_path / "kernels.c", *flags)
    for name in doubles:
        check(name, c_values(built, f"of_{name}", table(name)[0]))
    for name in balls:
        check_balls(name, *(c_values(built, f"{part}_{name}", table(name)[0]) for part in ("hi", "lo", "error")))
    for law, points, exact, allowed in tails_of_single_laws():
        both = np.r_[points, points]
        built.at_once(points.size, *map(ctypes.c_double, law), ctypes.c_void_p(both.ctypes.data))
        assert np.all(np.abs(both[points.size :] - exact) <= allowed), law


@pytest.mark.r
def test_r_functions_keep_within_their_stated_error(tmp_path):
    def call(name, dialect, wrap="{}"):
        return dialect.spellings[name].format(all=", ".join(wrap.format(r_vector(x)) for x in table(name)[0]))

    (path,) = write_files(tmp_path, shipped_files("r/derive_runtime.R"))
    doubles, balls = ([name for name in DEFINITIONS if name in d.spellings] for d in (target_r.DOUBLES, target_r.BALLS))
    calls = [call(name, target_r.DOUBLES) for name in doubles]
    calls += [f"unlist({call(name, target_r.BALLS, '.ball({})')})" for name in balls]
    values = r_values(path, [f"suppressWarnings({call})" for call in calls])
    for name, got in zip(doubles, values, strict=False):
        check(name, got)
    for name, got in zip(balls, values[len(doubles) :], strict=True):
        check_balls(name, *got.reshape(3, -1))
