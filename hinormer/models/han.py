"""HAN: Heterogeneous Graph Attention Network (Wang et al., WWW 2019).

A GAT layer for each meta-path, over the targets that it joins. Semantic attention then weighs the paths, by the mean of
q · tanh(W z + b) over all targets. A node's neighbours along a path are sampled, and always include itself.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.walks import DEAD_END
from hinormer.models.shared.along_metapaths import MetaPathModel, MetaPathSettings
from hinormer.models.shared.settings import RATES


class HANSettings(MetaPathSettings):
    attention_dropout: float = setting(
        0.2, "Network", "The share of neighbours hidden in training.", RATES, ge=0, le=0.99
    )

    defaults = {"layers": 1}
    by_dataset = {
        "demo": {"features": "identity", "dropout": 0.7},
        "dblp": {"hidden_dim": 128},
        "imdb": {"features": "target", "dropout": 0.7},
        "freebase": {"input_gain": 1.0, "dropout": 0.7, "hidden_dim": 128},
        "aminer": {"input_gain": 10.0, "dropout": 0.7},
    }
    paper = {"hidden_dim": 64, "heads": 8, "layers": 3, "samples": 200}


class HAN(MetaPathModel):
    def build(self) -> None:
        from hinormer.nn.pyg_layers import HANLayer

        super().build()
        own = self.settings
        self.kinds = [("target", f"p{number}", "target") for number in range(len(self.paths))]
        self.layers = nn.ModuleList(
            HANLayer(own.hidden_dim, own.hidden_dim, (["target"], self.kinds), own.heads, dropout=own.attention_dropout)
            for _ in range(own.layers)
        )

    def edge_indices(self, device: torch.device) -> dict[tuple[str, str, str], Tensor]:
        count, indices = len(self.graph.target_nodes), {}
        for kind, walks in zip(self.kinds, self.instances, strict=True):
            ends = np.c_[np.arange(count), walks[..., -1]]
            pairs = np.unique((np.arange(count)[:, None] * count + ends)[ends != DEAD_END])
            indices[kind] = torch.from_numpy(np.array(np.divmod(pairs, count)[::-1])).to(device)
        return indices

    def embed(self) -> Tensor:
        h, indices = {"target": self.targets(self.inputs())}, self.placed("edges", self.edge_indices)
        for layer in self.layers:
            h, weights = layer({"target": self.drop(h["target"])}, indices, return_semantic_attention_weights=True)
            self.semantic = weights["target"].detach()
        return h["target"]

    def path_weights(self, index: int) -> dict[str, float]:
        self.embed()
        return dict(zip(self.path_names, self.semantic.tolist(), strict=True))
