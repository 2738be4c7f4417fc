"""Changes to one forward pass, with no retraining."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

from hinormer.errors import SettingsError


@dataclass(frozen=True)
class WhatIf:
    beta: float | None = None
    temperature: float | None = None
    without_tokens: Collection[int] = ()
    """Positions in the context. Each removes its node wherever it is repeated."""
    without_types: Collection[str] = ()
    """Node types whose tokens are removed. The target itself always stays."""
    without_heads: Collection[tuple[int, int]] = ()
    """Pairs of layer and head, counted from 0."""

    def __post_init__(self) -> None:
        if self.beta is not None and not 0 <= self.beta < math.inf:
            raise SettingsError(f"beta must be 0 or more, not {self.beta}.")
        if self.temperature is not None and not 1e-3 <= self.temperature < math.inf:
            raise SettingsError(f"temperature must be 0.001 or more, not {self.temperature}.")
        if isinstance(self.without_types, str):
            object.__setattr__(self, "without_types", (self.without_types,))

    def hooks(self) -> dict[str, Any]:
        """What makes these changes inside `hinormer.nn.HINormer`. Tokens are removed by the batch's mask instead."""
        found: dict[str, Any] = {"*hook_beta": lambda _: self.beta, "*hook_temperature": lambda _: self.temperature}
        for layer in {layer for layer, _ in self.without_heads}:
            found[f"layers.{layer}.hook_heads"] = partial(self._silenced, layer)
        return found

    def _silenced(self, layer: int, heads: Any) -> None:
        heads[:, [head for own, head in self.without_heads if own == layer]] = 0
