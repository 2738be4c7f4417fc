"""Standard operations, each in the form that is fastest on a CPU. Under `torch.export`, each is PyTorch's own."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.loader.batch import Csr

_HAS_AVX512 = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_LARGE_PRODUCT = 1 << 24


def _eager_cpu(x: Tensor) -> bool:
    return x.is_cpu and not torch.compiler.is_compiling()


class Linear(nn.Linear):
    """`nn.Linear`. Large products run as 1x1 convolutions, which use AVX-512 on AMD processors too, unlike MKL."""

    def forward(self, input: Tensor) -> Tensor:
        if not (_HAS_AVX512 and _eager_cpu(input) and input.numel() * self.out_features >= _LARGE_PRODUCT):
            return super().forward(input)
        image = input.reshape(1, 1, -1, self.in_features).permute(0, 3, 1, 2)
        # Dilating a kernel of one pixel changes nothing, but without it PyTorch skips oneDNN on a single thread.
        output = F.conv2d(image, self.weight[:, :, None, None], self.bias, dilation=2)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], self.out_features)


def _kept(shape: tuple[int, ...], p: float, like: Tensor) -> tuple[Tensor, float]:
    """Random zeros and ones, and the factor that makes their mean 1. A CPU rounds `p` to a multiple of 1/256."""
    if not _eager_cpu(like):
        return like.new_empty(shape).bernoulli_(1 - p), 1 / (1 - p)
    # PyTorch draws one number per element on one thread. Here one 64-bit draw serves 8 elements, or 64 at one half.
    count, threshold = int(np.prod(shape)), min(255, round(p * 256))
    bits = np.random.SFC64(int(torch.randint(1 << 62, ())))
    if threshold == 128:
        kept = np.unpackbits(bits.random_raw(count // 64 + 1).view(np.uint8), count=count)
    else:
        kept = (bits.random_raw(count // 8 + 1).view(np.uint8)[:count] >= threshold).view(np.uint8)
    return torch.from_numpy(kept).view(shape).to(like.dtype), 256 / (256 - threshold)


def dropout_mask(shape: tuple[int, ...], p: float, like: Tensor) -> Tensor:
    kept, scale = _kept(shape, p, like)
    return kept.mul_(scale)


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    return x * dropout_mask(x.shape, p, x) if training and p else x


def relu_dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """`dropout(relu(x))` with one new tensor each way instead of up to three, for whole-graph matrices."""
    return _ReluDropout.apply(x, p) if training and p and _eager_cpu(x) else dropout(x.relu(), p, training)


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, p: float) -> Tensor:
        kept, ctx.scale = _kept(x.shape, p, x)
        output = kept.mul_(x).relu_().mul_(ctx.scale)
        ctx.save_for_backward(output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        # The output is positive exactly where both let a value through.
        return torch.ops.aten.threshold_backward(gradient, ctx.saved_tensors[0], 0).mul_(ctx.scale), None


def matmul(matrix: Tensor | Csr, x: Tensor) -> Tensor:
    """`torch.matmul`. A sparse `matrix` is constant, and its product is differentiable in `x`."""
    if isinstance(matrix, Tensor):
        return matrix.to(x.dtype) @ x
    return _bags(matrix, x) if torch.compiler.is_compiling() else _SparseProduct.apply(matrix, x)


def _bags(matrix: Csr, x: Tensor) -> Tensor:
    table, weights = x.float().contiguous(), matrix.values
    return F.embedding_bag(
        matrix.columns, table, matrix.starts, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


class _SparseProduct(torch.autograd.Function):
    """Without `detach`, PyTorch would also work out what its own backward pass needs."""

    @staticmethod
    def forward(ctx: Any, matrix: Csr, x: Tensor) -> Tensor:
        ctx.matrix, ctx.width = matrix, len(x)
        return _bags(matrix, x.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, _bags(ctx.matrix.transposed(ctx.width), gradient.detach())


class SparseMatrix:
    """A SciPy matrix on a device, for `matrix @ x`."""

    def __init__(self, matrix: sp.csr_array, device: torch.device) -> None:
        self.csr = Csr.of(matrix).to(device)

    def __matmul__(self, x: Tensor) -> Tensor:
        return matmul(self.csr, x)
