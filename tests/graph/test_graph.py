from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import HeteroData

import hinormer as hn
from hinormer.data import storage
from hinormer.data.graph import EdgeType, NodeType
from hinormer.data.lookup import find_target, search
from hinormer.data.split import draw_split, hold_out
from hinormer.errors import DataError
from hinormer.workspace import files


def contents(graph):
    def dense(x):
        return x if x is None else (sp.issparse(x), (x.toarray() if sp.issparse(x) else x).tolist())

    target = graph.target
    return (
        (graph.name, graph.description, graph.credit, graph.synthetic),
        [(n.name, [*map(str, n.ids)], n.names and list(n.names), dense(n.features)) for n in graph.node_types],
        [(e.source, e.name, e.target, e.pairs.tolist(), dense(e.planted)) for e in graph.edge_types],
        (
            target.node_type,
            list(target.classes),
            target.multilabel,
            *map(dense, (target.labels, target.train, target.validation, target.test, target.groups, target.times)),
        ),
    )


@pytest.fixture(params=["small", "awkward", "sparse"])
def graph(request, small):
    if request.param != "sparse":
        return request.getfixturevalue(request.param)
    dishes = replace(
        small.node_types[0], ids=[f"00{n}" for n in range(200)], features=sp.random_array((200, 40), density=0.1, rng=0)
    )
    target = replace(small.target, train=small.target.train[10:], validation=small.target.train[:10])
    target = replace(target, groups=np.arange(200) // 2 + 7, times=1.7e9 + np.arange(200) // 2 / 4)
    return replace(small, node_types=[dishes, *small.node_types[1:]], target=target)


def test_pyg_round_trip(graph):
    data = graph.to_pyg()
    assert data.num_nodes == graph.node_count
    assert contents(hn.load(data)) == contents(graph)


def test_storage_round_trip(graph):
    data_hash = storage.save_graph(graph)
    reopened = storage._decode(files.read_arrays(storage.graph_path(data_hash)))
    assert contents(reopened) == contents(graph)
    assert storage.save_graph(reopened) == data_hash
    assert storage.save_graph(replace(graph, edge_types=graph.edge_types[:1])) != data_hash


def test_plain_heterodata_needs_only_labels_and_edges(train):
    data = HeteroData()
    data["user"].x, data["user"].y = (
        torch.randn(40, 3, generator=torch.Generator().manual_seed(0)),
        torch.arange(40) % 3 - 1,
    )
    data["shop"].num_nodes = 4
    data["user", "visits", "shop"].edge_index = torch.stack([torch.arange(40), torch.arange(40) % 4])
    assert train(data).predictions()["split"].value_counts().to_dict() == {
        "train": 17,
        "unlabelled": 14,
        "test": 5,
        "validation": 4,
    }
    data["shop"].y = torch.zeros(4)
    with pytest.raises(DataError, match="2 node types have labels"):
        hn.load(data)
    assert hn.load(data, target="user").target.node_type == "user"


def test_inconsistent_graphs_are_refused(small):
    with pytest.raises(DataError, match="does not exist"):
        replace(small, edge_types=[EdgeType("dish", "uses", "menu", np.array([[0], [999]]))])
    with pytest.raises(DataError, match="NaN"):
        NodeType("a", range(1), features=np.array([[np.nan]]))
    with pytest.raises(DataError, match="more than one"):
        replace(small.target, test=small.target.train[:1])
    with pytest.raises(DataError, match="twice"):
        NodeType("a", ["1", "1"])


def test_a_graph_cannot_change_under_its_runs(small):
    labels = small.target.labels.copy()
    target = replace(small.target, labels=labels)
    labels[:] = False
    assert target.labels.any()
    for array in (target.labels, target.test, small.edge_types[0].pairs, small.node_types[0].features):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0


def test_models_get_a_graph_with_no_labels(small):
    assert not small.without_labels.target.labels.any()
    assert not len(small.without_labels.target.labelled)


@given(st.sets(st.integers(0, 500), min_size=2), st.integers(0, 99))
def test_holding_out_divides_the_nodes_whatever_their_order(nodes, seed):
    kept, held = hold_out(np.array(sorted(nodes)), seed)
    assert sorted([*kept, *held]) == sorted(nodes)
    assert len(held) == max(1, len(nodes) // 5)
    assert hold_out(np.array(sorted(nodes, reverse=True)), seed)[1].tolist() == held.tolist()


def test_each_seed_draws_its_own_validation_set_and_keeps_the_test_set(small):
    first, second = draw_split(small.target, 0), draw_split(small.target, 1)
    assert first.validation.tolist() != second.validation.tolist()
    assert first.test.tolist() == second.test.tolist() == small.target.test.tolist()


def test_lookup(small):
    names = ["José_Díaz", "Wei Wang", "Wei Wang", "2", ""] + [f"other {n}" for n in range(195)]
    graph = replace(small, node_types=[replace(small.node_types[0], names=names), *small.node_types[1:]])
    assert [find_target(graph, node) for node in (" jose  diaz", 7, "2", "dish 4")] == [0, 7, 2, 4]
    assert search(graph.target_nodes, "wang wei", 5) == [1, 2]
    for node, message in {
        "wei wang": r"2 nodes .*\(id 1\).*\(id 2\)",
        "Jose Dias": "Close matches: José",
        "basil": "of type ingredient",
    }.items():
        with pytest.raises(DataError, match=message):
            find_target(graph, node)
