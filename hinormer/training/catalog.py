"""The methods, by name. Nothing is imported until it is asked for."""

from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hinormer.errors import SettingsError, unknown

if TYPE_CHECKING:
    from hinormer.config import Settings
    from hinormer.models.base import BaseModel


@dataclass(frozen=True)
class Entry:
    name: str
    family: str
    summary: str
    model_path: str
    settings_path: str
    reads_contexts: bool = False
    """Whether it is HINormer's network, whose tokens and layers the analyses look into."""
    self_supervised: bool = False
    """Whether it learns embeddings from the graph alone, and leaves classes to a linear probe."""
    hyperbolic: bool = False
    """Whether its embeddings are points of the Poincaré ball."""
    on_events: tuple[str, str] | None = None
    """The paths of its model and its settings for a forecast, if it can make one."""

    def reading(self, reads: str) -> "Entry":
        """As it is for a task that reads a `graph` or `events`."""
        if reads == "graph" or self.on_events is None:
            return self
        return replace(self, model_path=self.on_events[0], settings_path=self.on_events[1], reads_contexts=False)

    @property
    def model(self) -> type["BaseModel"]:
        return resolve_name(self.model_path)

    @property
    def settings(self) -> type["Settings"]:
        return resolve_name(self.settings_path)

    @property
    def own_code(self) -> str:
        """What tells one version of it from another, beyond this package's source."""
        return ""


def _baseline(name: str, family: str, class_name: str, summary: str) -> Entry:
    path = f"hinormer.models.{name}:{class_name}"
    return Entry(name, family, summary, path, f"{path}Settings")


def _embedding(name: str, family: str, class_name: str, summary: str, hyperbolic: bool = False) -> Entry:
    path = f"hinormer.models.embeddings.{name.rstrip('+')}:{class_name}"
    return Entry(name, family, summary, path, f"{path}Settings", self_supervised=True, hyperbolic=hyperbolic)


BUILT_IN = (
    Entry(
        "hinormer",
        "graph transformer",
        "Attention over a node's context, biased by the types around each token (Mao et al., WWW 2023).",
        "hinormer.models.hinormer.method:HINormerModel",
        "hinormer.models.hinormer.settings:HINormerSettings",
        reads_contexts=True,
        on_events=("hinormer.models.events.model:EventModel", "hinormer.models.events.settings:EventSettings"),
    ),
    _baseline("gcn", "homogeneous", "GCN", "Averages its neighbours, blind to types (Kipf and Welling, 2017)."),
    _baseline("gat", "homogeneous", "GAT", "Attends to its neighbours, blind to types (Veličković et al., 2018)."),
    Entry(
        "transformer",
        "homogeneous",
        "The vanilla Transformer, over HINormer's contexts (Vaswani et al., 2017).",
        "hinormer.models.hinormer.method:HINormerModel",
        "hinormer.models.transformer:TransformerSettings",
        reads_contexts=True,
    ),
    _baseline("rgcn", "meta-path based", "RGCN", "A matrix for each relation (Schlichtkrull et al., 2018)."),
    _baseline("hetgnn", "meta-path based", "HetGNN", "Bi-LSTMs over each type's neighbours (Zhang et al., 2019)."),
    _baseline("han", "meta-path based", "HAN", "Attention within and between meta-paths (Wang et al., 2019)."),
    _baseline("gtn", "meta-path based", "GTN", "Learns its own meta-paths (Yun et al., 2019)."),
    _baseline("magnn", "meta-path based", "MAGNN", "Reads every node along a meta-path (Fu et al., 2020)."),
    _baseline("rshn", "meta-path free", "RSHN", "Relation vectors from a coarsened line graph (Zhu et al., 2019)."),
    _baseline("hetsann", "meta-path free", "HetSANN", "Attention in the receiving type's space (Hong et al., 2020)."),
    _baseline("hgt", "meta-path free", "HGT", "Typed Transformer attention along edges (Hu et al., 2020)."),
    _baseline("simplehgn", "meta-path free", "SimpleHGN", "GAT with edge types and residuals (Lv et al., 2021)."),
    _baseline("sehgnn", "meta-path based", "SeHGNN", "Features and labels averaged once per path (Yang et al., 2023)."),
    Entry(
        "trees",
        "boosted trees",
        "Gradient-boosted trees on counts and means over linked rows (Friedman, 2001).",
        "hinormer.models.trees.model:Trees",
        "hinormer.models.trees.settings:TreeSettings",
        on_events=("hinormer.models.trees.model:ForecastTrees", "hinormer.models.trees.settings:ForecastTreeSettings"),
    ),
    _embedding("deepwalk", "walks", "DeepWalk", "Skip-gram on uniform walks, blind to types (Perozzi et al., 2014)."),
    _embedding("node2vec", "walks", "Node2Vec", "Walks that keep near or wander off (Grover and Leskovec, 2016)."),
    _embedding("metapath2vec", "walks", "MetaPath2Vec", "Walks along meta-paths (Dong et al., 2017)."),
    _embedding("metapath2vec++", "walks", "MetaPath2VecPlus", "With negatives of each type (Dong et al., 2017)."),
    _embedding("just", "walks", "JUST", "Walks that jump to another type, or stay (Hussein et al., 2018)."),
    _embedding("spacey", "walks", "Spacey", "Meta-path walks that forget their last type (He et al., 2019)."),
    _embedding("bhin2vec", "walks", "BHIN2Vec", "Walks towards the least learned relations (Lee et al., 2019)."),
    _embedding("hhne", "walks", "HHNE", "Meta-path walks, embedded in the Poincaré ball (Wang et al., 2019).", True),
    _embedding(
        "line", "decomposition", "LINE", "First- and second-order proximity, blind to types (Tang et al., 2015)."
    ),
    _embedding("pte", "decomposition", "PTE", "LINE on each relation in turn, and on labels (Tang et al., 2015)."),
    _embedding("herec", "decomposition", "HERec", "A vector per meta-path, fused in a recommender (Shi et al., 2018)."),
    _embedding("eoe", "decomposition", "EOE", "A matrix harmonises each pair of types (Xu et al., 2017)."),
    _embedding("pme", "decomposition", "PME", "Distances in a space for each relation (Chen et al., 2018)."),
    _embedding("hebe", "decomposition", "HEBE", "Predicts a member of an event from the others (Gui et al., 2016)."),
    _embedding("gatne", "deep embedding", "GATNE", "A vector for each node and edge type (Cen et al., 2019)."),
    _embedding("nshe", "deep embedding", "NSHE", "Keeps edges and whole instances of the schema (Zhao et al., 2020)."),
    _embedding("dhne", "deep embedding", "DHNE", "Autoencoders and a network over hyperedges (Tu et al., 2018)."),
    _embedding("hegan", "deep embedding", "HeGAN", "A discriminator against made-up neighbours (Hu et al., 2019)."),
)
METHODS: list[Entry] = [*BUILT_IN]
"""With those that `register_model` adds."""


def find_method(name: str, reads: str = "graph") -> Entry:
    for entry in METHODS:
        if entry.name == name.strip().lower():
            return entry.reading(reads)
    raise SettingsError(unknown("model", name, (entry.name for entry in METHODS)))


def reads_contexts(name: str) -> bool:
    """False for a model that this process does not know, such as one from someone's notebook."""
    return any(entry.name == name and entry.reads_contexts for entry in METHODS)


def is_hyperbolic(name: str) -> bool:
    return any(entry.name == name and entry.hyperbolic for entry in METHODS)
