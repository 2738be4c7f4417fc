"""Nothing that is known only after the label reaches the graph."""

import numpy as np
import pandas as pd
import pytest

from hinormer.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")
START = pd.Timestamp("2024-01-01")


@pytest.fixture
def shop():
    """Those who churn have no order from July on. Lines have no date of their own, and visits are edges."""
    rng = np.random.default_rng(0)
    customers = pd.DataFrame({"customer_id": range(80), "age": rng.random(80), "churn": rng.choice(["yes", "no"], 80)})
    orders = pd.DataFrame({"order_id": range(900), "customer_id": rng.integers(80, size=900), "total": rng.random(900)})
    orders["placed"] = START + pd.to_timedelta(rng.integers(270, size=900), "D")
    orders = orders[(orders["placed"] < "2024-07-01") | (customers["churn"][orders["customer_id"]] == "no").to_numpy()]
    lines = pd.DataFrame({"line_id": range(2000), "order_id": rng.choice(orders["order_id"], 2000)})
    lines = lines.assign(product_id=rng.integers(400, size=2000), quantity=rng.integers(1, 9, 2000))
    visits = pd.DataFrame({"source": rng.integers(80, size=300), "target": rng.integers(80, size=300)})
    visits["at"] = START + pd.to_timedelta(rng.integers(270 * 24, size=300), "h")
    return {"customers": customers, "orders": orders.reset_index(drop=True), "lines": lines, "visits": visits}


VISITS = {f"visits.{end}": {"role": end, "to": "customer"} for end in ("source", "target")}


def cut(shop, order_times, visit_times):
    orders = shop["orders"][shop["orders"]["placed"] < order_times]
    return shop | {
        "orders": orders,
        "lines": shop["lines"][shop["lines"]["order_id"].isin(orders["order_id"])],
        "visits": shop["visits"][shop["visits"]["at"] < visit_times],
    }


@pytest.mark.parametrize("roles", [{}, {"placed": "ignore", "at": "ignore"}])
def test_labels_with_no_time_beside_dated_rows_are_asked_about(built, shop, roles):
    with pytest.raises(
        DataError, match=r"As of when is the label 'churn' meant\?.*'placed' in orders.*--as-of timeless"
    ):
        built(shop, "churn", roles=roles | VISITS)
    assert len(built(shop, "churn", roles=VISITS, as_of="Timeless").graph.nodes("order")) == len(shop["orders"])


def test_a_birthday_raises_no_question(built, shop):
    agents = pd.DataFrame({"agent_id": range(8), "BirthDate": pd.date_range("1980", periods=8)})
    assert (
        "agent"
        in built(
            {"customers": shop["customers"].assign(agent_id=np.arange(80) % 8), "agents": agents}, "churn"
        ).graph.type_names
    )


@pytest.mark.parametrize("when", ["2024-07-01", "1 July 2024", pd.Timestamp("2024-07-01").date()])
def test_as_of_a_date_gives_the_graph_of_tables_cut_by_hand(built, contents, shop, when):
    made = built(shop, "churn", roles=VISITS, as_of=when)
    by_hand = built(cut(shop, "2024-07-01", "2024-07-01"), "churn", roles=VISITS, as_of="timeless")
    assert contents(made.graph) == contents(by_hand.graph)
    assert sum("are hidden" in line for line in made.notices) == 3


def test_a_day_is_known_only_once_it_has_ended(built, shop):
    orders = built(shop, "churn", roles=VISITS, as_of="2024-03-01 18:00").graph.nodes("order")
    assert (
        len(orders)
        == (shop["orders"]["placed"] < "2024-03-01").sum()
        < (shop["orders"]["placed"] <= "2024-03-01").sum()
    )


@pytest.mark.parametrize("options", [{"as_of": "asked"}, {"split": "time:asked"}])
def test_as_of_a_column_cuts_each_customers_rows_at_its_own_time(built, contents, shop, options):
    asked = (START + pd.to_timedelta(np.arange(80) + 100, "D")).to_numpy()
    shop["customers"]["asked"] = asked
    pairs = shop["visits"][["source", "target"]].to_numpy()
    by_hand = cut(shop, asked[shop["orders"]["customer_id"]], asked[pairs].min(1))
    expected = built(by_hand, "churn", roles=VISITS, **options | {"as_of": "timeless"}).graph
    assert contents(built(shop, "churn", roles=VISITS, **options).graph) == contents(expected)


