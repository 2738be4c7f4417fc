import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hinormer import EdgeType, Graph, NodeType, Target
from hinormer.data.edits import Edits
from hinormer.loader.contexts import PADDING, Contexts, hops_of
from hinormer.loader.edited_context import edited_context
from hinormer.loader.fair_contexts import sample_fair_contexts
from hinormer.loader.routes import Routes

SHAPES = st.integers(0, 10**6), st.integers(1, 20), st.none() | st.integers(1, 4), st.none() | st.integers(1, 3)


def graph_of(counts, edges):
    types = [NodeType(name, range(count)) for name, count in counts.items()]
    return Graph("g", types, [EdgeType(*each) for each in edges], Target.unlabelled(types[0]))


def random_graph(seed):
    rng, counts = np.random.default_rng(seed), {"a": 8, "b": 6, "c": 3}
    ends = [("a", "b"), ("a", "b"), ("a", "a"), ("b", "c")]
    pairs = [np.array((rng.random((counts[s], counts[t])) < rng.uniform(0, 0.5)).nonzero()) for s, t in ends]
    return graph_of(counts, [(s, f"r{n}", t, own) for n, ((s, t), own) in enumerate(zip(ends, pairs, strict=True))])


def sample(graph, size, depth=2, fanout=None, seed=0):
    targets = graph.global_ids(0)
    return sample_fair_contexts(graph, targets, size, depth, fanout, False, np.random.default_rng(seed))


@given(*SHAPES)
def test_every_token_is_new_and_is_reached_over_an_edge_within_the_limits(seed, size, depth, fanout):
    graph = random_graph(seed)
    contexts, links = sample(graph, size, depth, fanout), graph.adjacency.toarray()
    for target, (nodes, parents, hops) in enumerate(
        zip(*vars(contexts).values(), hops_of(contexts.parents), strict=True)
    ):
        count = (nodes != PADDING).sum()
        assert (nodes[0], len(set(nodes[:count]))) == (target, count)
        assert (nodes[count:] == PADDING).all()
        assert links[nodes[parents[1:count]], nodes[1:count]].all()
        assert (parents[1:count] < np.arange(1, count)).all()
        assert hops[:count].max() <= (depth or size)
        assert count == size or set(np.flatnonzero(links[target])) <= set(nodes)  # no place is wasted


def test_many_papers_crowd_out_no_venue_and_no_prize():
    papers = np.arange(168)
    graph = graph_of(
        {"author": 1, "paper": 168, "venue": 5, "term": 900, "prize": 2},
        [
            ("author", "wrote", "paper", [0 * papers, papers]),
            ("paper", "uses", "term", [papers.repeat(6), np.arange(168 * 6) % 900]),
            ("paper", "at", "venue", [papers, papers % 5]),
            ("author", "won", "prize", [[0, 0], [0, 1]]),
        ],
    )
    context = sample(graph, 32, fanout=4).nodes[0]
    types = graph.locate(context)[0]
    venues = {paper % 5 for paper in context[types == 1] - 1}
    assert np.bincount(types).tolist() == [1, 14, len(venues), 15 - len(venues), 2]


def test_each_neighbour_is_as_likely_as_another():
    graph = graph_of({"a": 2000, "b": 10}, [("a", "r", "b", np.indices((2000, 10)).reshape(2, -1))])
    counts = np.bincount(sample(graph, 4, depth=1).nodes[:, 1:].ravel())[2000:]
    assert abs(counts - 600).max() < 100


def test_routes_tell_edge_type_direction_and_hop_apart():
    graph = graph_of(
        {"user": 5}, [("user", "likes", "user", [[0, 2, 1], [1, 0, 4]]), ("user", "blocks", "user", [[0], [3]])]
    )
    contexts, routes = sample(graph, 6), Routes(graph, 2, [])
    names = [routes.each[route].name for route in routes.of(contexts.nodes, contexts.parents)[0]]
    assert dict(zip(contexts.nodes[0, :5].tolist(), names, strict=False)) == {
        0: "itself",
        1: "user →(likes) user, hop 1",
        2: "user ←(likes) user, hop 1",
        3: "user →(blocks) user, hop 1",
        4: "user →(likes) user, hop 2",
    }


@given(*SHAPES, st.sets(st.integers(1, 16), max_size=4))
def test_after_deletions_a_context_holds_only_what_is_still_reached(seed, size, depth, fanout, deleted):
    graph = random_graph(seed)
    stored = Contexts(*(part[:1] for part in vars(sample(graph, size, depth, fanout)).values()))
    edits = Edits(frozenset(deleted))
    context, empty = edited_context(stored, Routes(graph, depth, []), edits)
    nodes, parents = context.nodes[0], context.parents[0]
    held = np.flatnonzero(~empty & (nodes != PADDING))
    assert len(set(nodes[held])) == len(held)
    assert not empty[parents[held]].any()
    assert edits.applied(graph).adjacency.toarray()[nodes[parents[held[1:]]], nodes[held[1:]]].all()
    if deleted.isdisjoint(stored.nodes[0]):
        assert (nodes == stored.nodes[0]).all()
