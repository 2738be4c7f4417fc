"""Batches of contexts, from a `Graph` or a `HeteroData`."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hinormer.data.attach import Attached, copied_rows
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.errors import DataError, SettingsError
from hinormer.loader import targets
from hinormer.loader.batch import ContextBatch
from hinormer.loader.contexts import PADDING, Contexts, sample_contexts
from hinormer.loader.fair_contexts import sample_fair_contexts
from hinormer.loader.metapath_labels import NO_FOLD, deal_folds
from hinormer.loader.node_inputs import NodeInputs
from hinormer.loader.options import LoaderOptions
from hinormer.loader.rows import gathered
from hinormer.workspace.files import Arrays


class ContextLoader:
    """Draws every target's context and fits the inputs once, and then yields a `ContextBatch` at a time.

    `input_nodes` is a node type, or a pair of a type and a mask or indices. Only their labels are used as inputs, and
    each node reads those of the other folds alone. `train_labels` gives such labels outright.

    `seed` decides the contexts and folds, and `shuffle` draws from PyTorch's generator. What is drawn or fitted is put
    into `artifacts`, and a loader that is given those again makes the same batches. The other keywords are those of
    `LoaderOptions`.
    """

    def __init__(
        self,
        data: Any,
        input_nodes: Any,
        batch_size: int = 128,
        shuffle: bool = False,
        *,
        seed: int = 0,
        train_labels: Labelled | None = None,
        artifacts: Arrays | None = None,
        **options: Any,
    ) -> None:
        self.options, self.artifacts = LoaderOptions(**options), {} if artifacts is None else artifacts
        self.graph, self.y = targets.graph_and_y(data, targets.split_input_nodes(input_nodes)[0])
        self._choose(input_nodes, batch_size, shuffle)
        self.train_labels = train = train_labels or targets.train_labels(self.y, self.input_id)
        if "contexts" not in self.artifacts:
            rng = np.random.default_rng(seed)
            sampled = self._sample(self.graph, np.arange(len(self.graph.target_nodes)), rng)
            folds = deal_folds(self.graph.target, train.nodes, rng)
            self.artifacts |= {"contexts": sampled.nodes, "parents": sampled.parents, "folds": folds}
        self.contexts = Contexts(self.artifacts["contexts"], self.artifacts["parents"])
        self.folds, labels = self.artifacts["folds"], None
        if self.options.neighbour_labels and train.labels.size:
            if len(self.folds) != len(self.graph.target_nodes) or (self.folds[train.nodes] == NO_FOLD).any():
                raise DataError("These artifacts were made for other input nodes. Leave them out, or use `on`.")
            labels = self.options.label_transform().fit_transform(self.graph, train, self.folds, self.contexts.nodes)
        self.inputs = NodeInputs(self.graph, self.options, labels, self.artifacts)
        self.schema = self.inputs.schema

    def _choose(self, input_nodes: Any, batch_size: int, shuffle: bool) -> None:
        node_type, chosen = targets.split_input_nodes(input_nodes)
        if node_type != self.graph.target.node_type:
            raise DataError(
                f"This loader is for '{self.graph.target.node_type}' nodes. Make another for '{node_type}'."
            )
        if not isinstance(batch_size, int | np.integer) or batch_size < 1:
            raise SettingsError(f"batch_size must be a whole number of 1 or more, not {batch_size}.")
        self.input_id = targets.local_ids(chosen, len(self.graph.target_nodes))
        self.batch_size, self.shuffle = batch_size, shuffle

    def _sample(self, graph: Graph, nodes: np.ndarray, order: np.random.Generator | np.ndarray) -> Contexts:
        own = self.options
        shape = own.context_size, own.context_depth, own.context_fanout, own.context_repeats
        numbers = graph.offsets[graph.target_type] + nodes
        if own.fair_context:
            return sample_fair_contexts(graph, numbers, *shape, order)
        return sample_contexts(graph.adjacency, numbers, *shape, order)

    def on(self, input_nodes: Any, batch_size: int | None = None, shuffle: bool = False) -> "ContextLoader":
        """A loader for other nodes of the type, with the same fitted inputs and known labels. Theirs are not added."""
        other = copy.copy(self)
        other._choose(input_nodes, self.batch_size if batch_size is None else batch_size, shuffle)
        return other

    @property
    def summary_names(self) -> list[str]:
        """What each of a batch's `summaries` holds, in words."""
        return [channel.in_words(self.graph.type_names) for channel in self.inputs.summaries]

    def __len__(self) -> int:
        return -(-len(self.input_id) // self.batch_size)

    def __iter__(self) -> Iterator[ContextBatch]:
        nodes = self.input_id[torch.randperm(len(self.input_id)).numpy()] if self.shuffle else self.input_id
        return (self.batch(nodes[first : first + self.batch_size]) for first in range(0, len(nodes), self.batch_size))

    def __repr__(self) -> str:
        return f"<ContextLoader: {len(self.input_id):,} {self.graph.target.node_type} nodes in {len(self):,} batches>"

    def batch(self, nodes: np.ndarray) -> ContextBatch:
        """The batch of these local ids."""
        return gathered(self.plan(nodes))

    def plan(self, nodes: np.ndarray) -> ContextBatch:
        """The same with `Rows` in place of its metapath inputs, for a loop that keeps its batches on a device."""
        batch = self.inputs.batch(Contexts(self.contexts.nodes[nodes], self.contexts.parents[nodes]), self.folds[nodes])
        return batch if self.y is None else replace(batch, y=self.y[batch.input_id])

    def artifacts_for(self, graph: Attached) -> Arrays | None:
        """With these, a loader on `graph` gives its new targets the inputs that this one would.

        None where an input is a target's identity, which a new one lacks.
        """
        if self.options.structure_encoder != "paths":
            return None
        old, new, artifacts = len(self.folds), graph.new_targets, {}
        for number, basis in self.options.feature_transform(self.graph).fit(self.graph, self.artifacts).items():
            if self.options.features != "stored" or graph.node_types[number].features is None:  # a row for each node
                if number == graph.target_type:
                    return None
                basis = np.vstack([basis, copied_rows(basis, graph.originals[number])])
            artifacts[f"basis.{number}"] = basis
        sampled = self._sample(graph, new, graph.sampling_order())
        return artifacts | {
            "contexts": np.pad(sampled.nodes, ((old, 0), (0, 0)), constant_values=PADDING),
            "parents": np.pad(sampled.parents, ((old, 0), (0, 0))),
            "folds": np.pad(self.folds, (0, len(new)), constant_values=NO_FOLD),
        }
