"""Prints an instruction's modifiers."""

from collections.abc import Iterator, Mapping

from cwsr.arch.conventions import SCOPES
from cwsr.isa.instruction import NotUnderstood
from cwsr.isa.tables import Form

STRUCTURAL = ("imm", "soe", "sve", "acc", "scalar0", "scalar1")
"""Bits that only choose among operands, and so are no modifiers of the decoded instruction."""
SOURCES = ("src0", "src1", "src2")
_PER_SOURCE = ("op_sel", "op_sel_hi", "neg_lo", "neg_hi")
_OUTPUT_SCALES = ("", "mul:2", "mul:4", "div:2")
_PARTS = ("BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD")
_CHOICES = {
    **dict.fromkeys(("dst_sel", "src0_sel", "src1_sel"), _PARTS),
    "dst_unused": ("UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"),
}
_IN_OPERANDS = ("neg", "abs", "sext0", "sext1")
SELECTIONS = ("dpp_ctrl", "dpp8", "row_mask", "bank_mask", *_CHOICES)
"""The fields of DPP and SDWA in which zero has a meaning."""
_LOAD_HINTS = ("RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "")
_STORE_HINTS = ("RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB")
_ATOMIC_HINTS = ("RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "CASCADE_RT", "CASCADE_NT", "CASCADE_NT")


def temporal_hint(mnemonic: str, hint: int, scope: int) -> tuple[str, bool]:
    """The value of `th:`, and whether LLVM assembles it to these bits."""
    bypass = (hint, SCOPES[scope]) == (3, "SCOPE_SYS")
    if "atomic" in mnemonic:
        if hint >= 4 and scope < SCOPES.index("SCOPE_DEV"):
            return hex(hint), False
        return f"TH_ATOMIC_{_ATOMIC_HINTS[hint]}", _ATOMIC_HINTS.index(_ATOMIC_HINTS[hint]) == hint and not bypass
    access, hints = ("STORE", _STORE_HINTS) if "store" in mnemonic else ("LOAD", _LOAD_HINTS)
    name = "BYPASS" if bypass else hints[hint]
    return (f"TH_{access}_{name}", True) if name else (hex(hint), False)


def _per_source(form: Form, name: str, value: int) -> Iterator[str]:
    places = [SOURCES.index(slot.field) for slot in form.slots if slot.field in SOURCES]
    if "permlane" in form.name:
        places = [0, 1]  # There, they say what an inactive lane gives.
    elif form.format.name == "vop3":
        places.append(len(SOURCES))
    default = form.format.modifiers[name].of(form.pattern)
    if any((value ^ default) >> place & 1 for place in places):
        yield f"{name}:[{','.join(str(value >> place & 1) for place in places)}]"


def _lane_list(value: int, count: int) -> str:
    width = (count - 1).bit_length()
    return f"[{','.join(str(value >> width * lane & count - 1) for lane in range(count))}]"


def _selection(name: str, value: int, names: Mapping[tuple[str, int], str]) -> str:
    if name in _CHOICES and value < len(_CHOICES[name]):
        return f"{name}:{_CHOICES[name][value]}"
    if name == "dpp8":
        return f"dpp8:{_lane_list(value, 8)}"
    if name.endswith("mask"):
        return f"{name}:{value:#x}"
    if name == "dpp_ctrl" and value < 0x100:
        return f"quad_perm:{_lane_list(value, 4)}"
    if (name, value) not in names:
        raise NotUnderstood
    return names[name, value]


def modifier_texts(form: Form, values: Mapping[str, int], names: Mapping[tuple[str, int], str]) -> Iterator[str]:
    """All but those that show in an operand, as a scalar access's `offset` does."""
    for name, value in values.items():
        if name in _PER_SOURCE:
            yield from _per_source(form, name, value)
        elif name in SELECTIONS:
            yield _selection(name, value, names)
        elif not value or name in STRUCTURAL + _IN_OPERANDS or (name, form.format.name) == ("offset", "smem"):
            continue
        elif name == "omod":
            yield _OUTPUT_SCALES[value]
        elif name in ("bound_ctrl", "fi", "bitop3"):
            yield f"{name}:{value if value <= 10 else hex(value)}"
        elif name == "scope":
            yield f"scope:{SCOPES[value]}"
        elif name == "th":
            yield f"th:{temporal_hint(form.name, value, values['scope'])[0]}"
        else:
            yield name if form.format.modifiers[name].width == 1 else f"{name}:{value}"
