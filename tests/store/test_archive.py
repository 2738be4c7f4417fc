"""A run as one file."""

import json
import pickle
import zipfile

import pytest

import hinormer as hn
from hinormer.data.storage import graph_path
from hinormer.experiments.archive import read_archive
from hinormer.models.base import infer


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    run.export(path := tmp_path_factory.mktemp("sent") / "my rün.zip")
    return path, run.id, run.predictions()


def rewritten(path, folder, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(folder / "changed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return folder / "changed.zip"


def edit(name, **changes):
    return lambda members: members.update({name: json.dumps(json.loads(members[name]) | changes)})


def test_it_opens_whole_in_another_workspace_and_only_once(exported, home, monkeypatch):
    path, run_id, predictions = exported
    monkeypatch.setattr(pickle, "Unpickler", None)
    imported = hn.import_run(path)
    assert (imported.id, imported.status) == (run_id, "finished")
    assert imported.predictions().equals(predictions)
    assert infer(imported.results.model, predictions.index.to_numpy())[0] == pytest.approx(
        imported.results.logits, abs=1e-4
    )
    assert hn.import_run(path).id == run_id
    assert len(hn.runs()) == len(list(home.glob("graphs/*"))) == 1


def test_no_name_in_it_chooses_a_path_or_replaces_a_run(exported, home, tmp_path):
    def change(members):
        members["../../outside.txt"] = b"x"
        edit("spec.json", data_hash="../../elsewhere", source="/somewhere", created="2020-01-01T00:00:00+00:00")(
            members
        )

    first = hn.import_run(exported[0])
    second = hn.import_run(rewritten(exported[0], tmp_path, change))
    assert second.id != first.id
    assert (second.spec.data_hash, second.spec.source) == (first.spec.data_hash, None)
    assert not list(tmp_path.rglob("outside.txt"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (edit("hinormer-run.json", format_version=2), "changed.zip has format version 2.*Upgrade"),
        (edit("spec.json", format_version=3), "format version 3.*Upgrade"),
        (edit("hinormer-run.json", id="../x"), "not an exported run"),
        (edit("spec.json", overrides={"x); print(1) #": 1}), "not an exported run"),
        (edit("spec.json", seed="![](x)"), "not an exported run"),
        (edit("metrics.json", best_epoch="![](x)"), "metrics.json is missing or damaged"),
        (lambda members: members.pop("weights.safetensors"), "not an exported run"),
        (
            lambda members: members.update({"weights.safetensors": pickle.dumps([1])}),
            "weights.safetensors is missing or damaged",
        ),
        (lambda members: members.update({"history.json": b" " * 50_000_000}), "would unpack to"),
    ],
)
def test_a_newer_damaged_or_doctored_file_is_refused_and_leaves_no_run(exported, home, tmp_path, change, message):
    with pytest.raises(hn.HinormerError, match=message):
        hn.import_run(rewritten(exported[0], tmp_path, change))
    assert not list(home.glob("runs/*"))


def flip_a_bit(path):
    """The file still opens."""
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)


DAMAGE = {"cut": lambda path: path.write_bytes(path.read_bytes()[:9]), "gone": lambda path: path.unlink()}
ARRAYS = ("weights.safetensors", "outputs.safetensors", "prepared.safetensors", "graph.safetensors")


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *(
            (name, how)
            for name in (*ARRAYS, "spec.json", "metrics.json", "history.json", "status.json")
            for how in DAMAGE
        ),
        *((name, "flipped") for name in ARRAYS),
    ],
)
def test_importing_over_a_damaged_run_restores_it(exported, home, command, name, damage):
    run = hn.import_run(exported[0])
    path = graph_path(run.spec.data_hash) if name == "graph.safetensors" else run.folder.path / name
    whole = path.read_bytes()
    DAMAGE.get(damage, flip_a_bit)(path)
    assert command("import-run", exported[0]) == f"Imported as {run.id}. It was here, but damaged. Restored {name}.\n"
    assert path.read_bytes() == whole
    assert [(each.id, each.predictions().equals(exported[2])) for each in hn.runs()] == [(run.id, True)]
    assert command("import-run", exported[0], "--json")["restored"] == []


def test_an_import_undoes_no_training_and_changes_no_one_elses_run(exported, home, tmp_path):
    run = hn.import_run(exported[0])
    flip_a_bit(run.folder.weights_file)
    flipped = run.folder.weights_file.read_bytes()
    visitors_own = read_archive(exported[0], "sent.zip", "a visitor").id
    assert (visitors_own != run.id, run.folder.weights_file.read_bytes()) == (True, flipped)

    run.folder.set_history(longer := run.folder.history() * 2, run.task.history_columns())
    assert hn.import_run(exported[0]).id == visitors_own
    assert (run.folder.history(), run.folder.weights_file.read_bytes()) == (longer, flipped)
