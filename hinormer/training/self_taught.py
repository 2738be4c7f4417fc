"""Training a model that learns from the graph alone. After each epoch it is judged, by a probe or on links."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hinormer.data.graph import Graph
from hinormer.data.links import named_relations
from hinormer.data.split import Labelled
from hinormer.models.base import BaseModel, Batch, Output
from hinormer.tasks.evaluation.links import LinkEvaluator, LinkVectors
from hinormer.tasks.evaluation.logistic import MOST_ROWS, fit_logistic
from hinormer.training.loop import Loop, Verdict, judge_logits
from hinormer.training.loss import Loss

_PROBE_STRENGTHS = (0.003, 0.03, 0.3)


def link_ends(graph: Graph, settings: Any) -> tuple[int, ...]:
    """The types at the two ends of the links to predict. Without any, the target type alone."""
    if not settings.task:
        return (graph.target_type,)
    return graph.target_type, graph.type_number(named_relations(graph)[settings.links].target)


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
    def scorer(self) -> LinkVectors:
        both = self.eval().link_vectors(*link_ends(self.graph, self.settings))
        return LinkVectors(*(vectors.detach().cpu().numpy() for vectors in both))


class LinearProbe(SelfSupervised):
    """Its classes come from a linear probe, which is fitted on its embeddings and never changes them."""

    probe: Tensor

    def add_probe(self) -> None:
        with torch.no_grad():
            width = self.eval().vectors(self.graph.target_type).shape[1]
        self.register_buffer("probe", torch.zeros(width + 1, len(self.graph.target.classes)))

    def batches(self, nodes: np.ndarray) -> Iterator[Batch]:
        yield Batch(nodes)

    def forward(self, batch: Batch) -> Output:
        h = self.vectors(self.graph.target_type)[torch.tensor(batch.nodes)]
        return Output(h @ self.probe[:-1] + self.probe[-1], h)


class SelfTrainer(Loop):
    def __init__(self, model: SelfSupervised, judge: Callable[[], Verdict]) -> None:
        super().__init__(model, model.seed, model.steps())
        self._taught, self.judge = model, judge  # type: ignore[method-assign]

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        for _ in range(self.step_count):
            with self.precision():
                loss = self._taught.loss(rng)
            loss.backward()
            yield loss.detach()


def by_links(model: SelfSupervised, judge: LinkEvaluator) -> Callable[[], Verdict]:
    def verdict() -> Verdict:
        vectors = model.scorer()
        if not all(np.isfinite(each).all() for each in vectors):
            return Verdict(np.nan, 0, 0)
        outcome = judge(vectors)
        return Verdict(outcome.loss, *list(outcome.scores().values())[:2])

    return verdict


def by_probe(model: LinearProbe, validation: Labelled) -> Callable[[], Verdict]:
    """Fit the probe on the training labels, with the regularisation that has the lowest validation loss."""
    known, several = model.known, model.graph.target.multilabel
    rows = np.sort(np.random.default_rng(0).permutation(len(known.nodes))[:MOST_ROWS])
    loss = Loss(known, several, model.settings, torch.device("cpu"))

    def verdict() -> Verdict:
        vectors = model.vectors(model.graph.target_type).detach().cpu().numpy()
        if not np.isfinite(vectors).all():
            return Verdict(np.nan, 0, 0)
        own, tried = vectors[known.nodes[rows]], []
        centre, scale = own.mean(0), own.std(0).mean() + 1e-12
        for strength in _PROBE_STRENGTHS:
            weight, bias = fit_logistic(
                (own - centre) / scale, known.labels[rows], several, strength, model.settings.class_balance
            )
            probe = torch.tensor(np.vstack([weight / scale, bias - centre / scale @ weight]), dtype=torch.float32)
            logits = torch.from_numpy(vectors[validation.nodes]) @ probe[:-1] + probe[-1]
            tried.append((judge_logits(logits, validation, loss), probe))
        best, probe = min(tried, key=lambda pair: pair[0].loss)
        model.probe.copy_(probe)
        return best

    return verdict
