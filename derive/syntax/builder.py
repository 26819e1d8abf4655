"""From a parse tree to a SymPy expression."""

import re
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import sympy as sp
from lark import Token, Tree
from mpmath.libmp import NoConvergence
from sympy.logic.boolalg import Boolean

from derive.core.symbols import Call, symbol
from derive.syntax import limits
from derive.syntax.functions import FUNCTIONS, INVERSES, apply, power
from derive.syntax.lexemes import ALSO
from derive.syntax.limits import Unreadable
from derive.syntax.vocabulary import Vocabulary

Node = Any  # a Tree or a Token; the grammar says which
CONSTANTS = {
    "e": sp.E,
    "pi": sp.pi,
    "EulerGamma": sp.EulerGamma,
    "gamma_Euler": sp.EulerGamma,
    "True": sp.true,
    "False": sp.false,
    **dict.fromkeys(("oo", "inf", "Inf", "infinity"), sp.oo),
}
_SPACED = re.compile(r"\\(?:[,;: ]|q?quad)\s*(?:\\(?:left|[bB]igg?l?)\s*)?$")  # a space set by hand ends a factor
_SPREADS = {"Normal": "sd", "LogNormal": "sigma"}  # in N(mu, sigma^2), the square is the variance by any convention
_RELATIONS = {"<": sp.Lt, "<=": sp.Le, ">": sp.Gt, ">=": sp.Ge, "=": sp.Eq, "==": sp.Eq, "!=": sp.Ne}


def exact_number(text: str) -> sp.Rational:
    digits, _, exponent = text.lower().partition("e")
    limits.check_digits(len(digits) + abs(float(exponent or 0)))
    return sp.Rational(Fraction(text))


def place_of(node: Node) -> int | None:
    while isinstance(node, Tree):
        node = node.children[0]
    return node.start_pos


def is_a(node: Node, *kinds: str) -> bool:
    return (node.data if isinstance(node, Tree) else node.type) in kinds


def items_of(group: Node) -> list[Node]:
    """What a bracket holds; TeX's braces around a bracket, as in \\log{(x)}, add nothing."""
    opener, *items, _ = group.children
    return items_of(items[0]) if opener == "{" and len(items) == 1 and is_a(items[0], "group") else items


def is_call(node: Node, *names: str) -> bool:
    return is_a(node, "call", "bare_call") and node.children[0] in names


