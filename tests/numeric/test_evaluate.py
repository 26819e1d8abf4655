from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from mpmath import mp, mpf

from derive.core.symbols import symbol
from derive.errors import DeriveError, DomainError
from derive.numeric.evaluate import evaluate, exact, holds
from derive.numeric.symbolic import beta_quantile, gamma_quantile

A, B, c = map(symbol, "ABc")


def agrees(got, want, digits=20):
    with mp.workdps(120):
        return abs(got - want()) <= abs(want()) * mpf(10) ** -digits


@pytest.mark.parametrize(
    "number", [0.1, np.float64(0.1), np.float32(0.1), Fraction(1, 10), Decimal("0.1"), sp.Rational(1, 10)], ids=repr
)
def test_a_decimal_is_exact(number):
    assert exact(number) == sp.Rational(1, 10)


@pytest.mark.parametrize(
    "number", [True, float("nan"), float("inf"), mp.inf, sp.oo, 1j, "1", None, A, Decimal("1e999999")]
)
def test_what_is_not_a_real_number_is_refused(number):
    with pytest.raises(DeriveError, match="finite real number"):
        exact(number)


@pytest.mark.parametrize("power", [5, 25, 60, 300])
def test_cancellation_loses_no_digit(power):
    x = Fraction(1, 10**power)
    with mp.workdps(700):
        want = mpf(10) ** -power - mp.log1p(mpf(10) ** -power)
    assert agrees(evaluate(A - sp.log(1 + A), {A: x}), lambda: want)


@pytest.mark.parametrize(
    "expr",
    [
        sp.log(A * B) - sp.log(A) - sp.log(B),
        sp.gamma(A + 1) - A * sp.gamma(A),
        sp.sqrt(sp.cosh(A) ** 2 - sp.sinh(A) ** 2 - 1),
    ],
)
def test_a_true_zero_is_zero(expr):
    assert evaluate(expr, {A: 1.7, B: 0.3}) == 0


@pytest.mark.parametrize(
    "expr",
    [
        1 / (A + B - 2),
        sp.log(A - 2),
        sp.sqrt(B - A),
        sp.gamma(A + B - 3),
        sp.Piecewise((sp.oo, A > 1), (0, True)),
        1 / (sp.exp(A) * sp.exp(B) - sp.exp(2)),
        sp.erfinv(A),
        sp.uppergamma(-A, A + B - 2),
        gamma_quantile(A, A),
    ],
)
def test_what_is_infinite_or_complex_is_outside_the_domain(expr):
    with pytest.raises(DomainError):
        evaluate(expr, {A: 1.7, B: 0.3})


def test_a_difference_that_cancels_very_far_is_not_taken_for_zero():
    assert agrees(evaluate((1 - sp.erf(A)) * sp.exp(A**2), {A: 50}), lambda: mp.erfc(50) * mp.exp(2500))
    assert agrees(evaluate(sp.log(1 - sp.erf(A)), {A: 50}), lambda: mp.log(mp.erfc(50)))
    assert agrees(evaluate((1 - sp.tanh(A)) * sp.exp(2 * A), {A: 10**4}), lambda: 2)
    assert agrees(evaluate(1 - sp.erf(A), {A: 10**6}), lambda: mp.erfc(10**6))
    assert agrees(evaluate(1 - sp.erf(A) ** 2, {A: 100}), lambda: 2 * mp.erfc(100))
    for tiny in (1 - sp.erf(A) ** 2, sp.log(1 + sp.exp(-A)) - sp.exp(-A), sp.gamma(3) - sp.lowergamma(B, A)):
        with pytest.raises(DeriveError, match="cancel"):
            evaluate(tiny, {A: 10**6, B: 3})


def test_a_number_too_large_to_hold_is_refused_without_a_claim_about_its_domain():
    with pytest.raises(DeriveError, match="too large") as refusal:
        evaluate(sp.exp(sp.exp(sp.exp(A))), {A: 20})
    assert not isinstance(refusal.value, DomainError)


def test_only_the_branch_taken_is_evaluated():
    expr = sp.Piecewise((1, sp.Eq(c, 0)), (sp.log(1 + c) / c, True))
    assert evaluate(expr, {c: 0}) == 1
    assert agrees(evaluate(expr, {c: 1}), lambda: mp.log(2))


def test_a_missing_value_is_named():
    with pytest.raises(DeriveError, match="B"):
        evaluate(A + B, {A: 1})


