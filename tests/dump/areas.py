"""Areas in which wave n has the PC `PC + 4 n`, and lane l of its vk holds `n << 24 | k << 8 | l`."""

from cwsr.arch.shape import make_shape
from cwsr.layout import build_area, record_size, wave_record

PC = 0x7F12_3456_7000


def make_record(target, shape, number=0, first_wave=True, raised=(), ttmps=None):
    layout = wave_record(target, shape, first_wave)
    record = layout.parse(b"\xa5" * record_size(target, shape, first_wave))
    record.vgprs = [[number << 24 | row << 8 | lane for lane in range(shape.wave)] for row in range(shape.vgprs)]
    record.sgprs = list(range(len(record.sgprs)))
    record.ttmps = [(ttmps or {}).get(index, 0) for index in range(len(record.ttmps))]
    record.lds = b"".join((number << 16 | address).to_bytes(4, "little") for address in range(0, len(record.lds), 4))
    record.hwregs.update({slot: 0 for slot in target.record.hwreg_slots if slot})
    record.hwregs.update({"PC_LO": PC + 4 * number & 0xFFFFFFFF, "PC_HI": PC >> 32})
    names = ["STATUS.VALID", *raised, target.roles.wave64 if shape.wave == 64 else ""]
    for field in map(target.field, filter(None, names)):
        if field.register in record.hwregs:
            record.hwregs[field.register] |= field.mask
    return layout.build(record)


def make_area(target, groups=4, **dimensions):
    """Workgroups of two waves with LDS."""
    shape = make_shape(target, **{"lds": target.geometry.lds_granule, **dimensions})
    records = [make_record(target, shape, number, number % 2 == 0) for number in range(2 * groups)]
    return bytearray(build_area(target, [(shape, records[first : first + 2]) for first in range(0, 2 * groups, 2)]))


def word_at(area, offset):
    return int.from_bytes(area[offset : offset + 4], "little")


def flip(area, offset, bits):
    area[offset : offset + 4] = (word_at(area, offset) ^ bits).to_bytes(4, "little")
