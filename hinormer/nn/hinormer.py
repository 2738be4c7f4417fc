"""HINormer: Representation Learning on Heterogeneous Information Networks with Graph Transformer.

Qiheng Mao, Zemin Liu, Chenghao Liu and Jianling Sun, WWW 2023. Equation numbers are that paper's, and docs/model.md
lists every departure from it. In shapes, B is the targets of a batch, S the tokens of a context, N the distinct nodes
among them, D the width, H the heads and T the node types.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.loader.batch import ContextBatch, Hop, Nodes, Schema
from hinormer.nn.config import Config
from hinormer.nn.hook_points import HookPoint
from hinormer.nn.init import uniform, xavier_linear
from hinormer.nn.ops import Linear, dropout, dropout_mask, matmul, relu_dropout

# Adam moves all weights alike, and these must move further: a word is met in few steps, and a route has one number.
WORD_GAIN, ROUTE_GAIN = 20, 3
# A mean over many tokens is short. Beside summaries it is lengthened, so that the target's own token cannot drown it.
ATTENTION_GAIN = 6


class Encoded(NamedTuple):
    h: Tensor
    """[..., D]: what each node and its surroundings hold."""
    r: Tensor
    """[..., T]: the types around it. It has no columns where there is no relation encoder."""

    def at(self, rows: Tensor) -> "Encoded":
        """From [N, ...] to [*rows.shape, ...]."""
        return Encoded(F.embedding(rows, self.h), F.embedding(rows, self.r))


# Sect. 4.2: the local structure encoder


class ChannelProjection(nn.Module):
    """Eq. 9 for one node type, whose columns come in channels. Training hides whole channels, but not the `steady`."""

    def __init__(self, channels: Mapping[str, int], config: Config, steady: str = "") -> None:
        super().__init__()
        self.config, self.steady = config, [number for number, name in enumerate(channels) if name == steady]
        widths = torch.tensor([*channels.values()], dtype=torch.long)
        self.columns = nn.Buffer(torch.eye(len(channels)).repeat_interleave(widths, 1), persistent=False)
        self.linear = Linear(sum(channels.values()), config.hidden_dim) if channels else None

    def forward(self, x: Tensor) -> Tensor:
        """[rows, columns] to [rows, D]."""
        if self.linear is None:
            return self.columns.new_zeros(x.shape[0], self.config.hidden_dim)
        x = x.to(self.columns.dtype)
        if self.training and self.config.channel_dropout:
            kept = dropout_mask((x.shape[0], len(self.columns)), self.config.channel_dropout, x)
            for channel in self.steady:
                kept[:, channel] = 1
            x = x * (kept @ self.columns)
        return self.linear(x)


class Aggregation(nn.Module):
    """Eq. 10: one round of GCN, GraphSAGE or GIN. `adj` is Eq. 11, which has no parameters."""

    def __init__(self, kind: str, config: Config) -> None:
        super().__init__()
        self.kind, self.dropout, width = kind, config.dropout, config.hidden_dim
        if kind in ("gcn", "sage"):
            self.linear = xavier_linear(width * (2 if kind == "sage" else 1), width)
        elif kind == "gin":  # layer norm stands in for batch norm, so that no result depends on its batch
            self.epsilon = nn.Parameter(torch.zeros(()))
            first, second = xavier_linear(width, width), xavier_linear(width, width)
            self.mlp = nn.Sequential(first, nn.LayerNorm(width), nn.ReLU(), second)

    def forward(self, h: Tensor, hop: Hop) -> Tensor:
        """[input rows, D] to [output rows, D]."""
        around = matmul(hop.adjacency, h)
        if self.kind == "adj":
            return around
        if self.kind == "gin":
            h = self.mlp((1 + self.epsilon) * h.index_select(0, hop.own) + around)
        else:
            h = self.linear(torch.cat([h.index_select(0, hop.own), around], 1) if self.kind == "sage" else around)
        return relu_dropout(h, self.dropout, self.training)


class StructureEncoder(nn.Module):
    """Projects each type's inputs, and aggregates them. With `paths`, the loader has taken Eq. 11 per metapath."""

    def __init__(self, schema: Schema, config: Config) -> None:
        super().__init__()
        self.config, self.paths, width = config, schema.structure_encoder == "paths", config.hidden_dim
        self.identity = None if config.identity_gain is None else nn.Parameter(torch.zeros(schema.num_nodes, width))
        self.identity_gain = config.identity_gain or 0
        self.whole = nn.Parameter(torch.zeros(schema.whole_width, width)) if schema.whole_width else None
        # Types are numbered, not named, since a name may hold a dot or be that of a module's attribute.
        if self.paths:
            pairs = zip(schema.features, schema.own_channels, strict=True)
            self.features = nn.ModuleList(ChannelProjection(channels, config, own) for channels, own in pairs)
            self.norm, self.activation = nn.LayerNorm(width), nn.GELU()
        else:  # the last row of each matrix is its bias
            columns = (sum(channels.values()) for channels in schema.features)
            self.weights = nn.ParameterList(uniform(count + 1, width, fan_in=count) for count in columns)
        self.steps = nn.ModuleList(Aggregation(schema.structure_encoder, config) for _ in range(schema.structure_hops))
        self.labels = nn.ModuleList(ChannelProjection(channels, config) for channels in schema.labels)
        self.hook_projected = HookPoint()

    def project(self, nodes: Nodes) -> Tensor:
        """Eq. 9: [input rows, D]."""
        if not self.paths:
            return torch.cat([matmul(x, weight) for x, weight in zip(nodes.x, self.weights, strict=True)])
        h = torch.cat([project(x) for project, x in zip(self.features, nodes.x, strict=True)])
        if self.whole is None or nodes.whole_x is None:
            return h
        kept = dropout_mask((len(self.whole), 1), self.config.dropout, h) if self.training else 1  # whole words
        return h + matmul(nodes.whole_x, self.whole * kept * WORD_GAIN)

    def forward(self, nodes: Nodes) -> Tensor:
        """[N, D]."""
        h = self.hook_projected(self.project(nodes))
        for step, hop in zip(self.steps, nodes.hops, strict=True):
            h = step(h, hop)
        if self.labels:  # after aggregation, which would carry one fold's labels into another's
            h = h + torch.cat([project(x) for project, x in zip(self.labels, nodes.labels, strict=True)])
        if self.paths:
            h = dropout(self.activation(self.norm(h)), self.config.dropout, self.training)
        return h if self.identity is None else h + F.embedding(nodes.n_id, self.identity) * self.identity_gain


