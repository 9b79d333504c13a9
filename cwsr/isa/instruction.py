"""A decoded instruction, in terms that are the same on every generation."""

from collections.abc import Mapping
from dataclasses import dataclass


class NotUnderstood(Exception):
    """The bits are no instruction, or none that the tables describe. It never leaves the decoder."""


@dataclass(frozen=True, slots=True)
class Operand:
    """One operand, as LLVM prints it.

    `kind` is one of:

    - `s`, `ttmp`, `v`, `a`: `count` registers of that file, from number `value`.
    - `vcc`, `exec`, `flat_scratch`, `xnack_mask`, `tba`, `tma`: `count` words from word `value` (1 is `_hi`).
    - `m0`, `null`, `scc`, `vccz`, `execz`, `off`: just that.
    - `const`: an inline constant or a literal. `value` is the unsigned bit pattern that the instruction
      sees in an operand of `count` words.
    - `imm`: a field that is no source operand (a branch distance, a hwreg, a message, a wait count, a scalar
      offset). `value` is the raw field, sign-extended where the hardware does so.
    - `other`: anything else, such as `src_shared_base`. `value` is its code.
    """

    kind: str
    value: int = 0
    count: int = 1
    half: str = ""
    """`l` or `h` for a 16-bit half of a register."""


@dataclass(frozen=True, slots=True)
class Instruction:
    offset: int
    words: tuple[int, ...]
    format: str
    """`sop1`, `sop2`, `sopk`, `sopc`, `sopp`, `smem`, `vop1`, `vop2`, `vopc`, `vop3`, `vop3p`, `ds`, `buffer`,
    `flat`, `global`, `scratch`, or `unknown` for a word that does not decode. `vop1` and `vop2` can end in `_dpp`,
    `_dpp8` or `_sdwa`."""
    mnemonic: str
    """As LLVM prints it for the target, without `_e32`, `_e64`, `_dpp` or `_sdwa`."""
    operands: tuple[Operand, ...]
    """In LLVM's order, with VCC wherever LLVM prints it. Lane masks have wave32's width where that exists."""
    modifiers: Mapping[str, int]
    """Those that are not zero, under LLVM's names (`offset`, `glc`, `scope`, `neg`, `clamp`, ...), as raw
    fields; `offset` is sign-extended where the hardware does so. The selections of DPP and SDWA are always there."""
    text: str
    """The line that llvm-objdump prints, without its comment."""
    exact: bool = True
    """Whether LLVM assembles `text` to `words`. It does not where, say, an unused field is set."""
    distance: int | None = None
    """For a relative branch or call, the words from its end to its target."""

    @property
    def size(self) -> int:
        return 4 * len(self.words)

    @property
    def branch_target(self) -> int | None:
        """The byte offset that a relative branch or call leads to."""
        return None if self.distance is None else self.offset + self.size + 4 * self.distance
