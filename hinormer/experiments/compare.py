"""Any runs side by side, grouped over seeds."""

import hashlib
import string
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hinormer.config import as_typed
from hinormer.data.cards import card
from hinormer.errors import RunError, SettingsError, unknown
from hinormer.experiments.run import Run
from hinormer.experiments.sweep import SPLITS, over_seeds, scores_note, spread_text
from hinormer.explain.typeset import save_table
from hinormer.tasks.evaluation.difference import Difference
from hinormer.workspace.records import Spec, Status

MAX_GROUPS = 26 + 26 * 26


@dataclass(frozen=True, eq=False)
class Group:
    """Runs with identical data, settings and code: one for each seed."""

    name: str
    runs: list[Run]

    @property
    def spec(self) -> Spec:
        return self.runs[0].spec

    @cached_property
    def split(self) -> str:
        """Equal for groups that learned from, and were tested on, the same."""
        return self.runs[0].stored.task.split_key

    def scores(self, split: str) -> tuple[dict[str, float] | None, dict[str, float] | None]:
        return over_seeds([run.metrics[split] for run in self.runs])


class Comparison:
    """Groups are named A, B, C and so on, in the order in which their first runs are given."""

    def __init__(self, runs: Iterable[Run]) -> None:
        designs: dict[str, dict[int, Run]] = {}
        given = list({run.id: run for run in runs}.values())
        for run in given:
            if run.status is not Status.FINISHED:
                raise RunError(f"Run {run.id} is {run.status}. Only finished runs can be compared.")
            designs.setdefault(run.spec.design, {}).setdefault(run.spec.seed, run)
        if not 1 <= len(designs) <= MAX_GROUPS:
            raise SettingsError(f"Give runs with from 1 to {MAX_GROUPS} different settings, not {len(designs)}.")
        self.spec = given[0].spec
        """The first run's. All have its scores."""
        self.task = given[0].task
        if other := next((run.task for run in given if run.task.scores != self.task.scores), None):
            raise RunError(f"One of these runs {self.task.does}, and another {other.does}. Compare those of one kind.")
        names = [*string.ascii_uppercase, *map("".join, product(string.ascii_uppercase, repeat=2))]
        self.groups = {
            name: Group(name, [seeds[seed] for seed in sorted(seeds)])
            for name, seeds in zip(names, designs.values(), strict=False)
        }
        self._tests: dict[tuple[str, str, str], Difference] = {}
        self._repeated = len(given) - sum(map(len, designs.values()))

    def __repr__(self) -> str:
        return self.report().to_string(index=False)

    def _repr_html_(self) -> str:
        table = self.report()
        return card("Comparison", [scores_note(self.spec), *self.notes()], list(table), table.to_numpy())

    def group(self, name: str) -> Group:
        if name.upper() not in self.groups:
            raise SettingsError(unknown("group", name, self.groups))
        return self.groups[name.upper()]

    @cached_property
    def differences(self) -> pd.DataFrame:
        """[groups, what differs], as text. What a preset or a model brings with it is left to `settings`."""
        specs = [group.spec for group in self.groups.values()]
        changed = dict.fromkeys(key for spec in specs for key in spec.overrides)
        rows = [
            {"data set": spec.dataset, "model": spec.model, "preset": spec.preset}
            | {key: as_typed(spec.settings[key]) if key in spec.settings else "" for key in changed}
            for spec in specs
        ]
        table = pd.DataFrame(rows, index=list(self.groups))
        splits = list(dict.fromkeys(group.split for group in self.groups.values()))
        hidden = {
            "split": [str(splits.index(group.split) + 1) for group in self.groups.values()],
            "data": [group.spec.data_hash[:6] for group in self.groups.values()],
        }
        for name, values in hidden.items():
            if table.assign(value=values).groupby("data set")["value"].nunique().max() > 1:
                table[name] = values
                break
        if table.duplicated().any():
            table["code"] = [
                hashlib.sha256(repr(g.spec.versions).encode()).hexdigest()[:6] for g in self.groups.values()
            ]
        return table.loc[:, table.nunique() > 1]

    @cached_property
    def labels(self) -> dict[str, str]:
        """Each group's name, with what sets it apart."""
        plain = ("data set", "model", "preset")
        return {
            str(name): " ".join(
                [str(name), ", ".join(v if k in plain else f"{k}={v}" for k, v in row.items() if v)]
            ).strip()
            for name, row in self.differences.iterrows()
        }

    def settings(self) -> pd.DataFrame:
        """[settings, groups], as text: every setting on which any two groups differ."""
        columns = {n: {k: as_typed(v) for k, v in g.spec.settings.items()} for n, g in self.groups.items()}
        table = pd.DataFrame(columns).fillna("")
        return table[table.nunique(axis=1) > 1].reset_index(names="setting")

    def notes(self) -> list[str]:
        groups = self.groups.values()
        notes = list(dict.fromkeys(note for group in groups for note in group.spec.notes))
        if len({group.split for group in groups}) > 1:
            notes.append(
                "These runs are on different data or splits. They are not pooled, nor are their scores comparable."
            )
        reading = [group.name for group in groups if group.spec.settings.get("neighbour_labels")]
        if 0 < len(reading) < len(groups):
            notes.append(f"Neighbours' training labels are inputs of {', '.join(reading)}, and not of the others.")
        if self._repeated:
            notes.append(f"{self._repeated} of the runs repeat another's settings and seed, and are left out.")
        return notes

    def table(self) -> pd.DataFrame:
        """One row per group: what differs, and the mean and standard deviation of each score."""
        rows = []
        for group in self.groups.values():
            row: dict[str, Any] = {"seeds": len(group.runs)}
            for split in SPLITS:
                mean, spread = group.scores(split)
                for key in mean or ():
                    row |= {f"{split}_{key}": (mean or {})[key], f"{split}_{key}_sd": spread[key] if spread else np.nan}
            rows.append(row | {"seconds": np.mean([run.metrics["training_seconds"] for run in group.runs])})
        return self.differences.join(pd.DataFrame(rows, index=list(self.groups))).reset_index(names="group")

    def report(self) -> pd.DataFrame:
        """`table` as text."""
        table = self.table()
        scores = {split: [spread_text(*group.scores(split)) for group in self.groups.values()] for split in SPLITS}
        kept = table[["group", *self.differences.columns, "seeds"]].astype(str)
        return kept.assign(**scores, **{"s a run": table["seconds"].map("{:.1f}".format)})

    def curves(self) -> pd.DataFrame:
        """Every run's history, with its group and seed."""
        parts = [
            run.history().assign(group=self.labels[group.name], seed=run.spec.seed)
            for group in self.groups.values()
            for run in group.runs
        ]
        return pd.concat(parts, ignore_index=True)

    def per_class(self) -> pd.DataFrame:
        """Each class's test F1 in each group, or a number's MAE in each range: mean and spread over seeds."""
        if (parts := self.task.breakdown) is None:
            raise RunError(f"Each of these runs {self.task.does}, and has no scores by class.")
        rows, key = [], parts.score.key
        for group in self.groups.values():
            scores = np.array([[row[key] for row in run.metrics[parts.key]] for run in group.runs])
            spread = scores.std(0, ddof=1) if len(scores) > 1 else np.nan
            names = [row[parts.by] for row in group.runs[0].metrics[parts.key]]
            columns = {parts.by: names, key: scores.mean(0), f"{key}_sd": spread}
            rows.append(pd.DataFrame({"group": self.labels[group.name], **columns}))
        return pd.concat(rows, ignore_index=True)

    def comparable(self, first: str, second: str) -> bool:
        return self.group(first).split == self.group(second).split

    def _pair(self, first: str, second: str) -> tuple[Group, Group]:
        if not self.comparable(first, second):
            raise RunError(
                f"{first} and {second} were not trained and tested on the same nodes and labels, so their results "
                "cannot be paired. Train both on one split."
            )
        return self.group(first), self.group(second)

    def test(self, first: str = "A", second: str = "B", metric: str | None = None) -> Difference:
        """Whether the first group's test score really differs from the second's."""
        score, pair = self.task.score(metric), self._pair(first, second)
        if (key := (pair[0].name, pair[1].name, score.key)) not in self._tests:
            a, b = ({run.spec.seed: run.stored.task.tested(run.stored.outputs) for run in own.runs} for own in pair)
            self._tests[key] = pair[0].runs[0].stored.task.paired_test(a, b, score)
        return self._tests[key]

    def paired_runs(self, first: str = "A", second: str = "B") -> tuple[Run, Run]:
        """A run of each group: with the same seed, if they share one."""
        a, b = self._pair(first, second)
        return min(((x, y) for x in a.runs for y in b.runs), key=lambda pair: pair[0].spec.seed != pair[1].spec.seed)

    def disagreements(self, first: str = "A", second: str = "B") -> pd.DataFrame:
        """The test nodes that `paired_runs` predict differently, the surest or the furthest apart first."""
        a, b = (run.results for run in self.paired_runs(first, second))
        here, there = a.nodes_in("test"), b.nodes_in("test")
        differ = (a.predicted[here] != b.predicted[there]).any(1)
        left, right = (r.table(nodes[differ]).reset_index(drop=True) for r, nodes in ((a, here), (b, there)))
        first, second = first.upper(), second.upper()
        *wins, stakes = a.task.contest(left, right)
        table = left[["id", "name", "label"]].assign(
            **{first: left["prediction"], second: right["prediction"]},
            right=np.select(wins, [first, second], "neither"),
            **stakes,
        )
        return table.sort_values(list(stakes), ascending=False, ignore_index=True)

    def saved(self, *tests: tuple[str, str, str | None]) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
        """The table as text and as numbers, and its notes, to be read away from the runs.

        Each test is a first group, a second and a score. By default, the second group is tested against the first.
        """
        specs, notes = [group.spec for group in self.groups.values()], [scores_note(self.spec), *self.notes()]
        report, table = self.report(), self.table()
        for name, values in (("model", [s.model for s in specs]), ("data set", [s.dataset for s in specs])):
            for frame in (report, table):
                if name not in frame:
                    frame.insert(1, name, values)
        for first, second, metric in tests or [("B", "A", None)] * ("B" in self.groups):
            if self.comparable(first, second):
                notes.append(line := f"{first} less {second}: {self.test(first, second, metric)}")
                table.loc[table["group"] == first.upper(), "paired test"] = line
        return report, table, notes

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """As .csv, .md or .tex."""
        save_table(Path(path), *self.saved(), overwrite)
