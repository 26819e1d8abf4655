"""The one compiler of expressions, for every arithmetic.

A scope has variables of its own. Each largest part of an expression that does not contain them becomes an input of the
scope, which the enclosing one computes once. That single rule hoists constants out of integrals, and hands the rational
parts of a formula to exact arithmetic.
"""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial, reduce
from typing import Any, Protocol

import numpy as np
import sympy as sp
from sympy.core.relational import Relational

from derive.core.finite import Finite
from derive.core.nodes import IMPLICIT, Search
from derive.errors import DeriveError
from derive.numeric import closures
from derive.numeric.arithmetic.ball_functions import FUNCTIONS
from derive.numeric.arithmetic.base import FALSE, TRUE
from derive.numeric.arithmetic.certified import CONSTANTS
from derive.numeric.closures import Code, Frame, input_at
from derive.numeric.differences import LogShare, held_beta, log_ratio, more_precise, total_of
from derive.numeric.lost_logarithms import AtMostLog, at_most_log, exponent_bound, or_bounded

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
LARGEST_REPEATED = 4  # a larger whole power is not multiplied out
_gamma = partial(sp.gamma, evaluate=False)
_COMPOSED: dict[type, Callable[..., sp.Expr]] = {
    sp.factorial: lambda x: _gamma(x + 1),
    sp.RisingFactorial: lambda x, k: _gamma(x + k) / _gamma(x),
    sp.binomial: lambda n, k: _gamma(n + 1) / _gamma(k + 1) / _gamma(n - k + 1),
    sp.beta: lambda p, q=None: held_beta(p, p if q is None else q),
    sp.betainc_regularized: lambda p, q, low, high: sp.betainc(p, q, low, high) / sp.beta(p, q, evaluate=False),
    sp.harmonic: lambda x: sp.polygamma(0, x + 1, evaluate=False) + sp.EulerGamma,
    sp.Heaviside: lambda x, middle=sp.S.Half: sp.Piecewise((0, x < 0), (1, x > 0), (middle, True)),
    sp.ceiling: lambda x: -sp.floor(-x, evaluate=False),
    sp.frac: lambda x: x - sp.floor(x, evaluate=False),
    sp.Mod: lambda x, modulus: x - modulus * sp.floor(x / modulus, evaluate=False),
    sp.cot: lambda x: sp.cos(x) / sp.sin(x),
    sp.coth: lambda x: 1 / sp.tanh(x),
    sp.sech: lambda x: 1 / sp.cosh(x),
    sp.csch: lambda x: 1 / sp.sinh(x),
    sp.re: lambda x: x,
    sp.im: lambda x: sp.S.Zero,
}


def _complement(total: sp.Expr) -> tuple[int, object, sp.Expr] | None:
    """For such as 1 - exp(x) or 2 - erfc(x): a sign, and a function and argument that give it without cancelling."""
    if not total.is_Add or len(total.args) != 2 or not (constant := total.args[0]).is_Integer:
        return None
    sign, function = total.args[1].as_coeff_Mul()
    if isinstance(function, sp.erf) and abs(constant) == abs(sign) == 1:
        return constant, sp.erfc, -constant * sign * function.args[0]
    if isinstance(function, sp.erfc) and constant == -2 * sign and abs(sign) == 1:
        return -sign, sp.erfc, -function.args[0]
    return (
        (sign, "expm1", function.exp) if isinstance(function, sp.exp) and abs(sign) == 1 == -constant * sign else None
    )


class Binder(Protocol):
    """A compiled integral, sum, search or summary of a sample."""

    @property
    def inputs(self) -> Sequence[sp.Basic]: ...

    def __call__(self, arithmetic: Any, values: Sequence[Any]) -> Any: ...


@lru_cache(maxsize=65536)
def symbols_in(expr: sp.Basic) -> frozenset[sp.Symbol]:
    """As `free_symbols`, which SymPy works out anew each time."""
    if expr.is_Symbol:
        return frozenset([expr])
    if isinstance(expr, sp.Integral | sp.Sum):
        found = symbols_in(expr.function)
        for variable, *ends in expr.limits:
            found = (found - {variable}).union(*map(symbols_in, ends))
        return found
    found = frozenset().union(*map(symbols_in, expr.args[1:] if isinstance(expr, Finite) else expr.args))
    return found - {interval[0] for interval in expr.intervals} if isinstance(expr, Search) else found


class Inputs(list[sp.Basic]):
    """The expressions that a scope needs from the one that encloses it."""

    def slot(self, expr: sp.Basic) -> int:
        if expr not in self:
            self.append(expr)
        return self.index(expr)


