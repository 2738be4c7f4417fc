"""Many targets' contexts through the model at once, for the analyses that look at a whole run."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hinormer.explain.results import BaseResults
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.model import HINormer
from hinormer.nn.probe import Probe

_VALUES_PER_ANALYSIS = 1 << 28


def affordable_sample(
    results: BaseResults, nodes: np.ndarray, most: int, passes: int = 1, all_rows: bool = False
) -> np.ndarray:
    """A seeded sample of `nodes`, small enough that `passes` forward passes for each take a few seconds at most."""
    settings = results.hinormer.settings
    cost = passes * memory.values_per_target(settings, all_rows) * settings.layers
    count = min(most, max(8, _VALUES_PER_ANALYSIS // cost))
    return np.sort(np.random.default_rng(0).permutation(nodes)[:count])


def probed(model: HINormer, nodes: np.ndarray, all_rows: bool) -> Iterator[tuple[np.ndarray, Probe]]:
    """Chunks of `nodes`, each with the record of its forward pass."""
    for batch in model.batches(nodes):
        for part, contexts, absent in model.chunks(batch, model.encode(batch), all_rows):
            probe = Probe(all_rows)
            model.read(*contexts, absent=absent, probe=probe)
            yield batch.nodes[part], probe


def logits_without(model: HINormer, context: list[Tensor], removals: np.ndarray, probe: Probe) -> np.ndarray:
    """[variants, classes] for one target, whose context is [tokens, ...], under [variants, tokens] removals."""
    logits = []
    for absent in torch.from_numpy(removals).split(memory.chunk_size(model.settings, on_cpu=True)):
        copies = [x.expand(len(absent), *x.shape) for x in context]
        logits.append(model.read(*copies, absent=absent, probe=probe.unused()).logits)
    return torch.cat(logits).numpy()


def rollout(weights: list[np.ndarray]) -> np.ndarray:
    """[layers, tokens]: the target's attention rolled out through each layer (Abnar and Zuidema, 2020).

    Each of `weights` is [heads, tokens, tokens]; the last may hold only the target's row. Heads are averaged, and the
    residual connection is taken to carry half.
    """
    flow, rows = np.eye(weights[0].shape[-1]), []
    for weight in weights:
        flow = (weight.mean(0) + np.eye(*weight.shape[1:])) / 2 @ flow
        rows.append(flow[0])
    return np.stack(rows)
