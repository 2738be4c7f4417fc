"""From joins to edge types, with the values and times that a list of edges gives them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hinormer.data.graph import EdgeType
from hinormer.datasets.tables import features
from hinormer.datasets.tables.joins import Join, Joined
from hinormer.datasets.tables.parts import reader_of
from hinormer.datasets.tables.table import Notices, counted


def edge_types(joined: Joined, notices: Notices) -> Iterator[EdgeType]:
    """Each is followed by its reverse. A pair that repeats counts once, unless each edge has a value or a time."""
    for key in sorted({join.links.key for join in joined.joins}):
        own = [join for join in joined.joins if join.links.key == key]
        pairs = np.concatenate([np.stack([join.sources, join.targets]) for join in own], axis=1, dtype=np.int32)
        names = sorted({name for join in own for name in _columns(join, "number")})
        values = np.vstack([edge_values(join, names, notices) for join in own]) if names else None
        dated = any(_columns(join, "date") for join in own)
        times = np.concatenate([_times(join, notices) for join in own]) if dated else None
        edges = EdgeType(*key, pairs, values=values, value_names=names, times=times)
        if not (names or dated):
            edges = edges.select(~_repeated(own, pairs, notices))
        yield edges
        yield replace(
            edges, source=edges.target, name=f"{edges.name} (reverse)", target=edges.source, pairs=edges.pairs[::-1]
        )


def _columns(join: Join, role: str) -> list[str]:
    """A row's own columns are its node's, and none of its links'."""
    return [] if join.links.sources is None else join.links.mapping.named(role)


def edge_values(
    join: Join, names: Sequence[str], notices: Notices, imported: Mapping[str, str | None] | None = None
) -> np.ndarray:
    """[edges, names], NaN where there is none."""
    reader, found = (
        reader_of(join.links.table, join.links.mapping, imported),
        np.full((len(join.places), len(names)), np.nan),
    )
    for place, name in enumerate(names):
        if name in _columns(join, "number"):
            found[:, place] = features.read_quantities(reader, name, "number", notices, imported is None)[join.rows()]
    return found


def _times(join: Join, notices: Notices) -> np.ndarray:
    if not _columns(join, "date"):
        return np.full(len(join.places), np.nan)
    reader, name = reader_of(join.links.table, join.links.mapping), str(join.links.mapping.only("date"))
    return features.read_quantities(reader, name, "date", notices)[join.rows()]


def _repeated(joins: Sequence[Join], pairs: np.ndarray, notices: Notices) -> np.ndarray:
    repeated = pd.Series(pairs[0].astype(np.int64) << 32 | pairs[1]).duplicated().to_numpy()
    for join, again in zip(joins, np.split(repeated, np.cumsum([len(own.places) for own in joins])), strict=False):
        if again.any():
            cells = join.links.targets.iloc[np.unique(join.places[again])]
            notices.add(f"{join.links.table.at(cells)}: {counted(len(cells), 'repeated link')}, counted once.")
    return repeated
