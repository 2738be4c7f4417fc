"""The Learn page's numbers, followed by hand from step to step."""

import numpy as np
import pytest
from scipy.special import softmax

import hinormer as hn
from app.lesson.kitchen import SETTINGS, kitchen
from app.lesson.lesson import Lesson
from app.lesson.snapshots import open_snapshots, record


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
    assert links[context[1:], context[lesson.tokens["parent"][1:]]].all()
    assert lesson.neighbours().tolist() == [0, 3, 1]

    # 3: Eq. 9.
    inputs = [np.eye(len(own)) if own.features is None else own.features for own in graph.node_types]
    h = np.vstack([np.c_[x, np.ones(len(x))] @ weights[f"structure.weights.{n}"] for n, x in enumerate(inputs)])
    assert lesson.features(0).tolist() == [0, 2, 2]
    assert lesson.projected == pytest.approx(h[context], abs=1e-5)

    # 4: Eq. 10, and Eq. 11 with self-loops.
    mean = links / links.sum(1, keepdims=True)
    encoded = np.maximum(linear("structure.steps.0.linear", np.c_[h, mean @ h]), 0)[context]
    assert lesson.encoded == pytest.approx(encoded, abs=1e-5)
    looped = links + np.eye(len(links))
    smooth = (np.linalg.matrix_power(looped / looped.sum(1, keepdims=True), 3) @ h)[:18]
    smooth /= np.linalg.norm(smooth, axis=1, keepdims=True)
    cosine = lesson.smoothing[2]
    assert cosine[3] == pytest.approx((smooth @ smooth.T)[np.triu_indices(18, 1)].mean(), abs=1e-5)
    assert cosine[-1] > cosine[3] > cosine[0]

    # 5: Eq. 12.
    types = graph.locate(np.arange(graph.node_count))[0]
    r = np.eye(3)[types]
    for step in range(3):
        assert lesson.relation_encoding(step) == pytest.approx(r[context], abs=1e-5)
        if step < 2:
            r = r + np.tanh(
                linear(f"relation.steps.{step}", mean @ (r * weights["relation.type_weight"][step][types, None]))
            )

    # 6: Eq. 7, for each head.
    query, key = (
        linear(f"layers.0.scores.{name}", encoded).reshape(-1, 2, 4).swapaxes(0, 1) for name in ("query", "key")
    )
    pairs = query[:, :, None] + key[:, None]
    feature = (np.maximum(pairs, 0.2 * pairs) @ weights["layers.0.scores.score"][:, None])[..., 0] / 0.2
    assert lesson.feature_scores("gatv2") == pytest.approx(feature, abs=1e-4)
    assert lesson.feature_scores("dot") == pytest.approx(query @ key.mT / 2 / 0.2, abs=1e-4)

    # 7: Eq. 13.
    near, far = (
        linear(f"layers.0.relation_{name}", r[context]).reshape(-1, 2, 3).swapaxes(0, 1) for name in ("query", "key")
    )
    for beta in (4, 0.25):
        attention = softmax(feature + beta * near @ far.mT / 0.2, axis=-1)
        assert lesson.explanation.what_if(beta=beta).terms["weight"][0] == pytest.approx(attention, abs=1e-5)

    # 8: Eq. 8, 5 and 14.
    update = linear("layers.0.out", (attention @ key)[:, 0].ravel())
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
    assert snapshots.attention[-1, row, : len(context)] == pytest.approx(attention[:, 0].mean(0), abs=1e-5)
    assert snapshots.right(taught.results)[0] < snapshots.right(taught.results)[-1] == 1


@pytest.mark.parametrize(
    "settings",
    [{}, {"layers": 2, "feed_forward": True, "attention": "dot"}, {"preset": "paper"}, {"attention": "gat"}],
    ids=str,
)
def test_any_run_ends_at_its_own_logits_and_gat_is_static(small, train, settings):
    run = train(small, **settings)
    lesson = Lesson(run.explain(4))
    assert lesson.readout().logits == pytest.approx(run.results.logits[4], abs=1e-4)
    assert lesson.up_to(len(lesson.numbers)).logits == pytest.approx(run.results.logits[4], abs=1e-4)
    assert lesson.feature_scores(run.settings["attention"]) == pytest.approx(
        lesson.explanation.terms["feature"][-1], abs=1e-4
    )
    favourites = {kind: lesson.feature_scores(kind).argmax(-1) for kind in ("gat", "gatv2", "dot")}
    assert (favourites["gat"] == favourites["gat"][:, :1]).all()
    assert not (favourites["dot"] == favourites["dot"][:, :1]).all()
    assert (record(run.results, go_on=lambda: False), open_snapshots(run.results).exact) == (False, True)
