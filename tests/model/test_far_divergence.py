"""Expectations that are infinite only through values of a parameter at which the posterior has almost no weight."""

import math

import pytest
from scipy.integrate import dblquad, quad

from derive import DeriveError, DomainError, Problem
from derive.core.nodes import Margin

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


def hierarchy(loss, estimand, r, g=PRIOR["b"], **keys):
    prior = {"r": r, "g": g}
    return Problem(likelihood="1", parameter=["r", "g"], prior=prior, loss=loss, estimand=estimand, **keys).estimator


@pytest.mark.parametrize(
    ("loss", "estimand", "r"),
    [
        ("squared", "exp(r)/(1 + r^2 + g)", "Normal(mean=0, sd=g/10^6)"),
        ("absolute", "exp(-r)/(1 + r^2 + g)", "Normal(mean=0, sd=g/10^6)"),
        ("log(cosh(a - theta))", "exp(sqrt(1 + r^2))", "Normal(mean=0, sd=g/10^6)"),
        ("squared", "exp(r)/(1 + r^2 + g)", "Normal(mean=g^2/10^12, sd=1)"),
        ("squared", "exp(sqrt(r)*g^(3/4)/10^6)/(1 + r + g)", "Gamma(shape=7, rate=5)"),
        ("squared", "exp(sqrt(r)/10^9)/(1 + r)", "Gamma(shape=1 + g^4, rate=1)"),
        ("squared", "exp(sqrt(1 + r^2)/10^12)", "Uniform(g^2, g^2 + 1)"),
    ],
)
def test_only_the_whole_diverges(loss, estimand, r):
    """The integral over each parameter is finite, but the conditional mean outgrows exp(2*g)."""
    with pytest.raises(DomainError, match="infinite for every action"):
        hierarchy(loss, estimand, r)


def test_a_ridge_sets_a_condition_on_the_constants():
    """E[exp(2*r) | g] is exp(2*g/m^2), against the prior's exp(-2*g)."""
    squared = hierarchy("squared", "exp(r)/(1 + r^2 + g)", "Normal(mean=0, sd=sqrt(g)/m)", assume=["m > 0"])

    def weighted(z, g):
        r = z * math.sqrt(g) / 2
        return math.exp(r - z**2 / 2 - 2 * g) / (1 + r**2 + g) * 4 * g**2 / math.sqrt(2 * math.pi)

    assert squared(m=2) == pytest.approx(dblquad(weighted, 0, 30, -12, 12, epsabs=1e-13)[0], rel=1e-9)
    with pytest.raises(DomainError, match="needs m >= 1"):
        squared(m=0.999999999)


@pytest.mark.parametrize("shape", [1, 3])
def test_an_inner_gamma_law_may_have_a_tiny_shape(shape):
    def given(g):
        """The value at r = 0 is taken out, which leaves an integrand with no pole."""

        def rest(r):
            return math.exp((g**2 - 1) * math.log(r) - r - math.lgamma(g**2)) * math.log1p(r**2 / (1 + g))

        ranges = (0, 1 + g**2), (1 + g**2, 60 + 3 * g**2)
        return math.log1p(g) + sum(quad(rest, *ends, epsabs=1e-12, epsrel=1e-12)[0] for ends in ranges)

    expected = quad(lambda g: given(g) * (2 * g) ** shape / g * math.exp(-2 * g) / math.gamma(shape), 0, 20)[0]
    squared = hierarchy("squared", "log(1 + r^2 + g)", "Gamma(shape=g^2, rate=1)", f"Gamma(shape={shape}, rate=2)")
    assert squared() == pytest.approx(expected, rel=1e-9)


def test_a_ridge_beside_an_order_restriction():
    keys = {"prior": PRIOR, "support": ["r < b"], "loss": "squared", "estimand": "exp(r*b/10^12)/(1 + sqrt(r) + b)"}
    with pytest.raises(DomainError, match="infinite for every action"):
        Problem(likelihood="Exponential(rate=r)", **keys).estimator(**DATA)


def test_a_joint_kernel_that_is_improper_only_along_a_ridge():
    keys = {"parameter": ["u", "v"], "support": ["u > 0", "v > 0"], "estimand": "1/(1 + v)", "loss": "squared"}
    with pytest.raises(DomainError, match="improper"):
        Problem(likelihood="1", prior="exp(u*v^(3/4)/10^6 - u^2 - v)/(1 + u + v^2)", **keys).estimator()


