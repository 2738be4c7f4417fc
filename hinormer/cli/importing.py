"""Importing one's own tables."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from hinormer.cli.options import Dates, Decimal, Overwrite
from hinormer.cli.output import Json, print_json, print_table, say
from hinormer.errors import DataError


def import_tables(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Delimited text, Excel, Parquet, SQLite, DuckDB, a folder or zip of them, a postgresql:// address, an "
            "HGB archive, or a .toml.",
        ),
    ],
    name: Annotated[str | None, typer.Option(help="What to call the data set. Default: as the file.")] = None,
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What to predict. Blank cells get predicted.")
    ] = None,
    label_type: Annotated[
        str | None, typer.Option(metavar="TYPE", help="classes or number. Default: the label's values decide.")
    ] = None,
    no_label: Annotated[bool, typer.Option("--no-label", help="Guess no label: to forecast, or learn links.")] = False,
    as_of: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN", help="When the label is meant: a date, a column, or timeless. Later rows are hidden."
        ),
    ] = None,
    times: Annotated[
        list[str] | None,
        typer.Option("--time", metavar="COLUMN", help="What dates its table's rows. TABLE. says that nothing does."),
    ] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="COLUMN", help="Each row's id, or a part of it.")
    ] = None,
    links: Annotated[
        list[str] | None, typer.Option("--link", metavar="COLUMN[=TYPE]", help="Its values become nodes.")
    ] = None,
    ignored: Annotated[list[str] | None, typer.Option("--ignore", metavar="COLUMN", help="Leave it out.")] = None,
    roles: Annotated[
        list[str] | None,
        typer.Option("--role", metavar="COLUMN=ROLE", help="Such as number, category, text, date or name."),
    ] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="TYPE=NAME", help="Call a node type something else.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(metavar="HOW", help="stratified, column:COLUMN, group:COLUMN or time:COLUMN.")
    ] = None,
    decimal: Decimal = None,
    dates: Dates = None,
    save_mapping: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Also write the mapping here, to edit or to repeat.")
    ] = None,
    overwrite: Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be made, and keep no data set.")] = False,
    json: Json = False,
) -> None:
    """Make a data set from your own tables. Columns that are given no role get a proposed one."""
    from hinormer.datasets import importing
    from hinormer.datasets.catalog import check_name, name_for_file
    from hinormer.datasets.tables.options import ImportOptions
    from hinormer.datasets.tables.sources.reading import name_of
    from hinormer.experiments.progress_bar import ProgressBar
    from hinormer.explain import overview
    from hinormer.workspace.imports import find_import, mapping_path
    from hinormer.workspace.outputs import check_replaceable, write_output

    given = dict.fromkeys(ignored or (), "ignore") | _pairs(roles, "--role takes COLUMN=ROLE, such as price=number")
    renamed = _pairs(rename, "--rename takes TYPE=NAME, such as row=order")
    if save_mapping and save_mapping.suffix.lower() != ".toml":
        raise DataError(f"A mapping is written as TOML. End '{save_mapping.name}' in .toml.")
    if save_mapping:
        check_replaceable(save_mapping, overwrite)
    name = check_name(name_for_file(name_of(files[0])) if name is None else name)
    if label and no_label:
        raise DataError("Give --label or --no-label, not both.")
    options = ImportOptions(
        "" if no_label else label, ids or (), links or (), given, split, decimal, dates, as_of, renamed, label_type,
        times or (),
    )  # fmt: skip
    with ProgressBar() as bar:
        graph, built = importing.import_anything(files, name, options, progress=bar)
    if built and save_mapping:
        write_output(
            save_mapping, importing.beside(built.mapping, save_mapping.absolute().parent).to_toml().encode(), overwrite
        )
    replaced = not dry_run and find_import(name) is not None
    if not dry_run:
        graph = importing.register(name, graph, built)

    notices, leakage = (built.notices, built.leakage) if built else ([], [])
    questions = [f"{own} To do so: --link {shlex.quote(own.answer)}" for own in built.questions] if built else []
    mapping = str(save_mapping or mapping_path(name)) if built and (save_mapping or not dry_run) else None
    for kind, lines in (("Note", notices), ("Question", questions), ("Warning", leakage)):
        for line in lines:
            say(f"{kind}: {line}", to_stderr=True)
    if json:
        roles_used = built and built.mapping.model_dump(exclude_none=True)["tables"]
        about = {"notices": notices + questions, "giveaways": leakage, "mapping": mapping, "tables": roles_used}
        print_json({"name": name, **overview.summary(graph), **about})
        return
    for table in built.mapping.tables if built else ():
        rows = [
            (
                key,
                column.role,
                column.to or "",
                column.why or f"list, parted by {column.separator}" * bool(column.separator),
            )
            for key, column in table.columns.items()
        ]
        rows += [("+".join(link.columns), "link", link.to, "") for link in table.links]
        print_table((f"column of {table.name}", "role", "to", ""), rows)
        say("")
    say("\n".join(overview.in_words(graph)))
    if mapping:
        say(f"The mapping, which repeats this import, is in {mapping}")
    if dry_run:
        say("Nothing was imported.")
    else:
        earlier = " It replaces the earlier one, whose runs are unchanged." * replaced
        say(f"Imported as {name}.{earlier} Next: hinormer train {shlex.quote(name)}")
        if graph.database:
            say(f"To ask about the future: hinormer forecast {shlex.quote(name)}")


def _pairs(texts: list[str] | None, usage: str) -> dict[str, str]:
    if wrong := [text for text in texts or () if "=" not in text]:
        raise DataError(f"{usage}, not '{wrong[0]}'.")
    return dict(text.rpartition("=")[::2] for text in texts or ())
