"""The one importer behind the Import page, `hinormer import` and `hn.from_tables`."""

import os
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import pandas as pd

from hinormer.data.graph import Graph
from hinormer.data.storage import save_graph
from hinormer.datasets.catalog import check_name
from hinormer.datasets.hgb import read_hgb
from hinormer.datasets.progress import Progress, silent
from hinormer.datasets.tables.build import Built, build
from hinormer.datasets.tables.mapping import Mapping
from hinormer.datasets.tables.options import ImportOptions
from hinormer.datasets.tables.parts import paired
from hinormer.datasets.tables.sources.databases import is_address
from hinormer.datasets.tables.sources.reading import read_any
from hinormer.datasets.tables.table import Tables
from hinormer.errors import DataError
from hinormer.workspace import outputs
from hinormer.workspace.imports import Import, save_import
from hinormer.workspace.records import HOST


def is_hgb(source: Path | IO[bytes]) -> bool:
    if isinstance(source, Path) and source.is_dir():
        return any(file.name.lower() == "node.dat" for file in (*source.glob("*"), *source.glob("*/*.dat")))
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(source) as archive:
        return any(name.lower().rpartition("/")[2] == "node.dat" for name in archive.namelist())
    return False


def import_anything(
    source: Any, name: str, options: ImportOptions, mapping_file: Path | None = None, progress: Progress = silent
) -> tuple[Graph, Built | None]:
    """From DataFrames, paths, an address or a ready graph. Nothing is stored. `Built` comes only with tables."""
    source = [source] if isinstance(source, str | Path) else source
    are_paths = isinstance(source, list | tuple) and source and all(isinstance(each, str | Path) for each in source)
    if are_paths and len(source) == 1 and not is_address(source[0]) and is_hgb(path := Path(source[0]).expanduser()):
        graph = read_hgb(path, progress)
    elif are_paths or isinstance(source, pd.DataFrame) or type(source) is dict:
        source, mapping = _with_mapping(source, mapping_file, options)
        progress("Reading", 0, 0)
        tables = read_any(source, mapping.table_names if mapping else ())
        progress("Building the graph", 0, 0)
        built = build_tables(name, tables, options, mapping)
        for file in {file for table in tables for file in table.files if not is_address(file)}:
            outputs.disown(Path(file))
        return built.graph, built
    elif isinstance(source, Graph):
        graph = source
    else:
        from hinormer.data.pyg import from_pyg

        graph = from_pyg(source)
    if options != ImportOptions() or mapping_file:
        raise DataError("That is a graph already, with its own labels and split. Give it only a name.")
    return graph, None


def build_tables(name: str, tables: Tables, options: ImportOptions, saved: Mapping | None = None) -> Built:
    """Under a `saved` mapping or a proposed one, as the `options` change it."""
    mapping, given = options.mapping_for(tables, saved), {(t.name, column) for t, column in options.given(tables)}
    built = build(name, tables, mapping, lambda table, column: saved is not None or (table.name, column) in given)
    located = [
        own.changed(name=table.name, file=(table.files[0] if len(table.files) == 1 else list(table.files)) or None)
        for table, own in paired(tables, built.mapping)
    ]
    return replace(built, mapping=built.mapping.model_copy(update={"tables": located}))


def _with_mapping(source: Any, mapping_file: Path | None, options: ImportOptions) -> tuple[Any, Mapping | None]:
    """The source without its TOML file, and that file's mapping. Alone, a mapping brings the files that it names."""
    specs, source = [mapping_file] if mapping_file else [], source
    if isinstance(source, Sequence):
        specs += [Path(each).expanduser() for each in source if str(each).lower().endswith(".toml")]
        source = [each for each in source if not str(each).lower().endswith(".toml")]
    if len(specs) > 1:
        raise DataError("Give one mapping, not several.")
    if not specs:
        return source, None
    mapping = Mapping.read(specs[0])
    if options.label or options.id or options.links or options.roles:
        raise DataError(f"{specs[0].name} already gives each column its role. Change it there.")
    if isinstance(source, Sequence) and not source:
        if not all(table.files for table in mapping.tables):
            raise DataError(f"{specs[0].name} does not say which file holds each table. Give the files beside it.")
        source = [
            file if is_address(file) else specs[0].parent / Path(file.replace("\\", "/")).expanduser()
            for file in dict.fromkeys(file for table in mapping.tables for file in table.files)
        ]
    return source, mapping


def beside(mapping: Mapping, folder: Path) -> Mapping:
    """With its files given from `folder`, so that the two can move together."""

    def relative(file: str) -> str:
        with suppress(ValueError):  # on another of Windows' drives
            return file if is_address(file) else Path(os.path.relpath(file, folder)).as_posix()
        return file

    tables = [
        table.changed(
            file=relative(table.file) if isinstance(table.file, str) else [*map(relative, table.files)] or None
        )
        for table in mapping.tables
    ]
    return mapping.model_copy(update={"tables": tables})


def register(
    name: str, graph: Graph, built: Built | None = None, owner: str = HOST, notices: Sequence[str] = ()
) -> Graph:
    """Give a graph a name in the workspace. Nothing is written before this, so a failed import leaves nothing."""
    name = check_name(name)
    graph = graph if graph.name == name else replace(graph, name=name)
    said = (
        ([*built.notices, *map(str, built.questions)], built.leakage, built.mapping.to_toml())
        if built
        else (list(notices), [], None)
    )
    record = Import(name, save_graph(graph), graph.description or "An imported graph.", *said)
    save_import(replace(record, owner=owner))
    return graph
