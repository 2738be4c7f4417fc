import streamlit as st

from app.components import basics, controls, datasets, experiment_panels, text
from app.components.charts import chart
from hinormer import plots
from hinormer.experiments import DATASETS, RECIPES, TITLES, Reproduction, plan_reproduction
from hinormer.training import METHODS


def draw(made: Reproduction) -> None:
    report = made.report()
    if made.plan.kind == "sensitivity":
        names = [point.spec.dataset for point in made.plan.points]
        dataset = controls.select("figure", "Figure for", dict.fromkeys(names), names[0])
        chart("figure-4", plots.figure_4(made, dataset), made.numbers)
    st.dataframe(
        report,
        hide_index=True,
        height=min(700, 38 + 35 * len(report)),
        column_config={"published": st.column_config.TextColumn("published by the authors")},
    )
    text.paragraphs(*made.notes(), style="quiet")


st.title("Reproduce the paper", anchor=False)
with st.sidebar:
    kind = controls.radio("what", "What", RECIPES, next(iter(RECIPES)), lambda name: RECIPES[name].title)
    recipe, preset = RECIPES[kind], basics.choose_preset(["default", "paper", "best"])
    names = controls.several(
        "datasets", "Data sets", [*DATASETS, "demo"], recipe.datasets, lambda name: TITLES.get(name, "Demo"), pills=True
    )
    models = None
    if len(METHODS) > 1 and kind in ("table2", "timing"):
        models = controls.several("models", "Models", [entry.name for entry in METHODS], placeholder="All")
    repeat, device = controls.slider("seeds", "Seeds", range(1, 6), recipe.repeat), basics.choose_device()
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
            experiment_panels.table_downloads(reproduction.id, *tables)
else:
    experiment_panels.none_yet(
        "table",
        "Nothing reproduced yet",
        "Choose one of the paper's tables in the sidebar. Our scores appear beside the published ones as the runs "
        "finish. `paper` computes what the authors' program does and takes hours; `default` takes minutes.",
    )
