"""DHNE: Structural Deep Embedding for Hyper-Networks (Tu et al., AAAI 2018).

A hyperedge joins nodes of three types. Each type's autoencoder embeds a node from its row of A, which counts the
hyperedges that two nodes share, and is judged on that row's non-zero entries. A network then scores a whole triple,
σ(w · σ(W_a x_a + W_b x_b + W_c x_c)), against one with a member swapped for noise. Hyperedges are sampled from events,
and tanh is the hidden activation, as in the authors' program.
"""

from functools import cached_property
from itertools import permutations

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.metapaths import sample_tree
from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.base import Embedding
from hinormer.models.embeddings.shared.events import EventSettings
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.self_supervised import link_ends
from hinormer.nn.ops import SparseMatrix

_DRAWS_PER_EVENT = 8


class DHNESettings(EventSettings):
    alpha: float = setting(
        1.0, "Embedding", "The weight of the autoencoders' loss.", (0.0, 0.1, 1.0, 10.0), tuned=True, ge=0, le=1000
    )

    defaults = {"lr": 0.01, "steps": 20}


class DHNE(Embedding):
    def build(self) -> None:
        graph, width, tree = self.graph, self.settings.hidden_dim, self.settings.tree(self.graph)
        root, *members = tree
        self.kinds = list(dict.fromkeys([*link_ends(graph, self.settings), *members, root]))[:3]
        if "hyperedges" not in self.artifacts:
            events = sample_tree(
                graph, tree, _DRAWS_PER_EVENT * len(graph.node_types[root]), np.random.default_rng(self.seed)
            )
            triples = events[:, [list(tree).index(kind) for kind in self.kinds]]
            self.artifacts["hyperedges"] = np.unique(triples[(triples != DEAD_END).all(1)], axis=0)
        self.hyperedges = self.artifacts["hyperedges"]
        pairs = np.vstack([self.hyperedges[:, pair] for pair in permutations(range(3), 2)]).T
        shared = sp.csr_array((np.ones(pairs.shape[1], np.float32), tuple(pairs)), (graph.node_count,) * 2)
        self.rows = sp.csr_array(shared / np.maximum(shared.max(1).toarray(), 1)[:, None])
        self.encoders = nn.ParameterList(self.table() for _ in range(3))
        self.decoders = nn.ParameterList(self.table() for _ in range(3))
        self.biases = nn.Parameter(torch.zeros(3, width))
        self.score = nn.Sequential(nn.Linear(3 * width, width), nn.Tanh(), nn.Linear(width, 1))

    @cached_property
    def sampler(self) -> NegativeSampler:
        return NegativeSampler(
            np.bincount(self.hyperedges.ravel(), minlength=self.graph.node_count), self.graph.offsets
        )

    def vectors(self, kind: int) -> Tensor:
        """The other types have none."""
        nodes = self.nodes_of(kind)
        if kind not in self.kinds:
            return self.biases.new_zeros(len(nodes), 0)
        place, rows = self.kinds.index(kind), self.placed(f"rows {kind}", lambda on: SparseMatrix(self.rows[nodes], on))
        return torch.tanh(rows @ self.encoders[place] + self.biases[place])

    def loss(self, rng: np.random.Generator) -> Tensor:
        real = self.hyperedges[rng.integers(len(self.hyperedges), size=self.samples)]
        fake, swapped = real.copy(), (np.arange(len(real)), rng.integers(3, size=len(real)))
        fake[swapped] = self.sampler.draw(rng, len(real))[self.kinds].T[swapped]
        members, rebuilding = [], self.biases.new_zeros(())
        for place, kind in enumerate(self.kinds):
            members.append(
                x := self.look_up(self.vectors(kind), np.r_[real[:, place], fake[:, place]] - self.graph.offsets[kind])
            )
            # Another member of the same hyperedge is a non-zero entry of this one's row.
            other = real[swapped[0], (place + rng.integers(1, 3, len(real))) % 3]
            rebuilt = (x[: len(real)] * self.look_up(self.decoders[place], other)).sum(1).sigmoid()
            rebuilding = rebuilding + F.mse_loss(rebuilt, self.tensor(self.rows[real[:, place], other]).float())
        yes, no = self.score(torch.cat(members, dim=1)).chunk(2)
        return (F.softplus(-yes) + self.settings.negatives * F.softplus(no)).mean() + self.settings.alpha * rebuilding

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        """A pair is no triple, and each type has its own space. So a destination stands for the sources that share its
        hyperedges, and the score is the sum of their cosines with this one."""
        own = self.vectors(source)
        sources = F.normalize(own - own.mean(0))
        shared = self.rows[self.nodes_of(destination)][:, self.nodes_of(source)]
        return sources, SparseMatrix(shared, self.device) @ sources
