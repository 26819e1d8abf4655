"""Proof for any model: the expectations stay opaque, and only linearity and the tower rule are used."""

import sympy as sp

from derive.calculus.facts import Facts, relation_of
from derive.calculus.products import separate
from derive.core.symbols import Expect, symbol
from derive.syntax.indexed import Subscripted
from derive.verify.case import Case
from derive.verify.proof import proves_equal


def proves_for_any_model(case: Case) -> bool:
    quantities, claim = case.quantities, case.claim
    sides = sp.Tuple(claim.quantity, claim.formula)
    rules = {s: _rule(case, s.name) for s in sides.free_symbols if s.name in quantities.names}
    model = quantities.problem.model
    laws = (part for term in model.prior_terms for part in (term.kernel, term.weight))
    of_model = sp.Tuple(model.likelihood, *laws).free_symbols - {*quantities.parameters}
    further = quantities.problem.statement.new_observations.values()
    if len(quantities.parameters) > 1 or claim.where or None in rules.values():
        return False
    if sides.has(sp.Sum, sp.Integral, Subscripted, *further, *of_model):
        return False
    means = _Means(case)
    left, right = (means.opened(side.xreplace(rules)) for side in sides)
    return proves_equal(left, right, case.region.facts.given(*means.signs))


def under_the_prior(expr: sp.Expr) -> sp.Expr:
    return expr.replace(Expect, lambda body, _: Expect(body, "prior"))


def _rule(case: Case, name: str) -> sp.Expr | None:
    """The quantity in expectations, as it is for any model."""
    if name not in case.quantities.entries:
        return None
    problem, quantity = case.quantities.entries[name]
    if problem.statement.choices:
        return None
    kind = quantity.name
    if kind == "expected_loss":
        return Expect(problem.statement.incurred_loss)
    if kind in ("estimator", "posterior_risk"):
        return getattr(problem, kind).rule
    if kind not in ("prior_estimator", "prior_risk", "bayes_risk", "information_gain", "evsi"):
        return None
    after = problem.estimator.rule if kind == "prior_estimator" else problem.posterior_risk.rule
    if after is None:
        return None
    before = under_the_prior(after)
    average = Expect(after, "data")
    return {"bayes_risk": average, "information_gain": 1 - average / before, "evsi": before - average}.get(kind, before)


class _Means:
    """Gives each distinct expectation a symbol."""

    def __init__(self, case: Case) -> None:
        problem = case.quantities.problem
        self.theta, self.facts = case.quantities.parameters[0], case.region.facts
        self.inside: Facts = self.facts.given(*(c.relation for c in problem.model.space))
        self.names: dict[Expect, sp.Symbol] = {}
        self.signs: list[sp.Basic] = []

    def opened(self, expr: sp.Expr) -> sp.Expr:
        return expr.replace(Expect, lambda body, under: self._linear(body, under.name))

    def _linear(self, body: sp.Expr, under: str) -> sp.Expr:
        if under != "data":
            terms = separate(body, self.theta, self.inside)
            return sp.Add(*(c * self._name(Expect(f, under)) if f != 1 else c for f, c in terms.items()))
        posterior = {name: mean for mean, name in self.names.items() if mean.under == "posterior"}
        total = sp.S.Zero
        for term in sp.Add.make_args(sp.expand(body)):
            constant, varying = term.as_independent(*posterior, as_Add=False) if posterior else (term, 1)
            if varying in posterior:  # the tower rule
                total += constant * self._name(Expect(posterior[varying].body, "prior"))
            else:
                total += constant * (1 if varying == 1 else self._name(Expect(varying, "data")))
        return total

    def _name(self, mean: Expect) -> sp.Symbol:
        mean = Expect(mean.body.replace(_is_even_power, _with_one_sign), mean.under)
        if mean not in self.names:
            name = self.names[mean] = symbol(f"mean#{len(self.names)}")
            if mean.under != "data" and len(signs := self.inside.signs(mean.body)) == 1:
                self.signs.append(relation_of(name, signs))
        return self.names[mean]


def _is_even_power(expr: sp.Basic) -> bool:
    return expr.is_Pow and bool(expr.exp.is_even)


def _with_one_sign(power: sp.Expr) -> sp.Expr:
    """(a - theta)^2 and (theta - a)^2 alike."""
    return (-power.base) ** power.exp if power.base.could_extract_minus_sign() else power
