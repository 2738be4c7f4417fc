"""How weights start."""

import torch
from torch import Tensor, nn

from hinormer.nn.ops import Linear


def xavier_linear(inputs: int, outputs: int) -> Linear:
    linear = Linear(inputs, outputs)
    nn.init.xavier_uniform_(linear.weight)
    nn.init.zeros_(linear.bias)
    return linear


def uniform(*shape: int, fan_in: int) -> Tensor:
    """As `nn.Linear` starts."""
    return torch.empty(shape).uniform_(-1, 1) * max(1, fan_in) ** -0.5
