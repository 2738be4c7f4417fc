"""From a graph to batches of tensors."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.loader.batch import ContextBatch, Schema
    from hinormer.loader.context_loader import ContextLoader
    from hinormer.loader.metapath_features import MetapathFeatures
    from hinormer.loader.metapath_labels import MetapathLabels
    from hinormer.loader.options import LoaderOptions
else:
    __getattr__, __dir__ = lazy_names(__name__)
