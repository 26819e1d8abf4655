"""The expected loss of each arm, at a million visitors an arm, beside a million draws from the posterior.

Run `python benchmarks/choices.py`, or give the visitors: `python benchmarks/choices.py 1000000000`.
Each row has several trials, whose arms differ by 0.3 to 100 standard errors. Every arm of every trial is timed once, so
no value is recalled. Times are processor times, and leave out deriving and compiling the formula, which are done once.
"""

import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special  # noqa: F401  (so that no value is charged for loading it)

from derive import Problem

GAPS = (0.3, 2, 12, 100)  # between one arm and the next, in standard errors
DRAWS = 1_000_000


@dataclass(frozen=True)
class Outcome:
    likelihood: str
    prior: str
    means: tuple[float, ...]
    variance: Callable[[float], float]
    draws: Callable[[np.random.Generator, int, float], Any]  # from the posterior, given the size and the total
    statistic: str = "s"


OUTCOMES = {
    "binary": Outcome(
        "Bernoulli({})",
        "Beta(2, 38)",
        (0.0001, 0.05, 0.5),
        lambda mean: mean * (1 - mean),
        lambda random, n, s: random.beta(2 + s, 38 + n - s, DRAWS),
    ),
    "count": Outcome(
        "Poisson({})",
        "Gamma(shape=2, rate=1)",
        (0.001, 3),
        lambda mean: mean,
        lambda random, n, s: random.gamma(2 + s, 1 / (1 + n), DRAWS),
    ),
    "exponential": Outcome(
        "Exponential(rate={})",
        "Gamma(shape=2, rate=1)",
        (40,),
        lambda mean: mean**2,
        lambda random, n, s: random.gamma(2 + n, 1 / (1 + s), DRAWS),
    ),
    "normal": Outcome(
        "Normal(mean={}, sd=5)",
        "Normal(mean=0, sd=100)",
        (20,),
        lambda mean: 25,
        lambda random, n, s: random.normal(s / (n + 0.0025), 5 / np.sqrt(n + 0.0025), DRAWS),
        "xbar",
    ),
}


def problem_of(outcome: Outcome, arms: str) -> Problem:
    best = f"max({', '.join(f'p_{arm}' for arm in arms)})"
    return Problem(
        likelihood={arm: outcome.likelihood.format(f"p_{arm}") for arm in arms},
        prior={f"p_{arm}": outcome.prior for arm in arms},
        choices={arm: f"{best} - p_{arm}" for arm in arms},
    )


def trials(outcome: Outcome, arms: str, size: int) -> Iterator[tuple[float, dict[str, int]]]:
    """The gap, and the total of each arm."""
    for mean in outcome.means:
        for gap in GAPS:
            step = gap * np.sqrt(2 * outcome.variance(mean) * size)
            yield gap, {arm: round(mean * size + i * step) for i, arm in enumerate(arms)}


def values_of(outcome: Outcome, totals: dict[str, int], size: int) -> dict[str, Any]:
    divisor = size if outcome.statistic == "xbar" else 1
    sizes = {f"n_{arm}": size for arm in totals}
    return sizes | {f"{outcome.statistic}_{arm}": total / divisor for arm, total in totals.items()}


def report(name: str, arms: str, size: int) -> None:
    outcome, random = OUTCOMES[name], np.random.default_rng(1)
    problem = problem_of(outcome, arms)
    formulas = [getattr(problem, f"expected_loss_{arm}") for arm in arms]
    seconds, sampling, errors = {gap: list[float]() for gap in GAPS}, [], []
    for formula in formulas:
        formula(**values_of(outcome, {arm: 20 + i for i, arm in enumerate(arms)}, 100))
    for gap, totals in trials(outcome, arms, size):
        start = time.process_time()
        draws = np.array([outcome.draws(random, size, total) for total in totals.values()])
        sampled = (draws.max(0) - draws).mean(1)
        sampling.append((time.process_time() - start) / len(arms))
        for formula, estimate in zip(formulas, sampled, strict=True):
            start = time.process_time()
            value = formula(**values_of(outcome, totals, size))
            seconds[gap].append(time.process_time() - start)
            errors.append(float(abs(estimate / value - 1)))
    *near, far = seconds.values()
    times = np.median([*near, far]), np.max(near), max(far), np.median(sampling)
    print(f"| {name} | {len(arms)} | {' | '.join(f'{t:.3f}' for t in times)} | {np.median(errors):.0e} |", flush=True)


def main(size: int) -> None:
    print("| outcome | arms | median | slowest, to 12 s.e. | slowest, at 100 s.e. | sampling | its error |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name in OUTCOMES:
        for arms in ("AB", "ABC", "ABCDE"):
            report(name, arms, size)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
