import threading
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import mpmath
import numpy as np
import pytest
import sympy as sp
from mpmath import mp, mpf
from sympy import Rational, Tuple, exp, log, oo

from derive import Problem
from derive.core.finite import Finite
from derive.core.nodes import AtMaximum, Guide, Integral, Root, SampleMax, SampleMin, SampleSum
from derive.core.symbols import bound, symbol
from derive.errors import DeriveError, DomainError
from derive.numeric.cases import evaluate_cases, holds_on_rows
from derive.numeric.evaluate import OutOfTime, certain_sign, enclose, evaluate, holds, time_limit

k, r, y = map(bound, "kry")
x, R, A, B = map(symbol, "xRAB")
TIMES, WITHDRAWN = [0.19, 0.78, 0.96, 1.31, 2.78, 4.85, 6.5, 7.35], [0, 0, 3, 0, 3, 0, 0, 5]
FLUID = {x: TIMES, R: WITHDRAWN, A: 8}
EXPOSURE, LOGS = SampleSum((1 + R) * x**k, [x, R]), SampleSum(log(x), [x])
KERNEL = k**A * exp((k - 1) * LOGS - k) * (1 + EXPOSURE) ** -(A + 1)
MASS = Integral(KERNEL, (k, 0, oo))
MEAN = Integral(k * KERNEL, (k, 0, oo)) / MASS
LIKELIEST = AtMaximum(A * log(k * r) + (k - 1) * LOGS - r * EXPOSURE, Tuple((k, 0, oo), (r, 0, oo)), k)


def fluid_mean(f, high=40):
    def kernel(t):
        rows = [(mpf(str(time)), 1 + withdrawn) for time, withdrawn in zip(TIMES, WITHDRAWN, strict=True)]
        return 10**12 * t**8 * mp.exp(-t) * mp.fprod(z**t for z, _ in rows) / (1 + sum(w * z**t for z, w in rows)) ** 9

    with mp.workdps(22):
        return mp.quad(lambda t: f(t) * kernel(t), [0, min(1, high), high]) / mp.quad(kernel, [0, 1, 40])


def near(got, want, digits=12):
    return abs(got - want) <= abs(want) * 10.0**-digits


def test_summaries_of_a_sample_are_exact():
    spread = SampleSum(x - SampleMin(x, [x]), [x]) / SampleMax(x**2, [x])
    with mp.workdps(40):
        assert near(evaluate(spread, {x: [0.1, Fraction(1, 3), -2]}, 30), mpf(133) / 120, 30)


def test_the_rate_may_be_integrated_out_or_left_in():
    joint = (k * r) ** A * exp((k - 1) * LOGS - k - r * (1 + EXPOSURE))
    both = Integral(k * joint, (r, 0, oo), (k, 0, oo)) / Integral(joint, (r, 0, oo), (k, 0, oo))
    want = fluid_mean(lambda t: t)
    assert near(evaluate(MEAN, FLUID, 12), want)
    assert near(evaluate(both, FLUID, 12), want)
    assert near(evaluate(MEAN, FLUID, 20), want, 20)


@pytest.mark.parametrize("level", ["0.025", "0.9", "1e-9"])
def test_a_quantile_leaves_its_level_below_it(level):
    below = Integral(KERNEL, (k, 0, y)) / MASS
    root = Root(below - Rational(level), Tuple((y, 0, oo)), Tuple(Guide(k, Tuple((k, 0, oo)), KERNEL)))
    assert near(fluid_mean(lambda _: 1, evaluate(root, FLUID, 12)), mpf(level), 11)


def test_a_large_sample_gives_what_its_frequencies_give():
    """One is interpolated, and the other summed row by row. The variance cancels five digits."""
    variance = Integral(k**2 * KERNEL, (k, 0, oo)) / MASS - MEAN**2
    counted = variance.xreplace({LOGS: SampleSum((1 + R) * log(x), [x, R])})
    rows = {x: np.repeat(TIMES, 2000), R: np.zeros(16_000), A: 16_000}
    assert near(evaluate(variance, rows, 12), evaluate(counted, {x: TIMES, R: [1999] * 8, A: 16_000}, 20))


def test_large_sums_that_no_double_tells_apart_are_kept_apart():
    mass, rows = Integral(SampleSum(exp(-B) * x**k, [x]), (k, 1, 2)), np.repeat(TIMES, 80)
    first, second = (evaluate(mass, {x: rows, B: depth}, 10) for depth in (800, 900))
    assert near(first / second, mp.exp(100), 9)


def test_a_logarithm_that_holds_only_a_summary_of_the_rows():
    mass = Integral(exp(SampleSum(log(SampleMax(x, [x]) - B) - x * k, [x])), (k, 0, 1))
    assert near(evaluate(mass, {x: [1, 2], B: 1}, 12), (1 - mp.exp(-3)) / 3)


def test_a_kink_at_each_observation():
    area = Integral(exp(-SampleSum(sp.Abs(x - k), [x])), (k, -oo, oo))
    assert near(evaluate(area, {x: [0, 3]}, 12), 4 * mp.exp(-3))


def test_maximum_likelihood_solves_the_profile_equation():
    shape = float(evaluate(LIKELIEST, FLUID, 12))
    times, weights = np.array(TIMES), (1 + np.array(WITHDRAWN)) * np.array(TIMES) ** shape
    assert near(1 / shape, weights @ np.log(times) / weights.sum() - np.log(times).mean(), 11)


