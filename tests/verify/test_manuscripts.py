"""The manuscripts here are made up. A label says what its equation must get: r for right, w for wrong, o for other."""

from collections import Counter

import pytest

import derive
from derive.study.problem_file import from_table
from derive.syntax import read_expression
from derive.verify.manuscript import macros

RAYLEIGH = {
    "likelihood": "2*theta*x*exp(-theta*x^2)",
    "assume": "x > 0",
    "prior": "Gamma(shape=a, rate=b)",
    "loss": ["squared", "linex", "general-entropy", "precautionary"],
}
POISSON = {"model": "poisson-gamma", "loss": "squared"}
ALLOWED = {"r": ("proved", "agrees"), "w": ("refuted",), "o": ("proved", "agrees", "definition", "unrecognised")}
ARTICLE = r"""
\newcommand{\be}{\begin{equation}} \newcommand{\ee}{\end{equation}}
\newcommand{\est}[2][\theta]{\widehat{#1}_{\mathrm{#2}}}
\DeclareMathOperator{\Var}{Var} \def\given{\,|\,\underline{x}} \let\oldln\ln \renewcommand{\ln}{\oldln}
\begin{document}
\be f(x;\theta) = 2\theta x e^{-\theta x^2}, \qquad x>0,\ \theta>0. \label{o:density} \ee
The likelihood is
\be L(\theta) = \prod_{i=1}^n f(x_i;\theta) = 2^n\theta^n\Big(\prod_{i=1}^n x_i\Big) e^{-\theta S},
\label{r:lik} \ee
where $S=\sum_{i=1}^{n}x^{2}_{i}$. The maximum likelihood estimator is
\be \est{ML} = \frac{n}{S}, \label{r:ml} \ee
and the unbiased one is \be \tilde\theta = \frac{n-1}{S}. \label{o:umvu} \ee
With the prior \be \pi(\theta) \propto \theta^{a-1}e^{-b\theta}, \quad a, b > 0 \label{r:prior} \ee
and $a^* = n+a$, $b' = b+S$,
\begin{align}
\pi(\theta\given)
  &= \frac{L(\theta)\pi(\theta)}{\int_0^\infty L(\theta)\pi(\theta)\mathrm{d}\theta} \label{r:bayes} \\
  &= \frac{(b')^{a^*}}{\Gamma(a^*-1)}\,\theta^{a^*-1}\exp\{-b'\theta\}. \label{w:posterior}
\end{align}
\be \pi(\theta\given) = K\theta^{n+a-1}e^{-\theta(b+S)} \label{r:constant} \ee
Its moments are
\be E(\theta^r\given) = \frac{\Gamma(n+a+r)}{\Gamma(n+a)(b+S)^r}, \quad r=1,2,\ldots \label{r:moment} \ee
\be \Var(\theta\given) = \frac{n+a}{b+S}. \label{w:variance} \ee
Before the data, \be E(\theta) = \frac{a}{b}. \label{r:priormean} \ee
The posterior mode is \be \hat\theta_{M} = \frac{n+a-1}{b+S}. \label{o:mode} \ee
\input{estimators}
\section{Jeffreys' prior}
Now take $\pi(\theta)\propto 1/\theta$. Then
\begin{gather} \pi(\theta\given) \propto \theta^{n-1}e^{-\theta S}, \label{o:jeffreys} \\
  E(\theta\given) = \frac{n}{S} \label{o:mean} \end{gather}
% \be \est{S} = 1 \label{o:comment} \ee
\begin{verbatim} $$ \est{S} = 1 $$ \end{verbatim}
\end{document}
"""
ESTIMATORS = r"""Under squared error loss,
\be \est{S} = \int_0^\infty \theta\,\pi(\theta\given)\,d\theta = \frac{a^*}{b'} \qquad (7) \label{r:squared} \ee
The LINEX loss is \be L(\hat\theta,\theta) = e^{c(\hat\theta-\theta)} - c(\hat\theta-\theta) - 1, \label{o:loss} \ee
whose expectation is least where \be e^{-c\hat\theta} = E\left[e^{-c\theta}\given\right], \label{o:slope} \ee
so that \be c\,\est{L} = (n+a)\ln\left(1+\frac{c}{b+S}\right) \label{o:multiple} \ee and
\be \est{L} = \frac{n+a}{c}\ln\left(1+\frac{1}{b+S}\right). \label{w:linex} \ee
Its risk is \be \rho_L = c\,(\est{S} - \est{L}). \label{r:risk} \ee
For general entropy loss with shape $c$,
\be \est{G} = \left[\frac{\Gamma(n+a)}{\Gamma(n+a-c)}\right]^{1/c}\frac{1}{b+S}. \label{r:letter} \ee
If $q=1$, this is \be \est{E} = \frac{n+a-1}{b+S}. \label{r:special} \ee
Under DeGroot's loss, \be \est{D} = \frac{n+a+1}{b+S}. \label{o:degroot} \ee
The mean life is estimated by \be \hat\mu = \frac{\sqrt{(n+a)(n+a-1)}}{b+S}. \label{o:life} \ee
Last, \begin{multline} \est{P} = \sqrt{E(\theta^2\given)} \\ = \frac{n+a}{2(b+S)} + 1. \label{w:chain} \end{multline}
"""


