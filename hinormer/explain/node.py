"""One prediction, explained: attention and its two terms, and the effect of each token and each input."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from hinormer.data.cards import card
from hinormer.errors import SettingsError, unknown
from hinormer.explain import sentences
from hinormer.explain.base import BaseExplanation
from hinormer.explain.contexts import alone, logits_without, rollout
from hinormer.explain.inputs import channel_names, without_channels
from hinormer.explain.results import Results, describe_nodes
from hinormer.explain.what_if import WhatIf
from hinormer.loader.batch import ContextBatch, Nodes
from hinormer.loader.metapath_features import feature_channel
from hinormer.nn import ActivationCache, hooks
from hinormer.nn.hinormer import Encoded

TERMS = ("weight", "feature", "relation")


class Explanation(BaseExplanation):
    """Layers, heads and token positions count from 0, and the target is token 0. Padding is left out."""

    def __init__(
        self, results: Results, index: int, what_if: WhatIf | None = None, base: "Explanation | None" = None
    ) -> None:
        super().__init__(results, index)
        self.changes, self.model = what_if or WhatIf(), results.hinormer
        self._batch: ContextBatch = base._batch if base else alone(self.model.batch(np.array([index])).gathered(), 0)
        self._tokens: Encoded = base._tokens if base else self._encode(self._batch.nodes)
        self.numbers = self._batch.nodes.n_id[self._batch.context[0]].numpy()
        self.removed = self._removed()

        network, masked = self.model.network, replace(self._batch, key_padding_mask=torch.tensor(self.removed[None]))
        with hooks(network, self.changes.hooks()), ActivationCache.of(network) as self.cache:
            self.logits = self.model.read(masked, self._tokens, all_rows=True)[0].numpy()
        self.terms = {term: self.cache.maps(term)[0].numpy() for term in TERMS}
        """Each [layers, heads, queries, tokens]. Over the remaining tokens, weight = softmax(feature + relation)."""

    def _repr_html_(self) -> str:
        verdict, *reasons = self.sentences()
        top = self.ranking.head(6)[["name", "type", "hop", "attention", "effect"]]
        rows = [(*row[:3], f"{row[3]:.1%}", f"{row[4]:+.3f}") for row in top.to_numpy()]
        return card(verdict, [" ".join(reasons)], list(top) if rows else (), rows)

    def what_if(self, **changes: Any) -> "Explanation":
        """The same node under the changes that `WhatIf` lists."""
        return Explanation(self.results, self.index, WhatIf(**changes), base=self)

    def _encode(self, nodes: Nodes) -> Encoded:
        return self.model.network.encode(nodes).at(self._batch.context)

    def _margins(self, removals: np.ndarray, tokens: Encoded | None = None, **batch: Any) -> np.ndarray:
        """[variants] under [variants, tokens] removals, and perhaps with other tokens or other parts of the batch."""
        with hooks(self.model.network, self.changes.hooks()):
            return self._margin(
                logits_without(self.model, replace(self._batch, **batch), tokens or self._tokens, removals)
            )

    def _removed(self) -> np.ndarray:
        changes, settings = self.changes, self.model.settings
        for position in changes.without_tokens:
            if not 0 < position < len(self.numbers):
                raise SettingsError(f"Cannot remove token {position}: the neighbours are 1 to {len(self.numbers) - 1}.")
        for layer, head in changes.without_heads:
            if not (0 <= layer < settings.layers and 0 <= head < settings.heads):
                raise SettingsError(f"There is no head {head} in layer {layer}. Both count from 0.")
        types = [self.graph.type_number(name) for name in changes.without_types]
        removed = np.isin(self.numbers, self.numbers[list(changes.without_tokens)])
        removed |= np.isin(self.graph.locate(self.numbers)[0], types)
        removed[0] = False
        return removed

    @cached_property
    def rollout(self) -> np.ndarray:
        """[layers, tokens]."""
        return rollout(list(self.terms["weight"]))

    @cached_property
    def tokens(self) -> pd.DataFrame:
        """One row per position. `attention` is the target's, averaged over layers and heads."""
        contexts, count = self.model.contexts, len(self.numbers)
        return describe_nodes(self.graph, self.numbers).assign(
            hop=contexts.hops(np.array([self.index]))[0, :count],
            parent=contexts.parents[self.index, :count],
            attention=self.terms["weight"][:, :, 0].mean((0, 1)),
            rollout=self.rollout[-1],
            removed=self.removed,
        )

    @property
    def by_hop(self) -> pd.Series:
        """The share of the rolled-out attention at each distance from the target."""
        return self.tokens.groupby("hop")["rollout"].sum()

    def attention_map(self, layer: int = -1, head: int | None = None, term: str = "weight") -> pd.DataFrame:
        """[queries, tokens], with the target first and the rest by hop and type. `head=None` is the mean of heads.

        The terms' rows are centred, which changes no softmax. Removed tokens are blank.
        """
        if term not in TERMS:
            raise SettingsError(unknown("term", term, TERMS))
        layers, heads = self.terms[term].shape[:2]
        if not (-layers <= layer < layers and -heads <= (head or 0) < heads):
            raise SettingsError(f"This run has {layers} layers and {heads} heads, counted from 0.")
        values = self.terms[term][layer].mean(0) if head is None else self.terms[term][layer, head]
        if term != "weight":
            values = values - values[:, ~self.removed].mean(1, keepdims=True)
        order = self.order
        return pd.DataFrame(np.where(self.removed, np.nan, values)[np.ix_(order, order)], index=order, columns=order)

    @cached_property
    def order(self) -> np.ndarray:
        return np.lexsort((self.graph.locate(self.numbers)[0], self.tokens["hop"]))

    def target_rows(self) -> pd.DataFrame:
        """The target's row of every head: one line per layer, head and token."""
        layer, head, position = np.indices(self.terms["weight"][:, :, 0].shape).reshape(3, -1)
        table = self.tokens.loc[position, ["id", "name", "type", "hop"]].reset_index(names="position")
        return table.assign(layer=layer, head=head, **{term: self.terms[term][:, :, 0].ravel() for term in TERMS})

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """One row per distinct neighbour, indexed by its first position, the largest effect first.

        `effect` is how far the margin of the predicted class falls when the node is taken out of the context.
        """
        tokens = self.tokens.assign(number=self.numbers, position=np.arange(len(self.numbers)))
        merged = tokens[(self.numbers != self.numbers[0]) & ~self.removed].groupby("number", sort=False)
        firsts = {column: (column, "first") for column in ("position", "id", "name", "type", "hop")}
        table = merged.agg(
            **firsts, repeats=("hop", "size"), attention=("attention", "sum"), rollout=("rollout", "sum")
        )
        removals = np.vstack([self.removed, self.removed | (self.numbers == table.index.to_numpy()[:, None])])
        margins = self._margins(removals)
        return (
            table.assign(effect=margins[0] - margins[1:]).set_index("position").sort_values("effect", ascending=False)
        )

    @cached_property
    def margin_alone(self) -> float:
        """The margin with every neighbour removed: what reaches the target through its own token."""
        return float(self._margins(np.arange(len(self.numbers))[None] > 0)[0])

    @cached_property
    def channels(self) -> pd.DataFrame:
        """How far the margin falls when one input is zeroed in every token, or a whole kind of input is."""
        schema, own = self.model.loader.schema, feature_channel(self.graph.target.node_type)
        features, labels = channel_names(schema.features), channel_names(schema.labels)
        zeroed: dict[tuple[str, str], tuple[Any, ...]] = {
            ("one channel", name): ([name],) for name in features + labels
        }
        if own in features:
            zeroed["whole", "its own features"] = [own], int(self.numbers[0])
        zeroed["whole", "all features and degrees"] = (features,)
        if labels:
            zeroed["whole", "all neighbours' labels"] = (labels,)
        rows = [("whole", "attention to its context", self.margin - self.margin_alone)]
        for (kind, name), which in zeroed.items():
            tokens = self._encode(without_channels(self._batch.nodes, schema, *which))
            rows.append((kind, name, self.margin - float(self._margins(self.removed[None], tokens)[0])))
        if schema.edge_dim:
            left = float(self._margins(self.removed[None], edge_attr=None)[0])
            rows.append(("one channel", "values on the edges of its context", self.margin - left))
        table = pd.DataFrame(rows, columns=["kind", "input", "effect"])
        return table.sort_values(["kind", "effect"], ascending=False, ignore_index=True)

    def sentences(self) -> list[str]:
        return [self.verdict(), *self._reasons(self.task.subject(self.focus))]

    def _reasons(self, focus: str) -> list[str]:
        return sentences.reasons(self.task, self.ranking, self.margin, self.margin_alone, focus)

    def to_json(self) -> dict[str, Any]:
        effect = dict(zip(self.numbers[self.ranking.index].tolist(), self.ranking["effect"].tolist(), strict=True))
        tokens = self.tokens.assign(
            effect=pd.Series([effect.get(number) for number in self.numbers.tolist()], dtype=object)
        )
        layers, heads = self.terms["weight"].shape[:2]
        return self._summary() | {
            "tokens": tokens.to_dict("records"),
            "layers": [
                {
                    "heads": [
                        {term: self.terms[term][layer, head, 0].tolist() for term in TERMS} for head in range(heads)
                    ]
                }
                for layer in range(layers)
            ],
        }
