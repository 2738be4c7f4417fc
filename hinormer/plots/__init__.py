"""Tables in, Plotly figures out. The app, the report and notebooks share them."""

from hinormer.plots.attention_maps import attention, heads_overview, rollout
from hinormer.plots.baselines import path_weights, reach, reach_table
from hinormer.plots.comparisons import CURVES, accuracy_against_time, overlaid_curves, per_class
from hinormer.plots.context_tree import context_graph
from hinormer.plots.data import classes, degrees, schema
from hinormer.plots.effects import channels, faithfulness, interval, probabilities, ranking
from hinormer.plots.learning import confusion, f1_curves, loss_curves, predicted_against_true
from hinormer.plots.reasons import errors, importance, reason_groups, waterfall
from hinormer.plots.scatter import colourings, embedding
from hinormer.plots.style import (
    ACCENT,
    CHART_CONFIG,
    CLASS_COLOURS,
    CONTRAST,
    FAINT,
    GREY,
    SEQUENTIAL,
    categories,
    centred_scale,
    figure,
    text,
    type_colours,
)
from hinormer.plots.sweeps import figure_4, importances, parallel_coordinates, search_progress, sensitivity
from hinormer.plots.type_maps import attention_by_hop, relations, routes, type_pairs, type_weights
from hinormer.plots.views import draw, outcome
