import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cwsr.arch import TARGETS
from cwsr.layout import layout_header, queue_area, record_size
from cwsr.layout.record import dimensions
from cwsr.layout.regions import MemoryMap, Region
from cwsr.layout.svg import render_svg
from tests.layout.shapes import ALL, corner_shapes, name_of

DOCS = Path(__file__).parents[2] / "docs"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.mark.parametrize("target", ALL, ids=name_of)
def test_every_format_covers_the_whole_record(cwsr, target):
    for shape in corner_shapes(target):
        options = [f"--{name.replace('_', '-')}={amount}" for name, amount in dimensions(shape).items()]
        report = json.loads(cwsr("layout", "-t", target.name, *options, "--json").stdout)
        ends = [part["offset"] + part["size"] for part in report["parts"]]
        assert [0, *ends] == [*(part["offset"] for part in report["parts"]), record_size(target, shape)]
        table = cwsr("layout", "-t", target.name, *options).stdout
        picture = ElementTree.fromstring(cwsr("layout", "-t", target.name, *options, "--format", "svg").stdout)
        labels = [text.text for text in picture.iter(f"{SVG}text")]
        for part in report["parts"]:
            assert f"{part['offset']:#07x} {part['size']} {part['name']}" in " ".join(table.split())
            assert {part["name"], f"{part['offset']:#07x}"} <= set(labels)


def test_the_map_is_to_scale(cwsr):
    rows = cwsr("layout", "-t", "gfx12", "--vgprs", 256, "--lds", "64K").stdout.splitlines()
    assert [row.count("#") for row in rows if " vgprs " in row or " lds " in row] == [7, 16]


@pytest.mark.parametrize("size", ["16K", "16kib", "16 KB", "0x4000", "16384"])
def test_sizes_as_people_write_them(cwsr, size):
    assert json.loads(cwsr("layout", "-t", "GFX1201", "--lds", size, "--json").stdout)["shape"]["lds"] == 16384


def test_the_suffix_picks_the_format(cwsr, tmp_path):
    for name in ("a.h", "a.SVG", "a.json"):
        assert cwsr("layout", "-t", "gfx12", "-o", tmp_path / name).exit_code == 0
    assert (tmp_path / "a.h").read_text() == layout_header(TARGETS["gfx12"])
    assert ElementTree.parse(tmp_path / "a.SVG").getroot().tag == f"{SVG}svg"
    assert json.loads((tmp_path / "a.json").read_text())["size"] == 1664


def test_text_in_a_picture_stays_text():
    title = "<script>&</script>"
    assert ElementTree.fromstring(render_svg(MemoryMap(title, [Region("a", 0, 4)], [])))[0].text == title


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("gfx12 --vgprs 12", "8 to 256 in steps of 8"),
        ("gfx9 --wave 32", "it can be 64"),
        ("gfx12 --agprs 4", "it can be 0"),
        ("gfx950 --lds 512", "0 to 163840 in steps of 1280"),
        ("gfx12 --lds lots", "not a size"),
        ("gfx12 --size 1M", "--size needs --cus"),
        ("gfx12 --cus 4 --vgprs 8", "does not go with --cus"),
        ("gfx12 --cus 4 --format c", "does not go with --cus"),
        ("gfx12 --json --format svg", "contradict"),
        ("gfx11 --cus 40", "name one of gfx1100"),
        ("gfx942 --cus 4 --xccs 8", "too few"),
        ("gfx12 --cus 4 --page-size 5000", "power of two"),
        ("gfx12 --cus 60000", "32-bit"),
    ],
)
def test_refusals(cwsr, arguments, message):
    result = cwsr("layout", "-t", *arguments.split())
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_the_shortfall_of_gfx1151_sized_like_gfx1150(cwsr):
    old = json.loads(cwsr("layout", "-t", "gfx1150", "--cus", 40, "--json").stdout)["cwsr_size"]
    result = cwsr("layout", "-t", "gfx1151", "--cus", 40, "--size", old)
    assert result.exit_code == 1
    assert f"is {40 * 128 * 1024} bytes short" in result.stdout
    assert cwsr("layout", "-t", "gfx1151", "--cus", 40, "--size", old + 40 * 128 * 1024).exit_code == 0


def test_a_buffer_without_the_debuggers_memory_falls_short(cwsr):
    area = json.loads(cwsr("layout", "-t", "gfx12", "--cus", 64, "--json").stdout)["cwsr_size"]
    result = cwsr("layout", "-t", "gfx12", "--cus", 64, "--size", area, "--allocated", area, "--json")
    assert (result.exit_code, json.loads(result.stdout)["shortfall"]) == (1, {"size": 0, "allocated": 64 * 32 * 32})


def test_a_shortfall_that_depends_on_the_engines_is_undecided(cwsr):
    device = ("layout", "-t", "gfx908", "--cus", 120)
    exact = json.loads(cwsr(*device, "--engines", 8, "--json").stdout)["cwsr_size"]
    assert cwsr(*device, "--size", exact).exit_code == 3
    assert cwsr(*device, "--size", exact, "--engines", 8).exit_code == 0
    assert cwsr(*device, "--size", exact // 2).exit_code == 1


def test_the_manuals_picture_is_current(cwsr):
    picture = cwsr("layout", "-t", "gfx12", "--vgprs", 64, "--lds", "16K", "--format", "svg").stdout
    assert (DOCS / "save-area.svg").read_text() == picture


def test_the_manuals_python_edits_an_area():
    names = {}
    exec((DOCS / "save-area.md").read_text().partition("```python")[2].partition("```")[0], names)
    wave = queue_area(names["target"]).parse(names["edited"]).records[0]
    assert (wave.vgprs[3][0], wave.hwregs.STATE_PRIV.HALT) == (42, 1)
