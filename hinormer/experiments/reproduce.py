"""The paper's tables and figures, as sweeps whose points are a table's cells."""

import io
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hinormer.data.graph import Graph
from hinormer.datasets.hgb import SCORED_NAMES, SCORED_RUNS, submission_file, submission_name
from hinormer.errors import RunError, SettingsError, unknown
from hinormer.experiments import grids
from hinormer.experiments.published import published
from hinormer.experiments.recipes import RECIPES, Recipe
from hinormer.experiments.sweep import Sweep, scores_note, spread_text
from hinormer.tasks import task_for
from hinormer.training.catalog import METHODS, find_method
from hinormer.training.specs import describe_run
from hinormer.workspace.experiments import Plan, Point
from hinormer.workspace.outputs import check_replaceable, write_output

if TYPE_CHECKING:
    import pandas as pd

TITLES = {"dblp": "DBLP", "imdb": "IMDB", "freebase": "Freebase", "aminer": "AMiner"}


def find_recipe(name: str) -> tuple[str, Recipe]:
    key = name.lower().replace(" ", "")
    if key not in RECIPES:
        raise SettingsError(unknown("table", name, RECIPES))
    return key, RECIPES[key]


def plan_reproduction(
    name: str,
    graphs: Sequence[tuple[Graph, str | None]],
    preset: str = "default",
    repeat: int | None = None,
    device: str = "auto",
    overrides: Mapping[str, Any] | None = None,
    models: Sequence[str] | None = None,
) -> Plan:
    """`graphs` are pairs of a graph and its source. `models` keeps only their rows.

    `overrides` apply to every model that has the setting, under each row's own changes.
    """
    kind, recipe = find_recipe(name)
    seeds, overrides = grids.seeds_from(0, recipe.repeat if repeat is None else repeat), overrides or {}
    entries = {entry.name: entry for entry in METHODS if not entry.self_supervised and entry.name != "trees"}
    if models:
        entries = {entry.name: entry for entry in map(find_method, models)}
    if not all(task_for(graph, overrides).has_submission for graph, _ in graphs):
        raise SettingsError("The paper's tables are about classifying nodes, so they need classes, and no links.")
    names = [submission_name(graph.name) for graph, _ in graphs]
    if kind == "hgb" and (twice := [name for name in names if names.count(name) > 1]):
        raise SettingsError(f"Two of these data sets would both be submitted as {twice[0]}. Leave one out.")
    points, bases = [], []
    for graph, source in graphs:
        bases.append(describe_run(graph, source, "hinormer", preset, overrides, 0, device))
        for row in recipe.rows(bases[-1]):
            if entry := entries.get(row.model):
                own = bases[-1].preset if bases[-1].preset in entry.settings.presets(graph.name) else "default"
                shared = {key: value for key, value in overrides.items() if entry.settings.takes(key)}
                spec = describe_run(graph, source, row.model, own, shared | row.changes, 0, device)
                points.append(Point({"data set": graph.name, "row": row.name}, spec))
    if not points:
        raise SettingsError(f"{recipe.title} would have no rows. Choose a data set, and a model that it compares.")
    grids.check_size(len(points), len(seeds))
    return Plan(kind, bases[0], points, seeds)


def check_output(kind: str, path: Path, overwrite: bool) -> None:
    if path.suffix.lower() not in (allowed := (".zip",) * (kind == "hgb") + (".csv", ".md", ".tex")):
        raise SettingsError(f"Cannot write {kind} as '{path.name}'. End it in {' or '.join(allowed)}.")
    if not path.absolute().parent.is_dir():
        raise SettingsError(f"Cannot write {path}: there is no folder {path.parent}. Make it first.")
    check_replaceable(path, overwrite)


