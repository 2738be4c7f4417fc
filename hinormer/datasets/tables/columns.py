"""Columns as Arrow arrays of a few types, so that what arrives typed is never turned into text and parsed again.

Text is `TEXT`, where a blank is "". Any other column has an `ArrowDtype`, where a blank is null.
"""

import datetime
import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

FURTHEST = 6
"""In standard deviations: where a numeric column's outliers are cut off, as a feature."""
TEXT = pd.StringDtype("pyarrow", na_value=np.nan)
SPACES = "".join(map(chr, (*range(33), 0xA0, 0x2007, 0x202F, 0x200B, 0x3000, 0xFEFF)))
ColumnType = Literal["text", "integer", "float", "boolean", "date", "duration", "list", "binary"]

_TYPES: dict[ColumnType, pa.DataType] = {
    "text": pa.large_string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.timestamp("us"),
    "duration": pa.duration("us"),
    "binary": pa.large_binary(),
}
_NOT_ARROW = pa.ArrowException, OverflowError, TypeError, ValueError
_LISTS = list, tuple, set, frozenset, np.ndarray
_LONGEST_BINARY_KEY = 32


def arrow(column: pd.Series) -> pa.Array:
    values = pa.array(column.array)
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def type_of(column: pd.Series) -> ColumnType:
    if not isinstance(column.dtype, pd.ArrowDtype):
        return "text"
    return next((name for name, kind in _TYPES.items() if kind == column.dtype.pyarrow_dtype), "list")


def filled(column: pd.Series) -> np.ndarray:
    return (column != "" if type_of(column) == "text" else column.notna()).to_numpy()


def from_arrow(values: pa.Array | pa.ChunkedArray) -> pd.Series:
    values = _plain(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)
    if values.type == _TYPES["text"]:
        return tidy(pd.Series(values, dtype=TEXT))
    return pd.Series(values, dtype=pd.ArrowDtype(values.type))


def from_pandas(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype == object or isinstance(column.dtype, pd.IntervalDtype) or column.dtype.kind == "c":
        return from_objects(column.tolist())
    return from_arrow(pa.array(column, from_pandas=True))


def from_objects(cells: Sequence[Any]) -> pd.Series:
    """Python's values, as in a workbook or a database. Where their types differ, they become text."""
    kinds = {*map(type, cells)} - {type(None)}
    if str in kinds and len(kinds) > 1:
        cells = [None if isinstance(cell, str) and not cell else cell for cell in cells]
        kinds = {*map(type, cells)} - {type(None)}
    if kinds >= {datetime.date, datetime.datetime}:  # Arrow would drop the times of day
        cells = [pd.Timestamp(cell) if isinstance(cell, datetime.date) else cell for cell in cells]
    if kinds & {set, frozenset}:
        cells = [sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell for cell in cells]
    # Arrow would take text among lists for a list of letters, and among bytes for bytes.
    if not (kinds & {dict, uuid.UUID} or (str in kinds and kinds & {bytes, *_LISTS})):
        with suppress(*_NOT_ARROW):
            return from_arrow(pa.array(cells, from_pandas=True))
    return tidy(pd.Series([*map(cell_text, cells)], dtype=TEXT))


def _plain(values: pa.Array) -> pa.Array:
    """As one of `_TYPES`, or a list of one."""
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        return _plain(values.dictionary_decode())
    if isinstance(kind, pa.FixedShapeTensorType | pa.JsonType | pa.Bool8Type):
        return _plain(values.storage)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(values).fill_null(0).to_numpy()
        items = _plain(values.flatten())
        return pa.LargeListArray.from_arrays(np.r_[0, lengths.cumsum()], items, mask=pa.array(lengths == 0))
    if types.is_integer(kind) or (types.is_decimal(kind) and kind.scale <= 0):
        with suppress(pa.ArrowInvalid):
            return values.cast(_TYPES["integer"])
        return values.cast(_TYPES["text"])  # too long for a quantity, so an id, which must keep every digit
    if types.is_floating(kind) or types.is_decimal(kind):
        values = values.cast(_TYPES["float"], safe=False)
        return pc.if_else(pc.is_finite(values), values, None)
    if types.is_timestamp(kind) or types.is_date(kind):
        return values.cast(_TYPES["date"], safe=False)
    if types.is_time(kind):
        return values.cast(pa.time64("us"), safe=False).view(_TYPES["duration"])
    if types.is_duration(kind):
        return values.cast(_TYPES["duration"], safe=False)
    if types.is_interval(kind):
        spans = [
            cell and datetime.timedelta(30 * cell.months + cell.days, microseconds=cell.nanoseconds / 1000)
            for cell in values.to_pylist()
        ]
        return pa.array(spans, _TYPES["duration"])
    if types.is_boolean(kind):
        return values
    if types.is_binary(kind) or types.is_large_binary(kind) or types.is_fixed_size_binary(kind):
        values = values.cast(_TYPES["binary"])
        if (pc.max(pc.binary_length(values)).as_py() or 0) > _LONGEST_BINARY_KEY:
            return values
    elif types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind) or types.is_null(kind):
        return values.cast(_TYPES["text"])
    return pa.array([*map(cell_text, values.to_pylist())], _TYPES["text"])


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, _LISTS):
        return "|".join(map(cell_text, value))
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.hex()
    if pd.isna(value):
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    return str(int(value)) if isinstance(value, float | np.floating) and float(value).is_integer() else str(value)


