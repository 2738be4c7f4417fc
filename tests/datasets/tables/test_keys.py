"""Every true key is found, and no false one."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hinormer as hn
from hinormer.datasets.importing import import_anything
from hinormer.datasets.tables.mapping import Mapping
from hinormer.datasets.tables.options import ImportOptions
from hinormer.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")

NOUNS = "album", "kiln", "media type", "category", "glacier", "delivery zone", "box", "shop"
STYLES = {
    "snake": lambda words: "_".join(words),
    "camel": lambda words: words[0] + "".join(map(str.title, words[1:])),
    "pascal": lambda words: "".join(map(str.title, words)),
    "initials": lambda words: "".join("ID" if word == "id" else word.title() for word in words),
    "upper": lambda words: "_".join(words).upper(),
    "spaced": lambda words: " ".join(words).title(),
    "glued": "".join,
}
KEY_TYPES = {
    "whole": lambda ids, noun: ids.astype("Int64"),
    "float": lambda ids, noun: ids.astype(float),
    "text": lambda ids, noun: ids.map(lambda n: f"{n:.0f}", na_action="ignore"),
}


def plural(noun):
    return noun[:-1] + "ies" if noun.endswith("y") else noun + "es" if noun.endswith("x") else noun + "s"


@st.composite
def schemas(draw):
    """Tables with ids from 1, each joined to an earlier one, and with a decoy of small whole numbers."""
    nouns = draw(st.lists(st.sampled_from(NOUNS), min_size=2, max_size=5, unique=True))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    sizes = {noun: 40 if noun == nouns[0] else int(rng.integers(6, 50)) for noun in nouns}
    tables = {
        noun: {"id": np.arange(1, size + 1), "level": rng.integers(1, 6, size), "weight": rng.random(size).round(4)}
        for noun, size in sizes.items()
    }
    for number, noun in enumerate(nouns[1:], 1):
        for other in draw(st.lists(st.sampled_from(nouns[:number]), min_size=1, max_size=2, unique=True)):
            child, parent = (noun, other) if draw(st.booleans()) else (other, noun)
            keys = rng.integers(1, sizes[parent] + 1, sizes[child]).astype(float)
            keys[1] = keys[0]
            keys[2:][rng.random(sizes[child] - 2) < 0.1] = np.nan
            tables[child][parent] = keys
    tables[nouns[0]]["verdict"] = rng.choice(["good", "bad"], 40)
    return tables


def save(frames, folder, form, null):
    if form == "frames":
        return frames
    if form == "xlsx":
        with pd.ExcelWriter(folder / "all.xlsx", engine="xlsxwriter") as book:
            for name, frame in frames.items():
                frame.to_excel(book, sheet_name=name, index=False)
    for name, frame in frames.items():
        if form == "sqlite":
            with closing(sqlite3.connect(folder / "all.db")) as database:
                frame.to_sql(name, database, index=False)
        elif form == "duckdb":
            with duckdb.connect(folder / "all.db") as database:
                database.from_df(frame).create(f'"{name}"')
        elif form == "parquet":
            frame.to_parquet(folder / f"{name}.parquet")
        elif form != "xlsx":
            marks = {"csv": ",.", "dat": ";,", "tsv": "\t."}[form]
            frame.to_csv(folder / f"{name}.{form}", index=False, sep=marks[0], decimal=marks[1], na_rep=null)
    return folder


@settings(max_examples=60)
@given(schemas(), st.data())
def test_any_style_key_type_and_format_gives_the_schemas_graph(tmp_path_factory, schema, data):
    style, table_style = (STYLES[data.draw(st.sampled_from(list(STYLES)))] for _ in range(2))
    bare_ids, in_plural, id_first = (data.draw(st.booleans()) for _ in range(3))
    frames = {}
    for noun, columns in schema.items():
        frame = {}
        for name, cells in columns.items():
            if name == "id" or name in schema:
                words = (noun if name == "id" else name).split()
                words = ["id"] if name == "id" and bare_ids else [*words, "id"]
                words = ["id", *words[:-1]] if id_first and style is not STYLES["glued"] else words
                frame[style(words)] = KEY_TYPES[data.draw(st.sampled_from(list(KEY_TYPES)))](pd.Series(cells), noun)
            else:
                frame[style([name])] = cells
        frames[table_style((plural(noun) if in_plural else noun).split())] = pd.DataFrame(frame)
    form = data.draw(st.sampled_from(["frames", "csv", "dat", "tsv", "parquet", "xlsx", "sqlite", "duckdb"]))
    source = save(
        frames, tmp_path_factory.mktemp("schema"), form, data.draw(st.sampled_from(["", "NULL", "\\N", "NA"]))
    )
    graph = import_anything(source, "drawn", ImportOptions("verdict"))[0]

    nodes = {own.name.replace("_", ""): own for own in graph.node_types}
    assert {*nodes} == {noun.replace(" ", "") for noun in schema}
    for noun, columns in schema.items():
        own, numbers = nodes[noun.replace(" ", "")], np.stack([columns["level"], columns["weight"]], axis=1)
        assert own.ids == [*map(str, columns["id"])]
        assert own.features.argsort(0, kind="stable").tolist() == numbers.argsort(0, kind="stable").tolist()
    found = {
        (e.source.replace("_", ""), e.target.replace("_", ""), *p) for e in graph.edge_types[::2] for p in e.pairs.T
    }
    assert found == {
        (child.replace(" ", ""), parent.replace(" ", ""), row, key - 1)
        for child, columns in schema.items()
        for parent in {*columns} & {*schema}
        for row, key in enumerate(columns[parent])
        if not np.isnan(key)
    }


def keys_of(made):
    """Those between tables, as (table, columns, type)."""
    tabled = {table.type for table in made.mapping.tables}
    return {
        *((t.name, *key.columns, key.to) for t in made.mapping.tables for key in t.foreign_keys if key.to in tabled),
        *((t.name, end, t.columns[end].to) for t in made.mapping.tables for end in t.named("source", "target")),
    }


@pytest.fixture
def orders():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"id": range(1, 81), "price": rng.random(80), "late": rng.choice(["yes", "no"], 80)})


def things(count=20, **more):
    return pd.DataFrame({"id": range(1, count + 1), "size": np.arange(count) * 1.5} | more)


FEW = np.arange(80) % 17 + 1
CODES = [f"{a}{b}X" for a in "KLMN" for b in "ABCDE"]


@pytest.mark.parametrize(
    ("column", "cells", "name", "other"),
    [
        ("billing_address_id", FEW, "addresses", things()),
        ("cust_id", FEW, "tblCustomers", things()),
        ("status_id", FEW, "order_statuses", things()),
        ("SalesRepID", FEW, "employees", things()),
        ("kunde_id", FEW, "kunden", things()),
        ("o_custkey", FEW, "customer", things().rename(columns={"id": "c_custkey"})),
        ("supplier", FEW, "suppliers", things()),
        ("origin", CODES * 4, "airports", things().drop(columns="id").assign(faa=CODES)[["faa", "size"]]),
        ("winner_id", FEW**9 + 10**6, "teams", things(id=np.arange(1, 21) ** 9 + 10**6)),
        ("shop_id", FEW, "shops", things(id=[f"{n:03}" for n in range(1, 21)])),
        ("sku", CODES * 4, "products", things(sku=CODES)),
        ("product", CODES * 4, "products", things(name=CODES)),
    ],
)
def test_a_key_is_found(built, orders, column, cells, name, other):
    made = built({"orders": orders.assign(**{column: cells}), name: other}, "late")
    (edges,) = made.graph.edge_types[::2]
    assert (edges.source, len(made.graph.nodes(edges.target)), len(edges), made.questions) == ("order", 20, 80, [])
    assert made.graph.nodes(edges.target).features is not None


@pytest.mark.parametrize(
    ("column", "cells", "name", "asked"),
    [
        ("quantity", FEW, "users", False),
        ("users", FEW, "users", False),
        ("num_users", FEW, "users", False),
        ("shop_id", FEW, "shoppers", True),
        ("shop_id", FEW, "users", False),
        ("owner_id", FEW, "users", True),
        ("widget_id", FEW, "users", True),
        ("rating", FEW % 2 + 1, "ratings", True),
    ],
)
def test_overlap_makes_no_link_and_a_doubt_is_a_question(built, orders, column, cells, name, asked):
    tables = {"orders": orders.assign(**{column: cells}), name: things(60)}
    made = built(tables, "late")
    assert (keys_of(made), [own.column for own in made.questions]) == (set(), [column] * asked)
    assert any(f"{name} is left out: no key joins it" in line for line in made.notices)
    if asked:
        assert len(keys_of(built(tables, "late", links=[made.questions[0].answer]))) == 1


def test_codes_of_two_counters_are_no_evidence(built, orders):
    users = things(id=[f"ID{n}" for n in range(1, 21)])
    assert keys_of(built({"orders": orders.assign(shop_id=[f"ID{n}" for n in FEW]), "users": users}, "late")) == set()


def test_a_table_of_labels_extends_the_one_with_its_ids(built, edges):
    customers = things(40).rename(columns={"id": "customer_id"})
    labels = pd.DataFrame({"customer_id": range(40, 0, -1), "churn": ["yes", "no"] * 20})
    graph = built({"customers": customers, "labels": labels}, "churn").graph
    assert edges(graph, "customer") == sorted((str(n), str(n)) for n in range(1, 41))


def test_a_key_of_a_thing_and_a_date(built):
    weather = pd.DataFrame({"origin": ["JFK", "LGA"] * 10, "hour": pd.date_range("2024", periods=10).repeat(2)})
    flights = weather.sample(80, replace=True, random_state=0, ignore_index=True).assign(late=["yes", "no"] * 40)
    graph = built(
        {"flights": flights, "weather": weather.assign(wind=np.arange(20) / 3)}, "late", as_of="timeless"
    ).graph
    (reached,) = (edges.pairs[1] for edges in graph.edge_types if edges.name == "weather")
    assert weather.iloc[reached].to_numpy().tolist() == flights[["origin", "hour"]].to_numpy().tolist()


def test_edges_between_rows_of_the_default_index(built, orders, tmp_path):
    follows = pd.DataFrame({"source": [0, 1, 78], "target": [1, 2, 79]})
    tables = {"orders": orders.drop(columns="id"), "follows": follows}
    assert built(tables, "late").graph.edge_types[0].pairs.T.tolist() == follows.to_numpy().tolist()
    save(tables, tmp_path, "csv", "")
    with pytest.raises(DataError, match="counts from 0"):
        built(tmp_path, "late")


@pytest.mark.parametrize(
    ("header", "types"),
    [
        (("user_id", "friend_id"), ["user"]),
        (("user1", "user2"), ["user"]),
        (("follower", "followee"), ["node"]),
        (("userId", "movieId"), ["user", "movie"]),
        (("gene", "disease"), ["gene", "disease"]),
    ],
)
def test_a_sparse_list_of_edges_and_its_types(built, header, types):
    table = pd.DataFrame({header[0]: range(50), header[1]: range(30, 80)})
    graph = built(table, "").graph
    assert (graph.type_names, len(graph.edge_types[0]), graph.node_count) == (types, 50, 100 if len(types) > 1 else 80)


def test_case_is_merged_in_a_list_of_edges(built):
    table = pd.DataFrame({"fan": ["Ann", "ann", "Ann", "Bo"], "band": ["Abba", "Blur", "ABBA", "Abba"]})
    assert [nodes.ids for nodes in built(table, "").graph.node_types] == [["Ann", "Bo"], ["Abba", "Blur"]]


def test_what_is_left_out_or_unconnected_is_said(built, orders):
    tables = {
        "orders": orders.assign(seller=FEW, same=1),
        "shops": things(region_id=FEW[:20] % 3 + 1),
        "regions": things(3),
    }
    said = " ".join(built(tables, "late", links=["seller=shoop"]).notices)
    assert "'same' is left out (the same in every row)" in said
    assert "'seller' links to 'shoop', which no table holds" in said
    assert "2 unconnected parts: order and shoop; region and shop." in said
    assert "unconnected" not in " ".join(built(tables, "late", links=["seller=Shops"]).notices)


def test_renamed_types_and_compound_keys_are_saved_in_the_mapping(built, contents, tmp_path):
    source = Path(__file__).parents[2] / "cases" / "two-column-key"
    made = built(source, "churn", rename={"Staff": "person", "dept": "Team"})
    assert made.graph.type_names == ["person", "team", "store"]
    (tmp_path / "spec.toml").write_text(made.mapping.to_toml(), encoding="utf-8")
    assert contents(hn.from_tables(tmp_path / "spec.toml")) == contents(made.graph)
    assert Mapping.read(tmp_path / "spec.toml").tables[1].links[0].to == "team"
    with pytest.raises(DataError, match="Unknown node type 'stuff'"):
        built(source, "churn", rename={"stuff": "person"})


@pytest.fixture
def real():
    return Path(os.environ["HINORMER_DATA_MIRROR"])


@pytest.mark.real_data
@pytest.mark.parametrize("form", ["sqlite", "csv"])
def test_chinook(built, real, train, tmp_path, form):
    source = real / "tables" / "chinook.sqlite"
    with closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as database:
        names = [name for (name,) in database.execute("select name from sqlite_master where type = 'table'")]
        frames = {name: pd.read_sql(f"select * from {name}", database) for name in names}
        declared = {
            (name.lower(), key[3].lower(), key[2].lower())
            for name in names
            for key in database.execute(f"pragma foreign_key_list({name})")
        }
    made = built(source if form == "sqlite" else save(frames, tmp_path, "csv", ""), "GenreId", as_of="timeless")
    found = {(table, column, to.replace("_", "")) for table, column, to in keys_of(made)}
    assert (found, len(declared)) == (declared - {("track", "genreid", "genre")}, 11)
    predictions = train(made.graph, epochs=1).predictions()
    tracks = frames["Track"].merge(frames["Genre"], "left", on="GenreId")
    assert predictions["id"].tolist() == tracks["TrackId"].astype(str).tolist()
    assert predictions["label"].tolist() == tracks["Name_y"].tolist()


@pytest.mark.real_data
def test_formula_1(built, real):
    made = built(real / "f1", "drivers.nationality", as_of="timeless")
    expected = {("races", "year", "season")}
    for file in (real / "f1").glob("*.csv"):
        for name in pd.read_csv(file, nrows=0).columns[file.stem != "pit_stops" :]:
            expected |= {(file.stem, name.lower(), name.removesuffix("Id"))} if name.endswith("Id") else set()
    assert (keys_of(made), len(expected), made.questions) == (expected, 21, [])


@pytest.mark.real_data
def test_the_retail_zip(built, real):
    graph = built(real / "tables" / "online-retail.zip", "").graph
    counts = {nodes.name: len(nodes) for nodes in graph.node_types}
    assert counts == {"row": 541_909, "customer": 4372, "invoice": 25_900, "product": 4069}
    assert "17850" in graph.nodes("customer").ids
