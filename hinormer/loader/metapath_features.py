"""Features averaged along metapaths: Eq. 11's parameter-free encoder, taken per path and computed once."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch

from hinormer.data.edge_values import SUMMARIES
from hinormer.data.graph import Features, Graph
from hinormer.data.paths import Metapath, average_along, paths_by_type, relations_of
from hinormer.data.reach import Reach
from hinormer.loader.channels import Channel, Channels, Trace
from hinormer.loader.feature_bins import fit_bins, ramps
from hinormer.workspace.files import Arrays

# From this width on, the direction of an average says more than its length, which mostly reflects degree.
_UNIT_ROWS_FROM = 16
_ROUNDING = 3e-5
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
    zero_where_empty: bool = False
    """Whether a path that reaches no node gives zero, and not the opposite of what usually arrives."""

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
        return graph.memo("metapath features", (*_digests(bases), self), lambda: self._averaged(graph, bases))

    def sources(self, graph: Graph, bases: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """Per type, [nodes, columns + 1]: what it sends, centred, and a 1 that tells how much of a mean arrives."""
        sources = {}
        for number, basis in bases.items():
            features = graph.node_types[number].features
            reduced = features @ basis if self.stored and features is not None else basis
            usual = reduced[: graph.fitted_counts[number]].mean(0, dtype=np.float64).astype(np.float32)
            sources[number] = np.pad(reduced - usual, ((0, 0), (0, 1)), constant_values=1)
        return sources

    def kept_sources(self, graph: Graph, bases: Mapping[int, np.ndarray]) -> dict[int, np.ndarray]:
        """The same, kept with the graph. Training has no further use for them, but each explanation has."""
        return graph.memo("metapath sources", (*_digests(bases), self), lambda: self.sources(graph, bases))

    def _averaged(self, graph: Graph, bases: Mapping[int, np.ndarray]) -> list[Channels]:
        sources, fitted, target = self.sources(graph, bases), graph.fitted_counts, graph.target_type
        own_x = graph.target_nodes.features if self.bins and self.stored and target in bases else None
        edges = {} if own_x is None else fit_bins(own_x[: fitted[target]], self.bins)
        extra = {Metapath(target): sum(len(each) - 1 for each in edges.values())}
        paths, tables, names = self.paths(graph), [], graph.type_names
        for number, (nodes, own) in enumerate(zip(graph.node_types, paths, strict=True)):
            averaged = [
                Channel(
                    feature_channel(path.describe(names)),
                    bases[path.end].shape[1] + extra.get(path, 0),
                    "features",
                    path,
                )
                for path in own
            ]
            counted = self._edge_channels(graph, number)
            tables.append(table := Channels.zeros([*averaged, *counted], len(nodes)))
            for channel in counted:
                columns = _edge_columns(graph, channel, None)
                usual = [column[: fitted[number]] if fitted[number] else np.zeros(1) for column in columns]
                channel.fitted.update(centre=[x.mean() for x in usual], scale=[x.std() + 0.1 for x in usual])
                table.values[:, table.span(channel)] = _standardised(channel, columns)

        for path, arrived in average_along([path for own in paths for path in own], sources):
            table = tables[path.start]
            channel = table.each[paths[path.start].index(path)]
            seen, usual = arrived[: fitted[path.start], :-1], arrived[: fitted[path.start], -1].mean()
            if self.zero_where_empty:  # weights of both signs leave no amount to divide by
                channel.fitted["centre"] = seen.mean(0) / max(usual, 1e-9) * (not path.is_weighted)
            else:
                channel.fitted["centre"] = seen.mean(0)
            values, lengths = self._directions(channel, arrived)
            squares = np.einsum("ij,ij->i", values, values)
            size = np.sqrt(squares[: fitted[path.start]].mean() / values.shape[1])
            gain = 1 if path.steps else _OWN_FEATURES_GAIN * (self.own_features or path.start != target)
            # Through a lone hub, all receive the same. Centring leaves only rounding, which must not be scaled up.
            constant = self.zero_where_empty and (squares**0.5 * np.ravel(lengths)).max() < _ROUNDING
            channel.fitted["gain"] = gain * (not constant) / (size + 1e-4)
            table.values[:, table.span(channel)][:, : values.shape[1]] = values * channel.fitted["gain"]

        if edges:
            channel, first = tables[target].each[0], bases[target].shape[1]
            channel.fitted["bins"] = bins = {}
            for place, each in edges.items():
                pieces = ramps(own_x, place, each)
                bins[place] = each, (usual := pieces[: fitted[target]].mean(0))
                tables[target].values[:, first : (first := first + len(usual))] = _BINS_GAIN * (pieces - usual)
        return tables

    def _directions(self, channel: Channel, arrived: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """From [nodes, columns + 1]: the means less the usual one, and what each row was then divided by."""
        values = arrived[:, :-1] - channel.fitted["centre"] * (arrived[:, -1:] if self.zero_where_empty else 1)
        lengths = _lengths(values) if values.shape[1] >= _UNIT_ROWS_FROM else 1.0
        values /= lengths
        return values, lengths

    def _edge_channels(self, graph: Graph, number: int) -> list[Channel]:
        """Those that describe one type's own edges."""
        relations = [relation for relation in relations_of(graph) if relation.start == number]
        found = [Channel(DEGREE, max(1, len(relations)), "degree", Metapath(number))]
        for relation in relations:
            if self.edge_values and relation.values:
                path, width = Metapath(number, (relation,)), SUMMARIES * len(relation.values.names)
                found.append(Channel(f"values of {path.describe(graph.type_names)}", width, "values", path))
        return found

    def trace(self, channel: Channel, reach: Reach, sent: np.ndarray) -> Trace:
        """`sent` holds the rows of `sources` that the channel's path reaches."""
        values, lengths = self._directions(channel, reach.at(channel.path).weights.T @ sent)
        gain, pieces, own_x = channel.fitted["gain"], [], reach.graph.target_nodes.features
        for place, (edges, usual) in channel.fitted.get("bins", {}).items():
            pieces.append(_BINS_GAIN * (ramps(own_x[reach.starts], place, edges) - usual))  # type: ignore[index]
        centred = sent[:, :-1] - channel.fitted["centre"] * (not channel.path.is_weighted)
        return Trace(channel, np.hstack([values * gain, *pieces]), centred, gain / lengths)

    def trace_edges(self, channel: Channel, reach: Reach) -> Trace:
        return Trace(channel, _standardised(channel, _edge_columns(reach.graph, channel, reach)))


