"""From logits to probabilities that come true as often as they say.

First, what the loss put in is taken out: the class weights and the label smoothing. What then remains wrong is fitted:
`paper`'s logits have length 1, and a model that stops early has not learned its weights in full. The fit is temperature
scaling (Guo et al., 2017) with, for each rarer class, a bias and a curve of three rising pieces, which a prior keeps
straight until the labels say otherwise. None of it changes a prediction.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any

import numpy as np

from hinormer.data.graph import Target
from hinormer.data.split import Split
from hinormer.tasks.evaluation.balance import class_shares, class_weights, outnumbered, smoothing_floors

_MOST_VALUES = 400_000
_MOST_LOG_SCALE = 8.0
# The usual sizes of a class's bias and of its log slopes, over the log of how far it is outnumbered.
_BIAS_SPREAD, _SLOPE_SPREAD = 0.15, 0.07
_MOST_SLOPE_SPREADS = 20
_PIECES = 3
_MOST_STEPS = 100
# What a training node counts beside a validation node, where it counts at all.
_TRAINING_WEIGHT = 0.25
# About how many of a class's training nodes a model explains by chance.
_OPTIMISM = 10
# The log-likelihood that validation may lose by that, which chance seldom exceeds.
_TOLERANCE = 3.0


def _log_probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    if multilabel:
        return -np.logaddexp(0, -logits)
    shifted = logits - logits.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def _pieces(values: np.ndarray, knots: np.ndarray) -> Iterator[np.ndarray]:
    """`values` [..., classes], held within each stretch between `knots` [pieces - 1, classes] in turn."""
    return (np.clip(values, low, high) for low, high in pairwise([None, *knots, None]))


@dataclass(frozen=True)
class Calibration:
    """Its fields are keys of a run's metrics."""

    logit_offsets: list[float]
    """[classes]: minus the log of the class weights."""
    smoothing_floors: list[float]
    logit_scale: float
    logit_knots: list[list[float]]
    """[pieces - 1, classes]."""
    logit_slopes: list[list[float]]
    """[pieces, classes], as multiples of the scale."""
    logit_biases: list[float]

    @classmethod
    def stored_in(cls, metrics: Mapping[str, Any]) -> "Calibration | None":
        names = [field.name for field in fields(cls)]
        return cls(*(metrics[name] for name in names)) if all(name in metrics for name in names) else None

    def unweighted(self, logits: np.ndarray, multilabel: bool) -> np.ndarray:
        """[..., classes]: as if training had had neither class weights nor label smoothing."""
        logits = logits + self.logit_offsets
        log_chance = _log_probabilities(logits, multilabel)
        with np.errstate(divide="ignore"):
            log_floors = np.log(self.smoothing_floors)
        # Subtracting the floor would leave nothing at or below it. This halves a chance there, and keeps the order.
        return (logits if multilabel else log_chance) - np.logaddexp(0, 2 * (log_floors - log_chance))

    def probabilities(self, logits: np.ndarray, multilabel: bool) -> np.ndarray:
        """[..., classes]."""
        pieces = _pieces(self.unweighted(logits, multilabel), np.array(self.logit_knots))
        bent = sum(piece * slopes for piece, slopes in zip(pieces, np.array(self.logit_slopes), strict=True))
        fitted = np.array(self.logit_biases) + self.logit_scale * bent
        return np.exp(_log_probabilities(fitted, multilabel)).astype(logits.dtype)


def calibrate(
    logits: np.ndarray, target: Target, split: Split, class_balance: float | str, label_smoothing: float
) -> Calibration:
    """For `logits` [targets, classes] that were trained with these two settings. It reads no test label."""
    multilabel, train = target.multilabel, target.labels[split.train]
    offsets = -np.log(class_weights(train, multilabel, class_balance))
    start = Calibration(offsets.tolist(), smoothing_floors(train, multilabel, label_smoothing).tolist(), 1, [], [], [])

    rng, most = np.random.default_rng(0), _MOST_VALUES // logits.shape[1]
    validation, training = (rng.permutation(nodes)[:most] for nodes in (split.validation, split.train))
    nodes = np.r_[validation, training]
    curves = _Curves(
        start.unweighted(logits[nodes], multilabel), target.labels[nodes], train, multilabel, len(validation)
    )

    # A rare class has too few validation nodes to fit to. Training nodes help, unless the model has memorised them.
    held_out = np.ones(len(validation))
    both = np.r_[held_out, np.full(len(training), _TRAINING_WEIGHT)]
    # A model parts its training nodes better than others, and the more so the fewer a class has. That would steepen
    # the curves. Their height is fitted without this allowance, so that a class's probabilities add up to its share.
    allowance = np.outer(np.arange(len(nodes)) >= len(validation), _OPTIMISM / (train.sum(0) + _OPTIMISM))
    alone, pooled = curves.fit(held_out), curves.fit(both, slopes_of=curves.fit(both, 1 + allowance))
    agrees = curves.loss(pooled, held_out)[0] < curves.loss(alone, held_out)[0] + _TOLERANCE
    scale, slopes, biases = curves.unpack(pooled if agrees else alone)
    biases -= scale * (slopes * curves.pivots).sum(0)
    return replace(
        start,
        logit_scale=scale,
        logit_knots=curves.knots.tolist(),
        logit_slopes=slopes.tolist(),
        logit_biases=biases.tolist(),
    )


