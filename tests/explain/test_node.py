import numpy as np
import pytest
from scipy.special import softmax

from hinormer.explain.contexts import rollout
from hinormer.models.base import infer
from hinormer.nn import hinormer as module


@pytest.mark.parametrize("attention", ["gatv2", "gat", "dot", "released"])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_the_terms_give_the_weights_that_the_model_used(small, train, monkeypatch, preset, attention):
    run = train(
        small,
        preset=preset,
        attention=attention,
        layers=3,
        context_size=14,
        context_depth=1 if preset == "default" else None,
    )
    explanation, used = run.explain(5), []
    terms, places = explanation.terms, explanation.scene.places
    np.testing.assert_allclose(softmax(terms["feature"] + terms["relation"], -1), terms["weight"], atol=1e-5)

    # The weights of an ordinary pass, with no hook, caught on their way to the values.
    monkeypatch.setattr(module, "dropout", lambda x, rate, training: (x.ndim == 4 and used.append(x[5].numpy()), x)[1])
    infer(run.results.model, np.arange(20))
    monkeypatch.undo()
    assert len(used) == 3
    for shown, weights in zip(terms["weight"], used, strict=True):
        rows = places[: weights.shape[1]]
        np.testing.assert_allclose(weights[:, rows[:, None], places], shown[:, : len(rows)], atol=1e-5)

    unchanged = explanation.what_if(beta=run.settings["beta"], temperature=run.settings["temperature"])
    np.testing.assert_allclose(unchanged.logits, run.results.logits[5], atol=1e-5)
    assert unchanged.prediction == run.predictions()["prediction"][5]


def test_beta_and_temperature_scale_the_terms(run):
    base = run.explain(3)
    changed = base.what_if(beta=3 * run.settings["beta"], temperature=run.settings["temperature"] / 2)
    np.testing.assert_allclose(changed.terms["feature"][0], 2 * base.terms["feature"][0], atol=1e-5)
    np.testing.assert_allclose(changed.terms["relation"], 6 * base.terms["relation"], atol=1e-4)
    assert np.abs(changed.logits - base.logits).max() > 1e-3
    np.testing.assert_array_equal(run.explain(3).logits, base.logits)


def test_removing_types_and_heads(run):
    base = run.explain(3)
    alone = base.what_if(without_types=run.graph.type_names)
    assert alone.tokens["attention"].tolist() == [1] + [0] * (len(base.tokens) - 1)
    assert alone.margin == pytest.approx(base.margin_alone, abs=1e-5)
    deaf = {"without_heads": [(layer, head) for layer in range(2) for head in range(4)]}
    np.testing.assert_allclose(
        base.what_if(**deaf).logits, base.what_if(**deaf, without_types=["menu", "ingredient"]).logits, atol=1e-6
    )
    last_off = base.what_if(without_heads=[(1, 0)])
    np.testing.assert_array_equal(last_off.terms["weight"], base.terms["weight"])
    assert not np.allclose(last_off.logits, base.logits)


@pytest.mark.parametrize("graph_name", ["small", "awkward"])
def test_an_effect_is_the_fall_in_the_margin_and_repeats_are_merged(request, train, graph_name):
    run = train(request.getfixturevalue(graph_name), context_repeats=True, context_size=80, context_fanout=None)
    explanation = next(x for x in map(run.explain, range(10, 99)) if (x.ranking["repeats"] > 1).any())
    ranking = explanation.ranking
    assert not ranking.duplicated(["type", "id"]).any()
    for position in (ranking.index[0], ranking["repeats"].idxmax()):
        without = explanation.what_if(without_tokens=[position])
        assert without.removed.sum() == ranking["repeats"][position]
        assert explanation.tokens["attention"][without.removed].sum() == pytest.approx(ranking["attention"][position])
        first, positive = explanation.logits.argmax(), explanation.logits >= min(0, explanation.logits.max())
        margins = [
            logits[positive].mean() if graph_name == "awkward" else logits[first] - np.delete(logits, first).max()
            for logits in (explanation.logits, without.logits)
        ]
        assert margins[0] - margins[1] == pytest.approx(ranking["effect"][position], abs=1e-5)


def test_channel_effects_equal_running_on_a_graph_with_those_features_zeroed(small, train):
    run = train(small, preset="paper", structure_hops=2, lr=0.01)
    explanation, model = run.explain(3), run.results.model
    effects = explanation.channels.set_index("input")["effect"]
    for name, rows in {"its own features": 3, "features of dish": slice(None)}.items():
        features = small.node_types[0].features.copy()
        features[rows] = 0
        model.loader.inputs.raw[0] = features
        logits = infer(model, np.array([3]))[0][0]
        margin = logits[explanation.focus].item() - logits[~explanation.focus].max()
        assert explanation.margin - margin == pytest.approx(effects[name], abs=1e-6)
        assert effects[name] != 0


def test_the_defaults_channels_name_every_metapath(run):
    channels = run.explain(3).channels.set_index("input")["effect"]
    named = [
        "its own features",
        "features of dish → ingredient → dish",
        "labels of dish → menu → dish",
        "all neighbours' labels",
    ]
    assert (channels[named] != 0).all()
    assert channels["its own features"] != channels["features of dish"]


def test_rollout():
    first, second = np.array([[[0.0, 1.0], [1.0, 0.0]]]), np.array([[[0.2, 0.8]], [[0.6, 0.4]]])
    np.testing.assert_allclose(rollout([np.array([[[0.0, 1.0], [0.0, 1.0]]]), second]), [[0.5, 0.5], [0.35, 0.65]])
    np.testing.assert_allclose(rollout([first, second]).sum(1), 1)
