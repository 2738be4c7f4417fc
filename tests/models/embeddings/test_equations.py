"""What is particular to each embedding method, against its equations written out plainly."""

from copy import deepcopy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from pytest import approx  # noqa: PT013

from hinormer.data.metapaths import sample_tree
from hinormer.data.walks import DEAD_END
from hinormer.models.embeddings.shared.negatives import NegativeSampler
from hinormer.models.embeddings.shared.skip_gram import walk_losses

LINKS = {"links": "dish-ingredient"}


@pytest.fixture(autouse=True)
def _without_gradients(request):
    with torch.set_grad_enabled("gradient" in request.node.name):
        yield


def against_noise(score, noise):
    return -F.logsigmoid(score) - F.logsigmoid(-noise).mean()


def test_skip_gram_sums_over_the_window_with_noise_of_the_contexts_group(rng):
    centre, context = torch.randn(2, 8, 4)
    walks, sampler = (
        np.array([[0, 5, 1, 6], [2, 7, DEAD_END, DEAD_END]]),
        NegativeSampler(np.ones(8), np.array([0, 4, 8])),
    )
    pool = sampler.draw(rng, 3)
    expected = [
        -F.logsigmoid(centre[v] @ context[c]) - 5 * F.logsigmoid(-context[pool[c // 4]] @ centre[v]).mean()
        for walk in walks
        for i, v in enumerate(walk)
        for j, c in enumerate(walk)
        if 0 < abs(i - j) <= 2 and DEAD_END not in (v, c)
    ]
    found = walk_losses(walks, lambda n: centre[n], lambda n: context[n], sampler, pool, 2, 5)
    assert found.mean == approx(np.mean(expected), rel=1e-5)


def test_hhne_scores_by_the_distance_in_the_poincare_ball(build, triangle):
    model, authors = build(triangle, "hhne"), np.arange(3)
    u, v = model.vectors(0)[:2]
    assert model.vectors(0).norm(dim=1).max() < 1
    distance = torch.acosh(1 + 2 * (u - v).square().sum() / ((1 - u @ u) * (1 - v @ v)))
    assert model.similarity(model.centres(authors) @ model.contexts(authors).T)[0, 1] == approx(
        -float(distance), rel=1e-4
    )


def test_bhin2vec_gates_each_pair_of_types(build, triangle):
    model, nodes = build(triangle, "bhin2vec"), np.arange(8)
    expected = (model.gates[0, 2].sigmoid() * model.centre[1] * model.centre[7]).sum()
    assert (model.centres(nodes) @ model.contexts(nodes).T)[1, 7] == approx(float(expected), abs=1e-6)


def test_line_has_a_half_for_each_order(build, triangle, rng):
    model, again = build(triangle, "line", batch_size=4), deepcopy(rng)
    edges, pool = model.walker.edges(4, again), model.sampler.draw(again)[0]
    first, second, context = model.centres["first"], model.centres["second"], model.context
    expected = [
        against_noise(first[u] @ first[v], first[pool] @ first[u])
        + against_noise(second[u] @ context[v], context[pool] @ second[u])
        for u, v in edges
    ]
    assert model.loss(rng) == approx(np.mean(expected), rel=1e-5)
    assert model.vectors(1).view(3, 2, 4).norm(dim=2) == approx(torch.ones(3, 2))


def test_pte_gives_a_target_the_mean_of_its_words_and_its_labels_a_gradient(build, small, rng):
    model = build(small, "pte")
    assert model.vectors(0)[3].detach() == approx(model.word[small.adjacency[[3]].indices].mean(0).detach(), abs=1e-6)
    assert len({len(starts) for starts, _, _ in model.draws(rng)}) == 1
    model.loss(rng).backward()
    assert model.classes.grad.abs().sum(1).all()
    (without := build(small, "pte", neighbour_labels=False)).loss(rng).backward()
    assert without.classes.grad is None


def test_eoe_harmonises_between_types_and_not_within(build, triangle):
    model = build(triangle, "eoe")
    authors, papers = model.vectors(0), model.vectors(1)
    matrix = torch.eye(8) + model.changes["0-1"] / 8**0.5
    assert model.harmonised(authors, 0, 1) @ papers.T == approx(authors @ matrix @ papers.T, abs=1e-5)
    assert model.harmonised(papers, 1, 0) @ authors.T == approx((authors @ matrix @ papers.T).T, abs=1e-5)
    assert torch.equal(model.harmonised(authors, 0, 0), authors)


def test_pme_is_a_hinge_on_distances_in_each_relations_space(build, small, rng):
    model, expected = build(small, "pme", batch_size=8, **LINKS), []
    h = model.nodes / model.nodes.norm(dim=1, keepdim=True).clamp(min=1)
    spaces = [h @ (torch.eye(8) + model.changes[str(relation.edge_type)] / 8) for relation in model.relations]
    for number, (starts, ends, pool) in enumerate(model.draws(deepcopy(rng))):
        far = torch.cdist(spaces[number][starts], spaces[number]) ** 2
        expected.append((2 + far[:, ends].diagonal()[:, None] - far[:, pool]).relu().mean())
    assert model.loss(rng) == approx(np.mean(expected), rel=1e-4)
    sources, destinations = model.scorer()
    own, ingredient = spaces[model.predicted_relation], small.offsets[small.type_number("ingredient")]
    assert sources[2] @ destinations[5] == approx(-float((own[2] - own[ingredient + 5]).square().sum()), abs=1e-4)


def test_hebe_ranks_each_member_against_the_mean_of_the_others(build, triangle):
    model = build(triangle, "hebe")
    assert list(model.tree) == [1, 0, 2]
    h, events, pools = model.nodes, np.array([[3, 0, 6], [5, 2, DEAD_END]]), np.array([[4], [1], [7]])
    expected = [
        -F.logsigmoid((h[u] - h[pools[place, 0]]) @ h[[v for v in event if v not in (u, DEAD_END)]].mean(0))
        for event in events
        for place, u in enumerate(event)
        if u != DEAD_END
    ]
    assert model.ranking_loss(events, pools) == approx(np.mean(expected), rel=1e-5)


@pytest.mark.parametrize("fusion", ["linear", "personal", "nonlinear"])
def test_herec_extends_matrix_factorisation_with_fused_paths(build, small, fusion):
    model = build(small, "herec", fusion=fusion, **LINKS)
    squash = torch.sigmoid if fusion == "nonlinear" else lambda x: x

    def fused(end, node):
        own, tables = (
            model.fusions[end],
            [t for t, p in zip(model.centre, model.paths, strict=True) if p[0] == model.ends[end]],
        )
        return squash(
            sum(w * squash(f(t[node])) for w, f, t in zip(own.weights[node], own.project, tables, strict=True))
        )

    (x, user), (y, item) = model.factors[0][4].chunk(2), model.factors[1][9].chunk(2)
    sources, destinations = model.scorer()
    assert sources[4] @ destinations[9] == approx(
        float(x @ y + (fused(0, 4) @ item + user @ fused(1, 9)) / 8**0.5), abs=1e-4
    )
    assert model.fusions[0].weights.requires_grad == (fusion != "linear")


def test_gatne_attends_over_a_nodes_edge_types(build, triangle):
    model = build(triangle, "gatne")
    edge = model.edge.view(3, 8, -1)
    around = torch.stack([edge[0, [3, 4]].mean(0), 0 * edge[1, 0], edge[2, 1]])  # of author 0: wrote, in, knows
    matrix, _, vector = model.attend[2]
    weights = (torch.tanh(around @ matrix.weight.T) @ vector.weight[0]).softmax(0)
    expected = F.normalize(model.base[0] + model.widen[2].weight @ (weights @ around), dim=0)
    assert model.under(2, model.neighbourhoods().flatten(1), np.array([0]))[0] == approx(expected, abs=1e-5)


def test_nshe_tells_an_instance_of_the_schema_from_one_with_a_swapped_node(build, triangle, rng):
    model = build(triangle, "nshe")
    instances = sample_tree(triangle, model.tree, 30, rng)
    assert all(triangle.adjacency[a, p] and triangle.adjacency[p, v] for a, p, v in instances)
    h, real, swaps, expected = model.everyone(), [0, 3, 6], [2, 5, 7], []
    for place, classify in enumerate(model.classify):
        context = [model.encode[other](h[real[other]]) for other in range(3) if other != place]
        expected.append(against_noise(*(classify(torch.cat([h[own[place]], *context])) for own in (real, swaps))))
    assert model.schema_loss(h, np.array([real]), np.array([swaps])) == approx(np.mean(expected), rel=1e-5)


def test_dhne_embeds_a_node_from_the_hyperedges_that_it_shares(build, triangle):
    model = build(triangle, "dhne")
    assert model.hyperedges.tolist() == [[0, 6, 3], [0, 7, 4], [1, 6, 3], [1, 7, 4], [2, 7, 5]]
    row = torch.tensor([1, 1, 1, 0, 2, 1, 0, 0]) / 2  # of the second venue
    assert model.vectors(2)[1] == approx(torch.tanh(row @ model.encoders[1] + model.biases[1]), abs=1e-6)
    # No sum of a score for each member can give this.
    a, b, c = torch.eye(24)[[0, 8, 16]]
    assert model.score(a + b + c) - model.score(a + b) != approx(model.score(c) - model.score(0 * c), abs=1e-4)


def test_hegan_gives_each_player_the_gradient_of_its_own_loss(build, triangle, rng):
    model, again = build(triangle, "hegan", sigma=0, warm_up=1, batch_size=10), deepcopy(rng)
    draws, count, judging, making = list(model.draws(again)), len(model.relations), 0, 0
    for right, (starts, ends, _) in enumerate(draws):
        u, v, fakes = model.judged[starts], model.judged[ends], model.generate(model.made[starts] @ model.making[right])

        def says(relation, others, u=u):
            return (u @ model.judging[relation] * others).sum(1)

        wrong = (right + again.integers(1, count)) % count
        judging -= sum(F.logsigmoid(x).mean() for x in (says(right, v), -says(wrong, v), -says(right, fakes))) / count
        making -= F.logsigmoid(says(right, fakes)).mean() / count
    model.loss(rng).backward()
    for loss, own in ((judging, model.judged), (making, model.made)):
        assert own.grad == approx(torch.autograd.grad(loss, own, retain_graph=True)[0], abs=1e-5)


def test_hetgnn_with_skip_gram_embeds_every_type_and_takes_no_gradient_from_labels(build, small, rng):
    model = build(small, "hetgnn", loss="skip-gram")
    assert [len(model.vectors(kind)) for kind in range(4)] == [len(nodes) for nodes in small.node_types]
    model.loss(rng).backward()
    assert model.network.predict.weight.grad is None
    assert all(lstm.weight_ih_l0.grad.any() for lstm in (*model.network.contents, *model.network.gather))
