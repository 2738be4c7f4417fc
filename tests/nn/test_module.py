"""`HINormer` and `ContextLoader` in a loop of the user's own."""

import io
import threading
from dataclasses import asdict

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_leaves
from torch_geometric.data import HeteroData

import hinormer as hn
from hinormer.errors import DataError, SettingsError
from hinormer.loader import ContextLoader
from hinormer.loader.options import LoaderOptions
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.nn import ActivationCache, Config, HINormer, hooks

USERS = torch.arange(90)
KINDS = USERS % 3
TRAIN = USERS < 60
NAME = "a.user type"


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def users(y=KINDS, **attributes):
    """A user's kind is that of its shop."""
    data = HeteroData()
    data[NAME].update({"num_nodes": 90} | ({} if y is None else {"y": y}) | attributes)
    data["type"].num_nodes = 6
    data[NAME, "visits", "type"].edge_index = torch.stack([USERS, USERS % 6])
    data[NAME, "visits", "type"].edge_attr = torch.linspace(0, 1, 90)
    return data


def fit(model, loader, loss, epochs):
    optimiser = torch.optim.AdamW(model.parameters(), lr=3e-3)
    for _ in range(epochs):
        for batch in loader:
            optimiser.zero_grad()
            loss(batch).backward()
            optimiser.step()
    return model.eval()


@torch.no_grad()
def predict(model, loader):
    return torch.cat([model(batch) for batch in loader]), torch.cat([batch.y for batch in loader])


def test_a_plain_loop_learns_the_demo():
    data = hn.load("demo").to_pyg()
    loader = ContextLoader(data, input_nodes=("dish", data["dish"].train_mask), batch_size=64, shuffle=True)
    model = HINormer(loader.schema, out_channels=6)
    fit(model, loader, lambda batch: F.cross_entropy(model(batch), batch.y), epochs=10)
    logits, y = predict(model, loader.on(("dish", data["dish"].test_mask)))
    assert (logits.argmax(1) == y).float().mean() >= 0.85


@pytest.mark.parametrize(
    ("y", "width", "criterion", "most"),
    [
        (KINDS, 3, F.cross_entropy, 0.2),
        (torch.stack([KINDS > 0, KINDS < 2], 1).float(), 2, F.binary_cross_entropy_with_logits, 0.2),
        (KINDS[:, None] - 1.0, 1, F.mse_loss, 0.1),
    ],
    ids=["classes", "several labels", "numbers"],
)
def test_its_whole_loss_takes_any_unreduced_criterion(y, width, criterion, most):
    loader = ContextLoader(users(y), (NAME, TRAIN), batch_size=16, shuffle=True, context_size=6)
    model = HINormer(loader.schema, width, hidden_dim=32)
    fit(model, loader, lambda batch: model.loss(batch, lambda *x: criterion(*x, reduction="none")).total.mean(), 20)
    assert criterion(*predict(model, loader.on((NAME, ~TRAIN)))) < most


@pytest.mark.parametrize("y", [KINDS, KINDS * 1e4 - 7.5, F.one_hot(KINDS)], ids=["classes", "numbers", "matrix"])
def test_a_node_reads_neither_its_own_label_nor_any_outside_the_input_nodes(y):
    def inputs(y, node):
        loader = ContextLoader(users(y), (NAME, TRAIN)).on((NAME, [node]))
        return torch.cat([x.flatten() for x in next(iter(loader)).nodes.labels])

    def changed(nodes):
        return y.index_put((nodes,), y[(nodes + 1) % 90])

    assert inputs(y, 7).equal(inputs(changed(USERS[[7]]), 7))
    assert not inputs(y, 70).equal(inputs(changed(USERS[[7]]), 70))
    for node in (7, 70):
        assert inputs(y, node).equal(inputs(changed(USERS[~TRAIN]), node))


def test_a_graph_and_its_hetero_data_give_the_same_batches(small):
    nodes = ("dish", small.target.train)
    one, two = (next(iter(ContextLoader(data, nodes))) for data in (small, small.to_pyg()))
    torch.testing.assert_close(tree_leaves(one), tree_leaves(two), rtol=0, atol=0)
    assert one.y.tolist() == small.target.labels[small.target.train].argmax(1).tolist()


@pytest.mark.parametrize(
    "data",
    [
        users(train_mask=TRAIN, val_mask=TRAIN, test_mask=torch.zeros(90, 10)),
        users(torch.where(USERS % 7 > 0, KINDS, -100)),
        users(torch.where(USERS % 7 > 0, USERS.double(), torch.nan)),
        users(KINDS[:, None]),
        users(USERS * 5000),
        users(None),
    ],
    ids=["odd masks", "ignored", "blank numbers", "a column", "counts", "no labels"],
)
def test_whatever_masks_and_labels_the_data_has(data):
    keys = set(data[NAME].keys())
    loader = ContextLoader(data, (NAME, USERS[TRAIN]), batch_size=25)
    assert [batch.batch_size for batch in loader] == [25, 25, 10]
    assert (len(loader), len(loader.on(NAME)), set(data[NAME].keys())) == (3, 4, keys)
    batch = next(iter(loader))
    assert HINormer(loader.schema, 2)(batch).isfinite().all()
    assert bool(loader.schema.labels) == ("y" in keys)
    torch.testing.assert_close(batch.y, data[NAME].y[:25] if "y" in keys else None, equal_nan=True)


