import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hinormer as hn
from hinormer.datasets.catalog import list_datasets
from hinormer.datasets.tables import splitting
from hinormer.datasets.tables.examples import example_table, example_tables
from hinormer.errors import DataError
from hinormer.workspace.imports import mapping_path

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def roles(built):
    return {name: column.role for table in built.mapping.tables for name, column in table.columns.items()}


def test_a_flat_table(built, edges):
    table = pd.DataFrame(
        {
            "id": ["007", "7", "NA", "x", "y", "z"],
            "actor 1": ["Ann", "NA", "Bob", "", "ann", "Ann"],
            "actor 2": ["Bob", "", "Ann", "Cy", "Cy", "Ann"],
            "tags": ["a|b", "b", "", "007|7", "a", "a"],
            "genre": ["x|y", "x", "y", "", "x", "y"],
        }
    )
    made = built(table)
    graph, target = made.graph, made.graph.target
    assert [(nodes.name, nodes.ids) for nodes in graph.node_types] == [
        ("row", ["007", "7", "NA", "x", "y", "z"]),
        ("actor", ["Ann", "Bob", "Cy", "NA"]),
        ("tag", ["007", "7", "a", "b"]),
    ]
    assert [pair for pair in edges(graph, "actor") if pair[0] in ("007", "y", "z")] == [
        ("007", "Ann"), ("007", "Bob"), ("y", "Ann"), ("y", "Cy"), ("z", "Ann"),
    ]  # fmt: skip
    assert edges(graph, "tags (reverse)") == sorted(pair[::-1] for pair in edges(graph, "tags"))
    assert (target.multilabel, target.classes, sorted(target.labelled)) == (True, ["x", "y"], [0, 1, 2, 4, 5])
    assert any("row 5 ('ann'): 1 cell took the commoner spelling" in line for line in made.notices)
    assert any("row 6 ('Ann'): 1 repeated link" in line for line in made.notices)


def test_the_proposal(films, built):
    words = np.random.default_rng(0).choice(["slow", "dark", "war", "love", "space", "story"], (60, 9))
    table = films.assign(plot=list(map(" ".join, words)), url=[f"http://x/{n}" for n in range(60)], same=1)
    table = table.assign(copy=films["genre"].str.lower(), author=["Lee, Ann", "Ek, Bo", "Lee, Bo"] * 20)
    made = built(table, label=None)
    assert roles(made) == {
        "film_id": "id", "title": "name", "director": "link", "tags": "link", "price": "number", "votes": "number",
        "released": "date", "colour": "category", "genre": "label", "plot": "text", "url": "ignore", "same": "ignore",
        "copy": "ignore", "author": "link",
    }  # fmt: skip
    assert made.graph.nodes("author").ids == ["Ek, Bo", "Lee, Ann", "Lee, Bo"]
    changed = built(table, roles={"price": "category", "director": "ignore"}, links=["colour=hue"])
    assert changed.graph.type_names == ["film", "author", "hue", "tag"]


@pytest.mark.real_data
def test_the_movies_need_no_change(built):
    made = built(Path(os.environ["HINORMER_DATA_MIRROR"]) / "tables" / "movie_metadata.csv", label=None)
    assert (made.graph.type_names, len(made.graph.target.classes)) == (
        ["movie", "actor", "director", "plot_keyword"],
        26,
    )
    titles = np.array(made.graph.own_ids(range(5043)))
    assert not set(titles[made.graph.target.train]) & set(titles[made.graph.target.test])


def test_several_tables_give_what_the_flat_one_does(built, edges):
    flat, tables = built(example_table(120), "cuisine").graph, example_tables(120)
    joined = built(tables, "cuisine").graph
    names = dict(tables["ingredients"].to_numpy())
    assert sorted((dish, names[item]) for dish, item in edges(joined, "recipes")) == edges(flat, "ingredients")
    assert (joined.target.node_type, joined.nodes("ingredient").names) == ("dish", list(names.values()))


def test_foreign_keys_and_unknown_ids(films, built, edges):
    people = pd.DataFrame({"id": ["1", "2", "02", "2"], "age": [30, 40, 50, 60]})
    made = built({"films": films.assign(person_id=["1", "02", "9", "2"] * 15), "persons": people})
    assert (made.graph.nodes("person").ids, len(edges(made.graph, "person"))) == (["1", "2", "02"], 45)
    assert any("films, rows 3, 7, 11 and 12 more ('9'): 15 references to a person" in line for line in made.notices)
    assert any("persons, row 4 ('2'): 1 row with an earlier id" in line for line in made.notices)


def test_an_edge_list_with_types_whose_ids_overlap(built, edges):
    rows = [("paper", n, "by", "author", n % 3, "ab"[n % 2]) for n in range(12)] + [("author", 0, "at", "lab", 0, "")]
    table = pd.DataFrame(rows, columns=["Source type", "source", "relation", "target_type", "target", "field"])
    papers = table[:12][["source", "field"]].rename(columns={"source": "id"})
    for source in (table, {"links": table.drop(columns="field"), "papers": papers}):
        graph = built(source, "field").graph
        assert {nodes.name: len(nodes) for nodes in graph.node_types} == {"paper": 12, "author": 3, "lab": 1}
        assert (edges(graph, "at"), len(edges(graph, "by")), graph.target.classes) == ([("0", "0")], 12, ["a", "b"])


