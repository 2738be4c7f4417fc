from dataclasses import replace
from pathlib import Path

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
from hinormer.data.links import split_links
from hinormer.data.lookup import find_target, search
from hinormer.data.split import draw_split, hold_out
from hinormer.errors import DataError
from hinormer.workspace import files


def contents(graph):
    def dense(x):
        return x if x is None else (sp.issparse(x), (x.toarray() if sp.issparse(x) else x).tolist())

    def exact(array):  # NaN equals itself here
        return array if array is None else (array.dtype, array.shape, array.tobytes())

    target = graph.target
    return (
        [exact(n.times) for n in graph.node_types],
        [(exact(e.values), e.value_names, exact(e.times)) for e in graph.edge_types],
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


@pytest.fixture
def rated(small):
    """With times, values, blanks and repeated edges."""
    rng, (uses, cooked, *others) = np.random.default_rng(0), small.edge_types
    uses = uses.select(np.r_[np.arange(len(uses)), np.arange(50)])
    values, times = rng.normal(size=(len(uses), 2)), 1.7e9 + rng.random(len(uses))
    values[3, 1] = times[4] = np.nan
    uses = replace(uses, values=values, value_names=["grams", "price"], times=times)
    cooked = replace(cooked, values=rng.random(len(cooked)), value_names=["weight"])
    dishes = replace(small.node_types[0], times=np.r_[np.nan, 1.6e9 + np.arange(199) / 8])
    return replace(small, node_types=[dishes, *small.node_types[1:]], edge_types=[uses, cooked, *others])


@pytest.fixture(params=["small", "awkward", "sparse", "rated"])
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


def test_only_a_graph_with_times_or_values_needs_format_version_2(small, rated):
    versions = [files.from_array(storage._encode(graph)["header"])["format_version"] for graph in (small, rated)]
    assert versions == [1, 2]
    stored = list((Path(__file__).parents[1] / "store/workspace-1/graphs").glob("*.safetensors"))
    assert [storage.graph_hash(storage.read_graph(path)) for path in stored] == [path.stem for path in stored] != []


def test_pygs_edge_attributes_weights_and_times_are_read():
    data = HeteroData()
    data["user"].num_nodes, data["user"].time = 2, np.array(["1970-01-02", "NaT"], "datetime64[ns]")
    rates = data["user", "rates", "user"]
    rates.edge_index, rates.time = torch.tensor([[0, 0, 1], [1, 1, 0]]), torch.tensor([5, 6, 7])
    rates.edge_attr, rates.edge_weight = torch.tensor([1, 2, 3]), torch.tensor([0.5, 1, 2])
    data["user", "pays", "user"].adj_t = torch.tensor([[0, 4.0], [3, 0]]).to_sparse()
    graph = hn.load(data)
    assert graph.node_types[0].times == pytest.approx([86400, np.nan], nan_ok=True)
    rates, pays = graph.edge_types
    assert (rates.value_names, rates.values.tolist()) == (("value", "weight"), [[1, 0.5], [2, 1], [3, 2]])
    assert rates.times.tolist() == [5, 6, 7]
    assert (pays.pairs.tolist(), pays.values.tolist()) == ([[1, 0], [0, 1]], [[4], [3]])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"values": [1]}, "a row for each of its 2 edges"),
        ({"values": ["good", "bad"]}, "must be numbers"),
        ({"values": [1, 1e39]}, "infinity"),
        ({"values": [[1, 2], [3, 4]], "value_names": ["a", "a"]}, "all different"),
        ({"values": [1, 2], "value_names": ["a", "b"]}, "as many names"),
        ({"times": [1]}, "each of its 2 edges"),
        ({"times": [1, np.inf]}, "seconds since 1970"),
        ({"times": ["May", "June"]}, "seconds since 1970"),
    ],
)
def test_unfit_values_and_times_are_refused(fields, message):
    with pytest.raises(DataError, match=message):
        EdgeType("a", "rates", "b", [[0, 0], [1, 1]], **fields)


def test_a_held_out_link_takes_its_repeats_values_and_times_with_it(rated):
    uses = rated.edge_types[0]
    back = replace(uses, source=uses.target, name="back", target=uses.source, pairs=uses.pairs[::-1])
    split = split_links(replace(rated, edge_types=[uses, back]), uses.name)
    assert split.pairs.shape[1] == len(uses) - 50
    seen = split.matrix("train")[tuple(uses.pairs)]
    assert 0 < seen[-50:].sum() < 50
    for edges in split.graph.edge_types:
        assert np.array_equal(edges.values, uses.values[seen], equal_nan=True)
        assert np.array_equal(edges.times, uses.times[seen], equal_nan=True)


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
