"""How much more a rare class counts in training, and how labels are smoothed."""

import numpy as np

_USUAL_POWER = 0.2
# A class that is outnumbered by more than this is rare: a model could ignore it, and lose next to nothing.
_RARE_FROM = 15
_RARE_POWER = 0.6
_MOST_OF_A_SHARE = 0.25


def class_shares(labels: np.ndarray) -> np.ndarray:
    return (labels.sum(0) + 1) / (len(labels) + 2)


def outnumbered(labels: np.ndarray, multilabel: bool) -> np.ndarray:
    """[classes]: by the commonest class or, with several labels, by the nodes that lack it."""
    share = class_shares(labels)
    return (1 - share if multilabel else share.max()) / share


def has_rare_class(labels: np.ndarray, multilabel: bool) -> bool:
    return bool((outnumbered(labels, multilabel) > _RARE_FROM).any())


def _extra_weights(labels: np.ndarray, multilabel: bool, power: float | str) -> np.ndarray:
    """[classes]: how far the weights exceed the usual mild ones."""
    odds = outnumbered(labels, multilabel)
    if isinstance(power, str):
        return np.maximum(1, odds / _RARE_FROM) ** _RARE_POWER
    return odds ** max(0, power - _USUAL_POWER)


def class_weights(labels: np.ndarray, multilabel: bool, power: float | str) -> np.ndarray:
    """[classes], from the training labels [nodes, classes]. With several labels, the weight of a yes against a no."""
    mild = _USUAL_POWER if isinstance(power, str) else min(power, _USUAL_POWER)
    weight = outnumbered(labels, multilabel) ** mild * _extra_weights(labels, multilabel, power)
    share = class_shares(labels)
    return weight if multilabel else weight / ((weight * share).sum() / share.sum())


def smoothing_floors(labels: np.ndarray, multilabel: bool, smoothing: float) -> np.ndarray:
    """[classes]: what label smoothing gives each class on every node.

    It must stay well below a rare class's share, or that class's weight would make every node look it.
    """
    return np.minimum(smoothing / (2 if multilabel else labels.shape[1]), _MOST_OF_A_SHARE * class_shares(labels))


def repeats(labels: np.ndarray, multilabel: bool, power: float | str) -> np.ndarray:
    """[classes]: how often each epoch takes a node of the class, in place of so much weight.

    A few heavy nodes would leave most steps without any, and Adam learns little from rare spikes.
    """
    if multilabel or not isinstance(power, str):
        return np.ones(labels.shape[1], np.int64)
    times, sizes = _extra_weights(labels, multilabel, power), labels.sum(0)
    while times @ sizes > 2 * len(labels):
        times = times**0.8
    return times.round().astype(np.int64)
