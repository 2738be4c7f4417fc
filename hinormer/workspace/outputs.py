"""Files that users name. None is replaced unasked, unless it still is what was last written there.

The workspace keeps a receipt for each path: the hash of what was written.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hinormer.errors import DataError
from hinormer.workspace import files, location


def check_replaceable(path: Path, overwrite: bool) -> None:
    """Writing checks this itself. Call it before long work, so that a refusal comes first."""
    if not path.exists():
        return
    if not path.is_file():
        raise DataError(f"Cannot write {path}: it is a folder or a device. Name a file.")
    # An empty file has nothing to lose, and is how `tempfile` reserves a name.
    if not (overwrite or path.stat().st_size == 0 or _is_unchanged_output(path)):
        raise DataError(
            f"{path} exists, and is not hinormer's own output or has been edited or imported since. Choose another "
            "name, or replace it with --overwrite (in Python, overwrite=True)."
        )


@contextmanager
def writing_output(path: Path, overwrite: bool) -> Iterator[Path]:
    """As `files.replacing`, for a path that a user named."""
    check_replaceable(path, overwrite)
    with files.replacing(path) as scratch:
        yield scratch
        written = _hash(scratch)
    files.write_json(_receipt(path), written)


def write_output(path: Path, content: bytes, overwrite: bool) -> None:
    with writing_output(path, overwrite) as scratch:
        scratch.write_bytes(content)


def disown(path: Path) -> None:
    """An output that has been imported is the user's data from then on. `path` may be a folder of such files."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        _receipt(file).unlink(missing_ok=True)


def _is_unchanged_output(path: Path) -> bool:
    with suppress(DataError, OSError):
        return files.read_json(_receipt(path)) == _hash(path)
    return False


def _receipt(path: Path) -> Path:
    return location.folder("receipts") / f"{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]}.json"


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
