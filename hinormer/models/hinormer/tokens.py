"""From nodes to tokens: the structure encoder that the settings name, and neighbours' labels."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.data.graph import Features, Graph, split_by_type
from hinormer.data.split import Labelled
from hinormer.loader.contexts import Contexts
from hinormer.loader.path_features import DEGREE, feature_channel, fit_bases, path_features, source_widths
from hinormer.loader.path_labels import PathLabels
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.nn.channels import TypedProjection
from hinormer.nn.ops import SparseMatrix, dropout, dropout_mask
from hinormer.nn.probe import Probe
from hinormer.nn.structure import StructureEncoder, StructurePlan
from hinormer.workspace.files import Arrays

# Each of these weights is met in few steps, so it must move further in each.
_WHOLE_GAIN = 20


def feature_widths(graph: Graph, settings: HINormerSettings) -> dict[int, int]:
    """Per type, the columns that the `paths` encoder averages."""
    stored = settings.features == "stored"
    # Where neither features nor labels say anything, the links themselves must.
    informed = stored and (settings.neighbour_labels or any(nodes.features is not None for nodes in graph.node_types))
    return source_widths(graph, settings.feature_dim, stored, spectral=not informed)


def reads_whole_features(graph: Graph, settings: HINormerSettings) -> bool:
    """Whether the targets' own features enter unreduced. An SVD keeps what varies most, and loses the rare words."""
    features = graph.target_nodes.features
    if settings.structure_encoder != "paths" or settings.features != "stored" or features is None:
        return False
    if settings.whole_features == "auto":
        return graph.from_tables and features.shape[1] > settings.feature_dim
    return settings.whole_features == "always"


@dataclass(frozen=True, eq=False)
class TokenPlan:
    nodes: np.ndarray
    structure: StructurePlan | None
    feature_rows: list[Tensor]
    label_rows: list[Tensor]
    whole: SparseMatrix | None
    """[pairs, the targets' features], with empty rows for the other types."""