def test_labels_in_a_table_of_their_own_are_dated_by_the_row_that_they_refer_to(built, shop):
    rounds = pd.DataFrame({"round_id": [1, 2], "held": pd.to_datetime(["2024-03-01", "2024-05-01"]), "size": [1.5, 2]})
    labels = shop["customers"][["customer_id", "churn"]].assign(round_id=[1, 2] * 40)
    tables = {
        "labels": labels,
        "rounds": rounds,
        "customers": shop["customers"].drop(columns="churn"),
        "orders": shop["orders"],
    }
    graph, orders = built(tables, "churn", as_of="rounds.held").graph, shop["orders"]
    early = orders["placed"] < rounds["held"].to_numpy()[orders["customer_id"] % 2]
    assert (graph.nodes("order").ids, len(graph.nodes("round"))) == (orders["order_id"][early].astype(str).tolist(), 2)


def test_a_column_with_later_dates_is_left_out(built, shop):
    shop["customers"]["last_order"] = shop["orders"].groupby("customer_id")["placed"].max()
    shop["orders"]["returned"] = (shop["orders"]["placed"] + pd.Timedelta(days=60))[::3]
    said = " ".join(built(shop, "churn", roles=VISITS, as_of="2024-07-01").notices)
    assert all(f"'{name}' is left out (dates later than 2024-07-01)" in said for name in ("last_order", "returned"))


@pytest.mark.parametrize(
    ("when", "message"),
    [("soon", "cannot be as of 'soon'"), ("01/07/2024", "day or the month"), ("age", "needs a date")],
)
def test_a_time_that_is_none_is_refused(built, shop, when, message):
    with pytest.raises(DataError, match=message):
        built(shop, "churn", roles=VISITS, as_of=when)


@pytest.mark.parametrize("table", ["orders", "lines"])
@pytest.mark.parametrize("form", ["words", "more words", "number", "filled"])
def test_a_copy_of_the_label_is_found_in_any_linked_table(built, shop, table, form):
    owner = shop["orders"].set_index("order_id")["customer_id"][shop[table]["order_id"]]
    left = (shop["customers"]["churn"][owner] == "yes").to_numpy()
    shop[table]["copy"] = {
        "words": np.where(left, "closed", "open"),
        "more words": np.where(left, "gone", np.where(owner % 2, "trial", "paying")),
        "number": left * 1,
        "filled": np.where(left, np.arange(len(left)) / 7, np.nan),
    }[form]
    options = {"as_of": "timeless", "roles": VISITS}
    assert f"Table {table}: 'copy' is left out (a copy of the label)." in built(shop, "churn", **options).notices
    role = "category" if "words" in form else "number"
    (line,) = built(shop, "churn", as_of="timeless", roles=VISITS | {"copy": role}).leakage
    assert line.startswith(f"The column 'copy' of {table} alone predicts")


@pytest.mark.parametrize("form", ["number", "filled"])
def test_a_copy_of_the_label_is_found_on_edges(built, shop, form):
    rng = np.random.default_rng(0)
    ratings = pd.DataFrame({"customer_id": rng.integers(80, size=600), "film_id": rng.integers(50, size=600)})
    left = (shop["customers"]["churn"][ratings["customer_id"]] == "yes").to_numpy()
    ratings["stars"] = rng.integers(1, 6, 600)
    ratings["copy"] = left * 1 if form == "number" else np.where(left, rng.random(600), np.nan)
    films = pd.DataFrame({"film_id": range(50), "minutes": rng.random(50)})
    tables = {"customers": shop["customers"], "films": films, "ratings": ratings}
    proposed = built(tables, "churn")
    assert "Table ratings: 'copy' is left out (a copy of the label)." in proposed.notices
    assert {edges.value_names for edges in proposed.graph.edge_types} == {("stars",)}
    (line,) = built(tables, "churn", roles={"copy": "number"}).leakage
    assert line.startswith("The column 'copy' of ratings alone predicts")


def test_a_copy_beside_the_label_under_a_like_name(built, films):
    made = built(films.assign(genre_id=films["genre"].factorize()[0]))
    assert "Table table: 'genre_id' is left out (a copy of the label)." in made.notices


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("columns", [["title", "votes", "genre"], ["director", "price", "genre"], None])
def test_twins_stay_together_however_many(built, films, sides_of, copies, columns):
    table = pd.concat([films[columns or list(films)]] * copies, ignore_index=True)
    assert sides_of(built(table).graph).groupby(table.index % 60).nunique().max() == 1


def test_rows_that_are_alike_by_chance_are_no_twins(built):
    shops = np.random.default_rng(0).integers(40, size=600)
    table = pd.DataFrame({"shop_id": shops, "city": [f"c{n % 15}x" for n in shops], "late": shops % 3 > 0})
    assert built(table, "late").graph.target.groups is None
