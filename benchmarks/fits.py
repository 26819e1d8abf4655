"""The time and memory of `derive fit`, start-up included, beside SciPy's maximum likelihood on the same rows.

Run `python benchmarks/fits.py`, or give the numbers of rows: `python benchmarks/fits.py 100000 1000000`.
Each command runs in a process of its own, and the figures are its processor time and its peak resident memory.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

EXAMPLES = Path(__file__).parent.parent / "examples"
FIT = (sys.executable, "-m", "derive", "fit")
WEIBULL = (
    *("--likelihood", "Weibull(shape=k, scale=b)", "--loss", "squared", "--column", "hours", "--event", "failed"),
    *("--prior", "k=Gamma(shape=2, rate=1)", "--prior", "b=Gamma(shape=2, rate=0.002)"),
)
EXPONENTIAL = ("exponential-gamma", "linex", "--set", "alpha=1,beta=1,c=1", "--column", "hours", "--event", "failed")
PORTFOLIO = (
    *("--likelihood", "Poisson(theta*w)", "--prior", "Gamma(shape=alpha, rate=beta)", "--loss", "squared"),
    *("--column", "claims", "--covariate", "w=years", "--by", "policy", "--empirical", "alpha,beta", "--format", "csv"),
)
SCIPY = """
import sys, numpy as np
from scipy import stats
hours, failed = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1).T
print(stats.weibull_min.fit(stats.CensoredData.right_censored(hours, failed == 0), floc=0))
"""


def write_lifetimes(path: Path, rows: int) -> None:
    random = np.random.default_rng(1)
    lives, ends = 1000 * random.weibull(1.5, rows), random.uniform(0, 3000, rows)
    table = np.column_stack([np.minimum(lives, ends), lives <= ends])
    np.savetxt(path, table, fmt="%.6f,%d", header="hours,failed", comments="")


def write_policies(path: Path, rows: int) -> None:
    random = np.random.default_rng(2)
    years = random.uniform(0.1, 5, rows).round(6)
    table = np.column_stack([np.arange(rows), years, random.poisson(years * random.gamma(2, 0.1, rows))])
    np.savetxt(path, table, fmt="P%d,%.6f,%d", header="policy,years,claims", comments="")


def report(job: str, *command: str | Path) -> None:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        remarks = process.stderr.read()  # type: ignore[union-attr]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{job}: {remarks}")
    print(f"| {job} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss / 1024:.0f} |", flush=True)


def main(sizes: list[int]) -> None:
    print("| job | seconds | MB |\n| --- | --- | --- |")
    report("the air-conditioning example, 12 rows", *FIT, EXAMPLES / "aircondit.toml", EXAMPLES / "aircondit.csv")
    report("the A/B example, two arms", *FIT, EXAMPLES / "ab_test.toml")
    with tempfile.TemporaryDirectory() as folder:
        lifetimes, policies = Path(folder, "lifetimes.csv"), Path(folder, "policies.csv")
        write_lifetimes(lifetimes, 50)
        report("censored Weibull, both parameters unknown, 50 rows", *FIT, lifetimes, *WEIBULL)
        for rows in sizes:
            write_lifetimes(lifetimes, rows)
            write_policies(policies, rows)
            report(f"censored exponential, {rows:,} rows", *FIT, lifetimes, *EXPONENTIAL)
            report(f"censored Weibull, both parameters unknown, {rows:,} rows", *FIT, lifetimes, *WEIBULL)
            report("the same by SciPy: maximum likelihood only", sys.executable, "-c", SCIPY, lifetimes)
            report(f"{rows:,} policies with a fitted prior, as CSV", *FIT, policies, *PORTFOLIO)


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [100_000, 1_000_000])
