"""What a user of Problem sees: the written forms, the conditions, and the refusals."""

import mpmath
import pytest
import sympy as sp

from derive import DeriveError, DomainError, Problem
from derive.catalogue import FAMILIES
from derive.catalogue.families import named_distribution
from derive.core.symbols import symbol
from derive.formula import Formula
from derive.syntax import read_expression, to_text

GAMMA, NORMAL = "Gamma(shape=A, rate=B)", "Normal(mean=M, sd=S)"


def own(prior=GAMMA, loss="squared", likelihood="1", **keys):
    return Problem(likelihood=likelihood, prior=prior, loss=loss, **keys)


def found_conditions(formula):
    return [to_text(c.relation) for c in formula.requirements if not c.given]


@pytest.mark.parametrize(
    ("model", "loss", "quantity", "text", "conditions"),
    [
        ("exponential-gamma", "linex", "estimator", "(alpha + n)*log(1 + c/(beta + s))/c", ["c > -(beta + s)"]),
        (
            "exponential-gamma",
            "linex",
            "posterior_risk",
            "(alpha + n)*(c/(beta + s) - log(1 + c/(beta + s)))",
            ["c > -(beta + s)"],
        ),
        ("exponential-gamma", "weighted-squared", "estimator", "(alpha + n - 2)/(beta + s)", ["alpha + n > 2"]),
        ("exponential-gamma", "squared-log", "posterior_risk", "trigamma(alpha + n)", []),
        ("exponential-gamma", "stein", "estimator", "(alpha + n - 1)/(beta + s)", []),  # n >= 1 makes it exist
        ("mean-life", "squared", "estimator", "(beta + s)/(alpha + n - 1)", ["alpha + n > 2"]),
        ("binomial-beta", "linex", "estimator", "-log(hyp1f1(alpha + s, alpha + beta + n, -c))/c", []),
        ("uniform-pareto", "degroot", "estimator", "(alpha + n - 1)*max(beta, m)/(alpha + n - 2)", ["alpha + n > 2"]),
    ],
)
def test_formulas_read_as_an_author_writes_them(model, loss, quantity, text, conditions):
    formula = getattr(Problem(model, loss), quantity)
    assert (to_text(formula.expr), found_conditions(formula)) == (text, conditions)


def test_the_general_rule_is_among_the_steps():
    estimator = Problem("exponential-gamma", "linex").estimator
    assert to_text(estimator.rule) == "-log(E[exp(-c*theta)])/c"
    assert estimator.rule in [step.right for step in estimator.steps]


@pytest.mark.parametrize(
    ("keys", "posterior"),
    [
        ({"likelihood": "Bernoulli(theta)", "prior": "jeffreys"}, "Beta(p=s + 1/2, q=n - s + 1/2)"),
        ({"likelihood": "Poisson(theta)", "prior": "jeffreys"}, "Gamma(shape=s + 1/2, rate=n)"),
        ({"likelihood": "theta*x^(theta - 1)", "prior": "jeffreys", "assume": "0 < x < 1"}, "Gamma(shape=n, rate=s)"),
        ({"likelihood": "theta^x*exp(-theta)/x!"}, "Gamma(shape=A + s, rate=B + n)"),
        ({"likelihood": "Uniform(0, theta)", "prior": "1/theta"}, "Pareto(shape=n, scale=m)"),
        ({"likelihood": "Rayleigh(scale=theta)", "prior": "jeffreys"}, "1/theta^2 ~ Gamma(shape=n, rate=s/2)"),
        ({"likelihood": "1/theta", "assume": "0 < x < theta", "prior": "jeffreys"}, "Pareto(shape=n, scale=m)"),
        ({"support": "theta > 2"}, "Gamma(shape=A, rate=B) truncated to theta > 2"),
    ],
)
def test_posteriors_are_recognised(keys, posterior):
    assert str(own(**keys).posterior) == posterior


def test_the_statistic_of_a_users_density_is_found():
    problem = own(likelihood="theta*k*x^(k - 1)*(1 + x^k)^(-theta - 1)", assume=["x > 0", "k > 0"])
    assert [(s.symbol.name, s.kind, to_text(s.term)) for s in problem.sample.statistics] == [
        ("s", "sum", "log(1 + x^k)")
    ]


