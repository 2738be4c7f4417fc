"""Typed input, files that stack, and databases."""

import datetime
import decimal
import gzip
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import hinormer as hn
from hinormer.datasets.tables.sources import reading
from hinormer.errors import DataError

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")

NUMBERS = np.random.default_rng(0).permutation(60) + 1.0
BLANKED = np.where(np.arange(60) == 7, np.nan, NUMBERS)


@pytest.mark.parametrize("form", ["frame", "parquet"])
@pytest.mark.parametrize(
    "column",
    [
        pd.arrays.SparseArray(BLANKED),
        pd.array(BLANKED, "Int64"),
        pd.array(BLANKED, "float32[pyarrow]"),
        pd.to_timedelta(BLANKED, "h"),
        [None if np.isnan(x) else decimal.Decimal(x) / 8 for x in BLANKED],
        [None if np.isnan(x) else datetime.time(0, int(x) - 1) for x in BLANKED],
        BLANKED / 8 + 1000,
        BLANKED * 1e-9,
    ],
    ids=["sparse", "nullable", "arrow", "duration", "decimal", "time", "three decimals", "tiny"],
)
def test_a_typed_quantity_is_never_parsed(built, films, column, form):
    table = films[["film_id", "genre"]].assign(x=column)
    if form == "parquet" and not isinstance(column, pd.arrays.SparseArray):
        table = table.to_parquet()
    features = built(table, name="t.parquet", decimal=",").graph.target_nodes.features
    scaled = np.nan_to_num((BLANKED - np.nanmean(BLANKED)) / np.nanstd(BLANKED))
    assert features == pytest.approx(np.c_[scaled, np.isnan(BLANKED)], abs=1e-5)


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_lists_of_0_and_1_are_several_labels_and_of_fractions_features(built, films, form):
    rng = np.random.default_rng(0)
    marks, vectors = rng.integers(2, size=(60, 3)), rng.normal(size=(60, 5))
    table = films[["film_id"]].assign(genre=marks.tolist(), embedding=list(vectors))
    graph = built(table.to_csv(index=False) if form == "csv" else table).graph
    assert (graph.target.multilabel, graph.target.labels.tolist()) == (True, marks.tolist())
    assert graph.target_nodes.features == pytest.approx((vectors - vectors.mean(0)) / vectors.std(0), abs=1e-4)


def test_long_ids_keep_every_digit_beside_a_blank(built, films):
    shops = pd.array([2**60 + 1, 2**60 + 2, None] * 20, "Int64")
    assert built(films.assign(shop_id=shops)).graph.nodes("shop").ids == [str(2**60 + 1), str(2**60 + 2)]


@pytest.mark.parametrize("index", [pd.Index(range(500, 560)), pd.Index(range(560, 500, -1), name="nr")])
def test_an_index_that_holds_ids_is_the_id(built, films, index):
    table = films.drop(columns=["film_id", "title"]).set_axis(index)
    assert built(table).graph.target_nodes.ids == [*map(str, index)]


@pytest.mark.parametrize("null", ["\\N", "NULL", "NA"])
def test_a_null_among_numbers_dates_and_labels_is_blank(built, films, contents, null):
    table = films.drop(columns="director").assign(genre=pd.array([0, 1] * 30, "Int64"))
    table.loc[::7, ["price", "released", "genre"]] = None
    made = built(table.to_csv(index=False, na_rep=null))
    assert (contents(made.graph), made.notices) == (contents(built(table).graph), [])


@pytest.mark.parametrize(("name", "separator"), [("films.dat", "|"), ("films", ";"), ("films.csv.gz", ",")])
def test_delimited_text_has_any_ending(built, films, contents, name, separator):
    content = films.to_csv(index=False, sep=separator).encode()
    content = gzip.compress(content) if name.endswith(".gz") else content
    assert contents(built(content, name=name).graph) == contents(built(films).graph)


