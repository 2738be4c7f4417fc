"""A graph as PyTorch Geometric's `HeteroData`, with the attributes that `pyg` reads back."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import HeteroData

PER_EDGE = ("planted", "sides")
WEIGHT = "weight"
PER_TARGET = ("groups", "times")
MASKS = ("train_mask", "val_mask", "test_mask")
ABOUT = ("description", "credit", "synthetic")


def to_pyg(graph: Any) -> HeteroData:
    """`graph` is a `Graph`, whose method this is."""
    data = HeteroData()
    for key in ("name", *ABOUT):
        data[key] = getattr(graph, key)
    for nodes in graph.node_types:
        store = data[nodes.name]
        store.num_nodes = len(nodes)
        store.ids = [str(node_id) for node_id in nodes.ids]
        if nodes.names is not None:
            store.names = list(nodes.names)
        if nodes.features is not None:
            store.x = _to_tensor(nodes.features)
        if nodes.feature_names:
            store.feature_names = list(nodes.feature_names)
        if nodes.times is not None:
            store.time = torch.tensor(nodes.times)
    for edges in graph.edge_types:
        store = data[edges.source, edges.name, edges.target]
        store.edge_index = torch.tensor(edges.pairs, dtype=torch.long)
        _copy(edges, PER_EDGE, store)
        if edges.times is not None:
            store.time = torch.tensor(edges.times)
        if edges.values is not None and edges.value_names == (WEIGHT,):
            store.edge_weight = torch.tensor(edges.values[:, 0])
        elif edges.values is not None:
            store.edge_attr, store.value_names = torch.tensor(edges.values), list(edges.value_names)
    if not graph.has_labels:
        return data

    target, store = graph.target, data[graph.target.node_type]
    _copy(target, (*PER_TARGET, "submission"), store)
    if target.numeric:
        labelled = np.isin(np.arange(store.num_nodes), target.labelled)
        store.quantity, store.y = target.quantity, torch.tensor(np.where(labelled, target.labels[:, 0], np.nan))
    else:
        store.classes, store.multilabel = list(target.classes), target.multilabel
        single = np.where(target.labels.any(1), target.labels.argmax(1), -1)
        store.y = torch.tensor(target.labels, dtype=torch.float32) if target.multilabel else torch.tensor(single)
    for key, part in zip(MASKS, (target.train, target.validation, target.test), strict=True):
        if part is not None:
            store[key] = torch.from_numpy(np.isin(np.arange(store.num_nodes), part))
    return data


def _copy(owner: object, keys: tuple[str, ...], store: Any) -> None:
    for key in keys:
        if (values := getattr(owner, key)) is not None:
            store[key] = torch.tensor(values)


def _to_tensor(features: np.ndarray | sp.csr_array) -> torch.Tensor:
    if isinstance(features, np.ndarray):
        return torch.tensor(features)
    entries = features.tocoo()
    return torch.sparse_coo_tensor(
        torch.tensor(np.stack(entries.coords)), torch.tensor(entries.data), entries.shape, check_invariants=True
    ).coalesce()
