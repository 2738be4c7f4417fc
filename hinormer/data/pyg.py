"""A graph from PyTorch Geometric's `HeteroData`.

Beside PyG's own `x`, `y`, masks, `time`, `edge_attr`, `edge_weight` and `edge_index` or `adj_t`, a node store may hold
`ids`, `names` and `feature_names`, the labelled one `classes`, `multilabel`, `groups` and `times`, and an edge store
`value_names`, `planted` and `sides`.
A `y` of floats is a number to predict, which `quantity` may name. It is NaN where there is none.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.data import HeteroData

from hinormer.data.graph import MAX_CLASSES, MOST_NUMBERED_CLASSES, EdgeType, Features, Graph, NodeType, Target
from hinormer.data.split import hold_out
from hinormer.data.to_pyg import ABOUT, MASKS, PER_EDGE, PER_TARGET, WEIGHT
from hinormer.errors import DataError, ImportNotice


def from_pyg(data: HeteroData, target: str | None = None) -> Graph:
    """`target` names the node type to predict, where several have a `y`."""
    if not isinstance(data, HeteroData):
        raise DataError(
            f"Cannot load a {type(data).__name__}. Give a data set's name, a path, a Graph or a HeteroData."
        )
    with_labels = [name for name in data.node_types if "y" in data[name] and target in (None, name)]
    if len(with_labels) > 1:
        raise DataError(
            f"{len(with_labels)} node types have labels in `y`. Choose with `hinormer.load(data, target=node_type)`."
        )
    if not with_labels and (others := [name for name in data.node_types if "y" in data[name]]):
        raise DataError(f"The labels in `y` are on {', '.join(others)}, not on '{target}'.")
    if not data.node_types:
        raise DataError("The HeteroData has no nodes.")
    node_types = []
    for name, store in data.node_items():
        features = _features(store.x, name) if "x" in store else None
        count = store.num_nodes if features is None or "num_nodes" in store else features.shape[0]
        if count is None:
            raise DataError(f"Node type '{name}' has no size. Set `data['{name}'].num_nodes`.")
        ids = _texts(store, "ids") or range(count)
        node_types.append(
            NodeType(name, ids, _texts(store, "names"), features, _times(store), _texts(store, "feature_names"))
        )
    edge_types = [_edge_type(key, store) for key, store in data.edge_items()]
    about = {key: getattr(data, key) for key in ABOUT if hasattr(data, key)}
    name = getattr(data, "name", "graph")
    first = next((nodes for nodes in node_types if nodes.name == target), node_types[0])
    own = _target(with_labels[0], data[with_labels[0]]) if with_labels else Target.unlabelled(first)
    return Graph(str(name), node_types, edge_types, own, **about)


def _times(store: Any) -> np.ndarray | None:
    return _array(store.time).ravel() if "time" in store else None


def _edge_type(key: tuple[str, str, str], store: Any) -> EdgeType:
    pairs, weights = _pairs(store, key[1])
    planted, sides = (_array(store[name]) if name in store else None for name in PER_EDGE)
    edges = EdgeType(*key, pairs, planted, sides, times=_times(store))
    if "edge_attr" in store and (values := _array(store.edge_attr)).shape[1:] != (0,):
        edges = replace(edges, values=values, value_names=_texts(store, "value_names") or ())
    weights = _array(store.edge_weight) if "edge_weight" in store else weights
    if weights is None:
        return edges
    weighted = replace(edges, values=weights, value_names=[WEIGHT])
    if edges.values is None or WEIGHT in edges.value_names:
        return weighted if edges.values is None else edges
    return replace(edges, values=np.c_[edges.values, weighted.values], value_names=[*edges.value_names, WEIGHT])


def _pairs(store: Any, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """[2, edges], and the weights of a matrix that holds more than ones."""
    if "edge_index" in store:
        return _array(store.edge_index), None
    for key, order in (("adj_t", -1), ("adj", 1)):  # the rows of `adj_t` are the edges' targets
        if key in store:
            entries = _entries(store[key])
            return np.stack(entries.coords[::order]), None if (entries.data == 1).all() else entries.data
    raise DataError(f"Edge type '{name}' has no `edge_index` or `adj_t`. Add one, or delete the type.")


def _holds_quantities(store: Any, y: np.ndarray) -> bool:
    """`classes` or `quantity` says which it is. Otherwise floats are quantities, but for a few whole numbers."""
    if "classes" in store or y.shape[1:] not in ((), (1,)):
        return False
    values = np.unique(y[~np.isnan(y)]) if y.dtype.kind == "f" else y[:0]
    if "quantity" not in store and len(values) == 2 and values[0] > 0 and np.isclose(values.sum(), 1):
        raise DataError(
            f"`y` holds only {values[0]:g} and {values[1]:g}, which look like smoothed labels. Give class numbers, as "
            "`y > 0.5` does, or set `quantity` to predict a number."
        )
    return "quantity" in store or len(values) > MOST_NUMBERED_CLASSES or bool((values != values.round()).any())


def _labels(store: Any) -> tuple[np.ndarray, np.ndarray, bool]:
    """The labels as in `Target`, which nodes have any [nodes], and whether one can have several."""
    y = _array(store.y)
    if y.dtype.kind not in "biuf":
        raise DataError("`y` must hold numbers. Number the classes from 0, and put their names in `classes`.")
    if _holds_quantities(store, y):
        return y.reshape(-1, 1).astype(float), ~np.isnan(y.ravel()), False
    negative = np.unique(y[y < 0]).tolist()
    if len(negative) > 1 or (negative and np.unique(y[y >= 0]).tolist() == [1]):
        raise DataError(
            f"`y` seems to use {negative[-1]:g} as a label, but a negative number means that a node has none. Number "
            "the classes from 0: for -1 and 1, that is `(y + 1) // 2`."
        )
    if y.ndim == 2 and y.shape[1] > 1:
        known = (y >= 0).all(1)
        if not np.isin(y[known], (0, 1)).all():
            raise DataError(
                "A matrix in `y` must hold only 0 and 1. For smoothed labels or probabilities, give `y.argmax(1)` or, "
                "where a node can have several labels, `y > 0.5`."
            )
        # One-hot rows are a way to write single labels.
        multilabel = bool(store.get("multilabel") or (y[known].sum(1) > 1).any())
        return y > 0, np.asarray(known if multilabel else known & y.any(1)), multilabel
    y = y.ravel()
    known = y >= 0
    if y[known].max(initial=0) >= MAX_CLASSES or (y[known] % 1 != 0).any():
        raise DataError(
            f"`y` must hold class numbers below {MAX_CLASSES}, with -1 where a node has no label. To "
            "predict a number, give floats and no `classes`."
        )
    return y[:, None] == np.arange(max(int(y[known].max(initial=0)) + 1, len(store.get("classes", ())))), known, False


def _target(node_type: str, store: Any) -> Target:
    labels, known, multilabel = _labels(store)
    given = {key: _array(store[key]) for key in (*MASKS, *PER_TARGET) if key in store}
    for key, values in given.items():
        if values.shape != known.shape or (key in MASKS and not np.isin(values, (0, 1)).all()):
            raise DataError(
                f"`{key}` must hold one {'boolean' if key in MASKS else 'number'} for each '{node_type}' node."
            )
    groups, times = (given.get(key) for key in PER_TARGET)
    if groups is not None and groups.dtype.kind not in "iu":
        groups = np.unique(groups, return_inverse=True)[1]

    def chosen(key: str) -> np.ndarray | None:
        mask = given.get(key, np.zeros_like(known)).astype(bool)
        if count := (mask & ~known).sum():
            notice = f"`y` gives no label to {count:,} of the nodes in `{key}`, so they are only predicted."
            warnings.warn(f"{notice} Classes are numbered from 0.", ImportNotice, stacklevel=2)
        return nodes if len(nodes := np.flatnonzero(mask & known)) else None

    train, validation, test = map(chosen, MASKS)
    if train is None:
        train = np.setdiff1d(
            np.flatnonzero(known), [node for part in (validation, test) if part is not None for node in part]
        )
    if test is None:
        train, test = hold_out(train, 0, groups, times)
    classes = _texts(store, "classes") or [f"class {number}" for number in range(labels.shape[1])]
    target = Target(
        node_type,
        classes if labels.dtype == bool else [str(store.get("quantity", ""))],
        labels,
        multilabel,
        train,
        test,
        validation,
        groups,
        times,
        _array(store["submission"]) if "submission" in store else None,
    )
    target.check_learnable()
    return target


def _texts(store: Any, key: str) -> list[str] | None:
    if key not in store:
        return None
    return [str(value) for value in (store[key].tolist() if hasattr(store[key], "tolist") else store[key])]


def _is_sparse(values: Any) -> bool:
    return sp.issparse(values) or (isinstance(values, torch.Tensor) and values.layout != torch.strided)


def _array(values: Any) -> np.ndarray:
    if _is_sparse(values):
        return _entries(values).toarray()
    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).numpy(force=True)


def _entries(matrix: Any) -> sp.coo_array:
    """Of a dense or sparse matrix of torch, torch_sparse, NumPy or SciPy."""
    if hasattr(matrix, "to_torch_sparse_coo_tensor"):
        matrix = matrix.to_torch_sparse_coo_tensor()
    if not isinstance(matrix, torch.Tensor):
        return sp.coo_array(matrix)
    entries = matrix.to_sparse_coo().coalesce()
    return sp.coo_array((_array(entries.values().float()), tuple(_array(entries.indices()))), tuple(matrix.shape))


def _features(x: Any, node_type: str) -> Features:
    """[nodes, columns]."""
    if _is_sparse(x):
        return _entries(x).tocsr()
    try:
        dense = _array(x).astype(np.float32, copy=False)
    except (TypeError, ValueError):
        raise DataError(f"The `x` of '{node_type}' must hold numbers only. Encode its other columns.") from None
    return dense[:, None] if dense.ndim == 1 else dense
