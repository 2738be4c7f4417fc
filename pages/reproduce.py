import streamlit as st

from app.components import basics, datasets, experiment_panels, text
from app.components.charts import chart
from hinormer import plots
from hinormer.experiments import DATASETS, RECIPES, TITLES, Reproduction, plan_reproduction
from hinormer.training import METHODS


def draw(made: Reproduction) -> None:
    report = made.report()
    if made.plan.kind == "sensitivity":
        dataset = st.selectbox("Figure for", dict.fromkeys(point.spec.dataset for point in made.plan.points))
        chart("figure-4", plots.figure_4(made, dataset), made.numbers)
    st.dataframe(
        report,
        hide_index=True,
        height=min(700, 38 + 35 * len(report)),
        column_config={"published": st.column_config.TextColumn("published by the authors")},
    )
    text.paragraphs(*made.notes(), style="quiet")
    for line in made.failures()[:5]:
        text.notice(line, error=True)


st.title("Reproduce the paper", anchor=False)
with st.sidebar:
    kind = st.radio("What", list(RECIPES), format_func=lambda name: RECIPES[name].title)
    recipe, preset = RECIPES[kind], basics.choose_preset(["default", "paper", "best"])
    names = st.pills(
        "Data sets",
        [*DATASETS, "demo"],
        selection_mode="multi",
        default=recipe.datasets,
        format_func=lambda name: TITLES.get(name, "Demo"),
    )
    models = None
    if len(METHODS) > 1 and kind in ("table2", "timing"):
        models = st.multiselect("Models", [entry.name for entry in METHODS], placeholder="All")
    repeat, device = st.slider("Seeds", 1, 5, recipe.repeat), basics.choose_device()
    choices = list(map(datasets.named, names))
    if any(choice.needs_download for choice in choices):
        if st.button("Download the data", icon=":material/download:", type="primary", width="stretch"):
            for choice in choices:
                choice.load()
            st.rerun()
        st.caption("A few megabytes each. The time that the runs will take is shown next.")
    elif choices:
        graphs = [(choice.load(), choice.source) for choice in choices]
        experiment_panels.offer(
            "Start",
            "table",
            lambda: plan_reproduction(kind, graphs, preset, repeat, device, models=models),
            Reproduction.of,
            ready=True,
        )

if reproduction := experiment_panels.choose("table", RECIPES):
    if experiment_panels.watch(reproduction, draw):
        with st.container(horizontal=True):
            if reproduction.plan.kind == "hgb" and all(cell.metrics for cell in reproduction.cells()):
                name = "hgb-submission.zip"
                st.download_button("Submission", reproduction.submission, name, type="primary", on_click="ignore")
            tables = reproduction.wide(), reproduction.numbers(), reproduction.notes()
            experiment_panels.table_downloads(reproduction.plan.kind, *tables)
else:
    with st.container(border=True):
        st.subheader("Nothing reproduced yet", anchor=False)
        st.write(
            "Choose one of the paper's tables in the sidebar. Our scores appear beside the published ones as the runs "
            "finish. `paper` computes what the authors' program does and takes hours; `default` takes minutes."
        )
