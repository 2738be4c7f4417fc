"""The tabs of the Attention page."""

from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from app import state, url
from app.components import controls, pickers, text
from app.components.charts import chart, percent, with_row_names
from app.views.baseline_panels import side_by_side
from app.views.what_if_form import set_node
from hinormer import plots
from hinormer.experiments import Run
from hinormer.explain import IDENTICAL_ROWS, error_groupings, shorten

if TYPE_CHECKING:
    from hinormer.explain import Explanation

_CONTRIBUTION = st.column_config.NumberColumn(format="%+.3f")


def maps(run: Run, explanation: "Explanation") -> None:
    settings = run.spec.settings
    with st.container(horizontal=True, vertical_alignment="bottom"):
        layer = pickers.one_or_mean("Layer", settings["layers"], mean=False) or 0
        head = pickers.one_or_mean("Head", settings["heads"])
    last = layer == settings["layers"] - 1
    held = [
        f"{count:,} of {total:,} {kind.removeprefix('its ')}" for kind, count, total in explanation.coverage.to_numpy()
    ]
    text.paragraphs(
        "How the node shares its attention among its tokens. In the last layer no other token attends."
        if last
        else "Each row shares its attention among the columns. The top row is the node itself.",
        f"Of its direct neighbours, the context holds {', '.join(held)}." * bool(held),
        style="quiet",
    )

    def draw(name: str, term: str) -> None:
        def numbers() -> pd.DataFrame:
            names, table = explanation.tokens["name"], explanation.attention_map(layer, head, term)
            return with_row_names(table.head(1 if last else len(table)).rename(index=names, columns=names), "attending")

        chart(name, plots.attention(explanation, layer, head, term, compact=term != "weight"), numbers)

    whole, *parts = st.columns([3.4, 1, 1] if last else [2.1, 1])
    with whole:
        if last:
            st.markdown("**Attention**", help="For each head, attention = softmax(feature term + relation term).")
        draw("attention-map", "weight")
    with parts[0]:
        st.markdown("**Feature term**", help="What the tokens hold. It is centred, which changes no softmax.")
        draw("feature-term", "feature")
    with parts[-1]:
        st.markdown("**+ Relation term**", help="How each token was reached, and the types around it, times beta.")
        draw("relation-term", "relation")
    if settings["attention"] == "released" and not last:
        text.notice(IDENTICAL_ROWS)
    if settings["layers"] > 1:
        st.subheader("The node's own row, in every layer and head", anchor=False)
        chart("heads-overview", plots.heads_overview(explanation), explanation.target_rows)


def summaries(run: Run, explanation: "Explanation") -> None:
    tokens = explanation.tokens.query("kind == 'summary' and not removed")
    if tokens.empty:
        st.caption("This node has no summary tokens. A run has them with the encoder `paths` and `summary_tokens`.")
        return
    st.caption("Each of these tokens is an average over everything along one metapath. Tick one to see its nodes.")
    table = tokens[["name", "attention"]].join(explanation.token_contributions)
    table = table.sort_values("contribution", key=abs, ascending=False)
    position = (controls.chosen("summary", table.index.tolist()) or [int(table.index[0])])[-1]
    formats = {"attention": percent(), "weight": percent("weight in the mean"), "contribution": _CONTRIBUTION}
    controls.rows("summary", table, [*map(str, table.index)], [str(position)], column_config=formats, height=283)
    text.heading(f"Behind “{shorten(table['name'][position], 120)}”")
    if len(behind := explanation.behind(position, 50)):
        st.dataframe(behind.dropna(axis=1, how="all"), hide_index=True, column_config=formats)
    else:
        st.caption("It describes the node's own links, and averages no other node.")


def context(run: Run, explanation: "Explanation") -> None:
    first = int(explanation.ranking.index[0]) if len(explanation.ranking) else 0
    selected = (controls.chosen("token", range(len(explanation.tokens.query("kind != 'summary'")))) or [first])[-1]

    def clicked() -> None:
        # Plotly drops its selection whenever the figure changes, so it is kept here.
        for point in st.session_state["context-graph"].selection.points:
            url.update(token=str(int(point.get("customdata", selected))))

    drawing, details = st.columns([2.4, 1])
    with details:
        size_by = controls.segments("size", "Size by", ["attention", "rollout"], "attention")
        _token_details(explanation, selected)
    with drawing:
        chart(
            "context-graph",
            plots.context_graph(explanation, selected, size_by),
            explanation.tokens,
            on_select=clicked,
            selection_mode="points",
        )
    if run.spec.settings["layers"] == 1:
        return
    st.subheader("Attention rolled out across layers", anchor=False)
    st.caption(
        "How much of the node's state comes from each token, following attention through the "
        "layers. Its own share is left blank."
    )
    rolled = {f"after layer {n + 1}": row for n, row in enumerate(explanation.rollout)}
    chart(
        "rollout",
        plots.rollout(explanation),
        lambda: explanation.tokens[["id", "name", "type", "hop"]].assign(**rolled),
    )


