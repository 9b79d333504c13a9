import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cwsr.arch import Target
from cwsr.arch.selection import select_target
from cwsr.cli.common import BAD_INPUT, CLEAN, FINDINGS, UNDECIDED, echo_json, json_option, targets_option
from cwsr.errors import CwsrError
from cwsr.formats import parse_defines
from cwsr.kernel.rebuild import Rebuilt, rebuild
from cwsr.kernel.recipes import Recipe
from cwsr.kernel.tree import Tree

if TYPE_CHECKING:
    from cwsr.isa.instruction import Instruction
    from cwsr.kernel.difference import Difference

_RECIPE = "ARRAY,SOURCE,TARGET[,NAME=VALUE]..."
_COLOURS = {"identical": "green", "unchanged": "green", "updated": "green", "undecided": "yellow"}

tree_argument = click.argument("path", metavar="TREE", type=click.Path(path_type=Path))
recipe_option = click.option(
    "--recipe",
    "recipes",
    metavar=_RECIPE,
    multiple=True,
    help="How to build an array that cwsr does not know: its source in amdkfd, a target that encodes it, its defines.",
)


def rebuild_tree(tree: Tree, targets: Sequence[Target], recipes: Sequence[str]) -> list[Rebuilt]:
    results = rebuild(tree, targets, dict(_recipe(tree, recipe) for recipe in recipes))
    for warning in dict.fromkeys(
        warning for result in results if result.assembly for warning in result.assembly.warnings
    ):
        click.echo(str(warning), err=True)
    return results


def _recipe(tree: Tree, text: str) -> tuple[str, Recipe]:
    if text.count(",") < 2:
        raise CwsrError(f"the recipe '{text}' is not {_RECIPE}")
    array, source, target, *defines = (part.strip() for part in text.split(","))
    if array not in tree.header.arrays and not array.startswith("cwsr_trap_"):
        array = f"cwsr_trap_{array}_hex"
    path = tree.folder / source if (tree.folder / source).exists() or not Path(source).exists() else Path(source)
    return array, Recipe(path, select_target(target), parse_defines(defines))


def summary(result: Rebuilt, status: str) -> dict[str, object]:
    return {"target": result.name, "array": result.array, "status": status, "size": result.size, "limit": result.limit}


def echo_row(result: Rebuilt, status: str) -> None:
    if result.error:
        detail = result.error.diagnostic.message
    elif result.limit is None:
        detail = f"no recipe for {result.array}; give one with --recipe {_RECIPE}"
    else:
        detail = f"{result.size:>5} of {result.limit} bytes"
        detail += "" if result.fits else f", {result.size - result.limit} over the driver's size limit"
        detail += "" if result.size == 4 * len(result.shipped) else f"; the header had {4 * len(result.shipped)}"
    click.echo(f"{result.name:<10} {click.style(f'{status:<9}', fg=_COLOURS.get(status, 'red'))}  {detail}")


def _differences(result: Rebuilt) -> "list[Difference]":
    if not result.assembly or result.status != "differs":
        return []
    from cwsr.kernel.difference import differences

    return list(differences(result.assembly.image, result.shipped))


def _side(instruction: "Instruction | None") -> dict[str, str] | None:
    if not instruction:
        return None
    return {"words": " ".join(f"{word:08x}" for word in instruction.words), "text": instruction.text}


def _as_json(result: Rebuilt) -> dict[str, object]:
    report = summary(result, result.status) | {"header_size": 4 * len(result.shipped), "fits": result.fits}
    if result.error:
        report["message"] = str(result.error)
    if found := _differences(result):
        report["differences"] = [
            {"offset": each.offset, "header": _side(each.shipped), "source": _side(each.built)}
            | ({"file": each.line.file, "line": each.line.line} if each.line else {})
            for each in found
        ]
    return report


def _echo_differences(result: Rebuilt) -> None:
    titles = ("first difference", "first difference other than a branch's distance")
    for title, difference in zip(titles, _differences(result), strict=False):
        click.echo(f"  {title}, at +{difference.offset:#06x}:")
        for name, instruction in (("header", difference.shipped), ("source", difference.built)):
            side = _side(instruction)
            click.echo(f"    {name}  {side['words']:<17}  {side['text']}" if side else f"    {name}  (ends here)")
        if line := difference.line:
            click.echo(f"    {line}: {' '.join(line.text.split())}")


@click.command()
@tree_argument
@targets_option
@recipe_option
@json_option
def command(path: Path, targets: list[Target], recipes: tuple[str, ...], as_json: bool) -> None:
    """Rebuild each array of TREE's cwsr_trap_handler.h from its source, and compare.

    Exit status: 0 identical, 1 an array differs or is too large, 2 a source has errors, 3 an array has no recipe.
    """
    results = rebuild_tree(Tree(path), targets, recipes)
    if as_json:
        echo_json({"results": list(map(_as_json, results))})
    else:
        for result in results:
            echo_row(result, result.status)
            _echo_differences(result)
    # One mistake in a source fails all of its targets.
    errors = {(r.error.diagnostic.message, r.error.diagnostic.location): r.error for r in reversed(results) if r.error}
    for error in reversed(errors.values()):
        click.echo(str(error), err=True)
    if errors:
        sys.exit(BAD_INPUT)
    if any(result.status == "differs" or not result.fits for result in results):
        sys.exit(FINDINGS)
    sys.exit(UNDECIDED if any(result.status == "undecided" for result in results) else CLEAN)
