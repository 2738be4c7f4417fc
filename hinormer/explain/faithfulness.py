"""Whether a ranking of tokens is true to the model: remove its top ones, and see how much that hurts."""

import numpy as np
import pandas as pd

from hinormer.explain.contexts import affordable_sample, alone, focus_of, logits_without, margin
from hinormer.explain.results import Results
from hinormer.nn import ActivationCache
from hinormer.tasks.evaluation.metrics import decide, f1_scores

ORDERS = ("effect", "attention", "random")
SHARES = np.array([0, 0.1, 0.2, 0.35, 0.5, 0.75, 1])


def faithfulness(results: Results, most_nodes: int = 500) -> pd.DataFrame:
    """Per order and share of neighbours removed, over a sample of test nodes.

    `micro_f1` is against the labels. `probability` is the mean of what the full context ranks first, and `unchanged`
    the share of predictions that stay. Random removal is the mean of three draws.
    """
    model, multilabel, rng = results.hinormer, results.target.multilabel, np.random.default_rng(0)
    orders = np.array([*ORDERS, "random", "random"])
    passes = model.settings.context_size + len(orders) * len(SHARES)
    nodes = affordable_sample(results, results.nodes_in("test"), most_nodes, passes)
    found = []
    for planned in model.batches(nodes):
        whole = planned.gathered()
        encoded = model.network.encode(whole.nodes)
        for row in range(whole.batch_size):
            batch = alone(whole, row)
            numbers, tokens = batch.nodes.n_id[batch.context[0]].numpy(), encoded.at(batch.context)
            with ActivationCache.of(model.network, "*hook_weight") as cache:
                full = model.read(batch, tokens)[0].numpy()
            holds = np.setdiff1d(numbers, numbers[0])[:, None] == numbers  # [neighbours, tokens]
            left = logits_without(model, batch, tokens, holds) if len(holds) else full[None][:0]
            attention = holds @ sum(weight[0, :, 0].mean(0).numpy() for weight in cache.values())
            keys = np.vstack(
                [margin(left, focus_of(full, multilabel), multilabel), -attention, rng.random((3, len(holds)))]
            )
            gone = keys.argsort(1).argsort(1)[:, None] < np.round(SHARES * len(holds))[:, None]
            removals = (gone @ holds).reshape(-1, len(numbers))
            found.append(logits_without(model, batch, tokens, removals).reshape(len(orders), len(SHARES), -1))

    logits, first = np.stack(found, axis=2), results.logits[nodes].argmax(1)  # [orders, shares, nodes, classes]
    rows = []
    for order, share in np.ndindex(logits.shape[:2]):
        predicted = decide(logits[order, share], multilabel)
        rows.append(
            {
                "order": orders[order],
                "removed": SHARES[share],
                "micro_f1": f1_scores(predicted, results.target.labels[nodes])[0],
                "probability": results.probabilities(logits[order, share])[np.arange(len(nodes)), first].mean(),
                "unchanged": (predicted == results.predicted[nodes]).all(1).mean(),
            }
        )
    return pd.DataFrame(rows).groupby(["order", "removed"], sort=False, as_index=False).mean().assign(nodes=len(nodes))
