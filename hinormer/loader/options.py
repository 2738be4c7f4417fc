"""What a loader samples, and which inputs it makes."""

from dataclasses import dataclass

from hinormer.data.graph import Graph
from hinormer.errors import SettingsError, unknown
from hinormer.loader.metapath_features import MetapathFeatures
from hinormer.loader.metapath_labels import MetapathLabels

_CHOICES = {
    "structure_encoder": ("paths", "gcn", "sage", "gin", "adj", "none"),
    "features": ("stored", "identity"),
    "whole_features": ("auto", "always", "never"),
}


@dataclass(frozen=True)
class LoaderOptions:
    """The defaults are the preset `default`, and `hinormer models hinormer` says what each setting does."""

    context_size: int = 32
    context_depth: int | None = 2
    context_fanout: int | None = 4
    context_repeats: bool = False
    fair_context: bool = True
    summary_tokens: bool = True
    structure_encoder: str = "paths"
    structure_hops: int = 4
    features: str = "stored"
    feature_dim: int = 48
    whole_features: str = "auto"
    feature_bins: int = 0
    path_budget: int = 16
    neighbour_labels: bool = True
    label_hops: int = 6
    relation_encoder: bool = True
    relation_hops: int = 1
    relation_residual: bool = True
    relation_edges: bool = True

    def __post_init__(self) -> None:
        for key, value in vars(self).items():
            if key in _CHOICES and value not in _CHOICES[key]:
                raise SettingsError(unknown(key, str(value), _CHOICES[key]))
            if type(value) is int and value < (least := int(key != "feature_bins")):
                raise SettingsError(f"{key} must be {least} or more, not {value}.")

    @property
    def has_summaries(self) -> bool:
        return self.summary_tokens and self.structure_encoder == "paths"

    def reads_whole_features(self, graph: Graph) -> bool:
        """Whether the targets' own features enter unreduced. An SVD keeps what varies most, and loses rare words."""
        features = graph.target_nodes.features
        if self.structure_encoder != "paths" or self.features != "stored" or features is None:
            return False
        if self.whole_features == "auto":
            return graph.from_tables and features.shape[1] > self.feature_dim
        return self.whole_features == "always"

    def feature_transform(self, graph: Graph) -> MetapathFeatures:
        return MetapathFeatures(
            self.feature_dim,
            self.structure_hops,
            self.path_budget,
            stored=self.features == "stored",
            with_labels=self.neighbour_labels,
            own_features=not self.reads_whole_features(graph),
            bins=self.feature_bins,
            zero_where_empty=self.has_summaries,
        )

    def label_transform(self) -> MetapathLabels:
        return MetapathLabels(self.label_hops, self.path_budget, zero_where_empty=self.has_summaries)
