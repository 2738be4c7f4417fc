"""Where graphs come from: the benchmarks, HGB files and the demo generator."""

from typing import TYPE_CHECKING

from hinormer.lazy import lazy_names

if TYPE_CHECKING:
    from hinormer.datasets import forecasts, importing
    from hinormer.datasets.catalog import (
        check_name,
        is_named,
        list_datasets,
        load_dataset,
        name_for_file,
        name_of,
        pinned,
        source_name,
    )
    from hinormer.datasets.hgb import read_hgb, submission_file
    from hinormer.datasets.shop import shop_tables
else:
    __getattr__, __dir__ = lazy_names(__name__)
