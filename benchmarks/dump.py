"""Time and peak memory of `cwsr dump` on large areas. Run: python benchmarks/dump.py"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import CWSR, compile_package, measure

from cwsr.arch import TARGETS
from cwsr.arch.shape import make_shape
from cwsr.layout import build_area, record_size, wave_record

MB = 1_000_000
RUNS = 3
TYPICAL = {"vgprs": 96, "lds": 16384, "waves": 8}
CASES = [
    ("typical waves", "gfx12", TYPICAL, 10 * MB, False),
    ("typical waves", "gfx12", TYPICAL, 100 * MB, False),
    ("typical waves", "gfx12", TYPICAL, 1000 * MB, False),
    ("smallest waves", "gfx9", {"sgprs": 16}, 100 * MB, False),
    ("smallest waves, damaged stack", "gfx9", {"sgprs": 16}, 100 * MB, True),
]


def write_area(path: Path, name: str, dimensions: dict[str, int], size: int, damaged: bool) -> int:
    target = TARGETS[name]
    shape = make_shape(target, **dimensions)

    def record(number: int, pc: int) -> bytes:
        layout = wave_record(target, shape, number == 0)
        wave = layout.parse(bytes(record_size(target, shape, number == 0)))
        wave.hwregs.update({"PC_LO": pc, "PC_HI": 0x7F00})
        return bytes(layout.build(wave))

    kinds = [(shape, [record(number, 4 * pc) for number in range(shape.waves)]) for pc in range(50)]
    count = size // sum(len(wave) + target.queue.record_gap for wave in kinds[0][1])
    area = bytearray(build_area(target, [kinds[number % len(kinds)] for number in range(count)]))
    if damaged:
        first_state = int.from_bytes(area[:4], "little") + 8
        area[first_state] ^= 1
    path.write_bytes(area)
    return count * shape.waves


def main() -> None:
    compile_package()
    print(f"{'area':<38}{'file MB':>8}{'waves':>8}{'wall s':>8}{'CPU s':>8}{'peak MB':>9}")
    # A child inherits its parent's peak memory, so the areas are made in another process.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        path = Path(folder) / "area.bin"
        for label, name, dimensions, size, damaged in CASES:
            waves = writer.submit(write_area, path, name, dimensions, size, damaged).result()
            wall, cpu, peak = measure([*CWSR, "dump", path, "-t", name], runs=RUNS, statuses=[int(damaged)])
            print(f"{f'{name}, {label}':<38}{size // MB:>8}{waves:>8}{wall:>8.2f}{cpu:>8.2f}{peak:>9}")


if __name__ == "__main__":
    main()
