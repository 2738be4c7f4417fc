"""Cells as numbers, dates, vectors and lists, however they are spelled. What is ambiguous is refused, never guessed."""

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from hinormer.data.examples import DAY
from hinormer.datasets.tables.columns import (
    TEXT,
    among,
    arrow,
    as_text,
    filled,
    from_arrow,
    list_items,
    tidy,
    type_of,
    where_not_ascii,
)
from hinormer.datasets.tables.names import words_of
from hinormer.datasets.tables.table import Table
from hinormer.errors import AmbiguityError, DataError

Decimal = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]

MISSING = (
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "<na>",
    "null",
    "none",
    "nil",
    "-",
    "--",
    "?",
    "#n/a",
    "\\n",
    "\u2013",
    "\u2014",
)
"""In a column of numbers or dates. Anywhere else, NA is a name."""

_MISSING = pd.Series(MISSING, dtype=TEXT)
_SIGNS = r"[$€£¥₹%'\s" + "\u00a0\u202f\u2019]"
_NUMBER = r"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:{other}\d{{2,3}})*{other}\d{{3}})(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = {".": _NUMBER.format(mark=r"\.", other=","), ",": _NUMBER.format(mark=",", other=r"\.")}
_YEAR_LAST = r"^(\d{1,2})([-/.]) ?(\d{1,2})[-/.] ?(\d{4}|\d\d)\b(.*)$"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE_LIKE = rf"\d{{4}}[-/.]\d\d?([-/.]\d\d?|$)|\d\d?[-/.] ?\d\d?[-/.] ?\d\d|.*\b({_MONTH})\w*\b.*\d\d"
_SERIAL = r"[1-6]\d{4}(\.\d+)?"
_COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_UNIX = r"[3-9]\d{8}|1\d{9}(\d{3})?"
_DATE_NAME = re.compile(r".*(date|released|created|updated|born|birthday|_at|_on)")
_MOMENT_NAME = re.compile(r"(.*_)?(time|timestamp|ts|date|datetime|created|at)")
_DURATION = r"^(?:(\d+) days?,? \+?)?(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?)$"
_VECTOR = r"^[\[{]\s*(.*?)\s*[\]}]$"
_MOST_DATE_FORMATS = 12


def is_missing(column: pd.Series) -> pd.Series:
    if type_of(column) != "text":
        return column.isna()
    return pd.Series(among(column.str.lower(), _MISSING), column.index)


def _plain_letters(column: pd.Series) -> pd.Series:
    """Full-width letters and digits as ordinary ones."""
    return where_not_ascii(column, lambda cells: cells.str.normalize("NFKC"))


def _bare(column: pd.Series) -> pd.Series:
    """Without currency, percent and spaces. Accountants' (5) and a typesetter's minus become -5."""
    if column.str.fullmatch(r"[-\d.,eE+]*").all():
        return column
    column = _plain_letters(column).str.replace(_SIGNS, "", regex=True).str.replace("\u2212", "-")
    return column.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def looks_numeric(column: pd.Series) -> pd.Series:
    return _bare(column).str.fullmatch("|".join(_NUMBERS.values()))


def looks_like_durations(column: pd.Series) -> pd.Series:
    return column.str.fullmatch(_DURATION)


def looks_like_dates(column: pd.Series) -> pd.Series:
    return (
        column.str.lower().str.match(_DATE_LIKE) & (column.str.len() <= 40) & ~np.isnan(_seconds(column, "day-first"))
    )


def dates_as_numbers(header: str, column: pd.Series) -> bool:
    """20240131 or, under a name that says so, a spreadsheet's 45322 or Unix's 1706659200."""
    name = "_".join(words_of(header))
    named = [form for form, names in ((_SERIAL, _DATE_NAME), (_UNIX, _MOMENT_NAME)) if names.fullmatch(name)]
    return bool(column.str.fullmatch("|".join([_COMPACT, *named])).all())


