"""Which actions are possible, and minima on a jump or a bound. The posterior is Gamma(shape=12, rate=10)."""

import mpmath as mp
import pytest

from derive import DeriveError, Problem

VALUES = {"alpha": 2, "beta": 1, "n": 10, "s": 9}


@pytest.mark.parametrize(
    ("loss", "assume", "best"),
    [
        ("(a - theta)^2 + Indicator(a > 1)", None, 1),
        ("(a - theta)^2 + Indicator(a > 1)/100", None, 1.2),
        ("abs(a - theta) + Indicator(a < 2)", None, 2),
        ("(a - theta)^2 + ceiling(a)", "a < 5", 1),
        ("squared", "a <= 1", 1),
        ("squared", "a >= 1", 1.2),
        ("absolute", "2 <= a <= 3", 2),
        ("huber", ["a <= 1", "delta = 1"], 1),
        ("a*theta", "a >= 0", 0),
        ("squared", "a <= 1 or a >= 3", 1),
        ("(a - theta)^2 + max(a - 1, 0)", None, 1),
        ("-a*theta", "0 <= a <= 1 or 2 <= a <= 3", 3),
        ("-a*theta", "a^4 + a <= 2", 1),
        ("(a + theta)^2", None, -1.2),
        ("(a^2 - theta)^2", None, 1.2**0.5),
        ("(a - log(theta/3))^2", None, float(mp.digamma(12) - mp.log(30))),
    ],
)
def test_the_minimum(loss, assume, best):
    values = VALUES | ({"delta": 1} if loss == "huber" else {})
    assert Problem("exponential-gamma", loss, assume=assume).estimator(**values) == pytest.approx(best, rel=1e-11)


def test_a_bounded_convex_loss_keeps_its_closed_form_and_its_risk():
    problem = Problem("exponential-gamma", "squared", assume="a <= 1")
    assert problem.estimator.closed_form
    assert problem.posterior_risk(**VALUES) == pytest.approx(0.12 + 0.2**2)


@pytest.mark.parametrize(
    ("loss", "assume", "words"),
    [
        ("(a - theta)^2 + Indicator(a >= 1)", None, "no minimum"),
        ("squared", "a < 1", "possible actions"),
        ("-a*theta", "a <= 1 or a >= 2", "falls without bound"),
        ("I(a > 0)*max(1 - theta, 0) + I(a <= 0)*max(theta - 1, 0)", None, "`choices`"),
    ],
)
def test_a_minimum_that_is_not_attained_or_not_unique_is_refused(loss, assume, words):
    with pytest.raises(DeriveError, match=words):
        Problem("exponential-gamma", loss, assume=assume).estimator(**VALUES)


def test_a_risk_whose_rule_has_an_absolute_value():
    problem = Problem("odds", "theta^(-3/2)*(exp(c*(sqrt(a) - sqrt(theta))) - c*(sqrt(a) - sqrt(theta)) - 1)")
    values = {"alpha": 0.7, "beta": 0.4, "c": 0.5, "n": 8, "s": 5}
    at_estimator = problem.expected_loss(a=problem.estimator(**values), **values)
    assert problem.posterior_risk(**values) == pytest.approx(at_estimator, rel=1e-9)


def test_a_far_action_does_not_lose_the_posteriors_mass():
    loss = "max(a - theta, 3*(theta - a)) + Indicator(a > 1/2)/2"
    problem, values = (
        Problem(likelihood="Normal(mean=theta, sd=1)", prior="StudentT(9)", loss=loss),
        {"n": 1, "xbar": 2.95},
    )
    upper_quartile = problem.interval(0.5).upper(**values)
    assert problem.estimator(**values) == pytest.approx(upper_quartile, rel=1e-10)
    for far in (1e17, 1e92):
        assert problem.expected_loss(a=-far, **values) == pytest.approx(3 * far)


def test_a_window_whose_edges_move_as_the_square_of_the_action():
    problem = Problem(
        likelihood="Exponential(rate=theta)",
        prior="0.3*Gamma(shape=3.5, rate=0.4) + 0.7*Gamma(shape=40, rate=9)",
        estimand="sqrt(theta)",
        loss="Indicator(abs(a - theta) > t/3)",
    )

    def density(root):
        parts = ((0.3, 3.5, 0.4), (0.7, 40, 9))
        return sum(w * b**k / mp.gamma(k) * root ** (2 * k + 3) * mp.exp(-(b + 3.43) * root**2) for w, k, b in parts)

    best = mp.findroot(lambda a: density(a - 0.2) - density(a + 0.2), 1.15)
    assert problem.estimator(t=0.6, n=2, s=3.43) == pytest.approx(best, rel=1e-10)


def test_a_choice_whose_expected_loss_is_an_integral_with_cases():
    choices = {"wait": "0", "act": "Indicator(theta^3 + theta > 1) - c"}
    best = Problem(likelihood="1", prior="Normal(mean=0, sd=1)", choices=choices).estimator
    assert not best.closed_form
    chance = float(mp.ncdf(-mp.findroot(lambda t: t**3 + t - 1, 0.7)))
    assert [best(c=chance + gap) for gap in (-1e-6, 1e-6)] == [1, 2]


def test_values_of_both_signs_may_average_to_zero():
    decision = Problem(likelihood="1", prior="PointMass(-1) + PointMass(1)", loss="(a - 1/theta)^2").decision
    (mean,) = (moment for moment, value in decision.expansion.moments.items() if value == 0)
    assert not decision.general_facts.nonzero(mean)
