"""HINormer: Representation Learning on Heterogeneous Information Networks with Graph Transformer.

Qiheng Mao, Zemin Liu, Chenghao Liu and Jianling Sun, WWW 2023. docs/model.md lists every departure from the paper.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.data.attach import Attached, copied_rows
from hinormer.data.graph import Graph
from hinormer.data.split import Labelled
from hinormer.loader.contexts import PADDING, Contexts, sample_contexts
from hinormer.loader.path_labels import FOLDS, VIEWS, deal_views
from hinormer.models.base import BaseModel, Batch, Output, PartialLoss
from hinormer.models.hinormer import memory
from hinormer.models.hinormer.settings import HINormerSettings
from hinormer.models.hinormer.tokens import TokenEncoder, TokenPlan, feature_widths
from hinormer.nn.layer import HeteroLayer
from hinormer.nn.probe import Probe
from hinormer.nn.relation import RelationEncoder, RelationPlan
from hinormer.workspace.files import Arrays


@dataclass(frozen=True, eq=False)
class ContextBatch(Batch):
    """A node that several contexts share is encoded once, as one row of a table."""

    rows: Tensor
    """[targets, context]: each token's row in the table."""
    absent: Tensor | None
    """[targets, context]: true at padding. None where there is none."""
    tokens: TokenPlan
    relations: RelationPlan | None


def _sample(
    graph: Graph, targets: np.ndarray, settings: HINormerSettings, order: np.random.Generator | np.ndarray
) -> Contexts:
    shape = settings.context_size, settings.context_depth, settings.context_fanout, settings.context_repeats
    return sample_contexts(graph.adjacency, graph.offsets[graph.target_type] + targets, *shape, order)


