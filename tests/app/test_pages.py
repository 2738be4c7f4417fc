"""The pages' logic, without a browser."""

import os
import sys
from dataclasses import replace
from html import unescape
from pathlib import Path

import pytest
from streamlit import net_util
from streamlit.testing.v1 import AppTest
from streamlit.web import cli
from streamlit.web.server.server_util import is_url_from_allowed_origins

import hinormer as hn
from app.components.datasets import Choice
from app.server import serve, visitors, workers
from app.views.attention_tabs import TABS
from app.workers import replays
from hinormer.datasets import importing
from hinormer.datasets.tables import examples
from hinormer.plots.report import report

ROOT = Path(__file__).parents[2]
INSPECTING = "attention", "relations", "embeddings"


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    monkeypatch.setattr(workers, "ensure", lambda kind: None)


def visit(page, session=None, **query):
    app = AppTest.from_file(ROOT / "app" / "main.py", default_timeout=60)
    app.query_params.update(query)
    for key, value in (session or {}).items():
        app.session_state[key] = value
    app.switch_page(f"../pages/{page}.py").run()
    assert not app.exception
    return app


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def words(app):
    return " ".join(element.proto.body for element in app.get("html") if "hn-" in element.proto.body[:20])


@pytest.mark.parametrize("page", ["runs", "compare", *INSPECTING])
def test_an_empty_workspace_offers_the_demo(home, page):
    app = visit(page)
    assert [button.label for button in app.button] == ["Train the demo and see its attention"]


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"context_size": 1, "relation_encoder": False}], ids=str)
def test_every_view_draws_any_run(awkward, train, settings):
    run = train(awkward, **settings)
    for page in ("runs", *INSPECTING):
        app = visit(page, run=run.id)
        assert app.get("plotly_chart")
        assert "error" not in words(app)
    for view in list(TABS)[:-1]:
        assert len(visit("attention", tab=view, run=run.id, node="7").get("plotly_chart")) >= 3 - (view == "Summaries")
    stages = ["input", "structure", *(f"layer {n + 1}" for n in range(run.settings["layers"]))]
    app = visit("embeddings", colour="type", solid="true", stages=stages, run=run.id)
    assert len(app.get("plotly_chart")) == len(stages)


def test_every_page_draws_a_number(priced, priced_run, train, quick):
    other = train(hn.from_tables(priced, name="homes"), epochs=1)
    for page in ("runs", *INSPECTING):
        app = visit(page, run=priced_run.id)
        assert app.get("plotly_chart")
        assert "hn-error" not in words(app)
    assert "Test MAE" in [metric.label for metric in visit("runs", run=priced_run.id).metric]
    for view in TABS:
        assert "80% interval" in words(visit("attention", tab=view, run=priced_run.id, node="300"))
    for colour in ("prediction", "error", "split", "type", "cluster"):
        assert visit("embeddings", colour=colour, run=priced_run.id).get("plotly_chart")
    replays.request(priced_run.folder)
    while replays.serve_one():
        pass
    for step in range(1, 10):
        assert visit("learn", run=priced_run.id, step=str(step)).get("plotly_chart")
    assert "95% interval" in words(visit("compare", runs=f"{priced_run.id},{other.id}"))
    assert "Median label" in [metric.label for metric in visit("data", dataset="homes").metric]
    for page in ("train", "search", "sensitivity", "metapaths"):
        visit(page, dataset="homes")


def test_what_the_pages_give_to_copy_pins_imported_data_and_other_code_cannot_resume(home, small, train):
    run = train(hn.from_tables(small, name="mine"))
    pin = f"mine@{run.spec.data_hash}"
    command, python = (code.value for code in visit("train", dataset="mine").code)
    assert (command, f"hn.load('{pin}')" in python) == (f"hinormer train {pin}", True)

    run.folder.set_spec(replace(run.spec, versions=run.spec.versions | {"code": "older"}))
    run.folder.set_state("cancelled")
    app = visit("runs", run=run.id)
    assert app.code[0].value.startswith(f"hinormer train {pin} ")
    press(app, "Resume")
    assert ("another version of the code" in words(app), run.status) == (True, "cancelled")


