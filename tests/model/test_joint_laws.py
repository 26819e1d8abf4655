"""Joint laws against mpmath, which integrates the product of the rows' densities and the priors directly."""

import pickle

import mpmath as mp
import pytest

from derive import DeriveError, DomainError, Problem

ROWS = [0.8, 1.9, 0.4, 2.7, 1.2, 3.3, 0.9, 1.6]
N = len(ROWS)
XBAR = sum(ROWS) / N
NORMAL = {"n": N, "xbar": XBAR, "ss": sum((x - XBAR) ** 2 for x in ROWS)}
NORMAL_GAMMA = NORMAL | {"mu_0": 1, "kappa": 2, "alpha": 3, "beta": 2}
TWO_GAMMAS = {"alpha_1": 2, "beta_1": 1, "alpha_2": 3, "beta_2": 2}
WEIBULL = TWO_GAMMAS | {"n": N, "s": sum(map(mp.log, ROWS)), "x": ROWS}
STRENGTH = TWO_GAMMAS | {"n_X": 6, "s_X": 9, "n_Y": 5, "s_Y": 2}


def on_a_grid(density, function, first, second):
    """The trapezoid rule, which converges geometrically here: each variable is given as a map from the line."""
    steps = [i / 8 for i in range(-44, 45)]
    points = [(*first(u), *second(v)) for u in steps for v in steps]
    weights = [(density(x, y) * dx * dy, x, y) for x, dx, y, dy in points]
    return sum(w * function(x, y) for w, x, y in weights) / sum(w for w, _, _ in weights)


def positive(centre, width):
    return lambda u: (mp.fp.exp(centre + width * u),) * 2


def weibull_density(k, r):
    rows = mp.fp.fprod(k * r * x ** (k - 1) * mp.fp.exp(-r * x**k) for x in ROWS)
    return rows * k * mp.fp.exp(-k) * r**2 * mp.fp.exp(-2 * r)


def test_the_posterior_is_a_chain_of_named_laws_with_named_marginals():
    posterior = Problem("normal-gamma", "squared").posterior
    assert [(link.variable.name, link.family) for link in posterior.chain] == [("tau", "Gamma"), ("mu", "Normal")]
    assert posterior["mu"].family == "StudentT"
    assert Problem("normal-gamma", "squared", estimand="1/tau").estimand_posterior.family == "InverseGamma"
    assert Problem("two-rates", "squared").estimand_posterior.family == "BetaPrime"
    with pytest.raises(DeriveError, match="no variable 'nu'. It is the law of tau, mu"):
        posterior["nu"]


def test_a_marginal_density_is_the_integral_of_the_joint_one():
    def joint(mu, tau):
        rows = mp.fprod(mp.npdf(x, mu, 1 / mp.sqrt(tau)) for x in ROWS)
        return rows * mp.npdf(mu, 1, 1 / mp.sqrt(2 * tau)) * tau**2 * mp.exp(-2 * tau)

    posterior = Problem("normal-gamma", "squared").posterior
    marginal = posterior["mu"].pdf
    ratio = mp.quad(lambda tau: joint(1, tau), [0, 1, mp.inf]) / mp.quad(lambda tau: joint(2, tau), [0, 1, mp.inf])
    assert marginal(mu=1, **NORMAL_GAMMA) / marginal(mu=2, **NORMAL_GAMMA) == pytest.approx(ratio, rel=1e-12)
    conditional = joint(1, 0.7) / mp.quad(lambda tau: joint(1, tau), [0, 1, mp.inf])
    found = posterior.pdf(mu=1, tau=0.7, **NORMAL_GAMMA) / marginal(mu=1, **NORMAL_GAMMA)
    assert found == pytest.approx(conditional, rel=1e-12)


@pytest.mark.parametrize(
    ("estimand", "loss", "function", "action"),
    [
        ("k", "squared", lambda k, r: k, lambda mean: mean),
        ("r", "stein", lambda k, r: 1 / r, lambda mean: 1 / mean),
        ("exp(-r*2^k)", "linex", lambda k, r: mp.fp.exp(-mp.fp.exp(-r * 2**k)), lambda mean: -mp.log(mean)),
    ],
)
def test_a_partly_conjugate_model(estimand, loss, function, action):
    problem = Problem("two-parameter-weibull", loss, estimand=estimand)
    truth = action(on_a_grid(weibull_density, function, positive(0, 0.7), positive(-1.2, 0.9)))
    values = WEIBULL | ({"c": 1} if loss == "linex" else {})
    assert problem.estimator(**values) == pytest.approx(truth, rel=1e-10)