class HINormer(BaseModel):
    settings: HINormerSettings

    def __init__(self, graph: Graph, train: Labelled, settings: HINormerSettings, seed: int, artifacts: Arrays) -> None:
        super().__init__(graph, train, settings, seed, artifacts)
        if "contexts" not in artifacts:
            rng = np.random.default_rng(seed)
            sampled = _sample(graph, np.arange(len(graph.target_nodes)), settings, rng)
            artifacts |= {
                "contexts": sampled.nodes,
                "parents": sampled.parents,
                "views": deal_views(graph.target, train.nodes, rng),
            }
        self.contexts, self.views = Contexts(artifacts["contexts"], artifacts["parents"]), artifacts["views"]

        self.tokens = TokenEncoder(graph, train, settings, self.contexts, artifacts)
        self.relation: RelationEncoder | None = None
        if settings.relation_encoder:
            self.relation = RelationEncoder(graph, settings.relation_hops, settings.relation_residual)
        width, types = settings.hidden_dim, len(graph.node_types) if self.relation else 0
        self.layers = nn.ModuleList(
            HeteroLayer(
                settings.attention,
                width,
                settings.heads,
                types,
                settings.beta,
                settings.temperature,
                settings.dropout,
                settings.feed_forward,
            )
            for _ in range(settings.layers)
        )
        self.predict = nn.Linear(width, width if settings.task else self.out_channels)

    @classmethod
    def variant(cls, settings: HINormerSettings) -> type[BaseModel]:
        from hinormer.models.hinormer.links import LinkHINormer

        return LinkHINormer if settings.task else cls

    # The model

    def encode(self, batch: ContextBatch, probe: Probe | None = None) -> list[Tensor]:
        """The batch's tables: tokens [rows, width] (Sect. 4.2) and, if on, relation encodings [rows, types] (4.3)."""
        tokens = self.tokens(batch.tokens, probe)
        return [tokens, self.relation(batch.relations)] if self.relation else [tokens]

    def read(
        self, tokens: Tensor, relations: Tensor | None = None, *, absent: Tensor | None, probe: Probe | None = None
    ) -> Output:
        """Run the Transformer over contexts [targets, context, width], and classify each first token (Eq. 5, 14)."""
        if self.training and self.settings.target_dropout and tokens.shape[1] > 1:
            shown = tokens.new_ones(*tokens.shape[:2], 1)
            shown[:, 0].bernoulli_(1 - self.settings.target_dropout)
            tokens = tokens * shown
        if probe:
            probe.tokens, probe.relations = tokens, relations
        for layer in self.layers:
            only_target = layer is self.layers[-1] and not (probe and probe.all_rows)
            tokens = layer(tokens, relations, absent, 1 if only_target else tokens.shape[1], probe)
        return Output(self.classify(tokens[:, 0]), tokens[:, 0])

    def classify(self, vectors: Tensor) -> Tensor:
        """[targets, width] to [targets, classes]."""
        logits = self.predict(vectors)
        return F.normalize(logits, dim=1) if self.settings.l2_norm else logits

    def votes(self, tokens: Tensor) -> Tensor:
        """[targets, context, classes]: the classifier's reading of what each token sends in the first layer.

        Not in the paper. Trained to match the target's label, it makes each token's message mean something alone.
        """
        first = cast(HeteroLayer, self.layers[0])
        return F.linear(tokens, self.predict.weight @ first.out.weight @ first.scores.value_weight, self.predict.bias)

    # Running it in chunks, which keeps a CPU's working set in its cache and any device's memory bounded

    def chunks(
        self, batch: ContextBatch, tables: list[Tensor], all_rows: bool = False
    ) -> Iterator[tuple[slice, list[Tensor], Tensor | None]]:
        """Slices of the batch, each with its contexts' entries of `tables` and its padding."""
        size = memory.chunk_size(self.settings, batch.rows.is_cpu, all_rows)
        for first in range(0, len(batch.nodes), size):
            part = slice(first, first + size)
            contexts = [F.embedding(batch.rows[part], table) for table in tables]
            yield part, contexts, None if batch.absent is None else batch.absent[part]

    def forward(self, batch: ContextBatch) -> Output:
        outputs = [
            self.read(*contexts, absent=absent) for _, contexts, absent in self.chunks(batch, self.encode(batch))
        ]
        return Output(*map(torch.cat, zip(*outputs, strict=True)))

    def backward(self, batch: ContextBatch, loss: PartialLoss) -> Tensor:
        """Each chunk's gradients are gathered at the tables, and go through the encoders once."""
        tables = self.encode(batch)
        gradients = [torch.zeros_like(table) for table in tables]
        total = torch.zeros((), device=self.device)
        for part, contexts, absent in self.chunks(batch, [table.detach() for table in tables]):
            value = loss(self.read(*(x.requires_grad_() for x in contexts), absent=absent).logits, part).sum()
            total += value.detach()
            if self.settings.vote_loss and self.settings.context_size > 1:
                voters = torch.ones_like(batch.rows[part, 1:]) if absent is None else ~absent[:, 1:]
                each = loss(self.votes(contexts[0])[:, 1:].transpose(0, 1), part).T
                value = value + self.settings.vote_loss * (each * voters / voters.sum(1, True).clamp(min=1)).sum()
            value.backward()
            for gradient, x in zip(gradients, contexts, strict=True):
                assert x.grad is not None
                gradient.index_add_(0, batch.rows[part].flatten(), x.grad.flatten(0, 1))
        # The same as passing the gradients to `torch.autograd.backward`, which would import SymPy to check shapes.
        torch.stack(
            [(table * gradient).sum() for table, gradient in zip(tables, gradients, strict=True)]
        ).sum().backward()
        return total

    # Batches

    def batch(self, nodes: np.ndarray) -> ContextBatch:
        contexts = self.contexts.nodes[nodes].astype(np.int64)
        absent = contexts == PADDING
        views = self.views[nodes, None] if self.settings.neighbour_labels else 0
        pairs, rows = np.unique(np.where(absent, contexts[:, :1], contexts) * VIEWS + views, return_inverse=True)
        numbers, device = pairs // VIEWS, self.device
        return ContextBatch(
            nodes,
            torch.from_numpy(rows).to(device),
            torch.from_numpy(absent).to(device) if absent.any() else None,
            self.tokens.plan(numbers, pairs % VIEWS, device),
            self.relation.plan(numbers, device) if self.relation else None,
        )

    def training_batches(self, nodes: np.ndarray) -> list[ContextBatch]:
        # Nodes of one fold share rows of the table. The folds are random, so this also shuffles.
        order = nodes[np.lexsort((np.random.default_rng(0).random(len(nodes)), self.views[nodes]))]
        return [self.batch(part) for part in np.array_split(order, self.settings.steps_per_epoch(len(nodes)))]

    def batches(self, nodes: np.ndarray) -> Iterator[ContextBatch]:
        size = memory.inference_batch_size(self.settings)
        return (self.batch(nodes[first : first + size]) for first in range(0, len(nodes), size))

    def extended(self, graph: Attached) -> BaseModel:
        settings, old, new = self.settings, len(self.views), graph.new_targets
        if settings.structure_encoder != "paths":
            return super().extended(graph)
        stored = settings.features == "stored"
        artifacts = {}
        for number in feature_widths(self.graph, settings):
            basis = self.artifacts[f"basis.{number}"]
            if not stored or graph.node_types[number].features is None:  # it has a row for each node
                if number == graph.target_type:
                    return super().extended(graph)
                basis = np.vstack([basis, copied_rows(basis, graph.originals[number])])
            artifacts[f"basis.{number}"] = basis
        sampled = _sample(graph, new, settings, graph.sampling_order())
        artifacts |= {
            "contexts": np.pad(sampled.nodes, ((old, 0), (0, 0)), constant_values=PADDING),
            "parents": np.pad(sampled.parents, ((old, 0), (0, 0))),
            "views": np.pad(self.views, (0, len(new)), constant_values=FOLDS),
        }
        with torch.random.fork_rng([]):
            model = type(self)(graph, self.train_labels, settings, self.seed, artifacts)
        model.load_state_dict(self.state_dict())
        return model.eval().requires_grad_(False)

    @classmethod
    def memory_needs(cls, graph: Graph, settings: HINormerSettings) -> dict[str, int]:
        return memory.estimate(graph, settings)
