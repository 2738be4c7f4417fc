"""The pages, and links between them."""

from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

from app import url

GROUPS = {
    "": {"home": "home"},
    "Data": {"data": "hub", "import": "upload_file", "forecast": "event_upcoming", "metapaths": "route"},
    "Training": {"train": "play_circle", "runs": "table_rows"},
    "Explain": {"attention": "visibility", "relations": "grid_on", "embeddings": "scatter_plot", "links": "add_link"},
    "Experiment": {
        "sensitivity": "show_chart",
        "search": "manage_search",
        "compare": "compare_arrows",
        "reproduce": "article",
    },
    "Learn": {"learn": "school"},
}
"""The bar's menus, by what people do, with each page's name and icon."""
PAGES = {name: icon for group in GROUPS.values() for name, icon in group.items()}
_TITLES = {"metapaths": "Meta-paths"}

_FOLDER = Path(__file__).resolve().parents[1] / "pages"
ASSETS = _FOLDER.with_name("assets")


def page(name: str) -> Any:
    title, icon = _TITLES.get(name, name.title()), f":material/{PAGES[name]}:"
    return st.Page(_FOLDER / f"{name}.py", title=title, icon=icon, default=name == "home")


def sections() -> dict[str, list[Any]]:
    return {title: list(map(page, names)) for title, names in GROUPS.items()}


def link(name: str, label: str, **query: str) -> None:
    """To another page. A change within this one is `url.update`."""
    st.page_link(page(name), label=label, query_params=query)


def go(name: str, **query: str) -> NoReturn:
    url.leave()
    st.switch_page(page(name), query_params=query)