def test_search_lists_and_links_choose_the_node(run):
    app, names = visit("attention", run=run.id, node="9"), run.predictions()["name"]
    assert f"{names[9]} is predicted" in words(app)
    labelled(app.selectbox, "Or pick from").select("confident errors").run()
    assert f"{run.pick()['name'].iloc[0]} is predicted" in words(app)
    labelled(app.text_input, "Find by name or id").input(names[20].upper()).run()
    assert f"{names[20]} is predicted" in words(app)
    labelled(app.text_input, "Find by name or id").input(names[20].replace("e", "x", 1) + "q").run()
    assert "Close matches" in words(app)


def test_a_link_to_a_missing_run_says_so(run):
    assert "There is no run" in words(visit("attention", run="gone"))


def test_the_form_trains_what_it_shows(home):
    app = visit("train")

    def slide(label, value):
        next(slider for slider in app.select_slider if slider.label == label).set_value(value).run()

    slide("batch_size", "none")
    assert app.code[0].value == "hinormer train demo --set batch_size=none"
    next(button for button in app.button if button.label == "Train").click().run()
    (run,) = hn.runs()
    assert (run.status, run.spec.overrides) == ("queued", {"batch_size": None})


def test_data_page(home, tmp_path, hgb_files):
    assert [metric.value for metric in visit("data").metric][2:] == ["6", "450", "1,050"]
    assert [button.label for button in visit("data", dataset="dblp").button] == ["Download it"]
    assert "has no node.dat" in words(visit("data", {"own path": str(tmp_path)}, dataset="(path)"))
    for name, content in hgb_files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    assert visit("data", {"own path": f'"{tmp_path}"'}, dataset="(path)").metric[0].value == "8"


def test_a_foreign_origin_is_refused_without_asking_any_outside_host(monkeypatch):
    for name in ("get_external_ip", "get_internal_ip"):
        monkeypatch.setattr(net_util, name, lambda: pytest.fail("asked for this machine's address"))
    monkeypatch.setattr(cli, "main", lambda *args, **kwargs: None)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(os, "environ", os.environ.copy())
    serve.serve(None, browser=False)
    assert not is_url_from_allowed_origins("http://elsewhere.invalid")


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


@pytest.mark.parametrize(
    ("page", "button", "runs"),
    [("sensitivity", "Start", 18), ("sensitivity", "The paper's Figure 4", 60), ("search", "Start", 20)],
)
def test_an_experiment_is_queued_stopped_and_queued_again(home, page, button, runs):
    app = visit(page)
    assert any("runs to train, in about" in caption.value for caption in app.caption)
    press(app, button)
    (experiment,) = hn.list_experiments()
    assert (experiment.status, experiment.counts()) == ("queued", (0, runs))
    press(app, "Stop")
    assert experiment.status == "cancelled"
    press(app, "Resume")
    assert experiment.status == "queued"


def test_an_invalid_sweep_is_refused_in_the_form(home):
    app = visit("sensitivity")
    next(box for box in app.selectbox if box.label == "Setting").select("attention").run()
    next(group for group in app.get("button_group") if group.label == "attention").set_value([]).run()
    assert "Give from 1 to" in words(app)
    assert "Start" not in [button.label for button in app.button]


def test_the_pages_of_experiments_draw_finished_ones(experiments):
    for name, charts in (("grid", 4), ("apart", 4)):
        assert len(visit("sensitivity", sweep=experiments[name].id).get("plotly_chart")) == charts
    assert len(visit("compare", runs=experiments["grid"].id).get("plotly_chart")) == 3
    app = visit("reproduce", table=experiments["ablation"].id)
    assert app.dataframe[0].value.equals(experiments["ablation"].report())
    app = visit("search", search=experiments["search"].id)
    assert len(app.get("plotly_chart")) == 3
    press(app, "Train with the best")
    queued = hn.runs()[0]
    assert (queued.spec.overrides, queued.spec.seed) == (experiments["search"].best, 1)
    queued.delete()


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}, {"context_size": 1, "relation_encoder": False}], ids=str)
def test_every_step_of_the_lesson_draws_any_run(home, awkward, train, settings):
    run = train(awkward, **settings)
    visit("learn", run=run.id, step="9")
    assert replays.is_requested(run.folder)
    hn.runs()[0].cancel()  # the kitchen's, which would go first
    assert replays.serve_one()
    for step in range(1, 10):
        app = visit("learn", run=run.id, step=str(step), node="7")
        assert (len(app.get("plotly_chart")), app.header[0].value[0], "error" in words(app)) == (1, str(step), False)


