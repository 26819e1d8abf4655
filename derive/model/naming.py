"""A measure as users see it, under its usual name where it has one."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import sympy as sp

from derive.calculus.abbreviations import resolved, used_by
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.kernels import Bessel, Beta, Gamma, Gauss, Power, Student
from derive.calculus.products import linear_in
from derive.calculus.spelling import spelt_out
from derive.calculus.tidy import tidy
from derive.core.explanation import Step, support_conditions
from derive.core.law import in_interval
from derive.core.nodes import IMPLICIT
from derive.core.symbols import Call, conjuncts, indicator, size, substitute
from derive.distribution import Distribution, JointDistribution
from derive.formula import Formula
from derive.model.components import Component, PointMass
from derive.model.counts import CountLaw, mass_ratio
from derive.model.measure import Measure
from derive.model.model_keys import POINT_MASS
from derive.model.probability_law import Branch, ProbabilityLaw, needed_for, placed

_WHOLE_LINE, _POSITIVE, _UNIT = (-sp.oo, sp.oo), (sp.S.Zero, sp.oo), (sp.S.Zero, sp.S.One)


def _call(name: str, **arguments: sp.Expr) -> Call:
    return Call(name, (), tuple(arguments.items()))


def _described(component: Component, facts: Facts) -> tuple[Call, sp.Expr, bool] | None:
    """(a named law, the function of x that has it, whether it is truncated)."""
    x = component.variable
    if isinstance(component, PointMass):
        return Call(POINT_MASS, (component.low,), ()), x, False
    if isinstance(component, CountLaw):
        return (law, x, False) if (law := _law_of_counts(component, facts)) else None
    if component.match is None:
        return None
    change = component.match.change
    t, ends = change.forward, (change.low, change.high)
    match component.match.kernel:
        case Power(p) if ends[1] is sp.oo:
            if (line := linear_in(t, x)) and line[0] == ends[0] and component.low == 0:
                return _call("Lomax", shape=-p, scale=line[0] / line[1]), x, False
            return _call("Pareto", shape=-p, scale=ends[0]), t, False
        case Power(p) if p == 1:
            return _call("Uniform", low=ends[0], high=ends[1]), t, False
        case Power(p) if ends[0] == 0:
            return _call("Beta", p=p, q=sp.S.One), t / ends[1], False
        case Gamma(shape, rate) if (
            not (rate.could_extract_minus_sign() or shape.could_extract_minus_sign()) and shape != 0
        ):
            if t == 1 / x:
                return _call("InverseGamma", shape=shape, scale=rate), x, ends != _POSITIVE
            return _call("Gamma", shape=shape, rate=rate), t, ends != _POSITIVE
        case Bessel(p, u, v):
            return _call("GeneralisedInverseGaussian", p=p, u=u, v=v), t, ends != _POSITIVE
        case Beta(p, q, z, _) if z == 0:
            if (odds := linear_in(sp.cancel(t / (1 - t)), x)) and odds[0] == 0:
                return _call("BetaPrime", p=p, q=q, scale=1 / odds[1]), x, ends != _UNIT
            return _call("Beta", p=p, q=q), t, ends != _UNIT
        case Student(df, location, scale, 0):
            return _call("StudentT", df=df, location=location, scale=scale), t, ends != _WHOLE_LINE
        case Gauss(mean, variance, 0):
            if t == sp.log(x):
                return _call("LogNormal", mu=mean, sigma=sp.sqrt(variance)), x, ends != _WHOLE_LINE
            return _call("Normal", mean=mean, sd=sp.sqrt(variance)), t, ends != _WHOLE_LINE
    return None


def description(measure: Measure) -> tuple[sp.Expr, sp.Expr, bool] | None:
    """As _described, for a weighted sum of components too."""
    parts = [part for c in measure.components if (part := _described(c, measure.facts))]
    if len(parts) < len(measure.components) or (
        len(parts) > 1 and any(p[1:] != (measure.variable, False) for p in parts)
    ):
        return None
    return sp.Add(*(b.share * part[0] for b, part in zip(measure.branches, parts, strict=True))), *parts[0][1:]


def _law_of_counts(count: CountLaw, facts: Facts) -> Call | None:
    """By the ratio r(x) = (x + 1)*p(x + 1)/p(x), which is a rational function for each of the usual laws."""
    x = count.variable
    if (count.low, count.step) != (0, 1) or count.kernel.has(*IMPLICIT):
        return None
    if count.high == 1:
        return _call("Bernoulli", p=tidy(count.kernel.xreplace({x: sp.S.One}), facts))
    ratio = mass_ratio(count, count.kernel, facts)
    scale, varying = ratio.as_independent(x, as_Add=False)
    above, below = list[sp.Expr](), list[sp.Expr]()
    for base, power in (factor.as_base_exp() for factor in sp.Mul.make_args(varying) if factor != 1):
        if not (line := linear_in(base, x)) or not power.is_Integer:
            return None
        scale *= line[1] ** power
        (above if power > 0 else below).extend([line[0] / line[1]] * abs(power))
    # Now r(x) is scale times the product of (x + u) over those above, divided by the same over those below.
    if not (above or below):
        return _call("Poisson", mean=scale) if count.high is sp.oo else None
    if len(above) == 1 and not below:
        if count.high is sp.oo:
            return _call("NegativeBinomial", successes=above[0], p=tidy(factored(1 - scale), facts))
        if factored(above[0] + count.high) == 0:
            return _call("Binomial", trials=count.high, p=tidy(factored(scale / (scale - 1)), facts))
        # At q = 1 a beta-binomial law's factor that ends the range cancels. Any other such law is truncated.
        return _call("BetaBinomial", trials=count.high, p=above[0], q=sp.S.One) if scale == 1 else None
    if (len(above), len(below), scale) != (2, 1, 1):
        return None
    if count.high is sp.oo:
        successes, q = sorted(above, key=size)
        return _call("BetaNegativeBinomial", successes=successes, p=below[0] - successes - q, q=q)
    others = [u for u in above if u != -count.high]
    return (
        _call("BetaBinomial", trials=count.high, p=others[0], q=1 - count.high - below[0]) if len(others) == 1 else None
    )


def distribution(measure: Measure, name: str, accepted: Iterable[str], steps: Iterable[Step] = ()) -> Distribution:
    """Where there are point masses, `pdf` gives the probability at each and the density elsewhere."""
    x, hull = measure.variable, (measure.low, measure.high)
    density, atoms = sp.S.Zero, dict[sp.Expr, sp.Expr]()
    for branch, c in zip(measure.branches, measure.components, strict=True):
        if isinstance(c, PointMass):
            atoms[c.low] = atoms.get(c.low, 0) + branch.share
            continue
        part = branch.share * tidy(1 / c.mass, measure.facts) * c.kernel
        density += part if (c.low, c.high) == hull else part * indicator(sp.And(*c.bounds))
    density = sp.Piecewise(*((share, sp.Eq(x, place)) for place, share in atoms.items()), (density, True))
    discrete = not any(c.continuous for c in measure.components)
    support = support_conditions(name, in_interval(x, *hull, closed=not measure.continuous))
    pdf = Formula.derived(
        f"{name}_density", density, measure.definitions, [*measure.conditions, *support], steps, accepted
    )
    full = resolved(measure.definitions)
    low, high = (substitute(end, full) for end in hull)
    if (found := description(measure)) is None:
        return Distribution(x, pdf, low, high, discrete=discrete)
    law, subject, truncated = found
    shares = {branch.share for branch in measure.branches}
    law = spelt_out(law, {name: value for name, value in full.items() if name not in shares}, measure.facts)
    subject = None if subject == x else substitute(subject, full)
    return Distribution(x, pdf, low, high, law, subject, truncated, discrete, used_by([law], measure.definitions))


def links_of(chain: ProbabilityLaw, name: str, accepted: Iterable[str]) -> tuple[Distribution, ...]:
    """The conditional laws of a chain that is no mixture, the outermost first."""
    if len(chain.branches) > 1:
        return ()
    links, found = chain.branches[0].links, []
    for i, link in enumerate(links):
        given = [other for other in links[:i] if link.depends_on(other.variable)]
        outer = needed_for(sp.Tuple(*(other.variable for other in given)), links)
        placing = support_conditions(name, _bounds_of(outer))
        measure = Measure(
            (Branch((link,)),), (*chain.conditions, *placing), chain.definitions, placed(links[:i], chain.facts)
        )
        found.append(replace(distribution(measure, name, accepted), given=tuple(other.variable for other in given)))
    return tuple(found)


def joint_distribution(
    chain: ProbabilityLaw,
    name: str,
    accepted: Iterable[str],
    steps: Iterable[Step],
    marginal: Callable[[sp.Symbol], Distribution],
) -> JointDistribution:
    density, full = sp.S.Zero, resolved(chain.definitions)
    regions = [sp.And(*_bounds_of(branch.links)) for branch in chain.branches]
    for branch, region in zip(chain.branches, regions, strict=True):
        part = sp.Mul(branch.share, *(link.kernel / link.mass for link in branch.links))
        density += part if len(set(regions)) == 1 else part * indicator(region)
    support = substitute(sp.Or(*regions), full)
    lives = support_conditions(name, conjuncts(support))
    pdf = Formula.derived(f"{name}_density", density, chain.definitions, [*chain.conditions, *lives], steps, accepted)
    return JointDistribution(chain.variables, pdf, support, links_of(chain, name, accepted), marginal)


def _bounds_of(links: Iterable[Component]) -> list[sp.Basic]:
    return [r for link in links for r in in_interval(link.variable, link.low, link.high, closed=not link.continuous)]
