r"""The brackets of printed statistics whose contents only say what is meant: E[.|x], P(.), \pi(\theta|x) and T(k)."""

from dataclasses import replace

from derive.syntax.lexemes import MOMENTS, Lexeme, outermost
from derive.syntax.limits import Unreadable
from derive.syntax.vocabulary import Vocabulary


def resolved(lexemes: list[Lexeme], vocabulary: Vocabulary) -> list[Lexeme]:
    """With each such bracket taken up in the word before it. The innermost go first."""
    lexemes = list(lexemes)
    for head in reversed(range(len(lexemes))):
        opener = _after_scripts(lexemes, head + 1)
        if lexemes[head].kind == "WORD" and opener < len(lexemes) and lexemes[opener].kind == "OPEN":
            inside = list(outermost(lexemes, opener + 1))
            if inside and lexemes[inside[-1]].kind == "CLOSE":
                _Call(lexemes, head, opener, inside, vocabulary).rewrite()
    return lexemes


def _after_scripts(lexemes: list[Lexeme], index: int) -> int:
    while index + 2 < len(lexemes) and lexemes[index].kind in ("SUBSCRIPT", "POWER"):
        braced = lexemes[index + 1].kind == "OPEN"
        index = max(outermost(lexemes, index + 2)) + 1 if braced else index + 2
    return index


class _Call:
    """A word and the bracket after it. A bar that pairs with no other divides the subject from what is given."""

    def __init__(self, lexemes: list[Lexeme], head: int, opener: int, inside: list[int], vocabulary: Vocabulary):
        self.lexemes, self.head, self.opener, self.closer = lexemes, head, opener, inside[-1]
        self.word, self.vocabulary = lexemes[head], vocabulary
        self.kinds = {lexemes[index].kind for index in inside[:-1]}
        bars = [index for index in inside if lexemes[index].kind == "BAR"]
        self.bar = bars[-1] if len(bars) % 2 else self.closer
        self.subject, self.given = self.words(opener, self.bar), self.words(self.bar, self.closer)
        relations = [index for index in inside if lexemes[index].kind == "RELATION"]
        self.compares = any(index < self.bar for index in relations)
        self.given_an_event = any(index > self.bar and lexemes[index].text != "=" for index in relations)

    def words(self, start: int, end: int) -> list[str]:
        return [lexeme.text for lexeme in self.lexemes[start:end] if lexeme.kind in ("WORD", "NUMBER")]

    def has_data(self, words: list[str]) -> bool:
        known = (*self.vocabulary.constants, *self.vocabulary.parameters, "2")  # the 2 of a given variance
        return any(word not in known for word in words)

    def rewrite(self) -> None:
        name, vocabulary = self.word.text, self.vocabulary
        stem = name.partition("_")[0]
        only_names = self.kinds <= {"WORD", "_COMMA", "BAR"} and self.opener == self.head + 1
        if stem in MOMENTS and self.given:
            self.moment(stem)
        elif stem == "P" and self.compares:
            self.probability()
        elif name == "L" and only_names and self.density() == "likelihood":  # although L may also be the loss
            self.name_density("likelihood")
        elif name in vocabulary.functions or vocabulary.distribution(name) and len(self.subject) > 1:
            return
        elif name in vocabulary.labels and only_names:
            del self.lexemes[self.opener : self.closer + 1]
        elif (self.given and not self.compares or only_names) and (density := self.density()):
            self.name_density(density)

    def check_given(self) -> None:
        """Our laws are conditional on the whole sample or on none of it."""
        if self.given_an_event or any(word.startswith("x_new") for word in self.given):
            raise Unreadable("What is given may not be an event or a further observation", self.word.place)

    def law(self) -> str:
        self.check_given()
        if clash := [word for word in self.given if word in self.vocabulary.parameters]:
            raise Unreadable(f"An expectation given {clash[0]} is not read. Write its formula", self.word.place)
        return "posterior" if self.has_data(self.given) or not self.given else "prior"

    def moment(self, stem: str) -> None:
        law = self.law()
        if law == "posterior" and self.word.text.endswith(("_prior", "_data")):
            raise Unreadable(f"{self.word.text} is not conditional on the data", self.word.place)
        del self.lexemes[self.bar : self.closer]
        if self.words(self.head + 1, self.opener) == ["pi"]:
            del self.lexemes[self.head + 1 : self.opener]
        self.word.text = f"{stem}_{law}"

    def probability(self) -> None:
        """P(relation) is E[Indicator(relation)]."""
        law = "prior" if self.word.text == "P_prior" else self.law()
        opener, closer = self.lexemes[self.opener], self.lexemes[self.closer]
        relation = self.lexemes[self.opener + 1 : self.bar]
        for index in outermost(relation, 0):
            if relation[index].kind == "_COMMA":
                relation[index].kind = "_AND"
        mean, event = (replace(self.word, text=text) for text in (f"E_{law}", "Indicator"))
        self.lexemes[self.head : self.closer + 1] = [
            mean,
            opener,
            event,
            replace(opener),
            *relation,
            closer,
            replace(closer),
        ]

    def density(self) -> str | None:
        """The name of the density that this stands for, as claims spell it."""
        name, parameters = self.word.text, self.vocabulary.parameters
        own = [word for word in self.subject if word in parameters]
        given = [word for word in self.given if word in parameters]
        if not self.subject or not parameters:
            return None
        if name == "L" and name not in self.vocabulary.constants and (own or given):
            others = [word for word in self.subject if word not in parameters]
            if self.given or not others or others[0].partition("_")[0] in self.vocabulary.sequences:
                return "likelihood"
            return None
        part = [] if len(own) == len(parameters) else [*own, *(["given", *given] if given else [])]
        if own == self.subject and self.has_data(self.given):
            return "_".join(["posterior", *part])
        if own == self.subject and (self.given or name in ("pi", "p") and name not in self.vocabulary.names):
            return "_".join(["prior", *part])
        if given and not own:
            return "likelihood"
        if self.has_data(self.given) and len(self.subject) == 1 and not own:
            return "predictive"
        return None

    def name_density(self, density: str) -> None:
        self.check_given()
        start = self.head
        if density == "likelihood" and any(word.endswith(("_i", "_j")) for word in self.subject):
            # Only the product of f(x_i|theta) over the sample is the likelihood.
            series = [i for i in range(start) if self.lexemes[i].text.startswith("prod:")]
            if not series or max(outermost(self.lexemes, series[-1] + 2)) != start - 1:
                raise Unreadable("Write out the density of this observation", self.word.place)
            start = series[-1]
        self.lexemes[start : self.closer + 1] = [Lexeme("WORD", density, self.word.place)]
