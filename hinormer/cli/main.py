"""The `hinormer` command."""

import sys

import typer

from hinormer.cli import experimenting, graphs, importing, inspecting, listing, serving, training, workspace
from hinormer.cli.output import say
from hinormer.errors import HinormerError

commands = typer.Typer(
    help="Train a graph Transformer on a heterogeneous graph, and see why it predicts what it does.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    serving.app,
    listing.datasets,
    importing.import_tables,
    listing.models,
    training.train,
    listing.runs,
    listing.show,
    training.resume,
    training.cancel,
    training.delete,
    workspace.export,
    workspace.import_run,
    workspace.clean,
    inspecting.predict,
    inspecting.explain,
    inspecting.relations,
    inspecting.importance,
    inspecting.errors,
    inspecting.faithfulness,
    inspecting.embed,
    graphs.cluster,
    graphs.recommend,
    graphs.metapaths,
    inspecting.report,
    inspecting.notebook,
    experimenting.sweep,
    experimenting.search,
    experimenting.compare,
    experimenting.reproduce,
    experimenting.experiments,
):
    commands.command(command.__name__.removesuffix("_tables").replace("_", "-"))(command)


def main() -> None:
    try:
        commands(prog_name="hinormer")
    except (HinormerError, OSError) as error:
        say(f"Error: {error}", to_stderr=True)
        sys.exit(1)
