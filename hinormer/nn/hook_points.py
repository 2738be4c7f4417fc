"""Named points at which the one forward pass can be read or changed."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hinormer.errors import SettingsError, unknown

Hook = Callable[[Any], Any]
"""Takes the value at a point. What it returns replaces that value, unless it is None."""


class HookPoint(nn.Identity):
    """Passes a value on unchanged, and gives it a name: that of this module within its model."""


def hook_points(model: nn.Module, pattern: str = "*") -> dict[str, HookPoint]:
    """Those whose names match a pattern, such as `layers.*.hook_weight`."""
    points = {name: module for name, module in model.named_modules() if isinstance(module, HookPoint)}
    if not (matching := {name: point for name, point in points.items() if fnmatchcase(name, pattern)}):
        raise SettingsError(unknown("hook point", pattern, points))
    return matching


@contextmanager
def hooks(model: nn.Module, by_pattern: Mapping[str, Hook]) -> Iterator[None]:
    """Within this block, each function is called at the points that its pattern matches.

    They act in this thread only, so that the app's visitors can share one model.
    """
    thread = threading.get_ident()

    def call(hook: Hook, point: nn.Module, inputs: object, value: Any) -> Any:
        return hook(value) if threading.get_ident() == thread else None

    with ExitStack() as handles:
        for pattern, hook in by_pattern.items():
            for point in hook_points(model, pattern).values():
                handles.enter_context(point.register_forward_hook(partial(call, hook)))
        yield


class ActivationCache(dict[str, Any]):
    """The latest value at each hook point, by name."""

    @classmethod
    @contextmanager
    def of(cls, model: nn.Module, pattern: str = "*") -> Iterator["ActivationCache"]:
        """A cache that the forward passes within this block fill."""
        cache = cls()
        with hooks(model, {name: partial(cache.__setitem__, name) for name in hook_points(model, pattern)}):
            yield cache

    def layers(self, point: str) -> list[Tensor]:
        """Each layer's value at one of its points, such as `weight`."""
        return [value for name, value in self.items() if fnmatchcase(name, f"layers.*.hook_{point}")]

    def maps(self, term: str) -> Tensor:
        """[targets, layers, heads, queries, tokens] of `weight`, `feature` or `relation`, where all rows were run."""
        pairs = zip(self.layers(term), self.layers("weight"), strict=True)
        return torch.stack([value.expand_as(weight) for value, weight in pairs], 1)
