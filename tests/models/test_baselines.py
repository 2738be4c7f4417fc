"""Each baseline against its equations, written plainly, on a graph small enough for dense matrices."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric import nn as pyg

import hinormer as hn
from hinormer.data.metapaths import name_of, read_metapaths, sample_instances
from hinormer.data.paths import relations_of
from hinormer.data.walks import DEAD_END
from hinormer.errors import RunError, SettingsError
from hinormer.models.hetgnn import most_visited
from hinormer.models.rshn import line_graph
from hinormer.nn.edges import Edges
from hinormer.training.catalog import find_method
from hinormer.training.pipeline import build_model

close = torch.testing.assert_close


@pytest.fixture(scope="module")
def tiny():
    """Five papers, one of them isolated; three authors, under two relations; two labs; and citations."""
    papers = hn.NodeType("paper", range(5), features=np.random.default_rng(0).normal(size=(5, 3)))
    edge_types = [
        hn.EdgeType("paper", "by", "co-author", [[0, 0, 1, 2, 3], [0, 1, 1, 2, 2]]),
        hn.EdgeType("paper", "led by", "co-author", [[0, 2], [0, 1]]),
        hn.EdgeType("co-author", "at", "lab", [[0, 1, 2], [0, 0, 1]]),
        hn.EdgeType("paper", "cites", "paper", [[0, 1], [3, 2]]),
    ]
    target = hn.Target("paper", ["a", "b"], np.eye(2, dtype=bool)[[0, 1, 0, 1, 0]], False, [0, 1, 2], [3, 4])
    return hn.Graph(
        "tiny", [hn.NodeType("lab", range(2)), papers, hn.NodeType("co-author", range(3))], edge_types, target
    )


def built(graph, name, **changes):
    """With every weight random, so that none can hide as a zero or a one."""
    settings = find_method(name).settings.resolve("default", "", {"hidden_dim": 8} | changes)
    model = build_model(graph, graph.target.train, name, settings, 0, torch.device("cpu"), {}).eval()
    generator = torch.Generator().manual_seed(0)
    for weight in model.parameters():
        weight.data = 0.4 * torch.randn(weight.shape, generator=generator)
    return model


def dense(graph):
    """[relations, receivers, senders] of 0 and 1, by node number."""
    links = torch.zeros(len(relations_of(graph)), graph.node_count, graph.node_count)
    for number, relation in enumerate(relations_of(graph)):
        rows, columns = relation.mean.nonzero()
        links[number, rows + graph.offsets[relation.start], columns + graph.offsets[relation.end]] = 1
    return links


def with_loops(graph):
    return torch.cat([dense(graph), torch.eye(graph.node_count)[None]])


def same_values_and_gradients(model, expected):
    found = model.embed_rows(torch.arange(len(expected)))
    close(found, expected, atol=1e-4, rtol=1e-4)
    weights = list(model.parameters())
    ours, theirs = (torch.autograd.grad(x.sin().sum(), weights, materialize_grads=True) for x in (found, expected))
    close(ours, theirs, atol=2e-4, rtol=1e-3)


def plain(layer, ours):
    """The library's own layer, sharing our layer's weights."""
    for name, weight in ours.named_parameters():
        owner, _, leaf = name.rpartition(".")
        layer.get_submodule(owner)._parameters[leaf] = weight
    return layer.eval()


@given(st.integers(0, 999), st.integers(1, 3))
def test_attention_along_edges_is_masked_dense_attention(seed, heads):
    generator = torch.Generator().manual_seed(seed)
    linked = torch.rand(4, 6, generator=generator) < 0.5
    queries, keys, values = (torch.randn(n, heads, 3, generator=generator, requires_grad=True) for n in (4, 6, 6))
    receivers, senders = np.random.default_rng(seed).permutation(linked.nonzero().numpy()).T
    edges = Edges(receivers, senders, (4, 6), heads, torch.device("cpu"))
    found = edges.gather(edges.softmax(edges.dots(queries, keys)), values)
    scores = torch.einsum("ihd,jhd->ijh", queries, keys).masked_fill(~linked[..., None], -1e9)
    expected = torch.einsum("ijh,jhd->ihd", scores.softmax(1) * linked[..., None], values)
    close(found, expected)
    close(*(torch.autograd.grad(x.sin().sum(), [queries, keys, values]) for x in (found, expected)))


@pytest.mark.parametrize("name", ["gcn", "gat", "rgcn"])
def test_gcn_gat_and_rgcn_are_the_librarys_on_the_whole_graph(tiny, name):
    model, (kinds, receivers, senders) = built(tiny, name, layers=3), dense(tiny).nonzero().T
    untyped, h = dense(tiny).any(0).nonzero().T, model.inputs()
    for layer in model.layers:
        if name == "gcn":
            h = plain(pyg.GCNConv(8, 8), layer)(h, untyped).relu()
        elif name == "gat":
            h = F.elu(plain(pyg.GATConv(8, 2, heads=4), layer)(h, untyped))
        else:
            h = plain(pyg.RGCNConv(8, 8, len(dense(tiny))), layer)(h, torch.stack([senders, receivers]), kinds).relu()
    same_values_and_gradients(model, model.targets(h))


def test_hgt_is_the_librarys(tiny):
    model = built(tiny, "hgt", layers=3)
    h = {f"t{number}": own for number, own in enumerate(model.by_type(model.inputs().tanh()))}
    for layer, norms, kinds in zip(model.layers, model.norms, model.kinds, strict=True):
        theirs = plain(pyg.HGTConv(8, 8, (layer.node_types, kinds), heads=4), layer)
        indices = {
            k: torch.tensor(np.array(relations_of(tiny)[int(k[1][1:])].mean.nonzero()[::-1])).long() for k in kinds
        }
        h |= {name: norms[name](own) for name, own in theirs({n: h[n] for n in layer.node_types}, indices).items()}
    same_values_and_gradients(model, h["t1"])


def test_han_is_the_librarys_on_the_meta_path_graphs(tiny):
    model = built(
        tiny,
        "han",
        layers=2,
        samples=300,
        metapaths="paper-co-author-paper; paper > co-author > lab > co-author > paper",
    )
    links = dense(tiny).sum(0)
    by, at = links[2:7, 7:], links[7:, :2]
    joined = [by @ by.T, by @ at @ at.T @ by.T]
    indices = {kind: (own + torch.eye(5)).nonzero().T for kind, own in zip(model.kinds, joined, strict=True)}
    h = {"target": model.targets(model.inputs())}
    for layer in model.layers:
        h, weights = plain(pyg.HANConv(8, 8, (["target"], model.kinds), heads=4), layer)(h, indices, True)
    same_values_and_gradients(model, h["target"])
    assert list(model.path_weights(0).values()) == pytest.approx(weights["target"].tolist(), abs=1e-5)


def attend(scores, links):
    """[kinds, receivers, senders, heads]: the softmax over all of a receiver's edges, whatever their kind."""
    weights = scores.exp() * links[..., None]
    return weights / weights.sum((0, 2), keepdim=True)


