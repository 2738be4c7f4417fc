"""A model made linear around one prediction, so that gradient times input gives contributions that add up.

Attention weights, the scales of norms and the gates of GELUs are held at their values in that prediction, as in Ali et
al., "XAI for Transformers: Better Explanations through Conservative Propagation" (ICML 2022).
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

_HELD_POINTS = ("hook_weight", "hook_length")


@contextmanager
def linearised(model: nn.Module) -> Iterator[None]:
    """The first forward pass in this block is the real one. Later passes reuse what it held, whatever their inputs.

    Each module must run once in a pass. Like `hooks`, it acts in this thread only.
    """
    thread, held = threading.get_ident(), dict[nn.Module, Tensor]()

    def hold(module: nn.Module, value: Callable[[], Tensor]) -> Tensor:
        if module not in held:
            held[module] = value().detach()
        return held[module]

    def linear(module: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Any:
        if threading.get_ident() != thread:
            return None
        (x,) = inputs
        if isinstance(module, nn.LayerNorm):
            scale = hold(module, lambda: (x.var(-1, correction=0, keepdim=True) + module.eps).rsqrt())
            return (x - x.mean(-1, keepdim=True)) * scale * module.weight + module.bias
        if isinstance(module, nn.GELU):
            return x * hold(module, lambda: torch.special.ndtr(x))
        return hold(module, lambda: output)

    with ExitStack() as handles:
        for name, module in model.named_modules():
            if isinstance(module, nn.LayerNorm | nn.GELU) or name.endswith(_HELD_POINTS):
                handles.enter_context(module.register_forward_hook(linear))
        yield
