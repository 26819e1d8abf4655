"""Each kind of implicit result and each special function, in every target, against mpmath on the definition."""

import ctypes
from functools import cache

import numpy as np
import pytest
import sympy as sp
from generated_runners import c_library, python_module, r_values, r_vector
from mpmath import mp, mpf

from derive.codegen.generate import TARGETS
from derive.codegen.package import Package
from derive.codegen.program import Roles, routine
from derive.core import nodes
from derive.core.explanation import Condition, phrase
from derive.core.finite import Finite
from derive.core.rendering import environment, write_files
from derive.core.symbols import bound, symbol
from derive.formula import Formula
from derive.numeric.symbolic import hyperu

A, B, c, x = map(symbol, "ABcx")
t, u, a = map(bound, "tua")
POSITIVE, LINE = sp.Tuple((a, 0, sp.oo)), sp.Tuple((a, -sp.oo, sp.oo))
KERNEL = t ** (A - 1) * sp.exp(-B * t)
GUIDES = sp.Tuple(nodes.Guide(t, sp.Tuple((t, 0, sp.oo)), KERNEL))
ROWS = [0.4, 1.9, 1.1, 30.0, 1.9]


def mean_of(g):
    return nodes.Integral(g * KERNEL, (t, 0, sp.oo)) / nodes.Integral(KERNEL, (t, 0, sp.oo))


def below(shape, point):
    return mp.gammainc(shape, 0, point, regularized=True)


def densest_lower(A, B):
    def misses(low, high):
        return (A - 1) * mp.log(low / high) - low + high, below(A, high) - below(A, low) - mpf(9) / 10

    return mp.findroot(misses, (A - 1.6 * A**0.5, A + 1.5 * A**0.5))[0] / B


def cauchy_mean(B):
    def moment(k):
        return mp.quad(
            lambda m: m**k * mp.exp(-B * m * m) / mp.fprod(1 + (m - y) ** 2 for y in ROWS), [-60, 0, 2, 30, 90]
        )

    return moment(1) / moment(0)


def laplace_mean(B, c):
    def moment(k):
        def density(m):
            return mp.exp(B * (30 - mp.fsum(max(abs(m - y), c) for y in ROWS)))  # near 1, as quad needs

        return mp.quad(lambda m: m**k * max(m, 1) * density(m), [-mp.inf, *ends, mp.inf])

    ends = sorted({1, *(y + side * c for y in ROWS for side in (-1, 1))})
    return moment(1) / moment(0)


