"""Applies the integer vector ALU's operations to the active lanes."""

from collections.abc import Sequence

from cwsr.sim.faults import NotModelled
from cwsr.sim.instructions.arithmetic import (
    RELATION,
    comparison,
)
from cwsr.sim.instructions.registry import instruction
from cwsr.sim.instructions.vector_operations import LANE_COUNTS, OPERATIONS
from cwsr.sim.lanewise import Operation, apply_to_rows
from cwsr.sim.memory import insertion
from cwsr.sim.operands import DST, VALU, Binder, LaneSource, Run
from cwsr.sim.scalars import EXEC
from cwsr.sim.values import Value
from cwsr.sim.wave import Lanes, Row, Wave
from cwsr.sim.words import pack, unpack

_TAKE_A_MASK = ("v_addc", "v_subb", "v_cndmask")
_CARRY_OUT = ("v_add_co", "v_sub_co", "v_subrev_co", "v_addc", "v_subb", "v_mad_u64", "v_mad_i64", "v_mad_co")


_HALF_SHIFTS = {"": 0, "l": 0, "h": 16}


def _mask_of(lanes: Lanes, flags: Row) -> Value:
    mask: Value = 0
    for lane, flag in zip(lanes, flags, strict=True):
        mask |= (unpack(flag) & 1) << lane
    return mask


def _on_words(bind: Binder, operation: Operation, indices: Sequence[int]) -> tuple[Operation, list[LaneSource]]:
    """The operation as one on the words of its operands, and where to read those. Further words pass through."""
    operands = [bind.operands[index] for index in indices]
    sources = [
        bind.lane_words(index, port, part) for port, index in enumerate(indices) for part in range(operands[port].count)
    ]
    if any(operand.half for operand in bind.operands):
        bind.modifier("op_sel")
    elif len(sources) == len(operands):
        return operation, sources

    def joined(*words: Value) -> Value:
        rest = iter(words)
        values = [
            next(rest) | next(rest) << 32 if each.count == 2 else next(rest) >> _HALF_SHIFTS[each.half]
            for each in operands
        ]
        return operation(*values, *rest)

    return joined, sources


def _narrowed(bind: Binder, operation: Operation, sources: list[LaneSource]) -> Operation:
    """A 16-bit result goes to the half that the operand names, or else to the low one."""
    if bind.target.execution.descriptor == "gcn":
        # On the generations with that descriptor, the two-operand forms clear the upper half (LLVM).
        # What the others do differs between chips.
        if len(bind.operands) > 3 or bind.name in ("v_add_i16", "v_sub_i16"):
            raise NotModelled(bind.name)
        return lambda *words: operation(*words) & 0xFFFF
    sources.append(bind.lane_words(0, DST))
    put = insertion(_HALF_SHIFTS[bind.operands[0].half], 16)
    return lambda *words: put(words[-1], operation(*words[:-1]))


def _shifted(operation: Operation, count: int) -> Operation:
    return (lambda *words: operation(*words) >> count) if count else operation


def _has_carry_out(bind: Binder) -> bool:
    # gfx8 has a carry out under the names that later generations give to the forms without one.
    plain = bind.name in ("v_add_u32", "v_sub_u32", "v_subrev_u32") and len(bind.operands) == 4
    has_operand = not bind.name.startswith("v_mad") or len(bind.operands) == 5
    return plain or (bind.name.startswith(_CARRY_OUT) and has_operand)


@instruction(VALU, [*OPERATIONS, *LANE_COUNTS])
def _operate(bind: Binder) -> Run:
    name, count, takes_mask = bind.name, bind.operands[0].count, bind.name.startswith(_TAKE_A_MASK)
    register = bind.register(0, DST, written=True)
    write_carry = bind.mask_destination(1) if _has_carry_out(bind) else None
    indices = range(2 if write_carry else 1, len(bind.operands) - takes_mask)
    operation, sources = _on_words(bind, OPERATIONS.get(name) or LANE_COUNTS[name], indices)
    if takes_mask:
        read_mask = bind.mask_source(-1)
        sources.append(lambda wave, lanes: [pack(mask >> lane & 1) for mask in [read_mask(wave)] for lane in lanes])
    if name in LANE_COUNTS:
        sources.append(lambda wave, lanes: lanes)
    if name.endswith("16") and "32" not in name:
        operation = _narrowed(bind, operation, sources)
    *parts, carry = (_shifted(operation, 32 * part) for part in range(count + 1))

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        rows = [read(wave, lanes) for read in sources]
        for place, part in enumerate(parts):
            wave.put_row(register(wave) + place, lanes, apply_to_rows(part, *rows))
        if write_carry:
            write_carry(wave, _mask_of(lanes, apply_to_rows(carry, *rows)))

    return run


@instruction(VALU, rf"v_cmpx?_{RELATION}_[ui](16|32|64)")
def _compare(bind: Binder) -> Run:
    test, sources = _on_words(bind, comparison(bind.name), (-2, -1))
    writes = [bind.mask_destination(0)] if len(bind.operands) == 3 else []
    if bind.name.startswith("v_cmpx"):
        bind.writes.update((EXEC, EXEC + 1))
        writes.append(lambda wave, mask: wave.put_mask(EXEC, mask))

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        mask = _mask_of(lanes, apply_to_rows(test, *[read(wave, lanes) for read in sources]))
        for write in writes:
            write(wave, mask)

    return run