def as_text(column: pd.Series) -> pd.Series:
    """For what is text by nature: ids, names, categories and classes. 7.0 is 7."""
    if (kind := type_of(column)) == "text":
        return column
    values = arrow(column)
    if kind == "float":
        with suppress(pa.ArrowInvalid):
            values = values.cast(_TYPES["integer"])
    if kind in ("integer", "float", "boolean", "date"):
        text = pd.Series(values.cast(_TYPES["text"]), column.index, TEXT, column.name).fillna("")
        return text.str.removesuffix(".000000").str.removesuffix(" 00:00:00") if kind == "date" else text
    return pd.Series([*map(cell_text, values.to_pylist())], column.index, TEXT, column.name)


def list_items(column: pd.Series) -> pd.Series:
    """A typed list's items, each under its row's number."""
    values = arrow(column)
    rows = np.repeat(column.index, pc.list_value_length(values).fill_null(0).to_numpy())
    return from_arrow(values.flatten()).set_axis(rows).rename(column.name)


def concatenated(columns: Sequence[pd.Series]) -> pd.Series:
    """One below the other, numbered from 0. A part that is all blank takes the others' type."""
    dtypes = {column.dtype for column in columns}
    if len(dtypes) > 1:
        dtypes = {column.dtype for column in columns if filled(column).any()}
    if dtypes and all(isinstance(dtype, pd.ArrowDtype) for dtype in dtypes):
        with suppress(*_NOT_ARROW):
            parts = [pa.table({"": arrow(each) if each.dtype in dtypes else pa.nulls(len(each))}) for each in columns]
            return from_arrow(pa.concat_tables(parts, promote_options="permissive")[0])
    return pd.concat(map(as_text, columns), ignore_index=True)


def tidy(column: pd.Series) -> pd.Series:
    column = pd.Series(pc.utf8_trim(arrow(column.astype(TEXT)).fill_null(""), SPACES), column.index, TEXT, column.name)
    return where_not_ascii(column, lambda cells: cells.str.normalize("NFC").str.replace("\u00a0", " "))


def among(cells: pd.Series, known: pd.Series) -> np.ndarray:
    """[cells] booleans. pandas' own `isin` converts the known ones one by one."""
    return pc.is_in(arrow(cells.astype(TEXT)), arrow(known.astype(TEXT))).to_numpy(zero_copy_only=False)


def where_not_ascii(column: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    """Unicode's rules are slow, and most cells need none."""
    chosen = ~pc.string_is_ascii(pa.array(column.array)).to_numpy(zero_copy_only=False)
    if chosen.any():
        column = column.copy()
        column[chosen] = change(column[chosen]).astype(TEXT).array
    return column
