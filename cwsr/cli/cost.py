"""`cwsr cost`."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, astuple
from pathlib import Path

import click

from cwsr.arch import Target
from cwsr.cli.common import CLEAN, UNDECIDED, echo_json, json_option, targets_option
from cwsr.cli.verify import input_or_ours
from cwsr.inputs import load_images, read_input
from cwsr.layout.text import columns
from cwsr.verify.cost import Cost, measure


def _rows(cost: Cost, other: Cost | None) -> Iterator[list[str]]:
    def cell(number: int, against: int | None) -> str:
        return str(number) if against is None else f"{number} ({against})"

    yield ["", "instructions", "memory instructions", "stalls"]
    for shape in cost.save:
        for phase in ("save", "restore"):
            ours = astuple(getattr(cost, phase)[shape])
            theirs = astuple(getattr(other, phase)[shape]) if other else (None,) * len(ours)
            yield [f"  {shape} {phase}", *map(cell, ours, theirs)]


@click.command()
@click.argument("path", metavar="[INPUT]", required=False, type=click.Path(path_type=Path))
@targets_option
@click.option("--against", metavar="INPUT", type=click.Path(path_type=Path), help="Show this handler's in brackets.")
@json_option
def command(path: Path | None, targets: list[Target], against: Path | None, as_json: bool) -> None:
    """Count the instructions and stalls of a save and a restore, on three shapes. Counts are not times.

    \b
    small    1 wave, 32 VGPRs, no LDS
    typical  4 waves, 128 VGPRs, 16 KiB of LDS
    max      8 waves, 256 VGPRs, 64 KiB of LDS
    """
    given, results = read_input(input_or_ours(path), targets), []
    others = load_images(input_or_ours(against), [image.target for image in given.images]) if against else []
    by_name = {image.target.name: image for image in others}
    for image in given.images:
        name, cost = image.target.name, measure(image)
        other = measure(by_name[name]) if name in by_name else None
        results.append({"target": name, **asdict(cost), **({"against": asdict(other)} if other else {})})
        if not as_json:
            beside = f" ({other.bytes} in {against})" if other else f" ({against} has none)" if against else ""
            click.echo("\n".join([f"{name}: {cost.bytes} bytes{beside}", *columns(list(_rows(cost, other)), "<>>>")]))
    for array in given.unknown_arrays:
        click.echo(f"{array} is of no known target; name one with -t", err=True)
    if as_json:
        echo_json({"results": results})
    sys.exit(UNDECIDED if given.unknown_arrays else CLEAN)
