"""The typed graph, and what is computed from its structure: splits, contexts, metapaths."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.data.database import Database
    from hinormer.data.graph import EdgeType, Graph, NodeType, Target
    from hinormer.data.links import link_choices
    from hinormer.data.lookup import find_among, find_target, search, search_all
    from hinormer.data.metapaths import MAX_STEPS, TypeSequence, name_of, parse_metapaths, steps_of, there_and_back
    from hinormer.data.paths import row_means
    from hinormer.data.storage import graph_hash
else:
    __getattr__, __dir__ = lazy_names(__name__)
