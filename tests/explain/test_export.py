"""CSV files and HGB submissions, as other programs read them."""

import csv
import io
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import hinormer as hn
from hinormer.datasets.hgb import submission_file
from hinormer.explain.export import csv_bytes

BLANK = Path(__file__).parents[1] / "cases/blank-test-labels/graph"
QUICK = ["--set", "epochs=2", "--set", "hidden_dim=16"]
TEST_IDS = [str(number) for number in range(40, 90)]


def rows_of(content, **dialect):
    return list(csv.reader(io.StringIO(content.decode(), newline=""), **dialect))


def ids_in(submission):
    return [row[0] for row in rows_of(submission, delimiter="\t")]


@given(st.text('a=2,"\r\n\t ').map("x{}".format))
@example("x\r=2+2")
def test_any_text_stays_in_its_own_cell(text):
    content = csv_bytes(pd.DataFrame({text: [text, "b"], "kind": pd.Categorical([text, "c"]), "n": [1, 2]}))
    assert rows_of(content) == [[text, "kind", "n"], [text, text, "1"], ["b", "c", "2"]]
    assert content.endswith(b"\nb,c,2\n")


def test_an_id_neither_splits_a_submissions_rows_nor_runs_as_a_formula(small, train, tmp_path):
    ids, tested = [*map(str, small.target_nodes.ids)], sorted(small.target.test)
    ids[tested[0]], ids[tested[1]], ids[tested[2]] = "a\r=2+2", "b\t=2+2", "=2+2"
    renamed = [replace(nodes, ids=ids) if nodes is small.target_nodes else nodes for nodes in small.node_types]
    train(replace(small, node_types=renamed)).save_predictions(tmp_path / "out.txt")
    assert ids_in((tmp_path / "out.txt").read_bytes()) == ["a\r=2+2", "b\t=2+2", "'=2+2", *(ids[n] for n in tested[3:])]


def test_blank_test_labels_are_submitted_and_no_score_passes_for_theirs(home, command, tmp_path):
    said = command("train", BLANK, *QUICK)
    (run,) = hn.runs()
    command("predict", run.id, "--out", tmp_path / "x.txt")
    classes = run.predictions().set_index("id")["prediction"].str.removeprefix("class ")
    assert (tmp_path / "x.txt").read_text() == "".join(f"{node}\t\t0\t{classes[node]}\n" for node in TEST_IDS)

    command("report", run.id, "--out", tmp_path / "r.html")
    for shown in (
        said,
        command("show", run.id),
        command("compare", run.id),
        command("sweep", BLANK, "--vary", "beta=1", *QUICK),
        command("runs", "--json")[0]["notes"][0],
        run._repr_html_(),
        (tmp_path / "r.html").read_text(encoding="utf-8"),
    ):
        assert "50 nodes of label.dat.test have no label" in shown
    assert all("stand-in test" in shown for shown in (said, repr(run), command("runs")))

    run.export(tmp_path / "run.zip")
    shutil.rmtree(home)
    hn.import_run(tmp_path / "run.zip").save_predictions(tmp_path / "again.txt")
    assert ids_in((tmp_path / "again.txt").read_bytes()) == TEST_IDS


@pytest.mark.parametrize(
    ("change", "test", "withheld"),
    [
        (lambda text: text.replace("\t\n", "\n"), 8, 50),
        (lambda text: text.replace("\t\n", "\t1\n", 20), 20, 30),
    ],
    ids=["without the last tab", "partly labelled"],
)
def test_other_blank_test_files_are_submitted_whole(train, tmp_path, change, test, withheld):
    folder = shutil.copytree(BLANK, tmp_path / "graph")
    (folder / "label.dat.test").write_text(change((BLANK / "label.dat.test").read_text()))
    with pytest.warns(hn.ImportNotice, match=f"{withheld} nodes of label.dat.test have no label"):
        run = train(folder)
    run.save_predictions(tmp_path / "x.txt")
    assert (ids_in((tmp_path / "x.txt").read_bytes()), len(run.results.nodes_in("test"))) == (TEST_IDS, test)


def test_a_submission_has_the_names_that_the_scorer_looks_for_or_says_why_not(home, quick, tmp_path):
    made = hn.reproduce("hgb", [shutil.copytree(BLANK, tmp_path / "acm")], **quick)
    archive = zipfile.ZipFile(io.BytesIO(made.submission()))
    assert {name: ids_in(archive.read(name)) for name in archive.namelist()} == {
        f"ACM_{number}.txt": TEST_IDS for number in range(1, 6)
    }
    assert ["stand-in" in " ".join(made.notes()), "scorer" in " ".join(made.notes())] == [True, False]

    notes = " ".join(hn.reproduce("hgb", [BLANK], repeat=1, **quick).notes())
    assert "needs 5 seeds, not 1" in notes
    assert "reads only the files of DBLP, IMDB, ACM, Freebase" in notes
    with pytest.raises(hn.HinormerError, match="both be submitted as ACM"):
        hn.reproduce("hgb", [tmp_path / "acm", shutil.copytree(BLANK, tmp_path / "ACM (1)")], **quick)


@pytest.mark.parametrize(
    ("dataset", "name"), [("hgb_freebase", "Freebase_3.txt"), ("pacman", "pacman_3.txt"), ("../a\rb", "a-b_3.txt")]
)
def test_a_submissions_file_name(dataset, name):
    assert submission_file(dataset, 2) == name
