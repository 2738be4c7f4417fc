"""The Learn page's numbers, followed by hand from step to step."""

import numpy as np
import pytest
from scipy.special import softmax

import hinormer as hn
from app.lesson.kitchen import SETTINGS, kitchen
from app.lesson.lesson import Lesson
from app.lesson.snapshots import open_snapshots, record
from hinormer.explain import own_inputs


@pytest.fixture(scope="module")
def taught():
    return hn.train(kitchen(), device="cpu", progress=False, **SETTINGS)


def test_the_steps_lead_to_the_runs_own_logits(taught):
    lesson, graph = Lesson(taught.explain("Lasagne")), taught.graph
    weights = {name: tensor.numpy() for name, tensor in taught.results.model.network.state_dict().items()}

    def linear(name, x):
        return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)

    # 1 and 2: the drawing is the graph, and each token was reached along one of its edges.
    nodes, edges = lesson.drawing
    links = np.zeros((len(nodes), len(nodes)))
    links[tuple(edges)] = links[tuple(edges[::-1])] = 1
    context = nodes.query("position >= 0").sort_values("position").index.to_numpy()
    assert links[context[1:], context[lesson.tokens["parent"][1 : len(context)]]].all()
    assert lesson.neighbours().tolist() == [0, 3, 1]

    # 3: Eq. 9. A dish's token holds its own features, standardised, and three times as large as an average is.
    x = graph.target_nodes.features
    own = 3 * ((x - x.mean(0)) / x.std(0))[lesson.explanation.index]
    h = own @ weights["structure.features.0.linear.weight"][:, :3].T + weights["structure.features.0.linear.bias"]
    assert lesson.features(0).tolist() == [0, 2, 2]
    assert lesson.projected[0] == pytest.approx(h, abs=5e-3)

    # 4: Eq. 11 along one metapath is a token, and Eq. 11 with self-loops is what the picture repeats.
    mean, encoded = links / links.sum(1, keepdims=True), lesson.encoded
    techniques = mean[:18, graph.offsets[2] :] / mean[:18, graph.offsets[2] :].sum(1, keepdims=True)
    techniques = (techniques - techniques.mean(0)) / np.sqrt(((techniques - techniques.mean(0)) ** 2).mean())
    position = lesson.tokens["name"].tolist().index("its techniques")
    summary = techniques[lesson.explanation.index] @ weights["summaries.weight"][position - len(context), :4]
    assert encoded[position] == pytest.approx(summary, abs=5e-3)
    h = own_inputs(lesson.model, np.arange(graph.node_count)).numpy()
    looped = links + np.eye(len(links))
    smooth = (np.linalg.matrix_power(looped / looped.sum(1, keepdims=True), 3) @ h)[:18]
    smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
    cosine = lesson.smoothing[2]
    assert cosine[3] == pytest.approx((smooth @ smooth.T)[np.triu_indices(18, 1)].mean(), abs=1e-5)
    assert cosine[-1] > cosine[3] > cosine[0]

    # 5: Eq. 12.
    types = graph.locate(np.arange(graph.node_count))[0]
    r = np.eye(3)[types]
    for step in range(2):
        assert lesson.relation_encoding(step) == pytest.approx(r[context], abs=1e-5)
        if step < 1:
            r = r + np.tanh(
                linear(f"relation.steps.{step}", mean @ (r * weights["relation.type_weight"][step][types, None]))
            )

    # 6: Eq. 7, for each head.
    query, key = (
        linear(f"layers.0.scores.{name}", encoded).reshape(-1, 2, 4).swapaxes(0, 1) for name in ("query", "key")
    )
    pairs = query[:, :, None] + key[:, None]
    feature = (np.maximum(pairs, 0.2 * pairs) @ weights["layers.0.scores.score"][:, None])[..., 0] / 0.5
    assert lesson.feature_scores("gatv2") == pytest.approx(feature, abs=1e-4)
    assert lesson.feature_scores("dot") == pytest.approx(query @ key.mT / 2 / 0.5, abs=1e-4)

    # 7: Eq. 13.
    r = np.pad(r[context], ((0, len(encoded) - len(context)), (0, 0)))  # a summary is in no place
    route = 3 * weights["route_bias"][0][lesson.explanation.scene.batch.route[0]].T[:, None]
    near, far = (linear(f"layers.0.relation_{name}", r).reshape(-1, 2, 3).swapaxes(0, 1) for name in ("query", "key"))
    for beta in (4, 0.25):
        attention = softmax(feature + beta * (near @ far.mT + route) / 0.5, axis=-1)
        assert lesson.explanation.what_if(beta=beta).terms["weight"][0] == pytest.approx(attention, abs=1e-5)

    # 8: Eq. 8, 5 and 14.
    update = 6 * linear("layers.0.out", (attention @ key)[:, 0].ravel())
    summed = encoded[0] + update
    normed = (summed - summed.mean()) / np.sqrt(summed.var() + 1e-5) * weights["layers.0.norm.weight"] + weights[
        "layers.0.norm.bias"
    ]
    found, stored = lesson.readout(), taught.results.logits[lesson.explanation.index]
    assert found.vectors.to_numpy() == pytest.approx(np.stack([encoded[0], update, summed, normed]), abs=1e-4)
    assert linear("predict", normed) == pytest.approx(stored, abs=1e-4)

    # 9: the last frame is the run.
    snapshots = open_snapshots(taught.results)
    row = snapshots.nodes.index.get_loc(lesson.explanation.index)
    assert (snapshots.exact, snapshots.epochs[0], snapshots.epochs[-1]) == (True, 0, taught.metrics["best_epoch"])
    assert snapshots.attention[-1, row] == pytest.approx(attention[:, 0].mean(0), abs=1e-5)
    assert snapshots.right(taught.results)[0] < snapshots.right(taught.results)[-1] == 1


