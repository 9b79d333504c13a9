"""Reading a file of bounded size, and machine code as words."""

import struct
from pathlib import Path

from cwsr.errors import CwsrError

MIB = 1 << 20
MAX_HANDLER_BYTES = 1 * MIB


def read_start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as stream:
            return stream.read(size)
    except OSError as error:
        raise CwsrError(f"cannot read {path}: {error.strerror}") from error


def read_bounded(path: Path, limit: int) -> bytes:
    data = read_start(path, limit + 1)
    if len(data) > limit:
        raise CwsrError(f"{path} is larger than the limit of {limit // MIB} MiB")
    return data


def words_of(code: bytes, name: str) -> tuple[int, ...]:
    if not code:
        raise CwsrError(f"{name} is empty")
    if len(code) > MAX_HANDLER_BYTES:
        raise CwsrError(f"{name} is larger than the limit of {MAX_HANDLER_BYTES // MIB} MiB for a handler")
    if len(code) % 4:
        raise CwsrError(f"{name} has {len(code)} bytes, which is not a whole number of 32-bit words")
    return struct.unpack(f"<{len(code) // 4}I", code)
