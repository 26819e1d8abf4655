"""What a report says, in each of its formats."""

import re
from pathlib import Path

import mpmath
import pytest

import derive
from derive.core.symbols import symbol
from derive.present.document.blocks import listed
from derive.present.report.export import verdicts_latex

EXAMPLES = Path(__file__).parents[2] / "examples"
VALUES = "alpha=2,beta=1,n=10,s=8"


@pytest.fixture
def report(cli, tmp_path):
    """The main file's text, with each run of white space as one space."""

    def written(*words):
        first, *_ = cli("report", *words, "--out", tmp_path, "--json").json["files"]
        return " ".join(Path(first).read_text(encoding="utf-8").split())

    return written


def in_order(text, *pieces):
    places = [text.index(piece) for piece in pieces]
    return places == sorted(places)


def test_the_general_rule_comes_before_the_models_expectations(report):
    assert in_order(
        report("exponential-gamma", "linex"),
        r"\sim \mathrm{Gamma}(\alpha + n,\, \beta + s)",
        r"\rho(a) = e^{a c}\,\mathrm{E}[e^{-c \theta} \mid x]",
        r"&= \left(1 + \frac{c}{\beta + s}\right)^{-(\alpha + n)}",
        r"This holds if $c > -(\beta + s)$, because",
        r"\hat{\theta}_{B} = -\frac{1}{c}\, \ln \mathrm{E}",
        r"\hat{\theta}_{B} = \frac{\alpha + n}{c}\, \ln\left(1 + \frac{c}{\beta + s}\right)",
    )


def test_the_table_holds_the_true_values(report):
    text = report("exponential-gamma", "linex", "stein", "--set", f"{VALUES},c=2", "--format", "markdown")
    rows = {
        name: list(map(float, row)) for name, *row in re.findall(r"\| (\S+) \| \$([\d.]+)\$ \| \$([\d.]+)\$ \|", text)
    }
    assert rows["LINEX"] == pytest.approx([6 * mpmath.log(11 / 9), 12 * (2 / 9 - mpmath.log(11 / 9))], rel=1e-5)
    assert rows["Stein's"] == pytest.approx([11 / 9, mpmath.digamma(12) - mpmath.log(11)], rel=1e-5)


def test_the_linex_paper_has_its_figures_and_its_misprint(report):
    text = report("harrouche2024")
    marks = re.findall(r"only marks, mark=\*\] coordinates \{\(([\d.]+),([\d.]+)\)\}", text)
    assert [float(x) for mark in marks for x in mark] == pytest.approx([0.0463428, 0.05, 57.9216, 0.05], rel=1e-4)
    assert r"$\alpha = 0.04634280342$ and $\beta = 57.92161707$" in text
    term = r"\quad \frac{c_{L}}{\beta + s} SIGN \ln\left(1 + \frac{c_{L}}{\beta + s}\right)"
    assert in_order(text, "{printed:} &" + term.replace("SIGN", "+"), "{repaired:} &" + term.replace("SIGN", "-"))
    assert text.count("Averaging the loss") == 1
    for x, y in re.findall(
        r"\((0\.0\d+),([\d.e-]+)\)", text[text.index("\\begin{axis}") : text.index("densely dotted")]
    ):
        alpha = float(x)  # equation (11)
        expected = (50 + alpha) * (alpha - mpmath.log1p(alpha) - alpha / 5 + mpmath.log1p(alpha / 5))
        assert float(y) == pytest.approx(expected, abs=5e-5)


def test_a_short_axis_far_from_0_is_counted_from_a_round_number(report):
    text = report("normal-mean", "squared", "--set", "mu=0,tau=1e6,sigma=1,n=1e12,xbar=5000")
    assert r"xlabel={$\theta {} - 5000$}" in text
    assert -2e-5 < float(re.search(r"xmin=(\S+),", text)[1]) < -3e-6


def test_a_figure_that_cannot_be_framed_is_left_out(report):
    text = report("exponential-gamma", "squared", "--set", "alpha=2,beta=1,n=1e40,s=1e40")
    assert "could not be drawn" in text
    assert r"$10^{-40}$" in text


def test_wangs_paper_has_its_choices(report):
    text = report("wang0438", "--format", "markdown")
    assert r"| Squared error | $\displaystyle \frac{n r}{b + n r - 3}$ | $\displaystyle \frac{r}{b + r - 3}$ |" in text
    assert text.count("So the criterion prefers squared error loss, for all values.") == 2


def test_markdown_has_an_image_for_each_figure(report, tmp_path):
    text = report("poisson-gamma", "squared", "--set", VALUES, "--format", "markdown")
    (image,) = re.findall(r"!\[\]\((\S+)\)", text)
    assert (tmp_path / image).read_bytes().startswith(b"\x89PNG")
    assert "<svg" in (tmp_path / image).with_suffix(".svg").read_text()
    tags = re.findall(r"\\tag\{(\d+)\}", text)
    assert tags == [str(number) for number in range(1, len(tags) + 1)]


def test_a_refused_quantity_is_said_once_and_the_rest_stands(report):
    text = report("uniform-pareto", "linex", "squared", "--assume", "c < 0")
    assert text.count("the posterior has too much weight") == 1
    assert r"\hat{\theta}_{\mathrm{BS}} = \frac" in text


