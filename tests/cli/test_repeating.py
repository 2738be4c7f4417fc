"""What repeats a run trains on the very data that the run had."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import hinormer as hn
from hinormer.data.storage import graph_hash
from hinormer.datasets.tables.examples import example_table

QUICK = ["--set", "epochs=1", "--set", "hidden_dim=16"]


def words_after(label, said):
    return shlex.split(re.search(f"{label}: hinormer (.*)", said)[1])


def loaded_by(notebook):
    scope = {}
    exec(json.loads(notebook)["cells"][1]["source"], scope)
    return graph_hash(scope["graph"])


@pytest.fixture
def repeated(command):
    """The data that a run's command and its notebook then train on."""

    def repeat(run, words):
        return {hn.open_run(command(*words, "--json")["runs"][0]["id"]).spec.data_hash, loaded_by(run.notebook())}

    return repeat


def test_after_another_import_under_the_name_or_its_deletion(home, command, repeated):
    first = hn.from_tables(example_table(80), "cuisine", id="dish_id", name="my dishes")
    run = hn.open_run(command("train", "my dishes", *QUICK, "--json")["runs"][0]["id"])
    words = words_after("Repeat it", command("show", run.id))
    best = words_after("Train with the best", command("search", "my dishes", "--trials", 1, *QUICK))
    sweep = hn.sweep("my dishes", {"beta": [1]}, epochs=1, hidden_dim=16, progress=False)

    other = hn.from_tables(example_table(90), "cuisine", id="dish_id", name="my dishes")
    assert repeated(run, words) == {graph_hash(first)} != {graph_hash(other)}
    assert graph_hash(hn.load(best[1])) == loaded_by(sweep.notebook()) == graph_hash(first)
    command("datasets", "--delete", "my dishes")
    assert repeated(run, words) == {graph_hash(first)}


def test_a_path_whose_files_changed_or_that_another_workspace_reads(home, tmp_path, hgb_files, command, repeated):
    (folder := tmp_path / "books").mkdir()
    for name, content in hgb_files.items():
        (folder / name).write_text(content, encoding="utf-8")
    run = hn.open_run(command("train", folder, *QUICK, "--json")["runs"][0]["id"])
    words = words_after("Repeat it", command("show", run.id))

    def in_a_new_workspace(name):
        environment = os.environ | {"HINORMER_HOME": str(tmp_path / name)}
        line = [sys.executable, "-m", "hinormer", "metapaths", words[1]]
        return subprocess.run(line, env=environment, capture_output=True, text=True)

    assert "book-shelf-book" in in_a_new_workspace("one").stdout
    (folder / "label.dat.test").write_text("4\t\t0\t1\n5\t\t0\t0\n")
    assert repeated(run, words) == {run.spec.data_hash} != {graph_hash(hn.load(folder))}
    assert "now holds other data" in in_a_new_workspace("two").stderr


def test_a_graph_from_python_is_not_taken_for_the_built_in_of_its_name(run, command):
    words = words_after("Repeat it", command("show", run.id))
    assert (run.spec.dataset, graph_hash(hn.load(words[1]))) == ("demo", run.spec.data_hash)
    assert run.spec.data_hash != graph_hash(hn.load("demo"))
