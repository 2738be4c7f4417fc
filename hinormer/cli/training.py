"""Commands that start, stop and remove runs."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from hinormer.cli.experimenting import carry_out
from hinormer.cli.options import (
    DEVICE_HELP,
    Changes,
    Cluster,
    Dataset,
    Device,
    Model,
    Preset,
    Seed,
    explaining_ctrl_c,
    read_changes,
    read_spec,
)
from hinormer.cli.output import JobId, Json, more_scores, print_json, print_table, say, score_names, scores
from hinormer.errors import RunError, SettingsError

if TYPE_CHECKING:
    from hinormer.experiments.run import Run

_SECONDS_TO_STOP = 60
_WAY_ON = "`hinormer runs` lists it, and `hinormer resume RUN` goes on."


def train(
    dataset: Dataset,
    model: Model = "hinormer",
    preset: Preset = "default",
    seed: Seed = 0,
    repeat: Annotated[int, typer.Option(min=1, max=1000, help="Train this many seeds, side by side.")] = 1,
    changes: Changes = None,
    device: Device = "auto",
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Train a model."""
    from hinormer.experiments.repeats import train_seeds
    from hinormer.experiments.run import Run

    spec = read_spec(dataset, model, preset, read_changes(changes), seed, device)
    with explaining_ctrl_c(_WAY_ON):
        runs = train_seeds(spec, repeat, cluster) if repeat > 1 or cluster else [Run.start(spec)]
    for run in runs:
        _check_finished(run)
    _print_results(runs, json)


def resume(
    job_id: JobId,
    device: Annotated[str | None, typer.Option(help=DEVICE_HELP)] = None,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Train a cancelled, interrupted or failed run or experiment to its end."""
    from hinormer.api import open_any
    from hinormer.experiments.run import Run

    job = open_any(job_id)
    if not isinstance(job, Run):
        carry_out(job, device, cluster, json)
        return
    if cluster:
        raise SettingsError("A single run resumes on this machine. Leave --cluster out.")
    with explaining_ctrl_c(_WAY_ON):
        job.resume(device)
    _check_finished(job)
    _print_results([job], json)


def cancel(job_id: JobId, json: Json = False) -> None:
    """Stop a run or an experiment after the current epoch. The best weights are kept."""
    from hinormer.api import open_any

    job = open_any(job_id)
    job.cancel()
    deadline = time.monotonic() + _SECONDS_TO_STOP
    while job.status.active and time.monotonic() < deadline:
        time.sleep(0.05)
    if json:
        print_json(job.summary())
    else:
        say(f"{job.folder.title} {'will stop after its current epoch' if job.status.active else f'is {job.status}'}.")


def delete(job_id: JobId, json: Json = False) -> None:
    """Delete a run or an experiment, for good. An experiment's runs stay."""
    from hinormer.api import open_any

    job = open_any(job_id)
    job.delete()
    if json:
        print_json({"id": job.id, "deleted": True})
    else:
        say(f"Deleted {job.folder.noun} {job.id}.")


def _check_finished(run: "Run") -> None:
    if (state := run.folder.state()).status == "failed":
        raise RunError(f"Run {run.id} failed. {state.message}")
    if state.status != "finished":
        raise RunError(f"Run {run.id} was cancelled. To go on: hinormer resume {run.id}")


def _print_results(runs: list["Run"], json: bool) -> None:
    from hinormer.experiments.sweep import over_seeds

    rows = [run.summary() for run in runs]
    (mean, spread), (validation, _) = (over_seeds([row[split] for row in rows]) for split in ("test", "validation"))
    if json:
        print_json(
            {
                "test": mean,
                "test_sd": spread,
                "validation": validation,
                "plain_model": rows[0]["plain_model"],
                **{key: rows[0][key] for key in ("trees", "last_time", "popularity")},
                "runs": rows,
            }
        )
        return
    print_table(
        ("run", "seed", "epochs", "seconds", "validation", f"{runs[0].spec.test_name} {score_names(rows[0]['test'])}"),
        [
            (
                r["id"],
                r["seed"],
                r["epochs"],
                f"{r['training_seconds']:.1f}",
                scores(r["validation"]),
                scores(r["test"]),
            )
            for r in rows
        ],
    )
    if spread:
        say(f"Test, mean of {len(rows)} seeds: {scores(mean)}, standard deviation {scores(spread)}.")
    task, metrics = runs[0].task, runs[0].metrics
    say(f"{task.floor[1]} scores {scores(metrics[task.floor[0]])}.")
    for name, rival in task.rivals(metrics).items() if rows[0]["plain_model"] or rows[0]["trees"] else ():
        say(f"{name} scores {scores({key: rival[key] for key in metrics['test']})}.")
    for line in more_scores(runs[0]):
        say(f"Seed {rows[0]['seed']}: {line}" if len(rows) > 1 else line)
    for line in runs[0].spec.notes:
        say(line)
    say(f"Next: hinormer show {runs[0].id}, or hinormer app")
