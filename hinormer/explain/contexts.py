"""Many targets' contexts through the model at once, for the analyses that look at a whole run."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from hinormer.explain.results import BaseResults
from hinormer.loader import ContextBatch
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.model import ContextModel
from hinormer.nn import ActivationCache
from hinormer.nn.hinormer import Encoded

_VALUES_PER_ANALYSIS = 1 << 28


def affordable_sample(
    results: BaseResults, nodes: np.ndarray, most: int, passes: int = 1, all_rows: bool = False
) -> np.ndarray:
    """A seeded sample of `nodes`, small enough that `passes` forward passes for each take a few seconds at most."""
    settings = results.hinormer.settings
    cost = passes * memory.values_per_target(settings, all_rows) * settings.layers
    count = min(most, max(8, _VALUES_PER_ANALYSIS // cost))
    return np.sort(np.random.default_rng(0).permutation(nodes)[:count])


def activations(
    model: ContextModel, nodes: np.ndarray, all_rows: bool
) -> Iterator[tuple[ContextBatch, ActivationCache]]:
    """Chunks of `nodes`, each with the record of its forward pass."""
    for batch in model.batches(nodes):
        for chunk, tokens in model.chunks(batch, all_rows):
            with ActivationCache.of(model.network) as cache:
                model.read(chunk, tokens, all_rows)
            yield chunk, cache


def logits_without(model: ContextModel, batch: ContextBatch, tokens: Encoded, removals: np.ndarray) -> np.ndarray:
    """[variants, classes] for a batch of one target, under [variants, tokens + summaries] masks."""
    logits = []
    for mask in torch.from_numpy(removals).split(memory.chunk_size(model.settings, on_cpu=True)):
        copies = Encoded(*(x.expand(len(mask), -1, -1) for x in tokens))
        summaries = None if batch.summaries is None else batch.summaries.expand(len(mask), -1, -1)
        logits.append(model.read(replace(batch, key_padding_mask=mask, summaries=summaries), copies))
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