class Reader:
    """Reads one table's numbers and dates. A column that does not show its own convention follows the others.

    For new rows, `imported` holds the decimal mark or the order of dates that each column had at the import.
    """

    def __init__(
        self,
        table: Table,
        roles: Mapping[str, str],
        decimal: Decimal | None = None,
        dates: DateOrder | None = None,
        imported: Mapping[str, str | None] | None = None,
    ) -> None:
        self.table, self.roles, self.imported = table, roles, imported or {}
        self._given: dict[str, str | None] = {"number": decimal, "date": dates}
        self._used: dict[str, str | None] = {}
        self._shown: dict[str, dict[str, set[str]]] = {}

    def convention(self, name: str) -> str | None:
        """The decimal mark or the order of dates of a column that has been read, if its table shows any."""
        in_use = self._in_use(role := self.roles[name])
        return self._used.get(name) or self._given[role] or (min(in_use) if len(in_use) == 1 else None)

    def _proofs(self, role: str) -> dict[str, set[str]]:
        """The conventions that each column of text in this role shows."""
        if role not in self._shown:
            prove: Callable[[pd.Series], dict[str, pd.Series]] = (
                _proven_orders if role == "date" else lambda cells: _proven_decimals(_bare(cells))
            )
            cells = {name: self.table.cells[name] for name, own in self.roles.items() if own == role}
            self._shown[role] = {
                n: {*prove(each.iloc[:50_000])} for n, each in cells.items() if type_of(each) == "text"
            }
        return self._shown[role]

    def _in_use(self, role: str) -> set[str]:
        return {convention for shown in self._proofs(role).values() for convention in shown}

    def _settle(self, name: str, role: str, proven: set[str], doubtful: Callable[[], bool]) -> tuple[str | None, bool]:
        """The convention to read a column by, and whether cells that could be read both ways leave it open."""
        expected = self.imported.get(name)
        if proven and expected in (None, *proven):
            return min(proven), False
        if not doubtful():
            return min(proven, default=expected), False
        if expected:  # unless the file is plainly written another way than the import was
            proofs = {**self._proofs(role), name: proven}
            return expected, any(shown - {self.imported.get(column) or expected} for column, shown in proofs.items())
        in_use = self._in_use(role)
        return (min(in_use), False) if len(in_use) == 1 else (None, True)

    def _about(self, cells: pd.Series, problem: str) -> str:
        return f"{self.table.at(cells)}: column {self.table.quote(str(cells.name))} {problem}"

    def numbers(self, name: str) -> np.ndarray:
        """NaN where there is none. Durations are in seconds."""
        column = self.table.cells[name]
        if type_of(column) != "text":
            return _typed_numbers(column)
        bare, mark = _bare(column), self._given["number"]
        if not mark:
            if len(proven := _proven_decimals(bare)) > 1:
                rarer = min(proven.values(), key=pd.Series.sum)
                raise DataError(
                    self._about(column[rarer.index[rarer]], "mixes decimal points and decimal commas. Use one of them.")
                )
            doubtful = bare.str.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
            mark, open_ = self._settle(name, "number", {*proven}, doubtful.any)
            if open_ and (mark or self.table.semicolons or bare[doubtful].str.contains(",").any()):
                problem = "could hold thousands or decimals. Say which mark is the decimal one."
                raise AmbiguityError(self._about(column[doubtful], problem), "decimal", ",")
            mark = "." if open_ else mark
        self._used[name], decimal = mark, mark or "."
        plain = bare.where(bare.str.fullmatch(_NUMBERS[decimal])).str.replace("," if decimal == "." else ".", "")
        values = plain.str.replace(",", ".").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan, copy=True)
        values[~np.isfinite(values)] = np.nan
        if (unread := np.isnan(values)).any():
            values[unread] = _durations(column[unread])
        return np.where(column.str.endswith("%"), values / 100, values)

    def seconds(self, name: str) -> np.ndarray:
        """Since 1970, in UTC. NaN where there is no date."""
        if type_of(column := self.table.cells[name]) == "date":
            return _typed_numbers(column)
        column, order = as_text(column), self._given["date"]
        if not order:
            if len(proven := _proven_orders(column)) > 1:
                rarer = min(proven.values(), key=pd.Series.sum)
                problem = "mixes day-first and month-first dates. Write them all one way."
                raise DataError(self._about(column[rarer], problem))
            parts = _year_last(column)
            # With dots, the day comes first everywhere.
            doubtful = (parts["first"] != parts["second"]) & (parts["mark"] != ".")
            order, open_ = self._settle(name, "date", {*proven}, doubtful.any)
            if open_:
                problem = "could have the day or the month first. Say which."
                raise AmbiguityError(self._about(column[doubtful.index[doubtful]], problem), "dates", "day-first")
        self._used[name] = order
        return _seconds(column, order or "day-first")


def _typed_numbers(column: pd.Series) -> np.ndarray:
    if (kind := type_of(column)) in ("list", "binary"):
        return np.full(len(column), np.nan)
    timed = kind in ("date", "duration")
    values = arrow(column).view("int64") if timed else arrow(column)
    return values.cast("float64", safe=False).to_numpy(zero_copy_only=False) / (1e6 if timed else 1)


