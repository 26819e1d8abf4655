"""When an equation that differs from ours may be called wrong. A false accusation is worse than a miss.

An equation that differs may be about something else: another prior, loss or model, a special case, or a mere
abbreviation. Each rule here rules out one of those.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp

from derive.catalogue import LOSSES
from derive.core.symbols import Expect, names_in
from derive.syntax.clauses import says_given
from derive.verify.manuscript.probe import Candidate
from derive.verify.manuscript.recognition import Finding, Recogniser
from derive.verify.manuscript.statements import Printed, Statement
from derive.verify.quantities import LIKELIHOOD
from derive.verify.repair import SMALL_ROUNDS
from derive.verify.verdicts import Judgement

_SHORTEST = 4  # the size of a formula that may be accused, where nothing but its value says what it is
_MOST_LETTERS_AMISS = 3  # that one slip can bring in or lose
# A right formula for one of these is often one slip from a Bayes estimator or its risk, and the other way round.
_BYSTANDERS = ("mean", "variance", "other", "posterior_mode", "maximum_likelihood", "median")
# A line break with no sign after it, which we read as a product.
_ROW_INSIDE = re.compile(r"[^\s&]\s*\\\\\s*&*\s*(?![-+&\s]|\\(?:times|cdot|q?quad))\S")


@dataclass(frozen=True)
class Stated:
    """That the manuscript has a quantity right, in explicit terms."""

    quantity: sp.Expr
    form: str  # a density may be stated once in each: as a law, a kernel or a formula
    left: str


class Accuser:
    def __init__(self, recogniser: Recogniser, stated: Collection[Stated]) -> None:
        self.recogniser, self.probe, self.stated = recogniser, recogniser.probe, stated
        self.quantities = recogniser.quantities

    def reviewed(self, statement: Statement, right: Finding | None) -> Finding | None:
        """What was found to be right, with each member that may be called wrong."""
        target = self._target(statement, right)
        if target is None:
            return right
        found = self.recogniser.members_of(target, statement).verdicts
        is_vouched = any(f.member in found and f.expr != target.quantity for f in statement.formulas)
        wrong, links = {}, len(statement.formulas)
        for position, formula in enumerate(statement.formulas, 1):
            if formula.member not in found and (judgement := self._refutation(formula, target, statement, is_vouched)):
                link = position if links > 1 else None
                wrong[formula.member] = replace(judgement, link=link, links=links, wrong_members=links - len(found))
        return Finding(target, found | wrong) if wrong else right

    def _target(self, statement: Statement, right: Finding | None) -> Candidate | None:
        """What the chain is about: what its left side spells out, what a member equals, or what one is a slip from."""
        if statement.subject is not None and statement.formulas:
            return right.candidate if right else next(self.recogniser.candidates(statement.formulas[0], statement))
        if right and not self._may_be_a_coincidence(right.candidate, statement):
            return right.candidate
        anchor = self.recogniser.anchor(statement) if statement.left else None
        return self._guessed(statement) or (right.candidate if right else anchor)

    def _may_be_a_coincidence(self, candidate: Candidate, statement: Statement) -> bool:
        """Whether a misprint may have made this chain equal to the mode, say, or to what has another name."""
        cues = statement.cues
        if statement.values or candidate.family in cues.topics:
            return False
        if candidate.family in _BYSTANDERS:
            return bool(cues.losses) or self.recogniser.anchor(statement) is None
        is_of_another_loss = candidate.family == "estimator" and cues.losses and candidate.loss not in cues.losses
        if candidate.suits(statement.role) and not is_of_another_loss:
            return False
        has_another_name = any(s.quantity == candidate.quantity and s.left != statement.left for s in self.stated)
        return has_another_name and self.recogniser.anchor(statement) is None

    def _guessed(self, statement: Statement) -> Candidate | None:
        """The quantity that a member is one slip from, if the manuscript does not have it right elsewhere."""
        for formula in reversed(statement.formulas):
            suspects = [
                candidate
                for candidate in self._suspects(formula, statement)
                if len(self.probe.letters(formula.expr) ^ self.probe.letters(candidate.quantity)) <= _MOST_LETTERS_AMISS
                and self._has_the_letters(formula, candidate, statement)
                and not self._is_stated_elsewhere(candidate, formula, statement)
            ]
            cued = [candidate for candidate in suspects if candidate.loss in statement.cues.losses]
            for group, rounds in product((cued, suspects), (1, 3, SMALL_ROUNDS)):
                for candidate in group:
                    if self._is_one_slip(self.recogniser.judged(formula, candidate, statement, rounds), formula):
                        return candidate
        return None

    def _suspects(self, formula: Printed, statement: Statement) -> Iterator[Candidate]:
        """What a formula may be a misprint of, by its name and the words before it."""
        cues, role, known = statement.cues, statement.role, self.probe.candidates
        if not statement.left or role is None and statement.is_used or "other" in cues.topics:
            return
        ours = {candidate.loss for candidate in known if candidate.loss}
        named = ours & cues.losses
        if cues.losses and not named and ours <= LOSSES.keys():
            return
        is_a_power = statement.defines and statement.defines.power != 1
        if is_a_power or not named and self.probe.size(formula.expr) < _SHORTEST:
            return
        for candidate in self.probe.plausible(formula.expr):
            is_usual = candidate.family not in _BYSTANDERS and not candidate.family.startswith(("prior", "density"))
            # A variance is mentioned in passing too often for that to rule anything out.
            is_meant = candidate.family.removesuffix("_risk") in cues.topics or is_usual and cues.topics <= {"variance"}
            if is_meant and candidate.suits(role) and self._is_of_the_same_letter(candidate, statement):
                yield candidate

    def _is_of_the_same_letter(self, candidate: Candidate, statement: Statement) -> bool:
        """A hat on another letter than the parameter's marks an estimate of something else."""
        problem, _ = self.quantities.entries.get(str(candidate.quantity), (self.quantities.problem, None))
        letter, hat, _ = statement.defines.name.partition("hat") if statement.defines else ("", "", "")
        estimand = problem.statement.estimand
        if not hat or letter in ("a", "d", "delta"):
            return True
        if estimand in self.quantities.parameters:
            return estimand.name.startswith(letter)
        return letter not in map(str, self.quantities.parameters)

    def _is_stated_elsewhere(self, candidate: Candidate, formula: Printed, statement: Statement) -> bool:
        """Then a second formula for it is likely to be about something else, unless it repeats a distinctive name."""
        left, quantity = statement.left, candidate.quantity
        names = {s.left for s in self.stated if s.quantity == quantity and s.form == formula.form}
        is_shared = any(s.left == left and s.quantity != quantity for s in self.stated)
        is_distinctive = left in names and "_" in left.partition("(")[0] and not is_shared
        return bool(names) and not is_distinctive and not (formula.written.has(Expect) and left in names)

    def _has_the_letters(self, formula: Printed, candidate: Candidate, statement: Statement) -> bool:
        """Whether it depends on the data, the prior and the parameters as the quantity does, and is no special case."""
        quantities, probe = self.quantities, self.probe
        ours, theirs = probe.letters(candidate.quantity), probe.letters(formula.expr)
        if statement.glossary.unknown(formula.expr) or not theirs or (ours - theirs) & names_in(*statement.values):
            return False
        variables, s = names_in(*probe.variables), quantities.problem.statement
        of_prior = names_in(*(prior.law for prior in s.priors)) - variables - set(quantities.file.hyperparameters)
        kinds = [quantities.data.statistics or quantities.data.names, of_prior, {s.action.name}]
        if formula.form != "law":
            kinds.append(variables)
        has_another_loss = (theirs - ours) & probe.constants_of_losses and (ours - theirs) & probe.constants_of_losses
        return all(bool(ours & kind) == bool(theirs & kind) for kind in kinds) and not has_another_loss

    def _is_one_slip(self, found: Judgement, formula: Printed) -> bool:
        repair = found.repair
        if repair is None or repair.round > SMALL_ROUNDS or repair.brought > max(3, self.probe.size(formula.expr) // 2):
            return False
        return says_given(formula.member.text) or not repair.edit.words.startswith("a wrong expectation")

    def _refutation(
        self, formula: Printed, target: Candidate, statement: Statement, is_vouched: bool
    ) -> Judgement | None:
        """`is_vouched` says that another member of the chain is right."""
        if not self._has_the_letters(formula, target, statement):
            return None
        if not is_vouched and self._is_stated_elsewhere(target, formula, statement):
            return None
        if str(target.quantity).startswith("prior") and all(s.quantity == LIKELIHOOD for s in self.stated):
            return None  # nothing shows that the manuscript means our prior
        found = self.recogniser.judged(formula, target, statement, None)
        if found.verdict != "refuted":
            return None
        # With no small repair, the fault is more likely to be ours if the reading rests on a guess.
        is_unmarked = formula.written.has(Expect) and not says_given(formula.member.text)
        rests_on_names = target.role == "density" or names_in(formula.written) & self.quantities.names
        is_guessed = _ROW_INSIDE.search(formula.member.text) or is_unmarked or (rests_on_names and not is_vouched)
        return found if self._is_one_slip(found, formula) or not is_guessed else None
