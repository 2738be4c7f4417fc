from dataclasses import replace

import numpy as np
import pytest
import torch

import hinormer as hn
from hinormer.data.split import draw_split
from hinormer.errors import DeviceError
from hinormer.loader.contexts import PADDING
from hinormer.models.base import infer
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.method import HINormerModel
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.training import device
from hinormer.training.pipeline import build_model

VARIANTS = [
    {},
    {"preset": "paper"},
    {"preset": "best"},
    {"preset": "paper", "attention": "gatv2", "neighbour_labels": True, "batch_size": 32},
    *({"structure_encoder": kind, "structure_hops": 2} for kind in ("gcn", "sage", "gin", "adj", "none")),
    *({"attention": kind, "layers": 2} for kind in ("gat", "dot", "released")),
    {"relation_encoder": False, "l2_norm": True},
    {"neighbour_labels": False, "relation_hops": 3},
    {"features": "identity"},
    {"context_size": 1},
    {"context_size": 200, "context_depth": 1},
    {"mixed_precision": True},
    {"mixed_precision": True, "preset": "paper"},
]


def untrained(graph, preset="default", **overrides):
    settings = HINormerSettings.resolve(preset, graph.name, {"hidden_dim": 16, "context_size": 12} | overrides)
    return build_model(
        graph, draw_split(graph.target, 0).train, "hinormer", settings, 0, torch.device("cpu"), {}
    ).eval()


def with_labels(graph, nodes, labels):
    changed = graph.target.labels.copy()
    changed[nodes] = labels
    return replace(graph, target=replace(graph.target, labels=changed))


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_every_variant_trains_reopens_and_explains_on_an_awkward_graph(awkward, train, settings):
    run = hn.open_run(train(awkward, epochs=2, **settings).id)
    results = run.results
    np.testing.assert_allclose(infer(results.model, np.arange(120))[0], results.logits, atol=1e-5)
    isolated = run.explain(0)
    assert set(isolated.tokens["name"][1:]) <= {"how many links it has"}
    for explanation in (isolated, run.explain(6), run.explain(119)):
        np.testing.assert_allclose(explanation.logits, results.logits[explanation.index], atol=1e-5)
        remainder = explanation.reasons.query("name == 'remainder'")["contribution"].sum()
        assert abs(remainder) < (
            2e-3 if settings.get("structure_encoder", "paths") == "paths" and settings.get("preset") != "paper" else 0.1
        )


def test_a_graph_with_no_edges_trains(small, train):
    for preset in ("default", "paper"):
        assert np.isfinite(train(replace(small, edge_types=[]), preset=preset).results.logits).all()


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "neighbour_labels": True}], ids=str)
def test_shuffling_the_test_labels_changes_no_prediction(small, train, settings):
    test = small.target.test
    shuffled = with_labels(small, test, np.random.default_rng(0).permutation(small.target.labels[test]))
    first, second = train(small, **settings), train(shuffled, **settings)
    assert (first.results.logits == second.results.logits).all()
    assert first.results.task.calibration == second.results.task.calibration
    assert first.metrics["confusion"] != second.metrics["confusion"]


@pytest.mark.parametrize("graph_name", ["small", "awkward"])
@pytest.mark.parametrize("settings", [{}, {"structure_encoder": "gcn", "context_repeats": True}], ids=str)
def test_a_training_nodes_own_label_changes_no_token_of_its_context(request, graph_name, settings):
    graph = request.getfixturevalue(graph_name)
    train = draw_split(graph.target, 0).train

    def tokens(graph):
        """Each training node's context, taken from the very batches that train."""
        model = untrained(graph, batch_size=25, **settings)
        return {
            n: x
            for batch in model.training_batches(train)
            for chunk, tokens in model.chunks(batch)
            for n, x in zip(chunk.input_id.tolist(), tokens.h, strict=True)
        }

    before = tokens(graph)
    for node in train[5::9]:
        old = graph.target.labels[node]
        after = tokens(with_labels(graph, node, ~old if graph.target.multilabel else np.roll(old, 1)))
        assert after[node].equal(before[node])
        assert sum(not after[other].equal(before[other]) for other in train) > len(train) / 2