class _Curves:
    """The likelihood of `labels` given unweighted `logits`, both [nodes, classes], under a `Calibration`'s curves.

    `train` has all the training labels, and `held_out` is the number of validation nodes.
    The parameters are the log scale and then, for each class and in units of the prior's spread: the bias, the log
    slope of the whole curve, and that of each piece.
    """

    def __init__(
        self, logits: np.ndarray, labels: np.ndarray, train: np.ndarray, multilabel: bool, held_out: int
    ) -> None:
        self.multilabel, shares = multilabel, class_shares(train)
        # Platt's softened targets: a small validation set with no errors must not yield certainty.
        doubt = 2 / (held_out + 2)
        self.targets = labels * (1 - doubt) + doubt * (shares if multilabel else shares / shares.sum())
        # Each piece holds as many of the class's own nodes as the next.
        members = (own[has] if has.any() else own for own, has in zip(logits.T, labels.T, strict=True))
        self.knots = np.stack([np.quantile(own, np.arange(1, _PIECES) / _PIECES) for own in members], axis=1)
        # The curves turn about the classes' shares, which are what a model that knows nothing should show.
        self.base_rates = -np.log(outnumbered(train, multilabel))
        self.pivots = np.stack([*_pieces(self.base_rates, self.knots)])
        self.pieces = np.stack([*_pieces(logits, self.knots)]) - self.pivots[:, None]
        """[pieces, nodes, classes]."""
        # Classes of equal size get no curves of their own, so among them the prediction stays the likeliest.
        self.spreads = np.outer([_BIAS_SPREAD, *[_SLOPE_SPREAD] * (1 + _PIECES)], np.abs(self.base_rates))

    def unpack(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The scale, the slopes [pieces, classes], and the curves' values [classes] at the pivots."""
        own = self.spreads * parameters[1:].reshape(self.spreads.shape)
        return float(np.exp(parameters[0])), np.exp(own[1] + own[2:]), self.base_rates + own[0]

    def loss(
        self, parameters: np.ndarray, weights: np.ndarray, gain: np.ndarray | float = 1
    ) -> tuple[float, np.ndarray]:
        """Over the first len(`weights`) nodes, with its gradient. `gain` [nodes, classes] multiplies the slopes."""
        scale, slopes, biases = self.unpack(parameters)
        pieces, targets = self.pieces[:, : len(weights)], self.targets[: len(weights)]
        fitted = gain * np.einsum("pnc,pc->nc", pieces, scale * slopes) + biases
        log_chance = _log_probabilities(fitted, self.multilabel)
        each = (1 - targets) * fitted - log_chance if self.multilabel else -targets * log_chance
        error = weights[:, None] * (np.exp(log_chance) - targets)
        by_slope = np.einsum("pnc,nc->pc", pieces, gain * error) * scale * slopes
        by_class = self.spreads * np.vstack([error.sum(0), by_slope.sum(0), by_slope])
        # A prior with heavy tails, since logits of length 1 need large corrections.
        tails = 1 + parameters[1:] ** 2 / 2
        gradient = np.r_[by_slope.sum(), by_class.ravel() + parameters[1:] / tails]
        return weights @ each.sum(1) + np.log(tails).sum(), gradient

    def fit(self, weights: np.ndarray, gain: np.ndarray | float = 1, slopes_of: np.ndarray | None = None) -> np.ndarray:
        """The likeliest parameters. Given `slopes_of`, only the biases differ from those."""
        from scipy.optimize import minimize

        count = self.spreads.shape[1]
        start = np.zeros(1 + self.spreads.size) if slopes_of is None else slopes_of
        reach = np.r_[_MOST_LOG_SCALE, np.full(self.spreads.size, _MOST_SLOPE_SPREADS)] * (slopes_of is None)
        reach[1 : 1 + count] = np.inf
        bounds, options = np.c_[start - reach, start + reach], {"maxiter": _MOST_STEPS}
        return minimize(self.loss, start, (weights, gain), "L-BFGS-B", jac=True, bounds=bounds, options=options).x
