"""Commands for graphs without labels: meta-paths, recommendations and clusters."""

from pathlib import Path
from typing import Annotated

import typer

from hinormer.cli.options import Dataset, Overwrite
from hinormer.cli.output import Json, RunId, print_frame, print_json, records, say
from hinormer.errors import SettingsError


def metapaths(
    dataset: Dataset,
    path: Annotated[str | None, typer.Argument(help="Such as author-paper-author. Join several with &.")] = None,
    node: Annotated[str | None, typer.Option(help="With a path: this node's most similar ones, and a walk.")] = None,
    json: Json = False,
) -> None:
    """List a data set's meta-paths, or look into one."""
    from hinormer import api

    if node and not path:
        raise SettingsError("--node goes with a path. `hinormer metapaths DATASET` lists some.")
    if not path:
        table = api.metapaths(dataset)
        print_json(records(table)) if json else print_frame(
            table.assign(instances=table["instances"].map("{:,.0f}".format))
        )
        return
    found = api.metapath(dataset, path)
    examples, tables = (
        found.examples(node=node),
        {"similar": found.similar(node), "walk": found.walk(node)} if node else {},
    )
    if json:
        about = {key: getattr(found, key) for key in ("name", "instances", "label_agreement", "chance_agreement")}
        print_json(about | {"examples": examples} | {key: records(table) for key, table in tables.items()})
        return
    say("\n".join([*found.sentences(), "", *examples, ""]))
    for table in tables.values():
        print_frame(table)


def recommend(
    run_id: RunId,
    node: Annotated[str, typer.Argument(help="An id or a name.")],
    top: Annotated[int, typer.Option(help="How many.")] = 10,
    json: Json = False,
) -> None:
    """List a node's likeliest new links, by a run that predicts links."""
    from hinormer.api import open_run

    table = open_run(run_id).recommend(node, top)
    print_json(records(table)) if json else print_frame(table.drop(columns=["source id", "source"]))


def cluster(
    run_id: RunId,
    count: Annotated[int | None, typer.Option("--clusters", help="Default: the number of classes, or 8.")] = None,
    node_type: Annotated[str | None, typer.Option("--type", help="Default: the predicted type.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Each node's cluster, as .csv or .parquet.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Cluster a run's embeddings by k-means."""
    from hinormer.api import open_run
    from hinormer.explain.export import write_table

    run = open_run(run_id)
    table, quality = run.clusters(count, node_type), None if node_type or count else run.cluster_quality()
    if out:
        write_table(out, table, overwrite)
    sizes = (
        table.groupby("cluster")["name"].agg(nodes="size", examples=lambda names: ", ".join(names[:3])).reset_index()
    )
    if json:
        print_json({"clusters": records(sizes), "quality": quality})
        return
    print_frame(sizes)
    if quality:
        say(f"Against {quality['nodes']:,} test labels: NMI {quality['nmi']:.3f}, ARI {quality['ari']:.3f}.")