def test_validation_labels_are_no_input(small):
    validation, everyone = draw_split(small.target, 0).validation, np.arange(200)
    changed = with_labels(small, validation, np.roll(small.target.labels[validation], 1, axis=1))
    assert (infer(untrained(small), everyone)[0] == infer(untrained(changed), everyone)[0]).all()


@pytest.mark.parametrize("attention", ["gatv2", "dot"])
def test_the_vote_loss_is_the_mean_over_each_targets_real_neighbours(awkward, attention):
    model = untrained(awkward, attention=attention, vote_loss=2, context_depth=1, context_size=20)
    batch, first = model.batch(np.array([0, 6, 7])), model.network.layers[0]
    ((chunk, (tokens, _)),) = model.chunks(batch)
    votes = model.network.predict(first.out((first.scores.value or first.scores.key)(tokens))).square().sum(-1)
    plain = model(batch).logits.square().sum()
    expected = plain + 2 * sum(
        votes[row, 1:][~chunk.key_padding_mask[row, 1:20]].mean() for row in (1, 2)
    )  # 0 is isolated
    gradients = torch.autograd.grad(expected, list(model.parameters()))
    torch.testing.assert_close(model.backward(batch, lambda logits, rows: logits.square().sum(-1)), plain)
    torch.testing.assert_close([p.grad for p in model.parameters()], list(gradients), atol=1e-4, rtol=1e-4)


def test_padding_changes_nothing(small):
    short, long = (untrained(small, context_size=size, context_depth=1, layers=2) for size in (12, 40))
    assert (long.contexts.nodes == PADDING).mean() > 0.7
    np.testing.assert_allclose(infer(short, np.arange(200))[0], infer(long, np.arange(200))[0], atol=1e-5)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_nodes_result_does_not_depend_on_its_batch(small, monkeypatch, preset):
    model = untrained(small, preset)
    together = infer(model, np.arange(200))[0]
    monkeypatch.setattr(memory, "inference_batch_size", lambda settings: 7)
    np.testing.assert_allclose(infer(model, np.arange(200)[::-1])[0], together[::-1], atol=1e-5)


def test_presets_other_than_the_papers_and_the_best_never_read_the_name():
    assert (
        len({HINormerSettings.resolve("default", name, {}) for name in ("dblp", "imdb", "freebase", "aminer", "x")})
        == 1
    )
    aminer = HINormerSettings.resolve("paper", "AMiner", {})
    assert (aminer.context_size, aminer.structure_hops, aminer.layers, aminer.beta, aminer.temperature) == (
        80,
        3,
        4,
        1,
        0.5,
    )


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"context_size": 1024, "layers": 4, "hidden_dim": 512}, "context_size"),
        ({"hidden_dim": 4096, "layers": 16, "context_size": 1}, "hidden_dim"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_before_it_starts(home, small, train, monkeypatch, settings, named):
    monkeypatch.setattr(device, "total_memory", lambda device: 8 << 30)
    with pytest.raises(DeviceError, match=f"needs about .* has 8.0 GB. Lower {named}"):
        train(small, **settings)
    assert hn.runs() == []


def test_true_gatv2_at_context_200_works_on_a_few_targets_at_a_time():
    settings = HINormerSettings.resolve("paper", "demo", {"attention": "gatv2", "context_size": 200})
    assert memory.chunk_size(settings, on_cpu=True) == 1
    assert sum(HINormerModel.memory_needs(hn.load("demo"), settings).values()) < 2 << 30


def test_a_metapath_that_brings_all_nodes_the_same_says_nothing(awkward, train):
    items = train(awkward, epochs=1, features="identity").results.model.loader.inputs.features[awkward.target_type]
    size = {channel.name: abs(items.values[:, items.span(channel)]).max() for channel in items.each}
    assert size["features of item → a.b → item"] == 0
    assert size["features of item → t0 → item"] > 1
