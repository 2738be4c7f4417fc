"""Text that may hold users' words. Streamlit's own elements would read it as Markdown, and fetch its images."""

import re
from html import escape

import streamlit as st


def paragraphs(*lines: str, style: str = "") -> None:
    """`style` is `lead`, which stresses the first, or `quiet`."""
    st.html(f'<div class="hn-text {style}">{"".join(f"<p>{escape(line)}</p>" for line in lines)}</div>')


def heading(line: str) -> None:
    st.html(f'<div class="hn-heading" role="heading" aria-level="2">{escape(line)}</div>')


def subject(key: str, name: str, details: str) -> None:
    """The heading of the run or experiment with this id."""
    title = f'<div class="hn-heading" role="heading" aria-level="2">{escape(name)}</div>'
    st.html(f'<div class="hn-subject" data-id="{escape(key)}">{title}<p>{escape(details)}</p></div>')


def notice(line: str, error: bool = False) -> None:
    style, role = ("error", "alert") if error else ("", "status")
    st.html(f'<div class="hn-notice {style}" role="{role}">{escape(line)}</div>')


def plain(line: str) -> str:
    """For a button's label, which is always read as Markdown. The invisible space breaks up emoji codes and links."""
    return re.sub(r"([!-/:-@\[-`{-~])", "\\\\\\1\u200b", line)
