"""The joint law of the unknowns, of which one parameter is the simplest case.

It is kept as weighted kernels. Integrating the variables out in some order makes it a chain of conditional laws; and
integrating out all but one, in closed form, gives that one's marginal law.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import sympy as sp

from derive.calculus.abbreviations import Names, resolved
from derive.calculus.facts import Facts, between
from derive.calculus.kernels import Beta
from derive.calculus.tidy import tidy
from derive.core.law import Law
from derive.core.symbols import indicator
from derive.model.chain import Chain
from derive.model.components import Component, closed_range, with_powers_joined
from derive.model.counts import count_law, mean_in_full, panjer_counts
from derive.model.joint_kernel import JointKernel, positive_parameters
from derive.model.measure import Measure, measure_of
from derive.model.probability_law import Branch, ProbabilityLaw


@dataclass(frozen=True, eq=False)
class JointLaw(JointKernel):
    is_derived: bool = False  # from another, which is known to be proper
    _found: dict[object, ProbabilityLaw | None] = field(default_factory=dict, init=False)
    _narrower: dict[tuple[Law, ...], "JointLaw"] = field(default_factory=dict, init=False)

    def observing(self, wanted: Container[sp.Symbol]) -> "JointLaw":
        """The law of the parameters, and of only those further observations that are wanted."""
        laws = tuple(law for law in self.observations if law.variable in wanted)
        if laws != self.observations and laws not in self._narrower:
            self._narrower[laws] = replace(self, observations=laws)
        return self._narrower.get(laws, self)

    def is_continuous_in(self, variable: sp.Symbol) -> bool:
        if variable in self.variables:
            return not any(term.fixes(variable) for term in self.terms)
        return not next(law for law in self.observations if law.variable == variable).discrete

    def chain(self, first: Sequence[sp.Symbol] = (), last: sp.Symbol | None = None) -> ProbabilityLaw:
        """The whole law. Of the variables that have a closed integral, those in `first` are integrated out first."""
        if len(self.unknowns) == 1:
            return self.marginal(self.variables[0])  # type: ignore[return-value]
        order = tuple(v for v in dict.fromkeys((*first, *self.variables)) if v in self.variables and v != last)
        if (order, last) not in self._found:
            source = self if order == self.variables else self.abbreviated
            self._found[order, last] = source._chain(order)
        return self._found[order, last]  # type: ignore[return-value]

    def marginal(self, variable: sp.Symbol) -> Measure | None:
        """The law of one unknown; None unless the others can be integrated out in closed form."""
        if variable not in self._found:
            if variable in self.variables:
                self._found[variable] = (self if len(self.variables) == 1 else self.abbreviated)._marginal(variable)
            elif self.is_continuous_in(variable):
                self._found[variable] = self.absorbed()._marginal(variable)
            else:
                self._found[variable] = self._marginal_count(variable)
        return self._found[variable]  # type: ignore[return-value]

    def named_marginal(self, variable: sp.Symbol) -> Measure | None:
        """The marginal law, if it is made of kernels that have names."""
        found = self._marginal(variable, elementary=True)
        return found if found and all(component.match for component in found.components) else None

    def predictive(self) -> ProbabilityLaw | None:
        """The law of several further observations, with the parameters integrated out, where that is closed."""
        if not any(law.discrete for law in self.observations):
            law = self.absorbed().chain(self.variables)
            outermost = ({link.variable for link in b.links[: len(self.observations)]} for b in law.branches)
            return law if all(found.isdisjoint(self.variables) for found in outermost) else None
        groups = [[v for v in self.variables if law.density.has(v)] for law in self.observations]
        if not (all(law.discrete for law in self.observations) and self.are_independent(groups)):
            return None
        marginals = [self.marginal(law.variable) for law in self.observations]
        if any(marginal is None for marginal in marginals):
            return None
        links = tuple(marginal.components[0] for marginal in marginals if marginal)
        conditions = self.observing(()).chain().conditions
        return Chain((Branch(links),), conditions, {}, Facts(c.relation for c in conditions))

    @cached_property
    def abbreviated(self) -> "JointLaw":
        """The same law, known to be proper. Where it is a product of named laws, their parameters have short names."""
        if self.is_derived:
            return self
        law = self.observing(()).chain()
        links = law.branches[0].links
        if len(self.terms) > 1 or not all(map(_is_standard, links)):
            return replace(self, conditions=law.conditions, is_derived=True)
        kernel = sp.Mul(*(link.kernel / link.mass.as_independent(*self.variables, as_Add=False)[1] for link in links))
        # The powers of links that depend on each other are spelt out, since names would hide that they cancel.
        full = {name: value for name, value in resolved(law.definitions).items() if not value.is_number}
        tied = [variable for block in self._blocks if len(block) > 1 for variable in block]
        powers = (factor.as_base_exp() for factor in sp.Mul.make_args(with_powers_joined(kernel)))
        kernel = sp.Mul(*(base ** (power.xreplace(full) if base.has(*tied) else power) for base, power in powers))
        fixed = {link.variable: (link.low, link.high) for link in links} if len(links) == 1 else self.terms[0].box
        term = replace(self.terms[0], kernel=kernel, box=fixed)
        implied = (*self.implied, *positive_parameters(links, self.facts))
        return replace(
            self, terms=(term,), conditions=law.conditions, names=law.definitions, implied=implied, is_derived=True
        )

    def absorbed(self) -> "JointLaw":
        """The same law, with each further observation that has a density taken as one more variable."""
        short, laws = self.abbreviated, [law for law in self.observations if not law.discrete]
        terms = short.terms
        for law in laws:
            factor = law.density * indicator(sp.And(*between(law.low, law.variable, law.high)))
            wider = (replace(term, box={**term.box, law.variable: (-sp.oo, sp.oo)}) for term in terms)
            terms = tuple(term.times(factor).tightened(short.facts) for term in wider)
        variables = (*(law.variable for law in laws), *self.variables)
        counts = tuple(law for law in self.observations if law.discrete)
        return replace(short, variables=variables, terms=terms, observations=counts, is_derived=True)

    def _marginal_count(self, variable: sp.Symbol) -> Measure | None:
        law = next(law for law in self.observations if law.variable == variable)
        mixing = self.observing(()).chain()
        if sp.Tuple(law.low, law.high).has(*self.variables):
            return None
        inside = Facts(c.relation for c in mixing.conditions).given(*closed_range(law.low, variable, law.high))
        mass, _ = mean_in_full(mixing, law.density, inside)
        counts = panjer_counts(law, mixing.inside(mixing.facts))
        component = count_law(replace(law, density=tidy(mass, inside)), counts, mixing)
        return measure_of(component, mixing.conditions, Names(self.taken))


def _is_standard(link: Component) -> bool:
    return link.match is not None and not (isinstance(link.match.kernel, Beta) and link.match.kernel.z != 0)
