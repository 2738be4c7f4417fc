import numpy as np
import pytest

import hinormer as hn
from hinormer.data.lookup import find_target
from hinormer.data.storage import graph_path, save_graph
from hinormer.datasets import benchmarks

TABLE_1 = {
    "dblp": (26_128, 4, 239_566, 6, "author", 4, 1217, 2840),
    "imdb": (21_420, 4, 86_642, 6, "movie", 5, 1371, 3202),
    "freebase": (43_854, 4, 151_034, 6, "movie", 3, 1047, 2445),
    "aminer": (55_783, 3, 153_676, 4, "paper", 4, 1969, 4595),
}


@pytest.mark.real_data
@pytest.mark.parametrize("name", TABLE_1)
def test_counts_equal_the_papers_table_1(name):
    graph = hn.load(name.upper())
    target = graph.target
    counts = graph.node_count, len(graph.node_types), graph.edge_count, len(graph.edge_types)
    assert (*counts, target.node_type, len(target.classes), len(target.train), len(target.test)) == TABLE_1[name]
    assert target.multilabel == (name == "imdb")


@pytest.mark.real_data
def test_dblps_terms_are_words_of_their_papers_titles():
    graph = hn.load("dblp")
    assert len(set(graph.nodes("term").names)) == 7723
    papers, terms = graph.nodes("paper"), graph.nodes("term")
    pairs = next(edges.pairs for edges in graph.edge_types if edges.name == "paper-term")
    assert np.mean([terms.name_of(term)[:4].lower() in papers.name_of(paper).lower() for paper, term in pairs.T]) > 0.97
    assert graph.target.classes[graph.target.labels[find_target(graph, "Jiawei Han")].argmax()] == "Data Mining"


@pytest.mark.real_data
def test_the_cache_is_used_and_mends_itself(home, monkeypatch):
    path = graph_path(save_graph(hn.load("aminer")))
    with monkeypatch.context() as patch:
        patch.setattr(benchmarks, "read_hgb", None)
        assert hn.load("aminer").target_nodes.name_of(3) == "paper 3"
    whole = path.read_bytes()
    path.write_bytes(whole[:1000])
    monkeypatch.setattr("hinormer.data.storage._open", {})
    hn.load("aminer")
    assert path.read_bytes() == whole


@pytest.mark.real_data
def test_the_default_learns_dblp():
    assert hn.train("dblp", progress=False).metrics["validation"]["micro_f1"] > 0.92


def test_the_demo_follows_its_seed_and_says_that_it_is_synthetic():
    assert save_graph(hn.load("demo")) == save_graph(hn.generate_demo()) != save_graph(hn.generate_demo(seed=1))
    assert hn.load("Demo").synthetic
    assert all(len(set(nodes.names)) == len(nodes) for nodes in hn.generate_demo(20_000).node_types)


def test_planted_neighbours_carry_the_label_and_the_others_do_not():
    graph = hn.load("demo")
    cuisine = graph.target.labels.argmax(1)
    for edges in graph.edge_types:
        dishes, neighbours = edges.pairs
        carried = np.full(neighbours.max() + 1, -1)
        carried[neighbours[edges.planted]] = cuisine[dishes[edges.planted]]
        assert ((carried[neighbours] == cuisine[dishes]) == edges.planted).all()
        assert 0.15 < edges.planted.mean() < 0.6


def test_the_demo_is_hard_enough_that_settings_matter():
    score = hn.train("demo", progress=False).metrics["test"]["micro_f1"]
    blind = hn.train("demo", progress=False, context_size=1, neighbour_labels=False, structure_encoder="none")
    assert 0.7 < score < 0.95
    assert blind.metrics["test"]["micro_f1"] < score - 0.2
