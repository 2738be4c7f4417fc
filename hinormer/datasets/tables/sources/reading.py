"""Any source as tables: files, folders, zips, uploads, DataFrames and databases."""

import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd

from hinormer.datasets.tables.columns import TEXT
from hinormer.datasets.tables.names import key_of, table_noun
from hinormer.datasets.tables.sources import archives, databases, workbooks
from hinormer.datasets.tables.sources.delimited import read_delimited
from hinormer.datasets.tables.sources.frames import from_frame, read_parquet
from hinormer.datasets.tables.sources.stacking import series_of, stacked, with_test_rows
from hinormer.datasets.tables.table import Table, Tables
from hinormer.errors import DataError

Source: TypeAlias = pd.DataFrame | Mapping[str, pd.DataFrame] | str | Path | Sequence[str | Path]

MAX_FILES = 10_000
_TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".tab", ".parquet", *workbooks.ENDINGS)
# Text with commas or bars in it, but no table; and what is often kept beside tables.
_OTHER_ENDINGS = (
    *(".json", ".jsonl", ".xml", ".html", ".md", ".toml", ".yaml", ".yml", ".ipynb", ".py", ".r", ".sql", ".sh"),
    *(".pdf", ".docx", ".png", ".jpg", ".jpeg", ".crc"),
)
_NO_TABLE = "Give delimited text, a workbook, Parquet, SQLite or DuckDB."


def read_any(source: Source, listed_apart: Collection[str] = ()) -> Tables:
    """`listed_apart` holds the names of a mapping's tables, which are never stacked with each other."""
    if isinstance(source, pd.DataFrame):
        source = {"table": source}
    if isinstance(source, Mapping) and source and all(isinstance(each, pd.DataFrame) for each in source.values()):
        found = _with_rows(Tables(from_frame(str(name), frame) for name, frame in source.items()))
        return _checked(with_test_rows(found, "table", listed_apart), found, "The dict")
    paths = [source] if isinstance(source, str | Path) else source
    if not (isinstance(paths, Sequence) and paths and all(isinstance(each, str | Path) for each in paths)):
        raise DataError("Give a file's path, a DataFrame, or a dict with a DataFrame for each table's name.")
    return _gathered([partial(_read_path, path) for path in paths], name_of(paths[0]), listed_apart)


def read_uploads(files: Sequence[tuple[str, bytes]], listed_apart: Collection[str] = ()) -> Tables:
    """Each file is its name and its content."""

    def read(name: str, content: bytes) -> Tables:
        return _from_file(_read_bytes(name, content), name)

    return _gathered([partial(read, *file) for file in files], files[0][0], listed_apart)


def name_of(path: str | Path) -> str:
    return databases.database_name(str(path)) if databases.is_address(path) else Path(path).expanduser().absolute().name


def _gathered(readers: Sequence[Callable[[], Tables]], first: str, listed_apart: Collection[str]) -> Tables:
    _check_files(place := first if len(readers) == 1 else "That", len(readers))
    found = _with_rows(_together(read() for read in readers))
    container = _title(first) if len(readers) == 1 else "table"
    return _checked(stacked(found, container, listed_apart), found, place)


def _together(parts: Iterable[Tables]) -> Tables:
    found = Tables()
    for part in parts:
        found += part
        found.skipped |= part.skipped
    return found


def _with_rows(tables: Tables) -> Tables:
    if tables and not any(map(len, tables)):
        problem = "has a header but no rows" if tables[0].headers else "is empty"
        raise DataError(f"{tables[0].place} {problem}. It needs a header row, and a row for each thing.")
    skipped = {table.name: f"{table.place} has no rows, and is skipped." for table in tables if not len(table)}
    if len(tables) > 2:
        skipped |= {
            table.name: f"{table.place} is skipped as a sample of answers."
            for table in tables
            if table.name.endswith("submission") and len(table.headers) == 2
        }
    return Tables(
        (t for t in tables if len(t) and not (t.name in skipped and t.name.endswith("submission"))),
        tables.skipped | skipped,
    )


def _checked(tables: Sequence[Table], found: Tables, place: str) -> Tables:
    if not tables:
        raise DataError(" ".join([f"{place} holds 0 tables.", *list(found.skipped.values())[:3], _NO_TABLE]))
    databases.check_count(place, len(tables))
    for number, table in enumerate(tables):
        if twin := next((other for other in tables[:number] if other.name == table.name), None):
            raise DataError(
                f"{twin.place} and {table.place} are both called '{table.name}', but their columns differ. Rename "
                "one or, if they are parts of one table, give them the same columns."
            )
    return Tables(tables, found.skipped)


def _check_files(place: str, count: int) -> None:
    if count > MAX_FILES:
        raise DataError(f"{place} holds {count:,} files, and the limit is {MAX_FILES:,}. Join some.")


def _from_file(tables: Tables, file: str) -> Tables:
    return Tables((replace(table, files=(file,)) for table in tables), tables.skipped)


