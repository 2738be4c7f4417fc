"""DataFrames, Arrow tables and Parquet, which keep their types. Their rows are numbered from 1."""

import io
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
import pyarrow as pa

from hinormer.datasets.tables import columns
from hinormer.datasets.tables.names import key_of
from hinormer.datasets.tables.sources.archives import check_unpacked
from hinormer.datasets.tables.table import Table, check_cells, new_table
from hinormer.errors import DataError


def from_columns(title: str, place: str, headers: Sequence[str], cells: Sequence[pd.Series], **more: Any) -> Table:
    frame = pd.DataFrame({number: column.array for number, column in enumerate(cells)})
    frame.index += 1
    return new_table(title, place, frame, headers, **more)


def from_frame(title: str, frame: pd.DataFrame) -> Table:
    check_cells(place := f"Table {title}", *frame.shape)
    cells = [columns.from_pandas(frame.iloc[:, number]) for number in range(frame.shape[1])]
    headers = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    return _with_index(from_columns(title, place, headers, cells), frame.index)


def from_arrow(title: str, place: str, table: pa.Table, **more: Any) -> Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return from_columns(title, place, table.column_names, [*map(columns.from_arrow, table.columns)], **more)


def read_parquet(title: str, place: str, content: bytes) -> Table:
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(io.BytesIO(content))
        about, groups = file.metadata, [*map(file.metadata.row_group, range(file.num_row_groups))]
        check_cells(place, about.num_rows, about.num_columns)
        check_unpacked(place, sum(group.total_byte_size for group in groups))
        # Vectors' numbers count too, and a repeated one takes no room in the file.
        check_unpacked(place, 8 * sum(g.column(n).num_values for g in groups for n in range(g.num_columns)))
        table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"{place} is not a whole Parquet file ({error}). Save it again.") from error
    if not (written_by_pandas := table.schema.pandas_metadata):
        return from_arrow(title, place, table)
    # pandas restores what it wrote: the index, and its own types, such as periods.
    levels = [name for name in written_by_pandas["index_columns"] if isinstance(name, str)]
    own = [
        field.name for field in table.schema if isinstance(field.type, pa.ExtensionType) and field.name not in levels
    ]
    restored = table.select([*levels, *own]).to_pandas()
    for name in own:
        table = table.set_column(
            table.column_names.index(name), name, columns.arrow(columns.from_pandas(restored[name]))
        )
    return _with_index(from_arrow(title, place, table.drop_columns(levels)), restored.index)


def _with_index(table: Table, index: pd.Index) -> Table:
    """A named index is the primary key. An unnamed one is a column, unless it only counts the rows."""
    if any(name is not None for name in index.names):
        names = [f"level_{n}" if name is None else str(name) for n, name in enumerate(index.names)]
        # A time series is indexed by its time, which is a feature and names nothing.
        named = index.is_unique and not isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
        table = replace(table, primary_key=tuple(map(key_of, names)) if named else ())
    elif index.nlevels > 1 or len(index) != len(table) or index.equals(pd.RangeIndex(len(table))):
        return replace(table, counts_from_zero=True)
    elif pd.api.types.is_string_dtype(index) and "id" not in table.headers:
        names = ["id"]
    elif index.is_unique and "index" not in table.headers:
        names, table = ["index"], replace(table, unnamed_index="index")
    else:
        return table
    added = {name: level for level, name in enumerate(names) if key_of(name) not in table.headers}
    cells = {
        key_of(name): columns.from_pandas(pd.Series(index.get_level_values(level))).set_axis(table.cells.index)
        for name, level in added.items()
    }
    return replace(
        table,
        cells=pd.concat([pd.DataFrame(cells, table.cells.index), table.cells], axis=1),
        headers={**{key_of(name): name for name in added}, **table.headers},
    )