def test_shuffling_follows_the_seed_and_changes_each_epoch():
    loader = ContextLoader(users(), (NAME, TRAIN), batch_size=7, shuffle=True)

    def order():
        return torch.cat([batch.input_id for batch in loader]).tolist()

    first, second = order(), order()
    torch.manual_seed(0)
    assert (sorted(first), first != second, order()) == (list(range(60)), True, first)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: ContextLoader(users(), TRAIN), DataError, "a pair of a node type"),
        (lambda: ContextLoader(users(), ("user", TRAIN)), DataError, "node type 'user'"),
        (lambda: ContextLoader(users(), (NAME, TRAIN[:5])), DataError, "mask of all 90"),
        (lambda: ContextLoader(users(), (NAME, [90])), DataError, "from 0 to 89"),
        (lambda: ContextLoader(users(KINDS[:5]), NAME), DataError, "a row for each"),
        (lambda: ContextLoader("demo", "dish"), DataError, "not a str"),
        (lambda: ContextLoader(users(), NAME).on("type"), DataError, "Make another"),
        (lambda: ContextLoader(users(), NAME, batch_size=0), SettingsError, "batch_size"),
        (lambda: ContextLoader(users(), NAME, context_size=0), SettingsError, "context_size"),
        (lambda: ContextLoader(users(), NAME, structure_encoder="gat"), SettingsError, "structure_encoder"),
        (lambda: HINormer(ContextLoader(users(), NAME).schema, 3, heads=5), SettingsError, "must divide"),
        (
            lambda: ContextLoader(users(), NAME, artifacts=ContextLoader(users(), (NAME, TRAIN)).artifacts),
            DataError,
            "other input nodes",
        ),
    ],
)
def test_a_mistake_names_the_fix(make, error, message):
    with pytest.raises(error, match=message):
        make()


ENCODERS = [{}, {"structure_encoder": "sage", "structure_hops": 2, "relation_hops": 2}, {"whole_features": "always"}]


@pytest.mark.parametrize("options", ENCODERS, ids=str)
def test_it_passes_through_export_and_takes_other_batches(options):
    loader = ContextLoader(users(x=torch.randn(90, 4)), (NAME, TRAIN), batch_size=40, context_size=6, **options)
    (first, second), model = loader, HINormer(loader.schema, 3, hidden_dim=16, layers=2).eval()
    shapes = torch.export.ShapesCollection()
    for tensor in first.tensors():
        shapes[tensor] = {0: torch.export.Dim.AUTO}
    torch.export.save(torch.export.export(model, (first,), dynamic_shapes=shapes), file := io.BytesIO())
    file.seek(0)
    exported = torch.export.load(file).module()
    for batch in (first, second):
        torch.testing.assert_close(exported(batch), model(batch))
    assert torch.export.export(model.train(), (first,)).module()(first).shape == (40, 3)


@pytest.mark.parametrize("options", ENCODERS, ids=str)
def test_a_batch_is_tensors_and_moves_whole(small, options):
    loader = ContextLoader(small, "dish", **options)
    batch = next(iter(loader)).to("meta")
    assert all(leaf.is_meta for leaf in tree_leaves(batch))
    assert HINormer(loader.schema, 6).to("meta")(batch).shape == (128, 6)


def test_the_module_holds_nothing_of_the_graph():
    def saved(count):
        torch.save(
            HINormer(ContextLoader(hn.generate_demo(count), "dish", feature_dim=4).schema, 6), file := io.BytesIO()
        )
        return file.tell()

    assert abs(saved(1200) - saved(300)) < 200


def test_the_defaults_are_the_preset_and_the_product_trains_through_forward(small, train, monkeypatch):
    preset = HINormerSettings.resolve("default", "", {})
    assert asdict(LoaderOptions()) == preset.of(LoaderOptions)
    assert asdict(Config()) == preset.of(Config) | {"identity_gain": None}

    modes, forward = set(), HINormer.forward
    monkeypatch.setattr(HINormer, "forward", lambda self, *given: modes.add(self.training) or forward(self, *given))
    run = train(small)
    assert modes == {True, False}
    own = run.results.model
    np.testing.assert_allclose(predict(own.network, own.loader.on("dish"))[0], run.results.logits, atol=1e-5)


def test_hooks_read_and_change_one_threads_pass_and_then_are_gone():
    loader = ContextLoader(users(), NAME, context_size=6)
    model, batch = HINormer(loader.schema, 3, layers=2).eval(), next(iter(loader))
    plain, elsewhere = model(batch), []
    with ActivationCache.of(model) as cache:
        assert model(batch).equal(plain)
    tokens = 6 + len(loader.schema.summaries)
    assert [tuple(weight.shape) for weight in cache.layers("weight")] == [(90, 4, tokens, tokens), (90, 4, 1, tokens)]
    assert model.classify(cache["hook_embedding"]).equal(plain)

    with hooks(model, {"layers.*.hook_heads": torch.zeros_like}):
        assert not model(batch).allclose(plain)
        (thread := threading.Thread(target=lambda: elsewhere.append(model(batch)))).start()
        thread.join()
    assert elsewhere[0].equal(plain)
    assert model(batch).equal(plain)
    with pytest.raises(SettingsError, match="hook_token"), hooks(model, {"hook_token": print}):
        pass
