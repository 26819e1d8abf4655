import os
import subprocess
import sys

import pytest
from generated_runners import python_module
from scipy import stats

SQUARED = ("exponential-gamma", "squared", "--name", "plain", "--quantity", "estimator")


def test_several_losses_share_one_file(cli, tmp_path):
    losses = ("squared", "general-entropy", "theta*(a - theta)^2")
    done = cli("generate", "exponential-gamma", *losses, "--quantity", "estimator", "--out", tmp_path, "--json").json
    assert list(done["functions"]) == ["estimator_squared", "estimator_general_entropy", "estimator_3"]
    module = python_module(tmp_path / "problem.py")
    assert (module.estimator_squared(1, 2, 5, 2), module.estimator_3(1, 2, 5, 2)) == (1.5, 1.75)


def test_several_estimands_and_their_intervals_share_one_file(cli, tmp_path):
    words = ("exponential-gamma", "squared", "--estimand", "theta", "--estimand", "1/theta", "--interval", "0.9")
    words += ("--name", "problem")
    done = cli("generate", *words, "--quantity", "Estimator,upper", "--out", tmp_path, "--json").json
    assert list(done["functions"]) == ["estimator_theta", "upper_theta", "estimator_2", "upper_2"]
    module = python_module(tmp_path / "problem.py")
    assert (module.estimator_theta(1, 2, 5, 2), module.estimator_2(1, 2, 5, 2)) == (1.5, 0.8)
    assert module.upper_2(1, 2, 5, 2) == pytest.approx(stats.invgamma.ppf(0.95, 6, scale=4), rel=1e-13)


@pytest.mark.parametrize("target", ["c", "r"])
def test_what_a_language_cannot_express_is_left_out_and_named(cli, tmp_path, target):
    prior = ("--likelihood", "1", "--prior", "Gamma(shape=zeta(k), rate=1)", "--loss", "squared", "--assume", "k > 1")
    words = (*prior, "--quantity", "estimator", "--name", "p", "--target", target, "--out", tmp_path)
    assert "estimator, since it needs the function zeta" in " ".join(cli("generate", *words).out.split())
    assert "estimator(" not in (tmp_path / f"p.{target.replace('r', 'R')}").read_text()


def test_what_the_problem_cannot_give_is_named(cli, tmp_path):
    flags = ("--likelihood", "theta^n*exp(-s*theta)", "--prior", "Exponential(rate=1)", "--loss", "squared")
    done = cli("generate", *flags, "--assume", "n > 0", "--assume", "s > 0", "--out", tmp_path, "--json").json
    assert "estimator" in done["functions"]
    assert "bayes_risk" in done["refused"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--target", "nmupy"), "Did you mean 'numpy'"),
        (("--name", "../up"), "cannot name a file"),
        (("--name", "numpy"), "could not be imported"),
        (("--quantity", "risk_range"), "needs a class"),
        (("--templates", "nowhere"), "does not exist"),
    ],
)
def test_bad_requests_are_refused_and_write_nothing(cli, tmp_path, flags, words):
    assert words in cli("generate", *SQUARED[:2], *flags, "--out", tmp_path / "out", status=2).err
    assert not list(tmp_path.iterdir())


def test_only_our_own_files_are_overwritten(cli, tmp_path):
    for _ in range(2):
        cli("generate", *SQUARED, "--out", tmp_path)
    (tmp_path / "plain.h").write_text("mine")
    assert "did not generate" in cli("generate", *SQUARED, "--target", "c", "--out", tmp_path, status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["derive_runtime.py", "plain.h", "plain.py"]
    assert (tmp_path / "plain.h").read_text() == "mine"


def test_a_link_is_not_followed(cli, tmp_path):
    (tmp_path / "plain.py").symlink_to(tmp_path / "elsewhere")
    cli("generate", *SQUARED, "--out", tmp_path, status=2)
    assert not (tmp_path / "elsewhere").exists()


def test_a_template_of_the_user_comes_first(cli, tmp_path):
    template = tmp_path / "mine" / "r" / "source.R.j2"
    template.parent.mkdir(parents=True)
    words = ("generate", *SQUARED, "--target", "r", "--templates", tmp_path / "mine", "--out", tmp_path)
    template.write_text("# {{ banner }}\n# House style\n{{ functions }}")
    cli(*words)
    assert "# House style" in (tmp_path / "plain.R").read_text()
    template.write_text("{{ misspelt }}")
    assert "misspelt" in cli(*words, status=2).err


def test_the_files_do_not_depend_on_the_hash_seed(tmp_path):
    wanted = ["--quantity", "posterior_risk", "--quantity", "frequentist_risk", "--target", "c"]
    words = [sys.executable, "-m", "derive", "generate", "exponential-gamma", "stein", *wanted, "--out"]
    seeds = ("1", "2")
    runs = [
        subprocess.Popen([*words, tmp_path / s], env=os.environ | {"PYTHONHASHSEED": s}, stdout=subprocess.DEVNULL)
        for s in seeds
    ]
    assert [run.wait() for run in runs] == [0, 0]
    first, second = ({path.name: path.read_text() for path in (tmp_path / seed).iterdir()} for seed in seeds)
    assert first == second