def _token_details(explanation: "Explanation", position: int) -> None:
    tokens, ranking = explanation.tokens, explanation.ranking
    token = tokens.loc[position]
    same = ranking[(ranking["id"] == token["id"]) & (ranking["type"] == token["type"])]
    with st.container(border=True, key="token-details"):
        path = " → ".join(shorten(name, 60) for name in tokens["name"][explanation.path_to(position)])
        text.paragraphs(
            shorten(token["name"], 300), f"{token['type']}, id {token['id']}, hop {token['hop']}", style="lead"
        )
        text.paragraphs(path, style="quiet")
        st.write(
            f"Attention **{token['attention']:.1%}**"
            + (f" · effect **{same['effect'].iloc[0]:+.3f}**" if len(same) else "")
        )
        if explanation.numbers[position] == explanation.numbers[0]:
            return
        subject = explanation.results.run.id, explanation.index, position
        label = "Put it back" if token["removed"] else "What if it were gone?"
        controls.action(label, subject, lambda: set_node(explanation, position, not token["removed"]))
        if token["type"] == explanation.graph.target.node_type:
            controls.action("Explain this node", subject, lambda: url.update(node=token["id"]))
    st.caption("Click any node to inspect it.")


def effects(run: Run, explanation: "Explanation") -> None:
    st.subheader("All reasons", anchor=False)
    reasons = explanation.reasons.drop(columns="id")
    reasons["value"] = reasons["value"].map(str, na_action="ignore")
    st.dataframe(reasons, hide_index=True, placeholder="", column_config={"contribution": _CONTRIBUTION})
    st.subheader("Hiding one neighbour", anchor=False)
    if len(explanation.ranking):
        st.caption(
            f"How far the {explanation.task.margin_meaning} when attention may not read a neighbour's token. "
            "The node stays in the graph, and so in the other tokens. To delete it, use the what-if."
        )
        chart("token-effects", plots.ranking(explanation), explanation.ranking)
    else:
        st.caption("No neighbour is in this context.")
    st.subheader("Inputs", anchor=False)
    st.caption(
        "The same measure when an input is zeroed in every token. Inputs overlap, so their effects do not add up."
    )
    chart("input-effects", plots.channels(explanation, "whole"), explanation.channels)
    chart("channel-effects", plots.channels(explanation), explanation.channels)


def whole_run(run: Run, explanation: "Explanation") -> None:
    left, right = st.columns(2, gap="large")
    with right:
        st.subheader("Where it errs", anchor=False)
        by = controls.select("errors", "Test nodes by", error_groupings(run.results), "label")
        table = state.computed(run, ("errors", by), lambda: run.errors(by))
        chart("errors", plots.errors(table), table)
    with left:
        st.subheader("What matters", anchor=False)
        by = controls.segments("importance", "By", ["type", "metapath", "column"], "type")
        with st.spinner("Explaining test nodes…"):
            table = state.computed(run, ("importance", by), lambda: run.importance(by, 40))
        if table.empty:
            st.caption("This run reads no column.")
            return
        chart("importance", plots.importance(table, run.graph.type_names), table)
        st.caption(f"From the reasons of {table['nodes'][0]} test nodes.")


def faithfulness(run: Run, explanation: "Explanation") -> None:
    with st.spinner("Removing neighbours from test nodes…"):
        table = state.computed(run, "faithfulness", run.faithfulness)
    st.caption(
        f"For the whole run, on {table['nodes'][0]} test nodes. Their tokens are hidden from attention, top-ranked "
        "first. A ranking is true to the model if its curve worsens faster than the random one."
    )
    for column, value in zip(st.columns(2), table.columns[2:4], strict=True):
        with column:
            chart(f"faithfulness-{value}", plots.faithfulness(table, value), table)


TABS = {
    "Attention map": maps,
    "Summaries": summaries,
    "Context graph": context,
    "What mattered": effects,
    "The whole run": whole_run,
    "Can I trust it?": faithfulness,
    "Side by side": side_by_side,
}
