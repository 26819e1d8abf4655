"""The sign prover and the simplifier of conditions: what they must prove, and that they never claim a falsehood."""

import random

import pytest
import sympy as sp

from derive.calculus.conditions import for_all, simplified
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.tidy import tidy
from derive.core.symbols import symbol
from derive.syntax import read_expression, read_relation, to_text


def facts(*relations):
    return Facts(map(read_relation, relations))


@pytest.mark.parametrize(
    ("expr", "known", "sign"),
    [
        ("beta + n - s", ["beta > 0", "n >= s"], 1),
        ("1 + c/B", ["B > 0", "c > -B"], 1),
        ("log(1 + c/B)/c", ["B > 0", "c > -B", "c != 0"], 1),
        ("w^2 - 1", ["0 < w < 1"], -1),
        ("A*w + B - B*w", ["0 < w < 1", "A > 0", "B > 0"], 1),
        ("max(b, m) - m + 1", [], 1),
        ("sqrt(u + v) - sqrt(u)", ["u > 0", "v > 0"], 1),
        ("t^2 - 2*m*t + m^2 + w", ["w > 0"], 1),
        ("u^k - v^k", ["0 < v < u", "k > 0"], 1),
        ("u^k - v^k", ["0 < v < u", "k < 0"], -1),
        ("t^2 - 2*m*t + w", ["w > 0"], None),
        ("student_quantile(n, level)", ["level < 1/2"], -1),
        ("hyperu(A, b, z)", ["A > 0"], 1),
        ("n*t^k - m*t^k + 4", ["t > 0", "m <= n"], 1),
        ("exp(-200)", [], 1),
        ("exp(10^-70) - 1 - 10^-70", [], 1),
        ("c", ["c > exp(-900)"], 1),
        ("c - 0.693", ["c >= log(2)"], 1),
        ("c - log(2) - 10^-50", ["c >= log(2)"], None),
        ("c - pi", ["c > 3.1415926535897932384626433832795028841971693993751"], None),
        ("A - 1", ["A > 0"], None),
        ("n - s", ["n >= s"], None),
        ("c*log(2 + c)", ["c > -2", "c != 0"], None),
    ],
)
def test_signs(expr, known, sign):
    assert facts(*known).sign(read_expression(expr)) == sign


@pytest.mark.parametrize(
    ("relation", "known", "plain"),
    [
        ("beta + s + c > 0", ["beta > 0", "s > 0"], "c > -(beta + s)"),
        ("a*c < 0", ["a > 0"], "c < 0"),
        ("c^2*M > 0", ["M > 0"], "c != 0"),
        ("(alpha + n - 2)/B > 0", ["alpha > 0", "n > 0", "B > 0"], "alpha + n > 2"),
        ("min(u, max(0, m)) > 0", ["u > 0"], "m > 0"),
    ],
)
def test_conditions_are_simplified(relation, known, plain):
    assert to_text(simplified(read_relation(relation), facts(*known))) == plain


def test_a_condition_on_every_value_is_weak_at_an_open_end_and_strict_at_a_closed_one():
    known, relation = facts("beta > 0"), read_relation("c > -(beta + s)")
    found = [for_all(relation, symbol("s"), sp.S.Zero, sp.oo, known, closed) for closed in (False, True)]
    assert [to_text(simplified(r, known)) for r in found] == ["c >= -beta", "c > -beta"]


@pytest.mark.parametrize(
    ("relation", "everywhere"),
    [
        ("A - 1/k > 0", "False"),
        ("A - q^2/(2*k) > 0", "q = 0"),
        ("A - q/k > 0", "q <= 0"),
        ("A + k^2 - k - 1/k > 0", "False"),
        ("A + q*exp(-k) > 0", "q >= -A"),
    ],
)
def test_a_condition_on_every_positive_value(relation, everywhere):
    known = facts("A > 0")
    assert (
        to_text(simplified(for_all(read_relation(relation), symbol("k"), sp.S.Zero, sp.oo, known), known)) == everywhere
    )


@pytest.mark.parametrize(("u", "c", "holds"), [(0, 0, False), (0, 1, True), (1, 0, True), (1, -1, False)])
def test_a_line_that_is_positive_on_an_open_interval_is_not_zero_throughout(u, c, holds):
    found = for_all(read_relation("u + c*k > 0"), symbol("k"), sp.S.Zero, sp.oo, Facts())
    assert bool(found.xreplace({symbol("u"): sp.S(u), symbol("c"): sp.S(c)})) is holds


def test_opposite_powers_of_one_base_cancel():
    r, p, q = map(symbol, "rpq")
    assert tidy(r ** (p + q) * r ** (-p - q) + sp.log(r) * (p - q) + sp.log(r) * (q - p), facts("r > 0")) == 1


OPERATIONS = (
    lambda u, v: u + v,
    lambda u, v: u - v,
    lambda u, v: u * v,
    lambda u, v: u * v,
    lambda u, v: v / (1 + u**2),
    lambda u, v: u**2,
    lambda u, v: sp.Abs(u),
    sp.Max,
    lambda u, v: sp.log(1 + u**2),
    lambda u, v: sp.sqrt(u**2),
    lambda u, v: (1 + u**2) ** symbol("c"),
    lambda u, v: sp.exp(v / (1 + u**2) / 9) - 1,
    lambda u, v: sp.gamma(symbol("p") + 2) / sp.gamma(symbol("p")) * u,
)


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice([*map(symbol, "pwcn"), sp.Rational(rng.choice([-2, -1, 1, 3]), rng.choice([1, 2]))])
    u, v = random_expression(rng, depth - 1), random_expression(rng, rng.randrange(depth))
    return rng.choice(OPERATIONS)(u, v)


@pytest.mark.parametrize("seed", range(4))
def test_signs_tidy_forms_and_factors_hold_at_random_points(seed):
    rng, known = random.Random(seed), facts("p > 0", "0 < w < 1", "c > -p", "c != 0", "n < 0")
    for _ in range(60):
        expr = random_expression(rng, 3)
        signs, forms = known.signs(expr), (tidy(expr, known), factored(expr))
        for _ in range(3):
            p = rng.uniform(0.01, 3)
            point = {"p": p, "w": rng.random(), "c": rng.uniform(-p, 2), "n": -rng.uniform(0.01, 3)}
            point = {symbol(name): sp.Float(value, 50) for name, value in point.items()}
            value = expr.xreplace(point).evalf(40, chop=1e-35)
            assert sp.sign(value) in signs, (expr, point)
            for form in forms:
                assert abs(form.xreplace(point).evalf(40) - value) <= 1e-30 * (1 + abs(value)), (expr, form)


@pytest.mark.parametrize(("known", "everywhere"), [("s < n*m", sp.true), ("s > n*m", None)])
def test_two_relations_may_cover_an_interval_between_them(known, everywhere):
    either = sp.Or(read_relation("log(b) < m"), read_relation("n*log(b) > s"))
    assert for_all(either, symbol("b"), sp.S.Zero, sp.oo, facts("n >= 0", known)) is everywhere