@pytest.mark.parametrize(("model", "charts"), [("gat", 4), ("han", 5), ("sehgnn", 4)])
def test_a_baseline_shows_beside_hinormer_and_on_the_other_pages(home, small, train, model, charts):
    train(small)
    run = hn.train(small, model, epochs=2, progress=False)
    assert len(visit("attention", run=run.id).get("plotly_chart")) == charts
    assert all(visit(page, run=run.id).get("plotly_chart") for page in ("runs", "embeddings", "compare"))
    assert "no context of tokens" in words(visit("relations", run=run.id))
    assert ("inputs of B, and not of the others" in words(visit("compare"))) == (model != "sehgnn")
    assert f"{model} on demo" in report(run.results)
    for page in ("train", "sensitivity", "search"):
        assert "error" not in words(visit(page, model=model))


@pytest.mark.parametrize("model", ["transformer", "magnn", "metapath2vec", "hebe"])
def test_the_forms_take_any_kind_of_model(home, model):
    for page in ("train", "sensitivity", "search"):
        assert "error" not in words(visit(page, model=model))


def test_a_run_on_links_shows_on_every_page_that_can_take_it(home, small, train):
    assert [button.label for button in visit("links").button] == ["Train the demo to recommend links"]
    walked, run = hn.train(small, "hhne", links="uses", epochs=1, steps=2, progress=False), train(small, links="uses")
    for view in ("Reasons", "Context graph", "Attention map"):
        app = visit("links", tab=view, run=run.id, node="7")
        assert app.get("plotly_chart")
    assert f"{run.recommend(7, 1)['name'].iloc[0]} gets a chance" in words(app)
    assert len(visit("links", run=walked.id).dataframe) == 2
    for page, query in (
        ("runs", {}),
        ("compare", {}),
        ("embeddings", {}),
        ("embeddings", {"colour": "type"}),
    ):
        app = visit(page, run=walked.id, **query)
        assert app.get("plotly_chart")
        assert "error" not in words(app)
    assert "predicts links, so it is not shown" in words(visit("attention", run=run.id))


def test_a_meta_graph_is_built_by_clicking_and_sent_to_a_method(home):
    app = visit("metapaths", path="dish-menu-dish")
    next(button for button in app.button if button.label.startswith("Add a path")).click().run()
    for kind in (1, 0):
        app.button(key=f"next-{kind}").click().run()
    assert hn.metapath("demo", "dish-menu-dish & dish-ingredient-dish").sentences()[0] in unescape(words(app))
    next(button for button in app.button if button.label == "Train with it").click().run()
    assert hn.runs()[0].spec.overrides == {"metapaths": "dish-menu-dish & dish-ingredient-dish"}
    assert "no edge joins menu-ingredient" in words(visit("metapaths", path="dish-menu-ingredient"))


