"""Intervals, modes and predictions, against their definitions in mpmath."""

import mpmath as mp
import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln

from derive import DeriveError, DomainError, Problem

VALUES = {"alpha": 2, "beta": 1, "n": 10, "s": 9}


def gamma_below(x, shape=12, rate=10):
    return mp.gammainc(shape, 0, rate * x, regularized=True)


def next_count(k, shape=11, rate=11):
    return mp.binomial(shape + k - 1, k) * mp.mpf(rate) ** shape / (rate + 1) ** (shape + k)


def test_equal_tails_are_closed_and_follow_a_falling_estimand():
    interval = Problem("mean-life", "squared").interval("level")
    ends = [getattr(interval, name) for name in ("lower", "median", "upper")]
    assert all(end.closed_form for end in ends)
    assert [gamma_below(1 / end(level=0.9, **VALUES)) for end in ends] == pytest.approx([0.95, 0.5, 0.05], rel=1e-13)


def test_the_densest_interval_has_equal_densities_and_the_level():
    interval = Problem("exponential-gamma", "squared").interval(0.9)
    low, high = interval.hpd_lower(**VALUES), interval.hpd_upper(**VALUES)
    assert gamma_below(high) - gamma_below(low) == pytest.approx(0.9, rel=1e-10)
    assert (high / low) ** 11 * mp.exp(10 * (low - high)) == pytest.approx(1, rel=1e-9)


def test_a_density_that_peaks_at_its_edge():
    problem, values = Problem("uniform-pareto", "squared"), {"alpha": 2, "beta": 1, "n": 3, "m": 4}
    assert problem.interval(0.9).hpd_lower(**values) == problem.posterior_mode(**values) == 4
    assert problem.interval(0.9).hpd_upper(**values) == pytest.approx(4 * 10 ** (1 / 5))
    no_claims = {"alpha": 0.5, "beta": 1, "n": 3, "s": 0}
    assert Problem("poisson-gamma", "squared").posterior_mode(**no_claims) == 0
    assert Problem("poisson-gamma", "squared").interval(0.9).hpd_lower(**no_claims) == 0


def test_a_densest_region_in_two_parts_is_said_to_be_so():
    prior = "Normal(mean=-5, sd=1) + Normal(mean=5, sd=1)"
    with pytest.raises(DomainError, match="not one interval"):
        Problem(likelihood="1", prior=prior, loss="squared").interval(0.9).hpd_lower()


def test_an_estimand_that_is_not_monotone():
    problem = Problem(likelihood="1", prior="Normal(mean=1, sd=1)", estimand="theta^2", loss="squared")
    root = mp.sqrt(problem.interval(0.9).upper())
    assert mp.ncdf(root, 1) - mp.ncdf(-root, 1) == pytest.approx(0.95, rel=1e-11)
    assert problem.estimand_posterior.pdf(y=4) == pytest.approx((mp.npdf(2, 1) + mp.npdf(-2, 1)) / 4)


def test_a_quantile_of_a_function_of_two_parameters():
    values = {"alpha": 1, "beta": 1, "n_A": 8, "s_A": 2, "n_B": 9, "s_B": 6}
    lower = Problem("two-proportions", "squared").interval(0.9).lower(**values)

    def below(p):
        return p**2 * (1 - p) ** 6 / mp.beta(3, 7) * mp.betainc(7, 4, 0, min(p + lower, 1), regularized=True)

    assert mp.quad(below, [0, 1 - lower, 1]) == pytest.approx(0.05, rel=1e-10)


@pytest.mark.parametrize("level", [0, 1, 95, "theta"])
def test_a_level_is_a_probability(level):
    with pytest.raises(DeriveError, match="between 0 and 1"):
        Problem("exponential-gamma", "squared").interval(level)


@pytest.mark.parametrize(
    ("model", "family"),
    [
        ("exponential-gamma", "Lomax"),
        ("poisson-gamma", "NegativeBinomial"),
        ("normal-mean", "Normal"),
        ("normal-gamma", "StudentT"),
        ("geometric-beta", "BetaNegativeBinomial"),
    ],
)
def test_predictive_laws_have_their_names(model, family):
    assert Problem(model, "squared").predictive.family == family