def test_a_count_said_to_be_positive_starts_at_one():
    estimator = own("Beta(1, 1)", likelihood="theta*(1 - theta)^(x - 1)", assume="x > 0").estimator
    assert estimator(n=3, s=3) == pytest.approx(0.8)
    with pytest.raises(DomainError):
        estimator(n=3, s=2.5)


def test_an_improper_prior_says_when_the_posterior_is_proper():
    estimator = own("1/(theta*(1 - theta))", likelihood="Bernoulli(theta)").estimator
    assert estimator(n=5, s=2) == pytest.approx(0.4)
    for successes in (0, 5):
        with pytest.raises(DomainError, match="proper"):
            estimator(n=5, s=successes)


def test_conditions_are_neither_too_wide_nor_too_narrow():
    estimator = Problem("exponential-gamma", "linex").estimator
    point = {"alpha": 1, "beta": 2, "n": 3, "s": 4}
    assert estimator(c=-5.999, **point) == pytest.approx(4 * mpmath.log(0.001 / 6) / -5.999)
    with pytest.raises(DomainError, match=r"c > -\(beta \+ s\)"):
        estimator(c=-6, **point)


def test_the_edge_of_a_condition_has_its_own_value():
    estimator = own("InverseGamma(shape=A, scale=B)", "esscher").estimator
    assert estimator(A=4, B=6, h=0) == 2
    for values in ({"A": 2, "h": 0}, {"A": 4, "h": 1e-9}):
        with pytest.raises(DomainError):
            estimator(B=6, **values)


def test_terms_that_diverge_alone_do_not_refuse_a_finite_sum():
    problem = own(loss="(a - (1 - exp(-theta))/theta)^2")
    truth = mpmath.quad(lambda t: -mpmath.expm1(-t) / t * t**-0.5 * mpmath.exp(-t), [0, 1, mpmath.inf]) / mpmath.gamma(
        0.5
    )
    assert problem.estimator(A=0.5, B=1) == pytest.approx(truth, rel=1e-7)


def test_huge_numbers_stay_unevaluated():
    problem = own("Gamma(shape=1000000000, rate=1000)", "(a/theta)^1.5 - 1.5*log(a/theta) - 1")
    with mpmath.workdps(40):
        truth = mpmath.rf(mpmath.mpf(10) ** 9 - 1.5, 1.5) ** (mpmath.mpf(2) / 3) / 1000
    assert problem.estimator() == pytest.approx(truth, rel=1e-15)


def test_names_give_way_instead_of_clashing():
    assert (
        Problem(likelihood="Bernoulli(theta)", prior="Beta(a, b)", loss="squared").estimator(a=1, b=3, n=4, s=1) == 0.25
    )
    assert set(own("Gamma(shape=c, rate=1)", "linex").estimator.symbols) == {"c", "c_1"}
    assert own("Gamma(shape=s, rate=1)", likelihood="Poisson(theta)").estimator(s=2, s_1=4, n=2) == 2


def test_sympy_expressions_are_accepted():
    theta, a = sp.symbols("theta a", positive=True)
    assert own(loss=(theta - a) ** 2 / a).estimator(A=6, B=3) == pytest.approx(mpmath.sqrt(42) / 3)


def test_where_carries_the_conditions():
    risk = Problem("exponential-gamma", "linex").posterior_risk.where(c="2*A")
    point = {"alpha": 1, "beta": 1, "n": 1, "s": 1}
    assert risk(A=1, **point) == pytest.approx(2 * (1 - mpmath.log(2)))
    with pytest.raises(DomainError):
        risk(A=-1, **point)