@pytest.mark.parametrize(
    ("relation", "truth"),
    [
        (c > -(A + B), False),
        (c >= -(A + B), True),
        (sp.Eq(c + A + B, 0), True),
        (sp.Ne(c + A + B, 0), False),
        (sp.Eq(sp.frac(10 * A), 0), True),
        (sp.Eq(sp.Mod(A, B), 0), False),
        (sp.log(c) < 5, False),
        (1 / (c + A + B) > 0, False),
        (sp.gamma(A + 1) >= A * sp.gamma(A), True),
        (sp.gamma(A + 1) > A * sp.gamma(A), False),
        (sp.Or(c > 0, sp.exp(A) > 1 + A), True),
        (sp.And(c < 0, A > B), False),
    ],
)
def test_relations_are_exact_at_their_boundaries(relation, truth):
    assert holds(relation, {A: 0.1, B: 0.2, c: -0.3}) is truth


@pytest.mark.parametrize(
    ("expr", "reference"),
    [
        (sp.lowergamma(A, B), lambda a, b: mp.gammainc(a, 0, b)),
        (sp.uppergamma(A, B), mp.gammainc),
        (sp.uppergamma(-A, B), lambda a, b: mp.gammainc(-a, b)),
        (sp.besselk(A, B), mp.besselk),
        (sp.hyper([A], [2 * A + 1], -B), lambda a, b: mp.hyp1f1(a, 2 * a + 1, -b)),
        (sp.betainc(A, B, 0, sp.Rational(3, 4)), lambda a, b: mp.betainc(a, b, 0, 0.75)),
        (sp.polygamma(1, A) * sp.erfc(B), lambda a, b: mp.psi(1, a) * mp.erfc(b)),
    ],
    ids=lambda x: str(x)[:20] if isinstance(x, sp.Expr) else "",
)
@pytest.mark.parametrize(("a", "b"), [("0.001", "0.000000001"), ("3", "0.1"), ("5.5", "60"), ("300.5", "290")])
def test_special_functions_agree_with_mpmath(expr, reference, a, b):
    assert agrees(evaluate(expr, {A: Decimal(a), B: Decimal(b)}), lambda: reference(mpf(a), mpf(b)))


@pytest.mark.parametrize(
    ("identity", "a", "b"),
    [
        ((sp.uppergamma(A + 1, B) - A * sp.uppergamma(A, B)) / B**A * sp.exp(B), 1e9, 1.0001e9),
        ((sp.uppergamma(A + 1, B) - A * sp.uppergamma(A, B)) / B**A * sp.exp(B), -1e9, 2),
        ((sp.lowergamma(A, B) + sp.uppergamma(A, B)) / sp.gamma(A), 1e9, 1e9),
        ((sp.besselk(A + 1, B) - sp.besselk(A - 1, B)) / sp.besselk(A, B) * B / (2 * A), 1e9, 1e9),
        (sp.hyper([A], [3 * A], B) / sp.hyper([2 * A], [3 * A], -B) / sp.exp(B), 1e9, 1e9),
        (2 * sp.betainc(A, A, 0, B) / sp.beta(A, A), 1e9, 0.5),
    ],
)
def test_special_functions_keep_their_identities_where_mpmath_stalls(identity, a, b):
    assert agrees(evaluate(identity, {A: a, B: b}, 15), lambda: 1, 15)


@pytest.mark.parametrize("shape", ["0.001", "1", "7.5", "2000"])
@pytest.mark.parametrize("level", ["1e-12", "0.5", "0.999"])
def test_quantiles_invert_their_laws(shape, level):
    values = {A: Decimal(shape), B: Decimal(level)}
    x, y = evaluate(gamma_quantile(A, B), values), evaluate(beta_quantile(A, 3, B), values)
    assert agrees(mpf(level), lambda: mp.gammainc(mpf(shape), 0, x, regularized=True), 15)
    assert agrees(mpf(level), lambda: mp.betainc(mpf(shape), 3, 0, y, regularized=True), 15)


def test_quantiles_serve_evalf_and_diff():
    half = sp.Rational(1, 2)
    assert abs(gamma_quantile(1, half).evalf(30) - sp.log(2)) < 1e-29
    assert abs(gamma_quantile(1, B).diff(B).subs(B, half).evalf(20) - 2) < 1e-18
    assert abs(beta_quantile(2, 1, B).diff(B).subs(B, half / 2).evalf(20) - 1) < 1e-18


def test_the_callers_precision_is_left_alone():
    before = mp.prec
    evaluate(A - sp.log(1 + A), {A: 1e-60})
    with pytest.raises(DomainError):
        evaluate(sp.log(A), {A: -1})
    assert mp.prec == before
