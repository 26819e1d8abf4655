"""SymPy's functions and numbers as operations of the graph."""

from collections.abc import Callable
from fractions import Fraction
from functools import reduce

import sympy as sp

from derive.codegen import graph, methods
from derive.codegen.bounds import LIBRARY_ERROR, OWN_ERROR
from derive.codegen.canonical import Least
from derive.codegen.graph import NAN, ONE, ZERO, Inexpressible, Node, call, constant

_OTHER_FUNCTIONS = (
    *("pow", "abs", "max", "min", "sign", "floor", "ceiling", "sign_power", "bessel_rest"),
    *("exact", "or_else", "refined", "either", "entry", "length"),
)
_RENAMED = {Least: "min", methods.OrElse: "or_else", methods.SignPower: "sign_power"}


def function_node(expr: sp.Expr, lower: Callable[[sp.Expr], Node]) -> Node:
    """The outermost function of an expression, on its lowered arguments."""
    name = _RENAMED.get(type(expr), type(expr).__name__.lower())
    if name not in (*OWN_ERROR, *LIBRARY_ERROR, *_OTHER_FUNCTIONS) or (name == "lambertw" and expr.args[1:]):
        raise Inexpressible(f"the function {type(expr).__name__}")
    args = [lower(arg) for arg in (sp.ordered(expr.args) if name in ("max", "min") else expr.args)]
    match name:
        case "pow" if (2 * expr.exp).is_Integer:
            return call("sqrt", args[0]) ** expr.exp.p
        case "pow":
            return call("exp", args[1] * call("log", args[0]))
        case "either":
            return graph.either(*args)
        case "abs":
            return abs(args[0])
        case "sign":
            return graph.where(call("positive", args[0]), ONE, graph.where(call("zero", args[0]), ZERO, -ONE))
        case "sign_power":
            half = call("exact", args[1] * 0.5)
            odd = call("exact", half - call("floor", half))
            negative = graph.where(call("zero", odd), ONE, graph.where(call("zero", odd - 0.5), -ONE, NAN))
            return graph.where(call("nonnegative", args[0]), ONE, negative)
        case "ceiling":
            return -call("floor", -args[0])
        case "bessel_rest":
            return _bessel_rest(*args)
        case "max" | "min":
            return reduce(graph.larger if name == "max" else graph.smaller, args)
    return call(name, *args)


def _bessel_rest(order: Node, y: Node) -> Node:
    """log(E[exp(-y/T)]) + y/(order - 1), where T is Gamma(order, 1): what is left of log(K(order, 2*sqrt(y))).

    It is an integral over u = log(T/(order - 1)), of a function that is never negative.
    """
    size, t = order - 1, graph.argument("#t", 0)
    growth = call("exp", t)
    u = call("exact", (growth - ONE / growth) * 3 / call("sqrt", size + 1))
    weight = call("exp", u - size * call("expm1_rest", u)) * call("exact", growth + ONE / growth)
    excess = weight * call("expm1_rest", -y / size * call("expm1", -u))
    above, below = (call("first", call("trapezoid", graph.closure(t, f), 2, 1.5)) for f in (excess, weight))
    return graph.where(call("positive", size), call("log1p", abs(above / below)), NAN)


def number_node(expr: sp.Expr) -> Node:
    if expr in (sp.nan, sp.oo, -sp.oo, sp.zoo):
        return NAN
    value = expr if expr.is_Rational else expr.evalf(45)
    if not value.is_Number or not (value == 0 or 1e-60 < abs(value) < 1e60):
        raise Inexpressible("a constant beyond the range of doubles")
    rational = sp.Rational(value)
    return constant(Fraction(rational.p, rational.q))
