from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from derive.catalogue import FAMILIES
from derive.core.symbols import Call, Expect, indicator, symbol
from derive.errors import DeriveError
from derive.numeric.symbolic import gamma_quantile
from derive.syntax import read_expression, read_name, read_relation, to_latex, to_text
from derive.syntax.layout import in_written_order
from derive.syntax.reader import read_printed
from derive.syntax.scanner import looks_like_latex
from derive.syntax.vocabulary import Vocabulary

a, c, n, s, x, alpha, beta, gamma, theta = map(symbol, ["a", "c", "n", "s", "x", "alpha", "beta", "gamma", "theta"])
half = sp.S.Half
DISTRIBUTIONS = ["Gamma", "Beta", "InverseGamma", "Poisson", "Binomial"]

PLAIN = {
    "c(a - theta)": c * (a - theta),
    "theta(1 - theta)": theta * (1 - theta),
    "beta(a - theta) + alpha(x)": beta * (a - theta) + alpha * x,
    "gamma*(a - lambda)": gamma * (a - symbol("lambda")),
    "gamma(x) + Gamma(a) + beta(a, c)": sp.gamma(x) + sp.gamma(a) + sp.beta(a, c),
    "(a − θ)² / a": (a - theta) ** 2 / a,
    "θ⁻¹ + αβ + x̄ + c₁": 1 / theta + alpha * beta + symbol("xbar") + symbol("c_1"),
    "2theta + 3(a + 1)x": 2 * theta + 3 * x * (a + 1),
    "0.1 + 1e-3 + .5 + 2.": sp.Rational(2601, 1000),
    "2e^x - 2e": 2 * sp.exp(x) - 2 * sp.E,
    "-x^2 + 2^-x + a^c^n": -(x**2) + 2**-x + a ** (c**n),
    "a**2/c/n*s": a**2 * s / (c * n),
    "e^-x*a": a * sp.exp(-x),
    "c|a - theta| + ||x| - 1|": c * abs(a - theta) + abs(abs(x) - 1),
    "n!/x!": sp.gamma(n + 1) / sp.gamma(x + 1),
    "E*I*N*S": sp.Mul(*map(symbol, "EINS")),
    "(alpha + n)/c log(1 + x)": (alpha + n) / c * sp.log(1 + x),
    "exp[c{a - x}]": sp.exp(c * (a - x)),
    "ln x - log(x)^2": sp.log(x) - sp.log(x) ** 2,
    "Max(a, x, 1) - min(a, x)": sp.Max(a, x, 1) - sp.Min(a, x),
    "logit(x)": sp.log(x / (1 - x)),
    "Phi(x)": (1 + sp.erf(x / sp.sqrt(2))) / 2,
    "I(0 < x < 1 or x = 3)": indicator(((x > 0) & (x < 1)) | sp.Eq(x, 3)),
    "Piecewise((a, x > 0), (-a, True))": sp.Piecewise((a, x > 0), (-a, True)),
    "gamma_quantile(a, 1/2)": gamma_quantile(a, half),
    "theta^{n} * exp(-rate*x)": theta**n * sp.exp(-symbol("rate") * x),
    "-1/2 x^2": -(x**2) / 2,
    "theta^1000000": theta**1000000,
}
LATEX = {
    r"$\frac{\alpha + n}{c} \ln \left(1 + \frac{c}{\beta + s}\right)$.": (alpha + n) / c * sp.log(1 + c / (beta + s)),
    r"\[ \tfrac12 x + \dfrac1c + \frac a2 + \frac{x}34, \]": x / 2 + 1 / c + a / 2 + 4 * x / 3,
    r"e^{ac}": sp.exp(a * c),
    r"\mathrm{e}^{-c\theta} + {\rm e}^x": sp.exp(-c * theta) + sp.exp(x),
    r"\exp\Bigl\{-c\,\bigl[a - \theta\bigr]\Bigr\}": sp.exp(-c * (a - theta)),
    r"\beta(a + 1) + \gamma(a + 2) + \Gamma(a)": beta * (a + 1) + gamma * (a + 2) + sp.gamma(a),
    r"\gamma(a, x) + \Gamma(a, x) + B(a, c)": sp.lowergamma(a, x) + sp.uppergamma(a, x) + sp.beta(a, c),
    r"\psi(a) + \psi'(a) + \psi^{(2)}(a) + \psi^2(x)": sum(sp.polygamma(k, a) for k in range(3)) + sp.digamma(x) ** 2,
    r"\psi^{\prime}(a) + \psi_1(x) + \Psi(n)": sp.polygamma(1, a) + sp.polygamma(1, x) + sp.digamma(n),
    r"\sqrt[3]{x} + \sqrt2 a + \sqrt{x}": x ** sp.Rational(1, 3) + sp.sqrt(2) * a + sp.sqrt(x),
    r"\ln\theta - \ln^2 a + \log\frac{a}{c}": sp.log(theta) - sp.log(a) ** 2 + sp.log(a / c),
    r"\ln\left(\frac{a}{c}\right)^{n} + \log{\left(x \right)}^{2}": sp.log((a / c) ** n) + sp.log(x) ** 2,
    r"\log_2 x + \log_{10}(a)": sp.log(x) / sp.log(2) + sp.log(a) / sp.log(10),
    r"\sigma^2_1 + \sigma_{1}^{2} + c_{\mathrm{L}} x_{(n)}": 2 * symbol("sigma_1") ** 2 + symbol("c_L") * symbol("x_n"),
    r"n\bar x + \overline{x} + \hat\theta_B + \vartheta": n * symbol("xbar")
    + symbol("xbar")
    + symbol("thetahat_B")
    + theta,
    r"K_{a-1}(x) / K_\alpha\left(x\right)": sp.besselk(a - 1, x) / sp.besselk(alpha, x),
    r"K_1(a - \theta)": symbol("K_1") * (a - theta),
    r"{}_1F_1(a; c; -x)": sp.hyper([a], [c], -x),
    r"\binom{n}{s} \cdot \left\lvert x \right\rvert \times 2": 2 * sp.binomial(n, s) * abs(x),
    r"\Phi^{-1}(x)": sp.sqrt(2) * sp.erfinv(2 * x - 1),
    r"\mathbb{1}_{\{x \geq 0\}} + 1 \quad \tag{3}": 1 + indicator(x >= 0),
    r"\begin{cases} a, & \text{if } x \le 0, \\ c & \text{otherwise.} \end{cases}": sp.Piecewise(
        (a, x <= 0), (c, True)
    ),
    r"\frac\alpha\beta (1 + x)": alpha / beta * (1 + x),
    r"\theta^n * exp(-theta*s)": theta**n * sp.exp(-theta * s),
    r"\alpha ac(1 + x)": alpha * a * c * (1 + x),
    r"a/c\,e^{x} + \ln a\;x": a / c * sp.exp(x) + x * sp.log(a),
    r"2e - 1 + \alpha": 2 * sp.E - 1 + alpha,
    r"1e-3\theta + 2.5E2 + 2e^x": theta / 1000 + 250 + 2 * sp.exp(x),
    r"x^2\frac{1}{2} + 2\frac{a}{3}": x**2 / 2 + 2 * a / 3,
    r"\theta 1_{[0,1]}(x)": theta * indicator((x >= 0) & (x <= 1)),
    r"I_{(0,\theta]}\left(x\right)": indicator((x > 0) & (x <= theta)),
    r"\mathbb{1}_{]a,\infty[}(x) + \chi_{\mathbb{R}^+}(c)": indicator(x > a) + indicator(c > 0),
    r"1_{\{x > 0\}} + 1\{a \le 1\} + I_{c<2}": indicator(x > 0) + indicator(a <= 1) + indicator(c < 2),
    r"I(x \in [0, \max(a, c)))": indicator((x >= 0) & (x < sp.Max(a, c))),
    r"\mathbf{1}\{a - \theta \in (-c, c]\}": indicator((a - theta > -c) & (a - theta <= c)),
    r"I(|2x| \in [1, 3)) + \Gamma^{-1}(a)": indicator((abs(2 * x) >= 1) & (abs(2 * x) < 3)) + 1 / sp.gamma(a),
    r"(a - \theta)_+ + (\theta - a)^{+}": sp.Max(a - theta, 0) + sp.Max(theta - a, 0),
    r"\lfloor x \rfloor + \Gamma'(a) + C(n, s)": sp.floor(x) + sp.gamma(a) * sp.digamma(a) + sp.binomial(n, s),
    r"\exp^{-\theta x}(1 + x)": sp.exp(-theta * x) * (1 + x),
    r"I_x(a, c) - B_{x/2}(a, c)": sp.betainc(a, c, 0, x) / sp.beta(a, c) - sp.betainc(a, c, 0, x / 2),
    r"{}_3F_2(a, c, 1; n, s; x)": sp.hyper([a, c, 1], [n, s], x),
    r"\widehat{\theta_B} + x_{i:m:n}": symbol("thetahat_B") + symbol("x_i"),
}
REFUSED = {
    "(lgo(a) - 1)^2": "Did you mean 'log'",
    r"\alpha lgo(a)": "Did you mean 'log'",
    r"\farc{a}{c}": "Did you mean 'frac'",
    r"\sum_i x_i": "Name the statistic",
    r"2e-1 + \alpha": "power of ten",
    r"2\frac{1}{2}\theta": "mixed number",
    r"3\tfrac14": "mixed number",
    r"\frac{d}{d\theta}\theta^2": "Derivatives",
    r"\frac{\mathrm{d}^2 L}{\mathrm{d}a^2}": "Derivatives",
    r"\frac{\partial L}{\partial a}": "Derivatives",
    "d/dtheta*theta^2": "Derivatives",
    r"(a - \theta)^2 \qquad (12)": "equation's number",
    r"w(\theta)(a - \theta)^2": "value of a function",
    r"\pi(\theta)": "value of a function",
    r"c1(a - \theta)": "subscript or a factor",
    r"\theta^{(1)} - a": "label or a power",
    r"\Gamma^{(2)}(a)": "derivative or a power",
    r"\psi^{-1}(a)": "inverse of digamma",
    r"\frac{1}{\Gamma n}": "in brackets",
    r"C_n^x \theta^x": "binomial coefficient",
    r"e^-\theta x": "exponent in brackets",
    r"a \text{ where } \theta": "Words",
    "1/√2π": "under this root",
    "max(a, 1,000)": "separators",
    r"E[\theta|x]": "only in a claim",
    r"x_{n-1}": "subscript",
    "exp(c*(a - theta) - 1": "never closed",
    r"\frac{a}{c) + 1": "closed by",
    "a + 1)": "closes nothing",
    "a +": "stops short",
    "a * / c": "out of place",
    "": "empty",
    "(a)**'xx'.count('x')": "no meaning",
    "eval(os)": "not a known function",
    "1 000": "operator is missing",
    "1.2.3": "operator is missing",
    "a, c": "out of place",
    "(a, c)": "comma",
    "x^2/2sigma^2": "Add brackets",
    r"\ln 2\pi": "in brackets",
    "log(a, c, x)": "takes 1 or 2 arguments",
    "exp * 2": "out of place",
    "a < c": "Indicator",
    "(a < c)*x": "Indicator",
    "Indicator(x)": "relation is needed",
    "Piecewise(a, x > 0)": "Write Piecewise",
    "Piecewise((a, 1 < 0))": "no value",
    "E[theta]": "only in a claim",
    "1/0": "zero",
    "a/(x - x)": "zero",
    "log(0) + gamma(-1)": "no value",
    "sqrt(-1)": "not a real number",
    "(-8)^(1/3)": "not a real number",
    "erfinv(3)": "no real value",
    "polygamma(100, 1000)": "at most 1000",
    "asin(2)": "not a real number",
    "max(sqrt(-1 - x^2), 1)": "real",
    "a + oo": "Infinity",
    "9^9^9^9": "exponent",
    "(10^99)^99999": "digits",
    "(3*x)^9999999": "digits",
    "2^(x + 9999999)": "digits",
    "exp(999999*log(9))": "digits",
    "1e999999999": "digits",
    "*".join(["10^3999"] * 1000): "digits",
    "+".join(f"1/{k}^999" for k in range(1001, 1800)): "digits",
    "(10^999 + 7)^(998/999)": "digits",
    "gamma(10^9)": "at most 1000",
    "(10^9)!": "at most 1000",
    "uppergamma(900, x)": "at most 100",
    "max(exp(exp(exp(exp(9)))), 1)": "at most",
    "(" * 41 + "a" + ")" * 41: "nested",
    "a^" * 3000 + "a": "nested",
    "ln " * 3000 + "a": "nested",
    "a+" * 5000 + "a": "10000 characters",
}


