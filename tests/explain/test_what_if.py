"""A what-if changes the data, and everything that follows from it is computed again."""

from dataclasses import replace

import numpy as np
import pytest

import hinormer as hn
from hinormer.data.edits import Edits
from hinormer.data.paths import average_along, paths_by_type, relations_of
from hinormer.data.reach import Reach
from hinormer.explain import changes_in_words

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def without(graph, kind, index):
    """The graph with every edge of one node really gone."""
    kept = (
        ~((e.source == kind) & (e.pairs[0] == index) | (e.target == kind) & (e.pairs[1] == index))
        for e in graph.edge_types
    )
    return replace(graph, edge_types=[e.select(own) for e, own in zip(graph.edge_types, kept, strict=True)])


@pytest.mark.parametrize("seed", range(3))
def test_means_along_paths_equal_those_of_a_graph_that_never_had_the_node(small, seed):
    rng, starts = np.random.default_rng(seed), np.array([3, 40, 77])
    gone = int(rng.choice(small.edge_types[0].pairs[1, small.edge_types[0].pairs[0] == 3]))
    values = {n: rng.normal(size=(len(own), 2)).astype(np.float32) for n, own in enumerate(small.node_types)}
    reach = Reach(small, 0, starts, Edits(frozenset([small.offsets[1] + gone])))
    ours, theirs = (
        paths_by_type(graph, values, 4, 40, True)[0] for graph in (small, without(small, "ingredient", gone))
    )
    expected = {path: means[starts] for path, means in average_along(theirs, values)}
    for path, twin in zip(ours, theirs, strict=True):
        level = reach.at(path)
        np.testing.assert_allclose(level.weights.T @ values[path.end][level.nodes], expected[twin], atol=1e-5)


@pytest.fixture(scope="module")
def rated(small):
    stars = np.random.default_rng(0).normal(size=len(small.edge_types[0]))
    return replace(small, edge_types=[replace(small.edge_types[0], values=stars), *small.edge_types[1:]])


def test_weighted_means_lose_a_deleted_link_too(rated):
    relation = relations_of(rated)[0].weighted[0]
    whole = relation.mean[[3]]
    reach = Reach(rated, 0, np.array([3]), Edits(links=frozenset([(3, rated.offsets[1] + whole.indices[0])])))
    left = reach.rows(relation, np.array([3])).toarray()[0]
    np.testing.assert_allclose(left[whole.indices], np.r_[0, whole.data[1:]] * whole.nnz / (whole.nnz - 1), rtol=1e-5)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"summary_tokens": False, "feature_bins": 4},
        {"preset": "paper"},
        {"structure_encoder": "sage", "relation_hops": 2},
    ],
    ids=str,
)
def test_inputs_that_are_computed_again_equal_the_stored(rated, train, settings):
    run = train(rated, **settings)
    for node in (int(run.results.task.train[0]), int(rated.target.test[0])):  # one of them reads a fold
        explanation = run.explain(node)
        same = explanation.what_if(values={0: rated.target_nodes.features[node, 0]})
        np.testing.assert_allclose(same.logits, explanation.logits, atol=2e-3)
        assert abs(explanation.what_if(values={"Heat": 50}).logits - explanation.logits).max() > 1e-3


def test_with_a_learned_encoder_it_equals_the_model_on_the_smaller_graph(small, train):
    run = train(small, preset="paper", lr=0.01, context_size=3, structure_hops=2)
    explanation, model = run.explain(3), run.results.model
    far = next(n for n in small.adjacency[[3]].indices if n not in explanation.numbers and n < small.offsets[2])
    changed = explanation.what_if(without_nodes=[("ingredient", far - small.offsets[1])])
    rebuilt = type(model)(
        without(model.graph, "ingredient", far - small.offsets[1]),
        model.train_labels,
        model.settings,
        0,
        model.artifacts,
    )
    rebuilt.load_state_dict(model.state_dict())
    expected = rebuilt.eval()(rebuilt.batch(np.array([3]))).logits[0].detach()
    np.testing.assert_allclose(changed.logits, expected, atol=1e-5)
    assert abs(changed.logits - explanation.logits).max() > 1e-4


