"""What the driver and instruction prefetch need of a handler as a whole (W28, W29)."""

from collections.abc import Iterator

from cwsr.image import Image
from cwsr.isa import decode_all
from cwsr.sim.faults import Fault
from cwsr.sim.wave import TRAP

_CODE_ENDS = 5
_PADDING = "s_code_end"


def code_offsets(image: Image) -> list[int]:
    """Where the instructions are, without the padding at the end."""
    instructions = list(decode_all(image.target, image.words))
    while instructions and (instructions[-1].mnemonic == _PADDING or not any(instructions[-1].words)):
        instructions.pop()
    return [instruction.offset for instruction in instructions]


def placement_faults(image: Image) -> Iterator[Fault]:
    target = image.target
    if target.has("W28") and image.size > target.size_limit:
        yield Fault("W28", "size", f"the handler has {image.size} bytes; the limit is {target.size_limit}", TRAP)
    if target.has("W29"):
        end = max(code_offsets(image), default=-1)
        padding = sum(each.mnemonic == _PADDING for each in decode_all(target, image.words) if each.offset > end)
        if padding < _CODE_ENDS:
            yield Fault("W29", _PADDING, f"{padding} {_PADDING} follow the code; prefetch needs {_CODE_ENDS}", TRAP)
