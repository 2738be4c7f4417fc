"""Features averaged along metapaths: Eq. 11's parameter-free encoder, taken per path and computed once."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from hinormer.data.graph import Features, Graph
from hinormer.data.paths import Metapath, average_along, paths_by_type, relations_of
from hinormer.loader.channels import Channels
from hinormer.loader.feature_bins import fit_bins, ramps
from hinormer.workspace.files import Arrays

# From this width on, the direction of an average says more than its length, which mostly reflects degree.
_UNIT_ROWS_FROM = 16
# A node's own features are one channel among many averages, which would otherwise drown them.
_OWN_FEATURES_GAIN = 3
_BINS_GAIN = 10
DEGREE = "degree"


@dataclass(frozen=True)
class MetapathFeatures:
    """`fit` finds the bases that reduce each type's features, and `transform` averages them along each metapath.

    Both keep their latest result with the graph, so that further loaders and runs on it share the work.
    """

    width: int
    hops: int
    budget: int
    stored: bool
    """Whether to use the graph's features."""
    with_labels: bool
    """Whether neighbours' labels are inputs too."""
    edge_values: bool = True
    own_features: bool = True
    """False leaves the targets' own channel at zero, for a model that reads those features unreduced."""
    bins: int = 0
    """The targets' own channel also holds each of their numeric columns in this many pieces."""

    def widths(self, graph: Graph) -> dict[int, int]:
        """The columns that each type sends along paths. A type with nothing to send is left out.

        A type sends its stored features. Failing that, a small type, such as DBLP's 20 venues, sends its identity.
        Where neither features nor labels say anything, a large one sends a summary of whom its nodes link to.
        """
        informed = self.stored and (self.with_labels or any(nodes.features is not None for nodes in graph.node_types))
        widths = {}
        for number, (nodes, count) in enumerate(zip(graph.node_types, graph.fitted_counts, strict=True)):
            if self.stored and nodes.features is not None:
                widths[number] = min(self.width, nodes.features.shape[1]) if count else 0
            elif not informed or (count <= self.width and number != graph.target_type):
                widths[number] = min(self.width, count)
        return {number: columns for number, columns in widths.items() if columns}

    def paths(self, graph: Graph) -> list[list[Metapath]]:
        return paths_by_type(graph, self.widths(graph), self.hops, self.budget, self.edge_values)

    def fit(self, graph: Graph, artifacts: Arrays) -> dict[int, np.ndarray]:
        """Per type, [features or nodes, width]: what its stored or one-hot features are multiplied by.

        They are taken from `artifacts` if they are there, and otherwise put there.
        """
        widths = self.widths(graph)
        if any(f"basis.{number}" not in artifacts for number in widths):
            artifacts |= graph.memo(
                "bases",
                (*widths.items(), self.stored),
                lambda: {f"basis.{n}": _basis(graph, n, width, self.stored) for n, width in widths.items()},
            )
        return {number: artifacts[f"basis.{number}"] for number in widths}

    def transform(self, graph: Graph, bases: Mapping[int, np.ndarray]) -> list[Channels]:
        """Per type: a channel for each path, one for its log degree under each relation, and its edges' values."""
        digests = [(number, hashlib.sha256(basis.tobytes()).digest()) for number, basis in sorted(bases.items())]
        return graph.memo("metapath features", (*digests, self), lambda: self._averaged(graph, bases))

    def _averaged(self, graph: Graph, bases: Mapping[int, np.ndarray]) -> list[Channels]:
        sources, fitted = {}, graph.fitted_counts
        for number, basis in bases.items():
            features = graph.node_types[number].features
            reduced = features @ basis if self.stored and features is not None else basis
            sources[number] = reduced - reduced[: fitted[number]].mean(0, dtype=np.float64).astype(np.float32)

        paths, tables, target = self.paths(graph), [], graph.target_type
        own_x = graph.target_nodes.features if self.bins and self.stored and target in bases else None
        edges = {} if own_x is None else fit_bins(own_x[: fitted[target]], self.bins)
        extra = {Metapath(target): sum(len(each) - 1 for each in edges.values())}
        for number, (nodes, own) in enumerate(zip(graph.node_types, paths, strict=True)):
            summaries = self._summaries(graph, number)
            names = [*(feature_channel(path.describe(graph.type_names)) for path in own), *summaries]
            widths = [*(sources[path.end].shape[1] + extra.get(path, 0) for path in own), *map(len, summaries.values())]
            tables.append(table := Channels.zeros(names, widths, len(nodes)))
            for channel, columns in enumerate(summaries.values(), len(own)):
                for place, column in enumerate(columns):
                    usual = column[: fitted[number]] if fitted[number] else np.zeros(1)
                    table.columns(channel)[:, place] = (column - usual.mean()) / (usual.std() + 0.1)

        for path, averaged in average_along([path for own in paths for path in own], sources):
            if not self.own_features and path == Metapath(graph.target_type):
                continue
            centred = averaged - averaged[: fitted[path.start]].mean(0)
            if centred.shape[1] >= _UNIT_ROWS_FROM:
                _unit_rows(centred)
            size = np.sqrt(np.einsum("ij,ij->i", centred, centred)[: fitted[path.start]].mean() / centred.shape[1])
            centred *= (1 if path.steps else _OWN_FEATURES_GAIN) / (size + 1e-4)
            tables[path.start].columns(paths[path.start].index(path))[:, : centred.shape[1]] = centred

        first = 0
        for place, each in edges.items():
            binned = tables[target].columns(paths[target].index(Metapath(target)))[:, sources[target].shape[1] :]
            pieces = ramps(own_x, place, each)
            binned[:, first : (first := first + pieces.shape[1])] = _BINS_GAIN * (
                pieces - pieces[: fitted[target]].mean(0)
            )
        return tables

    def _summaries(self, graph: Graph, number: int) -> dict[str, list[np.ndarray]]:
        """The columns, each [nodes], of the channels that describe one type's own edges."""
        count, relations = len(graph.node_types[number]), [r for r in relations_of(graph) if r.start == number]
        found = {DEGREE: [np.log1p(np.diff(relation.mean.indptr)) for relation in relations] or [np.zeros(count)]}
        for relation in relations:
            if self.edge_values and relation.values:
                name = Metapath(number, (relation,)).describe(graph.type_names)
                found[f"values of {name}"] = relation.values.summary(count)
        return found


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
    """[columns, count] right singular vectors, and zeros where the matrix has too few rows for that many."""
    if isinstance(matrix, np.ndarray):
        tensor = torch.tensor(matrix, dtype=torch.float32)
    else:
        entries = sp.coo_array(matrix, dtype=np.float32)
        places, values = torch.from_numpy(np.stack(entries.coords)), torch.tensor(entries.data)
        tensor = torch.sparse_coo_tensor(places, values, entries.shape, check_invariants=True)
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(0)
        directions = torch.svd_lowrank(tensor, min(count + 10, *matrix.shape), niter=3)[2][:, :count].numpy()
    return np.pad(directions, ((0, 0), (0, count - directions.shape[1])))


def _unit_rows(values: np.ndarray) -> np.ndarray:
    values /= np.sqrt(np.einsum("ij,ij->i", values, values))[:, None] + 1e-6
    return values


def feature_channel(path: str) -> str:
    """The name of the channel that holds the features along a path, or a type's own."""
    return f"features of {path}"
