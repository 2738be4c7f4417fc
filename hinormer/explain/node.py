"""One prediction, explained: its reasons, its attention, and what it would be if things were otherwise."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from hinormer.data.cards import card
from hinormer.datasets.tables.decoding import feature_columns, feature_row
from hinormer.errors import SettingsError, unknown
from hinormer.explain import sentences
from hinormer.explain.base import BaseExplanation
from hinormer.explain.contexts import logits_without, rollout
from hinormer.explain.counterfactual import MOST_CHANGES, counterfactual
from hinormer.explain.gradients import gradients
from hinormer.explain.inputs import channel_names, without_channels
from hinormer.explain.ledger import Ledger
from hinormer.explain.reasons import behind, reasons_in, reasons_table
from hinormer.explain.results import Results
from hinormer.explain.scene import SUMMARY, Scene
from hinormer.explain.what_if import WhatIf
from hinormer.loader.batch import ContextBatch
from hinormer.loader.metapath_features import feature_channel
from hinormer.nn import ActivationCache, hooks
from hinormer.nn.hinormer import Encoded

TERMS = ("weight", "feature", "relation")


class Explanation(BaseExplanation):
    """Layers, heads and token positions count from 0, and the target is token 0. Padding is left out.

    Under a what-if, the margin and the reasons are still about the stored prediction. `refocused` is about the new one.
    """

    def __init__(
        self, results: Results, index: int, what_if: WhatIf | None = None, base: "Explanation | None" = None
    ) -> None:
        super().__init__(results, index)
        self.changes, self.model = what_if or WhatIf(), results.hinormer
        edits = self.changes.edits(self.model.graph, index)
        self.scene: Scene = base.scene if base and not (edits or base.scene.edits) else Scene(self.model, index, edits)
        self.numbers = self.scene.numbers
        self.removed = self._removed()
        self._batch = replace(self.scene.batch, key_padding_mask=torch.from_numpy(self.scene.masks(self.removed[None])))
        with hooks(self.model.network, self.changes.hooks()):
            self.logits = self.model.read(self._batch, self.scene.encoded)[0].numpy()

    def _repr_html_(self) -> str:
        verdict, *said = self.sentences()
        rows = [
            (sentences.reason_in_words(row), self.task.margin_text(row.contribution, change=True), row.how)
            for row in sentences.largest(self.refocused.reasons, 6).itertuples()
        ]
        return card(verdict, [" ".join(said)], ("reason", "contribution", "how") if rows else (), rows)

    # What-if

    def what_if(self, **changes: Any) -> Self:
        """The same node under the changes that `WhatIf` lists, in place of any that this explanation has."""
        return self.under(WhatIf(**changes))

    def under(self, changes: WhatIf) -> Self:
        return type(self)(self.results, self.index, changes, base=self)

    def counterfactual(self, most: int = MOST_CHANGES) -> Self | None:
        """This node after a few deletions or changed values that alter its prediction, or None if none is found.

        Its `changes` lists them.
        """
        return counterfactual(self, most)

    @property
    def about(self) -> list[int]:
        """The global ids of the nodes that the prediction is about, which no counterfactual deletes."""
        return [int(self.numbers[0])]

    @property
    def weakening(self) -> int:
        """The direction in which a counterfactual moves the margin, as -1 or 1."""
        return self.task.weakening(self.margin, self.baseline)

    def is_altered_in(self, other: "Explanation") -> bool:
        return self.task.is_altered(self.logits, other.logits)

    @cached_property
    def refocused(self) -> Self:
        """The same, with its margin and reasons about what is predicted now."""
        if np.array_equal(focus := self.task.focus(self.logits), self.focus):
            return self
        other = copy.copy(self)
        for name in ("ledger", "reasons", "tokens", "ranking", "margin_alone", "channels"):
            vars(other).pop(name, None)
        other.focus = focus
        return other

    def _removed(self) -> np.ndarray:
        changes, settings, numbers = self.changes, self.model.settings, self.numbers
        for position in changes.without_tokens:
            if not 0 < position < len(numbers):
                raise SettingsError(f"Cannot remove token {position}: the neighbours are 1 to {len(numbers) - 1}.")
        for layer, head in changes.without_heads:
            if not (0 <= layer < settings.layers and 0 <= head < settings.heads):
                raise SettingsError(f"There is no head {head} in layer {layer}. Both count from 0.")
        positions, types = list(changes.without_tokens), [*map(self.graph.type_number, changes.without_types)]
        removed = np.isin(numbers, numbers[positions]) & (numbers != SUMMARY) | np.isin(self.scene.types, types)
        removed[positions], removed[0] = True, False
        return removed | self.scene.gone

    # Reasons

    def _linear_margin(self, logits: np.ndarray, reference: np.ndarray) -> tuple[float, np.ndarray]:
        return self.task.linear_margin(logits, reference, self.focus)

    @cached_property
    def ledger(self) -> Ledger:
        with hooks(self.model.network, self.changes.hooks()):
            found = gradients(self.model, self._batch, self._linear_margin)
        return Ledger(self.model.network, self.scene.inputs, self._batch, found)

    @property
    def baseline(self) -> float:
        """The margin before anything is known about this node."""
        return self.ledger.found.baseline

    @cached_property
    def reasons(self) -> pd.DataFrame:
        """Nodes and columns, whose `contribution` leads from `baseline` to `margin`. The largest comes first.

        `kind` is `node`, `column` or `rest`. `value` is a column's value or word, or a node's training label, and
        `how` says how it is reached.
        """
        return reasons_table(reasons_in(self.ledger, self._labels), self.margin - self.baseline)

    def nearby(self, most: int = 200) -> pd.DataFrame:
        """The id, name and type of the nodes that bear most on it. Where reasons take seconds, those of its context."""
        if self.model.network.structure.steps:
            return (
                self.tokens.query("kind == 'node'").drop_duplicates(["type", "id"])[["id", "name", "type"]].head(most)
            )
        return sentences.largest(self.reasons.query("kind == 'node'"), most)[["id", "name", "type"]]

    @property
    def values(self) -> dict[str, Any]:
        """The columns that a what-if can change, by name, with their values as far as the features tell them."""
        columns = [
            own
            for own in feature_columns(self.model.graph, self.graph.target_type)
            if own.named and own.role != "vector"
        ]
        row = feature_row(self.scene.inputs.graph, self.index) if columns else np.empty(0)
        return {column.name: column.decode(row) for column in columns}

    def _labels(self, nodes: np.ndarray) -> np.ndarray:
        return self.task.names(self.task.target.labels[nodes])

    def behind(self, position: int, most: int = 20) -> pd.DataFrame:
        """The nodes that a summary token averages: each one's weight in the mean, and what it contributes there."""
        first = len(self.numbers) - len(self.scene.summaries)
        if not first <= position < len(self.numbers):
            raise SettingsError(f"Token {position} is no summary. `tokens` lists those with the kind summary.")
        return behind(self.ledger, self.scene.summaries[position - first], self._labels, most)

    def sentences(self) -> list[str]:
        """The prediction, what speaks for and against it, and what it would be without the former."""
        now = self.refocused
        return [now.verdict(), *sentences.why(now, now.subject)]

    @property
    def subject(self) -> str:
        """What a positive contribution speaks for."""
        return self.task.subject(self.focus)

    @property
    def axis_title(self) -> str:
        return self.task.margin_title(self.logits, self.focus)

    def in_brief(self, other: "Explanation") -> str:
        """What another explanation of this node predicts, as the end of a sentence."""
        return self.task.would_be(self.logits, other.logits, self.focus)

    # Attention

    @cached_property
    def cache(self) -> ActivationCache:
        """Of a pass that computes every row, over the batch's tokens, padding included."""
        network = self.model.network
        with hooks(network, self.changes.hooks()), ActivationCache.of(network) as cache:
            self.model.read(self._batch, self.scene.encoded, all_rows=True)
        return cache

    @cached_property
    def terms(self) -> dict[str, np.ndarray]:
        """Each [layers, heads, queries, tokens]. Over the remaining tokens, weight = softmax(feature + relation)."""
        places = self.scene.places
        return {term: self.cache.maps(term)[0].numpy()[:, :, places[:, None], places] for term in TERMS}

    @cached_property
    def rollout(self) -> np.ndarray:
        """[layers, tokens]."""
        return rollout(list(self.terms["weight"]))

    @cached_property
    def tokens(self) -> pd.DataFrame:
        """One row per position. `attention` is the target's, averaged over layers and heads.

        `kind` is `target`, `node` or `summary`.
        """
        return self.scene.table.assign(
            attention=self.terms["weight"][:, :, 0].mean((0, 1)),
            rollout=self.rollout[-1],
            removed=self.removed,
        )

    @property
    def token_contributions(self) -> pd.Series:
        """[tokens]: another way from baseline to margin, by the token through which each part entered."""
        return pd.Series(self.ledger.found.tokens[self.scene.places], name="contribution")

    @property
    def coverage(self) -> pd.DataFrame:
        """How many of its direct neighbours of each kind are in the context, and of how many."""
        return self.scene.coverage()

    @property
    def by_hop(self) -> pd.Series:
        """The share of the rolled-out attention at each distance from the target."""
        return self.tokens.groupby("hop")["rollout"].sum()

    def attention_map(self, layer: int = -1, head: int | None = None, term: str = "weight") -> pd.DataFrame:
        """[queries, tokens], with the target first and the rest by hop and type. `head=None` is the mean of heads.

        The terms' rows are centred, which changes no softmax. Removed tokens are blank. In the last layer only the
        target's row is trained and used.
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
        summary = self.numbers == SUMMARY
        return np.lexsort((self.scene.types, self.scene.table["hop"] * ~summary, summary))

    def target_rows(self) -> pd.DataFrame:
        """The target's row of every head: one line per layer, head and token."""
        layer, head, position = np.indices(self.terms["weight"][:, :, 0].shape).reshape(3, -1)
        table = self.tokens.loc[position, ["id", "name", "type", "hop"]].reset_index(names="position")
        return table.assign(layer=layer, head=head, **{term: self.terms[term][:, :, 0].ravel() for term in TERMS})

    # Hiding tokens and inputs

    def _margins(self, hidden: np.ndarray, batch: ContextBatch | None = None) -> np.ndarray:
        """[variants], with [variants, positions] hidden, and perhaps with other inputs."""
        network = self.model.network
        tokens: Encoded = network.encode(batch.nodes).at(batch.context) if batch else self.scene.encoded
        with hooks(network, self.changes.hooks()):
            return self._margin(logits_without(self.model, batch or self._batch, tokens, self.scene.masks(hidden)))

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """One row per distinct neighbour, indexed by its first position, the largest effect first.

        `effect` is how far the margin falls when attention may not read the node's token. Summaries still hold it.
        """
        tokens = self.tokens.assign(number=self.numbers, position=np.arange(len(self.numbers)))
        neighbours = ~np.isin(self.numbers, (self.numbers[0], SUMMARY)) & ~self.removed
        firsts = {column: (column, "first") for column in ("position", "id", "name", "type", "hop")}
        table = (
            tokens[neighbours]
            .groupby("number", sort=False)
            .agg(**firsts, repeats=("hop", "size"), attention=("attention", "sum"), rollout=("rollout", "sum"))
        )
        removals = np.vstack([self.removed, self.removed | (self.numbers == table.index.to_numpy()[:, None])])
        margins = self._margins(removals)
        return (
            table.assign(effect=margins[0] - margins[1:]).set_index("position").sort_values("effect", ascending=False)
        )

    @cached_property
    def margin_alone(self) -> float:
        """The margin with the whole context hidden: what reaches the target through its own token."""
        return float(self._margins(np.arange(len(self.numbers))[None] > 0)[0])

    @cached_property
    def channels(self) -> pd.DataFrame:
        """How far the margin falls when one input is zeroed in every token, or a whole kind of input is."""
        schema, own, summaries = (
            self.model.loader.schema,
            feature_channel(self.graph.target.node_type),
            self.scene.summaries,
        )
        features = channel_names([*schema.features, {s.name: 0 for s in summaries if s.kind != "labels"}])
        labels = channel_names([*schema.labels, {s.name: 0 for s in summaries if s.kind == "labels"}])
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
            batch, hidden = (
                replace(self._batch, nodes=without_channels(self._batch.nodes, schema, *which)),
                self.removed.copy(),
            )
            hidden[self.numbers == SUMMARY] |= np.array([summary.name in which[0] for summary in summaries], bool)
            rows.append((kind, name, self.margin - float(self._margins(hidden[None], batch)[0])))
        if schema.edge_dim:
            left = float(self._margins(self.removed[None], replace(self._batch, edge_attr=None))[0])
            rows.append(("one channel", "values on the edges of its context", self.margin - left))
        table = pd.DataFrame(rows, columns=["kind", "input", "effect"])
        return table.sort_values(["kind", "effect"], ascending=False, ignore_index=True)

    def to_json(self) -> dict[str, Any]:
        effect = dict(zip(self.numbers[self.ranking.index].tolist(), self.ranking["effect"].tolist(), strict=True))
        effects = pd.Series([*map(effect.get, self.numbers.tolist())], dtype=object)
        tokens = self.tokens.assign(effect=effects, contribution=self.token_contributions)
        layers = [
            {"heads": [{term: self.terms[term][layer, head, 0].tolist() for term in TERMS} for head in range(len(own))]}
            for layer, own in enumerate(self.terms["weight"])
        ]
        why = {"baseline": self.baseline, "margin": self.margin, "reasons": self.reasons.to_dict("records")}
        return self._summary() | why | {"tokens": tokens.to_dict("records"), "layers": layers}
