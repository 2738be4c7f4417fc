"""Last.fm, as MAGNN's authors prepared it: users, artists and tags, with a split of the user-artist links."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hinormer.data.graph import EdgeType, Graph, NodeType, Target

_FEWEST_TAGGINGS = 2


def read_lastfm(name: str, paths: Sequence[Path]) -> Graph:
    """From the files of plays, friends and tags, and that of the split."""
    plays, friends, tagged = (np.loadtxt(path, np.int64, usecols=(0, 1)).T - 1 for path in paths[:3])
    sides = np.zeros(plays.shape[1], np.int8)
    with np.load(paths[3]) as split:
        sides[split["val_idx"]], sides[split["test_idx"]] = 1, 2
    pairs, counts = np.unique(tagged, axis=1, return_counts=True)
    artists, tags = pairs[:, counts >= _FEWEST_TAGGINGS]
    tag_ids, tags = np.unique(tags, return_inverse=True)
    users = NodeType("user", range(1, int(plays[0].max()) + 2))
    node_types = [users, NodeType("artist", range(1, int(plays[1].max()) + 2)), NodeType("tag", (tag_ids + 1).tolist())]
    edge_types = [
        EdgeType("user", "user-artist", "artist", plays, sides=sides),
        EdgeType("user", "user-user", "user", friends),
        EdgeType("artist", "artist-tag", "tag", np.stack([artists, tags])),
    ]
    return Graph(name, node_types, edge_types, Target.unlabelled(users))
