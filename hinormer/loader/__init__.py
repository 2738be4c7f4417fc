"""From a graph to batches of tensors."""

from hinormer.loader.batch import ContextBatch, Schema
from hinormer.loader.context_loader import ContextLoader

__all__ = ["ContextBatch", "ContextLoader", "Schema"]
