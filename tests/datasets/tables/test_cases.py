"""Small inputs that each stand for a kind of fault. They are invented."""

from pathlib import Path

import pandas as pd
import pytest

import hinormer as hn

CASES = Path(__file__).parents[2] / "cases"
pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def counts(graph):
    return {nodes.name: len(nodes) for nodes in graph.node_types}


def written(case, file, *columns):
    table = pd.read_csv(CASES / case / file, dtype=str)[list(columns)].dropna()
    return sorted(table.itertuples(index=False, name=None))


@pytest.mark.parametrize(
    ("case", "label", "nodes", "relation", "source"),
    [
        ("own-rows", "churn", {"user": 30, "shop": 5}, "shop", ("users.csv", "user_id", "shop_id")),
        ("camel-case", "podium", {"result": 30, "driver": 5}, "driver", ("results.csv", "resultId", "driverId")),
        ("null-key", "churn", {"user": 30, "shop": 5}, "shop", ("users.csv", "user_id", "shop_id")),
        ("empty-table", "churn", {"user": 30, "shop": 5}, "shop", ("users.csv", "user_id", "shop_id")),
        *(
            ("integer-links", "churn", {"employee": 30, "merchant": 7}, name, ("staff.csv", "employee_id", name))
            for name in ("reports_to", "merchant")
        ),
    ],
)
def test_a_key_links_what_was_written(built, edges, case, label, nodes, relation, source):
    graph = built(CASES / case, label).graph
    assert (counts(graph), edges(graph, relation)) == (nodes, written(case, *source))


def test_a_key_with_a_point_and_a_zero(built, edges):
    graph = built(CASES / "float-key", "churn").graph
    expected = [
        (user, shop.removesuffix(".0")) for user, shop in written("float-key", "users.csv", "user_id", "shop_id")
    ]
    assert (edges(graph, "shop"), graph.nodes("shop").features.shape) == (expected, (5, 1))


def test_a_key_over_two_columns(built, edges):
    graph = built(CASES / "two-column-key", "churn").graph
    rows = written("two-column-key", "staff.csv", "staff_id", "store_id", "dept_id")
    assert edges(graph, "dept") == [(staff, f"{store}/{dept}") for staff, store, dept in rows]
    assert counts(graph) == {"staff": 30, "dept": 6, "store": 2}


def test_an_index_that_holds_the_ids(built):
    graph = built(CASES / "index-ids", "topic").graph
    topics = graph.target.labels.argmax(1)[graph.edge_types[0].pairs]
    assert (topics[0] == topics[1]).tolist() == [True] * 28


def test_vectors_and_durations_are_features(built):
    items = built(CASES / "vectors", "kind").graph
    vectors = pd.DataFrame(pd.read_parquet(CASES / "vectors" / "items.parquet")["embedding"].tolist())
    assert items.target_nodes.features == pytest.approx(
        ((vectors - vectors.mean()) / vectors.std(ddof=0)).to_numpy(), abs=1e-5
    )
    waits = pd.read_parquet(CASES / "duration" / "users.parquet")["wait"]
    (feature,) = built(CASES / "duration", "churn").graph.target_nodes.features.T
    assert (items.edge_count, feature.argsort().tolist()) == (0, waits.argsort().tolist())


def test_a_stray_quote(built):
    made = built(CASES / "stray-quotes", "label")
    assert (len(made.graph.target_nodes), made.graph.target_nodes.names[3]) == (30, '"Weird film')
    assert any("row 5" in line and "quote" in line for line in made.notices)


def test_parts_and_an_empty_table(built):
    assert counts(built(CASES / "parquet-parts" / "users", "churn").graph) == {"user": 30, "shop": 5}
    assert "follows.csv has no rows, and is skipped." in built(CASES / "empty-table", "churn").notices


@pytest.mark.parametrize(
    ("file", "roles"), [("named", {}), ("numbered", {}), ("numbered", {"user": "source", "movie": "target"})]
)
def test_two_columns_of_things(built, edges, file, roles):
    table = pd.read_csv(CASES / "likes" / f"{file}.csv", dtype=str)
    graph = built(CASES / "likes" / f"{file}.csv", "", roles=roles).graph
    assert counts(graph) == table.nunique().to_dict()
    assert edges(graph, file) == sorted({*table.itertuples(index=False, name=None)})


def test_half_the_rows_are_twins(built, sides_of):
    table, made = pd.read_csv(CASES / "repeats" / "orders.csv"), built(CASES / "repeats", "late")
    assert table.assign(side=sides_of(made.graph)).groupby(list(table))["side"].nunique().max() == 1
    assert any("200 rows the same as an earlier one" in line for line in made.notices)


def test_a_panel_is_cut_by_each_rows_own_time(built, sides_of):
    sides = sides_of(built(CASES / "panel", "late", id="customer_id", split="time:month").graph)
    months = pd.read_csv(CASES / "panel" / "months.csv")["month"].groupby(sides)
    assert months.max()[0] < months.min()[1] <= months.max()[1] < months.min()[2]
    assert (months.size() / len(sides)).tolist() == pytest.approx([0.7, 0.1, 0.2], abs=0.03)


def test_a_copy_of_the_label_in_a_linked_table(built):
    made = built(CASES / "label-copy", "churn")
    assert made.graph.nodes("account").features is None
    assert "accounts.csv: 'state' is left out (a copy of the label)." in made.notices


def test_new_rows_bring_their_child_rows():
    run = hn.train(hn.from_tables(CASES / "child-rows" / "shop.zip", "churn"), progress=False)
    scored = run.new_rows(CASES / "child-rows" / "shop_new.zip")
    truth = pd.read_csv(CASES / "child-rows" / "shop_truth.csv", dtype=str).set_index("customer_id")["churn"]
    predictions = scored.predictions().set_index("id")["prediction"]
    assert (len(predictions), scored.notices) == (20, [])
    assert (predictions == truth[predictions.index]).sum() >= 18


def test_new_rows_keep_the_imports_decimal_mark():
    run = hn.train(hn.from_tables(CASES / "decimal-mark" / "haus.csv", "klasse"), progress=False)
    alone, beside = (run.new_rows(CASES / "decimal-mark" / f"haus_{n}.csv").predictions() for n in ("new", "new2"))
    assert alone["prediction"][0] == beside["prediction"][0] == "teuer"
    assert alone["P(teuer)"][0] == pytest.approx(beside["P(teuer)"][0], abs=1e-5)
