"""Time to derive an estimator: derive beside SymPy used expertly, on five posteriors by eight losses.

    python benchmarks/derivation.py [--limit SECONDS]

SymPy gets positive symbols, expands the loss, integrates term by term with meijerg=True, simplifies and solves.
Each attempt is the better of two runs with every cache cleared, timed in CPU seconds from the definitions to the
estimator, the expected loss included. A ratio is taken only where SymPy's estimator is right.
"""

import argparse
import gc
import multiprocessing
import statistics
import time
from collections.abc import Callable
from functools import _lru_cache_wrapper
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
    roots = method(posterior, loss)
    seconds = time.process_time() - start
    explicit = [root for root in roots if not root.has(sp.Integral)]
    return seconds, [complex(r.subs({s: VALUES[s.name] for s in r.free_symbols}).evalf(20)) for r in explicit]


def best_of_two(*arguments: Any) -> Timing:
    """The first run after a fork also pays for copying memory."""
    return min((measure(*arguments) for _ in range(2)), key=lambda timing: timing[0])


def attempt(limit: float, *arguments: Any) -> Timing | None:
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            return pool.apply_async(best_of_two, arguments).get(2 * limit)
        except (multiprocessing.TimeoutError, DomainError, NotImplementedError, TypeError, ValueError):
            return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--limit", type=float, default=20, help="seconds after which an attempt is given up")
    limit = parser.parse_args().limit
    for method in (with_derive, with_sympy):  # imports and tables are loaded once, outside the timing
        method("gamma", "squared")
    ratios: dict[tuple[str, str], float] = {}
    own_times = []
    print(f"{'posterior':14}{'loss':18}{'derive, ms':>11}{'SymPy, ms':>12}{'ratio':>8}")
    for posterior in POSTERIORS:
        for loss in LOSSES:
            if (own := attempt(limit, with_derive, posterior, loss)) is None:
                print(f"{posterior:14}{loss:18}  has no estimator")
                continue
            own_times.append(own[0])
            peer = attempt(limit, with_sympy, posterior, loss)
            outcome = f"{'no answer':>12}"
            if peer and any(abs(root / own[1][0] - 1) < 1e-9 for root in peer[1]):
                ratios[posterior, loss] = peer[0] / own[0]
                outcome = f"{peer[0] * 1000:12.0f}{ratios[posterior, loss]:8.1f}"
            print(f"{posterior:14}{loss:18}{own[0] * 1000:11.0f}{outcome}", flush=True)
    gammas = [ratio for (posterior, _), ratio in ratios.items() if "gamma" in posterior]
    print(f"derive answered {len(own_times)} pairs, in {statistics.median(own_times) * 1000:.0f} ms at the median")
    print(f"SymPy answered {len(ratios)}; on those, derive is {statistics.median(ratios.values()):.1f} times as fast")
    print(f"on the gamma and inverse gamma pairs alone, {statistics.median(gammas):.1f} times")


if __name__ == "__main__":
    main()
