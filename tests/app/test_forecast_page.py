"""The Forecast page: its logic, and the whole way from an upload to a reason in the system's Chromium."""

import os
import re
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

import hinormer as hn
from app.server import workers
from benchmarks.browser import chromium, find_chromium, plot, served_app, settle

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.filterwarnings("ignore::hinormer.errors.ImportNotice")


def visit(page, **query):
    app = AppTest.from_file(ROOT / "app" / "main.py", default_timeout=60)
    app.query_params.update(query)
    return checked(app.switch_page(f"../pages/{page}.py").run())


def checked(app):
    assert not app.exception
    return app


def words(app):
    return " ".join(element.proto.body for element in app.get("html") if "hn-" in element.proto.body[:20])


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def test_a_question_is_previewed_and_every_page_draws_its_run(home, monkeypatch, markup):
    monkeypatch.setattr(workers, "ensure", lambda kind: None)
    tables = hn.shop_tables(200)
    tables["customers"]["name"] = markup + tables["customers"]["customer_id"].astype(str)
    hn.from_tables(tables, label="", name="mine")
    app = visit("forecast", database="mine")
    assert "For each customer, in the next 30 days: will there be no row in orders?" in words(app)
    assert "lifetime_total" in words(app)
    labelled(app.selectbox, "Only rows whose").set_value("channel").run()
    assert "with channel = app?" in words(checked(app))
    labelled(app.text_input, "in the next days").set_value("400").run()
    assert "too long for the history" in words(checked(app))

    graph = hn.forecast("mine", "customer_id", name="spend", days=30, measure="sum", column="promised_days")
    for model, settings in (("hinormer", {"epochs": 1, "members": 1}), ("trees", {"trees": 10})):
        run = hn.train(graph, model, progress=False, **settings)
        for page in ("forecast", "attention", "runs", "embeddings", "train", *["relations"] * (model == "hinormer")):
            app = visit(page, run=run.id, dataset="spend")
            assert app.get("plotly_chart"), page
            assert "hn-notice error" not in words(app), page
            assert markup not in words(app)
    for page in ("data", "sensitivity", "search", "compare"):
        assert "hn-notice error" not in words(visit(page, dataset="spend"))


@pytest.mark.browser
@pytest.mark.real_data
def test_from_the_retail_zip_to_one_customers_reasons(home):
    if not find_chromium():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    with served_app() as (address, _), chromium() as browser:
        page = browser.new_page(base_url=address, viewport={"width": 1440, "height": 1500})
        page.set_default_timeout(patience := 180_000)
        page.goto("/forecast")
        upload = page.locator("input[type=file]").first
        upload.set_input_files(Path(os.environ["HINORMER_DATA_MIRROR"]) / "tables" / "online-retail.zip")
        expect(page.get_by_text("will there be no row in online-retail?")).to_be_visible(timeout=patience)
        expect(plot(page, "examples-over-time")).to_be_visible(timeout=patience)
        settle(page)
        page.get_by_role("button", name="Train this forecast").click()

        summary = page.locator(".st-key-summary")
        expect(summary).to_contain_text(
            re.compile(r"For customer \d+ on 2011-12-10, the probability"), timeout=patience
        )
        expect(summary).to_contain_text(re.compile(r"invoices? \d+ days ago|invoices? in the last"))
        expect(plot(page, "timeline").locator(".point").first).to_be_visible(timeout=patience)
        expect(plot(page, "reasons")).to_be_visible(timeout=patience)

        settle(page)
        page.get_by_role("combobox", name="What if these events").click()
        page.get_by_role("option", name=re.compile(r"^invoice ")).first.click(timeout=30_000)
        expect(page.get_by_text(re.compile(r"Without invoice .*\d, the probability"))).to_be_visible(timeout=patience)
        page.keyboard.press("Escape")
        with page.expect_download() as download:
            page.get_by_role("button", name="All as CSV").click()
        assert pd.read_csv(download.value.path())["reason 1"].notna().mean() > 0.99
        page.get_by_role("tab", name="Back-test").click()
        expect(plot(page, "backtest")).to_be_visible(timeout=patience)
        assert page.get_by_test_id("stException").all_inner_texts() == []
