"""Choosing and loading a data set."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import streamlit as st

from app import listing, url
from app.components import controls, jobs, text
from app.server import visitors
from hinormer import workspace
from hinormer.data import Graph, graph_hash
from hinormer.datasets import is_named, list_datasets, load_dataset, name_of, pinned, source_name
from hinormer.errors import DataError
from hinormer.experiments import recipe
from hinormer.workspace import find_import, folded, restore_import

_OWN = "(path)"
_PINNED = re.compile(r"(?s)(.*)@([0-9a-f]{24})")
_TITLES = {
    "demo": "Demo (synthetic)",
    "dblp": "DBLP",
    "imdb": "IMDB",
    "freebase": "Freebase",
    "aminer": "AMiner",
    "lastfm": "Last.fm",
    _OWN: "The path of an HGB folder or zip",
}


@dataclass(frozen=True)
class Choice:
    source: str
    """A name or a path."""
    needs_download: bool

    @property
    def name(self) -> str:
        return self.load().name if _PINNED.fullmatch(self.source) else name_of(self.source)

    def holds(self, data_hash: str) -> bool:
        return not self.needs_download and graph_hash(self.load()) == data_hash

    def _is_a_runs(self) -> bool:
        return any(recipe.data_of(run.spec) == self.source for run in listing.runs().values())

    @property
    def pinned(self) -> str:
        """For a command that is to train on what is chosen now, whenever it is run."""
        if self.needs_download:
            return self.source
        return pinned(source_name(self.source, graph := self.load()), graph_hash(graph))

    def load(self) -> Graph:
        """The graph, kept in memory until its files change."""
        if not (visitors.is_host() or is_named(self.source) or self._is_a_runs()):
            raise DataError("Only the host can open the server's own files. Upload yours on the Import page.")
        path = Path(self.source).expanduser()
        files = [] if is_named(self.source) else [path, *path.glob("*"), *path.glob("*/*.dat*")]
        changed = find_import(self.source) or [file.stat().st_mtime_ns for file in files if file.exists()]
        slot = _slot(str(workspace.home()), self.source, repr(changed))
        if not slot:
            bar = st.empty()

            def progress(stage: str, done: int, total: int) -> None:
                bar.progress(done / total if total else 0, stage)

            try:
                slot.append(load_dataset(self.source, progress))
            finally:
                bar.empty()
        return slot[0]


@st.cache_resource(max_entries=6, show_spinner=False)
def _slot(home: str, source: str, changed: str) -> list[Graph]:
    """Filled outside the cached function, which would replay the progress bar on every hit."""
    return []


def choose(describe: bool = True) -> Choice | None:
    """None while a path is still to be typed, and where the URL names a data set that is not there."""
    listed = {folded(entry.name): entry for entry in list_datasets()}
    labels = {key: _TITLES.get(key) or entry.name for key, entry in listed.items()}
    labels |= {_OWN: _TITLES[_OWN]} if visitors.is_host() else {}
    wanted = url.get("dataset") or (last if (last := url.recall("dataset") or "") in labels else "demo")
    name, exact = folded(wanted), _PINNED.fullmatch(wanted)
    if exact and (record := find_import(exact[1])) and record.data_hash == exact[2]:
        name = folded(record.name)
    elif exact and name not in labels:
        # A run's own graph, which came from Python or a path, or whose name has since been given to another.
        controls.thing("dataset", "Data set", {wanted: f"{Path(exact[1]).name}, as it was trained on"} | labels)
        return Choice(wanted, False)
    if name in labels:
        url.pin("dataset", name)
    controls.thing("dataset", "Data set", labels, placeholder="Choose a data set")
    if name not in labels:
        _gone(wanted)
        return None
    if name == _OWN:
        # Explorer's "Copy as path" adds quotes.
        path = st.text_input(
            "Path", key="own path", persist_state="session", placeholder="A folder or zip with node.dat"
        ).strip(' "')
        if path and is_named(path):
            raise DataError(f"'{path}' is a data set's name. Choose it from the list, or give a whole path.")
        return Choice(path, False) if path else None
    if describe:
        text.paragraphs(
            listed[name].description + ("" if listed[name].ready else " It is downloaded on first use."), style="quiet"
        )
    if record := find_import(name):
        for line in record.giveaways:
            text.notice(line, error=True)
    return named(listed[name].name)


def _gone(name: str) -> None:
    if record := find_import(name, in_trash=True):
        jobs.deleted(name, f"The data set {record.name} was deleted.", record.owner, partial(restore_import, name))
    else:
        text.notice(f"There is no data set '{name}' in this workspace.", error=True)


def named(name: str) -> Choice:
    return Choice(name, not next(entry for entry in list_datasets() if entry.name == name).ready)


def ready(choice: Choice) -> bool:
    """Whether to load it: it is on this machine, or the visitor has just asked for the download."""
    if choice.needs_download and not st.button("Download it", icon=":material/download:", type="primary"):
        st.caption(
            "This data set is not on this machine yet. It is a few megabytes, and is checked against a known hash."
        )
        return False
    return True
