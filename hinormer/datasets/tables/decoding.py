"""Between one node's features and the cells that they were made from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hinormer.data.graph import Graph
from hinormer.datasets.tables.columns import FURTHEST
from hinormer.datasets.tables.names import squashed
from hinormer.errors import DataError, SettingsError, unknown

NAMELESS = "feature "
"""What comes before the number of a feature that has no name."""


@dataclass(frozen=True, eq=False)
class FeatureColumn:
    """A column of an imported table or, in any other graph, one feature."""

    name: str
    span: slice
    encoder: Mapping[str, Any] | None = None
    named: bool = True
    """False where it is known only by its number."""

    @property
    def role(self) -> str:
        return self.encoder["role"] if self.encoder else "number"

    @property
    def words(self) -> list[str]:
        """Of a text: the word that each feature stands for."""
        return self.encoder.get("words", []) if self.encoder else []

    def decode(self, row: np.ndarray) -> Any:
        """The cell, as far as a node's features [columns] tell it. None is a blank, a text or a vector."""
        own, encoder = row[self.span], self.encoder
        if encoder is None:
            return float(f"{own[0]:.6g}")
        if self.role == "category":
            return ", ".join(encoder["categories"][place] for place in np.flatnonzero(own > 0.5)) or None
        if self.role in ("text", "vector") or (encoder["blanks"] and own[-1] > 0.5):
            return None
        value = float(own[0]) * encoder["scale"] + encoder["mean"]
        if self.role == "date":
            return str(pd.Timestamp(value, unit="s").round("min" if len(encoder["cycles"]) > 2 else "D")).removesuffix(
                " 00:00:00"
            )
        # Single precision has kept about five figures of the column's spread.
        value = round(value, 5 - int(np.ceil(np.log10(encoder["scale"]))))
        value = float(f"{encoder['bend'] * np.sinh(value):.4g}") if encoder["bend"] else value + 0.0
        return value if abs(own[0]) < FURTHEST else f"{'at least' if own[0] > 0 else 'at most'} {value:.4g}"

    def encode(self, value: Any) -> np.ndarray:
        """This column's features for a cell, which may be typed as text. None is a blank."""
        if self.encoder is None:
            if not np.isfinite(number := pd.to_numeric(pd.Series([value]), errors="coerce").astype(np.float32)).all():
                raise DataError(f"'{self.name}' takes a number, not '{value}'.")
            return number.to_numpy()
        from hinormer.datasets.tables import features, values
        from hinormer.datasets.tables.sources.frames import from_frame
        from hinormer.datasets.tables.table import Notices

        table, notices = from_frame("what-if", pd.DataFrame({"value": [value], "other": ["x"]})), Notices()
        reader = values.Reader(table, {"value": self.role}, imported={"value": self.encoder.get("convention")})
        block = sp.csr_array(features.transform(reader, {**self.encoder, "column": "value"}, notices)).toarray()[0]
        if [*notices]:
            raise DataError(f"'{self.name}' takes a {self.role}, not '{value}'.")
        if self.role == "category" and not block.any() and not pd.isna(value) and str(value).strip():
            raise DataError(unknown(f"value of '{self.name}'", str(value), self.encoder["categories"][:60]))
        return block


def feature_columns(graph: Graph, kind: int) -> list[FeatureColumn]:
    """Of one node type, in the order of its features."""
    return graph.memo(f"feature columns {kind}", None, lambda: _feature_columns(graph, kind))


def _feature_columns(graph: Graph, kind: int) -> list[FeatureColumn]:
    nodes, origin = graph.node_types[kind], graph.origin or {}
    if nodes.features is None:
        return []
    encoders = (origin if kind == graph.target_type else origin.get("linked", {}).get(nodes.name, {})).get(
        "encoders", []
    )
    ends = np.cumsum([0, *(encoder["width"] for encoder in encoders)]).tolist()
    if ends[-1] != nodes.features.shape[1]:
        names = nodes.feature_names or [f"{NAMELESS}{number}" for number in range(nodes.features.shape[1])]
        return [FeatureColumn(name, slice(n, n + 1), None, bool(nodes.feature_names)) for n, name in enumerate(names)]
    spans = map(slice, ends, ends[1:])
    return [FeatureColumn(own["column"], span, own) for own, span in zip(encoders, spans, strict=True) if own["width"]]


def find_column(columns: list[FeatureColumn], name: str | int) -> FeatureColumn:
    """By its name in any style, or by its number."""
    if isinstance(name, int) and 0 <= name < len(columns):
        return columns[name]
    for wanted in (squashed(str(name)), squashed(f"{NAMELESS}{name}")):
        if found := [column for column in columns if squashed(column.name) == wanted]:
            return next((column for column in found if column.name == name), found[0])
    if not columns:
        raise SettingsError(f"These nodes have no features, so there is no '{name}' to change. Delete a link instead.")
    raise SettingsError(unknown("feature column", str(name), [column.name for column in columns[:60]]))


def feature_row(graph: Graph, index: int) -> np.ndarray:
    """[features] of one target, as a copy."""
    assert graph.target_nodes.features is not None
    return sp.csr_array(graph.target_nodes.features[[index]]).toarray()[0]
