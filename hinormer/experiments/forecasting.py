"""What a run offers where it is a forecast."""

import warnings
from typing import TYPE_CHECKING, Any

from hinormer.errors import ImportNotice, RunError

if TYPE_CHECKING:
    import pandas as pd

    from hinormer.datasets.tables.sources.reading import Source
    from hinormer.explain.forecasts.ranking import Ranking
    from hinormer.explain.forecasts.results import ForecastResults


def with_warnings(scored: Any) -> Any:
    for line in scored.notices:
        warnings.warn(line, ImportNotice, stacklevel=3)
    return scored


class Forecasting:
    id: str

    @property
    def task(self) -> Any:
        raise NotImplementedError

    @property
    def stored(self) -> Any:
        raise NotImplementedError

    @property
    def is_forecast(self) -> bool:
        return self.task.reads == "events"

    @property
    def forecasts(self) -> "ForecastResults":
        if not self.is_forecast:
            raise RunError(f"Run {self.id} {self.task.does}, and this needs a forecast. See `hinormer forecast`.")
        return self.stored

    def rank(
        self, tables: "Source | None" = None, as_of: Any = None, decimal: str | None = None, dates: str | None = None
    ) -> "Ranking":
        """Of a forecast: its active entities as of now, ranked and with their reasons, with no retraining.

        `tables` are newer ones, whole, and by default the run's own. Now is where they end, unless `as_of` is a date.
        """
        from hinormer.datasets.tables.sources.reading import read_any
        from hinormer.explain.forecasts.ranking import Ranking

        results = self.forecasts
        listed = [own["name"] for own in results.graph.database.mapping["tables"]]  # type: ignore[union-attr]
        return with_warnings(
            Ranking(results, tables if tables is None else read_any(tables, listed), as_of, decimal, dates)
        )

    def backtest(self) -> "pd.DataFrame":
        """Of a forecast: its score in each test period, beside that of trees and of "same as last time"."""
        return self.forecasts.task.test_views(self.forecasts.metrics)[0].table
