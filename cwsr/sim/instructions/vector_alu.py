"""Applies the integer vector ALU's operations to the active lanes."""

from collections.abc import Sequence
from functools import partial

from cwsr.sim.faults import NotModelled
from cwsr.sim.instructions.arithmetic import (
    RELATION,
    Operation,
    comparison,
)
from cwsr.sim.instructions.registry import instruction
from cwsr.sim.instructions.vector_operations import LANE_COUNTS, OPERATIONS
from cwsr.sim.operands import SRC0, SRC1, VALU, Binder, LaneSource, Run
from cwsr.sim.scalars import EXEC
from cwsr.sim.values import Value
from cwsr.sim.wave import Lanes, Wave

_TAKE_A_MASK = ("v_addc", "v_subb", "v_cndmask")
_CARRY_OUT = ("v_add_co", "v_sub_co", "v_subrev_co", "v_addc", "v_subb", "v_mad_u64", "v_mad_i64", "v_mad_co")


def _mask_of(lanes: Lanes, flags: Sequence[Value]) -> Value:
    mask: Value = 0
    for lane, flag in zip(lanes, flags, strict=True):
        mask |= (flag & 1) << lane
    return mask


def _low_half(operation: Operation, *operands: Value) -> Value:
    return operation(*operands) & 0xFFFF


def _has_carry_out(bind: Binder) -> bool:
    # gfx8 has a carry out under the names that later generations give to the forms without one.
    plain = bind.name in ("v_add_u32", "v_sub_u32", "v_subrev_u32") and len(bind.operands) == 4
    has_operand = not bind.name.startswith("v_mad") or len(bind.operands) == 5
    return plain or (bind.name.startswith(_CARRY_OUT) and has_operand)


@instruction(VALU, [*OPERATIONS, *LANE_COUNTS])
def _operate(bind: Binder) -> Run:
    name = bind.name
    operation = OPERATIONS.get(name) or LANE_COUNTS[name]
    narrow = name.endswith("16") and "32" not in name
    if narrow and bind.target.execution.descriptor == "gcn":
        # On the generations with that descriptor, the two-operand forms clear the upper half.
        # What the others do differs between chips.
        if len(bind.operands) > 3 or name in ("v_add_i16", "v_sub_i16"):
            raise NotModelled(name)
        operation, narrow = partial(_low_half, operation), False
    write, width = bind.lane_destination(0, narrow), 32 * bind.operands[0].count
    write_carry = bind.mask_destination(1) if _has_carry_out(bind) else None
    takes_mask = name.startswith(_TAKE_A_MASK)
    indices = range(2 if write_carry else 1, len(bind.operands) - takes_mask)
    inputs: list[LaneSource] = [bind.lane_values(index, port) for port, index in enumerate(indices)]
    if takes_mask:
        read_mask = bind.mask_source(-1)
        inputs.append(lambda wave, lanes: [read_mask(wave) >> lane & 1 for lane in lanes])
    if name in LANE_COUNTS:
        inputs.append(lambda wave, lanes: lanes)

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        results = list(map(operation, *[read(wave, lanes) for read in inputs]))
        write(wave, lanes, results)
        if write_carry:
            write_carry(wave, _mask_of(lanes, [result >> width for result in results]))

    return run


@instruction(VALU, rf"v_cmpx?_{RELATION}_[ui](16|32|64)")
def _compare(bind: Binder) -> Run:
    test, a, b = comparison(bind.name), bind.lane_values(-2, SRC0), bind.lane_values(-1, SRC1)
    writes = [bind.mask_destination(0)] if len(bind.operands) == 3 else []
    if bind.name.startswith("v_cmpx"):
        bind.writes.update((EXEC, EXEC + 1))
        writes.append(lambda wave, mask: wave.put_mask(EXEC, mask))

    def run(wave: Wave) -> None:
        lanes = wave.lanes()
        mask = _mask_of(lanes, list(map(test, a(wave, lanes), b(wave, lanes))))
        for write in writes:
            write(wave, mask)

    return run
