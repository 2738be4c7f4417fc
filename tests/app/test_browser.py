"""The real app, in the system's Chromium."""

import os
import re
import tomllib
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import nbformat
import pandas as pd
import psutil
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

import hinormer as hn
from app.navigation import ASSETS
from benchmarks.browser import plot, served_app, settle, shared_app

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


_WATCH_SOCKETS = """
import pathlib, sys

def note(event, arguments):
    if event.startswith("socket.") and event[7:] in ("connect", "sendto", "getaddrinfo", "gethostbyname"):
        place = arguments[0] if event[7:].startswith("get") else arguments[1]
        with pathlib.Path(__file__).with_name("contacted").open("a") as log:
            print(place[0] if isinstance(place, tuple) else place, file=log)

sys.addaudithook(note)
pathlib.Path(__file__).with_name("contacted").touch()
"""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """An environment for servers. Once all have gone, neither they nor their workers may have contacted the outside."""
    folder = tmp_path_factory.mktemp("watch")
    (folder / "sitecustomize.py").write_text(_WATCH_SOCKETS)
    yield os.environ | {"PYTHONPATH": str(folder)}
    assert set((folder / "contacted").read_text().split()) <= {"127.0.0.1", "localhost", "::1"}


@pytest.fixture(scope="module")
def app(browser, watched):
    with served_app(env=watched) as served:
        yield served


@pytest.fixture
def page(browser, app):
    """Every test also checks that the page raised nothing and asked no other address for anything."""
    context = browser.new_context(base_url=app[0], viewport={"width": 1440, "height": 1400})
    context.set_default_timeout(60_000)
    page, addresses = context.new_page(), set()
    page.on("request", lambda request: addresses.add(request.url))
    yield page
    assert page.get_by_test_id("stException").all_inner_texts() == []
    assert {url for url in addresses if not url.startswith((app[0], "data:", "blob:", "file:"))} == set()
    context.close()


def query(page, key):
    return parse_qs(urlsplit(page.url).query)[key][0]


def drawn_weights(page):
    expect(plot(page, "attention-map").locator(".hm image").first).to_be_visible()
    return plot(page, "attention-map").evaluate("chart => Array.from(chart._fullData[0].z[0])")


def open_tab(page, name, chart):
    page.get_by_role("tab", name=name).click()
    expect(plot(page, chart)).to_be_visible()
    settle(page)


def test_train_the_demo_refresh_in_mid_run_and_reach_its_attention_map(app, page, wait_for):
    (worker,) = (child for child in app[1].children() if "training" in child.cmdline())
    page.goto("/train")
    page.get_by_role("tab", name="Training").click()
    page.get_by_role("slider", name="epochs").press("ArrowRight")
    expect(page.get_by_text("hinormer train demo --set epochs=32")).to_be_visible()

    # The worker is held still before the run and after its first epoch, so nothing here depends on anyone's speed.
    worker.suspend()
    try:
        page.get_by_role("button", name="Train", exact=True).click()
        expect(page.get_by_text("is queued")).to_be_visible()
        run = hn.open_run(query(page, "run"))
        worker.resume()
        wait_for(run.folder.history)
        worker.suspend()
        expect(page.get_by_text(re.compile(r"Epoch \d+ of at most 32"))).to_be_visible()
        page.reload()
        expect(page.get_by_text(f"{run.name} is training")).to_be_visible()
        expect(plot(page, "loss")).to_be_visible()
    finally:
        worker.resume()
    page.get_by_role("button", name="See its attention").click()
    weights = drawn_weights(page)
    assert run.status == "finished"
    assert weights == pytest.approx(run.explain(query(page, "node")).attention_map().iloc[0].tolist(), abs=1e-5)


