"""As of when a label is meant, and hiding the linked rows that came later.

Next month's orders give this month's churn away, and no score on a random split would show it.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hinormer.datasets.tables import values
from hinormer.datasets.tables.columns import TEXT
from hinormer.datasets.tables.joins import Joined, depths
from hinormer.datasets.tables.mapping import TIMELESS, TableMapping
from hinormer.datasets.tables.names import key_of, squashed, words_of
from hinormer.datasets.tables.parts import Rows, reader_of
from hinormer.datasets.tables.profile import NEARLY_ALL, profile_of
from hinormer.datasets.tables.table import Notices, Table, counted, listed, new_table, quoted
from hinormer.datasets.tables.values import DAY
from hinormer.errors import AmbiguityError, DataError

_BIRTH = re.compile(r"birth|born|(^|_)dob($|_)|geburt|naissance|nacimiento")
OVERWRITTEN = re.compile(
    r"(^|_)(last|latest|updated?|modified|changed|end(ed)?|closed|cancell?ed|expir\w*|due|until)($|_)"
)


@dataclass(frozen=True, eq=False)
class Hidden:
    joined: Joined
    """What is left."""
    later_columns: list[tuple[Table, str]]
    """Features that hold later dates. Whether they are filled tells of the future, too."""


def date_columns(table: Table, mapping: TableMapping) -> list[str]:
    """Whatever their roles: an order is late even if its date is ignored. A birthday is no event."""
    dated = {mapping.time, *mapping.named("date")}
    return [
        name
        for name in table.cells
        if name in dated or profile_of(table).kind(name) == "date"
        if name == mapping.time or not _BIRTH.search("_".join(words_of(table.headers[name])))
    ]


def time_column(table: Table, mapping: TableMapping) -> str | None:
    """The one that says when a row came to be: the earliest of the dates that are filled and are not overwritten."""
    if mapping.time is not None:
        return table.find(mapping.time) if mapping.time else None
    profile = profile_of(table)
    dates = {name: profile.filled_share(name) for name in date_columns(table, mapping)}
    lasting = [name for name in dates if not OVERWRITTEN.search("_".join(words_of(table.headers[name])))]
    names = [name for name in lasting if dates[name] >= NEARLY_ALL]
    # A table of events is dated by its only date, whatever that is called and however often it is blank.
    if not names and len(dates) == 1 and len(mapping.foreign_keys) + mapping.is_edges and not _is_state(table, mapping):
        names = list(dates)
    if len(names) < 2:
        return next(iter(names), None)
    reader = reader_of(table, mapping)
    return min(names, key=lambda name: np.nanmedian(reader.seconds(name)))


def _is_state(table: Table, mapping: TableMapping) -> bool:
    """Whether it has a row for each thing that it links to, as an account has, and so describes that thing."""
    keys = [key.columns[0] for key in mapping.foreign_keys if len(key.columns) == 1]
    return any(profile_of(table).unique_share(name) == 1 for name in keys)


def _linked_tables(joined: Joined, target: str) -> dict[Table, TableMapping]:
    near = joined.depths(target)
    edges = {
        j.links.table: j.links.mapping
        for j in joined.joins
        if j.links.source_type in near and j.links.sources is not None
    }
    own = (joined.nodes[kind].rows for kind in near if kind != target)
    return {rows.table: rows.mapping for rows in own if rows} | edges


def check_answered(joined: Joined, target: Rows) -> None:
    """For labels with no time."""
    linked = _linked_tables(joined, target.type)
    dated = {
        table: names
        for table, own in linked.items()
        if table.name != target.table.name and (names := date_columns(table, own))
    }
    if dated:
        where = listed([f"{table.quote(names[0])} in {table.title}" for table, names in dated.items()], 3)
        raise AmbiguityError(
            f"As of when is the label {target.table.quote(*target.mapping.named('label')[:3])} meant? Linked rows have "
            f"dates ({where}), and those that came after the label would give it away. Give a date, or the column "
            f"that dates each label, and later rows are hidden. If the label does not depend on time, say {TIMELESS}.",
            "as_of",
            TIMELESS,
        )


def dating_columns(joined: Joined, target: str) -> dict[str, tuple[str, str]]:
    """The columns that could date a labelled row, its own and those of the rows that it refers to, by their names."""
    found = {}
    for kind in _above(joined, target):
        if rows := joined.nodes[kind].rows:
            for name in rows.table.cells:
                found[f"{rows.table.name}.{name}"] = kind, name
                found.setdefault(name, (kind, name))
    return found


def _above(joined: Joined, target: str) -> dict[str, int]:
    return depths(target, [step.types for step in joined.steps if step.forward and step.join.links.sources is None])


def locate(joined: Joined, target: str, column: str) -> tuple[str, str] | None:
    found = dating_columns(joined, target)
    return found.get(key_of(column)) or next(
        (found[name] for name in found if squashed(name) == squashed(column)), None
    )


def column_times(joined: Joined, target: str, kind: str, name: str) -> tuple[np.ndarray, bool]:
    """[targets] from a column of `kind`, NaN where there is none, and whether they are dates and not just numbers."""
    rows = joined.nodes[kind].rows
    assert rows
    dated = name in rows.mapping.named("date") or profile_of(rows.table).kind(name) not in ("whole", "fraction")
    times, above = {kind: rows.reader().seconds(name) if dated else rows.reader().numbers(name)}, _above(joined, target)
    for step in sorted(joined.steps, key=lambda step: -above.get(step.types[0], 0)):
        start, end = step.types
        if step.forward and end in times and above.get(start, np.inf) < above[end]:
            own = times.setdefault(start, np.full(len(joined.nodes[start]), np.nan))
            np.fmin.at(own, step.nodes[0], times[end][step.nodes[1]])
    return times[target], dated


def label_times(
    joined: Joined, target: Rows, when: str, labelled: np.ndarray, dates: values.DateOrder | None
) -> np.ndarray:
    """[targets] in seconds, from a date or a column. A row to predict that has no time is meant as of now."""
    if (column := locate(joined, target.type, when)) is None:
        cells = new_table("", "The time of the labels", pd.DataFrame([[when]], [1], dtype=TEXT), ["as of"])
        if np.isnan(moment := values.Reader(cells, {"as_of": "date"}, dates=dates).seconds("as_of")[0]):
            choices = listed([*map(quoted, date_columns(target.table, target.mapping))])
            raise DataError(
                f"The labels cannot be as of {quoted(when)}. Give a date such as 2024-06-30, the word {TIMELESS}, or a "
                f"column of dates in {target.table.place}{f' ({choices})' * bool(choices)} or in a table it refers to."
            )
        return np.full(len(labelled), moment)
    times, dated = column_times(joined, target.type, *column)
    if not dated or (lacking := np.isnan(times) & labelled).any():
        where = target.table.at(target.ids[lacking]) if dated else target.table.place
        raise DataError(f"{where}: the labels are as of {quoted(when)}, so each labelled row needs a date there.")
    return np.nan_to_num(times, nan=np.inf)


def hide_later(joined: Joined, target: Rows, times: np.ndarray, when: str, notices: Notices) -> Hidden:
    """A row is cut at the time of the nearest labelled rows, and at the earliest where they differ."""
    near, above = joined.depths(target.type), _above(joined, target.type)
    dated = {table: known_at(table, own) for table, own in _linked_tables(joined, target.type).items()}
    known = {
        kind: own
        for kind in near
        if kind != target.type and (rows := joined.nodes[kind].rows) and (own := dated[rows.table])
    }
    ready = _inherited(joined, {kind: own.known for kind, own in known.items()}, target.type)

    cutoffs, kept = {target.type: times}, {kind: np.ones(len(own), bool) for kind, own in joined.nodes.items()}
    for kind in list(near)[1:]:
        cutoff = np.full(len(joined.nodes[kind]), np.nan)
        for step in (step for step in joined.steps if step.types[1] == kind and near[step.types[0]] < near[kind]):
            starts, ends = step.nodes
            np.fmin.at(cutoff, ends, np.where(kept[step.types[0]], cutoffs[step.types[0]], np.nan)[starts])
        cutoffs[kind] = np.where(np.isnan(cutoff), times.min(), cutoff)
        if kind in ready:
            # What a labelled row refers to may be of its very moment, as a result's race is.
            kept[kind] = ~((known[kind].start if kind in above and kind in known else ready[kind]) > cutoffs[kind])
            if rows := joined.nodes[kind].rows:
                _report(rows.table, known[kind].column if kind in known else None, kept[kind], when, notices)

    edges = []
    for join in joined.joins:
        links, chosen = join.links, np.ones(len(join.places), bool)
        sides = (links.source_type, join.sources), (links.target_type, join.targets)
        if links.source_type in near and (links.sources is not None or links.source_type not in above):
            own = dated.get(links.table) or known_at(links.table, links.mapping)
            nearest = min(near[kind] for kind, _ in sides)
            cutoff = np.min([cutoffs[kind][nodes] for kind, nodes in sides if near[kind] == nearest], axis=0)
            chosen = own.known[join.rows()] <= cutoff if own else chosen
            if own and links.sources is not None:
                _report(links.table, own.column, chosen, when, notices)
        edges.append(chosen)
    if len(np.unique(times[np.isfinite(times)])) > 1 and _share_rows(joined, target.type, times):
        notices.add(
            "Labelled rows of different times link to the same rows. Those are cut at the earliest of their times, and "
            "the labelled rows still see each other's columns."
        )

    later, exempt = [], locate(joined, target.type, when)
    for kind in near:
        if rows := joined.nodes[kind].rows:
            for name in rows.mapping.named("date"):
                if (kind, name) != exempt and (kind not in known or name != known[kind].column):
                    later += [(rows.table, name)] * bool(
                        (rows.reader().seconds(name) > cutoffs[kind])[kept[kind]].any()
                    )
    left = joined.only(kept, edges)
    if cut_off := [kind for kind in left.nodes if kind in near and kind not in left.depths(target.type)]:
        notices.add(f"Without the hidden rows, nothing leads to {listed(cut_off)}, so those are left out too.")
        left = left.without(cut_off)
    return Hidden(left, later)


@dataclass(frozen=True, eq=False)
class Times:
    column: str
    start: np.ndarray
    """[rows] in seconds. A blank is infinity, since nothing says that such a row is early."""
    delay: float
    """A date with no time of day is known only once that day has ended."""

    @property
    def known(self) -> np.ndarray:
        return self.start + self.delay


def known_at(table: Table, mapping: TableMapping) -> Times | None:
    if (name := time_column(table, mapping)) is None:
        return None
    seconds = reader_of(table, mapping).seconds(name)
    timed = (seconds[~np.isnan(seconds)] % DAY).any()
    return Times(name, np.nan_to_num(seconds, nan=np.inf), 1e-3 if timed else DAY)


def _inherited(joined: Joined, own: dict[str, np.ndarray], target: str) -> dict[str, np.ndarray]:
    """A row with no time of its own, such as an invoice's line, is as late as the latest row that it refers to."""
    found = dict(own)
    steps = [step for step in joined.steps if step.forward and step.join.links.sources is None]
    for _ in joined.nodes:
        for step in (step for step in steps if step.types[1] in found and step.types[0] not in (*own, target)):
            times = found.setdefault(step.types[0], np.full(len(joined.nodes[step.types[0]]), -np.inf))
            np.maximum.at(times, step.nodes[0], found[step.types[1]][step.nodes[1]])
    return found


def _share_rows(joined: Joined, target: str, times: np.ndarray) -> bool:
    """Whether some labelled rows of different times have one neighbour, which other tables' rows hang on."""
    for step in (step for step in joined.steps if step.types[0] == target):
        if any(other.types[0] == step.types[1] and other.types[1] != target for other in joined.steps):
            spans = pd.Series(times[step.nodes[0]]).groupby(step.nodes[1]).nunique()
            if spans.max() > 1:
                return True
    return False


def _report(table: Table, column: str | None, kept: np.ndarray, when: str, notices: Notices) -> None:
    if not kept.all():
        by = f"their {table.quote(column)}" if column else "the date of the rows that they belong to"
        notices.add(
            f"{table.place}: {(~kept).sum():,} of {counted(len(kept), 'row')} are hidden, since {by} is not before "
            f"{when}."
        )
