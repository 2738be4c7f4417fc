"""Finding columns and links that give the label away, in any table. It reads training and validation labels only."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse as sp

from hinormer.data.graph import Graph, Target
from hinormer.data.paths import row_means
from hinormer.data.target import MOST_NUMBERED_CLASSES
from hinormer.datasets.tables.columns import filled
from hinormer.datasets.tables.features import Encoder
from hinormer.datasets.tables.joins import Joined, Step
from hinormer.datasets.tables.mapping import FEATURE_ROLES
from hinormer.datasets.tables.parts import Rows
from hinormer.datasets.tables.profile import profile_of
from hinormer.datasets.tables.table import Table, quoted

_MOST_ROWS = 40_000
_MOST_LINKED_ROWS = 5000
_MOST_PAIRS = 5_000_000
_MOST_PATHS = 100
_FEWEST_MEMBERS = 5
_PERFECT = 0.97
# Of the variance of a number's ranks: five ranges of it explain 96%, and a copy in other units all.
_EXPLAINED, _COPIED = 0.95, 0.998


def _seen_rows(target: Target, most: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(np.sort(target.labelled[: -len(target.test)]))[:most]


def _reached(joined: Joined, kind: str, rows: np.ndarray) -> Iterator[tuple[Step, sp.csr_array]]:
    """For each shortest path to another table: its last step, and [rows, nodes at its end], what each row reaches."""
    near = joined.depths(kind)
    if all(join.links.sources is None and join.links.source_type == kind for join in joined.joins):
        near = {name: depth for name, depth in near.items() if joined.nodes[name].rows}
    ones = np.ones(len(rows), bool)
    queue = [(kind, sp.csr_array((ones, (np.arange(len(rows)), rows)), shape=(len(rows), len(joined.nodes[kind]))))]
    for here, reach in queue:
        for step in joined.steps:
            if step.types[0] == here and near.get(step.types[1], 0) > near[here] and len(queue) < _MOST_PATHS:
                shape = reach.shape[1], len(joined.nodes[step.types[1]])
                links = sp.csr_array((np.ones(len(step.nodes[0]), bool), step.nodes), shape=shape)
                if here == kind or np.diff(links.indptr)[reach.indices].sum() <= _MOST_PAIRS:
                    queue.append((step.types[1], reach @ links))
                    yield step, queue[-1][1]


def _valued_edges(joined: Joined, kind: str, rows: np.ndarray) -> Iterator[tuple[Rows, sp.csr_array]]:
    """Each list of edges that has values, with [rows, its rows]: the edges that each row meets on its way out."""
    near, own = joined.depths(kind), sp.eye_array(len(joined.nodes[kind]), dtype=bool, format="csr")[rows]
    for here, reach in [(kind, own), *((step.types[1], reach) for step, reach in _reached(joined, kind, rows))]:
        for step in joined.steps:
            links, onward = step.join.links, step.types[0] == here and near[step.types[1]] >= near[here]
            if onward and links.sources is not None and links.mapping.named("number"):
                ends = step.nodes[0], step.join.rows()
                met = sp.csr_array((np.ones(len(ends[0]), bool), ends), shape=(reach.shape[1], len(links.table)))
                if np.diff(met.indptr)[reach.indices].sum() <= _MOST_PAIRS and (found := reach @ met).nnz:
                    yield Rows(links.relation, links.table, links.mapping), found


def label_copies(joined: Joined, target: Target) -> Iterator[tuple[Table, str]]:
    """The columns that say the label again in other words, as an account's open or closed says churn.

    In the labelled table, a feature may simply be that good, so there it must be named like the label too.
    """
    rows, own = _seen_rows(target, _MOST_LINKED_ROWS), joined.nodes[target.node_type].rows
    assert own
    classes = np.unique(target.labels[rows], axis=0, return_inverse=True)[1].ravel()
    count = min(classes.max() + 1, MOST_NUMBERED_CLASSES) if target.numeric else classes.max() + 1
    most_values, near = 2 * count + 2, joined.depths(target.node_type)

    def copies_in(linked: Rows, reach: sp.csr_array, names: Sequence[str]) -> Iterator[tuple[Table, str]]:
        used = np.unique(reach.indices)
        table, reach = linked.table.only(np.isin(np.arange(reach.shape[1]), used)), reach[:, used]
        for name in (name for name in names if profile_of(linked.table).kind(name) not in ("vector", "opaque")):
            codes = table.text(name).str.lower().factorize()[0]
            # With many values, only being blank can say it, as a date of cancelling does.
            codes = codes if codes.max() < most_values else filled(table.cells[name]).astype(int)
            held = sp.csr_array((np.ones(len(codes), bool), (np.arange(len(codes)), codes)))
            if len(codes) >= 3 * held.shape[1] and _says_again(reach @ held, classes):
                yield linked.table, name
            elif target.numeric and linked.mapping.columns[name].role == "number":
                means = row_means(reach) @ linked.reader().numbers(name)[used]
                if _same_order(np.where(np.diff(reach.indptr), means, np.nan), target.labels[rows, 0]):
                    yield linked.table, name

    starts = {
        word[:5]
        for name in own.mapping.named("label")
        for word in own.table.header(name).stem.split("_")
        if len(word) > 3
    }
    alike = [name for name in own.mapping.named("link", *FEATURE_ROLES) if any(start in name for start in starts)]
    yield from copies_in(own, sp.eye_array(len(own.table), dtype=bool, format="csr")[rows], alike)
    for step, reach in _reached(joined, target.node_type, rows):
        links = step.join.links
        if links.sources is not None and reach.shape[1] <= most_values and _says_again(reach, classes):
            yield from ((links.table, name) for name in links.mapping.used)
        elif (linked := joined.nodes[step.types[1]].rows) and reach.nnz:
            # A key that leads back, or that the labelled table has too, is how the rows are joined.
            onward = [key.columns[0] for key in linked.mapping.foreign_keys if near.get(key.to, 0) > near[linked.type]]
            onward = [name for name in linked.mapping.named("link") if name in onward]
            yield from copies_in(linked, reach, [*linked.mapping.named(*FEATURE_ROLES), *onward])
    for edges, reach in _valued_edges(joined, target.node_type, rows):
        yield from copies_in(edges, reach, edges.mapping.named("number"))


def _same_order(numbers: np.ndarray, labels: np.ndarray) -> bool:
    """Whether one rises or falls with the other almost exactly, wherever both are there."""
    both = pd.DataFrame({"numbers": numbers, "labels": labels}).dropna()
    return len(both) >= 4 * _FEWEST_MEMBERS and both.corr("spearman").iloc[0, 1] ** 2 >= _COPIED


def _says_again(held: sp.csr_array, classes: np.ndarray) -> bool:
    """`held` is [rows, values]. Whether each row that has any has just one, and that tells its class."""
    counts = np.diff(held.indptr)
    if not counts.any() or (counts[counts > 0] == 1).mean() < _PERFECT:
        return False
    value, classes = held.indices[held.indptr[:-1][counts == 1]], classes[counts == 1]
    predicted = sp.csr_array((np.ones(len(value)), (value, classes))).argmax(1)[value]
    sizes = np.bincount(classes)
    right, said = (np.bincount(each, minlength=len(sizes)) for each in (classes[predicted == classes], predicted))
    judged = sizes >= _FEWEST_MEMBERS
    found = 2 * right >= _PERFECT * (sizes + said)
    return bool(judged.sum() > 1 and found[judged].all() and right.sum() >= _PERFECT * len(classes))


def leakage(graph: Graph, joined: Joined, encoders: Mapping[str, Sequence[Encoder]]) -> list[str]:
    """Each input is tried alone: fitted on half of the rows, it leaks if it finds the label in the other half."""
    target, lines = graph.target, []
    for what, rows, fit, inputs, numeric in _inputs(graph, joined, encoders):
        finds = _finds_number if target.numeric else partial(_finds_class, target.classes)
        if fit.any() and (which := finds(target.labels[rows], fit, inputs, numeric)):
            lines.append(
                f"{what} alone predicts {which} almost perfectly. If it is not known before the label is, ignore it: "
                "the score would mean nothing."
            )
    return list(dict.fromkeys(lines))


def _finds_class(
    classes: Sequence[str], labels: np.ndarray, fit: np.ndarray, inputs: sp.csr_array, numeric: bool
) -> str | None:
    # A class that nearly everyone has is found by anything.
    judged = (labels[~fit].sum(0) >= _FEWEST_MEMBERS) & (labels.mean(0) < 0.8)
    if not judged.any():
        return None
    predicted = (_by_ranges if numeric else _by_values)(inputs[fit], labels[fit], inputs[~fit])
    f1 = 2 * (predicted & labels[~fit]).sum(0) / np.maximum(predicted.sum(0) + labels[~fit].sum(0), 1)
    if not len(found := np.flatnonzero(judged & (f1 >= _PERFECT))):
        return None
    return "the label" if len(found) == judged.sum() else f"the class {quoted(classes[found[0]])}"


def _finds_number(labels: np.ndarray, fit: np.ndarray, inputs: sp.csr_array, numeric: bool) -> str | None:
    """By its ranks, so that a few huge values do not decide."""
    from sklearn.linear_model import Ridge
    from sklearn.tree import DecisionTreeRegressor

    ranks = pd.Series(labels[:, 0]).rank().to_numpy()
    if (~fit).sum() < 2 * _FEWEST_MEMBERS or not ranks[~fit].std():
        return None
    model = DecisionTreeRegressor(max_leaf_nodes=32, random_state=0) if numeric else Ridge(alpha=0.1)
    rows = inputs.toarray() if numeric else inputs.astype(float)
    return "the label" if model.fit(rows[fit], ranks[fit]).score(rows[~fit], ranks[~fit]) >= _EXPLAINED else None


def _inputs(
    graph: Graph, joined: Joined, encoders: Mapping[str, Sequence[Encoder]]
) -> Iterator[tuple[str, np.ndarray, np.ndarray, sp.csr_array, bool]]:
    """What it is called, the rows, which of them to fit on, their inputs, and whether those are quantities."""

    def columns(kind: str, features: sp.csr_array) -> Iterator[tuple[str, sp.csr_array, bool]]:
        first, by_column, linked = 0, sp.csc_array(features), joined.nodes[kind].rows
        assert linked
        for encoder in (encoder for encoder in encoders[kind] if encoder["width"]):
            block = by_column[:, first : (first := first + encoder["width"])].tocsr()
            if encoder["role"] != "vector":
                what = f"The column {linked.table.quote(encoder['column'])}"
                yield (
                    what + f" of {linked.table.title}" * (kind != own.name),
                    block,
                    encoder["role"] in ("number", "date"),
                )

    own, rows = graph.target_nodes, _seen_rows(graph.target, _MOST_ROWS)
    fit = np.arange(len(rows)) % 2 == 0
    if own.features is not None:
        for what, block, numeric in columns(own.name, own.features[rows]):
            yield what, rows, fit, block, numeric
    for edges in (edges for edges in graph.edge_types if edges.source == own.name):
        shape = len(own), len(graph.nodes(edges.target))
        links = sp.csr_array((np.ones(len(edges), np.float32), tuple(edges.pairs)), shape=shape)
        yield f"The link {quoted(edges.name.removesuffix(' (reverse)'))}", rows, fit, links[rows], False

    rows = rows[:_MOST_LINKED_ROWS]
    for step, reach in _reached(joined, own.name, rows):
        features, some = graph.nodes(step.types[1]).features, np.diff(reach.indptr) > 0
        firsts = np.unique(reach.indices[reach.indptr[:-1][some]], return_inverse=True)[1]
        if features is not None and firsts.max(initial=0) >= 2 * _FEWEST_MEMBERS:
            # Rows with one neighbour go to one half, or any column that tells the neighbours apart would seem to leak.
            fit = np.random.default_rng(0).permutation(firsts.max() + 1)[firsts] % 2 == 0
            means = row_means(reach[some]) @ features
            for what, block, numeric in columns(step.types[1], means):
                yield what, rows[some], fit, block, numeric
    for linked, reach in _valued_edges(joined, own.name, rows):
        some = np.diff(reach.indptr) > 0
        for name in linked.mapping.named("number"):
            numbers = linked.reader().numbers(name)
            means = row_means(reach[some]) @ np.c_[np.nan_to_num(numbers), np.isnan(numbers)]
            what = f"The column {linked.table.quote(name)} of {linked.table.title}"
            yield what, rows[some], np.arange(some.sum()) % 2 == 0, sp.csr_array(means), True


def _by_ranges(inputs: sp.csr_array, labels: np.ndarray, others: sp.csr_array) -> np.ndarray:
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_leaf_nodes=2 * labels.shape[1] + 2, max_depth=12, random_state=0)
    return tree.fit(inputs.toarray(), labels).predict(others.toarray()) > 0.5


def _by_values(inputs: sp.csr_array, labels: np.ndarray, others: sp.csr_array) -> np.ndarray:
    """A value points to a class if nearly all rows that have it are of that class. Being blank is a value too."""

    def present(matrix: sp.csr_array) -> sp.csr_array:
        filled = (np.diff(matrix.indptr) > 0)[:, None]
        return sp.hstack([matrix != 0, sp.csr_array(~filled), sp.csr_array(filled)], format="csr", dtype=np.float32)

    seen = present(inputs)
    together = (seen.T @ sp.csr_array(labels, dtype=np.float32)).tocoo()
    together.data = together.data >= np.maximum(_PERFECT * seen.sum(0)[together.row], 2)
    return (present(others) @ together.tocsr()).toarray() > 0
