"""Events, or hyperedges: a node together with one neighbour of each type, such as a paper, an author and a venue."""

from hinormer.config import setting
from hinormer.data.graph import Graph
from hinormer.data.metapaths import schema_tree
from hinormer.errors import SettingsError, UnfitError, unknown
from hinormer.models.embeddings.shared.base import EmbeddingSettings
from hinormer.models.self_supervised import link_ends


class EventSettings(EmbeddingSettings):
    event: str = setting(
        "auto", "Embedding", "The type whose nodes tie the others together. auto is the one linked to the most types.",
        max_length=400,
    )  # fmt: skip

    def tree(self, graph: Graph) -> dict[int, int]:
        """The event's type, and then the types of its members."""
        needed = set(link_ends(graph, self))
        trees = {name.lower(): schema_tree(graph, number, 1) for number, name in enumerate(graph.type_names)}
        fitting = {name: tree for name, tree in trees.items() if len(tree) >= 3 and needed <= tree.keys()}
        if not fitting:
            names = " and ".join(graph.type_names[kind] for kind in sorted(needed))
            raise UnfitError(f"This model needs events that join three types or more, {names} among them.")
        if self.event not in ("auto", *fitting):
            raise SettingsError(unknown("event type", self.event, fitting))
        return fitting.get(self.event) or max(fitting.values(), key=len)

    def check_graph(self, graph: Graph) -> None:
        super().check_graph(graph)
        self.tree(graph)
