"""Training, validation and test sets. No draw here looks at a label's value."""

from dataclasses import dataclass

import numpy as np

from hinormer.data.graph import Target
from hinormer.errors import DataError

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Split:
    """Indices within the target type."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True, eq=False)
class Labelled:
    """Some target nodes with their labels: all that training is ever told about labels."""

    nodes: np.ndarray
    labels: np.ndarray
    """[nodes, classes] booleans."""

    @classmethod
    def of(cls, target: Target, nodes: np.ndarray) -> "Labelled":
        return cls(nodes, target.labels[nodes])


def hold_out(
    nodes: np.ndarray, seed: int, groups: np.ndarray | None = None, times: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """`nodes` less a fifth of them, and that fifth: the latest, or else whole groups at random.

    `groups` and `times` are as in `Target`.
    """
    nodes = np.sort(nodes)
    keys = times if times is not None else groups
    distinct, unit = np.unique(nodes if keys is None else keys[nodes], return_inverse=True)
    if len(distinct) < 2:
        what = "labelled nodes" if keys is None else "different groups or times among the labelled nodes"
        raise DataError(f"There are too few {what} to train, validate and test on. Label more nodes.")
    order = np.random.default_rng(seed).permutation(len(distinct)) if times is None else np.arange(len(distinct))[::-1]
    held = np.isin(unit, order[: max(1, int(len(order) * HELD_OUT_SHARE))])
    return nodes[~held], nodes[held]


def draw_split(target: Target, seed: int) -> Split:
    if not all(len(part) for part in (target.train, target.validation, target.test) if part is not None):
        raise DataError("The training, validation or test set is empty. Give each at least one node.")
    target.check_learnable()
    if target.validation is None:
        return Split(*hold_out(target.train, seed, target.groups, target.times), target.test)
    return Split(target.train, target.validation, target.test)
