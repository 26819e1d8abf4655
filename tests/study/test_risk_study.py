"""Exact rows against mpmath, and simulated ones against exact means or SciPy's own samplers."""

import csv
import io

import mpmath
import numpy as np
import pytest
from scipy import stats

from derive import DeriveError, Problem, risk_table
from derive.study.design import read_design
from derive.study.draws import Draws, observe
from derive.study.problem_file import from_table

EXPONENTIAL = "exponential-gamma squared --true 1.5 --set alpha=2,beta=1"
PRIOR = {"alpha": 2, "beta": 1}
WEIBULL = {
    "likelihood": "k*r*x^(k - 1)*exp(-r*x^k)",
    "assume": "x > 0",
    "prior": {"k": "Gamma(shape=3, rate=2)", "r": "Gamma(shape=2, rate=2)"},
    "loss": "squared",
}


def rows_of(cli, words):
    return {row["estimator"]: row for row in cli("risk", *words.split(), "--json").json["rows"]}


def over_gamma(function, shape, rate=1.5):
    return float(mpmath.quad(lambda s: function(s) * stats.gamma.pdf(float(s), shape, scale=1 / rate), [0, 5, 20, 99]))


def is_near(cell, value):
    return abs(cell.value - value) < 4 * cell.standard_error < abs(value)


@pytest.mark.parametrize(
    "plan",
    [
        "--sizes 8",
        "--scheme type-2 --plan n=20,n_f=8",
        "--scheme progressive --withdrawn 0,0,3,0,3,0,0,5",
        "--scheme progressive --sizes 19 --set R=[0,0,3,0,3,0,0,5]",
        "--scheme upper-records --sizes 8",
    ],
)
def test_every_scheme_whose_statistic_has_a_known_law_is_exact(cli, plan):
    row = rows_of(cli, f"{EXPONENTIAL} {plan} --interval 0.9")["squared"]
    low, high = stats.gamma.ppf([0.05, 0.95], 10)
    covered = np.diff(stats.gamma.cdf([low / 1.5 - 1, high / 1.5 - 1], 8, scale=1 / 1.5))[0]
    wanted = {
        "bias": over_gamma(lambda s: 10 / (1 + s) - 1.5, 8),
        "mse": over_gamma(lambda s: (10 / (1 + s) - 1.5) ** 2, 8),
        "coverage": covered,
        "length": over_gamma(lambda s: (high - low) / (1 + s), 8),
    }
    assert row["exact"]
    assert {name: row[name] for name in wanted} == pytest.approx(wanted, rel=1e-10)


def test_the_coverage_of_an_interval_for_a_proportion_is_a_sum():
    problem = Problem("binomial-beta", "squared")
    row, _ = risk_table(problem, [12], [0.3], {"alpha": 1, "beta": 1}, interval=0.95)
    s = np.arange(13)
    low, high = stats.beta.ppf([[0.025], [0.975]], 1 + s, 13 - s)
    assert float(row.coverage.value) == pytest.approx(stats.binom.pmf(s, 12, 0.3) @ ((low < 0.3) & (high > 0.3)))


def test_two_samples_are_averaged_exactly_unless_that_is_slow_and_replications_are_stated():
    keys = {"likelihood": {"X": "Exponential(rate=u)", "Y": "Exponential(rate=v)"}, "estimand": "v/(u + v)"}
    problem = Problem(**keys, prior={"u": "Gamma(2, rate=1)", "v": "Gamma(2, rate=1)"}, loss="squared")
    bayes, likeliest = risk_table(problem, plans=[{"n_X": 4, "n_Y": 9}], truths=[{"u": 1, "v": 2}], replications=99)
    # The ratio of the two means is 2 times an F variate.
    wanted = stats.f(8, 18).expect(lambda ratio: 2 * ratio / (1 + 2 * ratio) - 2 / 3)
    assert (bayes.exact, likeliest.exact) == (False, True)
    assert float(likeliest.bias.value) == pytest.approx(wanted, rel=1e-7)


