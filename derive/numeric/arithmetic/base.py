"""What the numerical methods ask of an arithmetic.

Every number carries a bound on its error. It may also be infinite, undefined or unknown. Undefined
says that no real value exists. Unknown, which is an infinite error, says only that this precision could not tell.
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from derive.numeric.effort import OutOfTime

BATCH = 1024  # cases at a time, so that the arrays stay in the processor's cache
GUARD = 10  # bits between what is asked and what an integral or a search aims at
ROUGH_GOAL = 24
LOG_2 = math.log(2)
NOT_REAL = "The value is undefined here, or is not a real number."
Array = Any  # of NumPy, or one of its scalars, which its reductions may give
TRUE, UNDECIDED, FALSE = 1.0, 0.5, 0.0  # so that "and" is the least of two truths, and "or" the greatest


class Enclosures(ABC):
    """An array of numbers with their errors. An operand may also be an array of doubles, which is taken as exact."""

    __slots__ = ()
    __array_ufunc__ = None

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @property
    @abstractmethod
    def signature(self) -> Hashable:
        """Equal only for equal arrays."""

    @abstractmethod
    def like(self, doubles: "Self | ArrayLike") -> Self:
        """Exact numbers of this kind. NaN is undefined."""

    @abstractmethod
    def arranged(self, arrange: Callable[[Array], Array]) -> Self:
        """After a NumPy operation that only moves the entries."""

    @abstractmethod
    def joined(self, others: Sequence[Self]) -> Self:
        """With the others after it on the first axis."""

    @abstractmethod
    def unless(self, mask: Array, other: "Self | ArrayLike") -> Self:
        """`other` where the mask is true, and these elsewhere."""

    @abstractmethod
    def __add__(self, other: "Self | ArrayLike") -> Self: ...

    @abstractmethod
    def __mul__(self, other: "Self | ArrayLike") -> Self: ...

    @abstractmethod
    def __neg__(self) -> Self: ...

    @abstractmethod
    def reciprocal(self) -> Self: ...

    @abstractmethod
    def total(self) -> Self:
        """The sum over the first axis."""

    @abstractmethod
    def doubles(self) -> Array:
        """The nearest doubles, which may overflow."""

    @abstractmethod
    def sign(self) -> Array:
        """1 or -1 where that is certain, 0 where the number may be 0, and NaN where it is undefined."""

    @abstractmethod
    def log_bounds(self) -> tuple[Array, Array]:
        """A lower and an upper bound on the logarithm of the absolute value. Both are NaN where it is undefined."""

    @abstractmethod
    def log_error(self) -> Array:
        """The logarithm of the bound on the absolute error."""

    @abstractmethod
    def midpoint(self) -> Self:
        """An exact number within the error."""

    @abstractmethod
    def widened(self, log_error: ArrayLike) -> Self:
        """With the exponential of this added to the error."""

    def __sub__(self, other: "Self | ArrayLike") -> Self:
        return self + -self.like(other)

    def __truediv__(self, other: "Self | ArrayLike") -> Self:
        return self * self.like(other).reciprocal()

    def __getitem__(self, index: Any) -> Self:
        return self.arranged(lambda entries: entries[index])

    def spread(self, shape: tuple[int, ...]) -> Self:
        return self if self.shape == shape else self.arranged(lambda entries: np.broadcast_to(entries, shape))

    def picked(self, index: Array) -> Self:
        """One entry of the first axis for each case, or several if `index` has two axes."""
        return self[index, np.arange(self.shape[1])]

    def log_size(self) -> Array:
        return self.log_bounds()[1]

    def is_unknown(self) -> Array:
        return self.log_error() == np.inf

    def unknown_where(self, mask: Array) -> Self:
        return self.unless(mask, self.like(1.0).widened(np.inf)) if mask.any() else self


def stacked(rows: Sequence[Enclosures]) -> Enclosures:
    """The arrays along a new first axis."""
    shape = np.broadcast_shapes(*(row.shape for row in rows))
    first, *others = (row.spread(shape)[None] for row in rows)
    return first.joined(others)


def gathered(parts: Sequence[tuple[Array, Enclosures]], count: int) -> Enclosures:
    """One number for each case, from pairs of (cases, their numbers). Later pairs prevail, and the rest are unknown."""
    (cases, first), *others = parts
    if not others and len(cases) == count and (cases[1:] > cases[:-1]).all():
        return first
    index = np.full(count, -1)
    order = np.concatenate([cases for cases, _ in parts])
    index[order] = np.arange(len(order))
    return first.joined([*(numbers for _, numbers in others), first.like(np.ones(1)).widened(np.inf)])[index]


def ranks(cases: Array) -> Array:
    """For each entry, how many before it belong to the same case."""
    order = np.argsort(cases, kind="stable")
    rank = np.empty(len(cases), int)
    rank[order] = np.arange(len(cases)) - np.searchsorted(cases[order], cases[order])
    return rank


def by_case(cases: Array, numbers: Enclosures, count: int, filler: float) -> Enclosures:
    """A table with a column for each case, which holds that case's numbers and then the filler."""
    rank = ranks(cases)
    index = np.full((rank.max(initial=0) + 1, count), -1)
    index[rank, cases] = np.arange(len(cases))
    return numbers.joined([numbers.like(np.array([filler]))])[index]


