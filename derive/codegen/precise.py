"""A formula as it was derived, printed as Python over mpmath, for the elements that doubles cannot give.

A part that has a name or is repeated becomes a function of the methods' variables that it depends on. It remembers its
results, and is called only if its case arises.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import mpmath
import sympy as sp
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.pycode import MpmathPrinter

from derive.codegen import methods
from derive.codegen.graph import Inexpressible
from derive.codegen.listing import Identifiers, Line
from derive.codegen.program import Routine, conditions_of, opened
from derive.core.symbols import size

Definitions = Mapping[sp.Symbol, sp.Expr]
_OF_THE_RUNTIME = (
    *("log", "log1p_rest", "expm1_rest", "stirling_rest", "lowergamma", "uppergamma", "betainc"),
    *("gamma_quantile", "beta_quantile", "student_quantile"),
)
_PATTERNS = {
    "erfcinv": "mp.erfinv(rt.add(1, -({})))",
    "Heaviside": "((mp.sign({}) + 1)/2)",
    "SignPower": "((mp.sign({}) or mp.one)**({}))",
    "Nonempty": "mp.sign({})",
    "OrElse": "rt.or_else(lambda: {}, {})",
    "Entry": "{}[int({})]",
    "Length": "mp.mpf(len({}))",
}
_RENAMED = {"polygamma": "psi", "RisingFactorial": "rf", "ceiling": "ceil", "Mod": "fmod"}


@dataclass(frozen=True)
class PreciseSource:
    lines: list[Line]
    conditions: list[str]
    value: str


def precise_source(routine: Routine, arguments: Mapping[str, str], reserved: Callable[[str], bool]) -> PreciseSource:
    formula, (value, abbreviations) = routine.formula, opened(routine.formula)
    reducer, conditions = routine.reducer, conditions_of(formula)
    roots = [reducer.of(expr) for expr in (*conditions, value)]
    definitions = {name: reducer.of(expr) for name, expr in abbreviations.items()} | reducer.steps.definitions
    printer = _Printer(roots, definitions, Identifiers(arguments, reserved))
    *tests, code = map(printer.doprint, roots)
    return PreciseSource(printer.lines, [f"({test})" if " or " in test else test for test in tests], code)


class _Printer(MpmathPrinter):
    printmethod = None  # so that no expression prints itself

    def __init__(self, roots: list[sp.Basic], definitions: Definitions, names: Identifiers) -> None:
        super().__init__()
        self.lines: list[Line] = []
        self._definitions, self._names = definitions, names
        self._printed: dict[sp.Basic, str] = {}
        self._scopes: dict[sp.Basic, frozenset[sp.Symbol]] = {}
        self._in_force: frozenset[sp.Symbol] = frozenset()  # the variables of the function that is being printed
        self._comparing = False
        self._uses: Counter[sp.Basic] = Counter()
        waiting = list(roots)
        while waiting:
            self._uses[part := waiting.pop()] += 1
            if self._uses[part] == 1 or not isinstance(part, sp.Function | sp.Symbol):
                waiting += [definitions[part]] if part in definitions else part.args

    def doprint(self, expr: sp.Basic, assign_to: None = None) -> str:
        return self._print(expr)

    def _module_format(self, fqn: str, register: bool = True) -> str:
        return fqn.replace("mpmath.", "mp.")

    def _print(self, expr: sp.Basic, **settings: object) -> str:
        if isinstance(expr, sp.Function) and self._uses[expr] > 1 and not self._is_linear(expr):
            return self._remembered(expr, "part", lambda: self._written(expr))
        return self._written(expr)

    def _written(self, expr: sp.Basic) -> str:
        if isinstance(expr, methods.Method):
            return self._method(expr)
        if isinstance(expr, sp.Function) and not isinstance(expr, sp.Piecewise | sp.hyper | sp.Abs):
            return self._function(expr)
        return "mp.nan" if expr is sp.zoo else super()._print(expr)

    def _scope(self, expr: sp.Basic) -> frozenset[sp.Symbol]:
        """The methods' variables that it depends on."""
        if expr not in self._scopes:
            is_variable = isinstance(expr, methods.Local) and expr not in self._definitions
            parts = [self._definitions[expr]] if expr in self._definitions else expr.args
            inside = frozenset({expr} if is_variable else ()).union(*map(self._scope, parts))
            self._scopes[expr] = inside - {expr.variable} if isinstance(expr, methods.Method) else inside
        return self._scopes[expr]

    def _within(self, scope: frozenset[sp.Symbol], code: Callable[[], str]) -> str:
        kept, self._in_force, self._comparing = (self._in_force, self._comparing), scope, False
        text = code()
        self._in_force, self._comparing = kept
        return text

    def _remembered(self, key: sp.Basic, wanted: str, code: Callable[[], str]) -> str:
        variables = ", ".join(map(self._print, sorted(self._scope(key), key=str)))
        if key not in self._printed:
            body = self._within(self._scope(key), code)
            self._printed[key] = self._names.unused(wanted)
            self.lines.append(Line(self._printed[key], f"rt.lazy({f'lambda {variables}'.strip()}: {body})"))
        return f"{self._printed[key]}({variables})"

    def _is_linear(self, expr: sp.Basic) -> bool:
        """In the arguments, so that the working precision holds it exactly."""
        if expr.is_Add or isinstance(expr, sp.Max | sp.Min):
            return all(map(self._is_linear, expr.args))
        if expr in self._definitions:
            return not self._scope(expr) and self._is_linear(self._definitions[expr])
        _, rest = expr.as_coeff_Mul()
        return rest == 1 or (rest.is_Symbol and (rest == expr or self._is_linear(rest)))

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        is_local = isinstance(symbol, methods.Local)
        label = symbol.label if is_local else symbol.name
        if (definition := self._definitions.get(symbol)) is None:
            if is_local and symbol not in self._printed:
                self._printed[symbol] = self._names.unused(label)
            return self._printed[symbol] if is_local else self._names.arguments[symbol.name]
        if is_local and self._uses[symbol] == 1 and self._scope(symbol) == self._in_force and size(definition) < 8:
            return self.parenthesize(definition, PRECEDENCE["Pow"])
        if not self._is_linear(symbol):
            return self._remembered(symbol, label, lambda: self._print(definition))
        if symbol not in self._printed:
            self._printed[symbol] = self._names.unused(label)
            self.lines.append(Line(self._printed[symbol], self._print(definition)))
        return self._printed[symbol]

    def _print_Rational(self, number: sp.Rational) -> str:
        return f"mp.mpf({number.p})/{number.q}" if number.q > 1 else str(number.p)

    _print_Half = _print_Rational

    def _print_Mul(self, product: sp.Mul) -> str:
        for gate in (factor for factor in product.args if isinstance(factor, methods.Nonempty)):
            return f"({self._print(product / gate)} if {self._print(gate.args[0] > 0)} else mp.zero)"
        return super()._print_Mul(product)

    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        return self._hprint_Pow(power, rational, sqrt="mp.sqrt")

    def _print_Max(self, choice: sp.Max | sp.Min) -> str:
        """A whole number might be chosen, and Python's own division of those would round to a double."""
        return f"mp.mpf({type(choice).__name__.lower()}({', '.join(map(self._print, choice.args))}))"

    _print_Min = _print_Max

    def _print_Add(self, total: sp.Add, order: None = None) -> str:
        if self._is_linear(total) or (self._comparing and total.is_rational_function()):
            return super()._print_Add(total)
        return f"rt.add({', '.join(map(self._print, total.as_ordered_terms()))})"

    def _print_Relational(self, relation: sp.Rel) -> str:
        comparing, self._comparing = self._comparing, True
        code = f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"
        self._comparing = comparing
        return code

    def _print_Piecewise(self, cases: sp.Piecewise) -> str:
        code = "mp.nan"
        for value, test in reversed(cases.args):
            number = f"mp.mpf({value})" if value.is_Integer else self._print(value)
            code = number if test is sp.true else f"{number} if {self._print(test)} else {code}"
        return f"({code})"

    def _print_hyper(self, f: sp.hyper) -> str:
        above, below = (", ".join(map(self._print, row)) for row in (f.ap, f.bq))
        if len(f.ap) == len(f.bq) == 1:
            return f"rt.precise_kummer({above}, {below}, {self._print(f.argument)})"
        return f"mp.hyper([{above}], [{below}], {self._print(f.argument)}, maxterms=10**6)"

    def _function(self, f: sp.Function) -> str:
        name = type(f).__name__
        if isinstance(f, methods.Exact | methods.Refined):
            return self.parenthesize(f.args[0], PRECEDENCE["Pow"])
        if isinstance(f, methods.Either):
            return self.parenthesize(f.args[-1], PRECEDENCE["Pow"])
        codes = [self._print(argument) for argument in f.args]
        if name in _PATTERNS:
            return _PATTERNS[name].format(*codes)
        if name in _OF_THE_RUNTIME:
            return f"rt.precise_{name}({', '.join(codes)})"
        if not hasattr(mpmath, own := _RENAMED.get(name, name.lower())):
            raise Inexpressible(f"the function {name}")
        return f"mp.{own}({', '.join(codes)})"

    def _method(self, node: methods.Method) -> str:
        def call() -> str:
            value = self._within(self._scope(node) | {node.variable}, lambda: self._print(node.function))
            parts = [f"rt.{node.operation}", f"lambda {self._print(node.variable)}: {value}"]
            return f"rt.in_mpmath({', '.join([*parts, *map(self._print, node.settings)])})"

        if isinstance(node, methods.Peak):
            pair = self._remembered(methods.Peak(*node.args), "peak", call)
            return f"{pair}[{int(isinstance(node, methods.Width))}]"
        return f"{call()}[0]" if isinstance(node, methods.AnyLowest) else f"rt.blurred(*{call()})"
