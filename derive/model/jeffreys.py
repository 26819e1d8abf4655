"""Jeffreys's prior: the square root of the determinant of the Fisher information of a complete sample."""

from collections.abc import Sequence

import sympy as sp

from derive.calculus.abbreviations import Names, resolved
from derive.calculus.derivatives import derivative
from derive.calculus.factoring import factored
from derive.calculus.facts import Facts
from derive.calculus.products import powers_in, product_of, separate, split_log
from derive.calculus.tidy import tidy
from derive.core.explanation import Condition, phrase
from derive.core.law import Law
from derive.core.symbols import names_in, substitute
from derive.errors import DeriveError
from derive.model.counts import count_law, panjer_counts
from derive.model.measure import measure_of, of_density
from derive.model.sample import Sample

_AS_A_KERNEL = "Give the prior as a kernel."


def jeffreys(samples: Sequence[Sample], parameters: Sequence[sp.Symbol], facts: Facts) -> sp.Expr:
    """Any other parameters count as known."""
    if not samples:
        raise DeriveError(
            "Jeffreys's prior needs the sampling distribution. Give the likelihood as a named distribution, "
            "or as the density of one observation in x."
        )
    information = sp.zeros(len(parameters))
    for sample in samples:
        information += _information(sample.observation, parameters, facts) * (sample.size if len(samples) > 1 else 1)
    determinant = tidy(information.det(method="berkowitz") if len(parameters) > 1 else information[0], facts)
    if determinant == 0:
        raise DeriveError(f"The Fisher information is singular, so Jeffreys's prior is 0 here. {_AS_A_KERNEL}")
    root, kernel = sp.sqrt(factored(determinant) if len(parameters) > 1 else determinant), sp.S.One
    for parameter in parameters:
        root, powers = powers_in(root, parameter, facts)
        kernel *= product_of(powers)
    if kernel.has(*(covariate for sample in samples for covariate in sample.covariates)):
        raise DeriveError(f"Jeffreys's prior would depend on the covariates here. {_AS_A_KERNEL}")
    return kernel


def _information(law: Law, parameters: Sequence[sp.Symbol], facts: Facts) -> sp.Matrix:
    """The mean product of each two scores."""
    x, inside = law.variable, facts.within(law.variable, law.low, law.high)
    scores = [tidy(derivative(split_log(law.density, inside), p), inside) for p in parameters]
    if len(parameters) == 1 and not sp.Tuple(law.low, law.high).has(*parameters):
        terms = separate(scores[0], x, inside)
        constant = terms.pop(sp.S.One, sp.S.Zero)
        # The score c + d*T(x) has mean 0, so E[T] = -c/d. The information is minus the mean of c' + d'*T.
        if len(terms) == 1:
            (slope,), (parameter,) = terms.values(), parameters
            if not next(iter(terms)).has(parameter):
                return sp.Matrix(
                    [factored(derivative(slope, parameter) * constant / slope - derivative(constant, parameter))]
                )
    known = tuple(Condition(relation, phrase("it is assumed"), given=True) for relation in facts.relations)
    taken = names_in(law.density, law.low, law.high, *facts.relations)
    if law.discrete:
        if (counts := panjer_counts(law, facts)) is None:
            raise DeriveError(f"The Fisher information of this law has no closed form here. {_AS_A_KERNEL}")
        data = measure_of(count_law(law, counts), known, Names(taken))
    else:
        data = of_density(law, known, taken)

    def mean(expr: sp.Expr) -> sp.Expr:
        return substitute(data.expectation(expr, data.facts)[0], resolved(data.definitions))

    upper = {(i, j): mean(scores[i] * scores[j]) for i in range(len(scores)) for j in range(i, len(scores))}
    return sp.Matrix(len(scores), len(scores), lambda i, j: upper[min(i, j), max(i, j)])
