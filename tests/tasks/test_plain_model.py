"""A run beside logistic regression: their scores, and when one may be called better."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import hinormer as hn
from hinormer.tasks import task_for
from hinormer.tasks.evaluation.plain_model import beside_plain_model

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def rows(classes, groups=None):
    """Rows with a column of their own and a link to a shop. The second half is the test set."""
    count, every = len(classes), np.arange(len(classes))
    labels = classes[:, None] == np.arange(classes.max() + 1)
    train, validation, test = np.split(every, [count // 4, count // 2])
    target = hn.Target("row", list("abc")[: labels.shape[1]], labels, False, train, test, validation, groups)
    types = [hn.NodeType("row", range(count), features=np.ones((count, 1))), hn.NodeType("shop", range(2))]
    return hn.Graph("rows", types, [hn.EdgeType("row", "at", "shop", np.stack([every, every % 2]))], target)


def guess(graph, skill, rng):
    """Logits whose noise is shared within a group."""
    target = graph.target
    noise = rng.normal(size=target.labels.shape)
    return skill * target.labels + (noise if target.groups is None else noise[target.groups])


def verdict(graph, ours, plain, features="stored"):
    task = task_for(graph)(graph, {}, 0, {})
    return task.verdict(task.score_all(ours) | {"plain_model": beside_plain_model(task, ours, plain, features)})


@pytest.mark.parametrize(
    ("classes", "groups", "name"),
    [
        (np.arange(600) % 3, None, "Micro-F1"),
        (np.arange(600) % 2, None, "AUROC"),
        (1 * (np.arange(2000) % 25 == 0), None, "PR-AUC"),
        (np.arange(2000) // 20 % 3, np.arange(2000) // 20, "Micro-F1"),
    ],
    ids=["three classes", "two classes", "a rare class", "groups"],
)
def test_equally_good_models_seldom_get_a_verdict_and_unequal_ones_do(classes, groups, name):
    graph, rng = rows(classes, groups), np.random.default_rng(0)
    level = [verdict(graph, guess(graph, 1.2, rng), guess(graph, 1.2, rng)) for _ in range(100)]
    assert sum("could be luck" in said for said in level) >= 90
    good, poor = guess(graph, 3, rng), guess(graph, 0.3, rng)
    assert "So this run does better" in verdict(graph, good, poor)
    assert "So logistic regression does better" in (said := verdict(graph, poor, good))
    assert f"test {name} of" in said


@pytest.mark.parametrize(
    ("classes", "groups"),
    [(np.arange(12) % 3, None), (np.arange(600) % 3, np.arange(600) // 100), (1 * (np.arange(600) % 99 == 0), None)],
    ids=["6 rows", "3 groups", "3 rare rows"],
)
def test_a_tiny_test_set_gives_no_verdict(classes, groups):
    graph = rows(classes, groups)
    assert "too small to tell" in verdict(graph, graph.target.labels * 1.0, graph.target.labels * -1.0)


@pytest.mark.parametrize("skills", [(3, 0), (0, 3)])
def test_unequal_inputs_give_no_verdict_however_wide_the_gap(skills, monkeypatch):
    graph, rng = rows(np.arange(600) % 3), np.random.default_rng(0)
    both, (own, shops) = [guess(graph, skill, rng) for skill in skills], graph.node_types
    described = replace(graph, node_types=[own, replace(shops, features=np.eye(2))])
    chained = replace(graph, edge_types=[*graph.edge_types, hn.EdgeType("shop", "owns", "shop", np.array([[0], [1]]))])
    assert "does better" in verdict(described, *both, features="target")
    said = {
        "linked tables' columns": verdict(described, *both),
        "links between other tables": verdict(chained, *both),
        "does not read the rows' own columns": verdict(graph, *both, features="identity"),
    }
    monkeypatch.setattr("hinormer.tasks.evaluation.plain_model.MOST_ROWS", 100)
    for reason, words in (said | {"only 100 of the rows": verdict(graph, *both)}).items():
        assert (reason in words, "does better" in words, "same columns" in words) == (True, False, False)


def test_a_stored_run_without_a_paired_test_gives_no_verdict(home):
    shutil.copytree(Path(__file__).parents[1] / "store" / "workspace-1", home)
    run = hn.open_run("books-437edd")
    assert run.task.verdict(run.metrics).endswith(
        "of 100.0%, against this run's 50.0%. "
        "This run holds no test of whether that gap is luck. Train it again to get one."
    )


def test_groups_widen_the_interval_between_two_runs(small):
    def width(groups):
        graph = replace(small, target=replace(small.target, groups=groups))
        found = hn.compare(hn.train(graph, model="gcn", epochs=epochs, progress=False) for epochs in (1, 30)).test()
        return found.high - found.low

    assert width(small.target.labels.argmax(1)) > 1.3 * width(None)


def test_two_classes_report_auroc(home, command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.normal(size=400), "shop": [f"s{n}" for n in rng.integers(9, size=400)]})
    table["churn"] = np.where(table["age"] + rng.normal(size=400) > 0.5, "yes", "no")
    graph = hn.from_tables(table, "churn", links=["shop"], name="churn")
    trained = command("train", "churn", "--set", "epochs=2", "--json")
    run = hn.open_run(trained["runs"][0]["id"])
    for split, own in run.predictions().groupby("split"):
        assert run.metrics[split]["auroc"] == pytest.approx(roc_auc_score(own["label"] == "yes", own["P(yes)"]))
    plain, tested = trained["plain_model"]["auroc"], table.iloc[graph.target.test]
    assert trained["test"]["auroc"] == run.metrics["test"]["auroc"]
    assert plain == pytest.approx(roc_auc_score(tested["churn"] == "yes", tested["age"]), abs=0.03)
    assert run.task.score_table(run.metrics)["AUROC"].tolist()[2:] == [
        trained["test"]["auroc"],
        0.5,
        plain,
        trained["trees"]["auroc"],
    ]

    said = command("train", "churn", "--set", "epochs=2")
    assert "Macro-F1 / AUROC" in said
    assert f"AUROC of {plain:.1%}, against this run's {trained['test']['auroc']:.1%}" in said
    embedded = hn.train(graph, model="deepwalk", epochs=1, progress=False)
    assert embedded.metrics["plain_model"]["unequal_inputs"] == ["own_columns"]


def test_auroc_needs_exactly_two_classes_to_be_in_use():
    def scores(classes):
        graph = rows(classes)
        return task_for(graph)(graph, {}, 0, {}).score_all(graph.target.labels * 1.0)

    assert scores(np.arange(40) % 2 + 1)["test"]["auroc"] == 1
    assert "auroc" not in scores(np.arange(40) % 3)["test"]
    assert "auroc" not in scores(1 * (np.arange(40) < 5))["test"]
