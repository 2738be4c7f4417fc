"""The one skip-gram loss with negative sampling (Mikolov et al., 2013), over walks or over single pairs.

For each centre v and context c it is -log σ(s(v, c)) - Q E[log σ(-s(v, n))], with n drawn as noise. The mean over a
pool stands for the expectation.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.negatives import NegativeSampler

Vectors = Callable[[np.ndarray], Tensor]
"""From nodes [...] to their vectors [..., width]."""


def pair_loss(centres: Tensor, contexts: Tensor, pool: Tensor, negatives: float) -> Tensor:
    """The mean over pairs, from [pairs, width] twice and [pool, width]."""
    real = F.softplus(-(centres * contexts).sum(-1))
    return (real.sum() + negatives * F.softplus(centres @ pool.T).sum() / len(pool)) / max(1, len(centres))


class WalkLosses(NamedTuple):
    mean: Tensor
    real: Tensor
    """[walks, length, length]: the first term, for each centre and context, in the window or not."""
    noise: Tensor
    """[walks, length, groups]: the expectation, for each centre and each of the sampler's groups."""


def walk_losses(
    walks: np.ndarray,
    centres: Vectors,
    contexts: Vectors,
    sampler: NegativeSampler,
    pool: np.ndarray,
    window: int,
    negatives: float,
    similarity: Callable[[Tensor], Tensor] = lambda products: products,
) -> WalkLosses:
    """Over all pairs of places in `walks` [walks, length] that are at most `window` apart.

    A pair's noise is its context's row of `pool`, which `sampler` has drawn. s is `similarity` of the dot product.
    """
    count, length = walks.shape
    own, both = centres(walks), contexts(np.r_[walks.ravel(), pool.ravel()])
    others, noisy = both.split([walks.size, pool.size])
    apart = np.abs(np.subtract.outer(np.arange(length), np.arange(length)))
    alive = torch.from_numpy(walks != DEAD_END).to(own)
    paired = torch.from_numpy((apart > 0) & (apart <= window)).to(own) * alive[:, None] * alive[..., None]
    member = torch.from_numpy(sampler.group_of(walks)[..., None] == np.arange(sampler.groups)).to(own)

    real = F.softplus(-similarity(own @ others.view(count, length, -1).mT))
    noise = F.softplus(similarity(own @ noisy.T)).view(count, length, sampler.groups, -1).mean(-1)
    total = (real * paired).sum() + negatives * (noise * (paired @ member)).sum()
    return WalkLosses(total / paired.sum().clamp(min=1), real.detach(), noise.detach())
