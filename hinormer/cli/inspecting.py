"""Commands that look into a trained run."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hinormer.cli.options import Dates, Decimal, Overwrite
from hinormer.cli.output import JobId, Json, RunId, print_frame, print_json, records, say, wrote
from hinormer.errors import ImportNotice, SettingsError

if TYPE_CHECKING:
    from hinormer.experiments.run import Run
    from hinormer.explain.forecasts.ranking import Ranking
    from hinormer.explain.new_rows import NewRows

_MOST_REASONS = 12

New = Annotated[
    list[str] | None,
    typer.Option(
        metavar="SOURCE", help="New rows, like those that were imported. Repeat it for their rows in other tables."
    ),
]
Layer = Annotated[int | None, typer.Option(min=0, help="Counted from 0. Default: the mean of all.")]


def _open(run_id: str) -> "Run":
    from hinormer.api import open_run

    return open_run(run_id)


def _subject(run_id: str, new: list[str] | None, decimal: str | None, dates: str | None) -> "Run | NewRows | Ranking":
    if not new:
        return _open(run_id)
    with warnings.catch_warnings(action="ignore", category=ImportNotice):
        rows = _open(run_id).new_rows(new, decimal, dates)
    for line in rows.notices:
        say(f"Note: {line}", to_stderr=True)
    return rows


def predict(
    run_id: RunId,
    out: Annotated[Path, typer.Option(metavar="FILE", help=".csv, .parquet, or .txt for an HGB submission.")],
    overwrite: Overwrite = False,
    new: New = None,
    decimal: Decimal = None,
    dates: Dates = None,
    json: Json = False,
) -> None:
    """Write a run's predictions, for its own nodes or for new rows."""
    if any(out.resolve() == Path(each).resolve() for each in new or ()):
        raise SettingsError("--out would overwrite the new rows. Choose another file.")
    _subject(run_id, new, decimal, dates).save_predictions(out, overwrite=overwrite)
    wrote(out, json)


def explain(
    run_id: RunId,
    node: Annotated[str, typer.Argument(help="An id or a name.")],
    beta: Annotated[float | None, typer.Option(help="What if the relation bias had this weight?")] = None,
    temperature: Annotated[float | None, typer.Option(help="What if the scores were divided by this?")] = None,
    without_node: Annotated[
        list[str] | None, typer.Option(metavar="TYPE:NODE", help="What if it were deleted from the graph?")
    ] = None,
    without_link: Annotated[
        list[str] | None, typer.Option(metavar="TYPE:NODE", help="What if the link to it were deleted?")
    ] = None,
    value: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="What if the column had this value?")
    ] = None,
    counterfactual: Annotated[
        bool, typer.Option("--counterfactual", help="Also find a small change that alters the prediction.")
    ] = False,
    without_token: Annotated[
        list[int] | None, typer.Option(metavar="POSITION", help="What if attention could not read it?")
    ] = None,
    without_type: Annotated[
        list[str] | None, typer.Option(metavar="TYPE", help="What if attention could not read its tokens?")
    ] = None,
    without_head: Annotated[
        list[str] | None, typer.Option(metavar="LAYER,HEAD", help="What if it were off? From 0.")
    ] = None,
    link: Annotated[
        str | None, typer.Option(metavar="NODE", help="For a run on links: the other end. Default: the likeliest.")
    ] = None,
    inputs: Annotated[bool, typer.Option("--inputs", help="Also the effect of each input channel.")] = False,
    new: New = None,
    decimal: Decimal = None,
    dates: Dates = None,
    json: Json = False,
) -> None:
    """Explain one prediction."""
    from hinormer.explain.sentences import counterfactual_in_words, largest, value_in_words

    explanation: Any = _subject(run_id, new, decimal, dates).explain(
        node,
        **({} if link is None or new else {"link": link}),
        beta=beta,
        temperature=temperature,
        without_nodes=[
            _pair(text, ":", "--without-node takes TYPE:NODE, such as venue:KDD") for text in without_node or ()
        ],
        without_links=[
            _pair(text, ":", "--without-link takes TYPE:NODE, such as paper:42") for text in without_link or ()
        ],
        values=dict(_pair(text, "=", "--value takes COLUMN=VALUE, such as age=40") for text in value or ()),
        without_tokens=without_token or (),
        without_types=without_type or (),
        without_heads=[_layer_and_head(text) for text in without_head or ()],
    )
    timed = hasattr(explanation, "timeline")
    if inputs or (counterfactual and not timed):
        _ = explanation.results.hinormer  # a baseline has neither, and this says so
    other = explanation.counterfactual() if counterfactual else None
    if json:
        more: dict[str, Any] = {"inputs": records(explanation.channels)} if inputs else {}
        if counterfactual:
            more["counterfactual"] = other and {"prediction": other.prediction, **other.changes.on_data}
        print_json(explanation.to_json() | more)
        return
    in_words = type(explanation).counterfactual_in_words if timed else counterfactual_in_words
    said = [*explanation.sentences(), *([in_words(explanation, other)] if counterfactual else [])]
    say("\n".join(said) + "\n")
    print_frame(explanation.probabilities.drop(columns="stored"))
    if timed:
        print_frame(largest(explanation.reasons, _MOST_REASONS)[["name", "contribution"]])
        print_frame(explanation.timeline[["time", "type", "id", "relation", "contribution"]][:_MOST_REASONS])
        return
    if not hasattr(explanation, "ranking"):
        tokens = explanation.tokens[["id", "name", "type", "hop", "attention"]]
        print_frame(tokens.rename(columns={"attention": explanation.measure}))
        if len(explanation.paths):
            print_frame(explanation.paths)
        return
    now, task = explanation.refocused, explanation.task
    say(f"The {now.axis_title}, from {task.margin_text(now.baseline)} to {task.margin_text(now.margin)}:")
    reasons = largest(now.reasons, _MOST_REASONS).drop(columns="kind")
    print_frame(reasons.assign(value=["" if own is None else value_in_words(own) for own in reasons["value"]]))
    tokens = explanation.tokens[~explanation.removed].nlargest(_MOST_REASONS, "attention").reset_index(names="position")
    print_frame(tokens[["position", "name", "type", "kind", "hop", "attention"]])
    if inputs:
        print_frame(explanation.channels)


