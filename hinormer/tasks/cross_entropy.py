"""Cross-entropy (Eq. 15), or binary cross-entropy where a node can have several labels."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hinormer.config import Settings
from hinormer.data.split import Labelled
from hinormer.tasks.evaluation.balance import class_weights, repeats, smoothing_floors


class CrossEntropy:
    def __init__(self, train: Labelled, multilabel: bool, settings: Settings, device: torch.device) -> None:
        self.multilabel = multilabel
        weight = class_weights(train.labels, multilabel, settings.class_balance)
        spread = smoothing_floors(train.labels, multilabel, settings.label_smoothing)
        times = repeats(train.labels, multilabel, settings.class_balance)
        self.nodes = np.repeat(train.nodes, times[train.labels.argmax(1)])
        """The training nodes of one epoch."""
        self.weight, self.training_weight, self.spread = (
            torch.tensor(x, dtype=torch.float32, device=device) for x in (weight, weight / times, spread)
        )
        self.kept = 1 - settings.label_smoothing

    def each(self, logits: Tensor, labels: Tensor, training: bool) -> Tensor:
        """[..., nodes], from `logits` [..., nodes, classes] and `labels` [nodes, classes] as floats."""
        soft = labels * self.kept + self.spread if training else labels
        if not self.multilabel:
            return -(logits.float().log_softmax(-1) * (soft * (self.training_weight if training else self.weight))).sum(
                -1
            )
        soft = soft.expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits.float(), soft, pos_weight=self.weight, reduction="none").mean(
            -1
        )
