"""Time the generated code against its peers, and give each one's worst error beside its time.

    python benchmarks/generated_code.py [--size 1000000] [--repeats 30]

Needs Numba (pip install 'bayes-derive[benchmark]') and a C compiler. Every argument is an array, everything runs on
one thread, and the contenders take turns so that a busy moment hits them alike. The best CPU time of each is reported.
"""

import argparse
import importlib
import math
import os
import platform
import statistics
import sys
import tempfile
import time
import timeit
import tracemalloc
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import sympy as sp

import derive
from derive.numeric.evaluate import evaluate

Columns = dict[str, np.ndarray]
CHECKED = 300  # elements that are compared with the exact value
CONTENDERS = ("lambdify", "Numba", "derive NumPy", "derive C")


class Case(NamedTuple):
    title: str
    problem: dict[str, Any]
    quantity: str
    by_hand: Callable | None  # the printed formula, for Numba, which has no 1F1


def linex_estimator(alpha: float, beta: float, c: float, n: float, s: float) -> float:
    return (alpha + n) / c * math.log(1 + c / (beta + s))


def linex_risk(alpha: float, beta: float, c: float, n: float, s: float) -> float:
    return (alpha + n) * (c / (beta + s) - math.log(1 + c / (beta + s)))


def linex_range(alpha: float, beta: float, c_L: float, c_U: float, n: float, s: float) -> float:
    return (alpha + n) * ((c_U - c_L) / (beta + s) + math.log((beta + s + c_L) / (beta + s + c_U)))


def entropy_estimator(alpha: float, beta: float, n: float, q: float, s: float) -> float:
    return math.exp((math.lgamma(alpha + n) - math.lgamma(alpha + n - q)) / q) / (beta + s)


LINEX = {"model": "exponential-gamma", "loss": "linex"}
CASES = [
    Case("LINEX estimator", LINEX, "estimator", linex_estimator),
    Case("LINEX risk", LINEX, "posterior_risk", linex_risk),
    Case("LINEX risk range", LINEX | {"over": {"c": ["c_L", "c_U"]}}, "risk_range", linex_range),
    Case("general-entropy estimator", LINEX | {"loss": "general-entropy"}, "estimator", entropy_estimator),
    Case("beta-LINEX estimator", {"model": "binomial-beta", "loss": "linex"}, "estimator", None),
]


def sample(case: Case, size: int) -> Columns:
    """Log-uniform over the whole region: n to 1e9, beta to 1e12, c down to 1e-8."""
    random = np.random.default_rng(0)

    def decades(low: float, high: float) -> np.ndarray:
        return 10 ** random.uniform(low, high, size)

    n, c = np.round(decades(1, 9)), decades(-8, 0.5)
    columns = {"alpha": decades(-3, 3), "n": n, "c": c, "q": c, "c_L": c, "c_U": c * decades(0.2, 2)}
    if case.problem["model"] == "binomial-beta":
        return columns | {"beta": decades(0, 5), "s": np.round(n * decades(-3, 0))}
    return columns | {"beta": decades(-3, 12), "s": n * decades(-2, 2)}


def contenders(case: Case, name: str, folder: str) -> tuple[derive.Formula, dict[str, Callable]]:
    derive.generate(case.problem | {"name": name}, "c", folder, quantities=[case.quantity])
    importlib.invalidate_caches()
    keys = dict(case.problem)
    over, problem = keys.pop("over", None), derive.Problem(**keys)
    formula = getattr(problem.over(**over) if over else problem, case.quantity)
    printed = formula.expr.args[0].expr if over else formula.expr  # as in the paper, for c_L > 0 only
    printed = printed.replace(sp.hyper, lambda above, below, z: sp.Function("hyp1f1")(*above, *below, z))
    functions = [
        sp.lambdify(list(formula.symbols.values()), printed, ["scipy", "numpy"], cse=True),
        case.by_hand and numba.vectorize([numba.float64(*[numba.float64] * len(formula.symbols))])(case.by_hand),
        *(getattr(importlib.import_module(module), case.quantity) for module in (name, f"{name}_c")),
    ]
    return formula, {title: f for title, f in zip(CONTENDERS, functions, strict=True) if f}


def best_times(calls: dict[str, Callable], repeats: int) -> dict[str, float]:
    best = dict.fromkeys(calls, math.inf)
    for _ in range(repeats):
        for title, call in calls.items():
            for _ in range(2):  # the second call finds the memory as its own first call left it
                start = time.thread_time()
                call()
                best[title] = min(best[title], time.thread_time() - start)
    return best


def worst_error(got: np.ndarray, exact: list[float]) -> float:
    return float(np.max(np.nan_to_num(np.abs(got[: len(exact)] / exact - 1), nan=np.inf, posinf=np.inf)))


def extra_memory(call: Callable) -> float:
    """The peak of what is allocated beside the result, as a multiple of the result."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / result.nbytes - 1


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=30)
    options = parser.parse_args()
    print(
        f"{platform.machine()}, Python {platform.python_version()}, NumPy {np.__version__}, Numba {numba.__version__}"
    )
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        os.environ["DERIVE_CACHE"] = str(Path(folder, "builds"))
        sys.path.insert(0, folder)
        built = [contenders(case, f"case_{i}", folder) for i, case in enumerate(CASES)]
        report_arrays(built, options.size, options.repeats)
        report_scaling(*built[0], options.size, options.repeats)


def report_arrays(built: list[tuple[derive.Formula, dict[str, Callable]]], size: int, repeats: int) -> None:
    header(f"{size:,} elements: ms (worst relative error)", *CONTENDERS, "one addition")
    times = []
    for case, (formula, functions) in zip(CASES, built, strict=True):
        drawn = sample(case, size)
        columns = [drawn[name] for name in formula.symbols]
        points = zip(*(map(Fraction, column[:CHECKED]) for column in columns), strict=True)
        exact = [float(evaluate(formula.expr, dict(zip(formula.symbols.values(), p, strict=True)))) for p in points]
        calls = {title: partial(f, *columns) for title, f in functions.items()}
        best = best_times(calls | {"addition": partial(np.add, *columns[:2])}, repeats if len(times) < 3 else 3)
        cells = {title: f"{best[title] * 1e3:.1f} ({worst_error(call(), exact):.0e})" for title, call in calls.items()}
        row(case.title, *(cells.get(title, "-") for title in CONTENDERS), f"{best['addition'] * 1e3:.1f}")
        times.append(best)
    speeds = [statistics.geometric_mean(best["lambdify"] / best[title] for best in times[:3]) for title in CONTENDERS]
    row("speed over lambdify, geometric mean of the first three", *(f"{speed:.2f}" for speed in speeds), "")


def report_scaling(formula: derive.Formula, functions: dict[str, Callable], size: int, repeats: int) -> None:
    header(CASES[0].title, *CONTENDERS)
    drawn = sample(CASES[0], 10 * size)
    columns = [drawn[name] for name in formula.symbols]
    scalars = [float(column[0]) for column in columns]
    once = (min(timeit.repeat(partial(f, *scalars), number=200, repeat=repeats)) / 200 for f in functions.values())
    row("one scalar call, microseconds", *(f"{seconds * 1e6:.1f}" for seconds in once))
    calls = {title: partial(f, *columns) for title, f in functions.items()}
    row(f"{10 * size:,} elements, ms", *(f"{seconds * 1e3:.0f}" for seconds in best_times(calls, 3).values()))
    row("extra memory there, in outputs", *(f"{extra_memory(call):.2f}" for call in calls.values()))


if __name__ == "__main__":
    main()
