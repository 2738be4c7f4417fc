"""Uploaded tables, and what was worked out from them, kept from one redraw to the next."""

from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from hinormer.datasets.tables import Tables, read_uploads


def uploader(label: str, key: str) -> list[UploadedFile]:
    """It takes any ending, since delimited text has many."""
    return st.file_uploader(label, accept_multiple_files=True, key=key, label_visibility="collapsed")


def kept(key: str, identity: Sequence[Hashable]) -> dict[Any, Any]:
    """This visitor's store for one source. It is emptied when the source's `identity` changes."""
    if st.session_state.get(key, {}).get("source") != identity:
        st.session_state[key] = {"source": identity}
    return st.session_state[key]


def once(store: dict[Any, Any], name: str, key: object, compute: Callable[[], Any]) -> Any:
    if name not in store or store[name][0] != key:
        store.pop(name, None)
        store[name] = key, compute()
    return store[name][1]


def tables_of(files: Sequence[UploadedFile], store: dict[Any, Any], listed_apart: Collection[str] = ()) -> Tables:
    with st.spinner("Reading…"):
        return once(store, "read", None, lambda: read_uploads([(f.name, f.getvalue()) for f in files], listed_apart))
