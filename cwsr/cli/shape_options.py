"""The options that give a wave's shape, and sizes as users write them."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])


class ByteCount(click.ParamType):  # type: ignore[type-arg, unused-ignore]
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"0x([0-9a-f]{1,16})|([0-9]{1,18}) ?(?:([kmg])(?:i?b)?|b)?", str(value).strip().lower())
        if not match:
            self.fail(f"'{value}' is not a size such as 4096, 0x1000 or 4K", param, ctx)
        return int(match[1], 16) if match[1] else int(match[2]) << 10 * " kmg".index(match[3] or " ")


BYTES = ByteCount()


def shape_options(command: _Command) -> _Command:
    """Passes one keyword argument for each dimension of a Shape, None where it was left out."""
    options = [
        click.option("--wave", type=int, metavar="32|64", help="Lanes in the wave. Default: the fewest."),
        click.option("--vgprs", type=int, metavar="N", help="VGPRs. Default: the fewest."),
        click.option("--agprs", type=int, metavar="N", help="AGPRs. Default: the fewest."),
        click.option("--shared-vgprs", type=int, metavar="N", help="Shared VGPRs. Default: 0."),
        click.option("--sgprs", type=int, metavar="N", help="SGPRs, with VCC and its kin. Default: the most."),
        click.option("--lds", type=BYTES, help="LDS, such as 16K. Default: 0."),
    ]
    for option in reversed(options):
        command = option(command)
    return command
