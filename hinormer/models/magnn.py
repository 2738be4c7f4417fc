"""MAGNN: Metapath Aggregated Graph Neural Network (Fu et al., WWW 2020).

Unlike HAN, it reads every node of a meta-path instance. Each is encoded by relational rotation, o_i = h_i + o_(i-1) ⊙
r_i in complex numbers, from its far end to the target, and divided by its length. Each head attends over a node's
instances, and the paths are then weighed as in HAN. It has one layer, over sampled instances.
"""

from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.walks import DEAD_END
from hinormer.models.shared.along_metapaths import MetaPathModel, MetaPathSettings

_VALUES_PER_CHUNK = 1 << 20


class MAGNNSettings(MetaPathSettings):
    layers: int = setting(1, "Network", "Always 1: a meta-path sets how far it sees.", (1,), ge=1, le=1)
    semantic_dim: int = setting(
        64, "Meta-paths", "The width of the attention over paths.", (32, 64, 128), ge=1, le=4096
    )

    defaults = {"samples": 32, "epochs": 16, "batch_size": 256}
    by_dataset = {
        "demo": {
            "features": "identity",
            "input_gain": 10.0,
            "lr": 0.003,
            "epochs": 32,
            "dropout": 0.7,
            "hidden_dim": 128,
        },
        "dblp": {"input_gain": 1.0, "dropout": 0.7, "weight_decay": 3.0},
        "imdb": {"features": "target", "hidden_dim": 128},
        "freebase": {"input_gain": 1.0, "dropout": 0.3, "hidden_dim": 128},
        "aminer": {"input_gain": 1.0, "dropout": 0.7, "weight_decay": 3.0},
    }
    paper = {
        "hidden_dim": 64,
        "heads": 8,
        "semantic_dim": 128,
        "samples": 100,
        "batch_size": 8,
        "epochs": 30,
        "patience": 5,
    }

    @model_validator(mode="after")
    def _even_width(self) -> "MAGNNSettings":
        if self.hidden_dim % 2:
            raise ValueError("hidden_dim must be even, since it holds complex numbers")
        return self


class MAGNN(MetaPathModel):
    def build(self) -> None:
        super().build()
        own, width = self.settings, self.settings.hidden_dim
        self.pairs = sorted({tuple(sorted(pair)) for path in self.paths for pair in pairwise(path)})
        self.angles = nn.Parameter(torch.empty(len(self.pairs), width // 2).uniform_(-torch.pi, torch.pi))
        self.scores = nn.Parameter(torch.randn(len(self.paths), 2, width, own.heads) * width**-0.5)
        self.summarise = nn.Linear(own.heads * width, own.semantic_dim)
        self.semantic_score = nn.Linear(own.semantic_dim, 1, bias=False)
        self.out = nn.Linear(own.heads * width, width)

    def _walks(self, device: torch.device) -> list[tuple[Tensor, Tensor]]:
        """Per path: [targets, samples, length] rows of `_rotated`, and which samples repeat or end early."""
        placed, sizes = [], np.diff(self.graph.offsets)
        for path, walks in zip(self.paths, self.instances, strict=True):
            order = np.lexsort(walks.transpose(2, 0, 1), axis=-1)
            walks = np.take_along_axis(walks, order[..., None], axis=1)
            unused = walks[..., -1] == DEAD_END
            unused[:, 1:] |= (walks[:, 1:] == walks[:, :-1]).all(-1)
            rows = np.maximum(walks, 0) + np.r_[0, sizes[list(path[:-1])].cumsum()].astype(np.int32)
            placed.append((torch.from_numpy(rows).to(device), torch.from_numpy(unused).to(device)))
        return placed

    def _rotated(self, h: list[Tensor], path: tuple[int, ...]) -> Tensor:
        """Each place's type, turned by all the rotations between it and the target. Their mean encodes an instance."""
        angle, tables = self.angles.new_zeros(self.angles.shape[1]), [h[path[0]]]
        for near, far in pairwise(path):
            # A relation's reverse is its conjugate.
            angle = angle + self.angles[self.pairs.index((min(near, far), max(near, far)))] * (1 if far <= near else -1)
            cos, sin = angle.cos().diag(), angle.sin().diag()
            tables.append(h[far] @ torch.cat([torch.cat([cos, sin], 1), torch.cat([-sin, cos], 1)]))
        return torch.cat(tables)

    def _within(self, table: Tensor, own: Tensor, rows: Tensor, unused: Tensor, scores: Tensor) -> Tensor:
        """[nodes, heads * width]."""
        encoded = F.embedding_bag(rows.flatten(0, 1), table, mode="sum").unflatten(0, unused.shape) / rows.shape[-1]
        score = F.leaky_relu((own @ scores[0])[:, None] + encoded @ scores[1], 0.01)
        weights = score.masked_fill(unused[..., None], -1e4).softmax(1) * ~unused[..., None]
        return F.elu(weights.mT @ encoded).flatten(1)

    def embed_rows(self, rows: Tensor) -> Tensor:
        """In training the paths' weights come from the batch, as in the authors' program, and otherwise from all."""
        h = self.by_type(self.drop(self.inputs()))
        own, parts = h[self.graph.target_type], []
        read = rows if self.training else torch.arange(len(own), device=self.device)
        chunks = read.split(
            len(read) if self.training else max(1, _VALUES_PER_CHUNK // own.shape[1] // self.settings.samples)
        )
        for path, (walks, unused), scores in zip(
            self.paths, self.placed("walks", self._walks), self.scores, strict=True
        ):
            table = self._rotated(h, path)
            parts.append(torch.cat([self._within(table, own[n], walks[n], unused[n], scores) for n in chunks]))
        by_path = torch.stack(parts)
        weights = self.semantic_score(self.summarise(by_path).tanh().mean(1)).softmax(0)
        self.semantic = weights.detach()[:, 0]
        return F.elu(self.out((weights[:, None] * (by_path if self.training else by_path[:, rows])).sum(0)))

    def path_weights(self, index: int) -> dict[str, float]:
        self.embed_rows(torch.tensor([index]))
        return dict(zip(self.path_names, self.semantic.tolist(), strict=True))
