"""HeGAN: Adversarial Learning on Heterogeneous Information Networks (Hu et al., KDD 2019).

The discriminator says σ(u M_r v), and learns to accept edges, and to refuse both edges under a wrong relation and
made-up neighbours. The generator makes those as f(z), with z from N(u M_r, σ²I) in weights of its own, and learns to
have them accepted. As the authors' do, both start from vectors trained before, here by DeepWalk. Both move in every
step, and not by turns. The embedding is the discriminator's.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of
from hinormer.errors import UnfitError
from hinormer.models.embeddings.deepwalk import DeepWalk, DeepWalkSettings
from hinormer.models.embeddings.shared.base import EmbeddingSettings
from hinormer.models.embeddings.shared.by_relation import RelationEmbedding


class HeGANSettings(EmbeddingSettings):
    sigma: float = setting(
        1.0, "Embedding", "The spread of the generator's noise.", (0.1, 0.3, 1.0), tuned=True, ge=0, le=100
    )
    warm_up: int = setting(
        240, "Embedding", "Steps of DeepWalk that it starts from.", (30, 120, 240, 480), ge=1, le=100_000
    )

    defaults = {"lr": 1e-3, "epochs": 8, "steps": 20, "weight_decay": 0.0}
    unused = (*EmbeddingSettings.unused, "negatives")

    def check_graph(self, graph: Graph) -> None:
        super().check_graph(graph)
        if len(relations_of(graph)) < 2:
            raise UnfitError(f"This model tells relations apart, and {graph.name} has only one.")


class HeGAN(RelationEmbedding):
    def build(self) -> None:
        width = self.settings.hidden_dim
        self.judged, self.made = (nn.Parameter(torch.zeros(self.graph.node_count, width)) for _ in range(2))
        self.judging, self.making = (nn.Parameter(torch.eye(width).repeat(len(self.relations), 1, 1)) for _ in range(2))
        self.generate = nn.Sequential(nn.Linear(width, width), nn.LeakyReLU(0.2))

    def pretrain(self, run_epoch: Callable[[Any], object]) -> None:
        if "start" not in self.artifacts:
            given = {"hidden_dim": self.settings.hidden_dim, "epochs": 1, "steps": self.settings.warm_up}
            walked = DeepWalk(
                self.graph, self.train_labels, DeepWalkSettings.resolve("default", "", given), self.seed, {}
            )
            run_epoch(walked)
            both = walked.centre.detach() + walked.context.detach()
            self.artifacts["start"] = (both - both.mean(0)).numpy() / 2
        for table in (self.judged, self.made):
            table.detach().copy_(torch.tensor(self.artifacts["start"]))

    def loss(self, rng: np.random.Generator) -> Tensor:
        draws, count, losses = list(self.draws(rng)), len(self.relations), []
        judged, made = (
            self.gathered(self.judged, [d[:2] for d in draws]),
            self.gathered(self.made, [d[:1] for d in draws]),
        )
        for right, ((starts, ends), (own,)) in enumerate(zip(judged, made, strict=True)):
            wrong = (right + rng.integers(1, count)) % count
            fakes = self.generate(own @ self.making[right] + self.settings.sigma * torch.randn_like(own))
            asked = starts @ self.judging[right]
            accepted = (asked * ends, asked.detach() * fakes)
            refused = (starts @ self.judging[wrong] * ends, asked * fakes.detach())
            losses += [F.softplus(-x.sum(1)).mean() for x in accepted] + [F.softplus(x.sum(1)).mean() for x in refused]
        return torch.stack(losses).sum() / count

    def vectors(self, kind: int) -> Tensor:
        return self.look_up(self.judged, self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.vectors(source) @ self.judging[self.predicted_relation], self.vectors(destination)
