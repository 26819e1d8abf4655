"""The package installs from a wheel and from a git URL, and works away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
DEBRIS = shutil.ignore_patterns("__pycache__")


def run(*words, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "GIT_"))}
    done = subprocess.run([str(word) for word in words], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture
def source(tmp_path):
    """A copy of the sources, since building leaves files beside them."""
    copy = tmp_path / "source"
    for name in ("derive", "templates"):
        shutil.copytree(ROOT / name, copy / name, ignore=DEBRIS)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "build", folder=source)  # by way of the source distribution, which is so tested too
    (built,) = (source / "dist").glob("*.whl")
    return shutil.move(built, source.parent)


def git_url(source):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for words in (("init",), ("add", "."), (*author, "commit", "-m", "Sources")):
        run("git", *words, folder=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("requirement", [wheel, git_url])
def test_an_installed_copy_works_outside_the_checkout(requirement, source, tmp_path):
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    python, derive = home / "bin" / "python", home / "bin" / "derive"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement(source), folder=tmp_path)
    shutil.rmtree(source)

    # The dependencies are borrowed. A folder added by a .pth file does not bring its own editable install along.
    (packages,) = home.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert run(python, "-c", "import derive; print(derive.__file__)", folder=tmp_path).startswith(str(packages))
    wanted = files_under(ROOT / "derive") | {"templates" / path for path in files_under(ROOT / "templates")}
    assert files_under(packages / "derive") == wanted

    assert "harrouche2024" in run(derive, "list", folder=tmp_path)
    problem = ("exponential-gamma", "(a - theta)^2", "--name", "trial", "--out", ".")
    run(derive, "report", *problem, folder=tmp_path)
    assert r"\begin{document}" in (tmp_path / "trial.tex").read_text(encoding="utf-8")
    run(derive, "generate", *problem, "--target", "numpy", folder=tmp_path)
    call = "import trial; print(float(trial.estimator(alpha=1, beta=2, n=5, s=6)))"
    assert float(run(python, "-c", call, folder=tmp_path)) == pytest.approx(6 / 8, rel=1e-14)
