"""HHNE: Hyperbolic Heterogeneous Information Network Embedding (Wang et al., AAAI 2019).

Skip-gram over meta-path walks, with minus the distance in the Poincaré ball as the score: d(u, v) = arcosh(1 + 2 |u -
v|² / ((1 - |u|²)(1 - |v|²))). The paper uses Riemannian SGD. Here Adam moves a point's image on the hyperboloid, where
cosh d is a dot product and no step can leave the space.
"""

import numpy as np
import torch
from torch import Tensor

from hinormer.models.embeddings.shared.walking import GuidedEmbedding, GuidedSettings


class HHNESettings(GuidedSettings):
    defaults = {"hidden_dim": 32, "lr": 0.03, "weight_decay": 0.0}
    link_defaults = {"weight_decay": 0.0}


class HHNE(GuidedEmbedding):
    def build(self) -> None:
        self.centre = self.table()

    def _lifted(self, nodes: np.ndarray) -> tuple[Tensor, Tensor]:
        x = self.look_up(self.centre, nodes)
        return (1 + x.square().sum(-1, keepdim=True)).sqrt(), x

    def centres(self, nodes: np.ndarray) -> Tensor:
        height, x = self._lifted(nodes)
        return torch.cat([-height, x], dim=-1)

    def contexts(self, nodes: np.ndarray) -> Tensor:
        return torch.cat(self._lifted(nodes), dim=-1)

    def similarity(self, products: Tensor) -> Tensor:
        return -torch.acosh((-products).clamp(min=1 + 1e-4))

    def vectors(self, kind: int) -> Tensor:
        height, x = self._lifted(self.nodes_of(kind))
        return x / (1 + height)

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        """Their dot product is -cosh d."""
        return self.centres(self.nodes_of(source)), self.contexts(self.nodes_of(destination))
