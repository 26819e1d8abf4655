"""Finds the quantity that a chain states: first by values at the probe's point, and then by judging it as a claim."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import sympy as sp

from derive.core.explanation import phrase
from derive.core.symbols import Call, Expect, names_in, symbol
from derive.errors import DeriveError
from derive.syntax import to_text
from derive.syntax.clauses import Member, says_given
from derive.verify.chains import link_of
from derive.verify.claims import Claim, Kind
from derive.verify.conventions import readings
from derive.verify.general import under_the_prior
from derive.verify.glossary import Definition
from derive.verify.judge import judge_chain
from derive.verify.manuscript.probe import Candidate, Probe
from derive.verify.manuscript.statements import Printed, Statement
from derive.verify.quantities import LIKELIHOOD
from derive.verify.trees import with_values, worked_out
from derive.verify.verdicts import Judgement, verbatim


@dataclass(frozen=True)
class Finding:
    candidate: Candidate
    verdicts: dict[Member, Judgement]


class Recogniser:
    def __init__(self, probe: Probe) -> None:
        self.probe, self.quantities = probe, probe.quantities
        self.letters: dict[str, Definition] = {}  # the author's own, for the problem's symbols
        self._judged: dict[tuple, Judgement] = {}

    def recognised(self, statement: Statement) -> Finding | None:
        """The members that are right. They are all of one quantity: that of the left side, or else of the first."""
        for formula in statement.formulas:
            for candidate in self.candidates(formula, statement):
                if self.holding(formula, candidate, statement):
                    return self.members_of(candidate, statement)
        if anchor := self.anchor(statement):
            found = self.members_of(anchor, statement)
            return found if len(found.verdicts) > 1 else None
        return None

    def members_of(self, candidate: Candidate, statement: Statement) -> Finding:
        judged = ((formula.member, self.holding(formula, candidate, statement)) for formula in statement.formulas)
        return Finding(candidate, {member: judgement for member, judgement in judged if judgement})

    def candidates(self, formula: Printed, statement: Statement) -> Iterator[Candidate]:
        subject, known = statement.subject, self.probe.candidates
        if subject is not None and str(subject) in self.quantities.densities:
            yield Candidate(subject, "density")
        elif subject is not None:
            before = under_the_prior(subject)
            for reading in [subject] if says_given(statement.left) else [subject, before]:
                alike = (c for c in known if c.family in ("estimator", "posterior_risk", "expected_loss"))
                yield next((c for c in alike if self.probe.same(reading, c.quantity)), Candidate(reading, "other"))
        elif formula.written.has(Call):
            yield from (c for c in known if c.family == "density" and c.quantity != LIKELIHOOD)
        else:
            cued = [c for c in known if c.family == "estimator" and c.loss in statement.cues.losses]
            yield from (
                c for c in self.probe.plausible(formula.expr, cued) if c.role == "density" or not formula.proportional
            )

    def anchor(self, statement: Statement) -> Candidate | None:
        """A member in expectations is a quantity in its own right, which the other members work out."""
        general = (f.expr for f in statement.formulas if f.written.has(Expect))
        anchor = next((expr for expr in general if not statement.glossary.unknown(expr)), None)
        if anchor is None or statement.subject is not None or self.probe.value(anchor) is None:
            return None
        return Candidate(anchor, "other")

    def holding(self, formula: Printed, candidate: Candidate, statement: Statement) -> Judgement | None:
        """The verdict, if the formula is right in our letters or in the author's own."""
        if not statement.glossary.unknown(formula.expr) and (found := self._holding(formula, candidate, statement)):
            return found
        is_named = statement.role or statement.subject is not None
        if not is_named or candidate.family == "other":
            return None
        for renaming in self.probe.renamings(formula.expr, candidate):
            renamed = replace(formula, written=with_values(formula.written, renaming))
            if found := self._holding(renamed, candidate, statement):
                own = {s: ours for s, ours in renaming.items() if s.name not in self.quantities.symbols}
                self.letters |= {s.name: Definition(s.name, (ours,)) for s, ours in own.items()}
                words = " and ".join("{} as {}" for _ in renaming)
                return replace(found, convention=phrase(f"It is read with {words}.", *sp.flatten(renaming.items())))
        return None

    def _holding(self, formula: Printed, candidate: Candidate, statement: Statement) -> Judgement | None:
        """It may be right always, in the usual case alone, or at the values that the text gives."""
        formula, is_law = self._as_meant(formula, candidate), formula.written.has(Call)
        if is_law and candidate.role != "density":
            return None
        for values in [{}, statement.values] if statement.values else [{}]:
            meanings = (worked_out(reading) for reading, _ in readings(formula.written))
            if is_law or any(self.probe.same(m, candidate.quantity, formula.proportional, values) for m in meanings):
                for usual in (False,) if is_law else (False, True):
                    if (found := self.judged(formula, candidate, statement, 0, values, usual)).holds:
                        return found
        return None

    def _as_meant(self, formula: Printed, candidate: Candidate) -> Printed:
        """A likelihood, and a density that is printed with no constant at all, are kernels."""
        if candidate.role != "density" or formula.proportional or formula.written.has(Call):
            return formula
        constant, _ = formula.expr.as_independent(*self.probe.variables, as_Add=False)
        is_bare = constant == 1 and not formula.written.has(sp.Integral)
        if candidate.quantity == LIKELIHOOD or is_bare and not self.probe.same(formula.expr, candidate.quantity):
            return replace(formula, proportional=True)
        return formula

    def judged(
        self,
        formula: Printed,
        candidate: Candidate,
        statement: Statement,
        repair_rounds: int | None,
        values: dict[sp.Symbol, sp.Expr] | None = None,
        usual: bool = False,
    ) -> Judgement:
        """With `usual`, signed constants are taken to be positive, and a quantity by cases to be in its usual case."""
        formula, values = self._as_meant(formula, candidate), values or {}
        letters = self.probe.letters(formula.expr) | self.probe.letters(candidate.quantity)
        beside = tuple(relation for relation in statement.beside if names_in(relation) <= letters)
        signed = (self.probe.constants_of_losses | (letters - self.quantities.symbols)) & letters
        assume = (*(symbol(name) > 0 for name in sorted(signed)), *self.probe.branch(candidate)) if usual else ()
        key = (formula.written, formula.proportional, candidate, beside, assume, repair_rounds, *values.items())
        if key not in self._judged:
            kind: Kind = "density" if candidate.role == "density" else "formula"
            claim = Claim(kind, candidate.quantity, values, assume, beside=beside, proportional=formula.proportional)
            try:
                link = link_of(replace(claim, repair_rounds=repair_rounds), formula.written)
                found = judge_chain([link], self.quantities)
            except DeriveError as obstacle:
                found = Judgement("undecided", verbatim(obstacle))
            self._judged[key] = replace(found, quantity=to_text(candidate.quantity))
        return self._judged[key]

    def repeated(self, formula: Printed, statement: Statement) -> str | None:
        """Words for the part of the problem's own statement that a formula repeats, if it does."""
        action, unknown = self.quantities.problem.statement.action, statement.glossary.unknown(formula.expr)
        for words, part in self.probe.givens if not formula.expr.is_Symbol and not formula.written.has(Call) else ():
            own = symbol("x") if part.has(symbol("x")) else action
            renamed = with_values(formula.written, {symbol(unknown[0]): own}) if len(unknown) == 1 else formula.written
            if self.probe.same(worked_out(renamed), part):
                return words
        return None
