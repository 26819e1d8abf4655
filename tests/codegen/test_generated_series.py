"""LINEX for a reliability is derived as a series that alternates. Generated code must not cancel with it."""

from functools import cache

import numpy as np
import pytest
import sympy as sp
from generated_runners import c_library, c_values, python_module, r_values, r_vector
from mpmath import mp, mpf

from derive.calculus.facts import Facts
from derive.codegen.generate import TARGETS
from derive.codegen.moment_series import moment_series
from derive.codegen.package import package
from derive.core.nodes import Integral, Sum
from derive.core.rendering import environment, write_files
from derive.core.symbols import bound, symbol
from derive.numeric.symbolic import hyperu
from derive.study.problem_file import from_table

QUANTITIES = ["estimator", "posterior_risk"]
# The arguments alpha, beta, c, n, s and t.
POINTS = [
    *((2, 3, c, 12, 9, 0.7) for c in (1e-9, 5, 25, 100, 400, -25, -200)),
    *((2, 3, c, 1e6, 8e5, 0.3) for c in (1e-3, 40, 60)),
    (0.5, 1, 300, 1, 2, 0.1),
    (2, 3, 3, 500, 100, 20),  # a reliability of 1e-39
    (6, 1, -346, 77, 22.4, 9),  # the integrand has a second, lower peak where the reliability is near 1
]
COLUMNS = np.array(POINTS, float).T


@cache
def exact():
    """From the series itself, with digits to spare."""
    rows = []
    for alpha, beta, c, n, s, t in (map(mpf, point) for point in POINTS):
        with mp.workdps(120 + int(max(c, 0))):
            moments = [(1 + j * t / (beta + s)) ** -(alpha + n) for j in range(4 * int(abs(c)) + 90)]
            logarithm = mp.log(mp.fsum((-c) ** j / mp.factorial(j) * m for j, m in enumerate(moments)))
            rows.append([-logarithm / c, c * moments[1] + logarithm])
    return np.array(rows, float).T


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("series")
    contents = package(from_table({"name": "series", "model": "reliability", "loss": "linex"}), QUANTITIES)
    for target in ("c", "r"):
        write_files(out, TARGETS[target](contents, environment()).files)
    return out


def test_numpy_is_right_at_any_asymmetry(folder):
    module = python_module(folder / "series.py")
    np.testing.assert_allclose([getattr(module, name)(*COLUMNS) for name in QUANTITIES], exact(), rtol=1e-10)


def test_the_estimator_needs_only_doubles(folder):
    module = python_module(folder / "series.py")
    module.rt.Formula.precisely = lambda *arguments, sample: np.nan
    np.testing.assert_allclose(module.estimator(*COLUMNS), exact()[0], rtol=1e-10)


@pytest.mark.c
def test_c_is_right_at_any_asymmetry(folder):
    library = c_library(folder / "series.c", "-O0")
    np.testing.assert_allclose([c_values(library, f"series_{q}", COLUMNS) for q in QUANTITIES], exact(), rtol=1e-10)


@pytest.mark.r
def test_r_is_right_at_any_asymmetry(folder):
    calls = [f"{name}({', '.join(map(r_vector, COLUMNS))})" for name in QUANTITIES]
    np.testing.assert_allclose(r_values(folder / "series.R", calls), exact(), rtol=1e-10)


A, B, c = map(symbol, "ABc")
j = bound("j")
Y = B + j / 2
MOMENTS = {
    "gamma": (1 + j / B) ** -A * sp.exp(-j / 3),
    "cut_above": sp.lowergamma(A, 3 * Y) / Y**A,
    "cut_below": sp.uppergamma(A, Y / 4) / Y**A,
    "cut_twice": (sp.uppergamma(A, Y / 4) - sp.uppergamma(A, 3 * Y)) / Y**A,
    "inverse_gamma": (3 / Y) ** (A / 2) * sp.besselk(A, 2 * sp.sqrt(3 * Y)),
    "mean_life": (Y / 3) ** (A / 2) * sp.besselk(A, 2 * sp.sqrt(3 * Y)),
    "beta": sp.hyper([A], [A + B], -j / 2),
    "beta_prime": hyperu(A, B, Y),
    "pareto": sp.expint(A, Y),
}


@pytest.mark.parametrize("name", MOMENTS)
def test_the_table_gives_back_the_integral(name):
    term, values = (-c) ** j / sp.factorial(j) * MOMENTS[name], {A: sp.Rational(7, 2), B: sp.Rational(9, 4), c: 2}
    integral = moment_series(Sum(term, (j, 0, sp.oo)), Facts([A > 0, B > 0])).integral().xreplace(values)
    constant, integral = integral.as_independent(Integral)
    ((v, low, high),) = integral.limits
    area = float(constant) * mp.quad(sp.lambdify(v, integral.function, "mpmath"), [float(low), float(high)])
    terms = sp.lambdify(j, term.xreplace(values), [{"hyperu": mp.hyperu}, "mpmath"])
    assert area == pytest.approx(mp.fsum(terms(mpf(k)) for k in range(24)), rel=1e-10)
