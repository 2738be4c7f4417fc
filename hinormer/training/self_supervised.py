"""Training a model that learns from the graph alone. After each epoch it is judged, by a probe or on links."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from hinormer.data.split import Labelled
from hinormer.models.self_supervised import LinearProbe, SelfSupervised
from hinormer.tasks.evaluation.links import LinkEvaluator, LinkVectors
from hinormer.tasks.evaluation.logistic import MOST_ROWS, fit_logistic
from hinormer.training.loop import EvalResult, Loop, judge_logits
from hinormer.training.loss import Loss

_PROBE_STRENGTHS = (0.003, 0.03, 0.3)


class SelfSupervisedTrainer(Loop):
    def __init__(self, model: SelfSupervised, judge: Callable[[], EvalResult]) -> None:
        super().__init__(model, model.seed, model.steps())
        self._taught, self.judge = model, judge  # type: ignore[method-assign]

    def gradients(self, rng: np.random.Generator) -> Iterator[Tensor]:
        for _ in range(self.step_count):
            with self.precision():
                loss = self._taught.loss(rng)
            loss.backward()
            yield loss.detach()


def by_links(model: SelfSupervised, judge: LinkEvaluator) -> Callable[[], EvalResult]:
    def verdict() -> EvalResult:
        vectors = LinkVectors(*model.scorer())
        if not all(np.isfinite(each).all() for each in vectors):
            return EvalResult(np.nan, 0, 0)
        outcome = judge(vectors)
        return EvalResult(outcome.loss, *list(outcome.scores().values())[:2])

    return verdict


def by_probe(model: LinearProbe, validation: Labelled) -> Callable[[], EvalResult]:
    """Fit the probe on the training labels, with the regularisation that has the lowest validation loss."""
    known, several = model.train_labels, model.graph.target.multilabel
    rows = np.sort(np.random.default_rng(0).permutation(len(known.nodes))[:MOST_ROWS])
    loss = Loss(known, several, model.settings, torch.device("cpu"))

    def verdict() -> EvalResult:
        vectors = model.vectors(model.graph.target_type).detach().cpu().numpy()
        if not np.isfinite(vectors).all():
            return EvalResult(np.nan, 0, 0)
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
