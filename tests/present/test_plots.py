"""The points of each picture against independent formulas, and the files that are written."""

import math
import subprocess
import sys

import pytest
from matplotlib.figure import Figure
from scipy import stats

import derive
from derive import DeriveError, DomainError, Problem

VALUES = {"alpha": 2, "beta": 1, "n": 10, "s": 8}
SET = ("--set", "alpha=2,beta=1,n=10,s=8")


@pytest.fixture
def drawn(cli, tmp_path):
    def run(*words):
        found = cli("plot", *words, "--out", tmp_path / "plot.svg", "--json").json
        return {curve["label"]: curve["points"] for curve in found["curves"]}, [
            mark["point"] for mark in found["marks"]
        ]

    return run


@pytest.fixture
def ax():
    return Figure().add_subplot()


def follows(points, function, rel=1e-6):
    return len(points) > 10 and [y for _, y in points] == pytest.approx([function(x) for x, _ in points], rel, 1e-12)


def test_a_curve_stops_where_its_conditions_do(drawn):
    curves, _ = drawn("exponential-gamma", "linex", "squared", "--against", "c=-12,5", *SET)
    assert follows(curves["LINEX"], lambda c: 12 / c * math.log1p(c / 9))
    assert -9 < curves["LINEX"][0][0] < -8.98
    assert follows(curves["squared error"], lambda c: 12 / 9)


def test_the_shape_of_the_loss(drawn):
    curves, _ = drawn("exponential-gamma", "stein", "(a - theta)^6", "loss")
    assert follows(curves["Stein's"], lambda a: a - math.log(a) - 1)
    assert follows(curves[r"(a - \theta)^{6}"], lambda a: (a - 1) ** 6)


def test_the_posterior_with_its_estimates(drawn):
    curves, marks = drawn("exponential-gamma", "squared", "absolute", "posterior", *SET)
    posterior = stats.gamma(12, scale=1 / 9)
    assert follows(curves["posterior"], posterior.pdf)
    assert follows(curves["prior"], stats.gamma(2).pdf)
    assert [x for x, _ in marks] == pytest.approx([posterior.mean(), posterior.median()])
    assert [y for _, y in marks] == pytest.approx([posterior.pdf(x) for x, _ in marks], rel=0.01)


def test_the_interval_is_shaded_and_a_spike_of_the_prior_runs_out_of_the_picture(ax):
    values = {"alpha": 0.01, "beta": 0.01, "n": 3, "s": 2}
    derive.plot(Problem("exponential-gamma", "squared"), "posterior", ax=ax, **values)
    posterior, ends = stats.gamma(3.01, scale=1 / 2.01), ax.patches[0].get_xy()[:, 0]
    assert (ends.min(), ends.max()) == pytest.approx(posterior.interval(0.95))
    assert 1 < ax.get_ylim()[1] / posterior.pdf(1) < 2


def test_the_fit_is_kaplan_meier_beside_the_posterior_mean(drawn, tmp_path):
    times, failed = [1, 2, 2, 3, 5, 8], [1, 0, 1, 1, 0, 1]
    (tmp_path / "d.csv").write_text("t,failed\n" + "".join(f"{t},{f}\n" for t, f in zip(times, failed, strict=True)))
    flags = ("--data", tmp_path / "d.csv", "--column", "t", "--event", "failed", "--set", "alpha=2,beta=1")
    curves, _ = drawn("exponential-gamma", "squared", "fit", *flags)
    expected = stats.ecdf(stats.CensoredData.right_censored(times, [not f for f in failed])).sf
    steps = dict(curves["Kaplan\N{EN DASH}Meier"])
    assert [steps[t] for t in expected.quantiles] == pytest.approx(expected.probabilities)
    assert follows(curves["posterior mean"], lambda t: (1 + t / 22) ** -6)


def test_an_observed_sample_does_not_limit_the_sizes_of_an_average(drawn):
    curves, _ = drawn("binomial-beta", "squared", "evsi", "--against", "n=1,20", "--set", "alpha=1,beta=1,n=90,s=50")
    assert follows(curves[""], lambda n: n / (12 * (n + 2)))


def test_a_point_mass_is_marked_at_its_probability(drawn):
    _, marks = drawn("spike-and-slab", "squared", "posterior", "--set", "eps=0.5,sigma=1,tau=1,n=5,xbar=0.8")
    spike, slab = (stats.norm(0, math.sqrt(variance)).pdf(0.8) for variance in (0.2, 1.2))
    assert marks[0] == pytest.approx([0, spike / (spike + slab)])


def test_the_predictive_law(drawn):
    curves, _ = drawn("poisson-gamma", "squared", "predictive", "--set", "alpha=2,beta=1,n=3,s=38")
    assert follows(curves[""], stats.nbinom(40, 0.8).pmf)


def test_the_value_of_a_sample_against_its_size(drawn):
    curves, _ = drawn("normal-mean", "squared", "evsi", "--against", "n=1,30", "--set", "mu=0,tau=1,sigma=3")
    assert follows(curves[""], lambda n: n / (n + 9))


def test_the_posterior_of_an_estimand(drawn):
    curves, _ = drawn("mean-life", "squared", "posterior", *SET)
    assert follows(curves["posterior"], stats.invgamma(12, scale=9).pdf)


def test_a_narrow_posterior_far_from_0_is_found(drawn):
    curves, _ = drawn("normal-mean", "squared", "posterior", "--set", "mu=4000,tau=1e6,sigma=1,n=1e6,xbar=5000")
    assert 4999.98 < curves["posterior"][0][0] < 4999.997
    assert max(y for _, y in curves["posterior"]) == pytest.approx(1000 / math.sqrt(2 * math.pi), rel=0.01)


