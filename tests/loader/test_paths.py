from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp

from hinormer.data.graph import EdgeType, Graph, NodeType, Target
from hinormer.data.paths import average_along, list_paths, relations_of
from hinormer.data.split import Labelled
from hinormer.loader import metapath_labels
from hinormer.loader.metapath_features import MetapathFeatures, _leading_directions


def test_missing_reverses_are_added_and_stored_ones_count_once(small):
    reverses = [EdgeType(e.target, "back", e.source, e.pairs[::-1]) for e in small.edge_types]
    assert len(relations_of(small)) == len(relations_of(replace(small, edge_types=[*small.edge_types, *reverses]))) == 6


def test_parallel_and_same_type_edges_keep_their_names_and_directions(awkward):
    paths = list_paths(relations_of(awkward), awkward.target_type, [0, awkward.target_type], 1, 99)
    assert {path.describe(awkward.type_names) for path in paths} == {
        "item", "item →(tagged) type", "item →(also tagged) type", "item →(cites) item", "item ←(cites) item",
    }  # fmt: skip


def test_the_budget_keeps_the_shortest_paths_however_many_there_are(small, awkward):
    assert [len(path.steps) for path in list_paths(relations_of(small), 0, [0], 6, 6)] == [0, 2, 2, 2, 4, 4]
    assert len(list_paths(relations_of(small), 0, [0], 6, 99)) == 1 + 3 + 9 + 27
    assert len(list_paths(relations_of(awkward), awkward.target_type, [0], 16, 512)) == 512


def test_averages_equal_the_product_of_the_mean_matrices(small):
    values = {t: np.random.default_rng(t).normal(size=(len(small.node_types[t]), 2)) for t in (0, 2)}
    paths = list_paths(relations_of(small), 0, values, 4, 99)
    found = dict(average_along(paths, values))
    assert found.keys() == set(paths)
    for path, averaged in found.items():
        np.testing.assert_allclose(
            averaged, reduce(lambda x, step: step.mean.toarray() @ x, path.steps[::-1], values[path.end]), atol=1e-9
        )
    uses = small.edge_types[0].pairs
    np.testing.assert_allclose(
        (relations_of(small)[0].mean @ np.arange(len(small.node_types[1])))[0], uses[1, uses[0] == 0].mean(), rtol=1e-6
    )


def test_leading_directions_span_those_of_the_exact_svd():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(200, 60)) * 0.8 ** np.arange(60)) @ np.linalg.qr(rng.normal(size=(60, 60)))[0]
    ours = _leading_directions(sp.csr_array(matrix.astype(np.float32)), 5)
    np.testing.assert_allclose(np.abs(np.linalg.svd(matrix)[2][:5] @ ours), np.eye(5), atol=1e-3)


@pytest.mark.parametrize("matrix", [np.ones((3, 60)), np.zeros((80, 60)), sp.csr_array((80, 60))])
def test_a_matrix_of_low_rank_still_gets_every_direction(matrix):
    directions = _leading_directions(matrix, 8)
    assert (directions.shape, np.isfinite(directions).all()) == ((60, 8), True)


def test_the_units_of_a_feature_do_not_matter(small):
    def table(scale):
        graph = replace(
            small,
            node_types=[
                replace(small.node_types[0], features=small.node_types[0].features * scale),
                *small.node_types[1:],
            ],
        )
        features = MetapathFeatures(width=6, hops=2, budget=8, stored=True, with_labels=True)
        return features.transform(graph, features.fit(graph, {}))[0].values

    np.testing.assert_allclose(table(np.array([1e6, 1, 1e-4, 1, 1, 1])), table(1), atol=5e-3)


@pytest.mark.parametrize("values_per_pass", [1, 1 << 23])
def test_label_channels_follow_their_formula(monkeypatch, values_per_pass):
    """Items 0, 1 and 2 share one tag, and 3 has another. Items 0, 1 and 3 are labelled, each in its own fold."""
    monkeypatch.setattr(metapath_labels, "_VALUES_PER_PASS", values_per_pass)
    labels = np.array([[1, 0], [1, 0], [0, 0], [0, 1]], bool)
    train = np.array([0, 1, 3])
    edges = EdgeType("item", "has", "tag", np.array([[0, 1, 2, 3], [0, 0, 0, 1]]))
    graph = Graph(
        "g",
        [NodeType("item", range(4)), NodeType("tag", range(2))],
        [edges],
        Target("item", "ab", labels, False, train, train[:0]),
    )
    folds, nodes = np.array([0, 1, metapath_labels.NO_FOLD, 2]), np.arange(4)
    transform = metapath_labels.MetapathLabels(hops=2, budget=8)
    table = transform.fit_transform(graph, Labelled(train, labels[train]), folds, nodes[:, None])
    own, shared = (table.channels[0].columns(channel)[table.rows(nodes, folds)[0]] for channel in (0, 1))

    assert (own[:, :2] == 0).all()
    # Item 2 sees all three labels, whose mean is (2/3, 1/3); 3 of 4 items are labelled.
    shrunk = np.array([(2 / 3 * 1 / 3) / (2 / 3 + 0.25 * 0.75)] * 3 + [(-2 / 3) / (1 + 0.25 * 0.75)])
    size = np.sqrt((shrunk**2).mean()) + 1e-3
    np.testing.assert_allclose(
        shared[2], [shrunk[2] / size, -shrunk[2] / size, np.log2(1 + (2 / 3) / 0.75) - 1], rtol=1e-3
    )
    # Item 3's only neighbour on this path is itself, so nothing arrives.
    np.testing.assert_allclose(shared[3], [0, 0, -1])