def test_the_home_button_leads_to_an_attention_map_and_the_app_listens_on_loopback_only(app, page):
    page.goto("/")
    page.get_by_role("button", name="Train the demo").click()
    assert sum(drawn_weights(page)) == pytest.approx(1, abs=1e-4)
    assert {c.laddr.ip for c in app[1].net_connections() if c.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


def test_stop_and_delete(page):
    page.goto("/train")
    page.get_by_role("radio", name="paper").click()
    expect(page.get_by_text("hinormer train demo --preset paper")).to_be_visible()
    page.get_by_role("button", name="Train", exact=True).click()
    expect(plot(page, "f1")).to_be_visible()
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    run = hn.open_run(query(page, "run"))
    assert (run.status, run.folder.weights_file.exists()) == ("cancelled", True)

    page.goto(f"/runs?run={run.id}")
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text(run.id)
    assert run.folder.path.exists()
    page.get_by_role("button", name="Delete it").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert not run.folder.path.exists()


def test_a_what_if_slider_moves_the_map_and_the_figure_downloads(page, run):
    page.goto(f"/attention?run={run.id}&node=3")
    drawn_weights(page)
    page.get_by_role("slider", name="temperature").press("Home")
    expect(page.get_by_text("As stored it is")).to_be_visible()
    settle(page)
    expected = run.explain(3, temperature=0.02).attention_map().iloc[0].tolist()
    page.wait_for_timeout(500)
    assert drawn_weights(page) == pytest.approx(expected, abs=1e-4)

    saved = {}
    for kind in ("SVG", "PNG", "CSV"):
        with page.expect_download() as download:
            page.locator(".st-key-downloads-attention-map").get_by_role("button", name=kind).click()
        assert (
            download.value.suggested_filename
            == f"{run.id}_attention-map_node-3_what-if_layer-2_head-mean.{kind.lower()}"
        )
        saved[kind] = download.value.path()
    assert (saved["SVG"].read_bytes()[:4], saved["PNG"].read_bytes()[1:4]) == (b"<svg", b"PNG")
    assert pd.read_csv(saved["CSV"]).iloc[0, 1:].tolist() == pytest.approx(expected, abs=1e-4)


def test_clicking_a_node_inspects_it_and_leads_on(page, run):
    page.goto(f"/attention?run={run.id}&node=3")
    open_tab(page, "Context graph", "context-graph")
    token = run.explain(3).tokens.query("kind == 'node' and type == 'dish'").iloc[-1]
    plot(page, "context-graph").scroll_into_view_if_needed()
    box = (
        plot(page, "context-graph")
        .locator(".scatterlayer .trace:has(.point)")
        .first.locator(".point")
        .last.bounding_box()
    )
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(plot(page, "context-graph").locator(".hovertext")).to_contain_text(token["name"])
    page.mouse.down()
    page.mouse.up()
    details = page.locator(".st-key-token-details")
    expect(details).to_contain_text(f"dish, id {token['id']}, hop 2")
    details.get_by_role("button", name="What if it were gone?").click()
    expect(page.get_by_text("As stored it is")).to_be_visible()
    assert query(page, "without_nodes") == f"dish:{token['id']}"
    page.go_back()
    expect(details).to_contain_text(f"dish, id {token['id']}, hop 2")
    details.get_by_role("button", name="Explain this node").click()
    expect(page.locator(".st-key-summary")).to_contain_text(f"{token['name']} is predicted as")
    assert query(page, "node") == token["id"]


def test_a_counterfactual_is_explained_and_back_undoes_it(page, run):
    explained = map(run.explain, run.pick("confident errors")["id"])
    stored, changed = next((each, found) for each in explained if (found := each.counterfactual()))
    page.goto(f"/attention?run={run.id}&node={stored.node['id']}")
    summary = page.locator(".st-key-summary")
    expect(summary).to_contain_text(before := f"is predicted as {stored.prediction}")
    page.get_by_role("button", name="Find a change that alters it").click()
    expect(summary).to_contain_text(f"is predicted as {changed.prediction}")
    assert changed.prediction != stored.prediction
    page.go_back()
    expect(summary).to_contain_text(before)
    expect(page.get_by_text("As stored it is")).to_have_count(0)


def test_a_lasso_gives_a_table_and_a_way_to_attention(page, run):
    page.goto(f"/embeddings?run={run.id}")
    page.get_by_role("radio", name="PCA").click()
    expect(page.get_by_text("Showing PCA while")).to_have_count(0)
    settle(page)
    page.wait_for_timeout(1000)
    chart = plot(page, "embedding-layer-2")
    box = chart.locator(".nsewdrag").bounding_box()
    zero = chart.evaluate("chart => chart._fullLayout.xaxis.l2p(0)")
    left, top, right, bottom = box["x"] + zero, box["y"] + box["height"] - 3, box["x"] + 3, box["y"] + 3
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom), (left, top)):
        page.mouse.move(*corner, steps=5)
    page.mouse.up()

    inside = run.layout("pca").query("x < 0")
    heading = page.get_by_role("heading", name=re.compile(r"\d+ selected"))
    assert int(heading.inner_text().split()[0]) == pytest.approx(len(inside), abs=2)
    expect(page.get_by_text("What they have in common")).to_be_in_viewport()
    count = heading.inner_text()
    page.reload()
    expect(heading).to_have_text(count)
    page.get_by_role("button", name="See the attention of").click()
    drawn_weights(page)
    assert query(page, "node") in inside["id"].tolist()


