import numpy as np
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from hinormer.loader.contexts import PADDING, hops_of, sample_contexts


def random_links(seed, nodes=14):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.random((nodes, nodes)) < rng.uniform(0.03, 0.5), 1)
    return upper | upper.T


def sample(links, size, depth=None, fanout=None, repeats=False, targets=None, seed=0):
    targets = np.arange(len(links)) if targets is None else targets
    return sample_contexts(sp.csr_array(links), targets, size, depth, fanout, repeats, np.random.default_rng(seed))


@given(
    st.integers(0, 10**6),
    st.integers(1, 20),
    st.none() | st.integers(1, 4),
    st.none() | st.integers(1, 3),
    st.booleans(),
)
def test_every_token_is_reached_over_an_edge_within_the_limits(seed, size, depth, fanout, repeats):
    links = random_links(seed)
    contexts = sample(links, size, depth, fanout, repeats)
    for target, (nodes, parents, hops) in enumerate(
        zip(contexts.nodes, contexts.parents, hops_of(contexts.parents), strict=True)
    ):
        count = (nodes != PADDING).sum()
        assert nodes[0] == target
        assert (nodes[count:] == PADDING).all()
        assert links[nodes[parents[1:count]], nodes[1:count]].all()
        assert (np.diff(hops[:count]) >= 0).all()
        assert hops[:count].max() <= (depth or size)
        assert np.bincount(parents[1:count], minlength=2)[1:].max() <= (fanout or size)
        assert repeats or len(set(nodes[:count])) == count


@given(st.integers(0, 10**6), st.integers(1, 20), st.integers(1, 4))
def test_without_repeats_the_nearest_nodes_are_taken(seed, size, depth):
    links = random_links(seed)
    contexts = sample(links, size, depth)
    for nodes, distance in zip(contexts.nodes, shortest_path(sp.csr_array(links), unweighted=True), strict=True):
        assert distance[nodes[nodes != PADDING]].tolist() == sorted(distance[distance <= depth])[:size]


@given(st.integers(0, 10**6), st.integers(1, 30))
def test_with_repeats_each_token_brings_all_its_neighbours_until_the_context_is_full(seed, size):
    links = random_links(seed)
    contexts = sample(links, size, repeats=True)
    for nodes, parents in zip(contexts.nodes, contexts.parents, strict=True):
        assert (nodes != PADDING).sum() == (size if links[nodes[0]].any() else 1)
        for position in range(parents.max()):
            assert sorted(nodes[1:][parents[1:] == position]) == np.flatnonzero(links[nodes[position]]).tolist()


def test_a_hubs_neighbours_are_drawn_evenly_and_by_the_seed():
    star = np.zeros((21, 21), bool)
    star[0, 1:] = star[1:, 0] = True
    drawn = sample(star, 6, targets=np.zeros(4000, int)).nodes
    np.testing.assert_allclose(np.bincount(drawn[:, 1:].ravel())[1:] / 4000, 5 / 20, atol=0.03)
    assert (sample(star, 6).nodes == sample(star, 6).nodes).all()
    assert set(sample(star, 6).nodes[0]) != set(sample(star, 6, seed=1).nodes[0])