def _digests(bases: Mapping[int, np.ndarray]) -> list[tuple[int, bytes]]:
    return [(number, hashlib.sha256(basis.tobytes()).digest()) for number, basis in sorted(bases.items())]


def _edge_columns(graph: Graph, channel: Channel, reach: Reach | None) -> list[np.ndarray]:
    """Each [nodes]: log degrees, or summaries of the values on edges. The nodes are the reach's starts, or else all."""
    kind = channel.path.start
    if channel.kind == "values":
        (relation,) = channel.path.steps
        assert relation.values
        if reach is None:
            return relation.values.summary(len(graph.node_types[kind]))
        return relation.values.among(reach.starts, reach.rows(relation, reach.starts)).summary(len(reach.starts))
    relations = [relation for relation in relations_of(graph) if relation.start == kind]
    links = (relation.mean if reach is None else reach.rows(relation, reach.starts) for relation in relations)
    count = len(graph.node_types[kind] if reach is None else reach.starts)
    return [np.log1p(np.diff(own.indptr)) for own in links] or [np.zeros(count)]


def _standardised(channel: Channel, columns: list[np.ndarray]) -> np.ndarray:
    parts = zip(columns, channel.fitted["centre"], channel.fitted["scale"], strict=True)
    return np.stack([(column - centre) / scale for column, centre, scale in parts], axis=1)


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
    directions = _leading_directions(links.T * (links.sum(1) + 1) ** -0.5, width)
    return directions / _lengths(directions)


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


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None] + 1e-6


def feature_channel(path: str) -> str:
    """The name of the channel that holds the features along a path, or a type's own."""
    return f"features of {path}"
