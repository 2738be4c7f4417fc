"""Finding nodes by id or name."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches
from weakref import WeakKeyDictionary

from hinormer.data.graph import Graph, NodeType
from hinormer.errors import DataError

_WORD = re.compile(r"\w+")
_SUGGESTIONS = 5
_FUZZY_CANDIDATES = 20_000
_folded_names: WeakKeyDictionary[NodeType, list[str]] = WeakKeyDictionary()


def search(nodes: NodeType, text: str, limit: int | None = None) -> list[int]:
    """Indices of the nodes that `text` may mean, by `_closeness`: its id, then names that hold all its words."""
    names, words = _names(nodes), _words(text) or _fold(text).split()
    found = [index for index, name in enumerate(names) if all(word in name for word in words)]
    if words:
        found.sort(key=lambda index: _closeness(nodes, index, text))
    return list(dict.fromkeys([*_by_id(nodes, text), *found]))[:limit]


def search_all(graph: Graph, text: str) -> list[int]:
    """Global ids, the closest first whatever their type. With no text, a few of each type."""
    ranked = [
        (_closeness(nodes, index, text) if text else 0, int(first) + index)
        for nodes, first in zip(graph.node_types, graph.offsets, strict=False)
        for index in (search(nodes, text) if text else range(min(3, len(nodes))))
    ]
    return [number for _, number in sorted(ranked)]


def _closeness(nodes: NodeType, index: int, text: str) -> int:
    """From 0: the id, the whole name, its words in any order, whole words among others, the start, and parts."""
    name, query, wanted = _names(nodes)[index], _fold(text), _words(text)
    own = _WORD.findall(name)
    tests = str(nodes.ids[index]) == text.strip(), name == query, sorted(own) == sorted(wanted), {*wanted} <= {*own}
    return [*tests, name.startswith(query), True].index(True)


def find_target(graph: Graph, node: str | int) -> int:
    """The index of the one target node with this id or, failing that, this name.

    In a forecast, an entity's own id or name means its latest example.
    """
    if (examples := graph.target.examples) and not _by_id(nodes := graph.target_nodes, str(node)):
        start, called = f"{str(node).strip()}@", f"{_fold(str(node))} on "
        found = [index for index, own in enumerate(nodes.ids) if str(own).startswith(start)]
        found = found or [index for index, name in enumerate(_names(nodes)) if name.startswith(called)]
        latest = {examples.rows[index]: index for index in sorted(found, key=lambda index: examples.times[index])}
        if len(latest) > 1:
            raise DataError(f"Several are called '{node}'. Give the id of one: {_listing(nodes, [*latest.values()])}.")
        if latest:
            return latest.popitem()[1]
    return find_among(graph.target_nodes, node, graph.node_types)


def find_among(nodes: NodeType, node: str | int, others: Sequence[NodeType] = ()) -> int:
    text = str(node)
    exact = _by_id(nodes, text) or _by_name(nodes, text)
    if len(exact) == 1:
        return exact[0]
    if exact:
        raise DataError(f"{len(exact)} nodes are called '{text}'. Give the id of one: {_listing(nodes, exact)}.")
    for other in others:
        if _by_id(other, text) or _by_name(other, text):
            raise DataError(f"'{text}' is of type {other.name}, and only nodes of type {nodes.name} are predicted.")
    close = search(nodes, text, _SUGGESTIONS) or _near_misses(nodes, text)
    hint = (
        f"Close matches: {_listing(nodes, close)}" if close else f"Give an id or a name, such as {_listing(nodes, [0])}"
    )
    raise DataError(f"No {nodes.name} has the id or name '{text}'. {hint}.")


def _fold(text: str) -> str:
    """Without case, accents, underscores or extra spaces, which people type as they please."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().replace("_", " ").split())


def _words(text: str) -> list[str]:
    """Without punctuation, so that "Han, Jiawei" finds Jiawei Han."""
    return _WORD.findall(_fold(text))


def _names(nodes: NodeType) -> list[str]:
    if nodes not in _folded_names:
        _folded_names[nodes] = [_fold(nodes.name_of(index)) for index in range(len(nodes))]
    return _folded_names[nodes]


def _by_id(nodes: NodeType, text: str) -> list[int]:
    text = text.strip()
    if isinstance(nodes.ids, range):
        return [nodes.ids.index(int(text))] if text.isdecimal() and len(text) < 20 and int(text) in nodes.ids else []
    return [nodes.ids.index(text)] if text in nodes.ids else []


def _by_name(nodes: NodeType, text: str) -> list[int]:
    query = _fold(text)
    found = [index for index, name in enumerate(_names(nodes)) if name == query]
    return [index for index in found if nodes.name_of(index) == text] or found


def _near_misses(nodes: NodeType, text: str) -> list[int]:
    names = _names(nodes)
    return [names.index(name) for name in get_close_matches(_fold(text), names[:_FUZZY_CANDIDATES], _SUGGESTIONS)]


def _listing(nodes: NodeType, indices: list[int]) -> str:
    return ", ".join(f"{nodes.name_of(index)} (id {nodes.ids[index]})" for index in indices[:_SUGGESTIONS])