def test_a_further_count_of_several_trials_is_beta_binomial():
    predictive = Problem(likelihood="Binomial(m, theta)", prior="Beta(2, 3)", loss="squared").predictive
    assert predictive.family == "BetaBinomial"
    assert predictive.pdf(x_new=2, m=5, n=1, s=4) == pytest.approx(10 * mp.beta(8, 7) / mp.beta(6, 4))


def test_a_prediction_keeps_the_posteriors_bound():
    pdf = Problem("uniform-pareto", "squared").predictive.pdf
    truth = mp.quad(lambda theta: 5 * 4**5 / theta**7, [4, mp.inf])
    assert pdf(x_new=2, alpha=2, beta=1, n=3, m=4) == pytest.approx(truth)


def test_a_newsvendor_orders_a_whole_number():
    problem = Problem("claim-count", "9*max(theta - a, 0) + max(a - theta, 0)")
    costs = [sum(next_count(k) * (9 * max(k - a, 0) + max(a - k, 0)) for k in range(80)) for a in range(8)]
    assert problem.estimator(**VALUES) == costs.index(min(costs))
    assert problem.posterior_risk(**VALUES) == pytest.approx(min(costs), rel=1e-11)


def test_counts_that_tie_are_refused():
    with pytest.raises(DeriveError):
        Problem("binomial-beta", "absolute", estimand="x_new").estimator(alpha=1, beta=1, n=2, s=1)


@pytest.mark.parametrize("loss", ["esscher", "exponential-premium"])
def test_premiums_are_on_the_next_claim(loss):
    tilted = [next_count(k) * mp.exp(k / 5) for k in range(120)]
    truth = sum(k * w for k, w in enumerate(tilted)) / sum(tilted) if loss == "esscher" else 5 * mp.log(sum(tilted))
    assert Problem("claim-count", loss).estimator(h=0.2, **VALUES) == pytest.approx(truth, rel=1e-13)


def test_the_chance_that_one_further_count_exceeds_another():
    values = {"alpha": 2, "beta": 1, "n_A": 10, "s_A": 9, "n_B": 4, "s_B": 7}
    truth = sum(next_count(j, 9, 5) * next_count(k) for j in range(70) for k in range(j))
    found = Problem("two-rates", "squared").probability("x_new_B > x_new_A")(**values)
    assert found == pytest.approx(truth, rel=1e-11)


def test_quantiles_of_a_payment_that_is_often_zero():
    problem = Problem("claim-size", "absolute", estimand="max(x_new - 2, 0)")
    interval = problem.interval(0.9)
    assert problem.estimator(**VALUES) == interval.lower(**VALUES) == 0
    assert interval.upper(**VALUES) == pytest.approx(10 * (20 ** (1 / 12) - 1) - 2, rel=1e-13)
    with pytest.raises(DeriveError, match="has no density"):
        _ = interval.hpd_upper


def test_a_newsvendor_under_a_prior_that_is_not_conjugate():
    problem = Problem(
        likelihood="Poisson(theta)",
        prior="LogNormal(mu=1, sigma=1)",
        estimand="x_new",
        loss="9*max(theta - a, 0) + max(a - theta, 0)",
    )

    def weight(k):
        return mp.quad(lambda t: t ** (12 + k) * mp.exp(-5 * t - (mp.log(t) - 1) ** 2 / 2), [0, 3, 9, mp.inf])

    masses = [weight(k) / mp.factorial(k) for k in range(40)]
    costs = [sum(m * (9 * max(k - a, 0) + max(a - k, 0)) for k, m in enumerate(masses)) / sum(masses) for a in range(9)]
    assert problem.estimator(n=4, s=13) == costs.index(min(costs))
    assert problem.posterior_risk(n=4, s=13) == pytest.approx(min(costs), rel=1e-10)


