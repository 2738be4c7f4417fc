"""Paired tests of two groups of runs, over their seeds and their test nodes or links."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hinormer.tasks.evaluation.difference import Difference, deal_blocks, jackknife, leaving_out
from hinormer.tasks.evaluation.links import Outcome

_BLOCKS, _FEW_BLOCKS = 200, 30


def _scores(predicted: np.ndarray, true: np.ndarray, block: np.ndarray, metric: str) -> np.ndarray:
    """[1 + blocks]: the score on all nodes, then without each block."""

    def counted(chosen: np.ndarray) -> np.ndarray:
        nodes, classes = np.nonzero(chosen)
        shape = block.max() + 1, true.shape[1]
        within = np.bincount(block[nodes] * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)
        counts = within.sum(0) - np.vstack([within[0] * 0, within])
        return counts.sum(1, keepdims=True) if metric == "micro_f1" else counts

    hits, mentions = 2 * counted(predicted & true), counted(predicted) + counted(true)
    return (hits / np.maximum(mentions, 1)).sum(1) / np.maximum((mentions > 0).sum(1), 1)


def paired_test(
    first: dict[int, np.ndarray],
    second: dict[int, np.ndarray],
    true: np.ndarray,
    metric: str = "micro_f1",
    groups: np.ndarray | None = None,
) -> Difference:
    """Each model's predictions by seed, and `true`, are [test nodes, classes] booleans. `groups` is [test nodes].

    Where both have the same seeds, those are paired too: equal seeds draw equal validation sets.
    """
    block = deal_blocks(np.arange(len(true)) if groups is None else groups, _BLOCKS)
    a, b = (np.array([_scores(runs[seed], true, block, metric) for seed in sorted(runs)]) for runs in (first, second))
    return jackknife(a, b, first.keys() == second.keys(), len(true))


def paired_by(
    measure: Callable[[np.ndarray, np.ndarray], float],
    first: dict[int, np.ndarray],
    second: dict[int, np.ndarray],
    true: np.ndarray,
    groups: np.ndarray | None,
) -> Difference:
    """The same for any `measure` of true and predicted labels."""
    kept = leaving_out(deal_blocks(np.arange(len(true)) if groups is None else groups, _FEW_BLOCKS))
    a, b = (np.array([[measure(true[k], runs[s][k]) for k in kept] for s in sorted(runs)]) for runs in (first, second))
    return replace(jackknife(a, b, first.keys() == second.keys(), len(true)), percent=False)


def paired_link_test(first: dict[int, Outcome], second: dict[int, Outcome], metric: str) -> Difference:
    """The same for links. A block holds all the test links of its sources."""
    sources = next(iter(first.values())).sources
    kept = leaving_out(deal_blocks(sources, _FEW_BLOCKS))
    a, b = (
        np.array([[runs[s].where(k).scores()[metric] for k in kept] for s in sorted(runs)]) for runs in (first, second)
    )
    return jackknife(a, b, first.keys() == second.keys(), len(np.unique(sources)))
