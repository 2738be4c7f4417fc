"""HetGNN: Heterogeneous Graph Neural Network (Zhang et al., KDD 2019).

Walks with restart find each node's most visited neighbours of each type. A Bi-LSTM for each type joins a node's
contents, another reads the neighbours of that type, and attention mixes those with the node's own vector. A node's
contents are its features and the mean of its neighbours'. It learns from the labels or, as in the paper,
from a skip-gram loss over walks, with negatives of the context's type.
"""

from typing import Literal

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from pydantic import model_validator
from torch import Tensor, nn

from hinormer.config import LinkSettings, setting
from hinormer.data.graph import Graph, split_by_type
from hinormer.data.walks import DEAD_END, Walker
from hinormer.errors import UnfitError
from hinormer.models.base import BaseModel
from hinormer.models.embeddings.shared.skip_gram import walk_losses
from hinormer.models.embeddings.shared.walking import WalkEmbedding
from hinormer.models.shared.settings import NetworkSettings
from hinormer.models.shared.whole_graph import WholeGraphModel

_SKIP_GRAM_STEPS = 10
_BLOCK = 8192


class HetGNNSettings(NetworkSettings, LinkSettings):
    loss: Literal["labels", "skip-gram"] = setting(
        "labels", "Network", "Learn from the labels, or from walks alone and leave classes to a linear probe."
    )
    layers: int = setting(1, "Network", "Always 1: the walks set how far it sees.", (1,), ge=1, le=1)
    neighbours: int = setting(
        6, "Walks", "The most visited nodes kept, of each type.", (2, 4, 6, 10, 20), tuned=True, ge=1, le=100
    )
    walk_length: int = setting(100, "Walks", "Steps from each node.", (30, 100, 300), ge=1, le=2000)
    restart: float = setting(0.5, "Walks", "The chance of going back to the start.", (0.1, 0.3, 0.5), ge=0, lt=1)

    window: int = setting(
        4, "Walks", "With skip-gram: how far apart two nodes still count as near.", (2, 4, 6), ge=1, le=20
    )
    negatives: int = setting(1, "Walks", "With skip-gram: negative samples for each pair.", (1, 2, 5), ge=1, le=100)

    link_needs = {"loss": "skip-gram"}
    link_defaults = {"loss": "skip-gram"}
    defaults = {"epochs": 16, "batch_size": 256}
    by_dataset = {
        "demo": {"input_gain": 10.0, "dropout": 0.3, "hidden_dim": 128},
        "dblp": {"features": "target", "walk_length": 300, "neighbours": 2, "batch_size": 64, "lr": 0.03},
        "imdb": {"features": "target"},
        "freebase": {"dropout": 0.7, "weight_decay": 3.0},
        "aminer": {"weight_decay": 3.0},
    }
    paper = {"hidden_dim": 128, "batch_size": 200, "walk_length": 30, "neighbours": 10, "epochs": 50, "patience": 10}

    @model_validator(mode="after")
    def _even_width(self) -> "HetGNNSettings":
        if self.hidden_dim % 2:
            raise ValueError("hidden_dim must be even, since each direction of an LSTM gives half")
        return self

    def samples(self, graph: Graph) -> int:
        """Walks for a step of skip-gram."""
        return max(8, (self.batch_size if isinstance(self.batch_size, int) else 256) // 4)

    def check_graph(self, graph: Graph) -> None:
        if self.loss == "skip-gram" and not graph.adjacency.nnz:
            raise UnfitError(f"Skip-gram learns from links, and {graph.name} has none.")


def most_visited(graph: Graph, settings: HetGNNSettings, rng: np.random.Generator) -> np.ndarray:
    """[targets, types, neighbours] indices, the most visited first. Too few are repeated, and none is `DEAD_END`.

    For skip-gram, every node has a row.
    """
    first, last = graph.offsets[[0, -1] if settings.loss == "skip-gram" else [graph.target_type, graph.target_type + 1]]
    count, most = last - first, settings.neighbours
    here = starts = np.arange(first, last, dtype=np.int32)
    visits = np.empty((count, settings.walk_length), np.int32)
    for step in range(settings.walk_length):
        visits[:, step] = here = Walker.of(graph).step(here, rng)
        here = np.where(rng.random(count) < settings.restart, starts, here)
    owners, steps = np.nonzero((visits != DEAD_END) & (visits != starts[:, None]))
    counted = sp.csr_array((np.ones(len(owners)), (owners, visits[owners, steps])), (count, graph.node_count)).tocoo()
    types, indices = graph.locate(counted.col)
    group = counted.row * len(graph.node_types) + types
    ranked = np.append(indices[np.lexsort((rng.random(len(group)), -counted.data, group))], DEAD_END)
    sizes = np.bincount(group, minlength=count * len(graph.node_types))[:, None]
    places = np.where(sizes > 0, sizes.cumsum(0) - sizes + np.arange(most) % np.maximum(sizes, 1), -1)
    return ranked[places].reshape(count, -1, most).astype(np.int32)


class HetGNN(WholeGraphModel):
    def build(self) -> None:
        if "neighbours" not in self.artifacts:
            self.artifacts["neighbours"] = most_visited(self.graph, self.settings, np.random.default_rng(self.seed))
        width = self.settings.hidden_dim
        self.contents, self.gather = (
            nn.ModuleList(
                nn.LSTM(width, width // 2, batch_first=True, bidirectional=True) for _ in self.graph.node_types
            )
            for _ in range(2)
        )
        self.score = nn.Linear(2 * width, 1, bias=False)

    @classmethod
    def variant(cls, settings: HetGNNSettings, level: str) -> type[BaseModel]:
        return SkipGramHetGNN if settings.loss == "skip-gram" else cls

    def embed_rows(self, rows: Tensor) -> Tensor:
        return self.encode(rows, {self.graph.target_type: rows})

    def encode(self, rows: Tensor, by_type: dict[int, Tensor]) -> Tensor:
        """[rows, width]. `rows` are those of the table of neighbours, and `by_type` holds the same nodes as indices."""
        x = self.inputs()
        contents = list(zip(self.by_type(x), self.by_type(self.neighbour_mean(x)), strict=True))
        chosen = self.placed("neighbours", lambda on: torch.from_numpy(self.artifacts["neighbours"]).long().to(on))[
            rows
        ]

        def encoded(number: int, indices: Tensor) -> Tensor:
            distinct, which = indices.unique(return_inverse=True)
            sequence = torch.stack([part.index_select(0, distinct) for part in contents[number]], dim=1)
            return F.embedding(which, self.contents[number](self.drop(sequence))[0].mean(1))

        own = torch.cat([encoded(number, indices) for number, indices in by_type.items() if len(indices)])
        parts = [own]
        for number, (lstm, nodes) in enumerate(zip(self.gather, self.graph.node_types, strict=True)):
            parts.append(lstm(encoded(number, chosen[:, number].clamp(min=0)))[0].mean(1) if len(nodes) else own)
        stacked = torch.stack(parts, dim=1)
        scores = F.leaky_relu(self.score(torch.cat([own[:, None].expand_as(stacked), stacked], dim=2)))
        weights = scores.masked_fill(F.pad(chosen[:, :, :1] == DEAD_END, (0, 0, 1, 0)), -torch.inf).softmax(1)
        self.type_weights = weights.detach()[..., 0]
        return (weights * stacked).sum(1)

    def path_weights(self, index: int) -> dict[str, float]:
        self.embed_rows(torch.tensor([index]))
        names = ["itself", *(f"its {name} neighbours" for name in self.graph.type_names)]
        return dict(zip(names, self.type_weights[0].tolist(), strict=True))


class SkipGramHetGNN(WalkEmbedding):
    typed_noise = True

    def build(self) -> None:
        self.network = HetGNN(self.graph, self.train_labels, self.settings, self.seed, self.artifacts)

    def steps(self) -> int:
        return _SKIP_GRAM_STEPS

    def walks(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.walker.uniform(count, 2 * self.settings.window + 2, rng)

    def centres(self, nodes: np.ndarray) -> Tensor:
        distinct, which = np.unique(np.maximum(nodes, 0), return_inverse=True)
        by_type = dict(enumerate(map(self.tensor, split_by_type(distinct, self.graph.offsets))))
        return self.look_up(self.network.encode(self.tensor(distinct), by_type), which)

    def loss(self, rng: np.random.Generator) -> Tensor:
        # A node has one vector, as centre and as context, and it is costly: so each is encoded once.
        walks, pool, own = self.walks(self.samples, rng), self.sampler.draw(rng), self.settings
        nodes = np.unique(np.r_[walks.ravel(), pool.ravel()])
        table = self.centres(nodes)

        def vectors(chosen: np.ndarray) -> Tensor:
            return self.look_up(table, np.searchsorted(nodes, chosen))

        return walk_losses(walks, vectors, vectors, self.sampler, pool, own.window, own.negatives).mean

    def vectors(self, kind: int) -> Tensor:
        nodes = self.nodes_of(kind)
        blocks = [self.centres(block) for block in np.array_split(nodes, 1 + len(nodes) // _BLOCK) if len(block)]
        return torch.cat([self.network.score.weight.new_zeros(0, self.settings.hidden_dim), *blocks])

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        return self.with_prior(self.vectors(source), self.vectors(destination), self.sampler, destination)
