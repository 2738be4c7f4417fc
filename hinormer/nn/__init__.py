"""The parts that models are composed of."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.nn.layer import HeteroLayer
    from hinormer.nn.scores import SCORES
else:
    __getattr__, __dir__ = lazy_names(__name__)
