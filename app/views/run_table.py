"""The table of runs, on the Runs and Compare pages."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import pandas as pd
import streamlit as st

from app import listing, url
from app.components import controls
from app.components.charts import score_column
from app.listing import Entry
from app.server import visitors
from hinormer.experiments import describe
from hinormer.tasks import SCORES


def filter_box() -> str:
    return controls.line(
        "filter", "Filter", icon=":material/search:", label_visibility="collapsed", width=360, max_chars=200,
        placeholder="Filter by name, note, setting, status…",
    )  # fmt: skip


def _owners(runs: Iterable[Entry]) -> dict[str, str]:
    """Each one's name, on a shared server."""
    owners = {run.owner for run in runs} if visitors.is_shared() else ()
    return {owner: visitors.name_of(owner) + " (you)" * (owner == visitors.current()) for owner in owners}


def matching(runs: Collection[Entry], query: str, ticked: Collection[str]) -> list[Entry]:
    """Those that hold every word. A ticked one always stays in sight."""
    if not (words := query.casefold().split()):
        return list(runs)
    owners = _owners(runs)

    def holds_all(run: Entry) -> bool:
        about = run.label, run.note, run.status, run.spec.dataset, run.spec.model, describe(run.spec.overrides)
        known = " ".join([*about, run.spec.preset, owners.get(run.owner, "")]).casefold()
        return all(word in known for word in words)

    found = {run.id for run in runs if holds_all(run)}
    st.caption(
        f"{len(found):,} of {len(runs):,} runs match." + " What is ticked stays listed." * bool({*ticked} - found)
    )
    return [run for run in runs if run.id in found or run.id in ticked]


@st.fragment(run_every=visitors.seconds_between_looks(1.5))
def _watch(seen: list[tuple]) -> None:
    if _states(listing.runs().values()) != seen:
        controls.redraw()


def _states(runs: Iterable[Entry]) -> list[tuple]:
    return [(run.id, run.status, run.name, run.note) for run in runs]


def live(query: str, wanted: str) -> None:
    """The page is drawn again whenever a run comes, goes or changes its status, whoever made it do so."""
    runs = listing.runs().values()
    table("run", matching(runs, query, [wanted]), [wanted])
    _watch(_states(runs))


def table(
    key: str, runs: Collection[Entry], ticked: Collection[str], many: Callable[[list[str]], url.Words] | None = None
) -> None:
    if not runs:
        return
    tasks, owners = dict.fromkeys(run.task for run in runs), _owners(runs)
    shown = {score.key: score for task in tasks for score in task.scores}
    if any("auroc" in (run.summary["test"] or {}) for run in runs):
        shown["auroc"] = SCORES["auroc"]
    # A column has one format, so scores that are no percentages have a column of their own.
    validation = {task: "validation" if task.score().percent else f"validation {task.score().name}" for task in tasks}
    noted = any(run.note for run in runs)

    def row(run: Entry) -> dict:
        # What a resumed run scored when it was stopped is no longer its score.
        results = run.summary if run.has_results else {}
        return {
            "name": run.name,
            "status": "stopped" if run.status == "cancelled" else str(run.status),
            **({"by": owners[run.owner]} if owners else {}),
            **dict.fromkeys(validation.values()),
            validation[run.task]: next(iter(results.get("validation", {}).values()), None),
            **{key: results.get("test", {}).get(key) for key in shown},
            "seconds": results.get("training_seconds"),
            **({"note": run.note} if noted else {}),
            "run": run.id,
            "dataset": run.spec.dataset,
            "model": run.spec.model,
            "started": run.spec.created,
        }

    formats = {
        **{
            name: score_column(replace(task.score(), help="The run's main score.")) for task, name in validation.items()
        },
        **{key: score_column(score, f"test {score.name}") for key, score in shown.items()},
        "name": st.column_config.TextColumn(width=400),
        "seconds": st.column_config.NumberColumn(format="%.1f"),
        "started": st.column_config.DatetimeColumn(format="distance"),
    }
    rows = pd.DataFrame(map(row, runs)).astype({"started": "datetime64[us, UTC]"})
    height = min(283, 38 + 35 * len(rows))
    controls.rows(key, rows, list(rows["run"]), ticked, many, height=height, column_config=formats)