def test_the_risk_at_a_median_of_point_masses():
    problem = Problem(likelihood="Poisson(theta)", prior="0.5*PointMass(1) + 0.5*Gamma(2, rate=1)", loss="absolute")
    spike, slab = mp.exp(-3), lambda t: t**10 * mp.exp(-4 * t)
    median = problem.estimator(n=3, s=9)
    risk = spike * abs(1 - median) + mp.quad(lambda t: abs(t - median) * slab(t), [0, median, mp.inf])
    assert problem.posterior_risk(n=3, s=9) == pytest.approx(risk / (spike + mp.quad(slab, [0, mp.inf])), rel=1e-10)


def iterated(density, outer, inner):
    """A double integral by Gauss and Legendre, over ranges at whose ends the density is negligible or smooth."""
    nodes, weights = np.polynomial.legendre.leggauss(160)
    (x, dx), (y, dy) = (
        ((high - low) * (nodes + 1) / 2 + low, (high - low) * weights / 2) for low, high in (outer, inner)
    )
    return dx @ density(x[:, None], y) @ dy


def test_the_interval_of_a_parameter_that_has_no_conjugate_prior():
    x = np.array([420, 610, 750, 880, 930, 1100, 1240, 1500.0])
    problem = Problem(
        likelihood="Weibull(shape=k, scale=b)",
        prior={"k": "Gamma(shape=2, rate=1)", "b": "Gamma(shape=2, rate=0.002)"},
        estimand="b",
        loss="squared",
    )

    def density(log_b, k):
        logs = [k * (np.log(value) - log_b) for value in x]
        return k**9 * np.exp(sum(logs) - sum(map(np.exp, logs)) + 2 * log_b - k - np.exp(log_b) / 500)

    def mass(low, high):
        return iterated(density, np.log([low, high]), (0, 14))

    interval, values = problem.interval(0.9), {"n": 8, "s": np.log(x).sum(), "x": x}
    upper, low, high = (float(end(**values)) for end in (interval.upper, interval.hpd_lower, interval.hpd_upper))
    total = mass(0.1, 400) + mass(400, upper) + mass(upper, 30_000)
    assert mass(upper, 30_000) / total == pytest.approx(0.05, rel=1e-9)
    assert mass(low, high) / total == pytest.approx(0.9, rel=1e-9)


def test_an_inner_peak_beyond_every_probe_is_not_taken_for_divergence():
    # Given the rate r, the shape lies near r. That is beyond the inner integral's probes once r is exp(256).
    problem = Problem(
        likelihood="Gamma(shape=k, rate=r)",
        prior={"k": "Gamma(shape=2, rate=1)", "r": "LogNormal(0, 1)"},
        estimand="r",
        loss="squared",
    )

    def moment(power):
        def density(u, v):
            k = np.exp(v)
            return np.exp(power * u - u**2 / 2 - 9.4 * np.exp(u) + 2 * v + k * (12 * u - 6.8) - 12 * gammaln(k))

        return iterated(density, (-8, 4), (-5, 4))

    variance = moment(2) / moment(0) - (moment(1) / moment(0)) ** 2
    assert problem.posterior_risk(n=12, s_1=-5.8, s_2=9.4) == pytest.approx(variance, rel=1e-10)


@pytest.mark.parametrize(
    ("likelihood", "prior", "predictive"),
    [
        ("Poisson(theta)", "Gamma(shape=2, rate=1)", lambda s: stats.nbinom(2 + s, 8 / 9)),
        ("Bernoulli(theta)", "Beta(2, 1)", lambda s: stats.betabinom(1, 2 + s, 8 - s)),
        ("Binomial(10, theta)", "Beta(2, 1)", lambda s: stats.betabinom(10, 2 + s, 71 - s)),
        ("NegativeBinomial(3, theta)", "Beta(2, 1)", lambda s: stats.betanbinom(3, 23, 1 + s)),
    ],
)
def test_the_mode_of_a_further_count(likelihood, prior, predictive):
    mode = Problem(likelihood=likelihood, prior=prior, estimand="x_new", loss="squared").posterior_mode
    for s in range(8) if "Bernoulli" in likelihood else range(0, 71, 3):
        masses = predictive(s).pmf(np.arange(60))
        if np.isclose(*np.sort(masses)[-2:], rtol=1e-10):
            with pytest.raises(DomainError, match="one value must be likeliest"):
                mode(n=7, s=s)
        else:
            assert mode(n=7, s=s) == masses.argmax()
