"""From logits to probabilities that come true as often as they say.

First, what the loss put in is taken out: the class weights and the label smoothing. What then remains wrong (`paper`'s
logits have length 1, and a model that stops early has not learned its weights in full) is fitted by bias-corrected
temperature scaling (Guo et al., 2017; Alexandari et al., 2020). None of it changes a prediction.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from hinormer.evaluation.balance import class_shares, class_weights, outnumbered, smoothing_floors
from hinormer.graph.graph import Target
from hinormer.graph.split import Split

_MOST_VALUES = 400_000
_LOG_SCALES = (-4, 6)
# The usual size of a class's bias, over the log of how far it is outnumbered.
_BIAS_SPREAD = 0.15
# What a training node counts beside a validation node, where it counts at all.
_TRAINING_WEIGHT = 0.25
# The log-likelihood that validation may lose by that: chance exceeds it once in twenty times, with two classes.
_TOLERANCE = 3.0


def _log_probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    if multilabel:
        return -np.logaddexp(0, -logits)
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@dataclass(frozen=True)
class Calibration:
    """Its fields are keys of a run's metrics. Each list is [classes]."""

    logit_offsets: list[float]
    smoothing_floors: list[float]
    logit_scale: float
    logit_biases: list[float]

    @classmethod
    def stored_in(cls, metrics: Mapping[str, Any]) -> "Calibration | None":
        names = [field.name for field in fields(cls)]
        return cls(*(metrics[name] for name in names)) if all(name in metrics for name in names) else None

    def unweighted(self, logits: np.ndarray, multilabel: bool) -> np.ndarray:
        """[..., classes]: as if training had had neither class weights nor label smoothing."""
        logits = logits + np.array(self.logit_offsets, logits.dtype)
        log_chance = _log_probabilities(logits, multilabel)
        with np.errstate(divide="ignore"):
            log_floors = np.log(np.array(self.smoothing_floors, logits.dtype))
        # Subtracting the floor would leave nothing at or below it. This halves a chance there, and keeps the order.
        return (logits if multilabel else log_chance) - np.logaddexp(0, 2 * (log_floors - log_chance))

    def probabilities(self, logits: np.ndarray, multilabel: bool) -> np.ndarray:
        """[..., classes]."""
        scaled = self.unweighted(logits, multilabel) * self.logit_scale + np.array(self.logit_biases, logits.dtype)
        return np.exp(_log_probabilities(scaled, multilabel))


def calibrate(
    logits: np.ndarray, target: Target, split: Split, class_balance: float | str, label_smoothing: float
) -> Calibration:
    """For `logits` [targets, classes] that were trained with these two settings. It reads no test label."""
    from scipy.optimize import minimize

    multilabel, train, count = target.multilabel, target.labels[split.train], logits.shape[1]
    offsets = -np.log(class_weights(train, multilabel, class_balance))
    floors = smoothing_floors(train, multilabel, label_smoothing)
    start = Calibration(offsets.tolist(), floors.tolist(), 1.0, [0.0] * count)

    rng = np.random.default_rng(0)
    validation, training = (rng.permutation(n)[: _MOST_VALUES // count] for n in (split.validation, split.train))
    nodes = np.r_[validation, training]
    # The scale turns about the classes' shares, which are what a model that knows nothing should show.
    shares, prior = class_shares(train), -np.log(outnumbered(train, multilabel))
    evidence = start.unweighted(logits[nodes].astype(np.float64), multilabel) - prior
    # Platt's softened targets: a small validation set with no errors must not yield certainty.
    doubt = 2 / (len(validation) + 2)
    soft = target.labels[nodes] * (1 - doubt) + doubt * (shares if multilabel else shares / shares.sum())
    # Classes of equal size get no bias, so among them the prediction stays the likeliest.
    spreads = _BIAS_SPREAD * np.abs(prior)

    def loss(parameters: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Over the first len(`weights`) of `nodes`, with its gradient. `parameters` are the log scale, and the biases.

        The biases are in units of `spreads`. Their prior has heavy tails, since logits of length 1 need large ones.
        """
        scaled, biases = np.exp(parameters[0]) * evidence[: len(weights)], parameters[1:]
        wanted, fitted = soft[: len(weights)], scaled + prior + spreads * biases
        log_chance = _log_probabilities(fitted, multilabel)
        each = (1 - wanted) * fitted - log_chance if multilabel else -wanted * log_chance
        error, tail = weights[:, None] * (np.exp(log_chance) - wanted), 1 + biases**2 / 2
        gradient = np.r_[(error * scaled).sum(), spreads * error.sum(0) + biases / tail]
        return weights @ each.sum(1) + np.log(tail).sum(), gradient

    def fit(weights: np.ndarray) -> np.ndarray:
        bounds = [_LOG_SCALES, *[(None, None)] * count]
        return minimize(loss, np.zeros(count + 1), (weights,), "L-BFGS-B", jac=True, bounds=bounds).x

    # A rare class has too few validation nodes to fit to. Training nodes help, unless the model has memorised them.
    held_out = np.ones(len(validation))
    alone, pooled = fit(held_out), fit(np.r_[held_out, np.full(len(training), _TRAINING_WEIGHT)])
    best = pooled if loss(pooled, held_out)[0] < loss(alone, held_out)[0] + _TOLERANCE else alone
    scale = float(np.exp(best[0]))
    return replace(start, logit_scale=scale, logit_biases=((1 - scale) * prior + spreads * best[1:]).tolist())
