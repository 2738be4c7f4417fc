"""HERec: Heterogeneous Information Network Embedding for Recommendation (Shi et al., TKDE 2018).

Each meta-path has walks of its own, from which all nodes but those of its first type are dropped, and vectors of its
own. A node's embedding is those side by side. The recommender fuses them into e, and extends matrix factorisation:
r(u, i) = x_u · y_i + e_u · g_i + g_u · e_i. Its loss does not change the paths' vectors. It learns links against
sampled noise, where the paper fits ratings.
"""

from functools import cached_property, partial
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.links import named_relations
from hinormer.data.metapaths import TypeSequence
from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import pair_loss, walk_losses
from hinormer.models.embeddings.shared.walking import PILOT_STEPS, GuidedEmbedding, GuidedSettings
from hinormer.models.self_supervised import link_ends


class HERecSettings(GuidedSettings):
    fusion: Literal["linear", "personal", "nonlinear"] = setting(
        "personal", "Embedding", "How the recommender joins the paths: their mean, with each node's own weights, or "
        "with those and sigmoids.",
    )  # fmt: skip

    defaults = {"walk_length": 15, "window": 4}
    link_defaults = {"weight_decay": 1.0}

    def embedded(self, path: TypeSequence) -> TypeSequence:
        return path[:1]


class Fusion(nn.Module):
    """For the nodes of one type."""

    def __init__(self, kind: str, nodes: int, paths: int, width: int) -> None:
        super().__init__()
        self.kind, self.project = kind, nn.ModuleList(nn.Linear(width, width) for _ in range(paths))
        self.weights = nn.Parameter(torch.full((nodes, paths), 1 / paths), requires_grad=kind != "linear")

    def forward(self, by_path: list[Tensor], rows: Tensor) -> Tensor:
        squash = torch.sigmoid if self.kind == "nonlinear" else lambda h: h
        parts = torch.stack([squash(project(h)) for project, h in zip(self.project, by_path, strict=True)], dim=1)
        return squash((F.embedding(rows, self.weights)[..., None] * parts).sum(1))


class HERec(GuidedEmbedding):
    def build(self) -> None:
        sizes, width = [len(nodes) for nodes in self.graph.node_types], self.settings.hidden_dim
        self.centre, self.context = (nn.ParameterList(self.table(sizes[path[0]]) for path in self.paths) for _ in "cc")  # type: ignore[assignment]
        self.ends = ends if len(ends := link_ends(self.graph, self.settings)) == 2 else ()
        self.factors = nn.ParameterList(self.table(sizes[kind], 2 * width) for kind in self.ends)
        self.fusions = nn.ModuleList(
            Fusion(self.settings.fusion, sizes[kind], len(self._paths_of(kind)), width) for kind in self.ends
        )

    def _paths_of(self, kind: int) -> list[int]:
        return [number for number, path in enumerate(self.paths) if path[0] == kind]

    def filtered_walks(self, path: TypeSequence, count: int, rng: np.random.Generator) -> np.ndarray:
        """[count, walk_length] indices within the path's first type."""
        own = np.flatnonzero(np.tile(np.array(path[:-1]) == path[0], self.settings.walk_length))[
            : self.settings.walk_length
        ]
        walks = self.walks_along(path, count, own[-1] + 1, rng)[:, own]
        return np.where(walks == DEAD_END, DEAD_END, walks - self.graph.offsets[path[0]])

    @cached_property
    def samplers(self) -> list[NegativeSampler]:
        rng = np.random.default_rng(self.seed)
        visits = [self.filtered_walks(path, PILOT_STEPS * self.samples, rng) for path in self.paths]
        return [NegativeSampler(np.bincount(own[own != DEAD_END])) for own in visits]

    def path_loss(self, number: int, rng: np.random.Generator) -> Tensor:
        walks = self.filtered_walks(self.paths[number], -(-self.samples // len(self.paths)), rng)
        centres, contexts = (partial(self.look_up, tables[number]) for tables in (self.centre, self.context))
        own, sampler = self.settings, self.samplers[number]
        return walk_losses(walks, centres, contexts, sampler, sampler.draw(rng), own.window, own.negatives).mean

    def side(self, end: int, indices: np.ndarray) -> Tensor:
        """[indices, 3 width]: [x, e, g] for the users, end 0, and [y, g, e] for the items."""
        by_path = [self.look_up(self.centre[number].detach(), indices) for number in self._paths_of(self.ends[end])]
        fused = self.fusions[end](by_path, self.tensor(indices)) / self.settings.hidden_dim**0.5
        own, partner = self.look_up(self.factors[end], indices).chunk(2, dim=1)
        return torch.cat([own, partner, fused] if end else [own, fused, partner], dim=1)

    def loss(self, rng: np.random.Generator) -> Tensor:
        total = torch.stack([self.path_loss(number, rng) for number in range(len(self.paths))]).mean()
        if not self.ends:
            return total
        users, items = self.links[:, rng.integers(self.links.shape[1], size=10 * self.samples)]
        rows = self.side(1, np.r_[items, self.item_sampler.draw(rng)[0]])
        return total + pair_loss(self.side(0, users), rows[: len(items)], rows[len(items) :], self.settings.negatives)

    @cached_property
    def links(self) -> np.ndarray:
        """[2, links]: each pair once."""
        pairs = named_relations(self.graph)[self.settings.links].pairs
        return pairs[:, np.sort(np.unique(pairs, axis=1, return_index=True)[1])]

    @cached_property
    def item_sampler(self) -> NegativeSampler:
        return NegativeSampler(np.ones(len(self.factors[1])))

    def vectors(self, kind: int) -> Tensor:
        """A type that no path starts from has none."""
        none = self.centre[0].new_zeros(len(self.nodes_of(kind)), 0)
        return torch.cat([none, *(self.centre[number] for number in self._paths_of(kind))], dim=1)

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.side(0, np.arange(len(self.factors[0]))), self.side(1, np.arange(len(self.factors[1])))
