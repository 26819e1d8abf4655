"""The ways out: a whole report, one formula, a table, or a plot."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from derive.core.progress import Progress, silent
from derive.core.rendering import checked_name, write_files
from derive.core.symbols import symbol
from derive.data.estimates import Fit
from derive.data.observations import Observations
from derive.data.preparation import summarised
from derive.data.sources import observations_for
from derive.errors import DeriveError
from derive.present.analysis import analyses_of
from derive.present.display import charts
from derive.present.display.curves import RunningSymbol
from derive.present.document import media
from derive.present.document import pdf as tex
from derive.present.document.blocks import Equation
from derive.present.document.typesetting import write_blocks, written_text
from derive.present.document.writer import Writer
from derive.present.naming import asked_quantities, asked_quantity
from derive.present.plots.pictures import picture
from derive.present.plots.specification import FigureSpec
from derive.present.report.claims_section import write_verdicts
from derive.present.report.compose import compose
from derive.present.report.interval_section import write_predictions
from derive.present.report.loss_section import use_notation
from derive.present.report.model_section import write_distribution, write_posterior, write_prior
from derive.present.report.sample_section import row_counts
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.study.quantities import QUANTITIES, check_quantities
from derive.study.results import results
from derive.study.sample_values import column_names
from derive.verify.claims_file import ClaimsFile, read_claims_file
from derive.verify.verdicts import Audit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Source = Problem | Sequence[Problem] | ProblemFile | ClaimsFile | str | Path
_MOST_NUMBERED = 10  # losses whose quantities have their usual symbols in verdicts that come without their problem
NARROWEST, WIDEST = 20, 100  # ems


def write_report(
    source: Source,
    out: str | Path = ".",
    *,
    format: str = "latex",
    pdf: bool = False,
    quantities: Iterable[str] = (),
    values: Mapping[str, Any] | None = None,
    over: Mapping[str, Sequence[Any]] | None = None,
    name: str | None = None,
    title: str | None = None,
    width: float | None = None,
    templates: str | Path | None = None,
    data: Any = None,
    progress: Progress = silent,
) -> list[Path]:
    """Write the report of a problem, a list of them, a problem file or a shipped paper. Gives the files written.

    `format` is latex, fragment or markdown. `quantities` adds to the usual ones. `width` is that of a line, in ems.
    """
    paper = _paper(source)
    files = [file.given(values or {}, over or {}) for file in paper.problems]
    name, line = checked_name(name or paper.name), _line(format, width)
    if pdf and format != "latex":
        raise DeriveError("Only the format latex is a whole document, from which a PDF can be made.")
    if data is not None and len(files) > 1:
        raise DeriveError("Data go with one problem, and this file holds several.")
    fits = [fitted(file, data, progress) for file in files]
    report = compose(name, title or paper.title, files, line, asked_quantities(quantities), fits, progress)
    contents = media.files_of(report, format, templates)
    written = write_files(out, contents)
    if pdf:
        if not tex.has_tex():
            raise DeriveError(f"Wrote {written[0]}. {tex.NO_TEX}")
        progress("Running pdflatex")
        written += write_files(out, {f"{name}.pdf": tex.compile_pdf(str(contents[f"{name}.tex"]), templates)[0]})
    return written


def formula_text(
    source: Source,
    quantity: str,
    *,
    format: str = "fragment",
    width: float | None = None,
    templates: str | Path | None = None,
) -> str:
    """One quantity, or the posterior, as a numbered equation that fits the line, with its conditions."""
    file = _one_file(source)
    quantity = asked_quantity(quantity)
    check_quantities(file, [quantity])
    w = Writer(f"{file.name}:{quantity}", _line(format, width), file.symbols)
    analyses = analyses_of(file)
    w.use(row_counts(w, file.problems[0]))
    if quantity == "posterior":
        write_posterior(w, file.problems[0])
    elif quantity == "predictive":
        write_predictions(w, analyses, [quantity])
    elif quantity == "prior" and len(file.problems[0].statement.parameters) > 1:
        write_prior(w, file.problems[0])
    elif quantity in QUANTITIES and QUANTITIES[quantity].is_distribution:
        write_distribution(w, QUANTITIES[quantity].of(file, file.problems[0]), QUANTITIES[quantity].glyph.letter, False)
    shown: list[object] = []
    for analysis in analyses:
        for name, result in results(file, analysis.problem, [quantity]).items():
            if result.formula is None:
                raise result.refusal or DeriveError(f"There is no {name}.")
            if any(result.formula is earlier for earlier in shown):  # the losses share it
                continue
            shown.append(result.formula)
            use_notation(w, analysis)
            expr, definitions = result.formula.short, result.formula.definitions
            write_blocks(w, [Equation(analysis.symbol_of(name), expr, "=", definitions, result.formula.requirements)])
    return written_text(w, format, templates)


def verdicts_latex(audit: Audit) -> str:
    w = Writer("claims", media.LINES["fragment"])
    for index in ("", *map(str, range(1, _MOST_NUMBERED))):
        suffix = f"_{index}" if index else ""
        w.use({symbol(name + suffix): q.latex(r"\theta", "a", r"\theta", loss=index) for name, q in QUANTITIES.items()})
    write_verdicts(w, audit)
    return written_text(w)


def plot(
    source: Source,
    quantity: str = "estimator",
    against: str | None = None,
    /,
    *,
    ax: "Axes | None" = None,
    out: str | Path | None = None,
    over: Mapping[str, Sequence[Any]] | None = None,
    where: Mapping[str, Any] | None = None,
    estimand: str | None = None,
    data: Any = None,
    mark: Any = None,
    log: bool = False,
    **values: Any,
) -> "Axes":
    """Draw a quantity or a usual picture, with a curve for each loss. A pair is the symbol that runs: c=(0, 5)."""
    file = _one_file(source).given({}, over or {})
    columns = {name for sample in file.problems[0].samples.values() for name in column_names(sample)}
    axis = RunningSymbol.read(against, values, columns)
    keys = {"quantity": quantity, "against": axis.name, "between": axis.between, "values": axis.values}
    spec = FigureSpec.read(keys | {"where": where, "mark": mark, "log": log, "estimand": estimand})
    return charts.present(picture(file, spec, fitted(file, data)).panels, ax, out)


def fitted(file: ProblemFile, data: Any = None, progress: Progress = silent) -> Fit | None:
    """The fit to these data, or else to those that the file names; None if there are neither."""
    if data is None and not file.data:
        return None
    observations = data if isinstance(data, Observations) else observations_for(file, data)
    if "by" in observations.columns or file.data.get("empirical"):
        raise DeriveError("A report or a plot shows one fit. For a fit to each group, use `derive fit --by`.")
    fit = summarised(file, observations, progress)
    if refusal := fit.refusal_of_posterior:
        raise refusal
    return fit


def _paper(source: Source) -> ClaimsFile:
    if isinstance(source, ClaimsFile):
        return source
    if isinstance(source, str | Path):
        return read_claims_file(source)
    file = source if isinstance(source, ProblemFile) else ProblemFile.of(source)
    return ClaimsFile(file.name, file.title, (file,))


def _one_file(source: Source) -> ProblemFile:
    first, *others = _paper(source).problems
    if others:
        raise DeriveError("This file holds several problems, and only a whole report can show them all.")
    return first


def _line(medium: str, width: float | None) -> float:
    usual = media.LINES[media.checked_format(medium)]
    if width is not None and not NARROWEST <= width <= WIDEST:
        raise DeriveError(
            f"The width of a line is in ems, from {NARROWEST} to {WIDEST}; this format's own is {usual:g}."
        )
    return width or usual
