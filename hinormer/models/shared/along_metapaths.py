"""The base of the models that follow meta-paths."""

from typing import Any

import numpy as np

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.metapaths import name_of, read_metapaths, sample_instances
from hinormer.models.shared.settings import HeadSettings
from hinormer.models.shared.whole_graph import WholeGraphModel


class MetaPathSettings(HeadSettings):
    metapaths: str = setting(
        "auto", "Meta-paths", "By type name, such as author-paper-author; several parted by ;. Or auto.",
        max_length=4000,
    )  # fmt: skip
    samples: int = setting(
        48, "Meta-paths", "Walks from each node along each path.",
        (8, 16, 24, 32, 48, 64, 100, 200), tuned=True, ge=1, le=2000,
    )  # fmt: skip

    def check_graph(self, graph: Graph) -> None:
        read_metapaths(graph, self.metapaths)


class MetaPathModel(WholeGraphModel):
    def build(self) -> None:
        self.paths = read_metapaths(self.graph, self.settings.metapaths)
        self.path_names = [name_of(self.graph, path) for path in self.paths]
        rng = np.random.default_rng(self.seed)
        for number, path in enumerate(self.paths):
            if f"instances.{number}" not in self.artifacts:
                self.artifacts[f"instances.{number}"] = sample_instances(self.graph, path, self.settings.samples, rng)
        self.instances = [self.artifacts[f"instances.{number}"] for number in range(len(self.paths))]

    @classmethod
    def memory_needs(cls, graph: Graph, settings: Any) -> dict[str, int]:
        steps = sum(map(len, read_metapaths(graph, settings.metapaths)))
        walked = len(graph.target_nodes) * settings.samples * steps
        return super().memory_needs(graph, settings) | {"samples": walked * (16 + 24 * settings.heads)}
