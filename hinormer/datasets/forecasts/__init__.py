"""From a database and a question, or a file of examples, to a forecast's data set. docs/forecast.md describes it."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.datasets.forecasts.build import choices, database_of, over_time
    from hinormer.datasets.forecasts.entities import entity_columns, tables_about
    from hinormer.datasets.forecasts.questions import OPERATORS
else:
    __getattr__, __dir__ = lazy_names(__name__)