class Reproduction(Sweep):
    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.plan.kind]

    @property
    def title(self) -> str:
        base = self.plan.base
        return f"{self.recipe.title} ({', '.join(filter(None, [base.preset, grids.describe(base.overrides)]))})"

    def _with_best(self, points: list[dict[str, Any]], metric: str | None) -> list[dict[str, Any]]:
        """A table's rows are not candidates, so none is marked. Each gets the published figure instead."""
        for point in points:
            labels = point["settings"]
            point |= {"best": False, "published": published(self.plan.kind, labels["row"], labels["data set"].lower())}
        return points

    def notes(self) -> list[str]:
        plan = self.plan
        reading = dict.fromkeys(p.spec.model for p in plan.points if p.spec.settings.get("neighbour_labels"))
        labels = f"Neighbours' training labels are inputs of {' and '.join(reading)}, but of no model in the paper."
        return [
            *([f"Test {scores_note(plan.base)}"] if plan.kind != "timing" else []),
            *([labels] if reading else []),
            *super().notes(),
            *self.recipe.notes,
            *(self._unscored() if plan.kind == "hgb" else []),
        ]

    def _unscored(self) -> Iterator[str]:
        """Why HGB's scorer would not take the submission as it is."""
        if len(self.plan.seeds) < SCORED_RUNS:
            yield f"HGB's scorer refuses this submission: it needs {SCORED_RUNS} seeds, not {len(self.plan.seeds)}."
        if any(submission_name(point.spec.dataset) not in SCORED_NAMES for point in self.plan.points):
            yield (
                f"HGB's scorer reads only the files of {', '.join(SCORED_NAMES)}. If a data set here is one of them, "
                "give its folder or zip that name."
            )

    def report(self) -> "pd.DataFrame":
        """As text, one row per data set and row of the table, with ours beside the published figure."""
        import pandas as pd

        rows, cells = [], {cell.point: cell.metrics for cell in self.cells() if cell.metrics}
        for number, point in enumerate(self.points()):
            labels = point["settings"]
            row = {"data set": TITLES.get(labels["data set"], labels["data set"]), "row": labels["row"]}
            blank = "failed" if point["failures"] else ""
            if self.plan.kind == "timing":
                metrics = cells.get(number)
                row["epoch, s"] = f"{point['seconds_per_epoch']:.3f}" if metrics else blank
                row["inference, s"] = f"{point['inference_seconds']:.3f}" if metrics else ""
                row["parameters"] = f"{metrics['parameters']:,}" if metrics else ""
                row["device"] = metrics["device"] if metrics else ""
            else:
                row["ours"] = spread_text(point["test"], point["test_sd"]) or blank
                row["seeds"] = str(point["seeds"])
                row["s a run"] = f"{point['training_seconds']:.1f}" if point["seeds"] else ""
                row["published"] = point["published"]
            rows.append(row)
        table = pd.DataFrame(rows)
        return table.drop(columns="published") if "published" in table and not table["published"].any() else table

    def wide(self) -> "pd.DataFrame":
        """`report` in the paper's layout, with a column per data set: our rows, then the published ones."""
        import pandas as pd

        report = self.report()
        if self.plan.kind == "timing":
            return report
        uneven = report["seeds"].nunique() > 1
        counted = report["seeds"] + report["seeds"].map(lambda count: " seed" + "s" * (count != "1"))
        if self.plan.kind == "table2" or uneven:
            extra = " (" + counted + ", " + report["s a run"] + " s)"
            report["ours"] = report["ours"].where(report["seeds"] == "0", report["ours"] + extra)
        blocks: list[pd.DataFrame] = []
        for column in ("ours", "published"):
            if column in report:
                block = report.pivot(index="row", columns="data set", values=column).fillna("")
                block = block.loc[report["row"].unique(), report["data set"].unique()]
                blocks.append(
                    block.rename("published: {}".format)[(block != "").any(axis=1).to_numpy()] if blocks else block
                )
        corner = "ours" if uneven or self.plan.kind == "table2" else f"ours, {counted.iloc[0]}"
        return pd.concat(blocks).rename_axis(index=corner, columns=None).reset_index()

    def submission(self) -> bytes:
        """A zip with a file per data set and seed, named as the benchmark's leaderboard wants: DBLP_1.txt and so on."""
        from hinormer.experiments.run import Run
        from hinormer.explain.export import submission_bytes

        cells = self.cells()
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            for cell in cells:
                if not (cell.run and cell.metrics):
                    raise RunError(f"{self.folder.title} lacks a run, so the submission would too. Resume it.")
                name = submission_file(self.plan.points[cell.point].spec.dataset, cell.seed)
                archive.writestr(name, submission_bytes(Run(cell.run).results))
        return content.getvalue()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As .csv, .md or .tex, or for `hgb` as the .zip to submit."""
        from hinormer.explain.typeset import save_table

        check_output(self.plan.kind, Path(path), overwrite)
        if Path(path).suffix.lower() == ".zip":
            write_output(Path(path), self.submission(), overwrite)
        else:
            save_table(Path(path), self.wide(), self.numbers(), self.notes(), overwrite)

    def numbers(self) -> "pd.DataFrame":
        """For a spreadsheet: `table()`, or the times, with the published figures in a column of their own."""
        if self.plan.kind == "timing":
            return self.report()
        return self.table().drop(columns="best").assign(published=[point["published"] for point in self.points()])
