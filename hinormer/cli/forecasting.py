"""Asking a database about the future, and ranking its entities as of now."""

import shlex
import warnings
from pathlib import Path
from typing import Annotated

import typer

from hinormer.cli.options import Dates, Decimal, Overwrite
from hinormer.cli.output import Json, RunId, print_frame, print_json, print_table, records, say, wrote
from hinormer.errors import ImportNotice, SettingsError

_SHOWN = 10


def forecast(
    dataset: Annotated[str, typer.Argument(help="shop, f1, or tables that were imported with --no-label.")],
    name: Annotated[str | None, typer.Option(help="What to call the forecast. Without one, nothing is kept.")] = None,
    entity: Annotated[
        str | None,
        typer.Option(metavar="KEY_COLUMN", help="What names the things. Without it, the choices are listed."),
    ] = None,
    examples: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Columns id, time, label and perhaps split, in place of a question."),
    ] = None,
    days: Annotated[float | None, typer.Option(help="How far ahead: the window of each label.")] = None,
    measure: Annotated[str | None, typer.Option(help="any, none, count, sum or mean. Default: any.")] = None,
    table: Annotated[str | None, typer.Option(help="Whose rows it is about. Default: the nearest and largest.")] = None,
    column: Annotated[str | None, typer.Option(help="For a sum or a mean. It may be a product, as 'a*b'.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="FILTER", help="Only such rows: 'status = paid', 'position <= 3'.")
    ] = None,
    above: Annotated[float | None, typer.Option(help="Ask whether the number will be above this.")] = None,
    every: Annotated[float | None, typer.Option(metavar="DAYS", help="Between the examples' times.")] = None,
    active_days: Annotated[
        float | None, typer.Option(metavar="DAYS", help="Ask about those with a row so recently. Default: 3 horizons.")
    ] = None,
    frozen: Annotated[bool, typer.Option("--frozen", help="Test examples see nothing from the test period.")] = False,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Use it even if it seems to give the label away.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Never use it as an input.")] = None,
    label_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="Of a file's labels: classes or number.")
    ] = None,
    dates: Dates = None,
    json: Json = False,
) -> None:
    """Make a data set that asks what each customer, driver or machine will do next."""
    from hinormer import api
    from hinormer.datasets import check_name, forecasts

    name, source = name if name is None else check_name(name), api.load(dataset)
    if name and name.lower() == source.name.lower():
        raise SettingsError(f"The forecast would replace the database {source.name}. Give it another --name.")
    if entity is None:
        choices = forecasts.choices(source)
        if json:
            print_json(records(choices))
            return
        print_table(list(choices), choices.to_numpy())
        say(f"\nNext: hinormer forecast {shlex.quote(dataset)} --name NAME --entity KEY_COLUMN --days 30")
        return
    asked = api.ask(
        source, entity, examples, days=days, measure=measure, table=table, column=column, where=where, above=above,
        every=every, active_days=active_days, frozen=frozen, keep=keep or (), ignore=ignore or (),
        label_type=label_type, dates=dates,
    )  # fmt: skip
    graph = asked.register(name) if name else asked.graph
    for line in asked.notices:
        say(f"Note: {line}", to_stderr=True)
    over_time = forecasts.over_time(graph).astype({"time": str})
    split = {key: int(count) for key, count in over_time.groupby("set", sort=False)["examples"].sum().items()}
    if json:
        about = {"name": name, "question": graph.description, "split": split, "notices": asked.notices}
        print_json(about | {"classes": list(graph.target.classes), "over_time": records(over_time)})
        return
    say(graph.description + "\n")
    print_frame(over_time)
    say(f"Examples: {', '.join(f'{count:,} {key}' for key, count in split.items())}.")
    say(f"Next: hinormer train {shlex.quote(name)}" if name else "Nothing was kept. To keep it, give it a --name.")


def rank(
    run_id: RunId,
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SOURCE...]", help="Newer tables, whole, as for import. Default: the run's own."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help=".csv or .parquet. Default: print the top.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Default: where the tables end.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Only so many. Default: all that are active.")] = None,
    overwrite: Overwrite = False,
    decimal: Decimal = None,
    dates: Dates = None,
    json: Json = False,
) -> None:
    """Rank a forecast's entities as of now, each with its top three reasons. Nothing is trained again."""
    from hinormer.api import open_run
    from hinormer.data.examples import moment
    from hinormer.workspace.outputs import check_replaceable

    if out and any(out.resolve() == Path(each).resolve() for each in tables or ()):
        raise SettingsError("--out would overwrite the tables. Choose another file.")
    if out:
        check_replaceable(out, overwrite)
    with warnings.catch_warnings(action="ignore", category=ImportNotice):
        ranking = open_run(run_id).rank(tables or None, as_of, decimal, dates)
    for line in ranking.notices:
        say(f"Note: {line}", to_stderr=True)
    if out:
        ranking.save_predictions(out, top=top, overwrite=overwrite)
        wrote(out, json, rows=min(len(ranking), top or len(ranking)), time=str(ranking.time))
    elif json:
        print_json(records(ranking.predictions(top).astype({"time": str})))
    else:
        print_frame(ranking.predictions(top or _SHOWN).drop(columns="time"))
        say(f"Of {len(ranking):,} as of {moment(ranking.time.timestamp())}. To write them all: --out FILE")
