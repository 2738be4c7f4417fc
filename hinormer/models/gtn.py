"""GTN: Graph Transformer Networks (Yun et al., NeurIPS 2019), in the form of the authors' FastGTN (2022).

At each step, each channel takes a softmax mix of the relations' row-normalised adjacencies and the identity. The
product of the steps is a learned meta-path graph A, and the channel yields ReLU(D^-1 (A + I) H W). Multiplying from the
right gives that without ever forming A, which is what does not fit in memory.
"""

import itertools

import torch
from torch import Tensor, nn

from hinormer.config import setting
from hinormer.data.paths import Metapath, relations_of
from hinormer.models.shared.messages import messages_into, receiving_types
from hinormer.models.shared.settings import NetworkSettings
from hinormer.models.shared.whole_graph import WholeGraphModel
from hinormer.nn.edges import Edges
from hinormer.nn.ops import Linear

_PATHS_KEPT = 200


class GTNSettings(NetworkSettings):
    channels: int = setting(
        2, "Network", "Meta-path graphs learned side by side.", (1, 2, 4, 8), tuned=True, ge=1, le=32
    )
    choice_gain: float = setting(
        10.0,
        "Network",
        "How much faster than the other weights the choice of relations learns.",
        (1.0, 3.0, 10.0, 30.0),
        gt=0,
        le=1000,
    )

    defaults = {"layers": 3}
    by_dataset = {
        "demo": {"features": "identity"},
        "dblp": {"input_gain": 10.0, "lr": 0.003, "epochs": 160},
        "imdb": {"features": "target", "class_balance": 0.5},
        "freebase": {"input_gain": 10.0},
        "aminer": {"input_gain": 10.0, "layers": 4, "dropout": 0.3, "hidden_dim": 128},
    }
    paper = {"hidden_dim": 64, "layers": 3}


class GTN(WholeGraphModel):
    values_per_edge = 0.3

    def build(self) -> None:
        own, kinds = self.settings, len(relations_of(self.graph)) + 1
        self.choice = nn.Parameter(torch.randn(own.layers, kinds, own.channels) * 0.1 / own.choice_gain)
        self.convolve = Linear(own.hidden_dim, own.hidden_dim, bias=False)
        self.join = nn.Linear(own.channels * own.hidden_dim, own.hidden_dim)

    def mixes(self) -> Tensor:
        """[steps, relations + 1, channels]. The last step is the one into the targets."""
        return (self.choice * self.settings.choice_gain).softmax(1)

    def _steps(self, device: torch.device) -> list[tuple[Edges, Tensor, Tensor]]:
        steps, shape = [], (self.graph.node_count,) * 2
        for into in receiving_types(self.graph, self.settings.layers):
            own = messages_into(self.graph, into)
            edges = Edges(own.receivers, own.senders, shape, self.settings.channels, device)
            steps.append((edges, edges.looking_up(own.kinds), torch.from_numpy(own.shares[edges.edge]).to(device)))
        return steps

    def embed(self) -> Tensor:
        x = self.convolve(self.drop(self.inputs()))[:, None]
        # The column of ones becomes each row's sum.
        h = torch.cat([x, x.new_ones(len(x), 1, 1)], dim=2).expand(-1, self.settings.channels, -1)
        for (edges, kinds, shares), mix in zip(self.placed("steps", self._steps), self.mixes(), strict=True):
            h = edges.gather(mix.flatten().index_select(0, kinds) * shares, h)
        h = self.targets(h)
        mixed = (h[..., :-1] / (h[..., -1:] + 1e-12) + self.targets(x)) / 2
        return self.join(self.drop(mixed.relu().flatten(1))).relu()

    def path_weights(self, index: int) -> dict[str, float]:
        """Each path's weight is the product of its steps', summed over the places where the identity can stand."""
        relations, totals = relations_of(self.graph), dict[str, float]()
        for channel, mixes in enumerate(self.mixes().flip(0).permute(2, 0, 1).tolist(), 1):
            paths = {Metapath(self.graph.target_type): 1.0}
            for mix in mixes:
                longer = {path: weight * mix[-1] for path, weight in paths.items()}
                for (path, weight), (relation, share) in itertools.product(
                    paths.items(), zip(relations, mix, strict=False)
                ):
                    if relation.start == path.end:
                        extended = Metapath(path.start, (*path.steps, relation))
                        longer[extended] = longer.get(extended, 0) + weight * share
                paths = dict(sorted(longer.items(), key=lambda pair: -pair[1])[:_PATHS_KEPT])
            whole = sum(paths.values()) * self.settings.channels
            totals |= {f"channel {channel}: {p.describe(self.graph.type_names)}": w / whole for p, w in paths.items()}
        return totals
