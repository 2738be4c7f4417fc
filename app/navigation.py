"""The pages, and links between them."""

from pathlib import Path
from typing import Any, NoReturn

import streamlit as st

PAGES = {
    "home": "home",
    "learn": "school",
    "data": "hub",
    "metapaths": "route",
    "import": "upload_file",
    "forecast": "online_prediction",
    "train": "play_circle",
    "runs": "table_rows",
    "attention": "visibility",
    "relations": "grid_on",
    "embeddings": "scatter_plot",
    "links": "add_link",
    "sensitivity": "show_chart",
    "search": "manage_search",
    "compare": "compare_arrows",
    "reproduce": "article",
}
"""Each page's name, and its icon."""
_TITLES = {"metapaths": "Meta-paths"}
_MENUS = {"Experiments": ("sensitivity", "search", "compare", "reproduce")}

_FOLDER = Path(__file__).resolve().parents[1] / "pages"
ASSETS = _FOLDER.with_name("assets")


def page(name: str, with_icon: bool = True) -> Any:
    icon = f":material/{PAGES[name]}:" if with_icon else None
    return st.Page(_FOLDER / f"{name}.py", title=_TITLES.get(name, name.title()), icon=icon, default=name == "home")


def sections() -> dict[str, list[Any]]:
    """The section with no title is shown as tabs, and the others as menus. Without icons, the tabs fit a laptop."""
    tabs = [name for name in PAGES if not any(name in names for names in _MENUS.values())]
    return {title: [page(name, bool(title)) for name in names] for title, names in {"": tabs, **_MENUS}.items()}


def link(name: str, label: str, **query: str) -> None:
    st.page_link(page(name), label=label, query_params=query)


def go(name: str, **query: str) -> NoReturn:
    st.switch_page(page(name), query_params=query)
