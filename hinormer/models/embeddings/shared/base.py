"""The base of the embedding methods, and their settings."""

from collections.abc import Collection, Sequence
from typing import Any, ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.config import LinkSettings, Preset, setting
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.data.walks import Walker
from hinormer.errors import UnfitError
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.self_supervised import LinearProbe
from hinormer.workspace.files import Arrays

_PROCESS_BYTES = 500 << 20


class EmbeddingSettings(LinkSettings):
    hidden_dim: int = setting(
        64, "Embedding", "The width of a node's vector.", (2, 8, 16, 32, 64, 128, 256), tuned=True, ge=2, le=2048
    )
    negatives: int = setting(
        1, "Embedding", "The weight of noise against each real pair, as a number of negative samples.",
        (1, 2, 5, 10, 20), tuned=True, ge=1, le=100,
    )  # fmt: skip
    steps: int = setting(
        30, "Embedding", "Steps in an epoch. Each draws new samples, and more on a larger graph.",
        (5, 10, 20, 30, 50, 100, 200), ge=1, le=100_000,
    )  # fmt: skip

    defaults = {"epochs": 12, "lr": 0.02, "weight_decay": 1.0, "weight_averaging": 0.0}
    link_defaults = {"weight_decay": 0.3}
    unused: ClassVar[Collection[str]] = ("label_smoothing", "mixed_precision")

    @classmethod
    def presets(cls, dataset: str) -> dict[str, Preset]:
        return {"default": Preset("One setting for all graphs, quick on a CPU. It learns from the links.", {})}

    def samples(self, graph: Graph) -> int:
        """For a step. A step changes every vector, so on a larger graph it is larger, and there are no more of them."""
        return self.batch_size if isinstance(self.batch_size, int) else max(256, graph.adjacency.nnz // 40)

    def check_graph(self, graph: Graph) -> None:
        if not graph.adjacency.nnz:
            raise UnfitError(f"This model learns from links, and {graph.name} has none.")

    def epoch_cost(self, graph: Graph) -> float:
        return self.steps * (0.002 + 1e-8 * self.hidden_dim * graph.node_count)


class Embedding(LinearProbe):
    """A subclass makes its weights in `build`, and gives `loss` and `vectors`."""

    values_per_sample = 30
    """For the memory estimate: how many vectors a step keeps for each of its samples."""

    def __init__(self, graph: Graph, train: Labelled, settings: Any, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        self.walker, self.samples = Walker.of(graph), settings.samples(graph)
        self.build()
        self.add_probe()

    def build(self) -> None:
        raise NotImplementedError

    def steps(self) -> int:
        return self.settings.steps

    def table(self, rows: int | None = None, width: int | None = None) -> nn.Parameter:
        """New vectors, by default one for each node."""
        width = width or self.settings.hidden_dim
        return nn.Parameter(torch.randn(self.graph.node_count if rows is None else rows, width) * 0.1 * width**-0.5)

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def look_up(self, table: Tensor, nodes: np.ndarray) -> Tensor:
        """[..., width]. A dead end gets the first row, and must be masked."""
        return F.embedding(self.tensor(np.maximum(nodes, 0)), table)

    def gathered(self, table: Tensor, parts: Sequence[Sequence[np.ndarray]]) -> list[tuple[Tensor, ...]]:
        """The rows for each of `parts`, in one look-up, since each look-up makes a whole table of gradients."""
        flat = [nodes for part in parts for nodes in part]
        rows = iter(self.look_up(table, np.concatenate(flat)).split([len(nodes) for nodes in flat]))
        return [tuple(next(rows) for _ in part) for part in parts]

    def nodes_of(self, kind: int) -> np.ndarray:
        return self.graph.global_ids(kind)

    def with_prior(
        self, sources: Tensor, destinations: Tensor, sampler: NegativeSampler, kind: int
    ) -> tuple[Tensor, Tensor]:
        """Link vectors for a score that was trained against noise. Such a score says how much likelier a destination
        is than as noise, so the log of that chance is added back."""
        prior = self.tensor(np.log(sampler.chances(self.nodes_of(kind)), dtype=np.float32))
        return F.pad(sources, (0, 1), value=1), torch.cat([destinations, prior[:, None]], dim=1)

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        return {
            "the size of the graph": _PROCESS_BYTES
            + 60 * graph.edge_count
            + 16 * graph.node_count * len(graph.node_types),
            # Two tables, each with its gradients, Adam's two moments and the best copy so far.
            "hidden_dim": 4 * 16 * settings.hidden_dim * graph.node_count,
            "batch_size": 4 * cls.values_per_sample * settings.hidden_dim * settings.samples(graph),
        }
