"""The figure that a task names for one of its tables."""

from typing import TYPE_CHECKING

import plotly.graph_objects as go

from hinormer.plots.data import classes
from hinormer.plots.effects import interval, probabilities
from hinormer.plots.forecasts import backtest, calibration
from hinormer.plots.learning import confusion, predicted_against_true
from hinormer.tasks.scores import View

if TYPE_CHECKING:
    from hinormer.explain.base import BaseExplanation


def draw(view: View) -> go.Figure:
    figures = {each.__name__: each for each in (backtest, calibration, classes, confusion, predicted_against_true)}
    return figures[str(view.figure)](view.table)


def outcome(explanation: "BaseExplanation") -> go.Figure:
    """How sure one prediction is."""
    return {"interval": interval, "probabilities": probabilities}[str(explanation.outcome.figure)](explanation)
