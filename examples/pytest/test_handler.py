"""Save/restore tests for a handler of one's own."""

from pathlib import Path

from cwsr import api

SOURCE = Path(__file__).parents[1] / "scons-project/retuned.sp3"


def build(**defines):
    return api.assemble(SOURCE, "gfx1030", defines={"WINDOW": 16, **defines}, include_dirs=[api.HANDLERS])


def test_state_survives():
    report = api.verify(build())
    assert report.status == "pass", str(report)


def test_the_stock_handler_restores_what_it_saves():
    report = api.verify(build(), restore_with=api.load(None, "gfx1030"), case="w64-v128-l4096-g4")
    assert report.status == "pass", str(report)


def test_the_barrier_is_needed():
    report = api.verify(build(WITHOUT_BARRIER=1), case="w32-v8-l512-g2")
    assert [finding.id.partition(":")[0] for finding in report.findings] == ["race"]
