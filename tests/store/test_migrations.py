"""Runs of format version 1. `attention-1.npz` holds what the release that wrote them showed: never regenerate it."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hinormer as hn
from hinormer.experiments.recipe import overrides_of, repeating
from hinormer.explain.node import TERMS
from hinormer.training.catalog import find_method
from hinormer.workspace import files, migrations

RELEASED = np.load(Path(__file__).with_name("attention-1.npz"))


@pytest.fixture
def stored(home):
    shutil.copytree(Path(__file__).with_name("workspace-1"), home)
    hn.import_run(home / "exported.zip")
    return {run.id: run for run in hn.runs() if run.spec.model == "hinormer"}


def test_every_run_opens_to_the_same_attention_and_its_files_stay(stored):
    before = [run.folder.weights_file.read_bytes() for run in stored.values()]
    assert {key.split()[0] for key in RELEASED} == set(stored)
    for key, terms in RELEASED.items():
        run, node = stored[key.split()[0]], int(key.split()[1])
        explanation = run.explain_link(node, 0) if run.id == "books-a96dcf" else run.explain_index(node)
        np.testing.assert_allclose([explanation.terms[term] for term in TERMS], terms, atol=2e-3, err_msg=key)
    assert [run.folder.weights_file.read_bytes() for run in stored.values()] == before


@pytest.mark.parametrize("run_id", ["stored-69db4a", "stored-f1b970"])
def test_their_reasons_add_up_and_their_command_trains_the_model_that_they_are(stored, run_id):
    run = stored[run_id]
    explanation = run.explain_index(7)
    assert explanation.baseline + explanation.token_contributions.sum() == pytest.approx(explanation.margin, abs=1e-3)
    assert "summary" not in set(explanation.tokens["kind"])
    again = find_method("hinormer").settings.resolve(run.spec.preset, run.spec.dataset, overrides_of(run.spec))
    assert again.model_dump().items() >= run.settings.items()
    assert ("summary_tokens=false" in repeating(run.spec)) == (run.spec.preset == "default")


def test_an_export_of_one_opens_alike_in_another_workspace(stored, tmp_path, monkeypatch):
    stored["stored-69db4a"].export(tmp_path / "run.zip")
    monkeypatch.setenv("HINORMER_HOME", str(tmp_path / "elsewhere"))
    run = hn.import_run(tmp_path / "run.zip")
    assert run.spec.format_version == 1
    np.testing.assert_allclose(run.explain_index(7).terms["weight"], RELEASED["stored-69db4a 7"][0], atol=2e-3)


def test_a_checkpoint_gets_the_models_names_and_todays_names_pass_unchanged(stored):
    run = stored["stored-0da4fe"]
    checkpoint = run.folder.arrays(run.folder.checkpoint_file)
    assert {f"{group}.{name}" for group in ("model", "best") for name in run.results.model.state_dict()} <= {
        *checkpoint
    }
    assert migrations.upgrade(checkpoint, run.spec).keys() == checkpoint.keys()


def test_a_link_checkpoints_moments_follow_their_parameters(stored):
    run = stored["books-a96dcf"]
    weights = files.read_arrays(run.folder.weights_file)
    old = {f"model.{name}": array for name, array in weights.items()}
    old |= {"optimiser.mean.0": weights["identity"], "optimiser.mean.1": weights["bias"]}
    new = migrations.upgrade(old, run.spec)
    for place, parameter in zip(range(2), run.links.model.parameters(), strict=False):
        np.testing.assert_array_equal(new[f"optimiser.mean.{place}"], parameter)


def test_sehgnns_folds_are_renamed_and_no_other_models_names_change(stored):
    spec, arrays = stored["stored-0da4fe"].spec, {"views": np.zeros(1), "predict.bias": np.zeros(1)}
    assert list(migrations.upgrade(arrays, replace(spec, model="sehgnn"))) == ["folds", "predict.bias"]
    assert list(migrations.upgrade(arrays, replace(spec, model="mine"))) == ["views", "predict.bias"]
