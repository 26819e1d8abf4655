import math
from dataclasses import replace

import mpmath as mp
import pytest

import derive
from derive.study.problem_file import from_table
from derive.syntax import read_expression, read_relation, to_text

LINEX = {"model": "exponential-gamma", "loss": "linex"}
SQUARED = {"likelihood": "1", "prior": "Gamma(shape=A, rate=B)", "loss": "squared"}
ESTIMATOR = "(alpha + n)/c*log(1 + c/(beta + s))"
VALUES = {"alpha": 1, "beta": 2, "n": 50, "s": 48, "c": 1}
linex, squared = from_table(LINEX), from_table(SQUARED)


def judge(source, quantity="estimator", **claim):
    (judgement,) = derive.check(source, **({} if "inequality" in claim else {"quantity": quantity}), **claim).judgements
    return judgement


def test_a_right_formula_is_proved_and_its_unstated_condition_listed():
    judgement = judge(linex, latex=r"$\frac{\alpha+n}{c}\ln\Big(1+\frac{c}{\beta+s}\Big)$.")
    assert judgement.verdict == "proved"
    assert [to_text(c.relation) for c in judgement.unstated] == ["c > -(beta + s)"]
    assert judge(linex, formula=ESTIMATOR, assume="c > 0").unstated == ()


def test_an_identity_beyond_the_algebra_agrees():
    duplication = "sqrt(pi)*gamma(2*A)/(2^(2*A - 1)*gamma(A)*gamma(A + 1/2))"
    assert judge(squared, formula=f"A/B*{duplication}").verdict == "agrees"


def test_a_counterexample_holds_both_values():
    found = judge(linex, formula="(alpha + n)/(beta + s + c/2)").counterexample
    alpha, beta, c, n, s = (mp.mpf(value.p) / value.q for value in found.point.values())
    assert found.confirmed
    assert mp.almosteq(found.true_value, (alpha + n) / c * mp.log(1 + c / (beta + s)))
    assert mp.almosteq(found.claimed_value, (alpha + n) / (beta + s + c / 2))


def test_an_error_in_the_fortieth_digit_is_refuted():
    judgement = judge(squared, formula="A/B*(1 + 10^-40)")
    assert judgement.verdict == "refuted"
    assert judgement.counterexample.confirmed


@pytest.mark.parametrize(
    ("formula", "part"),
    [
        ("(alpha + n)/abs(c)*log(1 + abs(c)/(beta + s))", "c > 0"),
        ("(alpha + n)/c*(log(c) + log(1/c + 1/(beta + s)))", "c > 0"),
        (f"Piecewise(({ESTIMATOR}, abs(c - 1000) > 1), (0, True))", "abs(c - 1000) > 1"),
    ],
)
def test_a_formula_that_is_right_on_a_part_is_refuted_and_the_part_named(formula, part):
    judgement = judge(linex, formula=formula)
    assert (judgement.verdict, judgement.holds_if) == ("refuted", read_relation(part))


@pytest.mark.parametrize(
    "formula",
    ["A/B*(A - 1)*gamma(A - 1)/gamma(A)", "A/B*(1 - erf(A*B))/erfc(A*B)", "A*(A^2 - B^2)/(B*(A - B)*(A + B))"],
)
def test_neither_a_removable_singularity_nor_cancellation_refutes(formula):
    assert judge(squared, formula=formula).verdict in ("proved", "agrees")


def test_a_formula_for_what_exists_nowhere_is_refuted():
    problem = derive.Problem(likelihood="1", prior="InverseGamma(shape=A, scale=B)", loss="linex", assume="c < 0")
    judgement = judge(problem, formula="B/(A + 1)")
    assert judgement.verdict == "refuted"
    assert judgement.counterexample.true_value is None
    assert judgement.counterexample.confirmed


def test_a_derived_formula_that_quadrature_disputes_refutes_nothing():
    problem = derive.Problem(**SQUARED)
    problem.estimator = replace(problem.estimator, short=read_expression("2*A/B"), definitions={})
    judgement = judge(problem, formula="A/B")
    assert judgement.verdict == "undecided"
    assert "quadrature gives" in str(judgement.reason)


def test_a_quantity_that_cannot_be_derived_is_undecided():
    judgement = judge(squared, "bayes_risk", formula="A/B^2")
    assert judgement.verdict == "undecided"
    assert "sampling distribution" in str(judgement.reason)