def test_the_step_that_integrates_out_the_rate_is_printed():
    steps = "\n".join(map(str, Problem("two-parameter-weibull", "squared").posterior.pdf.steps))
    assert "Given k and the data, r follows Gamma(shape=A, rate=beta_2 + sum(x_i^k))" in steps
    assert "With r integrated out" in steps


def test_a_model_with_nothing_conjugate():
    def density(k, b):
        rows = mp.fp.fprod(k / b * (x / b) ** (k - 1) * mp.fp.exp(-min((x / b) ** min(k, 50), 700)) for x in ROWS)
        return rows * k**2 * mp.fp.exp(-2 * k) * b * mp.fp.exp(-b) if k < 50 else 0

    prior = {"k": "Gamma(shape=3, rate=2)", "b": "Gamma(shape=2, rate=1)"}
    problem = Problem(likelihood="Weibull(shape=k, scale=b)", prior=prior, estimand="k", loss="squared")
    truth = on_a_grid(density, lambda k, b: k, positive(0.2, 0.4), positive(0.3, 0.6))
    assert problem.estimator(n=N, s=WEIBULL["s"], x=ROWS) == pytest.approx(truth, rel=1e-6)


def test_stress_strength_is_hypergeometric():
    estimator = Problem("stress-strength", "squared").estimator
    density = lambda x, y: x**7 * mp.fp.exp(-10 * x) * y**7 * mp.fp.exp(-4 * y)  # noqa: E731
    truth = on_a_grid(density, lambda x, y: y / (x + y), positive(-1, 0.8), positive(0, 0.8))
    assert estimator.closed_form
    assert estimator(**STRENGTH) == pytest.approx(truth, rel=1e-11)


def test_a_support_may_order_the_parameters():
    problem = Problem("stress-strength", "squared", estimand="r_Y - r_X", support="r_X < r_Y")
    density = lambda x, gap: x**7 * mp.fp.exp(-10 * x) * (x + gap) ** 7 * mp.fp.exp(-4 * (x + gap))  # noqa: E731
    truth = on_a_grid(density, lambda x, gap: gap, positive(-1, 0.8), positive(-9, 2.4))
    assert problem.estimator(**STRENGTH) == pytest.approx(truth, rel=1e-6)


def test_a_hyperparameter_is_updated_by_the_data():
    def weight(b):  # the rate is integrated out by hand: b^2 * gamma(2 + 5)/(b + 4)^7
        return b**2 / (b + 4) ** 7

    truth = mp.quad(lambda b: weight(b) * 7 / (b + 4), [0, 3]) / mp.quad(weight, [0, 3])
    assert Problem("exponential-hierarchical", "squared").estimator(alpha=2, u=3, n=5, s=4) == pytest.approx(truth)


def test_a_regression_slope_has_the_classical_interval():
    speeds = [1, 2, 1, 4, 2, 5, 1, 3]
    wbar = sum(speeds) / N
    ss_w = sum((w - wbar) ** 2 for w in speeds)
    slope = sum((w - wbar) * x for w, x in zip(speeds, ROWS, strict=True)) / ss_w
    ss = sum((x - XBAR - slope * (w - wbar)) ** 2 for w, x in zip(speeds, ROWS, strict=True))
    upper = Problem("regression-line", "squared", estimand="b_1").interval(0.9).upper
    t = (upper(n=N, wbar=wbar, xbar=XBAR, ss_w=ss_w, slope_w=slope, ss=ss) - slope) / mp.sqrt(ss / (N - 2) / ss_w)
    assert mp.betainc(3, 0.5, 0, 6 / (6 + t**2), regularized=True) == pytest.approx(0.1, rel=1e-12)


def test_jeffreys_prior_of_two_parameters_is_the_root_of_the_determinant():
    problem = Problem("normal-reference", "squared", prior="jeffreys", estimand="sigma^2")
    assert str(problem.model.jeffreys_kernel) == "sigma**(-2)"
    assert problem.estimator(**NORMAL) == pytest.approx(NORMAL["ss"] / (N - 2))