def test_an_improper_prior_is_left_out(cli, tmp_path):
    printed = cli(
        "plot", "exponential-jeffreys", "squared", "posterior", "--set", "n=5,s=4", "--out", tmp_path, "--json"
    )
    assert [curve["label"] for curve in printed.json["curves"]] == ["posterior"]
    assert "prior is not drawn" in printed.err


def linex_risk(c, shape, rate):
    return shape * (c / rate - math.log1p(c / rate))


def test_the_range_against_the_action(drawn):
    def loss(c, a):
        return math.exp(a * c) * (1 + c / 9) ** -12 - c * (a - 12 / 9) - 1

    curves, _ = drawn("exponential-gamma", "linex", "range", "--over", "c=1,3", *SET)
    assert follows(curves[""], lambda a: loss(3, a) - loss(1, a))


def test_the_range_against_a_hyperparameter_with_a_target(drawn):
    def spread(beta):
        return linex_risk(3, 12, beta + 8) - linex_risk(1, 12, beta + 8)

    flags = ("--over", "c=1,3", "--against", "beta=0,100", "--mark", "0.05")
    curves, [(beta, level)] = drawn("exponential-gamma", "linex", "sensitivity", *flags, *SET)
    assert follows(curves[""], spread)
    assert spread(beta) == pytest.approx(0.05) == level


def test_a_substitution_keeps_the_conditions_of_what_it_replaces(drawn):
    flags = ("--over", "c=1,5", "--where", "beta=5/alpha - s", "--against", "alpha=0,1", "--set", "n=10,s=8")
    curves, _ = drawn("exponential-gamma", "linex", "sensitivity", *flags)
    assert 0.62 < curves[""][-1][0] < 5 / 8


def test_the_frequentist_risk_against_the_parameter(drawn):
    curves, _ = drawn("binomial-beta", "squared", "risk", "--set", "alpha=2,beta=1,n=10")
    assert follows(curves[""], lambda p: (10 * p * (1 - p) + (2 - 3 * p) ** 2) / 169)
    assert curves[""][0][0] < 0.01 < 0.99 < curves[""][-1][0]


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_each_format_gives_the_same_bytes_twice(cli, tmp_path, suffix, start):
    path, contents = tmp_path / f"loss.{suffix}", []
    for _ in range(2):
        cli("plot", "poisson-gamma", "squared", "loss", "--out", path)
        contents.append(path.read_bytes())
    assert contents[0] == contents[1]
    assert contents[0].startswith(start)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--out", "plot.jpg", "loss"], ".png, .svg or .pdf"),
        ([], "which symbol"),
        (["--against", "gamma", *SET], "does not depend on gamma"),
        (["--against", "c"], "needs a value for alpha"),
        (["--against", "c=-30,-20", *SET], "c > -(beta + s)"),
        (["--against", "c=1", *SET], "two numbers"),
        (["-q", "rnage"], "Did you mean 'range'"),
        (["range", *SET], "needs a class"),
    ],
)
def test_refusals(cli, tmp_path, monkeypatch, words, said):
    monkeypatch.chdir(tmp_path)
    assert said in " ".join(cli("plot", "exponential-gamma", "linex", *words, status=2).err.split())
    assert not list(tmp_path.iterdir())


def test_formulas_share_axes(ax):
    for loss in ("squared", "stein"):
        Problem("exponential-gamma", loss).estimator.plot(**VALUES | {"s": (1, 20)}, ax=ax)
    first, second = ax.lines
    assert follows(first.get_xydata(), lambda s: 12 / (1 + s))
    assert follows(second.get_xydata(), lambda s: 11 / (1 + s))
    assert first.get_color() != second.get_color()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("$s$", "estimator")


def test_the_symbol_without_a_value_runs_over_its_domain(ax):
    Problem("exponential-gamma", "quantile").estimator.plot(**VALUES, ax=ax)
    assert ax.get_xlim() == pytest.approx((0, 1))


def test_a_formula_that_holds_nowhere_in_the_interval(ax):
    estimator = Problem("exponential-gamma", "squared").estimator
    with pytest.raises(DomainError, match="s > 0"):
        estimator.plot(**VALUES | {"s": (-2, -1)}, ax=ax)
    with pytest.raises(DeriveError, match="one symbol"):
        estimator.plot(s=(1, 2), n=(1, 2), ax=ax)


def test_a_mass_function_is_drawn_at_whole_numbers(ax):
    Problem("poisson-gamma", "squared").marginal.plot(alpha=20, beta=1, n=1, ax=ax)
    assert follows(ax.lines[0].get_xydata(), stats.nbinom(20, 0.5).pmf)


def test_several_problems_from_python(ax):
    problems = [Problem("exponential-gamma", loss) for loss in ("linex", "squared")]
    derive.plot(problems, "posterior_risk", c=(0.5, 4), **VALUES, ax=ax)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["LINEX", "squared error"]
    assert follows(ax.lines[0].get_xydata(), lambda c: linex_risk(c, 12, 9))


def test_matplotlib_is_not_loaded_until_something_is_drawn():
    code = "import sys, derive.present.report.export; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_plot_takes_a_column_of_data():
    axes = Figure().add_subplot()
    derive.plot(derive.Problem("exponential-gamma", "squared"), ax=axes, x=[1, 2, 4], alpha=2, beta=(1, 3))
    beta, estimates = axes.lines[0].get_data()
    assert estimates == pytest.approx([5 / (b + 7) for b in beta])
