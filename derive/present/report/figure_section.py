"""A report's figures: those that its file asks for, or else the usual ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from derive.core.progress import Progress
from derive.core.symbols import names_in, symbol
from derive.data.estimates import Fit
from derive.errors import DeriveError
from derive.present.analysis import Analysis
from derive.present.document.blocks import Equation, Figure
from derive.present.document.typesetting import state_conditions
from derive.present.document.writer import Writer
from derive.present.plots.fit_plot import can_be_drawn
from derive.present.plots.pictures import picture
from derive.present.plots.quantity_plot import ties
from derive.present.plots.specification import OWN_PICTURES, FigureSpec, Picture
from derive.present.report.loss_section import use_notation
from derive.present.report.validity import further
from derive.study.keys import refuse_unknown_symbols
from derive.study.problem_file import ProblemFile
from derive.study.quantities import check_quantities
from derive.study.results import Result
from derive.study.risks import Study

Drawn = tuple[FigureSpec, Picture | DeriveError]


def drawn_figures(
    file: ProblemFile, found: Sequence[Mapping[str, Result]], fit: Fit | None, study: Study | None, progress: Progress
) -> list[Drawn]:
    specs = list(map(FigureSpec.read, file.figures)) or _usual(fit.file if fit else file, found, fit, study)
    for spec in specs:  # a mistake in a table is bad input, and not a figure that cannot be drawn
        check_quantities(file, {spec.quantity} - set(OWN_PICTURES))
        named = [*spec.where, *spec.values, *filter(None, [spec.against])]
        refuse_unknown_symbols("figure", named, file.symbols | spec.brought)
    figures: list[Drawn] = []
    for count, spec in enumerate(specs):
        progress("Drawing the figures", count, len(specs))
        try:
            figures.append((spec, picture(file, spec, fit, study)))
        except DeriveError as refusal:
            figures.append((spec, refusal))
    return figures


def _usual(
    file: ProblemFile, found: Sequence[Mapping[str, Result]], fit: Fit | None, study: Study | None
) -> list[FigureSpec]:
    """Risk against size, the fit, the posterior, and the range against the action: each where it has all it needs."""
    s, posterior = file.problems[0].statement, file.problems[0].posterior.pdf
    estimands = names_in(*(problem.statement.estimand for problem in file.problems))
    unknowns = names_in(*s.parameters, *s.new_observations.values())
    valued = {*posterior.symbols, *estimands} <= {*file.values, *unknowns}
    ranges = [own["loss_range"].formula for own in found if "loss_range" in own]
    ready = {
        "study": study and not s.choices and len({row.size for row in study.rows}) > 1,
        "fit": valued and fit and can_be_drawn(fit),
        "posterior": valued,
        "loss_range": ranges
        and all(f and f.closed_form and f.symbols.keys() <= {*file.values, s.action.name} for f in ranges),
    }
    return [FigureSpec(name) for name, wanted in ready.items() if wanted]


def solved_values(file: ProblemFile, figures: Sequence[Drawn]) -> dict[str, Any]:
    """What the first figure with one mark has solved for, if the file itself gives those symbols no values."""
    for spec, drawn in figures:
        if isinstance(drawn, Picture) and len(drawn.solutions) == 1 and not spec.values:
            return {} if drawn.solutions[0].keys() & file.values.keys() else drawn.solutions[0]
    return {}


def write_figures(w: Writer, analyses: Sequence[Analysis], figures: Sequence[Drawn]) -> None:
    for spec, drawn in figures:
        if spec.where:
            w.paragraph()
        if isinstance(drawn, DeriveError):
            w.sentence(f"The figure of {spec.quantity} could not be drawn. {drawn}")
            continue
        for analysis in analyses if spec.where else ():
            if (formula := drawn.formulas.get(analysis.problem)) and formula.closed_form:
                use_notation(w, analysis)
                w.legend.abbreviations = {}
                w.say("Along ", *ties(spec), ",")
                w.display(Equation(analysis.symbol_of(spec.quantity), formula.expr))
                w.stop()
                present = {*map(symbol, spec.brought), *formula.symbols.values()}
                needed = [c for c in formula.known if c.relation.free_symbols <= present]
                state_conditions(w, further(needed, analysis.standing), "This holds if ")
        ref = w.figure(Figure(drawn.panels, drawn.caption))
        w.sentence(ref, " shows ", *drawn.subject)
        for note in drawn.notes:
            # A loss's own section says why it is refused, so its note is cut to the first sentence.
            w.sentence(note if note.startswith("The prior") else note.partition(". ")[0])
