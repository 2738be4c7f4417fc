"""A figure with its downloads."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from hinormer.explain import csv_bytes
from hinormer.plots import CHART_CONFIG

_CONFIG = CHART_CONFIG | {"modeBarButtonsToRemove": ["toImage", "autoScale2d", "zoomIn2d", "zoomOut2d"]}


def chart(name: str, figure: go.Figure, numbers: pd.DataFrame | Callable[[], pd.DataFrame], **options: Any) -> Any:
    """`name` is unique on the page, and names the files. `options` are those of `st.plotly_chart`."""
    with st.container(key=f"figure-{name}"):
        event = st.plotly_chart(figure, config=_CONFIG, alt=name.replace("-", " "), **{"key": name, **options})
        with st.container(
            key=f"downloads-{name}", horizontal=True, horizontal_alignment="right", vertical_alignment="center"
        ):
            buttons = (
                f'<button data-image-format="{kind}" data-file-name="{name}">{kind.upper()}</button>'
                for kind in ("svg", "png")
            )
            st.html("".join(buttons), width="content")
            st.download_button(
                "CSV",
                lambda: csv_bytes(numbers() if callable(numbers) else numbers),
                f"{name}.csv",
                "text/csv",
                key=f"csv-{name}",
                on_click="ignore",
                type="tertiary",
            )
    return event


def with_row_names(table: pd.DataFrame, title: str) -> pd.DataFrame:
    return table.reset_index(names=title, allow_duplicates=True)


def percent(label: str | None = None) -> Any:
    return st.column_config.NumberColumn(label, format="percent")
