"""How much HINormer works on at a time, and an estimate of its peak memory from sizes alone."""

from hinormer.data.graph import Graph
from hinormer.loader.metapath_labels import FOLD_IDS
from hinormer.loader.options import LoaderOptions
from hinormer.models.hinormer.settings import HINormerSettings

_FLOAT, _HALF = 4, 2
_VALUES_PER_CPU_CHUNK = 1 << 20
_VALUES_PER_GPU_CHUNK = 1 << 26
_PROCESS_BYTES = 400 << 20


def values_per_target(settings: HINormerSettings, all_rows: bool = False) -> int:
    """The size of the largest tensor that a layer makes for one target."""
    size = settings.tokens
    rows = size if settings.layers > 1 or all_rows else 1
    return size * max(
        settings.hidden_dim, rows * (settings.hidden_dim if settings.attention == "gatv2" else settings.heads)
    )


def chunk_size(settings: HINormerSettings, on_cpu: bool, all_rows: bool = False) -> int:
    """The targets that go through the Transformer together."""
    return max(1, (_VALUES_PER_CPU_CHUNK if on_cpu else _VALUES_PER_GPU_CHUNK) // values_per_target(settings, all_rows))


def inference_batch_size(settings: HINormerSettings) -> int:
    """The targets that are encoded together. Aggregating touches much of the graph for any batch, so it takes more."""
    aggregates = settings.structure_encoder not in ("paths", "none") or settings.relation_hops > 1
    return max(1, (1 << 22 if aggregates else 1 << 15) // settings.context_size)


def estimate(graph: Graph, settings: HINormerSettings, train: int, steps: int) -> dict[str, int]:
    """Bytes, under the names of the settings that lower them. An epoch takes `train` targets in `steps`."""
    width, size, nodes = settings.hidden_dim, settings.context_size, graph.node_count
    counts, targets = [len(own) for own in graph.node_types], len(graph.target_nodes)
    options = LoaderOptions(**settings.of(LoaderOptions))
    rows = min(train // steps * size, nodes * (FOLD_IDS if settings.neighbour_labels else 1))
    chunk = max(_VALUES_PER_CPU_CHUNK, values_per_target(settings))
    # Explaining a node asks for every row of its map, which training may not.
    transformer = max(8 * chunk * settings.layers, 2 * values_per_target(settings, all_rows=True))
    needs = {
        "the size of the graph": _PROCESS_BYTES + 60 * graph.edge_count + 150 * nodes,
        "context_size": (8 * targets + 32 * train) * size + _FLOAT * transformer,
        "batch_size": 6 * _FLOAT * rows * width,
        # Each weight is held with its gradient, Adam's two moments and the best copy so far.
        "hidden_dim": _FLOAT * (2 * targets * width + 6 * 4 * settings.layers * width**2),
    }
    if settings.structure_encoder == "paths":
        widths, paths = options.feature_transform(graph).widths(graph), options.feature_transform(graph).paths(graph)
        columns = [sum(widths[path.end] for path in own) for own in paths]
        values = sum(count * own for count, own in zip(counts, columns, strict=True))
        needs["path_budget or feature_dim"] = _HALF * values + 3 * _FLOAT * max(counts) * max(
            widths.values(), default=0
        )
    else:
        stored = settings.features == "stored"
        inputs = sum(
            own.features.shape[1] if stored and own.features is not None else len(own) for own in graph.node_types
        )
        hops = 0 if settings.structure_encoder == "none" else settings.structure_hops
        needs["hidden_dim"] += _FLOAT * width * (6 * inputs + (3 * hops + 3) * nodes)
        needs["structure_hops, or raise batch_size"] = 24 * graph.edge_count * hops * (steps + 1)
    if settings.relation_encoder:
        hops = settings.relation_hops
        needs["relation_hops"] = _FLOAT * nodes * len(counts) * 4 * hops + 8 * graph.edge_count * (hops - 1) * (
            steps + 1
        )
    if settings.neighbour_labels:
        columns_per_path = graph.target.width + 1
        paths = options.label_transform().paths(graph)
        # A row for each node, and one more for each time that a fold's contexts hold it.
        pairs = [min(count * FOLD_IDS, count + train * size * count // nodes) for count in counts]
        values = sum(own * len(listed) for own, listed in zip(pairs, paths, strict=True))
        needs["path_budget, or turn neighbour_labels off"] = columns_per_path * (
            _HALF * values + 6 * _FLOAT * max(counts)
        )
    return needs