def audit(tmp_path, keys, text, **files):
    for name, content in files.items():
        (tmp_path / f"{name}.tex").write_text(content)
    (tmp_path / "paper.tex").write_text(text)
    return derive.check(keys, paper=tmp_path / "paper.tex")


def misjudged(found):
    return {
        j.label: (j.verdict, str(j.reason)) for j in found.judgements if j.verdict not in ALLOWED[j.label[:1] or "o"]
    }


def test_an_article_in_the_usual_style(tmp_path):
    found = audit(tmp_path, RAYLEIGH, ARTICLE, estimators=ESTIMATORS)
    assert misjudged(found) == {}
    by_label = {j.label: j for j in found.judgements}
    assert len(by_label) == (ARTICLE + ESTIMATORS).count(r"\label") - 1
    linex = by_label["w:linex"]
    assert (linex.file, linex.line, linex.quantity) == ("estimators.tex", 6, "estimator_2")
    assert linex.counterexample.confirmed
    assert str(linex.repair.edit).startswith("a ")
    assert "w:posterior" in ARTICLE.split("\n")[by_label["w:posterior"].line - 1]
    assert by_label["w:chain"].link == 2
    assert by_label["o:density"].verdict == by_label["o:loss"].verdict == "definition"


def test_notes_on_several_models_accuse_only_our_own(tmp_path):
    text = r"""
    \section{Bernoulli trials} $$\hat\theta = \frac{\alpha+s}{\alpha+\beta+n} \label{o:1}$$
    \section{Counts} Let $X_i \mid \Theta = \theta \sim \mathrm{Poi}(\theta)$ and $\Theta \sim \Gamma(\alpha, \beta)$.
    \begin{align*} \tilde\alpha &= \alpha + \sum_t X_t \label{o:2} \\ \tilde\beta &= \beta + n \label{o:3} \end{align*}
    \[ \Theta \mid X_1, \dots, X_n \sim \text{Gamma}(\tilde\alpha, \tilde\beta) \label{r:4} \]
    \[ \hat\theta = \frac{\alpha + n\bar{X}}{\beta + n - 1} \label{w:5} \]
    \[ \begin{array}{rl} V &= \frac{\tilde\alpha}{\tilde\beta^2} \pause \end{array} \label{r:6} \]
    """
    assert misjudged(audit(tmp_path, POISSON, text)) == {}


def test_the_authors_letters_are_learnt_from_a_right_equation(tmp_path):
    text = r"""\[ \hat\theta = \frac{\alpha+K}{\beta+n} \label{r:1} \]
    \[ \rho = \frac{\alpha+K}{(\beta+n)^3} \label{w:2} \]"""
    found = audit(tmp_path, POISSON, text)
    assert misjudged(found) == {}
    assert found.judgements[1].repair.expr == read_expression("(alpha + s)/(beta + n)^2")


