"""The functions that `import hinormer` offers."""

from hinormer.api.forecasts import Asked, ask, examples_over_time, forecast
from hinormer.api.graphs import from_tables, load, metapath, metapaths, source_of
from hinormer.api.stored import compare, import_run, list_experiments, open_any, open_experiment, open_run, runs
from hinormer.api.training import reproduce, search, settings_for, sweep, train
