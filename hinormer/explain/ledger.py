"""Hands the contributions of a model's inputs on to the nodes and the columns that they were made from.

A metapath's mean is a weighted sum over walks. Each walk's contribution is shared among the nodes on it, with more for
the nearer ones and for those that it could least do without: a paper's one venue, before one of 168 papers. Deleting a
node from a mean leaves its place to its siblings, so a node that is worth more than they are then takes some of their
share. That moves contributions among siblings, and changes no sum.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hinormer.data.paths import Metapath
from hinormer.data.reach import Reach
from hinormer.explain.gradients import Gradients
from hinormer.loader.batch import ContextBatch
from hinormer.loader.channels import Channel
from hinormer.loader.local_inputs import LocalInputs, Traced
from hinormer.nn import HINormer
from hinormer.nn.hinormer import WORD_GAIN

# These were chosen by how well contributions foretell real deletions, on validation nodes.
_NEXT_STEP = 0.5
_CHOICE = 0.5
_AGAINST_SIBLINGS = 0.5


class _Pull(NamedTuple):
    """The margin's gradient at some nodes' features, as `rows @ basis.T`, and what those features are measured from."""

    kind: int
    nodes: np.ndarray
    rows: np.ndarray
    basis: np.ndarray
    centred: bool


class Ledger:
    """Its parts add up to the margin less the baseline, but for what `rest` leaves out: rounding, mostly."""

    def __init__(self, network: HINormer, inputs: LocalInputs, batch: ContextBatch, found: Gradients) -> None:
        self.network, self.inputs, self.batch, self.found, self.graph = network, inputs, batch, found, inputs.graph
        self.n_id, self.context = batch.nodes.n_id.numpy(), batch.context[0].numpy()
        self.target = int(self.n_id[self.context[0]])
        self._degree = max(1, self.graph.adjacency[[self.target]].nnz)
        self.nodes = np.zeros(self.graph.node_count)
        """By global id. The target's own entry is 0, since its share is in `own_features`, `own` and `own_identity`."""
        self.own: dict[Channel, np.ndarray] = {}
        """[width] for each of the target's channels that describes its own edges."""
        self.target_channels: dict[Channel, float] = {}
        """Another view: what each of the target's channels brings, before it is handed on."""
        self.lacking = 0.0
        """What it says that some of the target's metapaths lead to nothing. With summary tokens, that says nothing."""
        self._pulls: list[_Pull] = []
        self._own_bins = np.zeros(0)

        np.add.at(self.nodes, self.n_id[self.context[1:]], found.tokens[1 : len(self.context)])
        if len(found.sent):
            self.nodes[batch.nodes.x_id.numpy()] += found.sent
            np.subtract.at(self.nodes, self.n_id, found.received)
        self._pulls += self._direct_pulls()
        for group in (inputs.of_target, *inputs.of_neighbours):
            self._hand_on(group)
        self.nodes[self.target] = 0

    def _direct_pulls(self) -> Iterator[_Pull]:
        """Of the features that Eq. 9 reads as they are."""
        structure, graph = self.network.structure, self.graph
        types, local = graph.locate(self.batch.nodes.x_id.numpy())
        if structure.whole is not None:
            basis = structure.whole.numpy() * WORD_GAIN / self.inputs.largest[:, None]
            own = types == graph.target_type
            yield _Pull(graph.target_type, local[own], self.found.projected[own], basis, False)
        for kind, raw in enumerate(self.inputs.raw):
            if raw is graph.node_types[kind].features:
                own = types == kind
                yield _Pull(kind, local[own], self.found.projected[own], structure.weights[kind][:-1].numpy(), False)

    def _gradients_of(self, group: Traced) -> dict[Channel, np.ndarray]:
        """[starts, width] for each channel."""
        inputs, kind, starts = self.inputs, group.reach.kind, group.reach.starts
        found = {channel: np.zeros((len(starts), channel.width), np.float32) for channel in group.traces}
        first, last = np.searchsorted(self.n_id, self.graph.offsets[kind : kind + 2])
        holds = (starts[:, None] + self.graph.offsets[kind] == self.n_id[first:last]).astype(np.float32)
        alone = (np.arange(first, last) == self.context[0]) & bool(inputs.summaries)
        for read, at in ((inputs.token_features, self.found.x), (inputs.token_labels, self.found.labels)):
            column = 0
            for channel in read[kind] if read else ():
                reads = holds if channel.is_own and channel.kind == "features" else holds * ~alone
                found[channel] += reads @ at[kind][:, column : (column := column + channel.width)]
        if group is inputs.of_target:
            for channel, at_summary in zip(inputs.summaries, self.found.summaries, strict=True):
                found[channel] += at_summary[: channel.width]
        return found

    def _hand_on(self, group: Traced) -> None:
        reach, offsets, of_target = group.reach, self.graph.offsets, group is self.inputs.of_target
        worth: dict[Metapath, np.ndarray] = {}
        for channel, gradient in self._gradients_of(group).items():
            trace, path = group.traces[channel], channel.path
            if of_target:
                self.target_channels[channel] = float((gradient * trace.values).sum())
            if trace.sent is None:
                self.own |= {channel: (gradient * trace.values)[0]} if of_target else {}
                continue
            level, pull = reach.at(path), gradient[:, : trace.sent.shape[1]] * trace.factor
            each = trace.sent @ pull.T
            if of_target and (path.steps or channel.kind == "labels") and not (level.weights.T @ trace.sent).any():
                self.lacking += self.target_channels[channel]
            if path.steps:  # these no longer count for the neighbours whose tokens held them
                self.nodes[reach.starts + offsets[reach.kind]] -= (level.weights * each).sum(0)
            if channel.kind == "features" and self.inputs.reads_stored(path.end):
                self._pulls.append(
                    _Pull(path.end, level.nodes, level.weights @ pull, self.inputs.bases[path.end], True)
                )
                # The target's own columns are theirs, however they come back to it.
                each[level.nodes + offsets[path.end] == self.target] = 0
            if of_target and channel.is_own and channel.kind == "features":
                self._own_bins = self._by_binned_column(channel, (gradient * trace.values)[0, trace.sent.shape[1] :])
            if path.steps:
                worth[path] = worth.get(path, 0) + each

        self._share_out(reach, worth, of_target)

    def _share_out(self, reach: Reach, worth: dict[Metapath, np.ndarray], of_target: bool) -> None:
        """`worth` is [reached, starts]: what each far end adds to the margin, per unit of its weight."""
        offsets = self.graph.offsets

        @cache
        def part(path: Metapath) -> np.ndarray:
            """[starts]: the claim of the node at this place on a walk. It falls with the choices of the step to it."""
            if not path.steps:
                return np.full(len(reach.starts), 0 if of_target else self._degree**-_CHOICE, np.float32)
            plain = Metapath(path.start, tuple(step.plain or step for step in path.steps))
            choices = np.diff(reach.at(plain).step.indptr).clip(1).astype(np.float32)
            return _NEXT_STEP ** len(path.steps) * choices**-_CHOICE @ reach.at(plain.shortened).weights + 1e-12

        @cache
        def all_parts(path: Metapath) -> np.ndarray:
            return part(path) + (all_parts(path.shortened) if path.steps else 0)

        per_part = {path: each / all_parts(path) for path, each in worth.items()}
        for (path, shared), (_, beyond) in zip(reach.backwards(per_part), reach.backwards(worth), strict=True):
            level = reach.at(path)
            credit = (level.weights * shared) @ part(path)
            if path.steps:
                before = reach.at(path.shortened)
                if not path.is_weighted:
                    as_siblings = level.onward @ (before.weights * (level.step @ beyond))
                    credit += _AGAINST_SIBLINGS * (level.weights * beyond - as_siblings).sum(1)
                for back in np.flatnonzero(level.nodes + offsets[path.end] == self.target):
                    # Where walks return through the target, its share goes to the nodes that they came from.
                    came = abs(level.step @ (np.arange(len(level.nodes)) == back) * before.weights.sum(1)) + 1e-30
                    self.nodes[before.nodes + offsets[path.shortened.end]] += credit[back] * came / came.sum()
            self.nodes[level.nodes + offsets[path.end]] += credit

    def _by_binned_column(self, channel: Channel, pieces: np.ndarray) -> np.ndarray:
        bins = channel.fitted.get("bins", {})
        places = np.repeat([*bins], [len(usual) for _, usual in bins.values()]).astype(int)
        return np.bincount(places, pieces, self.inputs.bases[channel.path.end].shape[0])

    def features(self, kind: int, only: int | None = None) -> np.ndarray:
        """[features]: the contribution of each, summed over all nodes of a type or for the local id `only`."""
        x = self.graph.node_types[kind].features
        total = np.zeros(0 if x is None else x.shape[1])
        for basis, centred, nodes, rows in self._pulls_on(kind, only):
            assert x is not None
            moved = x[nodes].T @ rows - (np.outer(self.inputs.usual_features(kind), rows.sum(0)) if centred else 0)
            total += (basis * moved).sum(1)
        binned = kind == self.graph.target_type and len(self._own_bins) == len(total)
        return total + self._own_bins if binned else total

    def _pulls_on(self, kind: int, only: int | None) -> Iterator[tuple[np.ndarray, bool, np.ndarray, np.ndarray]]:
        """Those with one basis, merged."""
        for centred in (False, True):
            pulls = [pull for pull in self._pulls if (pull.kind, pull.centred) == (kind, centred)]
            if pulls:
                chosen = [slice(None) if only is None else pull.nodes == only for pull in pulls]
                nodes, place = np.unique(
                    np.concatenate([p.nodes[c] for p, c in zip(pulls, chosen, strict=True)]), return_inverse=True
                )
                merge = sp.csr_array(
                    (np.ones(len(place), np.float32), (place, np.arange(len(place)))), (len(nodes), len(place))
                )
                yield (
                    pulls[0].basis,
                    centred,
                    nodes,
                    merge @ np.vstack([p.rows[c] for p, c in zip(pulls, chosen, strict=True)]),
                )

    @cached_property
    def own_features(self) -> np.ndarray:
        """[features] of the target."""
        return self.features(self.graph.target_type, self.inputs.target)

    @cached_property
    def own_slopes(self) -> np.ndarray:
        """[features]: how the margin would move with each of the target's, if the model were linear."""
        pulls = self._pulls_on(self.graph.target_type, self.inputs.target)
        return sum((basis @ rows.sum(0) for basis, _, _, rows in pulls), np.zeros(len(self.own_features)))

    @property
    def own_identity(self) -> float:
        """What the model has learned about this very node: in a vector of its own, or from its one-hot features."""
        if self.inputs.reads_stored(self.graph.target_type):
            return self.found.identity
        if self.inputs.raw:
            return self.found.identity + float(self.found.sent[self.batch.nodes.x_id.numpy() == self.target].sum())
        shares = (share for each, share in self.target_channels.items() if each.is_own and each.kind == "features")
        return self.found.identity + sum(shares)