class Compiler:
    """`given` has the code of the scope's variables. `bind` compiles a node that binds one, or gives None."""

    def __init__(
        self,
        inputs: Inputs,
        is_input: Callable[[sp.Basic], bool],
        given: Mapping[sp.Basic, Code],
        bind: Callable[[sp.Basic], Binder | None],
    ) -> None:
        self.inputs, self._is_input, self._bind = inputs, is_input, bind
        self._given, self._codes = given, dict[sp.Basic, Code]()
        self._uses: Counter[sp.Basic] = Counter()
        self.slots: set[int] = set()  # of the inputs that this code reads

    def compiled(self, expr: sp.Basic) -> Code:
        """The code of a number, of a list of them, or of the truth of a relation."""
        self._count(expr)
        if isinstance(expr, sp.Tuple):
            codes = list(map(self.code, expr))
            return lambda frame: [code(frame) for code in codes]
        return self.code(expr) if isinstance(expr, sp.Expr) else self.test(expr)

    def _count(self, expr: sp.Basic) -> None:
        self._uses[expr] += 1
        if self._uses[expr] == 1:
            for argument in expr.args:
                self._count(argument)

    def input(self, expr: sp.Basic) -> Code:
        slot = self.inputs.slot(expr)
        self.slots.add(slot)
        return partial(input_at, slot)

    def code(self, expr: sp.Basic) -> Code:
        if expr not in self._codes:
            if expr in self._given:
                code = self._given[expr] if expr.is_Symbol else closures.remembered(self._given[expr])
            elif self._is_input(expr):
                code = self.input(expr)
            else:
                once = self._uses[expr] == 1 and not expr.is_Function  # another form of a sum may call it again
                code = self._build(expr) if once else closures.remembered(self._build(expr))
            self._codes[expr] = code
        return self._codes[expr]

    def _build(self, expr: sp.Basic) -> Code:
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return self._product(expr)
        if expr.is_Pow:
            return self._power(*expr.args)
        if expr in CONSTANTS:
            return lambda frame: CONSTANTS[expr]()
        if binder := self._bind(expr):
            codes = list(map(self.code, binder.inputs))
            return closures.remembered(lambda frame: binder(frame.arithmetic, [code(frame) for code in codes]))
        if isinstance(expr, sp.Piecewise):
            return self._piecewise(expr.args)
        if isinstance(expr, sp.Min | sp.Max):
            return reduce(closures.least if isinstance(expr, sp.Min) else closures.greatest, map(self.code, expr.args))
        return self._function(expr)

    def _function(self, expr: sp.Basic) -> Code:
        arguments = expr.args
        if type(expr) in _COMPOSED:
            return self.code(_COMPOSED[type(expr)](*arguments))
        if isinstance(expr, sp.log) and arguments[0].is_Add and 1 in arguments[0].args:
            code = self._call("log1p", arguments[0] - 1)
            exact = arguments[0] in self._given or _complement(arguments[0]) or log_ratio(arguments[0]) is not None
            return closures.near_either_end(code, self.code(arguments[0])) if exact else code
        if isinstance(expr, LogShare):
            return closures.near_either_end(self._call("log1p", -arguments[1]), self.code(arguments[0]))
        if isinstance(expr, sp.log) and isinstance(arguments[0], sp.erfc):
            return self._call("log erfc", *arguments[0].args)
        if isinstance(expr, sp.exp) and (bound := exponent_bound(expr.exp)) is not None:
            return or_bounded(self._call(sp.exp, expr.exp), self.code(bound))
        if isinstance(expr, AtMostLog):
            return at_most_log(*map(self.code, (arguments[0], sp.log(arguments[0], evaluate=False), arguments[1])))
        if isinstance(expr, sp.hyper):
            return self._call(sp.hyper, sp.Integer(len(expr.ap)), *expr.ap, *expr.bq, expr.argument)
        # An incomplete function is handed its total, which is often a constant and then has no error to speak of.
        if isinstance(expr, sp.lowergamma | sp.uppergamma):
            return self._call(type(expr), *arguments, total_of(expr))
        if isinstance(expr, sp.betainc):
            p, q, low, high = arguments
            if low == 0:
                return self._call(sp.betainc, p, q, high, total_of(expr))
            return self.code(
                sp.betainc(q, p, 0, 1 - low) if high == 1 else sp.betainc(p, q, 0, high) - sp.betainc(p, q, 0, low)
            )
        if type(expr) not in FUNCTIONS:
            raise DeriveError(f"The function {type(expr).__name__} cannot be evaluated as a number.")
        return self._call(type(expr), *arguments)

    def _call(self, name: object, *arguments: sp.Basic) -> Code:
        return closures.applied(name, *map(self.code, arguments))

    def _grouped(self, kind: type, parts: Sequence[sp.Basic]) -> list[Code]:
        """With the parts that are inputs taken together, as one."""
        outer = [part for part in parts if self._is_input(part)]
        if len(outer) < 2 or not self._is_input(group := kind(*outer, evaluate=False)):
            return list(map(self.code, parts))
        return [self.code(group), *(self.code(part) for part in parts if part not in outer)]

    def _sum(self, expr: sp.Expr) -> Code:
        if complement := _complement(expr):
            sign, name, argument = complement
            return self._call(name, argument) if sign > 0 else closures.negated(self._call(name, argument))
        codes = self._grouped(sp.Add, expr.args)

        def add(frame: Frame) -> Any:
            terms = [code(frame) for code in codes]
            return frame.arithmetic.settled(reduce(operator.add, terms), terms)

        logarithm = log_ratio(expr)
        return add if logarithm is None else more_precise(add, self.code(expr.args[0]), self.code(logarithm))

    def _shares(self, factors: list[sp.Expr]) -> list[Code]:
        """Takes out each incomplete function that is divided by its total, so that their huge scales cancel first."""
        codes = []
        for incomplete in [f for f in factors if isinstance(f, sp.lowergamma | sp.uppergamma | sp.betainc)]:
            divisors = sp.Mul.make_args(1 / total_of(incomplete))
            if set(divisors) <= set(factors) and not self._is_input(incomplete):
                factors[:] = [f for f in factors if f != incomplete and f not in divisors]
                codes.append(closures.multiplied(self.code(incomplete), self.code(sp.Mul(*divisors))))
        return codes

    def _product(self, expr: sp.Expr) -> Code:
        switches = [factor for factor in expr.args if isinstance(factor, sp.Piecewise)]
        factors = [factor for factor in expr.args if factor not in switches]
        if negative := -1 in factors and len(expr.args) > 1 and sum(map(self._is_input, factors)) == 1:
            factors.remove(-1)
        shares = self._shares(factors)
        codes = self._grouped(sp.Mul, factors) + shares
        code = reduce(closures.multiplied, codes) if codes else self.code(switches.pop())
        for switch in switches:
            code = closures.switched(self.code(switch), code)
        return closures.negated(code) if negative else code

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Code:
        if not (exponent.is_Integer and 0 < abs(exponent) <= LARGEST_REPEATED):
            return self._call(sp.Pow, base, exponent)
        if exponent > 0:
            code = self.code(base)
        elif isinstance(base, sp.gamma | sp.factorial):
            code = self._call("reciprocal gamma", base.args[0] + (1 if isinstance(base, sp.factorial) else 0))
        else:
            code = self._call("reciprocal", base)
        count = abs(int(exponent))
        return code if count == 1 else lambda frame: closures.repeated(code(frame), count)

    def _piecewise(self, pieces: Sequence[sp.Basic]) -> Code:
        if not pieces:
            return self.code(sp.nan)
        value = self.code(pieces[0].expr)
        if pieces[0].cond is sp.true:
            return value
        test, otherwise = self.test(pieces[0].cond), self._piecewise(pieces[1:])
        return lambda frame: frame.arithmetic.choose(test(frame), partial(value, frame), partial(otherwise, frame))

    def test(self, relation: sp.Basic) -> Code:
        if relation in (sp.true, sp.false):
            return lambda frame: np.float64(TRUE if relation else FALSE)
        if isinstance(relation, Relational):
            holds, difference = COMPARISONS[relation.rel_op], self.code(relation.lhs - relation.rhs)
            return lambda frame: frame.arithmetic.truth(holds, difference(frame))
        if isinstance(relation, Finite):
            value = self.code(relation.value)
            return lambda frame: frame.arithmetic.finiteness(value(frame))
        if isinstance(relation, sp.And | sp.Or):
            parts = sorted(relation.args, key=lambda part: part.has(*IMPLICIT))  # a cheap test may spare a costly one
            return reduce(partial(closures.connected, isinstance(relation, sp.Or)), map(self.test, parts))
        if isinstance(relation, sp.Not | sp.ITE | sp.Implies | sp.Xor) and relation.to_nnf() != relation:
            return self.test(relation.to_nnf())
        if isinstance(relation, sp.Not):
            test = self.test(relation.args[0])
            return lambda frame: TRUE - test(frame)
        raise DeriveError(f"The condition {relation} cannot be tested on numbers.")
