"""Ways to run what was generated, in each language."""

import ctypes
import importlib.util
import subprocess

import numpy as np


def python_module(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def c_library(source, *flags):
    built = source.with_suffix(".so")
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *strict, *flags, "-shared", "-fPIC", source, "-o", built, "-lm"], check=True)
    return ctypes.CDLL(str(built))


def c_values(library, name, columns):
    function = getattr(library, name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double] * len(columns)
    return np.array([function(*row) for row in zip(*columns, strict=True)])


def r_vector(values):
    return f"c({', '.join(float(x).hex() if np.isfinite(x) else 'NaN' for x in values)})"


def r_values(source, calls):
    """One array for each call. A warning is an error."""
    script = source.with_name("call.R")
    shown = "".join(f"cat(sprintf('%.17g', {call}), '\\n')\n" for call in calls)
    script.write_text(f"options(warn = 2)\nsource('{source.name}')\n{shown}")
    done = subprocess.run(["Rscript", script.name], cwd=source.parent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [np.array(line.replace("NA", "NaN").split(), float) for line in done.stdout.splitlines()]
