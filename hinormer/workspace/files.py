"""Atomic writes, and the two file formats of the workspace: JSON and safetensors. Nothing is pickled."""

import json
import os
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from hinormer.errors import DataError

Arrays = dict[str, np.ndarray]
_TRIES = 25


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block succeeds, so readers never see half a file."""
    scratch = path.with_name(f".{secrets.token_hex(4)}{path.suffix}")
    try:
        yield scratch
        for _ in range(_TRIES):
            with suppress(PermissionError):  # Windows refuses while a reader has the old file open
                scratch.replace(path)
                return
            time.sleep(0.02)
        scratch.replace(path)
    except (OSError, SafetensorError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(
            f"Cannot write {path}: {cause}. Check that the folder exists and is yours, and that the disk has room."
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Reports a file that is absent, or that the block cannot make sense of."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, SafetensorError) as error:
        raise DataError(f"{path} is missing or damaged ({error}). Restore it, or delete what it belongs to.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value, indent=1).encode())


def read_json(path: Path) -> Any:
    with reading(path):
        return json.loads(path.read_bytes())


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with replacing(path) as scratch:
        # safetensors writes an array's buffer as it lies in memory.
        save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, os.fspath(scratch))


def read_arrays(path: Path, names: Iterable[str] | None = None) -> Arrays:
    """All arrays, or only the named ones."""
    with reading(path), safe_open(path, framework="numpy") as stored:
        return {name: stored.get_tensor(name) for name in names or stored.keys()}


def array_names(path: Path) -> list[str]:
    with reading(path), safe_open(path, framework="numpy") as stored:
        return stored.keys()


def as_array(value: Any) -> np.ndarray:
    """JSON as bytes, to travel in the same file as the arrays that it describes."""
    return np.frombuffer(json.dumps(value).encode(), dtype=np.uint8)


def from_array(array: np.ndarray) -> Any:
    return json.loads(array.tobytes())


def check_version(found: int, supported: int, what: str) -> None:
    if found > supported:
        raise DataError(
            f"{what} has format version {found}, and this release reads up to {supported}. Upgrade hinormer."
        )
