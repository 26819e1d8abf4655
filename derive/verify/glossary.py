"""Reads printed formulas in a problem's symbols and the author's own definitions."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import sympy as sp

from derive.catalogue import FAMILIES
from derive.core.symbols import by_name, symbol
from derive.errors import DeriveError, nearest
from derive.syntax.clauses import Member, bare, name_parts, says_given
from derive.syntax.idioms import PERCENTAGE_POINTS
from derive.syntax.indexed import OBSERVATION_LETTERS, WHOLE_RANGE, Applied, Subscripted
from derive.syntax.reader import read_printed
from derive.syntax.vocabulary import Vocabulary
from derive.verify.quantities import Quantities
from derive.verify.raw_data import DATA_LETTERS
from derive.verify.trees import rewritten, with_arguments, with_values, worked_out

LARGEST_EXPANSION = 3000  # parts of a formula, with its definitions put in
_INDICES = ("i", "j", "k", "l")


@dataclass(frozen=True)
class Definition:
    """name^power = the last of the bodies that can be read, which is the most explicit. A_j is kept as A_."""

    name: str
    bodies: tuple[str | sp.Expr, ...]
    parameters: tuple[str, ...] = ()
    power: sp.Rational = sp.S.One
    latex: bool = True


class Glossary:
    def __init__(
        self, quantities: Quantities, definitions: Iterable[Definition] = (), more: Iterable[str] = ()
    ) -> None:
        """`more` are further symbols that a formula may use."""
        self.quantities = quantities
        self.known = {*quantities.symbols, *quantities.names, *more}
        self.definitions = self._usual() | {definition.name: definition for definition in definitions}
        self._open: list[str] = []
        self._bodies: dict[str, sp.Expr] = {}

    def _usual(self) -> dict[str, Definition]:
        r"""Where the problem has sigma2 and no sigma, \sigma^2 is sigma2. \hat\theta_{ML} is what it says."""
        found = {name[:-1]: (symbol(name), sp.S(2)) for name in self.known if re.fullmatch(r"[a-z]{3,}2", name)}
        if "x_new" in self.known:
            found |= dict.fromkeys(("xtilde", "ytilde", "Xtilde", "Ytilde", "y_new"), (symbol("x_new"), sp.S.One))
        for name, (problem, quantity) in self.quantities.entries.items():
            if quantity.name == "maximum_likelihood" and (estimand := problem.statement.estimand).is_Symbol:
                found |= {f"{estimand}hat_{label}": (symbol(name), sp.S.One) for label in ("ML", "MLE", "mle")}
        return {name: Definition(name, (body,), power=k) for name, (body, k) in found.items() if name not in self.known}

    def vocabulary(self, latex: bool, laws: bool = False, more: Iterable[str] = ()) -> Vocabulary:
        quantities, defined = self.quantities, self.definitions
        plain = {name for name in defined if not name.endswith("_")}
        return Vocabulary(
            latex,
            {*self.known, *plain, *more},
            FAMILIES if laws else (),
            printed=True,
            parameters=[parameter.name for parameter in quantities.parameters],
            constants=quantities.symbols - quantities.data.names,
            labels=quantities.data.statistics | plain,
            functions={*PERCENTAGE_POINTS, *(name for name in plain if defined[name].parameters)},
            sequences={*DATA_LETTERS, *quantities.data.sample_of, *(name[:-1] for name in defined.keys() - plain)},
        )

    def formula(self, text: str, latex: bool, laws: bool = False) -> sp.Expr:
        """As it was written, with the definitions put in."""
        return self._tied(self._expanded(read_printed(text, self.vocabulary(latex, laws))))

    def relation(self, text: str, latex: bool) -> sp.Basic:
        return worked_out(self._tied(self._expanded(read_printed(text, self.vocabulary(latex), relation=True))))

    def unknown(self, expr: sp.Basic) -> list[str]:
        return [s.name for s in by_name(expr) if s.name not in self.known]

    def require_known(self, expr: sp.Basic, place: str) -> None:
        for name in self.unknown(expr):
            listing = f" Its symbols are {', '.join(sorted(self.known - self.quantities.names))}."
            fix = f" Define it after the formula, as in \\quad {name} = ..., or give `notation` your name for ours."
            advice = self.quantities.advice(name) or (nearest(name, self.known) or fix) + listing
            raise DeriveError(f"The problem has no symbol or quantity {name!r}, which is in {place}.{advice}")

    def definition(self, chain: Sequence[Member], latex: bool) -> Definition | None:
        """What a chain defines, if its left side is one name, a power of one, or a function of some letters."""
        head, arguments = name_parts(chain[0].text) or (chain[0].text, "")
        if len(chain) < 2 or chain[1].link != "equals" or says_given(arguments):
            return None
        vocabulary = Vocabulary(latex, self.known, printed=True)
        try:
            name, power = worked_out(read_printed(head, vocabulary)).as_base_exp()
            letters = [read_printed(part, vocabulary) for part in re.split("[,;]", _unlisted(arguments)) if part]
        except DeriveError:
            return None
        if not (name.is_Symbol and power.is_Rational and all(letter.is_Symbol for letter in letters)):
            return None
        bodies = tuple(member.text for member in chain[1:] if member.link == "equals")
        stem, _, index = name.name.rpartition("_")
        if stem and index in _INDICES and index not in self.known and name.name not in self.known:
            return Definition(f"{stem}_", bodies, (index,), power, latex)
        return Definition(name.name, bodies, tuple(letter.name for letter in letters), power, latex)

    def _tied(self, written: sp.Basic) -> sp.Basic:
        def with_range(node: sp.Basic) -> sp.Basic:
            if not isinstance(node, sp.Integral) or node.limits[0][1] != WHOLE_RANGE:
                return node
            variable = node.limits[0][0]
            return with_arguments(node, [node.function, sp.Tuple(variable, *self._range(variable))])

        return self.quantities.data.tied(rewritten(written, with_range), self.known)

    def _range(self, variable: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
        """Of a parameter, for an integral that prints no limits."""
        problem = self.quantities.problem
        if variable not in self.quantities.parameters:
            raise DeriveError(f"Give the limits of the integral over {variable}.")
        law = problem.posterior[variable.name] if len(self.quantities.parameters) > 1 else problem.posterior
        return law.low, law.high

    def _expanded(self, written: sp.Basic) -> sp.Basic:
        indices = {binder.limits[0][0] for binder in written.atoms(sp.Sum, sp.Integral)}

        def expanded(node: sp.Basic) -> sp.Basic:
            if isinstance(node, Subscripted):
                name, arguments = f"{node.name}_", node.args[1:]
            elif isinstance(node, Applied) or node.is_Symbol and node not in indices:
                name, arguments = node.name, node.args[1:]
            else:
                return node
            if name not in self.definitions or name in self._open and name in self.known:
                return node
            parameters = list(map(symbol, self.definitions[name].parameters))
            if len(arguments) == len(parameters):
                return self._as_a_statistic(
                    with_values(self._body(name), dict(zip(parameters, arguments, strict=True)))
                )
            if not all(argument.is_Symbol for argument in arguments):
                raise DeriveError(f"{name} is defined with other arguments than it has here.")
            return self._as_a_statistic(self._body(name))

        found = rewritten(written, expanded)
        if next(islice(sp.preorder_traversal(found), LARGEST_EXPANSION, None), None) is not None:
            raise DeriveError(f"With its definitions put in, the formula has more than {LARGEST_EXPANSION} parts.")
        return found

    def _as_a_statistic(self, body: sp.Expr) -> sp.Expr:
        """A name for one of our statistics is read as that statistic, which keeps the findings short."""
        with suppress(DeriveError):
            if (
                body.has(Subscripted)
                and (found := self.quantities.data.in_statistics(worked_out(self._tied(body)))).is_Symbol
            ):
                return found
        return body

    def _body(self, name: str) -> sp.Expr:
        if name in self._open:
            raise DeriveError(f"The definition of {name.rstrip('_')} goes round in a circle.")
        if name not in self._bodies:
            definition = self.definitions[name]
            self._open.append(name)
            try:
                body = self._last_readable(definition)
            finally:
                self._open.pop()
            self._bodies[name] = body if definition.power == 1 else sp.Pow(body, 1 / definition.power, evaluate=False)
        return self._bodies[name]

    def _last_readable(self, definition: Definition) -> sp.Expr:
        *rest, last = definition.bodies
        if not isinstance(last, str):
            return last
        own = [name for name in definition.parameters if name not in OBSERVATION_LETTERS]
        try:
            body = self._expanded(read_printed(last, self.vocabulary(definition.latex, more=own)))
        except DeriveError as error:
            if not rest:
                raise DeriveError(f"In the definition of {definition.name.rstrip('_')}: {error}") from None
            body = None
        if rest and (body is None or body.is_number or body.is_Symbol and self.unknown(body)):
            return self._last_readable(replace(definition, bodies=tuple(rest)))
        return body


def _unlisted(arguments: str) -> str:
    r"""With x_1, \ldots, x_n as one argument."""
    return re.sub(r"([A-Za-z])_\{?1\}?\s*,.*?…\s*,?\s*\1_\{?\w\}?", r"\1", bare(arguments))