def test_simplehgn_has_edge_types_and_both_residuals(tiny):
    model, links, before = built(tiny, "simplehgn", layers=3, beta=0.3, l2_norm=True), with_loops(tiny), None
    h = model.inputs()
    for layer in model.layers:
        values = layer.linear(h).view(-1, 4, 2)
        of_kind = (layer.kind_linear(layer.kind).view(len(links), 4, -1) * layer.kind_score).sum(-1)
        pairs = (values * layer.receiver_score).sum(-1)[:, None] + (values * layer.sender_score).sum(-1)
        weights = attend(F.leaky_relu(pairs + of_kind[:, None, None], model.settings.slope), links)
        weights = weights if before is None else 0.7 * weights + 0.3 * before
        update = torch.einsum("kijh,jhd->ihd", weights, values).flatten(1)
        h, before = F.elu(update if before is None else update + h), weights.detach()
    same_values_and_gradients(model, model.targets(h))
    close(model.classify(model.targets(h)).norm(dim=1), torch.ones(5))
    last = model.edge_attention()[-1]
    shown = np.zeros((10, 10))
    np.add.at(shown, (last.receivers, last.senders), last.weights)
    assert shown[2:7] == pytest.approx(before.sum(0).mean(-1)[2:7].numpy(), abs=1e-5)


def test_hetsann_projects_each_neighbour_into_the_receivers_type(tiny):
    model, links, types = built(tiny, "hetsann", layers=2), with_loops(tiny), tiny.locate(np.arange(10))[0]
    h = model.inputs()
    for layer in model.layers:
        route_of = {(start, kind): number for number, (start, _, kind) in enumerate(layer.routes)}
        updated = list(h)
        for node in (node for node in range(10) if (types[node], len(links) - 1) in route_of):
            own, scores, sent = layer.project[f"{types[node]}-{types[node]}"](h[node]).view(4, 2), [], []
            for kind, other in links[:, node].nonzero().tolist():
                sent.append(layer.project[f"{types[node]}-{types[other]}"](h[other]).view(4, 2))
                vector = layer.scores[route_of[types[node], kind]]
                scores.append(F.leaky_relu((vector[0] * own + vector[1] * sent[-1]).sum(-1), model.settings.slope))
            updated[node] = (
                h[node] + F.elu((torch.stack(scores).softmax(0)[..., None] * torch.stack(sent)).sum(0)).flatten()
            )
        h = torch.stack(updated)
    same_values_and_gradients(model, model.targets(h))