WELLS = ((a - 1) * (a - 30)) ** 2 + c * a
COMB = (sp.frac(a) - sp.S.Half) ** 2 + c * (a - 20) ** 2  # the scan lands nearer the bottom of many shallower dips
CAUCHY = sp.exp(-B * t**2 - nodes.SampleSum(sp.log(1 + (t - x) ** 2), [x]))
LAPLACE = sp.Max(t, 1) * sp.exp(-B * nodes.SampleSum(sp.Max(sp.Abs(t - x), c), [x]))
NOTCH = nodes.Integral((1 - sp.exp(-c * (a - t) ** 2)) * sp.exp(-B * (t - A) ** 2), (t, -sp.oo, sp.oo))
BINOMIAL = sp.gamma(A + 1) / (sp.gamma(t + 1) * sp.gamma(A - t + 1)) * c**t * (1 - c) ** (A - t)
DENSITY, REACHED = KERNEL.subs(t, a), sp.lowergamma(A, B * a) / sp.gamma(A)
# Each expression with its value, and points that are its arguments in order.
CASES = {
    "variance": (mean_of(t**2) - mean_of(t) ** 2, lambda A, B: A / B**2, [(3, 2), (0.05, 1e-4), (1e9, 1e7)]),
    "kink": (
        mean_of(sp.Max(t - c, 0)),
        lambda A, B, c: (mp.gammainc(A + 1, B * c) / B - c * mp.gammainc(A, B * c)) / mp.gamma(A),
        [(40, 20, 2.1), (3, 1, 60), (900, 30, 1e-3)],
    ),
    "empty": (
        1 + nodes.Integral(t ** (A - 1), (t, 0, sp.Max(0, B - 1))),
        lambda A, B: 1 + max(0, B - 1) ** A / A,
        [(3, 0.5), (3, 2.5)],
    ),
    "nested": (
        nodes.Integral(u ** (A - 1) * (1 - u) * nodes.Integral(t**B * sp.exp(-t / u), (t, 0, sp.oo)), (u, 0, 1)),
        lambda A, B: mp.gamma(B + 1) * mp.beta(A + B + 1, 2),
        [(2, 3), (500, 90)],
    ),
    "mixture": (
        nodes.Integral(sp.exp(-(t**2)) + sp.exp(-B * (t - A) ** 2), (t, -sp.oo, sp.oo)),
        lambda A, B: mp.sqrt(mp.pi) * (1 + B**-0.5),
        [(1000, 1e4)],
    ),
    "second_peak": (
        nodes.Integral(t ** (A - 1) * sp.exp(-t + c * sp.exp(-B * t)), (t, 0, sp.oo)),
        lambda A, B, c: mp.gamma(A) * mp.fsum(c**k / mp.factorial(k) * (1 + k * B) ** -A for k in range(700)),
        [(83, 0.38, 346), (83, 0.38, 3)],
    ),
    "divergent": (
        nodes.Integral((1 + t) ** -A, (t, 0, sp.oo)),
        lambda A: 1 / (A - 1) if A > 1 else mp.nan,
        [(1.5,), (1,)],
    ),
    "counts": (nodes.Sum(t**2 * BINOMIAL, (t, 0, A)), lambda A, c: A * c * (1 - c + A * c), [(7, 0.3), (2000, 0.01)]),
    "alternating": (nodes.Sum((c - 3) ** t / sp.factorial(t), (t, 0, sp.oo)), lambda c: mp.exp(c - 3), [(1,), (9,)]),
    "narrow_bump": (
        nodes.Integral(sp.erfc(B * (t - A)) * sp.erfc(B * (A - t)), (t, -sp.oo, sp.oo)),
        lambda A, B: mp.sqrt(8 / mp.pi) / B,
        [(1000, 1e3)],
    ),
    "heavy_sum": (
        nodes.Sum(sp.gamma(t + A) / sp.gamma(t + A + B + 1), (t, 0, sp.oo)),
        lambda A, B: mp.gamma(A) / (B * mp.gamma(A + B)),
        [(2, 1.5), (300, 40)],
    ),
    "root": (nodes.Root(mean_of(a - t), POSITIVE, GUIDES), lambda A, B: A / B, [(3, 2), (1e6, 1e-3)]),
    "flat_root": (nodes.Root(sp.Max(a - B, 0) + sp.Min(a - A, 0), POSITIVE, GUIDES), lambda A, B: mp.nan, [(1, 2)]),
    "whole_root": (
        nodes.WholeRoot(a / A - c, POSITIVE, sp.Tuple()),
        lambda A, c: mp.ceil(A * c),
        [(10, 0.5), (10, 0.51), (1e6, 0.25)],
    ),
    "deepest_well": (
        nodes.Minimiser(WELLS, LINE, sp.Tuple(WELLS.diff(a)), sp.Tuple()).subs(c, c - 1),
        lambda c: (
            mp.findroot(lambda y: 2 * (y - 1) * (y - 30) * (2 * y - 31) + c - 1, 1 if c > 1 else 30)
            if c != 1
            else mp.nan
        ),
        [(1.5,), (0.5,), (1,)],
    ),
    "many_dips": (
        nodes.Minimiser(COMB, LINE, sp.Tuple(), sp.Tuple()),
        lambda c: mp.nan,
        [(1e-6,)],
    ),
    "at_maximum": (
        nodes.AtMaximum(A * sp.log(a) - B * a, POSITIVE, sp.exp(-c * a)),
        lambda A, B, c: mp.exp(-c * A / B),
        [(3, 2, 1), (1e5, 1e7, 50)],
    ),
    "at_maximum_on_an_edge": (
        nodes.AtMaximum(-((a - A) ** 2), sp.Tuple((a, 0, 1)), a),
        lambda A: A if A < 1 else mp.nan,
        [(0.25,), (2,)],
    ),
    "at_maximum_of_two": (
        nodes.AtMaximum(A * sp.log(a) - a * (B + (t - c) ** 2), sp.Tuple(*POSITIVE, (t, -sp.oo, sp.oo)), a * t),
        lambda A, B, c: A / B * c,
        [(30, 2, 1.5)],
    ),
    "supremum": (
        nodes.Supremum(a * sp.exp(-a), sp.Tuple((a, 0, B))),
        lambda B: min(B, 1) / mp.exp(min(B, 1)),
        [(0.5,), (40,)],
    ),
    "densest": (nodes.DensestLower(DENSITY, POSITIVE, REACHED, sp.Rational(9, 10), GUIDES), densest_lower, [(12, 3)]),
    "sample": (
        nodes.Integral(t * CAUCHY, (t, -sp.oo, sp.oo)) / nodes.Integral(CAUCHY, (t, -sp.oo, sp.oo))
        - nodes.SampleMin(x, [x]),
        lambda B: cauchy_mean(B) - mpf(0.4),
        [(0.01,)],
    ),
    "kinks_at_rows": (
        nodes.Integral(t * LAPLACE, (t, -sp.oo, sp.oo)) / nodes.Integral(LAPLACE, (t, -sp.oo, sp.oo)),
        laplace_mean,
        [(2, 0.25)],
    ),
    "notch": (
        nodes.Minimum(NOTCH, LINE, sp.Tuple(), sp.Tuple()),
        lambda A, B, c: mp.sqrt(mp.pi / B) - mp.sqrt(mp.pi / (B + c)),
        [(0.5, 1e5, 1e-3), (0.5, 1, 1e4)],
    ),
    "digits_of_a_root": (nodes.Root(a**3 - A, POSITIVE, sp.Tuple()) ** 3 - A + c, lambda A, c: c, [(2, 1e-12)]),
    "far_margin": (
        sp.Piecewise((1, nodes.Margin(c - sp.log(1 + a), POSITIVE) >= 0), (2, True)),
        lambda c: 2,
        [(200,)],
    ),
    "overflow": (
        sp.log((sp.exp(A * B) - 1) / (sp.exp(A * (B - c)) - 1)) + 1 / (1 + sp.exp(A * B)),
        lambda A, B, c: mp.log(mp.expm1(A * B) / mp.expm1(A * (B - c))) + 1 / (1 + mp.exp(A * B)),
        [(0.2, 1e5, 0.8), (1e-9, 2, 1)],
    ),
    "any_gamma": (sp.gamma(A - B), lambda A, B: mp.gamma(A - B), [(5, 1.5), (1, 1.5), (1, 2.25), (0.5, 40.75)]),
    "bessel": (
        sp.besselk(A + 1, B) / sp.besselk(A, B),
        lambda A, B: mp.besselk(A + 1, B) / mp.besselk(A, B),
        [(0.5, 1), (145, 3), (270, 200)],
    ),
    "tricomi": (hyperu(A, B, c), mp.hyperu, [(2, 0.5, 3), (40, 7, 0.02)]),
    "gauss": (
        sp.hyper([A, B], [A + B + 1], -c),
        lambda A, B, c: mp.hyp2f1(A, B, A + B + 1, -c),
        [(2, 3, 50), (300, 20, 0.4)],
    ),
    "kummer": (sp.hyper([A], [B], c), mp.hyp1f1, [(7, 0.5, 3), (2, 9, 120)]),
}
# Their NaN is right, and mpmath takes seconds to agree.
TIMID = {"flat_root", "divergent", "deepest_well", "many_dips", "at_maximum_on_an_edge"}


