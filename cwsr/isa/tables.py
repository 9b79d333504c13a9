"""Reads the opcode tables that scripts/opcode-tables writes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from cwsr.arch import encodings
from cwsr.arch.encodings import ENCODINGS, Encoding, Format

FOLDER = Path(encodings.__file__).with_name("opcodes")
HALF = "h"


@dataclass(frozen=True, slots=True)
class Slot:
    """One operand of an opcode."""

    field: str
    """A field of the format, `literal` for the word after it, or `vcc`."""
    type: str
    """A register file, a type of constant or a style of immediate."""
    width: str = "1"
    """Registers, or `h` for a 16-bit half of one."""
    accepts: str = ""
    """The classes of operand codes that may stand here; see `operands.class_of`."""

    @property
    def count(self) -> int:
        return 1 if self.width == HALF else int(self.width)

    def __str__(self) -> str:
        return f"{self.field}:{self.type}:{self.width}:{self.accepts}".rstrip(":")


@dataclass(frozen=True)
class Form:
    """An opcode with one list of operands. An atomic, say, has one form that returns a value and one that does not."""

    format: Format
    pattern: int
    """How LLVM encodes it, with zero for every operand."""
    name: str
    slots: tuple[Slot, ...]
    modifiers: Mapping[str, int] = field(default_factory=dict)
    """The bits of each modifier that may differ from the pattern."""
    unused: tuple[str, ...] = ()
    """Operand fields that it ignores."""

    @property
    def mnemonic(self) -> str:
        return re.sub("_(e32|e64|dpp|sdwa)$", "", self.name)

    @cached_property
    def unused_bits(self) -> int:
        return sum(self.format.operands[name].put(-1) for name in self.unused)

    @cached_property
    def fixed_bits(self) -> int:
        free = self.unused_bits
        for slot in self.slots:
            if slot.field in self.format.operands:
                free = self.format.operands[slot.field].put(-1, free)
        for name, mask in self.modifiers.items():
            free |= self.format.modifiers[name].put(mask)
        return (1 << 32 * self.format.words) - 1 & ~free

    def row(self) -> str:
        assert self.format.opcode
        modifiers = " ".join(
            name if mask == self.format.modifiers[name].of(-1) else f"{name}:{mask:x}"
            for name, mask in self.modifiers.items()
        )
        head = f"{self.format.name}\t{self.format.opcode.of(self.pattern)}\t{self.name}\t{self.pattern:x}"
        return "\t".join([head, " ".join(map(str, self.slots)), modifiers, " ".join(self.unused)]).rstrip()


def _parse_form(format: Format, row: str) -> Form:
    name, pattern, slots, modifiers, unused = (row + "\t" * 3).split("\t")[:5]
    masks = {}
    for item in modifiers.split():
        modifier, _, mask = item.partition(":")
        masks[modifier] = int(mask, 16) if mask else format.modifiers[modifier].of(-1)
    operands = tuple(Slot(*slot.split(":")) for slot in slots.split())
    return Form(format, int(pattern, 16), name, operands, masks, tuple(unused.split()))


@dataclass
class InstructionSet:
    encoding: Encoding
    names: Mapping[tuple[str, int], str]
    """What LLVM prints for a hardware register, a message and so on, by kind and number."""
    rows: Mapping[tuple[str, int], list[str]] = field(default_factory=dict)
    _forms: dict[tuple[str, int], list[Form]] = field(default_factory=dict)

    def format_of(self, word: int) -> Format | None:
        return next((each for each in self.encoding.formats if word & each.mask == each.match), None)

    def forms(self, format: Format, word: int) -> list[Form]:
        if not format.opcode:
            return []
        key = format.name, format.opcode.of(word)
        if key not in self._forms:
            self._forms[key] = [_parse_form(format, row) for row in self.rows.get(key, ())]
        return self._forms[key]


def short_name(processor: str) -> str:
    return processor.removeprefix("gfx")


def _rows(file: str, processor: str) -> Iterator[tuple[tuple[str, int], str]]:
    wanted = short_name(processor)
    for line in (FOLDER / file).read_text(encoding="ascii").splitlines():
        if not line.startswith("#"):
            processors, kind, number, rest = line.split("\t", 3)
            if wanted in processors.split():
                yield (kind, int(number)), rest


@cache
def instruction_set(processor: str) -> InstructionSet:
    rows = defaultdict(list)
    for key, row in _rows("forms.tsv", processor):
        rows[key].append(row)
    return InstructionSet(ENCODINGS[processor], dict(_rows("names.tsv", processor)), rows)
