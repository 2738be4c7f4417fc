"""What a graph's labels are, and which nodes train, validate and test."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hinormer.data.examples import Examples
from hinormer.errors import DataError

MAX_CLASSES = 1000
MOST_NUMBERED_CLASSES = 20
"""More different numbers than this are a quantity, unless they are said to be classes."""


def freeze(owner: object, **dtypes: type) -> None:
    """Give `owner` read-only copies of its arrays. Changed in place, they would no longer match the stored graph."""
    for name, dtype in dtypes.items():
        array = getattr(owner, name)
        if array is not None:
            own = isinstance(array, np.ndarray) and not array.flags.writeable
            array = np.array(array, dtype, copy=None if own else True)
            array.setflags(write=False)
            object.__setattr__(owner, name, array)


@dataclass(frozen=True, eq=False, repr=False)
class Target:
    """What to predict. `train`, `validation` and `test` hold indices within the node type.

    A number to predict has no classes, and one column of labels. A graph without labels has no column at all, and its
    target is just the type whose embeddings are shown first.
    """

    node_type: str
    classes: Sequence[str]
    labels: np.ndarray
    """[nodes, classes] booleans or, for a number, [nodes, 1] floats. Rows outside the three sets mean nothing."""
    multilabel: bool
    train: np.ndarray
    test: np.ndarray
    validation: np.ndarray | None = None
    """Where this is None, each seed draws its own from `train`."""
    groups: np.ndarray | None = None
    """[nodes]: in training, no node reads the label of one with the same number."""
    times: np.ndarray | None = None
    """[nodes]: in training, a node reads only the labels of earlier ones."""
    submission: np.ndarray | None = None
    """The data set's own test nodes, where it withholds labels of theirs. A submission then holds these, not `test`."""
    quantity: str = ""
    """What the number to predict is called."""
    examples: Examples | None = None
    """Of a forecast: the entity and the time of each node."""

    def __post_init__(self) -> None:
        given = np.asarray(self.labels)
        numeric = len(self.classes) < 2 and given.dtype.kind in "iuf" and given.shape[1:] in ((), (1,))
        if numeric:  # one class is taken as the number's name
            vars(self).update(labels=given.reshape(-1, 1), quantity="".join(self.classes) or self.quantity, classes=[])
        with np.errstate(over="ignore"):
            freeze(self, labels=np.float32 if numeric else bool, train=np.int64, test=np.int64, validation=np.int64)
        freeze(self, groups=np.int64, times=np.float64, submission=np.int64)
        if self.submission is not None and not np.isin(self.submission, np.arange(len(self.labels))).all():
            raise DataError("The nodes of a submission must be indices of rows of the labels.")
        if any(each is not None and each.shape != self.labels.shape[:1] for each in (self.groups, self.times)):
            raise DataError("Groups and times must hold one number for each row of the labels.")
        if not numeric and self.labels.shape[1:] != (len(self.classes),):
            raise DataError(
                "The labels must be a matrix of booleans, with one column for each class, or one column of numbers "
                "with no classes."
            )
        if len(self.classes) == 1 or len(self.classes) > MAX_CLASSES:
            raise DataError(f"The labels have {len(self.classes)} classes. There must be from 2 to {MAX_CLASSES}.")
        labelled = self.labelled
        if ((labelled < 0) | (labelled >= len(self.labels))).any():
            raise DataError("The training, validation and test sets must hold indices of rows of the labels.")
        if (np.bincount(labelled) > 1).any():
            raise DataError("A node is in more than one of the training, validation and test sets. Keep it in one.")
        if numeric:
            if self.multilabel or not np.isfinite(self.labels[labelled]).all():
                raise DataError(
                    "Each node in the training, validation or test set needs one finite number as its label."
                )
            return
        if given.dtype != bool and (odd := given[labelled][given[labelled] != self.labels[labelled]]).size:
            raise DataError(
                f"The labels must be 0 or 1, and one is {odd[0]}. Keep each row's largest where they are smoothed or "
                "probabilities, or compare them with a threshold where a node can have several."
            )
        if not self.multilabel and (self.labels[labelled].sum(1) != 1).any():
            raise DataError("A node in the training, validation or test set does not have exactly one label.")

    def check_learnable(self) -> None:
        """Refuse labels on which a constant answer is perfect. A stored graph that has them still opens."""
        labels = self.labels[self.train]
        if len(labels) and (labels == labels[0]).all():
            if self.numeric:
                raise DataError(f"Every training node has the label {labels[0, 0]:g}, so there is nothing to learn.")
            held = [f"'{name}'" for name, has in zip(self.classes, labels[0], strict=True) if has]
            raise DataError(
                f"Every training node has the same labels ({', '.join(held[:5]) or 'none'}), so there is nothing to "
                "learn. Check how the labels are written, or give the training set nodes of another class."
            )

    @classmethod
    def unlabelled(cls, nodes: Any) -> "Target":
        return cls(nodes.name, [], np.zeros((len(nodes), 0), bool), False, np.empty(0), np.empty(0))

    @property
    def width(self) -> int:
        """The columns of `labels`, and so the outputs of a model's head."""
        return self.labels.shape[1]

    @property
    def numeric(self) -> bool:
        return self.labels.dtype != bool

    @property
    def labelled(self) -> np.ndarray:
        return np.concatenate([part for part in (self.train, self.validation, self.test) if part is not None])

    @property
    def withheld(self) -> int:
        """How many of the data set's own test nodes have no label, so that no score covers them."""
        return 0 if self.submission is None else len(np.setdiff1d(self.submission, self.test))
