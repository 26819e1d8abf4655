"""Reads the table of one claim. What cannot be read in full is refused, with the fix."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from typing import Any, cast

import sympy as sp

from derive.core.symbols import Expect, conjuncts, symbol
from derive.errors import DeriveError
from derive.study.keys import as_list, as_text, by_symbol, exact_number, known_keys
from derive.syntax import read_expression, read_name, read_relation
from derive.syntax.clauses import Member, bare, has_left_side, split_clauses, without_prose_around_math
from derive.syntax.names import is_short
from derive.syntax.scanner import looks_like_latex
from derive.verify.chains import is_only_a_name, link_of, proportional_members, subject_of
from derive.verify.claims import SHAPES, Claim, Kind, Link
from derive.verify.glossary import Glossary
from derive.verify.quantities import LIKELIHOOD, Quantities
from derive.verify.trees import with_values, worked_out

_SAYING = ("formula", "latex", "number", "inequality", *SHAPES)
_FOR_KINDS = {"limit": "limit", "proportional": "density", **dict.fromkeys(("given", "values", "tolerance"), "number")}
KEYS = ("label", "quantity", *_SAYING, *_FOR_KINDS, "where", "assume", "misprint", "note")
_DECIMAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?")


@contextmanager
def _within(key: str) -> Iterator[None]:
    try:
        yield
    except DeriveError as error:
        raise DeriveError(f"`{key}`: {error}") from None


class ClaimTable:
    def __init__(self, table: Mapping[str, Any], quantities: Quantities) -> None:
        self.keys, self.quantities = known_keys(table, KEYS, "the claim"), quantities
        self.glossary = Glossary(quantities)
        self.misprint, self.note = self.flag("misprint"), as_text("note", self.keys.get("note", ""))

    def flag(self, key: str) -> bool:
        if not isinstance(value := self.keys.get(key, False), bool):
            raise DeriveError(f"`{key}` is true or false, without quotes.")
        return value

    def read(self, key: str, value: Any, relation: bool = False) -> sp.Basic:
        if isinstance(value, sp.Basic):
            return read_relation(value) if relation else read_expression(value)
        text = as_text(key, value)
        with _within(key):
            read = self.glossary.relation if relation else self.glossary.formula
            return worked_out(read(text, looks_like_latex(text)))

    def known(self, key: str, value: Any, relation: bool = False) -> sp.Basic:
        self.glossary.require_known(found := self.read(key, value, relation), f"`{key}`")
        return found

    def links(self) -> list[Link]:
        saying = [key for key in _SAYING if key in self.keys]
        if len(saying) != 1:
            raise DeriveError(f"A claim has exactly one of the keys {', '.join(_SAYING)}.")
        (key,), value = saying, self.keys[saying[0]]
        if ("quantity" in self.keys) == (key == "inequality"):
            raise DeriveError("A claim needs a `quantity`, such as estimator; an `inequality` holds its own.")
        claim = self.outline(key)
        links: list[Link]
        if key in SHAPES:
            links = [(replace(claim, kind=cast(Kind, key), variable=self.variable(key, as_text(key, value), claim)),)]
        elif key == "number":
            links = [(self.number(claim, as_text(key, value)),)]
        else:
            links = [(claim,)] if key == "inequality" else self.equation(claim, key, value)
        for extra, kind in _FOR_KINDS.items():
            if extra in self.keys and all(link[0].kind != kind for link in links):
                raise DeriveError(f"The key `{extra}` belongs to a claim about a {kind}, and this is none.")
        return links

    def outline(self, key: str) -> Claim:
        """The claim without what it says of its quantity."""
        keys, glossary = self.keys, self.glossary
        where = {symbol(name): self.replacement(text) for name, text in by_symbol("where", keys).items()}
        quantity = self.inequality() if key == "inequality" else self.read("quantity", keys["quantity"])
        # An expectation may bring in a symbol of its own, as E[theta^k] does.
        glossary.known |= {s.name for mean in quantity.atoms(Expect) for s in mean.free_symbols if is_short(s.name)}
        glossary.require_known(sp.Tuple(*where), "`where`")
        if any(name.name in self.quantities.names or value.is_infinite for name, value in where.items()):
            raise DeriveError("`where` puts a finite expression in place of a symbol. For infinity, use `limit`.")
        glossary.require_known(quantity, "`inequality`" if key == "inequality" else "`quantity`")
        glossary.known |= {s.name for value in where.values() for s in value.free_symbols}
        assume = tuple(self.known("assume", text, relation=True) for text in as_list(keys.get("assume", [])))
        return Claim("inequality" if key == "inequality" else "formula", quantity, where, assume)

    def replacement(self, value: Any) -> sp.Expr:
        """The right side of a `where`, in which a new name such as xbar is a plain symbol."""
        with _within("where"):
            source = value if isinstance(value, sp.Basic) else as_text("where", value)
            return read_expression(source, expectations=True, names=self.glossary.known)

    def inequality(self) -> sp.Basic:
        relation = self.read("inequality", self.keys["inequality"], relation=True)
        if not all(hasattr(part, "lts") for part in conjuncts(relation)) or not relation.free_symbols:
            raise DeriveError("An `inequality` compares quantities by <, <=, > or >=, as in 0 < information_gain < 1.")
        return relation

    def equation(self, claim: Claim, key: str, value: Any) -> list[Link]:
        if isinstance(value, sp.Basic):
            return [self.link(claim, self.known(key, value), "", self.flag("proportional"))]
        text = without_prose_around_math(as_text(key, value))
        latex, clauses = key == "latex" or looks_like_latex(text), split_clauses(text)
        if not clauses.chains:
            raise DeriveError(f"`{key}` is empty.")
        chain, *trailing = clauses.chains
        claim = self.defined(claim, trailing, latex)
        try:
            beside = tuple(self.glossary.relation(part, latex) for part in clauses.conditions)
        except DeriveError as error:
            advice = 'What follows the formula is read as conditions. Put them in `assume`, as in ["a > 0", "b > 0"].'
            raise DeriveError(f"{advice} {error}") from None
        self.glossary.require_known(sp.Tuple(*beside), f"`{key}`")
        claim = replace(claim, beside=beside)
        members = list(zip(chain, proportional_members(chain, self.flag("proportional")), strict=True))
        if has_left_side(chain):
            claim, members = self.named(claim, chain, key, latex), members[1:]
        said = [(member, loose) for member, loose in members if not is_only_a_name(member, self.glossary, latex)]
        return [
            self.member(claim, member, loose, key, latex, member is chain[0] and len(chain) > 1)
            for member, loose in said or members
        ]

    def defined(self, claim: Claim, trailing: list[tuple[Member, ...]], latex: bool) -> Claim:
        """Takes in the definitions after the formula. One for a constant of the problem is a substitution."""
        definitions = [self.glossary.definition(chain, latex) for chain in trailing]
        constants = self.quantities.symbols - self.quantities.data.statistics
        for chain, definition in zip(trailing, definitions, strict=True):
            if definition is None:
                raise DeriveError(
                    f"A claim is one chain, and then definitions of names, but {bare(chain[0].text)} is not a name. "
                    "Give each further equation a claim of its own."
                )
            if definition.name not in constants:
                self.glossary.definitions[definition.name] = definition
        for definition in (d for d in definitions if d and d.name in constants):
            value = worked_out(self.glossary.formula(str(definition.bodies[-1]), latex)) ** (1 / definition.power)
            self.glossary.known |= {s.name for s in value.free_symbols}
            claim = replace(claim, where=claim.where | {symbol(definition.name): value})
        return claim

    def named(self, claim: Claim, chain: tuple[Member, ...], key: str, latex: bool) -> Claim:
        """The left side is the paper's name for the quantity. That of a density may say which marginal is meant."""
        name, densities = bare(chain[0].text), self.quantities.densities
        if name in self.quantities.names and symbol(name) != claim.quantity:
            raise DeriveError(f"The left side of `{key}` is {name}, and `quantity` is something else.")
        subject = subject_of(chain, self.glossary, latex)
        if str(subject) in densities and densities[str(subject)].law == str(claim.quantity):
            claim = replace(claim, quantity=subject)
        return replace(claim, left_side=name)

    def member(self, claim: Claim, member: Member, proportional: bool, key: str, latex: bool, is_left: bool) -> Link:
        is_number = _DECIMAL.fullmatch(bare(member.text)) is not None
        if member.link == "near" and not is_number:
            raise DeriveError("An approximation cannot be judged. End the claim before it, or state it as a `limit`.")
        with _within(key):
            written = self.glossary.formula(
                member.text.strip(), latex, str(claim.quantity) in self.quantities.densities
            )
        if is_left and self.glossary.unknown(written):
            raise DeriveError(
                "The left side may be one name, such as R(alpha, beta). Otherwise give the right side alone; "
                "`quantity` says what the left side is."
            )
        if claim.quantity == symbol("predictive") and len(own := self.glossary.unknown(written)) == 1:
            (further,) = self.quantities.density("predictive").variables
            written = written if written.has(further) else with_values(written, {symbol(own[0]): further})
        self.glossary.require_known(written, f"`{key}`")
        return self.link(claim, written, bare(member.text) if is_number else "", proportional)

    def link(self, claim: Claim, written: sp.Expr, number: str, proportional: bool) -> Link:
        is_density = str(claim.quantity) in self.quantities.densities
        if proportional and not is_density:
            raise DeriveError("The key `proportional`, like \\propto, belongs to a claim about a density.")
        if "." in number and "limit" not in self.keys:  # a rounded number, if every symbol turns out to have a value
            return (self.number(replace(claim, formula=worked_out(written), written=written), number),)
        if "limit" in self.keys:
            claim = self.limit(claim, written)
        elif is_density:
            claim = replace(claim, kind="density", proportional=proportional or claim.quantity == LIKELIHOOD)
        return link_of(claim, written)

    def limit(self, claim: Claim, written: sp.Expr) -> Claim:
        limit = by_symbol("limit", self.keys)
        if len(limit) != 1:
            raise DeriveError('A limit is in one symbol, as in limit = { beta = "oo" }.')
        ((name, end),) = limit.items()
        variable, target = self.variable("limit", name, claim), self.known("limit", end)
        if written.has(variable) or target.has(variable):
            raise DeriveError(f"A limit in {variable} cannot itself hold {variable}.")
        return replace(claim, kind="limit", variable=variable, target=target)

    def variable(self, key: str, name: str, claim: Claim) -> sp.Symbol:
        self.glossary.require_known(variable := read_name(name), f"`{key}`")
        if variable in claim.where and not sp.Tuple(*claim.where.values()).has(variable):
            raise DeriveError(f"`where` replaces {variable}, so `{key}` cannot vary it.")
        return variable

    def number(self, claim: Claim, text: str) -> Claim:
        if not _DECIMAL.fullmatch(text) or len(text) > 60:
            raise DeriveError(f"`number` takes a decimal as printed, such as 0.0463428, not {text!r}.")
        own = {name: self.value(name, value) for name, value in by_symbol("values", self.keys).items()}
        # The claim's own statistics set aside the file's observations.
        if own.keys() & self.quantities.data.names and not any(isinstance(value, tuple) for value in own.values()):
            shared = {name: v for name, v in self.quantities.file.values.items() if not isinstance(v, tuple)}
        else:
            shared = self.quantities.file.values
        observations = {name: value for name, value in (shared | own).items() if isinstance(value, tuple)}
        values = {symbol(name): value for name, value in (shared | own).items() if name not in observations}
        given = self.known("given", self.keys["given"], relation=True) if "given" in self.keys else None
        if given is not None and not isinstance(given, sp.Eq):
            raise DeriveError('`given` is one equation, as in given = "risk_range = 0.05".')
        claim = replace(claim, kind="number", printed=Decimal(text), values=values, observations=observations)
        return replace(claim, given=given, tolerance=self.tolerance(text))

    def value(self, name: str, value: Any) -> sp.Expr | tuple[sp.Expr, ...]:
        if isinstance(value, str) or not hasattr(value, "__len__"):
            self.glossary.require_known(symbol(name), "`values`")
            return exact_number(name, value)
        if name not in (columns := self.quantities.data.sample_of):
            raise DeriveError(f"`values` has a list for {name}. The data's columns are {', '.join(columns) or 'none'}.")
        return tuple(exact_number(name, entry) for entry in value)

    def tolerance(self, printed: str) -> sp.Rational | None:
        """In the number's own units, or as a percentage of it."""
        if "tolerance" not in self.keys:
            return None
        text = as_text("tolerance", self.keys["tolerance"])
        if not _DECIMAL.fullmatch(size := text.removesuffix("%").strip()) or Decimal(size) <= 0:
            raise DeriveError('`tolerance` is a positive number, such as 0.002, or a percentage, such as "2%".')
        return sp.Rational(size) * (abs(sp.Rational(printed)) / 100 if text.endswith("%") else 1)
