"""Notebooks, in a real kernel."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import nbformat
import plotly.io
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

import hinormer as hn
from hinormer.errors import RunError, SettingsError
from hinormer.training.catalog import METHODS

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def outputs_of(document, folder):
    """No widget may capture output, which stalls nbclient now and then.

    It sends such output back on the socket on which it awaits the cell's reply. jupyter_client does that through a
    blocking copy of the socket, which uses up the one signal that ZeroMQ gives for a reply that has just come in.
    """
    nbformat.validate(document)
    client = NotebookClient(document, timeout=300, resources={"metadata": {"path": folder}})
    client.register_output_hook = lambda *_: pytest.fail("A widget captures output. Set its `outputs` instead.")
    client.execute()
    widgets = document.metadata.get("widgets", {}).get("application/vnd.jupyter.widget-state+json", {}).get("state", {})
    holders = [*document.cells, *(widget["state"] for widget in widgets.values())]
    outputs = [output for holder in holders for output in holder.get("outputs", [])]
    assert [output for output in outputs if output["output_type"] == "error"] == []
    return outputs


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_its_runs_are_in_the_workspace(path, home, tmp_path):
    outputs = outputs_of(nbformat.read(path, 4), tmp_path)
    assert any("mathjax_ignore" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert {run.status for run in hn.runs()} == {"finished"}


def test_an_exported_sweep_gives_the_same_scores_in_another_workspace(home, quick, tmp_path, monkeypatch):
    sweep = hn.sweep("demo", {"beta": [0, 2], "hidden_dim": [8]}, crossed=False, seed=3, **quick)
    document, scores = nbformat.reads(sweep.notebook().decode(), 4), [point["test"] for point in sweep.points()]
    monkeypatch.setenv("HINORMER_HOME", str(tmp_path / "elsewhere"))
    outputs_of(document, tmp_path)
    assert [point["test"] for point in hn.list_experiments()[0].points()] == scores


@pytest.mark.skipif(sys.platform == "win32", reason="signals")
def test_interrupting_a_cell_stops_training_and_keeps_the_run(home, wait_for):
    manager, client = start_new_kernel()
    try:
        client.execute("import hinormer as hn; hn.train('demo', epochs=99999, patience=99999)")
        run = wait_for(lambda: next((run for run in hn.runs() if len(run.folder.history()) > 1), None))
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=90)["content"]["ename"] == "KeyboardInterrupt"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert (run.status, len(run.predictions())) == ("cancelled", 1500)


def test_names_stay_text_in_a_notebook(marked_up, train, markup):
    run = train(marked_up)
    for shown in (marked_up, run, run.explain(0)):
        assert not any(tag in shown._repr_html_() for tag in ("<i>", "<u>", "<b>x", "</script>"))
    assert "&lt;b&gt;x" in run.explain(0)._repr_html_()


def test_the_sliders_redraw(run, monkeypatch):
    monkeypatch.setattr(plotly.io.renderers, "default", "plotly_mimetype")
    node, _, head, beta, sentence, picture = run.browse([3, 5]).children
    node.value, head.value, beta.value = "5", 1, 0
    (shown,), explanation = picture.outputs, run.explain(5, beta=0)
    assert sentence.value == explanation.sentences()[0]
    wanted = json.loads(hn.plots.attention(explanation, 0, 1).to_json())
    assert shown["data"]["application/vnd.plotly.v1+json"]["data"] == wanted["data"]


@pytest.fixture
def registered():
    class Mean(hn.WholeGraphModel):
        def embed(self):
            return self.targets(self.neighbour_mean(self.inputs()))

    hn.register_model("mean", Mean)
    yield Mean
    METHODS[:] = [entry for entry in METHODS if entry.name != "mean"]


def test_a_run_of_ones_own_model_opens_without_it_and_an_edit_is_other_code(home, small, registered):
    class Twice(registered):
        def embed(self):
            return 2 * super().embed()

    first = hn.train(small, "mean", epochs=3, progress=False)
    hn.register_model("mean", Twice)
    assert hn.train(small, "mean", epochs=3, progress=False).spec.key != first.spec.key
    # Pickled classes hash anew in each process, so that hash cannot bar a resume.
    hn.register_model("mean", registered)
    first.folder.set_spec(replace(first.spec, versions=first.spec.versions | {"own model": "another process's"}))
    first.folder.set_state("cancelled")
    assert first.resume(progress=False).status == "finished"
    for name, model in (("hinormer", Twice), ("My Model", Twice), ("other", dict)):
        with pytest.raises(SettingsError):
            hn.register_model(name, model)

    METHODS.pop()
    run = hn.open_run(first.id)
    assert (len(run.layout("pca")), len(hn.compare(hn.runs()).groups)) == (200, 2)
    with pytest.raises(RunError, match="no context of tokens"):
        run.relations()
