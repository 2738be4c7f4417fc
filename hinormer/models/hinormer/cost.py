"""A rough time for one of HINormer's epochs on one core, from sizes alone."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hinormer.data.graph import Graph
    from hinormer.models.hinormer.settings import HINormerSettings

# Seconds, forward and backward: for a term of a matrix product, and for a value that is handled on its own.
_PRODUCT, _VALUE = 4e-11, 4e-9
_STEP = 3e-3


def epoch_seconds(graph: "Graph", settings: "HINormerSettings") -> float:
    targets, width, size = len(graph.target.train), settings.hidden_dim, settings.context_size
    steps, full_layers = settings.steps_per_epoch(targets), settings.layers - 1
    projections = 2 + {"gatv2": 1, "dot": 2}.get(settings.attention, 0) + 8 * settings.feed_forward
    pair = 0.6 * width if settings.attention == "gatv2" else 2 * settings.heads
    per_token = _PRODUCT * width**2 * (1 + projections * full_layers) + _VALUE * (
        2 * width * settings.layers + full_layers * size * pair
    )
    if settings.structure_encoder == "paths":
        encoder = targets * size * 150 * (_PRODUCT * width + _VALUE)
    else:
        hops = 0 if settings.structure_encoder == "none" else settings.structure_hops
        encoder = steps * graph.node_count * width * (_VALUE + hops * 0.6 * (_PRODUCT * width + _VALUE))
    return steps * _STEP + targets * size * per_token + encoder
