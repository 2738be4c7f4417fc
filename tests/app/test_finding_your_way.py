"""The app shows, and acts on, the thing that is meant. In Chromium, at a laptop's size."""

import re
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

import hinormer as hn
from app.workers import queue
from app.workers.loop import worker_lock
from benchmarks import walk
from benchmarks.browser import TICKED, open_page, plot, served_app, settle, tick
from hinormer.workspace import ExperimentFolder, RunFolder

pytestmark = pytest.mark.browser
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def app(browser, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HINORMER_HOME", str(tmp_path_factory.mktemp("way")))
        walk.fill_workspace()
        with served_app() as served:
            yield served


@pytest.fixture
def context(browser, app):
    """Whatever a test deletes is put back, and whatever it starts is removed."""
    before = {kind: {folder.id for folder in kind.listed()} for kind in (ExperimentFolder, RunFolder)}
    context = browser.new_context(base_url=app[0], viewport={"width": 1280, "height": 800})
    context.set_default_timeout(60_000)
    yield context
    assert [page.get_by_test_id("stException").all_inner_texts() for page in context.pages] == [[]] * len(context.pages)
    context.close()
    for kind, ids in before.items():
        for name in ids:
            kind.restore(name)
        for folder in kind.listed():
            if folder.id not in ids:
                folder.delete()


@pytest.fixture
def page(context):
    return context.new_page()


@pytest.fixture
def held(app, context):
    """No worker can take up a job, so all that is started stays queued."""
    with worker_lock("training").acquire(blocking=True), worker_lock("experiments").acquire(blocking=True):
        yield
        for job in (*queue.waiting(RunFolder), *queue.waiting(ExperimentFolder)):
            job.cancel()


def throttle(page):
    page.context.new_cdp_session(page).send("Emulation.setCPUThrottlingRate", {"rate": 4})


def query(page, key):
    return parse_qs(urlsplit(page.url).query).get(key, [None])[0]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def shows(page, key, job_id):
    expect(page.locator(".hn-subject")).to_have_attribute("data-id", job_id)
    expect(page).to_have_url(re.compile(f"{key}={job_id}"))
    settle(page)


def of_kind(kind):
    return [each for each in hn.list_experiments() if each.plan.kind == kind]


def test_deleting_closes_its_dialog_takes_nothing_else_and_can_be_undone(page):
    doomed, other = of_kind("sweep")
    page.goto("/sensitivity")
    shows(page, "sweep", doomed.id)
    throttle(page)
    button(page, "Delete").click()
    button(page, "Delete it").dblclick()
    expect(page.locator(".st-key-gone")).to_contain_text(f"({doomed.id}) was deleted")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert [each.id for each in of_kind("sweep")] == [other.id]
    page.reload()
    button(page, "Undo").click()
    shows(page, "sweep", doomed.id)


def test_after_back_the_ticked_run_is_the_one_that_is_deleted(page):
    _, first, second, *_ = hn.runs()
    page.goto("/runs?run=gone")
    expect(page.get_by_text("There is no run 'gone'")).to_be_visible()
    expect(page.locator(".hn-subject")).to_have_count(0)
    for row, run in ((1, first), (2, second)):
        tick(page, row)
        shows(page, "run", run.id)
    page.go_back()
    shows(page, "run", first.id)
    expect(page.locator(TICKED)).to_have_text([first.name])
    button(page, "Delete").click()
    button(page, "Delete it").click()
    expect(page.locator(".st-key-gone")).to_contain_text(first.id)
    expect(page.locator(TICKED)).to_have_count(0)
    assert (first.folder.path.exists(), second.folder.path.exists()) == (False, True)


def test_a_search_that_was_deleted_elsewhere_trains_nothing(page, held):
    doomed, count = of_kind("search")[0], len(hn.runs())
    page.goto("/search")
    shows(page, "search", doomed.id)
    doomed.folder.discard()
    button(page, "Train with the best").click()
    expect(page.get_by_text(f"({doomed.id}) was deleted")).to_be_visible()
    assert len(hn.runs()) == count


def test_a_second_sweep_stays_on_screen_in_a_slow_browser(page, held):
    page.goto("/sensitivity?seeds=1")
    button(page, "Start").click()
    expect(page.get_by_text("Training: 0 of 6 runs done")).to_be_visible()
    first = query(page, "sweep")
    throttle(page)
    page.get_by_role("slider", name="Seeds").press("ArrowRight")
    button(page, "Start").click()
    expect(page.get_by_text("Training: 0 of 12 runs done")).to_be_visible()
    page.wait_for_timeout(3000)
    shows(page, "sweep", second := of_kind("sweep")[0].id)
    assert second != first


def test_the_form_shows_the_run_and_each_run_is_queued_once(page, held):
    count = len(hn.runs())
    page.goto("/train?set.lr=0.0123")
    button(page, "Train").click()
    expect(page.get_by_text("is queued")).to_be_visible()
    throttle(page)
    page.get_by_role("textbox", name="Seed").fill("-5")
    button(page, "Train").click()
    expect(page.get_by_text("The seed must be a whole number")).to_be_visible()
    page.get_by_role("textbox", name="Seed").fill("5")
    page.keyboard.press("Enter")
    button(page, "Train").dblclick()
    expect(page.get_by_text(re.compile("seed 5.*is queued"))).to_be_in_viewport()
    shows(page, "run", (run := hn.runs()[0]).id)
    assert (len(hn.runs()), run.spec.seed, run.spec.overrides) == (count + 2, 5, {"lr": 0.0123})
    open_page(page, "runs")
    shows(page, "run", run.id)
    run.cancel()
    expect(page.locator("[role=grid] tr[aria-selected=true]")).to_contain_text("stopped")
    page.goto(f"/train?run={run.id}")
    expect(page.get_by_text("hinormer train demo --seed 5 --set lr=0.0123")).to_be_attached()
    expect(page.get_by_text("These are the settings of the run above.")).to_be_attached()


def test_back_a_reload_and_the_bar_give_the_same_view_and_downloads_name_it(page):
    run = hn.runs()[1]
    page.goto(f"/relations?run={run.id}")
    head = page.get_by_role("radiogroup", name="Head").get_by_role("radio")
    for number in (1, 2):
        head.nth(number).click()
        expect(page).to_have_url(re.compile(f"head={number}"))
    for move in (page.go_back, page.reload, lambda: (open_page(page, "home"), open_page(page, "relations"))):
        move()
        expect(head.nth(1)).to_be_checked()
        shows(page, "run", run.id)
        assert query(page, "head") == "1"
    with page.expect_download() as download:
        page.locator(".st-key-downloads-relation-bias").get_by_role("button", name="CSV").click()
    assert download.value.suggested_filename == f"{run.id}_relation-bias_layer-1_head-1.csv"


def test_the_first_click_below_a_list_is_not_lost(page, held):
    page.goto("/reproduce?datasets=demo&seeds=1")
    for model in ("gcn", "gat"):
        page.get_by_role("combobox", name="Models").fill(model)
        page.get_by_role("option", name=model, exact=True).click()
        expect(page).to_have_url(re.compile(f"models={model}"))
    page.keyboard.press("Escape")
    settle(page)
    button(page, "Start").scroll_into_view_if_needed()
    before = button(page, "Start").bounding_box()
    page.evaluate("document.activeElement.blur()")
    page.wait_for_timeout(300)
    assert button(page, "Start").bounding_box() == before


def test_a_click_on_a_point_chooses_its_node(page):
    run = hn.runs()[0]
    page.goto(f"/embeddings?run={run.id}&layout=pca")
    (chart := plot(page, "embedding-layer-1")).locator(".nsewdrag").wait_for()
    settle(page)
    point, box = run.layout("pca").sort_values("x").iloc[0], chart.locator(".nsewdrag").bounding_box()
    x, y = chart.evaluate(
        "(c, p) => [c._fullLayout.xaxis.l2p(p[0]), c._fullLayout.yaxis.l2p(p[1])]",
        [float(point["x"]), float(point["y"])],
    )
    page.mouse.move(box["x"] + x, box["y"] + y)
    expect(chart.locator(".hovertext")).to_contain_text(point["name"])
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text(f"Nearest to {point['name']}")).to_be_in_viewport()
    assert query(page, "node") == point["id"]


