"""Predicting links: what is held out, how it is scored, and what is recommended."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import hinormer as hn
from hinormer.data.links import split_links
from hinormer.tasks.evaluation.links import LinkEvaluator, LinkVectors
from hinormer.training import pipeline
from hinormer.training.catalog import BUILT_IN, find_method

ABLE = [entry.name for entry in BUILT_IN if entry.settings.takes("links")]


def short(model):
    wanted = {"epochs": 1, "hidden_dim": 8, "steps": 2, "warm_up": 2, "context_size": 8}
    takes = find_method(model).settings.takes
    return {key: value for key, value in wanted.items() if takes(key)} | {"device": "cpu", "progress": False}


@pytest.fixture(scope="module")
def unlabelled(small):
    """The demo with many more ingredients, in five groups, and with a split of its own."""
    rng, dishes = np.random.default_rng(0), np.repeat(np.arange(200), 8)
    pairs = np.unique([dishes, dishes % 5 * 30 + rng.integers(30, size=len(dishes))], axis=1)
    uses = hn.EdgeType("dish", "uses", "ingredient", pairs, sides=rng.choice(3, pairs.shape[1], p=[0.7, 0.1, 0.2]))
    node_types = [hn.NodeType(n.name, range(150)) if n.name == "ingredient" else n for n in small.node_types]
    return hn.Graph("pantry", node_types, [uses, *small.edge_types[1:]], hn.Target.unlabelled(small.target_nodes))


@given(st.integers(0, 10_000), st.booleans())
def test_no_edge_of_any_type_or_direction_joins_a_held_out_pair(seed, within):
    rng, end = np.random.default_rng(seed), "a" if within else "b"
    pairs, nodes = rng.integers(15, size=(2, 80)), [hn.NodeType(name, range(15)) for name in "ab"]
    edge_types = [
        hn.EdgeType("a", "likes", end, pairs),
        hn.EdgeType(end, "liked by", "a", pairs[::-1]),
        hn.EdgeType("a", "saw", end, np.c_[pairs[:, :40], rng.integers(15, size=(2, 40))]),
    ]
    graph = hn.Graph("g", nodes, edge_types, hn.Target.unlabelled(nodes[0]))
    split = split_links(graph, "Likes")
    seen = split.graph.adjacency[:15, :15] if within else split.graph.adjacency[:15, 15:]
    train, validation, test = (split.matrix(side) for side in ("train", "validation", "test"))
    assert min(validation.nnz, test.nnz) > 0
    assert (seen * (validation + test)).nnz == (validation * test).nnz == 0
    assert (seen * train).nnz == train.nnz
    assert graph.adjacency.nnz - split.graph.adjacency.nnz == (validation + test).nnz * (1 if within else 2)


def test_scores_are_as_defined_and_a_constant_is_no_better_than_chance(unlabelled):
    split, rng = split_links(unlabelled, unlabelled.edge_types[0].name), np.random.default_rng(0)
    held, known = split.matrix("test").toarray(), split.matrix("train", "validation").toarray()
    vectors = LinkVectors(*(rng.normal(size=(count, 4)) for count in held.shape))
    judge = LinkEvaluator(split, "test")
    outcome, scores = judge(vectors), vectors.sources @ vectors.destinations.T
    assert not (held | known)[judge.sources, judge.others].any()
    truth, both = np.repeat([1, 0], held.sum()), np.r_[scores[held], outcome.negatives]
    top = np.argsort(np.where(known, np.inf, -scores))[:, :20]
    assert outcome.scores() == pytest.approx(
        {
            "recall_at_20": np.mean(
                [row[best].sum() / row.sum() for row, best in zip(held, top, strict=True) if row.any()]
            ),
            "auc": roc_auc_score(truth, both),
            "ap": average_precision_score(truth, both),
            "mrr": np.mean(
                [1 / (1 + (scores[u][~(held | known)[u]] > scores[u, v]).sum()) for u, v in np.argwhere(held)]
            ),
        }
    )
    constant = judge(LinkVectors(*(x * 0 for x in vectors)))
    assert (constant.scores()["auc"], constant.scores()["recall_at_20"]) == (0.5, 0)


@pytest.mark.parametrize("model", ABLE)
def test_test_links_change_nothing_that_is_learned_and_the_run_reopens(model, unlabelled):
    first, *others = unlabelled.edge_types
    moved, tested = first.pairs.copy(), np.flatnonzero(first.sides == 2)
    free = np.argwhere(~split_links(unlabelled, first.name).matrix("train", "validation", "test").toarray())
    moved[:, tested] = np.random.default_rng(1).permutation(free)[: len(tested)].T
    graphs = (replace(unlabelled, edge_types=[edges, *others]) for edges in (first, replace(first, pairs=moved)))
    one, two = (hn.train(graph, model, **short(model)) for graph in graphs)
    assert all(np.array_equal(a, b) for a, b in zip(one.links.vectors, two.links.vectors, strict=True))
    assert one.metrics["validation"] == two.metrics["validation"]
    assert one.metrics["test"] != two.metrics["test"]
    for stored, again in zip(one.links.vectors, pipeline.open_model(one.folder).scorer(), strict=True):
        assert stored == pytest.approx(again, abs=1e-5)


@pytest.fixture(scope="module")
def run(unlabelled):
    return hn.train(unlabelled, epochs=10, device="cpu", progress=False)


@pytest.mark.parametrize("encoder", ["paths", "gcn"])
def test_a_pairs_score_does_not_depend_on_its_batch(unlabelled, encoder):
    results = hn.train(unlabelled, structure_encoder=encoder, **short("hinormer")).links
    model, (sources, destinations) = results.model, results.vectors

    def score(users, items):
        """Of source 7 and destination 5, less the source's own constant."""
        user = model(model.batch(np.array(users))).logits[users.index(7)]
        return float(
            user @ model.tokens_of(model.destinations[items])[items.index(5)] + model.bias[model.destinations[5]]
        )

    with torch.no_grad():
        found = [score([7], [5]), score([3, 7, 90], [5, 6]), score(list(range(100)), list(range(40)))]
    assert found == pytest.approx([sources[7, :-1] @ destinations[5, :-1]] * 3, abs=1e-4)
    alone, among = (results.recommend(np.array(rows), 5).query("`source id` == '7'") for rows in ([7], [1, 7, 9]))
    assert alone["score"].to_numpy() == pytest.approx(among["score"].to_numpy(), abs=1e-5)


