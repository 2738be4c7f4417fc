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
    st.caption("Everything runs on this machine.")
picture.image(str(navigation.ASSETS / "idea.svg"), width="stretch")

demo, own, lesson = st.columns(3, border=True)
with demo:
    st.subheader("See a demo", anchor=False)
    st.write("A synthetic graph of dishes, classified by cuisine. It trains in a few seconds.")
    training.demo_button()
    navigation.link("data", "Or browse the paper's benchmarks")
with own:
    st.subheader("Bring your own data", anchor=False)
    st.write("One spreadsheet is enough. Several tables or a database work too.")
    navigation.link("import", "Start from your own spreadsheet")
with lesson:
    st.subheader("Take the lesson", anchor=False)
    st.write("Step by step through the model, each step with its equation and real numbers.")
    navigation.link("learn", "Learn how it works")

st.caption(
    "HINormer is by Mao, Liu, Liu and Sun (WWW 2023). The preset `paper` computes what their program does. The preset "
    "`default` is lighter, and adds two things that the paper does not use: features averaged along metapaths, which "
    "it lists by itself, and neighbours' training labels."
)
