"""A run's training as frames. Recording every run would slow them all, so it is trained again, with its own seed."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from hinormer.explain import PICKS, Results, activations, pca
from hinormer.training import pipeline
from hinormer.workspace import RunFolder, files

_MOST_FRAMES = 26
_OTHER_NODES = 200
_FROM_EACH_LIST = 30


def snapshots_file(run: RunFolder, metrics: dict[str, Any]) -> Path:
    return run.path / f"film-{metrics['epochs']}.safetensors"


@dataclass(frozen=True, eq=False)
class Snapshots:
    epochs: np.ndarray
    """[frames], from 0, before any training, to the epoch that the run kept."""
    nodes: pd.DataFrame
    """`Results.table` for the targets that were followed."""
    points: np.ndarray
    """[frames, nodes, 2]: their embeddings, on one pair of principal axes."""
    attention: np.ndarray
    """[frames, nodes, context]: each target's own row in the last layer, as the mean of the heads."""
    logits: np.ndarray
    """[frames, nodes, classes]."""
    exact: bool
    """Whether it ends where the run did. Another device or release rounds differently, and then drifts."""

    def right(self, results: Results) -> np.ndarray:
        """[frames]: the share of the training and validation nodes that are right, or within their interval."""
        seen = self.nodes["split"].isin(["train", "validation"]).to_numpy()
        labels = results.target.labels[self.nodes.index[seen]]
        return np.array([results.task.pick_keys(frame[seen], labels)[0].mean() for frame in self.logits])


def record(results: Results, go_on: Callable[[], bool] = lambda: True) -> bool:
    """Returns whether it got to the end: it stops after any epoch at which `go_on` says no."""
    others = np.random.default_rng(0).permutation(len(results.logits))[:_OTHER_NODES]
    listed = (results.pick(kind, _FROM_EACH_LIST) for kind in PICKS)
    nodes = np.unique(np.concatenate([others, results.nodes_in("train")[:_FROM_EACH_LIST], *listed]))
    last = results.metrics["best_epoch"]
    # Most happens early, so the frames are denser there.
    epochs = np.unique((np.linspace(0, 1, _MOST_FRAMES) ** 1.5 * last).round().astype(np.int64))
    frames, threads = [], torch.get_num_threads()
    if match := re.search(r"(\d+) thread", results.metrics["device"]):
        torch.set_num_threads(int(match[1]))
    try:
        for epoch, model in pipeline.replay(results.run):
            if epoch in epochs:
                frames.append(_frame(model, nodes))
            if epoch == last or not go_on():
                break
    finally:
        torch.set_num_threads(threads)
    if len(frames) < len(epochs):
        return False
    vectors, attention, logits = map(np.stack, zip(*frames, strict=True))
    points = pca((vectors - vectors.mean(1, keepdims=True)).reshape(-1, vectors.shape[-1]), 2)
    arrays = {"points": points.reshape(len(epochs), len(nodes), 2), "attention": attention, "logits": logits}
    files.write_arrays(snapshots_file(results.run, results.metrics), {"epochs": epochs, "nodes": nodes, **arrays})
    return True


@torch.no_grad()
def _frame(model: Any, nodes: np.ndarray) -> tuple[np.ndarray, ...]:
    caches = [cache for _, cache in activations(model, nodes, all_rows=False)]
    vectors = torch.cat([cache["hook_embedding"] for cache in caches])
    attention = torch.cat([cache.layers("weight")[-1][:, :, 0].mean(1) for cache in caches])
    return tuple(each.numpy() for each in (vectors, attention, model.network.classify(vectors)))


def open_snapshots(results: Results) -> Snapshots:
    """Recorded here and now, unless it is stored."""
    path = snapshots_file(results.run, results.metrics)
    if not path.exists():
        record(results)
    stored = files.read_arrays(path)
    exact = np.allclose(stored["logits"][-1], results.logits[stored["nodes"]], atol=1e-3)
    nodes = results.table_of_kinds(stored.pop("nodes"))
    return Snapshots(nodes=nodes, exact=exact, **stored)