@cache
def exact(name):
    _, definition, points = CASES[name]
    with mp.workdps(25):
        return [float(definition(*map(mpf, point))) for point in points]


def has_rows(name):
    return name in ("sample", "kinks_at_rows")


def check(name, got):
    closed = not CASES[name][0].has(*nodes.IMPLICIT)
    assert list(got) == pytest.approx(exact(name)[: len(got)], rel=2e-13 if closed else 1e-10, abs=0, nan_ok=True), name


def formula(name, expr, *more):
    positive = [Condition(s > 0, phrase("it is assumed"), given=True) for s in (A, B, c) if expr.has(s)]
    return routine(name, name, Formula.derived(name, expr, {}, [*positive, *more]), Roles(symbol("a"), (), {"c"}, None))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    routines = [formula(name, expr) for name, (expr, _, _) in CASES.items()]
    routines.append(formula("conditional", A, Condition(Finite(A, CASES["divergent"][0]), phrase("it must exist"))))
    out = tmp_path_factory.mktemp("methods")
    for target in ("c", "r"):
        output = TARGETS[target](Package("methods", [], routines, {}), environment())
        assert not output.left_out
        write_files(out, output.files)
    return out


@pytest.mark.parametrize("name", CASES)
def test_numpy(folder, name):
    module = python_module(folder / "methods.py")
    if name in TIMID:
        module.rt.Formula.precisely = lambda *arguments, sample: np.nan
    check(name, getattr(module, name)(*np.array(CASES[name][2], float).T, *[ROWS] * has_rows(name)))


@pytest.mark.parametrize("name", ["empty", "counts", "alternating", "whole_root", "supremum", "tricomi"])
def test_mpmath_alone(folder, name):
    compute = getattr(python_module(folder / "methods.py"), f"_{name}").precisely
    check(name, [compute(*CASES[name][2][0])])


@pytest.mark.c
def test_c(folder):
    library = c_library(folder / "methods.c", "-O0")

    def call(name, point):
        function = getattr(library, f"methods_{name}")
        function.restype = ctypes.c_double
        rows = [(ctypes.c_double * len(ROWS))(*ROWS), ctypes.c_size_t(len(ROWS))] if has_rows(name) else []
        return function(*map(ctypes.c_double, point), *rows)

    for name, (_, _, points) in CASES.items():
        check(name, [call(name, point) for point in points])
    np.testing.assert_array_equal([call("conditional", [A]) for A in (2, 1)], [2, np.nan])


@pytest.mark.r
def test_r(folder):
    def call(name, points):
        columns = [*zip(*points, strict=True), *([ROWS] if has_rows(name) else [])]
        return f"{name}({', '.join(map(r_vector, columns))})"

    calls = [call(name, points) for name, (_, _, points) in CASES.items()]
    # With 32 digits these scans take seconds to give up again, by the code that "deepest_well" runs.
    give_up = "function(...) list(value = list(hi = NaN, error = NaN), inside = FALSE)"
    for name in ("many_dips", "at_maximum_on_an_edge"):
        calls[0] = f"{{environment({name})$.careful <- {give_up}; {calls[0]}}}"
    *values, conditional = r_values(folder / "methods.R", [*calls, "conditional(c(2, 1))"])
    for name, got in zip(CASES, values, strict=True):
        check(name, got)
    np.testing.assert_array_equal(conditional, [2, np.nan])
