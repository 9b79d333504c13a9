import random
import re

import pytest

from cwsr.arch import TARGETS
from cwsr.layout import hwreg_offsets, layout_header, record_parts, record_size, wave_record
from cwsr.layout.area import AREA_HEADER
from cwsr.layout.record import dimensions, spans
from cwsr.layout.stack import STATE, entry_formats
from cwsr.layout.words import RegisterValue
from tests.layout.shapes import ALL, corner_shapes, name_of

STRICT = ("-std=c99", "-Wall", "-Wextra", "-Wpadded", "-pedantic", "-Werror")


def evaluate(run_c, preamble, expressions):
    body = "".join(f'printf("%llu\\n", (unsigned long long)({expression}));\n' for expression in expressions)
    source = f"#include <stddef.h>\n#include <stdio.h>\n{preamble}\nint main(void) {{\n{body}return 0; }}\n"
    return dict(zip(expressions, map(int, run_c(source, *STRICT).split()), strict=True))


@pytest.mark.parametrize("target", ALL, ids=name_of)
def test_c_reads_a_record_as_the_structs_do(target, run_c):
    prefix, macro = f"cwsr_{target.name}", f"CWSR_{target.name.upper()}"
    shapes = corner_shapes(target)
    expected = {}
    for shape in shapes:
        members = ", ".join(f".{name} = {amount}" for name, amount in dimensions(shape).items())
        argument = f"((struct {prefix}_shape){{{members}}})"
        parts = record_parts(target, shape)
        expected |= {f"{prefix}_{part}_offset{argument}": s.start for part, s in parts.items() if s and part != "vgprs"}
        expected[f"{prefix}_record_bytes{argument}"] = record_size(target, shape)

    shape = shapes[0]
    parts = record_parts(target, shape)
    data = random.Random(1).randbytes(record_size(target, shape))
    record = wave_record(target, shape).parse(data)
    scalars = data[parts["sgprs"].stop : parts["lds"].start]
    expected |= {f"{macro}_SHAPE_{part.upper()}_OFFSET": span.start for part, span in parts.items() if span}
    expected["sizeof saved.as"] = len(scalars)
    words = {f"saved.as.hwregs.{slot.lower()}": record.hwregs[slot] for slot in hwreg_offsets(target)}
    for block in ("ttmps", "named_barriers"):
        words |= {f"saved.as.{block}[{number}]": word for number, word in enumerate(record[block])}
    expected |= words
    expected |= {f"{macro}_HWREG_{slot}_OFFSET": offset for slot, offset in hwreg_offsets(target).items()}
    if target.queue.state_fields:
        words["0x9abcdef1u"] = RegisterValue(entry_formats(target)[STATE], 0x9ABCDEF1)
    for expression, word in words.items():
        for field, value in word.fields().items() if isinstance(word, RegisterValue) else ():
            name = f"{macro}_{word.register.name}_{field}"
            expected[f"({expression} & {name}_MASK) >> {name}_SHIFT"] = value

    union = f"union {{ unsigned char bytes[{len(scalars)}]; struct {prefix}_scalars as; }}"
    preamble = f"{layout_header(target, shape)}\nstatic {union} saved = {{{{{','.join(map(str, scalars))}}}}};"
    assert evaluate(run_c, preamble, list(expected)) == expected


def test_the_headers_of_all_targets_go_into_one_file_twice(run_c):
    headers = "".join(map(layout_header, ALL * 2))
    assert evaluate(run_c, headers, ["sizeof(struct cwsr_gfx8_scalars)"]) == {"sizeof(struct cwsr_gfx8_scalars)": 128}


def test_the_area_header_is_the_kernels(kernels, run_c):
    text = (kernels["newest"] / "include/uapi/linux/kfd_ioctl.h").read_text()
    theirs = re.search(r"struct kfd_context_save_area_header \{.*?\n\};", text, re.DOTALL)[0]
    preamble = layout_header(TARGETS["gfx12"]) + re.sub(r"__u(32|64)", r"uint\1_t", theirs)
    expected = {
        f"sizeof(struct {name}_area_header)": AREA_HEADER.sizeof() for name in ("kfd_context_save", "cwsr_gfx12")
    }
    for number, (name, span) in enumerate(spans(AREA_HEADER)):
        expected[f"offsetof(struct kfd_context_save_area_header, {'wave_state.' * (number < 4)}{name})"] = span.start
        expected[f"offsetof(struct cwsr_gfx12_area_header, {name})"] = span.start
    assert evaluate(run_c, preamble, list(expected)) == expected
