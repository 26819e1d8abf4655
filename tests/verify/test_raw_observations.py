"""Claims in the observations themselves, and in sums, series and integrals."""

import mpmath as mp
import pytest

import derive
from derive.study.problem_file import from_table

GAMMA = "Gamma(shape=a, rate=b)"
EXPONENTIAL = {"likelihood": "Exponential(rate=theta)", "prior": GAMMA, "loss": "squared"}
PROBLEMS = {
    "complete": EXPONENTIAL,
    "type-2": EXPONENTIAL | {"scheme": "type-2", "notation": {"n_f": "r"}},
    "progressive": EXPONENTIAL | {"scheme": "progressive", "notation": {"n_f": "m", "s": "T"}},
    "records": EXPONENTIAL | {"scheme": "upper-records"},
    "uniform": {"model": "uniform-pareto", "loss": "squared"},
    "exposure": {"likelihood": "Poisson(theta*w)", "covariates": "w", "prior": GAMMA, "loss": "squared"},
    "reliability": EXPONENTIAL | {"loss": "linex", "estimand": "exp(-theta*t)", "assume": "t > 0"},
}
FILES = {name: from_table(keys) for name, keys in PROBLEMS.items()}


def judge(problem, latex, quantity="estimator", **claim):
    (judgement,) = derive.check(FILES[problem], quantity=quantity, latex=latex, **claim).judgements
    return judgement


@pytest.mark.parametrize(
    ("problem", "latex", "verdict"),
    [
        ("complete", r"\frac{n+a}{b+n\bar{X}_n}", "proved"),
        ("complete", r"\frac{n+a}{b+t_1+t_2+\cdots+t_n}", "proved"),
        ("complete", r"\frac{n+a}{b+\sum_{j=1}^n Z_j}, \quad Z_j = y_j, \; j=1,\ldots,n", "proved"),
        ("complete", r"\frac{n+a}{b+\sum_{i=1}^n (n-i+1)(x_{(i)}-x_{(i-1)})}", "agrees"),
        ("complete", r"\frac{n+a}{b+\sum_{i=1}^{n-1} x_i}", "refuted"),
        ("complete", r"\frac{n+a}{b+\max(0, \sum y_j)}", "proved"),
        ("complete", r"\frac{n+a}{b+\prod x_i}", "refuted"),
        ("complete", r"\frac{g(1)}{g(0)}, \quad g(k) = \int_0^\infty u^{n+a+k-1}e^{-u(b+s)}du", "proved"),
        ("complete", r"\frac{\int \theta L(\theta|x)\pi(\theta)d\theta}{\int L(\theta|x)\pi(\theta)d\theta}", "proved"),
        ("complete", r"\frac{1}{b+s}\frac{\prod_{j=0}^{n}(a+j)}{\prod_{j=1}^{n}(a+n-j)}", "proved"),
        ("type-2", r"\frac{r+a}{b+\sum_{i=1}^r x_{(i)}+(n-r)x_{(r)}}", "proved"),
        ("type-2", r"\frac{r+a}{b+\sum_{i=1}^r x_{i:n}}", "refuted"),
        ("progressive", r"\frac{m+a}{b+T(\underline{x})}", "proved"),
        ("progressive", r"\frac{m+a}{b+\sum x_{i:m:n}+\sum r_i x_{i:m:n}}", "proved"),
        ("progressive", r"\frac{m+a}{b+T}, \text{ where $T=\sum_{i=1}^m R_i x_i$}", "refuted"),
        ("records", r"\frac{n+a}{b+x_{U(n)}}", "proved"),
        ("uniform", r"\frac{\alpha+n}{\alpha+n-1}\max\{\beta, x_1, \ldots, x_n\}", "proved"),
        ("uniform", r"\frac{\alpha+n}{\alpha+n-1}\max(\beta, \max_{1 \leq i \leq n} x_i)", "proved"),
        ("uniform", r"\frac{\alpha+n}{\alpha+n-1}\max(\beta, x_{(1)})", "refuted"),
        ("exposure", r"\frac{a+\sum y_i}{b+\sum w_i}", "proved"),
        ("exposure", r"\frac{a+\sum w_i y_i}{b+\sum w_i}", "refuted"),
        ("reliability", r"-\frac1c\ln\sum_{j\ge0}\frac{(-c)^j}{j!}A_j^{-n-a}, \quad A_j=1+\frac{jt}{b+s}", "agrees"),
        ("reliability", r"-\frac1c\ln\sum_{j=1}^\infty\frac{c^j}{j!}\left(1+\frac{jt}{b+s}\right)^{-n-a}", "refuted"),
    ],
)
def test_verdicts(problem, latex, verdict):
    judgement = judge(problem, latex)
    assert judgement.verdict == verdict, judgement.remarks
    if judgement.repair:
        text = derive.syntax.to_text(judgement.repair.expr)
        assert derive.check(FILES[problem], quantity="estimator", formula=text).judgements[0].holds


def test_a_wrong_statistic_is_refuted_on_a_sample():
    found = judge("complete", r"\frac{n+a}{b+\sum x_i^2}").counterexample
    point = {name.name: mp.mpf(value.p) / value.q for name, value in found.point.items()}
    rows = [value for name, value in point.items() if name.startswith("x_")]
    assert len(rows) == point["n"]
    assert mp.almosteq(found.true_value, (point["n"] + point["a"]) / (point["b"] + sum(rows)))
    assert found.confirmed
    assert found.certified


def test_only_the_sizes_that_were_judged_are_reported():
    judgement = judge("complete", "x_{(3)}", "x_{(3)}")
    assert str(judgement.reason).startswith("It holds on samples of size 5,")


def test_a_number_from_raw_observations():
    values = {"x": [2.5, 0.5, 1], "a": 2, "b": 4}
    claims = [{"quantity": "estimator", "number": number, "values": values} for number in ("0.625", "0.63", "0.652")]
    claims.append({"quantity": "x_{(1)}/xbar", "number": "0.375", "values": values})
    assert [j.verdict for j in derive.check(EXPONENTIAL, claims).judgements] == [
        "agrees",
        "agrees",
        "refuted",
        "agrees",
    ]


@pytest.mark.parametrize(
    ("latex", "fix"),
    [
        (r"\prod_{i=1}^n x_i e^{-a}", "inside the product or outside"),
        (r"\int_0^\infty \theta\pi(\theta|x)", "lacks its differential"),
        (r"\int_0^\infty L(\theta)\pi(\theta) d\theta", "only in a ratio"),
        (r"\max_{1 \le i \le n-1} x_i", "whole sample"),
        (r"\max(x_1, \ldots, x_{n-1})", "Dots are read only"),
        (r"x_1 + x_3 + \cdots + x_n", "Dots are read only"),
        (r"E[\theta | s > 2]", "an event"),
        (r"E[\theta | x, x_{n+1}]", "further observation"),
        (r"\chi^2_{n, 2, 0.5}", "percentage point takes"),
        (r"\sum x_i z_i", "z is not defined"),
        (r"A, \quad A = B + 1, \quad B = 2A", "circle"),
    ],
)
def test_refusals(latex, fix):
    with pytest.raises(derive.DeriveError, match=fix):
        judge("complete", latex)
