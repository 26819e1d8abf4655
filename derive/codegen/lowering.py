"""From an expression to a graph. Wherever there is more than one way, the error bounds at the probes choose."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import permutations

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.calculus.facts import Facts
from derive.codegen import graph, methods
from derive.codegen.bounds import Bounds
from derive.codegen.canonical import (
    MOST_BULK,
    Exp,
    Least,
    Lgamma,
    Log,
    Primitive,
    bulk,
    canonical,
    factored,
    is_rational,
)
from derive.codegen.expansions import anchored, gathered, rewritings, stirling, sum_of, terms_of, without_lgammas
from derive.codegen.graph import FALSE, NAN, ONE, TRUE, ZERO, Inexpressible, Node, call
from derive.codegen.operations import function_node, number_node
from derive.codegen.probes import Array, Probes
from derive.codegen.reducer import Reducer
from derive.core.symbols import size

EFFORT = 6000  # the total size of the forms tried for one formula, which bounds the time taken
_EFFORT_IN_A_BODY, _LARGEST_REWRITTEN, _MOST_STEPS_REWRITTEN = 150, 45, 3
_HOPELESS = 60  # bits lost
_COMPARISONS = {">": "positive", ">=": "nonnegative", "==": "zero", "!=": "nonzero"}


class Lowering:
    def __init__(
        self,
        symbols: Iterable[sp.Symbol],
        conditions: Sequence[sp.Basic],
        small: Collection[str],
        action: sp.Symbol,
        reducer: Reducer,
        harmless: float = 8,
        effort: int = EFFORT,
    ) -> None:
        """A form that loses no more than `harmless` bits is as good as any."""
        self._harmless = harmless
        self._reducer, self._steps_to_rewrite = reducer, _MOST_STEPS_REWRITTEN
        self.labels: dict[Node, str] = {}  # the names of abbreviations and of a reduction's steps
        self._ordered = _ordered_pairs(conditions)
        self.inputs = {s: graph.argument(s.name, self._sign_of_input(s)) for s in symbols}
        self.bounds = Bounds()
        self._facts = Facts(conditions)
        self._abbreviations: dict[sp.Symbol, sp.Expr] = {}
        self.probes = Probes(self.inputs.values(), small)
        self.guards: dict[Node, None] = {}  # what the rewriting took for granted
        self._known: dict[sp.Expr, Node] = dict(self.inputs)
        self._actions = [s for s in self.inputs if s == action]
        self._effort = self.effort_left = effort
        self._choosing = False
        self.conditions = [self.relation(reducer.of(condition)) for condition in conditions]
        self._inside = self.bounds.verdict(graph.all_of(self.conditions)).holds
        self.probes.keep(self._inside)
        self._known = {s: node for s, node in self._known.items() if s.is_Symbol}
        self._choosing = True

    def stable(self, expr: sp.Expr, rewrite: bool = True) -> Node:
        kept, self._choosing = self._choosing, self._choosing and rewrite
        try:
            return self._lower(canonical(self._reducer.of(expr), self._take_positive))
        finally:
            self._choosing = kept

    def without_overflow(self, expr: sp.Expr, form: Node) -> Node:
        """The form of an expression; and where that has no bound, one with the largest term taken out of each sum."""
        if not (unbounded := self._unbounded(form)).any():
            return form
        plain, scaled = (canonical(self._reducer.of(expr), self._take_positive, by) for by in (None, self._largest))
        if scaled.atoms(Least) <= plain.atoms(Least):
            return form
        kept, self.effort_left = self.effort_left, self._effort
        other, self.effort_left = self._lower(scaled), kept
        if self._unbounded(other)[unbounded].all():
            return form
        return other if self.most_accurate([other, form]) is other else graph.either(form, other)

    def _unbounded(self, form: Node) -> NDArray[np.bool_]:
        return ~np.isfinite(self.probes(self.bounds.of(form).error))

    def _largest(self, exponents: Sequence[sp.Expr]) -> sp.Expr:
        values = [self.probes(self.bounds.of(self._lower(x)).value) for x in exponents]
        return exponents[int(np.bincount(np.argmax(values, axis=0)).argmax())]

    def define(self, abbreviation: sp.Symbol, expr: sp.Expr) -> None:
        """Its error enters every later step, so it is given effort even in a formula that has little."""
        self._abbreviations[abbreviation] = expr
        kept, self.effort_left = self.effort_left, max(self.effort_left, EFFORT // 3)
        self._known[abbreviation] = self.without_overflow(expr, self.stable(expr))
        self.effort_left = min(kept, self.effort_left)
        self.labels[self._known[abbreviation]] = abbreviation.name

    def move_near(self, symbol: sp.Symbol, centre: sp.Expr) -> None:
        """Probe with `symbol` close to `centre`, if that can be computed."""
        guards = dict(self.guards)
        with suppress(Inexpressible):
            self.probes.move_near(self.inputs[symbol], self.bounds.of(self.stable(centre)).value)
        self.probes.keep(self._inside)
        self.guards, self.effort_left = guards, self._effort

    def relation(self, relation: sp.Basic) -> Node:
        if isinstance(relation, (sp.Not, sp.ITE)):
            return self.relation(relation.to_nnf(simplify=False))
        if isinstance(relation, (sp.And, sp.Or)):
            join = Node.__and__ if isinstance(relation, sp.And) else Node.__or__
            return reduce(join, map(self.relation, sp.ordered(relation.args)))
        if relation in (sp.true, sp.false):
            return TRUE if relation else FALSE
        if not relation.is_Relational:
            raise Inexpressible(f"the condition {type(relation).__name__}")
        if relation.rel_op in ("<", "<="):
            relation = relation.reversed
        difference = relation.lhs - relation.rhs
        if difference.is_infinite:
            return TRUE if relation.func(difference, 0) else FALSE
        if not is_rational(difference):
            return call(_COMPARISONS[relation.rel_op], self._lower(canonical(difference, self._take_positive)))
        return call(_COMPARISONS[relation.rel_op], self._plain(difference))

    def bits_lost(self, node: Node) -> Array:
        bounded = self.bounds.of(node)
        error, value = self.probes(bounded.error), np.abs(self.probes(bounded.value))
        with np.errstate(all="ignore"):
            bits = np.log2(np.where((error == 0) & (value >= 0), 1, error / value))
        return np.clip(np.nan_to_num(bits, nan=_HOPELESS), self._harmless - 3, _HOPELESS)

    def most_accurate(self, forms: Iterable[Node]) -> Node:
        """The cheapest of the best forms; with a second beside it, if that mends a region where the first fails."""
        losses: dict[Node, Array] = {}
        for form in forms:
            if not self._choosing:
                return form
            losses[form] = self.bits_lost(form)
            if losses[form].max() < self._harmless - 1 and self.bounds.of(form).absolute is ZERO:
                break
        least = min(loss.mean() for loss in losses.values())
        first = min((form for form, loss in losses.items() if loss.mean() <= least + 0.3), key=self._cost)
        harm = {
            form: np.maximum(np.minimum(loss, losses[first]), self._harmless).mean() for form, loss in losses.items()
        }
        second = min((form for form in harm if harm[form] <= min(harm.values()) + 0.1), key=self._cost)
        return graph.either(first, second) if harm[second] < harm[first] - 0.25 else first

    def _cost(self, form: Node) -> int:
        return graph.cost(*self.bounds.of(form))

    def _sign_of_input(self, s: sp.Symbol) -> int:
        return 1 if (s, 0) in self._ordered else -1 if (0, s) in self._ordered else 0

    def _take_positive(self, expr: sp.Expr) -> bool:
        if self.sign(expr) <= 0:
            node = self._lower(expr)
            if np.any(self.probes(self.bounds.of(node).value) < 0):
                return False
            self.guards[call("positive", node)] = None
        return True

    def sign(self, expr: sp.Expr) -> int:
        full = expr.xreplace(self._abbreviations)
        is_plain = not full.has(Primitive) and size(full) <= 60
        return self._lower(expr).sign or (is_plain and self._facts.sign(full)) or 0

    def upright(self, expr: sp.Expr) -> sp.Expr:
        return -expr if np.mean(self.probes(self.bounds.of(self._lower(expr)).value) < 0) > 0.5 else expr

    def distance(self, x: sp.Expr, y: sp.Expr) -> float:
        return float(np.median(np.abs(self.probes(self.bounds.of(self._lower(x - y) / self._lower(y)).value))))

    def _lower(self, expr: sp.Expr) -> Node:
        if expr not in self._known:
            several = expr.is_Add or isinstance(expr, (Exp, Log))
            self._known[expr] = self.most_accurate(self._forms(expr)) if several else self._plain(expr)
        return self._known[expr]

    def _forms(self, expr: sp.Expr) -> Iterator[Node]:
        if isinstance(expr, Log):
            w = self.upright(expr.args[0]) if self._choosing else expr.args[0]
            yield call("log", abs(self._lower(w)))
            yield call("log1p", self._lower(factored(w - 1)))
            yield call("log1p", self._lower(w - 1))
            if is_rational(w):
                yield -call("log1p", self._lower(factored(1 / w - 1)))
        elif isinstance(expr, Exp):
            if not self._choosing and not expr.has(Lgamma, Log):
                yield call("exp", self._lower(expr.args[0]))
            terms = gathered(without_lgammas(anchored(terms_of(expr.args[0]), self)), self)
            roots = {key: c for key, c in terms.items() if isinstance(key, Log) and (2 * c).is_Integer and abs(c) < 9}
            if roots or not terms or (not self._choosing and expr.has(Lgamma)):
                powers = [self._root(key.args[0], c) for key, c in roots.items()]
                rest = {k: c for k, c in terms.items() if k not in roots}
                yield reduce(Node.__mul__, powers, call("exp", self._lower(sum_of(rest))) if rest else ONE)
            yield call("exp", self._lower(expr.args[0]))
        else:
            yield self._plain(expr)
            risk, regret = expr.as_independent(*self._actions) if self._actions else (sp.S.Zero, expr)
            if risk.is_Add and regret != 0:  # the risk has a cancellation of its own
                yield self._lower(regret) + self._lower(risk)
            if is_rational(expr):
                if self.effort_left > -self._effort:
                    self.effort_left -= min(bulk(expr), MOST_BULK) ** 2 // 100  # factoring takes about so long
                    yield self._plain(factored(expr))
            elif self.effort_left > 0:
                for factor, terms in rewritings(expr, self):
                    self.effort_left -= sum(map(size, (*terms, *terms.values())))
                    if self.effort_left < -self._effort:  # sums that are under way get as much again
                        return
                    yield self._lower(factor) * graph.total(self._plain(c) * self._lower(k) for k, c in terms.items())

    def _root(self, base: sp.Expr, power: sp.Rational) -> Node:
        node = abs(self._lower(base))
        return (node if power.is_Integer else call("sqrt", node)) ** power.p

    def _plain(self, expr: sp.Expr) -> Node:
        """The outermost operation as it is written."""
        if expr in self._known and expr.is_Symbol:
            return self._known[expr]
        if isinstance(expr, methods.Local):
            return self._local(expr)
        if is_rational(expr) and not expr.free_symbols:
            return number_node(expr)
        if expr.is_Add:
            return self._sum(expr)
        for gate in (f for f in sp.Mul.make_args(expr) if isinstance(f, methods.Nonempty)):
            return graph.where(call("nonzero", self._lower(gate.args[0])), self._lower(expr / gate), ZERO)
        if expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer):
            sides = {True: ONE, False: ONE}
            for factor in expr.as_ordered_factors():
                base, power = factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, 1)
                sides[bool(power > 0)] *= self._lower(base) ** abs(int(power))
            return sides[True] / sides[False]
        if isinstance(expr, sp.Piecewise):
            branches = [(self.relation(test), self._lower(value)) for value, test in expr.args]
            return reduce(lambda rest, branch: graph.where(branch[0], branch[1], rest), reversed(branches), NAN)
        if isinstance(expr, Lgamma):
            return self._sum(stirling(expr))
        if isinstance(expr, (Exp, Log)):
            return self._lower(expr)
        return function_node(expr, self._lower)

    def _local(self, name: methods.Local) -> Node:
        """A named step. One that is stable as written is not rewritten, and the others get little effort."""
        if name in self._reducer.steps.variables:
            typical = self._reducer.steps.variables[name]
            node = graph.argument(f"#{name.name}", 0)
            self.probes.add(node, None if typical is None else self.bounds.of(self.stable(typical)).value)
        else:
            expr, kept = self._reducer.steps.definitions[name], (self._choosing, self.effort_left)
            promising = name not in self._reducer.steps.final and size(expr) <= _LARGEST_REWRITTEN
            self._choosing, self.effort_left = promising and self._steps_to_rewrite > 0, _EFFORT_IN_A_BODY
            self._steps_to_rewrite -= promising and expr.has(sp.Add)
            node = self._method(expr) if isinstance(expr, methods.Method) else self.stable(expr)
            self._choosing, self.effort_left = kept
        self._known[name] = node
        self.labels.setdefault(node, name.label)
        return node

    def _method(self, expr: methods.Method) -> Node:
        variable, value = self._lower(expr.variable), self.stable(expr.function)
        own = [guard for guard in self.guards if variable in graph.in_order(guard)]
        self.guards = {guard: None for guard in self.guards if guard not in own}
        function = graph.closure(variable, graph.where(graph.all_of(own), value, NAN))
        pair = call(expr.operation, function, *map(self.stable, expr.settings))
        if isinstance(expr, methods.Width):
            return call("second", pair)
        found = call("first", pair)
        return call("exact", found) if isinstance(expr, methods.Peak | methods.AnyLowest) else found

    def _sum(self, expr: sp.Expr) -> Node:
        """Two inputs of known order are subtracted first: n - s is exact when it cancels."""
        terms, nodes = list(sp.ordered(sp.Add.make_args(expr))), []
        for high, low in permutations(self.inputs, 2):
            if high in terms and -low in terms and self._ordered & {(high, low), (low, high)}:
                terms = [term for term in terms if term not in (high, -low)]
                p, q = self.inputs[high], self.inputs[low]
                nodes.append(graph.excess(p, q) if (high, low) in self._ordered else -graph.excess(q, p))
        return graph.total([*nodes, *map(self._lower, terms)])


def _ordered_pairs(conditions: Iterable[sp.Basic]) -> set[tuple[sp.Expr, sp.Expr]]:
    """Pairs (high, low) of inputs or 0, whose order follows from comparisons that involve no rounding."""
    pairs = set()
    for relation in (part for condition in conditions for part in sp.And.make_args(condition)):
        if relation.is_Relational and relation.rel_op not in ("==", "!="):
            number, symbolic = (relation.gts - relation.lts).as_coeff_add()
            high, low = [t for t in symbolic if t.is_Symbol], [-t for t in symbolic if (-t).is_Symbol]
            if number <= 0 and len(high) <= 1 and len(low) <= 1 and len(high) + len(low) == len(symbolic):
                pairs.add(((high or [sp.S.Zero])[0], (low or [sp.S.Zero])[0]))
    while implied := {(a, d) for a, b in pairs for c, d in pairs if b == c} - pairs:
        pairs |= implied
    return pairs
