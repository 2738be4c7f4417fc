import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from hinormer.datasets.importing import import_anything
from hinormer.datasets.tables.options import ImportOptions


@pytest.fixture(scope="session")
def films():
    rng, count = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "film_id": [f"{number:03}" for number in range(count)],
            "title": [f'Été {number}, "the" film' for number in range(count)],
            "director": rng.choice(["José Peña", "Zoë Müller", "NA", "Ann Lee", "Bo Ek"], count),
            "tags": ["|".join(rng.choice(list("abcdef"), 2, replace=False)) for _ in range(count)],
            "price": rng.uniform(1, 3000, count).round(2),
            "votes": rng.integers(5, 90_000, count),
            "released": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=count), "D"),
            "colour": rng.choice(["yes", "no"], count),
            "genre": rng.choice(["Drama", "Comédie", "Action"], count),
        }
    )


@pytest.fixture
def built(tmp_path):
    """Imports DataFrames, a path or a file's bytes, and stores nothing."""

    def build(source, label="genre", name="films.csv", **options):
        if isinstance(source, str | bytes):
            (tmp_path / name).write_bytes(source.encode() if isinstance(source, str) else source)
            source = tmp_path / name
        return import_anything(source, "test", ImportOptions(label, **options))[1]

    return build


@pytest.fixture(scope="session")
def contents():
    """All that a graph holds, to compare."""

    def of(graph):
        def numbers(features):
            return None if features is None else sp.csr_array(features).toarray().round(4).tolist()

        target = graph.target
        return (
            [(nodes.name, nodes.ids, nodes.names, numbers(nodes.features)) for nodes in graph.node_types],
            [(edges.source, edges.name, edges.target, edges.pairs.tolist()) for edges in graph.edge_types],
            [target.classes, *(part.tolist() for part in (target.labels, target.train, target.test))],
        )

    return of


@pytest.fixture(scope="session")
def edges():
    """One relation's edges, as pairs of ids."""

    def of(graph, name):
        return sorted(
            (graph.nodes(each.source).ids[a], graph.nodes(each.target).ids[b])
            for each in graph.edge_types
            if each.name == name
            for a, b in each.pairs.T
        )

    return of


@pytest.fixture(scope="session")
def sides_of():
    """Each row's side: 0 trains, 1 validates and 2 tests."""

    def of(graph):
        sides = np.full(len(graph.target_nodes), -1)
        for side, nodes in enumerate((graph.target.train, graph.target.validation, graph.target.test)):
            sides[nodes] = side
        return pd.Series(sides)

    return of
