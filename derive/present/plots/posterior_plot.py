"""The posterior density of an estimand, with its credible interval, its prior and each loss's estimate."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy as sp

from derive.core.symbols import symbol, unused_name
from derive.distribution import Distribution
from derive.errors import DeriveError
from derive.numeric.evaluate import evaluate
from derive.present.analysis import Analysis, assignments, for_each, in_a_sentence, percent
from derive.present.display.charts import Band, Chart, Curve, Mark, Point, grid, sample
from derive.present.display.curves import DIGITS, effort, heights
from derive.present.display.framing import frame, joint_frame, quantile_frame, support_of
from derive.present.display.notation import Math, Notation, name_latex, number_latex
from derive.present.document.blocks import listed, plural
from derive.present.document.width import width
from derive.present.plots.specification import FigureSpec, Picture
from derive.problem import Problem
from derive.study.quantities import QUANTITIES

USUAL_LEVEL = 0.95
_HEADROOM = 1.6  # times the posterior's height; a prior that rises further runs out of the picture
_WIDEST_LABEL = 14  # ems


def posterior_picture(groups: Sequence[Sequence[Analysis]], spec: FigureSpec) -> Picture:
    """A panel for each group of analyses, which share an estimand."""
    file, several = groups[0][0].file, len(groups) > 1
    names = [str(group[0].problem.statement.estimand) for group in groups]
    if (
        spec.where
        or spec.mark is not None
        or spec.against not in (None, *names, groups[0][0].problem.statement.parameters[0].name)
    ):
        raise DeriveError(f"The posterior is drawn against {names[0]}. It takes values, but not `where` or `mark`.")
    level = USUAL_LEVEL if file.level is None else float(evaluate(file.level, {}))
    panels = [_panel(group, spec, level, with_values=not several) for group in groups]
    with_prior, marks = any(panel.curves[1:] for panel in panels), sum(len(_estimated(group)) for group in groups)
    targets = listed(group[0].target for group in groups)
    densities = "Prior and posterior densities" if with_prior else f"Posterior {'densities' if several else 'density'}"
    caption = [
        densities,
        " of ",
        *targets,
        f", with the {percent(level)} equal-tailed {plural(len(groups), 'interval')}",
    ]
    if marks:
        caption.append(f" and the Bayes {plural(marks, 'estimate')}")
    statement = groups[0][0].problem.statement
    used = {name for group in groups for a in group for name in a.problem.symbols}
    if given := assignments(file.values, used - {s.name for s in (*statement.parameters, statement.action)}, digits=6):
        caption += [", for ", *given]
    subject = ["the posterior of ", *targets, " beside the prior" if with_prior else ""]
    return Picture(panels, subject, [*caption, "."])


def law_picture(groups: Sequence[Sequence[Analysis]], spec: FigureSpec) -> Picture:
    """The density of the prior, the predictive law or the marginal law. A joint law has a panel for each variable."""
    file, quantity = groups[0][0].file, QUANTITIES[spec.quantity]
    if spec.where or spec.mark is not None:
        raise DeriveError("A distribution is drawn with values, but not with `where` or `mark`.")
    law, panels = quantity.of(file, groups[0][0].problem), []
    for own in [law] if isinstance(law, Distribution) else [law[variable.name] for variable in law.variables]:
        shown = spec.between or frame(own, file.values)
        label = "Probability" if own.discrete else "Density"
        panels.append(
            Chart([Math(name_latex(own.variable.name))], [label], [_density("", own, file.values, shown, shown)])
        )
    subject = f"the {in_a_sentence(quantity.title)}"
    return Picture(panels, [subject], [f"{quantity.title}."])


def quantiles_of(problem: Problem, values: Mapping[str, Any]) -> Callable[[float], float]:
    """The quantile function of the estimand's posterior."""
    level = unused_name("level", {*problem.symbols, *values})
    interval = problem.interval(symbol(level))

    def quantile(share: float) -> float:
        end = interval.lower if share < 0.5 else interval.upper
        own = {name: value for name, value in values.items() if name in end.symbols}
        return float(end.evaluate(own | {level: round(abs(1 - 2 * share), 12)}, DIGITS))

    return quantile


