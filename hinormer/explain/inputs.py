"""A batch's inputs with some of their channels zeroed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from hinormer.loader.batch import Csr, Nodes, Schema
from hinormer.loader.metapath_features import DEGREE
from hinormer.models.hinormer.model import ContextModel


def channel_names(layouts: list[dict[str, int]]) -> list[str]:
    """Of `Schema.features` or `Schema.labels`: each name once."""
    return list(dict.fromkeys(name for layout in layouts for name in layout))


def without_channels(nodes: Nodes, schema: Schema, names: Collection[str], only: int | None = None) -> Nodes:
    """In every node or, for features, in the node with the global id `only`."""
    rows = torch.ones_like(nodes.x_id, dtype=torch.bool) if only is None else nodes.x_id == only
    counts = [len(x) if isinstance(x, Tensor) else len(x.starts) - 1 for x in nodes.x]
    x = [_zeroed(*own, names) for own in zip(nodes.x, rows.split(counts), schema.features, strict=True)]
    labels = [
        _zeroed(own, torch.ones(len(own), dtype=torch.bool), layout, names)
        for own, layout in zip(nodes.labels, schema.labels, strict=False)
    ]
    whole = nodes.whole_x
    if whole is not None:
        named = torch.tensor([name in names for name in schema.own_channels]).repeat_interleave(torch.tensor(counts))
        whole = replace(whole, values=whole.values * ~(rows & named)[whole.rows])
    return replace(nodes, x=x, labels=labels, whole_x=whole)


def _zeroed(x: Tensor | Csr, rows: Tensor, layout: Mapping[str, int], names: Collection[str]) -> Tensor | Csr:
    if not any(name in names for name in layout):
        return x
    # The last flag is for the column of ones that raw features end in.
    flags, widths = [*(name in names for name in layout), False], [*layout.values(), 1]
    columns = torch.tensor(flags).repeat_interleave(torch.tensor(widths))
    if isinstance(x, Csr):
        return replace(x, values=x.values * ~(rows[x.rows] & columns[x.columns]))
    return x * ~(rows[:, None] & columns[: x.shape[1]])


def own_inputs(model: ContextModel, n_id: np.ndarray) -> Tensor:
    """[nodes, width]: Eq. 9 of what sorted nodes bring themselves, before anything is aggregated."""
    schema, nodes = model.loader.schema, model.inputs_of(n_id, structure_hops=0, relation_hops=0)
    others = set(channel_names(schema.features)) - {DEGREE, *schema.own_channels}
    nodes = without_channels(nodes, schema, others)
    if schema.summaries:  # a target's degree is a token of its own
        kind, bare = model.graph.target_type, without_channels(nodes, schema, [DEGREE])
        nodes = replace(nodes, x=[*nodes.x[:kind], bare.x[kind], *nodes.x[kind + 1 :]])
    return model.network.structure.project(nodes)