def test_a_visitor_changes_only_what_they_started_and_opens_no_path(home, small, monkeypatch, tmp_path, hgb_files):
    def become(name):
        monkeypatch.setattr(visitors, "current", lambda: name)

    become("ann")
    press(visit("train"), "Train")
    press(sweeping := visit("sensitivity"), "Start")
    (run,), (sweep,) = hn.runs(), hn.list_experiments()
    importing.register("anns", small, owner="ann")
    training = visit("train", run=run.id)
    become("bob")
    for app in (training, sweeping):  # the buttons were drawn for Ann, so they can still be pressed
        press(app, "Stop")
    assert (run.status, sweep.status) == ("queued", "queued")
    assert labelled(visit("data", dataset="anns").button, "Delete").disabled
    for name, content in hgb_files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    app = visit("data", {"own path": str(tmp_path)}, dataset="(path)")
    assert "There is no data set" in words(app)
    with pytest.raises(hn.HinormerError, match="Only the host"):
        Choice(str(tmp_path), False).load()
    for name, page, job in (("ann", "train", run), ("host", "sensitivity", sweep)):
        become(name)
        press(visit(page, run=run.id), "Stop")
        assert job.status == "cancelled"


@pytest.mark.parametrize(
    "name", ["spec.json", "status.json", "history.json", "metrics.json", "prepared", "weights", "outputs"]
)
def test_one_bad_folder_breaks_no_page(home, small, train, name):
    good = train(small, epochs=1)
    (home / "runs" / "stray.txt").write_text("not a run")
    for content in (None, b"\xff", b'{"a": 1}'):
        path = next(train(small, epochs=1).folder.path.glob(f"{name}*"))
        path.unlink() if content is None else path.write_bytes(content)
        for page in ("runs", "compare", "attention"):
            visit(page)
    assert visit("attention", run=good.id).get("plotly_chart")
    assert good.id in visit("runs").dataframe[0].value["run"].tolist()


def test_forms_offer_only_what_they_will_do(home):
    app = visit("search", **{"set.hidden_dim": "32", "set.epochs": "4"})
    assert "With epochs=4." in words(app)
    assert "hidden_links" not in labelled(app.multiselect, "Settings to search").options
    assert "hidden_links" not in labelled(visit("sensitivity").selectbox, "Setting").options
    assert "No method can train with this one" in words(visit("metapaths", path="dish-menu"))
    for model in labelled(visit("metapaths", path="dish-menu-dish").selectbox, "Send it to").options:
        press(visit("metapaths", path="dish-menu-dish", send=model), "Train with it")
        assert hn.runs()[0].spec.model == model


def test_widening_adds_what_is_typed_and_a_sweep_counts_its_failures(home, small, quick):
    sweep = hn.sweep(small, {"lr": [0.9, 1]}, **quick | {"weight_decay": 10, "epochs": 20})
    app = visit("sensitivity", sweep=sweep.id)
    assert "0 of 2 runs done and 2 failed" in words(app)
    labelled(app.text_input, "Or type some, with commas between").input("0.1")
    press(app, "Train what is new")
    assert hn.open_experiment(sweep.id).plan.vary == {"lr": [0.1, 0.9, 1]}


def test_nothing_takes_the_place_of_what_a_link_names(run):
    for page, key in (
        ("runs", "run"),
        ("learn", "run"),
        ("data", "dataset"),
        ("search", "search"),
        ("compare", "runs"),
    ):
        app = visit(page, **{key: "gone"})
        assert ("'gone'" in unescape(words(app)), len(app.get("plotly_chart"))) == (True, 0)
    assert not visit("attention", run=run.id, node="nobody").get("plotly_chart")


def test_the_lesson_leaves_the_node_of_other_pages_alone(home, small, train):
    run, other = train(small), train(hn.generate_demo(200, seed=1))
    app = visit("attention", run=run.id, node="9")
    for page, query in (("learn", {"run": other.id, "node": "4"}), ("embeddings", {}), ("attention", {})):
        app.query_params.clear()
        app.switch_page(f"../pages/{page}.py").query_params.update(query)
        app.run()
    assert labelled(app.selectbox, "Node").value == "9"


def test_new_rows_are_offered_only_to_a_run_that_can_score_them(home, train):
    (home.parent / "dishes.csv").write_bytes(examples.example_csv())
    graph = hn.from_tables(home.parent / "dishes.csv", label="cuisine")
    for preset in ("default", "paper"):
        offered = [each.value for each in visit("runs", run=train(graph, preset=preset, epochs=1).id).subheader]
        assert ("Predict new rows" in offered) == (preset == "default")
