"""Commands that list data sets, models and runs."""

from dataclasses import asdict
from typing import Annotated

import typer

from hinormer.cli.experimenting import show_experiment
from hinormer.cli.output import JobId, Json, more_scores, print_frame, print_json, print_table, say, score_names, scores
from hinormer.errors import DataError


def datasets(
    delete: Annotated[str | None, typer.Option(metavar="NAME", help="Forget an imported one. Its runs stay.")] = None,
    json: Json = False,
) -> None:
    """List the data sets."""
    from hinormer.datasets.catalog import list_datasets
    from hinormer.workspace.imports import delete_import

    if delete is not None and not delete_import(delete):
        raise DataError(f"No imported data set is called '{delete}'. `hinormer datasets` lists them.")
    listed = list_datasets()
    if json:
        print_json([asdict(entry) for entry in listed])
    else:
        rows = [(entry.name, "ready" if entry.ready else "to download", entry.description) for entry in listed]
        print_table(("name", "state", "what it is"), rows)


def models(
    name: Annotated[str | None, typer.Argument(help="List this model's settings.")] = None,
    forecast: Annotated[bool, typer.Option("--forecast", help="Those that it has on a forecast.")] = False,
    json: Json = False,
) -> None:
    """List the models, or one model's settings."""
    from hinormer.training.catalog import METHODS, find_method

    if name is None:
        listed = [{"name": entry.name, "family": entry.family, "summary": entry.summary} for entry in METHODS]
    else:
        settings = find_method(name, "events" if forecast else "graph").settings
        defaults = settings.resolve("default", "", {}).model_dump()
        listed = [
            {
                "setting": info.key,
                "default": defaults[info.key],
                "help": info.help + (f" One of: {', '.join(info.options)}." if info.kind == "choice" else ""),
            }
            for info in settings.describe()
        ]
    if json:
        print_json(listed)
    else:
        print_table(list(listed[0]), [list(row.values()) for row in listed])


def runs(json: Json = False) -> None:
    """List the runs, newest first."""
    from hinormer import api

    listed = [run.summary() for run in api.runs()]
    if json:
        print_json(listed)
    elif not listed:
        say("No runs yet. Try: hinormer train demo")
    else:
        keys = ("id", "status", "dataset", "model", "preset", "seed")
        rows = [
            (
                *(row[key] for key in keys),
                scores(row["test"]),
                score_names(row["test"] or {}) + ", on a stand-in test set" * bool(row["test"] and row["notes"]),
            )
            for row in listed
        ]
        print_table((*keys, "test", "scores"), rows)


def show(job_id: JobId, json: Json = False) -> None:
    """Show a run's settings and scores, or an experiment's table."""
    from hinormer.api import open_any
    from hinormer.experiments.recipe import repeating
    from hinormer.experiments.run import Run
    from hinormer.tasks import SCORES

    if not isinstance(run := open_any(job_id), Run):
        show_experiment(run, json)
        return
    spec, summary, metrics = run.spec, run.summary(), run.folder.metrics()
    if json:
        print_json(asdict(spec) | summary | (metrics or {}))
        return
    what = f"{spec.model} ({spec.preset}) on {spec.dataset}, seed {spec.seed}"
    say(f"{run.id}: {what}, {summary['status']}. {summary['message']}".rstrip())
    say("Settings: " + ", ".join(f"{key}={value}" for key, value in spec.settings.items()))
    say(f"Repeat it: {repeating(spec)}")
    if metrics:
        say(
            f"Kept epoch {metrics['best_epoch']} of {metrics['epochs']}; "
            f"{metrics['training_seconds']:.1f} s on {metrics['device']}.\n"
        )
        names = [name for name in ("train", "validation", "test", run.task.floor[0]) if name in metrics]
        print_table(
            ("", score_names(metrics["test"])), [(name.replace("_", " "), scores(metrics[name])) for name in names]
        )
        say("\n".join([*more_scores(run), *spec.notes, ""]))
        for view in run.task.test_views(metrics):
            table = view.table.reset_index(allow_duplicates=True) if view.table.index.name else view.table
            cells = {s.name: table[s.name].map(s.cell) for s in SCORES.values() if s.name in table and not view.figure}
            say(f"{view.title}:")
            print_frame(table.assign(**cells))