@pytest.mark.parametrize(("text", "meaning"), [*PLAIN.items(), *LATEX.items()])
def test_reads(text, meaning):
    assert read_expression(text) == meaning


@pytest.mark.parametrize(("text", "words"), REFUSED.items(), ids=[text[:30] for text in REFUSED])
def test_refuses(text, words):
    with pytest.raises(DeriveError, match=words):
        read_expression(text)


def test_a_refusal_points_at_the_place():
    with pytest.raises(DeriveError) as refusal:
        read_expression("a + " * 50 + "lgo(x)" + " + c" * 50)
    _, line, caret = str(refusal.value).splitlines()
    assert line[caret.index("^") :].startswith("lgo(x)")


def test_the_caller_settles_what_latex_leaves_open():
    assert read_expression("ac") == symbol("ac")
    assert read_expression("ac", latex=True) == a * c
    assert read_expression(r"\theta eps + \epsilon + \mu_0", names=["eps", "mu0"]) == read_expression(
        "theta*eps + eps + mu0"
    )
    assert read_expression(r"\psi(1 + x)", names=["psi"]) == symbol("psi") * (1 + x)
    assert read_expression(r"\alpha + nu", names=["alpha", "n", "u"]) == alpha + n * symbol("u")
    assert read_expression("level(1 - x)", names=["level"]) == symbol("level") * (1 - x)


