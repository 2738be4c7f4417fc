"""Files that are parts of one table: Parquet parts, a file for each day, or `train.csv` beside `test.csv`."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hinormer.datasets.tables.columns import TEXT, among, concatenated
from hinormer.datasets.tables.ids import key_text
from hinormer.datasets.tables.names import DIRECTIONS, THINGS, ends_with_noun, squashed, table_noun, words_of
from hinormer.datasets.tables.splitting import SIDES, TEST, TRAIN
from hinormer.datasets.tables.table import Notices, Table, check_cells, counted, listed

SPLIT_COLUMN = "split"
_COUNTING = re.compile(
    r"[a-z]?\(?\d.*|[0-9a-f]*\d[0-9a-f]*(\..*)?|(part|chunk|batch|shard|week|day|month|year|of|copy|snappy)s?\d*"
    r"|jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?"
)


def series_of(title: str) -> str:
    """What the parts of one table share: `sales` for `sales_2024-01`, and nothing for `part-0`."""
    parts = [word.rstrip("0123456789") for word in words_of(title) if not _COUNTING.fullmatch(word)]
    return "" if not table_noun(series := "_".join(parts)) else series


def stacked(tables: Sequence[Table], container: str, listed_apart: Collection[str] = ()) -> list[Table]:
    """A stack is called as its parts are or, failing that, `container`. Tables that a mapping lists stay apart."""
    listed_shapes: dict[frozenset[str], set[str]] = {}
    for table in (table for table in tables if table.name in listed_apart):
        listed_shapes.setdefault(_shape(table), set()).add(table.name)
    alike: dict[object, list[Table]] = {}
    for table in tables:
        apart = table.in_database or len(listed_shapes.get(_shape(table), ())) > 1
        alike.setdefault(table if apart else _shape(table), []).append(table)
    found = []
    for group in alike.values():
        series: dict[str, list[Table]] = {}
        for table in group:
            series.setdefault(series_of(table.title), []).append(table)
        others = [table for own in alike.values() if own is not group for table in own]
        sided = [table for table in group if _side(table) is not None]
        together = [group] if len(series) > 1 and _are_one(series, others) else series.values()
        found += [
            *sided,
            *(_stack(rest, container) for own in together if (rest := [t for t in own if t not in sided])),
        ]
    return with_test_rows(found, container, listed_apart)


def _shape(table: Table) -> frozenset[str]:
    return frozenset(squashed(name) for name in table.headers if name != table.unnamed_index)


def _are_one(series: dict[str, list[Table]], others: Sequence[Table]) -> bool:
    """`north` and `south` are. But `likes` and `dislikes`, or `genres` and `moods`, only have the same columns."""
    first, second = (tables[0] for tables in list(series.values())[:2])
    headers = {name: first.header(name) for name in first.cells}
    ends = [header.is_key or header.stem in THINGS | DIRECTIONS for header in headers.values()]
    if all(ends) or sum(header.stem in DIRECTIONS for header in headers.values()) > 1:
        return False
    if not others:
        return True
    nouns = [header.stem for other in others for header in map(other.header, other.cells)]
    if any(ends_with_noun(noun, name) for name in series for noun in nouns):
        return False
    key = next(iter(headers))
    own, theirs = key_text(first.cells[key]), key_text(second.cells[second.find(key)])
    return not (own.is_unique and theirs.is_unique and among(own, theirs).any())


def _side(table: Table) -> int | None:
    words = series_of(table.title).split("_")
    return SIDES.get(words[0], SIDES.get(words[-1]))


def with_test_rows(tables: Sequence[Table], container: str, listed_apart: Collection[str] = ()) -> list[Table]:
    """A table called test joins the one called train. It may lack the label, and then its rows are predicted."""
    found = list(tables)
    for train in (table for table in tables if _side(table) == TRAIN and not table.in_database):
        parts = [
            table
            for table in found
            if _side(table) is not None
            and _shape(table) <= _shape(train)
            and 2 * len(_shape(table)) >= len(_shape(train))
        ]
        if len(parts) < 2 or train not in parts or sum(part.name in listed_apart for part in parts) > 1:
            continue
        parts.sort(key=lambda part: (_side(part), part is not train))
        table = _stack(parts, container)
        withheld = tuple(name for name in train.cells if name != train.unnamed_index and parts[-1].get(name) is None)
        if withheld:
            table.notices.add(f"{parts[-1].place} lacks {table.quote(*withheld)}, so those cells are blank.")
        elif _side(parts[-1]) == TEST and SPLIT_COLUMN not in table.headers:
            sides = np.repeat([("train", "validation", "test")[_side(p) or 0] for p in parts], [*map(len, parts)])
            cells = table.cells.assign(**{SPLIT_COLUMN: pd.array(sides, TEXT)})
            table = replace(table, cells=cells, headers={**table.headers, SPLIT_COLUMN: SPLIT_COLUMN})
        found = [replace(table, withheld=withheld) if t is train else t for t in found if t is train or t not in parts]
    return found


def _stack(parts: Sequence[Table], container: str) -> Table:
    """With the first part's columns."""
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    shared = [word for word in series_of(first.title).split("_") if all(word in series_of(p.title) for p in parts)]
    title = first.title if len({p.title for p in parts}) == 1 else "_".join(shared) or container
    parts = [part.spelled_as(first.cells) for part in parts]
    names = [name for name in first.cells if name != first.unnamed_index or all(name in p.cells for p in parts)]
    check_cells(title, sum(map(len, parts)), len(names))
    offsets = np.cumsum([0, *(part.cells.index[-1] for part in parts)]).tolist()
    rows = np.concatenate([part.cells.index + offset for part, offset in zip(parts, offsets, strict=False)])
    cells = {
        name: concatenated([p.cells[name] if name in p.cells else pd.Series([""] * len(p), dtype=TEXT) for p in parts])
        for name in names
    }
    places = [part.place for part in parts]
    notices = Notices(line for part in parts for line in part.notices)
    if len(notices) > 10:
        notices[10:] = [f"The other parts of {title} have {counted(len(notices) - 10, 'such notice')}."]
    notices.add(f"{listed(places, 3)} have the same columns, and are read as one table, {title}.")
    return replace(
        first,
        title=title,
        place=f"Table {title}",
        cells=pd.DataFrame(cells).set_axis(rows),
        headers={name: first.headers[name] for name in names},
        semicolons=any(part.semicolons for part in parts),
        notices=notices,
        files=tuple(dict.fromkeys(file for part in parts for file in part.files)),
        parts=tuple(
            (offset + inner, place)
            for part, offset in zip(parts, offsets, strict=False)
            for inner, place in part.parts or ((0, part.place),)
        ),
        unnamed_index=first.unnamed_index if first.unnamed_index in names else None,
    )
