"""A forecast's run: its scores, its back-test, its list as of now, and all that works for any run."""

import numpy as np
import pandas as pd
import pytest

import hinormer as hn
from hinormer.data.split import Labelled
from hinormer.data.storage import graph_path, read_graph
from hinormer.errors import DataError, RunError, SettingsError
from hinormer.loader.events.loader import EventLoader
from hinormer.loader.events.planning import EventOptions
from hinormer.models.trees.boosting import boost
from hinormer.models.trees.settings import TreeSettings
from hinormer.tasks.evaluation import backtest
from hinormer.training import pipeline
from hinormer.training.specs import describe_run
from hinormer.workspace.runs import RunFolder


def test_it_learns_who_leaves_and_stands_beside_its_rivals(leaving_run, leaving, spend_run):
    metrics = leaving_run.metrics
    assert metrics["last_time"]["auroc"] + 0.03 < metrics["test"]["auroc"] < 0.93  # more would be a leak
    assert metrics["trees"]["auroc"] == hn.train(leaving, "trees", progress=False).metrics["test"]["auroc"]
    stored = read_graph(graph_path(leaving_run.spec.data_hash))
    reopened = EventLoader(stored, Labelled.of(stored.target, stored.target.train), EventOptions(), {}).plan
    assert not {"status", "lifetime_total"} & {own.column.name for own in reopened.summaries if own.column}
    assert "Boosted trees on automatic aggregates have a test AUROC" in leaving_run.task.verdict(metrics)
    assert list(spend_run.metrics["test"]) == ["mae", "rmse", "r2"]
    assert spend_run.metrics["test"]["mae"] < min(
        spend_run.metrics[key]["mae"] for key in ("median_floor", "last_time")
    )


