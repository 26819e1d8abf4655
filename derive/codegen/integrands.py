"""An integrand or a summand, taken apart into a constant, a steep kernel on the log scale, and a moderate rest.

With m near the kernel's peak,

    Integral(f) = constant * exp(kernel(m)) * Integral(exp(kernel - kernel(m)) * rest).

The last factor is of moderate size. The others are explicit, so they cancel on paper against a normalising constant, or
against those of another integral with the same m. The identity holds for any m, and for any choice of the kernel.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import sympy as sp

from derive.calculus.facts import Facts
from derive.calculus.kernels import complete_beta
from derive.codegen.canonical import GAMMA_RATIOS, in_gammas
from derive.codegen.line_maps import Interval, is_guarded, is_notch
from derive.codegen.methods import Exact, Nonempty, SignPower
from derive.codegen.splitting import between_fixed_kinks, between_rises, rises_in, with_tail_integrated
from derive.core.nodes import Integral, Search, Sum


class Anchor(Search):
    """Anchor(kernel, intervals): the odds of a point near the peak of a log density. See `Interval`."""


class Spread(Search):
    """Spread(kernel, intervals): the width of that peak, on the line."""


class Relative(Search):
    """Relative(rest, intervals, kernel, shift, anchor, width): the integral of exp(kernel - kernel(anchor) + shift)
    times the rest."""


class Excess(Relative):
    """Excess(rest, intervals, kernel, shift, anchor, width, factor, level): the integral of
    exp(kernel - kernel(anchor)) * rest * (factor*exp(shift - shift(anchor)) - level)."""


class RelativeSum(Search):
    """RelativeSum(rest, intervals, kernel, centre): the sum of exp(kernel - kernel(centre)) * rest."""


class LogOfSum(Search):
    """LogOfSum(logarithm, intervals): the logarithm of a finite sum of positive terms, which may have any peaks."""


class Separation(NamedTuple):
    constant: sp.Expr
    kernel: sp.Expr
    rest: sp.Expr


MOST_TILT = 30  # a factor between 1 and exp(30) raises no peak that the usual nodes would miss
_UNEVALUATED = (sp.Integral, sp.Sum, Relative, RelativeSum)
_NOT_SMOOTH = (sp.Piecewise, sp.Abs, sp.Max, sp.Min)


class Integrands:
    def __init__(self, facts: Facts, small: Collection[str]) -> None:
        """A term whose coefficient has only `small` symbols, such as a loss's asymmetry, hardly moves a peak."""
        self._facts, self._small = facts, small
        self._kernels: dict[Interval, list[sp.Expr]] = defaultdict(list)

    def separated(self, node: sp.Expr) -> sp.Expr:
        """An Integral or a Sum, as explicit factors times a Relative one."""
        *inner, limits = node.limits
        body = (Sum if isinstance(node, sp.Sum) else Integral)(node.function, *inner) if inner else node.function
        interval, intervals = Interval(*limits), sp.Tuple(limits)
        body = body.replace(lambda e: isinstance(e, GAMMA_RATIOS), in_gammas)
        if isinstance(node, sp.Integral) and (pieces := between_fixed_kinks(body, interval)) is not None:
            return sp.Add(*map(self.separated, pieces))
        terms = []
        for component in self._components(body, interval):
            if isinstance(node, sp.Sum):
                constant, kernel, rest = self.parts(component, interval, closed=True)
                if interval.high is sp.oo and _falls_as_a_power(kernel, interval.x):
                    terms.append(with_tail_integrated(component, interval))
                    continue
                anchor = Anchor(kernel + self.parts(interval.jacobian, interval).kernel, intervals)
                centre = sp.floor(interval.at(interval.x, anchor), evaluate=False)
                height, relative = interval.put(kernel, centre), RelativeSum(rest, intervals, kernel, anchor)
            else:
                constant, own, rest = self.parts(component * interval.jacobian, interval)
                kernel = self._shared(own, interval)
                rises = rises_in(rest, interval.x) if _is_gentle(own, interval.x) else []
                if len(rises) > 2 and (pieces := between_rises(component, interval, rises)):
                    terms += map(self.separated, pieces)
                    continue
                guide = kernel + sp.Add(*(rise.log_slope for rise in rises)) * 2 / 3 if len(rises) <= 2 else kernel
                frame = self._known_peak(guide, interval) or (Anchor(guide, intervals), Spread(guide, intervals))
                # A known peak is rounded for the nodes. The kernel is level there, so its height stays the same.
                height = interval.at(kernel, frame[0] if guide == kernel else Exact(frame[0]))
                relative = Relative(rest, intervals, kernel, _collected(own - kernel, interval.x), *frame)
                if len(interval.distances) == 2 and sp.Tuple(*limits).has(*_NOT_SMOOTH):
                    relative *= Nonempty(interval.high - interval.low)
            terms.append(constant * sp.exp(height) * relative)
        return sp.Add(*terms)

    def _known_peak(self, kernel: sp.Expr, interval: Interval) -> tuple[sp.Expr, sp.Expr] | None:
        """The anchor and the spread of a gamma or a beta law, which need no search."""
        x, weights = interval.x, [sp.S.Zero, sp.S.Zero]
        for weight, f in _weighted(_collected(kernel, x), x):
            if f == x and (interval.low, interval.high) == (0, sp.oo):
                weights[1] -= weight
            elif isinstance(f, sp.log) and interval.is_distance(f.args[0]) and not interval.low.is_infinite:
                weights[not interval.is_distance_from(f.args[0], interval.low)] += weight
            else:
                return None
        p, q = weights
        if not (self._facts.positive(p) and self._facts.positive(q)):
            return None
        return p / q, sp.Min(sp.sqrt(1 / p + (0 if interval.high.is_infinite else 1 / q)), 1, evaluate=False)

    def parts(self, product: sp.Expr, interval: Interval, closed: bool = False) -> Separation:
        """The kernel is finite inside the interval, and at its ends too if it is `closed`."""
        x, low, high = interval.x, interval.low, interval.high
        facts = self._facts.given(x >= low, x <= high) if closed else self._facts.within(x, low, high)
        constants, logs, rest = [], [], []
        for factor in self._factors(product, x):
            base, power = factor.as_base_exp()
            if x not in factor.free_symbols:
                constants.append(factor)
            elif factor.has(*_UNEVALUATED) and power.is_Integer:
                rest.append(factor)
            elif isinstance(factor, sp.exp):
                constant, varying = _multiplied_out(factor.exp).as_independent(x, as_Add=True)
                constants.append(sp.exp(constant))
                logs.append(varying)
            elif isinstance(base, sp.gamma) and facts.positive(base.args[0]):
                logs.append(power * sp.loggamma(base.args[0]))
            elif _is_steep(base, power, interval, facts):
                if not facts.nonnegative(base):
                    rest.append(SignPower(base, power))
                    base = base if x in base.free_symbols else sp.Abs(base)
                logs.append(power * _log(base, facts))
            else:
                rest.append(factor)
        constant, kernel = _collected(sp.Add(*logs), x).as_independent(x, as_Add=True)
        return Separation(sp.Mul(*constants, sp.exp(constant)), kernel, sp.Mul(*rest))

    def _factors(self, product: sp.Expr, x: sp.Symbol) -> Iterator[sp.Expr]:
        """With the scale of each inner integral, incomplete function or sum of them set out as factors of its own."""
        factors = [part for factor in sp.Mul.make_args(product) for part in _where_finite(factor)]
        inner = [f.as_base_exp()[0] for f in factors if x in f.free_symbols]
        inner = sorted((f for f in inner if isinstance(f, sp.Integral | sp.Sum)), key=self.steepness)
        opened = {node: self.separated(node) for node in inner}
        for factor in sp.Mul.make_args(sp.Mul(*(f.xreplace(opened) for f in factors))):
            scale = _scale(factor, x) if x in factor.free_symbols and not _is_gamma(factor) else sp.S.One
            yield from sp.Mul.make_args(scale)
            yield factor if scale == 1 else sp.Mul(factor, 1 / scale)

    def steepness(self, node: sp.Expr) -> tuple:
        """Integrals are taken in this order, so that the plainest gives the others their anchor."""
        return sp.count_ops(node.function), sp.default_sort_key(node)

    def _components(self, body: sp.Expr, interval: Interval) -> list[sp.Expr]:
        """The terms of a mixture, each of which has a peak of its own."""
        for factor in sp.Mul.make_args(body):
            if factor.is_Add and any(_has_a_peak(term, interval.x) for term in factor.args) and not is_notch(factor):
                others = sp.Mul(*(f for f in sp.Mul.make_args(body) if f != factor))
                return [part for term in sp.ordered(factor.args) for part in self._components(others * term, interval)]
        return [body]

    def _shared(self, kernel: sp.Expr, interval: Interval) -> sp.Expr:
        """An earlier kernel that peaks at about the same place, or else this one."""
        for earlier in self._kernels[interval]:
            shift = _collected(kernel - earlier, interval.x)
            weights = [weight for weight, f in _weighted(shift, interval.x) if not self._is_slight(f)]
            slight = all(s.name in self._small for w in weights for s in w.free_symbols)
            if slight and all(abs(w) <= 8 for w in weights if w.is_number) and not _has_square(shift, interval.x):
                return earlier
        self._kernels[interval].append(kernel)
        return kernel

    def _is_slight(self, f: sp.Expr) -> bool:
        """It vanishes with the small symbols, as log(1 + c/B) does."""
        vanishing = {s: sp.S.Zero for s in f.free_symbols if s.name in self._small}
        return isinstance(f, sp.log) and f.args[0].xreplace(vanishing) == 1


