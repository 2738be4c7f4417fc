"""What every model in the catalog promises."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

import hinormer as hn
from hinormer.models.base import infer
from hinormer.training import pipeline
from hinormer.training.catalog import BUILT_IN, find_method
from hinormer.training.specs import describe_run
from hinormer.workspace.runs import RunFolder

pytestmark = pytest.mark.parametrize("model", [entry.name for entry in BUILT_IN])
SHORT = {"epochs": 3, "hidden_dim": 16}


def short(model):
    if model == "trees":
        return {"trees": 24}
    return SHORT | {key: 2 for key in ("steps", "warm_up") if find_method(model).settings.takes(key)}


def fit(graph, model, **settings):
    if model == "trees":  # they have neither
        settings = {key: value for key, value in settings.items() if key not in SHORT}
    return hn.train(graph, model, device="cpu", progress=False, **settings)


def test_it_learns_the_demo(model):
    metrics = fit("demo", model).metrics
    # Most of the demo's links are noise, which only labels tell apart. Random vectors score about the floor.
    least = 0.4 if find_method(model).self_supervised else 0.7
    assert metrics["test"]["micro_f1"] > least > 2 * metrics["majority_floor"]["micro_f1"]


def test_it_is_repeatable_resumable_and_never_reads_a_test_label(model, small):
    first = fit(small, model, **short(model))
    labels = small.target.labels.copy()
    labels[small.target.test] = np.roll(labels[small.target.test], 1, axis=1)
    scrambled = replace(small, target=replace(small.target, labels=labels))
    with RunFolder.created(describe_run(scrambled, None, model, "default", short(model), 0, "cpu")) as folder:
        pipeline.execute(folder, lambda epoch: folder.cancel())
    second = hn.open_run(folder.id)
    if model != "trees":  # all of them grow in one epoch
        second.resume(progress=False)
    assert np.array_equal(first.results.logits, second.results.logits)
    assert first.metrics["confusion"] != second.metrics["confusion"]
    assert not np.array_equal(first.results.logits, fit(small, model, seed=1, **short(model)).results.logits)


def test_it_predicts_a_number_without_reading_a_test_label(model, priced):
    learns_labels = not find_method(model).self_supervised
    if model in ("dhne", "hebe", "gatne"):  # they need three node types, or two edge types
        priced = replace(priced, **{
            "node_types": [*priced.node_types, hn.NodeType("town", range(1))],
            "edge_types": [*priced.edge_types, hn.EdgeType("home", "of", "town", np.c_[:400, [0] * 400].T)],
        })  # fmt: skip
    run = fit(priced, model, **{"hidden_dim": 16} if learns_labels else short(model))
    assert list(run.metrics["test"]) == ["mae", "rmse", "r2"]
    assert run.metrics["test"]["mae"] < (0.85 if learns_labels else 1.1) * run.metrics["median_floor"]["mae"]
    explanation = hn.open_run(run.id).explain(300)
    assert explanation.margin == pytest.approx(run.predictions()["prediction"][300], rel=1e-4)

    labels = priced.target.labels.copy()
    labels[priced.target.test] *= 1000
    graphs = priced, replace(priced, target=replace(priced.target, labels=labels))
    first, second = (fit(graph, model, **short(model) | {"epochs": 1}).predictions() for graph in graphs)
    assert first[["prediction", "low", "high"]].equals(second[["prediction", "low", "high"]])


def test_a_repeated_edge_without_values_counts_once(model, small):
    repeated = [edges.select(np.r_[: len(edges), [0] * 300, :40]) for edges in small.edge_types]
    first, second = (
        fit(graph, model, **short(model) | {"epochs": 1}) for graph in (small, replace(small, edge_types=repeated))
    )
    assert np.array_equal(first.results.logits, second.results.logits)


def test_on_an_awkward_graph_it_reloads_to_the_same_predictions_and_explains_them(model, awkward):
    for preset in {"default", "paper"} & find_method(model).settings.presets("").keys():
        check_reloaded(hn.open_run(fit(awkward, model, preset=preset, **short(model) | {"epochs": 1}).id))


def check_reloaded(run):
    some = np.array([7, 0, 50])  # 0 is isolated
    assert infer(run.results.model, some)[0] == pytest.approx(run.results.logits[some], abs=1e-4)
    assert len(run.embeddings()) == len(run.layout("pca")) == 120
    for node in (7, 0):
        explanation = run.explain(node)
        assert explanation.prediction == run.predictions()["prediction"][node]
        assert hn.plots.context_graph(explanation).data
        assert explanation.to_json()["tokens"][0]["id"] == str(node)


def test_it_trains_on_a_table_with_no_links_or_says_which_models_can(model):
    rng = np.random.default_rng(0)
    nodes = hn.NodeType("row", range(40), features=rng.normal(size=(40, 3)))
    target = hn.Target("row", ["a", "b"], (nodes.features[:, :1] > 0) == [True, False], False, range(30), range(30, 40))
    refusal = pytest.raises(hn.HinormerError, match="Models that fit this graph: hinormer, gcn")
    with refusal if find_method(model).self_supervised else nullcontext():
        assert len(fit(hn.Graph("rows", [nodes], [], target), model, **short(model)).predictions()) == 40


def test_its_sliders_and_its_search_have_valid_stops(model):
    settings = find_method(model).settings
    assert any(info.tuned for info in settings.describe())
    for info in settings.describe():
        assert [settings.read(info.key, value) for value in info.options] == list(info.options)