def test_gtn_convolves_over_the_product_of_its_mixed_adjacencies(tiny):
    model = built(tiny, "gtn", layers=3, choice_gain=2)
    candidates, x = F.normalize(with_loops(tiny), p=1, dim=2), model.convolve(model.inputs())
    steps = torch.einsum("skc,kij->scij", (2 * model.choice).softmax(1), candidates)
    learned = F.normalize(steps[2] @ steps[1] @ steps[0], p=1, dim=2)
    convolved = (F.normalize(learned + torch.eye(10), p=1, dim=2) @ x).relu()
    same_values_and_gradients(model, model.join(model.targets(convolved.transpose(0, 1).flatten(1))).relu())

    mixes = torch.full_like(model.choice, -20)
    at, by = (
        next(n for n, r in enumerate(relations_of(tiny)) if (r.name, r.forward) == (name, True))
        for name in ("at", "by")
    )
    mixes[0, at] = mixes[1, -1] = mixes[2, by] = 20
    model.choice.data = mixes
    assert model.path_weights(0)["channel 1: paper →(by) co-author → lab"] == pytest.approx(0.5)


@pytest.mark.parametrize("aggregation", ["sum", "mean"])
def test_rshn_takes_its_line_graphs_vectors_from_each_message(tiny, aggregation):
    model, links = built(tiny, "rshn", layers=2, aggregation=aggregation), dense(tiny)
    degree = links.sum((0, 2)).clamp(min=1)
    # Take an edge of one relation, and then any edge onwards.
    counts = torch.einsum("rij,sjk->rs", links, links / degree[:, None])
    line = (counts + counts.T) / (counts + counts.T).max()
    close(torch.from_numpy(line_graph(tiny)), line)
    weights = F.normalize((model.beta[0] * line).exp() * (line > 0), p=1, dim=1)
    vectors, h = (torch.eye(len(line)) + weights) @ model.relation, model.inputs()
    for layer in model.layers:
        messages = (links[..., None] * (h - vectors[:, None, None])).sum((0, 2))
        h = layer(h + (messages / degree[:, None] if aggregation == "mean" else messages)).tanh()
    same_values_and_gradients(model, model.targets(h))


def test_magnn_rotates_along_every_instance(tiny):
    model = built(tiny, "magnn", samples=400, metapaths="paper-co-author-paper, paper-co-author-lab-co-author-paper")
    h, linked, by_path = model.inputs(), dense(tiny).any(0), []
    numbers = torch.complex(h[:, :4], h[:, 4:])
    for path, scores in zip(model.paths, model.scores, strict=True):
        rows = []
        for node in range(2, 7):
            encoded = []
            for rest in itertools.product(*(range(*tiny.offsets[kind : kind + 2]) for kind in path[1:])):
                walk = (node, *rest)
                if all(linked[pair] for pair in itertools.pairwise(walk)):
                    o = numbers[walk[-1]]
                    for place in range(len(walk) - 2, -1, -1):
                        near, far = path[place : place + 2]
                        turn = torch.polar(
                            torch.ones(4), model.angles[model.pairs.index((min(near, far), max(near, far)))]
                        )
                        o = numbers[walk[place]] + o * (turn if far < near else turn.conj())
                    encoded.append(torch.cat([o.real, o.imag]) / len(walk))
            encoded = torch.stack(encoded) if encoded else torch.zeros(0, 8)
            weights = F.leaky_relu(h[node] @ scores[0] + encoded @ scores[1], 0.01).softmax(0)
            rows.append(F.elu(weights.T @ encoded).flatten())
        by_path.append(torch.stack(rows))
    weights = torch.stack([model.semantic_score(model.summarise(z).tanh().mean(0)) for z in by_path]).softmax(0)
    same_values_and_gradients(model, F.elu(model.out(weights[0] * by_path[0] + weights[1] * by_path[1])))


def test_hetgnn_reads_the_most_visited_neighbours_of_each_type(tiny):
    model = built(tiny, "hetgnn", neighbours=2, walk_length=2000)
    chosen = most_visited(tiny, model.settings, np.random.default_rng(0))
    # Paper 3 has one author, 2, whose lab is 1, and cites paper 0. Paper 4 has nothing.
    assert (chosen[3, :, 0].tolist(), (chosen[4] == DEAD_END).all()) == ([1, 0, 2], True)

    x = model.inputs()
    contents = torch.stack([x, model.neighbour_mean(x)], dim=1)
    own = [lstm(part)[0].mean(1) for lstm, part in zip(model.contents, model.by_type(contents), strict=True)]
    rows = []
    for node, lists in enumerate(model.artifacts["neighbours"].tolist()):
        parts = [model.gather[n](own[n][listed])[0].mean(0) for n, listed in enumerate(lists) if listed[0] != DEAD_END]
        parts = torch.stack([own[1][node], *parts])
        rows.append(
            (F.leaky_relu(model.score(torch.cat([parts[:1].expand_as(parts), parts], 1))).softmax(0) * parts).sum(0)
        )
    same_values_and_gradients(model, torch.stack(rows))


