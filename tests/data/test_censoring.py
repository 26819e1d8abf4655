"""Every kind of row, against a posterior on a grid that is built here from SciPy's densities and tails."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import derive
from derive import DeriveError, Problem
from derive.core.nodes import Margin
from derive.data.preparation import summarised
from derive.data.sources import observations_for
from derive.study.problem_file import ProblemFile

GAMMA = "Gamma(shape=3, rate=2)"
RATE = Problem(likelihood="Exponential(rate=theta)", prior=GAMMA, loss="squared")
NO = np.nan
MIXED = pd.DataFrame(
    [
        (0.5, 0.5, NO, 2, 0),
        (1.2, 1.2, 0.4, 1, 3),
        (2.0, NO, NO, 3, 0),
        (1.5, NO, 1.0, 2, 0),
        (NO, 0.3, NO, 1, 0),
        (0, 0.8, 0.2, 2, 0),
        (0.6, 1.4, NO, 4, 1),
        (1.0, 2.5, 0.5, 0, 2),
    ],
    columns=["low", "high", "from", "units", "out"],
)
COLUMNS = {"column": "low", "upper": "high", "entry": "from", "count": "units", "withdrawn": "out"}


def log_likelihood(law):
    total = 0
    for low, high, entry, units, out in MIXED.fillna({"low": 0, "from": 0, "high": np.inf}).itertuples(index=False):
        own = law.pdf(low) if low == high else law.sf(max(low, entry)) - law.sf(high)
        total += units * np.log(own) - (units + out) * law.logsf(entry) + (out * law.logsf(high) if out else 0)
    return total


@pytest.mark.parametrize("columns", [{"entry": "from", "event": "failed"}, {"event": "failed"}])
def test_a_fit_is_not_given_a_condition_that_always_holds(columns):
    rows = pd.DataFrame({"time": [0.5, 1.2, 2.0, 1.5], "from": [0.1, 0.4, 0.2, 1.0], "failed": [1, 1, 0, 0]})
    keys = {"prior": {"k": GAMMA, "b": GAMMA}, "estimand": "k", "loss": "squared"}
    file = ProblemFile.of(Problem(likelihood="Weibull(shape=k, scale=b)", **keys))
    (problem,) = summarised(file, observations_for(file, rows, column="time", **columns)).file.problems
    assert not any(condition.has(Margin) for condition in problem.estimator.conditions)


def test_every_kind_of_row_at_once_with_two_parameters():
    problem = Problem(
        likelihood="Weibull(shape=k, scale=b)", prior={"k": GAMMA, "b": GAMMA}, estimand="k", loss="squared"
    )
    file = ProblemFile.of(problem)
    fit = summarised(file, observations_for(file, MIXED, **COLUMNS))
    (problem,) = fit.file.problems
    k, b = np.exp(np.meshgrid(np.linspace(-4, 2, 200), np.linspace(-2.5, 3.5, 200)))
    with np.errstate(all="ignore"):
        weights = np.nan_to_num(np.exp(log_likelihood(stats.weibull_min(k, scale=b)) - 2 * (k + b)) * (k * b) ** 3)
    assert problem.estimator.evaluate(fit.values, 9) == pytest.approx((k * weights).sum() / weights.sum(), rel=1e-8)
    best = optimize.minimize(
        lambda p: -log_likelihood(stats.weibull_min(p[0], scale=p[1])), [1, 1], method="Nelder-Mead", tol=1e-10
    )
    assert problem.maximum_likelihood.evaluate(fit.values, 9) == pytest.approx(best.x[0], rel=1e-6)
    assert fit.observations.units == {"failed": 3, "right": 11, "left": 3, "interval": 4}


@pytest.mark.parametrize(
    ("likelihood", "law"),
    [
        ("LogNormal(mu=m, sigma=v)", lambda m, v: stats.lognorm(v, scale=np.exp(m))),
        ("Logistic(m, v)", stats.logistic),
        ("Cauchy(m, v)", stats.cauchy),
    ],
    ids=["lognormal", "logistic", "cauchy"],
)
def test_inspections_whose_chances_cancel_far_from_the_posterior(likelihood, law):
    low, high = np.array([1.0, 2.0, 1.5, 3.0, NO, 2.4]), np.array([2.0, 3.0, 2.5, NO, 1.8, 2.4])
    prior = {"m": "Normal(mean=1, sd=1)", "v": "Gamma(shape=8, rate=8)"}
    file = ProblemFile.of(Problem(likelihood=likelihood, prior=prior, estimand="v", loss="squared"))
    fit = summarised(file, observations_for(file, low, upper=high))
    m, v = np.meshgrid(np.linspace(-6, 8, 400), np.exp(np.linspace(-4, 2, 150)))
    given = law(m, v)
    chances = [given.cdf(b) - given.cdf(a) for a, b in zip(low[:3], high[:3], strict=True)]
    weights = np.prod(chances, axis=0) * given.sf(3) * given.cdf(1.8) * given.pdf(2.4)
    weights *= np.exp(-((m - 1) ** 2) / 2 - 8 * v) * v**8
    estimate = fit.file.problems[0].estimator.evaluate(fit.values, 8)
    assert estimate == pytest.approx((v * weights).sum() / weights.sum(), rel=1e-7)


@pytest.mark.parametrize(
    ("scheme", "keywords", "exposure"),
    [
        ("type-2", {"n": 5}, 7 + 2 * 4),
        ("type-1", {"n": 5, "t_0": 6}, 7 + 2 * 6),
        ("hybrid", {"n": 5, "t_0": 6, "n_f": 3}, 7 + 2 * 4),
        ("hybrid", {"n": 5, "t_0": 6, "n_f": 4}, 7 + 2 * 6),
        ("progressive", {"withdrawn": [2, 0, 1]}, 7 + 2 + 4),
        ("complete", {"entry": [0.5, 0, 3]}, 7 - 3.5),
        ("upper-records", {}, 4),
    ],
)
def test_the_total_time_on_test(scheme, keywords, exposure):
    fit = derive.fit(RATE.replaced(scheme=scheme), [1, 2, 4], **keywords)
    assert fit.posterior_values == {"shape": 6, "rate": 2 + exposure}


def test_a_class_of_counts_includes_its_ends():
    problem = Problem(likelihood="Geometric(theta)", prior="Beta(1, 1)", loss="squared")
    p = np.polynomial.Polynomial([0, 1])
    likelihood = p * (1 - (1 - p) ** 3) * ((1 - p) ** 3 - (1 - p) ** 6) * (1 - p) ** 6
    fit = derive.fit(problem, [0, 0, 3, 6], upper=[0, 2, 5, None])
    assert fit.estimator == pytest.approx((p * likelihood).integ()(1) / likelihood.integ()(1), rel=1e-9)


def test_samples_and_trials():
    arms = {key: f"Binomial(trials=w, p=p_{key})" for key in "AB"}
    prior = {"p_A": "Beta(1, 1)", "p_B": "Beta(1, 1)"}
    problem = Problem(likelihood=arms, prior=prior, covariates=["w"], estimand="p_B - p_A", loss="squared")
    table = {"arm": ["A", "b", "A"], "w": [10, 20, 8], "won": [3, 9, 1]}
    assert derive.fit(problem, table, sample="arm").estimator == pytest.approx(10 / 22 - 5 / 20)
    for wrong, words in (({"arm": list("ACB")}, r"arm\[1\].*not one of"), ({"won": [11, 0, 0]}, r"won\[0\].*outside")):
        with pytest.raises(DeriveError, match=words):
            derive.fit(problem, table | wrong, sample="arm")


def test_a_regression_line_is_that_of_least_squares():
    w, x = [1, 2, 3, 4, 6, 9], [2.1, 2.9, 4.4, 4.6, 7.7, 9.9]
    problem = Problem(
        likelihood="Normal(mean=b_0 + b_1*w, sd=sigma)",
        covariates=["w"],
        parameter=["b_0", "b_1", "sigma"],
        prior="1/sigma",
        support="sigma > 0",
        estimand="b_1",
        loss="squared",
    )
    found, line = derive.fit(problem, x, covariate={"w": w}).results["squared"], stats.linregress(w, x)
    assert (found["estimator"], found["maximum_likelihood"]) == pytest.approx((line.slope, line.slope), rel=1e-12)
    assert found["upper"] == pytest.approx(line.slope + stats.t.ppf(0.975, 4) * line.stderr, rel=1e-9)


@pytest.mark.parametrize(
    ("scheme", "keywords", "words"),
    [
        ("complete", {"upper": [2, 1, 4]}, r"upper\[1\].*below the lower"),
        ("complete", {"entry": [0, 3, 0]}, r"entry\[1\].*after the exit"),
        ("complete", {"entry": [0, -1, 0]}, r"entry\[1\].*negative"),
        ("complete", {"withdrawn": [0, 1.5, 0]}, r"withdrawn\[1\].*whole number"),
        ("complete", {"sample": list("ABA")}, "use --by"),
        ("lower-records", {}, r"data\[1\].*no record"),
        ("progressive", {}, "--withdrawn"),
        ("type-2", {}, "needs n"),
        ("type-2", {"n": 2}, "only n = 2"),
        ("type-2", {"n": 9, "n_f": 4}, "have 3"),
        ("type-1", {"n": 9, "t_0": 3}, r"data\[2\].*after the test stopped"),
    ],
)
def test_what_contradicts_itself_is_refused(scheme, keywords, words):
    with pytest.raises(DeriveError, match=words):
        derive.fit(RATE.replaced(scheme=scheme), [1, 2, 4], **keywords)
