"""R-GCN: Modeling Relational Data with Graph Convolutional Networks (Schlichtkrull et al., ESWC 2018).

h_i' = ReLU(W_0 h_i + Σ_r mean of W_r h_j over the neighbours under r), with a full matrix for each relation.
"""

import torch
from torch import Tensor, nn

from hinormer.data.paths import relations_of
from hinormer.models.shared.messages import receiving_types
from hinormer.models.shared.settings import NetworkSettings
from hinormer.models.shared.whole_graph import WholeGraphModel
from hinormer.nn.ops import SparseMatrix


class RGCNSettings(NetworkSettings):
    defaults = {"layers": 3}
    by_dataset = {
        "dblp": {"features": "target", "layers": 2, "dropout": 0.7},
        "imdb": {"input_gain": 1.0, "layers": 2},
        "aminer": {"weight_decay": 3.0, "hidden_dim": 128},
    }
    paper = {"hidden_dim": 32, "layers": 5}


class RGCN(WholeGraphModel):
    def build(self) -> None:
        from hinormer.nn.pyg_layers import RGCNLayer

        width, count = self.settings.hidden_dim, max(1, len(relations_of(self.graph)))
        self.layers = nn.ModuleList(RGCNLayer(width, width, count) for _ in range(self.settings.layers))

    def _means(self, device: torch.device) -> dict[int, tuple[int, int, SparseMatrix]]:
        return {n: (r.start, r.end, SparseMatrix(r.mean, device)) for n, r in enumerate(relations_of(self.graph))}

    def embed(self) -> Tensor:
        h, means = self.by_type(self.inputs()), self.placed("means", self._means)
        for layer, into in zip(self.layers, receiving_types(self.graph, len(self.layers)), strict=True):
            h = [own.relu() for own in layer([self.drop(own) for own in h], means, into)]
        return h[self.graph.target_type]
