"""Pieces of plain-text reports."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from cwsr.arch import Shape

WIDTH = 100


def columns(rows: Sequence[Sequence[str]], align: str) -> Iterator[str]:
    """`align` has a `<` or a `>` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, align, widths, strict=True)).rstrip()


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def number_runs(ascending: Iterable[int]) -> list[str]:
    """1, 2, 3, 7 becomes `1-3` and `7`."""
    runs = ([number for _, number in run] for _, run in groupby(enumerate(ascending), lambda item: item[1] - item[0]))
    return [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]


def describe_shape(shape: Shape) -> str:
    amounts = {"VGPRs": shape.vgprs, "AGPRs": shape.agprs, "shared VGPRs": shape.shared_vgprs, "SGPRs": shape.sgprs}
    amounts["bytes of LDS"] = shape.lds
    return ", ".join([f"wave{shape.wave}", *(f"{amount} {unit}" for unit, amount in amounts.items() if amount)])
