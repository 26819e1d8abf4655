"""Kernel integrals against mpmath's quadrature."""

import mpmath
import pytest
import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.integrals import integrate
from derive.calculus.recognition import matches
from derive.calculus.tidy import tidy
from derive.core.symbols import symbol
from derive.numeric.evaluate import evaluate
from derive.syntax import read_expression, read_relation

T = symbol("t")
VALUES = {symbol(name): sp.Rational(value) for name, value in {"p": "2.6", "q": "1.7", "u": "1.3", "v": "0.8"}.items()}
KNOWN = Facts(map(read_relation, ["p > 2", "q > 1", "u > 1", "0 < v < 1"]))


def ends(*texts):
    return [{"oo": sp.oo, "-oo": -sp.oo}.get(text) or read_expression(text) for text in texts]


@pytest.mark.parametrize(
    ("integrand", "points"),
    [
        ("t^(p-1)*exp(-u*t)", "0 oo"),
        ("t^(p-1)*exp(-u*t)*log(t)^2", "0 oo"),
        ("t^(-p-1)*exp(-v/t)", "0 oo"),
        ("t^(p-1)*exp(-u*t - v/t)", "0 oo"),
        ("t^(p-1)*exp(-u*t^q)", "0 oo"),
        ("t^(p-1)*exp(-u*t)/(v + t)^2", "0 oo"),
        ("t^(p-1)*exp(-u*t)*(v + 2*t)^(-q)", "0 oo"),
        ("(t - v)^q*t^(-p)*exp(-u*t)", "v oo"),
        ("t^(p-1)*(1 - t)^(q-1)*exp(-u*t/(1 - t))", "0 1"),
        ("t^(-p)*exp(-u*t)", "v oo"),
        ("t^(p-1)*exp(u*t)", "v u"),
        ("t^(p-1)*(1 - t)^(q-1)*exp(-u*t)", "0 1"),
        ("t^(p-1)*(1 - t)^(q-1)*log(t/(1 - t))", "0 1"),
        ("t^(p-1)*(1 - t)^(q-1)/(1 + t)^u", "0 1"),
        ("t^(p-1)*(1 - t)^(q-1)", "v 1"),
        ("(t - v)^p*(u - t)^q", "v u"),
        ("t^(p-1)/(v + t)^(p + q)", "0 oo"),
        ("t^(q-1)*(1 + t^q)^(-p-1)", "0 oo"),
        ("(-log(t))^p*t^q", "0 1"),
        ("t^3*exp(v*t - u*t^2)", "-oo 0 oo"),
        ("t*exp(v*t - u*t^2)", "-oo 0"),
        ("exp(-u*(t - v)^2)*erf(q - p*t)", "-oo 0 oo"),
        ("exp(-u*(log(t) - v)^2)*t^p", "0 1 oo"),
        ("exp(p*t)/(1 + exp(t))^(p + q)", "-oo 0 oo"),
        ("t^2*(v + (t - u)^2)^(-p - 1)", "-oo u oo"),
        ("t^2*(v + (t - u)^2)^(-p - 1)", "-q v"),
        ("t^3*(v + p*(t - u)^2 + q*t^2)^(-p - 1)", "v oo"),
        ("abs(t - v)/(t^2 - 2*u*t + u^2 + q)^p", "-oo v oo"),
        ("1/(v + (t - u)^2)", "-oo q"),
        ("t^(p-1)*(v + t)^(-q)*(u + t)^(-p)", "0 1 oo"),
        ("t^(p-1)*(1 - t)^(q-1)*(1 + u*t)^(-p - q)", "v 1"),
        ("(1 - t)*t^(q-1)*(u + v*t)^(-p - q)", "0 1"),
        ("abs(t - v)*(u + t)^(-p)", "0 v oo"),
        ("t^2*(1 - t)^(q-1)", "0 v"),
        ("abs(u + t/(t - 1))*t^(p-1)*(1 - t)^q", "0 u/(1+u) 1"),
        ("t^(p-1)*exp(-u*t - q*exp(-v*t))", "0 1 oo"),
        ("log(1 + u/(t + v))", "0 q"),
        ("1/((t + v)*(t + u))", "0 q"),
        ("abs(t - v)*t^(p-1)*exp(-u*t)", "0 v oo"),
        ("max(log(t), 0)*t^(-p-1)", "v 1 oo"),
        ("t^(-p-1)*exp(-v/t)", "0 q"),
        ("t^(-3/2)*exp(-u*t - v/t)", "0 q"),
        ("t^(-3/2)*exp(-u*t - v/t)", "q oo"),
        ("t^(-1/2)*exp(-u*t - v/t)", "0 q"),
        ("t^(-1/2)*exp(-u*t - v/t)", "q oo"),
    ],
)
def test_closed_form_matches_quadrature(integrand, points):
    expr, points = read_expression(integrand), ends(*points.split())
    found = integrate(expr, T, points[0], points[-1], KNOWN)
    with mpmath.workdps(25):
        function = sp.lambdify(T, expr.xreplace(VALUES), "mpmath")
        truth = mpmath.quad(function, [sp.lambdify([], point.xreplace(VALUES), "mpmath")() for point in points]).real
    assert float(evaluate(tidy(found, KNOWN), VALUES)) == pytest.approx(float(truth), rel=1e-12)


@pytest.mark.parametrize(
    ("density", "interval"),
    [
        ("t^(p-1)*exp(-u*t)", "v oo"),
        ("t^(-p)", "v u"),
        ("t^(p-1)*(1 - t)^(q-1)", "0 v"),
        ("t^(p-1)*(1 - t)^(q-1)*(1 + u*t)^(-p - q)", "0 1"),
        ("exp(-u*(t - v)^2)", "0 oo"),
        ("(v + (t - u)^2)^(-p)", "-oo oo"),
        ("(v + (t - u)^2)^(-p)", "0 q"),
    ],
)
def test_a_quantile_has_its_share_of_the_integral_below_it(density, interval):
    expr, (low, high) = read_expression(density), ends(*interval.split())
    match = next(matches(expr, T, low, high, KNOWN))
    point = match.kernel.quantile(sp.Rational(3, 10), match.change.low, match.change.high, KNOWN)
    cut = match.change.backward.xreplace({match.change.t: point})
    cuts = [float(end if end.is_infinite else evaluate(end, VALUES)) for end in (low, cut, high)]
    function = sp.lambdify(T, expr.xreplace(VALUES), "mpmath")
    assert mpmath.quad(function, cuts[:2]) / mpmath.quad(function, cuts) == pytest.approx(0.3, rel=1e-12)


def test_a_long_sum_of_exponentials_is_given_up():
    total = "1 + 0.19^t + 0.78^t + 4*0.96^t + 1.31^t + 4*2.78^t + 4.85^t + 6.5^t + 6*7.35^t"
    assert integrate(read_expression(f"t^8*exp(-t)*112.3^t/({total})^9"), T, sp.S.Zero, sp.oo, KNOWN) is None
