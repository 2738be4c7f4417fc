"""How a task describes its results, so that tables, figures and pages can show them without knowing the task."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd


def number(value: float, sign: str = "") -> str:
    """A quantity of any size, to at least three figures."""
    return f"{value:{sign},.0f}" if 999.5 <= abs(value) < 1e15 else f"{value:{sign}z.{3 + (abs(value) >= 10)}g}"


@dataclass(frozen=True)
class Score:
    key: str
    name: str
    help: str | None = None
    percent: bool = True
    lower_is_better: bool = False

    def merit(self, value: float) -> float:
        """Higher is better, whichever the score."""
        return -value if self.lower_is_better else value

    def text(self, value: float) -> str:
        return f"{value:.1%}" if self.percent else number(value)

    def cell(self, value: float, sign: str = "", places: int = 2) -> str:
        """Without the percent sign, for a table."""
        return f"{100 * value:{sign}z.{places}f}" if self.percent else number(value, sign)

    def axis_format(self, places: int = 1) -> str:
        """For Plotly."""
        return f".{places}~%" if self.percent else ",.4~r"


class EvalResult(NamedTuple):
    """On validation: the loss that chooses the epoch, and the task's first two scores."""

    loss: float
    main_score: float
    second_score: float


class Highlight(NamedTuple):
    """One figure of a finished run."""

    name: str
    value: str
    help: str | None = None
    beside: str | None = None


@dataclass(frozen=True, eq=False)
class View:
    title: str
    table: "pd.DataFrame"
    figure: str | None = None
    """The function of `hinormer.plots` that draws the table, if one does."""
    help: str | None = None


class Breakdown(NamedTuple):
    """Rows in a run's metrics, under `key`, that give a test `score` for each value of their column `by`."""

    key: str
    by: str
    score: Score
