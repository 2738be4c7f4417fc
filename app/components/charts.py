"""A figure with its downloads."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from app import url
from hinormer.explain import csv_bytes
from hinormer.plots import CHART_CONFIG, draw
from hinormer.tasks import SCORES, Score, View

_CONFIG = CHART_CONFIG | {"modeBarButtonsToRemove": ["toImage", "autoScale2d", "zoomIn2d", "zoomOut2d"]}


def chart(name: str, figure: go.Figure, numbers: pd.DataFrame | Callable[[], pd.DataFrame], **options: Any) -> Any:
    """`name` is unique on the page, and is part of the files' names. `options` are those of `st.plotly_chart`."""
    file_name = url.file_name(name)
    with st.container(key=f"figure-{name}"):
        event = st.plotly_chart(figure, config=_CONFIG, alt=name.replace("-", " "), **{"key": name, **options})
        with st.container(
            key=f"downloads-{name}", horizontal=True, horizontal_alignment="right", vertical_alignment="center"
        ):
            buttons = (
                f'<button data-image-format="{kind}" data-file-name="{file_name}">{kind.upper()}</button>'
                for kind in ("svg", "png")
            )
            st.html("".join(buttons), width="content")
            st.download_button(
                "CSV",
                lambda: csv_bytes(numbers() if callable(numbers) else numbers),
                f"{file_name}.csv",
                "text/csv",
                key=f"csv-{name}",
                on_click="ignore",
                type="tertiary",
            )
    return event


def with_row_names(table: pd.DataFrame, title: str) -> pd.DataFrame:
    return table.reset_index(names=title, allow_duplicates=True)


def score_column(score: Score, label: str | None = None) -> Any:
    return st.column_config.NumberColumn(label, format="percent" if score.percent else "localized", help=score.help)


def score_frame(table: pd.DataFrame) -> None:
    """Columns that are named as scores are formatted as such."""
    formats = {score.name: score_column(score) for score in SCORES.values()}
    st.dataframe(table, hide_index=True, placeholder="", column_config=formats)


def view(shown: View) -> None:
    st.subheader(shown.title, anchor=False, help=shown.help)
    if not shown.figure:
        score_frame(shown.table)
        return
    numbers = with_row_names(shown.table, str(name)) if (name := shown.table.index.name) else shown.table
    chart(shown.figure.replace("_", "-"), draw(shown), numbers)


def percent(label: str | None = None) -> Any:
    return st.column_config.NumberColumn(label, format="percent")
