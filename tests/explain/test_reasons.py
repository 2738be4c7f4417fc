"""Reasons add up, name what the user knows, and are true to the model."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

import hinormer as hn
from hinormer.explain.sentences import reason_in_words
from hinormer.nn import hooks, linearised

pytestmark = pytest.mark.filterwarnings("ignore::hinormer.ImportNotice")


def traced(explanation):
    """Without the row that makes any table add up."""
    return explanation.baseline + explanation.reasons.query("name != 'remainder'")["contribution"].sum()


@pytest.mark.parametrize(
    ("graph", "settings"),
    [
        ("small", {}),
        ("small", {"layers": 2, "attention": "dot", "l2_norm": True, "context_repeats": True}),
        ("small", {"structure_encoder": "none", "neighbour_labels": False}),
        ("awkward", {}),
        ("priced", {}),
        ("small", {"links": "dish-ingredient"}),
    ],
    ids=str,
)
def test_they_add_up_for_every_task_with_nothing_left_over(request, train, graph, settings):
    run = train(request.getfixturevalue(graph), **settings)
    for explanation in map(run.explain, (0, 6, 31, 119)):
        tolerance = 2e-3 * max(1, explanation.reasons["contribution"].abs().sum())
        assert traced(explanation) == pytest.approx(explanation.margin, abs=tolerance)
        assert explanation.baseline + explanation.reasons["contribution"].sum() == pytest.approx(explanation.margin)
        assert explanation.baseline + explanation.token_contributions.sum() == pytest.approx(
            explanation.margin, abs=1e-3
        )
        assert set(explanation.reasons["kind"]) <= {"node", "column", "rest"}
        json.dumps(explanation.to_json()["reasons"], allow_nan=False)


@pytest.mark.parametrize("settings", [{"preset": "paper", "lr": 0.01}, {"structure_encoder": "sage"}], ids=str)
def test_a_learned_encoder_is_integrated_and_leaves_little_over(small, train, settings):
    explanation = train(small, **settings, structure_hops=2).explain(3)
    assert abs(traced(explanation) - explanation.margin) < 0.03 * explanation.reasons["contribution"].abs().sum()
    assert {"node", "column"} <= set(explanation.reasons["kind"])


def test_a_linearised_model_gives_the_same_output_and_is_linear(run):
    model, batch = run.results.model.network, run.results.model.loader.batch(np.arange(4))

    def scaled(by):
        with hooks(model, {"hook_tokens": lambda tokens: tokens * by}):
            return model(batch)

    plain = model(batch)
    with linearised(model):
        one, none, three = scaled(1), scaled(0), scaled(3)
    torch.testing.assert_close(one, plain, atol=1e-5, rtol=0)
    torch.testing.assert_close(three - none, 3 * (one - none), atol=1e-4, rtol=0)
    assert not torch.allclose(scaled(3), three, atol=0.1)


def test_the_graph_reaches_the_target_only_through_attention(demo_run):
    explanations = [*map(demo_run.explain, demo_run.graph.target.test[:40].tolist())]
    assert np.median([own.margin_alone / own.margin for own in explanations]) < 0.5
    own = explanations[0]
    neighbours = own.tokens.query("kind == 'node' and hop == 1")[["type", "id"]].to_numpy().tolist()
    assert own.what_if(without_nodes=neighbours).margin_alone == pytest.approx(own.margin_alone, abs=1e-5)


def test_they_find_the_demos_planted_neighbours(demo_run):
    graph = demo_run.graph
    planted = {
        (e.target, a, str(b)): flag
        for e in graph.edge_types
        for (a, b), flag in zip(e.pairs.T.tolist(), e.planted, strict=True)
    }
    rows = [
        (planted[key], row.contribution)
        for node in graph.target.test[:150].tolist()
        for row in demo_run.explain(node).reasons.itertuples()
        if (key := (row.type, node, row.id)) in planted
    ]
    assert len(rows) > 150 * 8
    assert roc_auc_score(*zip(*rows, strict=True)) > 0.92


def test_hiding_tokens_by_their_effect_hurts_more_than_chance(demo_run):
    scores = demo_run.faithfulness(200).set_index(["order", "removed"])
    assert scores["probability"]["effect", 0.35] < scores["probability"]["random", 0.35] - 0.01
    assert scores["unchanged"][:, 0].tolist() == [1, 1, 1]
    assert scores["probability"][:, 1].std() < 1e-6


def test_a_summary_is_named_and_opens_to_its_nodes(demo_run):
    explanation = demo_run.explain(5)
    tokens = explanation.tokens.reset_index().set_index("name")
    position = tokens["index"]["labels of dishes that share a menu with it"]
    behind = explanation.behind(position, most=1000)
    assert behind["contribution"].sum() == pytest.approx(explanation.token_contributions[position], abs=1e-3)
    stored = demo_run.predictions().set_index("id").loc[behind["id"]]
    assert (stored["split"] == "train").all()
    assert stored["label"].tolist() == behind["label"].tolist()
    assert explanation.coverage.to_numpy().tolist()[0] == ["its ingredients", 6, 6]
    with pytest.raises(hn.HinormerError, match="no summary"):
        explanation.behind(1)


def test_only_training_labels_are_shown_and_test_labels_change_no_reason(small, train):
    labels = small.target.labels.copy()
    labels[small.target.test] = np.roll(labels[small.target.test], 1, axis=1)
    runs = [train(graph) for graph in (small, replace(small, target=replace(small.target, labels=labels)))]
    first, second = (run.explain(int(small.target.test[0])).reasons for run in runs)
    assert first.equals(second)
    shown = first.query("kind == 'node'").dropna(subset="value")["id"]
    assert set(runs[0].predictions().set_index("id")["split"][shown]) == {"train"}


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Recency > 185 and not bad and not refund", "recency = {Recency}"),
        ("Recency < 100 and not bad and refund", "the word “refund” in note"),
        ("Recency < 100 and bad and not refund", "the shop “{shop}”"),
    ],
)
def test_a_row_is_explained_by_its_true_cause_in_its_own_terms(customers, churn_run, query, expected):
    rows = customers.assign(bad=customers.index % 12 < 2, refund=customers["note"].str.contains("refund")).query(query)
    for row in rows.head(3).to_dict("records"):
        explanation = churn_run.explain(row["customer_id"])
        assert reason_in_words(next(explanation.reasons.itertuples())) == expected.format(**row)
        assert traced(explanation) == pytest.approx(explanation.margin, abs=0.01)
        said = " ".join(explanation.sentences())
        assert f"What speaks most for yes: {expected.format(**row)}" in said
        assert not any(word in said for word in ("margin", "token"))


def test_values_are_shown_as_they_were_written(customers, churn_run):
    for row in customers.head(12).to_dict("records"):
        values = churn_run.explain(row["customer_id"]).reasons.set_index("name")["value"]
        assert (values["age"], values["joined"]) == (row["age"], str(row["joined"].date()))
        assert values["spend"] == pytest.approx(row["spend"], rel=1e-3)
        assert values["plan"] == (row["plan"].lower() if isinstance(row["plan"], str) else None)


def test_the_whole_run(churn_run, demo_run):
    columns = churn_run.importance(most_nodes=40).set_index("name")
    assert set(columns.index[:2]) == {"recency", "note"}
    assert columns["share"]["age"] < 0.1
    assert churn_run.importance("type", 40)["name"][0] == "the customer itself"
    assert demo_run.importance("type", 20)["name"][0] == "ingredient"
    assert "labels of dishes that share an ingredient with it" in demo_run.importance("metapath", 20)["name"].tolist()

    predictions = churn_run.predictions().query("split == 'test'")
    for by in ("label", "degree", "Recency", "plan", "joined"):
        table = churn_run.errors(by)
        assert np.average(table["micro_f1"], weights=table["nodes"]) == pytest.approx(predictions["correct"].mean())
    assert set(churn_run.errors("plan")["group"]) == {"basic", "plus", "blank"}
    for mistake in (lambda: churn_run.errors("note"), lambda: churn_run.errors("x"), lambda: churn_run.importance("x")):
        with pytest.raises(hn.HinormerError):
            mistake()


def test_the_bias_tells_apart_two_relations_between_the_same_types():
    rng, count = np.random.default_rng(0), 1200
    side, stance = rng.integers(2, size=count), rng.integers(2, size=600)
    pools = [np.flatnonzero(stance == own) for own in range(2)]
    edges = [
        hn.EdgeType(
            "user",
            name,
            "page",
            np.array([(n, rng.choice(pools[side[n] ^ flip])) for n in np.arange(count).repeat(3)]).T,
        )
        for flip, name in enumerate(("likes", "blocks"))
    ]
    nodes = [
        hn.NodeType("user", range(count)),
        hn.NodeType("page", range(600), features=stance[:, None] + rng.normal(0, 0.5, (600, 1))),
    ]
    graph = hn.Graph(
        "sides",
        nodes,
        edges,
        hn.Target("user", ["left", "right"], np.eye(2)[side], False, range(800), range(800, count)),
    )
    found = hn.train(graph, device="cpu", progress=False).relations()
    apart = found.routes().loc["user →(likes) page, hop 1"] - found.routes().loc["user →(blocks) page, hop 1"]
    assert apart.min() < -0.5 < 0.5 < apart.max()  # some heads favour one, and some the other
    assert found.worth["matters"]

    without = hn.train(graph, device="cpu", progress=False, beta=0, epochs=2).relations()
    assert not without.routes().to_numpy().any()
    assert (without.worth["matters"], without.worth["loss"]) == (False, pytest.approx(0, abs=1e-5))


@pytest.mark.real_data
def test_jiawei_hans_reasons_name_venues():
    explanation = hn.train("dblp", device="cpu", progress=False).explain("Jiawei Han")
    assert "venue" in explanation.reasons.query("kind == 'node'")["type"][:3].tolist()
    assert "venue" in explanation.tokens.query("kind == 'node'")["type"].tolist()
    assert explanation.coverage["of"].tolist() == [168]
