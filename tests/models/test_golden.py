"""The `paper` preset against the authors' program, through the same path that trains."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hinormer.data.graph import EdgeType, Graph, NodeType, Target
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.nn import ActivationCache, ops
from hinormer.training.pipeline import build_model

GOLDEN = np.load(Path(__file__).parents[1] / "golden.npz")
TARGETS = np.arange(12)


def golden_graph():
    types, edges = GOLDEN["node_type"], GOLDEN["edges"]
    firsts = np.searchsorted(types, range(3))
    assert (GOLDEN["input.1"] == np.eye(14)).all()
    features = [GOLDEN["input.0"], None, GOLDEN["input.2"]]
    node_types = [NodeType(str(t), range((types == t).sum()), features=features[t]) for t in range(3)]
    edge_types = [
        EdgeType(str(a), "link", str(b), (edges[(types[edges] == (a, b)).all(1)] - firsts[[a, b]]).T)
        for a in range(3)
        for b in range(3)
    ]
    labels = GOLDEN["labels"][:, None] == np.arange(3)
    return Graph("golden", node_types, edge_types, Target("0", list("abc"), labels, False, TARGETS, TARGETS[:0]))


def theirs(kind, name):
    """The golden weight or gradient for one of our parameters."""
    name = name.removeprefix("network.")
    if match := re.fullmatch(r"structure.weights.(\d)", name):
        return np.vstack([GOLDEN[f"{kind}.project.{match[1]}.weight"].T, GOLDEN[f"{kind}.project.{match[1]}.bias"]])
    renames = {"structure.steps": "structure", "relation.steps": "relation", "layers": "attention"}
    for old, new in (renames | {"relation.type_weight": "type_weight", ".linear": "", ".scores": ""}).items():
        name = name.replace(old, new)
    return GOLDEN[f"{kind}.{name}"]


@pytest.fixture(params=["one chunk", "small chunks", "convolutions"])
def model(request, monkeypatch):
    if request.param == "small chunks":
        monkeypatch.setattr(memory, "_VALUES_PER_CPU_CHUNK", 800)
    if request.param == "convolutions":
        monkeypatch.setattr(ops, "_HAS_AVX512", True)
        monkeypatch.setattr(ops, "_LARGE_PRODUCT", 1)
    given = json.loads(str(GOLDEN["setting"]))
    overrides = {key: given[key] for key in ("layers", "dropout", "beta", "temperature", "heads")}
    overrides |= {"context_size": given["context"], "hidden_dim": given["width"]}
    overrides |= {"structure_hops": given["hops"], "relation_hops": given["hops"]}
    settings = HINormerSettings.resolve("paper", "golden", overrides)
    artifacts = {"contexts": GOLDEN["contexts"], "parents": np.zeros_like(GOLDEN["contexts"]), "folds": TARGETS * 0}
    model = build_model(golden_graph(), TARGETS, "hinormer", settings, 0, torch.device("cpu"), artifacts)
    model.load_state_dict({name: torch.from_numpy(theirs("weight", name)) for name in model.state_dict()})
    return model.eval()


def assert_close(ours, golden, name=""):
    np.testing.assert_allclose(ours.detach(), golden, atol=1e-5, rtol=0, err_msg=name)


def test_logits(model):
    assert_close(model(model.batch(TARGETS)).logits, GOLDEN["logits"])


def test_attention_and_relation_encodings(model):
    with ActivationCache.of(model.network) as cache:
        logits = model.network(model.loader.batch(TARGETS), all_rows=True)
    assert_close(torch.stack(cache.layers("weight")), GOLDEN["attention"])
    assert_close(cache["hook_relations"], GOLDEN["relation_encoding"][GOLDEN["contexts"]])
    assert_close(logits, GOLDEN["logits"])


def test_gradients(model):
    (batch,) = model.training_batches(TARGETS)
    labels = torch.from_numpy(GOLDEN["labels"][batch.nodes])
    model.backward(batch, lambda logits, rows: F.cross_entropy(logits, labels[rows], reduction="none") / len(labels))
    for name, parameter in model.named_parameters():
        assert_close(parameter.grad, theirs("gradient", name), name)


def test_gradients_in_a_plain_loop(model):
    F.cross_entropy(model.network(model.loader.batch(TARGETS)), torch.from_numpy(GOLDEN["labels"])).backward()
    for name, parameter in model.named_parameters():
        assert_close(parameter.grad, theirs("gradient", name), name)


def test_only_the_dead_query_weights_are_missing(model):
    alive = [key for key in GOLDEN if key.startswith("weight.") and not re.search(r"\.query(_score)?\.", key)]
    assert sum(p.numel() for p in model.parameters()) == sum(GOLDEN[key].size for key in alive)
