"""LINE: Large-scale Information Network Embedding (Tang et al., WWW 2015).

Half of a node's vector keeps first-order proximity, σ(u · v) for each edge. The other half keeps second-order
proximity, σ(u · c_v) with a context vector. Each half is scaled to length 1. It is blind to types.
"""

from functools import cached_property
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.models.embeddings.shared.base import Embedding, EmbeddingSettings
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import pair_loss


class LINESettings(EmbeddingSettings):
    order: Literal["both", "first", "second"] = setting("both", "Embedding", "Which proximities it keeps.", tuned=True)


class LINE(Embedding):
    def build(self) -> None:
        orders = ("first", "second") if self.settings.order == "both" else (self.settings.order,)
        width = self.settings.hidden_dim // len(orders)
        self.centres = nn.ParameterDict({order: self.table(width=width) for order in orders})
        self.context = self.table(width=width) if "second" in orders else None

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(self.walker.degree[:-1])

    def _tables(self) -> list[tuple[Tensor, Tensor]]:
        return [(own, own if order == "first" else self.context) for order, own in self.centres.items()]  # type: ignore[misc]

    def loss(self, rng: np.random.Generator) -> Tensor:
        starts, ends = self.walker.edges(self.samples, rng).T
        pool, losses = self.sampler.draw(rng)[0], []
        for centre, context in self._tables():
            ((real, noise),) = self.gathered(context, [(ends, pool)])
            losses.append(pair_loss(self.look_up(centre, starts), real, noise, self.settings.negatives))
        return torch.stack(losses).sum()

    def vectors(self, kind: int) -> Tensor:
        return torch.cat([F.normalize(self.look_up(own, self.nodes_of(kind))) for own in self.centres.values()], dim=1)

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        centre, context = (torch.cat(tables, dim=1) for tables in zip(*self._tables(), strict=True))
        sources = self.look_up(centre, self.nodes_of(source)) / len(self.centres)
        return self.with_prior(sources, self.look_up(context, self.nodes_of(destination)), self.sampler, destination)
