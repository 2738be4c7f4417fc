"""HINormer as an ordinary PyTorch module, and the hooks that look inside it."""

from hinormer.nn.hinormer import Config, HINormer
from hinormer.nn.hooks import ActivationCache, HookPoint, hooks

__all__ = ["ActivationCache", "Config", "HINormer", "HookPoint", "hooks"]
