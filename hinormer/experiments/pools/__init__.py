"""Training many runs at once, on this machine or on a cluster."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.experiments.pools.pool import LocalPool
    from hinormer.experiments.pools.processes import SHARING_CORES, lower_priority, start_module, watch_parent
else:
    __getattr__, __dir__ = lazy_names(__name__)