def test_distributions():
    def read(text):
        return read_expression(text, distributions=DISTRIBUTIONS)

    named = Call("Gamma", (), (("shape", alpha), ("rate", beta)))
    assert read("gamma(shape=α, rate=β)") == read(r"\mathrm{Gamma}(shape=\alpha, rate=\beta)") == named
    assert read("Inverse_Gamma(a, c)") == Call("InverseGamma", (a, c), ())
    assert read("x*beta(1, 2) + poisson(theta)") == x * Call("Beta", (1, 2), ()) + Call("Poisson", (theta,), ())
    assert read("Gamma(a) + beta(1 - x)") == sp.gamma(a) + beta * (1 - x)
    assert read("binomial(n, x)*theta^x/beta(a, c)") == sp.binomial(n, x) * theta**x / sp.beta(a, c)
    with pytest.raises(DeriveError, match="Did you mean 'Poisson'"):
        read("Poison(theta)")
    with pytest.raises(DeriveError, match="twice"):
        read("Gamma(shape=1, shape=2)")


@pytest.mark.parametrize(
    ("usual", "plain"),
    [
        (r"N(\theta, \sigma^2)", "Normal(theta, sd=sigma)"),
        (r"\mathcal{N}(\theta, 1)", "Normal(theta, sd=1)"),
        (r"\mathcal{P}(\theta)", "Poisson(theta)"),
        (r"\text{Poisson}(\theta)", "Poisson(theta)"),
        (r"Exp(\theta)", "Exponential(theta)"),
        (r"Exp(-\theta)", "exp(-theta)"),
        (r"\mathcal{B}e(a, c)", "Beta(a, c)"),
        (r"w Be(a, \beta) + (1 - w) U(0, 1)", "w*Beta(a, beta) + (1 - w)*Uniform(0, 1)"),
        (r"\text{Inv-Gamma}(a, c)", "InverseGamma(a, c)"),
        (r"\chi^2_{2n}", "ChiSquared(2*n)"),
        (r"t_\nu(a, c)", "StudentT(nu, a, c)"),
        (r"\frac{\theta^{a-1}}{B(a, c)}", "theta^(a - 1)/beta(a, c)"),
    ],
)
def test_the_usual_ways_to_write_a_law(usual, plain):
    assert read_expression(usual, distributions=FAMILIES) == read_expression(plain, distributions=FAMILIES)