@dataclass(frozen=True)
class Memory:
    """What the attempts at one value have learnt, by outermost integral or search."""

    found: dict[object, Enclosures] = field(default_factory=dict)
    looks: dict[object, dict] = field(default_factory=dict)
    suspects: set[object] = field(default_factory=set)  # in which an integral seemed to diverge far out


class Arithmetic(ABC):
    """One attempt at a value: the kind of number, the accuracy aimed at, and why anything was refused."""

    functions: Mapping[object, Callable[..., Any]]

    def __init__(self, goal: int, deadline: float, is_last: bool = False) -> None:
        self.goal = goal  # the bits that an integral or a search aims at
        self.wanted = goal - GUARD  # the bits that the final result must have
        self.deadline = deadline
        self.is_last = is_last  # no more precision will be tried, so what cannot be told apart is a tie
        self.ties_are_equal = False  # true on a cut, where the sides of some comparison are known to be equal
        self.outermost: object = None  # the integral, sum or search inside which the work now is
        self.is_rough = False  # in a first look, which needs few digits
        self.reason = NOT_REAL
        self.doubt = "too many digits cancel"
        self.hidden = 0.0  # the bits through which a difference of these results might cancel without being 0
        self.memory = Memory()
        self.calls = 0  # of integrands and objectives

    @property
    def depth(self) -> float:
        """The goal as a natural logarithm."""
        return self.goal * LOG_2

    @property
    @abstractmethod
    def signature(self) -> Hashable:
        """Equal for two attempts that would give the same results."""

    @contextmanager
    def roughly(self) -> Iterator[None]:
        """Inner integrals and searches aim lower, for a first look."""
        before = self.goal, self.is_rough
        if not self.is_last:
            self.goal, self.is_rough = min(self.goal, max(ROUGH_GOAL, self.goal - 24)), True
        try:
            yield
        finally:
            self.goal, self.is_rough = before

    @contextmanager
    def on_cuts(self) -> Iterator[None]:
        before, self.ties_are_equal = self.ties_are_equal, True
        try:
            yield
        finally:
            self.ties_are_equal = before

    def check_time(self) -> None:
        self.calls += 1
        if time.thread_time() > self.deadline:
            raise OutOfTime

    def refused(self, numbers: Enclosures, mask: Array, reason: str) -> Enclosures:
        """Undefined where the mask is true."""
        if not mask.any():
            return numbers
        self.reason = reason
        return numbers.unless(mask, np.nan)

    def doubted(self, numbers: Enclosures, mask: Array, doubt: str) -> Enclosures:
        """Unknown where the mask is true."""
        if mask.any():
            self.doubt = doubt
        return numbers.unknown_where(mask)

    @abstractmethod
    def number(self, doubles: ArrayLike) -> Enclosures: ...

    @abstractmethod
    def from_balls(self, balls: Array) -> Enclosures: ...

    @abstractmethod
    def to_balls(self, numbers: Any) -> Array: ...

    @abstractmethod
    def sinh_cosh(self, t: Array) -> tuple[Enclosures, Enclosures]: ...

    @abstractmethod
    def exponential(self, u: Any) -> Enclosures:
        """exp(u), in the form that suits a variable rather than a kernel."""

    def settled(self, total: Enclosures, terms: list[Enclosures]) -> Enclosures:
        """A hook for the arithmetic of single balls, which may take a sum that has cancelled for 0."""
        return total

    def finiteness(self, x: Enclosures) -> Array:
        return np.where(x.is_unknown(), UNDECIDED, x.log_size() < np.inf)

    def truth(self, holds: Callable[[Any, int], Any], difference: Enclosures) -> Array:
        """Whether the difference stands in this relation to 0. A relation with an undefined side is false."""
        sign = difference.sign()
        truth = np.asarray(holds(sign, 0) & (sign == sign), float)
        if sign.all():
            return truth
        vague = difference.is_unknown() if self.ties_are_equal else difference.log_size() > -np.inf
        return np.where((sign == 0) & vague, UNDECIDED, truth)

    def choose(self, truth: Array, then: Callable[[], Enclosures], otherwise: Callable[[], Enclosures]) -> Enclosures:
        if truth.min() == TRUE:
            return then()
        if truth.max() == FALSE:
            return otherwise()
        first, second = then(), otherwise()
        chosen = first.unless(truth == FALSE, second)
        undecided = truth == UNDECIDED
        if not undecided.any():
            return chosen
        gap = (first - second).log_size()
        return chosen.widened(np.where(undecided, gap, -np.inf)).unknown_where(undecided & ~(gap < np.inf))

    def switched(self, switch: Enclosures, rest: Callable[[], Enclosures]) -> Enclosures:
        """A product. Where an indicator is 0, the other factors need not be defined."""
        sign = switch.sign()
        if sign.all():
            return switch * rest()
        off = switch.log_size() == -np.inf
        if off.all():
            return switch
        others = rest()
        return (switch * others).unknown_where((sign == 0) & np.isnan(others.sign())).unless(off, 0.0)

    def least(self, x: Enclosures, y: Enclosures) -> Enclosures:
        sign = (x - y).sign()
        least = x.unless((sign > 0) | np.isnan(y.sign()), y)
        return least if sign.all() else least.widened(np.where(sign == 0, (x - y).log_size(), -np.inf))
