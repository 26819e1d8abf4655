"""Time to derive an estimator: derive beside SymPy used expertly, on five posteriors by eight losses.

    python benchmarks/derivation.py [--limit SECONDS]

SymPy gets positive symbols, expands the loss, integrates term by term with meijerg=True, simplifies and solves.
Each attempt is the better of two runs with every cache cleared, timed in CPU seconds from the definitions to the
estimator, the expected loss included. Where SymPy gives no right answer, its time is what it spent, up to the limit.
"""

import argparse
import gc
import multiprocessing
import statistics
import time
from collections.abc import Callable
from functools import _lru_cache_wrapper
from itertools import product
from typing import Any

import sympy as sp
from sympy.core.cache import clear_cache

from derive import DomainError, Problem

theta, a, A, B, c, q = sp.symbols("theta a A B c q", positive=True)
VALUES = {"A": sp.Rational(11, 2), "B": sp.Rational(5, 4), "c": sp.Rational(4, 5), "q": sp.Rational(3, 2)}
REAL = sp.Symbol("theta", real=True)
POSTERIORS = {
    "gamma": ("Gamma(shape=A, rate=B)", B**A / sp.gamma(A) * theta ** (A - 1) * sp.exp(-B * theta), (theta, 0, sp.oo)),
    "inverse gamma": (
        "InverseGamma(shape=A, scale=B)",
        B**A / sp.gamma(A) * theta ** (-A - 1) * sp.exp(-B / theta),
        (theta, 0, sp.oo),
    ),
    "beta": (
        "Beta(A, B)",
        sp.gamma(A + B) / (sp.gamma(A) * sp.gamma(B)) * theta ** (A - 1) * (1 - theta) ** (B - 1),
        (theta, 0, 1),
    ),
    "normal": (
        "Normal(mean=A, sd=B)",
        sp.exp(-((REAL - A) ** 2) / (2 * B**2)) / (B * sp.sqrt(2 * sp.pi)),
        (REAL, -sp.oo, sp.oo),
    ),
    "Pareto": ("Pareto(shape=A, scale=B)", A * B**A * theta ** (-A - 1), (theta, B, sp.oo)),
}
LOSSES = {
    "squared": (theta - a) ** 2,
    "weighted-squared": (theta - a) ** 2 / theta**2,
    "linex": sp.exp(c * (a - theta)) - c * (a - theta) - 1,
    "stein": a / theta - sp.log(a / theta) - 1,
    "general-entropy": (a / theta) ** q - q * sp.log(a / theta) - 1,
    "precautionary": (a - theta) ** 2 / a,
    "squared-log": (sp.log(a) - sp.log(theta)) ** 2,
    "degroot": ((theta - a) / a) ** 2,
}
Timing = tuple[float, list[complex]]  # seconds, and the values of the roots found


def with_derive(posterior: str, loss: str) -> list[sp.Expr]:
    problem = Problem(likelihood="1", prior=POSTERIORS[posterior][0], loss=loss)
    _ = problem.expected_loss.expr
    return [problem.estimator.expr]


def with_sympy(posterior: str, loss: str) -> list[sp.Expr]:
    _, density, limits = POSTERIORS[posterior]
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(LOSSES[loss])):
        constant, factor = term.subs(theta, limits[0]).as_independent(limits[0], as_Add=False)
        if factor != 1:
            factor = sp.integrate(factor * density, limits, meijerg=True, conds="none")
        total += constant * factor
    return sp.solve(sp.simplify(total).diff(a), a)


def measure(method: Callable[[str, str], list[sp.Expr]], posterior: str, loss: str) -> Timing:
    clear_cache()
    for cached in gc.get_objects():
        # Compiled grammars are part of start-up, as SymPy's table of Meijer G-functions is.
        if isinstance(cached, _lru_cache_wrapper) and cached.__name__ != "_parser":
            cached.cache_clear()
    gc.collect()
    start = time.process_time()
    try:
        roots = method(posterior, loss)
    except (DomainError, NotImplementedError):
        roots = []
    seconds = time.process_time() - start
    explicit = [root for root in roots if not root.has(sp.Integral)]
    return seconds, [complex(r.subs({s: VALUES[s.name] for s in r.free_symbols}).evalf(20)) for r in explicit]


def best_of_two(*arguments: Any) -> Timing:
    """The first run after a fork also pays for copying memory."""
    return min((measure(*arguments) for _ in range(2)), key=lambda timing: timing[0])


def attempt(limit: float, *arguments: Any) -> Timing:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(best_of_two, arguments).get(2 * limit)
        except multiprocessing.TimeoutError:
            return limit, []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--limit", type=float, default=20, help="seconds after which an attempt is given up")
    limit = parser.parse_args().limit
    for method in (with_derive, with_sympy):  # imports and tables are loaded once, outside the timing
        method("gamma", "squared")
    ratios: dict[tuple[str, str], float] = {}
    answered, own_times = [], []
    print(f"{'posterior':14}{'loss':18}{'derive, ms':>11}{'SymPy, ms':>12}{'ratio':>8}")
    for pair in product(POSTERIORS, LOSSES):
        seconds, estimates = attempt(limit, with_derive, *pair)
        if not estimates:
            print(f"{pair[0]:14}{pair[1]:18}  has no estimator")
            continue
        peer_seconds, roots = attempt(limit, with_sympy, *pair)
        own_times.append(seconds)
        ratios[pair] = peer_seconds / seconds
        if right := any(abs(root / estimates[0] - 1) < 1e-9 for root in roots):
            answered.append(ratios[pair])
        figures = f"{seconds * 1000:11.0f}{peer_seconds * 1000:12.0f}{ratios[pair]:8.1f}"
        print(f"{pair[0]:14}{pair[1]:18}{figures}{'' if right else '  SymPy gave no right answer'}", flush=True)
    gammas = [ratio for (posterior, _), ratio in ratios.items() if "gamma" in posterior]
    print(f"derive answered {len(own_times)} pairs, in {statistics.median(own_times) * 1000:.0f} ms at the median")
    print(f"median ratio on all of them: {statistics.median(ratios.values()):.1f}")
    print(f"on the {len(answered)} that SymPy answered: {statistics.median(answered):.1f}")
    print(f"on the gamma and inverse gamma pairs: {statistics.median(gammas):.1f}")


if __name__ == "__main__":
    main()