class SummaryEncoder(nn.Module):
    """Not in the paper: Eq. 9, without a bias, for each of the target's metapaths. That makes it a token."""

    def __init__(self, widths: Sequence[int], config: Config) -> None:
        super().__init__()
        self.dropout, shape = config.dropout, (max(widths), config.hidden_dim)
        self.weight = nn.Parameter(torch.stack([uniform(*shape, fan_in=10 * width) for width in widths]))

    def forward(self, x: Tensor) -> Tensor:
        """[B, summaries, columns] to [B, summaries, D]."""
        x = dropout(x.to(self.weight.dtype), self.dropout, self.training)
        return torch.bmm(x.transpose(0, 1), self.weight).transpose(0, 1)


# Sect. 4.3: the heterogeneous relation encoder


class RelationEncoder(nn.Module):
    """Eq. 12: r_v = f(sum over neighbours u of w[type of u] r_u), starting from one-hot types.

    As released, f is a GCN layer whose ReLU can zero every column for good. With `relation_residual`, each step
    instead adds the tanh of the neighbours' mean to the encoding so far, which cannot die.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.residual, count = schema.relation_residual, len(schema.node_types)
        self.type_weight = nn.Parameter(torch.ones(schema.relation_hops, count))
        self.steps = nn.ModuleList(xavier_linear(count, count) for _ in range(schema.relation_hops))

    def forward(self, nodes: Nodes) -> Tensor:
        """[N, T]. For the first step, the loader has aggregated the one-hot types."""
        weight, hops = self.type_weight, nodes.relation_hops
        r = torch.eye(weight.shape[1], dtype=weight.dtype, device=weight.device)[nodes.types[0]]
        r = self.update(r, self.steps[0](nodes.type_mix * weight[0]))
        for step, (hop, types) in enumerate(zip(hops, nodes.types, strict=False), 1):
            around = matmul(hop.adjacency, r * weight[step].index_select(0, types)[:, None])
            r = self.update(r.index_select(0, hop.own) if self.residual else r, self.steps[step](around))
        return r

    def update(self, r: Tensor, message: Tensor) -> Tensor:
        return r + message.tanh() if self.residual else message.relu()


# Sect. 4.1 and 4.3: attention, with the relation bias


def by_head(x: Tensor, heads: int) -> Tensor:
    """[B, S, D] to [B, H, S, D / H]."""
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


class Scores(nn.Module):
    """The feature term of attention. Keys double as values, as in GAT and the authors' program, except under `dot`."""

    score: Tensor
    query_score: Tensor
    key_score: Any

    def __init__(self, kind: str, width: int, heads: int) -> None:
        super().__init__()
        self.kind, self.heads, size = kind, heads, width // heads
        self.key = Linear(width, width, bias=False)
        self.query: Any = Linear(width, width, bias=False) if kind in ("gatv2", "dot") else None
        self.value: Any = Linear(width, width, bias=False) if kind == "dot" else None
        for name in {"gatv2": ["score"], "gat": ["query_score", "key_score"]}.get(kind, []):
            self.register_parameter(name, nn.Parameter(uniform(heads, size, 1, fan_in=size)))
        if kind == "released":
            self.key_score = nn.Linear(size, 1, bias=False)

    def forward(self, queries: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        """From the first tokens [B, Q, D] and all [B, S, D]: scores [B, H, Q or 1, S] and values [B, H, S, D / H]."""
        projected = self.key(h)
        keys = by_head(projected, self.heads)
        if self.kind == "gatv2":  # Eq. 7: a · LeakyReLU(W [h_i || h_j])
            own, keys = by_head(self.query(queries), self.heads).contiguous(), keys.contiguous()
            pairs = F.leaky_relu_(own[:, :, :, None] + keys[:, :, None], 0.2)
            return (pairs.flatten(2, 3) @ self.score).view(pairs.shape[:-1]), keys
        if self.kind == "gat":  # Eq. 6: LeakyReLU(a · [W h_i || W h_j])
            own = keys[:, :, : queries.shape[1]] @ self.query_score
            return F.leaky_relu(own + (keys @ self.key_score).mT, 0.2), keys
        if self.kind == "dot":  # Eq. 2 and 3
            own = by_head(self.query(queries), self.heads)
            return own @ keys.mT * keys.shape[-1] ** -0.5, by_head(self.value(h), self.heads)
        # The authors' program also adds a number for the query, which cancels in the softmax.
        return self.key_score(F.leaky_relu(projected, 0.01).unflatten(-1, (self.heads, -1))).permute(0, 2, 3, 1), keys


class FeedForward(nn.Module):
    """Eq. 4: the vanilla Transformer's second block, which HINormer drops."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout, self.norm = dropout, nn.LayerNorm(width)
        self.widen, self.narrow = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, h: Tensor) -> Tensor:
        return self.norm(h + dropout(self.narrow(self.widen(h).relu()), self.dropout, self.training))


class HeteroLayer(nn.Module):
    """Eq. 8: H' = LN(H + HeteroMSA(H, R)). With 0 `types` there is no relation bias."""

    def __init__(self, config: Config, types: int, gain: float = 1) -> None:
        super().__init__()
        self.config, self.types, self.gain, width = config, types, gain, config.hidden_dim
        self.scores = Scores(config.attention, width, config.heads)
        if types:
            self.relation_query, self.relation_key = (nn.Linear(types, types * config.heads, False) for _ in range(2))
        self.out, self.norm = Linear(width, width, bias=False), nn.LayerNorm(width)
        self.feed_forward = FeedForward(width, config.dropout) if config.feed_forward else nn.Identity()
        self.hook_beta, self.hook_temperature = HookPoint(), HookPoint()
        self.hook_feature, self.hook_relation, self.hook_weight = HookPoint(), HookPoint(), HookPoint()
        self.hook_heads, self.hook_update, self.hook_output = HookPoint(), HookPoint(), HookPoint()

    def forward(
        self, h: Tensor, r: Tensor, key_padding_mask: Tensor, only_target: bool = False, bias: Tensor | None = None
    ) -> Tensor:
        """From `h` [B, S, D], `r` [B, S, T] and the mask [B, S]: the new tokens [B, S or 1, D].

        `bias` [B, S, H] is a further term of the relation bias, for how each token was reached.
        """
        config = self.config
        beta, temperature = self.hook_beta(config.beta), self.hook_temperature(config.temperature)
        queries, r_queries = (h[:, :1], r[:, :1]) if only_target else (h, r)
        feature, values = self.scores(queries, h)
        if self.types:  # Eq. 13
            own = by_head(self.relation_query(r_queries) * (beta / temperature), config.heads)
            relation = own @ by_head(self.relation_key(r), config.heads).mT
        else:
            relation = feature.new_zeros(1, 1, queries.shape[1], 1)
        if bias is not None:
            relation = relation + bias.mT[:, :, None] * (beta / temperature)
        scores = self.hook_feature(feature / temperature).masked_fill(key_padding_mask[:, None, None], -torch.inf)
        weight = self.hook_weight((scores + self.hook_relation(relation)).softmax(-1))
        heads = self.hook_heads(dropout(weight, config.dropout, self.training) @ values)
        update = self.out(heads.transpose(1, 2).flatten(2))
        update = self.hook_update(update if self.gain == 1 else update * self.gain)
        return self.hook_output(self.feed_forward(self.norm(queries + dropout(update, config.dropout, self.training))))


# The whole model


class Losses(NamedTuple):
    """Each is [B]. Train on the mean of `total`; `prediction` is the part of it that scores the model's output."""

    total: Tensor
    prediction: Tensor


class HINormer(nn.Module):
    """Parameters only. `schema` is a `ContextLoader`'s, and the keywords are those of `Config`."""

    def __init__(self, schema: Schema, out_channels: int, **config: Any) -> None:
        super().__init__()
        self.schema, self.config = schema, Config(**config)
        width, types = self.config.hidden_dim, len(schema.node_types) if schema.relation_hops else 0
        self.structure = StructureEncoder(schema, self.config)
        self.relation = RelationEncoder(schema) if types else None
        gain = ATTENTION_GAIN if schema.summaries else 1
        self.layers = nn.ModuleList(HeteroLayer(self.config, types, gain) for _ in range(self.config.layers))
        self.predict = nn.Linear(width, out_channels)
        self.summaries = SummaryEncoder(schema.summaries, self.config) if schema.summaries else None
        routes = self.config.layers, schema.routes, self.config.heads
        self.route_bias = nn.Parameter(torch.zeros(routes)) if schema.routes else None
        self.edge_film = nn.Parameter(torch.zeros(2, schema.edge_dim, width)) if schema.edge_dim else None
        self.hook_tokens, self.hook_relations, self.hook_embedding = HookPoint(), HookPoint(), HookPoint()
        self.hook_length = HookPoint()

    def forward(self, batch: ContextBatch, tokens: Encoded | None = None, all_rows: bool = False) -> Tensor:
        """[B, out_channels].

        A caller that runs the same nodes again, or in chunks, may pass the `tokens` that it has already. With
        `all_rows`, the last layer also updates the tokens other than the target's, which only a hook can see.
        """
        h, r = tokens or self.encode(batch.nodes).at(batch.context)
        h, mask, route = self.with_edges(h, batch.edge_attr), batch.key_padding_mask, batch.route
        if self.summaries:
            summaries = self.summaries(batch.summaries)
            if self.training:
                hidden = torch.rand_like(summaries[..., 0]) < self.config.channel_dropout
                mask = mask | F.pad(hidden, (h.shape[1], 0))
            h, r = torch.cat([h, summaries], 1), F.pad(r, (0, 0, 0, summaries.shape[1]))
        if self.training and self.config.target_dropout and h.shape[1] > 1:
            kept = h.new_ones(*h.shape[:2], 1)
            kept[:, 0].bernoulli_(1 - self.config.target_dropout)
            h = h * kept
        h, r = self.hook_tokens(h), self.hook_relations(r)
        for number, layer in enumerate(self.layers):
            bias = (
                None
                if self.route_bias is None or route is None
                else F.embedding(route, self.route_bias[number]) * ROUTE_GAIN
            )
            h = layer(h, r, mask, layer is self.layers[-1] and not all_rows, bias)
        return self.classify(self.hook_embedding(h[:, 0]))  # Eq. 5

    def encode(self, nodes: Nodes) -> Encoded:
        """[N, ...]: a node that several contexts share is encoded once."""
        return Encoded(self.structure(nodes), self.relate(nodes))

    def relate(self, nodes: Nodes) -> Tensor:
        return self.relation(nodes) if self.relation else self.predict.bias.new_zeros(nodes.n_id.shape[0], 0)

    def with_edges(self, h: Tensor, edge_attr: Tensor | None) -> Tensor:
        """Not in the paper. The values on the edge that led to a token scale and shift it, as in FiLM."""
        if self.edge_film is None or edge_attr is None:
            return h
        return h * (1 + edge_attr @ self.edge_film[0]) + edge_attr @ self.edge_film[1]

    def classify(self, h: Tensor) -> Tensor:
        """Eq. 14: [..., D] to [..., out_channels]."""
        out = self.predict(h)
        if not self.config.l2_norm or out.shape[-1] == 1:  # one number would become ±1
            return out
        return out / self.hook_length(out.norm(dim=-1, keepdim=True).clamp(min=1e-12))

    def loss(
        self, batch: ContextBatch, criterion: Callable[[Tensor, Any], Tensor], tokens: Encoded | None = None
    ) -> Losses:
        """Every term of the loss. `criterion(output, y)` must not reduce: it gives a loss for each row, or each cell.

        The first term is Eq. 15. The second is not in the paper: each neighbour's message in the first layer must
        predict the target's label by itself, which makes it mean something alone.
        """
        tokens, (count, size) = tokens or self.encode(batch.nodes).at(batch.context), batch.context.shape
        total = prediction = criterion(self(batch, tokens), batch.y).reshape(count, -1).mean(1)
        if self.config.vote_loss and size > 1:
            first: Any = self.layers[0]
            weight = self.predict.weight @ first.out.weight @ (first.scores.value or first.scores.key).weight
            votes = F.linear(self.with_edges(tokens.h, batch.edge_attr), weight, self.predict.bias)[:, 1:]
            y = batch.y.expand(size - 1, *batch.y.shape).flatten(0, 1)
            each = criterion(votes.transpose(0, 1).flatten(0, 1), y).reshape(size - 1, count, -1).mean(2).T
            voters = ~batch.key_padding_mask[:, 1:size]
            total = total + self.config.vote_loss * (each * voters).sum(1) / voters.sum(1).clamp(min=1)
        return Losses(total, prediction)
