"""HetSANN: An Attention-Based Graph Neural Network for Heterogeneous Structural Learning (Hong et al., AAAI 2020).

A neighbour is first projected into the receiver's type, by a matrix for that pair of types. Each relation, and each
type's self-loop, has its own attention vector: h_j' = h_j + ELU(Σ softmax(LeakyReLU(a_r · [W_jj h_j || W_ji h_i])) W_ji
h_i). This is the base model, without the paper's three optional extensions.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from hinormer.data.graph import Graph
from hinormer.data.paths import relations_of
from hinormer.models.shared.attending import AttendingModel
from hinormer.models.shared.messages import receiving_types
from hinormer.models.shared.settings import SlopeSettings
from hinormer.nn.edges import Edges
from hinormer.nn.ops import Linear, dropout


class HetSANNSettings(SlopeSettings):
    defaults = {"layers": 2}
    by_dataset = {
        "dblp": {"features": "target", "input_gain": 10.0, "layers": 3, "lr": 0.003, "epochs": 160, "hidden_dim": 128},
        "imdb": {"features": "target"},
        "freebase": {"layers": 1, "dropout": 0.3},
        "aminer": {"input_gain": 1.0, "layers": 3, "lr": 0.003, "epochs": 160},
    }
    paper = {"hidden_dim": 64, "heads": 8, "layers": 3}


class Layer(nn.Module):
    def __init__(self, graph: Graph, settings: HetSANNSettings, into: set[int]) -> None:
        super().__init__()
        self.settings, width, heads = settings, settings.hidden_dim, settings.heads
        relations = relations_of(graph)
        self.routes = [(r.start, r.end, n) for n, r in enumerate(relations) if r.start in into]
        self.routes += [(number, number, len(relations)) for number in sorted(into)]
        """Receiving type, sending type and kind, in the order of `messages_into`."""
        self.project = nn.ModuleDict({f"{a}-{b}": Linear(width, width, bias=False) for a, b, _ in self.routes})
        self.scores = nn.Parameter(torch.randn(len(self.routes), 2, heads, width // heads) * width**-0.5)

    def forward(self, h: list[Tensor], edges: Edges, asking: Tensor) -> Tensor:
        """[nodes, width]. `edges` has each route's senders one after another, and `asking` its receivers likewise."""
        own = self.settings
        projected = {
            key: linear(h[int(key.split("-")[1])]).unflatten(1, (own.heads, -1)) for key, linear in self.project.items()
        }
        sent = [projected[f"{a}-{b}"] for a, b, _ in self.routes]
        receiving = [projected[f"{a}-{a}"] for a, _, _ in self.routes]
        of_receiver, of_sender = (
            torch.cat([(x * vector).sum(-1) for x, vector in zip(part, self.scores[:, side], strict=True)]).flatten()
            for side, part in enumerate((receiving, sent))
        )
        scores = of_receiver.index_select(0, asking) + of_sender.index_select(0, edges.columns)
        weights = edges.softmax(F.leaky_relu(scores, own.slope))
        self.weights = weights.detach()
        return F.elu(edges.gather(dropout(weights, own.attention_dropout, self.training), torch.cat(sent)).flatten(1))


class HetSANN(AttendingModel):
    values_per_edge = 1.0

    def build(self) -> None:
        types = receiving_types(self.graph, self.settings.layers)
        self.layers = nn.ModuleList(Layer(self.graph, self.settings, into) for into in types)

    def _routed(self, number: int, device: torch.device) -> tuple[Edges, Tensor]:
        graph, own, routes = self.graph, self.messages(number), np.array(self.layers[number].routes)
        (receiver_type, receivers), (_, senders) = graph.locate(own.receivers), graph.locate(own.senders)
        route_of = np.zeros((len(graph.node_types), routes[:, 2].max() + 1), np.int64)
        route_of[routes[:, 0], routes[:, 2]] = np.arange(len(routes))
        route, firsts = route_of[receiver_type, own.kinds], np.diff(graph.offsets)[routes[:, :2]].cumsum(0)
        firsts = np.vstack([[0, 0], firsts])
        shape = graph.node_count, firsts[-1, 1]
        edges = Edges(own.receivers, firsts[route, 1] + senders, shape, self.settings.heads, device)
        return edges, edges.looking_up(firsts[route, 0] + receivers)

    def edges(self, layer: int) -> Edges:
        return self.placed(f"routed {layer}", partial(self._routed, layer))[0]

    def embed(self) -> Tensor:
        h = self.inputs()
        for number, layer in enumerate(self.layers):
            h = self.drop(h)
            h = h + layer(self.by_type(h), *self.placed(f"routed {number}", partial(self._routed, number)))
        return self.targets(h)
