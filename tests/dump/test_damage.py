import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cwsr.arch import TARGETS
from cwsr.dump import read_area, read_stack
from cwsr.layout import build_area, hwreg_offsets
from tests.dump.areas import PC, flip, make_area, word_at
from tests.layout.shapes import WITH_STACK, name_of

GFX12 = TARGETS["gfx12"]
PCS = [PC + 4 * number for number in range(8)]


def sound_pcs(dump):
    return [wave.pc for wave in dump.waves if wave.pc is not None and not wave.flags]


def entry(area, group, word):
    """Where a word of a gfx12 group is: two of state, then one for each wave."""
    return word_at(area, 0) + 8 + 16 * group + 4 * word


@pytest.mark.parametrize("target", WITH_STACK, ids=name_of)
def test_a_sound_area_has_no_problem(target):
    for wave in target.geometry.wave_sizes:
        dump = read_area(target, make_area(target, wave=wave) + bytes(4096))
        assert (dump.problems, sound_pcs(dump)) == ([], PCS)


def test_an_idle_queue_is_sound():
    dump = read_area(GFX12, build_area(GFX12, []))
    assert (dump.waves, dump.problems) == ([], [])


@pytest.mark.parametrize("target", [TARGETS["gfx9"], GFX12], ids=name_of)
@pytest.mark.parametrize("offset", [0, 4, 8, 12])
def test_any_flipped_bit_of_the_header_is_named_and_loses_no_wave(target, offset):
    sound = make_area(target)
    for bit in range(32):
        area = bytearray(sound)
        flip(area, offset, 1 << bit)
        dump = read_area(target, area)
        assert ([problem.offset for problem in dump.problems], sound_pcs(dump)) == ([offset], PCS), bit
        assert dump.problems[0].message.endswith(hex(word_at(sound, offset)))


def test_two_damaged_fields_lose_no_wave_while_the_stack_can_be_found():
    area = make_area(GFX12)
    area[8:16] = b"\xff" * 4 + b"\x11" * 4
    dump = read_area(GFX12, area)
    assert (dump.problems[0].offset, sound_pcs(dump)) == (0, PCS)


def test_a_lost_header_can_be_given():
    area = make_area(GFX12)
    start = word_at(area, 0)
    area[:16] = bytes(16)
    assert "suspends the queue" in read_area(GFX12, area).problems[0].message
    assert sound_pcs(read_stack(GFX12, area, start, 4096)) == PCS
    assert sound_pcs(read_stack(GFX12, area[start:], 0, 4096 - start)) == PCS


@pytest.mark.parametrize("group", range(4))
@pytest.mark.parametrize("bits", [1, 32, 1 << 6, 1 << 10, 1 << 27, 2 | 4 << 10])
def test_a_wrong_shape_is_named_and_loses_no_wave(group, bits):
    area = make_area(GFX12)
    offsets = [wave.offset for wave in read_area(GFX12, area).waves]
    flip(area, entry(area, group, 0), bits)
    dump = read_area(GFX12, area)
    assert ([wave.offset for wave in dump.waves], sound_pcs(dump)) == (offsets, PCS)
    assert [problem.offset for problem in dump.problems] == [entry(area, group, 0)]


def test_a_flipped_bit_in_the_only_state_entry_is_found():
    area = make_area(GFX12, groups=1, vgprs=96)
    flip(area, entry(area, 0, 0), 4)
    dump = read_area(GFX12, area)
    assert (sound_pcs(dump), "96 VGPRs" in dump.problems[0].message) == (PCS[:2], True)


def test_two_wrong_shapes_lose_only_the_groups_from_one_to_the_other():
    area = make_area(GFX12)
    for group in (1, 2):
        flip(area, entry(area, group, 0), 2 | 4 << 10)
    dump = read_area(GFX12, area)
    assert set(sound_pcs(dump)) >= {*PCS[:2], *PCS[6:]}
    assert "bytes of records" in dump.problems[0].message


def test_a_lost_entry_loses_only_its_wave():
    area = make_area(GFX12)
    flip(area, entry(area, 1, 3), 1 << 30)
    dump = read_area(GFX12, area)
    assert sound_pcs(dump) == [*PCS[:3], *PCS[4:]]
    assert "from wave 3 on" in dump.problems[0].message
    assert (dump.problems[1].offset, "no last wave" in dump.problems[1].message) == (entry(area, 2, 2), True)


@pytest.mark.parametrize(
    ("group", "word", "bits", "message"),
    [
        (1, 0, 63, "cannot have vgprs=512"),
        (0, 0, 1 << 31, "before any state entry"),
        (1, 2, 1 << 12, "has no first wave"),
    ],
)
def test_a_bad_entry_is_reported_at_its_offset(group, word, bits, message):
    area = make_area(GFX12)
    flip(area, entry(area, group, word), bits)
    flip(area, entry(area, 3, 0), 1)  # With a second fault, no repair fits.
    assert any(at == entry(area, group, word) and message in text for at, text in read_area(GFX12, area).problems)


