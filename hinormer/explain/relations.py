"""What a run has learned about types: relation bias and attention by route, by pair of types and by hop."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hinormer.errors import SettingsError, unknown
from hinormer.explain.contexts import activations, affordable_sample
from hinormer.explain.results import Results
from hinormer.explain.worth import bias_worth
from hinormer.loader.contexts import hops_of
from hinormer.loader.routes import Route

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
    """[classes + 1, layers, query types, key types]."""
    queries: np.ndarray
    """[classes + 1, layers, query types]."""
    route_list: list[Route]
    by_route: dict[str, np.ndarray]
    """`bias` and `attention` in the target's row, each [classes + 1, layers, heads, routes]."""
    route_tokens: np.ndarray
    """[classes + 1, routes]."""
    worth: dict[str, Any]
    """What changes on validation nodes when the bias is switched off, with a `sentence` that says so."""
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

        Only queries that reach the prediction count, which in the last layer is the target alone.
        None for `layer` or `head` is their mean, and for `of_class` all nodes.
        """
        group = self._group(value, layer, head, of_class)
        layers = slice(None) if layer is None else [layer]
        sums, pairs = getattr(self, value)[group][layers].sum(0), self.pairs[group][layers].sum(0)
        sums = sums.mean(0) if head is None else sums[head]
        counts = pairs if value == "bias" else self.queries[group][layers].sum(0)[:, None]
        table = pd.DataFrame(sums / np.where(pairs > 0, counts, np.nan), self.type_names, self.type_names)
        return table.sub(table.mean(axis=1), axis=0) if value == "bias" else table

    def _group(self, value: str, layer: int | None, head: int | None, of_class: str | None) -> int:
        if value not in ("bias", "attention"):
            raise SettingsError(unknown("value", value, ("bias", "attention")))
        if of_class is not None and of_class not in self.classes:
            raise SettingsError(unknown("class", of_class, self.classes))
        layers, heads = self.bias.shape[1:3]
        if not (-layers <= (layer or 0) < layers and -heads <= (head or 0) < heads):
            raise SettingsError(f"This run has {layers} layers and {heads} heads, counted from 0.")
        return -1 if of_class is None else self.classes.index(of_class)

    def routes(self, value: str = "bias", layer: int | None = None, of_class: str | None = None) -> pd.DataFrame:
        """[routes, heads]: the target's mean `bias` towards a token that is reached so, or its `attention` to them all.

        A route is a relation at a hop, or a summary. Those that no context holds are left out.
        """
        group = self._group(value, layer, None, of_class)
        sums, tokens = self.by_route[value][group], self.route_tokens[group]
        means = (sums.mean(0) if layer is None else sums[layer]) / (tokens if value == "bias" else tokens[:1]).clip(1)
        heads = [f"head {number + 1}" for number in range(len(means))]
        return pd.DataFrame(means.T, [route.name for route in self.route_list], heads)[tokens > 0]

    @property
    def which_rows_count(self) -> str:
        target = self.type_names[self.target_type]
        if self.bias.shape[1] == 1:
            return f"With one layer, only the predicted {target} attends, so no other row was trained or is shown."
        return f"In the last layer only the predicted {target} attends. In earlier layers every token does."

    def hops(self, layer: int | None = None, head: int | None = None) -> pd.DataFrame:
        """`by_hop` for one layer and head, or their mean."""
        table = self.by_hop
        for column, wanted in (("layer", layer), ("head", head)):
            table = table if wanted is None else table[table[column] == wanted]
        return table.groupby("hop", as_index=False)[["attention", "tokens"]].mean()


def relations(results: Results, most_nodes: int = 1000) -> Relations:
    model, graph = results.hinormer, results.graph
    settings, types, routes = model.settings, len(graph.node_types), model.loader.inputs.routes
    kinds, predicted = results.task.groups(results.logits)
    all_rows = settings.layers > 1
    nodes = affordable_sample(results, np.arange(len(results.logits)), most_nodes, all_rows=all_rows)
    sums: dict[str, Any] = defaultdict(float)
    alive, spreads, hop_parts = np.zeros(types, bool), [], []
    for chunk, cache in activations(model, nodes, all_rows):
        part, present = chunk.input_id.numpy(), ~chunk.key_padding_mask.numpy()
        contexts, parents = model.contexts.nodes[part], model.contexts.parents[part]
        route = routes.of(contexts, parents)
        summaries = [routes.each[number] for number in routes.of_summaries]
        token_types = np.c_[graph.locate(contexts)[0], np.tile([own.type for own in summaries], (len(part), 1))]
        keys = ((token_types[..., None] == np.arange(types)) & present[..., None]).astype(np.float32)
        member = np.c_[predicted[part], np.ones(len(part))]
        relation, weight = cache.maps("relation").numpy(), cache.maps("weight").numpy()
        centred = (relation - relation.mean(-1, where=present[:, None, None, None], keepdims=True)) * present[
            :, None, None, None
        ]
        queries = np.repeat(keys[:, None, : weight.shape[3]], settings.layers, 1)
        queries[:, -1, 1:] = 0
        by_route = ((route[..., None] == np.arange(len(routes))) & present[..., None]).astype(np.float32)
        for name, maps in (("bias", centred), ("attention", weight)):
            sums[name] += np.tensordot(member, queries.mT[:, :, None] @ maps @ keys[:, None, None], (0, 0))
            sums[f"route {name}"] += np.tensordot(member, maps[:, :, :, 0] @ by_route[:, None], (0, 0))
        sums["pairs"] += np.einsum("bg,blq,bk->glqk", member, queries.sum(2), keys.sum(1))
        sums["queries"] += np.tensordot(member, queries.sum(2), (0, 0))
        sums["route tokens"] += member.T @ by_route.sum(1)
        hops = np.c_[hops_of(parents), np.tile([own.hop or 1 for own in summaries], (len(part), 1))].astype(int)
        hop_parts.append(_by_hop(hops, present, weight[:, :, :, 0]))
        spreads.append(np.ptp(centred[:, :, :, 0], axis=-1).mean((1, 2)))
        if settings.relation_encoder:
            alive |= (cache["hook_relations"] != 0).any(0).any(0).numpy()

    weights = model.network.relation.type_weight.numpy() if model.network.relation else np.empty((0, types))
    spread = float(np.median(np.concatenate(spreads)))
    return Relations(
        graph.type_names,
        graph.target_type,
        kinds,
        len(nodes),
        **{name: sums[name] for name in ("bias", "attention", "pairs", "queries")},
        route_list=routes.each,
        by_route={name: sums[f"route {name}"] for name in ("bias", "attention")},
        route_tokens=sums["route tokens"],
        worth=bias_worth(results, most_nodes),
        by_hop=(pd.concat(hop_parts).groupby(["layer", "head", "hop"]).sum() / len(nodes)).reset_index(),
        type_weights=pd.DataFrame(weights, [f"step {n + 1}" for n in range(len(weights))], graph.type_names),
        spread=spread,
        notes=_notes(results, int((~alive).sum()), spread),
    )


def _by_hop(hops: np.ndarray, present: np.ndarray, weight: np.ndarray) -> pd.DataFrame:
    """Sums over some contexts. `weight` is the target's row, [nodes, layers, heads, tokens]."""
    own, share = hops[present], (present / present.sum(1, keepdims=True))[present]
    met, tokens = np.flatnonzero(np.bincount(own)), np.bincount(own, share)
    rows = [
        (layer, head, hop, attention, tokens[hop])
        for layer, head in np.ndindex(weight.shape[1:3])
        for hop, attention in zip(met, np.bincount(own, weight[:, layer, head][present])[met], strict=True)
    ]
    return pd.DataFrame(rows, columns=["layer", "head", "hop", "attention", "tokens"])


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
