"""New rows are read as the import was, with their rows in other tables."""

import numpy as np
import pandas as pd
import pytest

import hinormer as hn
from hinormer.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


@pytest.fixture(scope="module")
def shop():
    rng = np.random.default_rng(0)
    customers = pd.DataFrame({"customer_id": [f"{n:04}" for n in range(120)], "churn": rng.choice(["yes", "no"], 120)})
    customers["asked"] = pd.Timestamp("2024-06-01")
    orders = pd.DataFrame({"order_id": range(600), "customer_id": customers["customer_id"].repeat(5).to_numpy()})
    orders["placed"] = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(200, size=600), "D")
    lines = pd.DataFrame({"order_id": rng.integers(600, size=1500), "sku": rng.choice([*"abcdefgh"], 1500)})
    products = pd.DataFrame({"id": range(8), "sku": [f"{c}-item" for c in "abcdefgh"], "price": rng.random(8)})
    lines = lines.assign(sku=lines["sku"] + "-item", amount=rng.random(1500))
    return {"customers": customers, "orders": orders, "lines": lines, "products": products}


def of(shop, numbers):
    orders = shop["orders"][shop["orders"]["customer_id"].astype(int).isin(numbers)]
    lines = shop["lines"][shop["lines"]["order_id"].isin(orders["order_id"])].reset_index(drop=True)
    return {"customers": shop["customers"].iloc[list(numbers)].drop(columns="churn"), "orders": orders, "lines": lines}


@pytest.fixture(scope="module")
def trained(shop, train):
    return train(hn.from_tables(shop, "churn", as_of="asked"), context_size=40)


def chances(run, tables):
    return run.new_rows(tables).predictions()["P(yes)"].to_numpy()


def test_a_copy_of_a_customer_with_its_rows_has_that_customers_inputs(shop, trained):
    scored, graph = trained.new_rows(of(shop, range(100, 120))), trained.graph
    attached, orders = scored.results.graph, shop["orders"].query("customer_id == '0103' and placed < '2024-06-01'")
    tokens = scored.explain("0103").tokens
    assert set(tokens.query("hop == 1 and kind == 'node'")["id"]) == set(orders["order_id"].astype(str))

    def reached(own, node):
        """The features of what is two steps away."""
        near = np.eye(1, own.node_count, node)[0] @ own.adjacency @ own.adjacency
        kinds, indices = own.locate(np.flatnonzero(near))
        return sorted(own.node_types[k].features[[i]].sum() for k, i in zip(kinds, indices, strict=True) if k)

    assert reached(attached, scored.nodes[3]) == pytest.approx(reached(graph, 103), abs=1e-5)


def test_a_new_row_depends_on_its_own_linked_rows_alone(shop, trained):
    together, alone = chances(trained, of(shop, range(100, 120))), of(shop, [107])
    assert chances(trained, alone) == pytest.approx(together[7], abs=1e-5)
    assert chances(trained, alone | {"lines": alone["lines"].assign(amount=9)}) != pytest.approx(together[7], abs=1e-5)


def test_nothing_in_the_upload_is_ignored_in_silence(shop, trained):
    tables = of(shop, range(100, 110))
    tables["customers"] = tables["customers"][:5].assign(mood="fine", churn="yes")
    tables["lines"].loc[0, "sku"] = "z-item"
    with pytest.warns(hn.ImportNotice) as caught:
        trained.new_rows(tables | {"products": shop["products"], "notes": pd.DataFrame({"text": ["hi"]})})
    said = " ".join(str(each.message) for each in caught)
    for words in (
        "no 'mood'",
        "'churn' is the label",
        "notes is left out",
        "8 rows that the run knows",
        "z-item",
        "hidden",
        "that no new customer is linked to",
    ):
        assert words in said


def test_a_new_product_comes_with_its_features(shop, trained):
    tables = of(shop, [107])
    tables["lines"]["sku"] = "z-item"
    cheap, dear = (
        tables | {"products": pd.DataFrame({"id": [9], "sku": ["z-item"], "price": [x]})} for x in (0.0, 1.0)
    )
    assert chances(trained, cheap) != pytest.approx(chances(trained, dear), abs=1e-6)


def test_dates_keys_and_headers_are_read_as_the_import_was(films, train, tmp_path):
    table = films[["film_id", "released", "price", "genre"]].assign(shop_id=[f"{n % 6:03}" for n in range(60)])
    table.to_csv(tmp_path / "old.csv", index=False, date_format="%m/%d/%Y", decimal=",")
    run = train(hn.from_tables(tmp_path / "old.csv", "genre"))

    def scored(*rows):
        (tmp_path / "new.csv").write_text("\n".join(["FilmId;Released;Price;ShopID", *rows]))
        return run.new_rows(tmp_path / "new.csv").predictions().iloc[0, 4:].tolist()

    typed = pd.DataFrame(
        {"film_id": ["n"], "released": [pd.Timestamp("2021-02-03")], "price": [1500.0], "shop_id": [4]}
    )
    expected = pytest.approx(run.new_rows(typed).predictions().iloc[0, 4:].tolist(), abs=1e-6)
    assert scored("n;02/03/2021;1.500;004") == scored("n;2021-02-03;1500.0;4.0") == expected
    assert scored("n;02/03/2021;1.500;005") != expected
    for other, message in (("m;02/03/2021;2.5;4", "thousands or decimals"), ("m;25/03/2021;2;4", "day or the month")):
        with pytest.raises(DataError, match=message):
            scored("n;02/03/2021;1.500;004", other)


def test_a_mapping_without_names(shop, train, tmp_path):
    for name in ("customers", "orders"):
        shop[name].to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "spec.toml").write_text(
        """as_of = 2024-06-01
        [[tables]]
        file = "customers.csv"
        columns = { customer_id = "id", churn = "label" }
        [[tables]]
        file = "orders.csv"
        columns = { order_id = "id", customer_id = "link", placed = "date" }"""
    )
    tables = of(shop, [3])
    scored = train(hn.from_tables(tmp_path / "spec.toml")).new_rows(
        {name: tables[name] for name in ("orders", "customers")}
    )
    assert len(scored.explain("0003").tokens.query("hop == 1 and kind == 'node'")) == 5


def test_a_class_that_only_the_ratings_tell_is_found_for_new_rows_too():
    rng = np.random.default_rng(0)
    users = pd.DataFrame({"user_id": range(500), "taste": rng.choice(["old", "new"], 500)})
    ratings = pd.DataFrame({"user_id": np.arange(500).repeat(8), "film_id": rng.integers(20, size=4000)})
    liked = (ratings["film_id"] < 10) == (users["taste"].repeat(8).to_numpy() == "old")
    ratings["stars"] = np.where(liked, 4, 1) + rng.integers(2, size=4000)
    run = hn.train(hn.from_tables({"users": users[:400], "ratings": ratings[:3200]}, "taste"), progress=False)
    scored = run.new_rows({"users": users[400:][["user_id"]], "ratings": ratings[3200:]}).predictions()
    assert run.graph.type_names == ["user", "film"]
    assert min(run.metrics["test"]["micro_f1"], (scored["prediction"] == users["taste"][400:].to_numpy()).mean()) > 0.9
