"""Results that are stated side by side: above all, the Bayes estimators of several estimands."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import sympy as sp

from derive.calculus.abbreviations import Definitions, resolved
from derive.core.explanation import Condition
from derive.core.symbols import substitute, unused_name
from derive.formula import Formula
from derive.present.analysis import Analysis, by_estimand, by_loss, in_a_sentence, refusal_words
from derive.present.display.arrangement import in_terms_of
from derive.present.display.notation import Math, name_latex
from derive.present.document.blocks import Equation, Ref, Text, listed, plural
from derive.present.document.typesetting import capitalised, state_conditions
from derive.present.document.writer import Writer
from derive.present.report.loss_section import AlreadyStated, use_notation, write_coordinates, write_loss
from derive.present.report.posterior_form import printed
from derive.present.report.validity import further
from derive.study.results import Result, results


def write_estimators(w: Writer, analyses: Sequence[Analysis], names: Sequence[str], stated: AlreadyStated) -> None:
    """For each loss, the named quantities of every estimand: each as a general rule, and then under this posterior."""
    w.heading("Bayes estimators")
    w.paragraph()
    w.sentence("A Bayes estimator is the action that minimises the posterior expected loss")
    if several := len(by_estimand(analyses)) > 1:
        w.sentence("Below, ", generic(analyses[0], analyses).target, " stands for any of the estimands")
    for analysis in analyses:
        write_coordinates(w, analysis, stated)
    for group in by_loss(analyses):
        general = generic(group[0], analyses)
        if general.letters:
            w.heading(capitalised(general.title), below=1)
        write_loss(w, general)
        for name in names:
            found = [(a, result) for a in group for result in results(a.file, a.problem, [name]).values()]
            w.say("The ", in_a_sentence(general.quantities[name].label), " is")
            if rule := _general_rule(found):
                use_notation(w, general)
                w.display(Equation(general.symbol_of(name), rule))
                w.stop()
            write_side_by_side(w, found, ["For each estimand," if several else "Under this posterior,"] if rule else [])


def generic(analysis: Analysis, among: Sequence[Analysis]) -> Analysis:
    """The same, with a symbol that stands for any of several estimands."""
    if len(by_estimand(among)) == 1:
        return analysis
    taken = analysis.file.symbols
    return replace(analysis, target=Math(name_latex(unused_name("vartheta" if "theta" in taken else "theta", taken))))


def _general_rule(found: Sequence[tuple[Analysis, Result]]) -> sp.Expr | None:
    """The rule in the expectations of any estimand, if the loss depends on the parameters only through that."""
    for analysis, result in found:
        s = analysis.problem.statement
        if result.formula and result.formula.rule is not None and not s.loss.has(*s.parameters):
            decision = analysis.problem.decision
            forms = [(result.formula.rule, s.estimand)]
            # The decision's own rule is in the variables after any change of them.
            if result.name == "estimator" and decision.estimator.rule is not None:
                forms.append((decision.estimator.rule, decision.estimand))
            for stated, estimand in forms:
                rule = in_terms_of(stated, estimand, s.estimand_symbol)
                if not rule.has(*s.parameters, *s.new_observations.values(), *decision.measure.variables):
                    return rule
    return None


def write_side_by_side(w: Writer, found: Sequence[tuple[Analysis, Result]], lead: Text) -> None:
    """Several results in one display, after the words `lead`; and then the reason for each that is refused."""
    if derived := [(analysis, result.name, result.formula) for analysis, result in found if result.formula]:
        use_notation(w, derived[0][0])
        forms = [(analysis, name, *printed(formula, analysis.problem)) for analysis, name, formula in derived]
        w.legend.abbreviations = _shared_abbreviations(w, [formula for _, _, formula, _ in forms])
        w.say(lead)
        refs = w.display(*(Equation(a.symbol_of(name), _own_form(w, formula)) for a, name, formula, _ in forms))
        w.stop()
        _write_conditions(w, {ref: (a, conditions) for ref, (a, _, _, conditions) in zip(refs, forms, strict=True)})
    for reason, group in groupby((pair for pair in found if pair[1].refusal), key=lambda pair: str(pair[1].refusal)):
        refused = list(group)
        analysis, result = refused[0]
        lead = "No formula was found for " if result.exists else "There is no "
        w.sentence(lead, listed((a.symbol_of(r.name) for a, r in refused), " or "))
        w.sentence(refusal_words(reason, analysis.problem))


def _shared_abbreviations(w: Writer, formulas: Sequence[Formula]) -> Definitions:
    """Those that have one meaning in all the formulas, and have had no other in the document."""
    meanings: dict[sp.Symbol, set[sp.Expr]] = {}
    for formula in formulas:
        for name, value in resolved(formula.definitions).items():
            meanings.setdefault(name, set()).add(value)
    every = {name: value for name, (value, *others) in meanings.items() if not others}
    kept = {name for name in every if w.legend.may_mean(name, every)}
    stated = {name: value for formula in formulas for name, value in formula.definitions.items() if name in kept}
    return {name: every[name] if value.has(*meanings.keys() - kept) else value for name, value in stated.items()}


def _own_form(w: Writer, formula: Formula) -> sp.Expr:
    own = {name: value for name, value in resolved(formula.definitions).items() if name not in w.legend.abbreviations}
    return substitute(formula.short, own)


def _write_conditions(w: Writer, equations: dict[Ref | None, tuple[Analysis, list[Condition]]]) -> None:
    """Those that all the equations share, and then those of each."""
    own = {ref: further(conditions, analysis.standing) for ref, (analysis, conditions) in equations.items()}
    shared = [c for c in next(iter(own.values())) if not any(further([c], conditions) for conditions in own.values())]
    state_conditions(w, shared, "This holds if " if len(own) == 1 else "They hold if ")
    alike: dict[tuple[Condition, ...], list[Ref | None]] = {}
    for ref, conditions in own.items():
        alike.setdefault(tuple(further(conditions, shared)), []).append(ref)
    for needed, refs in alike.items():
        use_notation(w, equations[refs[0]][0])
        verb = (" also" if shared else "") + (" needs " if len(refs) == 1 else " need ")
        state_conditions(w, needed, [plural(len(refs), "Equation"), " ", listed(refs), verb], "; and ")
