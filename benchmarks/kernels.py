"""The CPU seconds of an epoch with each of our kernels, and with PyTorch's own in its place.

    python benchmarks/kernels.py [--datasets dblp,imdb] [--model hinormer] [--preset paper]

The convolution is used only on a processor with AVX-512. On any other, its row compares a run with itself.
"""

import argparse
import time
import warnings
from contextlib import ExitStack
from functools import cache
from statistics import median
from types import SimpleNamespace
from unittest.mock import patch

import torch
import torch.nn.functional as F
from measure import row

import hinormer as hn
from hinormer.nn import hinormer as module
from hinormer.nn import ops
from hinormer.tasks import task_for
from hinormer.training.catalog import find_method
from hinormer.training.loop import trainer_for
from hinormer.training.pipeline import build_model


@cache
def sparse_tensor(matrix, width):
    with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
        return torch.sparse_csr_tensor(matrix.starts, matrix.columns, matrix.values, (len(matrix.starts) - 1, width))


def stock_matmul(matrix, x):
    return (matrix if torch.is_tensor(matrix) else sparse_tensor(matrix, len(x))) @ x


STOCK = {
    "dropout": {"dropout": F.dropout, "relu_dropout": lambda x, *how: F.dropout(x.relu(), *how)},
    "sparse product, against a CSR tensor": {"matmul": stock_matmul},
    "sparse product, against embedding_bag": {"_SparseProduct": SimpleNamespace(apply=ops._bags)},
    "linear as a convolution": {"_HAS_AVX512": False},
}


def epoch_seconds(trainer, stock):
    with ExitStack() as patches:
        for name, value in stock.items():
            for user in (module, ops):
                patches.enter_context(patch.object(user, name, value, create=True))
        started = time.process_time()
        trainer.run_epoch()
        return time.process_time() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for option, default in {"--datasets": "dblp,imdb", "--model": "hinormer", "--preset": "paper"}.items():
        parser.add_argument(option, default=default)
    arguments = parser.parse_args()
    row("data set", "kernel", "ours, s", "PyTorch's, s", "times as long")
    for dataset in arguments.datasets.split(","):
        graph, settings = hn.load(dataset), find_method(arguments.model).settings.resolve(arguments.preset, dataset, {})
        task = task_for(graph)(graph, settings.model_dump(), 0, {})
        model = build_model(graph, task.split.train, arguments.model, settings, 0, torch.device("cpu"), {})
        trainer = trainer_for(model, task)
        turns = [[epoch_seconds(trainer, stock) for stock in ({}, *STOCK.values())] for _ in range(4)][1:]
        ours, *others = map(median, zip(*turns, strict=True))
        for kernel, stock in zip(STOCK, others, strict=True):
            row(dataset, kernel, ours, stock, stock / ours)
