"""Training many runs at once, on this machine or on a cluster."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.experiments.pools.hardware import SHARING_CORES, lower_priority
    from hinormer.experiments.pools.local import LocalPool
else:
    __getattr__, __dir__ = lazy_names(__name__)
