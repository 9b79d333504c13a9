"""Has LLVM encode the statements, and traces its bytes and its complaints back to them."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from cwsr.arch.processors import Processor
from cwsr.asm import limits
from cwsr.asm.clang import Clang, Run
from cwsr.asm.complaints import TAG, explain
from cwsr.asm.fields import bounds
from cwsr.asm.probe import unknown_processor_error
from cwsr.asm.source import Fault, Origin, Statement
from cwsr.formats.binary import MAX_HANDLER_BYTES, MIB

_MAP_SECTION = ".cwsr.map"
# LLVM itself notes where each statement lands and counts them, because only it knows what its macros expand to.
_PROLOGUE = f""".text
.Lcwsr.start:
.set .Lcwsr.count, 0
.macro cwsr.mark index
.set .Lcwsr.count, .Lcwsr.count + 1
.if .Lcwsr.count > {limits.STATEMENTS + 10}
.error "the source expands to more than the limit of {limits.STATEMENTS:,} statements" {TAG}\\index
.end
.endif
.Lcwsr.at\\@:
.pushsection {_MAP_SECTION}
.long .Lcwsr.at\\@ - .Lcwsr.start, \\index {TAG}\\index
.popsection
.endm
"""
_PARTS = re.compile(r"(?:[\w.$\\@()]++:\s*+)*+([\w.$\\@]*+)\s*+(.*)")
_TAKES_ROOM = re.compile(
    r"\.(long|int|short|hword|byte|[248]byte|quad|octa|float|single|double|ascii?z?|string|incbin|fill|space|skip|zero"
    r"|org|(b|p2)?align[wl]?|rept?|irpc?|set)",
    re.IGNORECASE,
)


@dataclass
class Code:
    statements: list[Statement]
    words: list[int]
    labels: dict[str, int]
    statement_at: dict[int, int]
    """The index of the statement that starts at each byte offset, in order of offset."""


def encode(statements: list[Statement], processor: Processor, clang: Clang, start: Origin) -> Code:
    """`start` takes the blame for what no statement can."""
    run = clang.assemble(_PROLOGUE + "\n".join(_instrumented(statements, processor)) + "\n", processor)
    if "is not a recognized processor" in run.messages:
        raise unknown_processor_error(clang, processor.name)
    if run.status or run.messages:
        raise explain(run, statements, start)
    return _read_object(run, statements, start)


def _instrumented(statements: list[Statement], processor: Processor) -> Iterator[str]:
    for index, statement in enumerate(statements):
        mnemonic, rest = _PARTS.match(statement.text).groups()  # type: ignore[union-attr]
        tag = f" {TAG}{index}"
        for bound in bounds(mnemonic, rest, processor):
            if not bound.is_plainly_met:
                value = bound.expression
                yield f".if (({value}) < {bound.low}) || (({value}) > {bound.high}){tag}"
                yield f'.error "{value} does not fit in {bound.field} ({bound.low} to {bound.high})"{tag}'
                yield ".end\n.endif"
        if mnemonic and (not mnemonic.startswith(".") or _TAKES_ROOM.fullmatch(mnemonic)):
            yield f"cwsr.mark {index}{tag}"
        yield statement.text + tag


def _read_object(run: Run, statements: list[Statement], start: Origin) -> Code:
    sections: dict[str, Any] = {section.name: section for section in ELFFile(io.BytesIO(run.output)).iter_sections()}
    text = sections[".text"].data()
    marks = dict(struct.iter_unpack("<2I", sections[_MAP_SECTION].data())) if _MAP_SECTION in sections else {}
    statement_at = {offset: index for offset, index in marks.items() if offset < len(text) and index < len(statements)}

    def origin_at(offset: int) -> Origin:
        before = [index for at, index in statement_at.items() if at <= offset]
        return statements[before[-1]].origin if before else start

    for name, section in sections.items():
        if name != ".text" and section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_size"]:
            raise start.error(Fault(f"a handler is all in .text, but this source fills {name} too"))
    if len(text) > MAX_HANDLER_BYTES:
        raise origin_at(MAX_HANDLER_BYTES).error(
            Fault(f"the code grows past the limit of {MAX_HANDLER_BYTES // MIB} MiB")
        )
    if len(text) % 4:
        raise origin_at(len(text)).error(Fault(f"the code has {len(text)} bytes, which is not a whole number of words"))
    if not text:
        raise start.error(Fault("the source has no instructions"))
    symbols = list(sections[".symtab"].iter_symbols()) if ".symtab" in sections else []
    if ".rela.text" in sections:
        relocation = sections[".rela.text"].get_relocation(0)
        raise origin_at(relocation["r_offset"]).error(_unresolved(symbols[relocation["r_info_sym"]]))
    text_index = list(sections).index(".text")
    labels = {symbol.name: symbol["st_value"] for symbol in symbols if symbol["st_shndx"] == text_index and symbol.name}
    words = list(struct.unpack(f"<{len(text) // 4}I", text))
    return Code(statements, words, dict(sorted(labels.items(), key=lambda label: label[1])), statement_at)


def _unresolved(symbol: Any) -> Fault:
    if symbol["st_shndx"] == "SHN_UNDEF" and symbol.name:
        return Fault(f"unknown name '{symbol.name}'", symbol.name)
    return Fault("a handler has no fixed address, so a label is no value; use the distance between two labels")
