"""Meta-paths by type name, such as author-paper-author, and walks that sample their instances."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of
from hinormer.data.walks import DEAD_END, Walker
from hinormer.errors import SettingsError

TypeSequence = tuple[int, ...]
"""A metapath given by its types' numbers alone. A step follows any edge between its two types, in either direction."""

MAX_PATHS, MAX_STEPS = 32, 12
_MOST_BY_DEFAULT = 6
_MOST_CANDIDATES = 10_000


def name_of(graph: Graph, path: TypeSequence) -> str:
    return "-".join(graph.type_names[number] for number in path)


def steps_of(graph: Graph) -> list[tuple[int, int]]:
    """The pairs of types that an edge joins, in both orders."""
    return list(dict.fromkeys((relation.start, relation.end) for relation in relations_of(graph)))


def there_and_back(graph: Graph, target: int) -> Iterator[TypeSequence]:
    """The symmetric meta-paths from a type that go at most two steps out, the shortest first."""
    steps = steps_of(graph)
    near = [end for start, end in steps if start == target]
    yield from ((target, target) if end == target else (target, end, target) for end in near)
    for middle, far in steps:
        if middle in near and target not in (middle, far):
            yield (target, middle, middle, target) if far == middle else (target, middle, far, middle, target)


def closed_paths(graph: Graph, home: int, most_steps: int) -> Iterator[TypeSequence]:
    """Every meta-path from a type back to it, the shortest first. Of a path and its reverse, only one."""
    steps = steps_of(graph)
    paths: list[TypeSequence] = [(home,)]
    for _ in range(min(most_steps, MAX_STEPS)):
        paths = [(*path, end) for path in paths for start, end in steps if start == path[-1]][:_MOST_CANDIDATES]
        yield from (path for path in paths if path[-1] == home and path <= path[::-1])


def read_metapaths(graph: Graph, text: str, homes: Sequence[int] | None = None) -> list[TypeSequence]:
    """Each from one of `homes`, by default the target type, back to it. `auto` is the shortest symmetric ones."""
    homes = list(dict.fromkeys(homes or [graph.target_type]))
    if text.strip().lower() == "auto":
        # With no links at all, each node is its own only neighbour.
        most = _MOST_BY_DEFAULT // len(homes)
        return [path for home in homes for path in list(there_and_back(graph, home))[:most] or [(home,)]]
    chosen = parse_metapaths(graph, text)
    for path in chosen:
        if path[0] != path[-1] or path[0] not in homes:
            ends = " or ".join(graph.type_names[home] for home in homes)
            raise SettingsError(f"{name_of(graph, path)} must lead from {ends} back to it.{_advice(graph)}")
    return chosen


def _advice(graph: Graph) -> str:
    offered = list(there_and_back(graph, graph.target_type))[:8]
    return f" Valid here, for instance: {', '.join(name_of(graph, path) for path in offered) or 'none'}."


def parse_metapaths(graph: Graph, text: str) -> list[TypeSequence]:
    """Any paths that the schema allows, parted by commas, semicolons or ampersands."""
    names = [name.lower() for name in graph.type_names]
    words = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    advice = _advice(graph)
    paths: list[list[int]] = [[]]
    for found in re.finditer(rf"({words})(?=$|[\s,;&>→-])|([,;&])|[\s>→-]+|([^\s,;&>→-]+)", text.lower()):
        if found[3]:
            raise SettingsError(
                f"'{found[3]}' in metapaths is not one of the types {', '.join(graph.type_names)}.{advice}"
            )
        if found[2]:
            paths.append([])
        elif found[1]:
            paths[-1].append(names.index(found[1]))
    chosen = list(dict.fromkeys(tuple(path) for path in paths if path))
    if not 1 <= len(chosen) <= MAX_PATHS or max(map(len, chosen)) > MAX_STEPS + 1:
        raise SettingsError(f"Give from 1 to {MAX_PATHS} meta-paths of at most {MAX_STEPS} steps.{advice}")
    for path in chosen:
        if len(path) < 2:
            raise SettingsError(f"{name_of(graph, path)} must lead somewhere: name two types or more.{advice}")
        for step in pairwise(path):
            if step not in steps_of(graph):
                raise SettingsError(
                    f"{name_of(graph, path)} is not allowed: no edge joins {name_of(graph, step)}.{advice}"
                )
    return chosen


def sample_instances(graph: Graph, path: TypeSequence, count: int, rng: np.random.Generator) -> np.ndarray:
    """[targets, count, length] indices, each within its own type: `count` walks from every target.

    The cost does not depend on how many instances there are, which through a hub can be billions.
    """
    starts = graph.offsets[graph.target_type] + np.repeat(np.arange(len(graph.target_nodes)), count)
    walks = Walker.of(graph).along(starts, path, len(path), rng)
    indices = np.where(walks == DEAD_END, DEAD_END, walks - graph.offsets[list(path)])
    return indices.astype(np.int32).reshape(-1, count, len(path))


def schema_tree(graph: Graph, root: int, depth: int) -> dict[int, int]:
    """The types within `depth` steps of `root`, nearest first, each with the type that it is reached from."""
    parents = {root: root}
    for _ in range(depth):
        parents |= {end: start for start, end in steps_of(graph) if start in parents and end not in parents}
    return parents


def sample_tree(graph: Graph, tree: dict[int, int], count: int, rng: np.random.Generator) -> np.ndarray:
    """[count, types of `tree`] node numbers: a node of the root's type, and then a neighbour for each branch."""
    root, *branches = tree
    nodes = {root: rng.integers(graph.offsets[root], graph.offsets[root + 1], size=count)}
    for kind in branches:
        nodes[kind] = Walker.of(graph).step(nodes[tree[kind]], rng, kind)
    return np.stack(list(nodes.values()), axis=1)
