"""What the integer vector ALU computes in one lane. What no shipped handler uses is inferred, as for the SALU."""

from cwsr.sim.instructions.arithmetic import (
    BITWISE,
    extract,
    leading_signs,
    leading_zeros,
    maximum,
    minimum,
    population,
    reverse,
    trailing_zeros,
)
from cwsr.sim.lanewise import Operation
from cwsr.sim.values import Value, ones, select, signed

_LOW24 = 0xFF_FFFF


def _permute_bytes(a: Value, b: Value, selectors: int) -> Value:
    both = a << 32 | b

    def byte(selector: int) -> Value:
        if selector < 8:
            return both >> 8 * selector & 0xFF
        return select(both >> 16 * (selector - 7) - 1 & 1, 0xFF, 0) if selector < 12 else 0xFF * (selector > 12)

    return sum((byte(int(selectors) >> shift & 0xFF) << shift for shift in (0, 8, 16, 24)), start=0)


def _typed(operation: Operation, kind: str) -> Operation:
    """The operation on operands that are read as `u16`, `i32` and so on."""
    width = int(kind[1:])
    if kind[0] == "i":
        return lambda *operands: operation(*(signed(operand, width) for operand in operands))
    return lambda *operands: operation(*(operand & ones(width) for operand in operands))


_ORDERED_KINDS = ("u16", "i16", "u32", "i32", "u64", "i64")
_ORDERINGS: dict[str, Operation] = {
    "min": minimum,
    "max": maximum,
    "min3": lambda a, b, c: minimum(minimum(a, b), c),
    "max3": lambda a, b, c: maximum(maximum(a, b), c),
    "med3": lambda a, b, c: maximum(minimum(a, b), minimum(maximum(a, b), c)),
    "minmax": lambda a, b, c: maximum(minimum(a, b), c),
    "maxmin": lambda a, b, c: minimum(maximum(a, b), c),
}
_NARROW: dict[str, Operation] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "subrev": lambda a, b: b - a,
    "mul_lo": lambda a, b: a * b,
    "mad": lambda a, b, c: a * b + c,
}
# Where an instruction has a carry out, it is the bit above the result.
OPERATIONS: dict[str, Operation] = {
    **{f"v_{name}_{kind}": _typed(it, kind) for name, it in _ORDERINGS.items() for kind in _ORDERED_KINDS},
    **{f"v_{name}_{kind}": _typed(it, kind) for name, it in _NARROW.items() for kind in ("u16", "i16")},
    **{f"v_{name}_b16": BITWISE[name] for name in ("and", "or", "xor")},
    "v_mov_b16": lambda a: a,
    "v_not_b16": lambda a: ~a,
    "v_cndmask_b16": lambda a, b, chosen: select(chosen, b, a),
    "v_lshlrev_b16": lambda a, b: b << (a & 15),
    "v_lshrrev_b16": lambda a, b: (b & 0xFFFF) >> (a & 15),
    "v_ashrrev_i16": lambda a, b: signed(b, 16) >> (a & 15),
    "v_mad_u32_u16": lambda a, b, c: (a & 0xFFFF) * (b & 0xFFFF) + c,
    "v_mad_i32_i16": lambda a, b, c: signed(a, 16) * signed(b, 16) + c,
    "v_mul_hi_i32_i24": lambda a, b: signed(a, 24) * signed(b, 24) >> 32,
    "v_mul_u64": lambda a, b: a * b,
    "v_sad_u32": lambda a, b, c: maximum(a, b) - minimum(a, b) + c,
    "v_ffbh_i32": leading_signs,
    "v_cls_i32": leading_signs,
    **{name: lambda a, b, c: signed(a) * signed(b) + signed(c, 64) for name in ("v_mad_i64_i32", "v_mad_co_i64_i32")},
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
LANE_COUNTS: dict[str, Operation] = {
    "v_mbcnt_lo_u32_b32": lambda mask, base, lane: population(mask & ones(min(lane, 32))) + base,
    "v_mbcnt_hi_u32_b32": lambda mask, base, lane: population(mask & ones(max(lane - 32, 0))) + base,
}
