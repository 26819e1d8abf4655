"""The names and letters that papers give to losses and estimands."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import permutations

import sympy as sp

from derive.calculus.integrals import integrate
from derive.catalogue import LOSSES
from derive.core.nodes import IMPLICIT
from derive.errors import DeriveError
from derive.model.loss_keys import A
from derive.model.model_keys import THETA
from derive.present.display.notation import Math, name_latex
from derive.problem import Problem
from derive.study.problem_file import ProblemFile
from derive.syntax import read_expression

_LOSS_WORDS = {
    "linex": "LINEX",
    "stein": "Stein's",
    "degroot": "DeGroot",
    "k-loss": "K",
    "zero-one": "zero\N{EN DASH}one",
    "higgins-tsokos": "Higgins\N{EN DASH}Tsokos",
    **{name: name.title() for name in ("poisson", "hellinger", "huber", "esscher")},
}
_LOSS_LETTERS = {"general-entropy": "G", "weighted-squared": "W", "k-loss": "K", "stein": "St", "quartic": "Q4"}
_FUNCTION_LETTERS = {"reliability": "S", "hazard": "h"}
_ESTIMAND_LETTERS = ("g", "tau", "eta", "xi")


def asked_quantities(words: str | Iterable[str]) -> list[str]:
    """Names as a user may type them: with capitals, hyphens, or commas between several. A choice keeps its spelling."""
    typed = [name.strip() for word in ([words] if isinstance(words, str) else words) for name in word.split(",")]
    return [name if name.startswith("expected_loss_") else name.lower().replace("-", "_") for name in typed]


def asked_quantity(word: str) -> str:
    """The same, where there is room for only one."""
    first, *others = asked_quantities(word)
    if others:
        raise DeriveError(f"Name one quantity here, not the list {word!r}.")
    return first


def catalogue_name(problem: Problem) -> str | None:
    """That of its loss, even if the loss was typed out."""
    s = problem.statement
    if s.loss_name in LOSSES:
        return s.loss_name
    return _plain_losses().get(s.loss.xreplace({s.estimand_symbol: THETA, s.action: A}))


@cache
def _plain_losses() -> dict[sp.Expr, str]:
    return {read_expression(loss.formula): name for name, loss in LOSSES.items() if not loss.assume}


def loss_words(problem: Problem) -> str | None:
    """The words before "loss", if it is one of the catalogue's."""
    if (name := catalogue_name(problem)) is None:
        return None
    words = _LOSS_WORDS.get(name) or " ".join(_LOSS_WORDS.get(word, word) for word in name.split("-"))
    return f"{words} error" if words.endswith(("squared", "absolute")) else words


def loss_letters(problems: Sequence[Problem]) -> dict[str, str]:
    """A subscript for each loss, by its name: S, L, G. One with no name, or with another's letters, has its number."""
    names = {problem.loss_name: catalogue_name(problem) or "" for problem in problems}
    if len(names) == 1:
        return dict.fromkeys(names, "")
    letters = {
        loss: _LOSS_LETTERS.get(name) or "".join(word[:1].upper() for word in name.split("-"))
        for loss, name in names.items()
    }
    uses = Counter(letters.values())
    return {
        loss: own if own and uses[own] == 1 else f"{own}{number}"
        for number, (loss, own) in enumerate(letters.items(), 1)
    }


def estimand_meaning(problem: Problem) -> str | None:
    """The word "reliability" or "hazard", if the estimand is that function of the one sample's law at a fixed time."""
    sample, time = problem.sample, _time_in(problem)
    if sample is None or time is None or sample.observation.discrete or sample.tails.survival.has(*IMPLICIT):
        return None
    law, survival = sample.observation, sample.tails.survival
    for meaning, function in (("reliability", survival), ("hazard", law.density / survival)):
        ratio = function.xreplace({law.variable: time}) / problem.statement.estimand
        if sp.powsimp(sp.together(ratio)) == 1:
            return meaning
    return None


def stress_and_strength(problem: Problem) -> tuple[str, str] | None:
    """The keys of two samples, if the estimand is the probability that one of the first is below one of the second."""
    estimand = problem.statement.estimand
    if len(problem.samples) != 2 or estimand.is_Symbol or not estimand.is_rational_function():
        return None
    for stress, strength in permutations(problem.samples.values()):
        law, other = stress.observation, strength.observation
        if law.discrete or (law.low, law.high) != (other.low, other.high) or strength.tails.survival.has(*IMPLICIT):
            return None
        chance = integrate(law.density * strength.tails.survival, law.variable, law.low, law.high, stress.facts)
        if chance is not None and sp.cancel(chance - estimand) == 0:
            return stress.key, strength.key
    return None


def _time_in(problem: Problem) -> sp.Symbol | None:
    """The one symbol of the estimand that is not the model's."""
    s = problem.statement
    own = [v for v in s.estimand.free_symbols if v.name not in s.model_names and v not in s.new_observations.values()]
    return own[0] if len(own) == 1 else None


def estimand_latex(file: ProblemFile) -> dict[sp.Expr, Math]:
    """The symbol of each estimand: its own; S(t) or h(t); or else g, or g_1, g_2. `notation` may rename these g's."""
    problems = {problem.statement.estimand: problem for problem in file.problems}
    notation, taken = file.problems[0].statement.notation, {name.partition("_")[0] for name in file.symbols}
    letter = next((name for name in _ESTIMAND_LETTERS if name not in taken), "varphi")
    functions = [estimand for estimand in problems if not estimand.is_Symbol]
    symbols = {estimand: Math(name_latex(estimand.name)) for estimand in problems if estimand.is_Symbol}
    for number, estimand in enumerate(functions, 1):
        suffix = f"_{number}" if len(functions) > 1 else ""
        usual = _FUNCTION_LETTERS.get(estimand_meaning(problems[estimand]) or "")
        chosen = notation.get(f"g_{number}") or notation.get(f"g{suffix}")
        if usual and (chosen or usual not in taken):
            symbols[estimand] = Math(f"{name_latex(chosen or usual)}({name_latex(str(_time_in(problems[estimand])))})")
        else:
            symbols[estimand] = Math(name_latex(chosen or notation.get("g", letter) + suffix))
    return symbols
