"""From users' own tables to a graph. docs/import.md describes it."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.datasets.tables import build, examples, propose
    from hinormer.datasets.tables.as_of import date_columns
    from hinormer.datasets.tables.build import Built
    from hinormer.datasets.tables.columns import as_text
    from hinormer.datasets.tables.mapping import ROLES, TIMELESS, Column, Mapping, TableMapping
    from hinormer.datasets.tables.names import key_of
    from hinormer.datasets.tables.options import ImportOptions
    from hinormer.datasets.tables.parts import Pairs, paired
    from hinormer.datasets.tables.review import Question, questions
    from hinormer.datasets.tables.sources.databases import is_address
    from hinormer.datasets.tables.sources.reading import name_of, read_any, read_uploads
    from hinormer.datasets.tables.table import Table, Tables
else:
    __getattr__, __dir__ = lazy_names(__name__)
