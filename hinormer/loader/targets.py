"""Reading a loader's data and `input_nodes` in the forms that PyTorch Geometric's users have."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hinormer.data.graph import Graph, Target
from hinormer.data.split import Labelled
from hinormer.data.target import MAX_CLASSES
from hinormer.errors import DataError


def split_input_nodes(input_nodes: Any) -> tuple[str, Any]:
    """The node type, and whatever chooses among its nodes."""
    if isinstance(input_nodes, str):
        return input_nodes, None
    if not (isinstance(input_nodes, tuple | list) and len(input_nodes) == 2 and isinstance(input_nodes[0], str)):
        raise DataError("input_nodes must be a node type, or a pair of a node type and a mask or indices.")
    return input_nodes[0], input_nodes[1]


def local_ids(chosen: Any, count: int) -> np.ndarray:
    """From a mask, from indices, or from None, which is all `count` nodes."""
    if chosen is None:
        return np.arange(count)
    given = _numpy(chosen)
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    if given.ndim == 1 and (not len(given) or (given.dtype.kind in "iu" and 0 <= given.min() <= given.max() < count)):
        return given.astype(np.int64)
    raise DataError(f"input_nodes needs a boolean mask of all {count:,} nodes, or indices from 0 to {count - 1:,}.")


def graph_and_y(data: Any, node_type: str) -> tuple[Graph, Tensor | None]:
    """A graph that targets this type and has no labels, and the type's labels as PyG would hold them."""
    if isinstance(data, Graph):
        if data.target.node_type != node_type:
            return replace(data, target=Target.unlabelled(data.nodes(node_type)), origin=None), None
        return data.without_labels if len(data.target.labelled) else data, _y_of(
            data.target
        ) if data.has_labels else None

    from hinormer.data.pyg import from_pyg  # PyG takes seconds to import

    if not hasattr(data, "node_types"):
        raise DataError(f"A ContextLoader reads a Graph or a HeteroData, not a {type(data).__name__}.")
    bare = copy.copy(data)
    for store in bare.node_stores:
        store.pop("y", None)
    graph = from_pyg(bare, node_type)
    nodes, store = graph.nodes(node_type), data[node_type]
    groups, times = (_numpy(store[key]) if key in store else None for key in ("groups", "times"))
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    y = torch.as_tensor(store.y).detach().cpu() if "y" in store else None
    if y is not None and y.shape[:1] != (len(nodes),):
        raise DataError(f"`y` must have a row for each of the {len(nodes):,} '{node_type}' nodes.")
    return replace(graph, target=replace(graph.target, groups=groups, times=times)), y


def _y_of(target: Target) -> Tensor:
    """Rows outside the three sets are marked as having no label."""
    known = np.isin(np.arange(len(target.labels)), target.labelled)
    if target.labels.dtype == bool and not target.multilabel:
        return torch.from_numpy(np.where(known, target.labels.argmax(1), -1))
    return torch.from_numpy(np.where(known[:, None], target.labels, np.nan).astype(np.float32))


def train_labels(y: Tensor | None, nodes: np.ndarray) -> Labelled:
    """The labels of `nodes` as inputs: booleans for classes, and otherwise numbers. No other row of `y` is read.

    NaN is no label, and nor is one negative number among classes, such as -1 or -100.
    """
    nodes = np.unique(nodes)
    if y is None or not len(nodes):
        return Labelled(nodes[:0], np.zeros((0, 0), bool))
    values = _numpy(y[nodes]).reshape(len(nodes), -1)
    known = np.isfinite(values).all(1)
    whole = values.dtype.kind != "f" and len(np.unique(values[values < 0])) <= 1 and values.max() < MAX_CLASSES
    if whole and values.shape[1] == 1:
        known &= values[:, 0] >= 0
        return Labelled(nodes[known], values[known] == np.arange(int(values.max()) + 1))
    if values.shape[1] > 1 and np.isin(values[known], (-1, 0, 1)).all():
        known &= (values >= 0).any(1)
        return Labelled(nodes[known], values[known] > 0)
    return Labelled(nodes[known], values[known].astype(np.float64))


def _numpy(values: Any) -> np.ndarray:
    if not isinstance(values, Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)
