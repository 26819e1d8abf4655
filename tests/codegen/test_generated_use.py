"""Generated files as their users meet them."""

import inspect
import os
import re
import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from derive.templates.c.derive_loader import FLAGS
from generated_runners import c_library, c_values, python_module, r_values
from mpmath import mp, mpf

import derive

LINEX = {"name": "linex", "model": "exponential-gamma", "loss": "linex", "over": {"c": ["c_L", "c_U"]}}
POINT = {"alpha": 1, "beta": 2, "c": 1, "n": 50, "s": 49.97}
ESTIMATE = 51 * np.log1p(1 / 51.97)
ONLY_ESTIMATOR = ["-DDERIVE_ONLY", "-DDERIVE_ONLY_estimator"]
BOTH = ["linex.py", pytest.param("linex_c.py", marks=pytest.mark.c)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("generated")
    derive.generate(LINEX, "c", out, quantities=["estimator", "posterior_risk", "risk_range", "bayes_risk"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DERIVE_CACHE", str(out / "builds"))
        yield out


@pytest.fixture(scope="module", params=BOTH)
def linex(request, folder):
    return python_module(folder / request.param)


def risk(alpha, beta, c, n, s):
    with mp.workdps(1500):
        x = mpf(c) / (mpf(beta) + s)
        return (mpf(alpha) + n) * (x - mp.log(1 + x))


def is_clang():
    return "clang" in subprocess.run(["cc", "--version"], capture_output=True, text=True).stdout


def run_python(folder, code, **variables):
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, cwd=folder, env=os.environ | variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def test_scalars_lists_integers_and_columns_are_taken(linex):
    assert isinstance(linex.estimator(**POINT), float)
    forms = [[50, 50], np.array([50, 50], np.int8), pd.Series([50, 50], dtype="Int64"), np.full(6, 50.0)[::-3]]
    for n in (*forms, np.array([50, 50], ">f4"), np.array([50, 50], object)):
        assert linex.estimator(**POINT | {"n": n}) == pytest.approx([ESTIMATE] * 2, rel=1e-15)
    assert linex.estimator(**POINT | {"n": []}).shape == (0,)
    with pytest.raises(TypeError):
        linex.estimator(**POINT | {"n": ["50"]})


def test_arguments_broadcast(linex):
    c, n = np.linspace(-3, 4, 30_001)[:, None] + 1e-5, np.array([1, 10, 100])
    expected = (1 + n) * np.log1p(c / 51.97) / c
    np.testing.assert_allclose(linex.estimator(1, 2, c, n, 49.97), expected, rtol=1e-14)


def test_a_mask_is_kept(linex):
    result = linex.estimator(**POINT | {"n": np.ma.array([50, 50], mask=[False, True]), "c": [[1], [1]]})
    assert result.tolist() == [[pytest.approx(ESTIMATE, rel=1e-15), None]] * 2


def test_columns_with_different_indexes_are_refused(linex):
    n, s = pd.Series([50, 7], ["p", "q"]), pd.Series([3, 49.97], ["q", "p"])
    with pytest.raises(ValueError, match="different indexes"):
        linex.estimator(**POINT | {"n": n, "s": s})
    assert linex.estimator(**POINT | {"n": n, "s": s[n.index]})[0] == pytest.approx(ESTIMATE, rel=1e-15)


def test_a_jump_does_not_pass_for_a_large_condition_number(folder):
    def quick(x):
        yield np.where(x == 1000, 1.5, 1.0), [], np.False_
        yield np.full(x.shape, 1e9), np.False_

    runtime = python_module(folder / "derive_runtime.py")
    assert runtime.Formula(lambda x: x / x, [quick], span=99, tolerance=800)(1000) == 1


def test_a_beta_quantile_is_right_at_whole_and_huge_shapes(folder):
    p, q = np.array([10.0, 1000, 1000]), np.array([1e9, 1e9, 1e6])
    x = python_module(folder / "derive_runtime.py").beta_quantile(p, q, np.array(0.9))
    with mp.workdps(40):
        for shape, other, y in np.vectorize(mpf)([p, q, x]).T:
            size = shape + other - 1
            fewer = mp.fsum(mp.binomial(size, k) * y**k * (1 - y) ** (size - k) for k in range(int(shape)))
            assert float(fewer) == pytest.approx(0.1, rel=1e-13)


def test_observations_are_taken_as_an_array(tmp_path):
    keys = {"name": "shape", "likelihood": "k*x^(k - 1)*exp(-x^k)", "assume": "x > 0", "loss": "squared"}
    done = derive.generate(keys | {"prior": {"k": "Exponential(rate=b)"}}, out=tmp_path, quantities=["estimator"])
    rows, estimator = [0.4, 1.1, 1.7], python_module(tmp_path / "shape.py").estimator
    sums = {"n": 3, "s": np.log(rows).sum()}
    given = {name: sums[name] for name in done.functions["estimator"] if name in sums}

    def moment(j, b):
        return mp.quad(lambda k: k**j * mp.exp(-b * k) * mp.fprod(k * x**k * mp.exp(-(x**k)) for x in rows), [0, 2, 12])

    assert estimator(b=[1, 2], x=rows, **given) == pytest.approx([moment(1, b) / moment(0, b) for b in (1, 2)])
    assert np.isnan(estimator(b=1, x=[0.4, -1.1, 1.7], **given))
    with pytest.raises(ValueError, match="one-dimensional"):
        estimator(b=1, x=[rows], **given)


def test_a_bad_element_is_nan_and_leaves_its_neighbours_alone(linex):
    columns = {name: np.full(40, float(x)) for name, x in POINT.items()}
    clean = linex.posterior_risk(**columns)
    faults = [
        ("c", 0),
        ("c", -60),
        ("c", np.inf),
        ("alpha", -1),
        ("beta", 0),
        ("beta", np.inf),
        ("n", np.nan),
        ("s", -1),
    ]
    for place, (name, x) in enumerate(faults):
        columns[name][5 * place] = x
    clean[::5] = np.nan
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(linex.posterior_risk(**columns), clean)


def test_a_condition_is_decided_exactly_at_its_boundary(linex):
    """0.1 + 0.2 rounds up and 0.1 + 0.7 rounds down, so doubles alone would get both wrong."""
    assert np.isnan(linex.posterior_risk(1, 0.1, -(0.1 + 0.2), 5, 0.2))
    inside = (1, 0.1, -(0.1 + 0.7), 5, 0.7)
    assert linex.posterior_risk(*inside) == pytest.approx(float(risk(*inside)), rel=1e-13)


@pytest.mark.parametrize(
    "point", [(1e300, 1, 1e-170, 5, 1), (1, 1e308, 1e300, 5, 1e308), (1, 1e-320, 1e-310, 5, 1e-315)]
)
def test_extreme_sizes_lose_nothing_to_overflow_or_underflow(linex, point):
    assert linex.posterior_risk(*point) == pytest.approx(float(risk(*point)), rel=1e-13, abs=0)


def test_the_risk_range_holds_for_classes_of_either_sign(linex):
    ends = [(1, 5), (1, 1 + 1e-9), (-5, -1), (-2, 1), (-1, 2)]
    for beta in (10, 1e10):
        risks = [sorted(risk(1, beta, c, 50, 3) for c in pair) for pair in ends]
        exact = [
            float(high - low if pair[0] * pair[1] > 0 else high) for (low, high), pair in zip(risks, ends, strict=True)
        ]
        got = linex.risk_range(1, beta, *np.array(ends).T, 50, 3)
        assert got == pytest.approx(exact, rel=1e-13, abs=0)


def test_an_implicit_quantity_is_served(linex):
    def density_times_risk(s):
        return 2**3 * s**4 / (2 + s) ** 8 / mp.beta(3, 5) * 8 * (1 / (2 + s) - mp.log1p(1 / (2 + s)))

    got = linex.bayes_risk(alpha=[3, -1], beta=2, c=1, n=5)
    assert got[0] == pytest.approx(float(mp.quad(density_times_risk, [0, 3, 30, mp.inf])), rel=1e-12)
    assert np.isnan(got[1])


def test_an_implicit_estimator_is_found(tmp_path):
    keys = {"name": "quartic", "likelihood": "1", "prior": "Gamma(shape=k, rate=1)", "loss": "(a - theta)^4"}
    derive.generate(keys, "numpy", tmp_path, quantities=["estimator"])
    exact = mp.findroot(lambda a: a**3 - 3 * 2 * a**2 + 3 * 6 * a - 24, 2)
    assert python_module(tmp_path / "quartic.py").estimator(k=2) == pytest.approx(float(exact), rel=1e-13)


def test_memory_beside_the_result_is_small(linex):
    n = np.arange(1, 2_000_001)
    tracemalloc.start()
    result = linex.posterior_risk(1, 2, 1, n, 49.97)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * result.nbytes


def test_a_function_documents_itself(linex):
    assert list(inspect.signature(linex.estimator).parameters) == sorted(POINT)
    for text in ("log(1 + c/B)", "B = beta + s", "c != 0", "alpha, beta, c, n, s"):
        assert text in linex.estimator.__doc__


def test_the_module_needs_neither_sympy_nor_derive(folder):
    code = "import sys, linex; linex.bayes_risk(3, 2, 1, 5); print({'sympy', 'derive'} & set(sys.modules))"
    assert run_python(folder, code).communicate() == ("set()\n", "")


def test_a_module_may_be_a_member_of_a_package(folder):
    code = f"from {folder.name} import linex; print(linex.estimator(1, 2, 1, 50, 49.97))"
    assert float(run_python(folder.parent, code).communicate()[0]) == pytest.approx(ESTIMATE, rel=1e-15)


@pytest.mark.c
@pytest.mark.parametrize(
    "flags",
    [
        "-ffast-math",
        "-funsafe-math-optimizations",
        "-freciprocal-math",
        "-ffinite-math-only",
        "-fsingle-precision-constant",
    ],
)
def test_c_refuses_unsafe_arithmetic(folder, flags):
    if flags not in ("-ffast-math", "-ffinite-math-only") and is_clang():
        pytest.skip("Clang defines no macro for this flag.")
    done = subprocess.run(["cc", flags, "-fsyntax-only", "linex.c"], cwd=folder, capture_output=True, text=True)
    assert done.returncode
    assert "compile without" in done.stderr.replace("_", " ")


@pytest.mark.c
def test_c_gives_nan_if_a_compiler_reorders_sums_without_saying_so(folder):
    silent = ["-O1", "-funsafe-math-optimizations", "-U__ASSOCIATIVE_MATH__", "-U__RECIPROCAL_MATH__", *ONLY_ESTIMATOR]
    library = c_library(
        folder / "linex.c", *silent, "-nostartfiles"
    )  # those would flush this process's tiny numbers to 0
    assert np.isnan(c_values(library, "linex_estimator", [[x] for x in POINT.values()]))


@pytest.mark.c
def test_the_wrapper_builds_where_native_instructions_are_refused(folder, tmp_path, monkeypatch):
    (tmp_path / "old-cc").write_text('case "$*" in *native*) exit 1;; esac\nexec cc "$@"\n')
    monkeypatch.setenv("CC", f"sh {tmp_path / 'old-cc'}")
    assert python_module(folder / "linex_c.py").estimator(**POINT) == pytest.approx(ESTIMATE, rel=1e-15)


@pytest.mark.c
def test_threads_give_what_one_thread_gives(folder, monkeypatch):
    estimator, n = python_module(folder / "linex_c.py").estimator, np.arange(-5.0, 2e6)
    monkeypatch.setenv("DERIVE_THREADS", "1")
    alone = estimator(1, 2, 1, n, 49.97)
    monkeypatch.setenv("DERIVE_THREADS", "3")
    np.testing.assert_allclose(estimator(1, 2, 1, n, 49.97), alone, rtol=1e-15)


@pytest.mark.c
def test_the_array_loops_are_vectorised(folder):
    asking = "-Rpass=loop-vectorize" if is_clang() else "-fopt-info-vec-optimized"
    command = ["cc", "-std=c99", *FLAGS, "-march=native", *ONLY_ESTIMATOR, asking, "-c", "linex.c"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    source = (folder / "linex.c").read_text()
    lines = source[: source.index("IN_BATCHES(estimator_quick)")].splitlines()
    loops = {i for i, line in enumerate(lines, 1) if "i < count" in line}
    found = re.findall(r"linex.c:(\d+):\d+: (?:optimized: loop vectorized|remark: vectorized loop)", report)
    assert len(loops) == 2 and loops <= set(map(int, found))


@pytest.mark.c
def test_processes_may_build_at_once(folder, tmp_path):
    code = "import linex_c; print(linex_c.estimator(1, 2, 1, 50, 49.97))"
    for process in [run_python(folder, code, DERIVE_CACHE=str(tmp_path)) for _ in range(3)]:
        assert float(process.communicate()[0]) == pytest.approx(ESTIMATE, rel=1e-15)
    assert [path.suffix for path in tmp_path.iterdir()] == [".so"]


def test_without_a_compiler_the_wrapper_names_the_numpy_target(folder, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(RuntimeError, match="No C compiler.*--target numpy"):
        python_module(folder / "linex_c.py").estimator(**POINT)


@pytest.mark.r
def test_r_recycles_keeps_shapes_and_marks_bad_elements(tmp_path):
    derive.generate(LINEX, "r", tmp_path, quantities=["estimator", "risk_range"])
    calls = [
        "estimator(alpha = 1, beta = 2, c = c(1, 0, NA, -60, Inf), n = 50L, s = 49.97)",
        "dim(estimator(1, 2, matrix(1:6, 2), 50, 49.97))",
        "length(estimator(1, 2, numeric(0), 50, 49.97))",
        "risk_range(1, 1e10, c(1, -2), 5, 50, 3)",
    ]
    values, shape, length, ranges = r_values(tmp_path / "linex.R", calls)
    np.testing.assert_allclose(values, [ESTIMATE] + [np.nan] * 4, rtol=1e-15)
    assert (*shape, *length) == (2, 3, 0)
    top = risk(1, 1e10, 5, 50, 3)
    np.testing.assert_allclose(ranges, [float(top - risk(1, 1e10, 1, 50, 3)), float(top)], rtol=1e-13)


@pytest.mark.r
def test_r_ignores_the_workspace_and_refuses_series_of_different_times(tmp_path):
    keys = {"name": "cut", "likelihood": "Indicator(theta > low)", "prior": "Normal(mean=0, sd=1)", "loss": "absolute"}
    derive.generate(keys, "r", tmp_path / "code", quantities=["estimator"])
    derive.generate(LINEX, "r", tmp_path / "code", quantities=["estimator"])
    (tmp_path / "mine.R").write_text("pi <- 3; exp <- log1p <- pmax <- function(...) 7; source('code/cut.R')")
    calls = [
        "estimator(-1)",
        "{source('code/linex.R'); tsp(estimator(1, 2, 1, ts(1:3, 2000), ts(4:6, 2000)))}",
        "tryCatch(estimator(1, 2, 1, ts(1:3, 2000), ts(4:6, 2001)), error = function(e) grepl('times', e$message) + 0)",
    ]
    median, times, refused = r_values(tmp_path / "mine.R", calls)
    assert median == pytest.approx(float(mp.sqrt(2) * mp.erfinv(mp.ncdf(-1))), rel=1e-13)
    assert (*times, *refused) == (2000, 2002, 1, 1)


AWKWARD = [
    "lambda",
    "gamma",
    "c",
    "np",
    "int",
    "NAN",
    "value",
    "t1",
    "TRUE",
    "list",
    "error",
    "least",
    "I",
    "rt",
    "data",
    "i",
]


@pytest.mark.c
@pytest.mark.r
def test_any_name_may_be_a_symbol_and_text_stays_text(tmp_path):
    title = 'a """ ; raise SystemExit \\ */ #error ??/\n stop("run") {{ 1/0 }}'
    prior = f"Gamma(shape={' + '.join(f'{i}*{name}' for i, name in enumerate(AWKWARD, 1))}, rate=2)"
    keys = {"name": "odd-1", "title": title, "likelihood": "1", "prior": prior, "loss": "stein"}
    for target in ("c", "r"):
        (arguments,) = derive.generate(keys, target, tmp_path, quantities=["posterior_risk"]).functions.values()
    values = [1.0 + i for i in range(len(arguments))]
    shape = sum(i * values[arguments.index(name)] for i, name in enumerate(AWKWARD, 1))
    with mp.workdps(30):
        exact = float(mp.digamma(shape) - mp.log(shape - 1))
    module = python_module(tmp_path / "odd_1.py")
    by_name = {name.replace("lambda", "lambda_"): x for name, x in zip(arguments, values, strict=True)}
    got = [
        module.posterior_risk(**by_name),
        module._posterior_risk.precisely(*values),
        *c_values(c_library(tmp_path / "odd_1.c"), "odd_1_posterior_risk", [[x] for x in values]),
        *r_values(tmp_path / "odd_1.R", [f"posterior_risk({', '.join(map(str, values))})"])[0],
    ]
    assert got == pytest.approx([exact] * 4, rel=1e-13)


@pytest.mark.c
@pytest.mark.r
def test_a_formula_without_symbols_is_a_function_without_arguments(tmp_path, folder):
    keys = {"name": "fixed", "likelihood": "1", "prior": "Gamma(shape=3, rate=2)", "loss": "squared"}
    for target in ("c", "r"):
        derive.generate(keys, target, tmp_path, quantities=["estimator"])
    assert [python_module(tmp_path / name).estimator() for name in ("fixed.py", "fixed_c.py")] == [1.5, 1.5]
    assert r_values(tmp_path / "fixed.R", ["estimator()"]) == [1.5]


@pytest.mark.c
@pytest.mark.r
def test_c_and_r_answer_where_error_functions_cancel(tmp_path):
    truncated = {"likelihood": "Indicator(theta > low)*Indicator(theta < 1.2)", "prior": "Normal(mean=0, sd=1)"}
    for target in ("c", "r"):
        keys = truncated | {"name": "cut", "loss": "linex", "assume": "low < 1.2"}
        derive.generate(keys, target, tmp_path, quantities=["posterior_risk"])

    def exact(c):
        def integral(f):
            return mp.quad(lambda t: f(t) * mp.npdf(t), [0.1, mpf("1.2")])

        with mp.workdps(40):
            mass = integral(lambda t: 1)
            return float(c * integral(lambda t: t) / mass + mp.log(integral(lambda t: mp.exp(-c * t)) / mass))

    expected = pytest.approx([exact(c) for c in (1, -9, 1e-5)], rel=1e-13, abs=0)
    assert c_values(c_library(tmp_path / "cut.c"), "cut_posterior_risk", [[1, -9, 1e-5], [0.1] * 3]) == expected
    assert r_values(tmp_path / "cut.R", ["posterior_risk(c(1, -9, 1e-5), 0.1)"])[0] == expected