def test_a_design_of_covariates_is_repeated_to_fill_the_sample():
    problem = Problem("poisson-exposure", "squared", estimand="theta")
    _, likeliest = risk_table(problem, [6], [2], PRIOR | {"w": [1, 2, 3]})
    assert float(likeliest.mse.value) == pytest.approx(2 / 12)


def test_a_choice_is_judged_by_its_risk_and_a_tie_takes_the_last():
    problem = Problem("binomial-beta", choices={"keep": "max(theta - 1/2, 0)", "ship": "max(1/2 - theta, 0)"})
    (row,) = risk_table(problem, [6], [0.4], {"alpha": 1, "beta": 1})
    assert float(row.risks["choices"].value) == pytest.approx(0.1 * stats.binom.sf(2, 6, 0.4))


def test_each_hyperprior_has_a_row_and_needs_no_value(cli):
    laws = "--hyperprior beta=Uniform(0,4) --hyperprior beta=Uniform(0,1)"
    rows = rows_of(cli, f"exponential-gamma squared --true 1.5 --sizes 10 --set alpha=2 {laws}")
    assert list(rows) == ["squared, E-Bayes 1", "squared, E-Bayes 2", "maximum likelihood"]
    wanted = over_gamma(lambda s: 3 * mpmath.log(1 + 4 / s) - 1.5, 10)
    assert rows["squared, E-Bayes 1"]["bias"] == pytest.approx(wanted, rel=1e-9)


@pytest.mark.parametrize(
    ("likelihood", "assume", "law"),
    [
        ("theta^2/(1 + theta)*(1 + x)*exp(-theta*x)", "x > 0", lambda x: 1 - (1 + 2 * x / 3) * np.exp(-2 * x)),
        ("Normal(mean=1000000*theta, sd=0.5)", [], stats.norm(2e6, 0.5).cdf),
        ("1/(pi*(1 + (x - theta)^2))", [], stats.cauchy(2).cdf),
        ("Gamma(shape=0.05, rate=theta)", [], stats.gamma(0.05, scale=0.5).cdf),
    ],
)
def test_observations_are_the_quantiles_of_their_law(likelihood, assume, law):
    sample = Problem(likelihood=likelihood, assume=assume, prior="Gamma(2, rate=1)", loss="squared").sample
    hazards = np.array([[1e-6, 0.01, 0.5, 1, 9]])
    assert law(Draws(sample, {"theta": 2}).quantiles(hazards)) == pytest.approx(-np.expm1(-hazards), rel=1e-6)


def test_counts_are_the_quantiles_of_their_law():
    hazards = np.array([[1e-6, 0.01, 0.5, 1, 9]])
    found = Draws(Problem("poisson-gamma", "squared").sample, {"theta": 7}).quantiles(hazards)
    assert found.tolist() == stats.poisson.isf(np.exp(-hazards), 7).tolist()


@pytest.mark.parametrize(
    ("scheme", "study", "chances"),
    [
        # With uniform observations, each order statistic or record has a mean that is known.
        ("progressive", {"withdrawn": [2, 0, 1]}, [1 / 7, 1 - 6 / 7 * 3 / 4, 1 - 6 / 7 * 3 / 4 * 2 / 3]),
        ("upper-records", {"sizes": 3}, [1 / 2, 3 / 4, 7 / 8]),
        ("lower-records", {"sizes": 3}, [1 / 2, 1 / 4, 1 / 8]),
    ],
)
def test_a_scheme_is_drawn_by_its_own_law(scheme, study, chances):
    file = from_table(WEIBULL | {"scheme": scheme, "study": study, "values": {"k": 2, "r": 3}})
    ((plan,),) = read_design(file).plans
    times = observe(plan, file.values, np.random.default_rng(1).exponential(size=(4000, 3))).times
    assert (1 - np.exp(-3 * times**2)).mean(axis=0) == pytest.approx(chances, abs=0.015)


