"""The files that a source may include, found without clang, for build systems."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from cwsr.asm import limits
from cwsr.formats.binary import read_start

_INCLUDE = re.compile(rb'(?:#[ \t]*include|\.include|\.incbin)[ \t]*["<]([^">\r\n\0]{1,255})[">]')


def find_include(name: str, includer: Path, include_dirs: Sequence[Path]) -> Path | None:
    candidates = (folder / name for folder in (includer.parent, *include_dirs))
    return next((path for path in candidates if os.path.isfile(path)), None)  # noqa: PTH113 (never raises)


def scan_includes(source: Path, include_dirs: Sequence[Path] = ()) -> list[Path]:
    """Every existing file that `source` includes, directly or not. It ignores conditionals."""
    files, seen = [source], {source.resolve()}
    for file in files:
        for name in map(os.fsdecode, _INCLUDE.findall(read_start(file, limits.SOURCE_BYTES))):
            if (path := find_include(name, file, include_dirs)) and path.resolve() not in seen:
                seen.add(path.resolve())
                files.append(path)
    return files[1:]