def test_expect_gives_any_expectation_with_its_condition():
    moment = own().expect("theta^k")
    assert found_conditions(moment) == ["k > -A"]
    assert moment(A=2, B=3, k=0.5) == pytest.approx(mpmath.gamma(2.5) / mpmath.sqrt(3))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"loss": "linnex"}, "linex"),
        ({"loss": "(theta - d)^2"}, "action"),
        ({"loss": "a^2"}, "parameter"),
        ({"loss": "-(theta - a)^2"}, "minimum"),
        ({"loss": "-(theta - a)^6"}, "minimum"),
        ({"loss": "theta*a"}, "minimum"),
        ({"loss": "precautionary", "prior": NORMAL}, "minimum"),
        ({"loss": "squared-log", "prior": NORMAL}, "theta > 0"),
        ({"loss": "weighted-squared", "prior": NORMAL}, "infinite"),
        ({"prior": "Cauchy(0, 1)"}, "infinite"),
        ({"prior": "Gamma(A, B)"}, "rate"),
        ({"prior": "Gamma(shape=A, rat=B)"}, "rate"),
        ({"prior": "Gamma(shape=-1, rate=B)"}, "shape > 0"),
        ({"prior": "Gamma(shape=a, rate=B)", "loss": "(theta - a)^2"}, "action"),
        ({"prior": "1"}, "improper"),
        ({"prior": "1/theta", "likelihood": "theta^n*exp(-theta*s)"}, "support"),
        ({"prior": "jeffreys", "likelihood": "theta^n*exp(-theta*s)"}, "sampling distribution"),
        ({"prior": NORMAL, "likelihood": "Poisson(theta)"}, "theta > 0"),
        ({"likelihood": "Gamma(shape=n, rate=theta)"}, "size of the sample"),
        ({"assume": ["A > 2", "A < 1"]}, "cannot all hold"),
        ({"support": "theta < 0"}, "support"),
    ],
)
def test_refusals_name_the_cause(keys, words):
    with pytest.raises(DeriveError, match=words):
        _ = own(**keys).estimator


@pytest.mark.parametrize(("values", "words"), [({"A": 1}, "value for B"), ({"A": 1, "B": 1, "alpah": 2}, "no symbol")])
def test_wrong_values_are_refused(values, words):
    with pytest.raises(DeriveError, match=words):
        own().estimator(**values)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_has_total_one(name):
    family = FAMILIES[name]
    values = {"low": 0.5, "mode": 1, "high": 3, "p": 0.6, "trials": 4, "df": 3.5} | (
        {"p": 6} if name == "BetaNegativeBinomial" else {}
    )
    arguments = ", ".join(f"{argument}={values.get(argument, 1.7)}" for argument in family.arguments)
    named = named_distribution(read_expression(f"{name}({arguments})", distributions=FAMILIES), x := symbol("x"))
    density = sp.lambdify(x, named.density, "mpmath")
    low, high = (mpmath.mpf(float(end)) for end in (named.low, named.high))
    if name in ("Gompertz", "Chen", "Gumbel"):  # mpmath stalls far out in a doubly exponential tail
        low, high = max(low, -20), 60
    breaks = [point for point in (1, 1.7, 5) if low < point < high]
    total = mpmath.nsum(density, [low, high]) if family.counts else mpmath.quad(density, [low, *breaks, high])
    assert total == pytest.approx(1, rel=1e-8)


def test_a_new_symbol_may_be_spelt_as_an_abbreviation():
    mixture = own("w*Gamma(shape=2, rate=1) + (1 - w)*Gamma(shape=3, rate=2)", likelihood="Exponential(rate=theta)")

    def kernel(t):
        return (0.3 * t * mpmath.exp(-t) + 0.7 * 4 * t**2 * mpmath.exp(-2 * t)) * t**3 * mpmath.exp(-2 * t)

    mean = mpmath.quad(lambda t: t * kernel(t), [0, mpmath.inf]) / mpmath.quad(kernel, [0, mpmath.inf])
    assert symbol("A_1") in mixture.estimator.definitions
    assert mixture.estimator.where(w="A_1")(A_1=0.3, n=3, s=2) == pytest.approx(mean, rel=1e-12)


def test_an_abbreviation_that_a_substitution_makes_idle_leaves_no_trace():
    k, n, s, total, mean = map(symbol, "knsKM")
    assert Formula("mean", mean, {total: k + n, mean: s / total}).where(k=0).expr == s / n


def test_a_law_of_counts_has_a_name_only_if_it_is_that_law():
    marginal = own("Beta(3, 1)", likelihood="Binomial(n, theta)").marginal
    assert repr(marginal) == "BetaBinomial(trials=n, p=3, q=1)"
    assert marginal.pdf(n=5, x=2) == pytest.approx(mpmath.binomial(5, 2) * mpmath.beta(5, 4) / mpmath.beta(3, 1))
    for truncated in ("theta^x/(1 + theta + theta^2)", "theta^x/x!/(1 + theta + theta^2/2)"):
        assert own("PointMass(1/2)", likelihood=truncated, assume="0 <= x <= 2").predictive.family is None
