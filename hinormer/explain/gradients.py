"""One prediction, made linear: what each token and each input of the model adds to the margin.

The Transformer, and the `paths` encoder, are held at their values in this prediction (see `hinormer.nn.linearised`), so
gradient times input adds up exactly. A learned encoder, such as `paper`'s GCN, is passed by integrated gradients.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from hinormer.explain.inputs import channel_names, without_channels
from hinormer.loader.batch import ContextBatch, Nodes
from hinormer.models.hinormer.model import ContextModel
from hinormer.nn import ActivationCache, HINormer, hooks, linearised
from hinormer.nn.hinormer import Encoded

_STEPS = 16

LinearMargin = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray]]
"""From an output and a reference output: the reference's margin, and slopes that lead from it to the output's."""


@dataclass(frozen=True, eq=False)
class Gradients:
    """All are of the margin. Rows are those of the batch's nodes."""

    baseline: float
    """The margin with no context, and with the target's inputs at their usual values."""
    tokens: np.ndarray
    """[tokens + summaries]: each one's contribution."""
    x: list[np.ndarray]
    """With `paths`: per type, [its rows, columns]."""
    labels: list[np.ndarray]
    summaries: np.ndarray
    """[summaries, columns]."""
    projected: np.ndarray
    """[input rows, width]: at Eq. 9's output, integrated where the encoder is learned."""
    sent: np.ndarray
    """With a learned encoder, [input rows]: what each node's features contribute."""
    received: np.ndarray
    """With a learned encoder, [rows]: how much of that arrives in each row."""
    identity: float
    """What the vector contributes that a run on links has learned for the target itself."""


@torch.enable_grad()
def gradients(model: ContextModel, batch: ContextBatch, linear_margin: LinearMargin) -> Gradients:
    """`batch` holds one target."""
    network, schema = model.network, model.loader.schema
    structure, paths = network.structure, network.structure.paths
    x, labels = [_leaf(own) for own in batch.nodes.x if paths], [*map(_leaf, batch.nodes.labels)]
    nodes = replace(batch.nodes, x=x or batch.nodes.x, labels=labels)
    featureless = without_channels(batch.nodes, schema, channel_names(schema.features))

    with linearised(structure) if paths else nullcontext(), ActivationCache.of(structure) as inside:
        table, projected = structure(nodes), inside["hook_projected"]
        usual = structure(replace(featureless, labels=[torch.zeros_like(own) for own in labels]))[batch.context[0, 0]]
        blank = inside["hook_projected"]
    own_vector = 0 if structure.identity is None else structure.identity[nodes.n_id[batch.context[0, 0]]]
    usual = (usual - own_vector * structure.identity_gain).detach()

    h, summaries = _leaf(table), None if batch.summaries is None else _leaf(batch.summaries)
    tokens, batch = Encoded(h, network.relate(nodes)).at(batch.context), replace(batch, summaries=summaries)
    with linearised(network):
        with ActivationCache.of(network, "hook_tokens") as cache:
            output = model.read(batch, tokens)[0]
        reference = torch.zeros_like(entering := cache["hook_tokens"])
        reference[0, 0] = usual
        with hooks(network, {"hook_tokens": lambda _: reference}), torch.no_grad():
            baseline, slopes = linear_margin(output.numpy(force=True), model.read(batch, tokens)[0].numpy())

    margin = output @ output.new_tensor(slopes)
    at_tokens, at_table, *at_summaries = torch.autograd.grad(
        margin, [entering, h, *([] if summaries is None else [summaries])]
    )
    inputs = [*x, *labels, *[projected][:paths]]
    at_inputs = torch.autograd.grad((table * at_table).sum(), inputs, materialize_grads=True) if inputs else ()
    if paths:
        at_projected, sent, received = at_inputs[-1], torch.zeros(0), torch.zeros(0)
    else:
        at_projected = _integrated(network, batch.nodes, projected, blank, at_table)
        sent = ((projected - blank) * at_projected).sum(1)
        received = ((table - structure(featureless)) * at_table).sum(1)
    return Gradients(
        baseline,
        ((entering - reference) * at_tokens).sum(-1)[0].numpy(force=True),
        [own.numpy() for own in at_inputs[: len(x)]],
        [own.numpy() for own in at_inputs[len(x) : len(x) + len(labels)]],
        at_summaries[0][0].numpy() if at_summaries else np.zeros((0, 0)),
        at_projected.numpy(force=True),
        sent.numpy(force=True),
        received.numpy(force=True),
        float((at_tokens[0, 0] * own_vector).sum() * structure.identity_gain),
    )


def _leaf(x: Tensor) -> Tensor:
    return x.detach().float().requires_grad_()


def _integrated(network: HINormer, nodes: Nodes, projected: Tensor, blank: Tensor, at_table: Tensor) -> Tensor:
    """[input rows, width]: the mean gradient on the way from `blank` to `projected` (Sundararajan et al., 2017)."""
    if not network.structure.steps:
        return at_table
    from captum.attr import IntegratedGradients

    def worth(rows: Tensor) -> Tensor:
        with hooks(network.structure, {"hook_projected": lambda _: rows[0]}):
            return (network.structure(nodes) * at_table).sum()[None]

    method = IntegratedGradients(worth, multiply_by_inputs=False)
    return method.attribute(projected[None], blank[None], n_steps=_STEPS, internal_batch_size=1)[0].float()