def test_a_run_is_renamed_and_found_by_its_note(page):
    run = hn.runs()[3]
    page.goto(f"/runs?run={run.id}")
    button(page, "Rename").click()
    page.get_by_role("textbox", name="Name").fill("**Mine**")
    hn.runs()[0].rename(note="changed elsewhere, which must not close the dialog")
    page.wait_for_timeout(2500)
    page.get_by_role("textbox", name="Note").fill("for Tuesday")
    button(page, "Save").click()
    expect(page.get_by_role("heading", name="**Mine** has finished")).to_be_visible()
    page.goto(f"/runs?run={run.id}&filter=tuesday")
    expect(page.get_by_text(f"1 of {len(hn.runs())} runs match.")).to_be_visible()


def test_a_meta_path_is_sent_once_and_the_next_page_is_drawn(page, held):
    errors, count = [], len(hn.runs())
    page.on("pageerror", lambda error: errors.append(error))
    page.goto("/metapaths?path=dish-menu-dish")
    button(page, "Train with it").wait_for()
    throttle(page)
    button(page, "Train with it").click(click_count=2, delay=150)
    expect(page.get_by_text("is queued")).to_be_visible()
    page.wait_for_timeout(2000)
    shows(page, "run", hn.runs()[0].id)
    assert (errors, len(hn.runs())) == ([], count + 1)


def test_the_lessons_equations_and_diagram_fit_narrow_screens(page, held):
    page.goto("/learn")
    for step in range(1, 10):
        page.get_by_role("radio", name=str(step), exact=True).click()
        page.get_by_role("heading", name=re.compile(f"^{step}\\.")).wait_for()
        for width in (960, 390):
            page.set_viewport_size({"width": width, "height": 800})
            for part in (".katex-display", ".hn-diagram"):
                assert page.locator(part).last.evaluate("e => e.scrollWidth - e.clientWidth") <= 2, (step, width, part)


def test_a_tables_toolbar_covers_no_button(page):
    page.goto("/runs")
    page.get_by_test_id("stDataFrame").first.hover()
    toolbar = page.get_by_test_id("stDataFrame").first.get_by_test_id("stElementToolbar").bounding_box()
    for name in ("Import a run", "Delete"):
        box = page.get_by_role("button", name=name).first.bounding_box()
        assert box["x"] + box["width"] < toolbar["x"] or box["y"] > toolbar["y"] + toolbar["height"]


def test_a_queued_run_outlives_its_worker_with_no_one_looking(app, context, wait_for):
    (worker,) = (child for child in app[1].children() if "training" in child.cmdline())
    worker.kill()
    run = hn.Run(queue.submit(hn.runs()[0].spec))
    wait_for(lambda: run.status == "finished" and not queue.waiting(RunFolder))


def test_a_random_walk_in_two_tabs(context):
    """`python -m benchmarks.walk` goes ten times as far."""
    assert walk.walk(context, 30, seed=0).keys() >= {"page", "choose", "back", "delete"}
