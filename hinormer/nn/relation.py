"""The heterogeneous relation encoder of Sect. 4.3."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.nn.neighbourhood import Aggregation, Hop, plan_hops, weighted_adjacency
from hinormer.nn.structure import xavier_linear


@dataclass(frozen=True, eq=False)
class RelationPlan:
    types: list[Tensor]
    """Per step, [rows]: the type of each node whose encoding that step yields."""
    type_mix: Tensor
    """[rows, types]: Â times the one-hot types. With it, the first step needs no graph."""
    hops: list[Hop]


class RelationEncoder(nn.Module):
    """Eq. 12: r_v = f(sum over neighbours u of w[type of u] r_u), starting from one-hot types.

    As released, f is a GCN layer whose ReLU can zero every column for good. With `residual`, each step instead adds
    the tanh of the neighbours' mean to the encoding so far, which keeps the node's own type and cannot die.
    """

    def __init__(self, graph: Graph, steps: int, residual: bool) -> None:
        super().__init__()
        self.graph, self.residual, self.type_count = graph, residual, len(graph.node_types)
        self.type_weight = nn.Parameter(torch.ones(steps, self.type_count))
        self.steps = nn.ModuleList(xavier_linear(self.type_count, self.type_count) for _ in range(steps))

    def plan(self, nodes: np.ndarray, device: torch.device, steps: int | None = None) -> RelationPlan:
        """`steps` stops it early."""
        graph = self.graph
        aggregation: Aggregation = "mean" if self.residual else "symmetric"
        adjacency = weighted_adjacency(graph, aggregation)
        type_of = graph.memo("types", None, lambda: graph.locate(np.arange(graph.node_count))[0])
        mix = graph.memo(
            "type mix", aggregation, lambda: adjacency @ np.eye(self.type_count, dtype=np.float32)[type_of]
        )
        hops = plan_hops(adjacency, nodes, (steps or len(self.steps)) - 1, self.residual, device)
        levels = [*(hop.inputs for hop in hops), nodes]
        types = [torch.from_numpy(type_of[level]).to(device) for level in levels]
        return RelationPlan(types, torch.from_numpy(mix[levels[0]]).to(device), hops)

    def forward(self, plan: RelationPlan) -> Tensor:
        """[nodes, types]."""
        r = torch.eye(self.type_count, device=plan.type_mix.device)[plan.types[0]]
        for number, (linear, weight) in enumerate(zip(self.steps, self.type_weight[: len(plan.types)], strict=False)):
            if number == 0:
                update = linear(plan.type_mix * weight)
            else:
                hop = plan.hops[number - 1]
                update = linear(hop.matrix @ (r * weight.index_select(0, plan.types[number - 1])[:, None]))
                r = r.index_select(0, hop.own) if self.residual else r
            r = r + update.tanh() if self.residual else update.relu()
        return r
