"""One prediction, explained: attention and its two terms, and the effect of each token and each input."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from hinormer.data.cards import card
from hinormer.errors import SettingsError, unknown
from hinormer.explain import sentences
from hinormer.explain.base import BaseExplanation
from hinormer.explain.contexts import logits_without, rollout
from hinormer.explain.results import Results, describe_nodes
from hinormer.explain.what_if import WhatIf
from hinormer.loader.contexts import PADDING
from hinormer.loader.path_features import feature_channel
from hinormer.nn.probe import Probe

TERMS = ("weight", "feature", "relation")


class Explanation(BaseExplanation):
    """Layers, heads and token positions count from 0, and the target is token 0. Padding is left out."""

    def __init__(
        self, results: Results, index: int, what_if: WhatIf | None = None, base: "Explanation | None" = None
    ) -> None:
        super().__init__(results, index)
        self.changes, self.model = what_if or WhatIf(), results.hinormer
        sampled = self.model.contexts.nodes[index]
        self.numbers = sampled[sampled != PADDING]
        self._batch: Any = base._batch if base else self.model.batch(np.array([index]))
        self._context: list[Tensor] = base._context if base else self._encode(None)
        self.removed = self._removed()

        changes = self.changes
        self._probe = Probe(beta=changes.beta, temperature=changes.temperature, without_heads=changes.without_heads)
        self.probe = probe = replace(self._probe.unused(), all_rows=True)
        """The record of the forward pass."""
        absent = self._context[0].new_tensor(self.removed[None]).bool()
        self.logits = self.model.read(*(x[None] for x in self._context), absent=absent, probe=probe).logits[0].numpy()
        self.terms = {term: np.stack([getattr(layer, term)[0].numpy() for layer in probe.layers]) for term in TERMS}
        """Each [layers, heads, queries, tokens]. Over the remaining tokens, weight = softmax(feature + relation)."""

    def _repr_html_(self) -> str:
        verdict, *reasons = self.sentences()
        top = self.ranking.head(6)[["name", "type", "hop", "attention", "effect"]]
        rows = [(*row[:3], f"{row[3]:.1%}", f"{row[4]:+.3f}") for row in top.to_numpy()]
        return card(verdict, [" ".join(reasons)], list(top) if rows else (), rows)

    def what_if(self, **changes: Any) -> "Explanation":
        """The same node under the changes that `WhatIf` lists."""
        return Explanation(self.results, self.index, WhatIf(**changes), base=self)

    def _encode(self, probe: Probe | None) -> list[Tensor]:
        return [table[self._batch.rows[0, : len(self.numbers)]] for table in self.model.encode(self._batch, probe)]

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
        margins = self._margin(logits_without(self.model, self._context, removals, self._probe))
        return (
            table.assign(effect=margins[0] - margins[1:]).set_index("position").sort_values("effect", ascending=False)
        )

    @cached_property
    def margin_alone(self) -> float:
        """The margin with every neighbour removed: what reaches the target through its own token."""
        alone = np.arange(len(self.numbers))[None] > 0
        return float(self._margin(logits_without(self.model, self._context, alone, self._probe))[0])

    @cached_property
    def channels(self) -> pd.DataFrame:
        """How far the margin falls when one input is zeroed in every token, or a whole kind of input is."""
        encoder = self.model.tokens
        labels = encoder.labels.names if encoder.labels else []
        features = [name for name in encoder.channel_names if name not in labels]
        probes = {("one channel", name): Probe(without_channels=[name]) for name in (*features, *labels)}
        if feature_channel(self.graph.target.node_type) in features:
            probes["whole", "its own features"] = Probe(without_features_of=int(self.numbers[0]))
        probes["whole", "all features and degrees"] = Probe(without_channels=features)
        if labels:
            probes["whole", "all neighbours' labels"] = Probe(without_channels=labels)
        rows = [("whole", "attention to its context", self.margin - self.margin_alone)]
        for (kind, name), probe in probes.items():
            logits = logits_without(self.model, self._encode(probe), self.removed[None], self._probe)
            rows.append((kind, name, self.margin - float(self._margin(logits)[0])))
        table = pd.DataFrame(rows, columns=["kind", "input", "effect"])
        return table.sort_values(["kind", "effect"], ascending=False, ignore_index=True)

    def sentences(self) -> list[str]:
        return sentences.describe(self)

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
