"""No prediction and no score depends on anything that came after an example's time."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hinormer as hn
from hinormer.data.database import Database, Field, TimedTable, texts
from hinormer.loader.events.columns import Column
from hinormer.loader.events.contexts import Moments
from hinormer.loader.events.loader import parts_of
from hinormer.loader.events.sources import History, Source
from hinormer.loader.events.summaries import Windows

DAY = 86_400
TIMES = {"customers": "joined", "orders": "ordered_at", "tickets": "created_at"}


def later_rows(tables, time):
    later = {name: tables[name][column] >= time for name, column in TIMES.items()}
    return later | {
        "order_lines": tables["order_lines"]["order_id"].isin(tables["orders"]["order_id"][later["orders"]])
    }


def deleted(tables, time, rng=None):
    return tables | {name: tables[name][~own].reset_index(drop=True) for name, own in later_rows(tables, time).items()}


def scrambled(tables, time, rng):
    """Later rows swap cells, link to other customers and products, and get values that were never seen."""
    changed = {name: table.copy() for name, table in tables.items()}
    for name, own in later_rows(tables, time).items():
        for column in changed[name].columns[1:]:
            cells = rng.permutation(changed[name].loc[own, column].to_numpy())
            if column == "customer_id":
                cells = rng.integers(1, 401, len(cells))
            elif column in ("price", "quantity", "promised_days"):
                cells = cells * 1000
            elif column in ("channel", "topic"):
                cells = np.where(rng.random(len(cells)) < 0.7, "aardvark", cells)
            changed[name].loc[own, column] = cells
    return changed


@settings(max_examples=6)
@given(st.integers(150, 700), st.sampled_from([0, 14.5]), st.sampled_from([deleted, scrambled]), st.integers(0, 99))
def test_deleting_or_scrambling_every_later_row_changes_no_bit(
    leaving_run, spend_run, trees_run, tables, day, hour, change, seed
):
    time = pd.Timestamp("2023-01-01") + pd.Timedelta(days=day, hours=hour)
    changed = change(tables, time, np.random.default_rng(seed))
    for run in (leaving_run, spend_run, trees_run):
        whole, other = run.rank(as_of=time), run.rank(changed, as_of=time)
        assert len(whole) > 20
        assert whole.results.logits.tobytes() == other.results.logits.tobytes()
        assert whole.predictions(20).equals(other.predictions(20))


def test_the_check_would_see_a_change_to_one_earlier_day(leaving_run, tables):
    time = pd.Timestamp("2024-03-01")
    earlier = scrambled(tables, time - pd.Timedelta(days=1), np.random.default_rng(0))
    first, second = (leaving_run.rank(own, as_of=time).results.logits for own in (tables, earlier))
    assert first.tobytes() != second.tobytes()


def test_a_stored_prediction_is_that_of_tables_which_end_at_its_time(leaving_run, tables):
    stored = leaving_run.predictions().query("split == 'test'")
    stored = stored[stored["time"] == stored["time"].min()].set_index("id")
    time = stored["time"].iloc[0]
    again = leaving_run.rank(deleted(tables, time), as_of=time).predictions().set_index("id")
    assert again["P(yes)"][stored.index].to_numpy() == pytest.approx(stored["P(yes)"].to_numpy(), abs=1e-5)


def as_file(graph):
    target = graph.target
    table = pd.DataFrame({"id": graph.own_ids(range(len(target.labels))), "label": target.labels[:, 1].astype(int)})
    table["time"] = pd.to_datetime(target.examples.times, unit="s")
    return table[table["time"] < "2024-08-01"]


@pytest.mark.parametrize("model", ["hinormer", "trees"])
def test_cutting_the_database_at_the_last_example_changes_no_score(model, leaving, tables, imported, fit):
    examples = as_file(leaving)
    sources = tables, deleted(tables, examples["time"].max())
    assert len(sources[1]["orders"]) < 0.9 * len(tables["orders"])
    whole, cut = (fit(hn.forecast(imported(own), "customer_id", examples, days=30), model) for own in sources)
    assert whole.results.logits.tobytes() == cut.results.logits.tobytes()
    for key in ("train", "validation", "test", "trees", "last_time", "backtest"):
        assert whole.metrics[key] == cut.metrics[key]


def test_nothing_is_fitted_to_the_test_period_and_a_frozen_test_sees_none_of_it(leaving, shop, tables, imported, fit):
    examples = as_file(leaving)
    first = hn.forecast(shop, "customer_id", examples, days=30, frozen=True)
    start = pd.Timestamp(first.target.examples.frozen, unit="s")
    flipped = examples.assign(label=examples["label"].where(examples["time"] < start, 1 - examples["label"]))
    changed = imported(scrambled(tables, start, np.random.default_rng(0)))
    runs = fit(first), fit(hn.forecast(changed, "customer_id", flipped, days=30, frozen=True))
    assert runs[0].results.logits.tobytes() == runs[1].results.logits.tobytes()
    assert runs[0].metrics["test"]["auroc"] == pytest.approx(1 - runs[1].metrics["test"]["auroc"])
    assert "frozen" in runs[0].task.remarks(runs[0].metrics)[0]


def test_an_earlier_label_is_seen_only_once_its_window_has_closed(shop, leaving):
    graph = hn.forecast(shop, "customer_id", as_file(leaving), days=30)
    database, examples, _ = parts_of(graph)
    history = History(database, Source("earlier label", ("customer_id",)), examples.rows, examples.times)
    same = examples.rows[:, None] == examples.rows
    assert (
        (history.end - history.start) == (same & (examples.times + 30 * DAY <= examples.times[:, None])).sum(1)
    ).all()


@given(
    st.lists(st.tuples(st.integers(-1, 2), st.integers(0, 9), st.integers(-3, 3)), min_size=1, max_size=40),
    st.booleans(),
)
def test_windows_are_what_a_loop_finds_and_a_date_is_known_once_its_day_ends(rows, dates_only):
    owners, days, amounts = map(np.array, zip(*rows, strict=True))
    fields = [Field("who", "key", owners, to="thing"), Field("amount", "number", amounts.astype(float))]
    events = TimedTable("event", "events", texts([*map(str, days)]), fields, times=days * float(DAY))
    events = replace(events, delay=DAY if dates_only else 1e-3)
    database = Database([TimedTable("thing", "", texts(["a", "b", "c"])), events])
    entities, times = (each.ravel() for each in np.meshgrid([-1, 0, 1, 2], np.arange(0, 11, 0.5)))
    history = History(database, Source("event", ("who",), windows=(2.0 * DAY,)), entities, times * DAY)
    column, windows = Column("event", (), "amount", "number", limits=(-3, 3)), Windows(history)
    means = windows.means(column.encode(database, history.values(column)))
    for place, (entity, time) in enumerate(zip(entities, times, strict=True)):
        known = (owners == entity) & (entity >= 0) & (days + 1 <= time if dates_only else days < time)
        recent = known & (days + 1 > time - 2 if dates_only else days >= time - 2)
        assert np.expm1(windows.counts()[:, place]) == pytest.approx([recent.sum(), known.sum()], abs=1e-4)
        assert np.sinh(windows.sums(column)[0, place]) == pytest.approx(amounts[recent].sum(), abs=1e-4)
        latest = amounts[known][np.argsort(days[known], kind="stable")][-3:]
        assert means[1, place] == pytest.approx(latest.mean() if len(latest) else np.nan, abs=1e-5, nan_ok=True)


def test_a_prediction_does_not_depend_on_the_other_examples_or_on_the_memory_budget(leaving_run, leaving, fit):
    model, stored = leaving_run.results.model, leaving_run.results.logits
    database, _, moments = parts_of(leaving)
    alone = Moments(*(each[[700]] for each in vars(moments).values()))
    with torch.no_grad():
        (batch,) = model.batches_of(model.loader.contexts_at(database, alone))
        assert model(batch).logits[0].numpy() == pytest.approx(stored[700], abs=1e-5)

    small = fit(leaving, memory_budget=2e-4)
    assert small.results.model.loader.capacity < len(leaving.target.train) / 2
    assert small.explain_index(700).logits == pytest.approx(small.results.logits[700], abs=1e-5)
    assert small.metrics["test"]["auroc"] > 0.7
