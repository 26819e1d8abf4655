import argparse
import csv
import io
import os
import shlex
import subprocess
import sys

import pytest

from derive.cli import main, options
from derive.core.progress import progress_bar
from derive.present.spreadsheet import csv_text

FILE = """
model = "exponential-gamma"
loss = "linex"
assume = "c > 0"
values = { c = 1, alpha = 2 }
hyperprior = [{ alpha = "Beta(1, 2)", beta = "Uniform(0, 1)" }, { alpha = "Beta(1, 2)", beta = "Uniform(0, 2)" }]
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file.toml").write_text(FILE)

    def loader(words):
        options.add_problem(parser := argparse.ArgumentParser())
        return options.load(parser.parse_intermixed_args(shlex.split(words)))

    return loader


@pytest.mark.parametrize(
    ("flags", "laws"),
    [
        ("", [["Beta(1, 2)", "Uniform(0, 1)"], ["Beta(1, 2)", "Uniform(0, 2)"]]),
        ("--hyperprior 'α=Beta(3, 3)'", [["Beta(3, 3)", "Uniform(0, 1)"], ["Beta(3, 3)", "Uniform(0, 2)"]]),
        ("--hyperprior 'beta=Beta(3, 3)'", [["Beta(1, 2)", "Beta(3, 3)"]]),
        (
            "--hyperprior 'beta=Beta(3, 3)' --hyperprior 'beta=Beta(4, 4)'",
            [["Beta(1, 2)", "Beta(3, 3)"], ["Beta(1, 2)", "Beta(4, 4)"]],
        ),
    ],
)
def test_every_hyperprior_is_kept(load, flags, laws):
    assert [[table["alpha"], table["beta"]] for table in load(f"file.toml {flags}").hyperpriors] == laws


def test_a_replaced_loss_leaves_its_values_and_assumptions_behind(load):
    (problem,) = load("file.toml --loss squared").problems
    assert problem.estimator(alpha=1, beta=1, n=1, s=1) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("show exponential-gamma linex --action d --action e", "--action is given twice, as d and as e"),
        ("show exponential-gamma linex --set c=1 --set c=2", "gives c twice"),
        ("show exponential-gamma linex --set alpha=1,α=2", "alpha is given twice"),
        ("show exponential-gamma linex --prior 1 --prior jeffreys", "--prior is given 2 times"),
        ("show exponential-gamma linex --parameter theta --parameter r", "r has a prior"),
        ("show exponential-gamma linex --assume alpah>1", "no symbol 'alpah'"),
        ("plot exponential-gamma linex --out a.png --out b.png", "--out is given twice"),
        ("compare exponential-gamma linex squared --over c=1,2", "--over would change nothing"),
    ],
)
def test_no_flag_is_dropped(cli, words, message):
    assert message in cli(*words.split(), status=2).err


def test_a_pipe_that_lacks_a_character_gets_its_escape():
    words = [sys.executable, "-m", "derive", "show", "exponential-gamma", "-q", "prior", "--title", "Оценка"]
    done = subprocess.run(words, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.decode("unicode_escape").startswith("Оценка")


def test_a_fault_of_our_own_shows_no_internal_name(cli, monkeypatch):
    monkeypatch.delenv("DERIVE_DEBUG", raising=False)
    monkeypatch.setattr("derive.cli.list.run", lambda args: {}["secret"])
    message = cli("list", status=main.OWN_FAULT).err
    assert "fault in derive itself" in message
    assert "secret" not in message
    assert "KeyError" not in message


def test_text_does_not_open_as_a_formula():
    text = csv_text([["=1+1", "-log(a)", " @x", "\t=1", "-1.5e-3", -2, None, "a\r=b"]])
    (row,) = csv.reader(io.StringIO(text, newline=""))
    assert row == ["'=1+1", "'-log(a)", "' @x", "'\t=1", "-1.5e-3", "-2", "", "a\r=b"]


@pytest.mark.parametrize("terminal", [False, True])
def test_the_bar_shows_only_on_a_terminal_and_is_erased(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress_bar() as show:
        show("Deriving")
        show("Simulating", 0, 2000)
    shown = capsys.readouterr().err
    assert ("Deriving" in shown, "0/2000" in shown) == (terminal, terminal)
    assert not shown.rstrip("\r").rpartition("\r")[2].strip()


def test_check_takes_a_model_with_its_loss_in_a_flag(cli):
    assert "proved" in cli("check", "exponential-gamma", "--loss", "squared", "--formula", "(alpha + n)/(beta + s)").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("report harrouche2023", "Did you mean 'harrouche2024'"),
        ("report exponential-gamma squared --formula estimator,prior_risk", "Name one quantity"),
        ("plot exponential-gamma squared -q estimator,prior_risk", "Name one quantity"),
        ("report exponential-gamma squared --formula estimator --pdf", "would change nothing"),
    ],
)
def test_a_document_passes_over_no_word(cli, words, message):
    assert message in cli(*words.split(), status=2).err
