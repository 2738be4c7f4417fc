"""One prediction of a baseline, explained as far as its design allows: what it attends to, and how far it sees."""

import heapq
import threading
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.sparse.csgraph import breadth_first_order

from hinormer.explain.base import BaseExplanation
from hinormer.explain.results import Results, describe_nodes
from hinormer.explain.sentences import shorten
from hinormer.models.shared.messages import EdgeAttention
from hinormer.models.shared.whole_graph import RowModel, WholeGraphModel

_MOST_TOKENS = 40
# A model keeps its latest attention on itself, and the app's visitors share it.
_one_at_a_time = threading.RLock()


class NetworkExplanation(BaseExplanation):
    def __init__(self, results: Results, index: int) -> None:
        super().__init__(results, index)
        self.logits, self.model = results.logits[index], results.model
        self.number = int(self.graph.offsets[self.graph.target_type] + index)

    @cached_property
    def paths(self) -> pd.DataFrame:
        """The weight of each meta-path, or of each type of neighbour, the largest first. Empty if it has none."""
        with _one_at_a_time:
            weights = self.model.path_weights(self.index) if isinstance(self.model, RowModel) else {}
        table = pd.DataFrame(weights.items(), columns=["path", "weight"]).astype({"weight": float})
        return table.sort_values("weight", ascending=False, ignore_index=True)

    @cached_property
    def _edge_attention(self) -> list[EdgeAttention]:
        with _one_at_a_time:
            return self.model.edge_attention() if isinstance(self.model, RowModel) else []

    @property
    def measure(self) -> str:
        """What `tokens["attention"]` is."""
        return "attention" if self._edge_attention else "influence"

    @cached_property
    def influence(self) -> np.ndarray:
        """[nodes], summing to 1: the length of the margin's gradient at each node's input. Zeros if it has none."""
        if not isinstance(self.model, WholeGraphModel):
            return np.zeros(self.graph.node_count)
        with _one_at_a_time, torch.enable_grad(), self.model.watched_inputs() as inputs:
            logits = self.model(next(self.model.batches(np.array([self.index])))).logits[0]
            # The margin is linear in the logits nearby, so its slopes can be read off.
            step = 1e-3 * np.eye(len(self.logits))
            slopes = self._margin(self.logits + step) - self.margin
            (gradient,) = torch.autograd.grad(logits @ torch.tensor(slopes / 1e-3).float(), inputs)
        lengths = gradient.norm(dim=1).double().numpy()
        return lengths / max(lengths.sum(), 1e-30)

    @cached_property
    def _reached(self) -> tuple[np.ndarray, np.ndarray]:
        """[nodes] each: hops from the target, or -1, and the node before on a shortest way."""
        before = breadth_first_order(self.graph.adjacency, self.number)[1]
        hops, linked = np.where(np.arange(len(before)) == self.number, 0, -1), np.flatnonzero(before >= 0)
        while len(linked) and (ready := hops[before[linked]] >= 0).any():
            hops[linked[ready]] = hops[before[linked[ready]]] + 1
            linked = linked[~ready]
        return hops, before

    @cached_property
    def tokens(self) -> pd.DataFrame:
        """A tree from the target, as `Explanation.tokens`.

        With edge attention, hop 1 is the last layer's, hop 2 the layer's before, and so on, and `rollout` is the
        product along the way. Otherwise it holds the nodes with the most `influence`, and the ways to them.
        """
        rows = self._attended() if self._edge_attention else self._influential()
        table = pd.DataFrame(rows, columns=["number", "parent", "hop", "attention", "rollout"])
        return describe_nodes(self.graph, table.pop("number").to_numpy()).join(table).assign(removed=False)

    def _attended(self) -> list[tuple[int, int, int, float, float]]:
        layers, rows = self._edge_attention[::-1], [(self.number, 0, 0, 0.0, 0.0)]
        offers: list[tuple[float, int, int, float]] = []

        def offer(position: int, flow: float) -> None:
            number, _, hop, *_ = rows[position]
            if hop < len(layers):
                chosen = layers[hop].receivers == number
                weights = pd.Series(layers[hop].weights[chosen]).groupby(layers[hop].senders[chosen]).sum()
                if not position:
                    rows[0] = (number, 0, 0, *[weights.get(number, 0.0)] * 2)  # type: ignore[assignment]
                for sender, weight in weights.nlargest(_MOST_TOKENS).items():
                    heapq.heappush(offers, (-flow * weight, sender, position, weight))

        offer(0, 1.0)
        while offers and len(rows) < _MOST_TOKENS:
            flow, sender, parent, weight = heapq.heappop(offers)
            if all(sender != row[0] for row in rows):
                rows.append((sender, parent, rows[parent][2] + 1, weight, -flow))
                offer(len(rows) - 1, -flow)
        return rows

    def _influential(self) -> list[tuple[int, int, int, float, float]]:
        (hops, before), influence = self._reached, self.influence
        chosen = {self.number}
        for number in np.argsort(-influence * (hops > 0), kind="stable")[:_MOST_TOKENS].tolist():
            while len(chosen) < _MOST_TOKENS and hops[number] > 0 and influence[number] > 0 and number not in chosen:
                way = [number]
                while way[-1] not in chosen:
                    way.append(int(before[way[-1]]))
                chosen.update(way)
        order = sorted(chosen, key=lambda number: (hops[number], -influence[number]))
        return [(n, order.index(before[n]) if hops[n] else 0, hops[n], influence[n], influence[n]) for n in order]

    @cached_property
    def by_hop(self) -> pd.Series:
        """The share of `influence` at each distance from the target."""
        hops = self._reached[0]
        shares = pd.Series(np.bincount(hops[hops >= 0], self.influence[hops >= 0]))
        return shares.loc[: shares[shares > 0.002].index.max()] if shares.any() else shares[:0]

    def sentences(self) -> list[str]:
        said, others = [self.verdict()], self.tokens.iloc[1:]
        if len(others):
            top = (others.query("hop == 1") if self._edge_attention else others).nlargest(1, "attention").iloc[0]
            said.append(
                f"The node with the most {self.measure}, {top['attention']:.0%}, is the {top['type']} "
                f"“{shorten(top['name'])}”."
            )
        if len(self.paths):
            said.append(f"It gives the most weight, {self.paths['weight'][0]:.0%}, to {self.paths['path'][0]}.")
        return said

    def to_json(self) -> dict[str, Any]:
        more = {
            "measure": self.measure,
            "tokens": self.tokens.to_dict("records"),
            "paths": self.paths.to_dict("records"),
        }
        return self._summary() | more | {"layers": []}
