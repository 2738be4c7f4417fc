"""Finding each table's id. A declared one is taken as it is."""

import re
from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from hinormer.datasets.tables import ids, names
from hinormer.datasets.tables.columns import as_text
from hinormer.datasets.tables.names import ends_with_noun, same_noun
from hinormer.datasets.tables.profile import NEARLY_ALL, SCALARS, profile_of
from hinormer.datasets.tables.table import Table

MOST_KEY_PARTS = 8
_NAME = re.compile(r"(.*_)?(name|title)")


class PrimaryKeys:
    """`given` holds the ids that the user chose, and `taken` each table's columns that have another role."""

    def __init__(
        self, tables: Sequence[Table], given: Mapping[Table, tuple[str, ...]], taken: Mapping[Table, Collection[str]]
    ) -> None:
        self.tables, self.alone, self.nouns = tables, len(tables) == 1, _nouns(tables)
        self.of = {table: given[table] if table in given else self._find(table, taken[table]) for table in tables}

    def known(self, table: Table) -> pd.Series:
        """A table's distinct ids. Without any, its rows count."""
        if len(key := self.of[table]) == 1:
            return profile_of(table).keys(key[0])
        if key:
            return ids.compound(table, key)
        return as_text(pd.Series(range(len(table)), dtype="int64[pyarrow]") + int(not table.counts_from_zero))

    def is_own(self, table: Table, name: str) -> bool:
        """`id`, or a key that is named as its table is: `resultId` is the id of `sprint_results`, too."""
        header = table.header(name)
        if not header.stem:
            return header.is_id
        return bool(header.mark) and not self.alone and ends_with_noun(self.nouns[table], header.stem)

    def _find(self, table: Table, taken: Collection[str]) -> tuple[str, ...]:
        if table.primary_key and {*table.primary_key}.isdisjoint(taken):
            return table.primary_key
        declared = {name for key in table.foreign_keys for name in key.columns}
        free = [name for name in table.cells if name not in taken]
        ranks = {name: rank for name in free if name not in declared and (rank := self._rank(table, name)) is not None}
        best = min(ranks, key=ranks.__getitem__, default=None)
        if best and ranks[best] <= 1 and profile_of(table).unique_share(best) >= NEARLY_ALL:
            return (best,)
        # A department's number may start again in each store.
        parts = [name for name in free if table.header(name).is_key][:MOST_KEY_PARTS]
        for own in (name for name in free if not self.alone and self.is_own(table, name)):
            for pair in (tuple(name for name in free if name in (own, part)) for part in parts if part != own):
                if is_unique(table, pair):
                    return pair
        return (best,) if best else ()

    def _rank(self, table: Table, name: str) -> int | None:
        """How likely an id it is, from 0 for the likeliest. None if it is none."""
        profile, header, first = profile_of(table), table.header(name), name == table.cells.columns[0]
        own, called = self.is_own(table, name), _NAME.fullmatch("_".join(names.words_of(table.headers[name])))
        bare = not self.alone and same_noun(header.stem, self.nouns[table])
        if not (own or bare or header.mark or called or first) or profile.kind(name) not in SCALARS:
            return None
        if name == table.unnamed_index:
            return 6 if self.alone else 4
        if header.stem in ("first_name", "last_name") or profile.filled_share(name) < 0.5 or profile.separator(name):
            return None
        unique, exact = profile.unique_share(name), own and (bare or not header.stem)
        if own and unique > (0.3 if exact else NEARLY_ALL):
            return int(not exact)
        others = [other for other in self.tables if other is not table]
        if unique < NEARLY_ALL or any(ends_with_noun(header.stem, self.nouns[other]) for other in others):
            return None
        shared = any(other.get(name) for other in others)
        if header.is_key or bare:
            # Where another table has this column too, an id that repeats is that table's.
            return 2 + bare if unique == 1 or not shared else None
        if called or (first and profile.kind(name) == "words" and profile.items(name).str.len().mean() < 40):
            return 5
        return 5 if first and unique == 1 and shared else None  # such as a season's year


def _nouns(tables: Sequence[Table]) -> dict[Table, str]:
    """What each table's rows are, without a prefix that most of them share, such as an app's name."""
    nouns = {table: names.table_noun(table.title) for table in tables}
    firsts = [noun.partition("_")[0] for noun in nouns.values() if "_" in noun]
    common = max(firsts, key=firsts.count, default="")
    is_thing = common in names.THINGS or any(same_noun(common, noun) for noun in nouns.values())
    if firsts.count(common) > max(1, len(tables) / 2) and not is_thing:
        return {table: noun.removeprefix(f"{common}_") for table, noun in nouns.items()}
    return nouns


def is_unique(table: Table, columns: Sequence[str]) -> bool:
    if any(profile_of(table).kind(name) in ("vector", "list", "opaque") for name in columns):
        return False
    return not any(cells[list(columns)].duplicated().any() for cells in (profile_of(table).sample, table.cells))
