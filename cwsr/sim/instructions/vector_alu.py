"""The integer vector ALU (MI200 ISA manual, chapter 12; the RDNA manuals for later additions)."""

from collections.abc import Sequence

from cwsr.sim.faults import NotModelled
from cwsr.sim.instructions.arithmetic import (
    BITWISE,
    RELATION,
    Operation,
    comparison,
    extract,
    leading_zeros,
    maximum,
    minimum,
    population,
    reverse,
    trailing_zeros,
)
from cwsr.sim.instructions.registry import instruction
from cwsr.sim.operands import SRC0, SRC1, VALU, Binder, LaneSource, Run
from cwsr.sim.scalars import EXEC
from cwsr.sim.values import Value, ones, select, signed
from cwsr.sim.wave import Lanes, Wave

_LOW24 = 0xFF_FFFF


def _permute_bytes(a: Value, b: Value, selectors: int) -> Value:
    both = a << 32 | b

    def byte(selector: int) -> Value:
        if selector < 8:
            return both >> 8 * selector & 0xFF
        return select(both >> 16 * (selector - 7) - 1 & 1, 0xFF, 0) if selector < 12 else 0xFF * (selector > 12)

    return sum((byte(int(selectors) >> shift & 0xFF) << shift for shift in (0, 8, 16, 24)), start=0)


# Where an instruction has a carry out, it is the bit above the result.
_OPERATIONS: dict[str, Operation] = {
    **{f"v_{name}_b32": BITWISE[name] for name in ("and", "or", "xor", "xnor")},
    **{f"v_add_{kind}": lambda a, b: a + b for kind in ("u32", "i32", "co_u32", "u64")},
    **{f"v_sub_{kind}": lambda a, b: a - b for kind in ("u32", "i32", "co_u32", "u64")},
    **{f"v_subrev_{kind}": lambda a, b: b - a for kind in ("u32", "co_u32")},
    "v_addc_u32": lambda a, b, carry: a + b + carry,
    "v_subb_u32": lambda a, b, carry: a - b - carry,
    "v_subbrev_u32": lambda a, b, carry: b - a - carry,
    "v_cndmask_b32": lambda a, b, chosen: select(chosen, b, a),
    "v_not_b32": lambda a: ~a,
    "v_bfrev_b32": reverse,
    "v_ffbh_u32": leading_zeros,
    "v_clz_i32_u32": leading_zeros,
    "v_ffbl_b32": trailing_zeros,
    "v_ctz_i32_b32": trailing_zeros,
    "v_bcnt_u32_b32": lambda a, b: population(a) + b,
    "v_lshlrev_b32": lambda a, b: b << (a & 31),
    "v_lshrrev_b32": lambda a, b: b >> (a & 31),
    "v_ashrrev_i32": lambda a, b: signed(b) >> (a & 31),
    "v_lshlrev_b64": lambda a, b: b << (a & 63),
    "v_lshrrev_b64": lambda a, b: b >> (a & 63),
    "v_ashrrev_i64": lambda a, b: signed(b, 64) >> (a & 63),
    "v_min_u32": minimum,
    "v_max_u32": maximum,
    "v_min_i32": lambda a, b: minimum(signed(a), signed(b)),
    "v_max_i32": lambda a, b: maximum(signed(a), signed(b)),
    "v_min3_u32": lambda a, b, c: minimum(minimum(a, b), c),
    "v_max3_u32": lambda a, b, c: maximum(maximum(a, b), c),
    "v_mul_u32_u24": lambda a, b: (a & _LOW24) * (b & _LOW24),
    "v_mul_i32_i24": lambda a, b: signed(a, 24) * signed(b, 24),
    "v_mul_hi_u32_u24": lambda a, b: (a & _LOW24) * (b & _LOW24) >> 32,
    "v_mul_lo_u32": lambda a, b: a * b,
    "v_mul_hi_u32": lambda a, b: a * b >> 32,
    "v_mul_hi_i32": lambda a, b: signed(a) * signed(b) >> 32,
    "v_mad_u32_u24": lambda a, b, c: (a & _LOW24) * (b & _LOW24) + c,
    "v_mad_i32_i24": lambda a, b, c: signed(a, 24) * signed(b, 24) + c,
    **{name: lambda a, b, c: a * b + c for name in ("v_mad_u32", "v_mad_u64_u32", "v_mad_co_u64_u32")},
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_lshl_add_u32": lambda a, b, c: (a << (b & 31)) + c,
    "v_lshl_add_u64": lambda a, b, c: (a << (b & 7)) + c,
    "v_add_lshl_u32": lambda a, b, c: a + b << (c & 31),
    "v_lshl_or_b32": lambda a, b, c: a << (b & 31) | c,
    "v_and_or_b32": lambda a, b, c: a & b | c,
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_xor3_b32": lambda a, b, c: a ^ b ^ c,
    "v_bfe_u32": lambda a, b, c: extract(a, b & 31, c & 31),
    "v_bfe_i32": lambda a, b, c: extract(signed(a), b & 31, c & 31, with_sign=True),
    "v_bfi_b32": lambda a, b, c: a & b | ~a & c,
    "v_bfm_b32": lambda a, b: ones(a & 31) << (b & 31),
    "v_alignbit_b32": lambda a, b, c: (a << 32 | b) >> (c & 31),
    "v_alignbyte_b32": lambda a, b, c: (a << 32 | b) >> 8 * (c & 3),
    "v_perm_b32": _permute_bytes,
    "v_mov_b64": lambda a: a,
}
# These write the half that their operand names. What they do to a whole register differs between generations.
_HALF_OPERATIONS: dict[str, Operation] = {
    **{f"v_{name}_b16": BITWISE[name] for name in ("and", "or", "xor")},
    "v_mov_b16": lambda a: a,
    "v_not_b16": lambda a: ~a,
}
_LANE_COUNTS: dict[str, Operation] = {
    "v_mbcnt_lo_u32_b32": lambda mask, base, lane: population(mask & ones(min(lane, 32))) + base,
    "v_mbcnt_hi_u32_b32": lambda mask, base, lane: population(mask & ones(max(lane - 32, 0))) + base,
}
_TAKE_A_MASK = ("v_addc", "v_subb", "v_cndmask")
_CARRY_OUT = ("v_add_co", "v_sub_co", "v_subrev_co", "v_addc", "v_subb", "v_mad_u64", "v_mad_co")


