"""The four views of the Attention page."""

from typing import TYPE_CHECKING

import pandas as pd
import streamlit as st

from app import state, url
from app.components import controls, pickers, text
from app.components.charts import chart, with_row_names
from app.views.baseline_panels import side_by_side
from app.views.what_if_form import set_token
from hinormer import plots
from hinormer.experiments import Run
from hinormer.explain import IDENTICAL_ROWS, shorten

if TYPE_CHECKING:
    from hinormer.explain import Explanation


def maps(run: Run, explanation: "Explanation") -> None:
    settings = run.spec.settings
    with st.container(horizontal=True, vertical_alignment="bottom"):
        layer = pickers.one_or_mean("Layer", settings["layers"], mean=False) or 0
        head = pickers.one_or_mean("Head", settings["heads"])
        st.caption(
            "Each row shares its attention among the columns. The top row is the node itself: in the last "
            "layer, the only row that reaches the prediction."
        )

    def draw(name: str, term: str) -> None:
        def numbers() -> pd.DataFrame:
            names = explanation.tokens["name"]
            return with_row_names(
                explanation.attention_map(layer, head, term).rename(index=names, columns=names), "attending"
            )

        chart(name, plots.attention(explanation, layer, head, term, compact=term != "weight"), numbers)

    whole, parts = st.columns([2.1, 1])
    with whole:
        draw("attention-map", "weight")
    with parts:
        st.markdown(
            "**Feature term**",
            help=(
                "What the tokens hold. For each head, attention = softmax(feature term + relation term). "
                "Rows are centred, which changes no softmax."
            ),
        )
        draw("feature-term", "feature")
        st.markdown("**+ Relation term**", help="The types around the tokens, times beta.")
        draw("relation-term", "relation")
    if settings["attention"] == "released":
        text.notice(IDENTICAL_ROWS)
    st.subheader("The node's own row, in every layer and head", anchor=False)
    chart("heads-overview", plots.heads_overview(explanation), explanation.target_rows)


def context(run: Run, explanation: "Explanation") -> None:
    first = int(explanation.ranking.index[0]) if len(explanation.ranking) else 0
    selected = (controls.chosen("token", range(len(explanation.tokens))) or [first])[-1]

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
        controls.action(label, subject, lambda: set_token(explanation, position, not token["removed"]))
        if token["type"] == explanation.graph.target.node_type:
            controls.action("Explain this node", subject, lambda: url.update(node=token["id"]))
    st.caption("Click any node to inspect it.")


def effects(run: Run, explanation: "Explanation") -> None:
    st.subheader("Neighbours", anchor=False)
    if len(explanation.ranking):
        st.caption(
            "Attention says where the model looked. Effect says what changed its mind: how far the "
            f"{explanation.task.margin_meaning} when a neighbour is removed. "
            "The others then share that neighbour's attention, so one that merely helps less than they do is negative."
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


def faithfulness(run: Run, explanation: "Explanation") -> None:
    with st.spinner("Removing neighbours from test nodes…"):
        table = state.computed(run, "faithfulness", run.faithfulness)
    st.caption(
        f"For the whole run, on {table['nodes'][0]} test nodes. Their neighbours are removed from the context, "
        "top-ranked first. A ranking is true to the model if its curve worsens faster than the random one. With all "
        "removed, scores can recover: the misleading neighbours are gone too, and the node's own token has already "
        "heard from them all through the structure encoder."
    )
    for column, value in zip(st.columns(2), table.columns[2:4], strict=True):
        with column:
            chart(f"faithfulness-{value}", plots.faithfulness(table, value), table)


TABS = {
    "Attention map": maps,
    "Context graph": context,
    "What mattered": effects,
    "Can I trust it?": faithfulness,
    "Side by side": side_by_side,
}
