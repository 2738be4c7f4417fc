"""Labels and `HeteroData` in the forms that people write: each is read rightly, or refused."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToSparseTensor

import hinormer as hn
from hinormer.data.split import draw_split
from hinormer.errors import DataError

USERS = np.arange(60)
ONE_HOT = np.eye(3)[USERS % 3]
PAIRS = np.stack([USERS, USERS * 5 % 7])
VISITS = ("user", "visits", "shop")


def users(**attributes):
    data = HeteroData()
    data["user"].update({"x": torch.tensor(ONE_HOT), "y": torch.tensor(USERS % 3)} | attributes)
    data["shop"].num_nodes = 7
    data[VISITS].edge_index = torch.tensor(PAIRS)
    return data


def by_hand(labels, multilabel):
    target = hn.Target("user", list("abc"), labels, multilabel, USERS[:40], USERS[40:55])
    return hn.Graph("users", [hn.NodeType("user", range(60), features=ONE_HOT)], [], target)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (USERS % 2 * 2 - 1, "-1 as a label"),
        (USERS[:, None] % 2 * 2.0 - 1, "-1 as a label"),
        (USERS % 5 - 2, "-1 as a label"),
        (ONE_HOT * 2 - 1, "-1 as a label"),
        (np.where(USERS[:, None] % [2, 3, 4], 1, -1), "-1 as a label"),
        (ONE_HOT * 0.9 + 0.1 / 3, "only 0 and 1"),
        (ONE_HOT * 0.7 + np.roll(ONE_HOT, 1, 1) * 0.3, "only 0 and 1"),
        (USERS % 2 * 0.9 + 0.05, "class numbers"),
        (USERS % 2 * 3 - 1, r"same labels \('class 2'\)"),
        (USERS * 0 + 1, r"same labels \('class 1'\)"),
        (USERS % 2 - 1, "1 classes"),
        (np.ones((60, 3)), "same labels"),
        (np.array(["a", "b"] * 30), "must hold numbers"),
    ],
)
def test_a_y_that_would_be_misread_is_refused(y, message):
    with pytest.raises(DataError, match=message):
        hn.load(users(y=y))


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(
    "labels", [ONE_HOT * 0.9 + 0.1 / 3, ONE_HOT * 2 - 1, np.where(ONE_HOT, 1, np.nan), ONE_HOT.astype(int).astype(str)]
)
def test_a_target_holds_only_0_and_1(labels, multilabel):
    with pytest.raises(DataError, match="must be 0 or 1"):
        by_hand(labels, multilabel)


def test_a_targets_unused_rows_may_hold_anything():
    assert (by_hand(np.where(USERS[:, None] < 55, ONE_HOT, np.nan), False).target.labels == ONE_HOT)[:55].all()


@pytest.mark.parametrize(("row", "multilabel"), [([0, 1, 0], False), ([1, 1, 1], True), ([0, 0, 0], True)])
def test_labels_that_every_training_node_shares_do_not_train(row, multilabel, train):
    with pytest.raises(DataError, match="nothing to learn"):
        train(by_hand(np.tile(row, (60, 1)), multilabel))


def test_nodes_that_a_mask_chooses_and_y_does_not_label_are_reported():
    with pytest.warns(hn.ImportNotice, match="no label to 10 of the nodes in `train_mask`"):
        hn.load(users(y=USERS % 3 - 1, train_mask=USERS < 30))


def test_a_row_without_any_class_survives_the_round_trip():
    target = hn.load(by_hand(ONE_HOT * [1, 1, 0], True).to_pyg()).target
    assert (target.multilabel, target.train.tolist()) == (True, list(range(40)))


@pytest.mark.parametrize("matrix", [np.array, sp.csr_matrix, np.ndarray.tolist])
def test_numpy_arrays_are_read_as_tensors_are(matrix):
    data = users(x=matrix(ONE_HOT), y=USERS % 3, train_mask=USERS < 40, test_mask=(USERS >= 40).tolist())
    data[VISITS].edge_index = PAIRS
    graph = hn.load(data)
    assert (sp.csr_array(graph.target_nodes.features).toarray() == ONE_HOT).all()
    assert (graph.target.labels == ONE_HOT).all()
    assert (graph.target.test.tolist(), graph.edge_types[0].pairs.tolist()) == (list(range(40, 60)), PAIRS.tolist())


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", ["csr", "coo", "dense", "scipy", "adj"])
def test_an_adjacency_matrix_gives_the_same_edges(form):
    data = ToSparseTensor(layout=torch.sparse_csr if form == "csr" else torch.sparse_coo)(users())
    store = data[VISITS]
    assert "edge_index" not in store
    if form == "adj":
        store.adj = store.pop("adj_t").t()
    elif form in ("dense", "scipy"):
        store.adj_t = store.adj_t.to_dense() if form == "dense" else sp.csr_array(store.adj_t.to_dense().numpy())
    assert sorted(hn.load(data).edge_types[0].pairs.T.tolist()) == PAIRS.T.tolist()


def test_drawn_sets_keep_groups_whole_and_times_in_order():
    grouped = hn.load(users(groups=[f"family {n}" for n in USERS // 4])).target
    sets = [set(nodes // 4) for nodes in vars(draw_split(grouped, 0)).values()]
    assert [len(each) for each in sets] == [10, 2, 3]
    assert len(set.union(*sets)) == 15

    timed = hn.load(users(times=torch.tensor(-USERS))).target
    assert [nodes.tolist() for nodes in vars(draw_split(timed, 0)).values()] == [
        list(range(21, 60)),
        list(range(12, 21)),
        list(range(12)),
    ]
    with pytest.raises(DataError, match="too few different groups"):
        draw_split(replace(grouped, groups=USERS * 0), 0)