@pytest.mark.parametrize(
    ("text", "words"), [(r"\mathcal{B}(\alpha, \beta)", "Beta or Binomial"), (r"w\delta_0(\theta) + 1", "PointMass")]
)
def test_a_law_that_would_be_misread_is_refused(text, words):
    with pytest.raises(DeriveError, match=words):
        read_expression(text, distributions=FAMILIES)


def test_expectations():
    def read(text):
        return read_expression(text, expectations=True)

    assert read("E_data[E[theta]^2] - E_prior(theta)") == Expect(Expect(theta) ** 2, "data") - Expect(theta, "prior")
    assert read(r"\ln \mathbb{E}\left[e^{-c\theta}\right]") == sp.log(Expect(sp.exp(-c * theta)))
    assert read(r"E_{\theta|x}(\theta) + E(\theta^{-1} \mid X)") == Expect(theta) + Expect(1 / theta)
    assert read(r"E^2(\theta|x) + E[|\theta|]") == Expect(theta) ** 2 + Expect(abs(theta))


def test_relations_and_names():
    assert read_relation("0 < x <= 1") == (sp.Lt(0, x) & (x <= 1))
    assert read_relation("c ≠ 0 and (a = 1 or a == 2)") == sp.Ne(c, 0) & (sp.Eq(a, 1) | sp.Eq(a, 2))
    assert read_relation("c!=0") == sp.Ne(c, 0)
    assert read_relation("-oo < x < oo") is sp.true
    assert read_name("α") == read_name(r"\alpha") == read_name("alpha") == alpha
    for text in ("e", "a + 1", "2"):
        with pytest.raises(DeriveError, match="not the name"):
            read_name(text)