def _durations(column: pd.Series) -> np.ndarray:
    """Seconds, from such as `2 days 07:24:20` and `1:26.572`."""
    seconds, chosen = np.full(len(column), np.nan), looks_like_durations(column).to_numpy()
    parts = (column[chosen].str.replace(_DURATION, rf"0\{number}", regex=True).astype(float) for number in (1, 2, 3, 4))
    seconds[chosen] = sum(part * unit for part, unit in zip(parts, (DAY, 3600, 60, 1), strict=True))
    return seconds


def vector_items(column: pd.Series) -> pd.Series | None:
    """The numbers of typed lists or of cells such as `[0.5, 1]`, under their rows' numbers. None for anything else."""
    if type_of(column) == "list":
        items = list_items(column)
        return (
            pd.Series(_typed_numbers(items), items.index) if type_of(items) in ("integer", "float", "boolean") else None
        )
    if type_of(column) != "text" or not column.str.startswith(("[", "{")).any():
        return None
    cells = column[~is_missing(column)]
    if not cells.str.fullmatch(f"(?s){_VECTOR}").all():
        return None
    inner = cells.str.replace(f"(?s){_VECTOR}", r"\1", regex=True).str.replace(r"[,\s]+", ",", regex=True)
    try:
        return _split(inner[inner != ""], ",").astype("float64[pyarrow]").astype(float)
    except ValueError:
        return None


def vectors(table: Table, name: str, width: int | None = None) -> np.ndarray:
    """[rows, width], with NaN in blank rows."""
    column = table.cells[name]
    if (items := vector_items(column)) is None and not is_missing(column).all():
        raise DataError(f"{table.place}: column {table.quote(name)} must hold lists of numbers, such as [0.5, 1].")
    if items is None or not len(items):
        return np.full((len(column), width or 0), np.nan, np.float32)
    rows, lengths = np.unique(items.index, return_counts=True)
    width = width or int(np.bincount(lengths).argmax())
    if (lengths != width).any():
        where = table.at(column[rows[lengths != width]])
        raise DataError(f"{where}: each cell of column {table.quote(name)} must hold {width:,} numbers, as others do.")
    matrix = np.full((len(column), width), np.nan, np.float32)
    matrix[column.index.get_indexer(rows)] = items.to_numpy().reshape(-1, width)
    return matrix


def _proven_decimals(bare: pd.Series) -> dict[str, pd.Series]:
    """The marks that some cells can be read with only, and those cells."""
    bare = bare[bare.str.contains("[.,]")]
    fits = {mark: bare.str.fullmatch(pattern) for mark, pattern in _NUMBERS.items()}
    only = {".": fits["."] & ~fits[","], ",": fits[","] & ~fits["."]}
    return {mark: cells for mark, cells in only.items() if cells.any()}


def _year_last(column: pd.Series) -> pd.DataFrame:
    """The parts of the dates such as 31/12/2024."""
    chosen = column[column.str.match(_YEAR_LAST)]
    parts = {
        name: chosen.str.replace(_YEAR_LAST, rf"\{n}", regex=True)
        for n, name in ((1, "first"), (2, "mark"), (3, "second"))
    }
    return pd.DataFrame(parts).astype({"first": int, "second": int})


def _proven_orders(column: pd.Series) -> dict[str, pd.Series]:
    parts = _year_last(column)
    only = {
        "day-first": parts["first"].between(13, 31) & (parts["second"] <= 12),
        "month-first": parts["second"].between(13, 31) & (parts["first"] <= 12),
    }
    return {order: cells.reindex(column.index, fill_value=False) for order, cells in only.items() if cells.any()}


