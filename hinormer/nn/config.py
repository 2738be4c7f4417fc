"""The sizes and rates of `HINormer`."""

from dataclasses import dataclass

from hinormer.errors import SettingsError, unknown

ATTENTION = ("gatv2", "gat", "dot", "released")


@dataclass(frozen=True)
class Config:
    """The defaults are the preset `default`, and `hinormer models hinormer` says what each setting does."""

    hidden_dim: int = 64
    layers: int = 1
    heads: int = 4
    attention: str = "gatv2"
    temperature: float = 0.5
    beta: float = 1.0
    feed_forward: bool = False
    l2_norm: bool = False
    dropout: float = 0.3
    channel_dropout: float = 0.3
    target_dropout: float = 0.3
    vote_loss: float = 1.0
    identity_gain: float | None = None
    """Where given, every node has a learned vector of its own, which is added to its token this many times over."""

    def __post_init__(self) -> None:
        if self.attention not in ATTENTION:
            raise SettingsError(unknown("attention", self.attention, ATTENTION))
        if min(self.layers, self.heads, self.temperature) <= 0 or self.hidden_dim % self.heads:
            raise SettingsError("layers, heads and temperature must be above 0, and heads must divide hidden_dim.")