@pytest.mark.parametrize("closing_row", ['r9,12",no', 'r9,"Lee, Ann",no', "r9,plain,no"])
def test_a_stray_quote_in_a_csv_is_named(closing_row):
    rows = ["id,title,label", "r1,a,no", 'r2,"Weird,yes', "r3,b,no", "r4,c,yes", closing_row, "r10,d,no"]
    with pytest.raises(DataError, match=r"row 3 \('\"Weird'\): a quote opens a cell"):
        reading.read_uploads([("t.csv", "\n".join(rows).encode())])


def test_a_cell_may_hold_lines_and_commas():
    table = pd.DataFrame({"review": ["Slow, dark\nand, frankly, long", "Fine"], "label": ["no", "yes"]})
    (read,) = reading.read_uploads([("t.csv", table.to_csv(index=False).encode())])
    assert read.cells["review"].tolist() == table["review"].tolist()


def write(folder, files):
    for name, table in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_parquet(folder / name) if name.endswith("parquet") else table.to_csv(folder / name, index=False)
    return folder


@pytest.mark.parametrize(
    "names",
    [
        ("2024-01-01.csv", "2024-01-02.csv"),
        ("north.csv", "south.csv"),
        ("films/part-0.parquet", "films/part-1.parquet"),
        ("films 1.csv", "films 2.parquet"),
    ],
)
def test_files_with_the_same_columns_stack(built, films, contents, tmp_path, names):
    table = films.reset_index(drop=True)
    write(tmp_path / "in", {names[0]: table[:25], names[1]: table[25:].reset_index(drop=True).iloc[:, ::-1]})
    made = built(tmp_path / "in")
    assert contents(made.graph) == contents(built(films).graph)
    (tmp_path / "spec.toml").write_text(made.mapping.to_toml(), encoding="utf-8")
    assert contents(hn.from_tables(tmp_path / "spec.toml")) == contents(made.graph)


def test_a_stack_keeps_its_partitions_column_and_its_files_row_numbers(built, films, contents, tmp_path):
    table = films.sort_values("colour", kind="stable", ignore_index=True)
    table.to_parquet(tmp_path / "films", partition_cols=["colour"], index=False)
    assert contents(built(tmp_path / "films").graph) == contents(built(table).graph)
    write(tmp_path / "days", {"1.csv": films[:30], "2.csv": films[30:].assign(price=[1, "lots", *range(28)])})
    assert any(line.startswith("2.csv, row 3 ('lots')") for line in built(tmp_path / "days").notices)


def test_tables_that_only_look_alike_stay_apart(tmp_path, films):
    lookup, pairs = pd.DataFrame({"id": [1, 2], "name": ["a", "b"]}), pd.DataFrame({"user_id": [1], "film_id": [2]})
    write(
        tmp_path, {"films.csv": films, "moods.csv": lookup, "eras.csv": lookup, "likes.csv": pairs, "hates.csv": pairs}
    )
    assert [table.name for table in reading.read_any(tmp_path)] == ["eras", "moods", "films", "hates", "likes"]


def test_test_rows_beside_training_rows(built, films, tmp_path):
    table = films.rename(columns={"genre": "sort"})
    sample = table[45:][["film_id", "sort"]]
    write(
        tmp_path,
        {"train.csv": table[:45], "test.csv": table[45:].drop(columns="sort"), "sample_submission.csv": sample},
    )
    graph = built(tmp_path, None).graph
    assert (graph.target_nodes.ids, sorted(graph.target.labelled)) == (films["film_id"].tolist(), [*range(45)])
    write(tmp_path, {"test.csv": table[45:].assign(sort="")})
    assert sorted(built(tmp_path, "sort").graph.target.labelled) == [*range(45)]
    write(tmp_path, {"test.csv": table[45:]})
    assert built(tmp_path, "sort").graph.target.test.tolist() == [*range(45, 60)]