@pytest.mark.parametrize(
    ("bits", "message"), [(1 << 29, "before the last wave of a group"), (1 << 31, "inside a state entry")]
)
def test_a_stack_that_ends_too_soon(bits, message):
    area = make_area(GFX12)
    flip(area, entry(area, 3, 3), bits)
    assert any(at == 4096 and message in text for at, text in read_area(GFX12, area).problems)


@pytest.mark.parametrize(("slot", "bits"), [("PC_HI", 1 << 25), ("PC_LO", 2), ("STATUS", 1 << 29)])
def test_a_damaged_word_is_reported_at_its_offset(slot, bits):
    area = make_area(GFX12)
    wave = read_area(GFX12, area).waves[5]
    offset = wave.offset + wave.form.parts["hwregs"].start + hwreg_offsets(GFX12)[slot]
    flip(area, offset, bits)
    dump = read_area(GFX12, area)
    assert [(at, text.startswith(f"wave 5: {slot}")) for at, text in dump.problems] == [(offset, True)]
    assert sound_pcs(dump) == [*PCS[:5], *PCS[6:]]


def test_a_sign_extended_pc_is_no_damage():
    area = make_area(GFX12)
    wave = read_area(GFX12, area).waves[0]
    flip(area, wave.offset + wave.form.parts["hwregs"].start + 8, 0xFFFF8000)
    assert read_area(GFX12, area).problems == []


def test_a_record_that_was_never_written():
    area = make_area(GFX12)
    wave = read_area(GFX12, area).waves[3]
    area[wave.offset : wave.offset + wave.form.size] = bytes(wave.form.size)
    assert [text for _, text in read_area(GFX12, area).problems] == [
        "wave 3: every hardware register is 0x0; the wave was never saved"
    ]


def test_a_cut_file_keeps_the_waves_below_the_cut():
    area = make_area(GFX12)
    cut = read_area(GFX12, area).waves[2].offset + 100
    dump = read_area(GFX12, area[:cut])
    assert ([problem.offset for problem in dump.problems], sound_pcs(dump)) == ([cut], PCS[3:])


def xcc_areas(count, stride=0x10000):
    areas = [make_area(TARGETS["gfx9_4_3"], groups=1).ljust(stride, b"\0") for _ in range(count)]
    for number, area in enumerate(areas):
        flip(area, 16, (count - number) * stride)
    return bytearray().join(areas)


@pytest.mark.parametrize("count", [1, 2, 3, 4, 6, 8])
def test_the_area_of_each_xcc_is_found(count):
    dump = read_area(TARGETS["gfx9_4_3"], bytes(100) + xcc_areas(count), offset=100)
    assert (dump.problems, [wave.xcc for wave in dump.waves]) == ([], sorted([*range(count)] * 2))


def test_a_lost_xcc_does_not_hide_the_later_ones():
    area = xcc_areas(8)
    area[0x10000:0x20000] = b"\xff" * 0x10000
    dump = read_area(TARGETS["gfx9_4_3"], area[:0x70000])
    assert {wave.xcc for wave in dump.waves} == {0, 2, 3, 4, 5, 6}
    assert [problem.offset for problem in dump.problems] == [0x10000, 0x70000]


@pytest.mark.parametrize("filler", [bytes, random.Random(0).randbytes])
def test_a_stack_of_noise_is_given_up(filler):
    size = 1 << 20
    header = b"".join(word.to_bytes(4, "little") for word in (64, size, size + 64, 0))
    dump = read_area(GFX12, header.ljust(64, b"\0") + filler(size))
    assert sum("is not read" in problem.message for problem in dump.problems) == 1
    assert len(dump.problems) < 2000


AREAS = {target.name: make_area(target) for target in WITH_STACK}
PLACES = st.one_of(st.integers(0, 40), st.integers(4000, 4096), st.integers(0, 30000))


@given(
    name=st.sampled_from(list(AREAS)),
    edits=st.lists(st.tuples(PLACES, st.binary(min_size=1, max_size=8)), max_size=6),
    length=st.none() | PLACES,
    show=st.integers(0, 7),
)
def test_any_damage_gives_a_report_or_an_error(cwsr, tmp_path_factory, name, edits, length, show):
    area = bytearray(AREAS[name])
    for offset, data in edits:
        area[offset : offset + len(data)] = data
    path = tmp_path_factory.getbasetemp() / "damaged.bin"
    path.write_bytes(area[:length])
    for options in (["--list"], ["--json"], ["--show", show], ["--show", show, "--values", "v,lds", "--as", "floats"]):
        result = cwsr("dump", path, "-t", name, *options)
        assert result.exit_code in (0, 1, 2)
        assert "error: " in result.stderr if result.exit_code == 2 else result.stdout
