"""Times in the schema, and the examples that a question or a file makes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hinormer as hn
from hinormer.api import ask
from hinormer.data.storage import graph_path, read_graph, save_graph
from hinormer.errors import DataError

DAY = pd.Timedelta(days=1)


def examples_of(graph):
    target = graph.target
    table = {"id": graph.own_ids(range(len(target.labels))), "time": pd.to_datetime(target.examples.times, unit="s")}
    return pd.DataFrame(table | {"label": target.labels[:, -1].astype(float)}).astype({"id": int})


def test_each_table_is_dated_by_its_event_and_not_by_a_birthday(shop, tables):
    sources = {table.title: table.time_source for table in shop.database.tables}
    assert sources == {
        "customers": "joined", "products": "", "orders": "ordered_at", "order_lines": "orders.ordered_at",
        "tickets": "created_at",
    }  # fmt: skip
    lines = tables["order_lines"].merge(tables["orders"], how="left")
    assert (pd.to_datetime(shop.database["order_line"].times, unit="s") == lines["ordered_at"]).all()
    assert (pd.to_datetime(shop.nodes("order").times, unit="s") == tables["orders"]["ordered_at"]).all()


def test_a_proposed_time_can_be_changed_or_taken_away(tables, imported):
    orders = tables["orders"].assign(paid_at=tables["orders"]["ordered_at"] + DAY)
    database = imported(tables | {"orders": orders}, times=["paid_at", "customers."]).database
    assert [database[name].time_source for name in ("order", "customer")] == ["paid_at", ""]


def test_a_date_of_leaving_does_not_date_a_customer(tables, imported):
    last = tables["orders"].groupby("customer_id")["ordered_at"].max().to_numpy()
    database = imported(tables | {"customers": tables["customers"].drop(columns="joined").assign(gone=last)}).database
    assert database["customer"].times is None


def test_rows_do_not_take_the_day_that_their_customer_joined(tables, imported):
    notes = pd.DataFrame({"customer_id": np.arange(900) % 300 + 1, "stars": np.arange(900) % 7 / 2})
    source = imported(tables | {"reviews": notes})
    assert source.database["review"].times is None
    assert any("reviews is left out: it has no time" in line for line in ask(source, "customer_id", days=30).notices)
    with pytest.raises(DataError, match=r"reviews has no time.*Ask about orders"):
        ask(source, "customer_id", days=30, table="reviews")


def test_a_whole_amount_beside_a_key_and_a_date_is_a_number(tables, imported):
    visits = tables["orders"][["customer_id", "ordered_at", "promised_days"]]
    database = imported({"customers": tables["customers"], "visits": visits}).database
    assert database["visit"].field("promised_days").kind == "number"


@settings(max_examples=8)
@given(
    st.sampled_from([("any", None), ("none", None), ("count", None), ("count", 2), ("sum", None), ("mean", 9)]),
    st.sampled_from([7, 30, 45.5]),
    st.sampled_from([None, "channel = web", "quantity >= 2", "products.category != tea"]),
)
def test_labels_are_what_pandas_finds(shop, tables, asked, days, where):
    measure, above = asked
    column = "quantity * price" if measure in ("sum", "mean") else None
    question = {"measure": measure, "table": "order_lines", "column": column, "above": above, "where": where}
    found = examples_of(ask(shop, "customer_id", days=days, every=60, **question).graph)
    lines = tables["order_lines"].merge(tables["orders"]).merge(tables["products"])
    query = {None: "price > 0", "channel = web": "channel == 'web'", "products.category != tea": "category != 'tea'"}
    lines = lines.query(query.get(where, where)).eval("amount = quantity * price")
    for time, own in found.groupby("time"):
        window = lines[(lines["ordered_at"] >= time) & (lines["ordered_at"] < time + days * DAY)]
        how = measure if column else "count"
        expected = window.groupby("customer_id")["amount"].agg(how).reindex(own["id"]).fillna(0).to_numpy()
        expected = {"any": expected > 0, "none": expected == 0}.get(
            measure, expected if above is None else expected > above
        )
        assert own["label"].to_numpy() == pytest.approx(expected.astype(float), rel=1e-5)


def test_it_asks_about_those_who_were_active_and_closes_each_window(shop, tables):
    graph = ask(shop, "customer_id", days=30, active_days=20).graph
    found, target = examples_of(graph), graph.target
    seen = [
        (tables["orders"], "ordered_at", 0),
        (tables["tickets"], "created_at", 0),
        (tables["customers"], "joined", 1),
    ]
    for time, own in found.groupby("time"):
        active = (t["customer_id"][(t[c] + d * DAY).between(time - 20 * DAY, time, "right")] for t, c, d in seen)
        assert set(own["id"]) == set(pd.concat(active))
    times = [found["time"][nodes] for nodes in (target.train, target.validation, target.test)]
    assert times[0].max() + 30 * DAY <= times[1].min()
    assert times[1].max() + 30 * DAY <= times[2].min()
    assert times[2].max() + 30 * DAY <= tables["orders"]["ordered_at"].max()
    over_time = hn.examples_over_time(graph)
    assert over_time["examples"].sum() == len(target.labelled)
    assert np.average(over_time["share of yes"], weights=over_time["examples"]) == pytest.approx(
        found["label"][target.labelled].mean()
    )


def test_an_entity_needs_no_table_of_its_own(tables, imported):
    sales = tables["orders"][["ordered_at", "promised_days", "channel"]].assign(till=lambda t: t.index % 9 / 2)
    for column, count in (("channel", 3), ("till", 9)):
        graph = ask(imported(sales), column, days=7, measure="count").graph
        assert len(set(graph.target.examples.rows)) == count


def test_a_stray_date_does_not_stretch_the_history(tables, imported, leaving):
    orders = tables["orders"].copy()
    orders.loc[5, "ordered_at"] = pd.Timestamp("2099-01-01")
    graph = ask(imported(tables | {"orders": orders}), "customer_id", days=30).graph
    assert graph.target.examples.times.max() == leaving.target.examples.times.max()


def test_columns_that_are_overwritten_are_left_out_and_honest_ones_kept(shop, tables, imported):
    asked = ask(shop, "customer_id", days=30, measure="none")
    assert [name for _, name in asked.graph.target.examples.left_out] == ["lifetime_total", "status"]
    assert sum("seems to be overwritten" in line for line in asked.notices) == 2
    kept = ask(shop, "customer_id", days=30, measure="none", keep="customers.status", ignore="plan").graph
    assert [name for _, name in kept.target.examples.left_out] == ["lifetime_total", "plan"]

    # Under a name that warns of nothing, and in a table of its own.
    accounts = tables["customers"][["customer_id"]].assign(flag=tables["customers"]["status"])
    moved = tables | {"customers": tables["customers"].drop(columns=["status", "lifetime_total"]), "profiles": accounts}
    assert [*ask(imported(moved), "customer_id", days=30).graph.target.examples.left_out] == [("profile", "flag")]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"where": "promised_days > 99"}, "no examples, since no row of orders has promised_days > 99"),
        ({"measure": "count", "above": 1000}, "examples have one answer, 'no'"),
        ({"days": 900}, "900 days is too long for the history of orders, which spans 729 days.*at most 182 days"),
        ({"table": "products"}, "products has no time"),
        ({"days": 0}, "above 0"),
        ({"days": None}, "how many days"),
        ({"measure": "sum"}, "needs a column"),
        ({"measure": "sum", "column": "channel"}, "holds no numbers"),
        ({"where": "channel = wbe"}, "Did you mean 'web'"),
        ({"where": "channel"}, "Cannot read the filter"),
        ({"every": 1e-6}, "would make over"),
        ({"entity": "custmer_id"}, "Did you mean 'customer_id'"),
    ],
)
def test_a_question_that_cannot_be_answered_gets_one_clear_message(shop, question, message):
    with pytest.raises(DataError, match=message):
        hn.forecast(shop, **{"entity": "customer_id", "days": 30} | question)


def test_tables_with_no_time_get_one_clear_message(tables, imported):
    undated = {name: tables[name] for name in ("order_lines", "products")}
    with pytest.raises(DataError, match="has no table with a time"):
        hn.forecast(imported(undated), "product_id", days=30)


def test_a_file_gives_the_same_examples_and_keeps_its_own_split(shop, leaving, tmp_path):
    listed, target = examples_of(leaving), leaving.target
    for name in ("train", "validation", "test"):
        listed.loc[getattr(target, name), "split"] = name
    listed.dropna().to_csv(tmp_path / "examples.csv", index=False)
    graph = hn.forecast(shop, "customer_id", tmp_path / "examples.csv")
    assert list(graph.target.classes) == ["0", "1"]
    assert examples_of(graph).equals(listed.dropna().drop(columns="split").reset_index(drop=True))
    assert len(graph.target.validation) == len(target.validation)
    assert "earlier label" not in graph.database  # nothing says when one is known

    longer = hn.forecast(shop, "customer_id", listed.dropna(), days=90).target
    assert longer.examples.times[longer.train].max() + 90 * 86_400 <= longer.examples.times[longer.validation].min()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="time"), "has no column 'time'"),
        (lambda t: t.assign(id=t["id"] + 10_000), "most of these ids name no customer"),
        (lambda t: t.assign(label=1), "one answer"),
        (lambda t: t.assign(label=None), "no examples"),
        (lambda t: t.assign(split=np.resize(["train", "test"], len(t))), "split is not by time"),
        (lambda t: t[t["time"] == t["time"].max()], "too close in time"),
        (lambda t: pd.concat([t, t[:1]], ignore_index=True), "an earlier example has this id and time"),
    ],
)
def test_a_faulty_file_of_examples_gets_one_clear_message(shop, leaving, change, message):
    with pytest.raises(DataError, match=message):
        hn.forecast(shop, "customer_id", change(examples_of(leaving)))


def test_a_forecast_is_stored_whole(leaving):
    stored = read_graph(graph_path(data_hash := save_graph(leaving)))
    assert save_graph(stored) == data_hash
    assert stored.target.examples.question == leaving.target.examples.question
    assert stored.database["customer"].names == leaving.database["customer"].names


def test_an_import_may_take_the_name_of_the_built_in_shop(home, tables, imported):
    assert len(hn.load("shop").database["customer"]) == 1500
    imported(tables, name="shop")
    assert len(hn.load("Shop").database["customer"]) == 400
