"""A number as the label, from the data to every result."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics as sklearn

import hinormer as hn
from hinormer.data.storage import graph_path, read_graph, save_graph
from hinormer.experiments.pools.local import LocalPool
from hinormer.tasks import task_for
from hinormer.tasks.regression import Scale

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def relabelled(graph, labels):
    return replace(graph, target=replace(graph.target, labels=labels))


def test_the_scores_are_those_of_the_exported_predictions(priced_run, tmp_path):
    priced_run.save_predictions(tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert list(table) == ["id", "name", "split", "label", "prediction", "low", "high", "error"]
    tested = table[table["split"] == "test"]
    measures = sklearn.mean_absolute_error, sklearn.root_mean_squared_error, sklearn.r2_score
    expected = [measure(tested["label"], tested["prediction"]) for measure in measures]
    assert list(priced_run.metrics["test"].values()) == pytest.approx(expected, rel=1e-4)
    assert priced_run.metrics["test"]["r2"] > 0.85
    assert priced_run.metrics["interval"]["coverage"] == tested["label"].between(tested["low"], tested["high"]).mean()
    assert table.loc[table["split"] == "unlabelled", ["label", "error"]].isna().all(axis=None)
    assert len(hn.plots.predicted_against_true(priced_run.predicted_against_true()).data) == 3
    with pytest.raises(hn.HinormerError, match="predicts numbers"):
        priced_run.confusion()
    with pytest.raises(hn.HinormerError, match=r"\.csv or \.parquet"):
        priced_run.save_predictions(tmp_path / "out.txt")


def test_a_model_is_handed_labels_scaled_by_the_training_set_alone(priced, priced_run):
    handed = priced_run.results.model.train_labels
    assert (handed.labels.mean(), handed.labels.std()) == pytest.approx((0, 1), abs=1e-5)
    assert not priced_run.results.model.graph.target.labels.any()


@pytest.mark.parametrize("skewed", [False, True])
def test_intervals_hold_four_fifths_of_new_labels(priced, skewed):
    rng, held = np.random.default_rng(0), []
    for _ in range(60):
        known, noise = rng.normal(size=(2, 400, 1))
        graph = relabelled(priced, np.exp(2 * known + noise) if skewed else known + noise)
        task = task_for(graph)(graph, {}, 0, {})
        logits = task.scale.encode(np.exp(2 * known) if skewed else known)
        held.append(task.calibrate(logits, False)["interval"]["coverage"])
    assert np.mean(held) == pytest.approx(0.8, abs=0.02)


def test_a_long_tail_is_learned_at_every_size(priced, train):
    labels = np.exp((priced.target.labels - 500) / 50) * 1e6
    table = train(relabelled(priced, labels), epochs=20).predictions().query("split == 'test'")
    assert table["low"].min() >= 0
    for half in (table.nsmallest(55, "label"), table.nlargest(55, "label")):
        assert abs(np.log((half["prediction"] + 1e4) / half["label"])).median() < 0.6
    width = table["high"] - table["low"]
    assert width.max() > 20 * width.min()


@pytest.mark.parametrize("labels", [[0] * 90 + [1, 5, 9000], [-1] * 90 + [-1e6, 3], [1e-20, 3e-20], [1e30, 2e30]])
def test_the_scale_goes_there_and_back_and_stays_finite(labels):
    scale = Scale.fit(labels := np.array(labels, np.float32))
    assert scale.decode(scale.encode(labels)) == pytest.approx(labels, rel=1e-5, abs=1e-9 * float(abs(labels).max()))
    assert np.isfinite(scale.decode(np.array([-1e4, 1e4]))).all()


def test_the_paper_preset_can_give_any_number(priced, train):
    assert train(priced, preset="paper").predictions()["prediction"].nunique() > 2


def test_storage_and_pyg_give_the_same_graph_back(priced):
    data = priced.to_pyg()
    assert (data["home"].y.dtype, int(data["home"].y.isnan().sum())) == (torch.float32, 10)
    for again in (hn.load(data), read_graph(graph_path(save_graph(priced)))):
        target = again.target
        assert (target.labels.dtype, target.labels.shape, target.quantity) == (np.float32, (400, 1), "price")
        assert np.array_equal(target.labels[target.test], priced.target.labels[priced.target.test])


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (torch.arange(400) / 7 - 9, "numbers"),
        (torch.arange(400.0)[:, None] % 150, "numbers"),
        (torch.arange(400.0) % 3, "classes"),
        (torch.arange(400) % 30, "classes"),
    ],
)
def test_floats_in_y_are_numbers_unless_whole_and_few(priced, y, task):
    data = priced.to_pyg()
    del data["home"].quantity
    data["home"].y = y
    assert task_for(hn.load(data)).name == task


@pytest.mark.parametrize(("labels", "problem"), [(np.full(400, np.nan), "finite number"), (np.ones(400), "nothing to")])
def test_useless_numbers_are_refused(priced, train, labels, problem):
    with pytest.raises(hn.HinormerError, match=problem):
        train(relabelled(priced, labels))


def test_effects_are_in_the_labels_units(priced_run, tmp_path):
    explanation = priced_run.explain(priced_run.pick("largest errors")["id"].iloc[0])
    row = priced_run.predictions().query("split == 'test'").sort_values("error", key=abs).iloc[-1]
    assert (explanation.node["id"], explanation.margin) == (row["id"], pytest.approx(row["prediction"], rel=1e-5))
    top = explanation.ranking.iloc[0]
    without = explanation.what_if(without_tokens=[top.name])
    assert explanation.prediction - without.prediction == pytest.approx(top["effect"], abs=1e-2)
    assert "The predicted price of home" in explanation.sentences()[0]
    assert json.loads(json.dumps(explanation.to_json()))["interval"] == pytest.approx([row["low"], row["high"]])
    assert list(priced_run.faithfulness(8))[2:4] == ["mae", "shift"]
    priced_run.save_report(tmp_path / "report.html")
    assert "80% intervals hold" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_lowest_error_is_the_best(priced, priced_run, run, quick, train, monkeypatch):
    monkeypatch.setattr(LocalPool, "width", lambda *_: 1)
    vary = {"lr": [1e-5, 7e-3]}
    sweep, search = hn.sweep(priced, vary, **quick), hn.search(priced, 9, vary=vary, **quick)
    assert sweep.best == {"lr": 7e-3}
    assert search.best_trial()["validation"] == search.study.best_value == search.table()["validation"].min()
    assert search.table()["validation"].nunique() == 2
    assert hn.plots.search_progress(search).data[0].y[-1] == search.study.best_value
    assert hn.plots.sensitivity(sweep, "r2").layout.yaxis.title.text == "R²"

    poor = train(priced, lr=1e-5)
    comparison = hn.compare([priced_run, poor])
    found = comparison.test()
    assert found.difference == pytest.approx(priced_run.metrics["test"]["mae"] - poor.metrics["test"]["mae"])
    assert (found.high < 0, "points" in str(found)) == (True, False)
    assert comparison.disagreements()["right"].iloc[0] == "A"
    assert len(hn.plots.per_class(comparison).data[0].y) == 5
    with pytest.raises(hn.HinormerError, match="of one kind"):
        hn.compare([priced_run, run])


@pytest.fixture
def sales():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=300), "shop": [f"s{n}" for n in rng.integers(9, size=300)]})
    return table.assign(amount=(50 + 10 * table["size"] + rng.normal(0, 5, 300)).round(2))


@pytest.mark.parametrize(
    ("name", "cells", "given", "task"),
    [
        ("amount", np.arange(300) % 120, None, "numbers"),
        ("stars", np.arange(300) % 9 / 2, None, "numbers"),
        ("stars", np.arange(300) % 5, None, "classes"),
        ("stars", np.arange(300) % 5, "number", "numbers"),
        ("stars", np.arange(300) % 9 / 2, "classes", "classes"),
        ("genre_id", np.arange(300) % 30, None, "classes"),
        ("class", np.arange(300) % 30, None, "classes"),
    ],
)
def test_a_quantity_is_a_number_and_codes_are_classes(sales, name, cells, given, task):
    assert task_for(hn.from_tables(sales.assign(**{name: cells}), name, label_type=given)).name == task


def test_numbers_are_read_as_people_write_them(sales, tmp_path):
    written = (sales["amount"] * 100).map("€{:,.2f}".format).str.translate(str.maketrans(",.", ".,"))
    sales.assign(amount=["", "n/a", *written[2:]]).to_csv(tmp_path / "sales.csv", sep=";", decimal=",", index=False)
    target = hn.from_tables(tmp_path / "sales.csv", "amount").target
    assert sorted(target.labelled) == list(range(2, 300))
    assert target.labels[2:, 0] == pytest.approx(sales["amount"][2:] * 100)


def test_a_column_that_gives_the_number_away_is_left_out_or_warned_of(sales, recwarn):
    hn.from_tables(sales, "amount")
    assert not [each for each in recwarn if "almost perfectly" in str(each.message)]
    leaky = sales.assign(amount_in_cents=sales["amount"] * 100, tax=sales["amount"] ** 3)
    with pytest.warns(hn.ImportNotice, match="'tax' alone predicts the label"):
        columns = hn.from_tables(leaky, "amount").origin["rows"]["columns"]
    assert columns["amount_in_cents"]["role"] == "ignore"


def test_from_a_file_to_new_rows_on_the_command_line(home, command, sales, tmp_path):
    sales.assign(amount=sales["amount"].round(-1)).to_csv(source := tmp_path / "sales.csv", index=False)
    mapping = tmp_path / "sales.toml"
    command("import", source, "--label", "amount", "--label-type", "number", "--save-mapping", mapping)
    assert command("import", mapping, "--name", "sales", "--json")["task"] == "numbers"
    trained = command("train", "sales", "--set", "hidden_dim=16", "--json")
    assert list(trained["test"]) == ["mae", "rmse", "r2"]
    assert trained["plain_model"]["r2"] > 0.5
    run_id = trained["runs"][0]["id"]
    assert "Ridge regression on the same columns" in command("show", run_id)
    assert "MAE / RMSE / R²" in command("runs")
    assert "80% interval" in command("explain", run_id, "7")
    pd.DataFrame({"size": [-1.5, 1.5], "shop": ["s1", "new"]}).to_csv(new := tmp_path / "new.csv", index=False)
    command("predict", run_id, "--new", new, "--out", tmp_path / "out.csv")
    scored = pd.read_csv(tmp_path / "out.csv")
    assert list(scored) == ["id", "name", "prediction", "low", "high"]
    assert scored["prediction"].tolist() == pytest.approx([35, 65], abs=7)
