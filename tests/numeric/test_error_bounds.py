"""The errors that floating point claims for its functions, against Arb."""

import numpy as np
import pytest
import sympy as sp
from flint import arb

from derive.core.symbols import symbol
from derive.numeric.arithmetic.certified import Certified
from derive.numeric.arithmetic.floating import KINDS, Floating
from derive.numeric.arithmetic.scaled import Scaled
from derive.numeric.closures import Frame
from derive.numeric.compiler import Compiler, Inputs
from derive.numeric.evaluate import compiled, enclose, precision
from derive.numeric.implicit import bind
from derive.numeric.symbolic import beta_quantile, gamma_quantile, hyperu, student_quantile

p, q, x = map(symbol, "pqx")
COUNT = 40


def anywhere(rng, low=-3, high=2.5):
    return 10 ** rng.uniform(low, high, COUNT)


def usual(rng):
    return anywhere(rng, -1, 1.7), anywhere(rng, -1, 1.7), anywhere(rng, -2, 2)


def signed(rng):
    return *usual(rng)[:2], anywhere(rng, -8, 2) * rng.choice([-1, 1], COUNT)


def about_a_gamma(rng):
    shape = anywhere(rng, -1, 6)
    return shape, shape, shape * np.exp(rng.normal(size=COUNT) * rng.choice([1, 6, 40], COUNT) / np.sqrt(shape + 9))


def about_a_beta(rng):
    first, second = anywhere(rng, -1, 6), anywhere(rng, -1, 6)
    odds = rng.normal(size=COUNT) * rng.choice([1, 6, 30], COUNT) * np.sqrt(1 / (first + 30) + 1 / (second + 30))
    return first, second, 1 / (1 + second / first * np.exp(odds))


def levels(rng):
    return anywhere(rng, 0, 3), anywhere(rng, 0, 3), rng.uniform(0.001, 0.999, COUNT)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("expr", "draw"),
    [
        (x**p * sp.exp(-q * x) + sp.log(1 + x) / q, usual),
        (1 - sp.exp(x) + sp.sinh(x) * p, signed),
        (sp.erf(x) * sp.erfc(x) * sp.tanh(x), signed),
        ((1 + sp.erf(p - q)) * (sp.erf(q) - 1), usual),
        (sp.log(2 - sp.erfc(p)) * (2 - sp.erfc(-q)), usual),
        (sp.erfc(x - p) - sp.erfc(x - q), usual),
        (sp.log(1 - sp.uppergamma(p, q + x) / sp.uppergamma(p, x)), usual),
        (sp.log(1 - 1 / (1 + sp.exp(-p * q))), usual),
        (1 - (1 - x) ** 3, signed),
        (sp.log(sp.erfc(p - q)), usual),
        (sp.log(sp.erfc(x)), signed),
        (sp.log(1 - sp.exp(-p * x**2)), signed),
        (sp.gamma(p) / sp.gamma(x), about_a_gamma),
        (sp.polygamma(0, p) + sp.polygamma(2, x), usual),
        (sp.lowergamma(p, x), about_a_gamma),
        (sp.uppergamma(p, x), about_a_gamma),
        (sp.uppergamma(-3, x, evaluate=False), usual),
        (sp.uppergamma(-p, x), usual),
        (sp.betainc(p, q, 0, x), about_a_beta),
        (sp.besselk(p, x), usual),
        (sp.hyper([p], [p + q], x), signed),
        (sp.hyper([p, 2], [p + q], -x), usual),
        (hyperu(p, q, x), usual),
        (gamma_quantile(p, x), levels),
        (beta_quantile(p, q, x), levels),
        (student_quantile(q, x), levels),
    ],
    ids=lambda item: str(item)[:24] if isinstance(item, sp.Expr) else "",
)
def test_the_true_value_lies_within_a_bound_that_is_of_use(expr, draw, kind):
    columns = dict(zip((p, q, x), draw(np.random.default_rng(5)), strict=True))
    arithmetic, inputs = Floating(kind, 48, np.inf), Inputs()
    code = Compiler(inputs, lambda part: part.is_Atom, {}, bind).compiled(expr)
    with precision(256), np.errstate(all="ignore"):
        values = [arithmetic.number(columns[part] if part.is_Symbol else [float(part)]) for part in inputs]
        claimed = arithmetic.to_balls(code(Frame(arithmetic, values)))
        for i, ball in enumerate(claimed):
            point = {name: arb(column[i]) for name, column in columns.items()}
            assert ball.overlaps(enclose(expr, point, 192)), point
    assert np.median([ball.rel_accuracy_bits() for ball in claimed]) >= 30  # nine digits, even at shapes of a million


@pytest.mark.parametrize("shape", [0.5, 3, 100, 50_000, 10**7])
@pytest.mark.parametrize("name", ["lower gamma", "upper gamma", "beta"])
def test_the_widest_type_keeps_twelve_digits_of_a_probability_at_large_shapes(name, shape):
    shapes = {p: shape if name == "beta" else 1000 + shape, q: 10**7}
    share = {
        "lower gamma": sp.lowergamma(p, x) / sp.gamma(p),
        "upper gamma": sp.uppergamma(p, x) / sp.gamma(p),
        "beta": sp.betainc(p, q, 0, x) * sp.gamma(p + q) / (sp.gamma(p) * sp.gamma(q)),
    }[name]
    spread = shapes[p] * np.exp(np.array([-60, -6, -1, -0.01, 0, 0.01, 1, 6, 60]) / np.sqrt(shapes[p] + 30))
    points = spread / (spread + shapes[q]) if name == "beta" else spread
    arithmetic, inputs = Floating(KINDS[-1], 48, np.inf), Inputs()
    code = Compiler(inputs, lambda part: not part.has(x), {x: lambda frame: frame.variables}, bind).compiled(share)
    with precision(192), np.errstate(all="ignore"):
        constants = [compiled(part).at(shapes)[0](Certified()) for part in inputs]
        values = [arithmetic.from_balls(np.array([ball], object)) for ball in constants]
        claimed = arithmetic.to_balls(code(Frame(arithmetic, values, arithmetic.number(points))))
        for ball, point in zip(claimed, points, strict=True):
            assert ball.overlaps(enclose(share, shapes | {x: arb(point)}, 192)), point
            assert ball.rel_accuracy_bits() >= np.finfo(KINDS[-1]).nmant - 23, point


@pytest.mark.parametrize(("below", "sign"), [(100.0, 0), (700.0, 1)])
def test_a_faint_term_hides_the_sign_of_a_sum_if_drift_could_reverse_them(below, sign):
    terms = Scaled(np.array([1.0, -1.0]), np.zeros(2), np.array([0, -below]), np.full(2, 60.0))
    with np.errstate(all="ignore"):
        assert terms.total().sign() == sign
