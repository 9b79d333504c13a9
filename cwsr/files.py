"""Writing a file so that no reader ever sees part of it."""

import os
import secrets
import shutil
from pathlib import Path

from cwsr.errors import CwsrError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replaces the file that `path` leads to and keeps its mode."""
    real = Path(os.path.realpath(path))
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    draft = real.with_name(f".cwsr-{secrets.token_hex(8)}.tmp")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(data)  # A device or a pipe must not be replaced.
            return
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            if real.exists():
                shutil.copymode(real, draft)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise CwsrError(f"cannot write {path}: {error.strerror}") from error