def test_it_recommends_new_links_only_and_explains_them_from_the_same_score(run, unlabelled):
    edges, table = unlabelled.edge_types[0], run.predictions()
    assert not {*zip(*edges.pairs.astype(str), strict=True)} & {*zip(table["source id"], table["id"], strict=True)}
    assert (
        run.recommend(3, 1000, new_only=False)["test link"].sum() == ((edges.pairs[0] == 3) & (edges.sides == 2)).sum()
    )
    best, explanation = run.recommend(3).iloc[0], run.explain(3)
    assert explanation.prediction == best["name"]
    assert np.log(explanation.probabilities["probability"][0]) == pytest.approx(best["score"], abs=1e-4)
    top = explanation.ranking.iloc[:1]
    without = run.explain(3, link=best["id"], without_tokens=list(top.index))
    assert explanation.margin - without.margin == pytest.approx(top["effect"].iloc[0], abs=1e-4)
    assert hn.plots.attention(explanation).data


def test_link_runs_sweep_search_compare_cluster_and_report(run, unlabelled, small, train, tmp_path):
    sweep = hn.sweep(unlabelled, {"lr": [1e-6, 0.05]}, "line", epochs=2, progress=False)
    assert sweep.best == {"lr": 0.05}
    assert "test_recall_at_20" in sweep.table()
    assert hn.plots.sensitivity(sweep).data
    assert hn.search(unlabelled, 1, "line", metric="auc", epochs=1, progress=False).best_trial()["validation"] > 0.5
    comparison = hn.compare(run, sweep)
    test = comparison.test("A", "B", "auc")
    assert test.difference == pytest.approx(run.metrics["test"]["auc"] - sweep.runs(0)[0].metrics["test"]["auc"])
    assert test.low < test.difference < test.high
    assert run.clusters(3, "ingredient")["cluster"].nunique() == 3
    assert set(run.layout("pca", with_neighbours=True)["type"]) == set(small.type_names)
    run.save_report(tmp_path / "report.html")
    for refused in (
        run.confusion,
        run.relations,
        lambda: hn.compare(run, train(small)),
        lambda: train(small).recommend(0),
    ):
        with pytest.raises(hn.HinormerError, match="links"):
            refused()


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("gcn", {}, "needs labels.*Choose from: hinormer.*deepwalk"),
        ("line", {"links": "dish-chef"}, "no single relation 'dish-chef'.*Choose links from: "),
        ("metapath2vec", {"metapaths": "dish-menu-ingredient-dish"}, "no edge joins.*Valid here.*dish-menu-dish"),
        ("metapath2vec", {"metapaths": "dish-menu-dish"}, "No meta-path would give ingredient a vector"),
        ("hebe", {"event": "menu"}, "Unknown event type 'menu'.*Choose from: dish"),
        ("hetgnn", {"loss": "labels"}, "loss must be skip-gram"),
    ],
)
def test_what_cannot_work_is_refused_with_the_choices_and_no_run(home, unlabelled, model, settings, message):
    with pytest.raises(hn.HinormerError, match=message):
        hn.train(unlabelled, model, **settings)
    assert not hn.runs()


@pytest.mark.parametrize("model", ["hebe", "dhne", "gatne"])
def test_a_method_that_does_not_fit_the_graph_names_those_that_do(unlabelled, model):
    with pytest.raises(hn.HinormerError, match=r"needs.*Models that fit this graph: hinormer.*line") as raised:
        hn.train(replace(unlabelled, edge_types=unlabelled.edge_types[:1]), model)
    assert model not in str(raised.value)


def test_a_graph_without_labels_goes_to_pyg_and_back(unlabelled):
    again = hn.load(unlabelled.to_pyg())
    assert not again.has_labels
    assert np.array_equal(again.edge_types[0].sides, unlabelled.edge_types[0].sides)


@pytest.mark.real_data
def test_lastfm_has_magnns_counts_and_hinormer_beats_popularity():
    graph = hn.load("LastFM", progress=False)
    assert [len(nodes) for nodes in graph.node_types] == [1892, 17632, 1088]
    metrics = hn.train(graph, epochs=2, progress=False).metrics
    assert metrics["links"] == {"train": 64984, "validation": 9283, "test": 18567}
    assert all(metrics["test"][key] > metrics["popularity"][key] for key in ("auc", "recall_at_20"))