# No name or value here would give these keys away.
SCHEMA = """
    create table "Big Place" (a integer, b integer, size double precision, tag text unique, primary key (a, b));
    create table nothing_yet (n integer primary key);
    create table things (
        n integer primary key, x integer, y integer, via text references "Big Place" (tag), seen date, good boolean,
        foreign key (y, x) references "Big Place" (a, b)
    );
    create view again as select n, good from things;
    insert into "Big Place" values (1, 1, 0.5, 'p'), (1, 2, 1.5, 'q'), (2, 1, 2.5, 'r');
    insert into things values {}
""".format(
    ", ".join(
        f"({n}, {(1, 2, 1)[n % 3]}, {(1, 1, 2)[n % 3]}, '{'pqr'[n // 10]}', '2024-01-{n + 1:02}', {n % 2 == 0})"
        for n in range(30)
    )
)


def check_declared_keys(made, edges):
    places = "1/1", "1/2", "2/1"
    assert made.graph.type_names == ["thing", "big_place"]
    assert edges(made.graph, "big_place") == sorted((str(n), places[n % 3]) for n in range(30))
    assert edges(made.graph, "via") == sorted((str(n), places[n // 10]) for n in range(30))
    assert made.mapping.tables[1].columns["seen"].role == "date"
    assert any("nothing_yet has no rows" in line for line in made.notices)


@pytest.mark.parametrize("uploaded", [False, True])
@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_database_files_declared_keys(built, edges, tmp_path, kind, uploaded):
    path = tmp_path / "my #1 dätabase.db"
    with closing(sqlite3.connect(path) if kind == "sqlite" else duckdb.connect(path)) as database:
        database.executescript(SCHEMA) if kind == "sqlite" else database.execute(SCHEMA)
    before = path.read_bytes()
    source = shutil.make_archive(tmp_path / "up", "zip", tmp_path, path.name) if uploaded else path
    check_declared_keys(built(Path(source), "good"), edges)
    assert path.read_bytes() == before
    with pytest.raises(DataError, match=r"Cannot read the database cut\.db"):
        built(before[:200], name="cut.db")


@pytest.fixture(scope="module")
def postgres():
    """The address of a server of our own, on this machine."""
    found = [*filter(None, [shutil.which("initdb")]), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs = Path(found[-1]).resolve().parent
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *words):
            subprocess.run(
                [programs / program, "-D", "data", *words], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
            )

        Path(folder, "password").write_text("s3cret")
        if user:
            shutil.chown(folder, user)
        call(
            "initdb", "-U", "ann", "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "-E", "UTF8", "--locale=C"
        )
        call("pg_ctl", "-o", f"-p {port} -h 127.0.0.1 -k ''", "-l", "log", "-w", "start")
        try:
            yield f"postgresql://ann:s3cret@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@pytest.mark.postgres
def test_a_postgresql_server(postgres, edges, command, home, monkeypatch):
    import psycopg

    from hinormer.datasets.importing import import_anything
    from hinormer.datasets.tables.options import ImportOptions

    with psycopg.connect(postgres) as server:
        server.execute(SCHEMA)
    check_declared_keys(import_anything(postgres, "test", ImportOptions("good"))[1], edges)
    with psycopg.connect(postgres) as server:
        server.execute(
            """create schema more;
            create table more.parts (id uuid, thing_id int, cost numeric, span interval, v real[], j jsonb)
                partition by hash (id);
            create table more.all_parts partition of more.parts for values with (modulus 1, remainder 0)"""
        )
        for n in range(30):
            row = uuid.uuid5(uuid.NAMESPACE_OID, str(n)), n // 2, n / 7, datetime.timedelta(n), [n / 3, 0.5], '{"a": 1}'
            server.execute("insert into more.parts values (%s, %s, %s, %s, %s, %s)", row)
    made = command("import", postgres, "--label", "good", "--json")
    assert (made["name"], made["nodes"]["part"], made["features"]["part"]) == ("postgres", 30, 4)
    assert not any(b"s3cret" in file.read_bytes() for file in home.rglob("*") if file.is_file())
    refusal = command("import", postgres.replace("s3cret", "wr0ng"), code=1)
    assert ("password authentication failed" in refusal, "wr0ng" in refusal) == (True, False)
    monkeypatch.setenv("PGPASSWORD", "s3cret")
    assert command("import", made["mapping"], "--name", "again", "--json")["edges"] == made["edges"]
