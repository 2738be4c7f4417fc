import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

import hinormer as hn
from hinormer.datasets.tables.examples import example_table
from hinormer.experiments import recipe

QUICK = ["--set", "epochs=2", "--set", "hidden_dim=16"]


def test_train_list_show_and_delete(home, command):
    trained = command("train", "DEMO", "--repeat", 2, "--seed", 3, *QUICK, "--json")
    assert [(row["seed"], row["epochs"], row["seconds_per_epoch"] > 0) for row in trained["runs"]] == [
        (3, 2, True),
        (4, 2, True),
    ]
    assert trained["test"]["macro_f1"] == pytest.approx(np.mean([row["test"]["macro_f1"] for row in trained["runs"]]))
    first, second = (row["id"] for row in trained["runs"])
    listed = [[row[key] for key in ("id", "status", "dataset", "model")] for row in command("runs", "--json")]
    assert listed == [[run_id, "finished", "demo", "hinormer"] for run_id in (second, first)]
    assert command("show", first, "--json")["settings"]["hidden_dim"] == 16
    assert "hinormer train demo --seed 3 --set epochs=2 --set hidden_dim=16" in command("show", first)
    command("delete", first)
    assert first not in command("runs")


def test_lists(home, command):
    assert [row["name"] for row in command("datasets", "--json")] == [
        "demo",
        "dblp",
        "imdb",
        "freebase",
        "aminer",
        "lastfm",
        "shop",
        "f1",
    ]
    listed = [(row["name"], row["family"]) for row in command("models", "--json")]
    assert (len(listed), listed[:2]) == (33, [("hinormer", "graph transformer"), ("gcn", "homogeneous")])
    assert "One of: gatv2, gat, dot, released" in command("models", "hinormer")


def test_the_command_and_the_python_to_copy_give_the_same_run(home, command):
    arguments = (
        "demo",
        "hinormer",
        "default",
        {"epochs": 1, "l2_norm": True, "batch_size": None, "attention": "dot"},
        2,
        "cpu",
    )
    scope = {}
    exec(recipe.as_python(*arguments), scope)
    other = hn.open_run(command(*shlex.split(recipe.as_command(*arguments))[1:], "--json")["runs"][0]["id"])
    assert other.spec.overrides == arguments[3]
    assert (other.results.logits == scope["run"].results.logits).all()


def test_an_hgb_folder_from_training_to_a_submission(home, tmp_path, hgb_files, command):
    for name, content in hgb_files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    run_id = command("train", tmp_path, *QUICK, "--json")["runs"][0]["id"]
    for suffix in ("csv", "parquet", "txt"):
        command("predict", run_id, "--out", tmp_path / f"out.{suffix}")
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert (
        table["name"].tolist()
        == pd.read_csv(tmp_path / "out.csv")["name"].tolist()
        == [f'Book "{n}" é' for n in range(6)]
    )
    assert (tmp_path / "out.txt").read_text() == "".join(
        f"{n}\t\t0\t{int(table['prediction'][n] == 'odd')}\n" for n in (4, 5)
    )


def test_explain(run, command):
    found = command("explain", run.id, run.graph.target_nodes.name_of(7).upper(), "--json")
    assert [found["tokens"][0][key] for key in ("id", "type", "hop")] == ["7", "dish", 0]
    assert [len(layer["heads"]) for layer in found["layers"]] == [4, 4]
    for head in (head for layer in found["layers"] for head in layer["heads"]):
        assert len(head["weight"]) == len(found["tokens"])
        np.testing.assert_allclose(softmax(np.add(head["feature"], head["relation"])), head["weight"], atol=1e-5)
    changed = command(
        "explain", run.id, 7, "--without-token", 1, "--without-head", "0,1", "--beta", 0, "--inputs", "--json"
    )
    assert (changed["layers"][0]["heads"][0]["weight"][1], len(changed["inputs"]) > 5) == (0, True)
    assert "is predicted as" in command("explain", run.id, 7)


def test_explain_gives_reasons_and_changes_the_data(run, command):
    found = command("explain", run.id, 7, "--counterfactual", "--json")
    assert found["baseline"] + sum(row["contribution"] for row in found["reasons"]) == pytest.approx(found["margin"])
    assert found["counterfactual"]["prediction"] != found["prediction"]
    top = next(row for row in found["reasons"] if row["kind"] == "node")
    changed = command(
        "explain", run.id, 7, "--without-node", f"{top['type']}:{top['name']}", "--value", "heat=3", "--json"
    )
    expected = run.explain(7, without_nodes=[(top["type"], top["id"])], values={"heat": 3})
    assert changed["margin"] == pytest.approx(expected.margin)
    assert "TYPE:NODE" in command("explain", run.id, 7, "--without-node", "KDD", code=1)
    assert "it would be predicted as" in command("explain", run.id, 7, "--counterfactual")
    assert sum(row["nodes"] for row in command("errors", run.id, "--by", "heat", "--json")) == len(
        run.graph.target.test
    )
    assert "the dish itself" in command("importance", run.id, "--by", "type")


