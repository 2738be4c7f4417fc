"""Each part against its equation, written out plainly on the whole graph or one pair at a time."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from hinormer.loader import ContextLoader
from hinormer.nn import ActivationCache, Config
from hinormer.nn.hinormer import HeteroLayer, RelationEncoder, StructureEncoder

NODES = np.array([0, 3, 3, 201, 240])


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def inputs(graph, **options):
    loader = ContextLoader(graph, graph.target.node_type, neighbour_labels=False, **options)
    return loader.schema, loader.inputs.plan(NODES)


def plain_layer(kind, heads, **config):
    return HeteroLayer(Config(8, heads=heads, attention=kind, temperature=1, dropout=0, **config), types=0)


def run(layer, tokens):
    return layer(tokens, tokens[..., :0], torch.zeros(tokens.shape[:2], dtype=torch.bool))


def dense(graph):
    links = torch.tensor(graph.adjacency.toarray()).float()
    links += torch.diag(links.sum(1) == 0)
    degree = links.sum(1)
    return links, links / degree[:, None], links / (degree[:, None] * degree).sqrt()


@pytest.mark.parametrize("kind", ["gcn", "sage", "gin", "adj", "none"])
def test_structure_encoders(small, kind):
    schema, nodes = inputs(small, structure_encoder=kind, structure_hops=2)
    encoder = StructureEncoder(schema, Config(hidden_dim=8)).eval()
    for parameter in encoder.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    links, mean, symmetric = dense(small)
    features = [torch.eye(len(n)) if n.features is None else torch.tensor(n.features) for n in small.node_types]
    h = torch.cat([x @ weight[:-1] + weight[-1] for x, weight in zip(features, encoder.weights, strict=True)])
    equations = {
        "gcn": lambda step, h: step.linear(symmetric @ h).relu(),
        "sage": lambda step, h: step.linear(torch.cat([h, mean @ h], 1)).relu(),
        "gin": lambda step, h: step.mlp((1 + step.epsilon) * h + links @ h).relu(),
        "adj": lambda step, h: symmetric @ h,
    }
    assert len(encoder.steps) == (0 if kind == "none" else 2)
    for step in encoder.steps:
        h = equations[kind](step, h)
    torch.testing.assert_close(encoder(nodes), h[NODES], atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("residual", [False, True])
def test_relation_encoder(small, residual):
    schema, nodes = inputs(small, relation_hops=3, relation_residual=residual)
    encoder = RelationEncoder(schema)
    encoder.type_weight.uniform_(0.5, 1.5)
    _, mean, symmetric = dense(small)
    types = small.locate(np.arange(small.node_count))[0]
    r = torch.eye(4)[types]
    for linear, weight in zip(encoder.steps, encoder.type_weight, strict=True):
        sent = weight[types, None] * r
        r = r + linear(mean @ sent).tanh() if residual else linear(symmetric @ sent).relu()
    torch.testing.assert_close(encoder(nodes), r[NODES])


def test_only_the_released_relation_encoder_can_die(small):
    for residual in (False, True):
        schema, nodes = inputs(small, relation_hops=2, relation_residual=residual)
        encoder = RelationEncoder(schema)
        encoder.steps[-1].bias.fill_(-100)
        assert (encoder(nodes).std(0).sum() > 0) == residual


def score(kind, scores, head, query, key):
    part = slice(4 * head, 4 * head + 4)
    own, other = ((scores.query or scores.key).weight[part], scores.key.weight[part])
    if kind == "gatv2":
        return scores.score[head, :, 0] @ F.leaky_relu(torch.cat([own, other], 1) @ torch.cat([query, key]), 0.2)
    if kind == "gat":
        a = torch.cat([scores.query_score[head, :, 0], scores.key_score[head, :, 0]])
        return F.leaky_relu(a @ torch.cat([other @ query, other @ key]), 0.2)
    if kind == "dot":
        return (own @ query) @ (other @ key) / 2
    return scores.key_score.weight[0] @ F.leaky_relu(other @ key, 0.01)


@pytest.mark.parametrize("kind", ["gatv2", "gat", "dot", "released"])
@pytest.mark.parametrize("rows", [1, 5])
def test_layer(kind, rows):
    layer = HeteroLayer(Config(8, heads=2, attention=kind, beta=0.7, temperature=0.5), types=3).eval()
    tokens, relations, absent = torch.randn(5, 8), torch.randn(5, 3), torch.tensor([0, 0, 0, 0, 1]).bool()
    mixed = []
    for head in range(2):
        queries, keys = (
            linear(relations)[:, 3 * head : 3 * head + 3] for linear in (layer.relation_query, layer.relation_key)
        )
        alpha = torch.tensor([[score(kind, layer.scores, head, q, k) for k in tokens[:4]] for q in tokens])
        values = (layer.scores.value or layer.scores.key)(tokens[:4])[:, 4 * head : 4 * head + 4]
        mixed.append(((alpha + 0.7 * queries @ keys[:4].T) / 0.5).softmax(1) @ values)
    expected = layer.norm(tokens + layer.out(torch.cat(mixed, 1)))
    for watching in (nullcontext(), ActivationCache.of(layer)):
        with watching:
            found = layer(tokens[None], relations[None], absent[None], only_target=rows == 1)
        torch.testing.assert_close(found[0], expected[:rows])


@pytest.mark.parametrize(("kind", "dynamic"), [("gatv2", True), ("dot", True), ("gat", False), ("released", False)])
def test_whether_queries_can_rank_keys_differently(kind, dynamic):
    with ActivationCache.of(layer := plain_layer(kind, 1)) as cache:
        run(layer, torch.randn(1, 30, 8))
    assert (len(cache["hook_weight"][0, 0].argmax(1).unique()) > 1) == dynamic


def test_the_feed_forward_block_is_eq_4():
    torch.manual_seed(0)
    ours = plain_layer("dot", 2, feed_forward=True)
    theirs = torch.nn.TransformerEncoderLayer(8, 2, 32, dropout=0.0, batch_first=True)
    scores, attention = ours.scores, theirs.self_attn
    attention.in_proj_weight.data = torch.cat([scores.query.weight, scores.key.weight, scores.value.weight]).data
    attention.out_proj.weight = ours.out.weight
    theirs.linear1, theirs.linear2 = ours.feed_forward.widen, ours.feed_forward.narrow
    tokens = torch.randn(3, 5, 8)
    torch.testing.assert_close(run(ours, tokens), theirs(tokens))
