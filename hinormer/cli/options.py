"""The options that the training commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hinormer.cli.output import say
from hinormer.errors import SettingsError

if TYPE_CHECKING:
    from hinormer.workspace.records import Spec

DEVICE_HELP = "auto, cpu, cuda or cuda:N."
Dataset = Annotated[
    str, typer.Argument(help="A name from `hinormer datasets`, or an HGB folder or zip. @HASH pins it.")
]
Model = Annotated[str, typer.Option(help="A name from `hinormer models`.")]
Preset = Annotated[str, typer.Option(help="default, paper or best.")]
Seed = Annotated[int, typer.Option(help="The first seed.")]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. See `hinormer models MODEL`.")
]
Device = Annotated[str, typer.Option(help=DEVICE_HELP)]
Cluster = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the file even if it is not hinormer's own, unchanged output.")
]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="'.' or ',', where a file does not show which.")]
Dates = Annotated[str | None, typer.Option(metavar="ORDER", help="day-first or month-first, likewise.")]


def key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise SettingsError(f"--set takes KEY=VALUE, such as epochs=20, not '{text}'.")
    return key.strip().lower().replace("-", "_"), value


def read_changes(texts: list[str] | None) -> dict[str, Any]:
    return dict(map(key_and_value, texts or ()))


def read_spec(dataset: str, model: str, preset: str, overrides: dict[str, Any], seed: int, device: str) -> "Spec":
    from hinormer import api
    from hinormer.training.catalog import find_method
    from hinormer.training.specs import describe_run
    from hinormer.workspace.imports import find_import

    # Mistakes that need no data are caught before any download.
    settings = find_method(model).settings
    if "@" not in dataset and not find_import(dataset):  # which may be a forecast, with other settings
        given = {key: value for key, value in overrides.items() if key != "links" or settings.takes(key)}
        settings.resolve(preset.strip().lower(), dataset, given)
    graph = api.load(dataset)
    spec = describe_run(graph, api.source_of(graph), model, preset, overrides, seed, device)
    if (record := find_import(spec.dataset)) and record.data_hash == spec.data_hash:
        for line in record.giveaways:
            say(f"Warning: {line}", to_stderr=True)
    return spec


@contextmanager
def explaining_ctrl_c(way_on: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say(f"Stopped. What was trained is kept: {way_on}", to_stderr=True)
        raise typer.Exit(130) from None
