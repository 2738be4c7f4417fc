"""Whether a ranking of tokens is true to the model: remove its top ones, and see how much that hurts."""

import numpy as np
import pandas as pd

from hinormer.explain.contexts import affordable_sample, logits_without
from hinormer.explain.results import Results
from hinormer.nn import ActivationCache

ORDERS = ("effect", "attention", "random")
SHARES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.75, 1])


def faithfulness(results: Results, most_nodes: int = 500) -> pd.DataFrame:
    """Per order and share of neighbours removed, over a sample of test nodes.

    The columns between `removed` and `nodes` are the task's: a score against the labels, and then how far the
    predictions move. Random removal is the mean of three draws.
    """
    model, task, rng = results.hinormer, results.task, np.random.default_rng(0)
    orders = np.array([*ORDERS, "random", "random"])
    passes = model.settings.context_size + len(model.loader.schema.summaries) + len(orders) * len(SHARES)
    nodes = affordable_sample(results, results.nodes_in("test"), most_nodes, passes)
    found = []
    for planned in model.batches(nodes):
        whole = planned.gathered()
        encoded = model.network.encode(whole.nodes)
        for row in range(whole.batch_size):
            batch = whole.select(slice(row, row + 1))
            padding, tokens = batch.key_padding_mask[0].numpy(), encoded.at(batch.context)
            # Each summary counts as a neighbour of its own.
            numbers = np.r_[batch.nodes.n_id[batch.context[0]], -1 - np.arange(len(model.loader.schema.summaries))]
            with ActivationCache.of(model.network, "*hook_weight") as cache:
                full = model.read(batch, tokens)[0].numpy()
            holds = np.setdiff1d(numbers[~padding], numbers[0])[:, None] == numbers  # [neighbours, tokens]
            left = logits_without(model, batch, tokens, holds | padding) if len(holds) else full[None][:0]
            attention = holds @ sum(weight[0, :, 0].mean(0).numpy() for weight in cache.values())
            keys = np.vstack([task.margin(left, task.focus(full)), -attention, rng.random((3, len(holds)))])
            gone = keys.argsort(1).argsort(1)[:, None] < np.round(SHARES * len(holds))[:, None]
            removals = (gone @ holds | padding).reshape(-1, len(numbers))
            found.append(logits_without(model, batch, tokens, removals).reshape(len(orders), len(SHARES), -1))

    logits = np.stack(found, axis=2)  # [orders, shares, nodes, width]
    rows = [
        {"order": orders[order], "removed": SHARES[share]} | task.after_removal(logits[order, share], nodes)
        for order, share in np.ndindex(logits.shape[:2])
    ]
    return pd.DataFrame(rows).groupby(["order", "removed"], sort=False, as_index=False).mean().assign(nodes=len(nodes))
