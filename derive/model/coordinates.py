"""The coordinates in which a joint law best serves one expression.

An estimand that depends on the unknowns only through one of them, their ratio or one linear combination has a law of
one variable, if the others can be integrated out. The ratio of two gamma variables, for one, has a beta prime law.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import sympy as sp

from derive.calculus.conditions import simplified
from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts, between
from derive.calculus.monotone import direction, invert
from derive.calculus.pieces import has_kink
from derive.calculus.products import linear_in
from derive.core.explanation import Step, phrase
from derive.core.nodes import IMPLICIT, SampleSum
from derive.core.symbols import bound, symbol, unused_name
from derive.model.cases import as_terms, cases_of
from derive.model.elimination import Term
from derive.model.joint import JointLaw
from derive.model.probability_law import ProbabilityLaw


@dataclass(frozen=True)
class Coordinate:
    """A new variable in place of an old one: new = forward, and old = backward."""

    new: sp.Symbol
    forward: sp.Expr
    old: sp.Symbol
    backward: sp.Expr
    low: sp.Expr = -sp.oo


@dataclass(frozen=True)
class View:
    """A law under which some expressions can be averaged, once they are `moved` to its variables."""

    law: ProbabilityLaw
    coordinate: Coordinate | None = None
    rewritten: Mapping[sp.Expr, sp.Expr] = field(default_factory=dict, hash=False)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (
            ()
            if self.coordinate is None
            else (Step(phrase("Change the variable to"), self.coordinate.new, self.coordinate.forward),)
        )

    def moved(self, expr: sp.Basic) -> sp.Basic:
        if self.coordinate is None:
            return expr
        return expr.xreplace(self.rewritten).xreplace({self.coordinate.old: self.coordinate.backward})

    def restored(self, expr: sp.Expr) -> sp.Expr:
        """An expression in the law's variables, as one in the problem's."""
        if self.coordinate is None:
            return expr
        back = {new: old for old, new in self.rewritten.items()}
        return expr.xreplace(back).xreplace({self.coordinate.new: self.coordinate.forward})


def views(joint: JointLaw, expr: sp.Expr, beside: sp.Basic = sp.S.Zero, cut: bool = False) -> Iterator[View]:
    """Laws that can average a function of `expr` and of what is `beside` it, the likeliest to give closed forms first.

    With `cut`, the function has kinks or a quantile is wanted. The expression's own law then serves best.
    """
    both = sp.Tuple(expr, beside)
    unknowns = [unknown for unknown in joint.unknowns if both.has(unknown)]
    joint = joint.observing(unknowns)
    if len(joint.unknowns) == 1 or not unknowns:
        yield View(joint.chain())
        return
    if len(unknowns) == 1 and (marginal := joint.marginal(unknowns[0])):
        yield View(marginal)
    cut = cut or any(has_kink(expr, unknown) for unknown in unknowns)
    if len(unknowns) > 1 and cut:
        yield from _in_other_coordinates(joint, expr, beside, unknowns)
    if len(unknowns) > 1 and cut and set(unknowns).isdisjoint(joint.variables) and (law := joint.predictive()):
        yield View(law)
    if len(unknowns) == 2 and not cut and (view := _as_ratio_given_a_shape(joint, expr, beside, unknowns)):
        yield view
        return
    yield View(joint.chain(_order(joint, expr, unknowns)))
    if len(unknowns) > 1 and not cut:
        yield from _in_other_coordinates(joint, expr, beside, unknowns)


def _order(joint: JointLaw, expr: sp.Expr, unknowns: Sequence[sp.Symbol]) -> list[sp.Symbol]:
    """First the variables that the expression lacks; then those in which it can be inverted, to cut at its values."""
    inside = joint.inside
    own = [v for v in joint.variables if v in unknowns]
    invertible = [v for v in own if expr.has(v) and direction(expr, v, inside) and invert(expr, v, bound("y"), inside)]
    return [*(v for v in joint.variables if v not in own), *invertible]


def _in_other_coordinates(
    joint: JointLaw, expr: sp.Expr, beside: sp.Basic, unknowns: Sequence[sp.Symbol]
) -> Iterator[View]:
    if not all(map(joint.is_continuous_in, unknowns)) or expr.has(*IMPLICIT):
        return
    joint = joint.absorbed()
    inside = joint.inside
    cases = cases_of(expr, unknowns, inside) or [(expr, ())]
    switches = {_without_sign(r.lhs - r.rhs) for _, relations in cases for r in relations if r.is_Relational}
    if len(switches) > 1:
        return
    core = switches.pop() if switches else _smallest_part(expr, unknowns)
    new = symbol(unused_name("u", joint.taken))
    for coordinate in _coordinates(core, [v for v in joint.variables if core.has(v)], new, inside):
        others = [v for v in unknowns if v != coordinate.old]
        there = inside.within(new, coordinate.low, sp.oo)
        moved = sp.Add(*(_reduced(term, coordinate, others, there) for term in as_terms(cases)))
        if any(relation.has(*others) for relation in moved.atoms(sp.Rel)):
            continue
        alone = not sp.Tuple(moved, _reduced(beside, coordinate, others, there)).has(*others)
        if not alone and len(cases) == 1:
            continue
        changed = _changed(joint, coordinate)
        if changed.terms[0].ties and not joint.terms[0].ties:  # the region is no longer a box, so the law has kinks
            continue
        if marginal := changed.named_marginal(new):
            yield View(marginal if alone else changed.chain(last=new), coordinate, {expr: moved})
            return


def _as_ratio_given_a_shape(
    joint: JointLaw, expr: sp.Expr, beside: sp.Basic, unknowns: Sequence[sp.Symbol]
) -> View | None:
    """Two rates that share an unknown shape, as in stress-strength. Their ratio has no named law then.

    But with the scale integrated out the integrand is elementary, where the other order leaves sums that cancel.
    """
    inside, shapes = joint.inside, [v for v in joint.variables if v not in unknowns]
    sums = sp.Tuple(*(term.kernel for term in joint.terms)).atoms(SampleSum)
    if not sums or any(total.has(*unknowns) for total in sums) or not any(total.has(*shapes) for total in sums):
        return None
    if not all(v in joint.variables and joint.is_continuous_in(v) and inside.positive(v) for v in unknowns):
        return None
    scale, new = unknowns[0], symbol(unused_name("u", joint.taken))
    coordinate = _ratio(unknowns, new)
    moved = _reduced(expr, coordinate, [scale], inside.given(new > 0))
    if moved.has(scale) or beside.has(*unknowns) or (changed := _changed(joint.absorbed(), coordinate)).terms[0].ties:
        return None
    return View(changed.chain([scale, new]), coordinate, {expr: moved})


def _without_sign(switch: sp.Expr) -> sp.Expr:
    return -switch if switch.could_extract_minus_sign() else switch


def _smallest_part(expr: sp.Expr, unknowns: Sequence[sp.Symbol]) -> sp.Expr:
    """The smallest part through which the expression depends on the unknowns."""
    varying = [part for part in expr.args if part.has(*unknowns)]
    if len(varying) == 1:
        return _smallest_part(varying[0], unknowns)
    return expr.func(*varying) if expr.is_Add or expr.is_Mul else expr


def _ratio(variables: Sequence[sp.Symbol], new: sp.Symbol) -> Coordinate:
    scale, old = variables
    return Coordinate(new, old / scale, old, new * scale, sp.S.Zero)


def _coordinates(core: sp.Expr, variables: Sequence[sp.Symbol], new: sp.Symbol, inside: Facts) -> Iterator[Coordinate]:
    if len(variables) == 2 and all(map(inside.positive, variables)):
        yield _ratio(variables, new)
    core = core.as_independent(*variables, as_Add=True)[1]
    lines = ((v, linear_in(core, v)) for v in variables)
    if found := next(
        ((v, line) for v, line in lines if line and not line[1].has(*variables) and inside.sign(line[1])), None
    ):
        old, (intercept, slope) = found
        yield Coordinate(new, core, old, (new - intercept) / slope)


def _reduced(expr: sp.Basic, coordinate: Coordinate, others: Sequence[sp.Symbol], inside: Facts) -> sp.Basic:
    """The expression in the new coordinate, with the other variables cancelled wherever they do cancel."""
    if expr == coordinate.old or not expr.has(coordinate.old):
        return coordinate.backward if expr == coordinate.old else expr
    if expr.is_Relational:
        return simplified(expr.xreplace({coordinate.old: coordinate.backward}), inside)
    if isinstance(expr, sp.Piecewise):
        return sp.Piecewise(*([_reduced(part, coordinate, others, inside) for part in case] for case in expr.args))
    moved = expr.func(*(_reduced(part, coordinate, others, inside) for part in expr.args))
    return moved if not isinstance(moved, sp.Expr) or factored(moved).has(*others) else factored(moved)


def _changed(joint: JointLaw, coordinate: Coordinate) -> JointLaw:
    new, old, backward = coordinate.new, coordinate.old, coordinate.backward

    def changed(term: Term) -> Term:
        box = {v: ends for v, ends in term.box.items() if v != old} | {new: (coordinate.low, sp.oo)}
        ties = tuple(
            tie.xreplace({old: backward}) for tie in (*term.ties, *between(term.box[old][0], old, term.box[old][1]))
        )
        slope = derivative(backward, new)
        kernel = term.kernel.xreplace({old: backward}) * slope * (term.placed(joint.facts).sign(slope) or 1)
        return replace(term, kernel=kernel, box=box, ties=ties).tightened(joint.facts)

    variables = (*(v for v in joint.variables if v != old), new)
    return replace(joint, variables=variables, terms=tuple(map(changed, joint.terms)), taken=joint.taken | {new.name})