def _where_finite(factor: sp.Expr) -> tuple[sp.Expr, ...]:
    """A factor that is infinite unless a test holds: its finite value, which may join the kernel, and a guard."""
    if not is_guarded(factor):
        return (factor,)
    value, test = factor.args[0]
    return *sp.Mul.make_args(value), sp.Piecewise((1, test), (sp.oo, True))


def _is_gentle(kernel: sp.Expr, x: sp.Symbol) -> bool:
    """It has only small powers, so it does not say where the integrand lies."""
    return all(isinstance(f, sp.log) and weight.is_Number and abs(weight) < 5 for weight, f in _weighted(kernel, x))


def _falls_as_a_power(kernel: sp.Expr, x: sp.Symbol) -> bool:
    """It has only logarithms, and gamma functions that balance."""
    pairs = _weighted(kernel, x)
    growth = sum(weight * f.args[0].diff(x) for weight, f in pairs if isinstance(f, sp.loggamma))
    return all(isinstance(f, sp.log | sp.loggamma) for _, f in pairs) and growth == 0


def may_have_several_peaks(kernel: sp.Expr, x: sp.Symbol) -> bool:
    """As a Cauchy likelihood has, and a mixture."""
    arguments = (part.args[0] for part in kernel.atoms(sp.log))
    high_powers = (p for p in kernel.atoms(sp.Pow) if p.exp.is_Integer and p.exp > 2 and x in p.free_symbols)
    return any(_has_square(argument, x) or _has_a_peak(argument, x) for argument in arguments) or any(high_powers)