def _panel(analyses: Sequence[Analysis], spec: FigureSpec, level: float, with_values: bool) -> Chart:
    problem, values, notes = analyses[0].problem, analyses[0].file.values, []
    laws, quantile = {"posterior": problem.estimand_posterior}, quantiles_of(problem, values)
    frames = [quantile_frame(quantile, *support_of(laws["posterior"], values))]
    try:
        if (prior := problem.estimand_prior).pdf.closed_form:
            frames.append(frame(prior, values))
            laws["prior"] = prior
    except DeriveError as refusal:
        notes.append(f"The prior is not drawn. {refusal}")
    estimates = _estimates(analyses, notes)
    shown = spec.between or joint_frame(frames)
    if spec.between is None:
        shown = min([shown[0], *estimates.values()]), max([shown[1], *estimates.values()])
    posterior = _density("posterior", laws["posterior"], values, shown, frames[0])
    curves = [posterior]
    with suppress(DeriveError):  # a prior may be too far from the posterior to have any height here
        curves += [_density("prior", laws["prior"], values, shown, frames[0])] if "prior" in laws else []
    marks = _point_masses(laws["posterior"], values)
    for analysis, estimate in estimates.items():
        value = [": ", Math(f"{analysis.symbol_of('estimator')} = {number_latex(estimate, 4)}")] if with_values else []
        marks.append(Mark([*analysis.label, *value], (estimate, posterior.height(estimate))))
    ends = quantile((1 - level) / 2), quantile((1 + level) / 2)
    band = Band.under([f"{percent(level)} interval"], posterior, ends)
    top = _HEADROOM * max(y for _, y in band.outline) or math.inf
    y_label = "Probability" if laws["posterior"].discrete else "Density"
    return Chart(
        [_axis_label(analyses[0])], [y_label], curves, marks, notes=notes, between=shown, top=top, bands=[band]
    )


def _point_masses(law: Distribution, values: Mapping[str, Any]) -> list[Mark]:
    """Each stands at the height of its probability, which is what the density's formula gives there."""
    cases = law.density.args if isinstance(law.density, sp.Piecewise) else ()
    places = [relation.rhs for _, relation in cases if isinstance(relation, sp.Eq) and relation.lhs == law.variable]
    own, marks = {name: value for name, value in values.items() if name in law.pdf.symbols}, []
    for place in (place.subs({symbol(name): value for name, value in own.items()}) for place in places):
        mass = float(law.pdf.evaluate(own | {law.variable.name: place}, DIGITS))
        marks.append(Mark(["mass ", number_latex(mass, 3), " at ", number_latex(place, 4)], (float(place), mass)))
    return marks


def _estimates(analyses: Sequence[Analysis], notes: list[str]) -> dict[Analysis, float]:
    def estimate(analysis: Analysis) -> float:
        estimator = analysis.problem.estimator
        return float(estimator.evaluate(analysis.file.values_for(estimator.symbols), DIGITS))

    return dict(for_each(_estimated(analyses), estimate, notes, required=False))


def _estimated(analyses: Sequence[Analysis]) -> list[Analysis]:
    """Those whose loss estimates the estimand, and has a value for each symbol of its class."""
    return [
        analysis
        for analysis in analyses
        if analysis.problem in analysis.file.problems
        and not analysis.problem.statement.choices
        and analysis.file.over_for(analysis.problem).keys() <= analysis.file.values.keys()
    ]


def _density(label: str, law: Distribution, values: Mapping[str, Any], shown: Point, finely: Point) -> Curve:
    """Across `shown`, with as many points again in `finely`. A mass function is drawn at whole numbers."""
    (low, high), (count, passes) = support_of(law, values), effort(law.density)
    xs = sorted({*grid(*shown, count), *(x for x in grid(*finely, count) if shown[0] < x < shown[1])})
    if law.discrete:
        xs, passes = sorted({float(round(x)) for x in xs}), 0
    density = heights(law.pdf, law.variable.name, values)

    def extended(places: Sequence[float]) -> np.ndarray:
        x, found = np.array(places), np.zeros(len(places))
        inside = (low <= x) & (x <= high)
        if inside.any():
            found[inside] = list(density(list(x[inside])))
        return found

    return Curve([label] if label else [], sample(extended, xs, passes), with_symbols=law.discrete)


def _axis_label(analysis: Analysis) -> Math:
    estimand = analysis.problem.statement.estimand
    defined = Math(f"{analysis.target} = {Notation(inline=True).show(estimand)}")
    return analysis.target if estimand.is_Symbol or width(defined) > _WIDEST_LABEL else defined