def test_umap_replaces_pca_when_it_is_ready(page, run):
    page.goto(f"/embeddings?run={run.id}")
    expect(page.get_by_text("· UMAP")).to_be_visible(timeout=300_000)
    assert len(list(run.folder.path.glob("layout-*.safetensors"))) >= 1


def test_names_with_markup_appear_as_typed(page, marked_up, markup, train, tmp_path):
    run = train(marked_up)

    def check(*typed):
        for words in typed:
            expect(page.locator("body")).to_contain_text(words)
        assert (
            page.locator("main, section, body > *").locator("u, i:text('dish'), b:text-is('x'), img[alt=i]").count()
            == 0
        )

    page.goto(f"/attention?run={run.id}&node=0")
    drawn_weights(page)
    check(f"{markup} is predicted as =<u>", "</script><b>g</b>")
    expect(plot(page, "attention-map")).to_contain_text("<b>x</b> **y** ![i](")
    expect(plot(page, "attention-map")).to_contain_text("<i>ingr</i>*_*")
    expect(plot(page, "probabilities")).to_contain_text("=<u>0</u> `c`")
    for box, words in (
        ("Node", markup),
        ("Hide these tokens", "</b> **1**"),
        ("Hide these types", "<i>dish</i>*_*"),
    ):
        page.get_by_role("combobox", name=box, exact=True).click()
        expect(page.get_by_role("listbox")).to_contain_text(words)
        page.keyboard.press("Escape")
    for tab, chart in (("Context graph", "context-graph"), ("What mattered", "token-effects")):
        open_tab(page, tab, chart)
        expect(plot(page, chart)).to_contain_text("</b> **1**")
        check()

    page.goto(f"/attention?run={run.id}&node=![i](http://127.0.0.1:9/i)")
    check("'![i](http://127.0.0.1:9/i)'. Close matches: " + markup)
    page.goto(f"/relations?run={run.id}")
    check("predicted <i>dish</i>*_*", "<i>menu</i>*_*")
    page.goto(f"/embeddings?run={run.id}&node=0")
    check(f"Nearest to {markup}", "=<u>1</u> `c`")
    page.goto(f"/runs?run={run.id}")
    expect(plot(page, "confusion")).to_contain_text("=<u>1</u> `c`")

    with page.expect_download() as download:
        page.get_by_role("button", name="Report").click()
    download.value.save_as(tmp_path / "report.html")
    page.context.set_offline(True)
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".js-plotly-plot .main-svg").first).to_be_visible()
    assert page.locator(".js-plotly-plot").count() == page.locator(".plotly-graph-div").count() > 10
    check("hinormer on </script><b>g</b>", "=<u>1</u> `c`", "<i>menu</i>*_*")


def test_a_sweep_fills_in_through_a_refresh_and_its_slider_shows_each_point(page):
    page.goto("/sensitivity")
    page.get_by_role("slider", name="Seeds").press("Home")
    expect(page.get_by_text(re.compile(r"^[56] runs to train"))).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_text(re.compile(r"Training: \d of 6 runs done"))).to_be_visible()
    page.reload()
    expect(plot(page, "point-embedding")).to_be_visible(timeout=180_000)  # it waits for six runs to train
    settle(page)
    sweep = hn.open_experiment(query(page, "sweep"))
    drawn = plot(page, "sensitivity").evaluate("c => Array.from(c._fullData.find(t => t.name == 'validation').y)")
    assert drawn == pytest.approx(sweep.table()["validation_micro_f1"].tolist())

    for key, point in (("End", 5), ("Home", 0)):
        page.get_by_test_id("stMain").get_by_role("slider", name="beta").press(key)
        run = sweep.runs(point)[0]
        expect(page.get_by_role("link", name="See its attention")).to_have_attribute("href", re.compile(run.id))
    expect(plot(page, "point-bias").filter(has_text=re.compile(r"[1-9]"))).to_have_count(0)  # beta is 0

    page.get_by_role("link", name="Compare its points").click()
    expect(page.get_by_text(str(hn.compare(sweep).test("B", "A")))).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="LaTeX").click()
    assert download.value.path().read_text(encoding="utf-8").count(r"\\") == 7


