"""Train HINormer on a heterogeneous graph, and see why it predicts what it does.

Names are imported on first use, so `import hinormer` is instant.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hinormer import plots
    from hinormer.api import (
        compare,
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
    from hinormer.errors import HinormerError, ImportNotice
    from hinormer.experiments.run import Run
    from hinormer.models.shared.settings import NetworkSettings
    from hinormer.models.shared.whole_graph import WholeGraphModel
    from hinormer.training.plugins import register_model

__version__ = "0.1.0"
__all__ = [
    "EdgeType",
    "Graph",
    "HinormerError",
    "ImportNotice",
    "NetworkSettings",
    "NodeType",
    "Run",
    "Target",
    "WholeGraphModel",
    "compare",
    "from_tables",
    "generate_demo",
    "import_run",
    "list_experiments",
    "load",
    "metapath",
    "metapaths",
    "open_experiment",
    "open_graph",
    "open_run",
    "plots",
    "register_model",
    "reproduce",
    "runs",
    "search",
    "setting",
    "sweep",
    "train",
]

_MODULES = {
    **dict.fromkeys(("from_tables", "import_run", "load", "metapath", "metapaths", "open_run", "runs", "train"), "api"),
    **dict.fromkeys(("compare", "list_experiments", "open_experiment", "reproduce", "search", "sweep"), "api"),
    **dict.fromkeys(("EdgeType", "Graph", "NodeType", "Target"), "data.graph"),
    "generate_demo": "datasets.demo",
    **dict.fromkeys(("HinormerError", "ImportNotice"), "errors"),
    "Run": "experiments.run",
    "open_graph": "data.storage",
    "setting": "config",
    "NetworkSettings": "models.shared.settings",
    "WholeGraphModel": "models.shared.whole_graph",
    "register_model": "training.plugins",
}

# Huge pages spare PyTorch a page fault for every 4 kB of each large tensor. It reads this at its first allocation.
if os.path.exists("/sys/kernel/mm/transparent_hugepage"):  # noqa: PTH110
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("hinormer.plots")
    if name not in _MODULES:
        raise AttributeError(f"module 'hinormer' has no attribute '{name}'")
    return getattr(import_module(f"hinormer.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