@pytest.mark.parametrize(
    ("estimand", "r", "g"),
    [
        ("log(1 + r*g)", "Gamma(shape=g, rate=g)", "LogNormal(0, 1)"),
        ("log(2 + r^2 + g)", "Laplace(mean=g^2, scale=1)", "LogNormal(0, 1)"),
        ("g^(1/4)*log(1 + r + g)", "Gamma(shape=1 + g, rate=1 + g)", "1/(1 + g)^2"),
    ],
)
def test_the_crest_of_a_proper_law_sets_no_condition(estimand, r, g):
    conditions = hierarchy("squared", estimand, r, g, support=["g > 0"]).conditions
    assert conditions and not any(condition.has(Margin) for condition in conditions)


@pytest.mark.parametrize(
    ("loss", "estimand"),
    [
        ("log(cosh(a - theta))", f"r^(-16*{BUMP})/(1 + r)"),
        ("log(cosh(a - theta))", f"exp(12*r*{BUMP})/(1 + r)"),
        ("log(1 + exp(a - theta)) + log(1 + exp(theta - a))", f"r^(-16*{BUMP})/(1 + r)"),
        ("squared", f"(2 + sin(r))*r^(-16*{BUMP})"),
        ("squared", f"asinh(r)*exp(12*r*{BUMP})"),
        ("squared", f"acosh(2 + r)*exp(12*r*{BUMP})"),
        ("squared", f"cos(r)*exp(12*r*{BUMP})"),
        ("squared", f"exp(r^(4*{BUMP})/(1 + sqrt(r))/10^9)"),
        ("squared", f"gamma(1 + r^(4*{BUMP}))^(1/10^9)"),
    ],
)
def test_an_inner_integrand_that_has_no_plain_series(loss, estimand):
    with pytest.raises(DomainError, match="must be finite"):
        estimator(loss, estimand)(m=1e25, **DATA)


def test_log_cosh_is_answered_below_the_critical_power():
    best = float(estimator("log(cosh(a - theta))", f"r^(-4*{BUMP})/(1 + r)")(m=10, **DATA))
    shifted = mean(lambda r, b: 1 + math.tanh(best - r ** (-0.4 * b / (1 + (b / 10) ** 2)) / (1 + r)))
    assert shifted == pytest.approx(1, rel=1e-9)  # the slope of the expected loss is 0


def test_an_inner_condition_is_stated_once():
    conditions = estimator("linex", f"sqrt(1 + r^2)*{BUMP}").conditions
    assert len(set().union(*(condition.atoms(Margin) for condition in conditions))) == 1


def test_an_inner_integral_that_is_infinite_at_one_point():
    """The mean square over g is infinite at r = 0, but only as -log(r^2) is."""

    def weighted(z, r):  # g is z^2 - r^2
        return 4 * math.exp(r**2 / 2 - z**2) / (1 + r**4) / math.sqrt(2 * math.pi)

    squared = hierarchy("squared", "1/sqrt(r^2 + g)/(1 + r^4)", "Normal(mean=0, sd=1)", "Gamma(shape=1, rate=1)")
    assert squared() == pytest.approx(dblquad(weighted, 0, 9, lambda r: r, 12, epsabs=1e-12)[0], rel=1e-9)
    with pytest.raises(DomainError):
        hierarchy("squared", "1/(r^2 + g)/(1 + r^4)", "Normal(mean=0, sd=1)", "Gamma(shape=1, rate=1)")()


def test_a_kinked_margin_that_is_zero_on_the_crest():
    """The estimand is at most log(2 + g), and the exponent's terms cancel along r = g."""

    def weighted(z, v):
        g = math.exp(v)
        value = math.exp(g * (g + z - math.hypot(1, g + z))) * math.log(2 + g)
        return value * math.exp(-(z**2 + v**2) / 2) / (2 * math.pi)

    squared = hierarchy("squared", "exp(r*g - g*sqrt(1 + r^2))*log(2 + g)", "Normal(mean=g, sd=1)", "LogNormal(0, 1)")
    assert squared.evaluate({}, 8) == pytest.approx(dblquad(weighted, -8, 8, -8, 8, epsabs=1e-10)[0], rel=1e-8)


def test_a_margin_that_oscillates():
    squared = estimator("squared", "exp(c*r*cos(b))*sqrt(1 + r + b)")
    expected = mean(lambda r, b: math.exp(r * math.cos(b) / 2) * math.sqrt(1 + r + b))
    assert squared(c=0.5, **DATA) == pytest.approx(expected, rel=1e-9)
    with pytest.raises(DomainError, match="must be finite"):
        squared(c=-3, **DATA)


def test_an_error_that_is_huge_but_shrinks_is_not_taken_for_zero():
    """The weight is slight where the shape is so large that the inner integral has only a vast bound."""
    keys = {"r": "Gamma(shape=1 + g^2, rate=1 + g^2)", "g": "1/(1 + g)^2", "support": ["g > 0"]}
    with pytest.raises(DeriveError, match="reliably"):
        hierarchy("squared", "sqrt(r)*log(1 + r + g)", **keys).evaluate({}, 7)
