"""HINormer as an ordinary PyTorch module, and the hooks that look inside it."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.nn.config import Config
    from hinormer.nn.events import EventHINormer
    from hinormer.nn.hinormer import HeteroLayer, HINormer, Scores
    from hinormer.nn.hook_points import ActivationCache, HookPoint, hooks
    from hinormer.nn.linearise import linearised
else:
    __getattr__, __dir__ = lazy_names(__name__)
