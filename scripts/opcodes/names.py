"""Learns what LLVM prints for the numbers in scalar operands."""

import re

from cwsr.arch.encodings import ENCODINGS
from cwsr.isa.operands import class_of
from opcodes.llvm_mc import assemble, disassemble


def learn_names(processor):
    """The names of hardware registers, messages, counters and so on."""
    encoding = ENCODINGS[processor]

    def printed(template, values):
        [words] = assemble(processor, [template])
        texts = disassemble(processor, [(words[0] | value,) for value in values]) if words else []
        return {value: text.partition(" ")[2] for value, text in zip(values, texts, strict=False) if text}

    names = {}
    for value, text in printed("s_getreg_b32 s0, 0xf800", range(64)).items():
        if "HW_REG" in text:
            names["hwreg", value] = text.removeprefix("s0, hwreg(").removesuffix(")")
    messages = printed("s_sendmsg 0", range(1024))
    message_bits = sum(1 << bit for bit in range(10) if messages[1 ^ 1 << bit] != messages[1])
    names["sendmsg_bits", 0] = f"{message_bits:x}"
    names |= {
        ("sendmsg", value): text for value, text in messages.items() if "MSG" in text and not value & ~message_bits
    }
    for kind, shift, count in (("instid", 0, 16), ("instskip", 4, 8)):
        for value, text in printed("s_delay_alu 0", range(1 << shift, count << shift, 1 << shift)).items():
            names[kind, value >> shift] = text.partition("(")[2].removesuffix(")")
    for value, text in printed("s_version 0", [*range(256), 1 << 13, 1 << 14, 1 << 15]).items():
        if "UC_" in text:
            names["version", value] = text.rpartition("|")[2]
    for kind, template in (("waitcnt", "s_waitcnt 0"), ("depctr", "s_waitcnt_depctr 0")):
        texts = printed(template, [0, *(1 << bit for bit in range(16))])
        for index, counter in enumerate(re.findall(r"(\w+)\(0\)", texts.get(0, ""))):
            mask = sum(bit for bit, text in texts.items() if "(" in text and f"{counter}(0)" not in text)
            names[kind, index] = f"{counter} {mask:x}"
    [move] = assemble(processor, ["v_mov_b32_dpp v0, v0 quad_perm:[0,0,0,0]"])
    controls = range(0x100, 0x200)
    texts = disassemble(processor, [(move[0], move[1] | control << 8) for control in controls])
    for control, text, words in zip(controls, texts, assemble(processor, texts), strict=True):
        if words:
            names["dpp_ctrl", control] = text.split()[3]
    special = [code for code in range(209, 255) if class_of(encoding, code) in "co"]
    for count in (1, 2):
        texts = printed(f"s_mov_b{32 * count} s[0:{count - 1}], s[0:{count - 1}]", special)
        sources = {code: text.partition(", ")[2] for code, text in texts.items()}
        assembled = assemble(processor, [f"s_mov_b{32 * count} {text}" for text in texts.values()])
        for (code, source), words in zip(sources.items(), assembled, strict=True):
            if words and words[0] & 0xFF == code:
                names[f"source{count}", code] = source
    if any(assemble(processor, ["scratch_store_dword off, v0, off"])):
        names["scratch_without_address", 0] = "off"
    return names
