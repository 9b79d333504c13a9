import os
import re
from random import Random

import pytest

from cwsr.arch import TARGETS
from cwsr.inputs import load_images
from cwsr.isa import decode, decode_all
from tests.isa.judge import assembled, every_form, instance, objdump

ROUNDS = 40 if os.environ.get("CWSR_HYPOTHESIS_PROFILE") == "long" else 2
each_target = pytest.mark.parametrize("target", TARGETS.values(), ids=TARGETS)


@pytest.mark.parametrize("version", ["6.1", "6.12", "newest"])
def test_every_shipped_instruction_reads_as_in_llvm_objdump(kernels, llvm, tmp_path, version):
    for image in load_images(kernels[version]):
        ours = decode_all(image.target, image.words)
        (theirs,) = objdump(llvm, image.target, [image.words], tmp_path)
        assert [(each.text, each.words) for each in ours] == theirs
        assert "unknown" not in {each.format for each in ours}


def disagreements(llvm, target, instructions, folder):
    printed = objdump(llvm, target, [each.words for each in instructions], folder)
    encoded = assembled(llvm, target, [each.text for each in instructions])
    for ours, theirs, words in zip(instructions, printed, encoded, strict=True):
        # LLVM prints such an addend as the inline constant with that code, which its own assembler contradicts.
        misprinted = re.search("(fma|mad)[am]k", ours.mnemonic) and 128 <= ours.words[-1] <= 248
        if theirs != [(ours.text, ours.words)] and not misprinted:
            yield f"{ours.text}: LLVM reads {theirs}"
        elif ours.exact and words != ours.words:
            yield f"{ours.text}: LLVM assembles it to {words}, not {ours.words}"


@each_target
def test_generated_instructions_read_and_assemble_as_in_llvm(llvm, tmp_path, target):
    random, forms = Random(target.name), every_form(target)
    generated = [instance(target, form, random) for form in forms for _ in range(ROUNDS)]
    known = [each for each in generated if each.format != "unknown"]
    assert len({each.mnemonic for each in known}) > 0.7 * len({form.mnemonic for form in forms})
    assert sum(each.exact for each in known) > 0.75 * len(known)
    assert list(disagreements(llvm, target, known, tmp_path)) == []


@each_target
def test_an_instruction_with_one_bit_flipped_is_unknown_or_right(llvm, tmp_path, target):
    random, flipped = Random(target.name), []
    for form in every_form(target) * (ROUNDS // 2):
        words = [*instance(target, form, random).words, 0x12345678, 0x12345678]
        words[random.randrange(form.format.words)] ^= 1 << random.randrange(32)
        flipped.append(decode(target, words, 0))
    known = [each for each in flipped if each.format != "unknown"]
    assert 0.3 * len(flipped) < len(known) < 0.9 * len(flipped)
    assert list(disagreements(llvm, target, known, tmp_path)) == []


NOT_DECODED = [
    "v_add_f32_dpp v0, v1, v2 row_shl:1",
    "v_add_f32_dpp v0, v1, v2 dpp8:[0,1,2,3,4,5,6,7]",
    "v_mov_b32_dpp v0, v1 dpp8:[0,1,2,3,4,5,6,7] fi:1",
    "v_add3_u32_e64_dpp v0, v1, v2, v3 row_shl:1",
    "v_add_f32_sdwa v0, v1, v2 dst_sel:BYTE_0",
    "v_cmp_eq_u32_sdwa vcc, v1, v2 src0_sel:BYTE_0",
    "v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, 0x1234",
    "v_dual_fmaak_f32 v0, v1, v2, 0x1234 :: v_dual_mov_b32 v1, v0",
    "v_dual_mov_b32 v0, v1 :: v_dual_fmamk_f32 v1, v0, 0x1234, v2",
    "v_dual_fma_f32 v0, v1, v2, v3 :: v_dual_mov_b32 v5, v4",
    "v_fmaak_f64 v[0:1], v[2:3], v[4:5], 0x123456789",
    "v_interp_p1_f32 v0, v1, attr0.x",
    "v_interp_p10_f32 v0, v1, v2, v3",
    "ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)",
    "tbuffer_load_format_x v0, off, s[0:3], s4 format:22",
    "image_load v0, v1, s[0:7] dmask:1",
    "image_load v0, [v1, v3], s[0:7] dmask:1 dim:SQ_RSRC_IMG_2D",
    "image_sample v0, v1, s[0:7], s[8:11] dmask:1 dim:SQ_RSRC_IMG_1D",
    "exp mrt0 v0, v0, v0, v0",
    "s_prefetch_data s[0:1], 0, null, 1",
    "tensor_load_to_lds s[0:3], s[4:11]",
    "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:19], v[20:23], v24, v25",
    "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[40:47], v1, v2",
]


@each_target
def test_what_is_not_decoded_has_the_right_length(llvm, target):
    samples = {
        text: words for text, words in zip(NOT_DECODED, assembled(llvm, target, NOT_DECODED), strict=True) if words
    }
    assert len(samples) >= 4
    found = {text: decode(target, (*words, 0, 0), 0) for text, words in samples.items()}
    assert {text: (each.format, each.words) for text, each in found.items()} == {
        text: ("unknown", words) for text, words in samples.items()
    }
