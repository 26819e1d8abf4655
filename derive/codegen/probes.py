"""A fixed set of hard points, at which the forms of a formula are compared by their error bounds.

The points decide only which form is fastest to trust. At run time every element is judged by its own bound.
"""

import random
from collections.abc import Callable, Collection, Iterable

import numpy as np
from scipy import special

from derive.codegen import kernels
from derive.codegen.graph import Node
from derive.codegen.kernels import Array

_DRAWN, _KEPT = 3000, 300
_OPERATIONS: dict[str, Callable] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "gt": np.greater,
    "ge": np.greater_equal,
    "lt": np.less,
    "le": np.less_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "max": np.maximum,
    "min": np.minimum,
    "where": np.where,
    **{name: getattr(np, name) for name in ("abs", "sqrt", "exp", "expm1", "log", "log1p")},
    **{name: getattr(special, name) for name in ("erf", "erfc", "erfinv")},
}
_LEAVES = {"true": True, "false": False, "nan": np.nan}


class Probes:
    def __init__(self, inputs: Iterable[Node], small: Collection[str]) -> None:
        """Inputs named in `small` are drawn like a loss's asymmetry, and the others like sample sizes and priors."""
        self._inputs = {node: _draw(node, node.name in small) for node in inputs}
        self._count = _DRAWN
        self._known: dict[Node, Array] = dict(self._inputs)

    def __call__(self, node: Node) -> Array:
        if node not in self._known:
            if node.args:
                with np.errstate(all="ignore"):
                    operation = _OPERATIONS.get(node.op) or getattr(kernels, node.op)
                    self._known[node] = operation(*map(self, node.args))
            else:
                self._known[node] = np.full(
                    self._count, _LEAVES[node.op] if node.number is None else float(node.number)
                )
        return self._known[node]

    def keep(self, test: Node) -> None:
        """Drop the points that fail a test, unless that leaves too few to judge by."""
        passed = np.flatnonzero(self(test))
        kept = passed[:_KEPT] if passed.size >= 10 else np.arange(min(_KEPT, self._count))
        self._inputs = {node: values[kept] for node, values in self._inputs.items()}
        self._count, self._known = kept.size, dict(self._inputs)

    def move_near(self, node: Node, centre: Node) -> None:
        """Put an input mostly close to the value of `centre`, as an action is close to the estimator."""
        factors = np.resize([1e-4, 0.1, 0.7, 0.999, 1 - 1e-7, 1.00001, 1.01, 5, 1e4], self._count)
        target = self(centre)
        self._inputs[node] = np.where(np.isfinite(target), target * factors, self._inputs[node])
        self._known = dict(self._inputs)


def _draw(node: Node, small: bool) -> Array:
    source = random.Random(node.name)
    decades = [(-8, 0), (-1, 0.7)] if small else [(-3, 3), (0, 3), (2, 11)]
    sizes = np.array([10 ** source.uniform(*source.choice(decades)) for _ in range(_DRAWN)])
    return sizes * (node.sign or np.array(source.choices((1, 1, -1), k=_DRAWN)))
