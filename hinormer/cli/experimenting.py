"""Commands that train and compare many runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hinormer.cli.options import (
    Changes,
    Cluster,
    Dataset,
    Device,
    Model,
    Overwrite,
    Preset,
    Seed,
    explaining_ctrl_c,
    key_and_value,
    read_changes,
    read_spec,
)
from hinormer.cli.output import Json, print_frame, print_json, print_table, records, say
from hinormer.errors import RunError, SettingsError

if TYPE_CHECKING:
    from hinormer.experiments.experiment import Experiment
    from hinormer.experiments.reproduce import Reproduction
    from hinormer.experiments.search import Search
    from hinormer.experiments.sweep import Sweep
    from hinormer.workspace.experiments import Plan

Out = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the table: .csv, .md or .tex.")]
EstimateOnly = Annotated[bool, typer.Option("--estimate", help="Say how long it would take, and train nothing.")]


def sweep(
    dataset: Dataset,
    vary: Annotated[list[str], typer.Option(metavar="KEY=V1,V2,...", help="A setting and its values.")],
    repeat: Annotated[int, typer.Option(min=1, help="Seeds for each point.")] = 1,
    crossed: Annotated[
        bool, typer.Option("--crossed/--one-at-a-time", help="Every combination of several settings, or each alone.")
    ] = True,
    model: Model = "hinormer",
    preset: Preset = "default",
    seed: Seed = 0,
    changes: Changes = None,
    device: Device = "auto",
    cluster: Cluster = None,
    estimate: EstimateOnly = False,
    json: Json = False,
) -> None:
    """Train with each value of some settings. Finished runs are reused."""
    from hinormer.api import load, settings_for
    from hinormer.experiments.grids import check_apart, plan_sweep, start_of
    from hinormer.experiments.sweep import Sweep

    values, fixed = _read_vary(vary, bare=False), read_changes(changes)
    check_apart(values if crossed else (), fixed)
    base = read_spec(
        dataset,
        model,
        preset,
        fixed | start_of(settings_for(load(dataset), model), preset, values, fixed),
        seed,
        device,
    )
    plan = plan_sweep(base, values, repeat, crossed)
    if _announce(plan, estimate, cluster, json):
        carry_out(Sweep.of(plan), device, cluster, json)


def search(
    dataset: Dataset,
    trials: Annotated[int, typer.Option(min=1, help="How many settings to try.")] = 20,
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY[=V1,V2,...]", help="A setting to search. Default: the model's usual ones."),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(help="The validation score to better: micro_f1 or macro_f1; mae or rmse; recall_at_20 or auc."),
    ] = None,
    model: Model = "hinormer",
    preset: Preset = "default",
    seed: Seed = 0,
    changes: Changes = None,
    device: Device = "auto",
    cluster: Cluster = None,
    estimate: EstimateOnly = False,
    json: Json = False,
) -> None:
    """Search for good settings, by validation score."""
    from hinormer.experiments.search import Search, plan_search

    values, fixed = _read_vary(vary or [], bare=True), read_changes(changes)
    plan = plan_search(read_spec(dataset, model, preset, fixed, seed, device), trials, values, metric, fixed)
    if _announce(plan, estimate, cluster, json):
        carry_out(Search.stored(plan), device, cluster, json)


def reproduce(
    what: Annotated[str, typer.Argument(help="table2, table3, table4, ablation, sensitivity, timing or hgb.")],
    preset: Preset = "default",
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", "--datasets", help="Only these. Default: the paper's.")
    ] = None,
    models: Annotated[list[str] | None, typer.Option("--model", "--models", help="Only these models' rows.")] = None,
    repeat: Annotated[
        int | None, typer.Option(min=1, help="Seeds. Default: 5; 3 for sensitivity, 1 for timing.")
    ] = None,
    changes: Changes = None,
    device: Device = "auto",
    cluster: Cluster = None,
    estimate: EstimateOnly = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it: .csv, .md or .tex, or for hgb the .zip.")
    ] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Reproduce one of the paper's tables or figures. Run it again to go on where it stopped."""
    from hinormer import api
    from hinormer.experiments.reproduce import Reproduction, check_output, find_recipe, plan_reproduction

    kind, recipe = find_recipe(what)
    out = out or (Path("hgb-submission.zip") if kind == "hgb" else None)
    if out:
        check_output(kind, out, overwrite)
    graphs = [api.load(name) for name in _listed(datasets) or recipe.datasets]
    sourced = [(graph, api.source_of(graph)) for graph in graphs]
    plan = plan_reproduction(kind, sourced, preset, repeat, device, read_changes(changes), _listed(models))
    if _announce(plan, estimate, cluster, json):
        carry_out(made := Reproduction.of(plan), device, cluster, json)
        if out:
            made.save(out, overwrite=overwrite)
            say(f"Wrote {out}.", to_stderr=True)


