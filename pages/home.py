import streamlit as st

from app import navigation
from app.components import training

words, picture = st.columns([1.25, 1], gap="large", vertical_alignment="center")
with words:
    st.title("Train a graph Transformer, and see why it predicts what it does", anchor=False)
    st.write(
        "A heterogeneous graph has several kinds of node: authors, papers and venues, or dishes, ingredients and "
        "menus. **HINormer** classifies a node by attending to the nodes around it. Train one in seconds, then open "
        "up any prediction."
    )
    training.demo_button()
    with st.container(horizontal=True):
        navigation.link("import", "Start from your own spreadsheet")
        navigation.link("learn", "Learn how it works")
    st.caption("The demo is a synthetic graph of dishes, classified by cuisine. Everything runs on this machine.")
picture.image(str(navigation.ASSETS / "idea.svg"), width="stretch")

steps = (
    (
        "data",
        "1. Look at a graph",
        "Its types, sizes and classes. The paper's four benchmarks are built in.",
        "Browse the data",
    ),
    ("train", "2. Train", "Start from a preset, move any slider, and watch it learn.", "Choose settings"),
    (
        "attention",
        "3. Ask why",
        "Which neighbours it attended to, which ones mattered, and what if they were gone.",
        "Explain a prediction",
    ),
)
for column, (page, title, description, label) in zip(st.columns(3, border=True), steps, strict=True):
    with column:
        st.subheader(title, anchor=False)
        st.write(description)
        navigation.link(page, label)

st.caption(
    "HINormer is by Mao, Liu, Liu and Sun (WWW 2023). The preset `paper` computes what their program does. The preset "
    "`default` is lighter, and adds two things that the paper does not use: features averaged along metapaths, which "
    "it lists by itself, and neighbours' training labels."
)