def test_from_an_upload_to_an_explained_prediction_and_on_to_new_rows(page, markup, tmp_path):
    page.goto("/import")
    with page.expect_download() as download:
        page.get_by_role("button", name="One table").click()
    table = pd.read_csv(download.value.path()).rename(columns={"menus": "<b>menu</b> **x**"})
    table.loc[:1, "dish_id"] = markup
    table.to_csv(tmp_path / "my dishes.csv", index=False, sep=";", decimal=",")

    page.locator("input[type=file]").set_input_files(tmp_path / "my dishes.csv")
    expect(page.get_by_text("Choose the column to predict")).to_be_visible()
    page.get_by_role("combobox", name="Predict").fill("cuisine")
    page.get_by_role("option", name="cuisine").click()
    expect(plot(page, "schema")).to_contain_text("<b>menu</b>_**x**")
    expect(page.get_by_role("status").filter(has_text=f"row 3 ('{markup[:40]}")).to_be_visible()
    page.get_by_role("button", name="Import and train").click()
    assert sum(drawn_weights(page)) == pytest.approx(1, abs=1e-4)
    run = hn.open_run(query(page, "run"))
    assert (run.spec.dataset, len(run.graph.target_nodes)) == ("my dishes", 600)

    table[5:8].drop(columns="cuisine").to_csv(tmp_path / "new.csv", index=False)
    page.get_by_role("link", name="predict new rows").click()
    expect(page.get_by_text("Logistic regression on the same columns")).to_be_visible()
    page.locator("input[type=file]").set_input_files(tmp_path / "new.csv")
    expected = run.new_rows(tmp_path / "new.csv").predictions()
    expect(page.get_by_text(f"{expected['name'][0]} is predicted as {expected['prediction'][0]}")).to_be_visible()


def choose(page, box, option):
    page.get_by_role("combobox", name=box).fill(option)
    page.get_by_role("option", name=option, exact=True).click()


@pytest.mark.real_data
def test_from_a_database_to_an_explained_track(page):
    page.goto("/import")
    page.locator("input[type=file]").set_input_files(Path(os.environ["HINORMER_DATA_MIRROR"], "tables/chinook.sqlite"))
    choose(page, "Predict", "Track: GenreId")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("As of when[^-]*Use the box Label as of"))
    choose(page, "Label as of", "Timeless")
    page.get_by_role("button", name="Import and train").click()
    assert sum(drawn_weights(page)) == pytest.approx(1, abs=1e-4)
    row = hn.open_run(query(page, "run")).predictions().set_index("id").loc[query(page, "node")]
    expect(page.get_by_text(f"{row['name']} is predicted as {row['prediction']}")).to_be_visible()
    assert not row["prediction"].isdigit()


def test_edits_of_an_import_survive_other_changes(page, tmp_path):
    count = range(60)
    columns = {"id": count, "price": [n * 7 % 31 / 4 for n in count], "owner_id": [n % 7 + 1 for n in count]}
    pd.DataFrame(columns | {"label": list("abc") * 20, "late": list("xy") * 30}).to_csv(
        tmp_path / "orders.csv", index=False
    )
    pd.DataFrame({"id": range(1, 10), "age": range(30, 39)}).to_csv(tmp_path / "users.csv", index=False)
    page.goto("/import")
    page.locator("input[type=file]").set_input_files([tmp_path / "orders.csv", tmp_path / "users.csv"])
    expect(page.get_by_text("is 'owner_id' a link to the node type 'user'?")).to_be_visible()
    page.get_by_role("button", name="Link it").click()
    expect(plot(page, "schema")).to_contain_text("user")
    settle(page)

    grid = page.locator(".st-key-roles-0 canvas").first
    grid.click(position={"x": 20, "y": 88}, force=True)  # the row of price
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
        page.wait_for_timeout(300)
    page.keyboard.type("categ")
    page.keyboard.press("Enter")
    expect(page.locator(".st-key-roles-0").get_by_test_id("glide-cell-1-1")).to_have_text("category")
    settle(page)
    page.get_by_role("button", name="Rename a node type").click()
    page.get_by_role("textbox", name="New name").fill("Sale")
    page.get_by_role("textbox", name="New name").press("Enter")
    expect(plot(page, "schema")).to_contain_text("sale")
    page.keyboard.press("Escape")

    choose(page, "Predict", "orders: late")
    expect(page.get_by_text("2 classes")).to_be_visible()
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Mapping").click()
    orders = tomllib.loads(download.value.path().read_text(encoding="utf-8"))["tables"][0]
    assert (orders["type"], orders["columns"]["price"], orders["columns"]["owner_id"]["to"]) == (
        "sale",
        "category",
        "user",
    )


