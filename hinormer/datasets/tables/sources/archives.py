"""Zips and compressed files, within the limits on size. Members are only read into memory: names lead nowhere."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from hinormer.errors import DataError

MAX_FILE_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 2 << 30
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}


def check_size(place: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise DataError(f"{place} is larger than the limit of {MAX_FILE_BYTES >> 30} GB. Drop some rows or columns.")


def check_unpacked(place: str, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise DataError(f"{place} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB.")


@contextmanager
def opened_zip(place: str, content: bytes) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(place, sum(member.file_size for member in archive.infolist()))
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # the last is for passwords
        raise DataError(
            f"Cannot open {place}: {error}. If it was cut short or has a password, save it again."
        ) from error


def decompressed(place: str, content: bytes, codec: str) -> bytes:
    try:
        with pa.CompressedInputStream(pa.BufferReader(content), codec) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot open {place}: {error}. If it was cut short, save it again.") from error
    check_size(f"{place}, unpacked,", len(content))
    return content