class TokenEncoder(nn.Module):
    def __init__(
        self, graph: Graph, train: Labelled, settings: HINormerSettings, contexts: Contexts, artifacts: Arrays
    ) -> None:
        super().__init__()
        self.graph, self.rate = graph, settings.dropout
        width, stored = settings.hidden_dim, settings.features == "stored"
        self.structure: StructureEncoder | None = None
        self.paths: TypedProjection | None = None
        self.labels: TypedProjection | None = None
        self.whole: nn.Parameter | None = None

        if settings.structure_encoder == "paths":
            widths = feature_widths(graph, settings)
            if any(f"basis.{number}" not in artifacts for number in widths):
                artifacts |= {f"basis.{number}": basis for number, basis in fit_bases(graph, widths, stored).items()}
            bases = {number: artifacts[f"basis.{number}"] for number in widths}
            channels = path_features(graph, bases, stored, settings.structure_hops, settings.path_budget)
            # Paths repeat each other, but nothing stands in for own features, and dropout would shift their scale.
            own = [feature_channel(name) for name in graph.type_names]
            self.paths = TypedProjection(channels, width, settings.channel_dropout, steady=own)
            self.norm = nn.LayerNorm(width)
            if reads_whole_features(graph, settings):
                assert graph.target_nodes.features is not None
                self.whole = nn.Parameter(torch.zeros(graph.target_nodes.features.shape[1], width))
        else:
            kind, hops = settings.structure_encoder, settings.structure_hops
            self.structure = StructureEncoder(graph, kind, settings.features, width, hops, settings.dropout)
        if settings.neighbour_labels:
            self.table = PathLabels(
                graph, train, artifacts["views"], contexts, settings.label_hops, settings.path_budget
            )
            self.labels = TypedProjection(self.table.channels, width, settings.channel_dropout)

    def plan(self, nodes: np.ndarray, views: np.ndarray | None, device: torch.device) -> TokenPlan:
        """For pairs of a node and the view of the labels that it is read in, sorted by node."""
        feature_rows = split_by_type(nodes, self.graph.offsets) if self.paths else []
        label_rows = self.table.rows(nodes, views) if self.labels and views is not None else []
        return TokenPlan(
            nodes,
            self.structure.plan(nodes, device) if self.structure else None,
            [torch.from_numpy(rows).to(device) for rows in feature_rows],
            [torch.from_numpy(rows).to(device) for rows in label_rows],
            None if self.whole is None else SparseMatrix(self._whole_rows(feature_rows), device),
        )

    def _whole_rows(self, rows: list[np.ndarray]) -> sp.csr_array:
        features, number = self.graph.target_nodes.features, self.graph.target_type
        assert features is not None
        own = sp.csr_array(features[rows[number]])
        starts = np.pad(own.indptr, (sum(map(len, rows[:number])), sum(map(len, rows[number + 1 :]))), "edge")
        # Each column counts for at most 1, whatever its units.
        largest = self.graph.memo("largest", None, lambda: _largest(features[: self.graph.fitted_counts[number]]))
        return sp.csr_array((own.data / largest[own.indices], own.indices, starts), (len(starts) - 1, own.shape[1]))

    def _from_paths(self, plan: TokenPlan, without: Collection[str]) -> Tensor:
        assert self.paths
        if plan.whole is None or self.whole is None:
            return self.paths(plan.feature_rows, without)
        own = feature_channel(self.graph.target.node_type)
        h = self.paths(plan.feature_rows, {*without, own})
        if own in without:
            return h
        # Dropping a row of the weights drops that word from every node of the step.
        kept = dropout_mask((len(self.whole), 1), self.rate, h) if self.training else 1
        return h + plan.whole @ (self.whole * kept * _WHOLE_GAIN)

    def forward(self, plan: TokenPlan, probe: Probe | None = None) -> Tensor:
        """[pairs, width]."""
        without = probe.without_channels if probe else ()
        blanked = probe.without_features_of if probe else None
        if self.paths:
            h = self._from_paths(plan, without)
            if blanked is not None:
                own = feature_channel(self.graph.type_names[int(self.graph.locate(np.array(blanked))[0])])
                rows = torch.from_numpy(plan.nodes == blanked)
                h[rows] = self._from_paths(plan, {*without, own})[rows]
        else:
            assert self.structure
            assert plan.structure
            h = self.structure.projected(plan.structure)
            if without or blanked is not None:
                inputs = plan.structure.nodes
                dropped = np.isin(self.channel_names[: len(self.graph.node_types)], list(without))
                types = self.graph.locate(inputs)[0]
                blank = dropped[types] | (inputs == blanked)
                h[blank] = torch.stack([weight[-1] for weight in self.structure.project])[types[blank]]
            h = self.structure.aggregated(h, plan.structure)
        # Labels join after aggregation, which would otherwise carry them from one fold's view into another's.
        if self.labels:
            h = h + self.labels(plan.label_rows, without)
        return dropout(F.gelu(self.norm(h)), self.rate, self.training) if self.paths else h

    @property
    def channel_names(self) -> list[str]:
        """The inputs that a probe can zero: features first, then labels."""
        features = self.paths.names if self.paths else [feature_channel(name) for name in self.graph.type_names]
        return [*features, *(self.labels.names if self.labels else ())]

    def own_inputs(self, nodes: np.ndarray) -> Tensor:
        """[nodes, width]: Eq. 9 of what sorted nodes bring themselves, before anything is aggregated. On the CPU."""
        if self.structure:
            return self.structure.projected(self.structure.plan(nodes, torch.device("cpu"), aggregate=False))
        assert self.paths
        own = {DEGREE, *map(feature_channel, self.graph.type_names)}
        plan = self.plan(nodes, None, torch.device("cpu"))
        return self._from_paths(plan, set(self.paths.names) - own)


def _largest(features: Features) -> np.ndarray:
    return np.maximum(abs(sp.csr_array(features)).max(0).toarray(), 1)
