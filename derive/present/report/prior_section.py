"""How the prior moves a range, and what a robust prior costs."""

from derive.core.symbols import symbol
from derive.errors import DeriveError
from derive.formula import Formula
from derive.present.analysis import Analysis
from derive.present.display.curves import nesting
from derive.present.display.notation import number_latex
from derive.present.document.blocks import Strong, listed
from derive.present.document.writer import Writer
from derive.robust.classes import corners
from derive.robust.sensitivity import on_branch, sensitivity
from derive.study.robustness import hyperparameters, price_of


def write_sensitivity(w: Writer, analysis: Analysis, risk_range: Formula) -> None:
    """Only what was proved is said."""
    box = {symbol(name): ends for name, ends in analysis.file.over_for(analysis.problem).items()}
    branch = on_branch(risk_range, analysis.file.values)
    studies = [sensitivity(branch, h, box) for h in hyperparameters(analysis.problem) if h not in box]
    if not (studies := [study for study in studies if study.direction is not None or study.limits]):
        return
    w.legend.abbreviations = {}
    w.paragraph()
    w.say(Strong("The prior's part."), " ")
    if case := studies[0].case:
        w.sentence("Take the case in which ", *listed(case))
    for study in studies:
        for finding in study.findings:
            w.sentence(finding)


def write_price(w: Writer, analysis: Analysis) -> None:
    problem, over = analysis.problem, analysis.file.over_for(analysis.problem)
    try:
        if not over or nesting(problem.estimator.expr) > 2:
            return
        found = price_of(problem, corners(problem.over(**over).box), analysis.file.values)
    except DeriveError:  # the table has said why there are no estimates
        return
    if found is None or found.data_alone is None or any(estimate.refusal for _, estimate in found.estimates):
        return
    low, high = (number_latex(pick(estimate.value for _, estimate in found.estimates)) for pick in (min, max))
    w.say("At the ends of the class, the Bayes estimates", [" under ", analysis.title] if analysis.letters else [])
    w.sentence(
        " run from ",
        low,
        " to ",
        high,
        "; the data alone, by maximum likelihood, give ",
        number_latex(found.data_alone),
    )
