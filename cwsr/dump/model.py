"""What reading a dump gives. Every offset counts from the start of the file."""

from dataclasses import dataclass, field
from mmap import mmap
from typing import Literal, NamedTuple, Self

from cwsr.arch import Shape, Target
from cwsr.layout import record_parts

Data = bytes | mmap


class Problem(NamedTuple):
    offset: int
    message: str


@dataclass(frozen=True)
class Form:
    """The arrangement of a record, which all waves of one shape share."""

    shape: Shape
    first_wave: bool
    parts: dict[str, range]

    @classmethod
    def of(cls, target: Target, shape: Shape, first_wave: bool) -> Self:
        return cls(shape, first_wave, record_parts(target, shape, first_wave))

    @property
    def size(self) -> int:
        return self.parts["lds"].stop

    @property
    def scalars(self) -> int:
        """Where the blocks between the SGPRs and LDS start."""
        return self.parts["sgprs"].stop


@dataclass(slots=True)
class Wave:
    form: Form
    offset: int = 0
    entry: int | None = None
    """Its word in the control stack."""
    leader: "Wave | None" = None
    """The first wave of its group, for every other wave."""
    number: int = 0
    xcc: int = 0
    pc: int | None = None
    """None if the file lacks its registers."""
    stopped_at: int | None = None
    flags: tuple[str, ...] = ()


@dataclass
class Dump:
    target: Target
    data: Data
    kind: Literal["queue area", "wave record"]
    headers: dict[int, dict[str, int]] = field(default_factory=dict)
    """The header of each XCC's area, by its offset."""
    waves: list[Wave] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
