"""Imported data sets: a name for a stored graph. Runs refer to the graph itself, so a name can be given again."""

import hashlib
import re
import unicodedata
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from hinormer.errors import DataError
from hinormer.workspace import files, location, trash
from hinormer.workspace.records import HOST, now

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Import:
    name: str
    data_hash: str
    description: str
    notices: list[str]
    giveaways: list[str]
    mapping: str | None
    """As TOML. None for a graph that came from no tables."""
    created: str = field(default_factory=now)
    owner: str = HOST
    format_version: int = FORMAT_VERSION


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().lower()


def _path(name: str) -> Path:
    """No part of a name but its plain letters reaches the file system."""
    stem = re.sub(r"[^a-z0-9]+", "-", folded(name))[:32].strip("-")
    digest = hashlib.sha256(folded(name).encode(errors="replace")).hexdigest()[:8]
    return location.folder("imports") / f"{stem or 'data'}-{digest}.json"


def mapping_path(name: str) -> Path:
    return _path(name).with_suffix(".toml")


def save_import(record: Import) -> None:
    files.write_json(_path(record.name), asdict(record))
    mapping_path(record.name).unlink(missing_ok=True)
    if record.mapping:
        files.write_bytes(mapping_path(record.name), record.mapping.encode())


def _read(path: Path) -> Import:
    stored = files.read_json(path)
    try:
        files.check_version(stored["format_version"], FORMAT_VERSION, f"The data set '{stored['name']}'")
        return Import(**stored)
    except (KeyError, TypeError) as error:
        raise DataError(f"{path} is damaged. Import that data set again.") from error


def find_import(name: str, in_trash: bool = False) -> Import | None:
    path = trash.place_of(_path(name)) if in_trash else _path(name)
    return _read(path) if path.exists() else None


def list_imports() -> list[Import]:
    """Those that can be read, by name."""
    readable = []
    for path in location.folder("imports").glob("[!.]*.json"):
        with suppress(DataError):
            readable.append(_read(path))
    return sorted(readable, key=lambda record: folded(record.name))


def discard_import(name: str) -> None:
    """Delete it in a way that `restore_import` undoes."""
    with suppress(FileNotFoundError):
        trash.put(_path(name))
    delete_import(name)


def restore_import(name: str) -> None:
    if find_import(name):
        raise DataError(f"There is a data set called '{name}' again. Delete that one first.")
    if not (record := find_import(name, in_trash=True)):
        raise DataError(f"The data set '{name}' is gone for good. Import it again.")
    save_import(record)
    trash.remove(trash.place_of(_path(name)))


def delete_import(name: str) -> bool:
    """Whether there was one. Its runs stay whole."""
    existed = _path(name).exists()
    for path in (_path(name), mapping_path(name)):
        path.unlink(missing_ok=True)
    return existed