def test_one_table_of_nodes_with_a_type_column(built, edges):
    nodes = pd.DataFrame(
        {"id": list("abcdefghXY"), "type": ["Paper"] * 8 + ["author"] * 2, "label": [*"pq" * 4, "", ""]}
    )
    links = pd.DataFrame({"from": list("abcdX"), "to": list("XYXYY")})
    graph = built({"nodes": nodes, "edges": links}, "label").graph
    assert [(e.source, e.target, len(e)) for e in graph.edge_types[::2]] == [
        ("author", "author", 1),
        ("paper", "author", 4),
    ]


def test_a_column_of_yes_and_no_for_each_class(films, built):
    table = films.drop(columns="genre").assign(funny=[1, 0, 1] * 20, sad=["yes", "no"] * 30)
    target = built(table, None, roles={"funny": "label", "sad": "label"}).graph.target
    assert (target.multilabel, target.labels.sum(0).tolist(), len(target.labelled)) == (True, [40, 30], 60)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 25)), min_size=3, max_size=80), st.integers(0, 9))
def test_a_stratified_split_keeps_groups_whole_and_fills_every_side(rows, seed):
    classes, groups = np.array(rows).T
    sides = splitting.stratified(classes[:, None] == np.arange(4), groups, (0.1, 0.2), seed)
    assert pd.Series(sides).groupby(groups).nunique().max() == 1
    assert len(set(groups)) < 3 or set(sides) == {0, 1, 2}


@given(st.lists(st.integers(0, 12), min_size=3, max_size=60))
def test_a_split_by_time_trains_on_the_past(times):
    times = np.array(times)
    sides = splitting.in_time_order(times, (0.1, 0.2))
    assert all(
        times[sides == a].max(initial=-1) < times[sides == b].min(initial=99) for a, b in ((0, 1), (1, 2), (0, 2))
    )
    assert len(set(times)) < 3 or set(sides) == {0, 1, 2}


def test_each_class_is_split_in_proportion():
    classes = np.repeat([0, 1, 2], [4000, 10, 1])
    sides = splitting.stratified(classes[:, None] == np.arange(3), np.arange(4011), (0.1, 0.2), 0)
    assert pd.crosstab(classes, sides).to_numpy().tolist() == [[2800, 400, 800], [7, 1, 2], [1, 0, 0]]


def test_splits_by_group_time_and_column(films, built, sides_of):
    assert sides_of(built(films, split="group:director").graph).groupby(films["director"]).nunique().max() == 1
    assert sides_of(built(films, split="time:released").graph)[films["released"].argsort()].is_monotonic_increasing
    made = built(pd.concat([films.assign(Set=["Train", "train", "TEST"] * 20), films[2:3].assign(Set="train")]))
    assert (roles(made)["set"], made.graph.target.test.tolist()) == ("ignore", [*range(2, 60, 3), 60])
    assert any("row 61 ('train'): 1 row moved" in line for line in made.notices)


def test_repeated_rows_stay_on_one_side_and_keep_their_ids(films, built, sides_of, train):
    table = pd.concat([films, films[:5], films[5:10].assign(film_id=list("vwxyz"))], ignore_index=True)
    graph = built(table).graph
    assert sides_of(graph)[:10].tolist() == sides_of(graph)[60:].tolist()
    run = train(graph)
    assert run.predictions()["id"].tolist() == run.embeddings().index.tolist() == table["film_id"].tolist()


