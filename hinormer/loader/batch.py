"""What passes from the loader to the model: a schema of plain values, and batches of tensors."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor


@dataclass(frozen=True)
class Schema:
    """The sizes that a model's parameters depend on. It holds no node, edge or label."""

    node_types: list[str]
    num_nodes: int
    features: list[dict[str, int]]
    """Per type, the width of each channel of `Nodes.x`, by name."""
    own_channels: list[str]
    """Per type, the name of the channel for a node's own features."""
    labels: list[dict[str, int]]
    """Per type, the same for `Nodes.labels`. Empty where labels are no input."""
    whole_width: int
    edge_dim: int
    structure_encoder: str
    structure_hops: int
    """The rounds of aggregation that are left to the model."""
    relation_hops: int
    """0 where there is no relation encoder."""
    relation_residual: bool
    summaries: list[int]
    """The width of each summary token's input."""
    routes: int
    """The ways of reaching a token that the relation bias tells apart. 0 where it sees only types."""


@dataclass(frozen=True, eq=False)
class Tensors:
    """A dataclass of tensors, and of lists and dataclasses of them. Each is known to `torch.export`."""

    def map(self, change: Callable[[Any], Any], kind: type = Tensor) -> Self:
        """A copy in which everything of this `kind` is changed. A part that holds none is shared."""

        def changed(value: Any) -> Any:
            if isinstance(value, kind):
                return change(value)
            if isinstance(value, list):
                parts = [changed(part) for part in value]
                return value if all(new is old for new, old in zip(parts, value, strict=True)) else parts
            return value.map(change, kind) if isinstance(value, Tensors) else value

        parts = {field.name: changed(getattr(self, field.name)) for field in fields(self)}
        return self if all(part is getattr(self, name) for name, part in parts.items()) else replace(self, **parts)

    def tensors(self) -> list[Tensor]:
        found: list[Tensor] = []
        self.map(found.append)
        return found

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> Self:
        return self.map(lambda tensor: tensor.to(device, non_blocking=non_blocking))


@dataclass(frozen=True, eq=False)
class Csr(Tensors):
    """A sparse matrix in compressed rows. `torch.export` and the meta device take these, and no sparse tensor."""

    starts: Tensor
    columns: Tensor
    values: Tensor

    @classmethod
    def of(cls, matrix: sp.csr_array) -> "Csr":
        parts = matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data.astype(np.float32)
        return cls(*map(torch.from_numpy, parts))

    @property
    def rows(self) -> Tensor:
        """[entries]."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))

    def transposed(self, width: int) -> "Csr":
        """Of a matrix with `width` columns. It is kept, since every backward pass needs it."""
        if "_transposed" not in vars(self):
            columns, order = self.columns.sort(stable=True)
            each = torch.arange(width + 1, dtype=torch.int32, device=columns.device)
            starts = torch.searchsorted(columns, each, out_int32=True)
            vars(self)["_transposed"] = Csr(starts, self.rows[order], self.values[order])
        return vars(self)["_transposed"]


@dataclass(frozen=True, eq=False)
class Hop(Tensors):
    """One round of aggregation, over only the rows that the next needs."""

    adjacency: Csr
    """[output rows, input rows]."""
    own: Tensor
    """[output rows]: each one's place among the input rows, for the encoders that read it."""


@dataclass(frozen=True, eq=False)
class Nodes(Tensors):
    """The inputs of some nodes, sorted by type. A node has a row for each fold that reads it."""

    n_id: Tensor
    """[rows]: global ids, which count through one type after another."""
    x_id: Tensor
    """[input rows]: the same for the rows of `x`. With `hops`, those are the nodes that the first one reads."""
    x: list[Any]
    """Per type, [its input rows, columns]: metapath features or else raw ones, dense or `Csr`, and a column of ones."""
    whole_x: Csr | None
    """[rows, columns]: the targets' own features unreduced, with empty rows for the other types."""
    labels: list[Any]
    """Per type, [its rows, columns]: the training labels along each metapath, out of fold."""
    hops: list[Hop]
    types: list[Tensor]
    """For each step of the relation encoder, [its output rows]: their types."""
    type_mix: Tensor
    """[the first step's rows, types]: the one-hot types, aggregated once."""
    relation_hops: list[Hop]
    """For the later steps."""


@dataclass(frozen=True, eq=False)
class ContextBatch(Tensors):
    """Some targets, each with its context: itself, and then nodes nearby."""

    nodes: Nodes
    context: Tensor
    """[targets, tokens]: each token's row of `nodes`."""
    summaries: Any
    """[targets, summaries, columns]: what lies along each metapath from the target, padded with zeros. Or None."""
    key_padding_mask: Tensor
    """[targets, tokens + summaries]: true where there is no token."""
    route: Tensor | None
    """[targets, tokens + summaries]: how each was reached, as a number below `Schema.routes`."""
    edge_attr: Tensor | None
    """[targets, tokens, edge_dim]: the values on the edges that led to each token, if the graph has any."""
    input_id: Tensor
    """[targets]: local ids, within their type."""
    y: Any
    """[targets, ...]: their labels as the data has them, or None."""

    @property
    def batch_size(self) -> int:
        return len(self.context)

    def select(self, targets: slice | Tensor) -> "ContextBatch":
        """Some of the targets, over the same nodes."""
        names = "context", "summaries", "route", "key_padding_mask", "edge_attr", "input_id", "y"
        return replace(self, **{name: own[targets] for name in names if (own := getattr(self, name)) is not None})


for _each in (Csr, Hop, Nodes, ContextBatch):
    torch.export.register_dataclass(_each, serialized_type_name=f"hinormer.loader.{_each.__name__}")
    torch.serialization.add_safe_globals([_each])  # an exported program is saved with its example batch
