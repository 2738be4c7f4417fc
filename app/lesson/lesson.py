"""One node's way through HINormer, step by step. Every value comes from the run's own modules and weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
import torch

from hinormer.data import row_means
from hinormer.explain import Explanation, describe_nodes, own_inputs, pca
from hinormer.nn import HeteroLayer, Scores

MOST_ROUNDS = 16
_WHOLE_UP_TO = 60
_MOST_TOKENS = 24
_MOST_SMOOTHED = 30_000
_MOST_POINTS = 400


@dataclass(frozen=True, eq=False)
class Readout:
    """The target's vector at each point of the last layer, each [width], and what the classifier makes of it."""

    vectors: pd.DataFrame
    logits: np.ndarray


class Lesson:
    """Tables over tokens are indexed by position in the context, and vectors are their rows."""

    def __init__(self, explanation: Explanation) -> None:
        self.explanation, self.results = explanation, explanation.results
        self.graph, self.model, self.tokens = explanation.graph, explanation.model, explanation.tokens
        summaries = self.tokens[self.tokens["kind"] == "summary"]
        self.numbers = explanation.numbers[: len(self.tokens) - len(summaries)]
        """Of the tokens that are nodes, which come before the summaries."""
        self.nodes = np.sort(np.unique(self.numbers, return_index=True)[1])[:_MOST_TOKENS]
        """The positions of as many as fit on a projector: each node's first."""
        self.summaries = np.sort(summaries["attention"].nlargest(_MOST_TOKENS // 3).index)
        self.shown = np.r_[self.nodes[: _MOST_TOKENS - len(self.summaries)], self.summaries].astype(int)
        """The same, with the summaries that get the most attention."""

    @cached_property
    def drawing(self) -> tuple[pd.DataFrame, np.ndarray]:
        """Nodes, with their `position` in the context or -1, and [2, edges] between their rows.

        It is the whole graph if that is small, and otherwise the start of the context.
        """
        whole = self.graph.node_count <= _WHOLE_UP_TO
        numbers = np.arange(self.graph.node_count) if whole else np.sort(self.numbers[self.nodes])
        distinct, firsts = np.unique(self.numbers, return_index=True)
        nodes = describe_nodes(self.graph, numbers)
        nodes["position"] = pd.Series(firsts, distinct).reindex(numbers, fill_value=-1).to_numpy()
        nodes["number"] = numbers
        return nodes, np.array(sp.triu(self.graph.adjacency[numbers][:, numbers]).nonzero())

    def neighbours(self) -> pd.Series:
        """How many the target has of each type."""
        types = self.graph.locate(self.graph.adjacency[[self.numbers[0]]].indices)[0]
        return pd.Series(np.bincount(types, minlength=len(self.graph.node_types)), self.graph.type_names)

    def up_to(self, count: int) -> Explanation:
        """The prediction if attention may read only the first `count` tokens."""
        later = ~np.isin(self.explanation.numbers, self.numbers[:count])
        return self.explanation.what_if(without_tokens=np.flatnonzero(later).tolist())

    def _in_context_order(self, compute: Callable[[np.ndarray], torch.Tensor]) -> np.ndarray:
        distinct, which = np.unique(self.numbers, return_inverse=True)
        return compute(distinct).numpy()[which]

    def features(self, position: int) -> np.ndarray | None:
        """A token's stored features. None where the run knows it by its identity, or by its links alone."""
        (number,), (index,) = self.graph.locate(self.numbers[[position]])
        stored = self.graph.node_types[number].features
        if stored is None or self.model.settings.features != "stored":
            return None
        return sp.csr_array(stored[[index]]).toarray()[0]

    @cached_property
    def projected(self) -> np.ndarray:
        """[tokens, width]: Eq. 9."""
        return self._in_context_order(lambda nodes: own_inputs(self.model, nodes))

    @property
    def encoded(self) -> np.ndarray:
        """[tokens, width]: after the structure encoder, as they enter the first layer."""
        return self.explanation.cache["hook_tokens"][0, self.explanation.scene.places].numpy()

    @cached_property
    def smoothing(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """Some targets, their directions [rounds + 1, targets, 2] as Eq. 11 is repeated, and their mean cosine.

        Each node counts among its own neighbours, or two types that link only to each other would swap for ever.
        """
        graph, near = self.graph, np.unique(self.numbers)
        if graph.node_count <= _MOST_SMOOTHED:
            near = np.arange(graph.node_count)
        for _ in range(MOST_ROUNDS * (graph.node_count > _MOST_SMOOTHED)):
            reached = np.setdiff1d(graph.adjacency[near].indices, near)
            near = np.union1d(near, np.random.default_rng(0).permutation(reached)[: _MOST_SMOOTHED - len(near)])
        mean = row_means(graph.adjacency[near][:, near] + sp.eye_array(len(near), dtype=bool, format="csr"))
        h = own_inputs(self.model, near).numpy()
        types, indices = graph.locate(near)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(types == graph.target_type))[:_MOST_POINTS]
        rows = np.union1d(rows, np.searchsorted(near, self.numbers[0]))
        rounds = []
        for _ in range(MOST_ROUNDS + 1):
            rounds.append(h[rows] / (np.linalg.norm(h[rows], axis=1, keepdims=True) + 1e-12))
            h = mean @ h
        unit, count = np.stack(rounds), len(rows)
        cosine = ((unit.sum(1) ** 2).sum(1) - (unit**2).sum((1, 2))) / max(1, count * (count - 1))
        centred = unit - unit.mean(1, keepdims=True)
        points = pca(centred.reshape(-1, unit.shape[-1]), 2).reshape(len(unit), count, 2)
        return self.results.table_of_kinds(indices[rows]), points, cosine

    def relation_encoding(self, steps: int) -> np.ndarray:
        """[tokens, types]: Eq. 12 after some of its steps. After none, it is each token's one-hot type."""
        encoder = self.model.network.relation
        if encoder is None or not steps:
            return np.eye(len(self.graph.node_types), dtype=np.float32)[self.graph.locate(self.numbers)[0]]
        return self._in_context_order(
            lambda nodes: encoder(self.model.inputs_of(nodes, structure_hops=0, relation_hops=steps))
        )

    @property
    def _last(self) -> HeteroLayer:
        return cast(HeteroLayer, self.model.network.layers[-1])

    @property
    def entering(self) -> np.ndarray:
        """[tokens, width], as they enter the last layer."""
        layers = self.explanation.cache.layers("output")
        return layers[-2][0, self.explanation.scene.places].numpy() if len(layers) > 1 else self.encoded

    def feature_scores(self, kind: str) -> np.ndarray:
        """[heads, queries, tokens] in the last layer. Other kinds than the run's own rearrange its weights."""
        own, settings = self._last.scores, self.model.settings
        scores = own
        if kind != settings.attention:
            with torch.random.fork_rng([]):
                scores = Scores(kind, settings.hidden_dim, settings.heads).requires_grad_(False)
            trained = own.state_dict()
            vector = next((trained[key] for key in ("score", "key_score", "key_score.weight") if key in trained), None)
            for name, weight in scores.state_dict().items():
                if "score" not in name:
                    weight.copy_(trained.get(name, trained["key.weight"]))
                else:
                    size = weight.shape[1]
                    weight.copy_(
                        trained.get(name, size**-0.5 if vector is None else vector.reshape(-1, size, 1)) + 0 * weight
                    )
        tokens = torch.from_numpy(self.entering)[None]
        found = (scores(tokens, tokens)[0] / settings.temperature)[0].numpy()
        return np.broadcast_to(found, (settings.heads, len(self.tokens), len(self.tokens)))

    def readout(self, residual: bool = True, attention: bool = True) -> Readout:
        """Eq. 8, 5 and 14 for the target. With both on, these are the run's own logits."""
        own = torch.from_numpy(self.entering[0]) * residual
        update = self.explanation.cache.layers("update")[-1][0, 0] * attention
        vectors = {"its own token": own, "what attention brings": update, "their sum": own + update}
        vectors["after layer norm"] = h = self._last.norm(own + update)
        if self.model.settings.feed_forward:
            vectors["after feed-forward"] = h = self._last.feed_forward(h)
        logits = self.model.network.classify(h[None])[0].numpy()
        table = pd.DataFrame(np.stack([vector.numpy() for vector in vectors.values()]), list(vectors))
        return Readout(table, logits)
