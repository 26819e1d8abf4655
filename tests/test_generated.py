"""What is checked in is what derive makes today, under any hash seed."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def made_files(root):
    paths = [root / "docs" / "catalogue.md", *(root / "generated").glob("*/*.*")]
    return {path.relative_to(root): path.read_bytes() for path in paths if "__pycache__" not in path.parts}


@pytest.mark.parametrize("seed", ["1", "2"])
def test_generated_files_are_current(seed, tmp_path):
    command = [sys.executable, ROOT / "generated" / "refresh.py", tmp_path]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONHASHSEED": seed})
    fresh, checked_in = made_files(tmp_path), made_files(ROOT)
    stale = sorted(str(path) for path in fresh.keys() | checked_in.keys() if fresh.get(path) != checked_in.get(path))
    assert not stale, "Run `make generated`."
