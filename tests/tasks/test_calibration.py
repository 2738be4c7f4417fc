"""Shown probabilities against the truth, on generated data that has one."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import average_precision_score

import hinormer as hn
from hinormer.data.split import Split
from hinormer.tasks.evaluation.balance import class_weights
from hinormer.tasks.evaluation.calibration import calibrate
from hinormer.workspace import files

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")
LIGHT = {"epochs": 3, "hidden_dim": 32, "context_size": 2, "batch_size": 512, "device": "cpu", "progress": False}


def generate(shares, multilabel=False, count=150_000):
    """A graph whose rare classes have these shares, and each node's true probabilities [nodes, classes].

    With fewer nodes, the luck of the labels alone moves a class of 1% by 4 points.
    """
    rng = np.random.default_rng(0)
    x = rng.normal(size=(count, 4))
    signal, biases = 2.5 * x[:, : len(shares)], np.zeros(len(shares))
    for _ in range(15):
        truth = expit(signal + biases) if multilabel else softmax(np.c_[np.zeros(count), signal + biases], 1)
        biases += np.log(shares / truth.mean(0)[-len(shares) :])
    labels = rng.random(truth.shape) < truth if multilabel else rng.multinomial(1, truth).astype(bool)
    train, validation, test = np.split(np.arange(count), [count // 2, count * 7 // 10])
    target = hn.Target("row", list("abc")[: truth.shape[1]], labels, multilabel, train, test, validation)
    shops = hn.EdgeType("row", "at", "shop", np.stack([np.arange(count), rng.integers(20, size=count)]))
    types = [hn.NodeType("row", range(count), features=x), hn.NodeType("shop", range(20))]
    return hn.Graph("rare", types, [shops], target), truth


def shown(run):
    return run.predictions().filter(like="P(").to_numpy()


def errors(chance, truth, target):
    """For each class: how far the test rows that are shown at 30 to 70% are from their true probability."""
    chance, truth = chance[target.test], truth[target.test]
    middle = (chance > 0.3) & (chance < 0.7)
    assert middle.sum(0).min() > 30
    return np.abs(((chance - truth) * middle).sum(0) / middle.sum(0))


@pytest.fixture(scope="module")
def rare():
    graph, truth = generate([0.07, 0.01])
    return hn.train(graph, **LIGHT), truth


def test_classes_of_7_and_1_percent_come_true_as_often_as_shown(rare):
    run, truth = rare
    assert errors(shown(run), truth, run.graph.target).max() < 0.04
    assert shown(run).mean(0) == pytest.approx(truth.mean(0), rel=0.15)


@pytest.mark.parametrize(
    ("shares", "multilabel", "settings"),
    [
        ([0.07], False, LIGHT),
        ([0.01], False, LIGHT),
        ([0.07, 0.01], True, LIGHT),
        ([0.07], False, LIGHT | {"class_balance": 1, "l2_norm": True}),
        ([0.07, 0.01], False, {"model": "sehgnn", "epochs": 2, "batch_size": 512, "hidden_dim": 16, "progress": False}),
    ],
    ids=["7%", "1%", "several labels", "logits of length 1", "a baseline"],
)
def test_so_do_they_in_other_tasks_and_models(shares, multilabel, settings):
    graph, truth = generate(shares, multilabel)
    assert errors(shown(hn.train(graph, **settings)), truth, graph.target).max() < 0.04


def test_a_run_that_was_stored_with_weights_left_in_shows_the_same(rare):
    run, _ = rare
    expected, old = (
        run.predictions(),
        {key: value for key, value in run.metrics.items() if key not in vars(run.results.task.calibration)},
    )
    old |= {"logit_offsets": [0, 0, -1.1], "logit_scale": 1.1}
    copy = run.folder.path.with_name("rare-stored")
    shutil.copytree(run.folder.path, copy)
    files.write_json(copy / "metrics.json", old)
    stored = hn.open_run(copy.name)
    pd.testing.assert_frame_equal(stored.predictions(), expected)
    assert stored.metrics == old
    stored.delete()


def test_a_stored_run_scores_new_rows_with_its_own_calibration(home):
    shutil.copytree(Path(__file__).parents[1] / "store" / "workspace-1", home)
    run = hn.list_experiments()[1].runs()[0]
    scored = run.new_rows(pd.DataFrame([{"id": "new", "pages": 1.0, "author": "a1", "shelf": "s1"}]))
    assert "logit_biases" not in run.metrics
    assert scored.results.task.calibration == run.results.task.calibration


def test_a_prediction_that_is_not_the_likeliest_class_says_why(rare):
    run, _ = rare
    table = run.predictions()
    flagged = table[(table["prediction"] == "c") & (table["P(a)"] > 0.6)].iloc[0]
    explanation = run.explain(flagged["id"])
    said = explanation.sentences()[0]
    assert f"as c, with a probability of {flagged['P(c)']:.0%}. a is more likely, at {flagged['P(a)']:.0%}." in said
    assert "rarer classes extra weight" in said
    assert hn.plots.probabilities(explanation, most=1).data[0].text[1] == f"{flagged['P(c)']:.0%}, predicted"
    assert "more likely" not in run.explain(table["id"][table["P(c)"].idxmax()]).sentences()[0]


def test_one_in_400_is_found_and_its_probabilities_add_up_to_its_share():
    rng, count = np.random.default_rng(0), 8000
    fraud = np.arange(count) % 400 == 0
    table = pd.DataFrame({"amount": rng.normal(size=count) + 3.5 * fraud, "hour": rng.random(count)})
    table = table.assign(merchant=rng.integers(80, size=count), label=np.where(fraud, "fraud", "fine"))
    run = hn.train(hn.from_tables(table, "label", links=["merchant"]), epochs=6, context_size=8, progress=False)
    predictions = run.predictions()
    tested = predictions.query("split == 'test'")
    assert (predictions["prediction"][fraud] == "fraud").mean() > 0.4
    assert (predictions["prediction"][~fraud] == "fraud").mean() < 0.02
    assert predictions["P(fraud)"].mean() == pytest.approx(fraud.mean(), rel=0.2)
    expected = average_precision_score(tested["label"] == "fraud", tested["P(fraud)"])
    assert (run.metrics["has_rare_class"], run.metrics["pr_auc"]) == (True, pytest.approx(expected))


def fitted(logits, target, class_balance=0):
    split = Split(target.train, target.validation, target.test)
    return calibrate(logits, target, split, class_balance, 0).probabilities(logits, target.multilabel)


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize(("class_balance", "learned", "scale"), [("auto", 1, 1), (0.2, 1, 0.4), (1, 0.5, 3)])
def test_the_truth_is_recovered_from_weighted_and_scaled_logits(multilabel, class_balance, learned, scale):
    graph, truth = generate([0.07, 0.01], multilabel)
    weights = class_weights(graph.target.labels[graph.target.train], multilabel, class_balance)
    logits = scale * (np.log(truth / (1 - truth) if multilabel else truth) + learned * np.log(weights))
    assert errors(fitted(logits, graph.target, class_balance), truth, graph.target).max() < 0.03


def test_memorised_training_labels_lend_no_confidence():
    graph, truth = generate([0.07])
    target, logits = graph.target, np.log(truth)
    logits[target.train] += 2 * target.labels[target.train]
    assert errors(fitted(logits, target), truth, target).max() < 0.03


def test_a_model_that_knows_nothing_shows_the_classes_shares():
    target = generate([0.07, 0.01], count=10_000)[0].target
    chance = fitted(np.random.default_rng(0).normal(size=target.labels.shape), target, "auto")
    assert np.quantile(chance, [0.05, 0.95], axis=0) == pytest.approx(np.tile([0.92, 0.07, 0.01], (2, 1)), abs=0.02)


def test_a_small_flawless_validation_set_does_not_yield_certainty():
    labels = np.eye(2, dtype=bool)[[0, 1] * 500]
    target = hn.Target("row", "ab", labels, False, range(10, 1000), range(2), range(2, 10))
    assert fitted(labels * 1.0, target).max() == pytest.approx(0.9, abs=0.02)


def test_no_test_label_is_read():
    graph, truth = generate([0.07], count=2000)
    labels = graph.target.labels.copy()
    labels[graph.target.test] ^= True
    assert (fitted(np.log(truth), replace(graph.target, labels=labels)) == fitted(np.log(truth), graph.target)).all()