def test_the_answers_to_the_class_are_true(taught):
    explanation, graph = taught.explain("Lasagne"), taught.graph
    lesson, tokens = Lesson(explanation), explanation.tokens

    # 1: ingredients are shared within a cuisine more than techniques are.
    agreement = hn.metapaths(graph).set_index("meta-path")["label agreement"]
    assert agreement["dish-ingredient-dish"] > agreement["dish-technique-dish"]

    # 2: one layer hears from hop 2.
    second = tokens.query("kind == 'node' and hop == 2").index.tolist()
    assert taught.settings["layers"] == 1
    assert abs(explanation.what_if(without_tokens=second).logits - explanation.logits).max() > 1e-3

    # 3: one-hot inputs give each node a free vector, so even two with the same links differ.
    table = own_inputs(lesson.model, graph.global_ids(1)).numpy()
    assert len(np.unique(table.round(4), axis=0)) == len(table)

    # 4: the classes are furthest apart after a few rounds.
    nodes, points, _ = lesson.smoothing
    apart = [
        np.var([own[(nodes["label"] == name).to_numpy()].mean(0) for name in graph.target.classes], 0).sum()
        for own in points
    ]
    share = np.array(apart) / points.var(1).sum(1)
    assert share[1:6].max() > share[0]
    assert apart[-1] < apart[0] < max(apart[1:6])

    # 5: features never enter r.
    assert explanation.what_if(values={0: 9}).terms["relation"] == pytest.approx(explanation.terms["relation"])

    # 6: GAT has one favourite, and GATv2 need not.
    assert [len({*lesson.feature_scores(kind)[0].argmax(1)}) > 1 for kind in ("gat", "gatv2")] == [False, True]

    # 7: a high beta shuts kinds out, and an equal bias cancels.
    direct = tokens.query("kind == 'node' and type == 'ingredient' and hop == 1").index
    low, high = (explanation.what_if(beta=beta).terms["weight"][0, :, 0] for beta in (0, 8))
    assert high[:, direct] / high[:, direct].sum(1, keepdims=True) == pytest.approx(
        low[:, direct] / low[:, direct].sum(1, keepdims=True), abs=1e-3
    )
    bias = explanation.terms["relation"][0, :, 0]
    assert (high * (bias < np.median(bias, 1, keepdims=True))).sum(1).max() < 0.02

    # 8: without attention, only its own features are left.
    cut_off = explanation.what_if(without_nodes=[("ingredient", "tomato"), ("technique", "baking")])
    assert Lesson(cut_off).readout(attention=False).logits == pytest.approx(lesson.readout(attention=False).logits)
    assert tokens["attention"].corr(explanation.token_contributions, "spearman") < 0.99


@pytest.mark.parametrize(
    "settings",
    [{}, {"layers": 2, "feed_forward": True, "attention": "dot"}, {"preset": "paper"}, {"attention": "gat"}],
    ids=str,
)
def test_any_run_ends_at_its_own_logits_and_gat_is_static(small, train, settings):
    run = train(small, **settings)
    lesson = Lesson(run.explain(4))
    assert lesson.readout().logits == pytest.approx(run.results.logits[4], abs=1e-4)
    assert lesson.up_to(5).removed.tolist() == [n not in lesson.numbers[:5] for n in lesson.explanation.numbers]
    assert lesson.feature_scores(run.settings["attention"]) == pytest.approx(
        lesson.explanation.terms["feature"][-1], abs=1e-4
    )
    favourites = {kind: lesson.feature_scores(kind).argmax(-1) for kind in ("gat", "gatv2", "dot")}
    assert (favourites["gat"] == favourites["gat"][:, :1]).all()
    assert not (favourites["dot"] == favourites["dot"][:, :1]).all()
    assert (record(run.results, go_on=lambda: False), open_snapshots(run.results).exact) == (False, True)
