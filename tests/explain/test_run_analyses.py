import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hinormer as hn
from app.workers import layouts
from hinormer.errors import RunError
from hinormer.explain import overview
from hinormer.explain.export import csv_bytes
from hinormer.explain.layout import Layout
from hinormer.explain.similarity import in_common
from hinormer.explain.stages import Sample, stage_names, stratified_sample


@pytest.mark.parametrize("layer", [0, 1])
def test_relation_tables_equal_sums_over_the_rows_that_count(run, layer):
    pairs = []
    thai = run.predictions().query("prediction == 'Thai'")
    for explanation in map(run.explain, thai["id"]):
        types, relation = explanation.tokens["type"].to_numpy(), explanation.terms["relation"][layer, 0]
        bias, weight = relation - relation.mean(1, keepdims=True), explanation.terms["weight"][layer, 0]
        pairs += [
            (types[q], types[k], bias[q, k], weight[q, k]) for q, k in np.ndindex(bias.shape) if not (q and layer)
        ]
    pairs, names = pd.DataFrame(pairs, columns=["query", "key", "bias", "weight"]), run.graph.type_names
    bias, mass = (
        pairs.pivot_table(value, "query", "key", how).reindex(index=names, columns=names)
        for value, how in (("bias", "mean"), ("weight", "sum"))
    )
    found = run.relations()
    np.testing.assert_allclose(found.matrix("bias", layer, 0, "Thai"), bias.sub(bias.mean(axis=1), axis=0), atol=1e-5)
    np.testing.assert_allclose(
        found.matrix("attention", layer, 0, "Thai"), mass.div(mass.sum(axis=1), axis=0), atol=1e-5
    )
    np.testing.assert_allclose(found.hops()[["attention", "tokens"]].sum(), 1, rtol=1e-5)
    assert found.notes == []


def test_types_that_never_meet_are_blank(awkward, train):
    matrix = train(awkward, context_size=50).relations().matrix()
    assert matrix["t3"].isna().all()
    assert matrix.loc["item"].notna().sum() == 8
    assert matrix.drop("item").isna().all(axis=None)  # with one layer, no other row is trained


def test_a_dead_relation_encoder_and_identical_rows_are_pointed_out(small, train):
    run = train(small, preset="paper")
    run.results.model.network.relation.steps[-1].bias.fill_(-100)
    found = run.relations()
    assert (found.spread, found.matrix().abs().max().max()) == (0, 0)
    assert [note[:28] for note in found.notes] == ["The relation encoder has die", "Every row of the feature ter"]
    assert train(small, relation_encoder=False).relations().notes == [
        "This run has no relation bias, because its relation encoder is off."
    ]


@pytest.mark.real_data
def test_the_defaults_relation_term_varies_across_a_dblp_context():
    assert hn.train("dblp", progress=False).relations().spread > 0.05


def test_picks(run):
    errors, uncertain = run.pick("confident errors"), run.pick("uncertain")
    assert len(errors)
    assert not errors["correct"].any()
    assert errors["confidence"].is_monotonic_decreasing
    assert uncertain["confidence"].iloc[0] == run.predictions().query("split == 'test'")["confidence"].min()
    assert run.pick("correct")["correct"].all()
    np.testing.assert_allclose(run.predictions().filter(like="P(").sum(axis=1), 1, rtol=1e-5)


@given(st.lists(st.integers(1, 300), min_size=1, max_size=6), st.integers(6, 200))
def test_a_stratified_sample_is_proportional_and_misses_no_stratum(sizes, most):
    strata = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    chosen = stratified_sample(strata, most)
    counts = np.bincount(strata[chosen], minlength=len(sizes))
    assert len(set(chosen)) == min(most, sum(sizes))
    assert counts.min() >= 1
    assert np.abs(counts - np.array(sizes) * len(chosen) / sum(sizes)).max() <= len(sizes)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_stages_end_at_the_stored_embeddings_and_start_from_own_features(small, train, preset):
    run = train(small, preset=preset, layers=2)
    sample = Sample(run.results, with_neighbours=True, most=150)
    targets = (sample.table["type"] == "dish").to_numpy()
    assert stage_names(run.results) == ["input", "structure", "layer 1", "layer 2"]
    assert (set(sample.table["type"]), targets.sum()) == (set(small.type_names), 50)
    np.testing.assert_allclose(
        sample.vectors()[targets], run.embeddings().to_numpy()[sample.numbers[targets]], atol=1e-5
    )
    # Six features, three degrees and a bias span the inputs; aggregation brings in more.
    ranks = [np.linalg.matrix_rank(sample.vectors(stage)[targets], tol=1e-4) for stage in ("input", "structure")]
    assert ranks[0] <= 10 < ranks[1]


