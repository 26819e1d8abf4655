"""The second opinion against values that are known in closed form."""

import pytest
import sympy as sp
from mpmath import mp

from derive import Problem
from derive.core.law import Law
from derive.core.symbols import Expect, symbol
from derive.errors import DomainError
from derive.model.statement import KEYS, read_statement
from derive.reference.log_arithmetic import Unconfirmed
from derive.reference.rows import rows_with
from derive.reference.second_opinion import SecondOpinion
from derive.syntax import read_expression

theta, s, n = map(symbol, ("theta", "s", "n"))


def opinion(rows=None, values=(), law=None, loss="squared", **keys):
    return SecondOpinion(read_statement(dict.fromkeys(KEYS) | keys | {"loss": loss}), dict(values), rows, law)


def exponential(loss="squared", **keys):
    """The posterior is Gamma(5, 4), and the prior Gamma(2, 1)."""
    return opinion(
        [0.5, 1, 1.5], {"theta": 1}, loss=loss, likelihood="Exponential(rate=theta)", prior="Gamma(2, rate=1)", **keys
    )


def approx(value):
    return pytest.approx(float(value), rel=1e-11, abs=0)


def test_the_quantities_of_one_decision():
    found = exponential()
    assert found.estimator() == approx(5 / 4)
    assert found.posterior_risk() == approx(5 / 16)
    assert found.expected_loss(2) == approx(5 / 16 + 9 / 16)
    assert found.prior_risk() == approx(2)
    assert found.expect(sp.log(theta), "prior") == approx(mp.digamma(2))
    assert found.density() == approx(4**5 * mp.exp(-4) / 24)
    assert found.marginal_density() == approx(24 / 4**5)
    assert found.expect((theta - Expect(theta)) ** 3) == approx(10 / 64)
    assert found.expect(read_expression("Indicator(x_new > 1)")) == approx(0.8**5)


@pytest.mark.parametrize(
    ("loss", "keys", "best"),
    [
        ("squared", {"estimand": "1/theta"}, 1),
        ("squared", {"assume": "a <= 1/2"}, 0.5),
        ("(a - theta)^2 + Indicator(a > 1)", {}, 1),
        ("(a - theta)^2 + 2*Indicator(a != 1/3)", {}, 1 / 3),
        ("(a - log(theta/9))^2", {}, mp.digamma(5) - mp.log(36)),
        (
            "(a - theta)^2 + Indicator(a > theta)",
            {},
            mp.findroot(lambda a: 48 * a - 60 + 4**5 * a**4 / mp.e ** (4 * a), 1),
        ),
    ],
)
def test_minima_at_jumps_on_bounds_and_below_zero(loss, keys, best):
    assert exponential(loss, **keys).estimator() == approx(best)


def test_the_lower_of_two_wells_wins_and_a_tie_is_not_confirmed():
    keys = {"likelihood": "1", "prior": "Normal(mean=3, sd=1/10)"}
    root = mp.findroot(lambda a: 4 * a * (a * a - mp.mpf("9.01")) + mp.mpf("0.1"), -3)
    assert opinion(loss="(a^2 - theta^2)^2 + a/10", **keys).estimator() == approx(root)
    with pytest.raises(Unconfirmed):
        opinion(loss="(a^2 - theta^2)^2", **keys).estimator()


def test_actions_keep_to_the_estimands_side_of_a_pole():
    found = opinion(
        [1, 0, 0, 0], loss="(theta - a)^2/(a*(1 - a))", likelihood="Bernoulli(theta)", prior="Uniform(0, 1)"
    )
    assert found.estimator() == approx(mp.sqrt(6) / (mp.sqrt(6) + mp.sqrt(20)))
    with pytest.raises(DomainError):
        found.expected_loss(1.5)


def test_what_does_not_exist():
    with pytest.raises(DomainError):
        exponential("(theta - a)^2/theta^5").expected_loss(1)
    with pytest.raises(DomainError):
        exponential("(theta - a)^2/theta^2").prior_risk()
    with pytest.raises(DomainError):
        exponential("exp(-a*theta)").estimator()
    with pytest.raises(Unconfirmed):
        exponential().expect(theta ** sp.Rational(-499, 100))


def test_digits_are_kept_at_a_singular_end_and_at_a_narrow_far_peak():
    keys = {"likelihood": "1", "prior": "(3/10 - theta)^(-3/4)", "support": "0 < theta < 3/10"}
    assert opinion(**keys).estimator() == approx(0.24)
    found = opinion([1000.5] * 10**4, likelihood="Normal(mean=theta, sd=1)", prior="1")
    assert found.expect(theta) == approx(1000.5)


def test_a_point_mass_and_a_slab():
    prior = "PointMass(0)/2 + Normal(mean=0, sd=1)/2"
    slab = mp.npdf(2, 0, mp.sqrt(2))
    assert opinion([2], likelihood="Normal(mean=theta, sd=1)", prior=prior).estimator() == approx(
        slab / (slab + mp.npdf(2))
    )


def test_a_normal_mean_of_unknown_variance():
    keys = {
        "likelihood": "Normal(mean=mu, variance=v)",
        "prior": "jeffreys",
        "parameter": ["mu", "v"],
        "estimand": "mu",
    }
    found = opinion([1, 2, 2, 3, 7], **keys)
    assert found.estimator() == approx(3)
    assert found.posterior_risk() == approx(22 / 15)
    with pytest.raises(DomainError):
        found.expect(read_expression("exp(mu/10)"))


def test_two_samples_and_a_simplex():
    likelihood = {"A": "Exponential(rate=u)", "B": "Poisson(v*w)"}
    prior = {"u": "Gamma(1, rate=1)", "v": "Gamma(1, rate=1)"}
    rows = {"A": [2], "B": {"x": [0, 0], "w": [1, 4]}}
    found = opinion(rows, likelihood=likelihood, prior=prior, covariates="w", estimand="u/v")
    assert found.expect(read_expression("Indicator(v > u)")) == approx(1 / 9)
    keys = {"parameter": ["p", "r"], "support": ["p > 0", "r > 0", "p + r < 1"], "estimand": "p"}
    assert opinion(likelihood="p^2*r", prior="(1 - p - r)^(-1/2)", **keys).expect(symbol("p")) == approx(3 / 5.5)


def test_averages_over_the_law_of_a_statistic():
    law = Law(s, sp.binomial(n, s) * theta**s * (1 - theta) ** (n - s), sp.S.Zero, n, sp.S.One)
    found = opinion(None, {"n": 4, "s": 1, "theta": 0.25}, law, likelihood="Bernoulli(theta)", prior="Uniform(0, 1)")
    assert found.marginal_density() == approx(1 / 5)
    assert found.estimator() == approx(1 / 3)
    assert found.expect(s**2, "data") == approx(6)
    assert found.expect(((s + 1) / (n + 2) - theta) ** 2, "sampling") == approx(1 / 36)
    with pytest.raises(Unconfirmed):
        exponential().expect(s, "data")


def test_rows_are_found_for_statistics_that_a_sample_can_have():
    sample = Problem(
        likelihood="theta*exp(-theta*(x - theta))", assume="x > theta", prior="1", support="theta > 0", loss="squared"
    ).sample
    rows = rows_with(sample, {"n": 5, "s": 11, "m": 2})
    assert (len(rows), sum(rows), min(rows)) == (5, approx(11), approx(2))
    for values in ({"n": 5, "s": 9, "m": 2}, {"n": 2.5, "s": 9, "m": 2}):
        with pytest.raises(Unconfirmed):
            rows_with(sample, values)