def test_point_masses_are_weighed_by_the_likelihood():
    problem = Problem("spike-and-slab", "absolute")
    values = {"eps": 0.5, "tau": 2, "sigma": 1, "n": 4, "xbar": 0.3}
    spike, slab = mp.npdf(0.3, 0, 0.5), mp.npdf(0.3, 0, mp.sqrt(4.25))
    assert problem.probability("theta = 0")(**values) == pytest.approx(spike / (spike + slab), rel=1e-13)
    assert problem.estimator(**values) == 0  # the median lies on the spike


@pytest.mark.parametrize(
    ("model", "estimand", "loss"),
    [
        ("normal-gamma", "mu", "linex"),
        ("normal-gamma", "1/mu", "squared"),
        ("lognormal-reference", "exp(mu + sigma^2/2)", "squared"),
        ("lognormal-reference", "exp(mu + sigma^2/2)", "absolute"),
        ("two-parameter-weibull", "r^(-1/k)*gamma(1 + 1/k)", "squared"),
    ],
)
def test_a_mean_that_samplers_print_is_refused_with_what_does_exist(model, estimand, loss):
    problem = Problem(model, loss, estimand=estimand)
    with pytest.raises(DomainError, match="infinite for every action.*median and a credible interval do exist"):
        _ = problem.estimator
    assert problem.interval(0.9).median.name == "median"


def test_existence_is_judged_on_the_absolute_value():
    """Given the precision, the mean of mu - M is 0 at every size. But a Student law needs more than one degree."""
    mean = Problem("normal-reference", "squared").expect("mu + 1/sigma")
    assert mean(n=3, xbar=1, ss=2) == pytest.approx(1 + mp.sqrt(mp.pi) / 2)
    with pytest.raises(DomainError, match="n > 2"):
        mean(n=2, xbar=1, ss=2)


def test_too_many_numerical_dimensions_are_refused():
    prior = dict.fromkeys(["b_0", "b_1", "b_2", "b"], "Gamma(shape=2, rate=1)")
    likelihood = "Cauchy(b_0 + b_1*w + b_2*w^2, b)"
    problem = Problem(likelihood=likelihood, prior=prior, covariates="w", estimand="b", loss="squared")
    with pytest.raises(DeriveError, match="in 4 dimensions, and the limit is 3"):
        _ = problem.estimator


def test_a_problem_and_its_results_pickle():
    problem = Problem("stress-strength", "absolute")
    for thing in (problem, problem.interval(0.9), problem.posterior):
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)
    assert pickle.loads(pickle.dumps(problem.estimator))(**STRENGTH) == problem.estimator(**STRENGTH)


def test_stress_strength_with_a_shared_shape():
    rows = {"A": [0.8, 1.9, 0.4], "B": [1.2, 3.3]}
    problem = Problem(
        likelihood={name: f"k*r_{name}*x^(k - 1)*exp(-r_{name}*x^k)" for name in rows},
        prior={"k": "Gamma(8, rate=8)", "r_A": "Gamma(2, rate=1)", "r_B": "Gamma(2, rate=1)"},
        assume="x > 0",
        estimand="r_A/(r_A + r_B)",
        loss="squared",
    )
    logs = {name: sum(map(mp.log, column)) for name, column in rows.items()}

    def moment(power):
        def given(k):
            first, second = (1 + sum(x**k for x in column) for column in rows.values())
            ratio = mp.beta(5 + power, 4) * mp.hyp2f1(9, 5 + power, 9 + power, 1 - first / second) / second**9
            return k**12 * mp.exp(k * (sum(logs.values()) - 8)) * ratio

        return mp.quad(given, [0, 1, 2, 4, 12])

    values = {f"{key}_{name}": v for name, x in rows.items() for key, v in (("x", x), ("n", len(x)), ("s", logs[name]))}
    mean = moment(1) / moment(0)
    assert problem.posterior_risk(**values) == pytest.approx(moment(2) / moment(0) - mean**2, rel=1e-9)


def test_a_joint_kernel_needs_room_on_its_support():
    keys = {"parameter": ["p", "r"], "prior": "p*r", "support": ["0 < p < u", "0 < r < 1"], "estimand": "r"}
    estimator = Problem(likelihood="1", loss="squared", **keys).estimator
    assert estimator(u=2) == pytest.approx(2 / 3)
    with pytest.raises(DomainError, match="must not be empty"):
        estimator(u=-1)