@pytest.mark.parametrize(
    ("quantity", "wrong", "right"),
    [
        ("estimator", "(alpha + s)/c*log(1 + c/(beta + n))", ESTIMATOR),
        ("estimator", "(alpha + n - 1)/c*log(1 - c/(beta + s))", ESTIMATOR),
        ("estimator", "(alpha + n)/(7*c)*log(1 + c/(beta + s))", ESTIMATOR),
        ("estimator", "-log(E[exp(c*theta)])/c", "-log(E[exp(-c*theta)])/c"),
        ("posterior_risk", "-(alpha + n)*log(1 + c/(beta + s))", f"c*(alpha + n)/(beta + s) - c*{ESTIMATOR}"),
    ],
)
def test_repairs(quantity, wrong, right):
    repair = judge(linex, quantity, formula=wrong).repair
    assert (repair.expr - read_expression(right, expectations=True)).expand().factor() == 0


def test_where():
    for quantity, formula, where in [
        ("estimator", "-(alpha + n)/c*log(1 - c/(beta + s))", {"c": "-c"}),
        ("estimator", ESTIMATOR.replace("+ s", "+ n*xbar"), {"s": "n*xbar"}),
        ("expected_loss", "posterior_risk", {"a": "estimator"}),
    ]:
        assert judge(linex, quantity, formula=formula, where=where).verdict == "proved"


def test_file_values_do_not_narrow_a_formula():
    assert judge(SQUARED | {"values": {"B": 1}}, formula="A").verdict == "refuted"


def test_a_general_claim_is_told_from_one_that_holds_on_this_model():
    assert "any model" in str(judge(squared, "posterior_risk", formula="E[(theta - E[theta])^2]").reason)
    assert "this model" in str(judge(squared, formula="1/E[1/theta] + 1/B", assume="A > 1").reason)
    assert judge(squared, formula="1/E[1/theta] + 1/B").holds_if == read_relation("A > 1")
    assert "this model" in str(judge(squared, formula="E[theta^2]/E[theta]*A/(A + 1)").reason)


def test_densities():
    assert judge(linex, "posterior", formula="Gamma(shape=alpha + n, scale=1/(beta + s))").verdict == "proved"
    repair = judge(linex, "posterior", formula="Gamma(shape=alpha + n - 1, rate=beta + s)").repair
    assert to_text(repair.expr) == "Gamma(shape=alpha + n, rate=beta + s)"
    kernel = "theta^(alpha + n - 1)*exp(-(beta + s)*theta)"
    assert judge(linex, "posterior", formula=kernel, proportional=True).verdict == "proved"
    assert judge(linex, "posterior", formula=kernel).verdict == "refuted"
    wrong = judge(linex, "posterior", formula=f"theta*{kernel}", proportional=True)
    assert wrong.verdict == "refuted"
    assert wrong.counterexample.confirmed


@pytest.mark.parametrize(
    ("printed", "verdict", "right", "words"),
    [  # 51*log(51/50) = 1.00993399...
        ("1.00993", "agrees", 6, "all 6"),
        ("1.009933", "agrees", 7, "cut short"),
        ("1.009950", "refuted", 5, "solver"),
        ("1.02", "refuted", 2, "an error of substance"),
    ],
)
def test_printed_numbers(printed, verdict, right, words):
    judgement = judge(linex, number=printed, values=VALUES)
    assert (judgement.verdict, judgement.digits_right) == (verdict, right)
    assert words in str(judgement.reason)


def test_a_number_agrees_to_double_precision_or_within_its_tolerance():
    def verdict(number, **claim):
        return judge(linex, number=number, values=VALUES, **claim).verdict

    assert verdict(repr(51 * math.log1p(1 / 50) * (1 + 2**-51))) == "agrees"
    assert verdict(repr(51 * math.log1p(1 / 50) * (1 + 1e-13))) == "refuted"
    assert [verdict("1.0127", tolerance=size) for size in (0.005, "0.5%", 0.002)] == ["agrees", "agrees", "refuted"]


