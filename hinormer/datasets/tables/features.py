"""Numbers, vectors, categories, dates and text as features, through scikit-learn.

What is fitted is kept as plain JSON with the graph, so that new rows are encoded alike and nothing is pickled.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import StandardScaler, normalize

from hinormer.data.graph import Features
from hinormer.datasets.tables import values
from hinormer.datasets.tables.columns import FURTHEST, arrow, as_text
from hinormer.datasets.tables.ids import without_point_zero
from hinormer.datasets.tables.mapping import Column
from hinormer.datasets.tables.table import Notices, counted
from hinormer.datasets.tables.values import DAY
from hinormer.errors import DataError

Encoder = dict[str, Any]
"""`column`, `role`, `width`, and what was fitted."""

_MOST_CATEGORIES = 200
_MOST_WORDS = 5000
_TEXTS_TO_FIT_ON = 50_000
_SKEWED = 2


def fit(reader: values.Reader, name: str, column: Column, notices: Notices) -> tuple[Encoder, Features]:
    encoder: Encoder = {"column": name, "role": column.role}
    cells, quantities = reader.table.cells[name], None
    if column.role == "text":
        encoder |= _fit_words(as_text(cells))
    elif column.role == "vector":
        quantities = values.vectors(reader.table, name)
        encoder |= _fit_vectors(quantities)
    elif column.role == "category":
        encoder |= {"separator": column.separator, "keep_case": column.keep_case, "whole_numbers": True}
        counts = _categories(cells, encoder).value_counts().sort_index().sort_values(ascending=False, kind="stable")
        encoder["categories"] = sorted(counts.index[:_MOST_CATEGORIES])
    else:
        quantities = read_quantities(reader, name, column.role, notices)
        encoder |= _fit_scale(quantities, may_bend=column.role == "number") | {"convention": reader.convention(name)}
        if column.role == "date":
            known = quantities[~np.isnan(quantities)]
            encoder["cycles"] = [365.25 * DAY, 7 * DAY, *([DAY] if (known % DAY).any() else [])]
    block = _encode(cells, encoder, quantities)
    return encoder | {"width": block.shape[1]}, block


def transform(reader: values.Reader, encoder: Encoder, notices: Notices) -> Features:
    name, role, quantities = encoder["column"], encoder["role"], None
    if role == "vector":
        quantities = values.vectors(reader.table, name, len(encoder["mean"]))
    elif role in ("number", "date"):
        quantities = read_quantities(reader, name, role, notices, required=False)
    return _encode(reader.table.cells[name], encoder, quantities)


def joined(blocks: Iterable[Features]) -> Features | None:
    """Dense where that is smaller. None where there is no column."""
    blocks = [block for block in blocks if block.shape[1]]
    if not blocks:
        return None
    # The size of a sparse array is what it stores.
    if sum(block.size for block in blocks) > 0.4 * sum(np.prod(block.shape) for block in blocks):
        return np.hstack([b if isinstance(b, np.ndarray) else b.toarray() for b in blocks], dtype=np.float32)
    return sp.hstack([*map(sp.csr_array, blocks)], format="csr", dtype=np.float32)


def read_quantities(reader: values.Reader, name: str, role: str, notices: Notices, required: bool = True) -> np.ndarray:
    found = reader.numbers(name) if role == "number" else reader.seconds(name)
    cells = reader.table.cells[name][np.isnan(found)]
    if len(odd := cells[~values.is_missing(cells)]):
        where = (
            f"{reader.table.at(odd)}: column {reader.table.quote(name)} has {counted(len(odd), 'cell')} with no {role}"
        )
        if len(odd) > np.isfinite(found).sum() and (required or len(odd) > 1):
            raise DataError(f"{where}, which is most of them. Mend them, or give the column another role.")
        notices.add(f"{where}, taken as blank.")
    return found


def _fit_scale(quantities: np.ndarray, may_bend: bool) -> Encoder:
    """A long tail, as of prices or counts, is bent like a logarithm, or a few rows would set the whole scale."""
    known = quantities[~np.isnan(quantities)]
    if not len(known):
        return {"bend": None, "mean": 0.0, "scale": 1.0, "blanks": False}
    with np.errstate(all="ignore"):
        skewed = may_bend and not abs(np.nan_to_num(pd.Series(known).skew())) <= _SKEWED
    bend = float(np.median(abs(known[known != 0]))) / 4 if skewed or abs(known).max() > 1e100 else None
    scaler = StandardScaler().fit((np.arcsinh(known / bend) if bend else known)[:, None])
    return {"bend": bend, "mean": scaler.mean_[0], "scale": scaler.scale_[0], "blanks": len(known) < len(quantities)}


def _fit_vectors(vectors: np.ndarray) -> Encoder:
    with np.errstate(all="ignore"):  # a place that is blank in every row
        scaler = StandardScaler().fit(vectors)
    mean, scale = np.nan_to_num(scaler.mean_), np.nan_to_num(scaler.scale_, nan=1)
    return {"mean": mean.tolist(), "scale": scale.tolist(), "blanks": bool(np.isnan(vectors).all(1).any())}


def _fit_words(cells: pd.Series) -> Encoder:
    texts = cells.drop_duplicates()
    texts = texts.iloc[:: 1 + len(texts) // _TEXTS_TO_FIT_ON]
    try:
        fitted = TfidfVectorizer(max_features=_MOST_WORDS, min_df=2).fit(texts)
    except ValueError:  # no word occurs twice
        return {"words": [], "weights": []}
    return {"words": fitted.get_feature_names_out().tolist(), "weights": fitted.idf_.tolist()}


def _categories(cells: pd.Series, encoder: Encoder) -> pd.Series:
    items = values.split_lists(cells, encoder["separator"])
    items = without_point_zero(items) if encoder.get("whole_numbers") else items
    return items if encoder["keep_case"] else items.str.lower()


def _encode(cells: pd.Series, encoder: Encoder, quantities: np.ndarray | None) -> Features:
    if quantities is not None and quantities.ndim == 2:
        scaled = (quantities - np.array(encoder["mean"], np.float32)) / np.array(encoder["scale"], np.float32)
        scaled = np.nan_to_num(scaled.clip(-FURTHEST, FURTHEST), copy=False)
        return np.c_[scaled, np.isnan(quantities).all(1)] if encoder["blanks"] else scaled
    if quantities is not None:
        blank = np.isnan(quantities)
        bent = np.arcsinh(quantities / encoder["bend"]) if encoder["bend"] else quantities
        columns = [np.clip((bent - encoder["mean"]) / encoder["scale"], -FURTHEST, FURTHEST)]
        for period in encoder.get("cycles", ()):
            columns += [wave(2 * np.pi * quantities / period) for wave in (np.sin, np.cos)]
        columns += [blank] if encoder["blanks"] else []
        return sp.csr_array(np.nan_to_num(np.stack(columns, axis=1, dtype=np.float32)))
    if "categories" in encoder:
        items = _categories(cells, encoder)
        places = pd.Index(encoder["categories"], dtype=items.dtype).get_indexer(items)
        pairs = cells.index.get_indexer(items.index)[places >= 0], places[places >= 0]
        shape = len(cells), len(encoder["categories"])
        return sp.csr_array((np.ones(len(pairs[0]), bool), pairs), shape=shape).astype(np.float32)
    if not encoder["words"]:
        return sp.csr_array((len(cells), 0), dtype=np.float32)
    # No word spans a space, so scikit-learn need only read each distinct piece between spaces once.
    split = pc.ascii_split_whitespace(arrow(as_text(cells)))
    pieces = split.flatten().dictionary_encode()
    held = np.ones(len(pieces), np.float32), pieces.indices.to_numpy(), split.offsets.to_numpy()
    words = CountVectorizer(vocabulary=encoder["words"], dtype=np.float32).transform(pieces.dictionary.to_pylist())
    counts = sp.csr_array(held, shape=(len(cells), words.shape[0])) @ sp.csr_array(words)
    counts.data = (1 + np.log(counts.data)) * np.array(encoder["weights"], np.float32)[counts.indices]
    return sp.csr_array(normalize(counts, copy=False))
