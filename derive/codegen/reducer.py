"""From a formula's integrals, sums and searches to the few methods that every runtime has.

Every step on the way gets a name. The quick, careful and precise forms of a formula are all made from these steps.
"""

from collections.abc import Collection, Iterator, Mapping

import sympy as sp

from derive.calculus.facts import Facts
from derive.codegen import quadratures
from derive.codegen.graph import Inexpressible
from derive.codegen.integrands import Anchor, Integrands, LogOfSum, Relative, RelativeSum, Spread
from derive.codegen.line_maps import Deferred
from derive.codegen.means import as_means
from derive.codegen.named_steps import Steps
from derive.codegen.representations import REPRESENTED, as_integrals
from derive.codegen.searches import Searches
from derive.core import nodes
from derive.core.symbols import by_name

_REDUCIBLE = (*nodes.IMPLICIT, nodes.SampleSummary)


class Reducer:
    def __init__(self, facts: Facts, small: Collection[str], all_digits: bool = False) -> None:
        """`all_digits` is for a closed form, whose special functions must keep more digits than an integral need."""
        self._all_digits = all_digits
        self.steps = Steps(self._reduced)
        self._facts, self._integrands = facts, Integrands(facts, small)
        self._searches = Searches(self.steps, self._integrands)
        self._known: dict[sp.Basic, sp.Expr] = {}
        self._separated: dict[sp.Basic, sp.Expr] = {}
        self._wholes: dict[sp.Basic, sp.Basic] = {}
        self._deferred: dict[sp.Basic, int] = {}

    def of(self, expr: sp.Basic) -> sp.Basic:
        if not expr.has(*_REDUCIBLE, *REPRESENTED):
            return expr
        if expr not in self._wholes:
            self._wholes[expr] = self._reduced(self._deferring(as_integrals(expr, self._facts)))
        return self._wholes[expr]

    def _deferring(self, expr: sp.Basic) -> sp.Basic:
        """A search may stand many times in an integrand. A short stand-in keeps the algebra around it quick."""
        stand_ins = {}
        for node in dict.fromkeys(_outermost(expr)):
            inside = node.func(*map(self._deferring, node.args))
            if isinstance(node, nodes.Search) and not isinstance(node, nodes.Guide | Deferred):
                number = self._deferred.setdefault(inside, len(self._deferred))
                inside = Deferred(sp.Tuple(*by_name(inside)), sp.Tuple(), sp.Integer(number))
            if inside != node:
                stand_ins[node] = inside
        return expr.xreplace(stand_ins)

    def _reduced(self, expr: sp.Basic) -> sp.Basic:
        integrals = sorted({n for n in _outermost(expr) if isinstance(n, sp.Integral)}, key=self._integrands.steepness)
        if integrals:
            self._separated |= {n: self._integrands.separated(n) for n in integrals if n not in self._separated}
            expr = _replaced(expr, self._separated)
            means = as_means(self.steps, {n for n in _outermost(expr) if type(n) is Relative}, expr)
            return self._reduced(_replaced(expr, means))
        for node in dict.fromkeys(_outermost(expr)):
            if node not in self._known:
                self._known[node] = self._node(node)
        return _replaced(expr, self._known)

    def _node(self, node: sp.Basic) -> sp.Expr:
        match node:
            case sp.Sum():
                return self._reduced(self._integrands.separated(node))
            case Deferred(args=(values, _, number)):
                search = list(self._deferred)[number]
                pairs = zip(by_name(search), values, strict=True)
                return self._node(search.xreplace({s: self.steps.named(s.name, x, final=False) for s, x in pairs}))
            case Anchor() | Spread():
                self._known[Anchor(*node.args)], self._known[Spread(*node.args)] = quadratures.peak(self.steps, node)
                return self._known[node]
            case Relative():
                return quadratures.integral(self.steps, node, self._all_digits)
            case RelativeSum():
                return quadratures.total(self.steps, node)
            case LogOfSum():
                return quadratures.log_of_sum(self.steps, node)
            case nodes.SampleSummary():
                return quadratures.summary(self.steps, node)
            case nodes.Root():
                return self._searches.root(node)
            case nodes.WholeRoot():
                return self._searches.whole_root(node)
            case nodes.Minimum():
                return self._searches.minimum(node)
            case nodes.Margin():
                return self._searches.margin(node)
            case nodes.Supremum() | nodes.Infimum():
                return self._searches.extreme(node)
            case nodes.Mode():
                return self._searches.mode(node)
            case nodes.DensestEnd():
                return self._searches.densest_ends(node)[isinstance(node, nodes.DensestUpper)]
            case nodes.AtMaximum():
                return self.of(self._searches.at_maximum(node))
        raise Inexpressible(f"a search of the kind {type(node).__name__}")


def _replaced(expr: sp.Basic, known: Mapping[sp.Basic, sp.Expr]) -> sp.Basic:
    """With its outermost nodes replaced, where they are known. What lies inside any node stays."""
    return expr.xreplace({n: known.get(n, n) for n in _outermost(expr)})


def _outermost(expr: sp.Basic) -> Iterator[sp.Basic]:
    if isinstance(expr, _REDUCIBLE):
        yield expr
    else:
        for part in expr.args:
            yield from _outermost(part)
