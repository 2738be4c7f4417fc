"""Simple-HGN: Are we really making much progress? (Lv et al., KDD 2021).

GAT with three additions. The score has a term for the edge's type: LeakyReLU(a · [W h_i || W h_j || W_r r_ij]). Both
vectors and attention have residuals: h_i' = ELU(Σ_j w_ij W h_j + h_i) and w = (1 - beta) w + beta w of the layer
before. And the output is scaled to length 1.
"""

from functools import partial
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.paths import relations_of
from hinormer.models.shared.attending import AttendingModel
from hinormer.models.shared.settings import SlopeSettings
from hinormer.nn.edges import Edges
from hinormer.nn.ops import Linear, dropout


class SimpleHGNSettings(SlopeSettings):
    edge_dim: int = setting(
        16, "Network", "The width of an edge type's vector, in each head.", (8, 16, 32, 64), ge=1, le=1024
    )
    beta: float = setting(
        0.05, "Network", "The share of attention kept from the layer before.", (0.0, 0.05, 0.2, 0.5), ge=0, le=1
    )
    l2_norm: bool = setting(True, "Network", "Scale each node's logits to length 1.")

    defaults = {"layers": 3, "slope": 0.05}
    by_dataset = {
        "dblp": {"weight_decay": 3.0},
        "imdb": {
            "features": "target",
            "layers": 2,
            "lr": 0.003,
            "epochs": 160,
            "weight_decay": 3.0,
            "class_balance": 0.5,
        },
        "freebase": {"layers": 2, "lr": 0.003, "epochs": 160, "weight_decay": 3.0},
        "aminer": {"layers": 4, "dropout": 0.3},
    }
    paper = {"hidden_dim": 512, "heads": 8, "edge_dim": 64, "layers": 3, "slope": 0.1}
    paper_by_dataset = {"aminer": {"slope": 0.05}}


class Layer(nn.Module):
    def __init__(self, settings: SimpleHGNSettings, kinds: int) -> None:
        super().__init__()
        self.settings, width, heads = settings, settings.hidden_dim, settings.heads
        self.linear = Linear(width, width, bias=False)
        nn.init.xavier_normal_(self.linear.weight)
        self.kind = nn.Parameter(torch.randn(kinds, settings.edge_dim))
        self.kind_linear = nn.Linear(settings.edge_dim, heads * settings.edge_dim, bias=False)
        self.receiver_score, self.sender_score, self.kind_score = (
            nn.Parameter(nn.init.xavier_normal_(torch.empty(heads, size)))
            for size in (width // heads, width // heads, settings.edge_dim)
        )

    def forward(self, h: Tensor, edges: Edges, kinds: Tensor, before: Tensor | None) -> Tensor:
        own = self.settings
        values = self.linear(h).unflatten(1, (own.heads, -1))
        of_kind = (self.kind_linear(self.kind).unflatten(1, (own.heads, -1)) * self.kind_score).sum(-1)
        scores = edges.pair_sums((values * self.receiver_score).sum(-1), (values * self.sender_score).sum(-1))
        weights = edges.softmax(F.leaky_relu(scores + of_kind.flatten().index_select(0, kinds), own.slope))
        if before is not None:
            weights = weights.lerp(before, own.beta)
        self.weights = weights.detach()  # as in the authors' program, no gradient goes back through it
        return edges.gather(dropout(weights, own.attention_dropout, self.training), values).flatten(1)


class SimpleHGN(AttendingModel):
    def build(self) -> None:
        kinds = len(relations_of(self.graph)) + 1
        self.layers = nn.ModuleList(Layer(self.settings, kinds) for _ in range(self.settings.layers))

    def _look_ups(self, number: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each entry's edge type, and the entries of the layer before that this one has too."""
        own, earlier = self.messages(number), self.edges(max(0, number - 1))
        kept = np.flatnonzero(np.isin(earlier.receivers, own.receivers)[earlier.edge])
        return self.edges(number).looking_up(own.kinds), torch.from_numpy(kept).to(device)

    def embed(self) -> Tensor:
        h, weights = self.inputs(), None
        for number, layer in enumerate(self.layers):
            kinds, kept = self.placed(f"look-ups {number}", partial(self._look_ups, number))
            h = self.drop(h)
            update = layer(h, self.edges(number), kinds, None if weights is None else weights.index_select(0, kept))
            h, weights = F.elu(update + h if number else update), cast(Tensor, layer.weights)
        return self.targets(h)

    def classify(self, h: Tensor) -> Tensor:
        logits = super().classify(h)
        # One number would become ±1.
        return F.normalize(logits, dim=1) if self.settings.l2_norm and logits.shape[1] > 1 else logits
