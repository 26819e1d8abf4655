"""A listing as several short loops over a batch, in place of one long loop.

A processor overlaps the elements of a short loop, but waits on each step of a long one. So each costly function has a
loop of its own, and the arithmetic between those is done as early as it can be.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from derive.codegen.listing import Line, Listing, renamed, words


@dataclass(frozen=True)
class Stage:
    lines: list[Line]  # of one loop
    apart: list[Line]  # each has its own loop, after that one


@dataclass(frozen=True)
class Staged:
    name: str
    arrays: list[Line]  # what one loop leaves for another
    stages: list[Stage]  # the last has nothing apart, and gives the results
    results: dict[str, str]


def staged(code: Listing, arrays: Collection[str], is_apart: Callable[[Line], bool]) -> Staged:
    """`arrays` are the parameters that have a value for each element. The element is `i`."""
    # Loops are numbered in order: even ones for arithmetic, and odd ones for what is apart.
    made_in: dict[str, int] = {}
    for line in code.lines:
        varying = [word for word in words(line.code) if word in made_in or word in arrays]
        latest = max((made_in.get(word, 0) for word in varying), default=0)
        made_in[line.name] = latest + latest % 2 + (bool(varying) and is_apart(line))
    last = max(made_in.values(), default=0)
    last += last % 2
    read_in = {word: last for result in code.results.values() for word in words(result)}
    for line in code.lines:
        for word in words(line.code):
            read_in[word] = max(read_in.get(word, 0), made_in[line.name])
    kept = [line for line in code.lines if read_in.get(line.name, 0) > made_in[line.name]]
    names = {name: f"{name}[i]" for name in (*arrays, *(line.name for line in kept))}
    loops: list[list[Line]] = [[] for _ in range(last + 2)]
    for line in code.lines:
        loops[made_in[line.name]].append(replace(line, code=renamed(line.code, names)))
    results = {key: renamed(result, names) for key, result in code.results.items()}
    return Staged(code.name, kept, [*map(Stage, loops[::2], loops[1::2])], results)