@pytest.mark.parametrize("scheme", ["type-1", "hybrid"])
def test_a_test_that_stops_at_a_set_time_is_simulated_and_its_failures_counted(scheme):
    plan = {"n": 6, "t_0": 0.25} | ({"n_f": 2} if scheme == "hybrid" else {})
    problem = Problem("exponential-gamma", "squared", scheme=scheme, estimand="1/theta")
    bayes, likeliest = risk_table(problem, None, [1.5], PRIOR | {"alpha": 3}, plans=[plan], replications=3000)
    times = np.sort(np.random.default_rng(7).exponential(1 / 1.5, (200_000, 6)), axis=1)
    stop = np.minimum(0.25, times[:, 1:2]) if scheme == "hybrid" else 0.25
    estimates = (1 + np.minimum(times, stop).sum(axis=1)) / (2 + (times <= stop).sum(axis=1))
    assert is_near(bayes.mse, np.mean((estimates - 1 / 1.5) ** 2))
    # With no failure the likelihood has no maximum.
    assert (bayes.failed, bayes.exact) == (0, False)
    assert likeliest.failed / 3000 == pytest.approx(np.exp(-6 * 1.5 * 0.25), abs=0.02)


def test_a_weibull_study_agrees_with_a_grid_and_repeats_with_its_seed():
    problem = Problem(**WEIBULL, estimand="k")
    keys = {"interval": 0.95, "replications": 200}
    bayes, likeliest = risk_table(problem, [20], [{"k": 1.5, "r": 1}], **keys)
    x, k = stats.weibull_min(1.5).rvs((3000, 20, 1), random_state=3), np.linspace(0.3, 6, 150)
    log = 22 * np.log(k) - 2 * k + k * np.log(x).sum(axis=1) - 22 * np.log(2 + (x**k).sum(axis=1))
    weights = np.exp(log - log.max(axis=1, keepdims=True))
    assert is_near(bayes.mse, np.mean((weights @ k / weights.sum(axis=1) - 1.5) ** 2))
    assert is_near(bayes.coverage, 0.95)
    assert likeliest.mse.value > bayes.mse.value
    keys = {"replications": 20}
    first, again, other = (risk_table(problem, [5], [{"k": 1.5, "r": 1}], seed=seed, **keys)[0] for seed in (1, 1, 2))
    assert first.bias.value == again.bias.value != other.bias.value


def test_a_risk_that_is_proved_infinite_is_not_simulated(cli):
    words = "exponential-gamma linex --scheme type-1 --sizes 30 --true 1.5 --set alpha=2,beta=1,c=1,t_0=2"
    rows = rows_of(cli, f"{words} --replications 50")
    assert rows["maximum likelihood"]["risks"] == {"linex": None}
    assert "is infinite" in rows["maximum likelihood"]["refused"][0]
    assert rows["linex"]["standard_error"]["risks"]["linex"] > 0


@pytest.mark.parametrize(("failures", "finite"), [(3, ["bias"]), (4, ["bias", "mse"])])
def test_the_likeliest_weibull_shape_has_only_its_moments_below_the_failures_less_one(failures, finite):
    # The estimate is about 1/e where the failures lie within e of each other, which has the chance e^(failures - 1).
    problem = Problem(**WEIBULL, estimand="k", scheme="type-2")
    bayes, likeliest = risk_table(problem, [6], [{"k": 1.5, "r": 1}], {"n_f": failures}, replications=20)
    assert [name for name in ("bias", "mse") if getattr(likeliest, name).value is not None] == finite
    assert all(cell.value is not None for cell in bayes.cells)


@pytest.mark.parametrize(
    ("keys", "values", "refused"),
    [
        # No exponential moment; an estimate that is exponential in the shape's; and one failure just before the stop.
        ({"estimand": "k", "loss": "linex"}, {"c": 1}, [False, False, True]),
        ({"estimand": "r"}, {}, [True, True, True]),
        ({"estimand": "k", "scheme": "type-1"}, {"t_0": 1}, [True, True, True]),
    ],
)
def test_a_mean_that_extreme_samples_make_infinite_is_not_simulated(keys, values, refused):
    bayes, likeliest = risk_table(Problem(**WEIBULL | keys), [8], [{"k": 1.5, "r": 1}], values, replications=10)
    assert ["may be infinite" in str(cell.refusal) for cell in likeliest.cells] == refused
    assert all(cell.value is not None for cell in bayes.cells)


