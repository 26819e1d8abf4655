"""A sample's likelihood, through its statistics, against the product of SciPy's densities and tails."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

from derive import DeriveError, Problem
from derive.core.nodes import SampleMax, SampleMin, SampleSum
from derive.syntax import to_text

X = np.array([0.21, 0.35, 0.52, 0.6, 0.83])
R = np.array([2, 0, 1, 0, 3])
GAMMA = "Gamma(shape=2, rate=1)"
LAWS = {
    "k*r*x^(k - 1)*exp(-r*x^k)": lambda k, r: stats.weibull_min(k, scale=r ** (-1 / k)),
    "Weibull(shape=k, scale=r)": lambda k, r: stats.weibull_min(k, scale=r),
    "BurrXII(inner=k, outer=r)": stats.burr12,
    "Gompertz(shape=k, rate=r)": lambda k, r: stats.gompertz(r / k, scale=1 / k),
    "LogLogistic(shape=k, scale=r)": lambda k, r: stats.fisk(k, scale=r),
    "Frechet(shape=k, scale=r)": lambda k, r: stats.invweibull(k, scale=r),
    "ExponentiatedExponential(shape=k, rate=r)": lambda k, r: stats.exponweib(k, 1, scale=1 / r),
    "Gamma(mean=k, sd=r)": lambda k, r: stats.gamma(k**2 / r**2, scale=r**2 / k),
    "LogNormal(mu=k, sigma=r)": lambda k, r: stats.lognorm(r, scale=np.exp(k)),
    "Gumbel(k, r)": stats.gumbel_r,
    "Cauchy(k, r)": stats.cauchy,
}
SCHEMES = {  # the failures as they are listed, and the logarithm of what the scheme adds to their densities
    "complete": (X, lambda law: 0),
    "type-1": (X, lambda law: 4 * law.logsf(0.9)),
    "type-2": (X, lambda law: 4 * law.logsf(X[-1])),
    "hybrid": (X, lambda law: 4 * law.logsf(0.85)),
    "progressive": (X, lambda law: R @ law.logsf(X)),
    "upper-records": (X, lambda law: -law.logsf(X[:-1]).sum()),
    "lower-records": (X[::-1], lambda law: -law.logcdf(X[1:]).sum()),
}


def plainly(expr, values):
    """By substituting each row in turn."""

    def summary(node):
        rows = zip(*(values[column.name] for column in node.columns), strict=True)
        terms = [node.term.xreplace(dict(zip(node.columns, map(sp.Float, row), strict=True))) for row in rows]
        return {SampleSum: sp.Add, SampleMax: sp.Max, SampleMin: sp.Min}[type(node)](*terms)

    numbers = {s: sp.Float(values[s.name]) for s in expr.free_symbols if np.isscalar(values[s.name])}
    return float(expr.xreplace(numbers).replace(lambda e: isinstance(e, SampleSum | SampleMax | SampleMin), summary))


# The first law meets every scheme. Each of the others shows its density and both of its tails.
PAIRS = [(law, scheme) for i, law in enumerate(LAWS) for scheme in (("progressive", "lower-records") if i else SCHEMES)]


@pytest.mark.parametrize(("law", "scheme"), PAIRS)
def test_the_likelihood_of_each_scheme(law, scheme):
    prior = {"k": GAMMA, "r": GAMMA}
    sample = Problem(likelihood=law, prior=prior, estimand="k", loss="squared", scheme=scheme).sample
    failures, further = SCHEMES[scheme]
    values = {"x": failures, "R": R.astype(float), "n": 9, "t_0": 0.9, "t_s": 0.85}
    for statistic in (*sample.sizes, *sample.statistics):
        if statistic.definition is not None:
            values[statistic.symbol.name] = plainly(statistic.definition, values)
    points = [(1.3, 0.7), (0.8, 1.9), (1.1, 1.2)]
    ours = [np.log(plainly(sample.likelihood, values | {"k": k, "r": r})) for k, r in points]
    theirs = [LAWS[law](k, r).logpdf(X).sum() + further(LAWS[law](k, r)) for k, r in points]
    assert np.diff(ours) == pytest.approx(np.diff(theirs), rel=1e-9)


@pytest.mark.parametrize(
    ("model", "scheme", "definition"),
    [
        ("burr-gamma", "progressive", "sum((R_i + 1)*log(1 + x_i^k))"),
        ("exponential-gamma", "type-1", "t_0*(n - n_f) + sum(x_i)"),
        ("weibull-gamma", "upper-records", "(max(x_i))^k"),
    ],
)
def test_a_statistic_is_written_as_papers_print_it(model, scheme, definition):
    (statistic,) = Problem(model, "squared", scheme=scheme).sample.statistics
    assert to_text(statistic.definition) == definition


@pytest.mark.parametrize("scheme", ["type-2", "progressive", "upper-records"])
def test_risks_are_exact_where_the_failures_are_planned(scheme):
    sizes = {"n": 8} if "records" in scheme else {"n": 20, "n_f": 8}
    risk = Problem("burr-gamma", "squared", scheme=scheme).frequentist_risk(alpha=2, beta=1, theta=1.5, k=2, **sizes)
    assert risk == pytest.approx(stats.gamma(8, scale=1 / 1.5).expect(lambda s: (10 / (1 + s) - 1.5) ** 2), rel=1e-8)


def test_a_single_count_out_of_n():
    problem = Problem(likelihood="Binomial(n, theta)", prior="Beta(1, 1)", loss="squared")
    assert problem.estimator(n=10, x=3) == pytest.approx(4 / 12)
    with pytest.raises(DeriveError):
        problem.estimator(n=2.5, x=1)


@pytest.mark.parametrize(
    ("law", "assume", "prior", "words"),
    [
        ("theta^2*exp(-theta*x)", "x > 0", GAMMA, "total depends on theta"),
        ("theta^x*exp(-theta)", "x >= 0", GAMMA, "not a density"),
        ("theta*x^theta/(1 + x^3)^theta", "x > 0", "Uniform(1, 2)", "total depends on theta"),
        ("(1 + theta*x)/2", "-1 < x < 1", "Uniform(-3, 3)", "negative"),
        ("Poisson(theta)", "x > 0", GAMMA, "own range"),
    ],
)
def test_what_is_no_density_is_refused(law, assume, prior, words):
    with pytest.raises(DeriveError, match=words):
        Problem(likelihood=law, assume=assume, prior=prior, loss="squared")


def test_a_density_may_lack_a_constant_and_its_usual_range():
    typed = Problem(likelihood="theta*exp(-theta*x)/7", prior=GAMMA, loss="squared")
    named = Problem(likelihood="Exponential(rate=theta)", prior=GAMMA, loss="squared")
    assert typed.sample.observation == named.sample.observation


def test_a_gamma_or_a_beta_by_its_moments():
    for prior in ("Gamma(mean=0.3, sd=0.1)", "Beta(mean=0.3, variance=0.01)"):
        problem = Problem(likelihood="1", prior=prior, loss="squared")
        assert (problem.estimator(), problem.posterior_risk()) == pytest.approx((0.3, 0.01))
    with pytest.raises(DeriveError, match="variance < mean"):
        Problem(likelihood="1", prior="Beta(mean=0.3, variance=0.5)", loss="squared")


@pytest.mark.parametrize(
    ("keys", "values", "density"),
    [
        (
            {"likelihood": "(x - theta)^2*exp(-(x - theta)^2/2)"},
            {"n": 5, "s": X.sum()},
            lambda t: (X - t) ** 2 * stats.norm.pdf(X, t),
        ),
        (
            {"likelihood": "-2*(x - theta)/theta^2", "assume": "0 < x < theta"},
            {"n": 5, "m": X.max()},
            lambda t: stats.triang.pdf(X, 0, scale=t),
        ),
        (
            {"likelihood": "Normal(mean=0, sd=(theta - w)^2)", "covariates": "w"},
            {"w": [2, -1, 3, 2, -1]},
            lambda t: stats.norm.pdf(X, 0, (t - np.array([2, -1, 3, 2, -1])) ** 2),
        ),
    ],
)
def test_a_factor_whose_base_may_be_negative(keys, values, density):
    def moment(order):
        return integrate.quad(lambda t: t**order * density(t).prod(), 0, 1, points=X, epsabs=0, epsrel=1e-12)[0]

    estimator = Problem(prior="Uniform(0, 1)", loss="squared", **keys).estimator
    assert estimator(x=list(X), **values) == pytest.approx(moment(1) / moment(0), rel=1e-9)


def test_a_stated_tail_does_not_run_over_a_name_that_the_law_uses():
    law = "NegativeBinomial(successes=u, p=theta)"
    tail = Problem(likelihood=law, prior="Beta(2, 2)", loss="squared", scheme="type-1").sample.tails.survival
    printed = sp.sympify(str(tail)).subs({"u": 3, "theta": 0.4, "x": 2}).doit()
    assert float(printed) == pytest.approx(stats.nbinom.sf(2, 3, 0.4))


def test_a_size_must_be_whole_but_a_sum_of_counts_need_not():
    estimator = Problem("poisson-gamma", "squared").estimator
    assert estimator(alpha=2, beta=1, n=3, s=2.5) == 4.5 / 4
    with pytest.raises(DeriveError, match="n to be a whole number"):
        estimator(alpha=2, beta=1, n=3.5, s=2)
