import streamlit as st

from app import navigation, state, url
from app.components import controls, pickers, text
from app.components.charts import chart, with_row_names
from app.views import forecast_panels
from hinormer import plots

st.title("Relations", anchor=False)
if run := pickers.trained_run("This page shows which types of node a trained model favours."):
    if run.is_forecast:
        forecast_panels.fading(run)
        st.stop()
    with st.spinner("Reading contexts…"):
        found = state.computed(run, "relations", run.relations)
    with st.sidebar:
        layer = pickers.one_or_mean("Layer", run.spec.settings["layers"])
        head = pickers.one_or_mean("Head", run.spec.settings["heads"])
        predicted = [name for name, counts in zip(found.classes, found.queries, strict=False) if counts.any()]
        of_class = controls.select("class", "Nodes predicted as", predicted, None, placeholder="Anything")
        if unseen := [name for name in found.classes if name not in predicted]:
            text.paragraphs(f"None of these nodes is predicted as {', '.join(unseen)}.", style="quiet")
    if of_class is not None:
        url.mention("class", of_class)
    text.paragraphs(found.worth["sentence"], style="lead")
    for note in found.notes:
        text.notice(note)

    st.subheader("By the way that a token was reached", anchor=False)
    shown = controls.segments("value", "Show", ["bias", "attention"], "bias", label_visibility="collapsed")
    st.caption(
        f"From the contexts of {found.nodes:,} nodes. A row is a relation at a hop, or a summary. Bias is what each "
        "head adds to the score of such a token, and attention is the share that they all get. The most attended are "
        "drawn."
    )
    chart(
        "routes",
        plots.routes(found, shown, layer, of_class),
        with_row_names(found.routes(shown, layer, of_class), "route"),
    )
    text.paragraphs(f"{found.which_rows_count} A blank cell is a pair of types that never meet.", style="quiet")

    views = (
        (
            "bias",
            "Relation bias, by type",
            "What a pair's types add to its score. Each row is centred on zero.",
        ),
        (
            "attention",
            "Attention mass, by type",
            "The share of attention that each type gets. Common ones get more.",
        ),
    )
    for column, (value, title, meaning) in zip(st.columns(2, gap="large"), views, strict=True):
        with column:
            st.subheader(title, anchor=False)
            st.caption(meaning)
            numbers = with_row_names(found.matrix(value, layer, head, of_class), "attending")
            chart(f"relation-{value}", plots.relations(found, value, layer, head, of_class), numbers)

    left, right = st.columns(2, gap="large")
    with left:
        st.subheader("Learned type weights", anchor=False)
        if len(found.type_weights):
            st.caption(
                "How much each step of the relation encoder listens to neighbours of each "
                "type (Eq. 12). All start at 1, and weight decay shrinks them."
            )
            chart("type-weights", plots.type_weights(found), with_row_names(found.type_weights, "step"))
        else:
            st.caption("This run has no relation encoder.")
    with right:
        st.subheader("Attention by hop", anchor=False)
        st.caption("Over all nodes. Where attention is above the share of tokens, the model prefers that distance.")
        chart("attention-by-hop", plots.attention_by_hop(found, layer, head), found.hops(layer, head))
    navigation.link("attention", "See the bias at work in one prediction", run=run.id)