def test_sehgnn_fuses_one_mlp_for_each_path_and_hides_a_nodes_own_label(small):
    model = built(small, "sehgnn", layers=1, hops=2, label_hops=2)
    assert {"features of dish", "features of dish → menu", "labels of dish → ingredient → dish"} <= set(model.names)
    h = torch.stack(
        [x.float() @ w + b for x, w, b in zip(model.values, model.weights[0], model.biases[0], strict=True)], 1
    )
    h = model.activations[0](h)
    fused = h + model.gain * F.scaled_dot_product_attention(model.query(h), model.key(h), model.value(h))
    same_values_and_gradients(model, model.join(fused.flatten(1)))

    node, labels = small.target.train[0], small.target.labels.copy()
    labels[node] = np.roll(labels[node], 1)
    changed = built(
        replace(small, target=replace(small.target, labels=labels)), "sehgnn", layers=1, hops=2, label_hops=2
    )
    assert (changed.values[:, node].equal(model.values[:, node]), changed.values.equal(model.values)) == (True, False)


def test_the_transformer_stays_vanilla(small):
    model = built(small, "transformer").network
    assert (model.relation, len(model.structure.labels), len(model.structure.steps)) == (None, 0, 0)
    with pytest.raises(SettingsError, match="fixed in the vanilla Transformer"):
        built(small, "transformer", neighbour_labels=True)


def test_meta_paths_come_from_the_schema_or_by_name(tiny):
    assert [name_of(tiny, path) for path in read_metapaths(tiny, "auto")] == [
        "paper-co-author-paper", "paper-paper", "paper-co-author-lab-co-author-paper",
    ]  # fmt: skip
    assert read_metapaths(tiny, " Paper → Co-Author → paper ;paper paper,") == [(1, 2, 1), (1, 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paper-lab-paper", "no edge joins paper-lab"),
        ("paper-venue-paper", "'venue'"),
        ("paper-co-author", "back to it"),
        ("", "from 1 to"),
    ],
)
def test_a_bad_meta_path_is_refused_with_the_valid_ones_and_leaves_no_run(home, tiny, text, message):
    with pytest.raises(SettingsError, match=f"{message}.*Valid here, for instance: paper-co-author-paper"):
        hn.train(tiny, "han", metapaths=text)
    assert hn.runs() == []


@given(seed=st.integers(0, 999))
def test_every_sampled_instance_follows_edges(tiny, seed):
    path, linked = (1, 1, 2, 0, 2, 1), dense(tiny).any(0).numpy()
    walks = sample_instances(tiny, path, 5, np.random.default_rng(seed))
    whole = walks[walks[..., -1] != DEAD_END] + tiny.offsets[list(path)]
    assert (len(whole), (walks[4, :, 1:] == DEAD_END).all()) == (20, True)
    assert linked[whole[:, :-1], whole[:, 1:]].all()


@pytest.mark.parametrize("name", ["gat", "hgt", "simplehgn"])
def test_the_context_graph_shows_the_last_layers_attention_first(small, name):
    run = hn.train(small, name, epochs=2, layers=2, progress=False)
    explanation, linked = run.explain(3), small.adjacency.toarray()
    tokens = explanation.tokens
    numbers = [small.offsets[small.type_number(kind)] + int(node) for kind, node in tokens[["type", "id"]].to_numpy()]
    assert all(
        linked[numbers[parent], number] for parent, number in zip(tokens["parent"][1:], numbers[1:], strict=True)
    )
    assert tokens.query("hop <= 1")["attention"].sum() == pytest.approx(1, abs=1e-5)
    assert (tokens["hop"].max(), explanation.by_hop.index.max()) == (2, 2)
    with pytest.raises(RunError, match="no context of tokens"):
        run.explain(3, beta=0)


def test_influence_ends_where_the_layers_do(small):
    explanation = hn.train(small, "gcn", epochs=2, layers=1, progress=False).explain(3)
    assert set(np.flatnonzero(explanation.influence)) == {3, *small.adjacency[[3]].indices}
    assert (explanation.measure, explanation.by_hop.sum()) == ("influence", pytest.approx(1))
