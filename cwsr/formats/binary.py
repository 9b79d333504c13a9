"""Reading a file of bounded size, and machine code as words."""

import struct
from pathlib import Path

from cwsr.errors import CwsrError

MIB = 1 << 20
MAX_HANDLER_BYTES = 1 * MIB


def read_bounded(path: Path, limit: int) -> bytes:
    """Also reads pipes, and stops early on a device that never ends."""
    try:
        with path.open("rb") as stream:
            data = stream.read(limit + 1)
    except OSError as error:
        raise CwsrError(f"cannot read {path}: {error.strerror}") from error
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