def test_a_misprint_that_equals_another_quantity(tmp_path):
    text = r"""With a known variance, \[ \hat\theta_1 = \frac{\alpha+s}{\beta+n}, \label{r:1} \]
    whose risk is \[ \rho = \frac{\alpha+s}{\beta+n}. \label{w:2} \]
    Stein's loss gives \[ \hat\theta_2 = \frac{\alpha+s}{\beta+n}. \label{w:3} \]"""
    assert misjudged(audit(tmp_path, POISSON | {"loss": ["squared", "stein"]}, text)) == {}


def test_the_command(cli, tmp_path):
    paper = tmp_path / "paper.tex"
    paper.write_text("\\input{../secret}\n\\[ \\hat\\theta = \\frac{\\alpha+s}{\\beta-n} \\label{eq:a_1&} \\]")
    (tmp_path.parent / "secret.tex").write_text(r"\[ \hat\theta = \frac{\alpha+s}{\beta+n} \]")
    words = ("check", "poisson-gamma", "squared", "--paper", paper)
    document = cli(*words, "--json", status=1).json
    assert document["missing_files"] == ["../secret"]
    (found,) = document["equations"]
    assert [found[key] for key in ("label", "line", "verdict", "quantity")] == ["eq:a_1&", 2, "refuted", "estimator"]
    assert found["repair"] == "(alpha + s)/(beta + n)"
    assert "Repair (a sign" in cli(*words, status=1).out
    assert r"eq:a\_1\&" in cli(*words, "--latex", status=1).out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (r"\def\a{\a} \[ \a \]", "call itself"),
        (r"\input{paper}", "call itself"),
        (
            "".join(rf"\def\{b}{{" + rf"\{a}" * 9 + "}" for a, b in zip("abcdefgh", "bcdefghi", strict=True)) + r"\i",
            "limit",
        ),
        (r"\def\d#1{#1#1#1#1}" + r"\d{" * 30 + "x" + "}" * 30, "limit|call itself"),
        ("x" * (macros.MOST_BYTES + 1), "larger than"),
        ("{" * 5000 + r"\[ x \]", "nested too deeply"),
        ("Only words, and $x$.", "no displayed equation"),
    ],
    ids=range(7),
)
def test_limits(tmp_path, text, words):
    with pytest.raises(derive.DeriveError, match=words):
        audit(tmp_path, POISSON, text)


def test_our_own_report_passes_the_referee(tmp_path):
    keys = {"model": "exponential-gamma", "loss": ["squared", "general-entropy"], "scheme": "progressive"}
    file = from_table(keys | {"interval": 0.95, "hyperprior": {"beta": "Uniform(0, k)"}})
    derive.write_report(file, tmp_path, name="report")
    verdicts = Counter(j.verdict for j in derive.check(file, paper=tmp_path / "report.tex").judgements)
    assert verdicts["refuted"] == 0
    assert verdicts["proved"] >= 15
    assert verdicts["unrecognised"] <= verdicts.total() / 5


def test_a_negative_binomial_is_another_model_than_a_binomial(tmp_path):
    text = r"\section{%s} \[ \hat\theta = \frac{\alpha+s}{\alpha+\beta+n+s} \]"
    keys = {"model": "binomial-beta", "loss": "squared"}
    verdicts = [audit(tmp_path, keys, text % name).judgements[0].verdict for name in ("Binomial", "Negative binomial")]
    assert verdicts == ["refuted", "unrecognised"]


def test_files_that_cannot_be_read(tmp_path):
    names = ("a" * 300, "a\0b")
    text = "".join(rf"\usepackage{{{name}}} \input{{{name}}}" for name in names) + r"\[ T = \beta + n \]"
    assert audit(tmp_path, POISSON, text).missing == names
    (tmp_path / "half.tex").write_bytes(b"\xff\xfe\x00\xd8\x00")
    with pytest.raises(derive.DeriveError, match="encoding"):
        audit(tmp_path, POISSON, r"\input{half}")
