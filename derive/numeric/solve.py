"""The value of one symbol at which an expression takes a given value, sought wherever the relations hold."""

from collections.abc import Iterable
from itertools import pairwise

import sympy as sp
from mpmath import mp, mpf

from derive.errors import DeriveError, DomainError
from derive.numeric.axis import Axis
from derive.numeric.ball import COSTLY_REACH, Ball, Doubt, Function, Point, compare, sharpen, working_to
from derive.numeric.binders import BINDERS, interval_of
from derive.numeric.compiler import Compiler
from derive.numeric.descent import Sample, sample
from derive.numeric.evaluate import Numbers, exact, frame_of, holds
from derive.numeric.landmarks import is_costly
from derive.numeric.roots import FEW_STEPS, STEPS, crossings, scan, with_turns

FURTHEST = (70, 100)  # the search reaches to exp(-100) from each end of the region, or out to exp(100)


def solve_for(
    expr: sp.Expr, relations: Iterable[sp.Basic], unknown: sp.Symbol, target: object, values: Numbers, digits: int = 15
) -> mpf:
    """Refuses if no value reaches the target, saying what can be reached; and if several do, listing them."""
    wanted, conditions = exact(target), [part for relation in relations for part in sp.And.make_args(relation)]
    if unknown not in expr.free_symbols:
        raise DeriveError(f"The formula does not depend on {unknown}, so cannot be solved for it.")
    for relation in conditions:
        if unknown not in relation.free_symbols and not holds(relation, values):
            raise DomainError(f"No value of {unknown} will do: the condition {relation} fails whatever it is.")
    conditions = [relation for relation in conditions if unknown in relation.free_symbols]
    whole = [relation for relation in conditions if relation.has(sp.frac, sp.Mod, sp.floor)]
    region = sp.Tuple(*(relation for relation in conditions if relation not in whole))
    with working_to(digits) as bits:
        miss, edges = _compile(expr - wanted, region, unknown, values)
        steps = (0, *FEW_STEPS) if is_costly(expr) else (0, *STEPS, *FURTHEST)
        axes = [Axis(*ends) for ends in pairwise(edges)]
        runs = [run for axis in axes for run in scan(miss, [axis.at(side * u) for side in (-1, 1) for u in steps])]
        if not runs:
            raise DomainError(f"The formula is defined at no value of {unknown}, given the other values.")
        runs = [with_turns(miss, run, inward_only=False) for run in runs]
        roots = sorted({sharpen(root, bits, reach=COSTLY_REACH).value for root in _roots(miss, runs, edges)})
        aim = mp.nstr(mp.convert(wanted), 10)
        if stretch := next((run for run in runs if len(run) > 2 and not any(s.y.value for s in run)), None):
            first, last = (_rough(stretch[end].x) for end in (0, -1))
            raise DeriveError(f"Several values of {unknown} give {aim}: all that were tried from {first} to {last}.")
        if not roots:
            raise DeriveError(f"No value of {unknown} gives {aim}. {_reachable(miss, runs, mp.convert(wanted))}")
        if len(roots) > 1:
            listed = ", ".join(mp.nstr(root, 12) for root in roots)
            raise DeriveError(f"Several values of {unknown} give {aim}: {listed}. Add an assumption to choose one.")
        root = mp.nint(roots[0]) if whole and mp.almosteq(roots[0], mp.nint(roots[0]), 2.0**-bits) else +roots[0]
    if not all(holds(relation, {**values, unknown: root}) for relation in whole):
        raise DeriveError(f"No whole number gives {aim}: it would take {unknown} = {mp.nstr(root, 10)}.")
    return root


def _compile(miss: sp.Expr, region: sp.Tuple, unknown: sp.Symbol, values: Numbers) -> tuple[Function, list[Point]]:
    """The miss as a function, undefined outside the region; and the points at which either may break."""
    everything, scope = sp.Tuple(miss, *region), frozenset({unknown})
    compiler, frame = Compiler(everything, BINDERS), frame_of(frozenset(everything.free_symbols - scope), values)
    code, tests = compiler.code(miss, scope), [compiler.test(relation, scope) for relation in region]

    def guarded(_: object) -> Ball:
        verdicts = [test(frame) for test in tests]
        if False in verdicts:
            raise DomainError("The conditions fail here.")
        if None in verdicts:
            raise Doubt
        return code(frame)

    line = interval_of(compiler, everything, sp.Tuple(unknown, -sp.oo, sp.oo), frozenset())(frame)
    return compiler.bind(guarded, unknown)(frame), line.edges()


def _roots(miss: Function, runs: list[list[Sample]], edges: list[Point]) -> list[Point]:
    """A target that is only approached, or only jumped over, is not reached."""
    roots = [edge for edge in edges[1:-1] if _vanishes(miss, edge)]
    for run in runs:
        isolated = [s for i, s in enumerate(run) if s.y.value or (0 < i < len(run) - 1 and _flanked(run, i))]
        for root in crossings(miss, isolated):
            x = root().value
            beside = [s.y.size for s in isolated if s.x < x][-1:] + [s.y.size for s in isolated if s.x > x][:1]
            if sample(miss, x, max(beside) - 24, 8).y.size < max(beside) - 20:
                roots.append(root)
    return roots


def _flanked(run: list[Sample], i: int) -> bool:
    return bool(run[i - 1].y.value and run[i + 1].y.value)


def _vanishes(miss: Function, edge: Point) -> bool:
    try:
        return not sharpen(lambda: miss(edge()), 2, reach=COSTLY_REACH).value
    except DomainError:
        return False


def _reachable(miss: Function, runs: list[list[Sample]], wanted: mpf) -> str:
    spans = []
    for run in runs:
        ordered = sorted(run, key=lambda s: s.y.value)
        spans.append([_extreme(miss, run, s, wanted) for s in (ordered[0], ordered[-1])])
    merged: list[list[mpf]] = []
    for low, high in sorted(spans):
        if merged and (low <= merged[-1][1] or mp.almosteq(low, merged[-1][1], 1e-6, 0)):
            merged[-1][1] = max(high, merged[-1][1])
        else:
            merged.append([low, high])
    stretches = " and ".join(f"from {_rough(low)} to {_rough(high)}" for low, high in merged)
    return f"The values that can be reached run {stretches}."


def _extreme(miss: Function, run: list[Sample], extreme: Sample, wanted: mpf) -> mpf:
    """The expression's value at a sample or, at the end of a run, what it tends to."""

    def value(s: Sample) -> Ball:
        return sample(miss, s.x).y - Ball(-wanted)

    here = value(extreme)
    if len(run) > 2 and extreme in (run[0], run[-1]):
        before = value(run[1] if extreme is run[0] else run[-2])
        if compare(here, before) and abs(here.value) > 1.2 * abs(before.value):
            return mp.sign(here.value) * mp.inf
        if abs(here.value) < 0.8 * abs(before.value):
            return mp.zero
    return here.value


def _rough(x: mpf) -> str:
    return mp.nstr(x, 8).removesuffix(".0").replace("+inf", "inf").replace("inf", "infinity")