def test_values_outside_the_conditions_give_no_number(report):
    text = report("exponential-gamma", "linex", "--set", f"{VALUES},c=-20")
    assert r"$\hat{\theta}_{B}$ & undefined" in text
    assert r"does not exist at these values, which break the condition $c > -(\beta + s)$" in text


def test_a_slow_gain_is_left_out_and_an_asked_quantity_put_in(report):
    text = report("exponential-gamma", "squared", "stein", "expectile", "-q", "frequentist_risk")
    assert "The gain under expectile loss is slow to compute" in text
    assert r"\mathcal{R}_{\mathrm{S}}(\theta)" in text


def test_data_supply_the_statistics(report):
    text = report(
        EXAMPLES / "aircondit.toml", "--loss", "squared", "--data", EXAMPLES / "aircondit.csv", "--column", "hours"
    )
    assert "$s = 1297$" in text
    assert f"${13 / 1397:.6g}$" in text


def test_one_formula(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = cli("report", "poisson-gamma", "squared", "--formula", "estimator").out
    assert r"\hat{\theta}_{B} = \frac{\alpha + s}{\beta + n}" in printed
    assert r"$\alpha > 0$" in printed
    assert not list(tmp_path.iterdir())


def test_a_fragment_has_no_preamble(report):
    assert "documentclass" not in report("poisson-gamma", "squared", "--format", "fragment")


def test_a_users_template_replaces_ours(report, tmp_path):
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "preamble.tex.j2").write_text(r"\documentclass{journal} % << name >>")
    text = report("poisson-gamma", "squared", "--templates", tmp_path)
    assert r"\documentclass{journal} % poisson_gamma_squared" in text
    assert r"\hat{\theta}_{B}" in text


def test_without_tex_the_source_is_still_written(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    printed = cli("report", "poisson-gamma", "squared", "--out", tmp_path, "--pdf")
    assert "texlive-latex-recommended" in printed.err
    assert (tmp_path / "poisson_gamma_squared.tex").exists()


def test_from_python(tmp_path):
    problems = [derive.Problem("poisson-gamma", loss) for loss in ("squared", "stein")]
    (path,) = derive.write_report(problems, tmp_path, name="counts", values={"alpha": 2, "beta": 1}, data=[3, 0, 4])
    assert path.name == "counts.tex"
    assert "Squared error & $2.25$" in path.read_text()


def test_verdicts_alone():
    audit = derive.check(
        derive.Problem("poisson-gamma", "squared"), quantity="estimator", formula="(alpha + s)/(beta - n)"
    )
    assert in_order(verdicts_latex(audit), r"\hat{\theta}_{B}", r"\textbf{refuted}", "printed:", "repaired:")


def test_a_file_that_is_not_ours_is_kept(cli, tmp_path):
    (tmp_path / "paper.tex").write_text("mine")
    cli("report", "poisson-gamma", "squared", "--out", tmp_path, "--name", "paper", status=2)
    assert (tmp_path / "paper.tex").read_text() == "mine"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--format", "markdwn"], "Did you mean 'markdown'"),
        (["--format", "fragment", "--pdf"], "whole document"),
        (["-q", "risk_range"], "needs a class"),
        (["--formula", "estimater"], "Did you mean 'estimator'"),
        (["--set", "alpha=-2"], "alpha > 0"),
        (["--width", "400"], "in ems"),
        (["--name", "../up"], "cannot name a file"),
        (["--column", "hours"], "--data"),
    ],
)
def test_bad_flags_are_refused(cli, tmp_path, flags, said):
    assert said in cli("report", "poisson-gamma", "squared", "--out", tmp_path, *flags, status=2).err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("table", "said"),
    [('agianst = "n"', "Did you mean 'against'"), ("between = [2, 1]", "lower end"), ('against = "zeta"', "zeta")],
)
def test_a_bad_figure_is_refused(cli, tmp_path, table, said):
    (tmp_path / "p.toml").write_text(f'model = "poisson-gamma"\nloss = "squared"\n[[figure]]\n{table}')
    assert said in cli("report", tmp_path / "p.toml", "--out", tmp_path, status=2).err


def test_an_alternative_among_other_conditions_is_bracketed():
    b, c = map(symbol, "bc")
    either = (c > 0) | (b > 1)
    assert listed([c >= 0, either]) == ["", c >= 0, " and ", "(", either, ")"]
    assert listed([either]) == ["", either]


def test_conditions_that_a_claim_omits_share_a_sentence(report, tmp_path):
    claims = tmp_path / "claims.toml"
    claims.write_text(
        'model = "exponential-gamma"\nloss = "linex"\n'
        '[[claim]]\nlabel = "(1)"\nquantity = "estimator"\nformula = "(alpha + n)/c*log(1 + c/(beta + s))"\n'
    )
    text = report(claims)
    assert text.count("left unstated") == text.count("What we derive for (1) holds if") == 1


def test_a_joint_prior_is_given_as_a_formula(cli):
    assert r"\pi(k, r) \propto" in cli("report", "two-parameter-weibull", "squared", "--formula", "prior").out


def test_the_marginal_law_is_written_when_it_is_asked_for(tmp_path):
    (path,) = derive.write_report(derive.Problem("exponential-gamma", "squared"), tmp_path, quantities=["marginal"])
    assert "BetaPrime" in path.read_text(encoding="utf-8")
