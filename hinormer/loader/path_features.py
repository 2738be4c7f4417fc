"""Features averaged along type paths: Eq. 11's parameter-free encoder, taken per path and computed once."""

import hashlib
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from hinormer.data.graph import Features, Graph
from hinormer.data.paths import average_along, paths_by_type, relations_of
from hinormer.loader.channels import Channels

# From this width on, the direction of an average says more than its length, which mostly reflects degree.
_UNIT_ROWS_FROM = 16
# A node's own features are one channel among many averages, which would otherwise drown them.
_OWN_FEATURES_GAIN = 3
DEGREE = "degree"


def source_widths(graph: Graph, width: int, stored: bool, spectral: bool) -> dict[int, int]:
    """The columns that each type sends along paths. A type with nothing to send is left out.

    A type sends its `stored` features. Failing that, a small type, such as DBLP's 20 venues, sends its identity,
    and a large one, if `spectral`, a summary of whom its nodes link to.
    """
    widths = {}
    for number, (nodes, count) in enumerate(zip(graph.node_types, graph.fitted_counts, strict=True)):
        if stored and nodes.features is not None:
            widths[number] = min(width, nodes.features.shape[1]) if count else 0
        elif spectral or (count <= width and number != graph.target_type):
            widths[number] = min(width, count)
    return {number: columns for number, columns in widths.items() if columns}


def fit_bases(graph: Graph, widths: Mapping[int, int], stored: bool) -> dict[int, np.ndarray]:
    """Per type, [features or nodes, width]: what its stored or one-hot features are multiplied by."""
    key = (*widths.items(), stored)
    return graph.memo("bases", key, lambda: {n: _basis(graph, n, width, stored) for n, width in widths.items()})


def _basis(graph: Graph, number: int, width: int, stored: bool) -> np.ndarray:
    nodes = graph.node_types[number]
    if stored and nodes.features is not None:
        spread = _column_spread(nodes.features)
        if nodes.features.shape[1] <= width:
            return np.diag(1 / np.where(spread > 0, spread, np.inf)).astype(np.float32)
        # Large units must not drown the other columns, but rare words must not be blown up either.
        scale = 1 / np.maximum(spread, 1).astype(np.float32)
        return scale[:, None] * _leading_directions(nodes.features * scale, width)
    if len(nodes) <= width:
        return np.eye(len(nodes), dtype=np.float32)
    links = graph.adjacency[graph.offsets[number] : graph.offsets[number + 1]].astype(np.float32)
    links = links * (links.sum(0) + 1) ** -0.5
    return _unit_rows(_leading_directions(links.T * (links.sum(1) + 1) ** -0.5, width))


def _column_spread(features: Features) -> np.ndarray:
    if isinstance(features, np.ndarray):
        return features.std(0, dtype=np.float64)
    precise = features.astype(np.float64)
    return np.sqrt(np.maximum((precise * precise).mean(0) - precise.mean(0) ** 2, 0))


def _leading_directions(matrix: Features, count: int) -> np.ndarray:
    """[columns, count] right singular vectors, by subspace iteration. Importing scikit-learn's takes longer."""
    matrix = matrix if isinstance(matrix, np.ndarray) else sp.csr_array(matrix)
    subspace = np.random.default_rng(0).standard_normal((matrix.shape[1], count + 10), dtype=np.float32)
    for _ in range(4):
        subspace = np.linalg.qr(matrix.T @ (matrix @ subspace))[0]
    projected = matrix @ subspace
    rotation = np.linalg.eigh(projected.T @ projected)[1]
    return (subspace @ rotation[:, ::-1][:, :count]).astype(np.float32)


def _unit_rows(values: np.ndarray) -> np.ndarray:
    values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-6
    return values


def path_features(
    graph: Graph, bases: Mapping[int, np.ndarray], stored: bool, hops: int, budget: int
) -> list[Channels]:
    """Per type: one channel for each path, and one for its log degree under each relation."""
    digests = [(number, hashlib.sha256(basis.tobytes()).digest()) for number, basis in sorted(bases.items())]
    key = (*digests, stored, hops, budget)
    return graph.memo("path features", key, lambda: _path_features(graph, bases, stored, hops, budget))


def _path_features(
    graph: Graph, bases: Mapping[int, np.ndarray], stored: bool, hops: int, budget: int
) -> list[Channels]:
    sources, fitted = {}, graph.fitted_counts
    for number, basis in bases.items():
        features = graph.node_types[number].features
        reduced = features @ basis if stored and features is not None else basis
        sources[number] = reduced - reduced[: fitted[number]].mean(0, dtype=np.float64).astype(np.float32)

    paths, tables = paths_by_type(graph, sources, hops, budget), []
    for number, (nodes, own) in enumerate(zip(graph.node_types, paths, strict=True)):
        degrees = [np.diff(relation.mean.indptr) for relation in relations_of(graph) if relation.start == number]
        widths = [*(sources[path.end].shape[1] for path in own), max(1, len(degrees))]
        table = Channels.zeros(
            [*(feature_channel(path.describe(graph.type_names)) for path in own), DEGREE], widths, len(nodes)
        )
        for column, degree in enumerate(map(np.log1p, degrees)):
            usual = degree[: fitted[number]]
            table.columns(len(own))[:, column] = (degree - usual.mean()) / (usual.std() + 0.1)
        tables.append(table)

    for path, averaged in average_along([path for own in paths for path in own], sources):
        centred = averaged - averaged[: fitted[path.start]].mean(0)
        if centred.shape[1] >= _UNIT_ROWS_FROM:
            _unit_rows(centred)
        size = np.sqrt(np.einsum("ij,ij->i", centred, centred)[: fitted[path.start]].mean() / centred.shape[1])
        centred *= (1 if path.steps else _OWN_FEATURES_GAIN) / (size + 1e-4)
        tables[path.start].columns(paths[path.start].index(path))[:] = centred
    return tables


def feature_channel(path: str) -> str:
    """The name of the channel that holds the features along a path, or a type's own."""
    return f"features of {path}"
