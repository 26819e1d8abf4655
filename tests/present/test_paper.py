"""A whole paper from one file: its equations are true, and its numbers are those of independent formulas."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import derive
from derive.core.symbols import substitute
from derive.present.display.arrangement import POSTERIOR_DENSITY
from derive.present.document.pdf import compile_pdf
from derive.present.report.posterior_form import printed
from derive.present.report.study_section import estimate_cell
from derive.study.problem_file import from_table, read_table
from derive.study.results import Result

EXAMPLES = Path(__file__).parents[2] / "examples"
TIMES, WITHDRAWN = np.loadtxt(EXAMPLES / "weibull_progressive.csv", delimiter=",", skiprows=1).T
DATA = {"file": str(EXAMPLES / "weibull_progressive.csv"), "column": "minutes", "withdrawn": "withdrawn"}
WEIBULL = {
    "likelihood": "k*r*x^(k - 1)*exp(-r*x^k)",
    "assume": ["x > 0", "t > 0"],
    "prior": {"k": "Gamma(shape=2, rate=2)", "r": "Gamma(shape=1, rate=4)"},
    "scheme": "progressive",
    "notation": {"n_f": "m"},
    "estimand": ["k", "exp(-r*t^k)"],
    "loss": "squared",
}
EXPONENTIAL = {
    "model": "exponential-gamma",
    "scheme": "progressive",
    "notation": {"s": "T", "n_f": "m"},
    "loss": ["squared", "linex"],
    "hyperprior": [{"beta": "Uniform(0, 4)"}, {"beta": "beta*Indicator(0 < beta < 4)"}],
    "interval": 0.9,
    "values": {"alpha": 2, "beta": 1, "c": 2},
    "data": DATA,
}
TOTAL_TIME = TIMES @ (1 + WITHDRAWN)


def written(table, folder, **options):
    return derive.write_report(from_table(table), folder, **options)[0]


def words(path):
    return " ".join(path.read_text(encoding="utf-8").split())


@pytest.fixture(scope="module")
def markdown(tmp_path_factory):
    return written(EXPONENTIAL, tmp_path_factory.mktemp("paper"), format="markdown")


def test_the_tables_have_the_true_values(markdown):
    text, posterior = words(markdown), stats.gamma(10, scale=1 / (1 + TOTAL_TIME))
    estimate, _, flat, rising = map(
        float, re.findall(r"[\d.]+", re.search(r"\| Squared error ((?:\| \$[\d.]+\$ ){4})", text)[1])
    )
    assert estimate == pytest.approx(posterior.mean(), rel=1e-5)
    assert flat == pytest.approx(integrate.quad(lambda b: 10 / (b + TOTAL_TIME) / 4, 0, 4)[0], rel=1e-5)
    assert rising == pytest.approx(integrate.quad(lambda b: 10 / (b + TOTAL_TIME) * b / 8, 0, 4)[0], rel=1e-5)
    ends = re.search(r"\$\(([\d.]+),\\ ([\d.]+)\)\$", text).groups()
    assert list(map(float, ends)) == pytest.approx(posterior.interval(0.9), rel=1e-3)


def test_the_authors_notation_and_the_usual_subscripts(markdown):
    text = words(markdown)
    assert r"\prod_{i=1}^{m} f(x_{i})\, S(x_{i})^{R_{i}} \propto \theta^{m} e^{-T \theta}" in text
    assert r"\hat{\theta}_{\mathrm{BS}} = \frac{\alpha + m}{\beta + T}" in text
    assert r"\pi_{2}(\beta) = \frac{\beta}{8}" in text


def test_a_kernel_is_not_equated_with_a_density(markdown):
    assert r"\pi(\theta) \propto \theta^{\alpha - 1} e^{-\beta \theta}" in words(markdown)


def test_no_estimator_has_two_values_under_two_hyperpriors(tmp_path):
    laws = {"alpha": "Uniform(0, 1)", "beta": "Uniform(0, k)"}
    text = words(written({"model": "exponential-gamma", "loss": "squared", "hyperprior": laws}, tmp_path))
    section = text[text.index(r"\section{E-Bayes") :]
    assert re.findall(r"(\\hat\{\\theta\}_\S+) &?= (\\int)?", section) == [
        (r"\hat{\theta}_{\mathrm{EB}}", r"\int"),
        (r"\hat{\theta}_{\mathrm{EB}}", ""),
    ]


def test_a_change_of_variable_avoids_the_name_of_a_hyperpriors_constant(tmp_path):
    table = {
        "likelihood": {"X": "Exponential(rate=r_X)", "Y": "Exponential(rate=r_Y)"},
        "prior": {"r_X": "Gamma(shape=2, rate=b)", "r_Y": "Gamma(shape=2, rate=1)"},
        "estimand": "r_Y/(r_X + r_Y)",
        "loss": "squared",
        "hyperprior": {"b": "Uniform(0, u)"},
    }
    text = words(written(table, tmp_path))
    assert r"u_{1} = \frac{r_{Y}}{r_{X}}" in text
    assert "0 < b < u." in text
    assert "P(Y < X)" in text
    assert "u_1 = r_Y/r_X" in " ".join(map(str, from_table(table).problems[0].expected_loss.steps))


def test_markdown_has_nothing_that_github_refuses(markdown, tmp_path):
    searched = written({"model": "exponential-gamma", "loss": "reflected-normal"}, tmp_path, format="markdown")
    assert r"\mathop{\mathrm{arg\,min}}" in words(searched)
    assert not re.search(r"\\operatorname|\{align\*?\}", words(markdown) + words(searched))


@pytest.mark.tex
@pytest.mark.pandoc
def test_markdown_goes_through_pandoc_to_pdf(markdown):
    # Pandoc's own choice of font, Latin Modern, is not among the packages that a report needs.
    subprocess.run(
        ["pandoc", markdown.name, "-o", "paper.pdf", "-Vfontenc=OT1", "-Vfontfamily=amsmath"],
        cwd=markdown.parent,
        check=True,
    )
    assert (markdown.parent / "paper.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.tex
def test_a_paper_fits_two_columns(tmp_path):
    study = {"withdrawn": [[0, 0, 3, 5], [1] * 9], "true": [2]}
    claims = [{"quantity": "estimator", "formula": "(alpha + m)/(beta + T)"}] * 20
    table = EXPONENTIAL | {
        "loss": "squared",
        "estimand": ["theta", "1/theta"],
        "hyperprior": [],
        "study": study,
        "values": {"alpha": 2, "beta": 1},
    }
    written(table, tmp_path, format="fragment", width=22, name="one")
    checked = {key: table[key] for key in ("model", "scheme", "notation", "loss")} | {"claim": claims}
    written(checked, tmp_path, format="fragment", width=22, name="two")
    paper = r"""\documentclass[twocolumn]{article}\usepackage{amsmath, array, booktabs, graphicx, pgfplots}
        \begin{document}\input{one_fragment}\input{two_fragment}\end{document}"""
    assert not re.findall(r"Overfull.*|Float too large.*", compile_pdf(paper, tmp_path)[1])


def test_a_joint_posterior_is_a_chain(tmp_path):
    text = words(written(WEIBULL, tmp_path))
    assert r"T(k) = \sum_{i=1}^{m} x_{i}^{k} (R_{i} + 1)" in text
    assert r"r \mid k, x \sim \mathrm{Gamma}(m + 1,\, T(k) + 4)" in text
    assert r"\hat{k}_{B} &= \int_{0}^{\infty} k\, \pi(k \mid x) \, dk" in text
    assert r"\hat{S}_{B}(t) &=" in text


def test_the_units_that_outlive_the_test_go_into_the_named_sum(tmp_path):
    text = words(written(WEIBULL | {"scheme": "type-1", "estimand": "k", "assume": "x > 0"}, tmp_path))
    assert r"T(k) = t_{0}^{k} (n - m) + \sum_{i=1}^{m} x_{i}^{k}" in text
    assert r"r \mid k, x \sim \mathrm{Gamma}(m + 1,\, T(k) + 4)" in text


def test_the_tails_of_a_count_are_not_said_to_be_equal(tmp_path):
    text = words(written({"model": "poisson-gamma", "estimand": "x_new", "loss": "squared", "interval": 0.9}, tmp_path))
    assert "distribution function reaches $0.05$ and $0.95$" in text
    assert r"\mid x) = 0.05" not in text


def test_an_integral_against_the_posterior_has_the_estimators_value():
    problem = from_table(WEIBULL).problems[1]
    shown = printed(problem.estimator, problem)[0]
    assert shown.short.has(POSTERIOR_DENSITY)
    marginal = problem.posterior["k"].pdf
    on_the_page = shown.short.replace(
        POSTERIOR_DENSITY, lambda k: substitute(marginal.expr, {marginal.symbols["k"]: k})
    )
    values = {"x": list(TIMES), "R": list(WITHDRAWN), "m": 8, "s": np.log(TIMES).sum(), "t": 2}

    def weight(k, extra):
        return k**9 * np.exp(k * (values["s"] - 2)) / (4 + (1 + WITHDRAWN) @ TIMES**k + extra * 2**k) ** 9

    expected = (
        integrate.quad(weight, 0, 9, args=(1,), epsabs=0)[0] / integrate.quad(weight, 0, 9, args=(0,), epsabs=0)[0]
    )
    assert float(derive.Formula("printed", sp.S(on_the_page), shown.definitions)(**values)) == pytest.approx(expected)


def test_the_best_choice_is_named(tmp_path, cli):
    (tmp_path / "arms.toml").write_text(
        'likelihood = { A = "Bernoulli(p_A)", B = "Bernoulli(p_B)" }\n'
        'prior = { p_A = "Beta(1, 1)", p_B = "Beta(1, 1)" }\n'
        'choices = { keep = "-p_A", ship = "-p_B" }\nvalues = { n_A = 100, s_A = 11, n_B = 100, s_B = 14 }'
    )
    assert "value: ship" in cli("show", tmp_path / "arms.toml").out
    assert r"The best choice is \textbf{ship}" in words(derive.write_report(tmp_path / "arms.toml", tmp_path)[0])


@pytest.mark.parametrize(
    ("value", "error", "cell"),
    [(0.084094, 0.00599, "0.0841(60)"), (-12.34, 3.1, "-12.3(31)"), (3.21e-9, 4e-11, r"3.210(40) \times 10^{-9}")],
)
def test_a_simulated_number_shows_its_standard_error(value, error, cell):
    assert estimate_cell(Result(value=value, standard_error=error), 4) == cell


def test_a_paper_says_how_many_replications_it_left_out(cli):
    study = "exponential-gamma squared --estimand 1/theta --scheme type-1 --sizes 5 --true 1"
    study += " --set alpha=2,beta=1,t_0=0.1 --replications 40"
    failed = cli("risk", *study.split(), "--json").json["rows"][1]["failed"]
    text = " ".join(cli("risk", *study.split(), "--format", "latex").out.split())
    assert rf"\mathrm{{ML}}}}$, up to {failed} of the 40 samples" in text


@pytest.mark.tex
@pytest.mark.parametrize(
    ("name", "plans", "figures", "unknown"),
    [("weibull_progressive", {"withdrawn": [[0, 3, 0, 2]]}, 2, 4), ("stress_strength", {"sizes": [5, 8]}, 3, 0)],
)
def test_a_shipped_paper_compiles_cleanly(name, plans, figures, unknown, tmp_path):
    """With a small study, and the first loss and hyperprior only."""
    table = read_table(EXAMPLES / f"{name}.toml")
    table |= {"loss": "squared", "study": table["study"] | plans | {"replications": 10}}
    table |= {key: table[key][:1] for key in table.keys() & {"hyperprior"}}
    table["values"] = {symbol: value for symbol, value in table["values"].items() if symbol not in ("c", "q")}
    table["assume"] = [relation for relation in table.get("assume", []) if relation != "c > 0"]
    source = written(table, tmp_path).read_text(encoding="utf-8")
    assert source.count(r"\begin{figure}") == figures
    assert not re.search("could not be drawn|& undefined", source)
    # The Weibull's likeliest rate and hazard have neither a bias nor a squared error.
    assert source.count("& unknown") == unknown
    assert not re.findall(r"Overfull.*|.*undefined.*", compile_pdf(source)[1])
