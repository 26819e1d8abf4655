"""A kernel made into a density: recognised where it can be, with short names for its parameters."""

from collections.abc import Iterable

import sympy as sp

from derive.calculus.abbreviations import Definitions, Names, knowing
from derive.calculus.convergence import convergence
from derive.calculus.derivatives import derivative
from derive.calculus.facts import Facts
from derive.calculus.integrals import integrate
from derive.calculus.kernels import Bessel, Beta, Gamma, Gauss, Kernel, Power, Student
from derive.calculus.products import powers_in, product_of
from derive.calculus.recognition import Match, matches
from derive.calculus.tidy import tidy
from derive.core.law import Law
from derive.core.nodes import IMPLICIT
from derive.model.components import Component, integral_of, is_opaque_in


class ConstantNames(Names):
    """Names only what is constant. An expression in an unknown stays as it is, to be integrated later."""

    def __init__(
        self, taken: Iterable[str], definitions: Definitions, unknowns: Iterable[sp.Symbol], only_numbers: bool = False
    ) -> None:
        super().__init__(taken, definitions)
        self._unknowns, self._only_numbers = tuple(unknowns), only_numbers

    def name(self, wanted: str, expr: sp.Expr) -> sp.Expr:
        if expr.has(*self._unknowns) or (self._only_numbers and not expr.is_number):
            return expr
        return super().name(wanted, expr)

    def passing(self, symbols: Iterable[sp.Expr]) -> "ConstantNames":
        """From now on, an expression in these symbols is not named either."""
        self._unknowns += tuple(symbols)
        return self

    def copy(self, only_numbers: bool | None = None) -> "ConstantNames":
        only_numbers = self._only_numbers if only_numbers is None else only_numbers
        return ConstantNames(self._taken, self.definitions, self._unknowns, only_numbers)


def conditional_of(law: Law, facts: Facts, names: Names) -> Component:
    """A density that is known to integrate to one."""
    if next(matches(law.density, law.variable, law.low, law.high, facts), None):
        return component_of(law, facts, names)[0]
    return Component(law.variable, law.density, law.low, law.high)


def component_of(part: Law, facts: Facts, names: Names, suffix: str = "") -> tuple[Component, sp.Expr]:
    """The density that is proportional to a kernel, and the integral of that kernel."""
    x, opaque = part.variable, is_opaque_in(part.density, part.variable)
    low, high = (end if end.is_Atom else names.name(n + suffix, end) for n, end in (("M", part.low), ("U", part.high)))
    facts = knowing(names.definitions, facts)
    match = None if opaque else next(matches(part.density, x, low, high, facts), None)
    if match is None:
        finite = not opaque and convergence(part.density, x, low, high, facts) is not None
        mass = integrate(part.density, x, low, high, facts) if finite else None
        mass = integral_of(part.density, x, low, high) if mass is None else tidy(mass, facts)
        mass = names.name("Z" + suffix, mass) if mass.is_Add or mass.has(*IMPLICIT, sp.erf, sp.erfc) else mass
        return Component(x, part.density, low, high, mass), mass
    change = match.change
    kernel = _abbreviated(match.kernel, change.high, facts, names, suffix)
    facts = knowing(names.definitions, facts)
    slope = derivative(change.forward, x) * change.direction
    constant, powers = powers_in(kernel.at(change.forward) * slope, x, facts.within(x, low, high))
    # A normal or a Student kernel reads best about its centre, and keeps its digits there.
    shape = kernel.at(change.forward) * slope if isinstance(kernel, Gauss | Student) else product_of(powers)
    scale = sp.S.One if isinstance(kernel, Gauss | Student) else constant
    total = kernel.integral(change.low, change.high, facts)
    if total is None:
        total = scale * names.name("Z" + suffix, integral_of(shape, x, low, high))
    component = Component(x, shape, low, high, tidy(total / scale, facts), Match(1 / scale, kernel, change))
    return component, match.constant * total


def _abbreviated(kernel: Kernel, high: sp.Expr, facts: Facts, names: Names, suffix: str) -> Kernel:
    def named(wanted: str, expr: sp.Expr) -> sp.Expr:
        plain = expr if expr.is_polynomial() else tidy(expr, facts)
        return -names.name(wanted + suffix, -plain) if facts.sign(plain) == -1 else names.name(wanted + suffix, plain)

    match kernel:
        case Power(p):
            return Power(-named("A", -p) if high is sp.oo else named("A", p))
        case Gamma(shape, rate):
            return Gamma(named("A", shape), named("B", rate))
        case Bessel(p, u, v):
            return Bessel(named("A", p), named("B", u), named("C", v))
        case Beta(p, q, z, r):
            return Beta(named("A", p), named("B", q), named("C", z), r)
        case Gauss(mean, variance, moment):
            return Gauss(names.name("M" + suffix, tidy(mean, facts)), named("V", variance), moment)
        case Student(df, location, scale, moment):
            centre = names.name("M" + suffix, tidy(location, facts))
            return Student(named("nu", df), centre, sp.sqrt(named("V", scale**2)), moment)
    return kernel
