"""The numerical methods that every target has, as SymPy nodes, and the nodes that go with them.

Each method takes (variable, function, *settings). The runtimes describe how they work.
"""

import sympy as sp

from derive.codegen.canonical import Primitive


class Local(sp.Symbol):
    """A method's variable, or the name of a step on the way to a result. No user's symbol equals it."""

    @property
    def label(self) -> str:
        """The name without the number that makes it unique."""
        return self.name.rpartition("_")[0]


class Method(sp.Expr):
    is_commutative = True
    is_real = True
    operation: str  # its name in the graph and in the runtimes

    @property
    def variable(self) -> sp.Symbol:
        return self.args[0]

    @property
    def function(self) -> sp.Expr:
        return self.args[1]

    @property
    def settings(self) -> tuple[sp.Expr, ...]:
        return self.args[2:]


class Peak(Method):
    """Roughly where a log density on the line is greatest. It only places nodes, so it has no error."""

    operation = "peak"


class Width(Peak):
    """The standard deviation that the curvature at the peak suggests."""


class Trapezoid(Method):
    """The integral over the line. The settings are the reach of the first nodes, and the gain from halving."""

    operation = "trapezoid"


class Series(Method):
    """A sum over whole numbers. The settings are its two ends, a centre, and how far from that the terms matter."""

    operation = "series"


class LargestTerm(Method):
    """The largest value at 0, 1, 2, ... The setting is how many of those there are."""

    operation = "largest"


class Ranked(Method):
    """Of the values at 0, 1, 2, ..., the one of a given rank from 0. The settings are their number, and that rank."""

    operation = "ranked"


class SignChange(Method):
    """Where a function on the line turns from negative to positive."""

    operation = "crossing"


class Lowest(Method):
    """The one point between -4 and 4 at which a function is least."""

    operation = "lowest"


class AnyLowest(Lowest):
    """A point at which the least value is taken or approached. Since only that value is wanted, it has no error."""


class Exact(Primitive):
    """A number whose rounding does not matter, since any number near it would serve: a node of a quadrature rule."""

    is_real = True
    is_number = False


class OrElse(Primitive):
    """OrElse(guess, default): a starting point or a cut, on which no result depends. A guess may be undefined."""

    is_real = True
    is_number = False


class Refined(Primitive):
    """Refined(rough, fine): the second, where it lies within the error of the first and is known better."""

    is_real = True


class Either(Primitive):
    """Two forms of one value. Each element takes the one that is known better."""

    is_real = True


class SignPower(Primitive):
    """SignPower(base, power): the sign of base^power. It is undefined for a negative base and a fractional power."""

    is_real = True


class Nonempty(Primitive):
    """Nonempty(length): 1, or 0 if the length of an interval is 0. A product is then 0 even if undefined."""

    is_real = True
    is_number = False


class Entry(Primitive):
    """Entry(column, row): one observation."""

    is_real = True


class Length(Primitive):
    """The number of rows of a column."""

    is_real = True
