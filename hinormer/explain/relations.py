"""What a run has learned about types: relation bias and attention by pair of types, and attention by hop."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hinormer.errors import SettingsError, unknown
from hinormer.explain.contexts import activations, affordable_sample
from hinormer.explain.results import Results
from hinormer.loader.contexts import PADDING

_FLAT_BELOW = 0.01


@dataclass(frozen=True, eq=False)
class Relations:
    """Sums over a sample of contexts. The first axis is the predicted class or range, with all nodes last."""

    type_names: list[str]
    target_type: int
    classes: list[str]
    nodes: int
    bias: np.ndarray
    """[classes + 1, layers, heads, query types, key types], each row of each map centred first."""
    attention: np.ndarray
    """The same axes."""
    pairs: np.ndarray
    """[classes + 1, query types, key types]."""
    queries: np.ndarray
    """[classes + 1, query types]."""
    by_hop: pd.DataFrame
    """Per layer, head and hop: the target's mean attention, and that hop's share of the tokens."""
    type_weights: pd.DataFrame
    """Eq. 12's w: one row per step of the relation encoder."""
    spread: float
    """The median, over contexts, of the range of the relation term in the target's row; the mean over heads."""
    notes: list[str]
    """Why the maps are blank or all alike, where they are."""

    def matrix(
        self, value: str = "bias", layer: int | None = None, head: int | None = None, of_class: str | None = None
    ) -> pd.DataFrame:
        """[query types, key types]: mean `bias` per pair of tokens, or `attention` per query. Blank where never met.

        None for `layer` or `head` is their mean, and for `of_class` all nodes.
        """
        if value not in ("bias", "attention"):
            raise SettingsError(unknown("value", value, ("bias", "attention")))
        if of_class is not None and of_class not in self.classes:
            raise SettingsError(unknown("class", of_class, self.classes))
        layers, heads = self.bias.shape[1:3]
        if not (-layers <= (layer or 0) < layers and -heads <= (head or 0) < heads):
            raise SettingsError(f"This run has {layers} layers and {heads} heads, counted from 0.")
        group = -1 if of_class is None else self.classes.index(of_class)
        sums = getattr(self, value)[group]
        sums = sums.mean(0) if layer is None else sums[layer]
        sums = sums.mean(0) if head is None else sums[head]
        pairs = np.where(self.pairs[group] > 0, self.pairs[group], np.nan)
        means = sums / pairs if value == "bias" else sums / (self.queries[group][:, None] + 0 * pairs)
        table = pd.DataFrame(means, index=self.type_names, columns=self.type_names)
        return table.sub(table.mean(axis=1), axis=0) if value == "bias" else table

    @property
    def which_rows_count(self) -> str:
        target = self.type_names[self.target_type]
        if self.bias.shape[1] == 1:
            return (
                f"With one layer, only the row of the predicted {target} reaches the prediction. The "
                "others show what the same weights would do."
            )
        return (
            f"In the last layer, only the row of the predicted {target} reaches the "
            "prediction. In earlier layers all do."
        )

    def hops(self, layer: int | None = None, head: int | None = None) -> pd.DataFrame:
        """`by_hop` for one layer and head, or their mean."""
        table = self.by_hop
        for column, wanted in (("layer", layer), ("head", head)):
            table = table if wanted is None else table[table[column] == wanted]
        return table.groupby("hop", as_index=False)[["attention", "tokens"]].mean()


