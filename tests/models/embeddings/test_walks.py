"""Where each method's walks go."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hinormer as hn
from hinormer.data.walks import DEAD_END, Walker
from hinormer.models.embeddings.shared.negatives import NegativeSampler

AUTHOR, PAPER, VENUE = range(3)


def shares(values):
    return {key: count / len(values) for key, count in Counter(values.tolist()).items()}


def after(walks, *start):
    """The shares of what follows, in the walks that begin so."""
    return shares(walks[(walks[:, : len(start)] == start).all(1), len(start)])


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3)), min_size=1), st.integers(0, 99))
def test_a_step_follows_an_edge_to_the_type_asked_for_or_ends_for_good(pairs, seed):
    node_types = [hn.NodeType("a", range(6)), hn.NodeType("b", range(4))]
    graph = hn.Graph(
        "g", node_types, [hn.EdgeType("a", "e", "b", np.array(pairs).T)], hn.Target.unlabelled(node_types[0])
    )
    walks = Walker.of(graph).along(np.arange(6), (0, 1, 0), 6, np.random.default_rng(seed))
    for start, *rest in walks.tolist():
        if all(start != a for a, _ in pairs):
            assert set(rest) == {DEAD_END}
        else:
            walk = [start, *rest]
            assert all((walk[n + n % 2], walk[n + 1 - n % 2] - 6) in pairs for n in range(5))


def test_noise_follows_frequency_to_the_three_quarters_within_each_group(rng):
    drawn = NegativeSampler(np.array([1, 16, 0, 81, 81]), np.array([0, 3, 5])).draw(rng, 20_000)
    assert shares(drawn[0]) == pytest.approx({0: 1 / 9, 1: 8 / 9}, abs=0.01)
    assert shares(drawn[1]) == pytest.approx({3: 0.5, 4: 0.5}, abs=0.01)


def test_deepwalk_is_blind_to_types(build, triangle, rng):
    walks = build(triangle, "deepwalk").walks(30_000, rng)
    assert after(walks, 0) == pytest.approx({1: 1 / 3, 3: 1 / 3, 4: 1 / 3}, abs=0.03)


def test_node2vec_weighs_back_near_and_away(build, triangle, rng):
    walks = build(triangle, "node2vec", p=4, q=0.5, walk_length=3).walks(100_000, rng)
    assert after(walks, 0, 3) == pytest.approx({0: 0.25 / 3.25, 1: 1 / 3.25, 6: 2 / 3.25}, abs=0.02)


def test_metapath2vec_repeats_its_path_and_only_the_plus_draws_noise_by_type(build, triangle, rng):
    plain, plus = (
        build(triangle, n, metapaths="author-paper-venue-paper-author") for n in ("metapath2vec", "metapath2vec++")
    )
    assert (plain.walker.types[plain.walks(50, rng)] == np.resize([AUTHOR, PAPER, VENUE, PAPER], 30)).all()
    assert [set(row) for row in plus.walker.types[plus.sampler.draw(rng)]] == [{AUTHOR}, {PAPER}, {VENUE}]
    assert [set(row) for row in plain.walker.types[plain.sampler.draw(rng)]] == [{AUTHOR, PAPER, VENUE}]


def test_just_stays_ever_less_and_jumps_to_a_type_that_it_has_not_just_left(build, triangle, rng):
    walks = build(triangle, "just", alpha=0.6, walk_length=3).walks(100_000, rng)
    assert after(walks, 0)[1] == pytest.approx(0.6, abs=0.02)
    assert after(walks, 0, 1)[0] == pytest.approx(0.36, abs=0.02)
    assert after(walks, 0, 3) == {6: 1}
    forgetful = build(triangle, "just", memory=1, walk_length=3).walks(100_000, rng)
    assert after(forgetful, 0, 3) == pytest.approx({0: 0.25, 1: 0.25, 6: 0.5}, abs=0.03)


@pytest.mark.parametrize("alpha", [0, 0.9])
def test_spacey_draws_the_type_before_from_its_history(build, triangle, rng, alpha):
    model = build(triangle, "spacey", alpha=alpha, metapaths="author-paper-venue-paper-author", walk_length=3)
    types = model.walker.types[model.walks(20_000, rng)]
    # It has been at one author and no venue, so with one more of each, a venue is remembered a third of the time.
    assert (types[:, 2] == AUTHOR).mean() == pytest.approx(alpha / 3, abs=0.02)


def test_bhin2vec_turns_its_walks_to_the_task_with_the_highest_loss(build, triangle, rng):
    model = build(triangle, "bhin2vec", window=1, alpha=0.5, walk_length=2)
    tasks = torch.ones(1, 3, 3)
    model.balance(tasks)
    assert model.transitions == pytest.approx(model.uniform)
    tasks[0, PAPER, VENUE] = 3
    for _ in range(100):
        model.balance(tasks)
    even, leaning = (0.5 + 0.5 * (loss / (11 / 9) - 1) for loss in (1, 3))
    assert model.transitions[PAPER].tolist() == pytest.approx(np.array([even, 0, leaning]) / (even + leaning), abs=0.01)
    assert after(model.walks(40_000, rng), 3)[6] == pytest.approx(leaning / (even + leaning), abs=0.03)


def test_herec_keeps_only_the_first_type_of_a_walk(build, triangle, rng):
    walks = build(triangle, "herec").filtered_walks((AUTHOR, PAPER, AUTHOR), 200, rng)
    assert walks.shape == (200, 15)
    assert {frozenset(walk) for walk in walks.tolist()} == {frozenset({0, 1}), frozenset({2})}