class Builder:
    """Each rule of the grammar has the method of its name."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.vocabulary, self.latex = text, vocabulary, vocabulary.latex
        self.depth = 0

    def build(self, node: Node) -> sp.Basic:
        self.depth += 1
        try:
            if self.depth > 3 * limits.NESTING:  # a bracket holds a sum, which holds products
                raise Unreadable(f"Expressions may be nested {limits.NESTING} deep at most")
            if isinstance(node, Token):
                return exact_number(str(node)) if node.type == "NUMBER" else self.name(str(node))
            built = getattr(self, node.data)(*node.children)
            if not is_a(node, "sum", "group"):
                limits.check_real(built)
            return built
        except Unreadable as error:
            error.place = place_of(node) if error.place is None else error.place
            raise
        except (TypeError, ValueError, NoConvergence):  # how SymPy and mpmath refuse a constant such as erfinv(3)
            raise Unreadable("This has no real value that can be worked out", place_of(node)) from None
        finally:
            self.depth -= 1

    def value(self, node: Node) -> sp.Expr:
        built = self.build(node)
        if not isinstance(built, sp.Expr):
            raise Unreadable("A value is needed here; Indicator(relation) makes one of a relation", place_of(node))
        return built

    def finite(self, node: Node) -> sp.Expr:
        built = self.value(node)
        if built in (sp.oo, -sp.oo):
            raise Unreadable("Infinity may only be a bound; it takes no part in arithmetic", place_of(node))
        return built

    def script(self, node: Node) -> sp.Expr:
        """What a script means can depend on the number that it comes to, as in \\Phi^{-1}."""
        built = self.finite(node)
        return built.doit() if built.is_number else built

    def relation(self, node: Node) -> Boolean:
        built = self.build(node)
        if isinstance(built, sp.Expr):
            raise Unreadable("A relation is needed here, such as x > 0", place_of(node))
        return built

    def name(self, text: str) -> sp.Basic:
        return CONSTANTS[text] if text in CONSTANTS else symbol(text)

    def either(self, *parts: Node) -> Boolean:
        return sp.Or(*map(self.relation, parts))

    def both(self, *parts: Node) -> Boolean:
        return sp.And(*map(self.relation, parts))

    def comparison(self, *parts: Node) -> Boolean:
        sides = [self.value(part) for part in parts[::2]]
        limits.check_comparable(sides)
        relations = []
        for i, sign in enumerate(parts[1::2]):
            subject = sides[i - 1] if sign.startswith(ALSO) else sides[i]
            relations.append(_RELATIONS[sign.removeprefix(ALSO)](subject, sides[i + 1]))
        return sp.And(*relations)

    def sum(self, first: Node, *rest: Node) -> sp.Expr:
        terms = [self.finite(first)]
        for sign, term in zip(rest[::2], rest[1::2], strict=True):
            terms.append(self.finite(term) if sign == "+" else self.multiply([sp.S.NegativeOne, self.finite(term)]))
        limits.check_sum(terms)
        return self.add(terms)

    def add(self, terms: list[sp.Expr]) -> sp.Expr:
        return sp.Add(*terms)

    def multiply(self, factors: list[sp.Expr]) -> sp.Expr:
        limits.check_product(factors)
        return sp.Mul(*factors)

    def product(self, *parts: Node) -> sp.Expr:
        if len(parts) == 2 and is_a(parts[0], "SIGN") and is_a(parts[1], "NAME"):  # -oo among them
            return self.value(parts[1]) * (-1 if parts[0] == "-" else 1)
        return self.multiply(list(self.factors(Tree("product", list(parts)))))

    def fraction(self, kind: Token, top: Node, bottom: Node) -> sp.Expr:
        if kind == "binom":
            return apply("binomial", [self.finite(top), self.finite(bottom)])
        return self.multiply([*self.factors(top), *self.factors(bottom, inverted=True)])

    def factors(self, node: Node, inverted: bool = False) -> Iterator[sp.Expr]:
        """All the factors at once, through brackets: given 2*(a + b) alone, SymPy would multiply it out."""
        if is_a(node, "group") and len(items_of(node)) == 1:
            yield from self.factors(items_of(node)[0], inverted)
        elif is_a(node, "fraction") and node.children[0] == "frac":
            yield from self.factors(node.children[1], inverted)
            yield from self.factors(node.children[2], not inverted)
        elif is_a(node, "product"):
            divides, previous = False, None
            for part in node.children:
                if is_a(part, "OPERATOR"):
                    divides, previous = part == "/", None
                elif is_a(part, "SIGN"):
                    yield from [sp.S.NegativeOne] * (part == "-")
                else:
                    if previous is not None:
                        self.check_juxtaposition(previous, part, divides and not self.is_coefficient(node, previous))
                        divides = False
                    yield from self.factors(part, inverted != divides)
                    previous = part
        else:
            factor = self.finite(node)
            if inverted and factor == 0:
                raise Unreadable("This divides by zero", place_of(node))
            yield self.power(factor, sp.S.NegativeOne) if inverted else factor

    def is_coefficient(self, product: Node, divisor: Node) -> bool:
        """Whether the divisor ends a fraction of two numbers that a space sets apart, as in 1/2 (a - theta)^2."""
        parts = [part for part in product.children if not is_a(part, "SIGN")]
        if self.latex or parts[2] is not divisor or not (is_a(parts[0], "NUMBER") and is_a(divisor, "NUMBER")):
            return False
        return place_of(parts[3]) > divisor.start_pos + len(divisor)

    def check_juxtaposition(self, left: Node, right: Node, left_divides: bool) -> None:
        """Refuse a product without a sign that writers use in two senses."""
        if is_a(right, "NUMBER") and (is_a(left, "NUMBER") or not self.latex):
            raise Unreadable("An operator is missing before this number", place_of(right))
        if _SPACED.search(self.text[: place_of(right)][-30:]):
            return
        if is_a(left, "NAME") and is_a(right, "NUMBER"):
            raise Unreadable("A number after a name can be a subscript or a factor. Write _ or \\cdot", place_of(right))
        signed = is_a(left, "raised") and is_a(left.children[2], "product")  # as in e^-theta
        if signed and is_a(left.children[2].children[1], "NAME") and is_a(right, "NAME", "NUMBER"):
            raise Unreadable("Put this exponent in brackets, to show where it ends", place_of(left.children[1]))
        if left_divides and not (is_call(right, "log", "exp") and not is_a(left, "call")):
            raise Unreadable("a/b c can mean (a/b)*c or a/(b*c). Add brackets", place_of(right))
        if is_a(left, "bare_call") and is_a(right, "NAME", "NUMBER", "raised"):
            raise Unreadable(
                f"Put the argument of {left.children[0]} in brackets, to show where it ends", place_of(left)
            )

    def raised(self, base: Node, _: Token, exponent: Node) -> sp.Expr:
        index = self.script(exponent)
        if self.latex and is_call(base, "log") and not index.is_Integer and not base.children[1].children:
            # Papers write \ln(x)^{\alpha} for the logarithm of a power, and \ln(x)^2 for a square.
            return apply("log", [power(self.finite(base.children[2]), index)])
        return self.power(self.finite(base), index)

    def power(self, base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
        return power(base, exponent)

    def suffixed(self, operand: Node, mark: Token) -> sp.Expr:
        """A factorial, or the positive part (x)_+."""
        if mark == "+":
            return apply("max", [self.finite(operand), sp.S.Zero])
        if is_a(operand, "suffixed"):
            raise Unreadable("Double factorials are not supported")
        return apply("factorial", [self.finite(operand)])

    def entry(self, name: Token, mark: Token, index: Node) -> sp.Expr:
        raise Unreadable(f"The subscript of {name} must be a letter, a number or a word", place_of(mark))

    def group(self, _: Token, *rest: Node) -> sp.Basic:
        if len(rest) > 2:
            raise Unreadable("A comma may only separate the arguments of a function", place_of(rest[1]))
        return self.build(rest[0])

    def named(self, keyword: Token, _: Node) -> sp.Basic:
        raise Unreadable(f"Only a distribution takes a named argument such as '{keyword}'")

    def modulus(self, _: Token, inside: Node) -> sp.Expr:
        return apply("abs", [self.finite(inside)])

    def root(self, _: Token, *parts: Node) -> sp.Expr:
        return self.power(self.finite(parts[-1]), 1 / self.finite(parts[0]) if len(parts) > 1 else sp.S.Half)

    def cases(self, _: Token, *rows: Node) -> sp.Expr:
        return self.piecewise([row.children for row in rows[:-1]])

    def piecewise(self, pairs: list[list[Node]]) -> sp.Expr:
        if any(len(pair) != 2 for pair in pairs):
            raise Unreadable("Write Piecewise((value, relation), ..., (value, True))")
        pieces = [(self.value(value), self.relation(relation)) for value, relation in pairs]
        return apply("Piecewise", pieces)

    def bare_call(self, function: Token, scripts: Tree, operand: Node) -> sp.Expr:
        if function in ("Indicator", "Piecewise"):
            raise Unreadable(f"{function} needs brackets")
        if function == "log" and is_call(operand, "Gamma") and not scripts.children:
            inner = self.finite(operand)
            return sp.loggamma(*inner.args) if isinstance(inner, sp.gamma) else sp.log(inner)
        return self.scripted(str(function), scripts, [self.finite(operand)])

    def call(self, function: Token, scripts: Tree, group: Node) -> sp.Expr:
        name, items = str(function), items_of(group)
        if name.startswith("~"):
            return self.distribution(name[1:], items)
        if name == "Piecewise" and not scripts.children:
            return self.piecewise([items_of(item) if is_a(item, "group") else [] for item in items])
        return self.scripted(name, scripts, list(map(self.relation if name == "Indicator" else self.finite, items)))

    def distribution(self, name: str, items: list[Node]) -> Call:
        named: dict[str, sp.Expr] = {}
        for keyword, value in (item.children for item in items if is_a(item, "named")):
            if keyword in named:
                raise Unreadable(f"'{keyword}' is given twice", place_of(keyword))
            named[str(keyword)] = self.value(value)
        positional = [item for item in items if not is_a(item, "named")]
        if name in _SPREADS and len(positional) == 2 and not named:
            spread = positional[1]
            if is_a(spread, "raised") and self.script(spread.children[2]) == 2:
                named[_SPREADS[name]] = self.value(positional.pop().children[0])
            elif is_a(spread, "NUMBER") and self.value(spread) == 1:
                named[_SPREADS[name]] = self.value(positional.pop())
        return Call(name, tuple(map(self.value, positional)), tuple(named.items()))

    def scripted(self, name: str, scripts: Tree, arguments: list[sp.Basic]) -> sp.Expr:
        """A function with the scripts of its name: \\log_2, K_\\nu, \\ln^2, \\Phi^{-1}, \\psi^{(2)}."""
        exponent = sp.S.One
        for mark, script in zip(scripts.children[::2], scripts.children[1::2], strict=True):
            value = self.script(script)
            is_order = is_a(script, "group") and script.children[0] == "{" and is_a(script.children[1], "group")
            if mark == "_" and name == "log":
                arguments = [*arguments, value]
            elif mark == "_" and name in ("besselk", "besseli", "digamma"):
                name, arguments = "polygamma" if name == "digamma" else name, [value, *arguments]
            elif mark == "_":
                raise Unreadable(f"{name} takes no subscript", place_of(mark))
            elif is_order and name == "digamma":
                name, arguments = "polygamma", [value, *arguments]
            elif is_order:
                raise Unreadable("This can be a derivative or a power. Write out which is meant", place_of(mark))
            elif value == -1 and name in INVERSES:
                name = INVERSES[name]
            elif value == -1 and name in FUNCTIONS and name not in ("gamma", "Gamma", "beta"):
                # Papers write 1/Gamma and 1/B in this way, since nobody inverts those.
                raise Unreadable(f"The inverse of {name} is not known. For 1/{name}, write a fraction", place_of(mark))
            else:
                exponent *= value
        return self.applied(name, arguments, exponent)

    def applied(self, name: str, arguments: list[sp.Basic], exponent: sp.Expr) -> sp.Expr:
        return power(apply(name, arguments), exponent)
