"""A run at a glance, kept with the run, so that a slider can move from one to the next without waiting."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from hinormer.errors import DataError
from hinormer.explain import BaseResults, Results, pca
from hinormer.workspace import RunFolder, files

_POINTS = 1000
_CONTEXTS = 200


@dataclass(frozen=True, eq=False)
class RunSummary:
    bias: pd.DataFrame | None
    """`Relations.matrix("bias")`, from a smaller sample. None for a model that has none."""
    points: pd.DataFrame
    """`Results.table` for some targets, the same for every run on the graph, with PCA coordinates x and y."""

    def turned_to(self, other: "RunSummary") -> pd.DataFrame:
        """`points`, rotated or mirrored to lie as near to the other's as they can. PCA alone flips at random."""
        own, theirs = (each.points[["x", "y"]].to_numpy() for each in (self, other))
        left, _, right = np.linalg.svd(own.T @ theirs)
        return self.points.assign(**dict(zip("xy", (own @ left @ right).T, strict=True)))


def summary_file(run: RunFolder) -> Path:
    return run.path / "glance.safetensors"


def summarise(results: BaseResults) -> RunSummary:
    """Of a finished run."""
    path, graph = summary_file(results.run), results.graph
    nodes = np.sort(np.random.default_rng(0).permutation(len(graph.target_nodes))[:_POINTS])
    try:
        stored = files.read_arrays(path)
    except DataError:
        stored = {"points": pca(results.embeddings[nodes], 2)}
        if results.reads_contexts:
            from hinormer.explain.relations import relations

            stored["bias"] = relations(cast(Results, results), _CONTEXTS).matrix("bias").to_numpy()
        files.write_arrays(path, stored)
    points = results.table(nodes).assign(
        type=graph.target.node_type, **dict(zip("xy", stored["points"].T, strict=True))
    )
    bias = pd.DataFrame(stored["bias"], graph.type_names, graph.type_names) if "bias" in stored else None
    return RunSummary(bias, points.reset_index(drop=True))
