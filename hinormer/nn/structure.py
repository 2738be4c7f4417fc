"""The learned local structure encoders of Sect. 4.2: a projection per type (Eq. 9), then aggregation (Eq. 10, 11)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hinormer.data.graph import Features, Graph, split_by_type
from hinormer.nn.neighbourhood import Aggregation, Hop, plan_hops, weighted_adjacency
from hinormer.nn.ops import Linear, SparseMatrix, relu_dropout


def xavier_linear(inputs: int, outputs: int) -> Linear:
    linear = Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


def scaled(features: Features, length: float) -> Features:
    """No column's units matter, and a typical row has this length, so that no type drowns the others."""
    if isinstance(features, np.ndarray):
        features = (features - features.mean(0)) / (features.std(0) + 1e-12) if len(features) else features
    else:
        features = sp.csr_array(features / np.maximum(abs(features).max(0).toarray(), 1)) if features.nnz else features
    typical = np.sqrt((features * features).sum() / max(1, features.shape[0]))
    return (features * (length / max(typical, 1e-6))).astype(np.float32)


class Step(nn.Module):
    """One round of aggregation. This one has no parameters: h' = Â h (Eq. 11)."""

    aggregation: ClassVar[Aggregation] = "symmetric"
    reads_own_row: ClassVar[bool] = False

    def __init__(self, width: int, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        """[input rows, width] to [output rows, width]."""
        return hop.matrix @ h

    def activate(self, h: Tensor) -> Tensor:
        return relu_dropout(h, self.rate, self.training)


class GcnStep(Step):
    """h' = ReLU(W Â h + b) (Kipf and Welling, 2017), without self-loops, as in the authors' program."""

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.linear = xavier_linear(width, width)

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        return self.activate(self.linear(hop.matrix @ h))


class SageStep(Step):
    """h' = ReLU(W [h || mean of the neighbours] + b) (Hamilton et al., 2017), over all neighbours."""

    aggregation, reads_own_row = "mean", True

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.linear = xavier_linear(2 * width, width)

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        return self.activate(self.linear(torch.cat([h.index_select(0, hop.own), hop.matrix @ h], dim=1)))


class GinStep(Step):
    """h' = MLP((1 + ε) h + sum of the neighbours) (Xu et al., 2019).

    Layer norm stands in for batch norm, so that a node's result does not depend on its batch.
    """

    aggregation, reads_own_row = "sum", True

    def __init__(self, width: int, rate: float) -> None:
        super().__init__(width, rate)
        self.epsilon = nn.Parameter(torch.zeros(()))
        self.mlp = nn.Sequential(
            xavier_linear(width, width), nn.LayerNorm(width), nn.ReLU(), xavier_linear(width, width)
        )

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        return self.activate(self.mlp((1 + self.epsilon) * h.index_select(0, hop.own) + hop.matrix @ h))


STEPS: dict[str, type[Step]] = {"gcn": GcnStep, "sage": SageStep, "gin": GinStep, "adj": Step, "none": Step}


@dataclass(frozen=True, eq=False)
class StructurePlan:
    nodes: np.ndarray
    """[input rows]: the sorted numbers of the nodes that must be projected."""
    inputs: list[Tensor | SparseMatrix]
    """Per type, [rows, features + 1]. The last column is all ones, for the bias."""
    hops: list[Hop]


class StructureEncoder(nn.Module):
    def __init__(self, graph: Graph, kind: str, features: str, width: int, hops: int, rate: float) -> None:
        """Types without features get one-hot ones, and so do those that `features` (stored, target, identity) omits."""
        super().__init__()
        self.graph, self.step_class = graph, STEPS[kind]
        self.features = [
            nodes.features
            if features in ("stored", "target" if nodes is graph.target_nodes else "") and nodes.features is not None
            else sp.eye_array(len(nodes), dtype=np.float32, format="csr")
            for nodes in graph.node_types
        ]
        # Eq. 9's matrix with its bias as the last row, started as `nn.Linear` would.
        self.project = nn.ParameterList(
            torch.empty(x.shape[1] + 1, width).uniform_(-1, 1) * max(1, x.shape[1]) ** -0.5 for x in self.features
        )
        self.steps = nn.ModuleList(self.step_class(width, rate) for _ in range(0 if kind == "none" else hops))

    def plan(self, nodes: np.ndarray, device: torch.device, aggregate: bool = True) -> StructurePlan:
        adjacency = weighted_adjacency(self.graph, self.step_class.aggregation)
        hops = plan_hops(adjacency, nodes, len(self.steps) if aggregate else 0, self.step_class.reads_own_row, device)
        nodes = hops[0].inputs if hops else nodes
        inputs: list[Tensor | SparseMatrix] = []
        for x, rows in zip(self.features, split_by_type(nodes, self.graph.offsets), strict=True):
            ones = np.ones((len(rows), 1), np.float32)
            if sp.issparse(x):
                inputs.append(SparseMatrix(sp.hstack([x[rows], sp.csr_array(ones)], format="csr"), device))
            else:
                inputs.append(torch.from_numpy(np.hstack([x[rows], ones])).to(device))
        return StructurePlan(nodes, inputs, hops)

    def projected(self, plan: StructurePlan) -> Tensor:
        """[input rows, width]: Eq. 9."""
        return torch.cat([x @ weight for x, weight in zip(plan.inputs, self.project, strict=True)])

    def aggregated(self, h: Tensor, plan: StructurePlan) -> Tensor:
        """[input rows, width] to [nodes, width]."""
        for step, hop in zip(self.steps, plan.hops, strict=True):
            h = step(h, hop)
        return h
