"""PyG's GNNExplainer and Captum's integrated gradients, on a trained `default` and with their own default settings.

Both need the margin as a differentiable function of a mask on nodes. As in PyG, a node's mask scales all that passes
through it: along every metapath, and as a token. Only the nodes that the prediction reaches are computed.
"""

from dataclasses import replace

import numpy as np
import torch
from captum.attr import IntegratedGradients
from torch_geometric.explain import Explainer, GNNExplainer

from hinormer.loader.batch import Csr
from hinormer.nn.hinormer import Encoded
from hinormer.nn.ops import matmul


class Masked(torch.nn.Module):
    def __init__(self, explanation):
        super().__init__()
        self.explanation, self.inputs, self.batch = explanation, explanation.scene.inputs, explanation.scene.batch
        self.groups, offsets = [self.inputs.of_target, *self.inputs.of_neighbours], explanation.graph.offsets
        self.steps = [
            {
                path: (Csr.of(level.onward.tocsr()), torch.from_numpy(level.nodes + offsets[path.end]))
                for path, level in group.reach.levels.items()
                if path.steps
            }
            for group in self.groups
        ]
        self.context = self.batch.nodes.n_id[self.batch.context[0]]

    def changes(self, group, steps, mask):
        """For each channel that is a mean: [starts, width], how far the mask moves it."""
        weights, found = {}, {}
        for path, (step, nodes) in steps.items():  # shorter ones come first
            before = weights.get(path.shortened, torch.eye(len(group.reach.starts)))
            weights[path] = matmul(step, before) * mask[nodes, None]
        for channel, trace in group.traces.items():
            found[channel] = torch.zeros(len(group.reach.starts), channel.width)
            if trace.sent is not None and channel.path.steps:
                moved = weights[channel.path] - torch.from_numpy(group.reach.at(channel.path).weights)
                found[channel] = moved.T @ torch.from_numpy(trace.sent).float() * torch.tensor(trace.factor).float()
        return found

    def forward(self, x, edge_index=None):
        """From a mask [nodes, 1] to the logits [1, classes]."""
        inputs, batch, offsets = self.inputs, self.batch, self.explanation.graph.offsets
        mask = x[:, 0].index_fill(0, self.context[:1], 1)
        changes = [self.changes(group, steps, mask) for group, steps in zip(self.groups, self.steps, strict=True)]
        tables = [[*batch.nodes.x], [*batch.nodes.labels]]
        for group, moved in zip(self.groups[1:], changes[1:], strict=True):
            kind, n_id = group.reach.kind, batch.nodes.n_id.numpy()
            rows = np.searchsorted(n_id, group.reach.starts + offsets[kind]) - np.searchsorted(n_id, offsets[kind])
            for table, read in zip(tables, (inputs.token_features, inputs.token_labels), strict=True):
                if read[kind]:
                    side_by_side = torch.cat([moved[channel] for channel in read[kind]], 1)
                    table[kind] = table[kind].index_add(0, torch.from_numpy(rows), side_by_side)
        widest = batch.summaries.shape[-1]
        moved = [torch.nn.functional.pad(changes[0][own], (0, widest - own.width)) for own in inputs.summaries]
        nodes, model = replace(batch.nodes, x=tables[0], labels=tables[1]), self.explanation.model
        h, r = model.network.encode(nodes).at(batch.context)
        summaries = batch.summaries + torch.stack(moved, 1)
        return model.read(replace(batch, summaries=summaries), Encoded(h * mask[self.context, None], r))


def integrated_gradients(explanation):
    """[nodes]."""
    model, ones = Masked(explanation), torch.ones(1, explanation.graph.node_count)
    slopes = torch.tensor(explanation.task.linear_margin(explanation.logits, explanation.logits, explanation.focus)[1])
    method = IntegratedGradients(lambda mask: model(mask.T.float()) @ slopes.float())
    return method.attribute(ones, 0 * ones, internal_batch_size=1)[0].numpy()


def gnn_explainer(explanation):
    """[nodes]. With several labels, it is asked about the mean logit of the predicted ones."""
    model = Masked(explanation)
    config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
    if explanation.graph.target.multilabel:
        focus = torch.from_numpy(explanation.focus)
        model.register_forward_hook(lambda module, inputs, logits: logits[:, focus].mean(1))
        config["mode"] = "binary_classification"
    explainer = Explainer(model, GNNExplainer(), "model", config, node_mask_type="object")
    found = explainer(torch.ones(explanation.graph.node_count, 1), torch.zeros((2, 0), dtype=torch.long))
    return found.node_mask[:, 0].numpy()
