"""What the assembler has to know about an LLVM processor, whether or not it has CWSR.

Field widths follow LLVM's AMDGPU backend. What sp3 adds is inferred from the kernel's arrays.
"""

import re
from dataclasses import dataclass

from cwsr.errors import CwsrError

_NAME = re.compile(r"gfx(?P<major>\d{1,2}?)(?:(?P<minor>\d)[0-9a-f]|(?:-(?P<family>\d))?-generic)")
# The UC_VERSION of each generation, which s_version carries.
_MICROCODE_VERSIONS = {10: 4, 11: 6, 12: 9}
# LLVM denies these the XNACK_MASK registers, which the handler that they share with gfx801 saves.
LACK_HANDLER_REGISTERS = frozenset({"gfx802", "gfx803", "gfx805"})


@dataclass(frozen=True)
class Processor:
    name: str
    generation: int
    minor: int

    @classmethod
    def named(cls, name: str) -> "Processor":
        parts = _NAME.fullmatch(name)
        if not parts:
            raise CwsrError(f"'{name}' is not the name of an LLVM processor, such as gfx1200")
        return cls(name, int(parts["major"]), int(parts["minor"] or parts["family"] or 0))

    @property
    def features(self) -> tuple[str, ...]:
        """LLVM features that admit more spellings and change no encoding: both lane mask widths, and `v1.h`."""
        has_both_wave_sizes = (10, 0) <= (self.generation, self.minor) < (12, 5)
        return ("+wavefrontsize32", "+wavefrontsize64") * has_both_wave_sizes + ("+real-true16",) * (
            self.generation >= 11
        )

    @property
    def max_buffer_offset(self) -> int:
        return (1 << (23 if self.generation >= 12 else 12)) - 1

    @property
    def microcode_version(self) -> int | None:
        """None where there is no s_version and no s_code_end."""
        if self.generation > max(_MICROCODE_VERSIONS):
            raise CwsrError(f"what sp3 puts in s_version on {self.name} is not known; write the source in LLVM syntax")
        return _MICROCODE_VERSIONS.get(self.generation)

    @property
    def vector_cache_flags(self) -> dict[str, str]:
        """New names for the same bits of a vector memory instruction."""
        return {"glc": "sc0", "slc": "nt"} if self.generation == 9 and self.minor >= 4 else {}

    @property
    def unused_setreg_sdst(self) -> int:
        """What sp3 puts in the SDST field of s_setreg_imm32_b32."""
        return 0x7F if self.generation == 9 else 0
