"""Goes through a manuscript for one problem, and gives each member of each chain its verdict.

The manuscript is read twice. The first reading only recognises what is right, and learns the author's letters. The
second may refute, since it then knows which quantities the author has stated rightly elsewhere.
"""

from collections.abc import Sequence

from derive.core.explanation import Phrase, phrase
from derive.core.progress import Progress
from derive.core.symbols import Call, names_in
from derive.syntax.clauses import Member
from derive.syntax.lexemes import MOMENTS
from derive.verify.glossary import Definition
from derive.verify.manuscript.accusation import Accuser, Stated
from derive.verify.manuscript.context import Context, inline_chains
from derive.verify.manuscript.cues import is_about_another_model
from derive.verify.manuscript.displays import Display, Prose
from derive.verify.manuscript.probe import Probe
from derive.verify.manuscript.recognition import Finding, Recogniser
from derive.verify.manuscript.statements import Printed, Statement
from derive.verify.quantities import LIKELIHOOD, Quantities
from derive.verify.verdicts import Judgement

_SILENT = Judgement("unrecognised", phrase(""))  # of a member that is only a name


class Reading:
    def __init__(self, displays: Sequence[Display], quantities: Quantities) -> None:
        self.displays, self.quantities = displays, quantities
        self.context, self.recogniser = Context(displays, quantities), Recogniser(Probe(quantities))
        self.stated: set[Stated] = set()
        self.elsewhere = False  # the text has turned to another model or prior
        laws = quantities.problem.statement.likelihoods.values()
        self.families = {law.name for law in laws if isinstance(law, Call)}

    def verdicts(self, progress: Progress) -> list[dict[Member, Judgement]]:
        """For each display, those on the members of its chains."""
        self._read(None, progress)
        return self._read(Accuser(self.recogniser, frozenset(self.stated)), progress)

    def _read(self, accuser: Accuser | None, progress: Progress) -> list[dict[Member, Judgement]]:
        self.context.learnt, self.elsewhere, found = dict(self.recogniser.letters), False, []
        for index, display in enumerate(self.displays):
            progress("Judging the equations" if accuser else "Reading the equations", index, len(self.displays))
            self._follow(display.before, index)
            members: dict[Member, Judgement] = {}
            for chain in self.context.clauses[index].chains:
                members |= dict.fromkeys(chain, _SILENT) | self._judged(self.context.statement(chain, index), accuser)
            found.append(members)
        return found

    def _follow(self, prose: Prose, index: int) -> None:
        """Notes from the headings and the inline laws whether the text is about our model."""
        for place, text in sorted([*prose.headings, *prose.formulas]):
            if (place, text) in prose.headings:
                self._note_family(text)
                continue
            for chain in inline_chains(text):
                if chain[1].link in ("follows", "proportional") or chain[0].text.strip().startswith(r"\pi"):
                    statement = self.context.statement(chain, index)
                    self._note_model(statement, self.recogniser.recognised(statement))

    def _note_family(self, words: str) -> None:
        if (other := is_about_another_model(words, self.families)) is not None:
            self.elsewhere = other

    def _note_model(self, statement: Statement, finding: Finding | None) -> None:
        if str(statement.subject).startswith("prior") and (statement.formulas or statement.obstacles):
            self.elsewhere = finding is None
        elif statement.law_of_data:
            self._note_family(statement.law_of_data)

    def _judged(self, statement: Statement, accuser: Accuser | None) -> dict[Member, Judgement]:
        if finding := self.recogniser.recognised(statement):
            self._note_right(statement, finding)
        if accuser and not self.elsewhere:
            finding = accuser.reviewed(statement, finding)
        self._note_model(statement, finding)
        self._note_name(statement, finding)
        unread = {member: Judgement("unrecognised", words) for member, words in statement.obstacles.items()}
        found = finding.verdicts if finding else {}
        rest = {f.member: self._unmatched(f, statement) for f in statement.formulas if f.member not in found}
        return unread | rest | found

    def _note_right(self, statement: Statement, finding: Finding) -> None:
        quantity = finding.candidate.quantity
        for formula in (f for f in statement.formulas if f.member in finding.verdicts):
            is_special = names_in(*statement.values) - self.recogniser.probe.letters(formula.expr)
            if not is_special and not self.quantities.open_parts(formula.expr):
                self.stated.add(Stated(quantity, formula.form, statement.left))
                if finding.candidate.family in ("estimator", "posterior_risk", "density") and quantity != LIKELIHOOD:
                    self.elsewhere = False

    def _note_name(self, statement: Statement, finding: Finding | None) -> None:
        """From here on the left side means the quantity itself, so that one misprint is not found again and again."""
        defines, learnt = statement.defines, self.context.learnt
        if not defines or not statement.role or defines.name in self.quantities.symbols:
            return
        if finding and self.quantities.problem.statement.action.name not in defines.parameters:
            learnt[defines.name] = Definition(defines.name, (finding.candidate.quantity,), power=defines.power)
        else:
            learnt.pop(defines.name, None)

    def _unmatched(self, formula: Printed, statement: Statement) -> Judgement:
        if statement.law_of_data in self.families:
            return Judgement("definition", phrase("It is the law of an observation."))
        if words := self.recogniser.repeated(formula, statement):
            return Judgement("definition", Phrase(f"It is {words}."))
        if unknown := statement.glossary.unknown(formula.expr):
            return Judgement("unrecognised", Phrase(f"The problem has no symbol {', '.join(unknown)}."))
        if statement.defines and statement.defines.name not in MOMENTS and not (statement.role or statement.subject):
            return Judgement("definition", Phrase(f"It defines {statement.defines.name.rstrip('_')}."))
        return Judgement("unrecognised", phrase("It is none of the problem's quantities."))
