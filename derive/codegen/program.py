"""A formula made ready for every target: its stable graph, the error bound, and the tests of its conditions."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import islice

import numpy as np
import sympy as sp

from derive.codegen import graph
from derive.codegen.expansions import bessels_opened, centred, orders_reduced
from derive.codegen.graph import Inexpressible, Node
from derive.codegen.lowering import EFFORT, Lowering
from derive.codegen.methods import Exact, Local
from derive.codegen.moment_series import with_series_in_cases
from derive.codegen.reducer import Reducer
from derive.core.explanation import Condition, phrase
from derive.core.finite import Finite
from derive.core.nodes import IMPLICIT, Margin, SampleSum, SampleSummary, columns_of
from derive.core.symbols import by_name, size
from derive.formula import Formula
from derive.numeric.symbolic import hyperu
from derive.syntax import to_text

_LARGEST_REWRITTEN, _LARGEST_REWRITTEN_IF_IMPLICIT, _LARGEST_OPENED = 800, 60, 150  # by symbols.size
_INCOMPLETE = (sp.lowergamma, sp.uppergamma, sp.betainc)
_LARGEST_SHOWN = 400
_EXPONENT_RANGE = 880  # of the 1022 that doubles have; the rest is left to constants and cancellation
CLOSED_TOLERANCE, IMPLICIT_TOLERANCE = 800, 800_000  # in units of 2^-53: a little under 1e-13 and 1e-10


@dataclass(frozen=True)
class Program:
    form: Node  # the stable formula, for an arithmetic that carries its own error
    valid: Node  # its conditions and guards, likewise
    value: Node  # the same in doubles, ...
    error: Node  # ... with a bound on its error, in units of 2^-53
    accurate: Node  # where that is within the tolerance, if the value is finite and not 0
    inside: Node  # where the conditions and guards surely hold
    outside: Node  # where a condition surely fails
    span: int  # the bound holds for inputs that are 0 or between 2^-span and 2^span in size
    inputs: dict[str, Node]
    labels: dict[Node, str]  # names for the steps


@dataclass(frozen=True)
class Roles:
    """What the problem says of its symbols. It tells the rewriting where cancellation is to be expected."""

    action: sp.Symbol
    parameters: tuple[sp.Symbol, ...]
    small: Collection[str]  # the constants of the loss and the estimand
    estimator: Formula | None


@dataclass(frozen=True)
class Routine:
    name: str
    summary: str
    derived: Formula  # as the documentation shows it
    formula: Formula  # as it is computed
    reducer: Reducer
    program: Program | None = None
    obstacle: str = ""  # what stands in the way, if there is no program
    shortcuts: tuple[Program, ...] = ()  # each for one case of a formula in cases, so that the others cost nothing

    @property
    def arguments(self) -> list[str]:
        return sorted(self.formula.symbols)

    @cached_property
    def samples(self) -> list[list[str]]:
        """The arguments that are columns of observations, grouped by the sample that they belong to."""
        groups: list[set[str]] = []
        for summary in self.formula.expr.atoms(SampleSummary):
            names = {column.name for column in summary.columns}
            groups = [g for g in groups if not g & names] + [names.union(*(g for g in groups if g & names))]
        return sorted(map(sorted, groups))

    @property
    def columns(self) -> list[str]:
        return [name for sample in self.samples for name in sample]

    @property
    def numbers(self) -> list[str]:
        """The other arguments."""
        return [name for name in self.arguments if name not in self.columns]

    @cached_property
    def equations(self) -> list[str]:
        """The formula and its abbreviations as text, or nothing if they would fill a page."""
        if size(self.derived.short) > _LARGEST_SHOWN:
            return []
        return [to_text(self.derived.short), *(f"{s.name} = {to_text(e)}" for s, e in self.derived.names.items())]

    @property
    def tolerance(self) -> int:
        return _tolerance(self.formula)


def routine(name: str, summary: str, derived: Formula, roles: Roles) -> Routine:
    formula = with_series_in_cases(derived)
    cases = islice(_cases(formula), 2 if formula.closed_form else int(formula is not derived))
    bare = Routine(name, summary, derived, formula, Reducer(formula.facts, roles.small, formula.closed_form))
    try:
        program = _program(formula, roles, bare.reducer)
        shortcuts = (_program(case, roles, Reducer(case.facts, roles.small, case.closed_form)) for case in cases)
        return replace(bare, program=program, shortcuts=tuple(shortcuts))
    except Inexpressible as obstacle:
        return replace(bare, obstacle=f"it needs {obstacle}")


def opened(formula: Formula) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
    """The expression and its abbreviations, less those that hide an integral from another with the same kernel."""
    hiding = {name: expr for name, expr in formula.names.items() if expr.has(*IMPLICIT)}
    # An abbreviation's own integral is written in full, so the others must be too.
    in_full = {part: part.xreplace(formula.names) for part in formula.short.atoms(sp.Integral) if hiding}
    kept = {name: expr for name, expr in formula.names.items() if name not in hiding}
    return formula.short.xreplace(hiding | in_full), kept


def conditions_of(formula: Formula) -> list[sp.Basic]:
    """As comparisons. One that concerns observations holds if no row breaks it."""
    columns, tests = columns_of(formula.expr), []
    known = (c.relation for c in formula.known if c.tacit and c.relation.free_symbols & columns)
    for relation in (*formula.conditions, *(r for r in known if r.free_symbols <= set(formula.symbols.values()))):
        if isinstance(relation, Finite):  # the difference is 0, but its bound is small only if the integral converges
            value = relation.value
            relation = (1 + sp.Abs(value, evaluate=False)) / 10**6 + value - Exact(value) > 0
        if isinstance(relation, sp.Or):  # a search is spared where a plain alternative holds
            plain = [part for part in relation.args if not part.has(*IMPLICIT)]
            relation = relation.xreplace({m: Margin(*m.args, *plain) for m in relation.atoms(Margin)})
        summaries = relation.xreplace(dict.fromkeys(relation.atoms(SampleSummary), sp.Dummy()))
        if bare := [symbol for symbol in by_name(summaries) if symbol in columns]:
            relation = SampleSum(sp.Piecewise((0, relation), (1, True)), bare) < sp.S.Half
        tests.append(relation)
    return tests


def _tolerance(formula: Formula) -> int:
    return CLOSED_TOLERANCE if formula.closed_form else IMPLICIT_TOLERANCE


def _cases(formula: Formula) -> Iterator[Formula]:
    """The formula under the test of each of its cases in turn. The last case needs no shortcut."""
    pieces = formula.short.args[:-1] if isinstance(formula.short, sp.Piecewise) else ()
    earlier: list[sp.Basic] = []
    for value, test in pieces:
        tests = [Condition(t.xreplace(formula.names), phrase("in this case")) for t in (*earlier, test)]
        yield replace(formula, short=value, known=(*formula.known, *tests))
        earlier.append(~test)


def _spellings(formula: Formula, roles: Roles) -> Iterator[sp.Expr]:
    """Abbreviations keep the algebra small, but can hide a cancellation. They are opened one kind at a time."""
    if _rests_on_integrals(formula) or size(formula.short) > _LARGEST_REWRITTEN:
        yield opened(formula)[0]
        return
    partly = formula.short.xreplace({name: expr for name, expr in formula.names.items() if expr.has(sp.Function)})
    for expr in dict.fromkeys([formula.short, *(e for e in (partly, formula.expr) if size(e) <= _LARGEST_OPENED)]):
        about_centres = reduce(centred, (roles.action, *roles.parameters), expr)
        yield from dict.fromkeys([orders_reduced(expr), expr, bessels_opened(expr), about_centres])


def _rests_on_integrals(formula: Formula) -> bool:
    """It is implicit, or contains U or 2F1, which are computed as integrals."""
    gauss = any(len(f.ap) > 1 for f in formula.expr.atoms(sp.hyper))
    return gauss or not formula.closed_form or formula.expr.has(hyperu)


def _effort(formula: Formula) -> int:
    """Rewriting seldom mends a formula in incomplete functions or in many gamma functions, and takes long over it."""
    if len(formula.short.atoms(sp.gamma)) > 6:
        return EFFORT // 60
    return EFFORT // 8 if _rests_on_integrals(formula) or formula.expr.has(*_INCOMPLETE) else EFFORT


def _program(formula: Formula, roles: Roles, reducer: Reducer) -> Program:
    symbols = [formula.symbols[name] for name in sorted(formula.symbols)]
    effort = _effort(formula)
    harmless = math.log2(_tolerance(formula) / 3)
    lowering = Lowering(symbols, conditions_of(formula), roles.small, roles.action, reducer, harmless, effort)
    for symbol, expr in opened(formula)[1].items():
        lowering.define(symbol, expr)
    estimator = roles.estimator
    if estimator and estimator.closed_form and {roles.action, *estimator.expr.free_symbols} <= set(symbols):
        own = {name: expr for name, expr in estimator.names.items() if formula.names.get(name) != expr}
        lowering.move_near(roles.action, estimator.short.xreplace(own))
    forms = []
    for spelling in _spellings(formula, roles):
        try:
            largest = _LARGEST_REWRITTEN_IF_IMPLICIT if _rests_on_integrals(formula) else _LARGEST_REWRITTEN
            forms.append(lowering.stable(spelling, rewrite=_size_of_a_case(reducer.of(spelling)) <= largest))
        except Inexpressible as error:
            obstacle = error
            continue
        if lowering.effort_left < 0 or np.mean(lowering.bits_lost(lowering.most_accurate(forms)) > 10) < 0.03:
            break
    if not forms:
        raise obstacle
    form = lowering.without_overflow(opened(formula)[0], lowering.most_accurate(forms))
    return _assembled(form, lowering, _tolerance(formula))


def _size_of_a_case(expr: sp.Basic) -> int:
    has_cases = isinstance(expr, sp.Piecewise) and expr.has(Local)
    return max(size(value) for value, _ in expr.args) if has_cases else size(expr)


def _not_implied(tests: list[Node]) -> list[Node]:
    """The tests, less those that follow from an input's being positive."""
    positive = {test.args[0] for test in tests if test.op == "positive"}

    def is_positive(node: Node) -> bool:
        if node.op == "input":
            return node in positive or any(p.op == "sub" and p.args[0] is node and p.args[1].sign > 0 for p in positive)
        return node.sign > 0 and (bool(node.number) or (node.op == "add" and any(map(is_positive, node.args))))

    def is_implied(test: Node) -> bool:
        derived = test.op == "nonzero" or (test.op == "positive" and test.args[0].op != "input")
        return derived and is_positive(test.args[0])

    return [test for test in dict.fromkeys(tests) if not is_implied(test)]


def _unrefined(form: Node) -> Node:
    """With 32 digits, values alone place a minimum well enough."""
    return graph.substituted(form, lambda node: node.args[0] if node.op == "refined" else node)


def _assembled(form: Node, lowering: Lowering, tolerance: int) -> Program:
    tests = [part for test in (*lowering.conditions, *lowering.guards) for part in graph.conjuncts(test)]
    valid = graph.all_of(_not_implied(tests))
    bounded, labels = lowering.bounds.of(form), lowering.labels
    return Program(
        form=_unrefined(form),
        valid=_unrefined(valid),
        value=bounded.value,
        error=bounded.error,
        accurate=bounded.within(tolerance),
        inside=lowering.bounds.verdict(valid).holds,
        outside=lowering.bounds.verdict(graph.all_of(lowering.conditions)).fails,
        span=_EXPONENT_RANGE // max(graph.degree(form), graph.degree(valid)),
        inputs={symbol.name: node for symbol, node in lowering.inputs.items()},
        labels={lowering.bounds.of(node).value: name for node, name in labels.items()} | labels,
    )