@pytest.mark.parametrize("centre", [0, 10**7])
def test_the_highest_of_several_sharp_peaks(centre):
    """Three observations that lie together outweigh two, and by symmetry their peak is the middle one."""
    likeliest = AtMaximum(-SampleSum(log(1 + (x - k) ** 2), [x]), Tuple((k, -oo, oo)), k - centre)
    assert near(evaluate(likeliest, {x: [centre + row for row in (3, 49, 50, 51, 97)]}, 9), 50, 9)


@pytest.mark.parametrize(("counts", "overdispersed"), [([0, 0, 1, 7, 2, 0, 9], True), ([2, 3, 2, 2, 3, 2], False)])
def test_a_prior_is_fitted_only_to_overdispersed_counts(counts, overdispersed):
    marginal = SampleSum(sp.loggamma(k + x) - sp.loggamma(k) + k * log(r) - (k + x) * log(r + 1), [x])
    prior_mean = AtMaximum(marginal, Tuple((k, 0, oo), (r, 0, oo)), k / r)
    if overdispersed:
        assert near(evaluate(prior_mean, {x: counts}, 12), np.mean(counts))
    else:
        with pytest.raises(DomainError, match="no inner maximum"):
            evaluate(prior_mean, {x: counts}, 12)


@pytest.mark.parametrize("expr", [MEAN, LIKELIEST], ids=["mean", "maximum"])
def test_cases_agree_with_single_values(expr):
    samples = np.random.default_rng(1).weibull(1.5, (40, 8)) * 10.0 ** np.arange(-2, 3).repeat(8)[:, None]
    found = evaluate_cases(expr, FLUID | {x: samples}, 9)
    assert all(near(found[i], evaluate(expr, FLUID | {x: samples[i]}, 12), 9) for i in range(0, 40, 8))


def test_a_case_that_is_refused_costs_no_other():
    tail = Integral(k**-A, (k, 1, oo)) + log(B)
    found = evaluate_cases(tail, {A: [3, 0.5, 2, 2], B: [1, 1, -1, 1]}, conditions=[A < 2.5])
    np.testing.assert_allclose(found, [np.nan, np.nan, np.nan, 1], rtol=1e-9)


def test_a_case_that_cancels_in_doubles_is_done_again():
    np.testing.assert_allclose(evaluate_cases(exp(A) - 1 - A, {A: [1, 1e-20]}), [np.e - 2, 5e-41], rtol=1e-9)


def test_a_formula_takes_cases_and_checks_their_conditions():
    estimator = Problem("exponential-gamma", "squared").estimator
    sums = np.ma.array([9, 9, 1, np.nan, 9], mask=[0, 0, 0, 0, 1])
    found = estimator.evaluate_cases({"alpha": 2, "beta": [1, -1, 3, 1, 1], "n": 10, "s": sums})
    np.testing.assert_allclose(found, [1.2, np.nan, 3, np.nan, np.nan], rtol=1e-12)
    with pytest.raises(DeriveError, match="same length"):
        estimator.evaluate_cases({"alpha": 2, "beta": [1, 2], "n": 10, "s": [9, 9, 1]})
    with pytest.raises(DeriveError, match="one number"):
        estimator(alpha=2, beta=[1, 2], n=10, s=9)


@pytest.mark.parametrize(
    ("rows", "message"), [([1, np.nan], "finite"), (3, "list"), (["1"] * 8, "list"), ([1], "same number")]
)
def test_a_bad_column_is_named(rows, message):
    with pytest.raises(DeriveError, match=message):
        evaluate(EXPOSURE.xreplace({k: A}), FLUID | {x: rows})


def test_a_condition_on_a_column_is_asked_of_each_row():
    assert holds_on_rows(sp.And(x > 0, R >= 0, x <= SampleMax(x, [x])), FLUID)
    assert not holds_on_rows(R > 0, FLUID)


def test_finiteness_is_a_condition():
    finite = Finite(A, Integral(k**-A, (k, 1, oo)))
    assert holds(finite, {A: 1.5})
    assert not holds(finite, {A: 1})


def test_signs_are_certain_or_unknown():
    signs = [certain_sign(e) for e in (exp(-2000), sp.erf(30) - 1, log(6) - log(2) - log(3), log(-sp.S.One))]
    assert signs == [1, -1, None, None]
    assert certain_sign(A - 2 * B, {A: 0.2, B: 0.1}) == 0


def test_a_ball_given_encloses_the_whole_range():
    ball = enclose(A * exp(-A), {A: flint.arb(1, 0.5)})
    assert all(ball.contains(point * np.exp(-point)) for point in (0.5, 1, 1.5))


def test_threads_get_the_same_values_and_leave_no_trace():
    before, expr = (mpmath.mp.prec, flint.ctx.prec), Integral(exp(-A * k**2), (k, 0, 1)) + (1 - sp.erf(A))
    jobs = [({A: shape}, digits) for shape in range(1, 9) for digits in (12, 25)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda job: evaluate(expr, *job), jobs))
    assert together == [evaluate(expr, *job) for job in jobs]
    assert (mpmath.mp.prec, flint.ctx.prec) == before


def test_a_time_limit_binds_only_its_own_block_and_thread():
    found = []
    with time_limit(0):
        with pytest.raises(OutOfTime):
            evaluate(Integral(exp(-A * k), (k, 0, 2)), {A: 1.25})
        other = threading.Thread(target=lambda: found.append(evaluate(Integral(A * k, (k, 0, 2)), {A: 1.25}, 12)))
        other.start()
        other.join()
    assert near(found[0], 2.5)
    assert near(evaluate(Integral(A * k, (k, 0, 2)), {A: 2}, 12), 4)
