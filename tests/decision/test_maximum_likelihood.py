"""Maximum likelihood against SciPy's fits, and against textbook forms."""

import numpy as np
import pytest
from scipy import stats

from derive import DeriveError, Problem
from derive.data.preparation import summarised
from derive.data.sources import observations_for
from derive.study.problem_file import ProblemFile

X = np.array([1.21, 1.35, 2.52, 1.6, 3.83, 2.2])
PRIOR = dict.fromkeys("kr", "Gamma(shape=2, rate=1)")


@pytest.mark.parametrize(
    ("law", "expected", "closed"),
    [
        ("Normal(mean=k, sd=r)", (X.mean(), X.std()), True),
        ("Uniform(k, r)", (X.min(), X.max()), True),
        ("Pareto(shape=k, scale=r)", (1 / np.log(X / X.min()).mean(), X.min()), True),
        ("InverseGaussian(mean=k, shape=r)", (X.mean(), 1 / (1 / X - 1 / X.mean()).mean()), True),
        ("Gamma(shape=k, scale=r)", stats.gamma.fit(X, floc=0)[::2], False),
        ("Gumbel(k, r)", stats.gumbel_r.fit(X), False),
    ],
)
def test_both_parameters(law, expected, closed):
    file = ProblemFile.of([Problem(likelihood=law, prior=PRIOR, estimand=name, loss="squared") for name in "kr"])
    fit = summarised(file, observations_for(file, X))
    formulas = [problem.maximum_likelihood for problem in fit.file.problems]
    assert [formula(**fit.values) for formula in formulas] == pytest.approx(expected, rel=1e-7)
    assert [formula.closed_form for formula in formulas] == [closed, closed]


@pytest.mark.parametrize(
    ("law", "estimand", "words"),
    [("Laplace(mean=k, scale=r)", "k", "corner"), ("Exponential(rate=r)", "k", "contain k")],
)
def test_what_cannot_be_found_is_refused(law, estimand, words):
    prior = PRIOR | {"r": "Gamma(shape=k, rate=1)"}
    with pytest.raises(DeriveError, match=words):
        _ = Problem(likelihood=law, prior=prior, estimand=estimand, loss="squared").maximum_likelihood


@pytest.mark.parametrize("cases", ["(theta, theta < 1), (theta^5, True)", "(theta^2, theta < 5), (0, True)"])
def test_a_factor_with_cases_is_not_taken_for_an_indicator(cases):
    problem = Problem(likelihood=f"Piecewise({cases})*exp(-theta)", prior="Gamma(shape=2, rate=1)", loss="squared")
    with pytest.raises(DeriveError, match="a corner or a jump"):
        _ = problem.maximum_likelihood


def test_a_bound_that_the_others_imply_ties_no_parameters():
    # The beta density has gamma(k + r), which asks for k + r > 0.
    file = ProblemFile.of(Problem(likelihood="Beta(k, r)", prior=PRIOR, estimand="k", loss="squared"))
    fitted = summarised(file, observations_for(file, X / 4))
    estimate = fitted.file.problems[0].maximum_likelihood(**fitted.values)
    assert estimate == pytest.approx(stats.beta.fit(X / 4, floc=0, fscale=1)[0], rel=1e-7)