def _read_path(source: str | Path) -> Tables:
    if databases.is_address(source):
        return _from_file(Tables(databases.read_address(str(source))), databases.without_password(str(source)))
    path = Path(source).expanduser()
    try:
        return _from_file(_read_folder(path) if path.is_dir() else _read_file(path, path.name), str(path.resolve()))
    except OSError as error:
        raise DataError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from error


def _read_file(path: Path, name: str) -> Tables:
    with path.open("rb") as file:
        if databases.is_database(file.read(16)):  # in place, so that its journal is read too
            return Tables(databases.read_database(path, name))
    archives.check_size(name, path.stat().st_size)
    return _read_bytes(name, path.read_bytes())


def _read_folder(folder: Path) -> Tables:
    members = {}
    for file in folder.rglob("*"):
        if not _is_hidden(name := file.relative_to(folder).as_posix()) and file.is_file():
            members[name] = partial(_read_file, file, name)
            _check_files(folder.name, len(members))
    # Beside tables, a folder of whole files may be a backup or last year's. One of numbered parts is a table.
    beside = any("/" not in name and name.lower().endswith(_TABLE_ENDINGS) for name in members)
    aside = {name: name.split("/")[0] for name in members if beside and "/" in name and series_of(_title(name))}
    found = _read_members({name: read for name, read in members.items() if name not in aside}, on_disk=True)
    found.skipped |= {f"{name}/": f"The folder {name} is skipped. To read it, name it too." for name in aside.values()}
    return found


def _read_zip(place: str, content: bytes) -> Tables:
    with archives.opened_zip(place, content) as archive:

        def read(name: str) -> Tables:
            return _read_bytes(name, archive.read(name))

        names = [name for name in archive.namelist() if not name.endswith("/") and not _is_hidden(name)]
        _check_files(place, len(names))
        return _read_members({name: partial(read, name) for name in names})


def _read_members(members: Mapping[str, Callable[[], Tables]], on_disk: bool = False) -> Tables:
    """The files of a folder or zip, by their paths within it. What is no table is skipped."""

    def read(name: str) -> Tables:
        if name.lower().removesuffix(".zip" * on_disk).endswith(_TABLE_ENDINGS):
            return members[name]()
        if name.lower().endswith(".zip"):
            return Tables(skipped={name: f"{name} is skipped. To read it, give it beside the others."})
        if name.lower().endswith(_OTHER_ENDINGS):
            return Tables(skipped={name: f"{name} is no table, and is skipped."})
        try:
            return members[name]()
        except DataError as error:
            return Tables(skipped={name: f"{error} It is skipped."})

    return _together(
        Tables((_in_folder(t, name) for t in own), own.skipped) for name in sorted(members) for own in [read(name)]
    )


def _in_folder(table: Table, path: str) -> Table:
    """`users/year=2024/part-0.parquet` is a part of `users`, and `year` is one of its columns."""
    folders = PurePosixPath(path).parts[:-1]
    values = {unquote(key): unquote(value) for key, equals, value in (f.partition("=") for f in folders) if equals}
    added = {
        key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in values.items() if not table.get(key)
    }
    cells = table.cells.assign(
        **{key_of(key): pd.Series(value, table.cells.index, TEXT) for key, value in added.items()}
    )
    table = replace(table, cells=cells, headers={**table.headers, **{key_of(key): key for key in added}})
    named = [folder for folder in folders if "=" not in folder and series_of(folder)]
    return replace(table, title=named[-1]) if named and not series_of(table.title) else table


def _is_hidden(name: str) -> bool:
    """The files that macOS, Excel and Spark leave about, and a readme."""
    path = PurePosixPath(name)
    hidden = any(part.startswith((".", "__MACOSX", "~$")) for part in path.parts if part not in (".", ".."))
    return hidden or path.stem.lower() in ("readme", "license", "licence", "_success", "_metadata", "_common_metadata")


def _title(name: str) -> str:
    path = PurePosixPath(name)
    return _title(path.stem) if path.suffix.lower() in archives.CODECS else path.stem


def _read_bytes(place: str, content: bytes) -> Tables:
    path, title = PurePosixPath(place), _title(place)
    if (ending := path.suffix.lower()) in archives.CODECS:
        content = archives.decompressed(place, content, archives.CODECS[ending])
        ending = PurePosixPath(path.stem).suffix.lower()
    if not content:
        return Tables([Table(title, place, pd.DataFrame(), {})])
    if databases.is_database(content[:16]):
        with tempfile.TemporaryDirectory() as folder:
            (copy := Path(folder) / "upload.db").write_bytes(content)
            return Tables(databases.read_database(copy, place))
    if ending == ".zip":
        return _read_zip(place, content)
    if ending in workbooks.ENDINGS:
        sheets = workbooks.read_workbook(title, place, content)
        # A lone Sheet1 is known by its file.
        return Tables(
            [replace(sheets[0], title=title)] if len(sheets) == 1 and not table_noun(sheets[0].title) else sheets
        )
    if ending == ".parquet" or (content[:4] == b"PAR1" == content[-4:]):
        return Tables([read_parquet(title, place, content)])
    if ending in _OTHER_ENDINGS:
        raise DataError(f"{place} is no table that can be read. {_NO_TABLE}")
    return Tables([read_delimited(title, place, content)])
