"""How a generated wrapper builds and calls its C file. It holds a copy of these definitions."""

import ctypes
import hashlib
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from functools import cached_property
from pathlib import Path
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from derive.codegen.driver import _blocks
from derive.codegen.kernels import Array

# None of these changes a result's accuracy. The last two say that we read neither errno nor the exception flags.
FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math"]


def _build(source: Path) -> Path:
    """The compiled library. It is renamed into place when whole, so concurrent processes cannot see half of one."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    wide = ["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []
    command = [*compiler, "-std=c99", *FLAGS, *wide, "-shared", "-fPIC"]
    # A home folder may be shared by machines with different instruction sets, so the host is part of the key.
    key = repr(
        (command, platform.node(), platform.machine(), source.read_bytes(), source.with_suffix(".h").read_bytes())
    )
    folder = Path(
        os.environ.get("DERIVE_CACHE") or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "derive")
    )
    library = folder.absolute() / f"{source.stem}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.so"
    if library.exists():
        return library
    advice = f"The module {source.stem} (derive generate --target numpy) has the same functions and needs no compiler."
    if not shutil.which(compiler[0]):
        raise RuntimeError(f"No C compiler was found: there is no '{compiler[0]}'. Install one, or set CC. {advice}")
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        built = Path(scratch, library.name)
        done = subprocess.run([*command, source, "-o", built, "-lm"], capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"The C compiler failed on {source.name}. {advice}\n{done.stderr}")
        built.replace(library)
    return library


class _Source:
    """A C file, with the NumPy module beside it for what C does not answer."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: dict[str, tuple] = {}

    @cached_property
    def library(self) -> ctypes.CDLL:
        return ctypes.CDLL(str(_build(self.path)))

    @cached_property
    def fallback(self) -> ModuleType:
        spec = importlib.util.spec_from_file_location(f"{self.path.stem}_numpy", self.path.with_suffix(".py"))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def entry(self, name: str, arity: int) -> tuple:
        """The scalar and array functions, or nothing if C lacks the quantity."""
        if name not in self.entries:
            scalar, array = (getattr(self.library, f"{self.path.stem}_{name}{end}", None) for end in ("", "_array"))
            if scalar and array:
                scalar.restype, scalar.argtypes = ctypes.c_double, [ctypes.c_double] * arity
                array.restype, array.argtypes = ctypes.c_size_t, [ctypes.c_size_t] + [ctypes.c_void_p] * 3
            self.entries[name] = (scalar, array) if scalar else ()
        return self.entries[name]

    def evaluate(self, name: str, *arguments: ArrayLike) -> Array:
        entry = self.entry(name, len(arguments))
        if not entry:
            return getattr(self.fallback, name)(*arguments)
        if all(isinstance(x, (float, int)) for x in arguments) and (value := entry[0](*arguments)) == value:
            return np.float64(value)  # type: ignore[return-value]

        def fill(columns: list[Array], out: Array) -> None:
            columns = [x if x.strides[0] >= 0 and x.strides[0] % 8 == 0 else x.copy() for x in columns]
            places = np.array([x.ctypes.data for x in columns], np.uintp)
            steps = np.array([x.strides[0] // 8 if x.size > 1 else 0 for x in columns], np.uintp)
            if entry[1](out.size, places.ctypes.data, steps.ctypes.data, out.ctypes.data):
                for start in range(0, out.size, 2**16):
                    left = start + np.flatnonzero(np.isnan(out[start : start + 2**16]))
                    out[left] = getattr(self.fallback, name)(*(x[left % x.size] for x in columns))

        return _blocks(arguments, fill, "grow_inner")