def _seconds(column: pd.Series, order: str) -> np.ndarray:
    with suppress(pa.ArrowInvalid):  # unless all are plain ISO dates, as most files' are
        return _typed_numbers(from_arrow(arrow(column.mask(column == "")).cast(pa.timestamp("us"))))
    codes, distinct = column.factorize()
    texts = pd.Series(distinct, dtype=TEXT)
    # A part over 12 is the day, whatever the order.
    day_first = texts.str.match(r"(1[3-9]|[23]\d)\D") | (order == "day-first") & ~texts.str.match(
        r"\d+\D+(1[3-9]|[23]\d)\D"
    )
    texts = texts.str.replace(_YEAR_LAST, r"\4-\3-\1\5", regex=True).where(
        day_first, texts.str.replace(_YEAR_LAST, r"\4-\1-\3\5", regex=True)
    )
    texts = texts.str.replace(r"^(69|[7-9]\d)(-\d\d?-\d)", r"19\1\2", regex=True)
    texts = texts.str.replace(r"^(\d\d-\d\d?-\d)", r"20\1", regex=True)
    texts = texts.str.replace(r"^(\d\d?)[- ]([A-Za-z]+)[- ](69|[7-9]\d)$", r"\1 \2 19\3", regex=True)
    texts = texts.str.replace(r"^(\d\d?)[- ]([A-Za-z]+)[- ](\d\d)$", r"\1 \2 20\3", regex=True)
    texts = texts.str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True).str.replace(r"\bSept\b", "Sep", regex=True)

    # A spreadsheet counts days from the end of 1899.
    serial = texts.str.fullmatch(_SERIAL)
    seconds = ((texts.where(serial).astype(float) - 25_569) * DAY).round().to_numpy(copy=True)
    unix = texts.str.fullmatch(_UNIX)
    seconds[unix] = texts[unix].str[:10].astype(float)
    left = texts[texts.str.contains(r"\d") & ~serial & ~unix]
    layout: str | None = "ISO8601"
    for _ in range(_MOST_DATE_FORMATS):
        if not len(left):
            break
        # Each guess reads all the cells of its format at once. Without one, a few cells are read one by one.
        tried = left if layout else left.iloc[:20_000]
        parsed = pd.to_datetime(tried, format=layout or "mixed", utc=True, errors="coerce")
        read = parsed.notna() & (parsed.dt.year > 1000)
        seconds[tried.index[read]] = (parsed[read].dt.as_unit("ms").astype("int64") / 1000).to_numpy()
        left = left.drop(
            tried.index[read]
            if layout and (read.any() or layout == "ISO8601")
            else tried.index[: 1 if layout else None]
        )
        with warnings.catch_warnings(action="ignore"):
            layout = guess_datetime_format(left.iloc[0]) if len(left) else None
    return seconds[codes]


def _split(column: pd.Series, separator: str) -> pd.Series:
    return column.astype("large_string[pyarrow]").str.split(separator, regex=False).explode()


def split_lists(column: pd.Series, separator: str | None) -> pd.Series:
    """One entry for each item, as text, under its row's number. Blanks are left out."""
    if type_of(column) == "list":
        column = as_text(list_items(column))
    elif separator and type_of(column) == "text":
        bracketed = column.str.fullmatch(r"\[.*\]")
        column = column.where(~bracketed, column.str[1:-1]) if bracketed.any() else column
        column = tidy(_split(column, separator)).rename(column.name)
        if bracketed.any():
            column = column.where(~bracketed[column.index].to_numpy(), column.str.strip("'\""))
    return as_text(column[filled(column)])


def list_separator(column: pd.Series) -> str | None:
    """What parts the items of these cells, if they are lists. `Smith, John` and sentences are not."""
    if type_of(column) != "text":
        return "|" if type_of(column) == "list" else None  # for new rows that come as text
    column = column[column != ""]
    if not len(column):
        return None
    if column.str.fullmatch(r"\[.*\]").mean() > 0.9:
        return ","
    for separator in "|;,":
        counts = column.str.count(re.escape(separator))
        if not counts.any():
            continue
        items = split_lists(column, separator)
        if len(items) == 0 or items.str.count(" ").mean() > 3:
            continue
        if separator == "|":
            return separator
        # In a real list the same item turns up in different places: alone or first here, and later there.
        later = items.index.duplicated()
        moves = among(items[later], items[~later]).mean() if later.any() else 0
        if (counts > 0).mean() >= 0.02 and moves > 0.3 and (separator == ";" or counts.nunique() > 1):
            return separator
    return None


def folded(names: pd.Series) -> pd.Series:
    """Without case, extra spaces or a final full stop."""
    return _plain_letters(names).str.lower().str.replace(r"\s+", " ", regex=True).str.removesuffix(".")


def one_spelling(items: pd.Series) -> pd.Series:
    """Words that differ only in case, spacing or a full stop take their commonest spelling.

    Anything with a digit in it may be a code, and stays as it is.
    """
    codes, distinct = items.factorize()
    names = pd.Series(distinct, dtype=TEXT)
    keys = folded(names).where(~names.str.contains(r"\d"), names)
    if not keys.duplicated().any():
        return items
    ranked = pd.DataFrame({"key": keys, "name": names, "count": -np.bincount(codes)}).sort_values(["count", "name"])
    chosen = ranked.groupby("key")["name"].transform("first").sort_index()
    return pd.Series(chosen.array.take(codes), items.index, name=items.name)
