"""Instructions that LLVM's disassembler prints and its assembler refuses.

The rules may err towards "refused": that only makes a listing show the instruction as a `.long`.
"""

from collections.abc import Mapping, Sequence

from cwsr.arch.encodings import Encoding
from cwsr.isa.instruction import Operand
from cwsr.isa.modifiers import SOURCES, temporal_hint
from cwsr.isa.operands import VECTOR_FILES
from cwsr.isa.tables import Form

_READ_A_HIDDEN_SCALAR = ("v_div_fmas", "v_movrel")
_NEED_A_SEPARATE_RESULT = ("mfma", "wmma", "qsad")


def is_refused(encoding: Encoding, form: Form, operands: Sequence[Operand], modifiers: Mapping[str, int]) -> bool:
    if any(family in form.name for family in _NEED_A_SEPARATE_RESULT) and _overlaps_result(operands):
        return True
    if form.format.name.startswith("vop"):
        wide_shift = "rev_" in form.mnemonic and form.mnemonic.endswith("64")
        return _scalars_read(form, operands) > (1 if wide_shift else encoding.constant_bus)
    if "_gws_" in form.name:
        return encoding.aligned_vgprs and any(operand.value % 2 for operand in operands)
    return bool(modifiers.get("th")) and not temporal_hint(form.name, modifiers["th"], modifiers["scope"])[1]


def _overlaps_result(operands: Sequence[Operand]) -> bool:
    result, *sources = operands
    return any(
        source.kind == result.kind and -source.count < source.value - result.value < result.count for source in sources
    )


def _scalars_read(form: Form, operands: Sequence[Operand]) -> int:
    scalars = {
        operand
        for place, (slot, operand) in enumerate(zip(form.slots, operands, strict=True), start=1)
        if (slot.field in (*SOURCES, "vsrc0", "vsrc1", "literal") or (slot.field == "vcc" and place == len(operands)))
        and operand.kind not in VECTOR_FILES
        and not (operand.kind == "const" and slot.field != "literal" and operand.value <= 64)
    }
    if form.name.startswith("v_writelane") and operands[-1] == Operand("m0"):
        scalars.discard(operands[-1])
    return len(scalars) + form.name.startswith(_READ_A_HIDDEN_SCALAR)