def test_a_finite_mean_is_not_simulated_if_samples_too_rare_to_meet_make_most_of_it():
    # Under this vague prior the estimate reaches 12,000, so at c = 1 the loss is astronomical for samples near 0.
    problems = [Problem("exponential-gamma", loss, scheme="type-1") for loss in ("squared", "linex")]
    values = {"alpha": 2, "beta": 0.001, "t_0": 2}
    mild, steep = (risk_table(problems, [10], [1], values | {"c": c}, replications=20)[0] for c in (0.0005, 1))
    assert (mild.risks["linex"].refusal, steep.mse.refusal, steep.risks["linex"].value) == (None, None, None)


def test_a_further_observation_without_a_variance_gives_no_squared_error():
    problem = Problem(
        likelihood="theta/x^(theta + 1)",
        assume="x > 1",
        prior="Gamma(3, rate=1)",
        loss="log(a/theta)^2",
        estimand="x_new",
        scheme="type-1",
    )
    (row,) = risk_table(problem, [5], [1.5], {"t_0": 9}, replications=20)
    assert [cell.value is None for cell in row.cells] == [False, True, False]


def test_a_prediction_is_judged_against_a_further_observation():
    problem = Problem("exponential-gamma", "squared", scheme="type-1", estimand="x_new")
    (row,) = risk_table(problem, [5], [1.5], PRIOR | {"t_0": 50}, replications=3000)
    assert is_near(row.mse, 1 / 1.5**2 + over_gamma(lambda s: ((1 + s) / 6 - 1 / 1.5) ** 2, 5))


def test_a_file_states_its_study_and_flags_replace_it(cli, tmp_path):
    (path := tmp_path / "study.toml").write_text(
        'model = "exponential-gamma"\nloss = "squared"\nestimand = ["theta", "-log(theta)"]\n'
        "values = { alpha = 2, beta = 1, n = 3, s = 4 }\n[study]\nsizes = [5, 10]\ntrue = [1, 2]"
    )
    header, *rows = csv.reader(io.StringIO(cli("risk", path, "--true", "3", "--format", "csv").out))
    assert header == ["n", "theta", "estimand", "estimator", "bias", "MSE", "risk: squared"]
    assert [row[:3] for row in rows[::2]] == [[n, "3", g] for n in ("5", "10") for g in ("theta", "'-log(theta)")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--sizes 2.5", "whole number from 1 up, not 2.5"),
        ("--sizes 1e400", "at most"),
        ("--sizes 5 --interval level --set level=2", "between 0 and 1"),
        ("--sizes 5,,6", "whole number"),
        ("--sizes 5 --set s=3", "no use for the value"),
        ("--sizes 5 --set n=6", "no use for the value"),
        ("--sizes 5 --over alpha=1,2", "would change nothing"),
        ("--sizes 5 --replications 1", "from 2 up"),
        ("--sizes 5 --true -1", "theta > 0"),
        ("--sizes 5 --true beta=1", "not for beta"),
        ("--withdrawn 0,1 --set n=3", "progressive"),
        ("--scheme progressive --sizes 9 --withdrawn 0,1", "has n = 3, not 9"),
        ("--scheme type-2 --sizes 5", "--set n_f=8"),
        ("--scheme type-2 --plan n=5,n_f=6", "cannot wait"),
        ("--scheme type-2 --plan n=5,n_f=2,t_0=1", "no entry 't_0'"),
        ("--scheme type-1 --sizes 1000000 --set t_0=1", "pass the limit"),
        ("--scheme type-1 --sizes 1000000 --set t_0=1 --replications 2", "units in one replication"),
    ],
)
def test_a_study_that_cannot_be_meant_is_refused(cli, flags, message):
    assert message in cli("risk", *EXPONENTIAL.split(), *flags.split(), status=2).err


def test_several_parameters_need_their_names():
    with pytest.raises(DeriveError, match="--true k=1,r=1"):
        risk_table(Problem(**WEIBULL, estimand="k"), [5], [1.5])
