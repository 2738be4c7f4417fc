"""The one training loop, and what it asks of a model."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.training import pipeline
    from hinormer.training.catalog import METHODS, find_method, is_hyperbolic, reads_contexts
    from hinormer.training.device import available_devices
    from hinormer.training.pipeline import check_device
    from hinormer.training.specs import MAX_SEED, check_same_code, check_seed, describe_run, method_of
else:
    __getattr__, __dir__ = lazy_names(__name__)
