"""The order of a report, and what goes into it unasked."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from derive.calculus.facts import Facts
from derive.core.progress import Progress, silent
from derive.core.symbols import symbol
from derive.data.estimates import Fit
from derive.present.analysis import Analysis, analyses_of, by_estimand
from derive.present.display.curves import nesting
from derive.present.display.notation import Words
from derive.present.document.blocks import listed
from derive.present.document.page import Typeset
from derive.present.document.typesetting import fewest
from derive.present.document.writer import Writer
from derive.present.report import interval_section
from derive.present.report.choices_section import write_choices
from derive.present.report.claims_section import write_verdicts
from derive.present.report.data_section import write_data
from derive.present.report.e_bayes_section import write_e_bayes
from derive.present.report.estimators_section import write_estimators
from derive.present.report.figure_section import drawn_figures, solved_values, write_figures
from derive.present.report.gain_section import OF_THE_GAIN, write_gains
from derive.present.report.loss_section import (
    DERIVED,
    OF_CLASS,
    AlreadyStated,
    loss_heading,
    use_notation,
    write_class,
    write_coordinates,
    write_loss,
    write_results,
)
from derive.present.report.model_section import write_marginal, write_model, write_posterior
from derive.present.report.prior_section import write_price, write_sensitivity
from derive.present.report.sample_section import row_counts
from derive.present.report.study_section import write_study
from derive.present.report.validity import further
from derive.present.report.values_section import evaluated, write_values
from derive.problem import Problem
from derive.study.design import read_design
from derive.study.problem_file import ProblemFile
from derive.study.quantities import QUANTITIES, check_quantities, names_of
from derive.study.results import Result, results
from derive.study.risks import Study, run_study
from derive.verify.audit import check

_OF_A_LOSS = names_of(lambda quantity: quantity.scope == "loss" and quantity.needs in (None, "loss"))
_POINT_SUMMARIES = {
    "maximum_likelihood": "The maximum-likelihood estimator (MLE) is the estimand where the likelihood is greatest",
    "posterior_mode": "The posterior mode is where the posterior density of the estimand is greatest",
}


def compose(
    name: str,
    title: str | None,
    files: Sequence[ProblemFile],
    line: float,
    asked: Collection[str] = (),
    fits: Sequence[Fit | None] = (),
    progress: Progress = silent,
) -> Typeset:
    """Several problems each get a section, with the usual sections below it. `fits` has one entry for each, or none."""
    for file in files:
        check_quantities(
            file, [name for name in asked if name != "all" and (len(files) == 1 or name not in QUANTITIES)]
        )
        for problem in file.problems:
            problem.require(file.values_for(problem.symbols))
        if file.study:
            read_design(file)  # a mistake in it is refused before anything is derived
    w = Writer(name, line, set().union(*(file.symbols for file in (*files, *(fit.file for fit in fits if fit)))))
    composer = Composer(w, names_of() if "all" in asked else asked, progress)
    for number, (file, fit) in enumerate(zip(files, fits or [None] * len(files), strict=True), 1):
        if len(files) > 1:
            w.level = 1
            w.heading(file.title if file.title and file.title != title else f"Problem {number}")
            w.level = 2
        composer.write(file, fit)
    return Typeset(name, [title] if title else _usual_title(files), line, w.finished())


def _usual_title(files: Sequence[ProblemFile]) -> Words:
    if all(problem.statement.choices for file in files for problem in file.problems):
        return ["A Bayes decision"]
    names = list(dict.fromkeys(analysis.name for file in files for analysis in analyses_of(file)))
    if len(names) > 3 or not all(names):
        return ["Bayes estimation under several losses" if len(names) > 1 else "Bayes estimation"]
    return ["Bayes estimation under ", *listed(names), " loss"]


@dataclass
class Composer:
    w: Writer
    asked: Collection[str]  # quantities beyond the usual ones; what is asked for is computed however long it takes
    progress: Progress
    stated: AlreadyStated = field(default_factory=AlreadyStated)
    latest: tuple[Problem, ...] = ()  # of the section before

    def write(self, file: ProblemFile, fit: Fit | None) -> None:
        """With data, the results are those under the scheme that the data show."""
        w, analyses = self.w, analyses_of(fit.file if fit else file)
        names = self._wanted(file, fit)
        repeated = self._write_model(file, analyses)
        found = {}
        for done, analysis in enumerate(analyses):
            self.progress(f"Deriving under {analysis.problem.loss_name}", done, len(analyses))
            found[analysis] = results(analysis.file, analysis.problem, names)
        self._write_decisions(found, names, repeated)
        for name, definition in _POINT_SUMMARIES.items():
            if name in analyses[0].quantities and name in names:
                interval_section.write_point_summaries(w, analyses, name, definition)
        if "lower" in found[analyses[0]]:
            interval_section.write_intervals(w, analyses)
        if file.probabilities:
            interval_section.write_probabilities(w, analyses[0])
        study = run_study(file, self.progress) if file.study else None
        self._write_numbers(file, found, fit, study)
        if file.claims:
            self._write_claims(file)

    def _wanted(self, file: ProblemFile, fit: Fit | None) -> list[str]:
        s = file.problems[0].statement
        wanted = {*names_of(lambda quantity: quantity.usual), *OF_CLASS, *self.asked}
        if all(parameter.name in file.values for parameter in s.parameters) and not (file.study or fit):
            wanted.add("frequentist_risk")
        if fit or file.study:
            wanted.add("maximum_likelihood")
        if not s.names_estimand:
            wanted -= set(names_of(lambda quantity: quantity.scope == "estimand")) - set(self.asked)
        return [name for name in names_of() if name in wanted] + sorted(wanted - QUANTITIES.keys())

    def _write_model(self, file: ProblemFile, analyses: Sequence[Analysis]) -> bool:
        """Tells whether the model and the loss are those of the section before, and so were not written again."""
        w, problem = self.w, analyses[0].problem
        self.progress("Deriving the posterior")
        use_notation(w, analyses[0])
        before, self.latest = self.latest, file.problems
        if _repeats(file, before):
            w.paragraph()
            assumed = fewest(further(problem.assumptions, before[0].assumptions))
            w.sentence("The model and the loss are those above", [", now with ", listed(assumed)] if assumed else [])
            return True
        w.legend.meanings.clear()  # in a new model, an abbreviation may mean something else
        self.stated = AlreadyStated()
        w.use(row_counts(w, problem))
        use_notation(w, analyses[0])
        w.heading("Model and posterior")
        write_model(w, analyses)
        write_posterior(w, problem)
        if "marginal" in self.asked:
            write_marginal(w, problem)
        interval_section.write_predictions(w, analyses, self.asked)
        return False

    def _write_decisions(self, found: dict[Analysis, dict[str, Result]], names: Sequence[str], repeated: bool) -> None:
        """Each derivation has its steps; but a paper with several estimands or a study has only the results."""
        w, analyses = self.w, list(found)
        problem = analyses[0].problem
        brief = len(by_estimand(analyses)) > 1 or bool(analyses[0].file.study)
        compared = len(analyses) > 1 and not brief and self._compares(analyses[0])
        own = [name for name in names if name in _OF_A_LOSS]
        if problem.statement.choices:
            write_choices(w, analyses[0], found[analyses[0]])
            write_results(w, analyses[0], [found[analyses[0]][n] for n in own if n not in DERIVED], self.stated)
        elif brief:
            write_estimators(
                w, analyses, [name for name in own if name == "estimator" or name in self.asked], self.stated
            )
        for analysis in analyses:
            if not (brief or problem.statement.choices):
                self._write_loss(
                    analysis, found[analysis], [n for n in own if not (compared and n in OF_THE_GAIN)], repeated
                )
            self._write_robustness(analysis, found[analysis], brief)
        if any(analysis.has("e_bayes") for analysis in analyses):
            write_e_bayes(w, analyses, [name for name in ("e_bayes", "e_bayes_risk") if name in names])
        if compared:
            self.progress("Comparing the losses")
            slow = [a for a in analyses if (risk := found[a]["posterior_risk"].formula) and nesting(risk.expr)]
            write_gains(w, analyses, [] if self._gain_is_asked else slow)

    @property
    def _gain_is_asked(self) -> bool:
        return any(name in self.asked for name in OF_THE_GAIN)

    def _compares(self, analysis: Analysis) -> bool:
        """Wang's gains average over the data, which is quick only where one statistic has a known law."""
        sample = analysis.problem.sample
        return sample is not None and (self._gain_is_asked or len(sample.parameters) == 1 and sample.scheme.planned)

    def _write_loss(self, analysis: Analysis, found: dict[str, Result], names: Sequence[str], repeated: bool) -> None:
        use_notation(self.w, analysis)
        if repeated:
            self.stated.steps += [step for name in DERIVED if (f := found[name].formula) for step in f.steps]
        else:
            write_coordinates(self.w, analysis, self.stated)
            self.stated = AlreadyStated(coordinates=self.stated.coordinates)
            self.w.heading(loss_heading(analysis))
            write_loss(self.w, analysis)
        write_results(self.w, analysis, [found[n] for n in names if not (repeated and n in DERIVED)], self.stated)

    def _write_robustness(self, analysis: Analysis, found: dict[str, Result], brief: bool) -> None:
        if not (ranges := [result for result in found.values() if result.name in OF_CLASS]):
            return
        w = self.w
        use_notation(w, analysis)
        if brief:
            self.stated = AlreadyStated([step for name in DERIVED if (f := found[name].formula) for step in f.steps])
            w.heading(
                "Robustness for ", analysis.target, [" under ", analysis.title] if analysis.letters else [], below=1
            )
        else:
            w.heading("Robustness", below=1 if analysis.letters else 0)
        write_class(w, analysis)
        write_results(w, analysis, ranges, self.stated)
        if risk_range := found["risk_range"].formula:
            write_sensitivity(w, analysis, risk_range)

    def _write_numbers(
        self, file: ProblemFile, found: dict[Analysis, dict[str, Result]], fit: Fit | None, study: Study | None
    ) -> None:
        """The figures come first where one of them solves for values that the table needs."""
        w = self.w
        figures = drawn_figures(file, list(found.values()), fit, study, self.progress)
        if study:
            w.heading("Sampling properties" if all(row.exact for row in study.rows) else "Simulation study")
            write_study(w, analyses_of(file), study)
            write_figures(w, analyses_of(file), [drawn for drawn in figures if drawn[0].quantity == "study"])
            figures = [drawn for drawn in figures if drawn[0].quantity != "study"]
        solution = solved_values(file, figures)
        analyses = analyses_of((fit.file if fit else file).given(solution, {}))
        values = self._values(analyses, list(found.values()))
        if fit:
            w.heading("Application to data")
            write_data(w, fit)
        elif values or figures:
            w.heading("Numerical results")
        write_figures(w, analyses, figures if solution else ())
        if values:
            statistics = [statistic.symbol.name for statistic in fit.statistics] if fit else []
            write_values(w, values, " at that solution" if solution else "", statistics)
            for analysis in analyses:
                write_price(w, analysis)
        write_figures(w, analyses, () if solution else figures)

    def _values(
        self, analyses: Sequence[Analysis], found: Sequence[dict[str, Result]]
    ) -> dict[Analysis, dict[str, Result]]:
        """What does not depend on the loss stands under the first analysis that it concerns."""
        firsts = {"model": analyses[:1], "estimand": [group[0] for group in by_estimand(analyses)], "loss": analyses}
        wanted = [
            (analysis, result)
            for analysis, own in zip(analyses, found, strict=True)
            for result in own.values()
            if analysis in firsts[analysis.quantities[result.name].scope]
        ]
        values: dict[Analysis, dict[str, Result]] = {}
        for done, (analysis, result) in enumerate(wanted):
            self.progress("Computing the values", done, len(wanted))
            if entry := evaluated(analysis, result, result.name in self.asked):
                values.setdefault(analysis, {})[result.name] = entry
        return values

    def _write_claims(self, file: ProblemFile) -> None:
        self.w.heading("Claims")
        for number, analysis in enumerate(analyses_of(file), 1):
            use_notation(self.w, analysis)
            self.w.use({symbol(f"{name}_{number}"): latex for name, latex in analysis.names.items()})
        write_verdicts(self.w, check(file, progress=self.progress))


def _repeats(file: ProblemFile, before: Sequence[Problem]) -> bool:
    """Whether it is the problem before with at most more assumptions, so that the results given there hold."""

    def definition(problem: Problem) -> tuple:
        return problem.model.likelihood, problem.model.prior_kernel, problem.statement.incurred_loss

    if len(file.problems) > 1 or len(before) != 1 or definition(before[0]) != definition(file.problems[0]):
        return False
    facts = Facts(condition.relation for condition in file.problems[0].assumptions)
    return all(facts.implies(condition.relation) for condition in before[0].assumptions)
