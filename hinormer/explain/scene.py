"""One target's batch, as stored or in a changed graph, and what each of its tokens is."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch

from hinormer.data.edits import Edits
from hinormer.data.paths import Metapath, relations_of
from hinormer.data.phrases import in_words
from hinormer.explain.results import describe_nodes
from hinormer.loader.contexts import PADDING, Contexts, hops_of
from hinormer.loader.edited_context import edited_context
from hinormer.loader.local_inputs import LocalInputs
from hinormer.loader.rows import gathered
from hinormer.models.hinormer.model import ContextModel
from hinormer.nn.hinormer import Encoded

SUMMARY = -1
"""In place of a global id."""


class Scene:
    """A token's *position* leaves out padding and the summaries that were empty, and is the same under any edits."""

    def __init__(self, model: ContextModel, index: int, edits: Edits) -> None:
        self.model, self.index, self.edits, loader = model, index, edits, model.loader
        stored = Contexts(loader.contexts.nodes[[index]], loader.contexts.parents[[index]])
        self.context, empty = edited_context(stored, loader.inputs.routes, edits)
        self.inputs = LocalInputs(loader.inputs, self.context.nodes[0], edits, loader.train_labels, loader.folds)

        self.batch = loader.inputs.batch(stored, loader.folds[[index]])
        self.places = np.flatnonzero(~self.batch.key_padding_mask[0])
        """[positions]: each one's place among the batch's tokens."""
        if edits:
            self.batch = self.inputs.batch(self.context, loader.folds[[index]])
            self.batch.key_padding_mask[0, : len(empty)] |= torch.from_numpy(empty)
        self.batch = gathered(self.batch)
        self.numbers = np.r_[self.context.nodes[0], [SUMMARY] * len(self.inputs.summaries)][self.places].astype(int)
        self.gone = self.batch.key_padding_mask[0].numpy()[self.places]
        """[positions]: the tokens that the edits have emptied."""
        self.summaries = [self.inputs.summaries[place - len(empty)] for place in self.places[self.numbers == SUMMARY]]

    @cached_property
    def encoded(self) -> Encoded:
        return self.model.network.encode(self.batch.nodes).at(self.batch.context)

    def masks(self, hidden: np.ndarray) -> np.ndarray:
        """From [..., positions] to the batch's [..., tokens]."""
        masks = np.ones((*hidden.shape[:-1], self.batch.key_padding_mask.shape[1]), bool)
        masks[..., self.places] = hidden
        return masks

    @cached_property
    def types(self) -> np.ndarray:
        """[positions]. A summary has the type that its metapath ends at."""
        nodes = self.model.graph.locate(self.numbers[self.numbers != SUMMARY])[0]
        return np.r_[nodes, [channel.path.end for channel in self.summaries]].astype(int)

    @cached_property
    def table(self) -> pd.DataFrame:
        """[positions]: id, name, type, kind, hop and parent."""
        graph, count = self.model.graph, int((self.context.nodes != PADDING).sum())
        nodes = describe_nodes(graph, self.numbers[:count]).to_numpy().tolist()
        names = graph.type_names
        summaries = [["", own.in_words(names), names[own.path.end]] for own in self.summaries]
        table = pd.DataFrame(nodes + summaries, columns=["id", "name", "type"])
        return table.assign(
            kind=["target", *["node"] * (count - 1), *["summary"] * len(summaries)],
            hop=[
                *hops_of(self.context.parents)[0, :count].tolist(),
                *(len(own.path.steps) or 1 for own in self.summaries),
            ],
            parent=[*self.context.parents[0, :count].tolist(), *[0] * len(summaries)],
        )

    def coverage(self) -> pd.DataFrame:
        """For each of the target's relations: how many of its neighbours are tokens, and how many there are."""
        graph, reach, rows = self.model.graph, self.inputs.of_target.reach, []
        for relation in (relation for relation in relations_of(graph) if relation.start == reach.kind):
            path = Metapath(reach.kind, (relation,))
            if len(nodes := reach.at(path).nodes + graph.offsets[relation.end]):
                held = int(np.isin(nodes, self.numbers[~self.gone]).sum())
                rows.append((in_words(path, graph.type_names), held, len(nodes)))
        return pd.DataFrame(rows, columns=["neighbours", "in the context", "of"])