@pytest.mark.parametrize(
    ("model", "loss", "inequality"),
    [
        ("binomial-beta", "squared", "posterior_risk <= 0.08"),
        ("exponential-gamma", "huber", "estimator < 1000"),
        ("exponential-gamma", "absolute", "estimator < (alpha + n - 0.308)/(beta + s)"),
        ("poisson-gamma", "squared", "estimator*(5 - estimator) < 6.2499"),
    ],
)
def test_the_worst_case_of_an_inequality_is_found(model, loss, inequality):
    judgement = judge(derive.Problem(model, loss), inequality=inequality)
    assert judgement.verdict == "refuted"
    assert judgement.counterexample.certified == (loss != "huber")


def test_a_narrow_bump_is_found():
    assert judge(squared, formula="A/B + exp(-1000*(A - 700)^2)").verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"formula": "Pareto(shape=alpha + n, scale=max(m, beta))"}, "proved"),
        ({"formula": "Pareto(shape=alpha + n, scale=min(m, beta))", "proportional": True}, "refuted"),
        ({"formula": "theta^(-alpha - n - 1)*I(theta > m)", "proportional": True}, "refuted"),
        ({"latex": r"\pi(\theta|x) \propto \theta^{-\alpha-n-1}, \quad \theta > \beta"}, "refuted"),
        ({"latex": r"\pi(\theta|x) \propto \theta^{-\alpha-n-1}"}, "proved"),
    ],
)
def test_a_density_is_judged_beyond_its_support(claim, verdict):
    judgement = judge(derive.Problem("uniform-pareto", "squared"), "posterior", **claim)
    assert judgement.verdict == verdict
    if "min" in claim.get("formula", ""):
        assert to_text(judgement.repair.expr) == "Pareto(shape=alpha + n, scale=max(beta, m))"


def test_a_lost_factor_in_an_exponent_and_a_recurring_subscript_are_repaired():
    kernel = judge(linex, "posterior", formula="theta^(alpha + n - 1)*exp(-theta)", proportional=True)
    assert to_text(kernel.repair.expr) == "theta^(alpha + n - 1)*exp(-theta*(beta + s))"
    term = "(c_U/(beta + s) - log(1 + c_U/(beta + s)))"
    keys = LINEX | {"assume": "c > 0", "over": {"c": ["c_L", "c_U"]}}
    repair = judge(keys, "risk_range", formula=f"(alpha + n)*({term} - {term})").repair
    assert str(repair.edit) == "a wrong subscript: c_L for c_U, in 2 places"


def test_a_bare_decimal_is_a_number_only_where_there_are_values():
    assert judge(SQUARED | {"values": {"A": 1, "B": 3}}, formula="0.333").verdict == "agrees"
    assert judge(squared, formula="0.333").verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "verdicts"),
    [
        ({"limit": {"c": 0}, "formula": "(alpha + n)/(beta + s)"}, "proved"),
        ({"limit": {"c": 0}, "formula": "(alpha + n - 1)/(beta + s)"}, "refuted"),
        ({"limit": {"alpha": "oo"}, "formula": "oo"}, "proved"),
        ({"limit": {"alpha": "oo"}, "formula": "0"}, "refuted"),
        ({"limit": {"s": "-oo"}, "formula": "0"}, "undecided"),
        ({"decreasing": "c"}, "proved agrees"),
        ({"increasing": "c"}, "refuted"),
        ({"increasing": "alpha"}, "proved"),
        ({"quantity": "expected_loss", "convex": "a"}, "proved"),
        ({"quantity": "expected_loss", "concave": "a"}, "refuted"),
        ({"inequality": "estimator < E[theta]", "assume": "c > 0"}, "proved"),
        ({"inequality": "estimator < E[theta]"}, "refuted"),
        ({"inequality": "0 < posterior_risk <= expected_loss"}, "proved agrees"),
        ({"inequality": "-sqrt(s - 1) < estimator"}, "refuted"),
        ({"inequality": "-estimator < sqrt(s - 1)"}, "refuted"),
        ({"inequality": "-sqrt(s - 1) < estimator", "assume": ["s > 1", "c > 0"]}, "proved"),
        ({"quantity": "sqrt(E[theta] - 1)", "decreasing": "s"}, "proved agrees"),
        ({"quantity": "-sqrt(E[theta] - 1)", "increasing": "s"}, "proved agrees"),
        ({"inequality": "E[(theta - a)^2] > E[(theta - E[theta])^2]"}, "refuted"),
    ],
)
def test_limits_directions_and_inequalities(claim, verdicts):
    assert judge(linex, **claim).verdict in verdicts.split()


