"""What commands print. Users' text is never read as markup, and cannot carry terminal escapes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    import pandas as pd

    from hinormer.experiments.run import Run

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
JobId = Annotated[str, typer.Argument(metavar="RUN", help="An id from `hinormer runs` or `hinormer experiments`.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, from `hinormer runs`.")]


def printable(value: object) -> str:
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(value))


def say(text: str, to_stderr: bool = False) -> None:
    typer.echo(printable(text), err=to_stderr)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=1, allow_nan=False))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(header, overflow="fold") for header in headers), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(printable, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 1000  # so that a pipe gets one line per row
    console.print(table)


def scores(values: Mapping[str, float] | None) -> str:
    from hinormer.tasks import SCORES

    return " / ".join(SCORES[key].cell(value) for key, value in (values or {}).items())


def score_names(values: Mapping[str, float]) -> str:
    from hinormer.tasks import SCORES

    return " / ".join(SCORES[key].name for key in values)


def records(table: "pd.DataFrame", orient: Any = "records") -> Any:
    return json.loads(table.to_json(orient=orient))


def print_frame(table: "pd.DataFrame") -> None:
    def cell(value: object) -> object:
        return ("" if value != value else f"{value:.3f}") if isinstance(value, float) else value

    print_table(
        [str(column) for column in table.columns], [[*map(cell, row)] for row in table.astype(object).to_numpy()]
    )
    say("")


def more_scores(run: "Run") -> list[str]:
    return list(filter(None, [*run.task.remarks(run.metrics), run.task.verdict(run.metrics)]))


def wrote(path: Path, json: bool, **more: Any) -> None:
    if json:
        print_json({"path": str(path), **more})
    else:
        say(f"Wrote {path}." + "".join(f" {key}: {value}." for key, value in more.items()))
