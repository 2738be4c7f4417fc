"""How our objects show in a notebook. Everything is escaped, and fenced off from MathJax."""

from collections.abc import Iterable, Sequence
from html import escape


def card(
    title: str, lines: Iterable[str] = (), head: Sequence[object] = (), rows: Iterable[Sequence[object]] = ()
) -> str:
    def cells(tag: str, values: Sequence[object]) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(str(v))}</{tag}>' for v in values) + "</tr>"

    table = (
        f"<table><thead>{cells('th', head)}</thead><tbody>{''.join(cells('td', row) for row in rows)}</tbody></table>"
    )
    words = "".join(f"<p>{escape(line)}</p>" for line in lines if line)
    style = "border-left:4px solid #5B5BD6;padding:.2em 0 .2em 1em"
    content = f"<b>{escape(title)}</b>{words}{table * bool(head)}"
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>'