def test_a_quantity_with_no_closed_form():
    problem = derive.Problem(likelihood="theta^n*exp(-theta)", prior="LogNormal(mu=0, sigma=1)", loss="squared")
    assert not problem.estimator.closed_form
    assert judge(problem, formula="E[theta]").verdict == "proved"
    assert judge(problem, formula="n").verdict == "refuted"


@pytest.mark.parametrize(
    ("claim", "words"),
    [
        ({"formula": "(alhpa + n)/c"}, "no symbol or quantity 'alhpa'.*Did you mean 'alpha'"),
        ({"quantity": "estimatr", "formula": "1"}, "Did you mean 'estimator'"),
        ({"quantity": "risk_range", "formula": "1"}, "needs a class"),
        ({"fromula": "1"}, "Unknown key 'fromula'.*'formula'"),
        ({"formula": "1", "latex": "1"}, "exactly one"),
        ({"latex": r"2\hat\theta_{B} = \alpha"}, "right side"),
        ({"latex": r"\frac{\alpha}{c"}, "never closed"),
        ({"formula": "1", "where": {"z": 1}}, "no symbol or quantity 'z'"),
        ({"formula": "1", "where": {"c": "oo"}}, "use `limit`"),
        ({"formula": "c", "limit": {"c": 0}}, "cannot itself hold"),
        ({"formula": "c", "values": {"c": 1}}, "belongs to a claim about a number"),
        ({"formula": "c", "misprint": "yes"}, "true or false"),
        ({"formula": ["c"]}, "takes one text"),
        ({"number": "1.5"}, "needs `values`"),
        ({"number": "1.5", "values": VALUES | {"alpha": -1}}, "break the condition"),
        ({"number": "1", "values": VALUES, "tolerance": "-1"}, "positive number"),
        ({"number": "1/2"}, "takes a decimal"),
        ({"inequality": "estimator = 1"}, "compares"),
        ({"quantity": "posterior", "formula": "Gamma(alpha, beta, c)"}, "too many arguments"),
    ],
)
def test_bad_claims_are_refused(claim, words):
    with pytest.raises(derive.DeriveError, match=words):
        judge(linex, **claim)


@pytest.mark.parametrize(
    ("quantity", "wrong", "right"),
    [
        ("information_gain", "n/(beta + n + 1)", "n/(beta + n)"),
        ("estimator_range", "(alpha_U + alpha_L)/(beta + n)", "(alpha_U - alpha_L)/(beta + n)"),
    ],
)
def test_averages_over_the_data_and_ranges_are_confirmed(quantity, wrong, right):
    keys = {"model": "poisson-gamma", "loss": "squared", "over": {"alpha": ["alpha_L", "alpha_U"]}}
    judgement = judge(keys, quantity, formula=wrong)
    assert judgement.counterexample.confirmed
    assert judgement.repair.expr == read_expression(right)


def test_an_improper_prior_has_a_kernel():
    problem = derive.Problem(likelihood="Poisson(theta)", prior="jeffreys", loss="squared")
    verdicts = [judge(problem, "prior", formula=f, proportional=True).verdict for f in ("2/sqrt(theta)", "1/theta")]
    assert verdicts == ["proved", "refuted"]


def test_an_integral_is_not_proved_by_its_closed_form_where_it_diverges():
    claim = {"quantity": "1/(A - 1)", "formula": "Integral(exp(-(A - 1)*u), (u, 0, oo))"}
    assert judge(squared, **claim).verdict == "refuted"
    assert judge(squared, **claim, assume="A > 1").verdict == "proved"


@pytest.mark.parametrize("quantity", ["tan(B/10^14)", "1/(10^14 - B)"])
def test_a_direction_is_not_proved_across_a_pole(quantity):
    assert judge(squared, quantity, increasing="B").verdict != "proved"


def test_quadrature_is_not_cited_where_it_had_nothing_to_compute():
    assert not judge(squared, inequality="A < B").counterexample.confirmed


@pytest.mark.parametrize("claims", ["estimator", 3, [{1: 2}]])
def test_claims_that_are_not_tables_are_refused(claims):
    with pytest.raises(derive.DeriveError, match="table of keys"):
        derive.check(squared, claims)