def _pair(text: str, mark: str, usage: str) -> tuple[str, str]:
    if mark not in text:
        raise SettingsError(f"{usage}, not '{text}'.")
    first, _, second = text.partition(mark)
    return first.strip(), second.strip()


def importance(
    run_id: RunId,
    by: Annotated[str, typer.Option(help="column, metapath or type.")] = "column",
    json: Json = False,
) -> None:
    """Show what matters to a run's predictions as a whole."""
    _table(_open(run_id).importance(by), json, 30)


def errors(
    run_id: RunId,
    by: Annotated[str, typer.Option(help="label, degree, or the name of a column.")] = "label",
    json: Json = False,
) -> None:
    """Show where a run errs on its test set."""
    _table(_open(run_id).errors(by), json)


def _table(table: Any, json: bool, most: int | None = None) -> None:
    if json:
        print_json(records(table))
    else:
        print_frame(table[:most])


def _layer_and_head(text: str) -> tuple[int, int]:
    try:
        layer, head = map(int, text.split(","))
    except ValueError:
        raise SettingsError(f"--without-head takes LAYER,HEAD, such as 0,1, not '{text}'.") from None
    return layer, head


def relations(
    run_id: RunId,
    layer: Layer = None,
    head: Layer = None,
    of_class: Annotated[
        str | None, typer.Option("--class", help="Only nodes predicted as this class, or in this range.")
    ] = None,
    json: Json = False,
) -> None:
    """Show relation bias and attention by pair of types or, for a forecast, against age."""
    found = (run := _open(run_id)).relations()
    if run.is_forecast:
        if json:
            print_json({"by_age": records(found.mean_by_age(head)), "attention": records(found.attention)})
            return
        print_frame(found.attention)
        say("\n".join(found.sentences()))
        return
    tables = {value: found.matrix(value, layer, head, of_class) for value in ("bias", "attention")}
    tables |= {"type_weights": found.type_weights, "routes": found.routes("bias", layer, of_class)}
    if json:
        extras = {
            "by_hop": records(found.by_hop),
            "spread": found.spread,
            "notes": found.notes,
            "nodes": found.nodes,
            "worth": found.worth,
        }
        print_json({name: records(table, "index") for name, table in tables.items()} | extras)
        return
    for name, table in tables.items():
        print_frame(table.reset_index(names=name.replace("_", " ").upper(), allow_duplicates=True))
    say(
        "\n".join(
            [
                f"Rows attend to columns. From the contexts of {found.nodes:,} nodes.",
                found.worth["sentence"],
                *found.notes,
            ]
        )
    )


def faithfulness(run_id: RunId, json: Json = False) -> None:
    """Score a run as tokens are removed by effect, by attention and at random."""
    _table(_open(run_id).faithfulness(), json)


def embed(
    run_id: RunId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A CSV file.")],
    overwrite: Overwrite = False,
    layout: Annotated[
        str | None, typer.Option(help="umap, tsne, pca or disc: coordinates instead of whole vectors.")
    ] = None,
    stage: Annotated[str | None, typer.Option(help="With --layout: input, structure or 'layer N'.")] = None,
    node_type: Annotated[str | None, typer.Option("--type", help="Without --layout: another node type's.")] = None,
    dimensions: Annotated[int, typer.Option(help="With --layout: 2 or 3.")] = 2,
    json: Json = False,
) -> None:
    """Write a run's embeddings, or a layout of them."""
    from hinormer.explain.export import write_table
    from hinormer.workspace.outputs import check_replaceable

    if out.suffix.lower() != ".csv":
        raise SettingsError(f"Embeddings are written as CSV. End '{out.name}' in .csv.")
    if stage and not layout:
        raise SettingsError("--stage goes with --layout.")
    if node_type and layout:
        raise SettingsError("--type goes without --layout.")
    check_replaceable(out, overwrite)
    run = _open(run_id)
    table = (
        run.layout(layout.lower(), stage, dimensions=dimensions) if layout else run.embeddings(node_type).reset_index()
    )
    write_table(out, table, overwrite)
    wrote(
        out,
        json,
        rows=len(table),
        **{key: round(value, 4) for key, value in (run.cluster_quality(stage) or {}).items() if key != "nodes"},
    )


def report(
    run_id: RunId,
    out: Annotated[Path, typer.Option(metavar="FILE", help="An HTML file.")],
    overwrite: Overwrite = False,
    node: Annotated[list[str] | None, typer.Option(help="A node to explain. Default: a few telling ones.")] = None,
    json: Json = False,
) -> None:
    """Write a run as one HTML report that opens offline."""
    _open(run_id).save_report(out, *node or (), overwrite=overwrite)
    wrote(out, json)


def notebook(
    job_id: JobId,
    out: Annotated[Path, typer.Option(metavar="FILE.ipynb")],
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a run or a sweep as a Jupyter notebook that repeats it."""
    from hinormer.api import open_any
    from hinormer.workspace.outputs import write_output

    write_output(out, open_any(job_id).notebook(), overwrite)
    wrote(out, json)
