"""Weighted kernels in several variables, and what is left when the variables are integrated out in some order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import sympy as sp

from derive.calculus.abbreviations import Definitions, Names, knowing, resolved
from derive.calculus.conditions import simplified
from derive.calculus.facts import POSITIVE, Facts, relation_of
from derive.calculus.kernels import Gamma, Gauss
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.nodes import IMPLICIT, SampleSummary
from derive.core.symbols import substitute
from derive.errors import DomainError
from derive.model.chain import MOST_DIMENSIONS, Chain, TooManyDimensions
from derive.model.components import Component, is_implicit_in, is_opaque_in
from derive.model.counts import count_law, panjer_counts
from derive.model.elimination import Term, integrated_out, is_recognised, separated, with_rates_named
from derive.model.existence import along_each_line
from derive.model.measure import Measure, in_own_symbols, normalised, with_shares
from derive.model.normalising import ConstantNames, conditional_of
from derive.model.probability_law import Branch, placed


@dataclass(frozen=True, eq=False)
class JointKernel:
    variables: tuple[sp.Symbol, ...]  # of equally good orders, the first is integrated out first
    terms: tuple[Term, ...]  # the law is proportional to their sum
    conditions: tuple[Condition, ...]
    taken: frozenset[str]  # names that an abbreviation must not have
    subject: str  # what reasons and refusals call it: posterior or prior
    observations: tuple[Law, ...] = ()  # of further observations, given the variables
    names: Definitions = field(default_factory=dict)  # the abbreviations that the terms use
    implied: tuple[sp.Basic, ...] = ()  # what the statistics satisfy by definition: facts, but not conditions

    @property
    def unknowns(self) -> tuple[sp.Symbol, ...]:
        return (*self.variables, *(law.variable for law in self.observations))

    @cached_property
    def facts(self) -> Facts:
        return knowing(self.names, Facts(condition.relation for condition in self.conditions).given(*self.implied))

    @cached_property
    def inside(self) -> Facts:
        """The facts, with the bounds on the variables that every term keeps to."""
        regions = [term.placed(self.facts) for term in self.terms]
        bounds = dict.fromkeys(relation for region in regions for relation in region.relations)
        return Facts(relation for relation in bounds if all(region.implies(relation) for region in regions))

    @cached_property
    def _blocks(self) -> list[set[sp.Symbol]]:
        """The sets of variables that are independent of each other, as no factor and no tie joins them."""
        blocks = [{variable} for variable in self.variables]
        for term in self.terms:
            for part in (*_factors(term.kernel), *term.ties):
                joined = [block for block in blocks if part.has(*block)]
                if len(joined) > 1:
                    blocks[blocks.index(joined[0])] = set().union(*joined)
                    blocks = [block for block in blocks if block not in joined[1:]]
        return blocks

    def _block_of(self, variable: sp.Symbol) -> set[sp.Symbol]:
        return next(block for block in self._blocks if variable in block)

    def are_independent(self, groups: Sequence[Sequence[sp.Symbol]]) -> bool:
        blocks = [frozenset().union(*map(self._block_of, group)) for group in groups]
        return len(self.terms) == 1 and sum(map(len, blocks)) == len(frozenset().union(*blocks))

    def _chain(self, order: Sequence[sp.Symbol]) -> Chain:
        """At each step, the first variable in the order that has a closed integral goes; failing any, the first."""
        names, branches, totals, conditions = self._names(), [], [], list(self.conditions)
        for number, whole in enumerate(self.terms, 1):

            def suffix(variable: sp.Symbol, number: int = number) -> str:
                if len(self.terms) > 1:
                    return f"_{number}"
                return f"_{self._blocks.index(self._block_of(variable)) + 1}" if len(self._blocks) > 1 else ""

            term, links = whole, list[Component]()
            while term.box:
                candidates = [v for v in order if v in term.box] or [*term.box]
                if (step := self._closed_step(term, candidates, names, suffix)) is not None:
                    link, term, names = step
                else:
                    # A sum over the rows is costly, so a variable that stands in one is integrated last.
                    variable = min(candidates, key=sp.Tuple(*term.kernel.atoms(SampleSummary)).has)
                    if (count := sum(v in self._block_of(variable) for v in term.box)) > MOST_DIMENSIONS:
                        raise TooManyDimensions.of(count)
                    link, term = integrated_out(term, variable, self.facts, names, suffix(variable), self.subject)
                links.insert(0, link)
            conditions += self._conditions_of(term, term.needs)
            if any(is_implicit_in(link.kernel, link.variable) for link in links):
                known_so_far = knowing(names.definitions, self.facts).given(*term.needs)
                proper = along_each_line(sp.S.One, Branch(tuple(links), kernel=whole.kernel), known_so_far)
                conditions += self._conditions_of(term, [proper])
            links += self._further_links(links, names)
            kernel = whole.kernel * sp.Mul(*(law.density for law in self.observations))
            branches.append(Branch(tuple(links), weight=whole.weight, kernel=kernel))
            totals.append(term.kernel)
        known = in_own_symbols(conditions, names.definitions, self.implied)
        facts = Facts(condition.relation for condition in known).given(*self.implied)
        mixture = with_shares(branches, totals, facts, names)
        facts = facts.given(*(r for branch in branches for r in positive_parameters(branch.links, facts)))
        return Chain(mixture, known, names.definitions, knowing(names.definitions, facts))

    def _further_links(self, links: Sequence[Component], names: Names) -> list[Component]:
        inside = placed(links, knowing(names.definitions, self.facts))
        return [
            count_law(law, panjer_counts(law, inside)) if law.discrete else conditional_of(law, inside, names)
            for law in self.observations
        ]

    def _marginal(self, variable: sp.Symbol, elementary: bool = False) -> Measure | None:
        """None unless all the others have closed integrals; with `elementary`, also if a special function is left."""
        names, parts, conditions = self._names(), [], list(self.conditions)
        for term in self.terms:
            others = [v for v in self.variables if v != variable]
            if len(self.terms) == 1:  # the variables of other blocks integrate to a constant
                others = [v for v in others if v in self._block_of(variable)]
                term = self._restricted(term, [*others, variable]) if len(others) + 1 < len(self.variables) else term
            names = names.copy(only_numbers=True)
            while others:
                # A search for coordinates gives up early, since failing to integrate is slow.
                candidates = (v for v in others if not elementary or is_recognised(term, v, self.facts, names))
                if (step := self._closed_step(term, candidates, names, lambda _: "")) is None:
                    return None
                _, term, names = step
                others = [v for v in others if v in term.box]
            functions = (f for f in term.kernel.atoms(sp.Function) if not isinstance(f, sp.exp | sp.log))
            if elementary and any(function.has(variable) for function in functions):
                return None
            names = names.copy(only_numbers=False)
            if len(self.variables) > 1 and not term.fixes(variable):
                inside = knowing(names.definitions, term.placed(self.facts))
                own, constant = separated(term.kernel, variable, inside, names)
                own = with_rates_named(own, variable, partial(names.name, "B"))
                term = replace(term, kernel=own * constant if len(self.terms) > 1 else own)
            part, needs = term.along(variable, self.facts)
            parts.append(part)
            conditions += self._conditions_of(term, needs)
        return normalised(parts, variable, conditions, names, self.subject, self.implied)

    def _restricted(self, term: Term, variables: Sequence[sp.Symbol]) -> Term:
        kernel = sp.Mul(*(factor for factor in _factors(term.kernel) if factor.has(*variables)))
        ties = tuple(tie for tie in term.ties if tie.has(*variables))
        return replace(term, kernel=kernel, box={v: term.box[v] for v in variables}, ties=ties)

    def _closed_step(
        self, term: Term, candidates: Iterable[sp.Symbol], names: ConstantNames, suffix: Callable[[sp.Symbol], str]
    ) -> tuple[Component, Term, ConstantNames] | None:
        """Integrates out the first of the candidates whose integral is closed. The names are left as they were."""
        for variable in candidates:
            if not is_opaque_in(term.kernel, variable) or term.fixes(variable):
                trial = names.copy()
                link, rest = integrated_out(term, variable, self.facts, trial, suffix(variable), self.subject)
                if not substitute(link.mass, resolved(trial.definitions)).has(*IMPLICIT):
                    return link, rest, trial
        return None

    def _conditions_of(self, term: Term, needs: Sequence[sp.Basic]) -> Iterator[Condition]:
        for relation in term.room:
            yield Condition(relation, phrase(f"the {self.subject} must have room between its bounds"))
        for relation in needs:
            if relation is sp.false:
                raise DomainError(f"The {self.subject} is improper: its integral diverges.")
            yield Condition(relation, phrase(f"the {self.subject} must be proper"))

    def _names(self) -> ConstantNames:
        return ConstantNames(self.taken, self.names, self.unknowns)


def positive_parameters(links: Sequence[Component], facts: Facts) -> Iterator[sp.Basic]:
    """The rate of a proper gamma law and the variance of a normal one are positive, whatever they abbreviate."""
    variables, inside = [link.variable for link in links], placed(links, facts)
    for match in (link.match for link in links if link.match and link.match.change.high is sp.oo):
        if isinstance(match.kernel, Gamma) and match.change.low == 0:
            relation = simplified(relation_of(match.kernel.rate, POSITIVE), inside)
        elif isinstance(match.kernel, Gauss) and match.change.low is -sp.oo:
            relation = simplified(relation_of(match.kernel.variance, POSITIVE), inside)
        else:
            continue
        if not relation.has(*variables):
            yield relation


def _factors(kernel: sp.Expr) -> Iterator[sp.Expr]:
    for factor in sp.Mul.make_args(kernel):
        if isinstance(factor, sp.exp):
            yield from (sp.exp(term) for term in sp.Add.make_args(factor.exp))
        else:
            yield factor
