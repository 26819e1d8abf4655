"""Claims about several parameters and samples, intervals, predictions and choices."""

import pytest

import derive
from derive.study.problem_file import from_table

PROBLEMS = {
    "normal": {
        "likelihood": "Normal(mean=mu, precision=tau)",
        "prior": {"mu": "Normal(mean=m, precision=kappa*tau)", "tau": "Gamma(shape=a, rate=b)"},
        "assume": "kappa > 0",
        "loss": "squared",
    },
    "weibull": {
        "likelihood": "k*r*x^(k - 1)*exp(-r*x^k)",
        "assume": "x > 0",
        "prior": {"k": "Gamma(shape=a, rate=b)", "r": "Gamma(shape=c, rate=d)"},
        "loss": "squared",
    },
    "arms": {
        "likelihood": {"X": "Exponential(rate=u)", "Y": "Exponential(rate=v)"},
        "prior": {"u": "Gamma(shape=a, rate=b)", "v": "Gamma(shape=c, rate=d)"},
        "choices": {"first": "u", "second": "v"},
    },
    "counts": {"model": "poisson-gamma", "loss": "squared", "interval": 0.95},
}
FILES = {name: from_table(keys) for name, keys in PROBLEMS.items()}
UPDATED = r""", \quad b_n = b + \frac12\sum(x_i-\bar x)^2 + \frac{\kappa n(\bar x-m)^2}{2(\kappa+n)},
    \quad m_n = \frac{\kappa m + \sum x_i}{\kappa+n}"""
JOINT = r"\exp\{-\tau[b + \frac12\sum(x_i-\mu)^2 + \frac\kappa2(\mu-m)^2]\}"


@pytest.mark.parametrize(
    ("problem", "quantity", "latex", "holds"),
    [
        ("normal", "estimator_1", "m_n" + UPDATED, True),
        ("normal", "posterior", r"\tau|x \sim Ga(a+n/2, b_n)" + UPDATED, True),
        ("normal", "posterior", r"\mu|\tau,x \sim N(m_n, 1/((\kappa+n)\tau))" + UPDATED, True),
        ("normal", "posterior[mu]", r"t_{2a+n}(m_n, \frac{b_n}{(a+n/2)(\kappa+n)})" + UPDATED, True),
        ("normal", "posterior", r"\pi(\mu,\tau|x) \propto \tau^{a+(n-1)/2}" + JOINT, True),
        ("normal", "posterior", r"\pi(\mu,\tau|x) \propto \tau^{a+n/2}" + JOINT, False),
        ("normal", "prior", r"\mu|\tau \sim N(m, 1/(\kappa\tau))", True),
        ("normal", "prior", r"\pi(\mu|\tau)\pi(\tau)", True),
        ("weibull", "posterior", r"r|k,x \sim Gamma(n+c, d+\sum x_i^k)", True),
        ("weibull", "posterior", r"\pi(k|x) \propto \frac{k^{n+a-1}e^{-bk}\prod x_i^k}{(d+\sum x_i^k)^{n+c-1}}", False),
        ("arms", "P(u < v)", r"I_z(a+n_X, c+n_Y), \quad z = \frac{b+\sum x_i}{b+d+\sum x_i+\sum y_j}", True),
        ("arms", "expected_loss_second", r"\frac{c+n_Y}{d+n_Y\bar{y}}", True),
        ("counts", "upper", r"\frac{\chi^2_{2(\alpha+s)}(0.025)}{2(\beta+n)}", True),
        ("counts", "lower", r"\frac{\chi^2_{2(\alpha+s), 0.05}}{2(\beta+n)}", False),
        ("counts", "predictive", r"X_{n+1}|x \sim NB(\alpha+s, \frac{1}{\beta+n+1})", True),
        ("counts", "evsi", r"\frac{\alpha n}{\beta^2(\beta+n)}", True),
        ("counts", "evpi", r"\alpha/\beta", False),
    ],
)
def test_verdicts(problem, quantity, latex, holds):
    (judgement,) = derive.check(FILES[problem], quantity=quantity, latex=latex).judgements
    assert judgement.holds if holds else judgement.verdict == "refuted", judgement.remarks
