"""HGT: Heterogeneous Graph Transformer (Hu et al., WWW 2020).

Attention is softmax(K(s) W_r Q(t) μ_r / √d), with K, Q and V for each node type, and W and μ for each relation. What is
gathered goes through GELU and a linear layer for the type, and joins the node's vector through a learned gate. It runs
on the whole graph, so without the paper's sampling and temporal encoding.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.data.paths import relations_of
from hinormer.models.shared.messages import EdgeAttention, receiving_types
from hinormer.models.shared.settings import HeadSettings
from hinormer.models.shared.whole_graph import WholeGraphModel


class HGTSettings(HeadSettings):
    defaults = {"layers": 2}
    by_dataset = {
        "dblp": {"layers": 3, "hidden_dim": 128},
        "imdb": {"class_balance": 0.5},
        "freebase": {"layers": 1, "dropout": 0.3},
        "aminer": {"input_gain": 10.0, "lr": 0.003, "epochs": 160},
    }
    paper = {"hidden_dim": 64, "heads": 8, "layers": 3}


class HGT(WholeGraphModel):
    """Types go by their numbers, since the library's modules cannot take every name."""

    values_per_edge = 1.0

    def build(self) -> None:
        from hinormer.nn.pyg_layers import HGTLayer

        own, relations, self.kinds = self.settings, relations_of(self.graph), []
        self.layers, self.norms = nn.ModuleList(), nn.ModuleList()
        for into in receiving_types(self.graph, own.layers):
            kinds = [(f"t{r.end}", f"r{n}", f"t{r.start}") for n, r in enumerate(relations) if r.start in into]
            if kinds:
                types = sorted({end for kind in kinds for end in kind[::2]})
                self.kinds.append(kinds)
                self.layers.append(HGTLayer(own.hidden_dim, own.hidden_dim, (types, kinds), own.heads))
                self.norms.append(nn.ModuleDict({kind[2]: nn.LayerNorm(own.hidden_dim) for kind in kinds}))

    def _edge_indices(self, device: torch.device) -> dict[str, Tensor]:
        return {
            f"r{number}": torch.from_numpy(np.array(relation.mean.nonzero()[::-1], np.int64)).to(device)
            for number, relation in enumerate(relations_of(self.graph))
        }

    def embed(self) -> Tensor:
        h = {f"t{number}": own for number, own in enumerate(self.by_type(self.inputs().tanh()))}
        indices = self.placed("edges", self._edge_indices)
        layer: Any
        norms: Any
        for layer, norms, kinds in zip(self.layers, self.norms, self.kinds, strict=True):
            given = {name: self.drop(h[name]) for name in layer.node_types}
            h |= {name: norms[name](own) for name, own in layer(given, {k: indices[k[1]] for k in kinds}).items()}
        return h[f"t{self.graph.target_type}"]

    def edge_attention(self) -> list[EdgeAttention]:
        self.embed()

        def numbers(names: list[str]) -> np.ndarray:
            return np.concatenate([self.graph.global_ids(int(name[1:])) for name in names])

        found = []
        layer: Any
        for layer, kinds in zip(self.layers, self.kinds, strict=True):
            edges, senders = layer.edges, numbers([kind[0] for kind in kinds])
            receivers = numbers(layer.node_types)[edges.receivers]
            found.append(EdgeAttention(receivers, senders[edges.senders], edges.mean_of_heads(layer.weights)))
        return found