def test_an_uploaded_mapping_keeps_its_split(page):
    folder = Path(__file__).parents[1] / "cases" / "decimal-mark"
    page.goto("/import")
    page.locator("input[type=file]").set_input_files([folder / "haus.csv", folder / "haus.toml"])
    page.get_by_role("textbox", name="Name").fill("houses")
    expect(page.get_by_text("105 train, 75 validation, 120 test")).to_be_visible()
    page.get_by_role("button", name="Only import").click()
    expect(page).to_have_url(re.compile("dataset=houses"))
    assert hn.load("houses").target.test.tolist() == hn.from_tables(folder / "haus.toml").target.test.tolist()


def test_streamlit_still_has_each_element_that_the_style_sheet_names(page):
    names = set(re.findall(r'data-testid="(\w+)"', (ASSETS / "app.css").read_text()))
    assert names
    page.goto("/reproduce")
    for name in names:
        expect(page.get_by_test_id(name).first).to_be_attached()


def test_the_lesson_trains_its_own_graph_and_each_step_has_a_link(page):
    page.goto("/learn")
    numbers = page.locator(".st-key-lesson-numbers")
    expect(numbers).to_contain_text("The schema: dish")
    for step in range(2, 10):
        page.get_by_role("button", name="Next").click()
        expect(page.get_by_role("heading", name=re.compile(f"^{step}\\."))).to_be_visible()
        expect(page).to_have_url(re.compile(f"step={step}"))
    page.get_by_text("▶ Play").click()
    run = next(run for run in hn.runs() if run.spec.dataset == "kitchen")
    expect(plot(page, "lesson")).to_contain_text(f"epoch {run.metrics['best_epoch']}:")

    page.goto("/learn?step=8&node=Sashimi")
    logits = run.results.logits[run.graph.target_nodes.ids.index("Sashimi")]
    expect(numbers).to_contain_text(f"logits ({', '.join(f'{value:.2f}' for value in logits)})")
    page.goto("/learn?step=6")
    page.get_by_role("radio", name="GAT", exact=True).click()
    expect(numbers).to_contain_text("all agree on one")


def test_a_notebook_from_the_app_gives_the_runs_scores(page, small, train, tmp_path):
    run = train(small, seed=7, beta=0.3)
    page.goto(f"/runs?run={run.id}")
    with page.expect_download() as download:
        page.get_by_role("button", name="Notebook").click()
    NotebookClient(nbformat.read(download.value.path(), 4), resources={"metadata": {"path": tmp_path}}).execute()
    again = hn.runs()[0]
    assert (again.id != run.id, again.metrics["test"]) == (True, run.metrics["test"])
    assert again.predictions().equals(run.predictions())


def test_on_a_shared_server_only_the_owner_and_the_host_can_delete_a_run(browser, watched, home, small, train):
    train(small).export(home / "sent.zip")
    hn.runs()[0].delete()
    with shared_app(env=watched | {"HINORMER_HOME": str(home)}) as (address, visitors_link, hosts_link):
        ann, bob, host = (browser.new_context(base_url=address).new_page() for _ in range(3))
        assert ann.goto("/runs").status == 403
        ann.get_by_label("Key").fill(visitors_link.partition("=")[2])
        ann.get_by_role("button", name="Enter").click()
        ann.get_by_role("button", name="Import a run").click(timeout=60_000)
        ann.locator("input[type=file]").set_input_files(home / "sent.zip")
        expect(ann.get_by_role("button", name="Delete")).to_be_enabled()
        bob.goto(visitors_link.replace("/?", "/runs?"))
        expect(bob.get_by_role("button", name="Delete").first).to_be_disabled()
        host.goto(hosts_link.replace("/?", "/runs?"))
        host.get_by_role("button", name="Delete").click(timeout=60_000)
        host.get_by_role("button", name="Delete it").click()
        expect(host.get_by_text("No runs yet")).to_be_visible()
        for page in (ann, bob, host):
            page.context.close()