def compare(
    run_ids: Annotated[list[str], typer.Argument(metavar="RUN...", help="Runs, or sweeps for all their runs.")],
    out: Out = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Compare runs, grouped over seeds, and test each group against the first."""
    from dataclasses import asdict

    from hinormer import api

    comparison = api.compare(run_ids)
    others = [name for name in list(comparison.groups)[1:] if comparison.comparable(name, "A")]
    tests = {name: comparison.test(name, "A") for name in others}
    if out:
        comparison.save(out, overwrite=overwrite)
    if json:
        groups = [
            row | {"runs": [run.id for run in group.runs]}
            for row, group in zip(records(comparison.table()), comparison.groups.values(), strict=True)
        ]
        against = {name: asdict(test) for name, test in tests.items()}
        print_json({"groups": groups, "against_first": against, "notes": comparison.notes()})
        return
    print_frame(comparison.report())
    score = comparison.task.score().name
    for line in (*(f"{name} less A, in test {score}: {test}" for name, test in tests.items()), *comparison.notes()):
        say(line)


def experiments(json: Json = False) -> None:
    """List the sweeps, searches and reproductions, newest first."""
    from hinormer import api

    listed = [experiment.summary() for experiment in api.list_experiments()]
    if json:
        print_json(listed)
    elif not listed:
        say("No experiments yet. Try: hinormer sweep demo --vary beta=0,1,2")
    else:
        rows = [(row["id"], row["status"], f"{row['done']} of {row['runs']}", row["title"]) for row in listed]
        print_table(("id", "status", "runs", "what it is"), rows)


def _listed(texts: list[str] | None) -> list[str]:
    """Given one by one or with commas. A path may hold a comma."""
    parts = (part for text in texts or () for part in ([text] if Path(text).exists() else text.split(",")))
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def _read_vary(texts: list[str], bare: bool) -> dict[str, Any]:
    vary: dict[str, Any] = {}
    for text in texts:
        if "=" not in text and not bare:
            raise SettingsError(f"--vary takes KEY=V1,V2,..., such as beta=0,0.5,1, not '{text}'.")
        key, values = key_and_value(text if "=" in text else f"{text}=")
        if key in vary:
            raise SettingsError(f"--vary names {key} twice. Give all its values at once.")
        vary[key] = list(filter(None, map(str.strip, values.split(",")))) if "=" in text else None
    return vary


def _announce(plan: "Plan", only: bool, cluster: str | None, json: bool) -> bool:
    """Say how long it will take. Returns whether to go on."""
    from dataclasses import asdict

    from hinormer.experiments.estimate import estimate

    found = estimate(plan)
    if only and json:
        print_json(asdict(found))
    else:
        say(f"{found}{' That is for this machine alone.' * bool(cluster and found.runs)}", to_stderr=not only)
    return not only


def carry_out(experiment: "Experiment", device: str | None, cluster: str | None, json: bool) -> None:
    with explaining_ctrl_c(f"`hinormer resume {experiment.id}` goes on."):
        experiment.resume(device, cluster)
    if experiment.status != "finished":
        raise RunError(f"{experiment.folder.title} was cancelled. To go on: hinormer resume {experiment.id}")
    if cause := experiment.total_failure():
        raise RunError(f"No run of {experiment.id} finished. {cause}")
    show_experiment(experiment, json)


def show_experiment(experiment: Any, json: bool) -> None:
    shows: dict[str, Any] = {"sweep": _show_sweep, "search": _show_search}
    shows.get(experiment.plan.kind, _show_reproduction)(experiment, json)


def _show_sweep(shown: "Sweep", json: bool) -> None:

    if json:
        print_json(shown.summary() | {"points": shown.points(), "notes": shown.notes()})
        return
    say(f"{shown.id}: {shown.title}")
    print_frame(shown.report())
    say(f"{shown.task.scores_note()}.")
    for line in (*shown.notes(), *shown.failures()):
        say(line)


def _show_reproduction(shown: "Reproduction", json: bool) -> None:
    if json:
        print_json(shown.summary() | {"points": shown.points(), "notes": shown.notes()})
        return
    say(f"{shown.id}: {shown.title}")
    print_frame(shown.report())
    say("\n".join([*shown.notes(), *shown.failures()]))


def _show_search(shown: "Search", json: bool) -> None:
    from hinormer.experiments.recipe import as_command, data_of

    best, base = shown.best_trial(), shown.plan.base
    if json:
        more = {"metric": shown.score.key, "best": best, "importances": shown.importances()}
        print_json(shown.summary() | more | {"trials": shown.trials()})
        return
    say(f"{shown.id}: {shown.title}")
    print_frame(shown.report())
    if shares := shown.importances():
        say("Importance: " + ", ".join(f"{key} {share:.0%}" for key, share in shares.items()))
    if best:
        say(f"The best is trial {best['trial']}. Chosen among many, its score is optimistic: check it with new seeds.")
        command = as_command(data_of(base), base.model, base.preset, shown.best, base.seed + 1, base.device)
        say(f"Train with the best: {command} --repeat 3")
