"""Nodes as vectors at each stage of the model, sampled to a size that a chart can draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hinormer.errors import SettingsError, unknown
from hinormer.explain.results import BaseResults, describe_nodes
from hinormer.loader.contexts import PADDING

MOST_POINTS = 5000


def stage_names(results: BaseResults) -> list[str]:
    if not results.reads_contexts:
        return ["output"]
    return ["input", "structure", *(f"layer {n + 1}" for n in range(results.run.spec.settings["layers"]))]


def stratified_sample(strata: np.ndarray, most: int) -> np.ndarray:
    """Sorted places of at most `most` items: each stratum in proportion, and the small ones not left out."""
    rng = np.random.default_rng(0)
    _, stratum, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(strata)), stratum))
    rank = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[np.argsort(rank / np.repeat(sizes, sizes), kind="stable")[:most]])


@dataclass(eq=False)
class Sample:
    """Some nodes of a run: targets and, `with_neighbours`, some nodes of other types.

    Under HINormer those are the tokens of their contexts, and otherwise any that the model has embedded alike.
    """

    results: BaseResults
    with_neighbours: bool = False
    most: int = MOST_POINTS

    @property
    def _in_contexts(self) -> bool:
        return self.with_neighbours and self.results.reads_contexts

    @cached_property
    def _stored(self) -> tuple[np.ndarray, np.ndarray]:
        """The points' numbers, and their final embeddings."""
        graph, own = self.results.graph, self.results.embeddings
        parts = [(self._targets + graph.offsets[graph.target_type], own[self._targets])]
        by_type = self.results.embeddings_by_type if self.with_neighbours else {}
        others = {n: x for n, x in by_type.items() if n != graph.target_type and x.shape[1] == own.shape[1]}
        for kind, vectors in others.items():
            rows = stratified_sample(np.zeros(len(vectors)), (self.most - len(self._targets)) // len(others))
            parts.append((rows + graph.offsets[kind], vectors[rows]))
        return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])

    @cached_property
    def _targets(self) -> np.ndarray:
        results = self.results
        nodes = stratified_sample(results.strata, max(1, self.most // 3) if self.with_neighbours else self.most)
        if not self._in_contexts:
            return nodes
        from hinormer.explain.contexts import affordable_sample

        return affordable_sample(results, nodes, self.most, all_rows=True)

    @cached_property
    def _places(self) -> tuple[np.ndarray, np.ndarray]:
        """Each point's context, among `_targets`, and its position there. A neighbour shows where it first occurs."""
        own = np.arange(len(self._targets))
        if not self.with_neighbours:
            return own, own * 0
        graph, contexts = self.results.graph, self.results.hinormer.contexts.nodes[self._targets]
        numbers, firsts = np.unique(contexts, return_index=True)
        types = graph.locate(numbers)[0]
        other = (numbers != PADDING) & (types != graph.target_type)
        rows, positions = np.divmod(
            firsts[other][stratified_sample(types[other], self.most - len(own))], contexts.shape[1]
        )
        return np.r_[own, rows], np.r_[own * 0, positions]

    @cached_property
    def numbers(self) -> np.ndarray:
        if not self._in_contexts:
            return self._stored[0]
        rows, positions = self._places
        return self.results.hinormer.contexts.nodes[self._targets[rows], positions]

    @property
    def population(self) -> int:
        return self.results.graph.node_count if self.with_neighbours else len(self.results.graph.target_nodes)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per point. Label, prediction and the like are blank for the nodes that are not targets."""
        known = self.results.table(self._targets).drop(columns=["id", "name"]).reset_index(drop=True)
        graph = self.results.graph
        # As a category, a type keeps its place, and so its colour, where some are missing.
        return describe_nodes(graph, self.numbers).astype({"type": pd.CategoricalDtype(graph.type_names)}).join(known)

    def placed(self, points: np.ndarray) -> pd.DataFrame:
        """`table` with the coordinates x, y and perhaps z."""
        return self.table.assign(**dict(zip("xyz", points.T, strict=False)))

    def vectors(self, stage: str | None = None) -> np.ndarray:
        """[points, width] at one of `stage_names`; by default the last, from which the classes are read."""
        names = stage_names(self.results)
        if stage not in (None, *names):
            raise SettingsError(unknown("stage", str(stage), names))
        if stage in (None, names[-1]) and not self._in_contexts:
            return self._stored[1]
        return self._stages[-1 if stage is None else names.index(stage)]

    @cached_property
    def _stages(self) -> np.ndarray:
        from hinormer.explain.contexts import activations
        from hinormer.explain.inputs import own_inputs

        model, (rows, positions) = self.results.hinormer, self._places
        stages = np.empty((2 + model.settings.layers, len(rows), model.settings.hidden_dim), np.float32)
        order = np.argsort(self.numbers)
        stages[0, order] = own_inputs(model, self.numbers[order]).numpy()
        first = 0
        for part, cache in activations(model, self._targets, all_rows=self.with_neighbours):
            here = np.flatnonzero((rows >= first) & (rows < first + part.batch_size))
            for stage, state in enumerate([cache["hook_tokens"], *cache.layers("output")], 1):
                stages[stage, here] = state.numpy()[rows[here] - first, positions[here]]
            first += part.batch_size
        return stages