def test_the_back_test_agrees_with_the_predictions(leaving_run):
    from sklearn.metrics import roc_auc_score

    tested = leaving_run.predictions().query("split == 'test'").assign(yes=lambda table: table["label"] == "yes")
    by_time, table = tested.groupby("time"), leaving_run.backtest()
    assert list(table.columns) == ["from", "examples", "base rate", "this run", "trees", "same as last time"]
    assert list(table["this run"]) == pytest.approx([roc_auc_score(own["yes"], own["P(yes)"]) for _, own in by_time])
    tops = pd.concat(own.nlargest(len(own) // 10, "P(yes)") for _, own in by_time)
    assert leaving_run.metrics["backtest"]["lift"]["this run"] == pytest.approx(
        tops["yes"].mean() / tested["yes"].mean()
    )
    calibration = pd.DataFrame(leaving_run.metrics["backtest"]["calibration"])
    assert np.average(calibration["predicted"], weights=calibration["examples"]) == pytest.approx(
        tested["P(yes)"].mean()
    )
    assert (calibration["predicted"] - calibration["happened"]).abs().mean() < 0.1
    assert all(hn.plots.draw(view).data for view in leaving_run.stored.views() if view.figure)


def test_last_time_is_the_latest_label_that_was_known(leaving):
    target, examples = leaving.target, leaving.target.examples
    found = backtest.last_labels(examples, target.labelled, target.test)
    for node, earlier in zip(target.test[::9], found[::9], strict=True):
        own = target.labelled[examples.rows[target.labelled] == examples.rows[node]]
        known = own[examples.times[own] + 30 * 86_400 <= examples.times[node]]
        assert earlier == (known[examples.times[known].argmax()] if len(known) else -1)


def test_it_looks_two_hops_away_where_that_tells_something(imported, fit):
    """A machine fails when its site has had a surge, which only the site's other machines have logged."""
    rng = np.random.default_rng(0)
    surge, machine, day = rng.random((20, 120)) < 0.3, rng.integers(600, size=24_000), rng.integers(120, size=24_000)
    start = pd.Timestamp("2024-01-01")
    readings = pd.DataFrame({"machine_id": machine, "read_on": start + pd.to_timedelta(day, "D")})
    readings["volts"] = rng.normal(size=len(day)) + 3 * surge[machine % 20, day]
    machines = pd.DataFrame({"machine_id": range(600), "site_id": np.arange(600) % 20})
    asked = pd.DataFrame({"id": machine, "time": readings["read_on"] + pd.Timedelta(days=2)}).assign(day=day + 1)
    asked = asked[asked["day"] < 120].drop_duplicates()[:5000]
    asked["label"] = surge[asked["id"] % 20, asked["day"]].astype(int)
    graph = hn.forecast(imported({"machines": machines, "readings": readings}), "machine_id", asked.drop(columns="day"))
    near, far = fit(graph, second_hop=0), fit(graph)
    assert far.metrics["test"]["auroc"] > 0.95 > 0.8 > near.metrics["test"]["auroc"]
    assert far.importance("metapath")["name"][0] == "readings of its site"


def test_more_than_two_classes(shop, leaving, fit):
    times = pd.to_datetime(leaving.target.examples.times, unit="s")
    labels = np.where(leaving.target.labels[:, 1], "gone", np.resize(["a", "b"], len(times)))
    examples = pd.DataFrame({"id": leaving.own_ids(range(len(times))), "time": times, "label": labels})
    run = fit(hn.forecast(shop, "customer_id", examples, days=30))
    assert run.metrics["test"]["micro_f1"] > run.metrics["majority_floor"]["micro_f1"]
    explanation = run.explain_index(900)
    assert explanation.baseline + explanation.reasons["contribution"].sum() == pytest.approx(explanation.margin)
    assert len(run.rank().predictions(5)) == 5


def test_it_is_repeatable_and_resumable(leaving, fit):
    first = fit(leaving)
    settings = {key: first.settings[key] for key in ("epochs", "steps", "hidden_dim", "members")}
    with RunFolder.created(describe_run(leaving, None, "hinormer", "default", settings, 0, "cpu")) as folder:
        pipeline.execute(folder, lambda epoch: folder.cancel())
    assert np.array_equal(first.results.logits, hn.open_run(folder.id).resume(progress=False).results.logits)
    assert not np.array_equal(first.results.logits, fit(leaving, seed=1).results.logits)


def test_models_that_ignore_time_are_refused(leaving):
    with pytest.raises(SettingsError, match=r"gcn cannot predict the future.*Choose from: hinormer, trees\."):
        hn.train(leaving, "gcn")


def test_next_week_is_ranked_from_newer_tables_with_three_reasons(tables, imported, fit, tmp_path):
    old = tables | {"orders": tables["orders"].query("ordered_at < '2024-09-01'")}
    old["order_lines"] = tables["order_lines"][tables["order_lines"]["order_id"].isin(old["orders"]["order_id"])]
    run = fit(hn.forecast(imported(old), "customer_id", days=30, measure="none", where="channel != phone"))
    assert run.rank().time == pd.Timestamp("2024-09-01")
    for name, table in tables.items():  # as text, and in another order
        table.sample(frac=1, random_state=0).to_csv(tmp_path / f"{name}.csv", index=False)
    ranking = run.rank(tmp_path)
    listed = ranking.predictions()
    assert ranking.time == pd.Timestamp("2024-12-31")
    assert list(listed) == [
        "rank",
        "id",
        "name",
        "time",
        "prediction",
        "P(no)",
        "P(yes)",
        "reason 1",
        "reason 2",
        "reason 3",
    ]
    assert listed["P(yes)"].is_monotonic_decreasing
    assert (listed[["reason 1", "reason 2", "reason 3"]] != "").mean().min() > 0.95
    assert {*tables["orders"].query("ordered_at > '2024-10-03'")["customer_id"].astype(str)} <= {*listed["id"]}
    explanation = ranking.explain(listed["id"][0])
    assert explanation.probabilities["probability"][1] == pytest.approx(listed["P(yes)"][0], abs=1e-5)
    assert explanation.reasons["name"][0] == listed["reason 1"][0]

    newest = tables["orders"].query("ordered_at >= '2024-09-01'")
    with pytest.raises(DataError, match="Give the whole table"):
        run.rank(tables | {"orders": newest})
    with pytest.raises(DataError, match="needs a table that is not there"):
        run.rank({"orders": tables["orders"], "customers": tables["customers"]})
    with pytest.raises(DataError, match="none to rank"):
        run.rank(as_of="2031-01-01")


def test_only_a_forecast_is_ranked(run):
    with pytest.raises(RunError, match="this needs a forecast"):
        run.rank()


def test_sweeps_compare_and_export_work_as_for_any_run(leaving, leaving_run, trees_run, tmp_path, monkeypatch):
    quick = {"epochs": 1, "steps": 5, "hidden_dim": 16, "members": 1, "progress": False}
    swept = hn.sweep(leaving, {"second_hop": [0, 1]}, **quick)
    assert [run.settings["second_hop"] for run in swept.runs()] == [0, 1]
    comparison = hn.compare(leaving_run, trees_run)
    scores = {group.spec.model: group.scores("test")[0]["auroc"] for group in comparison.groups.values()}
    assert abs(comparison.test().difference) == pytest.approx(abs(scores["hinormer"] - scores["trees"]), abs=1e-6)
    assert len(comparison.table()) == 2
    assert len(comparison.disagreements())

    expected = [run.rank().predictions(5) for run in (leaving_run, trees_run)]
    for run in (leaving_run, trees_run):
        run.export(tmp_path / f"{run.id}.zip")
    monkeypatch.setenv("HINORMER_HOME", str(tmp_path / "elsewhere"))
    for run, listed in zip((leaving_run, trees_run), expected, strict=True):
        assert hn.import_run(tmp_path / f"{run.id}.zip").rank().predictions(5).equals(listed)


def test_from_the_command_line(home, command, tables, tmp_path):
    (folder := tmp_path / "db").mkdir()
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")
    assert "hinormer forecast mine" in command("import", folder, "--name", "mine", "--no-label")
    assert command("forecast", "mine", "--json")[0]["key column"] == "customer_id"
    question = "forecast", "mine", "--entity", "customer_id", "--days", 30, "--measure", "none"
    assert "share of yes" in command(*question, "--name", "leaving")
    assert "would replace the database" in command(*question, "--name", "mine", code=1)
    trained = command("train", "leaving", "--set", "epochs=1", "--set", "steps=20", "--json")
    assert {"auroc"} < trained["test"].keys() & trained["trees"].keys() & trained["last_time"].keys()
    run_id = trained["runs"][0]["id"]
    assert "Back-test: AUROC in each test period" in command("show", run_id)
    (mine := tmp_path / "mine.csv").write_text("mine")
    assert "--overwrite" in command("rank", run_id, "--out", mine, code=1)
    assert mine.read_text() == "mine"
    command("rank", run_id, "--out", mine, "--overwrite")
    command("rank", run_id, "--out", mine)
    written = command("rank", run_id, folder, "--out", tmp_path / "list.parquet", "--json")
    listed = pd.read_parquet(tmp_path / "list.parquet")
    assert len(listed) == written["rows"]
    assert listed["reason 1"][0] in command("rank", run_id)
    explained = command("explain", run_id, listed["id"][0], "--new", folder, "--json")
    event = "{type}:{id}".format(**explained["timeline"][0])
    assert f"Without {event.replace(':', ' ')}" in command(
        "explain", run_id, listed["id"][0], "--new", folder, "--without-node", event
    )
    assert "attention to orders" in command("relations", run_id)
    command("report", run_id, "--out", tmp_path / "report.html")
    assert "What speaks most" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("objective", ["softmax", "sigmoid", "median"])
def test_stored_trees_predict_as_scikit_learn_does_and_their_contributions_add_up(objective, monkeypatch):
    from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting as Base

    rng, fitted, original = np.random.default_rng(0), [], Base.fit
    monkeypatch.setattr(Base, "fit", lambda self, *a, **k: fitted.append(original(self, *a, **k)))
    x = rng.normal(size=(900, 5)).astype(np.float32)
    y = {"softmax": x[:, :3] == x[:, :3].max(1, keepdims=True), "sigmoid": x[:, :2] > 0, "median": x[:, :1] + 0}[
        objective
    ]
    x[rng.random(x.shape) < 0.1] = np.nan
    forest = boost((x[:600], y[:600]), (x[600:], y[600:]), objective, TreeSettings(trees=12), 0)
    assert forest.predict(x) == pytest.approx(np.hstack([own._raw_predict(x) for own in fitted]), abs=1e-5)
    directions = rng.normal(size=(1, y.shape[1])).repeat(len(x), 0)
    assert np.ptp((forest.predict(x) * directions).sum(1) - forest.contributions(x, directions).sum(1)) < 1e-4


def test_trees_read_linked_tables_beside_a_run_on_tables(train):
    rng = np.random.default_rng(0)
    payments = pd.DataFrame(
        {"payment_id": range(3000), "user_id": rng.integers(500, size=3000), "amount": rng.normal(size=3000)}
    )
    means = payments.groupby("user_id")["amount"].mean().reindex(range(500))
    users = pd.DataFrame({"user_id": range(500), "age": rng.random(500), "rich": np.where(means > 0, "yes", "no")})
    metrics = train(hn.from_tables({"users": users, "payments": payments}, "rich")).metrics
    assert metrics["trees"]["auroc"] > 0.95 > 0.7 > metrics["plain_model"]["auroc"]


@pytest.mark.real_data
def test_formula_1_from_the_built_in_tables(fit):
    import os

    examples = f"{os.environ['HINORMER_DATA_MIRROR']}/f1-tasks/driver-top3.csv"
    graph = hn.forecast("f1", "driverId", examples)
    assert graph.database["result"].time_source == "races.date"
    assert [len(nodes) for nodes in (graph.target.train, graph.target.validation, graph.target.test)] == [
        1353,
        588,
        726,
    ]
    assert fit(graph).metrics["validation"]["auroc"] > 0.87