@pytest.mark.parametrize("kind", ["number", "category", "link", "text", "blank"])
def test_a_column_that_gives_the_label_away_is_pointed_out(built, kind):
    table = example_table(400).query("cuisine != ''")
    code = table["cuisine"].factorize()[0]
    leak = {
        "number": code * 10 + np.random.default_rng(0).random(len(code)),
        "category": [f"k{n}" for n in code],
        "link": [f"k{n}-{row % 5}" for row, n in enumerate(code)],
        "text": [f"this is row {row} of the kind k{n} we think" for row, n in enumerate(code)],
        "blank": np.where(code == 1, np.arange(len(code)) * 1.5, np.nan),
    }[kind]
    assert built(table, "cuisine").leakage == []
    (line,) = built(table.assign(leak=leak), "cuisine").leakage
    assert "'leak' alone predicts" in line


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.iloc[:, :1], {"label": None}, "No column is the label"),
        (lambda t: t, {"label": "gnere"}, "Did you mean 'genre'"),
        (lambda t: t.assign(genre=""), {}, "blank in every row"),
        (lambda t: t.assign(genre="Drama"), {}, "only one class"),
        (lambda t: t, {"label_type": "number"}, "with no number"),
        (lambda t: t, {"label": "title"}, "like an id"),
        (lambda t: t, {"links": ["Genre"]}, "cannot also be a feature, a link or the id"),
        (lambda t: t, {"split": "group:genre"}, "cannot also decide the split"),
        (lambda t: t, {"split": "time:director"}, "needs a date or number"),
        (lambda t: t, {"split": "column:colour"}, "only train, validation and test"),
        (lambda t: t, {"split": "random"}, "stratified"),
        (lambda t: t, {"roles": {"title": "number"}}, "most of them"),
        (lambda t: t, {"roles": {"title": "numbr"}}, "Did you mean 'number'"),
        (lambda t: t[["film_id", "genre"]], {}, "nothing to learn from"),
        (lambda t: t[:2].assign(genre=["a", "b"]), {}, "too few"),
        (
            lambda t: t.sample(3000, replace=True).assign(genre=[f"c{n // 2}" for n in range(3000)]),
            {},
            "limit is 1,000",
        ),
        (
            lambda t: pd.concat([t, *(t["director"].rename("c" * n) for n in range(1, 66))], axis=1),
            {"links": ["c" * n for n in range(1, 66)]},
            "the limit is 64",
        ),
        *((lambda t: t, {"name": name}, "Cannot call") for name in ("../up", "a/b", "C:\\x", "", "x" * 65, "..")),
        (lambda t: t, {"name": "DBLP"}, "built-in"),
    ],
)
def test_a_bad_import_is_explained_and_leaves_nothing(home, films, change, options, message):
    with pytest.raises(DataError, match=message):
        hn.from_tables(change(films), **{"label": "genre", "name": "mine"} | options)
    assert [path for path in home.parent.rglob("*") if path.is_file()] == []


def test_a_class_with_one_member_trains_and_is_pointed_out(home, films):
    with pytest.warns(hn.ImportNotice, match="only one or two rows.*'Noir'"):
        graph = hn.from_tables(films.assign(genre=["Noir", *films["genre"][1:]]), "genre")
    assert 0 in graph.target.train


def test_the_mapping_repeats_the_import_and_a_new_import_leaves_old_runs_alone(home, films, contents, train, tmp_path):
    films.to_csv(tmp_path / "films.csv", index=False, sep=";")
    first = hn.from_tables(
        tmp_path / "films.csv", "genre", name="My Films", roles={"votes": "ignore"}, split="time:released"
    )
    assert contents(hn.from_tables(mapping_path("my films"))) == contents(first)
    assert contents(hn.from_tables(films, mapping=mapping_path("my films"))) == contents(first)

    run = train("MY FILMS")
    before = run.predictions(), run.explain("003").sentences()
    hn.from_tables(films[:40], "colour", name="my films")
    assert [entry.name for entry in list_datasets()][8:] == ["my films"]
    again = hn.open_run(run.id)
    assert (len(hn.load("my films").target_nodes), again.explain("003").sentences()) == (40, before[1])
    assert again.predictions().equals(before[0])


def test_an_hgb_folder_and_hetero_data_can_be_given_names(home, hgb_files, small, tmp_path):
    for name, content in hgb_files.items():
        (tmp_path / name).write_text(content, encoding="utf-8")
    hn.from_tables(tmp_path, name="books")
    hn.from_tables(small.to_pyg(), name="plates")
    assert (hn.load("books").node_count, hn.load("plates").node_count) == (8, small.node_count)


@pytest.mark.parametrize(
    ("header", "ends"), [(("listener", "artist"), ("listener", "artist")), (("From", "To"), ("node", "node"))]
)
def test_two_columns_and_no_label_are_a_list_of_edges(header, ends):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: [f"n{n}" for n in rng.integers(40, size=300)] for name in header})
    with pytest.warns(hn.ImportNotice) as notices:
        graph = hn.from_tables(table.assign(plays=rng.random(300)))
    assert any("No column is the label" in str(notice.message) for notice in notices)
    edges = graph.edge_types[0]
    assert (graph.has_labels, (edges.source, edges.target)) == (False, ends)
    named = zip(
        *([graph.nodes(end).ids[n] for n in row] for end, row in zip(ends, edges.pairs, strict=True)), strict=True
    )
    assert set(named) == set(table.itertuples(index=False, name=None))


def test_an_empty_label_stops_one_from_being_guessed():
    table = pd.DataFrame({"id": range(60), "genre": list("abc") * 20, "director": [f"d{n % 15}" for n in range(60)]})
    with pytest.warns(hn.ImportNotice):
        assert not hn.from_tables(table, "").has_labels


def test_a_list_of_edges_keeps_its_values_times_and_repeats(built):
    ratings = pd.DataFrame({"user_id": [1, 1, 2], "film_id": [7, 7, 8], "stars": [5, None, 2.5], "said": list("aba")})
    made = built(ratings.assign(timestamp=[1706659200, 1706659260, 1706659320]).drop(columns="said"), "")
    for edges in made.graph.edge_types:
        assert (edges.value_names, edges.times.tolist()) == (("stars",), [1706659200, 1706659260, 1706659320])
        assert edges.values[:, 0].tolist() == pytest.approx([5, np.nan, 2.5], nan_ok=True)