def relations(results: Results, most_nodes: int = 1000) -> Relations:
    model, graph = results.hinormer, results.graph
    kinds, predicted = results.task.groups(results.logits)
    settings, types, groups = model.settings, len(graph.node_types), len(kinds) + 1
    nodes = affordable_sample(results, np.arange(len(results.logits)), most_nodes, all_rows=True)
    shape = (groups, settings.layers, settings.heads, types, types)
    sums = {"bias": np.zeros(shape), "attention": np.zeros(shape), "pairs": np.zeros(shape[:1] + shape[3:])}
    queries, alive = np.zeros((groups, types)), np.zeros(types, bool)
    target_rows, spreads = [], []
    for part, cache in activations(model, nodes, all_rows=True):
        numbers = model.contexts.nodes[part]
        kind = (graph.locate(numbers)[0][..., None] == np.arange(types)).astype(np.float32)  # padding has no type
        member = np.c_[predicted[part], np.ones(len(part))]
        relation, weight = cache.maps("relation").numpy(), cache.maps("weight").numpy()
        present = (numbers != PADDING)[:, None, None, None]
        centred = relation - relation.mean(-1, where=present, keepdims=True)
        for name, maps in (("bias", centred), ("attention", weight)):
            sums[name] += np.tensordot(member, kind.mT[:, None, None] @ maps @ kind[:, None, None], (0, 0))
        counts = kind.sum(1)
        sums["pairs"] += np.einsum("bg,bq,bk->gqk", member, counts, counts)
        queries += member.T @ counts
        target_rows.append(weight[:, :, :, 0])
        own = np.where(present[..., 0, :], centred[:, :, :, 0], 0)
        spreads.append(np.ptp(own, axis=-1).mean((1, 2)))
        if settings.relation_encoder:
            alive |= (cache["hook_relations"] != 0).any(0).any(0).numpy()

    weights = model.network.relation.type_weight.numpy() if model.network.relation else np.empty((0, types))
    spread = float(np.median(np.concatenate(spreads)))
    return Relations(
        graph.type_names,
        graph.target_type,
        kinds,
        len(nodes),
        **sums,
        queries=queries,
        by_hop=_by_hop(results, nodes, np.concatenate(target_rows)),
        type_weights=pd.DataFrame(
            weights, index=[f"step {n + 1}" for n in range(len(weights))], columns=graph.type_names
        ),
        spread=spread,
        notes=_notes(results, int((~alive).sum()), spread),
    )


def _by_hop(results: Results, nodes: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """`weight` is the target's row, [nodes, layers, heads, tokens]."""
    contexts = results.hinormer.contexts
    hops, present = contexts.hops(nodes), contexts.nodes[nodes] != PADDING
    share = (present / present.sum(1, keepdims=True))[present]
    parts = [
        pd.DataFrame(
            {
                "layer": layer,
                "head": head,
                "hop": hops[present],
                "attention": weight[:, layer, head][present],
                "tokens": share,
            }
        )
        for layer, head in np.ndindex(weight.shape[1:3])
    ]
    return (pd.concat(parts).groupby(["layer", "head", "hop"]).sum() / len(nodes)).reset_index()


def _notes(results: Results, dead: int, spread: float) -> list[str]:
    settings, types, notes = results.hinormer.settings, len(results.graph.node_types), []
    if not settings.relation_encoder or not settings.beta:
        cause = "beta is 0" if settings.relation_encoder else "its relation encoder is off"
        notes.append(f"This run has no relation bias, because {cause}.")
    elif dead and not settings.relation_residual:
        outcome = (
            "The relation encoder has died, so the bias is zero"
            if dead == types
            else "The relation encoder has partly died"
        )
        notes.append(
            f"{outcome}: {dead} of its {types} columns are zero for every token. As released, it ends in a ReLU, and a "
            "column that is negative everywhere gets no gradient to bring it back. Turn relation_residual on, or try "
            "another seed."
        )
    if settings.relation_encoder and settings.beta and 0 < spread < _FLAT_BELOW:
        notes.append(f"The relation term varies by only {spread:.1g} across a typical context: too little to matter.")
    if settings.attention == "released":
        notes.append(IDENTICAL_ROWS)
    return notes


IDENTICAL_ROWS = (
    "Every row of the feature term is the same. The released score adds a number for the query to a number for the "
    "key, and the query's cancels in the softmax. Only the relation bias tells queries apart. Set attention to gatv2 "
    "for the paper's Eq. 7."
)
