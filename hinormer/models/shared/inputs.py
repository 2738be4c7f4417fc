"""Every node's features through its own type's linear layer, for the models that work on the whole graph."""

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from hinormer.data.graph import Features, Graph
from hinormer.loader.batch import Csr
from hinormer.loader.node_inputs import raw_features, with_ones
from hinormer.nn.init import uniform
from hinormer.nn.ops import matmul


def scaled(features: Features, length: float) -> Features:
    """No column's units matter, and a typical row has this length, so that no type drowns the others."""
    if isinstance(features, np.ndarray):
        features = (features - features.mean(0)) / (features.std(0) + 1e-12) if len(features) else features
    else:
        features = sp.csr_array(features / np.maximum(abs(features).max(0).toarray(), 1)) if features.nnz else features
    typical = np.sqrt((features * features).sum() / max(1, features.shape[0]))
    return (features * (length / max(typical, 1e-6))).astype(np.float32)


class InputProjection(nn.Module):
    def __init__(self, graph: Graph, features: str, width: int, length: float) -> None:
        super().__init__()
        self.features = [scaled(x, length) for x in raw_features(graph, features)]
        # The last row of each matrix is its bias.
        self.project = nn.ParameterList(uniform(x.shape[1] + 1, width, fan_in=x.shape[1]) for x in self.features)

    def inputs(self, device: torch.device) -> list[Tensor | Csr]:
        """Per type, [nodes, features + 1]."""
        return [with_ones(x).to(device) for x in self.features]

    def forward(self, inputs: list[Tensor | Csr]) -> Tensor:
        """[nodes, width]."""
        return torch.cat([matmul(x, weight) for x, weight in zip(inputs, self.project, strict=True)])
