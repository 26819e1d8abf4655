import pytest
import sympy as sp
from mpmath import mp, mpf, nstr
from sympy import Abs, Piecewise, Rational, exp, gamma, log, oo, pi, sqrt

from derive.core.nodes import Integral, Sum
from derive.core.symbols import bound, indicator, symbol
from derive.errors import DeriveError, DomainError
from derive.numeric.effort import Unreliable
from derive.numeric.evaluate import evaluate

x, y, k = map(bound, "xyk")
A, B = symbol("A"), symbol("B")
GAMMA = x ** (A - 1) * exp(-B * x)


def check(expr, want, values=None, digits=15):
    got = evaluate(expr, values or {}, digits)
    assert abs(sp.Float(got, 60) - want).evalf(60) <= abs(want) * Rational(1, 10**digits)


def integral(f, low=0, high=oo):
    return Integral(f, (x, low, high))


@pytest.mark.parametrize("shape", ["0.001", "0.5", "13.7", "1e6", "1e9"])
def test_a_variance_at_any_shape(shape):
    mean, square = (integral(x**p * GAMMA) / integral(GAMMA) for p in (1, 2))
    check(square - mean**2, Rational(shape) / Rational("2.3") ** 2, {A: Rational(shape), B: 2.3})


TENTH = Rational(1, 10)
KNOWN = {
    "narrow and far": (integral(exp(-((x - 10**6) ** 2) * 10**6 / 2), -oo), sqrt(2 * pi) / 1000),
    "heavy tail": (integral(x ** Rational(-102, 100), 1), Rational(50)),
    "logarithmic tail": (integral(1 / (x * log(x) ** 2), 2), 1 / log(2)),
    "singular ends": (
        integral(x ** Rational(-99, 100) * (1 - x) ** Rational(-99, 100), 0, 1),
        gamma(TENTH**2) ** 2 / gamma(2 * TENTH**2),
    ),
    "singular at a rounded end": (integral((TENTH - x) ** (TENTH - 1), 0, TENTH), 10 * TENTH**TENTH),
    "singular with a logarithm": (integral(log(1 - x) * (1 - x) ** Rational(-999, 1000), 0, 1), Rational(-(10**6))),
    "cancelling at an end": (integral((exp(-x) - 1 + x) / x ** Rational(5, 2)), gamma(Rational(-3, 2))),
    "three peaks": (
        integral(exp(-((x - 1) ** 2) * 10**6) + exp(-((x - 50) ** 2)) + exp(-((x + 3000) ** 2) * 100), -oo),
        sqrt(pi) * Rational(1101, 1000),
    ),
    "narrow dip": (
        integral((1 - exp(-((x - 1) ** 2) * 10**10)) * exp(-(x**2)), -oo),
        sqrt(pi) - sqrt(pi / (1 + 10**10)) * exp(Rational(-(10**10), 1 + 10**10)),
    ),
    "narrow dip in a tail": (
        integral((1 - exp(-((x - 5) ** 2) * 9999)) * exp(-(x**2)), -oo),
        sqrt(pi) * (1 - exp(Rational(-25 * 9999, 10**4)) / 100),
    ),
    "kink": (integral(Abs(x - 13 * TENTH) * exp(-x)), 3 * TENTH + 2 * exp(-13 * TENTH)),
    "two close jumps": (
        integral(indicator(x * exp(-x) > Rational(367, 1000))),
        sp.LambertW(Rational(-367, 1000)) - sp.LambertW(Rational(-367, 1000), -1),
    ),
    "oscillation": (integral(sp.sin(10 * x) * exp(-x)), Rational(10, 101)),
    "oscillation far out": (
        integral((2 + sp.sin(x)) * exp(-((x - 1) ** 2)), -oo),
        sqrt(pi) * (2 + sp.sin(1) * exp(Rational(-1, 4))),
    ),
    "a probe on a root": (
        integral(x**2 * (2 + sp.sin(x)) * exp(x / 2 - x**2 / 2), -oo),
        sqrt(2 * pi)
        * exp(Rational(1, 8))
        * (Rational(5, 2) + exp(-sp.S.Half) * (sp.sin(sp.S.Half) / 4 + sp.cos(sp.S.Half))),
    ),
    "zero total": (integral((x - 1) * exp(-((x - 1) ** 2)), -oo), sp.S.Zero),
    "reversed ends": (integral(x**2, 3, 0), Rational(-9)),
    "undefined where it is switched off": (integral(indicator(x > 0) * log(x) * exp(-x), -oo), -sp.EulerGamma),
    "an indicator in an inner integral": (Integral(integral(indicator(x < y), 0, 1) ** 2, (y, 0, 1)), Rational(1, 3)),
    "power-law sum": (Sum((k + 1) ** Rational(-11, 10), (k, 0, oo)), sp.zeta(Rational(11, 10))),
    "kinked sum": (Sum(Abs(k - Rational(2001, 2)), (k, 0, 5000)), sum(abs(i - Rational(2001, 2)) for i in range(5001))),
    "zero sum": (Sum((k - 3) * 3**k / sp.factorial(k), (k, 0, oo)), sp.S.Zero),
    "alternating sum": (Sum((-1) ** k / sp.factorial(k), (k, 0, oo)), exp(-1)),
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_values(name):
    check(*KNOWN[name])


def test_a_peak_under_another_terms_tail():
    check(integral(GAMMA * B**A / gamma(A) + exp(-x)), Rational(2), {A: 1e6, B: 1e5})


def test_a_sum_with_two_far_peaks():
    masses = (mean**k * exp(-mean) / sp.factorial(k) for mean in (A, B))
    check(Sum(sum(masses), (k, 0, oo)), Rational(2), {A: 3e6, B: 3.9e6})


def test_jumps_that_cannot_be_listed_are_refused():
    with pytest.raises(DeriveError, match="Piecewise"):
        evaluate(integral(sp.floor(x) * exp(-x)), {})


def test_a_series_whose_sign_alternates_at_these_values():
    check(Sum((-A) ** k / sp.factorial(k), (k, 0, oo)), exp(-120), {A: 120})
    check(log(Sum((-A) ** k / sp.factorial(k), (k, 0, oo))), Rational(-80), {A: 80})


def test_what_an_integral_leaves_of_its_total_is_not_taken_for_zero():
    check(sqrt(pi) - integral(exp(-(x**2)), -A, A), sqrt(pi) * sp.erfc(22), {A: 22})
    with pytest.raises(DeriveError, match="cancel"):
        evaluate(sqrt(pi) - integral(exp(-(x**2)), -A, A), {A: 100}, 12)


def test_a_value_that_may_have_fewer_digits_shows_only_those_that_are_right():
    found = evaluate(integral((x - 10**4) * exp(-((x - 10**4 - 1) ** 2)), -oo), {}, 12, fewest=6)
    shown = len(nstr(found, 15)) - 1
    assert 6 <= shown < 12
    assert abs(found / sqrt(pi) - 1) < 10.0 ** (1 - shown)


def test_a_high_power_of_a_logarithm_is_not_taken_for_divergence():
    # It rises until x is exp(-200), and floating point cannot follow the incomplete function much further.
    found = evaluate(integral(x * exp(B * log(sp.uppergamma(A, x)), evaluate=False), 0, 1), {A: 1e-5, B: 400}, 8)
    truth = 4 * mp.fsum(mp.gammainc(1e-5, mp.exp(-u)) ** 400 * mp.exp(-2 * u) for u in range(100, 340, 4))
    assert abs(found / truth - 1) < 1e-8


def test_an_inner_integral_that_diverges_only_far_out_gives_no_number():
    inner = Integral(A * exp(-y * (A - x)), (y, 0, oo))
    for digits in (6, 12, 13):  # the last finds the attempts in floating point kept
        with pytest.raises(DeriveError, match="diverges|could not be followed"):
            evaluate(integral((1 + x) ** Rational(-3, 2) * inner), {A: 10**45}, digits)


def test_fifty_digits():
    check(integral(log(x) ** 2 * exp(-x)), sp.EulerGamma**2 + pi**2 / 6, digits=50)


@pytest.mark.parametrize("size", [0, 7, 100, 10**5, 10**9])
@pytest.mark.parametrize("chance", ["0.3", "1e-8"])
def test_a_binomial_moment_at_any_size(size, chance):
    p, mass = Rational(chance), sp.binomial(A, k) * B**k * (1 - B) ** (A - k)
    check(Sum(k**2 * mass, (k, 0, A)), size * p * (1 - p) + (size * p) ** 2, {A: size, B: p})


@pytest.mark.parametrize("mean", ["0.001", "7.2", "900", "1e7"])
def test_a_poisson_moment_at_any_mean(mean):
    check(Sum(k * A**k * exp(-A) / sp.factorial(k), (k, 0, oo)), Rational(mean), {A: Rational(mean)})


@pytest.mark.parametrize(
    "expr",
    [
        integral(1 / x, 1), integral(exp(-x) / x), integral(1 / (x * log(x)), 2), integral(1 / (1 - x), 0, 1),
        integral(x / (1 + x**2), -oo), integral(exp(x / 1000 - log(x) ** 2)), integral(exp(exp(x) / 10 - x**2), -oo),
        integral(exp(-x) / (x - A) ** 2), integral(exp(-x) / (x**2 - 2)), integral(exp(-x) / (x**2 - 2 * A * x + A**2)),
        integral(GAMMA / (x + log(x))), integral(x ** (A - B - 1) * exp(-x)),
        integral(exp(-x) / (x + log(x))), integral(Piecewise((oo, x > 100), (1, True)) * exp(-x)),
        integral((exp(A * x) - A * x - 1) * exp(-B * x)), Sum(1 / (k + 1), (k, 0, oo)),
        Sum(exp(k / 1000) / (k + 1) ** 20, (k, 0, oo)), Sum(exp(k**2 / 1000) / sp.factorial(k), (k, 0, oo)),
    ],
    ids=str,
)  # fmt: skip
def test_divergence_is_found(expr):
    with pytest.raises(DomainError, match="diverges"):
        evaluate(expr, {A: 0.3, B: 0.3})


def test_just_inside_the_boundary_of_convergence():
    assert abs(evaluate(integral(x ** (-A), 1), {A: 1.0000001}) / mpf(10**7) - 1) < 1e-15


BARELY_FINITE = [
    integral(x ** (A - 1) * exp(-x)), integral(x**A / (x + x**2), 0, 1), integral(x ** (-A) / (1 + x), 1),
    integral((1 - x) ** (A - 1), 0, 1), integral(exp(A * log(x) - x) / x), Sum(k ** (-A - 1), (k, 1, oo)),
]  # fmt: skip


@pytest.mark.parametrize("expr", BARELY_FINITE, ids=str)
def test_a_tail_that_only_looks_level_is_not_taken_for_divergence(expr):
    """Each is 1/A + O(1). The second value of A tilts the tail by less than the furthest probe can see."""
    check(A * expr, 1, {A: 1e-60})
    with pytest.raises(Unreliable):
        evaluate(expr, {A: 1e-300})


def test_a_peak_beyond_the_precise_probes_is_not_taken_for_divergence():
    with pytest.raises(Unreliable):
        evaluate(integral(GAMMA), {A: 1e130, B: 1})


@pytest.mark.parametrize("scale", [1e-140, 1e25, 1e60, 1e140, 1e200])
def test_a_break_is_found_at_any_scale(scale):
    check(integral(indicator(16 * x / (x**2 / A + A) > 7) / x), 2 * sp.acosh(Rational(8, 7)), {A: scale}, digits=12)
