"""Expectations that are infinite only through values of a parameter at which the posterior has almost no weight."""

import math

import pytest
from scipy.integrate import dblquad

from derive import DeriveError, DomainError, Problem

PRIOR = {"r": "Gamma(shape=2, rate=1)", "b": "Gamma(shape=3, rate=2)"}
DATA = {"n": 5, "s": 4}  # r is Gamma(7, rate=5), and b keeps its prior
BUMP = "(b/m/(1 + (b/m)^2))"  # at most 1/2, at b = m


def estimator(loss, estimand, **priors):
    keys = {"prior": PRIOR | priors, "loss": loss, "estimand": estimand}
    return Problem(likelihood="Exponential(rate=r)", assume=["m > 0"] if "/m" in estimand else [], **keys).estimator


def mean(function):
    def integral(f):
        return dblquad(lambda r, b: f(r, b) * r**6 * b**2 * math.exp(-5 * r - 2 * b), 0, 30, 0, 90, epsabs=1e-14)[0]

    return integral(function) / integral(lambda r, b: 1)


def test_linex_needs_its_inner_condition_at_every_outer_value():
    """The inner integral is finite if 5 + c*BUMP > 0, which holds for all b just if c > -10."""
    linex = estimator("linex", f"sqrt(1 + r^2)*{BUMP}")
    expected = math.log(mean(lambda r, b: math.exp(6 * math.hypot(1, r) * b / 10 / (1 + (b / 10) ** 2)))) / 6
    assert linex(c=-6, m=10, **DATA) == pytest.approx(expected, rel=1e-9)
    for m in (1e4, 1e25, 1e200):
        with pytest.raises(DomainError, match=r"needs inf\(.* for 0 < b < oo\) >= 0"):
            linex(c=-10.001, m=m, **DATA)
    with pytest.raises(DeriveError, match="reliably"):
        linex(c=-10, m=1e25, **DATA)
    assert list(map(math.isnan, linex.evaluate_cases({"c": [-6, -12], "m": 1e25, **DATA}))) == [False, True]


@pytest.mark.parametrize("loss", ["squared", "absolute", "max(a - theta, (theta - a)^3)"])
def test_a_power_that_has_no_mean_far_out(loss):
    """E[r^(-p)] is infinite from p = 7 on, and here p reaches 8."""
    with pytest.raises(DomainError, match="must be finite"):
        estimator(loss, f"r^(-16*{BUMP})/(1 + r)")(m=1e25, **DATA)


def test_a_region_far_out_in_two_parameters():
    linex = estimator("linex", f"r*{BUMP}*{BUMP.replace('b', 'd')}", d=PRIOR["b"])
    with pytest.raises(DomainError, match="must be finite"):
        linex(c=-20.1, m=1e25, **DATA)


def test_a_condition_that_fails_only_beyond_any_double():
    linex = estimator("linex", "r", r="Gamma(shape=2, rate=b*exp(-b) + 9/(1 + log(1 + b)/10^5))")
    with pytest.raises(DomainError, match="c >= -s"):
        linex(c=-6, **DATA)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_outer_tail_may_rise_again(loss):
    with pytest.raises(DomainError, match="c <= 0"):
        estimator(loss, "exp(c*b^2)/(1 + r + b*r^2)")(c=1e-25, **DATA)


def test_that_tail_is_harmless_where_it_falls():
    expected = mean(lambda r, b: math.exp(-(b**2)) / (1 + r + b * r**2))
    assert estimator("squared", "exp(c*b^2)/(1 + r + b*r^2)")(c=-1, **DATA) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("exponent", ["c*v^2 - u - v", "u*(3*c*v/(1 + c^2*v^2) - 1) - v"])
def test_a_joint_kernel_that_is_improper_far_out(exponent):
    keys = {"parameter": ["u", "v"], "support": ["u > 0", "v > 0"], "estimand": "1/(1 + v)", "loss": "squared"}
    with pytest.raises(DomainError, match="must be proper"):
        Problem(likelihood="1", prior=f"exp({exponent})/(1 + u^2 + v*sqrt(u))", **keys).estimator(c=1e-25)
