"""No file is lost to a command or a method that writes one."""

import shutil
import subprocess
import sys

import pytest
import typer

import hinormer as hn
from hinormer.cli.main import commands
from hinormer.datasets.tables.examples import example_table

MINE = b"id,label\n1,a\n"
WRITERS = [
    "predict RUN --out mine.csv",
    "predict RUN --out mine.parquet",
    "predict RUN --out mine.txt",
    "embed RUN --out mine.csv",
    "cluster RUN --out mine.csv",
    "report RUN --node 7 --out mine.csv",
    "notebook RUN --out mine.csv",
    "export RUN --out mine.zip",
    "compare RUN --out mine.md",
    "reproduce hgb --dataset demo --repeat 1 --set epochs=1 --set hidden_dim=16 --out mine.zip",
]


@pytest.mark.parametrize("line", WRITERS)
def test_a_command_replaces_its_own_unchanged_output_and_nothing_else_unasked(
    run, command, tmp_path, monkeypatch, line
):
    monkeypatch.chdir(tmp_path)
    words = line.replace("RUN", run.id).split()
    (path := tmp_path / words[-1]).write_bytes(MINE)
    before = len(hn.runs())
    assert "--overwrite" in command(*words, code=1)
    assert (path.read_bytes(), len(hn.runs())) == (MINE, before)

    command(*words, "--overwrite")
    assert path.read_bytes() != MINE
    command(*words[:-1], path)

    path.write_bytes(edited := path.read_bytes()[:-1] + b"!")
    assert "--overwrite" in command(*words, code=1)
    assert ([*tmp_path.iterdir()], path.read_bytes()) == ([path], edited)


def test_every_command_with_an_output_is_among_those():
    listed = typer.main.get_command(commands).commands.items()
    writing = {name for name, each in listed if any("--out" in option.opts for option in each.params)}
    assert writing == {line.split()[0] for line in WRITERS} | {"rank"}  # it needs a forecast, and is tested with them


def test_no_method_loses_an_imported_table(home, train, tmp_path):
    example_table(100).to_csv(path := tmp_path / "mine.csv", index=False)
    run, table = train(hn.from_tables(path, "cuisine", id="dish_id", name="mine")), path.read_bytes()
    new = run.new_rows(example_table(101)[100:])
    for save in (run.save_predictions, run.save_report, new.save_predictions, hn.compare(run).save):
        with pytest.raises(hn.HinormerError, match="overwrite=True"):
            save(path)
        assert path.read_bytes() == table
    new.save_predictions(path, overwrite=True)
    assert path.read_text().startswith("id,name,prediction")


def test_an_output_that_is_copied_or_imported_becomes_the_users(run, command, tmp_path):
    run.save_predictions(path := tmp_path / "scored.csv")
    shutil.copy(path, tmp_path / "kept.csv")
    command("predict", run.id, "--out", tmp_path / "kept.csv", code=1)

    command("import", path, "--name", "scored", "--label", "prediction", "--link", "split", "--json")
    command("datasets", "--delete", "scored")
    command("predict", run.id, "--out", path, code=1)


def test_a_later_process_knows_the_output_and_an_empty_file_but_no_folder_is_replaced(run, command, tmp_path):
    (path := tmp_path / "again.ipynb").touch()
    command("notebook", run.id, "--out", path)
    subprocess.run([sys.executable, "-m", "hinormer", "notebook", run.id, "--out", path], check=True)
    assert "it is a folder" in command("notebook", run.id, "--out", tmp_path, "--overwrite", code=1)
