"""Train HINormer on a heterogeneous graph, and see why it predicts what it does.

Names are imported on first use, so `import hinormer` is instant.
"""

import os
from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer import plots
    from hinormer.api import (
        compare,
        examples_over_time,
        forecast,
        from_tables,
        import_run,
        list_experiments,
        load,
        metapath,
        metapaths,
        open_experiment,
        open_run,
        reproduce,
        runs,
        search,
        sweep,
        train,
    )
    from hinormer.config import setting
    from hinormer.data.graph import EdgeType, Graph, NodeType, Target
    from hinormer.data.storage import open_graph
    from hinormer.datasets.demo import generate_demo
    from hinormer.datasets.shop import shop_tables
    from hinormer.errors import HinormerError, ImportNotice
    from hinormer.experiments.run import Run
    from hinormer.models.shared.settings import NetworkSettings
    from hinormer.models.shared.whole_graph import WholeGraphModel
    from hinormer.training.plugins import register_model
    from hinormer.workspace.version import __version__
else:
    __getattr__, __dir__ = lazy_names(__name__)


# Huge pages spare PyTorch a page fault for every 4 kB of each large tensor. It reads this at its first allocation.
if os.path.exists("/sys/kernel/mm/transparent_hugepage"):  # noqa: PTH110
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
