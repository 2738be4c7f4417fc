"""Why a model predicts what it does, as tables. Everything here comes from the real forward pass."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.explain import overview, relations
    from hinormer.explain.contexts import activations
    from hinormer.explain.errors import error_groupings
    from hinormer.explain.export import csv_bytes, submission_bytes
    from hinormer.explain.inputs import own_inputs
    from hinormer.explain.layout import Layout, pca
    from hinormer.explain.metapaths import MetaGraph, list_metapaths
    from hinormer.explain.new_rows import NewRows
    from hinormer.explain.node import Explanation
    from hinormer.explain.relations import IDENTICAL_ROWS
    from hinormer.explain.results import PICKS, BaseResults, Results, describe_nodes
    from hinormer.explain.sentences import changes_in_words, counterfactual_in_words, largest, reason_in_words, shorten
    from hinormer.explain.similarity import USUAL_CLUSTERS, cluster_quality, in_common, nearest
    from hinormer.explain.stages import Sample, stage_names
    from hinormer.explain.typeset import table_bytes
    from hinormer.explain.what_if import WhatIf
else:
    __getattr__, __dir__ = lazy_names(__name__)
