"""Commands that move runs between workspaces, and free space."""

from pathlib import Path
from typing import Annotated

import typer

from hinormer.cli.options import Overwrite
from hinormer.cli.output import Json, RunId, print_json, say, wrote


def export(
    run_id: RunId,
    out: Annotated[Path, typer.Option(metavar="FILE.zip")],
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run, with its data, as one file."""
    from hinormer.api import open_run

    open_run(run_id).export(out, overwrite=overwrite)
    wrote(out, json)


def import_run(file: Annotated[Path, typer.Argument(metavar="FILE.zip")], json: Json = False) -> None:
    """Add an exported run to this workspace, or restore its damaged files."""
    from hinormer.api import open_run
    from hinormer.experiments.archive import import_file

    run_id, restored = import_file(file)
    if json:
        print_json(open_run(run_id).summary() | {"restored": restored})
    else:
        say(f"Imported as {run_id}." + f" It was here, but damaged. Restored {', '.join(restored)}." * bool(restored))


def clean(json: Json = False) -> None:
    """Delete the stored graphs that no run or data set uses."""
    from hinormer.workspace import cleaning

    freed = cleaning.clean()
    print_json({"bytes": freed}) if json else say(f"Freed {freed / 1e6:,.1f} MB.")
