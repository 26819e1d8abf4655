"""Named choices and the value of information, against sums and integrals in mpmath."""

import mpmath as mp
import numpy as np
import pytest

from derive import DeriveError, DomainError, Problem
from derive.core.nodes import Integral

REGRETS = {"keep": "max(p_B - p_A, 0)", "ship": "max(p_A - p_B, 0)"}
ARMS = {"alpha": 1, "beta": 1, "n_A": 8, "s_A": 2, "n_B": 9, "s_B": 6}


def beta_below(p, a, b):
    return mp.betainc(a, b, 0, p, regularized=True)


@pytest.mark.parametrize("step", [600, 10_000])
def test_three_arms_of_a_million_visitors(step):
    arms = "ABC"
    problem = Problem(
        likelihood={arm: f"Bernoulli(p_{arm})" for arm in arms},
        prior={f"p_{arm}": "Beta(1, 1)" for arm in arms},
        choices={arm: f"max(p_A, p_B, p_C) - p_{arm}" for arm in arms},
    )
    totals = {arm: 50_000 + i * step for i, arm in enumerate(arms)}
    values = {f"n_{arm}": 10**6 for arm in arms} | {f"s_{arm}": total for arm, total in totals.items()}

    def below(p, total):  # by the binomial sum, from the end at which its terms are largest
        n, is_low = 10**6 + 1, p < total / 10**6
        k, p = (total + 1, p) if is_low else (n - total, 1 - p)
        counts = np.arange(k, k + 3000)
        ratios = np.cumprod((n - counts) / (counts + 1) * float(p / (1 - p)))
        tail = mp.binomial(n, k) * p**k * (1 - p) ** (n - k) * (1 + ratios.sum())
        return (tail, 1 - tail) if is_low else (1 - tail, tail)

    def integrand(p):
        (a_below, a_above), (_, b_above), (c_below, _) = (below(p, total) for total in totals.values())
        return c_below * (a_above + a_below * b_above)

    with mp.workdps(25):
        width = mp.mpf(1) / 10_000
        regret = width * mp.fsum(integrand((50_000 + 1.5 * step) / mp.mpf(10**6) + i * width) for i in range(-22, 23))
    assert problem.expected_loss_C(**values) / regret == pytest.approx(1, rel=1e-12)


def test_two_arms():
    problem = Problem("two-proportions", choices=REGRETS)
    # E[max(X - Y, 0)] is the integral of P(Y < t < X).
    ship = mp.quad(lambda t: beta_below(t, 7, 4) * (1 - beta_below(t, 3, 7)), [0, 1])
    assert problem.expected_loss_ship(**ARMS) == pytest.approx(ship, rel=1e-11)
    assert problem.posterior_risk(**ARMS) == pytest.approx(ship, rel=1e-11)
    assert problem.expected_loss_keep(**ARMS) == pytest.approx(ship + 7 / 11 - 3 / 10, rel=1e-11)
    assert problem.estimator.closed_form
    assert problem.estimator(**ARMS) == 2
    with pytest.raises(DomainError, match="one choice must be the best"):
        problem.estimator(**ARMS | {"n_B": 8, "s_B": 2})
    with pytest.raises(AttributeError):
        _ = problem.expected_loss_wait


def test_three_arms_take_one_integral_a_term():
    shapes = {"A": (3, 7), "B": (7, 4), "C": (5, 5)}
    problem = Problem(
        likelihood={key: f"Bernoulli(p_{key})" for key in shapes},
        prior={f"p_{key}": "Beta(1, 1)" for key in shapes},
        choices={key: f"max(p_A, p_B, p_C) - p_{key}" for key in shapes},
    )
    values = {f"{name}_{key}": x for key, (a, b) in shapes.items() for name, x in (("n", a + b - 2), ("s", a - 1))}
    best = mp.quad(lambda t: 1 - mp.fprod(beta_below(t, *pair) for pair in shapes.values()), [0, 1])
    assert problem.expected_loss_C(**values) == pytest.approx(best - 0.5, rel=1e-11)
    assert problem.estimator(**values) == 2
    assert not any(integral.function.has(type(integral)) for integral in problem.expected_loss_C.expr.atoms(Integral))


def test_counts_in_two_arms_have_closed_forms():
    problem = Problem("two-rates", choices={"keep": "max(r_B - r_A, 0)", "ship": "max(r_A - r_B, 0)"})
    values = {"alpha": 2, "beta": 1, "n_A": 10, "s_A": 9, "n_B": 4, "s_B": 7}
    above = lambda t: mp.gammainc(9, 5 * t, regularized=True)  # noqa: E731
    keep = mp.quad(lambda t: mp.gammainc(11, 0, 11 * t, regularized=True) * above(t), [0, 1, 3, 20])
    assert problem.expected_loss_keep.closed_form
    assert problem.expected_loss_keep(**values) == pytest.approx(keep, rel=1e-12)


def test_the_value_of_trials_in_two_arms():
    problem, n = Problem("two-proportions", choices=REGRETS), 3
    # Under uniform priors each count is uniform, and the better arm's posterior mean is (s + 1)/(n + 2).
    informed = sum(max(i, j) + 1 for i in range(n + 1) for j in range(n + 1)) / (n + 1) ** 2 / (n + 2)
    assert problem.evsi(alpha=1, beta=1, n_A=n, n_B=n) == pytest.approx(informed - 1 / 2, rel=1e-11)
    assert problem.evpi(alpha=1, beta=1) == pytest.approx(2 / 3 - 1 / 2, rel=1e-11)


def test_the_normal_loss_integral():
    problem = Problem("normal-mean", choices={"wait": "0", "act": "k - theta"})
    spread = 2 * mp.sqrt(4 / (4 + mp.mpf(9) / 5))  # of the posterior mean, before the data
    truth = mp.quad(lambda m: (m - 1) * mp.npdf(m, 0, spread), [1, mp.inf])
    assert problem.evsi.closed_form
    assert problem.evsi(k=1, mu=0, tau=2, sigma=3, n=5) == pytest.approx(truth, rel=1e-13)


@pytest.mark.parametrize(
    ("loss", "estimand", "evpi"),
    [
        ("squared", "theta", 3 / 4),  # the prior variance
        ("(theta - a)^2 + theta", "theta", 3 / 4),
        ("squared", "x_new", 3 / 4),  # one who knows the mean still bears the Poisson variance
        ("stein", "theta", float(mp.digamma(3) - mp.log(2))),
    ],
)
def test_perfect_information_under_a_loss(loss, estimand, evpi):
    assert Problem("poisson-gamma", loss, estimand=estimand).evpi(alpha=3, beta=2) == pytest.approx(evpi, rel=1e-13)


def test_the_value_of_a_normal_sample_of_unknown_precision():
    problem = Problem("normal-gamma", "squared", estimand="mu")
    # The variance of mu is beta/((alpha - 1)*kappa) before, and on average beta/((alpha - 1)*(kappa + n)) after.
    assert problem.evsi(alpha=3, beta=2, kappa=1, mu_0=0, n=4) == pytest.approx(1 - 1 / 5, rel=1e-12)


@pytest.mark.parametrize(
    ("choices", "words"),
    [({"only": "theta"}, "2 to 8"), ({"go on": "theta", "stop": "0"}, "name"), ({"go": "thta", "stop": "0"}, "thta")],
)
def test_bad_choices(choices, words):
    with pytest.raises(DeriveError, match=words):
        Problem("normal-mean", choices=choices)
