"""At ordinary points doubles must do. More digits take so long for a joint model that the element would be NaN."""

import numpy as np
import pytest
from generated_runners import python_module
from mpmath import mp, mpf

import derive

WEIBULL = {"model": "two-parameter-weibull", "estimand": "r"}
PRIOR = {"alpha_1": 1.5, "alpha_2": 1.25, "beta_1": 0.75, "beta_2": 0.5}
LIVES, COPIES = [0.62, 0.21, 0.93, 0.48, 0.75, 0.34, 0.67], 30
SAMPLE = {"n": len(LIVES) * COPIES, "s": np.log(LIVES).sum() * COPIES, "x": LIVES * COPIES}
SHAPE = PRIOR["alpha_2"] + SAMPLE["n"]


def in_doubles(folder, problem, quantity):
    derive.generate(problem | {"name": "ordinary"}, "numpy", folder, quantities=[quantity])
    module = python_module(folder / "ordinary.py")
    module.rt.Formula.precisely = lambda *arguments, sample: np.nan
    return getattr(module, quantity)


def weibull_mean(given_rate):
    """Given the shape k, the rate r is gamma. `given_rate` takes that law's own rate."""

    def integral(f):
        def integrand(k):
            rate = PRIOR["beta_2"] + COPIES * mp.fsum(mpf(x) ** k for x in LIVES)
            power = (PRIOR["alpha_1"] + SAMPLE["n"] - 1) * mp.log(k) + k * (mpf(SAMPLE["s"]) - PRIOR["beta_1"])
            return f(rate) * mp.exp(power - SHAPE * mp.log(rate) + 1040)

        return mp.quad(integrand, mp.linspace(1, 6, 11), method="gauss-legendre")

    return integral(given_rate) / integral(lambda rate: 1)


def test_the_risks_of_a_joint_model_do_not_cancel(tmp_path):
    variance = in_doubles(tmp_path / "squared", WEIBULL | {"loss": "squared"}, "posterior_risk")
    linex = in_doubles(tmp_path / "linex", WEIBULL | {"loss": "linex"}, "posterior_risk")
    with mp.workdps(25):
        mean = weibull_mean(lambda rate: SHAPE / rate)
        exact = weibull_mean(lambda rate: SHAPE * (SHAPE + 1) / rate**2) - mean**2
        assert variance(**PRIOR, **SAMPLE) == pytest.approx(float(exact), rel=1e-10)
        for c in (0.75, -0.25):
            exact = c * mean + mp.log(weibull_mean(lambda rate, c=c: (1 + c / rate) ** -SHAPE))
            assert linex(c=c, **PRIOR, **SAMPLE) == pytest.approx(float(exact), rel=1e-10)


def test_the_densest_interval_of_a_joint_model(tmp_path):
    low, high = (
        mpf(float(in_doubles(tmp_path / end, WEIBULL | {"loss": "squared", "interval": 0.9}, end)(**PRIOR, **SAMPLE)))
        for end in ("hpd_lower", "hpd_upper")
    )

    def density(r):
        return weibull_mean(lambda rate: (rate * r) ** SHAPE * mp.exp(-rate * r) / r)

    assert float(density(low) / density(high)) == pytest.approx(1, abs=1e-8)
    mass = weibull_mean(lambda rate: mp.gammainc(SHAPE, rate * low, rate * high, regularized=True))
    assert float(mass) == pytest.approx(0.9, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "size", "more"),
    [
        ("exponential-gamma", 10**6, {}),
        ("exponential-mixture", 10**4, {"alpha_2": 1, "beta_2": 1, "eps": 0.25}),  # of one gamma law with itself
    ],
)
def test_the_densest_interval_at_a_large_sample(tmp_path, model, size, more):
    lower = in_doubles(tmp_path, {"model": model, "loss": "squared", "interval": 0.9}, "hpd_lower")
    shape, reach = mpf(size), 1.645 * size**0.5

    def misses(low, high):
        def density(x):
            return mp.exp((shape - 1) * mp.log(x) - x - mp.loggamma(shape))

        return (shape - 1) * mp.log(low / high) - low + high, mp.quad(density, [low, high]) - mpf(9) / 10

    with mp.workdps(30):
        exact = float(mp.findroot(misses, (shape - reach, shape + reach), tol=1e-30)[0] / (size / 2))
    assert lower(alpha=1, beta=1, n=size - 1, s=size / 2 - 1, **more) == pytest.approx(exact, rel=1e-10)


def test_a_double_integral_whose_terms_span_many_decades(tmp_path):
    hours = np.array([420, 610, 750, 880, 930, 1100, 1240, 1500.0])
    prior = {"k": "Gamma(shape=2, rate=1)", "b": "Gamma(shape=2, rate=0.002)"}
    problem = {"likelihood": "Weibull(shape=k, scale=b)", "prior": prior, "estimand": "b", "loss": "squared"}
    # The trapezoid rule in the logarithms, on the raw product of the densities.
    k, b = np.exp(np.arange(-5, 3.5, 0.02))[:, None], np.exp(np.arange(-8, 11, 0.01))
    rows = sum(np.log(k / b) + (k - 1) * np.log(x / b) - (x / b) ** k for x in hours)
    weights = (k * b) ** 2 * np.exp(rows - k - 0.002 * b)
    found = in_doubles(tmp_path, problem, "estimator")(n=8, s=np.log(hours).sum(), x=hours)
    assert found == pytest.approx((weights * b).sum() / weights.sum(), rel=1e-10)


def test_a_truncated_prior_at_a_large_sample(tmp_path):
    """This takes mpmath, where the series of 1F1 as it stands would cancel through 50,000 digits."""
    problem = {"name": "truncated", "model": "exponential-uniform", "loss": "linex"}
    derive.generate(problem, "numpy", tmp_path, quantities=["estimator"])
    found = python_module(tmp_path / "truncated.py").estimator(c=0.75, n=100_000, s=50_000, u=2.5)
    assert found == pytest.approx(100_001 * np.log1p(0.75 / 50_000) / 0.75, rel=1e-13)  # the cut is 80 deviations away
