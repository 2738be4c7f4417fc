"""What a run's relation bias is worth: how its validation nodes fare when the bias is switched off."""

from typing import Any

import numpy as np
import torch

from hinormer.explain.contexts import affordable_sample
from hinormer.explain.results import Results
from hinormer.models.base import infer
from hinormer.nn import hooks

# A smaller rise in the loss, as a share of it, is worth nothing however sure it is.
_LEAST_RISE = 0.01


def bias_worth(results: Results, most_nodes: int) -> dict[str, Any]:
    """The loss decides, since a score on a few hundred nodes is too coarse. Nothing is trained again."""
    model, task = results.hinormer, results.task
    nodes = affordable_sample(results, results.nodes_in("validation"), most_nodes)
    with hooks(model.network, {"*hook_beta": lambda _: 0.0}):
        both = results.logits[nodes], infer(model, nodes)[0]
    loss, labels = task.loss(model.settings, torch.device("cpu")), torch.tensor(task.labelled(nodes).labels).float()
    before, after = (loss.each(torch.from_numpy(logits), labels, False).numpy() for logits in both)
    rise, noise = (after - before).mean(), 2 * (after - before).std() / np.sqrt(len(nodes))
    matters, score = bool(rise > max(noise, _LEAST_RISE * before.mean())), task.scores[0]
    with_it, without = (task.summary(logits, nodes)[score.key] for logits in both)
    share = float(rise / max(before.mean(), 1e-12))
    said = (
        f"Switched off, it takes the {score.name} of {len(nodes):,} validation nodes from {score.text(with_it)} to "
        f"{score.text(without)}, and changes their loss by {share:+z.0%}."
    )
    if not (model.settings.relation_encoder and model.settings.beta):
        sentence = "This run has no relation bias to be worth anything."
    elif matters:
        sentence = f"This run relies on its relation bias. {said} A run that is trained without it may make up for it."
    else:
        sentence = f"The relation bias is worth nothing that can be told from noise in this run. {said}"
    return {"matters": matters, "with": with_it, "without": without, "loss": share, "sentence": sentence}
