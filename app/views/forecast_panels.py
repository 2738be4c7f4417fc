"""A trained forecast: its list as of now, one entity's reasons, its back-test, and its bias against age."""

from functools import partial
from typing import Any

import streamlit as st

from app import navigation, state, url
from app.components import controls, pickers, text
from app.components.charts import chart, percent, score_frame, view
from app.components.uploads import kept, once, tables_of, uploader
from app.views import import_form
from hinormer import plots
from hinormer.errors import HinormerError, RunError
from hinormer.experiments import Run
from hinormer.explain import Ranking, csv_bytes, shorten

_ROWS_SHOWN = 200


def results(run: Run) -> None:
    if not run.is_forecast:
        raise RunError(f"Run {run.id} {run.task.does}, so it is not shown on this page.")
    text.paragraphs(run.graph.description, run.task.verdict(run.metrics), style="lead")
    with st.container(horizontal=True, vertical_alignment="center"):
        for each in run.task.highlights(run.metrics):
            st.metric(each.name, each.value, help=each.help)
        controls.action("Ask another question", run.id, partial(url.update, run=None), icon=":material/add:")
        navigation.link("relations", "How fast the past fades", run=run.id)
        navigation.link("runs", "Report and export", run=run.id)
    tabs = {"As of now": _as_of_now, "Back-test": _backtest}
    label, tab = controls.tabs("tab", list(tabs))
    with tab:
        tabs[label](run)


def _backtest(run: Run) -> None:
    text.paragraphs(*run.task.remarks(run.metrics), style="quiet")
    for column, shown in zip(st.columns(2, gap="large"), run.task.test_views(run.metrics), strict=False):
        with column:
            view(shown)
    score_frame(run.task.score_table(run.metrics))
    navigation.link("attention", "Explain a past example", run=run.id)


def _ranking(run: Run) -> tuple[Ranking, Any]:
    """From newer tables, if there are any. With the top of its list."""

    def ranked(tables: Any = None, *conventions: str | None) -> tuple[Ranking, Any]:
        ranking = Ranking(run.forecasts, tables, None, *conventions or (None, None))
        return ranking, ranking.predictions(_ROWS_SHOWN)

    with st.expander("Rank from newer tables"):
        st.caption("Upload the whole tables, with their old rows and their new ones. Nothing is trained again.")
        files, conventions = uploader("Newer tables", "newer tables"), import_form.conventions("newer tables")
    with st.spinner("Ranking…"):
        if not files:
            return state.computed(run, "ranking", ranked)
        store = kept("ranked", [file.file_id for file in files])
        return once(store, "ranking", (run.id, conventions), partial(ranked, tables_of(files, store), *conventions))


def _whole_list(ranking: Ranking, kind: str) -> bytes:
    table = ranking.predictions()
    return csv_bytes(table) if kind == "CSV" else table.to_parquet(index=False)


def _as_of_now(run: Run) -> None:
    try:
        ranking, table = _ranking(run)
    except HinormerError as error:
        text.notice(import_form.message(error), error=True)
        return
    for line in ranking.notices:
        text.notice(line)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(f"The top {len(table):,} of {len(ranking):,}, as of {ranking.time:%Y-%m-%d}. Tick a row to see why.")
        for label in ("CSV", "Parquet"):
            st.download_button(
                f"All as {label}", partial(_whole_list, ranking, label), f"{run.id}.{label.lower()}",
                icon=":material/download:", on_click="ignore",
            )  # fmt: skip
    names, chances = ranking.names(), [name for name in table if name.startswith("P(")]
    who = controls.chosen("who", names, [table["id"][0]])[-1]
    url.fill(who=who)
    url.mention("who", who)
    shown = table.drop(columns=["id", "time", *(["prediction", chances[0]] if len(chances) == 2 else [])])
    formats = {name: percent() for name in chances}
    controls.rows("who", shown, list(table["id"]), [who], slot="ranked", height=280, column_config=formats)
    controls.thing("who", "Why", names, width=420)
    explained(ranking.explain(who))


def explained(stored: Any) -> None:
    """One example's reasons and timeline, with a what-if on its events."""
    summary, events = st.container(key="summary"), stored.timeline.drop_duplicates(["type", "id"])
    events = events.sort_values("contribution", key=abs, ascending=False)
    named = {f"{row.type}:{row.id}": shorten(row.name, 90) for row in events.itertuples()}
    label = "What if these events had not happened?"
    chosen = controls.several("without_events", label, named, (), named.__getitem__, placeholder="Choose events")
    gone = [tuple(event.split(":", 1)) for event in chosen]
    explanation = stored.what_if(without_nodes=gone) if gone else stored
    with summary:
        verdict, *reasons = explanation.sentences()
        text.paragraphs(verdict, " ".join(reasons[: -1 if gone else None]), style="lead")
        if gone:
            text.notice(reasons[-1])
    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Reasons", anchor=False)
        chart("reasons", plots.waterfall(explanation), explanation.reasons)
    with right:
        st.subheader(
            "Timeline", anchor=False, help="An event's size is what it adds itself, and its part of the summaries."
        )
        if len(explanation.timeline):
            chart("timeline", plots.timeline(explanation), explanation.timeline)
        else:
            st.caption("Nothing had happened yet.")


def fading(run: Run) -> None:
    """The Relations page, for a forecast."""
    found = state.computed(run, "relations", run.relations)
    with st.sidebar:
        head = pickers.one_or_mean("Head", run.spec.settings["heads"])
    left, right = st.columns([1.6, 1], gap="large")
    with left:
        st.subheader("Bias against age", anchor=False)
        st.caption("What a row's age adds to its score. Each 0.7 lower halves its share of attention.")
        chart("bias-against-age", plots.bias_against_age(found, head), found.mean_by_age(head))
    with right:
        st.subheader("Attention by relation", anchor=False)
        st.caption(f"The mean over {found.nodes:,} test examples.")
        st.dataframe(
            found.attention, hide_index=True, column_config={name: percent() for name in found.attention.columns[1:]}
        )
        text.paragraphs(*found.sentences(), style="quiet")
