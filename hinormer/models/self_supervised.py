"""The bases of the models that learn from the graph alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hinormer.data.graph import Graph
from hinormer.data.links import named_relations
from hinormer.models.base import BaseModel, Batch, Output
from hinormer.workspace.files import Arrays


def link_ends(graph: Graph, settings: Any) -> tuple[int, ...]:
    """The types at the two ends of the links to predict. Without any, the target type alone."""
    edges = named_relations(graph).get(settings.links)
    return graph.target_type, *([] if edges is None else [graph.type_number(edges.target)])


class SelfSupervised(BaseModel):
    def steps(self) -> int:
        """In an epoch."""
        raise NotImplementedError

    def loss(self, rng: np.random.Generator) -> Tensor:
        """Of one step, on a sample that it draws."""
        raise NotImplementedError

    def vectors(self, kind: int) -> Tensor:
        """[nodes of that type, width]: their embeddings."""
        raise NotImplementedError

    def link_vectors(self, source: int, destination: int) -> tuple[Tensor, Tensor]:
        """[nodes of the type, any width] for each of two types. The higher their dot product, the likelier a link."""
        return self.vectors(source), self.vectors(destination)

    @torch.no_grad()
    def all_embeddings(self) -> Arrays:
        names = ("embeddings" + f".{n}" * (n != self.graph.target_type) for n in range(len(self.graph.node_types)))
        return {name: self.eval().vectors(kind).detach().cpu().numpy() for kind, name in enumerate(names)}

    @torch.no_grad()
    def scorer(self) -> list[np.ndarray]:
        """`link_vectors` for the links that its settings name."""
        both = self.eval().link_vectors(*link_ends(self.graph, self.settings))
        return [vectors.detach().cpu().numpy() for vectors in both]


class LinearProbe(SelfSupervised):
    """Its predictions come from a linear probe, which is fitted on its embeddings and never changes them."""

    probe: Tensor

    def add_probe(self) -> None:
        with torch.no_grad():
            width = self.eval().vectors(self.graph.target_type).shape[1]
        self.register_buffer("probe", torch.zeros(width + 1, self.out_channels))

    def batches(self, nodes: np.ndarray) -> Iterator[Batch]:
        yield Batch(nodes)

    def forward(self, batch: Batch) -> Output:
        h = self.vectors(self.graph.target_type)[torch.tensor(batch.nodes)]
        return Output(h @ self.probe[:-1] + self.probe[-1], h)