def test_analyses(run, command, tmp_path):
    assert command("relations", run.id, "--json")["bias"]["dish"]["menu"] == pytest.approx(
        run.relations().matrix().loc["dish", "menu"]
    )
    assert "ingredient" in command("relations", run.id, "--layer", 0, "--class", "Thai")
    assert {row["order"] for row in command("faithfulness", run.id, "--json")} == {"effect", "attention", "random"}
    command("embed", run.id, "--out", tmp_path / "all.csv")
    command("embed", run.id, "--out", tmp_path / "flat.csv", "--layout", "pca", "--stage", "structure")
    assert (pd.read_csv(tmp_path / "all.csv").shape, pd.read_csv(tmp_path / "flat.csv")[["x", "y"]].shape) == (
        (200, 17),
        (200, 2),
    )
    command("report", run.id, "--out", tmp_path / "r.html", "--node", 7)
    assert f"<h2>{run.graph.target_nodes.name_of(7)}</h2>" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train dlbp", "Unknown data set 'dlbp'. Did you mean 'dblp'?"),
        ("train missing/x.zip", "There is no file or folder"),
        ("train CUT", "is not a whole zip archive"),
        ("train demo --model gpt", "Choose from: hinormer, gcn"),
        ("train demo --preset fast", "Unknown preset 'fast'"),
        ("train demo --set layer=2", "Unknown setting 'layer'. Did you mean 'layers'?"),
        ("train demo --set layers", "--set takes KEY=VALUE"),
        ("train demo --set dropout=1.5", "Cannot set dropout to 1.5: it must be less than or equal to 0.99."),
        ("train demo --set lr=nan", "Cannot set lr to nan"),
        ("train demo --set attention=full", "it must be 'gatv2', 'gat', 'dot' or 'released'"),
        ("train demo --set heads=3", "heads (3) must divide hidden_dim (64)"),
        ("train demo --seed -1", "The seed must be"),
        ("train demo --device cuda", "Cannot use cuda"),
        ("show nothing", "There is no run 'nothing'"),
        ("resume RUN", "nothing to resume"),
        ("cancel RUN", "nothing to cancel"),
        ("explain RUN zzzzzz", "No dish has the id or name 'zzzzzz'"),
        ("explain RUN 1 --without-token 99", "Cannot remove token 99"),
        ("explain RUN 1 --temperature 0", "temperature must be"),
        ("predict RUN --out x.xlsx", "End it in .csv"),
        ("predict RUN --out no/such/folder.csv", "Cannot write"),
    ],
)
def test_a_mistake_gives_one_message_and_no_run(run, command, tmp_path, monkeypatch, words, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "CUT").write_bytes(b"PK\x03\x04\x14\x00")
    before = len(hn.runs())
    said = command(*words.replace("RUN", run.id).split(), code=1)
    assert message in said
    assert (said.count("\n"), len(hn.runs())) == (1, before)


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--help", "numpy torch pydantic"),
        ("runs", "torch pandas"),
        ("train demo --set epochs=1", "pandas sklearn sympy torch_geometric"),
    ],
)
def test_commands_import_only_what_they_need(words, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "hinormer", *words.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "hinormer.errors" in imported
    assert imported & set(unwanted.split()) == set()


def test_sweep_show_compare_and_delete(home, command, tmp_path):
    swept = command("sweep", "demo", "--vary", "Beta= 1, 0,1.0,", "--repeat", 2, *QUICK, "--json")
    assert [(point["settings"], point["seeds"]) for point in swept["points"]] == [({"beta": 0}, 2), ({"beta": 1}, 2)]
    scores = [hn.open_run(name).metrics["test"]["micro_f1"] for name in swept["points"][0]["runs"]]
    assert swept["points"][0]["test"]["micro_f1"] == pytest.approx(np.mean(scores))
    assert "best by validation" in command("show", swept["id"])
    assert [(row["id"], row["status"]) for row in command("experiments", "--json")] == [(swept["id"], "finished")]

    compared = command("compare", swept["id"], "--out", tmp_path / "table.md", "--json")
    assert [(group["beta"], len(group["runs"])) for group in compared["groups"]] == [("0", 2), ("1", 2)]
    assert 0 <= compared["against_first"]["B"]["p_value"] <= 1
    assert "| group | data set | model | beta | seeds |" in (tmp_path / "table.md").read_text(encoding="utf-8")
    command("delete", swept["id"])
    assert (command("experiments", "--json"), len(hn.runs())) == ([], 4)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("sweep demo --vary betta=0,1", "Did you mean 'beta'"),
        ("sweep demo --vary heads=2,3", "With heads=3: heads (3) must divide hidden_dim (64)"),
        ("sweep demo --vary beta=0,-1", "Cannot set beta to -1"),
        ("sweep demo --vary beta", "--vary takes KEY=V1,V2"),
        ("sweep demo --vary beta=", "Give from 1 to"),
        ("sweep demo --vary seed=1,2", "use repeat"),
        ("sweep demo --vary beta=0 --vary beta=1", "twice"),
        ("sweep demo --vary beta=0,1 --set beta=2", "both set and varied"),
        ("sweep demo --vary beta=0,1,2 --vary layers=1,2,3 --repeat 999", "8,991 runs, and the limit is 2,000"),
        ("search demo --trials 9999", "from 1 to 2,000"),
        ("search demo --metric test", "Unknown metric"),
        ("search demo --vary beta=1", "nothing to search"),
        ("reproduce table9", "Choose from: table2"),
        ("reproduce table2 --out table.pdf", "End it in .csv"),
    ],
)
def test_a_bad_experiment_is_refused_before_anything_trains(home, command, words, message):
    assert message in command(*words.split(), code=1)
    assert hn.runs() == hn.list_experiments() == []


