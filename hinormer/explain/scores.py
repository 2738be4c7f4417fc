"""A run's stored history, as a table."""

import pandas as pd

from hinormer.tasks import task_of
from hinormer.workspace.runs import RunFolder


def history_table(run: RunFolder) -> pd.DataFrame:
    return pd.DataFrame(run.history(), columns=task_of(run.spec).history_columns())
