"""Graphs in which every user links to items at random, and only the ratings tell its class."""

from dataclasses import replace

import numpy as np
import pytest

import hinormer as hn
from hinormer import EdgeType, Graph, NodeType, Target
from hinormer.data.attach import NewLinks, NewNodes, attach
from hinormer.data.paths import relations_of
from hinormer.loader import ContextLoader
from hinormer.models.base import infer

USERS, EACH, CLASSES = 600, 12, 3


def ratings(told_by, items=150, features=False):
    rng, classes = np.random.default_rng(0), np.arange(USERS) % CLASSES
    pairs = np.stack([np.repeat(np.arange(USERS), EACH), rng.integers(items, size=USERS * EACH)])
    if told_by == "level":
        stars = classes[pairs[0]] + rng.normal(3, 0.7, pairs.shape[1])
    else:  # every class has the same spread of ratings, and likes another third of the items
        stars = 2.0 * (classes[pairs[0]] == pairs[1] % CLASSES) + rng.normal(2, 0.5, pairs.shape[1])
    stars[rng.random(len(stars)) < 0.05] = np.nan
    x = np.c_[np.eye(CLASSES)[np.arange(items) % CLASSES], rng.normal(size=(items, 3))] if features else None
    order = rng.permutation(USERS)
    target = Target("user", list("abc"), np.eye(CLASSES)[classes], False, order[:400], order[400:])
    edges = EdgeType("user", "rated", "item", pairs, values=stars, value_names=["stars"])
    return Graph(
        "ratings", [NodeType("user", range(USERS)), NodeType("item", range(items), features=x)], [edges], target
    )


def with_edges(graph, **changes):
    return replace(graph, edge_types=[replace(graph.edge_types[0], **changes)])


def score(graph, **settings):
    return hn.train(graph, device="cpu", progress=False, **settings).metrics["test"]["micro_f1"]


@pytest.mark.parametrize(
    ("told_by", "shape"),
    [("level", {}), ("item", {}), ("item", {"items": 30}), ("item", {"items": 3000, "features": True})],
    ids=str,
)
def test_the_default_finds_the_class(told_by, shape):
    assert score(ratings(told_by, **shape)) > 0.9


def test_nothing_else_tells_it():
    assert score(with_edges(ratings("item"), values=None)) < 0.45


def test_a_learned_encoder_reads_them_from_its_tokens_edges():
    assert score(ratings("level"), model="transformer", context_size=13) > 0.85


def test_repeats_are_averaged_blanks_are_usual_and_units_do_not_matter():
    def relation(values):
        edges = EdgeType("user", "paid", "shop", [[0, 0, 0, 1, 1], [0, 0, 1, 0, 1]], values=values)
        users = NodeType("user", range(3))
        back = replace(edges, source="shop", target="user", pairs=edges.pairs[::-1])
        graph = Graph("g", [users, NodeType("shop", range(2))], [edges, back], Target.unlabelled(users))
        assert len(relations_of(graph)) == 2
        return relations_of(graph)[0].values.between(np.array([0, 0, 1, 1, 2]), np.array([0, 1, 0, 1, 0]))

    amounts = np.array([1, 3, np.nan, 1, 3])
    expected = np.c_[[0, 0, -1, 1, 0], np.log1p([2, 0, 1, 1, 0])]
    for values in (amounts, 1e6 * amounts + 5e6):
        np.testing.assert_allclose(relation(values), expected, atol=1e-5)
    for useless in (amounts * 0, amounts * np.nan):
        assert (relation(useless)[:, 0] == 0).all()


def test_no_weighted_path_brings_a_node_its_own_label():
    graph = ratings("item")
    node, labels = graph.target.train[0], graph.target.labels.copy()
    labels[node] = np.roll(labels[node], 1)
    one, two = (
        ContextLoader(each, ("user", graph.target.train))
        for each in (graph, replace(graph, target=replace(graph.target, labels=labels)))
    )
    assert "labels of user →[stars] item →[stars] user" in one.schema.labels[0]
    for nodes, same in (([node], True), (graph.target.test, False)):
        pairs = zip(*(loader.batch(np.array(nodes)).nodes.labels for loader in (one, two)), strict=True)
        assert all(first.equal(second) for first, second in pairs) == same


def test_they_are_explained_and_new_rows_bring_their_own():
    graph = ratings("item")
    run = hn.train(graph, device="cpu", progress=False)
    explanation = run.explain(int(graph.target.test[0]))
    np.testing.assert_allclose(explanation.logits, run.results.logits[explanation.index], atol=1e-4)
    effects = explanation.channels.set_index("input")["effect"]
    assert effects[["values of user → item", "values on the edges of its context"]].all()

    # The test users again, under new ids.
    edges, copied = graph.edge_types[0], np.sort(graph.target.test)
    own = np.isin(edges.pairs[0], copied)
    pairs = np.stack([USERS + np.searchsorted(copied, edges.pairs[0, own]), edges.pairs[1, own]])
    ids = [f"new {n}" for n in copied]

    def accuracy(values):
        links = NewLinks("user", "rated", "item", pairs, False, values)
        attached, _ = attach(graph, {"user": NewNodes(ids, ids, None)}, [links], ids)
        model = run.results.model.extended(attached)
        for before, after in zip(run.results.model.loader.inputs.features, model.loader.inputs.features, strict=True):
            np.testing.assert_allclose(after.values[: len(before.values)], before.values, atol=2e-3, rtol=2e-3)
        return (infer(model, attached.new_targets)[0].argmax(1) == copied % CLASSES).mean()

    assert accuracy(edges.values[own]) > 0.9
    assert accuracy(None) < 0.5
