"""Starting the app."""

import runpy
from pathlib import Path
from typing import Annotated

import typer


def app(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the first free one from 8501.")] = None,
    browser: Annotated[bool, typer.Option(help="Open it in the browser.")] = True,
    host: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Share it on this address, such as 0.0.0.0, behind a key that is printed."
        ),
    ] = None,
) -> None:
    """Open the app. Without --host, it listens on this machine only."""
    package = Path(__file__).resolve().parents[1]
    # A wheel holds the app inside the package; a checkout holds it beside it.
    root = package / "_web" if (package / "_web").is_dir() else package.parent
    runpy.run_path(str(root / "app" / "server" / "serve.py"))["serve"](port, browser, host)
