import streamlit as st

from app.components import basics, controls, experiment_panels
from app.views import search_panels
from hinormer.experiments import Search, plan_search

st.title("Search", anchor=False)
with st.sidebar:
    chosen = basics.choose(describe=False)
    infos = [info for info in chosen.offered if len(info.options) > 1]
    keys = controls.several(
        "vary",
        "Settings to search",
        [info.key for info in infos],
        [info.key for info in infos if info.tuned],
        help="Each number moves up to two slider stops either way from the preset's value.",
    )
    trials = controls.slider("trials", "Trials", (5, 10, 20, 30, 50, 100, 200, 500), 20)
    metric = experiment_panels.choose_metric(chosen.task.scores[:2], "Validation score to improve", "score_by")
    fixed, device = experiment_panels.other_settings(chosen, keys), basics.choose_device()
    if chosen.choice and keys:
        experiment_panels.offer(
            "Start",
            "search",
            lambda: plan_search(chosen.spec(fixed, 0, device), trials, dict.fromkeys(keys), metric),
            Search.stored,
            not chosen.choice.needs_download,
        )

if search := experiment_panels.choose("search", ["search"]):
    if experiment_panels.watch(search, search_panels.progress):
        search_panels.details(search)
else:
    experiment_panels.none_yet(
        "search",
        "No searches yet",
        "A search tries settings, learns from each trial where to look next, and ends hopeless trials early. It "
        "sees validation scores only. Press **Start** in the sidebar.",
    )