def _mask_of(lanes: Lanes, flags: Sequence[Value]) -> Value:
    mask: Value = 0
    for lane, flag in zip(lanes, flags, strict=True):
        mask |= (flag & 1) << lane
    return mask


def _has_carry_out(bind: Binder) -> bool:
    # gfx8 has a carry out under the names that later generations give to the forms without one.
    plain = bind.name in ("v_add_u32", "v_sub_u32", "v_subrev_u32") and len(bind.operands) == 4
    has_operand = not bind.name.startswith("v_mad") or len(bind.operands) == 5
    return plain or (bind.name.startswith(_CARRY_OUT) and has_operand)


@instruction(VALU, [*_OPERATIONS, *_HALF_OPERATIONS, *_LANE_COUNTS])
def _operate(bind: Binder) -> Run:
    name = bind.name
    operation = _OPERATIONS.get(name) or _HALF_OPERATIONS.get(name) or _LANE_COUNTS[name]
    if name in _HALF_OPERATIONS and not bind.operands[0].half:
        raise NotModelled(f"{name} on a whole register")
    write, width = bind.lane_destination(0), 32 * bind.operands[0].count
    write_carry = bind.mask_destination(1) if _has_carry_out(bind) else None
    takes_mask = name.startswith(_TAKE_A_MASK)
    indices = range(2 if write_carry else 1, len(bind.operands) - takes_mask)
    inputs: list[LaneSource] = [bind.lane_values(index, port) for port, index in enumerate(indices)]
    if takes_mask:
        read_mask = bind.mask_source(-1)
        inputs.append(lambda wave, lanes: [read_mask(wave) >> lane & 1 for lane in lanes])
    if name in _LANE_COUNTS:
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
