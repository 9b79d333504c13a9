"""The first look at a dump: which shapes there are, and where the waves stand."""

from collections import Counter, defaultdict
from typing import Any

from cwsr.arch.shape import describe_shape
from cwsr.dump.model import Dump, Wave
from cwsr.dump.scalars import DAMAGED
from cwsr.layout.record import dimensions


def summary(dump: Dump) -> dict[str, Any]:
    """Places with flags come first, then the more crowded ones."""
    places: dict[tuple[int, int | None, tuple[str, ...]], list[int]] = defaultdict(list)
    for wave in dump.waves:
        if wave.pc is not None:
            places[wave.pc, wave.stopped_at, wave.flags].append(wave.number)
    ordered = sorted(places.items(), key=lambda item: (_rank(item[0][2]), -len(item[1]), item[0][0]))
    shapes = Counter(wave.form.shape for wave in dump.waves)
    return {
        "target": dump.target.name,
        "kind": dump.kind,
        "status": "damaged" if dump.problems else "consistent",
        "headers": [{"offset": offset, **header} for offset, header in dump.headers.items()],
        "wave_count": len(dump.waves),
        "group_count": sum(wave.leader is None for wave in dump.waves),
        "shapes": [
            {"shape": dimensions(shape), "text": describe_shape(shape), "wave_count": count}
            for shape, count in shapes.most_common()
        ],
        "places": [
            {"pc": pc, "stopped_at": stopped_at, "flags": flags, "waves": numbers}
            for (pc, stopped_at, flags), numbers in ordered
        ],
        "problems": [problem._asdict() for problem in dump.problems],
    }


def wave_line(wave: Wave) -> dict[str, Any]:
    return {
        "wave": wave.number,
        "xcc": wave.xcc,
        "leader": (wave.leader or wave).number,
        "offset": wave.offset,
        "size": wave.form.size,
        "pc": wave.pc,
        "stopped_at": wave.stopped_at,
        "flags": wave.flags,
    }


def _rank(flags: tuple[str, ...]) -> int:
    """The PC of a damaged record says little, so those come last."""
    return 2 if DAMAGED in flags else 0 if flags else 1