def test_an_estimate_trains_nothing(home, command):
    estimate = command("reproduce", "ablation", "--dataset", "demo", "--repeat", 2, "--estimate", "--json")
    assert (estimate["runs"], estimate["seconds"] > 0, hn.runs()) == (12, True, [])


def test_import_train_and_predict_new_rows(home, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = example_table(150).assign(dish_id=["=1+1", "007", *range(148)])
    table.to_csv("dishes.csv", index=False)
    words = "import", "dishes.csv", "--label", "Cuisine", "--id", "dish_id", "--link", "menus=list", "--ignore", "heat"
    assert "Nothing was imported" in command(*words, "--dry-run")
    assert len(command("datasets", "--json")) == 8
    made = command(*words, "--name", "mine", "--save-mapping", "spec.toml", "--json")
    assert (list(made["nodes"]), made["features"]) == (["dish", "ingredient", "list", "technique"], {"dish": 5})
    assert 'file = "dishes.csv"' in (tmp_path / "spec.toml").read_text()
    assert command("import", "spec.toml", "--name", "again", "--json")["edges"] == made["edges"]

    trained = command("train", "mine", *QUICK, "--json")
    run = trained["runs"][0]["id"]
    assert 0 < trained["plain_model"]["micro_f1"] <= 1
    assert "Logistic regression on the same columns" in command("show", run)
    command("datasets", "--delete", "mine")
    table[:2].to_excel(
        "new.xlsx", index=False, engine="xlsxwriter", engine_kwargs={"options": {"strings_to_formulas": False}}
    )
    command("predict", run, "--new", "new.xlsx", "--out", "new.csv")
    assert pd.read_csv("new.csv", dtype=str)["id"].tolist() == ["'=1+1", "007"]
    assert command("explain", run, "007", "--new", "new.xlsx", "--json")["node"]["split"] == "unlabelled"
    assert "must be imported first" in command("train", "dishes.csv", code=1)


def test_from_an_edge_list_to_recommendations_and_clusters(home, command, tmp_path):
    users, rng = np.repeat(np.arange(60), 6), np.random.default_rng(0)
    plays = {"user": [f"u{n}" for n in users], "band": [f"b{n % 3 * 20 + rng.integers(20)}" for n in users]}
    pd.DataFrame(plays).to_csv(tmp_path / "plays.csv", index=False)
    assert command("import", tmp_path / "plays.csv", "--json")["classes"] == []
    assert "needs labels" in command("train", "plays", "--model", "gcn", code=1)
    assert command("metapaths", "plays", "--json")[0]["meta-path"] == "user-band-user"
    assert "PathSim" in command("metapaths", "plays", "user-band-user", "--node", "u1")
    trained = command("train", "plays", "--json")
    assert trained["test"]["auc"] > 0.7 > trained["popularity"]["auc"]
    run = trained["runs"][0]["id"]
    best = command("recommend", run, "u1", "--top", 3, "--json")
    assert [int(row["id"][1:]) // 20 for row in best] == [1, 1, 1]
    assert best[1]["name"] in command("explain", run, "u1", "--link", best[1]["id"])
    assert "popularity" in command("show", run)
    assert [row["nodes"] for row in command("cluster", run, "--clusters", 3, "--json")["clusters"]] == [20, 20, 20]
    command("predict", run, "--out", tmp_path / "links.csv")
    assert len(pd.read_csv(tmp_path / "links.csv")) == 600
