"""Words in words: what a register holds, for messages and traces."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from cwsr.sim.logic import TRUE
from cwsr.sim.values import bits_of
from cwsr.sim.words import MASK, POISON, Origin, names_in, origin, unpack


def runs(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last of each stretch of consecutive numbers."""
    stretches = (list(run) for _, run in groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0]))
    return [(run[0][1], run[-1][1]) for run in stretches]


def _register(source: Origin, reader: int | None) -> str:
    family = source.family
    if family.era == POISON:
        return f"uninitialised {family.file if family.count == 1 else 'contents'}"
    place = f" at {4 * source.index:#x}" if family.file == "LDS" else str(source.index) if family.count > 1 else ""
    owner = "" if family.wave in (None, reader) or family.file == "LDS" else f"wave {family.wave}'s "
    return f"{owner}{family.era} {family.file}{place}".replace("  ", " ").strip()


def describe_word(word: int, reader: int | None = None) -> str:
    """`reader` is the wave whose own registers need no wave number."""
    if word <= MASK:
        return f"{word:#x}"
    if source := origin(word):
        lane = f" lane {source.lane}" if source.family.lanes > 1 and source.family.era != POISON else ""
        return _register(source, reader) + lane
    parts = {name for bit in bits_of(unpack(word), 32) if bit > TRUE for name in names_in(bit)}
    listed = sorted({describe_word(name, reader) for name in parts})
    return f"bits of {', '.join(listed[:3])}{', ...' if len(listed) > 3 else ''}"


def describe_row(row: Sequence[int], reader: int | None = None) -> str:
    first, last = origin(row[0]), origin(row[-1])
    if first and first.lane == 0 and first.family.lanes > 1 and list(row) == list(range(row[0], row[0] + len(row))):
        return _register(first, reader)
    ends = describe_word(row[0], reader), describe_word(row[-1], reader)
    if first and last and ends[0] != ends[1] and first.family == last.family:
        return "..".join(ends)
    return ends[0] if ends[0] == ends[1] else f"{ends[0]}, ..., {ends[1]}"