def test_training_separates_the_classes_and_a_selection_shows_what_it_shares():
    run = hn.train("demo", progress=False)
    assert run.cluster_quality()["nmi"] > 0.6 > 0.3 > run.cluster_quality("input")["nmi"]
    sample = Sample(run.results)
    shared = in_common(sample, np.flatnonzero(sample.table["label"] == "Japanese"))
    assert shared.iloc[0].tolist() == ["label", "Japanese", 1, 0]
    assert "miso" in shared["name"].tolist()
    nearest, vectors = run.nearest(4, 3), run.embeddings().to_numpy()
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    assert nearest.index.tolist() == np.argsort(-unit @ unit[4])[1:4].tolist()


@pytest.mark.parametrize(("method", "dimensions"), [("umap", 2), ("umap", 3), ("tsne", 2), ("pca", 3)])
def test_layouts_are_seeded_and_keep_clusters_apart(method, dimensions):
    group = np.arange(90) % 3
    vectors = (np.random.default_rng(0).normal(size=(90, 8)) + 12 * np.eye(8)[group]).astype(np.float32)
    points = Layout(method, dimensions).compute(vectors)
    distances = np.linalg.norm(points[:, None] - points, axis=-1) + 1e9 * np.eye(90)
    assert (group[distances.argmin(1)] == group).all()
    np.testing.assert_array_equal(Layout(method, dimensions).compute(vectors), points)
    assert Layout(method, dimensions).compute(vectors[:3, :2]).shape == (3, dimensions)


def test_a_requested_layout_is_served_kept_or_reported_as_failed(home, small, train, monkeypatch):
    run = train(small)
    vectors, layout = run.results.embeddings, Layout("tsne")
    assert layouts.request(run.folder, layout, vectors) is None
    assert not layouts.settled(run.folder, layout, vectors)
    assert [layouts.serve_one(), layouts.serve_one()] == [True, False]
    monkeypatch.setattr(Layout, "compute", lambda *_: 1 / 0)
    np.testing.assert_array_equal(layouts.request(run.folder, layout, vectors), run.layout("tsne")[["x", "y"]])
    layouts.request(run.folder, Layout("tsne", 3), vectors)
    layouts.serve_one()
    with pytest.raises(RunError, match="ZeroDivisionError"):
        layouts.request(run.folder, Layout("tsne", 3), vectors)


def test_overview_tables(awkward):
    nodes = overview.node_counts(awkward).set_index("type")
    assert nodes.loc["item", ["nodes", "isolated"]].tolist() == [120, 5]
    assert overview.degree_distribution(awkward).query("type == 'a.b'")[["degree", "share"]].to_numpy().tolist() == [
        [0, 1],
        [115, 0.02],
    ]
    assert overview.find_nodes(awkward, "a.b 0", 1)[["type", "neighbours"]].to_numpy().tolist() == [["a.b", 115]]


def test_cells_that_a_spreadsheet_would_run_stay_text():
    cells = ["=1+1", "+A1", "-A1", "@x", " =1", "-5", "plain"]
    written = pd.read_csv(io.BytesIO(csv_bytes(pd.DataFrame({"=h": cells, "kind": pd.Categorical(cells), "n": -1.5}))))
    assert list(written) == ["'=h", "kind", "n"]
    assert (
        written["'=h"].tolist() == written["kind"].tolist() == ["'=1+1", "'+A1", "'-A1", "'@x", "' =1", "-5", "plain"]
    )
    assert (written["n"] == -1.5).all()