def test_python_objects():
    foreign = sp.Symbol("θ", positive=True) ** 0.1 + sp.Symbol("a") * sp.Symbol("lamda")
    assert read_expression(foreign) == theta ** sp.Rational(1, 10) + a * symbol("lambda")
    for number in (0.1, np.float32(0.1), Decimal("0.10"), Fraction(1, 10), sp.Float(0.1)):
        assert read_expression(number) == sp.Rational(1, 10)
    assert read_expression(float("-inf")) == -sp.oo
    for source in (None, True, [1], float("nan"), 1j, sp.I * x, sp.Function("f")(x), x > 0):
        with pytest.raises(DeriveError):
            read_expression(source)


def read_as_written(text):
    return read_printed(text, Vocabulary(looks_like_latex(text), printed=True))


def test_as_written_nothing_cancels():
    written = read_as_written("2*(n + 1)/(n + 1)")
    assert len(written.args) == 3
    assert written.doit() == 2


@pytest.mark.parametrize(("text", "meaning"), [*PLAIN.items(), *LATEX.items()])
def test_the_written_order_is_printed_with_the_same_meaning(text, meaning):
    shown = in_written_order(read_as_written(text))
    for printed in (read_expression(to_text(shown)), read_expression(to_latex(shown), latex=True)):
        assert printed == meaning or sp.expand(printed - meaning) == 0


def test_the_written_order_is_kept():
    assert to_text(in_written_order(read_as_written("-1 + x - (n - 2*(s + a))"))) == "-1 + x - (n - 2*(s + a))"
