"""BHIN2vec: Balancing the Type of Relation in Heterogeneous Information Network (Lee et al., CIKM 2019).

A pair's score is Σ σ(r) ⊙ q_u ⊙ q_v, with a gate r for each pair of types. Each hop and pair of types is a task, whose
inverse training ratio I is its loss over the mean of all. Walks choose the next type by a stochastic matrix P, which
descends Σ_k |P^k - (U^k + alpha (I_k - 1))|², where U is the uniform one. So they favour what is least learned.
"""

from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.metapaths import steps_of
from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import WalkLosses
from hinormer.models.embeddings.shared.walking import WalkEmbedding, WalkSettings

_LEAST_CHANCE = 1e-3


class BHIN2VecSettings(WalkSettings):
    alpha: float = setting(
        0.1,
        "Walks",
        "How far walks lean towards what is least learned.",
        (0.0, 0.05, 0.1, 0.2, 0.5),
        tuned=True,
        ge=0,
        le=1,
    )
    balance_lr: float = setting(0.25, "Walks", "How quickly they do.", (0.025, 0.25, 1.0), gt=0, le=10)

    defaults = {"window": 5}


class BHIN2Vec(WalkEmbedding):
    typed_noise = True
    uniform: Tensor
    transitions: Tensor

    def build(self) -> None:
        types = len(self.graph.node_types)
        self.centre, self.gates = self.table(), nn.Parameter(torch.randn(types, types, self.settings.hidden_dim))
        joined = torch.zeros(types, types)
        joined[tuple(zip(*steps_of(self.graph), strict=True))] = 1
        self.register_buffer("uniform", F.normalize(joined, p=1), persistent=False)
        self.register_buffer("transitions", self.uniform.clone())

    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        walker, chances = self.walker, self.transitions.cpu().numpy()

        def move(so_far: np.ndarray) -> np.ndarray:
            return walker.step_by_type(so_far[:, -1], chances[walker.types[so_far[:, -1]]], rng)

        return walker.walk(walker.starts(count, rng), self.settings.walk_length, move)

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(np.ones(self.graph.node_count), self.graph.offsets)

    # A centre holds a gated copy for each type, and a context fills its own type's place, so the score is a product.

    def centres(self, nodes: np.ndarray) -> Tensor:
        gates = self.look_up(self.gates.sigmoid().flatten(1), self.walker.types[nodes])
        return (gates.unflatten(-1, self.gates.shape[1:]) * self.look_up(self.centre, nodes)[..., None, :]).flatten(-2)

    def contexts(self, nodes: np.ndarray) -> Tensor:
        place = F.one_hot(self.tensor(self.walker.types[nodes]), len(self.gates))
        return (place[..., None] * self.look_up(self.centre, nodes)[..., None, :]).flatten(-2)

    def vectors(self, kind: int) -> Tensor:
        return self.look_up(self.centre, self.nodes_of(kind))

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.vectors(source) * self.gates[source, destination].sigmoid(), self.vectors(destination)

    def loss(self, rng: np.random.Generator) -> Tensor:
        losses = self.losses(walks := self.walks(self.samples, rng), rng)
        self.balance(self.task_losses(walks, losses))
        return losses.mean

    def task_losses(self, walks: np.ndarray, losses: WalkLosses) -> Tensor:
        """[hops, types, types]. NaN for a task that these walks do not hold."""
        types, count, tasks = self.walker.types[walks], len(self.gates), []
        real, noise = losses.real.cpu().numpy(), losses.noise.cpu().numpy()
        for hop in range(1, min(self.settings.window + 1, walks.shape[1])):
            rows, places = np.nonzero(walks[:, hop:] != DEAD_END)
            task = types[rows, places] * count + (ends := types[rows, places + hop])
            each = real[rows, places, places + hop] + self.settings.negatives * noise[rows, places, ends]
            tasks.append([np.bincount(task, weights, count**2) for weights in (each, None)])
        sums, sizes = torch.tensor(np.array(tasks)).to(self.uniform).unbind(1)
        return (sums / sizes).view(-1, count, count)

    def balance(self, tasks: Tensor) -> None:
        def powers(matrix: Tensor) -> Tensor:
            return torch.stack([matrix.matrix_power(hop + 1) for hop in range(len(tasks))])

        even, chances = powers(self.uniform), self.transitions.clone().requires_grad_()
        ratios = (tasks / tasks.nanmean()).nan_to_num(1)
        wanted = F.normalize((even + self.settings.alpha * (ratios - 1)).clamp(min=0) * (even > 0), p=1, dim=2)
        (powers(chances) - wanted)[even > 0].square().mean().backward()
        assert chances.grad is not None
        moved = (self.transitions - self.settings.balance_lr * chances.grad).clamp(min=_LEAST_CHANCE)
        self.transitions.copy_(F.normalize(moved * (self.uniform > 0), p=1))