def tilts_in(kernel: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """The weights of terms such as a reliability's. A large one can raise a second peak where that is near 1."""
    pairs = _weighted(kernel, x)
    return [w for w, f in pairs if (isinstance(f, sp.exp) or f.is_Pow and not f.exp.is_number) and not w.is_number]


def _has_square(expr: sp.Expr, x: sp.Symbol) -> bool:
    return any(p.exp.is_even and p.exp > 0 and x in p.free_symbols for p in expr.atoms(sp.Pow))


def _has_a_peak(term: sp.Expr, x: sp.Symbol) -> bool:
    if term.is_Add:
        return any(_has_a_peak(part, x) for part in term.args)
    powers = [f.as_base_exp() for f in sp.Mul.make_args(term) if x in f.free_symbols]
    steep = [(b, e) for b, e in powers if not (e.is_Number and abs(e) < 20) and _is_elementary(b**e)]
    return len(steep) > 1 or any(base is sp.E and _has_square(power, x) for base, power in steep)


def _is_elementary(expr: sp.Expr) -> bool:
    return all(isinstance(f, sp.exp | sp.log) for f in expr.atoms(sp.Function)) and not expr.has(Search, *_UNEVALUATED)


def _is_gamma(factor: sp.Expr) -> bool:
    return isinstance(factor.as_base_exp()[0], sp.gamma)


def _is_steep(base: sp.Expr, power: sp.Expr, interval: Interval, facts: Facts) -> bool:
    if base.has(*_NOT_SMOOTH) and any(interval.x in part.free_symbols for part in base.atoms(*_NOT_SMOOTH)):
        return False
    if not power.is_Integer:
        return True
    simple = power < 0 or power > 4 or (base.is_polynomial(interval.x) and interval.is_distance(base))
    return bool(simple) and _is_elementary(base) and facts.positive(base)


def _log(base: sp.Expr, facts: Facts) -> sp.Expr:
    """Split over the factors of a positive base, as far as their signs are known."""
    powers = [factor.as_base_exp() for factor in sp.Mul.make_args(base)]
    if len(powers) == 1 and powers[0][1] == 1 or not all(facts.positive(b) for b, _ in powers):
        return sp.log(base)
    return sp.Add(*(e * _log(b, facts) for b, e in powers))


def _scale(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The gamma functions and huge powers that set the size of an expression. A sum goes by its first term."""
    if expr.is_Add:
        return _scale(next(iter(sp.ordered(expr.args))), x)
    if expr.is_Mul:
        return sp.Mul(*(_scale(factor, x) for factor in expr.args))
    if isinstance(expr, sp.Piecewise):
        return _scale(next((value for value, _ in expr.args if value != 0), sp.S.One), x)
    if expr.is_number:
        return sp.S.One
    if isinstance(expr, sp.gamma | sp.lowergamma | sp.uppergamma):
        return sp.S.One if expr.args[0].is_number else sp.gamma(expr.args[0])
    if isinstance(expr, sp.betainc):
        p, q = expr.args[:2]
        return complete_beta(p, q)
    return _scale(expr.base, x) ** expr.exp if expr.is_Pow and expr.exp.is_Integer else sp.S.One


def _multiplied_out(expr: sp.Expr) -> sp.Expr:
    """One level only, so that a square stays whole."""
    return sp.Add(*(sp.expand_mul(term, deep=False) for term in sp.Add.make_args(expr)))


def _weighted(total: sp.Expr, x: sp.Symbol) -> list[tuple[sp.Expr, sp.Expr]]:
    """Each term of a sum, as a weight and a function of x."""
    return [term.as_independent(x, as_Add=False) for term in sp.Add.make_args(total) if term != 0]


def _collected(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """One term for each function of x."""
    weights: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for weight, function in _weighted(_multiplied_out(expr), x):
        weights[function] += weight
    return sp.Add(*(weight * function for function, weight in weights.items()))