def test_a_deleted_node_is_no_reason_and_no_token(demo_run):
    explanation = demo_run.explain(5)
    top = next(explanation.reasons.query("kind == 'node'").itertuples())
    changed = explanation.what_if(without_nodes=[(top.type, top.name)])
    assert changed.margin < explanation.margin
    assert top.name not in changed.reasons["name"].tolist()
    assert top.name not in changed.tokens.query("not removed")["name"].tolist()
    assert changed.reasons.query("name == 'remainder'")["contribution"].abs().sum() < 0.01
    np.testing.assert_array_equal(demo_run.explain(5).logits, explanation.logits)


def test_a_changed_value_gives_what_a_new_row_with_it_would(customers):
    run = hn.train(
        hn.from_tables(customers.drop(columns="shop"), "left", roles={"note": "text"}),
        device="cpu",
        progress=False,
        epochs=4,
    )
    values = {"recency": "190", "Plan": "PLUS", "note": "a refund", "joined": "2021-03-04", "spend": None}
    row = (
        customers.drop(columns=["shop", "left"])
        .head(1)
        .assign(customer_id=10_000, Recency=190, plan="Plus", note="a refund", joined="2021-03-04", spend=np.nan)
    )
    changed = run.explain(0, values=values)
    np.testing.assert_allclose(changed.logits, run.new_rows(row).explain(10_000).logits, atol=2e-3)
    assert changed.reasons.set_index("name")["value"]["recency"] == 190


def test_a_new_row_loses_the_very_node_that_it_is_linked_to(customers, churn_run):
    row = customers.query("shop == 'Shop Ax' and Recency < 100 and not note.str.contains('refund')").head(1)
    explanation = churn_run.new_rows(row.drop(columns="left").assign(customer_id=10_000)).explain(10_000)
    assert not explanation.reasons.query("kind == 'node'").duplicated(["type", "id"]).any()
    for how in ("without_nodes", "without_links"):
        changed = explanation.what_if(**{how: [("shop", "Shop Ax")]})
        assert changed.coverage.empty
        assert changed.margin < explanation.margin / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"without_nodes": [("shop", "Nowhere")]}, "No shop has the id or name 'Nowhere'"),
        ({"without_nodes": ("shop", "Shop Ax")}, "by its type and its id"),
        ({"without_nodes": [("customer", 0)]}, "cannot be deleted"),
        ({"without_links": [("shop", "Shop Bx")]}, "no link between"),
        ({"values": {"height": 1}}, "recency"),
        ({"values": {"age": "old"}}, "'age' takes a number"),
        ({"values": {"plan": "Gold"}}, "basic"),
    ],
)
def test_a_mistake_is_named(churn_run, changes, message):
    with pytest.raises(hn.HinormerError, match=message):
        churn_run.explain(0, **changes)


def test_a_counterfactual_alters_confident_errors_and_the_text_follows(demo_run):
    stored = [*map(demo_run.explain, demo_run.pick("confident errors", 6)["id"])]
    found = [(own, other) for own in stored if (other := own.counterfactual())]
    assert len(found) >= 5
    for own, other in found:
        assert own.what_if(**other.changes.on_data).prediction == other.prediction != own.prediction
        assert (len(other.changes.without_nodes) <= 10, other.margin < 0 < other.refocused.margin) == (True, True)
        verdict, why, *_ = other.sentences()
        assert f"predicted as {other.prediction}, with a probability of" in verdict
        assert own.prediction not in verdict.split("Its label")[0]
        assert why.startswith(f"What speaks most for {other.prediction}:")
    assert stored[0].counterfactual(most=0) is None


def test_a_counterfactual_changes_the_value_that_is_the_cause(customers, churn_run):
    row = customers.query("Recency > 185 and customer_id % 12 > 1 and not note.str.contains('refund')").iloc[0]
    found = churn_run.explain(row["customer_id"]).counterfactual()
    assert (found.prediction, [*found.changes.values], found.changes.without_nodes) == ("no", ["recency"], ())
    assert changes_in_words(found) == f"with recency = {found.changes.values['recency']:.0f}"


def test_numbers_and_links_have_counterfactuals(priced_run, small, train):
    explanation = priced_run.explain(priced_run.pick("most extreme")["id"].iloc[0])
    low, high = explanation.probabilities.loc[0, ["low", "high"]]
    assert not low <= explanation.counterfactual().margin <= high
    links = map(train(small, links="dish-ingredient", epochs=20, hidden_dim=32).explain, range(12))
    link, other = next((own, found) for own in links if (found := own.counterfactual()))
    assert other.probabilities["probability"][0] < link.probabilities["probability"][0] / 2
    assert ("ingredient", str(link.end)) not in other.changes.without_nodes
