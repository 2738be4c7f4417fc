"""Is the difference between two models' test scores more than luck?

There are two kinds of luck: which seeds were drawn, and which nodes are in the test set. The test adds the variance
from each, and takes Student's t with Satterthwaite's degrees of freedom. The nodes' part is a jackknife over blocks of
nodes, left out for both models at once. Noise that belongs to a seed and a node is in both parts, so it errs on the
side of caution.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from hinormer.tasks.scores import Score


@dataclass(frozen=True)
class Difference:
    """The first model's score less the second's."""

    difference: float
    low: float
    high: float
    """The 95% interval."""
    p_value: float
    seeds: tuple[int, int]
    nodes: int
    percent: bool = True

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def __str__(self) -> str:
        difference, low, high = (
            Score("", "", percent=self.percent).cell(value, "+") for value in (self.difference, self.low, self.high)
        )
        chance = "< 0.001" if self.p_value < 0.001 else f"= {self.p_value:.3f}"
        size = f"{difference}{' points' * self.percent} (95% interval {low} to {high}, p {chance})"
        verdict = "is unlikely to be luck" if self.p_value < 0.05 else "could be luck"
        caveat = " With one seed, this judges the run, not its settings: train more seeds." * (min(self.seeds) == 1)
        return f"The difference of {size} {verdict}.{caveat}"


def deal_blocks(groups: np.ndarray, most: int) -> np.ndarray:
    """[rows]: each one's block, of at most `most`. Rows of one group rise and fall together, so they share a block."""
    distinct, group = np.unique(groups, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(distinct)) % most)[group]


def leaving_out(block: np.ndarray) -> list[np.ndarray]:
    """Masks of [rows]: all of them, then all but each block."""
    return [block >= 0, *(block != each for each in range(block.max() + 1) if block.max())]


def jackknife(a: np.ndarray, b: np.ndarray, same_seeds: bool, nodes: int) -> Difference:
    """`a` and `b` are [seeds, 1 + blocks]: the score on all rows, then without each block."""
    mean, blocks = a.mean(0) - b.mean(0), a.shape[1] - 1
    samples = [a[:, 0] - b[:, 0]] if same_seeds else [a[:, 0], b[:, 0]]
    parts = [((blocks - 1) * mean[1:].var() if blocks else 0, max(1, blocks - 1))]
    parts += [(sample.var(ddof=1) / len(sample), len(sample) - 1) for sample in samples if len(sample) > 1]

    difference, variance = float(mean[0]), sum(part for part, _ in parts)
    if variance < 1e-20:
        return Difference(difference, difference, difference, float(abs(difference) < 1e-12), (len(a), len(b)), nodes)
    freedom = variance**2 / sum(part**2 / count for part, count in parts)
    reach, p_value = stdtrit(freedom, 0.975) * variance**0.5, 2 * stdtr(freedom, -abs(difference) / variance**0.5)
    return Difference(
        difference, float(difference - reach), float(difference + reach), float(p_value), (len(a), len(b)), nodes
    )
