import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hinormer as hn
from hinormer.models.base import infer
from hinormer.training import specs
from hinormer.training.catalog import find_method
from hinormer.workspace import files


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    files.write_json(tmp_path / "a.json", [1])

    def fail_halfway():
        with files.replacing(tmp_path / "a.json") as scratch:
            scratch.write_text("[2")
            raise OSError("disk full")

    with pytest.raises(hn.HinormerError, match=r"Cannot write.*disk full"):
        fail_halfway()
    assert ([path.name for path in tmp_path.iterdir()], files.read_json(tmp_path / "a.json")) == (["a.json"], [1])


def test_a_write_waits_for_a_reader_that_holds_the_file(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(), PermissionError()], Path.replace

    def busy(self, target):
        if refusals:
            raise refusals.pop()
        return replace(self, target)

    monkeypatch.setattr(Path, "replace", busy)
    files.write_json(tmp_path / "a.json", [1])
    assert files.read_json(tmp_path / "a.json") == [1]


def test_a_workspace_of_format_version_1_opens_to_the_same_predictions(home):
    """Never regenerate these files: a change that fails here needs a migration."""
    shutil.copytree(Path(__file__).with_name("workspace-1"), home)
    runs = [run for run in hn.runs() if run.spec.dataset != "books"]
    assert sorted((run.spec.preset, run.status) for run in runs) == [
        ("default", "cancelled"),
        ("default", "finished"),
        ("paper", "finished"),
    ]
    for run in runs:
        results = run.results
        np.testing.assert_allclose(infer(results.model, np.arange(len(results.logits)))[0], results.logits, atol=2e-3)
        assert len(run.history()) == run.metrics["epochs"]

    (stopped,) = (run for run in runs if run.status == "cancelled")
    with pytest.raises(hn.HinormerError, match="another version of the code"):
        stopped.resume()
    # Its checkpoint can still be read.
    stopped.folder.set_spec(replace(stopped.spec, versions=dict(specs.versions(find_method("hinormer")))))
    assert stopped.resume(progress=False).metrics["epochs"] == stopped.settings["epochs"]


def test_its_import_experiments_links_and_exported_run_open_too(home):
    shutil.copytree(Path(__file__).with_name("workspace-1"), home)
    hn.import_run(home / "exported.zip")
    search, sweep = hn.list_experiments()
    assert (sweep.table()["seeds"].tolist(), search.best_trial()["status"]) == ([1, 1], "finished")
    assert hn.load("books").target.classes == ["play", "poem"]
    row = pd.DataFrame([{"id": "new", "pages": 1.0, "author": "a1", "shelf": "s1"}])
    assert len(sweep.runs()[0].new_rows(row).predictions()) == 1
    runs = [run for run in hn.runs() if run.spec.dataset == "books"]
    assert len(runs) == 6
    for run in runs:
        if run.task.level == "edge":
            # A walk method's last column is a frequency, which comes from walks that are drawn anew.
            for stored, again in zip(run.links.vectors, run.links.model.scorer(), strict=True):
                np.testing.assert_allclose(again[:, :-1], stored[:, :-1], atol=2e-3)
        else:
            np.testing.assert_allclose(infer(run.results.model, np.arange(40))[0], run.results.logits, atol=2e-3)


@pytest.mark.parametrize(
    ("pattern", "opening"),
    [
        ("experiments/sweep*/plan.json", lambda path: hn.open_experiment(path.parent.name).plan),
        ("imports/*.json", lambda _: hn.load("books")),
    ],
)
def test_a_newer_experiment_or_import_is_refused_by_name(home, pattern, opening):
    shutil.copytree(Path(__file__).with_name("workspace-1"), home)
    files.write_json(path := next(home.glob(pattern)), files.read_json(path) | {"format_version": 7})
    with pytest.raises(hn.HinormerError, match=r"(sweep-|books).* has format version 7"):
        opening(path)
