"""A trained run's predictions for rows that it has never seen."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hinormer.data.graph import NodeType
from hinormer.data.lookup import find_among
from hinormer.datasets.tables.new_rows import attach_rows
from hinormer.datasets.tables.table import Tables
from hinormer.explain.export import write_table
from hinormer.explain.node import Explanation
from hinormer.explain.results import SPLITS, Results
from hinormer.explain.what_if import WhatIf
from hinormer.models.base import infer

_NEED_LABELS = ["split", "label", "correct", "error"]


class _Extended(Results):
    """A run's results on its graph with new nodes attached. Only those are scored."""

    def __init__(self, stored: Results, graph: Any) -> None:
        self.run, self.metrics, self.graph, self.target = stored.run, stored.metrics, graph, graph.target
        self.model = stored.model.extended(graph)
        logits, self.new_embeddings = infer(self.model, graph.new_targets)
        self.logits = np.vstack([stored.logits, logits])
        self.task = stored.task
        self.split = np.full(len(self.logits), SPLITS.index("unlabelled"), np.int8)


class NewRows:
    """Each row is scored on its own: the others in its file change nothing."""

    def __init__(self, stored: Results, tables: Tables, decimal: str | None, dates: str | None) -> None:
        graph, self.notices = attach_rows(stored.graph, tables, decimal, dates)
        self.results, self.nodes = _Extended(stored, graph), graph.new_targets
        own, first = graph.target_nodes, graph.fitted_counts[graph.target_type]
        self.node_type = NodeType(own.name, own.ids[first:], (own.names or [])[first:])

    def __repr__(self) -> str:
        return f"<{len(self.nodes):,} new rows, scored by {self.results.run.id}>"

    def predictions(self) -> pd.DataFrame:
        """In the order of the rows: id, name and prediction, with each class's probability or a number's interval."""
        return self.results.predictions(self.nodes).drop(columns=_NEED_LABELS, errors="ignore").reset_index(drop=True)

    def embeddings(self) -> pd.DataFrame:
        return self.results.embedding_table(self.results.new_embeddings, self.nodes)

    def explain(self, row: str | int, **what_if: Any) -> Explanation:
        """A new row, by its id or name."""
        return Explanation(self.results, int(self.nodes[find_among(self.node_type, row)]), WhatIf(**what_if))

    def save_predictions(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As .csv or .parquet."""
        write_table(Path(path), self.predictions(), overwrite)
